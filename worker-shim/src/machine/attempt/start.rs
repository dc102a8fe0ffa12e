//! The checks that an attempt must pass, and the creation of its job.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleetq_crds::fleet::NO_ROOM;
use serde_json::Value;

use super::job::{Name, Purpose};
use super::plan::{self, Plan};
use super::verdict::{
    CHECK_FAILED, EXCEEDS_PLACEMENT, EXCEEDS_QUOTA, INVALID_MANIFEST, JOB_REJECTED, NAME_TAKEN, NAMESPACE_TERMINATING,
    NOT_ALLOWED, POD_REJECTED, Verdict,
};
use super::{Attempt, Demand, Stage, Standing, quota};
use crate::machine::roster::Roster;
use crate::machine::turn::{Retry, Turn};
use crate::machine::{Answer, CallError, Cluster, Dependency, Fault, JobCall, Millis, Question};
use crate::records::Footprint;

const MAX_PROBE_FAILURES: u32 = 5;
/// A ResourceQuota counts a pod for a moment after it has ended.
const QUOTA_PATIENCE: Millis = 2_000;
/// Jobs were evicted for this one, and a ResourceQuota may count them until the garbage collector has removed them.
const QUOTA_PATIENCE_AFTER_HOLD: Millis = 15_000;

/// What an attempt has learnt so far in its checks.
#[derive(Debug, Default)]
pub(super) struct Inquiry {
    answers: BTreeMap<Question, Result<Answer, CallError>>,
    retry: Retry,
    over_quota_since: Option<Millis>,
    /// Since when it has waited for an earlier attempt, and for which.
    pub(super) blocked: Option<(Millis, String)>,
}

pub(super) enum Halt {
    Wait,
    Refuse(Verdict),
}

impl From<Verdict> for Halt {
    fn from(verdict: Verdict) -> Self {
        Self::Refuse(verdict)
    }
}

pub(super) fn check_failed(subject: &str, error: &str) -> Verdict {
    let mend = "check the shim's rights and this cluster's webhooks";
    Verdict::refused(CHECK_FAILED, format!("the shim could not check {subject}: {error}; {mend}"))
}

impl Attempt {
    pub(in crate::machine) fn answered(
        &mut self,
        question: &Question,
        result: &Result<Answer, CallError>,
        now: Millis,
    ) {
        let inquiry = &mut self.inquiry;
        let passing =
            result.as_ref().is_err_and(|e| matches!(e.fault, Fault::Deferred | Fault::Unknown | Fault::Conflict));
        if passing && inquiry.retry.failures < MAX_PROBE_FAILURES {
            if inquiry.retry.at <= now {
                inquiry.retry.fail(now);
            }
        } else if self.stage == Stage::Checking {
            inquiry.answers.insert(question.clone(), result.clone());
        }
    }

    pub(super) fn start(&mut self, cluster: &mut Cluster, others: &Roster, turn: &mut Turn) -> Result<(), Halt> {
        if let Some(objection) = cluster.allow_list.objection(&self.key) {
            return Err(Verdict::refused(NOT_ALLOWED, objection).into());
        }
        let plan = self.plan.clone().ok_or(Halt::Wait)??;
        if self.stage == Stage::Checking {
            self.check(&plan, cluster, others, turn)?;
            self.file_request(&plan, turn)?;
            self.stage = if self.is_on_hold() { Stage::Held } else { Stage::Booked };
            self.inquiry = Inquiry::default();
        }
        self.follow_autoscaler(turn)?;
        if matches!(self.job.name, Name::Doubtful(_)) {
            self.call_job(Purpose::Read, JobCall::Read, turn);
        } else if self.stage == Stage::Booked && !self.shows_hold() {
            self.call_job(Purpose::Create, JobCall::Create(plan.job.clone()), turn);
        }
        Ok(())
    }

    /// Runs from the top at every turn, so that what comes from caches is current when the last answer arrives.
    fn check(&mut self, plan: &Plan, cluster: &mut Cluster, others: &Roster, turn: &mut Turn) -> Result<(), Halt> {
        plan::check_placement(&self.spec.pod_sets)?;
        let mut placed = plan.pod_sets.iter().filter(|_| self.awaited_request().is_none());
        if let Some(excess) = placed.find_map(|set| plan::excess(&set.need, &self.spec.pod_sets)) {
            let message = format!("{}: {excess}; book all that the manifest asks for", self.key);
            return Err(Verdict::refused(EXCEEDS_PLACEMENT, message).into());
        }
        self.check_namespace(cluster, turn)?;
        self.check_name(cluster, others, turn)?;

        // Every question is asked before any answer is awaited.
        let found: Vec<_> =
            plan.dependencies.iter().map(|(kind, name)| self.require(*kind, name, cluster, turn)).collect();
        let admitted: Vec<_> = plan.pod_sets.iter().map(|set| self.dry_run(set, cluster, turn)).collect();
        self.check_runtime(plan, cluster, turn)?;
        found.into_iter().collect::<Result<(), _>>()?;
        self.demands = admitted.into_iter().collect::<Result<_, _>>()?;

        self.check_quota(cluster, others, turn)?;
        let is_leaving = |name: &str| others.get(name).is_some_and(|other| self.counts_on(other));
        let shortage =
            self.bookings().iter().find_map(|(node, booking)| cluster.ledger.shortage(node, &booking.held, is_leaving));
        shortage.map_or(Ok(()), |shortage| {
            Err(Verdict::refused(NO_ROOM, format!("{shortage}; {} needs other nodes, or must wait", self.key)).into())
        })
    }

    fn ask(
        &mut self,
        question: Question,
        cluster: &mut Cluster,
        turn: &mut Turn,
        pod: impl FnOnce() -> Option<Value>,
    ) -> Result<Result<Answer, CallError>, Halt> {
        if let Some(answer) = self.inquiry.answers.get(&question) {
            return Ok(answer.clone());
        }
        if !turn.reached(self.inquiry.retry.at) {
            return Err(Halt::Wait);
        }
        let answer = cluster.probes.ask(&question, &self.name, turn, pod).ok_or(Halt::Wait)?;
        self.inquiry.answers.insert(question, Ok(answer.clone()));
        Ok(Ok(answer))
    }

    fn require(&mut self, kind: Dependency, name: &str, cluster: &mut Cluster, turn: &mut Turn) -> Result<(), Halt> {
        let namespace = self.key.namespace.clone();
        let subject = match kind {
            Dependency::Namespace => format!("namespace {name}"),
            _ => format!("{kind:?} {namespace}/{name}"),
        };
        match self.ask(Question::Exists { kind, namespace, name: name.to_owned() }, cluster, turn, || None)? {
            Ok(Answer::Absent) => {
                let message = format!("{subject}, which {} needs, does not exist here; create it", self.key);
                Err(Verdict::refused(&format!("{kind:?}Missing"), message).into())
            }
            Ok(_) => Ok(()),
            Err(error) => Err(check_failed(&subject, &error.message).into()),
        }
    }

    /// Creating the job checks this too, but by then victims have been evicted, or nodes bought.
    fn check_runtime(&mut self, plan: &Plan, cluster: &mut Cluster, turn: &mut Turn) -> Result<(), Halt> {
        if !plan.has_runtime || !self.is_on_hold() {
            return Ok(());
        }
        let question = Question::Runtime { key: self.key.clone(), job: plan.job.clone() };
        self.ask(question, cluster, turn, || None)?.map(drop).map_err(|error| match error.fault {
            Fault::Rejected => Verdict::refused(JOB_REJECTED, error.message).into(),
            _ => check_failed(&format!("the runtime of {}", self.key), &error.message).into(),
        })
    }

    fn check_namespace(&mut self, cluster: &mut Cluster, turn: &mut Turn) -> Result<(), Halt> {
        let name = self.key.namespace.clone();
        match cluster.namespaces.get(&name).filter(|namespace| namespace.version.is_some()) {
            Some(namespace) if namespace.terminating => {
                let message = format!("namespace {name} is being deleted here; create it again once it is gone");
                Err(Verdict::refused(NAMESPACE_TERMINATING, message).into())
            }
            Some(_) => Ok(()),
            None => self.require(Dependency::Namespace, &name, cluster, turn),
        }
    }

    fn check_name(&mut self, cluster: &Cluster, others: &Roster, turn: &mut Turn) -> Result<(), Halt> {
        let taken = |holder: &str| {
            let message = format!("{} is in use here by Assignment {holder}; wait for it, or rename the job", self.key);
            Err(Verdict::refused(NAME_TAKEN, message).into())
        };
        let mut blocker = None;
        for other in others.attempts_of(&self.key) {
            match other.standing {
                Standing::Live if !self.follows(other) && !self.counts_on(other) => return taken(&other.name),
                Standing::Live | Standing::Stopping => blocker = Some(other.name.clone()),
                Standing::Unplaced | Standing::Over => {}
            }
        }
        if let Some(job) = cluster.jobs.get(&self.key).filter(|_| blocker.is_none()) {
            let holder = job.assignment.clone().unwrap_or_default();
            let is_abandoned = match others.get(&holder) {
                Some(other) if other.key != self.key => return taken(&holder),
                // The manager may keep a part's success until it has heard of the others, and start the gang again
                // meanwhile. The result is in the Assignment, so the job can go.
                Some(other) => other.is_finished_part() && self.follows(other),
                // No garbage collector removes the job of an Assignment that was deleted without its dependents.
                None => true,
            };
            if is_abandoned && !job.deleting && !self.is_on_hold() {
                self.call_job(Purpose::ClearName, JobCall::Delete { uid: job.uid.clone() }, turn);
            }
            blocker = Some(holder);
        }
        if blocker.is_some() && self.is_on_hold() {
            // The name is on its way to being free, and is waited for once the attempt is to run.
            return Ok(());
        }
        let since = self.inquiry.blocked.take().map_or(turn.now, |(since, _)| since);
        if let Some(blocker) = blocker {
            // Whatever was learnt before the wait will be stale after it.
            self.inquiry = Inquiry { blocked: Some((since, blocker)), ..Inquiry::default() };
            return Err(Halt::Wait);
        }
        // An attempt that is to run learns of a stranger from its create, which saves a read for every job.
        if self.job.name == Name::Contested || self.job.name == Name::Unread && self.is_on_hold() {
            self.call_job(Purpose::Read, JobCall::Read, turn);
            return Err(Halt::Wait);
        }
        Ok(())
    }

    /// Whether this is a later attempt of the same job, so that the manager's Stop for the other is on its way.
    fn follows(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.spec, &other.spec);
        ours.manager == theirs.manager && ours.job.uid == theirs.job.uid && ours.attempt > theirs.attempt
    }

    fn dry_run(&mut self, set: &plan::PodSetPlan, cluster: &mut Cluster, turn: &mut Turn) -> Result<Demand, Halt> {
        let (namespace, name) = (self.key.namespace.clone(), set.need.name.clone());
        let revision = cluster.namespaces.get(&namespace).map_or(0, |namespace| namespace.revision);
        let question = Question::DryRun { namespace, revision, template: set.template };
        let answer = match set.need.count {
            0 => Ok(Answer::Admitted(Arc::default())),
            _ => self.ask(question, cluster, turn, || Some(set.pod()))?,
        };
        let subject = format!("a pod of set {name} of {}", self.key);
        let footprint = match answer {
            Ok(Answer::Admitted(footprint)) => footprint,
            Err(error) if !quota::is_about_use(&error.message) => {
                let mend = if error.message.contains("no PriorityClass") {
                    "create that PriorityClass here, or name another"
                } else {
                    "change the pod template, or the namespace's LimitRange or policy here"
                };
                let message = format!("{subject} is not admitted here: {}; {mend}", error.message);
                return Err(Halt::Refuse(match error.fault {
                    Fault::Forbidden | Fault::Rejected => Verdict::refused(POD_REJECTED, message),
                    _ => check_failed(&subject, &error.message),
                }));
            }
            // Quota is the last step of admission, so the pod passed the others. It has a check of its own.
            _ => {
                let footprint = Footprint::of(&set.pod(), &cluster.namespaces.limit_ranges(&self.key.namespace));
                Arc::new(footprint.map_err(|error| Verdict::refused(INVALID_MANIFEST, format!("{subject}: {error}")))?)
            }
        };
        Ok(Demand { name, count: set.need.count, footprint })
    }

    fn check_quota(&mut self, cluster: &Cluster, others: &Roster, turn: &mut Turn) -> Result<(), Halt> {
        let mut quotas =
            cluster.namespaces.get(&self.key.namespace).into_iter().flat_map(|space| space.quotas.values());
        let Some(overrun) = quotas.find_map(|quota| quota::overrun(quota, self, others)) else {
            return Ok(());
        };
        let since = *self.inquiry.over_quota_since.get_or_insert(turn.now);
        let patience = if self.shows_hold() { QUOTA_PATIENCE_AFTER_HOLD } else { QUOTA_PATIENCE };
        if overrun.is_lasting || turn.now >= since + patience {
            return Err(Verdict::refused(EXCEEDS_QUOTA, overrun.message).into());
        }
        turn.reached(turn.now + QUOTA_PATIENCE / 8);
        Err(Halt::Wait)
    }
}
