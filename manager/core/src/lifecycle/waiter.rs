//! What lists and counts need to know of a pending workload. It is read without unfolding an entry, since they go
//! through all that wait.

use super::candidacy::Aside;
use super::entry::Entry;
use crate::admission::Seat;
use crate::queues::Standing;
use crate::{Core, Key, Status, Time, Why};

pub(super) struct Waiter<'a> {
    pub(super) key: &'a Key,
    pub(super) seat: Option<Seat>,
    pub(super) aside: &'a Aside,
    /// Whether it has had its turn, and waits for victims to leave or for its reservation to be stored.
    pub(super) is_served: bool,
    pub(super) since: Time,
}

pub(super) fn waiting_since(created: Time, status: Option<&Status>) -> Time {
    let evicted = status.and_then(|status| status.eviction.as_ref());
    evicted.map_or_else(|| created + status.map(|status| status.ran).unwrap_or_default(), |eviction| eviction.at)
}

impl Entry {
    pub(super) fn waiter(&self) -> Option<Waiter<'_>> {
        (self.holding.standing == Standing::Pending).then(|| Waiter {
            key: &self.key,
            seat: self.seat,
            aside: &self.aside,
            is_served: self.stake().is_some(),
            since: waiting_since(self.created(), self.workload.as_ref().map(|workload| &workload.status)),
        })
    }
}

impl Core {
    /// Why the workload under this key waits, as far as that is known.
    pub fn why(&self, key: &Key) -> Option<&Why> {
        self.entries.seat(key).and_then(|(seat, aside)| self.why_at(seat, aside))
    }

    pub(super) fn why_at<'a>(&'a self, seat: Option<Seat>, aside: &'a Aside) -> Option<&'a Why> {
        seat.map_or(&aside.why, |seat| &self.lines.group(seat.group).why).as_ref()
    }
}
