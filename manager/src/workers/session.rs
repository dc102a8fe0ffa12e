//! One attempt to follow a worker: it lists, watches and probes until something fails.

use std::time::Duration;

use fleetq_client::{Api, Change, Client, Error, Filter, Watch};
use fleetq_crds::fleet::{Assignment, CapacitySlice, Heartbeat, HeartbeatSpec, SHIM_HEARTBEAT};
use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::WorkerEvent;
use super::fault::Fault;
use super::outlet::Outlet;
use super::pulse::Pulse;
use super::roll_call::RollCall;

/// For each read. With the wait for an overdue beat, a worker that hangs is found out within ten seconds.
const DEADLINE: Duration = Duration::from_secs(5);
/// A probe gets half of the five periods after which a worker may be lost, and at least this long.
const SHORTEST_PROBE_DEADLINE: Duration = Duration::from_secs(2);
/// How long a watch may take to resume after a failed request, as when one of several API servers shuts down.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Watches {
    heartbeat: Watch<Heartbeat>,
    slices: Watch<Box<CapacitySlice>>,
    assignments: Watch<Box<Assignment>>,
}

impl Watches {
    pub(super) fn new(client: &Client) -> Self {
        Self {
            heartbeat: client.api::<Heartbeat>(None).watch(Filter::named(SHIM_HEARTBEAT)),
            slices: client.api::<CapacitySlice>(None).watch(Filter::default()),
            assignments: client.api::<Assignment>(None).watch(Filter::default()),
        }
    }

    pub(super) fn stop(&mut self) {
        self.heartbeat.stop();
        self.slices.stop();
        self.assignments.stop();
    }

    fn restart(&mut self, client: &Client) {
        self.heartbeat.restart(client.api::<Heartbeat>(None));
        self.slices.restart(client.api::<CapacitySlice>(None));
        self.assignments.restart(client.api::<Assignment>(None));
    }

    fn are_streaming(&self) -> bool {
        self.heartbeat.is_streaming() && self.slices.is_streaming() && self.assignments.is_streaming()
    }
}

/// Which watches have been listed since it began.
#[derive(Default)]
struct Lists {
    heartbeat: bool,
    slices: bool,
    assignments: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// After a stuck watch, lists prove nothing: only a beat that comes through the watch does.
    AwaitingBeat,
    AwaitingLists,
    /// `Listed` has been sent.
    Usable,
}

pub(super) struct Session<'a> {
    watches: &'a mut Watches,
    outlet: &'a mut Outlet,
    heartbeats: Api,
    listed: Lists,
    stage: Stage,
    /// A beat is held back until `Listed` has been sent.
    unsent_beat: Option<HeartbeatSpec>,
    heard_shim: bool,
    pulse: Pulse,
    /// At most one. It is a task, so that it keeps its deadline while the outlet is full.
    probes: JoinSet<Result<Option<i64>, Error>>,
    probe_failed: bool,
    roll_call: RollCall,
    /// A failure that ends the session at this time, unless all watches have resumed.
    doubt: Option<(Instant, Fault)>,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        client: &Client,
        watches: &'a mut Watches,
        outlet: &'a mut Outlet,
        probe_period: Duration,
        was_stuck: bool,
    ) -> Self {
        let client = client.urgent().with_deadline(DEADLINE);
        watches.restart(&client);
        let client = client.with_deadline((probe_period * 5 / 2).clamp(SHORTEST_PROBE_DEADLINE, DEADLINE));
        Self {
            watches,
            outlet,
            heartbeats: client.api::<Heartbeat>(None),
            listed: Lists::default(),
            stage: if was_stuck { Stage::AwaitingBeat } else { Stage::AwaitingLists },
            unsent_beat: None,
            heard_shim: false,
            pulse: Pulse::new(probe_period, Instant::now()),
            probes: JoinSet::new(),
            probe_failed: false,
            roll_call: RollCall::Needless,
            doubt: None,
        }
    }

    /// The lists come from a cache, once `standby` is cancelled. A beat in them is no news, as in any first list.
    pub(super) fn stand_by(&mut self, standby: &CancellationToken) {
        self.watches.heartbeat.stand_by(standby.clone().cancelled_owned());
        self.watches.slices.stand_by(standby.clone().cancelled_owned());
        self.watches.assignments.stand_by(standby.clone().cancelled_owned());
        self.roll_call = RollCall::Due;
    }

    pub(super) fn has_heard_shim(&self) -> bool {
        self.heard_shim
    }

    /// Cancelling it loses no event.
    pub(super) async fn run(&mut self) -> Fault {
        loop {
            if let Err(fault) = self.step().await {
                return fault;
            }
            self.announce();
            self.outlet.flush().await;
        }
    }

    /// Watches come before timers: after a wait for the outlet, what has arrived meanwhile is not overdue.
    async fn step(&mut self) -> Result<(), Fault> {
        let verdict_at = self.doubt.as_ref().map(|(at, _)| *at);
        let may_probe = self.listed.heartbeat && self.probes.is_empty();
        tokio::select! {
            biased;
            change = self.watches.heartbeat.next() => self.on_heartbeat(change),
            change = self.watches.slices.next() => self.on_slice(change),
            change = self.watches.assignments.next() => self.on_assignment(change),
            Some(Ok(answer)) = self.probes.join_next() => self.on_probe(answer),
            () = sleep_until(verdict_at.unwrap_or_else(Instant::now)), if verdict_at.is_some() => {
                match self.doubt.take() {
                    Some((_, fault)) if !self.watches.are_streaming() => Err(fault),
                    _ => Ok(()),
                }
            }
            () = sleep_until(self.pulse.next_probe()), if may_probe => {
                self.pulse.probe_sent(Instant::now());
                self.probes.spawn(read_beat(self.heartbeats.clone()));
                Ok(())
            }
        }
    }

    fn announce(&mut self) {
        let Lists { heartbeat, slices, assignments } = self.listed;
        if self.stage == Stage::AwaitingBeat && self.heard_shim {
            self.stage = Stage::AwaitingLists;
        }
        if self.stage == Stage::AwaitingLists && heartbeat && slices && assignments {
            self.stage = Stage::Usable;
            self.outlet.listed();
        }
        if let Some(beat) = self.unsent_beat.take_if(|_| self.stage == Stage::Usable) {
            self.outlet.push(WorkerEvent::Beat(beat));
        }
    }

    fn on_heartbeat(&mut self, change: Change<Heartbeat>) -> Result<(), Fault> {
        let spec = match change {
            Change::Applied(heartbeat) => Some(heartbeat.spec),
            Change::Deleted(_) => None,
            Change::Undecodable(_, problem) => {
                tracing::warn!(problem, "cannot decode the shim's Heartbeat; run the same version on both sides");
                None
            }
            Change::Listed => {
                self.listed.heartbeat = true;
                self.roll_call.make(&self.heartbeats);
                return Ok(());
            }
            Change::Failed(error) => return self.on_failure(&error),
        };
        // What the session's first list finds may be of any age.
        if self.pulse.watched(spec.as_ref().map(|spec| spec.beat), Instant::now()) && self.listed.heartbeat {
            self.heard_shim = true;
            self.unsent_beat = spec;
        }
        Ok(())
    }

    fn on_slice(&mut self, change: Change<Box<CapacitySlice>>) -> Result<(), Fault> {
        match change {
            Change::Applied(mut slice) => {
                slice.metadata.managed_fields = None;
                self.outlet.push(WorkerEvent::Slice(slice));
            }
            Change::Deleted(slice) => self.outlet.push(WorkerEvent::SliceDeleted { name: slice.name }),
            Change::Undecodable(slice, problem) => {
                tracing::warn!(%slice, problem, "cannot decode a CapacitySlice, so its nodes get no new jobs");
                self.outlet.push(WorkerEvent::SliceDeleted { name: slice.name });
            }
            Change::Listed => self.listed.slices = true,
            Change::Failed(error) => return self.on_failure(&error),
        }
        Ok(())
    }

    fn on_assignment(&mut self, change: Change<Box<Assignment>>) -> Result<(), Fault> {
        match change {
            Change::Applied(mut assignment) => {
                assignment.metadata.managed_fields = None;
                self.outlet.push(WorkerEvent::Assignment(assignment));
            }
            Change::Deleted(assignment) => self.outlet.push(WorkerEvent::AssignmentDeleted { name: assignment.name }),
            // Its pods may be running, so what was last known of it stands.
            Change::Undecodable(assignment, problem) => {
                tracing::warn!(%assignment, problem, "skipping an Assignment that cannot be decoded");
            }
            Change::Listed => self.listed.assignments = true,
            Change::Failed(error) => return self.on_failure(&error),
        }
        Ok(())
    }

    fn on_probe(&mut self, answer: Result<Option<i64>, Error>) -> Result<(), Fault> {
        let failed_before = std::mem::replace(&mut self.probe_failed, answer.is_err());
        let beat = match answer {
            Ok(beat) => beat,
            Err(error) if failed_before => return Err(Fault::of_call(&error)),
            // Like a watch, a probe can be caught by a connection that merely closes.
            Err(error) => return self.on_failure(&error),
        };
        if self.pulse.probed(beat, Instant::now()) {
            return Err(Fault::stuck_watch());
        }
        if self.stage == Stage::Usable {
            self.outlet.push(if self.pulse.is_behind() { WorkerEvent::Overheard } else { WorkerEvent::Answered });
        }
        Ok(())
    }

    fn on_failure(&mut self, error: &Error) -> Result<(), Fault> {
        let fault = Fault::of_call(error);
        // An API server closes the connection after a 401, which breaks the calls beside it. An answer tells more.
        let is_explained = error.code().is_some() || error.is_untrusted_server();
        // It answers the first watches of a kind with 429, until its cache is filled.
        let is_refused = error.code() == Some(401) || error.is_untrusted_server();
        if self.stage != Stage::Usable && is_refused || !error.is_transient() || error.is_timeout() {
            return Err(fault);
        }
        match &mut self.doubt {
            Some((_, known)) if is_explained => *known = fault,
            Some(_) => {}
            None => self.doubt = Some((Instant::now() + GRACE, fault)),
        }
        Ok(())
    }
}

/// A list, since a get would not tell a missing Heartbeat from a missing kind.
async fn read_beat(heartbeats: Api) -> Result<Option<i64>, Error> {
    let found = heartbeats.list::<Value>(&Filter::named(SHIM_HEARTBEAT)).await?;
    Ok(found.first().and_then(|heartbeat| heartbeat["spec"]["beat"].as_i64()))
}
