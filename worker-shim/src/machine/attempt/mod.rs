//! One Assignment, from its first sight until it is deleted and none of its pods can run.
//!
//! Observations only change what an attempt knows. [`Attempt::advance`] then acts on all of it.

mod adoption;
mod checkpoints;
mod edits;
mod fence;
mod hold;
mod idleness;
mod job;
mod nodes;
mod plan;
mod pods;
mod progress;
mod provisioning;
mod quota;
mod report;
mod room;
mod start;
mod stop;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleetq_crds::fleet::{AssignmentSpec, Desired, GpuUse, Phase};
use fleetq_crds::jobs::{self, JobKind, Ranks};

use super::ledger::Ledger;
use super::roster::Roster;
use super::turn::Turn;
use super::{CallError, Cluster, Millis};
use crate::records::{Assignment, Footprint, JobKey, Member, Pod};
use checkpoints::Request;
use edits::Edits;
use fence::Permission;
use job::JobTrack;
use plan::Plan;
use pods::Pods;
use progress::MissingPods;
use provisioning::Filing;
use report::Report;
use start::{Halt, Inquiry};
use stop::Ending;
use verdict::{INVALID_ASSIGNMENT, Verdict};

const MIN_REMEMBERED: Millis = 60_000;

#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Attempt {
    pub(super) name: String,
    pub(super) key: JobKey,
    /// As of its last turn.
    pub(super) standing: Standing,
    /// Its [`Self::is_finished_part`], as of its last turn.
    pub(super) was_finished_part: bool,
    pub(super) queued: bool,
    pub(super) wake: Option<Millis>,
    /// Its [`Self::live_timeout`], as of its last turn.
    pub(super) paces: Option<i64>,

    uid: String,
    generation: i64,
    presence: Presence,
    kind: Option<&'static dyn JobKind>,
    /// Without the manifest, of which `plan`, `edits`, `demands` and `ranks` keep what is needed.
    spec: AssignmentSpec,
    /// Only until the job exists.
    plan: Option<Result<Arc<Plan>, Verdict>>,
    edits: Option<Edits>,
    demands: Vec<Demand>,
    /// By pod set: how its pods are numbered, and how many they are.
    ranks: BTreeMap<String, (Ranks, u32)>,
    /// A refusal that was certain as soon as it was to run, unless the job turns out to exist.
    doom: Option<Verdict>,
    /// Only in the mode Fenced.
    permission: Option<Permission>,
    /// This shim or an earlier one has begun to stop it because its permission lapsed.
    fenced: bool,

    stage: Stage,
    /// Its pods ran under an earlier shim, so those that are missing have ended rather than not begun.
    inherited: bool,
    inquiry: Inquiry,
    filing: Filing,
    ending: Option<Ending>,
    job: JobTrack,
    pods: Pods,
    missing_pods: MissingPods,
    gpus: Option<GpuUse>,
    request: Request,
    sweeps: adoption::Sweeps,
    report: Report,
    /// The nodes on which the ledger has its booking.
    booked: BTreeSet<String>,
    booking_changed: bool,
    /// Booked nodes that are gone or not ready, each with the time from which it counts as failed.
    failing_nodes: BTreeMap<String, Millis>,
    /// The nodes that have been taken out of its placement since its job was created.
    replaced_nodes: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    #[default]
    Checking,
    /// It is on hold, and has passed the checks for that. It takes nothing from others.
    Held,
    /// It has passed its checks in full and holds its room. Its job does not exist yet.
    Booked,
    Started,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Presence {
    #[default]
    Present,
    /// A finalizer keeps the Assignment, so its status can still be written.
    Deleting,
    Deleted,
}

/// What an attempt means to another that wants the same job name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Standing {
    #[default]
    Unplaced,
    Live,
    Stopping,
    Over,
}

/// What the pods of one set will take.
#[derive(Debug)]
struct Demand {
    name: String,
    count: u32,
    footprint: Arc<Footprint>,
}

impl Attempt {
    pub(super) fn new(assignment: Assignment, existed_before: bool, cluster: &Cluster, now: Millis) -> Self {
        let Assignment { spec, status, .. } = &assignment;
        let mut attempt = Self::of_job(assignment.name.clone(), JobKey::from(&spec.job));
        attempt.uid.clone_from(&assignment.uid);
        attempt.job.uid.clone_from(&status.job_uid);
        attempt.inherited = status.phase == Some(Phase::Running);
        let was_held = status.phase == Some(Phase::Accepted);
        let was_saved = status.saved && spec.desired == Desired::Checkpoint;
        if status.job_uid.is_some() {
            attempt.stage = Stage::Started;
        } else if let Some(flaw) = &assignment.flaw {
            attempt.doom = Some(Verdict::refused(INVALID_ASSIGNMENT, format!("{flaw}; correct that field")));
        } else if existed_before {
            attempt.doom = Some(attempt.repeated());
        } else if spec.desired != Desired::Hold {
            attempt.doom = hold::stale_beat(spec, was_held, &cluster.heartbeat, now);
        } else if was_held {
            attempt.stage = Stage::Held;
        }
        let reclaimed = status.reclaimed.clone();
        attempt.update(assignment, cluster, now);
        attempt.pods.restore_reclaimed(&reclaimed);
        attempt.note_replaced_nodes();
        if was_saved {
            attempt.request = Request::Answered;
        }
        attempt
    }

    /// For what an Assignment that no longer exists has left behind.
    pub(super) fn leftover(name: String, key: JobKey) -> Self {
        Self { presence: Presence::Deleted, ..Self::of_job(name, key) }
    }

    fn of_job(name: String, key: JobKey) -> Self {
        Self { name, kind: jobs::find(&key.api_version, &key.kind), key, generation: -1, ..Self::default() }
    }

    pub(super) fn update(&mut self, assignment: Assignment, cluster: &Cluster, now: Millis) {
        let Assignment { uid, version, generation, deleting, mut spec, flaw, status, .. } = assignment;
        if uid != self.uid {
            // It was deleted and made again. The new one is answered when the old one's pods have stopped.
            self.end(self.repeated());
            (self.uid, self.report) = (uid, Report::default());
        }
        self.presence = if deleting { Presence::Deleting } else { Presence::Present };
        self.report.observe(version, status);
        if generation <= self.generation || flaw.is_some() {
            return;
        }
        // Between two generations that are not neighbours, one request may have been withdrawn and another made.
        if spec.desired != Desired::Checkpoint || generation - 1 > self.generation {
            self.request = Request::None;
        }
        self.generation = generation;
        if self.is_on_hold() && spec.desired != Desired::Hold {
            self.release(&spec, &cluster.heartbeat, now);
        }
        if self.spec.desired == Desired::Stop {
            spec.desired = Desired::Stop;
        }
        if self.ending.is_none() && !self.report.is_final() {
            self.read_manifest(&spec);
        }
        if spec.pod_sets != self.spec.pod_sets {
            self.pods.book(&spec.pod_sets);
            self.booking_changed = true;
            self.note_replaced_nodes();
        }
        self.spec = AssignmentSpec { manifest: String::new(), ..spec };
        self.permit(cluster, now);
    }

    fn read_manifest(&mut self, spec: &AssignmentSpec) {
        let Some(kind) = self.kind else { return };
        let plan = plan::read_manifest(spec).and_then(|manifest| {
            // The allow-list judges the job that the Assignment named at first.
            if JobKey::from(&spec.job) != self.key {
                return Err(Verdict::refused(INVALID_ASSIGNMENT, "spec.job has changed; start a new attempt"));
            }
            let edits = self.edits.insert(Edits::of(kind, &manifest));
            Plan::new(kind, &manifest, edits, spec, (&self.name, &self.uid))
        });
        let sets = plan.iter().flat_map(|plan| &plan.pod_sets);
        self.ranks = sets.map(|set| (set.need.name.clone(), (set.ranks, set.need.count))).collect();
        self.plan = Some(plan.map(Arc::new));
    }

    /// Stands in for the dry runs, which an attempt that an earlier shim started does not get.
    fn estimate_demands(&mut self, cluster: &Cluster) {
        let (Some(Ok(plan)), true) = (&self.plan, self.demands.is_empty()) else { return };
        let ranges = cluster.namespaces.limit_ranges(&self.key.namespace);
        let demands = plan.pod_sets.iter().map(|set| Demand {
            name: set.need.name.clone(),
            count: set.need.count,
            footprint: Arc::new(Footprint::of(&set.pod(), &ranges).unwrap_or_default()),
        });
        self.demands = demands.collect();
    }

    pub(super) fn withdraw(&mut self) {
        self.presence = Presence::Deleted;
    }

    /// The label is not enough: someone's copy of the job has it too.
    pub(super) fn owns(&self, pod: &Member) -> bool {
        let JobKey { namespace, name, kind, .. } = &self.key;
        pod.namespace == *namespace && pod.controller.as_ref().is_none_or(|it| it.kind != *kind || it.name == *name)
    }

    pub(super) fn see_pod(&mut self, pod: Pod, ledger: &mut Ledger, now: Millis) {
        let rank = pod.member.as_ref().and_then(|member| {
            let (ranks, count) = self.ranks.get(&member.pod_set)?;
            ranks.of(*count, &member.gate.as_ref()?.labels)
        });
        self.note_stray(&pod);
        self.pods.see(&self.name, pod, rank, ledger, now);
    }

    pub(super) fn lose_pod(&mut self, uid: &str, ledger: &mut Ledger) {
        self.pods.lose(&self.name, uid, ledger);
    }

    pub(super) fn pod_replied(&mut self, uid: &str, result: &Result<(), CallError>, now: Millis) {
        self.pods.replied(uid, result, now);
    }

    pub(super) fn reported(&mut self, version: &str, result: Result<String, CallError>, now: Millis) {
        self.report.written(version, result, now);
    }

    pub(super) fn advance(&mut self, cluster: &mut Cluster, others: &Roster, turn: &mut Turn) {
        if self.spec.adopts && !self.adopt(cluster, turn) {
            return;
        }
        self.estimate_demands(cluster);
        if self.ending.is_none() {
            let lapse = self.lapse(&cluster.heartbeat, turn);
            if let Some(verdict) = self.reason_to_end(lapse) {
                self.fenced |= verdict.phase == Phase::Fenced;
                self.end(verdict);
            }
        }
        if self.job.uid.is_some() {
            self.stage = Stage::Started;
        }
        if self.ending.is_none() {
            if self.stage == Stage::Started {
                self.read_unwatched_job(turn);
                self.run(&cluster.heartbeat, turn);
            } else if let Err(Halt::Refuse(verdict)) = self.start(cluster, others, turn) {
                self.end(verdict);
            }
        }
        if self.ending.is_some() || self.stage == Stage::Started {
            self.plan = None;
        }
        if self.ending.is_some() {
            self.wind_down(turn);
            self.withdraw_request(turn);
        }
        self.standing = match &self.ending {
            Some(ending) if ending.settled => Standing::Over,
            Some(_) => Standing::Stopping,
            None if self.stage < Stage::Booked => Standing::Unplaced,
            None => Standing::Live,
        };
        self.keep_books(&mut cluster.ledger);
        match (self.presence, &self.ending) {
            (Presence::Deleted, _) => {}
            (_, Some(_)) => self.report_ending(turn),
            (_, None) => self.report_progress(&cluster.heartbeat, turn),
        }
    }

    fn unborn(&self, demand: &Demand) -> u64 {
        if self.inherited { 0 } else { u64::from(demand.count).saturating_sub(self.pods.born(&demand.name)) }
    }

    pub(super) fn expects_pods(&self) -> bool {
        self.standing == Standing::Live && self.demands.iter().any(|demand| self.unborn(demand) > 0)
    }

    pub(super) fn is_being_checked(&self) -> bool {
        self.stage == Stage::Checking && self.job.uid.is_none()
    }

    pub(super) fn is_reported_final(&self) -> bool {
        self.report.is_final()
    }

    /// Whether it is a part of a gang whose result is stored, so that a later attempt may have its job's name.
    pub(super) fn is_finished_part(&self) -> bool {
        self.spec.part.is_some() && self.report.is_final()
    }

    /// Whether nothing is left to do or to tell.
    pub(super) fn is_spent(&self) -> bool {
        self.presence == Presence::Deleted && self.standing == Standing::Over && !self.pods.can_run(false)
    }

    pub(super) fn pod_uids(&self) -> impl Iterator<Item = &String> {
        self.pods.uids()
    }

    /// In seconds, for as long as it has a bearing on how often to beat.
    pub(super) fn live_timeout(&self) -> Option<i64> {
        Some(self.spec.timeout_seconds).filter(|&seconds| seconds > 0 && self.standing != Standing::Over)
    }

    /// After this long, a delayed copy of the Assignment is refused for its beat.
    pub(super) fn remembered_for(&self) -> Millis {
        self.spec.timeout_seconds.saturating_mul(1000).max(MIN_REMEMBERED)
    }
}
