//! What brings a parked group back to be tried: something that it waits for, a new configuration, or its turn to retry.

use std::collections::BTreeSet;

use super::{Blocked, Group, GroupId, Lines, Wake};
use crate::admission::pacing::Retry;
use crate::fleet::Want;
use crate::preemption::Survey;
use crate::{Name, NodeRecord, Time};

impl Lines {
    /// A whole tree may wait for one thing, so the work is left to [`Self::wake_next`].
    pub(crate) fn wake(&mut self, wake: &Wake) {
        self.rota.note_change();
        self.to_wake.extend(self.sleepers.remove(wake).unwrap_or_default());
    }

    /// Wakes those that have a want which the room freed on a cluster `satisfies`.
    pub(in crate::admission) fn wake_for_room(&mut self, cluster: &Name, mut satisfies: impl FnMut(&mut Want) -> bool) {
        self.rota.note_change();
        let Some(sleepers) = self.sleepers.get(&Wake::Room(cluster.clone())) else { return };
        let is_helped = |id: &GroupId| {
            let wants = self
                .groups
                .get_mut(id)
                .and_then(|group| group.parked.as_mut())
                .into_iter()
                .flat_map(|parked| &mut parked.wants);
            wants.filter(|want| want.cluster == *cluster).any(&mut satisfies)
        };
        for id in sleepers.iter().copied().filter(is_helped).collect::<Vec<GroupId>>() {
            self.edit(id, |group| group.parked = None);
        }
    }

    /// Wakes those for whom a node's change may change whether they fit, now or ever.
    pub(crate) fn wake_for_nodes(&mut self, were: &[NodeRecord], are: &[NodeRecord]) {
        self.rota.note_change();
        let is_concerned = |group: &Group| {
            let selects =
                |nodes: &[NodeRecord]| nodes.iter().any(|node| group.sieves.iter().any(|sieve| sieve.selects(node)));
            let wants = group.parked.as_ref().map_or(&[][..], |parked| &parked.wants);
            let mut prospects = group.parked.iter().flat_map(|parked| &parked.prospects);
            let lacks_room = !group.feasible || !wants.is_empty() || prospects.any(|it| it.nodes.is_some());
            selects(were) || lacks_room && selects(are) || wants.iter().any(|want| want.sieve.is_none())
        };
        let concerned = self.groups.iter().filter(|(_, group)| is_concerned(group));
        for id in concerned.map(|(id, _)| *id).collect::<Vec<GroupId>>() {
            self.edit(id, |group| (group.parked, group.feasible) = (None, group.feasible && were.is_empty()));
        }
    }

    pub(crate) fn awaits(&self, wake: &Wake) -> bool {
        self.rota.has_a_queue()
            || !self.surveys.is_empty()
            || self.sleepers.get(wake).is_some_and(|sleepers| !sleepers.is_empty())
    }

    pub(crate) fn wake_line(&mut self, queue: &Name) {
        let blocking = self.by_queue.get(queue).into_iter().flat_map(|line| &line.blocking);
        for id in blocking.map(|(_, id)| *id).collect::<Vec<GroupId>>() {
            self.edit(id, |group| group.parked = None);
        }
    }

    /// Also has all that is known of each group forgotten. The gates are to be cleared along with it.
    pub(crate) fn wake_all(&mut self) {
        self.outdated = self.groups.keys().copied().collect();
        self.surveys.clear();
        self.rota.forget_pauses();
    }

    pub(crate) fn has_any_to_wake(&self) -> bool {
        !self.outdated.is_empty() || !self.to_wake.is_empty()
    }

    /// Gives a group that is to leave its gates. Nobody is to be tried until there is none.
    pub(crate) fn wake_next(&mut self) -> Option<GroupId> {
        let outdated = self.outdated.pop();
        let id = outdated.or_else(|| self.to_wake.pop())?;
        self.edit(id, |group| {
            group.parked = None;
            if outdated.is_some() {
                (group.feasible, group.sieves) = Default::default();
            }
        });
        self.to_regate.remove(&id);
        Some(id)
    }

    /// The search that a group has left unfinished, or else a new one that weighs so many victims in a turn.
    pub(in crate::admission) fn take_survey(&mut self, id: GroupId, budget: usize) -> Survey {
        self.surveys.remove(&id).map_or_else(|| Survey::new(budget, self.rota.changes()), Survey::resumed)
    }

    pub(in crate::admission) fn keep_survey(&mut self, id: GroupId, survey: Survey) {
        self.surveys.insert(id, survey);
    }

    pub(in crate::admission) fn retry_on_offer(&self) -> Retry {
        self.rota.offer()
    }

    /// Readies a group for parking whose search for victims was costly, and began after so many changes.
    pub(in crate::admission) fn pace(&mut self, id: GroupId, blocked: &mut Blocked, after: u64, now: Time) {
        if matches!(blocked.retry, Retry::InTurn { .. }) {
            blocked.retry = Retry::InTurn { after };
        } else {
            self.rota.begin_rest(id, after, blocked.effort(), now);
        }
    }

    pub(in crate::admission) fn rests_from_searching(&self, id: GroupId) -> bool {
        self.rota.rests(id)
    }

    pub(crate) fn next_retry(&self) -> Option<Time> {
        self.rota.next().into_iter().chain(self.rota.next_rested()).map(|(_, at)| at).min()
    }

    /// Has the line whose turn it is look for victims again, and says whether there was one. Its groups go together, so
    /// that none evicts for a place which an earlier one would take from it.
    pub(crate) fn retry_next(&mut self, now: Time) -> bool {
        if let Some(id) = self.rota.end_due_rest(now) {
            self.edit(id, |group| group.parked = None);
            return true;
        }
        let Some((id, _)) = self.rota.next().filter(|(_, at)| *at <= now) else { return false };
        let line = self.by_queue.get(&self.groups[&id].shape.queue);
        let parked = line.into_iter().flat_map(|line| &line.blocking).map(|(_, id)| *id);
        let is_in_turn = |id: &GroupId| matches!(self.groups[id].retry(), Retry::InTurn { .. });
        let ids: BTreeSet<GroupId> = parked.filter(is_in_turn).chain([id]).collect();
        self.rota.begin_turn(now, ids.iter().filter_map(|id| Some(self.groups[id].parked.as_ref()?.effort())));
        for id in ids {
            self.edit(id, |group| group.parked = None);
        }
        true
    }
}
