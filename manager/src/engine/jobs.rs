//! Passes the jobs that are queued to the core, each with what it depends on and under the name of its Workload.

use std::collections::{BTreeMap, HashMap, HashSet};

use fleetq_client::Change;
use fleetq_core::{Key, Mark, Name, Observation, Owner};
use fleetq_crds::jobs::{self, Form, JobKind};
use fleetq_crds::kueue::{Workload, short_workload_name};
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Engine;
use crate::records::jobs::{is_prebuilt, metadata};
use crate::records::{self, prebuilt, version};

/// What decides under which name a job is queued, if at all.
#[derive(Debug, Default)]
pub(super) struct Intake {
    /// By UID: the jobs whose keys do not follow from their names.
    keys: HashMap<String, Key>,
    /// By UID: the jobs that wait for a Workload to name them, or for their namespace to be selected.
    outside: HashMap<String, (&'static dyn JobKind, Box<str>)>,
    /// By their owners' UIDs: the Workloads of users' own kinds.
    owned: HashMap<String, Key>,
    /// The namespaces that `managedJobsNamespaceSelector` matches, if there is one.
    selected: HashSet<String>,
    /// The specs of training runtimes, by namespace, which is empty for a cluster's, and name.
    runtimes: HashMap<(String, String), Value>,
}

impl Intake {
    pub(super) fn key_of(&self, uid: &str) -> Option<&Key> {
        self.keys.get(uid)
    }
}

impl Engine {
    pub(super) fn on_job(&mut self, kind: &'static dyn JobKind, change: Change<Value>) {
        match change {
            Change::Applied(job) => self.job_seen(kind, job),
            Change::Deleted(job) => {
                self.job_left(kind, job.namespace.as_deref().unwrap_or_default(), &job.name, &job.uid);
            }
            Change::Undecodable(job, problem) => tracing::warn!(%job, problem, "skipping a job that cannot be decoded"),
            Change::Listed | Change::Failed(_) => {}
        }
    }

    pub(super) fn job_seen(&mut self, kind: &'static dyn JobKind, mut job: Value) {
        let [namespace, name, uid] = ["namespace", "name", "uid"].map(|field| metadata(&job, field).to_owned());
        if namespace == "kube-system" || namespace == self.own_namespace {
            return;
        }
        if !self.cluster.queues(kind, &job) {
            return self.job_left(kind, &namespace, &name, &uid);
        }
        job["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
        let usual = records::jobs::key(kind, &namespace, &name, &uid);
        let key = match jobs::prebuilt_workload(&job) {
            Some(workload) => Some(Key::new(namespace.as_str(), workload)),
            None if kind.profile().form == Form::External => {
                self.intake.owned.get(&uid).or(self.intake.keys.get(&uid)).cloned()
            }
            None => Some(self.shortened(&usual, &uid).unwrap_or_else(|| usual.clone())),
        };
        let Some(key) = key.filter(|key| self.may_enter(key, kind, &uid)) else {
            self.intake.outside.insert(uid, (kind, job.to_string().into()));
            return;
        };
        self.intake.outside.remove(&uid);
        let before = if key == usual {
            self.intake.keys.remove(&uid)
        } else {
            self.intake.keys.insert(uid.clone(), key.clone())
        };
        if key != usual && self.core.workload(&key).is_some_and(|it| matches!(it.owner, Owner::Unsupported(_))) {
            self.reread_workload(key.clone());
        }
        let before = before.unwrap_or(usual);
        if before != key && self.core.job(&before).is_some_and(|known| *known.id.uid == *uid) {
            self.job_gone(&before, uid.into());
        }
        // Each of our own writes comes twice: in its answer, and over the watch.
        let seen = version(Some(metadata(&job, "resourceVersion")));
        if self.core.job(&key).is_none_or(|known| known.version < seen) {
            self.observe_job(key, kind, job);
        }
    }

    /// The key of a job for which Kueue has made a Workload with a shortened name.
    fn shortened(&self, usual: &Key, uid: &str) -> Option<Key> {
        let short = Key::new(&*usual.namespace, short_workload_name(&usual.name)?);
        (self.store.workloads.contains_key(&short) || self.intake.key_of(uid) == Some(&short)).then_some(short)
    }

    /// A job that has a Workload stays, whatever becomes of its namespace's labels. A prebuilt one serves one job.
    fn may_enter(&self, key: &Key, kind: &dyn JobKind, uid: &str) -> bool {
        let is_selected =
            self.cluster.jobs.selects(&BTreeMap::new()).is_none() || self.intake.selected.contains(&*key.namespace);
        let is_taken =
            self.core.job(key).is_some_and(|known| *known.id.uid != *uid) && kind.profile().form != Form::PodGroup;
        (is_selected || self.store.workloads.contains_key(key) || self.store.jobs.contains_key(key)) && !is_taken
    }

    fn observe_job(&mut self, key: Key, kind: &'static dyn JobKind, mut job: Value) {
        let is_prebuilt = is_prebuilt(kind, &job);
        let workload = is_prebuilt.then(|| self.store.workload(&key)).flatten();
        if kind.profile().needs_context {
            let context = match kind.profile().form {
                Form::External => workload.as_ref().map(|workload| json!(workload.spec.pod_sets)),
                _ => self.runtime_of(kind, &job),
            };
            jobs::set_context(&mut job, context);
        }
        let (mut record, known) = (records::jobs::record(kind, &job, &self.classes), self.core.workload(&key));
        if is_prebuilt {
            prebuilt::follow(&mut record, (kind, &job), &key.name, workload.as_ref().zip(known.as_deref()));
        } else if let (true, Mark::Started(_), Some(known)) = (kind.profile().needs_context, record.mark, known) {
            // The operator has taken what it needs of the runtime, so a change there is no reason to stop.
            (record.outline.counts, record.problem) = (known.outline.counts.clone(), None);
        }
        self.store.jobs.insert(key.clone(), (kind, job.to_string().into()));
        self.observe(Observation::Job(key, Box::new(record)));
    }

    pub(super) fn runtime_of(&self, kind: &dyn JobKind, job: &Value) -> Option<Value> {
        let runtime = kind.runtime(job)?;
        let namespace = if runtime.is_namespaced { metadata(job, "namespace") } else { "" };
        self.intake.runtimes.get(&(namespace.to_owned(), runtime.name)).cloned()
    }

    /// It was deleted, or is not queued.
    fn job_left(&mut self, kind: &dyn JobKind, namespace: &str, name: &str, uid: &str) {
        self.intake.outside.remove(uid);
        let key = self.intake.keys.remove(uid).unwrap_or_else(|| records::jobs::key(kind, namespace, name, uid));
        if self.core.job(&key).is_some() || self.core.workload(&key).is_some() {
            self.job_gone(&key, uid.into());
        }
    }

    pub(super) fn job_gone(&mut self, key: &Key, uid: Name) {
        let was_known = self.core.job(key).is_some_and(|known| known.id.uid == uid);
        let stored = was_known.then(|| self.store.jobs.remove(key)).flatten();
        self.observe(Observation::JobGone(key.clone(), uid));
        if stored.is_some() && !self.intake.outside.is_empty() {
            self.review_outside(|job| jobs::prebuilt_workload(job) == Some(&key.name));
        }
    }

    /// The UID of the object of a user's own kind that controls it.
    pub(super) fn external_owner<'w>(&self, workload: &'w Workload) -> Option<&'w str> {
        let owner = workload.owner_references().iter().find(|owner| owner.controller == Some(true))?;
        self.cluster.jobs.is_external(&owner.api_version, &owner.kind).then_some(&owner.uid)
    }

    /// Takes a Workload's change, or its deletion, to the job whose record depends on it.
    pub(super) fn follow_workload(&mut self, key: &Key, workload: Option<&Workload>) {
        match workload.and_then(|workload| self.external_owner(workload)) {
            Some(uid) => _ = self.intake.owned.insert(uid.to_owned(), key.clone()),
            None if workload.is_none() => self.intake.owned.retain(|_, owned| owned != key),
            None => {}
        }
        for owner in workload.into_iter().flat_map(Workload::owner_references) {
            let unshortened = || {
                let kind = jobs::find(&owner.api_version, &owner.kind).filter(|_| key.name.len() == 63)?;
                Some(records::jobs::key(kind, &key.namespace, &owner.name, &owner.uid))
            };
            let old = self.intake.keys.get(&owner.uid).cloned().or_else(unshortened);
            let elsewhere = old.filter(|old| old != key).and_then(|old| self.store.job(&old));
            if let Some((kind, job)) = self.take_outside(&owner.uid).or(elsewhere) {
                self.job_seen(kind, job);
            }
        }
        let is_renamed = self.core.job(key).is_some_and(|job| self.intake.keys.contains_key(&*job.id.uid));
        if is_renamed || self.store.jobs.get(key).is_some_and(|(kind, _)| kind.profile().needs_context) {
            self.reread_job(key.clone());
        }
    }

    pub(super) fn on_namespace(&mut self, change: &Change<Value>) {
        match change {
            Change::Applied(namespace) => {
                let (name, labels) =
                    (metadata(namespace, "name"), BTreeMap::deserialize(&namespace["metadata"]["labels"]));
                match self.cluster.jobs.selects(&labels.unwrap_or_default()) {
                    Some(true) if self.intake.selected.insert(name.to_owned()) => {
                        self.review_outside(|job| metadata(job, "namespace") == name);
                    }
                    Some(false) => _ = self.intake.selected.remove(name),
                    _ => {}
                }
            }
            Change::Deleted(namespace) => _ = self.intake.selected.remove(&namespace.name),
            _ => {}
        }
    }

    pub(super) fn on_runtime(&mut self, change: Change<Value>) {
        match change {
            Change::Applied(mut runtime) => {
                let place = (metadata(&runtime, "namespace").to_owned(), metadata(&runtime, "name").to_owned());
                self.intake.runtimes.insert(place, runtime["spec"].take());
            }
            Change::Deleted(gone) => _ = self.intake.runtimes.remove(&(gone.namespace.unwrap_or_default(), gone.name)),
            _ => return,
        }
        self.reread_jobs_of(|kind| kind.profile().needs_context);
    }

    fn take_outside(&mut self, uid: &str) -> Option<(&'static dyn JobKind, Value)> {
        let (kind, text) = self.intake.outside.remove(uid)?;
        Some((kind, serde_json::from_str(&text).ok()?))
    }

    fn review_outside(&mut self, is_concerned: impl Fn(&Value) -> bool) {
        let all =
            self.intake.outside.values().filter_map(|(kind, text)| Some((*kind, serde_json::from_str(text).ok()?)));
        for (kind, job) in all.filter(|(_, job)| is_concerned(job)).collect::<Vec<(_, Value)>>() {
            self.job_seen(kind, job);
        }
    }

    /// Derives the jobs' records again, after a change of priority classes.
    pub(super) fn reread_jobs(&mut self) {
        self.reread_jobs_of(|_| true);
    }

    fn reread_jobs_of(&mut self, is_concerned: impl Fn(&dyn JobKind) -> bool) {
        let concerned = self.store.jobs.iter().filter(|(_, (kind, _))| is_concerned(*kind));
        for key in concerned.map(|(key, _)| key.clone()).collect::<Vec<Key>>() {
            self.reread_job(key);
        }
    }

    fn reread_job(&mut self, key: Key) {
        let unfinished = self.core.job(&key).is_some_and(|job| job.finish.is_none());
        if let Some((kind, job)) = unfinished.then(|| self.store.job(&key)).flatten() {
            self.observe_job(key, kind, job);
        }
    }
}
