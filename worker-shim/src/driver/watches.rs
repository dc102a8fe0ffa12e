//! One task for each watched kind, which turns changes into observations.

use fleetq_client::election::Term;
use fleetq_client::{Api, Change, Client, Filter, Identity};
use fleetq_crds::fleet::{self, ASSIGNMENT_LABEL, ROLL_CALL, SHIM_HEARTBEAT};
use fleetq_crds::jobs::JobKind;
use k8s_openapi::api::core::v1 as core;
use serde::de::DeserializeOwned;
use serde_json::Value;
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
        for &kind in kinds {
            let resource = kind.resource();
            watches.follow(
                (kind.framework(), client.api_of(&resource, None), Filter::labels(ASSIGNMENT_LABEL)),
                move |job: Value| Observation::Job(Box::new(Job::read(kind, &job))),
                move |Identity { namespace, name, uid }| {
                    let (api_version, kind) = (resource.api_version.clone(), resource.kind.clone());
                    let key = JobKey { namespace: namespace.unwrap_or_default(), name, api_version, kind };
                    Observation::JobDeleted { key, uid }
                },
            );
        }
        watches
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
