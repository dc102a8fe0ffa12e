//! `kubectl fleetq lease end`.

use fleetq_crds::fleet::QuotaLease;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};

use super::{
    Manager, Outcome,
    access::{self, absent, failure},
    output::{Change, DryRun},
    time,
};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The lease
    name: String,
    #[command(flatten)]
    change: Change,
}

impl Options {
    pub(super) async fn run(self, manager: &Manager) -> anyhow::Result<Outcome> {
        let client = manager.connect().await?;
        let mut lease = access::get(&client, &self.name).await?;
        let Some(patch) = ending(&lease, manager.now()) else { return self.change.outcome(lease, "had ended already") };
        let leases = client.api::<QuotaLease>(None);
        let ended = match self.change.dry_run {
            DryRun::Client => {
                json_patch::merge(&mut lease, &patch);
                Ok(lease)
            }
            DryRun::Server => leases.dry_run_merge(&self.name, &patch).await,
            DryRun::None => leases.merge(&self.name, &patch).await,
        };
        match ended {
            Ok(lease) => self.change.outcome(lease, "ended"),
            Err(error) if error.is_not_found() => Err(absent(&client, &self.name).await),
            Err(error) => Err(failure("end the lease", &error)),
        }
    }
}

/// A merge patch. A lease that has not begun loses its start, since none may end before it begins.
fn ending(lease: &Value, now: Timestamp) -> Option<Value> {
    let is_by = |field: &str, second: i64| time(&lease["spec"][field]).is_some_and(|at| at.as_second() <= second);
    let mut spec = json!({"notAfter": Time(now)});
    if !is_by("notBefore", now.as_second() - 1) {
        spec["notBefore"] = Value::Null;
    }
    // The UID spares another lease that has just taken this name.
    (!is_by("notAfter", now.as_second())).then(|| json!({"metadata": {"uid": lease["metadata"]["uid"]}, "spec": spec}))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE: &str = "2027-01-01T00:00:00Z";
    const NOW: &str = "2027-01-02T00:00:00Z";

    fn spec_of_patch(start: &str, end: &str) -> Option<Value> {
        let patch = ending(&json!({"spec": {"notBefore": start, "notAfter": end}}), NOW.parse().unwrap());
        patch.map(|patch| patch["spec"].clone())
    }

    #[test]
    fn only_a_start_that_is_past_stays_and_an_end_that_is_past_is_not_moved() {
        let (later, unreadable) = ("2027-01-03T00:00:00Z", "9999-12-31T23:59:59Z");
        assert_eq!(spec_of_patch(BEFORE, later), Some(json!({"notAfter": NOW})));
        for start in [NOW, later] {
            assert_eq!(spec_of_patch(start, unreadable), Some(json!({"notBefore": null, "notAfter": NOW})));
        }
        assert_eq!(spec_of_patch(BEFORE, NOW), None);
    }
}
