//! Keeps a workload that only waits in a third of the memory. Those of one shape differ in little but names, versions and
//! times, so they share the rest.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashSet;

use super::candidacy::Aside;
use super::entry::{Entry, EntryId, LocalPods};
use super::waiter::{Waiter, waiting_since};
use crate::admission::Seat;
use crate::queues::{Holding, Standing};
use crate::{Failover, JobRecord, JobRef, Key, Name, Outline, Owner, Stage, Time, Version, WorkloadRecord};

static BLANK: LazyLock<Name> = LazyLock::new(Name::default);

#[derive(Debug)]
pub(super) struct Folded {
    id: EntryId,
    key: Key,
    now: Time,
    wake_at: Option<Time>,
    pub(super) seat: Option<Seat>,
    templates_agreed: Option<(u64, u64)>,
    /// The job's, which is also the Workload's owner.
    job_name: Name,
    job: Stamp,
    edits: u64,
    workload: Stamp,
    checks_since: Time,
    pattern: Arc<Pattern>,
}

/// What a record has to itself.
#[derive(Debug)]
struct Stamp {
    uid: Name,
    version: Version,
    created: Time,
    templates: u64,
}

/// The rest of an entry. Its records are blank where [`Folded`] has the value.
#[derive(Debug, PartialEq)]
struct Pattern {
    job: Option<JobRecord>,
    workload: Option<WorkloadRecord>,
    absence_proven: bool,
    failover: Failover,
    has_namesake: bool,
    aside: Aside,
    holding: Holding,
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.holding.local_queue.hash(state);
        self.job.as_ref().map(|job| (&job.outline.local_queue, &job.outline.counts, job.deadline)).hash(state);
        let workload = self.workload.as_ref();
        workload.map(|it| (&it.outline.local_queue, &it.pod_sets, it.priority, it.time_limit)).hash(state);
        workload.and_then(|it| it.status.eviction.as_ref()).map(|eviction| eviction.at).hash(state);
    }
}

#[derive(Debug, Default)]
pub(super) struct Patterns(FxHashSet<Arc<Pattern>>);

impl Stamp {
    fn blank() -> Self {
        Self { uid: BLANK.clone(), version: 0, created: Time::default(), templates: 0 }
    }

    fn take(uid: &mut Name, version: &mut Version, created: &mut Time, outline: &mut Outline) -> Self {
        use std::mem::{replace, take};
        let (uid, templates) = (replace(uid, BLANK.clone()), take(&mut outline.templates));
        Self { uid, version: take(version), created: take(created), templates }
    }
}

impl Entry {
    /// Whether it has nothing but what a [`Folded`] keeps. No field is left out, so that a new one has to be judged.
    fn only_waits(&self) -> bool {
        let Self {
            id: _,
            key: _,
            now,
            wake_at: _,
            job,
            workload,
            attempts,
            graves,
            buried_meanwhile,
            doubt,
            absence_proven: _,
            failover: _,
            namesake,
            seat: _,
            aside: _,
            proposal,
            claimant,
            void,
            feud,
            holding: _,
            occupant,
            ready_since,
            creating_in,
            job_slot,
            workload_slot,
            mirrored,
            templates_agreed: _,
            local_pods,
            local_stop_by,
            unwritable,
            cannot_start,
            told,
        } = self;
        let waits = workload.as_ref().is_none_or(|workload| {
            let checks = &workload.status.checks;
            matches!(workload.status.stage, Stage::Waiting(_)) && checks.iter().all(|it| it.since == checks[0].since)
        });
        let is_one_job = job.as_ref().zip(self.owner()).is_none_or(|(job, owner)| job.id == *owner);
        (attempts.is_empty() && waits && graves.is_empty() && !buried_meanwhile && !doubt)
            && (job_slot.is_idle(*now) && workload_slot.is_idle(*now) && is_one_job)
            && (proposal.is_none() && claimant.is_none() && void.is_none() && feud.is_none() && occupant.is_none())
            && (ready_since.is_none() && creating_in.is_none() && mirrored.is_none() && local_stop_by.is_none())
            && (*local_pods == LocalPods::Unknown && unwritable.is_none() && cannot_start.is_none() && told.is_none())
            && namesake.as_ref().is_none_or(|(name, runs)| !runs && *name == self.job_name())
    }
}

impl Patterns {
    /// Gives the entry back unless it only waits.
    pub(super) fn fold(&mut self, entry: Box<Entry>) -> Result<Box<Folded>, Box<Entry>> {
        if !entry.only_waits() {
            return Err(entry);
        }
        let Entry { id, key, now, wake_at, seat, templates_agreed, absence_proven, failover, aside, holding, .. } =
            *entry;
        let (mut job, mut workload) = (entry.job.map(|job| *job), entry.workload.map(|workload| *workload));
        let (mut job_name, mut own_job, mut own_workload) = (BLANK.clone(), Stamp::blank(), Stamp::blank());
        let (mut edits, mut checks_since) = Default::default();
        if let Some(WorkloadRecord { uid, version, created, outline, owner, status, .. }) = &mut workload {
            own_workload = Stamp::take(uid, version, created, outline);
            for check in &mut status.checks {
                checks_since = std::mem::take(&mut check.since);
            }
            if let Owner::Job { job, .. } = owner {
                std::mem::swap(&mut job_name, &mut job.name);
                std::mem::swap(&mut own_job.uid, &mut job.uid);
            }
        }
        if let Some(JobRecord { id, version, created, outline, edits: digest, .. }) = &mut job {
            own_job = Stamp::take(&mut id.uid, version, created, outline);
            (job_name, edits) = (std::mem::replace(&mut id.name, BLANK.clone()), std::mem::take(digest));
        }
        let has_namesake = entry.namesake.is_some();
        let pattern = self.share(Pattern { job, workload, absence_proven, failover, has_namesake, aside, holding });
        let (job, workload) = (own_job, own_workload);
        Ok(Box::new(Folded {
            id,
            key,
            now,
            wake_at,
            seat,
            templates_agreed,
            job_name,
            job,
            edits,
            workload,
            checks_since,
            pattern,
        }))
    }

    fn share(&mut self, pattern: Pattern) -> Arc<Pattern> {
        self.0.get(&pattern).cloned().unwrap_or_else(|| {
            let new = Arc::new(pattern);
            self.0.insert(new.clone());
            new
        })
    }

    pub(super) fn unfold(&mut self, folded: &Folded) -> Box<Entry> {
        // The set holds one reference, and this entry the other.
        if Arc::strong_count(&folded.pattern) == 2 {
            self.0.remove(&folded.pattern);
        }
        folded.unfolded()
    }
}

impl Folded {
    pub(super) fn unfolded(&self) -> Box<Entry> {
        let Pattern { absence_proven, failover, has_namesake, aside, holding, .. } = &*self.pattern;
        let mut entry = Box::new(Entry {
            now: self.now,
            wake_at: self.wake_at,
            job: self.job().map(Box::new),
            workload: self.workload().map(Box::new),
            absence_proven: *absence_proven,
            failover: *failover,
            seat: self.seat,
            aside: aside.clone(),
            holding: holding.clone(),
            templates_agreed: self.templates_agreed,
            ..Entry::new(self.id, self.key.clone())
        });
        entry.namesake = has_namesake.then(|| (entry.job_name(), false));
        entry
    }

    fn named(&self, blank: &mut JobRef) {
        (blank.name, blank.uid) = (self.job_name.clone(), self.job.uid.clone());
    }

    pub(super) fn job(&self) -> Option<JobRecord> {
        let (mut job, own) = (self.pattern.job.clone()?, &self.job);
        self.named(&mut job.id);
        (job.version, job.created, job.outline.templates, job.edits) =
            (own.version, own.created, own.templates, self.edits);
        Some(job)
    }

    pub(super) fn workload(&self) -> Option<WorkloadRecord> {
        let (mut workload, own) = (self.pattern.workload.clone()?, &self.workload);
        (workload.uid, workload.version, workload.created) = (own.uid.clone(), own.version, own.created);
        workload.outline.templates = own.templates;
        workload.status.checks.iter_mut().for_each(|check| check.since = self.checks_since);
        if let Owner::Job { job, .. } = &mut workload.owner {
            self.named(job);
        }
        Some(workload)
    }

    pub(super) fn waiter(&self) -> Option<Waiter<'_>> {
        let Pattern { job, workload, aside, holding, .. } = &*self.pattern;
        let created =
            if job.as_ref().is_some_and(|job| !job.deleting) { self.job.created } else { self.workload.created };
        let since = waiting_since(created, workload.as_ref().map(|workload| &workload.status));
        let waiter = Waiter { key: &self.key, seat: self.seat, aside, is_served: false, since };
        (holding.standing == Standing::Pending).then_some(waiter)
    }

    pub(super) fn aside(&self) -> &Aside {
        &self.pattern.aside
    }
}
