//! The next write to a job on the manager cluster.
//!
//! A job is stopped in three writes, as the API server demands: it is suspended, its start time is cleared, and only
//! then can its templates be restored.

use std::sync::Arc;
use std::time::Duration;

use super::entry::{Entry, LocalPods};
use crate::{Action, Core, Event, JobEdit, JobRecord, Mark, Reservation, Stage, Target, WriteResult};

const POD_POLL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) enum JobIntent {
    AwaitPods,
    /// The attempt, and the digest of its status.
    Mirror(u64, u64),
    /// Anything else, and what to announce once it is stored.
    Other(Option<Box<Event>>),
}

impl Core {
    pub(super) fn step_job(&mut self, entry: &mut Entry) {
        entry.wake(entry.job_slot.resting_until(self.now));
        if let (None, LocalPods::Possible(at)) = (entry.live_job(), entry.local_pods)
            && entry.runs_here()
            && !entry.job_slot.is_busy()
        {
            entry.wake(Some(at));
            if at <= self.now {
                entry.job_slot.begin(JobIntent::AwaitPods, None);
                self.actions.push_back(Action::Job(entry.key.clone(), JobEdit::AwaitPods));
            }
        }
        let Some(job) = entry.unfinished_job().filter(|_| entry.job_slot.is_ready(self.now)) else { return };
        let version = job.version;
        if let Some((edit, intent)) = self.next_job_edit(entry, job) {
            entry.job_slot.begin(intent, Some(version));
            self.actions.push_back(Action::Job(entry.key.clone(), edit));
        }
    }

    fn next_job_edit(&self, entry: &Entry, job: &JobRecord) -> Option<(JobEdit, JobIntent)> {
        let plain = |edit| Some((edit, JobIntent::Other(None)));
        let startable = job.mark == Mark::None && (job.templates_mutable || !job.suspended);
        if let Some((attempt, outcome)) = entry.result() {
            let ran_under = entry.permission().filter(|held| attempt.serves(held));
            return match ran_under.filter(|_| startable && !entry.job_slot.refused) {
                Some(held) => Some(self.start(entry, held)),
                None if entry.runs_on_a_worker() => None,
                None => plain(JobEdit::Finish {
                    attempt: attempt.id.clone(),
                    outcome,
                    message: attempt.verdict(outcome).into(),
                }),
            };
        }
        let admitted =
            entry.permission().filter(|_| matches!(entry.stage(), Some(Stage::Admitted(_))) && !entry.is_paused());
        match (job.suspended, job.mark, admitted) {
            (false, Mark::Started(number), Some(held)) if number == held.attempt => {
                // A sum without one of its parts would fall.
                let attempt =
                    entry.parts_of(held).next().filter(|_| entry.all_parts(held, |part| part.report().is_some()))?;
                let digests = entry.parts_of(held).filter_map(|part| part.report()?.job_status);
                let digest = digests.reduce(|sum, digest| sum.rotate_left(7) ^ digest)?;
                let is_new = entry.mirrored != Some((number, digest));
                is_new.then(|| (JobEdit::Mirror(attempt.id.clone()), JobIntent::Mirror(number, digest)))
            }
            (_, Mark::None, Some(held)) if startable => Some(self.start(entry, held)),
            (false, ..) => plain(JobEdit::Suspend),
            (true, Mark::None, None) | (true, Mark::Paused, _) => None,
            (true, mark, _) => {
                let stopping = |attempt| admitted.is_none() || !entry.wants(attempt);
                if entry.runs_here()
                    || entry.attempts.iter().any(|attempt| attempt.may_run(self.now) && stopping(attempt))
                {
                    None
                } else if !job.templates_mutable || job.dispatchable && job.live_pods {
                    plain(JobEdit::ClearStatus)
                } else {
                    plain(JobEdit::Restore { paused: matches!(mark, Mark::Started(_)) })
                }
            }
        }
    }

    fn start(&self, entry: &Entry, held: &Arc<Reservation>) -> (JobEdit, JobIntent) {
        let (queue, attempt) = (&held.charge.cluster_queue, held.attempt);
        let place = held.target.as_ref().map_or_else(|| "this cluster".to_owned(), Target::place);
        let event = entry
            .event("Started", &format!("Admitted by ClusterQueue {queue} to run on {place}, as attempt {attempt}"));
        (JobEdit::Start(self.launch(held)), JobIntent::Other(Some(Box::new(event))))
    }

    pub(super) fn job_written(&mut self, entry: &mut Entry, result: &WriteResult) {
        let version = entry.job.as_ref().map(|job| job.version);
        let intent = entry.job_slot.end(result, version, self.now, |intent| matches!(intent, JobIntent::Other(_)));
        entry.mirrored = None;
        match (intent, result) {
            (Some(JobIntent::AwaitPods), WriteResult::Done) => entry.local_pods = LocalPods::Gone,
            (Some(JobIntent::AwaitPods), _) => entry.local_pods = LocalPods::Possible(self.now + POD_POLL),
            (Some(JobIntent::Mirror(number, digest)), WriteResult::Done) => entry.mirrored = Some((number, digest)),
            (Some(JobIntent::Other(Some(event))), WriteResult::Done) => self.announce(*event),
            _ => {}
        }
    }
}
