//! The API call for each action.

use std::sync::Arc;

use fleetq_client::jobs::{JobApi, runtime_of};
use fleetq_client::{Api, Client, Error, Filter, Guard};
use fleetq_crds::fleet::{
    Assignment, AssignmentStatus, CHECKPOINT_REQUESTED_ANNOTATION, CapacitySlice, Heartbeat, SHIM_HEARTBEAT,
};
use fleetq_crds::jobs::{self, JobKind};
use k8s_openapi::api::core::v1::{ConfigMap, Event, Namespace, PersistentVolumeClaim, Pod, Secret};
use kube::Resource;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::machine::{Action, Answer, CallError, Dependency, Fault, JobCall, PodCall, Question, Reply};
use crate::records::{Footprint, Job, JobKey, MetaView, PodSetNeed, SliceView};

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        let fault = match error.code() {
            Some(401 | 429) => Fault::Deferred,
            _ if error.is_transient() => Fault::Unknown,
            _ if error.is_already_exists() => Fault::AlreadyExists,
            Some(403) => Fault::Forbidden,
            Some(404) => Fault::NotFound,
            Some(409) => Fault::Conflict,
            _ => Fault::Rejected,
        };
        Self { fault, message: error.message().to_owned() }
    }
}

fn unsent(problem: impl std::fmt::Display) -> CallError {
    CallError { fault: Fault::Rejected, message: problem.to_string() }
}

/// Logs a failure, unless it is a lost race, which the machine settles by itself.
fn noted<T>(result: Result<T, impl Into<CallError>>, doing: &str, object: &str) -> Result<T, CallError> {
    result.map_err(Into::into).inspect_err(|CallError { fault, message }| match fault {
        Fault::NotFound | Fault::AlreadyExists | Fault::Conflict => tracing::debug!(object, message, "{doing} failed"),
        _ => tracing::warn!(object, error = message, "{doing} failed"),
    })
}

pub(super) async fn perform(client: &Client, action: Action, creates_namespaces: bool) -> Reply {
    match action {
        Action::Beat(spec) => {
            let (api, heartbeat) = (client.api::<Heartbeat>(None), Heartbeat::new(SHIM_HEARTBEAT, spec));
            let result = api.apply::<IgnoredAny>(SHIM_HEARTBEAT, &heartbeat).await;
            Reply::Beat(noted(result.map(drop), "writing the Heartbeat", SHIM_HEARTBEAT))
        }
        Action::WriteSlice { name, spec } => {
            let result = client.api::<CapacitySlice>(None).apply(&name, &CapacitySlice::new(&name, spec)).await;
            let result = result.map(|stored: SliceView| Some(stored.into()));
            Reply::Slice { result: noted(result, "writing a CapacitySlice", &name), name }
        }
        Action::DeleteSlice { name } => {
            let result = client.api::<CapacitySlice>(None).delete(&name, &Guard::default()).await;
            Reply::Slice { result: noted(result.map(|()| None), "deleting a CapacitySlice", &name), name }
        }
        Action::Probe { question, pod } => {
            let result = match (probe(client, &question, pod).await, &question) {
                (Ok(Answer::Absent), Question::Exists { kind: Dependency::Namespace, name, .. })
                    if creates_namespaces =>
                {
                    noted(create_namespace(client, name).await, "creating a namespace", name)
                }
                (answer, _) => answer,
            };
            Reply::Probe { result, question }
        }
        Action::Report { attempt, version, status } => {
            let result = report(client, &attempt, &version, &status).await;
            Reply::Report { result: noted(result, "writing an Assignment's status", &attempt), attempt, version }
        }
        Action::Job { attempt, key, call } => Reply::Job {
            attempt,
            result: noted(call_job(client, &key, call).await, "a call on a job", &key.to_string()),
        },
        Action::Adopt(adoption) => {
            let result =
                noted(super::adoption::sweep(client, &adoption).await, "adopting a job", &adoption.key.to_string());
            Reply::Adopted { attempt: adoption.attempt, result }
        }
        Action::Provision { attempt, namespace, call } => {
            let result = super::provisioning::call(client, &namespace, &attempt, call).await;
            Reply::Provision { result: noted(result, "a call on a ProvisioningRequest", &attempt), attempt }
        }
        Action::ReadCreateFailure { attempt, namespace, job_uid } => {
            Reply::CreateFailure { attempt, result: create_failure(client, &namespace, &job_uid).await }
        }
        Action::Pod { attempt, namespace, name, uid, call } => {
            let api = client.api::<Pod>(Some(&namespace));
            let (result, doing) = match call {
                PodCall::Pin(patch) => (api.merge::<IgnoredAny>(&name, &patch).await.map(drop), "pinning a pod"),
                PodCall::Request(request) => {
                    let annotations = json!({CHECKPOINT_REQUESTED_ANNOTATION: request.map(|it| it.to_string())});
                    let patch = json!({"metadata": {"uid": uid, "annotations": annotations}});
                    (api.metadata_only().merge::<IgnoredAny>(&name, &patch).await.map(drop), "asking a pod to save")
                }
                PodCall::Delete { version, grace } => {
                    let guard = Guard { uid: Some(uid.clone()), resource_version: version };
                    (api.delete_within(&name, &guard, grace).await, "deleting a pod")
                }
                PodCall::Dismiss { version, finalizer } => {
                    (dismiss(api, &name, &uid, version, finalizer).await, "deleting a pod on a replaced node")
                }
            };
            Reply::Pod { attempt, uid, result: noted(result, doing, &format!("{namespace}/{name}")) }
        }
    }
}

async fn dismiss(api: Api, name: &str, uid: &str, version: String, finalizer: Option<&str>) -> Result<(), Error> {
    let mut guard = Guard { uid: Some(uid.to_owned()), resource_version: Some(version) };
    if let Some((finalizer, version)) = finalizer.and_then(|it| Some((it, guard.resource_version.take()?))) {
        api.clone().metadata_only().remove_finalizer::<IgnoredAny>(name, &version, finalizer).await?;
    }
    api.delete(name, &guard).await
}

async fn probe(client: &Client, question: &Question, pod: Option<Value>) -> Result<Answer, CallError> {
    match question {
        Question::Exists { kind, namespace, name } => {
            let api = match kind {
                Dependency::Namespace => client.api::<Namespace>(None),
                Dependency::ConfigMap => client.api::<ConfigMap>(Some(namespace)),
                Dependency::PersistentVolumeClaim => client.api::<PersistentVolumeClaim>(Some(namespace)),
                Dependency::Secret => client.api::<Secret>(Some(namespace)),
            };
            Ok(if api.exists(name).await? { Answer::Present } else { Answer::Absent })
        }
        Question::DryRun { namespace, .. } => {
            let admitted: Value = client.api::<Pod>(Some(namespace)).dry_run_create(&pod).await?;
            Ok(Answer::Admitted(Arc::new(Footprint::of(&admitted, &[]).map_err(unsent)?)))
        }
        Question::Runtime { key, job } => {
            check_runtime(client, key, &serde_json::from_str(job).map_err(unsent)?).await.map(|()| Answer::Present)
        }
    }
}

async fn create_namespace(client: &Client, name: &str) -> Result<Answer, Error> {
    let metadata = json!({"name": name, "labels": {"app.kubernetes.io/managed-by": "fleetq"}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    match client.api::<Namespace>(None).create::<IgnoredAny>(&namespace).await {
        Err(error) if !error.is_already_exists() => Err(error),
        _ => Ok(Answer::Present),
    }
}

async fn report(client: &Client, name: &str, version: &str, status: &AssignmentStatus) -> Result<String, Error> {
    // The API server takes nothing but the status from this, and finds it cheaper than a patch.
    let body = json!({
        "apiVersion": Assignment::api_version(&()), "kind": Assignment::kind(&()),
        "metadata": {"name": name, "resourceVersion": version}, "status": status,
    });
    let MetaView { metadata } = client.api::<Assignment>(None).metadata_only().replace_status(name, &body).await?;
    let AssignmentStatus { phase, reason, message, .. } = status;
    if let Some(phase) = phase.filter(|phase| phase.is_final()) {
        let (reason, why) = (reason.as_deref(), message.as_deref());
        tracing::info!(assignment = name, ?phase, reason, why, "an attempt has ended");
    }
    Ok(metadata.resource_version)
}

fn kind_of(key: &JobKey) -> Result<&'static dyn JobKind, CallError> {
    jobs::find(&key.api_version, &key.kind).ok_or_else(|| unsent("the shim does not know this kind"))
}

async fn call_job(client: &Client, key: &JobKey, call: JobCall) -> Result<Option<Box<Job>>, CallError> {
    let kind = kind_of(key)?;
    let api = JobApi::new(client, kind, &key.namespace);
    let stored = match call {
        JobCall::Create(job) => {
            let job = serde_json::from_str(&job).map_err(unsent)?;
            check_runtime(client, key, &job).await?;
            Some(api.create(job).await?)
        }
        JobCall::Read => api.get(&key.name).await?,
        JobCall::Patch(patch) => Some(api.merge(&key.name, &patch).await?),
        JobCall::Delete { uid } => api.delete(&key.name, &uid).await.map(|()| None)?,
    };
    Ok(stored.map(|job| Box::new(Job::read(kind, &job))))
}

/// The pods were counted and booked by the manager's runtime, and will be made from this cluster's.
async fn check_runtime(client: &Client, key: &JobKey, job: &Value) -> Result<(), CallError> {
    let kind = kind_of(key)?;
    let Some(runtime) = kind.runtime(job) else { return Ok(()) };
    let read = runtime_of(client, kind, &key.namespace, job).await.map_err(CallError::from);
    // Nothing has been created yet, whatever became of the read.
    let own = read.map_err(|error| {
        if error.fault == Fault::Unknown { CallError { fault: Fault::Deferred, ..error } } else { error }
    })?;
    let problem = if own.is_some() { "makes other pods here than on the manager" } else { "does not exist here" };
    let mut here = job.clone();
    jobs::set_context(&mut here, own);
    let needs = |job: &Value| {
        kind.pod_sets(job).and_then(|sets| sets.iter().map(PodSetNeed::of).collect::<Result<Vec<_>, _>>())
    };
    if needs(&here) == needs(job) {
        return Ok(());
    }
    Err(unsent(format!("{} {} {problem}; give this cluster the manager's", runtime.resource.kind, runtime.name)))
}

async fn create_failure(client: &Client, namespace: &str, job_uid: &str) -> Result<Option<String>, CallError> {
    // The API server made the UID, so it needs no escaping.
    let filter = Filter::fields(format!("involvedObject.uid={job_uid},reason=FailedCreate"));
    let events: Vec<Event> = client.api::<Event>(Some(namespace)).list(&filter).await?;
    Ok(events.into_iter().max_by_key(|event| event.last_timestamp.clone()).and_then(|event| event.message))
}
