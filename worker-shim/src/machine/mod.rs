//! Every decision of the shim.
//!
//! Give a [`Shim`] each [`Observation`], carry out what [`Shim::poll_action`] returns until it has no more, and poll
//! again at [`Shim::next_deadline`]. The same observations at the same times give the same actions.

mod allow_list;
mod attempt;
mod echoes;
mod heartbeat;
mod ledger;
mod messages;
mod namespaces;
mod probes;
mod roster;
mod slices;
mod tally;
#[cfg(test)]
mod tests;
mod turn;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub use allow_list::{AllowList, NamespaceRule};
pub use messages::*;

use crate::records::{Job, JobKey};
use attempt::Attempt;
use echoes::Echoes;
use heartbeat::Heartbeat;
use ledger::Ledger;
use namespaces::Namespaces;
use probes::Probes;
use roster::Roster;
use slices::Slices;
use turn::Turn;

#[derive(Debug)]
pub struct Shim {
    cluster: Cluster,
    roster: Roster,
    slices: Slices,
    /// Until all is listed: what has been seen of echoes, Assignments, jobs and their pods, which make sense only together.
    backlog: Option<Vec<Observation>>,
    actions: VecDeque<Action>,
    wake: Option<Millis>,
}

/// What all attempts share.
#[derive(Debug)]
struct Cluster {
    allow_list: AllowList,
    heartbeat: Heartbeat,
    echoes: Echoes,
    ledger: Ledger,
    namespaces: Namespaces,
    probes: Probes,
    jobs: BTreeMap<JobKey, Arc<Job>>,
}

impl Shim {
    pub fn new(allow_list: AllowList) -> Self {
        Self {
            cluster: Cluster {
                allow_list,
                heartbeat: Heartbeat::default(),
                echoes: Echoes::default(),
                ledger: Ledger::default(),
                namespaces: Namespaces::default(),
                probes: Probes::default(),
                jobs: BTreeMap::new(),
            },
            roster: Roster::default(),
            slices: Slices::default(),
            backlog: Some(Vec::new()),
            actions: VecDeque::new(),
            wake: None,
        }
    }

    /// Whether the nodes are reported and the first beat is stored.
    pub fn is_ready(&self) -> bool {
        self.cluster.heartbeat.has_beaten()
    }

    pub fn handle(&mut self, observation: Observation, now: Millis) {
        if let Some(backlog) = &mut self.backlog {
            let must_wait = match &observation {
                Observation::Pod(pod) => pod.member.is_some(),
                Observation::PodDeleted { .. }
                | Observation::Echo { .. }
                | Observation::EchoDeleted { .. }
                | Observation::Job(_)
                | Observation::JobDeleted { .. }
                | Observation::Assignment(_)
                | Observation::AssignmentDeleted { .. } => true,
                _ => false,
            };
            if must_wait {
                return backlog.push(observation);
            }
        }
        let Self { cluster, roster, slices, .. } = self;
        match observation {
            Observation::Listed(previous) => self.start(previous, now),
            Observation::Echo { beat, echo } => {
                if cluster.heartbeat.may_have_issued(beat, now) {
                    cluster.echoes.hear(beat, &echo);
                    roster.hear(beat, &echo, &cluster.heartbeat, now);
                }
            }
            Observation::EchoDeleted { name } => cluster.echoes.forget(&name),
            Observation::Assignment(assignment) => roster.assign(*assignment, cluster, now),
            Observation::AssignmentDeleted { name } => roster.withdraw(&name),
            Observation::Job(job) => roster.see_job(Arc::from(job), cluster),
            Observation::JobDeleted { key, uid } => roster.lose_job(&key, &uid, cluster),
            Observation::Pod(pod) => roster.see_pod(pod, &mut cluster.ledger, now),
            Observation::PodDeleted { uid } => roster.lose_pod(&uid, &mut cluster.ledger),
            Observation::Node(node) => roster.see_node(&node.name.clone(), Some(node), &mut cluster.ledger, now),
            Observation::NodeDeleted { name } => roster.see_node(&name, None, &mut cluster.ledger, now),
            Observation::Slice(slice) => slices.observe(slice, now),
            Observation::SliceDeleted { name, uid } => slices.observe_deleted(&name, uid, now),
            Observation::Namespace { name, version, terminating } => {
                if cluster.namespaces.get(&name).is_none_or(|known| known.version.as_ref() != Some(&version)) {
                    let state = (Some(version), terminating);
                    cluster.namespaces.revise(&name, |space| (space.version, space.terminating) = state);
                }
            }
            Observation::NamespaceDeleted { name } => {
                cluster.namespaces.revise(&name, |space| (space.version, space.terminating) = (None, false));
            }
            Observation::LimitRange(mut range) => {
                let metadata = std::mem::take(&mut range.metadata);
                cluster.namespaces.revise(&metadata.namespace.unwrap_or_default(), |space| {
                    space.limit_ranges.insert(metadata.name.unwrap_or_default(), *range);
                });
            }
            Observation::LimitRangeDeleted { namespace, name } => {
                cluster.namespaces.revise(&namespace, |space| drop(space.limit_ranges.remove(&name)));
            }
            Observation::Quota(quota) => cluster.namespaces.set_quota(quota),
            Observation::QuotaDeleted { namespace, name } => {
                cluster.namespaces.revise(&namespace, |space| drop(space.quotas.remove(&name)));
            }
            Observation::Kind { name, is_served } => cluster.heartbeat.note_kind(name, is_served),
            Observation::Gpus(readings) => {
                let now = cluster.heartbeat.as_beat(now);
                roster.edit_all(|attempt| attempt.read_gpus(&readings, now));
            }
            Observation::RollCall => cluster.heartbeat.hasten(),
            Observation::Reply(reply) => self.handle_reply(reply, now),
        }
    }

    fn handle_reply(&mut self, reply: Reply, now: Millis) {
        let Self { cluster, roster, slices, .. } = self;
        match reply {
            Reply::Beat(result) => cluster.heartbeat.written(result.is_ok(), now),
            Reply::Slice { name, result } => slices.written(&name, result, now),
            Reply::Probe { question, mut result } => {
                for name in cluster.probes.answered(&question, &mut result, now) {
                    roster.edit(&name, |attempt| attempt.answered(&question, &result, now));
                }
            }
            Reply::Report { attempt, version, result } => {
                roster.edit(&attempt, |attempt| attempt.reported(&version, result, now));
            }
            Reply::Job { attempt, result } => roster.edit(&attempt, |attempt| attempt.job_replied(result, now)),
            Reply::Adopted { attempt, result } => roster.edit(&attempt, |attempt| attempt.swept(result, now)),
            Reply::Provision { attempt, result } => roster.edit(&attempt, |it| it.provision_replied(result, now)),
            Reply::CreateFailure { attempt, result } => {
                roster.edit(&attempt, |attempt| attempt.create_failure_read(result));
            }
            Reply::Pod { attempt, uid, result } => roster.edit(&attempt, |it| it.pod_replied(&uid, &result, now)),
        }
    }

    fn start(&mut self, mut previous: fleetq_crds::fleet::HeartbeatSpec, now: Millis) {
        let Some(mut backlog) = self.backlog.take() else { return };
        let lapsed = std::mem::take(&mut previous.lapsed);
        self.cluster.heartbeat.start(previous, now);
        self.cluster.heartbeat.creates_namespaces = self.cluster.allow_list.creates_namespaces;
        // Echoes come first, and owners before what they own. The sort is stable, so each kind stays in its order.
        backlog.sort_by_key(|observation| match observation {
            Observation::Echo { .. } | Observation::EchoDeleted { .. } => 0,
            Observation::Assignment(_) | Observation::AssignmentDeleted { .. } => 1,
            Observation::Job(_) | Observation::JobDeleted { .. } => 2,
            _ => 3,
        });
        for observation in backlog {
            self.roster.claim_leftover(&observation);
            self.handle(observation, now);
        }
        for name in lapsed {
            self.roster.edit(&name, Attempt::inherit_lapse);
        }
        self.roster.advance(&mut self.cluster, &mut self.actions, now);
        self.slices.start(&mut self.cluster.ledger, now);
    }

    pub fn poll_action(&mut self, now: Millis) -> Option<Action> {
        if self.actions.is_empty() && self.backlog.is_none() {
            self.roster.advance(&mut self.cluster, &mut self.actions, now);
            let mut turn = Turn::new(now, &mut self.actions);
            self.slices.advance(&mut self.cluster.ledger, &mut turn);
            // A manager that sees a beat takes the slices for the whole cluster.
            if self.slices.are_synced() {
                let timeouts = [self.cluster.echoes.shortest_timeout(), self.roster.shortest_timeout()];
                self.cluster.heartbeat.advance(timeouts.into_iter().flatten().min(), &mut turn);
            }
            self.wake = turn.wake;
        }
        self.actions.pop_front()
    }

    /// For a driver that lets calls wait. Ask again for those that do whenever [`Self::fencings`] has grown.
    pub fn precedence(&self, action: &Action) -> Precedence {
        let is_fencing = |attempt: &str| self.roster.get(attempt).is_some_and(Attempt::is_fencing);
        match action {
            Action::Beat(_) => Precedence::Immediate,
            Action::Pod { attempt, call: PodCall::Pin(_), .. } if is_fencing(attempt) => Precedence::Void,
            Action::Pod { attempt, .. } | Action::Job { attempt, .. } if is_fencing(attempt) => Precedence::Fencing,
            _ => Precedence::Ordinary,
        }
    }

    /// How many Fenced attempts have begun to stop.
    pub fn fencings(&self) -> u64 {
        self.roster.fencings
    }

    /// Valid once [`Self::poll_action`] has returned `None`.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.wake.into_iter().chain(self.roster.next_deadline()).min()
    }
}
