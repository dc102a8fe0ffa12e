//! What an admission changes in a job's pod counts and templates, on the manager and in the worker's copy alike.

use fleetq_core::Launch;
use fleetq_crds::FieldError;
use fleetq_crds::fleet::ATTEMPT_ANNOTATION;
use fleetq_crds::jobs::JobKind;
use fleetq_crds::kueue::{CLUSTER_QUEUE_LABEL, LOCAL_QUEUE_LABEL, POD_SET_LABEL, WORKLOAD_ANNOTATION, Workload};
use fleetq_crds::pod::Additions;
use fleetq_crds::selector::is_label_value;
use kube::ResourceExt;
use serde_json::Value;

use crate::records::api_toleration;

pub(super) fn admit(
    kind: &dyn JobKind,
    job: &mut Value,
    workload: &Workload,
    launch: &Launch,
) -> Result<(), FieldError> {
    let fields: Vec<String> = (0..launch.additions.len()).map(|index| kind.template_field(job, index)).collect();
    let queues = [
        (LOCAL_QUEUE_LABEL, workload.spec.queue_name.as_deref().unwrap_or_default()),
        (CLUSTER_QUEUE_LABEL, &launch.reservation.charge.cluster_queue),
    ];
    let checks = || workload.status.iter().flat_map(|status| &status.admission_checks);
    let mut outcome = Ok(());
    kind.edit_templates(job, &mut |name, template| {
        let at = workload.spec.pod_sets.iter().position(|set| set.name == name).unwrap_or(usize::MAX);
        let Some((flavors, field)) = launch.additions.get(at).zip(fields.get(at)) else { return };
        // A queue's name may be too long for a label.
        let labels = queues.into_iter().chain([(POD_SET_LABEL, name)]).filter(|(_, value)| is_label_value(value));
        let own = Additions {
            labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            annotations: [(WORKLOAD_ANNOTATION.to_owned(), workload.name_any())].into(),
            node_selector: flavors
                .node_labels
                .iter()
                .map(|(key, value)| (key.to_string(), value.to_string()))
                .collect(),
            tolerations: flavors.tolerations.iter().map(api_toleration).collect(),
        };
        let updates = checks().flat_map(|check| &check.pod_set_updates).filter(|update| update.name == name).cloned();
        let of_checks = updates.map(|update| Additions {
            labels: update.labels,
            annotations: update.annotations,
            node_selector: update.node_selector,
            tolerations: update.tolerations,
        });
        for additions in of_checks.chain([own]) {
            if outcome.is_ok() {
                outcome = additions.apply(template).map_err(|error| error.under(field));
            }
        }
    });
    outcome?;
    for grant in &launch.reservation.pod_sets {
        if workload.spec.pod_sets.iter().any(|set| *set.name == *grant.name && set.min_count.is_some()) {
            kind.set_pod_count(job, &grant.name, grant.count);
        }
    }
    Ok(())
}

/// Takes the last admission's changes back, if the job has them.
pub(super) fn restore(kind: &dyn JobKind, job: &mut Value, workload: &Workload) {
    if job["metadata"]["annotations"][ATTEMPT_ANNOTATION].is_string() {
        kind.restore_templates(
            job,
            &workload.spec.pod_sets.iter().map(|set| (set.name.as_str(), &set.template)).collect(),
        );
        // The webhook keeps the owner from changing such a count while the job is started, so no edit is lost.
        for original in workload.spec.pod_sets.iter().filter(|set| set.min_count.is_some()) {
            kind.set_pod_count(job, &original.name, original.count.try_into().unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fleetq_core::{Grant, NodeAdditions, Reservation, Terms, Usage};
    use fleetq_crds::jobs::BatchJob;
    use fleetq_crds::kueue::EQUAL_COMPLETIONS_ANNOTATION;
    use serde_json::json;

    use super::*;

    fn workload(min_count: Option<u32>) -> Workload {
        let pod_set = json!({"count": 4, "minCount": min_count, "template": {}});
        serde_json::from_value(json!({"metadata": {"name": "w"}, "spec": {"podSets": [pod_set]}})).unwrap()
    }

    fn started(pods: u32) -> Value {
        json!({
            "metadata": {"annotations": {ATTEMPT_ANNOTATION: "1", EQUAL_COMPLETIONS_ANNOTATION: "true"}},
            "spec": {"completionMode": "Indexed", "parallelism": pods, "completions": pods, "template": {"metadata": {}}},
        })
    }

    #[test]
    fn a_job_starts_with_the_count_of_its_grant_and_gets_its_own_back() {
        let grant = Grant { name: "main".into(), count: 3, usage: Usage::new(), topology: None };
        let reservation = Arc::new(Reservation::new("q".into(), 1, None, vec![grant], Terms::default()));
        let (mut job, workload) = (started(4), workload(Some(2)));
        admit(&BatchJob, &mut job, &workload, &Launch { reservation, additions: vec![NodeAdditions::default()] })
            .unwrap();
        assert_eq!([&job["spec"]["parallelism"], &job["spec"]["completions"]], [3, 3]);
        restore(&BatchJob, &mut job, &workload);
        assert_eq!(job, started(4));
    }

    #[test]
    fn a_job_without_a_minimum_keeps_the_count_that_its_owner_gave_it_since() {
        let mut job = started(2);
        restore(&BatchJob, &mut job, &workload(None));
        assert_eq!(job, started(2));
    }
}
