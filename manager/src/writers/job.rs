//! Writes to jobs on the manager cluster.

use fleetq_client::Filter;
use fleetq_client::jobs::JobApi;
use fleetq_core::{AttemptId, JobEdit, Key, Launch, Outcome, Write, WriteResult};
use fleetq_crds::FieldError;
use fleetq_crds::fleet::{ATTEMPT_ANNOTATION, CLUSTER_ANNOTATION, PAUSED_ANNOTATION};
use fleetq_crds::jobs::{self, BatchJob, Form, JobKind, MANAGER_ANNOTATIONS, Mirror};
use fleetq_crds::kueue::{MULTIKUEUE_CONTROLLER, POD_SET_LABEL, STOPPING_ANNOTATION, WORKLOAD_ANNOTATION};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::{Found, Writers, Writing, at_once, cannot_start, send, templates};
use crate::records::api_time;
use crate::records::workers::api_part;

impl Writers<'_> {
    pub(crate) fn job(&self, key: Key, edit: &JobEdit) -> Writing {
        if *edit == JobEdit::AwaitPods {
            return self.await_pods(key);
        }
        if *edit == JobEdit::Delete {
            return self.delete_job(key);
        }
        let (Some((kind, stored)), Some(record)) = (self.store.job(&key), self.core.job(&key)) else {
            return at_once(key, Write::Job, WriteResult::Conflict);
        };
        let (api, id) = (JobApi::new(&self.cluster.client, kind, &key.namespace), record.id.clone());
        let gone = Some(Found::JobGone(id.uid.clone()));
        if *edit == JobEdit::Suspend && kind.profile().form == Form::Pod && !kind.is_held(&stored) {
            // No pod can be gated again.
            let deleting = async move { api.delete(&id.name, &id.uid).await.map(|()| Vec::new()) };
            return send(key, Write::Job, "delete the pod", gone, deleting);
        }
        let mut edited = match self.edited(&key, kind, &stored, edit) {
            Ok(edited) => edited,
            Err(error) => return cannot_start(key, Write::Job, &error),
        };
        if edited == stored {
            return at_once(key, Write::Job, WriteResult::Done);
        }
        // The job is whole and has its version, so it can be replaced, which costs the API server less than a patch.
        send(key, Write::Job, "update the job", gone, async move {
            if let Some(patched) = patches_first(kind, &stored, &edited) {
                let patched = api.update(&stored, patched).await?.unwrap_or_default();
                edited["metadata"]["resourceVersion"] = patched["metadata"]["resourceVersion"].clone();
            }
            Ok(api.update(&stored, edited).await?.map(|job| Found::Job(kind, job)).into_iter().collect())
        })
    }

    fn await_pods(&self, key: Key) -> Writing {
        let api = self.cluster.client.api::<Pod>(Some(&key.namespace)).metadata_only();
        let fields = "status.phase!=Succeeded,status.phase!=Failed".to_owned();
        let live = Filter { labels: Some(POD_SET_LABEL.to_owned()), fields: Some(fields) };
        let looking = async move {
            let is_ours = |pod: &Value| pod["metadata"]["annotations"][WORKLOAD_ANNOTATION] == *key.name;
            let result = match api.list::<Value>(&live).await {
                Ok(pods) if pods.iter().any(is_ours) => WriteResult::Conflict,
                Ok(_) => WriteResult::Done,
                Err(error) => {
                    tracing::warn!(workload = %key, %error, "cannot look for a deleted job's pods");
                    WriteResult::Unknown
                }
            };
            at_once(key, Write::Job, result).await
        };
        Box::pin(looking)
    }

    /// The job as it should be. An edit changes either its status or the rest of it.
    fn edited(&self, key: &Key, kind: &dyn JobKind, stored: &Value, edit: &JobEdit) -> Result<Value, FieldError> {
        let mut job = stored.clone();
        let mut show = |mirror: Mirror<'_>| {
            if let Some(status) = kind.mirrored_status(stored, mirror, api_time(self.now).0) {
                job["status"] = status;
            }
        };
        match edit {
            JobEdit::AwaitPods | JobEdit::Delete => {}
            JobEdit::ClearStatus => show(Mirror::Idle),
            JobEdit::Mirror(attempt) => show(Mirror::Progress(&self.remote_status(key, kind, attempt))),
            JobEdit::Finish { attempt, outcome, message } => {
                let outcome =
                    if *outcome == Outcome::Succeeded { jobs::Outcome::Succeeded } else { jobs::Outcome::Failed };
                show(Mirror::Result { remote: &self.remote_status(key, kind, attempt), outcome, message });
            }
            JobEdit::Start(launch) => self.start(key, kind, &mut job, launch)?,
            JobEdit::Suspend => {
                kind.set_suspended(&mut job, true);
                annotate(&mut job, &[PAUSED_ANNOTATION], Some((STOPPING_ANNOTATION, "true")));
            }
            JobEdit::Restore { paused } => {
                if let Some(workload) = self.store.workload(key) {
                    templates::restore(kind, &mut job, &workload);
                }
                annotate(&mut job, &MANAGER_ANNOTATIONS, paused.then_some((PAUSED_ANNOTATION, "true")));
            }
        }
        Ok(job)
    }

    /// A job that runs already has only lost its annotations.
    fn start(&self, key: &Key, kind: &dyn JobKind, job: &mut Value, launch: &Launch) -> Result<(), FieldError> {
        // Operators guard their templates, and those of a job that goes to a worker make no pod here.
        let is_edited = launch.reservation.target.is_none() || kind.framework() == BatchJob.framework();
        if let Some(workload) = self.store.workload(key).filter(|_| is_edited && kind.is_suspended(job)) {
            let stored = job.clone();
            let mut shown = launch.clone();
            // A list is replaced whole, so with ours in it the owner could not apply the same manifest again.
            if launch.reservation.target.is_some() {
                shown.additions.iter_mut().for_each(|added| added.tolerations.clear());
            }
            templates::admit(kind, job, &workload, &shown)?;
            kind.settle_edits(&stored, job);
        }
        // A pod that Kueue dispatched lacks this, and without it would lose its gate and run here too.
        if launch.reservation.target.is_some() && kind.profile().form.is_gated() {
            kind.set_managed_by(job, MULTIKUEUE_CONTROLLER);
        }
        kind.set_suspended(job, false);
        let held = &launch.reservation;
        annotate(job, &MANAGER_ANNOTATIONS, Some((ATTEMPT_ANNOTATION, &held.attempt.to_string())));
        let clusters = held.target.as_ref().map(|target| target.clusters.join(","));
        annotate(job, &[], clusters.as_deref().map(|clusters| (CLUSTER_ANNOTATION, clusters)));
        Ok(())
    }

    /// For a part of a gang, that of all its parts.
    fn remote_status(&self, key: &Key, kind: &dyn JobKind, attempt: &AttemptId) -> Value {
        let mut parts = self.core.parts(key, attempt);
        if parts.is_empty() {
            return self.status_of_copy(attempt);
        }
        // If several have failed, the reason must be that of the part whose message the job gets.
        parts.sort_by_key(|(id, _)| id != attempt);
        let statuses = parts.into_iter().map(|(id, part)| (api_part(part), self.status_of_copy(&id)));
        kind.joined_status(&statuses.collect::<Vec<_>>())
    }

    fn status_of_copy(&self, attempt: &AttemptId) -> Value {
        let text = self.store.assignment(attempt).and_then(|stored| stored.job_status.as_deref());
        text.and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_object).unwrap_or_else(|| json!({}))
    }
}

/// Trainer takes patches of a runtime only while the job stays suspended.
fn patches_first(kind: &dyn JobKind, stored: &Value, edited: &Value) -> Option<Value> {
    kind.runtime(stored).filter(|_| kind.is_suspended(stored) && !kind.is_suspended(edited))?;
    let mut patched = stored.clone();
    patched["spec"] = edited["spec"].clone();
    kind.set_suspended(&mut patched, true);
    Some(patched).filter(|patched| patched != stored)
}

fn annotate(job: &mut Value, remove: &[&str], add: Option<(&str, &str)>) {
    if let Some(Value::Object(annotations)) = job.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !remove.contains(&key.as_str()));
    }
    if let Some((key, value)) = add {
        job["metadata"]["annotations"][key] = json!(value);
    }
}
