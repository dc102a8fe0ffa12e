//! When each worker was in trouble, and what the manager had heard from it.

use fleetq_core::WorkerNews;
use fleetq_crds::fleet::{HeartbeatSpec, beat_period};

use crate::engine::{Actor, Ms, Route, SECOND, millis};
use crate::tally::Seen;
use crate::world::World;

/// A worker that is silent for this long, or for the timeout if that is less, is no longer `Active`.
const PATIENCE: Ms = 10 * SECOND;

#[derive(Default)]
pub(super) struct Reach {
    /// The end of the last fault on it or on the way to it.
    troubled_until: Ms,
    pub(super) last_answer: Ms,
    /// How long other workers have answered since, in the life of this manager.
    unheard_for: Ms,
    /// Since when its API server has answered the manager without a beat.
    beatless_since: Ms,
    /// Whether the manager knows that its shim was silent at the last answer.
    pub(super) is_known_silent: bool,
    /// When its shim was dead or paused, or waited for a call that failed. In order, and apart.
    hindrances: Vec<(Ms, Ms)>,
    shim_died_at: Option<Ms>,
}

impl Reach {
    /// For how much of this time its shim could act.
    pub(super) fn working_time(&self, from: Ms, to: Ms) -> Ms {
        let to = to.min(self.shim_died_at.unwrap_or(to));
        let lost = self.hindrances.iter().map(|(start, end)| to.min(*end).saturating_sub(from.max(*start)));
        to.saturating_sub(from) - lost.sum::<Ms>()
    }

    fn hinder(&mut self, mut from: Ms, mut to: Ms) {
        while let Some((start, end)) = self.hindrances.pop_if(|(_, end)| *end >= from) {
            (from, to) = (from.min(start), to.max(end));
        }
        self.hindrances.push((from, to));
    }
}

impl World {
    pub(crate) fn trouble(&mut self, route: Route, until: Ms) {
        let end = match route {
            Route::ManagerToOwn => &mut self.witness.manager_troubled_until,
            Route::ManagerToWorker(at) | Route::ShimToOwn(at) => &mut self.witness.workers[at].troubled_until,
        };
        *end = until.max(*end);
    }

    pub(crate) fn shim_is_hindered(&mut self, worker: usize, until: Ms) {
        self.witness.workers[worker].hinder(self.now, until);
    }

    /// The end of the last fault of the manager or this worker, which may be ahead.
    pub(super) fn healthy_since(&self, worker: usize) -> Ms {
        self.witness.manager_troubled_until.max(self.witness.workers[worker].troubled_until)
    }

    pub(super) fn healed_at(&self) -> Ms {
        self.workers().map(|worker| self.healthy_since(worker)).max().unwrap()
    }

    /// Whether a fault has hit it since, or so shortly before that the manager may not have recovered.
    pub(crate) fn was_troubled(&self, worker: usize, since: Ms) -> bool {
        let healthy_since = self.healthy_since(worker);
        healthy_since > 0 && healthy_since + 30 * SECOND > since
    }

    /// `previous` is the Heartbeat that it has found.
    pub(crate) fn witness_shim_start(&mut self, worker: usize, previous: &HeartbeatSpec) {
        let reach = &mut self.witness.workers[worker];
        if let Some(death) = reach.shim_died_at.take() {
            reach.hinder(death, self.now);
            self.permit_afresh(worker, &previous.lapsed);
        }
    }

    pub(crate) fn witness_death(&mut self, actor: Actor) {
        if let Actor::Shim(worker) = actor {
            self.tally.count(Seen::ShimDeath);
            self.witness.workers[worker].shim_died_at.get_or_insert(self.now);
            return;
        }
        self.tally.count(Seen::ManagerDeath);
        self.note_losses();
        self.witness.known_successes.clear();
        self.witness.attempts.iter_mut().for_each(|attempt| (attempt.is_known, attempt.shows_success) = (false, false));
        self.forget_leases();
        for (reach, worker) in self.witness.workers.iter_mut().zip(&self.clusters.workers) {
            let is_unstored = self.manager.silent_shims.contains(&worker.name)
                && !self.clusters.hub.silent_shims.contains(&worker.name);
            reach.is_known_silent &= !is_unstored && self.clusters.hub.configuration.get(&worker.name).is_some();
            reach.unheard_for = 0;
        }
    }

    /// A manager that is alive hears of it, and one that starts later finds nothing stored.
    pub(crate) fn witness_unregistration(&mut self, worker: usize) {
        let will_hear = self.process(Actor::Manager).is_alive();
        self.witness.workers[worker].is_known_silent &= will_hear;
    }

    pub(super) fn witness_answer(&mut self, worker: usize, news: &WorkerNews) {
        if matches!(news, WorkerNews::Removed) {
            // That is how an administrator says that nothing runs there without a shim.
            self.witness.workers[worker].is_known_silent = false;
            let there = self.witness.attempts.iter_mut().filter(|attempt| attempt.worker == worker);
            there.for_each(|attempt| attempt.shows_success = false);
        }
        if !matches!(news, WorkerNews::Listed | WorkerNews::Beat(_) | WorkerNews::Overheard | WorkerNews::Answered) {
            return;
        }
        self.excuse_unfenced(worker);
        self.note_losses();
        let (now, patience) = (self.now, PATIENCE.min(self.scenario.timeout()));
        let reach = &mut self.witness.workers[worker];
        (reach.last_answer, reach.unheard_for) = (now, 0);
        match news {
            WorkerNews::Beat(_) | WorkerNews::Overheard => (reach.beatless_since, reach.is_known_silent) = (now, false),
            WorkerNews::Listed => reach.beatless_since = now,
            _ => reach.is_known_silent |= now - reach.beatless_since >= patience,
        }
    }

    /// Brings the silences up to now. Of a stretch in which no worker answered, only the first three beats count.
    pub(super) fn note_losses(&mut self) {
        let witness = &mut self.witness;
        let longest_gap = 3 * millis(beat_period(self.scenario.settings.worker_lost_timeout));
        let gap = (self.now - std::mem::replace(&mut witness.last_answer, self.now)).min(longest_gap);
        for (worker, reach) in witness.workers.iter_mut().enumerate() {
            reach.unheard_for += gap;
            if reach.unheard_for >= self.scenario.timeout() * 99 / 100 {
                let there = witness.attempts.iter_mut().filter(|attempt| attempt.worker == worker);
                there.for_each(|attempt| attempt.was_lost = true);
            }
        }
    }
}
