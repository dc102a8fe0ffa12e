//! One task for each watched kind, which turns changes into observations.

use fleetq_client::election::Term;
use fleetq_client::jobs::{Definitions, JobWatch};
use fleetq_client::{Api, Change, Client, Filter, Identity};
use fleetq_crds::fleet::{self, ASSIGNMENT_LABEL, BARE_POD_LABEL, ROLL_CALL, SHIM_HEARTBEAT};
use fleetq_crds::jobs::{JobKind, Profile};
use k8s_openapi::api::core::v1 as core;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::machine::Observation;
use crate::records::{AssignmentView, Job, JobKey, MetaView, NodeView, PodView, SliceView};

pub(super) enum Sighting {
    Change(Observation),
    /// One kind has been listed for the first time.
    Listed,
}

pub(super) struct Watches {
    pub(super) tasks: JoinSet<()>,
    sender: mpsc::Sender<Sighting>,
    term: Term,
}

impl Watches {
    /// They report nothing before `client`'s term has begun.
    pub(super) fn start(client: &Client, kinds: &[&'static dyn JobKind], sender: mpsc::Sender<Sighting>) -> Self {
        let mut watches = Self { tasks: JoinSet::new(), sender, term: client.term().clone() };
        let all = Filter::default;
        watches.follow(
            ("assignments", client.api::<fleet::Assignment>(None), all()),
            |view: AssignmentView| Observation::Assignment(Box::new(view.into())),
            |Identity { name, .. }| Observation::AssignmentDeleted { name },
        );
        let echoes = Filter::fields(format!("metadata.name!={SHIM_HEARTBEAT}"));
        watches.follow(
            ("heartbeats", client.api::<fleet::Heartbeat>(None), echoes),
            |fleet::Heartbeat { metadata, spec }| match spec.echo {
                Some(echo) => Observation::Echo { beat: spec.beat, echo },
                None if metadata.name.as_deref() == Some(ROLL_CALL) => Observation::RollCall,
                None => Observation::EchoDeleted { name: metadata.name.unwrap_or_default() },
            },
            |Identity { name, .. }| Observation::EchoDeleted { name },
        );
        watches.follow(
            ("capacityslices", client.api::<fleet::CapacitySlice>(None), all()),
            |view: SliceView| Observation::Slice(view.into()),
            |Identity { name, uid, .. }| Observation::SliceDeleted { name, uid },
        );
        watches.follow(
            ("nodes", client.api::<core::Node>(None), all()),
            |view: NodeView| Observation::Node(view.into()),
            |Identity { name, .. }| Observation::NodeDeleted { name },
        );
        watches.follow(
            ("pods", client.api::<core::Pod>(None), all()),
            |view: PodView| Observation::Pod(view.into()),
            |Identity { uid, .. }| Observation::PodDeleted { uid },
        );
        watches.follow(
            ("namespaces", client.api::<core::Namespace>(None), all()),
            |MetaView { metadata }| Observation::Namespace {
                terminating: metadata.is_deleting(),
                name: metadata.name,
                version: metadata.resource_version,
            },
            |Identity { name, .. }| Observation::NamespaceDeleted { name },
        );
        watches.follow(("limitranges", client.api::<core::LimitRange>(None), all()), Observation::LimitRange, |it| {
            Observation::LimitRangeDeleted { namespace: it.namespace.unwrap_or_default(), name: it.name }
        });
        watches.follow(
            ("resourcequotas", client.api::<core::ResourceQuota>(None), all()),
            |quota: core::ResourceQuota| Observation::Quota(quota.into()),
            |it| Observation::QuotaDeleted { namespace: it.namespace.unwrap_or_default(), name: it.name },
        );
        let definitions = Definitions::follow(client);
        for &kind in kinds {
            // The pods of other kinds have the first label too.
            let label = if kind.profile().form.is_pods() { BARE_POD_LABEL } else { ASSIGNMENT_LABEL };
            watches.follow_jobs(kind, JobWatch::new(client, kind, label, &definitions));
        }
        watches
    }

    fn follow_jobs(&mut self, kind: &'static dyn JobKind, mut watch: JobWatch) {
        let (sender, term, Profile { api_version, kind: name, .. }) =
            (self.sender.clone(), self.term.clone(), *kind.profile());
        let is_standby = term.is_awaited();
        self.tasks.spawn(async move {
            watch.objects.wait_for(term.begun(), is_standby).await;
            let (mut listed, mut is_served) = (false, false);
            loop {
                let sighting = match watch.next().await {
                    Change::Applied(job) => Some(Sighting::Change(Observation::Job(Box::new(Job::read(kind, &job))))),
                    Change::Deleted(gone) => {
                        let (api_version, kind) = (api_version.to_owned(), name.to_owned());
                        let key = JobKey {
                            namespace: gone.namespace.unwrap_or_default(),
                            name: gone.name,
                            api_version,
                            kind,
                        };
                        Some(Sighting::Change(Observation::JobDeleted { key, uid: gone.uid }))
                    }
                    Change::Listed => (!std::mem::replace(&mut listed, true)).then_some(Sighting::Listed),
                    Change::Undecodable(..) => None,
                    Change::Failed(error) => {
                        tracing::warn!(kind = name, %error, "a watch failed and will be tried again");
                        None
                    }
                };
                let was_served = std::mem::replace(&mut is_served, watch.objects.is_served());
                let news = (was_served != is_served)
                    .then(|| Observation::Kind { name: format!("{api_version}/{name}"), is_served });
                for sighting in news.map(Sighting::Change).into_iter().chain(sighting) {
                    if sender.send(sighting).await.is_err() {
                        return;
                    }
                }
            }
        });
    }

    fn follow<T: DeserializeOwned + Send + 'static>(
        &mut self,
        (kind, api, filter): (&'static str, Api, Filter),
        applied: impl Fn(T) -> Observation + Send + 'static,
        deleted: impl Fn(Identity) -> Observation + Send + 'static,
    ) {
        let (sender, mut watch) = (self.sender.clone(), api.watch(filter));
        if self.term.is_awaited() {
            watch.stand_by(self.term.begun());
        }
        self.tasks.spawn(async move {
            let mut listed = false;
            loop {
                let sighting = match watch.next().await {
                    Change::Applied(object) => Sighting::Change(applied(object)),
                    Change::Deleted(identity) => Sighting::Change(deleted(identity)),
                    Change::Listed if std::mem::replace(&mut listed, true) => continue,
                    Change::Listed => Sighting::Listed,
                    Change::Undecodable(object, problem) => {
                        tracing::warn!(kind, %object, problem, "ignoring an object that cannot be decoded");
                        continue;
                    }
                    Change::Failed(error) => {
                        tracing::warn!(kind, %error, "a watch failed and will be tried again");
                        continue;
                    }
                };
                if sender.send(sighting).await.is_err() {
                    return;
                }
            }
        });
    }
}
