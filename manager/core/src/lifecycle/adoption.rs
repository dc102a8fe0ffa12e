//! A workload that MultiKueue has dispatched. It keeps its quota, and is neither evicted nor started, until every worker
//! that may have a copy of its job has been asked to adopt that.
//!
//! A copy that is found becomes the workload's first attempt, and from then on nothing sets the workload apart. Nothing
//! of the search is stored but its Assignments, so a restart goes on with it.

use std::sync::Arc;
use std::time::Duration;

use super::attempt::{Ask, Attempt, Mandate, Presence};
use super::entry::Entry;
use super::eviction::Exit;
use super::job::JobIntent;
use super::workload::{Step, WorkloadIntent, set_status};
use crate::fleet::Health;
use crate::{Action, AssignmentEdit, AttemptId, Cause, Core, Failover, Frozen, JobEdit, JobRef, Mark, Name};
use crate::{NewAssignment, Progress, Reservation, Stage, Status, Target, WorkloadEdit, WorkloadRecord};

/// Below that of any attempt that fleetq starts.
const ADOPTED: u64 = 1;

impl Entry {
    /// MultiKueue creates a job's copy before it admits the workload, and forgets the worker when it evicts it.
    pub(super) fn awaits_adoption(&self) -> bool {
        let Some(workload) = self.workload.as_ref().filter(|workload| workload.status.last_attempt == 0) else {
            return false;
        };
        let has_started = !matches!(workload.status.stage, Stage::Reserved(_));
        let is_away = has_started && self.job.as_ref().is_some_and(|job| job.dispatchable);
        (is_away || !workload.status.left_on.is_empty())
            && self.reservation().is_some()
            && !workload.unreadable
            && self.job.as_ref().is_none_or(|job| job.finish.is_none())
            && (self.owner().is_some() || !workload.deleting)
    }

    fn adoption_on(&self, cluster: &Name) -> Option<usize> {
        self.attempts.iter().position(|attempt| attempt.id.number == ADOPTED && attempt.id.cluster == *cluster)
    }
}

impl Attempt {
    fn has_answered(&self) -> bool {
        self.report().is_some_and(|report| report.found_nothing || report.progress == Progress::Stopped)
    }

    fn has_adopted(&self) -> bool {
        matches!(self.progress(), Progress::Accepted | Progress::Succeeded | Progress::Failed)
    }
}

impl Core {
    pub(super) fn step_adoption(&mut self, entry: &mut Entry) {
        let (Some(job), Some(held)) = (entry.owner().cloned(), entry.reservation().cloned()) else {
            let message = "MultiKueue dispatched this Workload, and fleetq does not manage its job, so it is left alone and \
                           its quota stays held. Delete the Workload once that job has ended.";
            return self.tell_once(entry, "NotAdopted", &message.into());
        };
        let clusters = self.possible_places(entry, &held);
        for cluster in &clusters {
            self.ask_to_adopt(entry, &held, &job, cluster);
        }
        let is_open = |cluster: &&Name| {
            !entry.adoption_on(cluster).is_some_and(|at| entry.attempts[at].has_answered())
                && !self.is_given_up(entry, cluster)
        };
        let open = clusters.iter().find(is_open);
        let asked = || entry.attempts.iter().filter(|attempt| attempt.id.number == ADOPTED);
        // A copy that had been suspended says nothing of whether another runs.
        let stopped = asked().find(|attempt| attempt.progress() == Progress::Stopped && open.is_none());
        let found = asked().find(|attempt| attempt.has_adopted()).or(stopped);
        let target = found.map(|attempt| self.target_of(entry, &held, attempt));
        if let Some(cluster) = open.filter(|_| target.is_none()) {
            if let Some(obstacle) = self.obstacle_to_adoption(entry, cluster) {
                let message = format!(
                    "MultiKueue may have left the job running on {cluster}, so it keeps its quota and is not started \
                     elsewhere until that is known: {obstacle}"
                );
                self.tell_once(entry, "AwaitingAdoption", &message.into());
            }
            return;
        }
        let adopted = Arc::new(Reservation { attempt: ADOPTED, target, ..(*held).clone() });
        entry.wake(entry.workload_slot.resting_until(self.now));
        if self.mark_as_started(entry, &adopted) && entry.workload_slot.is_ready(self.now) {
            let Some(workload) = &entry.workload else { return };
            let (edit, intent) = self.conclude_adoption(entry, workload, adopted);
            // Kueue writes a namespace's defaults into its Workloads, which is no edit of the job.
            entry.templates_agreed = entry.job.as_ref().map(|job| (job.outline.templates, workload.outline.templates));
            self.write_workload(entry, edit, intent);
        }
    }

    fn possible_places(&self, entry: &Entry, held: &Reservation) -> Vec<Name> {
        let named = entry.workload.as_ref().map(|workload| &workload.status.left_on).filter(|named| !named.is_empty());
        let of_queue = self.queues.get(&held.charge.cluster_queue).and_then(|queue| queue.dispatch.as_ref());
        named.cloned().or_else(|| Some(of_queue?.clusters.to_vec())).unwrap_or_default()
    }

    /// Deleting the Workload is how a person says that a worker will not come back. A deleted job has no reason to hurry.
    fn is_given_up(&self, entry: &Entry, cluster: &Name) -> bool {
        entry.workload.as_ref().is_some_and(|workload| workload.deleting)
            && match self.fleet.health(cluster) {
                None => true,
                Some(health) => matches!(health, Health::Inactive(_)) && !entry.is_orphan(),
            }
    }

    /// Adopting starts nothing, so it is simply asked for again if its Assignment is refused by the API server, or lost.
    fn ask_to_adopt(&mut self, entry: &mut Entry, held: &Reservation, job: &JobRef, cluster: &Name) {
        let at = entry.adoption_on(cluster).unwrap_or_else(|| {
            // Its pods have no gate, so no shim can promise that they have stopped.
            let failover = if entry.failover == Failover::Fenced { Failover::Never } else { entry.failover };
            let [timeout, grace] =
                [self.settings.worker_lost_timeout, self.grace_in(&held.charge.cluster_queue, entry)]
                    .map(|time| Duration::from_secs(time.as_secs()));
            let id = AttemptId { cluster: cluster.clone(), job: job.clone(), number: ADOPTED };
            let frozen = Frozen { failover, timeout, grace };
            self.add_attempt(entry, Attempt::new(id, held.charge.clone(), Arc::default(), frozen, Presence::Unknown))
        });
        entry.wake(entry.attempts[at].slot.resting_until(self.now));
        let attempt = &mut entry.attempts[at];
        let is_missing = match attempt.presence {
            Presence::Seen(_) => false,
            Presence::Sent => attempt.granted.is_none(),
            _ => !(attempt.has_answered() || attempt.has_adopted() && attempt.progress().is_final()),
        };
        if !is_missing || !attempt.slot.is_ready(self.now) || !self.is_listed(cluster) {
            return;
        }
        (attempt.presence, attempt.mandate, attempt.granted) = (Presence::Sent, Mandate::Run, None);
        attempt.slot.begin(Ask::Create(None), None);
        let new = NewAssignment {
            launch: None,
            hold: None,
            part: None,
            charge: attempt.charge.clone(),
            placement: Arc::default(),
            frozen: attempt.frozen,
            beat: 0,
            adopts: true,
            provision: None,
        };
        let edit = AssignmentEdit::Create(Box::new(new));
        self.actions.push_back(Action::Assignment(entry.key.clone(), attempt.id.clone(), edit));
    }

    fn obstacle_to_adoption(&self, entry: &Entry, cluster: &Name) -> Option<String> {
        let way_out = "If that cluster is gone for good, delete this Workload";
        let report = entry.adoption_on(cluster).and_then(|at| entry.attempts[at].report());
        match (self.fleet.health(cluster), report) {
            (None, _) => Some(format!("it has no MultiKueueCluster. {way_out}")),
            (Some(Health::Inactive(why)), _) => Some(format!("it is not active ({}). {way_out}", why.reason)),
            (_, Some(report)) if report.progress.is_final() => Some(format!(
                "its shim refused: {}. Upgrade the shim and its CRDs, and delete the Assignment",
                report.message
            )),
            (_, report) => report?.troubles.first().map(|(_, message)| message.to_string()),
        }
    }

    fn target_of(&self, entry: &Entry, held: &Reservation, attempt: &Attempt) -> Target {
        let dispatch = self.queues.get(&held.charge.cluster_queue).and_then(|queue| queue.dispatch.as_ref());
        let check = dispatch.map(|dispatch| &dispatch.check).or(entry.checks().first().map(|check| &check.name));
        Target {
            clusters: vec![attempt.id.cluster.clone()],
            split: Vec::new(),
            check: check.cloned().unwrap_or_default(),
            frozen: attempt.frozen,
            provisions: false,
        }
    }

    /// Only a job that is marked gets back what admission added to its templates. Says whether nothing is left to do.
    fn mark_as_started(&mut self, entry: &mut Entry, adopted: &Arc<Reservation>) -> bool {
        let Some(job) = entry.unfinished_job().filter(|job| !job.suspended && job.mark == Mark::None) else {
            return true;
        };
        let version = job.version;
        entry.wake(entry.job_slot.resting_until(self.now));
        if entry.job_slot.is_ready(self.now) {
            entry.job_slot.begin(JobIntent::Other(None), Some(version));
            self.actions.push_back(Action::Job(entry.key.clone(), JobEdit::Start(self.launch(adopted))));
        }
        entry.job_slot.refused
    }

    fn conclude_adoption(&self, entry: &Entry, workload: &WorkloadRecord, adopted: Arc<Reservation>) -> Step {
        let stored = Status { last_attempt: ADOPTED, left_on: Vec::new(), ..workload.status.clone() };
        if let Some(target) = &adopted.target {
            let event = entry
                .event("Adopted", &format!("fleetq has taken over the job that MultiKueue sent to {}", target.place()));
            let stage = match stored.stage {
                Stage::Reserved(_) => Stage::Reserved(adopted),
                Stage::Evicting(_) => Stage::Evicting(adopted),
                _ => Stage::Admitted(adopted),
            };
            return set_status(Status { stage, ..stored }, Some(event));
        }
        let exit = match stored.stage {
            Stage::Evicting(_) => return set_status(self.released(&stored), None),
            Stage::Reserved(_) => Exit::cancel("MultiKueue had not started it on any worker"),
            _ if workload.deleting => Exit::evict(Cause::Deactivated, "the Workload was deleted"),
            _ if workload.active => return (WorkloadEdit::Deactivate, WorkloadIntent::Other(None)),
            _ => Exit::evict(
                Cause::Deactivated,
                "MultiKueue had started it, and its copy on the worker is gone, so it may have finished; set the \
                 Workload's spec.active to true to run it again",
            ),
        };
        let (status, event) = self.leave(entry, &stored, entry.reservation(), &exit, true);
        set_status(status, event)
    }
}
