//! What tests ask of the world.

use fleetq_core::*;

use super::{Worker, World, key};

impl World {
    /// The workers on which the job has pods.
    pub(crate) fn places(&self, job: &str) -> Vec<&str> {
        let running = self.workers.values().flat_map(Worker::running);
        running.filter(|one| *one.id.job.name == *job).map(|one| &*one.id.cluster).collect()
    }

    /// The jobs that have pods on any cluster, in order of name.
    pub(crate) fn running(&self) -> Vec<&str> {
        let local = self.jobs.values().filter(|job| !job.dispatchable && job.live_pods).map(|job| &job.id);
        let sent = self.workers.values().flat_map(Worker::running).map(|one| &one.id.job);
        let mut names: Vec<&str> = local.chain(sent).map(|job| &*job.name).collect();
        names.sort_unstable();
        names
    }

    /// The workers on which the job has pods, and how many.
    pub(crate) fn shares(&self, job: &str) -> Vec<(&str, u32)> {
        let running = self.workers.values().flat_map(Worker::running).filter(|one| *one.id.job.name == *job);
        running.map(|one| (&*one.id.cluster, one.planned[0].nodes.iter().map(|(_, pods)| pods).sum())).collect()
    }

    pub(crate) fn runs(&self, job: &str) -> bool {
        self.running().contains(&job)
    }

    pub(crate) fn has_started(&self, job: &str) -> bool {
        self.starts.iter().any(|(name, _)| **name == *job)
    }

    /// The job's Assignment that is not final.
    pub(crate) fn assignment(&self, job: &str) -> Option<&AssignmentRecord> {
        let mut records = self.workers.values().flat_map(|worker| &worker.held).map(|held| &held.record);
        records.find(|one| *one.id.job.name == *job && !one.report.progress.is_final())
    }

    pub(crate) fn told(&self, job: &str) -> Option<Told> {
        self.assignment(job).map(|one| one.report.told)
    }

    /// A name for each preemption so far, in order of name.
    pub(crate) fn victims(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.preemptions.iter().map(|one| &*one.victim).collect();
        names.sort_unstable();
        names
    }

    /// Each preemption so far, in order of the victim's name.
    pub(crate) fn grounds(&self) -> Vec<(&str, Ground)> {
        let mut grounds: Vec<_> = self.preemptions.iter().map(|one| (&*one.victim, one.ground)).collect();
        grounds.sort_by_key(|(victim, _)| *victim);
        grounds
    }

    pub(crate) fn is_in_a_feud(&self, job: &str) -> bool {
        self.events.iter().any(|event| *event.key.name == *job && &*event.reason == "PreemptionPaused")
    }

    pub(crate) fn status(&self, job: &str) -> &Status {
        &self.workloads[&key(job)].status
    }

    pub(crate) fn is_claiming(&self, job: &str) -> bool {
        matches!(self.status(job).stage, Stage::Claiming(_))
    }

    pub(crate) fn reservation(&self, job: &str) -> &Reservation {
        let stage = &self.status(job).stage;
        stage.reservation().unwrap_or_else(|| panic!("{job} has no reservation: {stage:?}"))
    }

    pub(crate) fn cause(&self, job: &str) -> Option<Cause> {
        self.status(job).eviction.as_ref().map(|eviction| eviction.cause)
    }

    pub(crate) fn why(&self, job: &str) -> &str {
        match &self.status(job).stage {
            Stage::Waiting(Some(why)) => &why.message,
            other => panic!("{job} gives no reason for waiting: {other:?}"),
        }
    }

    pub(crate) fn latest_report(&self, queue: &str) -> &Report {
        let is_on_it = |report: &&Report| matches!(report, Report::ClusterQueue { name, .. } if **name == *queue);
        self.reports.iter().rev().find(is_on_it).expect("a report on the queue")
    }

    pub(crate) fn worker_report(&self, worker: &str) -> Option<&Report> {
        self.reports.iter().rev().find(|report| matches!(report, Report::Worker { name, .. } if **name == *worker))
    }

    /// The reasons of a job's Events, in order.
    pub(crate) fn reasons(&self, job: &str) -> Vec<&str> {
        self.events.iter().filter(|event| *event.key.name == *job).map(|event| &*event.reason).collect()
    }

    pub(crate) fn queue_report(&self, queue: &str) -> (&QueueReport, bool) {
        let Report::ClusterQueue { status, releasable, .. } = self.latest_report(queue) else { unreachable!() };
        (status, *releasable)
    }

    /// Asserts that nothing is written to any cluster for this long.
    pub(crate) fn assert_quiet(&mut self, seconds: u64) {
        let writes = |world: &Self| world.writes + world.workers.values().map(|worker| worker.writes).sum::<usize>();
        let (before, preemptions) = (writes(self), self.preemptions.len());
        self.pass(seconds);
        assert_eq!(self.preemptions.len(), preemptions, "evictions go on: {:?}", &self.preemptions[preemptions..]);
        assert_eq!(writes(self), before, "writes go on without input");
    }
}
