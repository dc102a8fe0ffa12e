//! The latest echo of each manager.

use std::collections::BTreeMap;

use fleetq_crds::fleet::{AssignmentSpec, Echo};

/// Beyond this many, the one with the oldest beat is forgotten. Attempts keep what it gave them.
const MAX_KEPT: usize = 256;

/// By the names of their Heartbeats.
#[derive(Debug, Default)]
pub(super) struct Echoes(BTreeMap<String, Heard>);

#[derive(Debug)]
struct Heard {
    beat: i64,
    timeout_seconds: i64,
}

impl Echoes {
    pub(super) fn hear(&mut self, beat: i64, echo: &Echo) {
        let name = echo.name();
        if self.0.get(&name).is_none_or(|known| known.beat <= beat) {
            self.0.insert(name, Heard { beat, timeout_seconds: echo.timeout_seconds });
        }
        if self.0.len() > MAX_KEPT
            && let Some(oldest) = self.0.iter().min_by_key(|(_, heard)| heard.beat).map(|(name, _)| name.clone())
        {
            self.forget(&oldest);
        }
    }

    pub(super) fn forget(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// The highest beat that the writer of this Assignment has echoed.
    pub(super) fn beat_for(&self, spec: &AssignmentSpec) -> Option<i64> {
        let echo = Echo { manager: spec.manager.clone(), cluster: spec.cluster.clone(), ..Echo::default() };
        self.0.get(&echo.name()).map(|heard| heard.beat)
    }

    /// In seconds.
    pub(super) fn shortest_timeout(&self) -> Option<i64> {
        self.0.values().map(|heard| heard.timeout_seconds).filter(|&seconds| seconds > 0).min()
    }
}
