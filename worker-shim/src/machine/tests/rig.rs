//! Feeds a machine, lets its calls succeed unless a test holds them back, and keeps what it did.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleetq_crds::fleet::{AssignmentSpec, AssignmentStatus, CapacitySliceSpec, Desired, Echo, HeartbeatSpec, Phase};
use fleetq_crds::jobs::BatchJob;
use k8s_openapi::api::core::v1::ResourceQuota;
use serde_json::{Value, json};

use super::objects::{node, with};
use crate::machine::{
    Action, AllowList, Answer, CallError, Fault, JobCall, Millis, Observation, PodCall, ProvisionCall, Question, Reply,
    Shim,
};
use crate::records::{Assignment, Footprint, Job, NodeView, PodView, RequestStatus, Slice};

pub(super) const START: Millis = 1_800_000_000_000;

pub(super) struct Rig {
    pub(super) shim: Shim,
    pub(super) now: Millis,
    pub(super) log: Vec<(Millis, Action)>,
    /// Chooses the actions that get no reply until the test gives one.
    pub(super) holds: fn(&Action) -> bool,
    pub(super) held: Vec<Action>,
    pub(super) job_watch_is_down: bool,
    pub(super) assignments: BTreeMap<String, Assignment>,
    pub(super) jobs: BTreeMap<String, Value>,
    pub(super) slices: BTreeMap<String, (i64, CapacitySliceSpec)>,
    pub(super) nodes: BTreeMap<String, Value>,
    pub(super) pods: BTreeMap<String, Value>,
    pub(super) requests: BTreeMap<String, Value>,
    pub(super) beat: HeartbeatSpec,
    /// As they are stored, by name.
    echoes: BTreeMap<String, (i64, Echo)>,
    limit_range: Option<Value>,
    counter: i64,
}

pub(super) fn error<T>(fault: Fault, message: &str) -> Result<T, CallError> {
    Err(CallError { fault, message: message.to_owned() })
}

pub(super) fn read(job: &Value) -> Box<Job> {
    Box::new(Job::read(&BatchJob, job))
}

fn decode<T: serde::de::DeserializeOwned>(object: &Value) -> T {
    serde_json::from_str(&object.to_string()).unwrap()
}

impl Rig {
    /// A started shim with the namespace `team` and the nodes `n0`, `n1` and so on.
    pub(super) fn new(nodes: usize) -> Self {
        let mut rig = Self {
            shim: Shim::new(AllowList::standard("fleetq")),
            now: START,
            log: Vec::new(),
            holds: |_| false,
            held: Vec::new(),
            job_watch_is_down: false,
            assignments: BTreeMap::new(),
            jobs: BTreeMap::new(),
            slices: BTreeMap::new(),
            nodes: (0..nodes).map(|n| format!("n{n}")).map(|name| (name.clone(), node(&name))).collect(),
            pods: BTreeMap::new(),
            requests: BTreeMap::new(),
            beat: HeartbeatSpec::default(),
            echoes: BTreeMap::new(),
            limit_range: None,
            counter: 0,
        };
        rig.restart();
        rig
    }

    /// Replaces the machine, which loses its held calls, and forgets the log. Pods are listed before their owners.
    pub(super) fn restart(&mut self) {
        (self.shim, self.held, self.log) = (Shim::new(AllowList::standard("fleetq")), Vec::new(), Vec::new());
        let slices = self.slices.iter().map(|(name, (n, spec))| Slice::new(name.clone(), name.clone(), *n, spec));
        let listed = (self.pods.values().map(|pod| Observation::Pod(decode::<PodView>(pod).into())))
            .chain(self.jobs.values().map(|job| Observation::Job(read(job))))
            .chain(self.assignments.values().map(|it| Observation::Assignment(Box::new(it.clone()))))
            .chain(self.echoes.values().cloned().map(|(beat, echo)| Observation::Echo { beat, echo }))
            .chain(slices.map(Observation::Slice))
            .chain(self.limit_range.iter().map(|range| Observation::LimitRange(decode(range))))
            .chain(self.nodes.values().map(|node| Observation::Node(decode::<NodeView>(node).into())))
            .chain([Observation::Namespace { name: "team".into(), version: "1".into(), terminating: false }]);
        for observation in listed {
            self.shim.handle(observation, self.now);
            assert!(self.shim.poll_action(self.now).is_none(), "it acted before all was listed");
        }
        self.see(Observation::Listed(self.beat.clone()));
    }

    pub(super) fn see(&mut self, observation: Observation) {
        self.shim.handle(observation, self.now);
        self.settle();
    }

    fn settle(&mut self) {
        for _ in 0..100_000 {
            let Some(action) = self.shim.poll_action(self.now) else { return };
            self.log.push((self.now, action.clone()));
            if (self.holds)(&action) {
                self.held.push(action);
            } else {
                self.succeed(action);
            }
        }
        panic!("the machine never comes to rest");
    }

    pub(super) fn pass(&mut self, time: Millis) {
        let end = self.now + time;
        while let Some(deadline) = self.shim.next_deadline().filter(|&deadline| deadline <= end) {
            assert!(deadline > self.now, "a deadline in the past would make the driver spin");
            self.now = deadline;
            self.settle();
        }
        self.now = end;
    }

    /// Stops holding calls back, and lets those that were held succeed.
    pub(super) fn release(&mut self) {
        self.holds = |_| false;
        for action in std::mem::take(&mut self.held) {
            self.succeed(action);
        }
        self.settle();
    }

    /// Fails the oldest call that is held.
    pub(super) fn fail(&mut self, fault: Fault, why: &str) {
        let reply = match self.held.remove(0) {
            Action::Beat(_) => Reply::Beat(error(fault, why)),
            Action::WriteSlice { name, .. } | Action::DeleteSlice { name } => {
                Reply::Slice { name, result: error(fault, why) }
            }
            Action::Probe { question, .. } => Reply::Probe { question, result: error(fault, why) },
            Action::Report { attempt, version, .. } => Reply::Report { attempt, version, result: error(fault, why) },
            Action::Job { attempt, .. } => Reply::Job { attempt, result: error(fault, why) },
            Action::Adopt(it) => Reply::Adopted { attempt: it.attempt, result: error(fault, why) },
            Action::Provision { attempt, .. } => Reply::Provision { attempt, result: error(fault, why) },
            Action::ReadCreateFailure { attempt, .. } => Reply::CreateFailure { attempt, result: error(fault, why) },
            Action::Pod { attempt, uid, .. } => Reply::Pod { attempt, uid, result: error(fault, why) },
        };
        self.see(Observation::Reply(reply));
    }

    fn next(&mut self) -> i64 {
        self.counter += 1;
        self.counter
    }

    fn succeed(&mut self, action: Action) {
        let serial = self.next();
        let reply = match action {
            Action::Beat(beat) => {
                self.beat = beat;
                Reply::Beat(Ok(()))
            }
            Action::WriteSlice { name, spec } => {
                let stored = Slice::new(name.clone(), name.clone(), serial, &spec);
                self.slices.insert(name.clone(), (serial, spec));
                Reply::Slice { name, result: Ok(Some(stored)) }
            }
            Action::DeleteSlice { name } => {
                self.slices.remove(&name);
                Reply::Slice { name, result: Ok(None) }
            }
            Action::Probe { question, pod } => {
                let admitted = |pod| Answer::Admitted(Arc::new(Footprint::of(&pod, &[]).unwrap()));
                Reply::Probe { question, result: Ok(pod.map_or(Answer::Present, admitted)) }
            }
            Action::Report { attempt, version, status } => {
                let stored = self.assignments.get_mut(&attempt).filter(|stored| stored.version == version);
                let result = stored.map_or(error(Fault::Conflict, "changed"), |stored| {
                    (stored.status, stored.version) = (status, serial.to_string());
                    Ok(stored.version.clone())
                });
                Reply::Report { attempt, version, result }
            }
            Action::Job { attempt, key, call } => Reply::Job { attempt, result: self.call_job(&key.name, call) },
            Action::Adopt(it) => self.sweep(it),
            Action::Provision { attempt, call, .. } => {
                match call {
                    ProvisionCall::File { request, .. } => _ = self.requests.entry(attempt.clone()).or_insert(request),
                    ProvisionCall::Delete => _ = self.requests.remove(&attempt),
                    ProvisionCall::Read => {}
                }
                Reply::Provision { result: Ok(self.requests.get(&attempt).map(RequestStatus::read)), attempt }
            }
            Action::ReadCreateFailure { attempt, .. } => Reply::CreateFailure { attempt, result: Ok(None) },
            Action::Pod { attempt, uid, .. } => Reply::Pod { attempt, uid, result: Ok(()) },
        };
        self.shim.handle(Observation::Reply(reply), self.now);
    }

    /// Carries out a call on a job, without a reply.
    pub(super) fn call_job(&mut self, name: &str, call: JobCall) -> Result<Option<Box<Job>>, CallError> {
        let serial = self.next();
        let job = match (call, self.jobs.get(name).cloned()) {
            (JobCall::Read, job) => return Ok(job.as_ref().map(read)),
            (JobCall::Create(_), Some(_)) => return error(Fault::AlreadyExists, "taken"),
            (JobCall::Create(job), None) => with(
                serde_json::from_str(&job).unwrap(),
                json!({"metadata": {"uid": serial.to_string(), "generation": 1}}),
            ),
            (JobCall::Patch(patch), Some(job)) => with(with(job, patch), json!({"metadata": {"generation": serial}})),
            (JobCall::Delete { .. }, Some(_)) => {
                let job = read(&self.jobs.remove(name).unwrap());
                if !self.job_watch_is_down {
                    self.shim.handle(Observation::JobDeleted { key: job.key, uid: job.uid }, self.now);
                }
                return Ok(None);
            }
            (_, None) => return error(Fault::NotFound, "gone"),
        };
        if !self.job_watch_is_down {
            self.shim.handle(Observation::Job(read(&job)), self.now);
        }
        self.jobs.insert(name.to_owned(), job.clone());
        Ok(Some(read(&job)))
    }

    pub(super) fn patch_job(&mut self, name: &str, patch: Value) {
        self.call_job(name, JobCall::Patch(patch)).unwrap();
        self.settle();
    }

    pub(super) fn delete_job(&mut self, name: &str) {
        self.call_job(name, JobCall::Delete { uid: String::new() }).unwrap();
        self.settle();
    }

    /// Creates an Assignment or changes its spec.
    pub(super) fn assign(&mut self, name: &str, spec: AssignmentSpec) {
        self.tell_of(name, spec);
        self.settle();
    }

    /// The same, but the machine gets no turn.
    pub(super) fn tell_of(&mut self, name: &str, spec: AssignmentSpec) {
        let version = self.next().to_string();
        let (uid, generation, status) = self
            .assignments
            .remove(name)
            .map_or((version.clone(), 1, AssignmentStatus::default()), |it| (it.uid, it.generation + 1, it.status));
        let new =
            Assignment { name: name.to_owned(), uid, version, generation, deleting: false, spec, flaw: None, status };
        self.assignments.insert(name.to_owned(), new.clone());
        self.shim.handle(Observation::Assignment(Box::new(new)), self.now);
    }

    pub(super) fn echo(&mut self, beat: i64, echo: Echo) {
        self.echoes.insert(echo.name(), (beat, echo.clone()));
        self.see(Observation::Echo { beat, echo });
    }

    pub(super) fn desire(&mut self, name: &str, desired: Desired) {
        self.assign(name, AssignmentSpec { desired, ..self.assignments[name].spec.clone() });
    }

    pub(super) fn withdraw(&mut self, name: &str) {
        self.assignments.remove(name);
        self.see(Observation::AssignmentDeleted { name: name.to_owned() });
    }

    pub(super) fn node(&mut self, node: Value) {
        self.see(Observation::Node(decode::<NodeView>(&node).into()));
        self.nodes.insert(node["metadata"]["name"].as_str().unwrap().to_owned(), node);
    }

    pub(super) fn quota(&mut self, spec: &Value, used: &Value) {
        let quota = json!({"metadata": {"namespace": "team", "name": "q"}, "spec": spec, "status": {"used": used}});
        self.see(Observation::Quota(decode::<ResourceQuota>(&quota).into()));
    }

    /// It stays through restarts.
    pub(super) fn limit_range(&mut self, defaults: &Value) {
        let limits = json!([{"type": "Container", "default": defaults}]);
        let range = json!({"metadata": {"namespace": "team", "name": "r"}, "spec": {"limits": limits}});
        self.see(Observation::LimitRange(decode(&range)));
        self.limit_range = Some(range);
    }

    pub(super) fn pod(&mut self, pod: Value) {
        self.tell_of_pod(pod);
        self.settle();
    }

    pub(super) fn tell_of_pod(&mut self, pod: Value) {
        self.shim.handle(Observation::Pod(decode::<PodView>(&pod).into()), self.now);
        self.pods.insert(pod["metadata"]["uid"].as_str().unwrap().to_owned(), pod);
    }

    pub(super) fn remove_pod(&mut self, uid: &str) {
        self.pods.remove(uid);
        self.see(Observation::PodDeleted { uid: uid.to_owned() });
    }

    pub(super) fn status(&self, name: &str) -> &AssignmentStatus {
        &self.assignments[name].status
    }

    /// The phase and the reason.
    pub(super) fn verdict(&self, name: &str) -> (Option<Phase>, &str) {
        (self.status(name).phase, self.status(name).reason.as_deref().unwrap_or_default())
    }

    pub(super) fn count(&self, wanted: fn(&Action) -> bool) -> usize {
        self.log.iter().filter(|(_, action)| wanted(action)).count()
    }

    /// Each pin so far, as the pod and its node.
    pub(super) fn pins(&self) -> Vec<(&str, &str)> {
        let at = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0/values/0";
        let pins = self.log.iter().filter_map(|(_, action)| match action {
            Action::Pod { name, call: PodCall::Pin(patch), .. } => Some((name.as_str(), patch.pointer(at)?.as_str()?)),
            _ => None,
        });
        pins.collect()
    }
}

pub(super) fn is_create(action: &Action) -> bool {
    matches!(action, Action::Job { call: JobCall::Create(_), .. })
}

pub(super) fn is_job_patch(action: &Action) -> bool {
    matches!(action, Action::Job { call: JobCall::Patch(_), .. })
}

pub(super) fn is_dry_run(action: &Action) -> bool {
    matches!(action, Action::Probe { question: Question::DryRun { .. }, .. })
}

pub(super) fn is_report(action: &Action) -> bool {
    matches!(action, Action::Report { .. })
}

pub(super) fn is_slice_write(action: &Action) -> bool {
    matches!(action, Action::WriteSlice { .. } | Action::DeleteSlice { .. })
}

pub(super) fn is_pod_deletion(action: &Action) -> bool {
    matches!(action, Action::Pod { call: PodCall::Delete { .. }, .. })
}

pub(super) fn is_no_beat(action: &Action) -> bool {
    !matches!(action, Action::Beat(_))
}
