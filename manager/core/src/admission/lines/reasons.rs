//! Why each group waits, and when its members are told.

use std::time::Duration;

use super::{Group, GroupId, Lines};
use crate::{Time, Why};

/// A changed reason is written to each member of a group, so a large group's may change only rarely.
const QUIET_PER_MEMBER: Duration = Duration::from_millis(50);
const QUIET_AT_LEAST: Duration = Duration::from_secs(1);

impl Lines {
    pub(crate) fn next_news(&self) -> Option<Time> {
        self.news.first().map(|(at, _)| *at)
    }

    /// A group whose members are now to show a new reason.
    pub(crate) fn take_news(&mut self, now: Time) -> Option<&Group> {
        let id = loop {
            self.next_news().filter(|at| *at <= now)?;
            let (_, id) = self.news.pop_first()?;
            if self.groups.get(&id).is_some_and(|group| group.why != group.told) {
                break id;
            }
        };
        let group = self.groups.get_mut(&id)?;
        group.told.clone_from(&group.why);
        let members = u32::try_from(group.members.len()).unwrap_or(u32::MAX);
        group.quiet_until = now + QUIET_PER_MEMBER.saturating_mul(members).max(QUIET_AT_LEAST);
        Some(group)
    }

    pub(super) fn set_why(&mut self, id: GroupId, why: Option<Why>) {
        if let Some(group) = self.groups.get_mut(&id).filter(|group| why.is_some() && group.why != why) {
            group.why = why;
            self.news.insert((group.quiet_until, id));
        }
    }
}
