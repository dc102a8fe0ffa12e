//! Keeps a workload from trying again what has just failed.

use std::time::Duration;

use super::attempt::{Attempt, Presence};
use super::entry::Entry;
use crate::admission::{Caveat, Rebuff};
use crate::text::clipped;
use crate::time::doubling;
use crate::{Bar, Core, Lessons, Name, Stage, Time};

const FIRST_BAR: Duration = Duration::from_secs(1);
const LONGEST_PASSING_BAR: Duration = Duration::from_secs(30);
const LONGEST_BAR: Duration = Duration::from_mins(2);
/// Where many are refused, the longest bar grows with their number, so that together they try twice a second.
const RETRY_SPACING: Duration = Duration::from_millis(500);
/// How long after a bar's end its lessons still count.
const LESSONS_LAST: Duration = Duration::from_mins(5);
/// One for each cluster of a MultiKueueConfig. With fewer, a job could go round among those that refuse it for ever.
const MOST_BARS: usize = 128;
/// All must fit into one condition's message, so older ones than these keep only the start of theirs.
const WHOLE_BARS: usize = 20;
const BRIEF_BYTES: usize = 64;
const MOST_FAILED_NODES: usize = 32;
const MESSAGE_BYTES: usize = 500;

impl Bar {
    fn lessons_at(&self, now: Time) -> Option<&Lessons> {
        (now < self.until + LESSONS_LAST && self.lessons != Lessons::default()).then_some(&self.lessons)
    }
}

impl Core {
    /// Bars a cluster for twice as long as last time, and says whether the reason is a new one.
    pub(super) fn raise_bar(
        &self,
        bars: &mut Vec<Bar>,
        cluster: &Name,
        passing: bool,
        message: &str,
        mut lessons: Lessons,
    ) -> bool {
        let earlier = bars.iter().position(|bar| bar.cluster == *cluster).map(|at| bars.remove(at));
        if let Some(known) = earlier.as_ref().and_then(|bar| bar.lessons_at(self.now)) {
            lessons.failed_nodes.extend(known.failed_nodes.iter().cloned());
            if lessons.requests.is_empty() {
                lessons.requests.clone_from(&known.requests);
            }
        }
        lessons.failed_nodes.truncate(MOST_FAILED_NODES);
        let count = earlier.as_ref().map_or(1, |bar| bar.count.saturating_add(1));
        let crowd = RETRY_SPACING.saturating_mul(self.barred.len().try_into().unwrap_or(u32::MAX));
        let longest = if passing { LONGEST_PASSING_BAR } else { LONGEST_BAR }.max(crowd);
        let message = clipped(message, MESSAGE_BYTES);
        let setback = earlier.as_ref().and_then(|bar| bar.setback);
        let is_new = earlier.is_none_or(|bar| bar.message != message && bar.message != clipped(&message, BRIEF_BYTES));
        bars.drain(..(bars.len() + 1).saturating_sub(MOST_BARS));
        for old in bars.iter_mut().rev().skip(WHOLE_BARS - 1) {
            (old.message, old.lessons) = (clipped(&old.message, BRIEF_BYTES), Lessons::default());
        }
        let until = self.now + doubling(FIRST_BAR, longest, count);
        bars.push(Bar { cluster: cluster.clone(), until, count, passing, message, lessons, setback });
        is_new
    }

    /// Has the entry looked at again when a bar or its lessons end.
    pub(super) fn track_bars(&mut self, entry: &mut Entry) {
        let now = self.now;
        let ends = |bar: &Bar| {
            [Some(bar.until), bar.lessons_at(now).map(|_| bar.until + LESSONS_LAST), bar.setback.map(|it| it.until)]
        };
        let next_end = entry.bars().iter().flat_map(ends).flatten().filter(|end| *end > now).min();
        entry.wake(next_end);
        let is_trying = matches!(entry.stage(), Some(Stage::Waiting(_) | Stage::Claiming(_) | Stage::Reserved(_)));
        if entry.bars().is_empty() || !is_trying && !self.is_adrift(entry) {
            self.barred.remove(&entry.id);
        } else {
            self.barred.insert(entry.id);
        }
    }
}

impl Entry {
    fn bars(&self) -> &[Bar] {
        self.workload.as_ref().map_or(&[], |workload| &workload.status.bars)
    }

    pub(super) fn is_barred(&self, cluster: &Name) -> bool {
        self.bars().iter().any(|bar| bar.cluster == *cluster && bar.until > self.now)
    }

    pub(super) fn lessons(&self, cluster: &Name) -> Lessons {
        let bar = self.bars().iter().find(|bar| bar.cluster == *cluster);
        bar.and_then(|bar| bar.lessons_at(self.now)).cloned().unwrap_or_default()
    }

    pub(super) fn caveats(&self, is_adrift: bool) -> Vec<Caveat> {
        // A shim starts nothing under a job's name while an earlier attempt's pods remain, as they do on a dead node.
        let is_gone =
            |attempt: &Attempt| matches!(attempt.presence, Presence::Deleted { .. }) && !attempt.may_run(self.now);
        let makes_way = |attempt: &Attempt| is_adrift && self.is_survivor(attempt);
        let lingering =
            self.attempts.iter().filter(|attempt| attempt.is_under_way() && !is_gone(attempt) && !makes_way(attempt));
        let mut caveats: Vec<Caveat> = lingering
            .map(|attempt| Caveat {
                cluster: attempt.id.cluster.clone(),
                barred: Some(("pods of an earlier attempt have not stopped there".into(), false)),
                lessons: Lessons::default(),
                last_resort: false,
                rebuff: None,
            })
            .collect();
        for bar in self.bars() {
            let last_resort = !bar.passing;
            let barred = (bar.until > self.now).then(|| (bar.message.clone(), bar.passing));
            let lessons = bar.lessons_at(self.now);
            let rebuff = bar.setback.map(|setback| Rebuff {
                failures: setback.failures,
                until: Some(setback.until).filter(|until| *until > self.now),
                message: bar.message.clone(),
            });
            if barred.is_some() || lessons.is_some() || last_resort || rebuff.is_some() {
                caveats.push(Caveat {
                    cluster: bar.cluster.clone(),
                    barred,
                    lessons: lessons.cloned().unwrap_or_default(),
                    last_resort,
                    rebuff,
                });
            }
        }
        caveats
    }
}
