//! Finds out whether an object is to be queued, and looks up what [`Submission`] needs to judge it.

use fleetq_client::Client;
use fleetq_client::jobs::runtime_of;
use fleetq_crds::FieldError;
use fleetq_crds::jobs::{self, JobKind};
use fleetq_crds::kueue::{MANAGED_LABEL, PRIORITY_CLASS_LABEL, QUEUE_LABEL};
use serde_json::Value;

use super::{Submission, label, set_label};
use crate::config::jobs::{DEPLOYMENT, JobRules, UNSUPPORTED};
use crate::records::jobs::metadata;
use crate::webhook::directory::Findings;
use crate::webhook::lookup::Lookup;
use crate::webhook::review::Request;

const DEFAULT_QUEUE: &str = "default";
/// An AppWrapper's TrainJob's JobSet's Job's pod has four.
const MOST_ANCESTORS: usize = 6;

pub(in crate::webhook) struct Intake<'a> {
    pub(in crate::webhook) client: &'a Client,
    pub(in crate::webhook) lookup: &'a Lookup,
    pub(in crate::webhook) rules: &'a JobRules,
}

impl Intake<'_> {
    pub(in crate::webhook) async fn review(&self, request: &Request) -> Value {
        self.answer(request).await.unwrap_or_else(|error| {
            // Only an object that has asked for a queue must not pass unseen.
            if label(&request.object, QUEUE_LABEL).is_none() && !self.rules.manages_all {
                return request.allow(None, Vec::new());
            }
            let message = format!("cannot read the job's queue, so submit it again in a moment: {error:#}");
            request.refuse(503, "ServiceUnavailable", &message)
        })
    }

    async fn answer(&self, request: &Request) -> anyhow::Result<Value> {
        let (old, mut job) = (request.old_object.as_ref(), request.object.clone());
        let is_parent = |api_version: &str, kind: &str| self.rules.is_parent(api_version, kind);
        let may_be_child = jobs::may_be_child(&job, is_parent);
        let was_queued = old.is_some_and(|old| jobs::is_queued(old, is_parent));
        let is_child = match old {
            Some(_) => may_be_child && !was_queued,
            None => may_be_child && self.has_queued_ancestor(&request.namespace, &job).await?,
        };
        if is_child || is_part_of_servers(&job) {
            // Operators copy their jobs' labels.
            set_label(&mut job, MANAGED_LABEL, None);
            return Ok(request.allow(Some(&job), Vec::new()));
        }
        let api_version = job["apiVersion"].as_str().unwrap_or_default();
        let kind = jobs::find(api_version, request.kind());
        let other = UNSUPPORTED.iter().chain([&DEPLOYMENT]).find(|other| other.kind == request.kind());
        let Some(framework) = kind.map(JobKind::framework).or(other.map(|other| other.framework)) else {
            return Ok(request.allow(None, Vec::new()));
        };
        if !self.rules.lists(framework) {
            let why = format!("the manager's integrations.frameworks does not list {framework}");
            return Ok(request.allow(None, vec![format!("this {} runs unqueued, since {why}", request.kind())]));
        }
        // A controller's pods come in floods, and after their parent, so the watched directory will do for them.
        if old.is_none()
            && label(&job, QUEUE_LABEL).is_none()
            && jobs::prebuilt_workload(&job).is_none()
            && self.lookup.has_queue(&request.namespace, DEFAULT_QUEUE, jobs::controller_of(&job).is_none()).await?
        {
            set_label(&mut job, QUEUE_LABEL, Some(DEFAULT_QUEUE));
        }
        let Some(kind) = kind else {
            return Ok(match other.filter(|other| **other != DEPLOYMENT) {
                Some(other) => {
                    let problem = format!("a {} is not supported, so it cannot be queued; {}", other.kind, other.mend);
                    request.refuse_as_invalid(&[FieldError::new(format!("metadata.labels[{QUEUE_LABEL}]"), problem)])
                }
                None => request.allow(Some(&with_queued_pods(job)), Vec::new()),
            });
        };
        let is_held_back = self.rules.manages_all && (old.is_none() || was_queued);
        let has_queue = label(&job, QUEUE_LABEL).is_some();
        if old.is_none() && !has_queue && !is_held_back && jobs::prebuilt_workload(&job).is_some() {
            let problem = "a job with a prebuilt Workload would run unqueued without this; name that Workload's queue";
            return Ok(
                request.refuse_as_invalid(&[FieldError::new(format!("metadata.labels[{QUEUE_LABEL}]"), problem)])
            );
        }
        let needs_mark = is_held_back && !has_queue || has_queue && (may_be_child || kind.profile().form.is_pods());
        set_label(&mut job, MANAGED_LABEL, needs_mark.then_some("true"));
        self.judge(request, kind, job).await
    }

    async fn judge(&self, request: &Request, kind: &'static dyn JobKind, mut job: Value) -> anyhow::Result<Value> {
        let mut old = request.old_object.clone();
        let runtime = runtime_of(self.client, kind, &request.namespace, &job).await?;
        for each in old.iter_mut().chain([&mut job]) {
            jobs::set_context(each, runtime.clone());
        }
        let submission = Submission { kind, old: old.as_ref(), new: &job };
        let findings = match self.lookup.find(&submission.references(&request.namespace)).await {
            // An update loses only warnings by this. A create would fix `managedBy` for good, on a guess.
            Err(_) if old.is_some() => Findings::default(),
            found => found?,
        };
        Ok(match submission.decide(&findings) {
            Ok(mut accepted) => {
                jobs::set_context(&mut accepted.job, None);
                request.allow(Some(&accepted.job), accepted.warnings)
            }
            Err(faults) => request.refuse_as_invalid(&faults),
        })
    }

    async fn has_queued_ancestor(&self, namespace: &str, job: &Value) -> anyhow::Result<bool> {
        let mut owner = jobs::controller_of(job).cloned();
        for _ in 0..MOST_ANCESTORS {
            let Some(reference) = owner.take() else { break };
            let [api_version, kind, name] =
                ["apiVersion", "kind", "name"].map(|field| reference[field].as_str().unwrap_or_default());
            if self.rules.is_external(api_version, kind) {
                return Ok(true);
            }
            let Some(kind) = jobs::find(api_version, kind).filter(|_| self.rules.is_parent(api_version, kind)) else {
                break;
            };
            let api = self.client.api_of(&kind.resource(), Some(namespace)).metadata_only();
            let Some(parent) = api.get::<Value>(name).await?.filter(|it| metadata(it, "uid") == reference["uid"])
            else {
                break;
            };
            if label(&parent, QUEUE_LABEL).is_some() || jobs::has_managed_label(&parent) {
                return Ok(true);
            }
            owner = jobs::controller_of(&parent).cloned();
        }
        Ok(false)
    }
}

/// LeaderWorkerSet's operator gives its queue label to StatefulSets that a leader pod controls.
fn is_part_of_servers(object: &Value) -> bool {
    object["kind"] == "StatefulSet"
        && jobs::controller_of(object).is_some()
        && label(object, "leaderworkerset.sigs.k8s.io/name").is_some()
}

/// A Deployment's pods are queued each by itself, so they get its labels for that.
fn with_queued_pods(mut deployment: Value) -> Value {
    for key in [QUEUE_LABEL, PRIORITY_CLASS_LABEL] {
        let value = label(&deployment, key).filter(|_| label(&deployment, QUEUE_LABEL).is_some()).map(str::to_owned);
        if let Some((template, value)) = deployment.pointer_mut("/spec/template").zip(value) {
            set_label(template, key, Some(&value));
        }
    }
    deployment
}
