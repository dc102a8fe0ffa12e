//! Writes to Assignments on workers.

use std::time::Duration;

use fleetq_client::{Api, Error, Guard};
use fleetq_core::{
    AssignmentEdit, AttemptId, Core, Key, Launch, NewAssignment, Part, Placement, TopologyRequest, Write, WriteResult,
};
use fleetq_crds::FieldError;
use fleetq_crds::fleet::{self, Assignment, AssignmentSpec, Desired, JobIdentity, MAX_MANIFEST_BYTES, NodeBooking};
use fleetq_crds::jobs::{self, JobKind};
use fleetq_crds::kueue::ORIGIN_LABEL;
use futures::FutureExt;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Found, Writers, Writing, at_once, cannot_start, send, templates};
use crate::records::autoscaling::{api_provision, own_parameters};
use crate::records::workers::{api_failover, api_part, assignment_name};

impl Writers<'_> {
    pub(crate) fn assignment(&self, key: Key, id: AttemptId, edit: AssignmentEdit) -> Writing {
        let name = assignment_name(&id);
        let Some(client) = self.cluster.workers.client(&id.cluster) else {
            return at_once(key, Write::Assignment(id), WriteResult::Unknown);
        };
        // The watch brings the whole object, so the answer need not.
        let api = client.api::<Assignment>(None).metadata_only();
        let write = Write::Assignment(id.clone());
        let told = |desired: Desired| ("/spec/desired", json!(desired));
        let (what, from, change) = match edit {
            AssignmentEdit::Create(new) => {
                return match self.spec(&key, &id, &new) {
                    Ok(spec) => {
                        send(key, write, "create its Assignment", None, create(api, Assignment::new(&name, spec)))
                    }
                    Err(error) => cannot_start(key, write, &error),
                };
            }
            AssignmentEdit::Stop => {
                let stopping = async move { api.merge(&name, &json!({"spec": {"desired": Desired::Stop}})).await };
                return send(key, write, "stop its Assignment", None, stopping.map(unless_gone));
            }
            AssignmentEdit::Delete => {
                let deleting = async move { api.delete(&name, &Guard::default()).await.map(|()| Vec::new()) };
                return send(key, write, "delete its Assignment", None, deleting);
            }
            AssignmentEdit::Start(new) => match self.spec(&key, &id, &NewAssignment { hold: None, ..*new }) {
                Ok(spec) => ("start its Assignment", Desired::Hold, ("/spec", json!(spec))),
                Err(error) => return cannot_start(key, write, &error),
            },
            AssignmentEdit::Checkpoint => ("ask for a checkpoint", Desired::Run, told(Desired::Checkpoint)),
            AssignmentEdit::Resume => {
                ("take back the request for a checkpoint", Desired::Checkpoint, told(Desired::Run))
            }
            AssignmentEdit::Replace(placement) => {
                let Some(stored) = self.store.assignment(&id) else { return at_once(key, write, WriteResult::Done) };
                let (seen, sets) = (json!(stored.generation), json!(pod_sets(self.core, &key, &placement)));
                // One that lands late must not bring back a node that a later one has replaced.
                let replacing =
                    async move { api.set_if(&name, ("/metadata/generation", &seen), ("/spec/podSets", &sets)).await };
                return send(key, write, "replace its failed nodes", None, replacing.map(unless_gone));
            }
            AssignmentEdit::Refresh => match self.edited_manifest(&key, &id) {
                Some((seen, manifest)) => ("pass on the job's edits", seen, ("/spec/manifest", json!(manifest))),
                None => return at_once(key, write, WriteResult::Done),
            },
        };
        // A request may land long after it was given up on, and must then neither undo a later one nor revive a stop.
        let changing = async move { api.set_if(&name, ("/spec/desired", &json!(from)), (change.0, &change.1)).await };
        send(key, write, what, None, changing.map(unless_gone))
    }

    fn spec(&self, key: &Key, id: &AttemptId, new: &NewAssignment) -> Result<AssignmentSpec, FieldError> {
        let manifest = new.launch.as_ref().map(|launch| self.manifest(key, launch, new.part)).transpose()?;
        let mut spec = assignment_spec(&self.cluster.identity, self.core, key, id, new, manifest.unwrap_or_default());
        if let Some(request) = &mut spec.provisioning
            && let Some((_, job)) = self.store.job(key)
        {
            request.parameters.extend(own_parameters(&job));
        }
        Ok(spec)
    }

    fn manifest(&self, key: &Key, launch: &Launch, part: Option<Part>) -> Result<String, FieldError> {
        let missing = || FieldError::new("metadata.name", "the job or its Workload cannot be read; submit it again");
        let ((kind, mut job), workload) = self.store.job(key).zip(self.store.workload(key)).ok_or_else(missing)?;
        templates::restore(kind, &mut job, &workload);
        templates::admit(kind, &mut job, &workload, launch)?;
        jobs::narrow_to_part(kind, &mut job, part.map(api_part));
        let manifest = self.copy(kind, &job).to_string();
        if manifest.len() > MAX_MANIFEST_BYTES {
            let problem = format!(
                "the job has {} bytes, and at most {MAX_MANIFEST_BYTES} go to a worker; move data to a ConfigMap",
                manifest.len()
            );
            return Err(FieldError::new("spec", problem));
        }
        Ok(manifest)
    }

    fn copy(&self, kind: &dyn JobKind, job: &Value) -> Value {
        let mut copy = kind.copy_for_worker(job);
        copy["metadata"]["labels"][ORIGIN_LABEL] = json!(self.cluster.origin);
        copy
    }

    /// Also what the Assignment was told when it had the manifest that is edited, since a start replaces that.
    fn edited_manifest(&self, key: &Key, id: &AttemptId) -> Option<(Desired, String)> {
        let ((kind, job), stored) = self.store.job(key).zip(self.store.assignment(id))?;
        let mut manifest: Value = serde_json::from_str(&stored.manifest).ok()?;
        let edits = kind.live_edits(&manifest, &self.copy(kind, &job))?;
        json_patch::merge(&mut manifest, &edits);
        Some((stored.desired, manifest.to_string()))
    }
}

/// `manager` is the identity of the manager cluster.
pub fn assignment_spec(
    manager: &str,
    core: &Core,
    key: &Key,
    id: &AttemptId,
    new: &NewAssignment,
    manifest: String,
) -> AssignmentSpec {
    let usage = new.charge.usage.iter().map(|(counted, amount)| fleet::Usage {
        flavor: counted.flavor.to_string(),
        resource: counted.resource.to_string(),
        amount: (*amount).try_into().unwrap_or(i64::MAX),
    });
    AssignmentSpec {
        manager: manager.to_owned(),
        cluster: id.cluster.to_string(),
        job: JobIdentity {
            api_version: id.job.api_version.to_string(),
            kind: id.job.kind.to_string(),
            namespace: key.namespace.to_string(),
            name: id.job.name.to_string(),
            uid: id.job.uid.to_string(),
        },
        workload: key.name.to_string(),
        attempt: id.number.cast_signed(),
        part: new.part.map(api_part),
        desired: match (&new.launch, &new.hold) {
            (None, _) if new.adopts => Desired::Run,
            (None, _) => Desired::Stop,
            (Some(_), Some(_)) => Desired::Hold,
            (Some(_), None) => Desired::Run,
        },
        beat: new.beat,
        timeout_seconds: seconds(new.frozen.timeout),
        failover: api_failover(new.frozen.failover),
        grace_seconds: seconds(new.frozen.grace),
        charge: fleet::Charge { cluster_queue: new.charge.cluster_queue.to_string(), usage: usage.collect() },
        pod_sets: pod_sets(core, key, &new.placement),
        replaces: new.hold.iter().flatten().map(assignment_name).collect(),
        adopts: new.adopts,
        provisioning: new.provision.as_ref().map(api_provision),
        manifest,
    }
}

fn pod_sets(core: &Core, key: &Key, placement: &Placement) -> Vec<fleet::PodSetPlacement> {
    let asked = core.workload(key).and_then(|workload| workload.pod_sets.clone().ok()).unwrap_or_default();
    let sets = placement.iter().map(|set| fleet::PodSetPlacement {
        name: set.name.to_string(),
        requests: set.requests.iter().map(|(resource, amount)| (resource.to_string(), *amount)).collect(),
        nodes: set.nodes.iter().map(|(name, pods)| NodeBooking { name: name.to_string(), pods: *pods }).collect(),
        ranked: asked.iter().any(|asked| asked.name == set.name && asked.topology != TopologyRequest::default()),
    });
    sets.collect()
}

/// Its name is that of the attempt, so one that exists is this one.
async fn create(api: Api, assignment: Assignment) -> Result<Vec<Found>, Error> {
    match api.create::<IgnoredAny>(&assignment).await {
        Err(error) if !error.is_already_exists() => Err(error),
        _ => Ok(Vec::new()),
    }
}

/// The watch reports one that is gone.
fn unless_gone(answer: Result<IgnoredAny, Error>) -> Result<Vec<Found>, Error> {
    match answer {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(Vec::new()),
    }
}

pub(super) fn seconds(duration: Duration) -> i64 {
    duration.as_secs().try_into().unwrap_or(i64::MAX)
}
