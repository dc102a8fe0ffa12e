//! What becomes of a user's create or update of a queued job. The manager's own writes never come here.

mod faults;
mod gated;
mod hooks;
mod intake;
#[cfg(test)]
mod tests;
mod unheeded;

use fleetq_crds::{
    FieldError,
    fleet::{ATTEMPT_ANNOTATION, CLUSTER_SELECTOR_ANNOTATION, MAX_CLUSTERS_ANNOTATION, PAUSED_ANNOTATION},
    jobs::{self, Form, JobKind, MANAGER_ANNOTATIONS},
    kueue::{MULTIKUEUE_CONTROLLER, PRIORITY_CLASS_LABEL, PodSetTopologyRequest, QUEUE_LABEL, STOPPING_ANNOTATION},
};
use serde_json::{Value, json};

pub(super) use self::intake::Intake;
use super::directory::{Findings, References, Route};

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
        if !is_in_a_queue(self.new) {
            return References::default();
        }
        let queue = label(self.new, QUEUE_LABEL).unwrap_or_default();
        let pod_sets = self.kind.pod_sets(self.new).unwrap_or_default();
        let templates = || pod_sets.iter().map(|pod_set| &pod_set.template);
        let pod_classes = templates().filter_map(|template| template["spec"]["priorityClassName"].as_str());
        let requests: Vec<_> = pod_sets.iter().filter_map(|set| jobs::topology_request(set).ok()?).collect();
        References {
            namespace: namespace.to_owned(),
            queue: Some(queue.to_owned()),
            workload_class: label(self.new, PRIORITY_CLASS_LABEL).map(str::to_owned),
            pod_classes: pod_classes
                .chain(self.kind.priority_class(self.new))
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
            topology_levels: requests.iter().flat_map(PodSetTopologyRequest::levels).map(str::to_owned).collect(),
        }
    }

    pub(super) fn decide(&self, findings: &Findings) -> Result<Accepted, Vec<FieldError>> {
        if let Some(old) = self.old {
            faults::of_change(self.kind, old, self.new).map_err(|fault| vec![fault])?;
        }
        let mut accepted = Accepted { job: self.new.clone(), warnings: Vec::new() };
        if !is_in_a_queue(self.new) {
            self.leave_queue(&mut accepted);
            return Ok(accepted);
        }

        let queued_before = self.old.filter(|old| is_in_a_queue(old));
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
        // A CRD may fill in its own controller's name.
        let is_default =
            |controller: &str| controller == self.kind.profile().own_controller && self.kind.framework() != "batch/job";
        if dispatches && self.old.is_none() && self.kind.managed_by(job).is_none_or(is_default) {
            self.kind.set_managed_by(job, MULTIKUEUE_CONTROLLER);
        }
        gated::join_group(self.kind, job);
    }

    fn stay_in_queue(&self, old: &Value, Accepted { job, warnings }: &mut Accepted) {
        gated::keep_held(self.kind, old, job);
        let has_suspend = self.kind.profile().form == Form::Suspendable;
        let resumes = has_suspend && self.kind.is_suspended(old) && !self.kind.is_suspended(job);
        let templates =
            |job| self.kind.pod_sets(job).unwrap_or_default().into_iter().map(|set| set.template["spec"].clone());
        let is_away = self.kind.managed_by(old) == Some(MULTIKUEUE_CONTROLLER) && !self.kind.is_suspended(old);
        if is_away
            && !self.kind.is_suspended(job)
            && self.kind.framework() != "batch/job"
            && templates(old).ne(templates(job))
        {
            let mend = "to start it again now, set its Workload's spec.active to false and then to true";
            warnings
                .push(format!("the pods that run keep their templates, and the next attempt has the new ones; {mend}"));
        }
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
        let mut requests = sets.iter().filter_map(|set| jobs::topology_request(set).ok()?);
        requests.any(|request| request.levels().next().is_some() || request.unconstrained.is_some()).then(|| {
            "the queue runs its jobs on this cluster, where fleetq does not place by topology: required levels and \
             slices never fit, and any other request has no effect"
                .to_owned()
        })
    }

    fn route_warning(&self, route: Option<Route>, job: &Value) -> Option<String> {
        let controller = self.kind.managed_by(job).unwrap_or(self.kind.profile().own_controller);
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

/// A job that names no queue is held back too if the configuration says so.
fn is_in_a_queue(job: &Value) -> bool {
    label(job, QUEUE_LABEL).is_some() || jobs::has_managed_label(job)
}

pub(super) fn set_annotation(job: &mut Value, key: &str, value: Option<&str>) {
    set_entry(job, "annotations", key, value);
}

fn set_label(job: &mut Value, key: &str, value: Option<&str>) {
    set_entry(job, "labels", key, value);
}

fn set_entry(job: &mut Value, map: &str, key: &str, value: Option<&str>) {
    if job["metadata"][map][key].as_str() == value {
        return;
    }
    let Some(Value::Object(metadata)) = job.get_mut("metadata") else { return };
    let Value::Object(entries) = metadata.entry(map).or_insert(json!({})) else { return };
    match value {
        Some(value) => entries.insert(key.to_owned(), json!(value)),
        None => entries.remove(key),
    };
}
