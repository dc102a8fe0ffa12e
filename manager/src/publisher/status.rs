//! The status that a report asks for.

use fleetq_core::{Activity, Key, Name, QueueReport, Report, Unlabelled, UsageReport, some_of};
use fleetq_crds::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Subject;
use crate::engine::Kind;
use crate::records::{Stamp, set_condition};

const UNSUPPORTED: &str = "fleetq.dev/Unsupported";
const INVALID: &str = "fleetq.dev/Invalid";
const QUOTA_PROBLEM: &str = "fleetq.dev/QuotaProblem";
const STRANGERS: &str = "fleetq.dev/ForeignAssignments";
const UNLABELLED: &str = "fleetq.dev/UnlabelledNodes";
pub(super) const QUOTA_LEASED: &str = "QuotaLeased";
pub(super) const DRAINED: &str = "Drained";
/// A manager reads this back when it starts.
pub(crate) const SHIM_SILENT: &str = "fleetq.dev/ShimSilent";
/// The schemas allow no more in a queue's usage.
const MOST_FLAVORS: usize = 64;

pub(super) fn subject(report: &Report) -> Subject {
    let (kind, name) = match report {
        Report::LocalQueue { key, .. } => return Subject { kind: Kind::LocalQueue, key: key.clone() },
        Report::ClusterQueue { name, .. } => (Kind::ClusterQueue, name),
        Report::Cohort { name, .. } => (Kind::Cohort, name),
        Report::Lease { name, .. } => (Kind::QuotaLease, name),
        Report::Check { name, .. } => (Kind::AdmissionCheck, name),
        Report::Flavor { name, .. } => (Kind::ResourceFlavor, name),
        Report::Topology { name, .. } => (Kind::Topology, name),
        Report::Worker { name, .. } => (Kind::MultiKueueCluster, name),
    };
    Subject { kind, key: Key::new("", name.clone()) }
}

pub(super) fn is_releasable(report: &Report) -> bool {
    match report {
        Report::ClusterQueue { releasable, .. }
        | Report::Check { releasable, .. }
        | Report::Flavor { releasable, .. }
        | Report::Topology { releasable, .. } => *releasable,
        Report::Cohort { .. } | Report::LocalQueue { .. } | Report::Lease { .. } | Report::Worker { .. } => false,
    }
}

/// `stored` with our fields and conditions set, or `None` if the status is not ours to write. A lease has its own.
pub(super) fn wanted(report: &Report, unsupported: &[String], stored: &Value, stamp: Stamp) -> Option<Value> {
    let mut status = if stored.is_object() { stored.clone() } else { json!({}) };
    let (mut problem, mut left_out) = (None, Vec::new());
    let (activity, strangers): (&Activity, &[Name]) = match report {
        Report::ClusterQueue { status: queue, share, quota_problem, .. } => {
            count(&mut status, queue, true);
            status = with_share(status, *share);
            problem = quota_problem.as_ref().map(|(reason, message)| (*reason, message.to_string()));
            (&queue.activity, &[])
        }
        Report::LocalQueue { status: queue, .. } => {
            count(&mut status, queue, false);
            (&queue.activity, &[])
        }
        Report::Check { activity, .. } => (activity.as_ref()?, &[]),
        Report::Worker { activity, strangers, unlabelled, .. } => {
            left_out.extend(unlabelled.iter().take(MOST_FLAVORS).map(describe));
            (activity, strangers)
        }
        Report::Cohort { share, .. } => return Some(with_share(status, Some(*share))),
        Report::Flavor { .. } | Report::Topology { .. } | Report::Lease { .. } => return None,
    };
    let mut conditions = conditions_of(stored);
    set_condition(&mut conditions, stamp.condition("Active", activity.active, activity.reason, &activity.message));
    let foreign = format!("Another manager's Assignments hold nodes here, and are left alone: {}", some_of(strangers));
    note(&mut conditions, UNSUPPORTED, listing("FeatureNotImplemented", unsupported), stamp);
    note(&mut conditions, STRANGERS, (!strangers.is_empty()).then_some(("OtherManager", foreign)), stamp);
    note(&mut conditions, UNLABELLED, listing("MissingTopologyLabel", &left_out), stamp);
    note(&mut conditions, QUOTA_PROBLEM, problem, stamp);
    if let Report::ClusterQueue { status: queue, .. } | Report::LocalQueue { status: queue, .. } = report {
        note(
            &mut conditions,
            QUOTA_LEASED,
            queue.leased.as_ref().map(|told| ("TakenByLease", told.to_string())),
            stamp,
        );
    }
    if let Report::Worker { shim_silent, drain, .. } = report {
        let unfenced = "Its shim was silent when its API server last answered, so Fenced jobs there wait for it";
        note(&mut conditions, SHIM_SILENT, shim_silent.then(|| ("NoBeat", unfenced.to_owned())), stamp);
        match drain {
            Some(it) => set_condition(&mut conditions, stamp.condition(DRAINED, it.active, it.reason, &it.message)),
            None => note(&mut conditions, DRAINED, None, stamp),
        }
    }
    status["conditions"] = json!(conditions);
    Some(status)
}

fn describe(Unlabelled { flavor, label, nodes, example }: &Unlabelled) -> String {
    format!("Flavor {flavor} leaves out {nodes} of its nodes, such as {example}, until they have the label {label}")
}

/// `None` for a QueuePolicy that has no faults and shows none.
pub(super) fn of_policy(faults: &[String], stored: &Value, stamp: Stamp) -> Option<Value> {
    let before = conditions_of(stored);
    let mut conditions = before.clone();
    note(&mut conditions, INVALID, listing("Unreadable", faults), stamp);
    (conditions != before).then(|| json!({"conditions": conditions}))
}

pub(super) fn with_share(mut status: Value, share: Option<i64>) -> Value {
    if let Some(fields) = status.as_object_mut() {
        match share {
            Some(share) => fields.insert("fairSharing".to_owned(), json!({"weightedShare": share})),
            None => fields.remove("fairSharing"),
        };
    }
    status
}

pub(super) fn conditions_of(status: &Value) -> Vec<Condition> {
    Vec::deserialize(&status["conditions"]).unwrap_or_default()
}

fn listing(reason: &'static str, sentences: &[String]) -> Option<(&'static str, String)> {
    (!sentences.is_empty()).then(|| (reason, sentences.join("; ")))
}

/// Keeps a condition that is true, with this reason and message, or else absent.
pub(super) fn note(conditions: &mut Vec<Condition>, type_: &str, content: Option<(&str, String)>, stamp: Stamp) {
    match content {
        Some((reason, message)) => set_condition(conditions, stamp.condition(type_, true, reason, &message)),
        None => conditions.retain(|condition| condition.type_ != type_),
    }
}

fn count(status: &mut Value, queue: &QueueReport, shows_borrowing: bool) {
    status["pendingWorkloads"] = json!(queue.pending);
    status["reservingWorkloads"] = json!(queue.reserving);
    status["admittedWorkloads"] = json!(queue.admitted);
    let usage = |total: fn(&UsageReport) -> i128| {
        let resource = |used: &UsageReport| {
            let name = &used.counted.resource;
            let mut shown = json!({"name": name, "total": Quantity::from_amount(name, total(used))});
            if shows_borrowing {
                shown["borrowed"] = json!(Quantity::from_amount(name, (total(used) - i128::from(used.nominal)).max(0)));
            }
            shown
        };
        let flavors = queue.usage.chunk_by(|one, next| one.counted.flavor == next.counted.flavor).take(MOST_FLAVORS);
        flavors
            .map(|all| json!({"name": all[0].counted.flavor, "resources": all.iter().map(resource).collect::<Value>()}))
            .collect()
    };
    status["flavorsReservation"] = usage(|used| used.reserved);
    status["flavorsUsage"] = usage(|used| used.admitted);
}

#[cfg(test)]
mod tests {
    use fleetq_core::Time;

    use super::*;

    const STAMP: Stamp = Stamp { at: Time(0), generation: Some(1) };

    fn of_queue(share: Option<i64>, quota_problem: Option<(&'static str, Name)>, stored: &Value) -> Value {
        let activity = Activity { active: true, reason: "Ready", message: "".into() };
        let status = QueueReport { activity, pending: 0, reserving: 0, admitted: 0, usage: Vec::new(), leased: None };
        let report = Report::ClusterQueue { name: "q".into(), status, releasable: false, share, quota_problem };
        wanted(&report, &[], stored, STAMP).unwrap()
    }

    #[test]
    fn a_share_and_a_quota_problem_are_shown_only_while_they_are_reported() {
        let troubled = of_queue(Some(250), Some(("UsageAboveQuota", "lowered".into())), &Value::Null);
        assert_eq!(troubled["fairSharing"], json!({"weightedShare": 250}));
        let shown = ["type", "status", "reason", "message"].map(|field| &troubled["conditions"][1][field]);
        assert_eq!(shown, ["fleetq.dev/QuotaProblem", "True", "UsageAboveQuota", "lowered"]);
        assert_eq!(of_queue(None, None, &troubled), of_queue(None, None, &Value::Null));
    }

    #[test]
    fn a_cohort_shows_its_share_and_nothing_else() {
        let status = wanted(&Report::Cohort { name: "org".into(), share: i64::MAX }, &[], &Value::Null, STAMP);
        assert_eq!(status, Some(json!({"fairSharing": {"weightedShare": i64::MAX}})));
    }

    #[test]
    fn a_policy_costs_a_write_only_when_its_faults_change() {
        assert_eq!(of_policy(&[], &Value::Null, STAMP), None);
        let faults = ["spec.a: mend it".to_owned()];
        let shown = of_policy(&faults, &Value::Null, STAMP).unwrap();
        assert_eq!(of_policy(&faults, &shown, STAMP), None);
        assert_eq!(of_policy(&[], &shown, STAMP), Some(json!({"conditions": []})));
    }
}
