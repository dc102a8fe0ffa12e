//! What has become of each attempt, and the rules that hold for one by itself.

use std::fmt;

use fleetq_core::Name;
use fleetq_crds::fleet::{AssignmentSpec, AssignmentStatus, Desired, Failover, Part, Phase};
use fleetq_worker_shim::records::Job;

use super::Witness;
use crate::engine::{Ms, Route, SECOND};
use crate::manager::IDENTITY;
use crate::tally::{Excuse, Seen};
use crate::world::World;

/// Remembered from the first request for its Assignment to the end of the run.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct Attempt {
    /// Of its Assignment.
    pub(super) name: String,
    pub(super) worker: usize,
    /// The job's UID.
    pub(crate) job: Name,
    pub(super) number: u64,
    pub(crate) part: Option<Part>,
    pub(super) mode: Failover,
    pub(crate) grace: Ms,
    pub(super) ordered_at: Ms,
    pub(super) is_strangers: bool,
    pub(super) running_pods: u32,
    /// When it last had quota reserved for it, or no pod running.
    pub(super) wanted_at: Ms,
    has_copy: bool,
    /// Somebody has deleted its Assignment by hand.
    pub(super) was_deleted: bool,
    /// Since then a core that had never heard of that Assignment has asked for it.
    is_revived: bool,
    /// Its shim has accepted it on hold.
    pub(super) was_held: bool,
    /// The manager has gone without an answer from its worker for the timeout.
    pub(super) was_lost: bool,
    /// Its Workload was deleted with the finalizer stripped.
    pub(super) was_stripped: bool,
    /// The present core has asked for its Assignment, or has been shown it.
    pub(super) is_known: bool,
    /// The present core has been shown its success, and not that its Assignment has gone.
    pub(super) shows_success: bool,
    /// Its final phase.
    pub(super) end: Option<Phase>,
    /// If it is Fenced and runs: when its permission ends, at the latest.
    pub(super) permitted_until: Option<Ms>,
    /// Why the manager cannot be blamed for taking it to have stopped.
    pub(super) excuse: Option<Excuse>,
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on w{}", self.name, self.worker)
    }
}

impl Witness {
    pub(super) fn find(&self, worker: usize, name: &str) -> Option<usize> {
        self.attempts.iter().rposition(|attempt| attempt.worker == worker && attempt.name == name)
    }

    pub(crate) fn attempt(&self, worker: usize, name: &str) -> &Attempt {
        &self.attempts[self.find(worker, name).unwrap()]
    }

    pub(super) fn attempt_mut(&mut self, worker: usize, name: &str) -> &mut Attempt {
        let index = self.find(worker, name).unwrap();
        &mut self.attempts[index]
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| attempt.running_pods > 0)
    }
}

impl World {
    /// Called when a request to create an Assignment is sent.
    pub(crate) fn witness_attempt(&mut self, worker: usize, name: &str, spec: &AssignmentSpec) {
        if self.witness.find(worker, name).is_none() {
            self.tally.count(Seen::Attempt);
            self.witness.attempts.push(Attempt {
                name: name.to_owned(),
                worker,
                job: spec.job.uid.as_str().into(),
                number: spec.attempt.cast_unsigned(),
                ordered_at: self.now,
                is_strangers: spec.manager != IDENTITY,
                ..Attempt::default()
            });
        }
        let attempt = self.witness.attempt_mut(worker, name);
        attempt.is_revived |= attempt.was_deleted && !attempt.is_known;
        attempt.is_known = true;
        attempt.part = attempt.part.or(spec.part);
    }

    /// Called before an Assignment is created with this spec, or changed to it.
    pub(crate) fn witness_spec(&mut self, worker: usize, name: &str, spec: &AssignmentSpec) {
        self.note(format_args!("w{worker} stores {name} as {:?}", spec.desired));
        let attempt = self.witness.attempt_mut(worker, name);
        if !attempt.has_copy {
            (attempt.mode, attempt.grace) = (spec.failover, spec.grace_seconds.cast_unsigned() * SECOND);
            attempt.part = spec.part;
        }
        match spec.desired {
            Desired::Stop => self.check_stop(self.witness.attempt(worker, name)),
            Desired::Run | Desired::Checkpoint => self.check_part_may_run(worker, name),
            Desired::Hold => {}
        }
    }

    pub(crate) fn witness_copy(&mut self, worker: usize, job: &Job) {
        let name = job.assignment.as_ref().unwrap();
        let attempt = self.witness.attempt_mut(worker, name);
        if std::mem::take(&mut attempt.is_revived) && attempt.has_copy {
            (attempt.has_copy, attempt.end, attempt.permitted_until) = (false, None, None);
            self.tally.excuse(Excuse::DeletedAssignment);
        }
        let is_first = !std::mem::replace(&mut self.witness.attempt_mut(worker, name).has_copy, true);
        self.require(is_first, "one copy", format_args!("the job of {name} is created twice"));
        self.require(job.gates_its_pods, "one copy", format_args!("the pods of {name} are not gated"));
    }

    pub(crate) fn witness_pod_start(&mut self, worker: usize, name: &str) {
        self.note(format_args!("w{worker} starts a pod of {name}"));
        let index = self.witness.find(worker, name).unwrap();
        let Attempt { running_pods, end, .. } = self.witness.attempts[index];
        self.require(end.is_none(), "final phase", format_args!("a pod of {name} starts after {end:?}"));
        if running_pods == 0 {
            self.check_overlaps(index);
            self.witness.attempts[index].permit(self.now, self.scenario.timeout());
        }
        self.witness.attempts[index].running_pods += 1;
    }

    pub(crate) fn witness_pod_end(&mut self, worker: usize, name: &str) {
        self.note(format_args!("w{worker} ends a pod of {name}"));
        self.witness.attempt_mut(worker, name).running_pods -= 1;
    }

    /// Called before a status is stored.
    pub(crate) fn witness_phase(&mut self, worker: usize, name: &str, status: &AssignmentStatus) {
        self.note(format_args!("w{worker} stores {name} as {:?} ({:?})", status.phase, status.reason));
        let was_final = self.worker(worker).assignments.get(name).unwrap().is_final();
        self.require(!was_final, "final phase", format_args!("the status of {name} changes after it"));
        let attempt = self.witness.attempt_mut(worker, name);
        attempt.was_held |= status.phase == Some(Phase::Accepted) && status.job_uid.is_none();
        let Some(phase) = status.phase.filter(|phase| phase.is_final()) else { return };
        attempt.end.get_or_insert(phase);
        let Attempt { running_pods, ordered_at, mode, .. } = *attempt;
        self.require(running_pods == 0, "final phase", format_args!("{name} is {phase:?} while a pod runs"));
        if phase == Phase::Fenced {
            self.tally.count(Seen::Fencing);
            let has_cause = mode == Failover::Fenced && self.was_troubled(worker, ordered_at);
            self.require(has_cause, "needless stop", format_args!("{name} is fenced without a fault"));
        }
        if phase == Phase::Succeeded && self.now < self.link(Route::ManagerToWorker(worker)).answers_cut_until {
            self.tally.count(Seen::SuccessDuringCut);
        }
    }

    pub(crate) fn witness_meddling(&mut self, worker: usize, name: &str) {
        self.witness.attempt_mut(worker, name).was_deleted = true;
    }

    pub(crate) fn witness_stripping(&mut self, job: &str) {
        let attempts = self.witness.attempts.iter_mut().filter(|attempt| *attempt.job == *job);
        attempts.for_each(|attempt| attempt.was_stripped = true);
    }
}
