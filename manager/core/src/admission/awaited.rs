//! Finds the place that a blocked head will get first, and the running workloads whose end it has to wait for.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::notes::Notes;
use super::{Choice, Planner, Request, Site};
use crate::fleet::{Outlook, Overlay, Place};
use crate::horizon::Horizon;
use crate::preemption::{Occupant, Trial};
use crate::{Name, Time, Usage};

/// Where a head will run.
#[derive(Debug)]
pub(super) struct Berth {
    pub(super) usage: Usage,
    pub(super) place: Place,
    /// The tags of those who must end first.
    pub(super) awaited: Vec<u64>,
}

/// How far off a berth is: the less, the better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Distance {
    /// Whether it waits for a workload that has outlasted the head's patience before.
    doubtful: bool,
    open_ended: bool,
    last_end: Time,
    accelerators: i128,
}

impl Distance {
    pub(super) fn of<'a>(awaited: impl Iterator<Item = &'a Occupant>, doubted: &BTreeSet<u64>) -> Self {
        let mut distance = awaited.fold(Self::default(), |sum, occupant| Self {
            doubtful: sum.doubtful || doubted.contains(&occupant.tag),
            open_ended: sum.open_ended || occupant.ends_by.is_none(),
            last_end: sum.last_end.max(occupant.ends_by.unwrap_or_default()),
            accelerators: sum.accelerators + occupant.accelerators.max(1),
        });
        if distance.open_ended {
            distance.last_end = Time::default();
        }
        distance
    }

    /// By when the head can start, if all that it waits for have time limits.
    pub(super) fn start(self) -> Option<Time> {
        (!self.open_ended).then_some(self.last_end)
    }
}

impl<'a> Planner<'a> {
    /// The nearest berth in the first flavors that have one.
    pub(super) fn berth(&self, request: &Request<'a>, doubted: &BTreeSet<u64>) -> Option<(Berth, Distance)> {
        let (request, mut found) = (&request.at_its_smallest(), None);
        self.each_choice(request, &self.limits(Horizon::Ever), &mut Notes::default(), &mut |choice, _| {
            let Ok(wishes) = self.wishes(&request.shape.pod_sets, &choice.grants, &[]) else {
                return ControlFlow::Continue(());
            };
            let open: Vec<Site<'a>> = self.sites(request, &wishes).into_iter().filter(|site| site.is_open()).collect();
            let view =
                |site: &Site<'a>| Some((site.name, site.search(Horizon::Soon, Overlay::default()).outlook(&wishes)?));
            let on = |site: &Site<'a>| {
                Some((site.is_last_resort(), self.berth_on(request, &choice, vec![view(site)?], doubted)?))
            };
            let split = || {
                let idle = |site: Site<'a>| site.search(Horizon::Ever, Overlay::default());
                let place = request.split_place(open.iter().copied(), &wishes, idle)?;
                let chosen = open.iter().filter(|site| place.iter().any(|(name, _)| name == site.name));
                self.berth_on(request, &choice, chosen.map(view).collect::<Option<_>>()?, doubted)
            };
            let whole = open.iter().filter_map(on).min_by_key(|(shunned, (_, distance))| (*shunned, *distance));
            found = match request.queue.dispatch {
                Some(_) => whole.map(|(_, best)| best).or_else(split),
                None => self.berth_on(request, &choice, Vec::new(), doubted),
            };
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    fn berth_on(
        &self,
        request: &Request<'_>,
        choice: &Choice,
        room: Vec<(&Name, Outlook<'_>)>,
        doubted: &BTreeSet<u64>,
    ) -> Option<(Berth, Distance)> {
        let usage = request.shape.lacks(&choice.usage);
        let draw = self.quota.draw(&request.shape.queue, &usage)?;
        let view = self.quota.view(Horizon::Soon).with(&draw);
        let mut trial = Trial::new(self.quota, view, &draw, request.shape.may_borrow, room);
        let by_end =
            |occupant: &Occupant| (doubted.contains(&occupant.tag), occupant.ends_by.unwrap_or(Time(u64::MAX)));
        let mut taken: Vec<&Occupant> = Vec::new();

        // Where ends are not known, the emptiest nodes are drained.
        let mut neighbours: Vec<_> = (self.occupants.staying().filter(|_| !trial.has_room()))
            .filter_map(|occupant| {
                Some(((by_end(occupant), trial.emptiest_node_of(occupant)?, occupant.entry), occupant))
            })
            .collect();
        neighbours.sort_unstable_by_key(|(order, _)| *order);
        for (_, occupant) in neighbours {
            if trial.has_room() {
                break;
            }
            trial.remove(occupant);
            taken.push(occupant);
        }
        if !trial.has_room() {
            return None;
        }

        let relatives = self.quota.relatives(draw.queue).iter().filter(|_| !trial.has_quota());
        let mut rivals: Vec<&Occupant> = relatives.flat_map(|(name, _)| self.occupants.up_to(name, i32::MAX)).collect();
        rivals.retain(|occupant| occupant.entry != request.rank.entry);
        rivals.sort_unstable_by_key(|occupant| (by_end(occupant), occupant.reserved_at, occupant.entry));
        let for_room: BTreeSet<u64> = taken.iter().map(|occupant| occupant.tag).collect();
        for occupant in rivals.into_iter().filter(|occupant| !for_room.contains(&occupant.tag)) {
            if trial.has_quota() {
                break;
            }
            trial.remove(occupant);
            taken.push(occupant);
        }
        if !trial.has_quota() {
            return None;
        }

        trial.spare(&mut taken, |occupant| occupant, Trial::fits);
        let awaited = taken.iter().map(|occupant| occupant.tag).collect();
        let berth = Berth { usage, place: trial.place()?, awaited };
        Some((berth, Distance::of(taken.into_iter(), doubted)))
    }
}
