//! A job whose Workload someone else makes. The Workload says what is charged, so the job must ask for no more.

use fleetq_core::{JobRecord, Name, Owner, WorkloadRecord};
use fleetq_crds::Amounts;
use fleetq_crds::jobs::JobKind;
use fleetq_crds::kueue::{QUEUE_LABEL, Workload};
use fleetq_crds::pod::{Defaults, PodNeeds};
use serde_json::Value;

/// Has the job's record follow its Workload. Until that is tied to it their counts differ, so that the core asks for
/// an update, which ties it.
pub(crate) fn follow(
    record: &mut JobRecord,
    (kind, job): (&dyn JobKind, &Value),
    name: &str,
    workload: Option<(&Workload, &WorkloadRecord)>,
) {
    let Some((workload, known)) = workload else {
        record.problem = Some(format!("Its prebuilt Workload {name} does not exist; create it").into());
        return;
    };
    let mismatch = mismatch(kind, job, workload, &record.id.uid);
    record.problem =
        record.problem.take().or(mismatch.map(|it| Name::from(format!("Its prebuilt Workload {name} {it}"))));
    let is_tied = matches!(&known.owner, Owner::Job { job, .. } if job.uid == record.id.uid);
    record.outline = known.outline.clone();
    if !is_tied || record.problem.is_some() {
        record.outline.counts.clear();
    }
}

fn mismatch(kind: &dyn JobKind, job: &Value, workload: &Workload, uid: &str) -> Option<String> {
    let mut owners = workload.metadata.owner_references.iter().flatten();
    if let Some(other) = owners.find(|owner| owner.controller == Some(true) && owner.uid != uid) {
        return Some(format!("belongs to {} {}; name another", other.kind, other.name));
    }
    let queue = workload.spec.queue_name.as_deref().unwrap_or_default();
    if let Some(own) = job["metadata"]["labels"][QUEUE_LABEL].as_str().filter(|own| *own != queue) {
        return Some(format!("is in the queue {queue}, and the job names {own}; make them the same"));
    }
    let requests = |template: &Value| -> Option<Amounts> {
        PodNeeds::from_template(template).and_then(|needs| needs.requests(&Defaults::default())).ok()
    };
    let own = kind.pod_sets(job).unwrap_or_default();
    let differs = own.iter().find(|set| {
        let same = workload.spec.pod_sets.iter().find(|other| other.name == set.name);
        same.is_none_or(|other| {
            other.count != set.count.cast_signed() || requests(&other.template) != requests(&set.template)
        })
    });
    match differs {
        Some(set) => Some(format!(
            "has no pod set {} of {} pods with the job's requests; make them the same",
            set.name, set.count
        )),
        None if own.len() != workload.spec.pod_sets.len() => {
            Some("has more pod sets than the job; remove those".to_owned())
        }
        None => None,
    }
}
