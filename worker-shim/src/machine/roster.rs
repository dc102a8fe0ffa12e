//! All attempts: which of them an observation concerns, and which is due for a turn.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use fleetq_crds::fleet::Echo;

use super::attempt::Attempt;
use super::heartbeat::Heartbeat;
use super::ledger::Ledger;
use super::turn::Turn;
use super::{Action, Cluster, Millis, Observation};
use crate::records::{Assignment, Job, JobKey, Node, Pod};

#[derive(Debug, Default)]
pub(super) struct Roster {
    attempts: BTreeMap<String, Box<Attempt>>,
    by_job: BTreeMap<JobKey, BTreeSet<String>>,
    /// The attempt of each pod, by UID. A pod stays with it even if it loses its label.
    by_pod: BTreeMap<String, String>,
    /// By namespace, the accepted attempts that ResourceQuotas do not yet count in full.
    expecting: BTreeSet<(String, String)>,
    /// In order of arrival, since of two attempts that want the same room the first should get it.
    queue: VecDeque<String>,
    timers: BTreeSet<(Millis, String)>,
    /// Of the attempts that are not over, in seconds.
    timeouts: BTreeSet<(i64, String)>,
    /// How many Fenced attempts have begun to stop.
    pub(super) fencings: u64,
    /// Attempts that were deleted lately. A manager's delayed write can bring one back.
    deleted: BTreeSet<Arc<str>>,
    deleted_until: BTreeSet<(Millis, Arc<str>)>,
}

impl Roster {
    pub(super) fn get(&self, name: &str) -> Option<&Attempt> {
        self.attempts.get(name).map(AsRef::as_ref)
    }

    /// During an attempt's turn this leaves out that attempt, as does [`Self::expecting_in`].
    pub(super) fn attempts_of(&self, job: &JobKey) -> impl Iterator<Item = &Attempt> {
        self.by_job.get(job).into_iter().flatten().filter_map(|name| self.get(name))
    }

    pub(super) fn attempts_in(&self, namespace: &str) -> impl Iterator<Item = &Attempt> {
        let from = self.by_job.range(JobKey { namespace: namespace.to_owned(), ..JobKey::default() }..);
        let names = from.take_while(move |(job, _)| job.namespace == namespace).flat_map(|(_, names)| names);
        names.filter_map(|name| self.get(name))
    }

    pub(super) fn expecting_in(&self, namespace: &str) -> impl Iterator<Item = &Attempt> {
        let from = self.expecting.range((namespace.to_owned(), String::new())..);
        from.take_while(move |(space, _)| space == namespace).filter_map(|(_, name)| self.get(name))
    }

    /// Changes an attempt, if there is one, and gives it a turn.
    pub(super) fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Attempt)) {
        let Some(attempt) = self.attempts.get_mut(name) else { return };
        edit(attempt);
        if !std::mem::replace(&mut attempt.queued, true) {
            self.queue.push_back(name.to_owned());
        }
    }

    pub(super) fn edit_all(&mut self, edit: impl Fn(&mut Attempt)) {
        for name in self.attempts.keys().cloned().collect::<Vec<_>>() {
            self.edit(&name, &edit);
        }
    }

    fn edit_attempts_of(&mut self, job: &JobKey, edit: impl Fn(&mut Attempt)) {
        for name in self.by_job.get(job).cloned().unwrap_or_default() {
            self.edit(&name, &edit);
        }
    }

    fn enrol(&mut self, attempt: Attempt) {
        let name = attempt.name.clone();
        self.by_job.entry(attempt.key.clone()).or_default().insert(name.clone());
        self.attempts.insert(name.clone(), Box::new(attempt));
        self.edit(&name, |_| {});
    }

    pub(super) fn assign(&mut self, assignment: Assignment, cluster: &Cluster, now: Millis) {
        let name = assignment.name.clone();
        if self.attempts.contains_key(&name) {
            return self.edit(&name, |attempt| attempt.update(assignment, cluster, now));
        }
        let mut attempt = Attempt::new(assignment, self.deleted.contains(name.as_str()), cluster, now);
        if let Some(job) = cluster.jobs.get(&attempt.key) {
            attempt.see_job(job);
        }
        self.enrol(attempt);
    }

    pub(super) fn hear(&mut self, beat: i64, echo: &Echo, heartbeat: &Heartbeat, now: Millis) {
        for attempt in self.attempts.values_mut() {
            attempt.hear(beat, echo, heartbeat, now);
        }
    }

    pub(super) fn shortest_timeout(&self) -> Option<i64> {
        self.timeouts.first().map(|(seconds, _)| *seconds)
    }

    pub(super) fn withdraw(&mut self, name: &str) {
        self.edit(name, Attempt::withdraw);
    }

    /// Makes an attempt for a job or a pod whose Assignment was deleted while no shim ran, so that it is stopped.
    pub(super) fn claim_leftover(&mut self, observation: &Observation) {
        let (name, key) = match observation {
            Observation::Job(job) => (job.assignment.as_ref(), job.key.clone()),
            Observation::Pod(Pod { member: Some(member), .. }) => {
                (Some(&member.assignment), JobKey { namespace: member.namespace.clone(), ..JobKey::default() })
            }
            _ => return,
        };
        if let Some(name) = name.filter(|&name| !self.attempts.contains_key(name)) {
            self.enrol(Attempt::leftover(name.clone(), key));
        }
    }

    pub(super) fn see_job(&mut self, job: Arc<Job>, cluster: &mut Cluster) {
        self.edit_attempts_of(&job.key, |attempt| attempt.see_job(&job));
        cluster.jobs.insert(job.key.clone(), job);
    }

    pub(super) fn lose_job(&mut self, key: &JobKey, uid: &str, cluster: &mut Cluster) {
        self.edit_attempts_of(key, |attempt| attempt.lose_job(uid));
        cluster.jobs.remove(key);
    }

    pub(super) fn see_pod(&mut self, pod: Pod, ledger: &mut Ledger, now: Millis) {
        let claimed = pod.member.as_deref().filter(|pod| self.get(&pod.assignment).is_some_and(|it| it.owns(pod)));
        let Some(name) = self.by_pod.get(&pod.uid).or(claimed.map(|pod| &pod.assignment)).cloned() else {
            return ledger.set_stranger(&pod);
        };
        ledger.remove_stranger(&pod.uid);
        self.by_pod.insert(pod.uid.clone(), name.clone());
        self.edit(&name, |attempt| attempt.see_pod(pod, ledger, now));
    }

    pub(super) fn lose_pod(&mut self, uid: &str, ledger: &mut Ledger) {
        match self.by_pod.remove(uid) {
            Some(name) => self.edit(&name, |attempt| attempt.lose_pod(uid, ledger)),
            None => ledger.remove_stranger(uid),
        }
    }

    pub(super) fn see_node(&mut self, name: &str, node: Option<Node>, ledger: &mut Ledger, now: Millis) {
        for attempt in ledger.set_node(name, node, now) {
            self.edit(&attempt, |attempt| attempt.see_node(name, ledger));
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub(super) fn advance(&mut self, cluster: &mut Cluster, actions: &mut VecDeque<Action>, now: Millis) {
        while self.deleted_until.first().is_some_and(|(time, _)| *time <= now) {
            self.deleted_until.pop_first().map(|(_, name)| self.deleted.remove(&name));
        }
        while self.next_deadline().is_some_and(|time| time <= now) {
            if let Some((_, name)) = self.timers.pop_first() {
                self.edit(&name, |_| {});
            }
        }
        // Attempts that are past their checks go first: they free and take the room that the others are checked for.
        let is_new = |name: &String| self.attempts.get(name).is_some_and(|attempt| attempt.is_being_checked());
        let (new, old): (VecDeque<_>, _) = std::mem::take(&mut self.queue).into_iter().partition(is_new);
        self.queue = old;
        self.queue.extend(new);
        while let Some(name) = self.queue.pop_front() {
            self.give_turn(name, cluster, &mut Turn::new(now, actions));
        }
    }

    fn give_turn(&mut self, name: String, cluster: &mut Cluster, turn: &mut Turn) {
        let Some(mut attempt) = self.attempts.remove(&name) else { return };
        let stood = attempt.standing;
        attempt.queued = false;
        attempt.advance(cluster, self, turn);
        if attempt.standing != stood {
            self.edit_attempts_of(&attempt.key, |_| {});
            self.fencings += u64::from(attempt.is_fencing());
        }
        if attempt.is_finished_part() && !std::mem::replace(&mut attempt.was_finished_part, true) {
            self.edit_attempts_of(&attempt.key, |_| {});
        }
        cluster.heartbeat.note_lapse(&name, attempt.has_unmarked_lapse());
        let paces = attempt.live_timeout();
        if paces != attempt.paces {
            if let Some(seconds) = std::mem::replace(&mut attempt.paces, paces) {
                self.timeouts.remove(&(seconds, name.clone()));
            }
            self.timeouts.extend(paces.map(|seconds| (seconds, name.clone())));
        }
        if let Some(time) = std::mem::replace(&mut attempt.wake, turn.wake) {
            self.timers.remove(&(time, name.clone()));
        }
        let in_namespace = (attempt.key.namespace.clone(), name.clone());
        if attempt.expects_pods() {
            self.expecting.insert(in_namespace);
        } else {
            self.expecting.remove(&in_namespace);
        }
        if attempt.is_spent() {
            return self.retire(&attempt, cluster, turn.now);
        }
        self.timers.extend(turn.wake.map(|time| (time, name.clone())));
        self.attempts.insert(name, attempt);
    }

    fn retire(&mut self, attempt: &Attempt, cluster: &mut Cluster, now: Millis) {
        if !attempt.is_reported_final() {
            cluster.heartbeat.announce_ended(attempt.name.clone());
        }
        for uid in attempt.pod_uids() {
            self.by_pod.remove(uid);
        }
        let siblings = self.by_job.entry(attempt.key.clone()).or_default();
        siblings.remove(&attempt.name);
        if siblings.is_empty() {
            self.by_job.remove(&attempt.key);
        }
        self.edit_attempts_of(&attempt.key, |_| {});
        let name: Arc<str> = attempt.name.as_str().into();
        if self.deleted.insert(name.clone()) {
            self.deleted_until.insert((now.saturating_add(attempt.remembered_for()), name));
        }
    }
}
