//! What becomes of a user's create or update of a queued job. The manager's own writes never come here.

mod faults;
#[cfg(test)]
mod tests;
mod unheeded;

use fleetq_crds::{
    FieldError,
    fleet::{ATTEMPT_ANNOTATION, CLUSTER_SELECTOR_ANNOTATION, MAX_CLUSTERS_ANNOTATION, PAUSED_ANNOTATION},
    jobs::{self, JobKind, MANAGER_ANNOTATIONS},
    kueue::{MULTIKUEUE_CONTROLLER, PRIORITY_CLASS_LABEL, PodSetTopologyRequest, QUEUE_LABEL, STOPPING_ANNOTATION},
};
use serde_json::{Value, json};

pub(super) use self::unheeded::KEY_PREFIXES;
use super::directory::{Findings, References, Route};

/// The `managedBy` that means the same as none.
const BUILT_IN_CONTROLLER: &str = "kubernetes.io/job-controller";

pub(super) struct Submission<'a> {
    pub(super) kind: &'static dyn JobKind,
    /// Absent for a create.
    pub(super) old: Option<&'a Value>,
    pub(super) new: &'a Value,
}

#[derive(Debug)]
pub(super) struct Accepted {
    /// The job as it is to be stored.
    pub(super) job: Value,
    pub(super) warnings: Vec<String>,
}

impl Submission<'_> {
    /// What must be looked up before [`Submission::decide`].
    pub(super) fn references(&self, namespace: &str) -> References {
        let Some(queue) = label(self.new, QUEUE_LABEL) else { return References::default() };
        let pod_sets = self.kind.pod_sets(self.new).unwrap_or_default();
        let templates = || pod_sets.iter().map(|pod_set| &pod_set.template);
        let pod_classes = templates().filter_map(|template| template["spec"]["priorityClassName"].as_str());
        let requests: Vec<_> = pod_sets.iter().filter_map(|set| jobs::topology_request(self.kind, set).ok()?).collect();
        References {
            namespace: namespace.to_owned(),
            queue: Some(queue.to_owned()),
            workload_class: label(self.new, PRIORITY_CLASS_LABEL).map(str::to_owned),
            pod_classes: pod_classes.map(str::to_owned).collect(),
            topology_levels: requests.iter().flat_map(PodSetTopologyRequest::levels).map(str::to_owned).collect(),
        }
    }

    pub(super) fn decide(&self, findings: &Findings) -> Result<Accepted, Vec<FieldError>> {
        if let Some(old) = self.old {
            faults::of_change(self.kind, old, self.new).map_err(|fault| vec![fault])?;
        }
        let mut accepted = Accepted { job: self.new.clone(), warnings: Vec::new() };
        if label(self.new, QUEUE_LABEL).is_none() {
            self.leave_queue(&mut accepted);
            return Ok(accepted);
        }

        let queued_before = self.old.filter(|old| label(old, QUEUE_LABEL).is_some());
        match queued_before {
            Some(old) => self.stay_in_queue(old, &mut accepted),
            None => self.join_queue(findings.route, &mut accepted.job),
        }

        // A fault that the job already had must not stand in the way of mending another.
        let tolerated = queued_before.map(|old| faults::of_job(self.kind, old)).unwrap_or_default();
        let mut faults = faults::of_job(self.kind, &accepted.job);
        faults.retain(|fault| !tolerated.contains(fault));
        if !faults.is_empty() {
            return Err(faults);
        }

        accepted.warnings.extend(findings.missing.iter().cloned());
        accepted.warnings.extend(self.route_warning(findings.route, &accepted.job));
        accepted.warnings.extend(self.topology_warning(findings.route));
        accepted.warnings.extend(unheeded::warnings(self.kind, &accepted.job));
        Ok(accepted)
    }

    fn join_queue(&self, route: Option<Route>, job: &mut Value) {
        self.kind.set_suspended(job, true);
        // They come along when a job is copied from an earlier one.
        for key in MANAGER_ANNOTATIONS {
            set_annotation(job, key, None);
        }
        let dispatches = matches!(route, Some(Route::Workers | Route::Unknown { any_dispatch_check: true }));
        if dispatches && self.old.is_none() && self.kind.managed_by(job).is_none() {
            self.kind.set_managed_by(job, MULTIKUEUE_CONTROLLER);
        }
    }

    fn stay_in_queue(&self, old: &Value, Accepted { job, warnings }: &mut Accepted) {
        let resumes = self.kind.is_suspended(old) && !self.kind.is_suspended(job);
        for key in MANAGER_ANNOTATIONS {
            if annotation(job, key) != annotation(old, key) && !resumes {
                warnings
                    .push(format!("metadata.annotations[{key}]: only the manager sets this, so it stays as it was"));
            }
            set_annotation(job, key, annotation(old, key));
        }
        if resumes {
            self.kind.set_suspended(job, true);
            set_annotation(job, PAUSED_ANNOTATION, None);
            // The manager has yet to stop the attempt, and must not take the suspension for a pause.
            if annotation(job, ATTEMPT_ANNOTATION).is_some() {
                set_annotation(job, STOPPING_ANNOTATION, Some("true"));
            }
            warnings.push("the job joins its queue, and stays suspended until it is admitted".to_owned());
        }
    }

    fn leave_queue(&self, Accepted { job, warnings }: &mut Accepted) {
        for key in MANAGER_ANNOTATIONS {
            set_annotation(job, key, None);
        }
        if self.kind.managed_by(job) == Some(MULTIKUEUE_CONTROLLER) {
            warnings.push(format!("the job's managedBy is {MULTIKUEUE_CONTROLLER}, so it cannot run without a queue"));
        }
    }

    fn topology_warning(&self, route: Option<Route>) -> Option<String> {
        let sets = self.kind.pod_sets(self.new).ok().filter(|_| route == Some(Route::Here))?;
        sets.iter().find_map(|set| jobs::topology_request(self.kind, set).ok()?).map(|_| {
            "the queue runs its jobs on this cluster, where fleetq does not place by topology: a required level never \
             fits, and any other has no effect"
                .to_owned()
        })
    }

    fn route_warning(&self, route: Option<Route>, job: &Value) -> Option<String> {
        let controller = self.kind.managed_by(job).unwrap_or(BUILT_IN_CONTROLLER);
        let place = match (route?, controller == MULTIKUEUE_CONTROLLER) {
            (Route::Workers, false) => "sends its jobs to workers",
            (Route::Here, true) => "runs its jobs on this cluster",
            (Route::Here, false) => {
                let mut keys = [CLUSTER_SELECTOR_ANNOTATION, MAX_CLUSTERS_ANNOTATION].into_iter();
                let field = format!("metadata.annotations[{}]", keys.find(|key| annotation(job, key).is_some())?);
                return Some(format!("{field}: this has no effect, as the queue runs its jobs on this cluster"));
            }
            _ => return None,
        };
        Some(format!(
            "the job cannot run: its queue {place}, but its managedBy is {controller} and cannot change; \
             choose another queue, or submit the job anew without managedBy"
        ))
    }
}

fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub(super) fn set_annotation(job: &mut Value, key: &str, value: Option<&str>) {
    if annotation(job, key) == value {
        return;
    }
    let Some(Value::Object(metadata)) = job.get_mut("metadata") else { return };
    let Value::Object(annotations) = metadata.entry("annotations").or_insert(json!({})) else { return };
    match value {
        Some(value) => annotations.insert(key.to_owned(), json!(value)),
        None => annotations.remove(key),
    };
}
