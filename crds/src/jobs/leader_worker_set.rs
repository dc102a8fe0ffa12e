//! The adapter for LeaderWorkerSet. All its replicas are one gang, which never finishes.

use serde_json::{Value, json};

use super::status::counter;
use super::{Finish, Form, JobKind, JobPodSet, Profile, Ranks, Role, role, topology};
use crate::kueue::{
    GROUP_NAME_ANNOTATION, REQUIRED_TOPOLOGY_ANNOTATION, SLICE_SIZE_ANNOTATION, SLICE_TOPOLOGY_ANNOTATION,
};
use crate::pod::{Defaults, PodNeeds};
use crate::raw::{object_at, remove_keys};
use crate::{FieldError, Quantity};

const LEADER: &str = "/spec/leaderWorkerTemplate/leaderTemplate";
const WORKER: &str = "/spec/leaderWorkerTemplate/workerTemplate";
const REPLICAS: &str = "/spec/replicas";
const REPLICA_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-index";
const INDEX_LABEL: &str = "leaderworkerset.sigs.k8s.io/worker-index";
const EXCLUSIVE_ANNOTATIONS: [&str; 2] =
    ["leaderworkerset.sigs.k8s.io/exclusive-topology", "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology"];

#[derive(Debug)]
pub(super) struct LeaderWorkerSet;

impl JobKind for LeaderWorkerSet {
    fn profile(&self) -> &Profile {
        &Profile {
            framework: "leaderworkerset.x-k8s.io/leaderworkerset",
            api_version: "leaderworkerset.x-k8s.io/v1",
            kind: "LeaderWorkerSet",
            plural: "leaderworkersets",
            form: Form::Gated,
            ..Profile::USUAL
        }
    }

    /// Leaders and workers that must share a domain in each of several replicas are one pod set, with two templates.
    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError> {
        let replicas = role::count(job, REPLICAS, 1)?;
        let size = role::count(job, "/spec/leaderWorkerTemplate/size", 1)?.max(1);
        let (pods, ranks) =
            (role::product(replicas, size, REPLICAS)?, Ranks::by(INDEX_LABEL).in_groups(REPLICA_LABEL, replicas));
        let all = |pointer| Role::new("main", pointer, pods, ranks);
        Ok(match job.pointer(LEADER).filter(|leader| leader.is_object()) {
            None => vec![all(WORKER)],
            Some(leader) if replicas > 1 && leader["metadata"]["annotations"][GROUP_NAME_ANNOTATION].is_string() => {
                vec![all(WORKER), all(LEADER)]
            }
            Some(_) => vec![
                Role::new("leader", LEADER, replicas, Ranks::by(REPLICA_LABEL)),
                Role::new("worker", WORKER, pods - replicas, Ranks { first: 1, ..ranks }),
            ],
        })
    }

    fn pod_sets(&self, job: &Value) -> Result<Vec<JobPodSet>, FieldError> {
        let mut roles = self.roles(job)?;
        let leader = roles.pop_if(|role| role.pointer == LEADER);
        let mut sets = role::pod_sets(job, &roles)?;
        if let Some(leader) = leader {
            let fault = |fault: FieldError| fault.under(&leader.field());
            make_room_for(&job.pointer(LEADER).cloned().unwrap_or_default(), &mut sets[0].template).map_err(fault)?;
        }
        let replicas = role::count(job, REPLICAS, 1)?;
        for set in sets.iter_mut().filter(|set| replicas > 1 && set.count > 0) {
            require_of_each_replica(&mut set.template, set.count / replicas);
        }
        Ok(sets)
    }

    fn faults(&self, job: &Value) -> Vec<FieldError> {
        EXCLUSIVE_ANNOTATIONS.iter().filter_map(|key| topology::rival_fault(self, job, "", key)).collect()
    }

    fn has_live_pods(&self, job: &Value) -> bool {
        counter(&job["status"], "readyReplicas") > 0
    }

    fn pods_ready(&self, job: &Value) -> bool {
        counter(&job["status"], "readyReplicas") >= job["spec"]["replicas"].as_i64().unwrap_or(1)
    }

    fn finish(&self, _: &Value) -> Option<Finish> {
        None
    }
}

/// A required level binds each replica by itself.
fn require_of_each_replica(template: &mut Value, pods: u32) {
    let annotations = &template["metadata"]["annotations"];
    let level = annotations[REQUIRED_TOPOLOGY_ANNOTATION].clone();
    if level.is_string() && annotations[SLICE_TOPOLOGY_ANNOTATION].is_null() {
        let annotations = object_at(template, &["metadata", "annotations"]);
        annotations.remove(REQUIRED_TOPOLOGY_ANNOTATION);
        annotations.insert(SLICE_TOPOLOGY_ANNOTATION.to_owned(), level);
        annotations.insert(SLICE_SIZE_ANNOTATION.to_owned(), json!(pods.to_string()));
    }
    remove_keys(template, "/metadata", "annotations", &[GROUP_NAME_ANNOTATION]);
}

/// Raises a worker's requests to the leader's, so that any place holds either.
fn make_room_for(leader: &Value, worker: &mut Value) -> Result<(), FieldError> {
    if let Some(field) =
        ["nodeSelector", "affinity", "tolerations"].iter().find(|it| leader["spec"][it] != worker["spec"][it])
    {
        let problem =
            "with several replicas, a leader in a group with its workers gets the same nodes; make it the workers'";
        return Err(FieldError::new(format!("spec.{field}"), problem));
    }
    let requests = |template: &Value| PodNeeds::from_template(template)?.requests(&Defaults::default());
    let own = requests(worker)?;
    let beyond = |(resource, amount): (String, i64)| {
        let more = amount - own.get(&resource).copied().unwrap_or(0);
        (more > 0).then(|| (resource.clone(), json!(Quantity::from_amount(&resource, more.into()))))
    };
    let more: serde_json::Map<_, _> = requests(leader)?.into_iter().filter_map(beyond).collect();
    if let Some(Value::Array(containers)) = worker.pointer_mut("/spec/containers").filter(|_| !more.is_empty()) {
        let image = &leader["spec"]["containers"][0]["image"];
        containers.push(json!({"name": "room-for-a-leader", "image": image, "resources": {"limits": more}}));
    }
    Ok(())
}
