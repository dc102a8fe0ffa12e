//! `kubectl fleetq lease describe`.

use fleetq_client::Filter;
use fleetq_crds::fleet::{CHANGED_BY_ANNOTATION, CREATED_BY_ANNOTATION, QuotaLeaseStatus, TakenQuota};
use k8s_openapi::{api::core::v1::Event, jiff::Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::{Manager, Outcome, access, donors::Owners, items, text, time};
use crate::columns::section;
use crate::columns::{aligned, roughly};

/// Where Kubernetes keeps the Events of objects without a namespace.
const EVENTS_NAMESPACE: &str = "default";

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The lease
    name: String,
}

impl Options {
    pub(super) async fn run(self, manager: &Manager) -> anyhow::Result<Outcome> {
        let client = manager.connect().await?;
        let lease = access::get(&client, &self.name).await?;
        let taken = Vec::<TakenQuota>::deserialize(&lease["status"]["taken"]).unwrap_or_default();
        let owners = Owners::of(&taken, &client).await;
        let about = Filter::fields(format!("involvedObject.uid={}", text(&lease["metadata"]["uid"])));
        let events = client.api::<Event>(Some(EVENTS_NAMESPACE)).list(&about).await;

        let now = manager.now();
        let text =
            [facts(&lease, now), terms(&lease["spec"]), heroes(&lease), owners.section("Taken", &taken)].concat();
        let mut outcome = Outcome { text, notes: owners.notes, would_not_start: false };
        if taken.len() == QuotaLeaseStatus::MOST_TAKEN {
            outcome.notes.push(format!("A lease lists only the first {} amounts that it takes.", taken.len()));
        }
        match events {
            Ok(events) => outcome.text += &history(events, now),
            Err(error) => outcome.notes.push(format!("Events are left out: {error}")),
        }
        Ok(outcome)
    }
}

fn facts(lease: &Value, now: Timestamp) -> String {
    let (metadata, spec) = (&lease["metadata"], &lease["spec"]);
    let condition = |kind: &str| items(&lease["status"]["conditions"]).iter().find(|it| it["type"] == kind);
    let state = condition("Active").map(|active| {
        let is_stale = active["observedGeneration"] != metadata["generation"];
        let remark = if is_stale { " (before the latest change)" } else { "" };
        format!("{}{remark}: {}", text(&active["reason"]), text(&active["message"]))
    });
    let user = |key: &str| metadata["annotations"][key].as_str().map(str::to_owned);
    let start = if spec["notBefore"].is_null() { &metadata["creationTimestamp"] } else { &spec["notBefore"] };
    let lines = [
        ("Name:", Some(text(&metadata["name"]))),
        ("Queue:", Some(text(&spec["clusterQueue"]))),
        ("Cohort:", Some(text(&spec["cohort"]))),
        ("Reason:", Some(text(&spec["reason"]))),
        ("Created by:", user(CREATED_BY_ANNOTATION).or(Some("unknown".to_owned()))),
        ("Changed by:", user(CHANGED_BY_ANNOTATION)),
        ("From:", Some(when(start, now))),
        ("Until:", Some(when(&spec["notAfter"], now))),
        ("State:", state.or(Some("unknown: the manager has not seen it yet".to_owned()))),
        ("Warning:", condition("fleetq.dev/Warning").map(|warning| text(&warning["message"]))),
    ];
    aligned(lines.into_iter().filter_map(|(label, value)| Some([label.to_owned(), value?])))
}

fn when(value: &Value, now: Timestamp) -> String {
    match time(value).map(|at| at.duration_since(now).as_secs()) {
        Some(ahead @ 1..) => format!("{} (in {})", text(value), roughly(ahead.unsigned_abs())),
        Some(past) => format!("{} ({} ago)", text(value), roughly(past.unsigned_abs())),
        None => text(value),
    }
}

fn terms(spec: &Value) -> String {
    // A quantity is a string or a number.
    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let limit = |limit: &Value| ["flavor", "resource", "quantity"].map(|field| shown(&limit[field]));
    let donor = |donor: &Value| {
        let weight = shown(&donor["weight"]);
        let is_exempt = fleetq_crds::Quantity::from(weight.as_str()).amount("") == Ok(0);
        [shown(&donor["clusterQueue"]), if is_exempt { "0 (exempt)".to_owned() } else { weight }]
    };
    section("Limits", ["FLAVOR", "RESOURCE", "QUANTITY"], items(&spec["limits"]).iter().map(limit).collect())
        + &section("Weights", ["QUEUE", "WEIGHT"], items(&spec["donors"]).iter().map(donor).collect())
}

fn heroes(lease: &Value) -> String {
    let heroes = items(&lease["status"]["heroes"]);
    let cells = |hero: &Value| {
        let (namespace, name) = hero.as_str().and_then(|key| key.split_once('/')).unwrap_or_default();
        [namespace.to_owned(), name.to_owned()]
    };
    let is_cut = heroes.len() == QuotaLeaseStatus::MOST_HEROES;
    let title = if is_cut { format!("The first {} heroes", heroes.len()) } else { "Heroes".to_owned() };
    section(&title, ["NAMESPACE", "NAME"], heroes.iter().map(cells).collect())
}

fn history(mut events: Vec<Value>, now: Timestamp) -> String {
    // A time has whole seconds only.
    let version = |event: &Value| text(&event["metadata"]["resourceVersion"]).parse::<u64>().ok();
    events.sort_by_key(|event| (time(&event["lastTimestamp"]), version(event)));
    let cells = |event: &Value| {
        let age = time(&event["lastTimestamp"]).map(|at| now.duration_since(at).as_secs().max(0).unsigned_abs());
        [text(&event["type"]), text(&event["reason"]), age.map(roughly).unwrap_or_default(), text(&event["message"])]
    };
    section("Events", ["TYPE", "REASON", "AGE", "MESSAGE"], events.iter().map(cells).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_facts_tell_the_window_the_authors_and_a_state_that_lags() {
        let active = json!({"type": "Active", "reason": "Active", "message": "all is well", "observedGeneration": 1});
        let lease = json!({
            "metadata": {
                "name": "launch", "generation": 2, "creationTimestamp": "2027-01-01T00:00:00Z",
                "annotations": {CREATED_BY_ANNOTATION: "ann", CHANGED_BY_ANNOTATION: "bob"},
            },
            "spec": {"clusterQueue": "hero", "cohort": "org", "reason": "a\u{1b}[2J", "notAfter": "2027-01-04T01:00:00Z"},
            "status": {"conditions": [active]},
        });
        let expected = "\
Name:         launch
Queue:        hero
Cohort:       org
Reason:       a [2J
Created by:   ann
Changed by:   bob
From:         2027-01-01T00:00:00Z (1h00m ago)
Until:        2027-01-04T01:00:00Z (in 3d0h)
State:        Active (before the latest change): all is well
";
        assert_eq!(facts(&lease, "2027-01-01T01:00:00Z".parse().unwrap()), expected);
    }
}
