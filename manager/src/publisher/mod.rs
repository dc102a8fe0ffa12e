//! Keeps the status and the finalizer of the administrators' objects as the core last reported them.
//! It writes only a difference, has one write for each object under way, and repairs what others overwrite.

mod events;
pub(crate) mod lease;
mod status;

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use fleetq_client::{Backoff, Client, Error};
use fleetq_core::{Key, Report, Time, Version};
use fleetq_crds::kueue::IN_USE_FINALIZER;
use serde_json::{Value, json};
use tokio::task::{JoinError, JoinSet};

use self::events::Witness;
pub(crate) use self::status::SHIM_SILENT;
use crate::engine::Kind;
use crate::merge::{difference, guarded};
use crate::records::jobs::metadata;
use crate::records::{Stamp, version};

/// Longer than the core takes to report on an edit. Without a report by then, the last one holds for the new spec too.
const TIME_TO_REPORT: Duration = Duration::from_millis(1500);

/// Names an object. The namespace is empty for one that has none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    pub(crate) kind: Kind,
    pub(crate) key: Key,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, self.key.to_string().trim_start_matches('/'))
    }
}

#[derive(Debug)]
pub(crate) struct Published(Subject, Step);

#[derive(Debug)]
enum Step {
    /// The version that the write was guarded by, and its answer.
    Written(Version, Result<Value, Error>),
    Waited,
}

pub(crate) struct Publisher {
    client: Client,
    shares_fairly: bool,
    objects: HashMap<Subject, Object>,
    tasks: JoinSet<Published>,
}

struct Object {
    /// Without its spec, unless it is a lease.
    stored: Value,
    unheeded: Vec<String>,
    report: Option<Report>,
    /// Until then, `report` may be about an earlier spec.
    doubtful_until: Time,
    busy: bool,
    backoff: Backoff,
}

impl Publisher {
    pub(crate) fn new(client: Client, shares_fairly: bool) -> Self {
        Self { client, shares_fairly, objects: HashMap::new(), tasks: JoinSet::new() }
    }

    pub(crate) async fn next(&mut self) -> Option<Result<Published, JoinError>> {
        self.tasks.join_next().await
    }

    pub(crate) fn on_object(&mut self, subject: Subject, stored: Option<Value>, unheeded: Vec<String>, now: Time) {
        let is_published = guards(subject.kind)
            || matches!(
                subject.kind,
                Kind::Cohort | Kind::LocalQueue | Kind::MultiKueueCluster | Kind::QueuePolicy | Kind::QuotaLease
            );
        let Some(stored) = stored.filter(|_| is_published) else {
            if let Some(witness) = self.witness(&subject) {
                announce(&self.client, &witness, None, now);
            }
            self.objects.remove(&subject);
            return;
        };
        let object = self.objects.entry(subject.clone()).or_insert_with(|| Object {
            stored: Value::Null,
            unheeded: Vec::new(),
            report: None,
            doubtful_until: now,
            busy: false,
            backoff: Backoff::new(Duration::from_millis(250), Duration::from_secs(30)),
        });
        object.unheeded = unheeded;
        object.accept(subject.kind, stored, now);
        self.publish(subject, now);
    }

    /// Each QuotaLease as it is stored, but for its annotations.
    pub(crate) fn leases(&self) -> impl Iterator<Item = Value> {
        let leases = self.objects.iter().filter(|(subject, _)| subject.kind == Kind::QuotaLease);
        leases.map(|(it, Object { stored, .. })| json!({"name": it.key.name, "spec": stored["spec"], "status": stored["status"]}))
    }

    pub(crate) fn on_report(&mut self, report: Report, now: Time) {
        let subject = status::subject(&report);
        if let Some(object) = self.objects.get_mut(&subject) {
            (object.report, object.doubtful_until) = (Some(report), now);
            self.publish(subject, now);
        }
    }

    pub(crate) fn on_published(&mut self, Published(subject, step): Published, now: Time) {
        let Some(object) = self.objects.get_mut(&subject) else { return };
        match step {
            Step::Waited => {}
            Step::Written(sent, Ok(stored)) if version_of(&stored) > sent => {
                object.backoff.reset();
                object.accept(subject.kind, stored, now);
            }
            // Also a write that changed nothing, which would otherwise be sent again at once.
            Step::Written(_, answer) => {
                if let Some(error) = answer.err().filter(|error| !error.is_conflict() && !error.is_not_found()) {
                    tracing::warn!(object = %subject, %error, "cannot update, and will try again");
                }
                let pause = object.backoff.next_delay();
                return self.wait(subject, pause);
            }
        }
        object.busy = false;
        self.publish(subject, now);
    }

    fn publish(&mut self, subject: Subject, now: Time) {
        let Some(object) = self.objects.get_mut(&subject).filter(|object| !object.busy) else { return };
        let finalizers = object.finalizers().filter(|_| guards(subject.kind));
        let Some(patch) = finalizers.or_else(|| object.status(subject.kind, self.shares_fairly, now)) else { return };
        object.busy = true;
        let is_status = patch.get("status").is_some();
        if is_status && now < object.doubtful_until {
            let pause = object.doubtful_until.since(now).min(Duration::from_millis(100));
            return self.wait(subject, pause);
        }
        let sent = version_of(&object.stored);
        let patch = guarded(patch, sent);
        let api =
            subject.kind.api(&self.client, Some(&*subject.key.namespace).filter(|namespace| !namespace.is_empty()));
        let (witness, client) = (self.witness(&subject), self.client.clone());
        self.tasks.spawn(async move {
            let name = &subject.key.name;
            let answer = if is_status { api.merge_status(name, &patch).await } else { api.merge(name, &patch).await };
            if let (Some(witness), Ok(after)) = (witness, &answer) {
                announce(&client, &witness, Some(after), now);
            }
            Published(subject, Step::Written(sent, answer))
        });
    }

    fn witness(&self, subject: &Subject) -> Option<Witness> {
        Witness::of(subject.kind, &self.objects.get(subject)?.stored, |cohort| {
            let cohort = self.objects.get(&Subject { kind: Kind::Cohort, key: Key::new("", cohort) })?;
            Some(metadata(&cohort.stored, "uid").to_owned())
        })
    }

    fn wait(&mut self, subject: Subject, pause: Duration) {
        self.tasks.spawn(async move {
            tokio::time::sleep(pause).await;
            Published(subject, Step::Waited)
        });
    }
}

fn announce(client: &Client, witness: &Witness, after: Option<&Value>, now: Time) {
    for announcement in witness.announcements(after, now) {
        tokio::spawn(announcement.send(client.clone()));
    }
}

/// Whether the kind has a finalizer that keeps an object while it is in use.
fn guards(kind: Kind) -> bool {
    matches!(kind, Kind::ClusterQueue | Kind::ResourceFlavor | Kind::AdmissionCheck | Kind::Topology)
}

fn version_of(object: &Value) -> Version {
    version(Some(metadata(object, "resourceVersion")))
}

impl Object {
    fn accept(&mut self, kind: Kind, mut stored: Value, now: Time) {
        if version_of(&stored) > version_of(&self.stored) {
            if stored["metadata"]["generation"] != self.stored["metadata"]["generation"] {
                self.doubtful_until = now + TIME_TO_REPORT;
            }
            stored["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
            self.stored = json!({"metadata": stored["metadata"].take(), "status": stored["status"].take()});
            if kind == Kind::QuotaLease {
                self.stored["spec"] = stored["spec"].take();
            }
        }
    }

    fn finalizers(&self) -> Option<Value> {
        let mut finalizers = self.stored["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        let deleting = !metadata(&self.stored, "deletionTimestamp").is_empty();
        match finalizers.iter().position(|finalizer| finalizer == IN_USE_FINALIZER) {
            None if !deleting => finalizers.push(json!(IN_USE_FINALIZER)),
            Some(ours) if self.report.as_ref().is_some_and(status::is_releasable) => _ = finalizers.remove(ours),
            _ => return None,
        }
        Some(json!({"metadata": {"finalizers": finalizers}}))
    }

    fn status(&self, kind: Kind, shares_fairly: bool, now: Time) -> Option<Value> {
        let stamp = Stamp { at: now, generation: self.stored["metadata"]["generation"].as_i64() };
        let stored = &self.stored["status"];
        let wanted = match (kind, &self.report) {
            (Kind::QueuePolicy, _) => status::of_policy(&self.unheeded, stored, stamp)?,
            // The core reports on cohorts only under fair sharing, and an earlier manager may have had that.
            (Kind::Cohort, _) if !shares_fairly => status::with_share(stored.as_object()?.clone().into(), None),
            (_, Some(Report::Lease { status, .. })) => lease::status(status, &self.stored, stamp),
            (_, report) => status::wanted(report.as_ref()?, &self.unheeded, stored, stamp)?,
        };
        Some(json!({"status": difference(stored, &wanted)?}))
    }
}
