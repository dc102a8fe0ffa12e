//! Calls that wait for their turn. Those that fence a job have a lane of their own.

use std::collections::VecDeque;

use crate::machine::{Action, CallError, Fault, Millis, Observation, Precedence, Reply, Shim};

/// Fencing may have as many again. Further calls wait here and not in the client, where a long wait would fail them.
const MAX_IN_FLIGHT: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Lanes {
    immediate: VecDeque<Action>,
    fencing: VecDeque<Action>,
    ordinary: VecDeque<Action>,
    /// [`Shim::fencings`], when the ordinary lane was last sorted.
    fencings: u64,
}

impl Lanes {
    /// Takes in all that the machine wants done.
    pub(crate) fn fill(&mut self, shim: &mut Shim, now: Millis) {
        loop {
            let action = shim.poll_action(now);
            let has_fenced = std::mem::replace(&mut self.fencings, shim.fencings()) != self.fencings;
            if has_fenced {
                for waiting in std::mem::take(&mut self.ordinary) {
                    self.sort(waiting, shim, now);
                }
            }
            match action {
                Some(action) => self.sort(action, shim, now),
                None if has_fenced => {}
                None => return,
            }
        }
    }

    fn sort(&mut self, action: Action, shim: &mut Shim, now: Millis) {
        match (shim.precedence(&action), action) {
            (Precedence::Void, Action::Pod { attempt, uid, .. }) => {
                let result = Err(CallError { fault: Fault::Deferred, message: "the job is stopping".to_owned() });
                shim.handle(Observation::Reply(Reply::Pod { attempt, uid, result }), now);
            }
            (Precedence::Immediate, action) => self.immediate.push_back(action),
            (Precedence::Fencing, action) => self.fencing.push_back(action),
            (_, action) => self.ordinary.push_back(action),
        }
    }

    /// The next call to make, while `in_flight` are under way. Ordinary calls never take the second half of the room.
    pub(crate) fn next(&mut self, in_flight: usize) -> Option<Action> {
        (self.immediate.pop_front())
            .or_else(|| self.fencing.pop_front_if(|_| in_flight < 2 * MAX_IN_FLIGHT))
            .or_else(|| self.ordinary.pop_front_if(|_| in_flight < MAX_IN_FLIGHT))
    }
}
