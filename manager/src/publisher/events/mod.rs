//! The Events that go with a change of status. Each follows from two stored versions, so a restart repeats none.

mod lease;

use fleetq_core::Time;
use serde_json::{Value, json};

use super::status::{DRAINED, QUOTA_LEASED};
use crate::engine::Kind;
use crate::records::digest;
use crate::records::jobs::metadata;
use crate::writers::Announcement;

const RESTORED: &str = "No lease takes quota from its ClusterQueue any more, so its guarantee is whole again";

struct News {
    warning: bool,
    reason: String,
    message: String,
    /// Whether a lease's Cohort gets it too.
    concerns_cohort: bool,
}

impl News {
    fn new(warning: bool, reason: &str, message: &str) -> Self {
        Self { warning, reason: reason.to_owned(), message: message.to_owned(), concerns_cohort: false }
    }
}

/// An object as it was before a change.
pub(super) struct Witness {
    kind: Kind,
    before: Value,
    /// A reference to a lease's Cohort.
    cohort: Option<Value>,
}

impl Witness {
    /// `None` for a kind that has no Events.
    pub(super) fn of(kind: Kind, object: &Value, cohort_uid: impl FnOnce(&str) -> Option<String>) -> Option<Self> {
        // A cohort that exists only by being named has no UID. Its Events are still found by its kind and name.
        let cohort = object["spec"]["cohort"].as_str().map(|name| {
            json!({"apiVersion": Kind::Cohort.resource().api_version, "kind": "Cohort", "name": name, "uid": cohort_uid(name)})
        });
        matches!(kind, Kind::MultiKueueCluster | Kind::LocalQueue | Kind::QuotaLease).then(|| Self {
            kind,
            before: object.clone(),
            cohort,
        })
    }

    /// `None` says that the object was deleted.
    pub(super) fn announcements(&self, after: Option<&Value>, now: Time) -> Vec<Announcement> {
        let before = &self.before;
        let all = match (self.kind, after) {
            (Kind::MultiKueueCluster, Some(after)) => of_worker(before, after),
            (Kind::LocalQueue, Some(after)) => of_local_queue(before, after).into_iter().collect(),
            (Kind::QuotaLease, Some(after)) => lease::of_change(before, after),
            (Kind::QuotaLease, None) => vec![lease::of_deletion(before)],
            _ => Vec::new(),
        };
        let (resource, uid) = (self.kind.resource(), metadata(before, "uid"));
        let itself = json!({
            "apiVersion": resource.api_version, "kind": resource.kind, "uid": uid,
            "namespace": before["metadata"]["namespace"], "name": metadata(before, "name"),
        });
        let version = after.map(|after| metadata(after, "resourceVersion"));
        let mut announcements = Vec::new();
        for (number, news) in all.iter().enumerate() {
            for object in [Some(&itself), self.cohort.as_ref().filter(|_| news.concerns_cohort)].into_iter().flatten() {
                announcements.push(Announcement {
                    object: object.clone(),
                    occasion: digest(&(object["kind"].as_str(), uid, version, number)),
                    warning: news.warning,
                    reason: news.reason.as_str().into(),
                    message: news.message.as_str().into(),
                    at: now,
                });
            }
        }
        announcements
    }
}

fn condition<'a>(object: &'a Value, type_: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == type_)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A first connection is no news.
fn of_worker(before: &Value, after: &Value) -> Vec<News> {
    let news = |type_: &str| {
        let (old, new) = (condition(before, type_), condition(after, type_)?);
        let holds = new["status"] == "True";
        let is_news = old.map_or(!holds || type_ == DRAINED, |old| old["reason"] != new["reason"]);
        let reason = if holds { type_ } else { text(&new["reason"]) };
        is_news.then(|| News::new(!holds && type_ != DRAINED, reason, text(&new["message"])))
    };
    ["Active", DRAINED].into_iter().filter_map(news).collect()
}

fn of_local_queue(before: &Value, after: &Value) -> Option<News> {
    let [old, new] = [before, after].map(|queue| condition(queue, QUOTA_LEASED).map(|leased| text(&leased["message"])));
    (old != new).then(|| match new {
        Some(message) => News::new(true, QUOTA_LEASED, message),
        None => News::new(false, "QuotaRestored", RESTORED),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(conditions: &[(&str, &str, &str)]) -> Value {
        let condition = |(type_, status, reason): &_| json!({"type": type_, "status": status, "reason": reason});
        json!({"metadata": {"name": "west"}, "status": {"conditions": conditions.iter().map(condition).collect::<Value>()}})
    }

    #[test]
    fn each_change_of_reason_is_an_event_but_for_the_first_connection() {
        let active = ("Active", "True", "Active");
        let states = [
            worker(&[]),
            worker(&[active]),
            worker(&[("Active", "False", "ShimSilent")]),
            worker(&[("Active", "False", "Unauthorized")]),
            worker(&[active, (DRAINED, "False", "Draining")]),
            worker(&[active, (DRAINED, "False", "Draining")]),
            worker(&[active, (DRAINED, "True", "HoldAndDrain")]),
        ];
        let events = states.windows(2).flat_map(|pair| of_worker(&pair[0], &pair[1]));
        let told: Vec<_> = events.map(|event| format!("{} {}", event.reason, event.warning)).collect();
        assert_eq!(told, ["ShimSilent true", "Unauthorized true", "Active false", "Draining false", "Drained false"]);
    }

    #[test]
    fn a_team_is_told_of_each_change_to_its_guarantee_once() {
        let queue = |told: &str| json!({"status": {"conditions": [{"type": QUOTA_LEASED, "message": told}]}});
        let states = [json!({}), json!({}), queue("8"), queue("8"), queue("16"), json!({})];
        let events = states.windows(2).filter_map(|pair| of_local_queue(&pair[0], &pair[1]));
        let told: Vec<_> = events.map(|event| format!("{} {}", event.reason, event.message)).collect();
        assert_eq!(told, ["QuotaLeased 8", "QuotaLeased 16", &format!("QuotaRestored {RESTORED}")]);
    }
}
