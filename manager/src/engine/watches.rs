//! What the manager watches on its own cluster.

use fleetq_client::jobs::{Definitions, JobWatch, KindWatch};
use fleetq_client::{Api, Change, Client, Filter, Watch};
use fleetq_crds::fleet::{QueuePolicy, QuotaLease, WorkerPolicy};
use fleetq_crds::jobs::{self, Form, JobKind};
use fleetq_crds::kueue::{self, MANAGED_LABEL, QUEUE_LABEL};
use k8s_openapi::api::core::v1::{LimitRange, Namespace};
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use kube::core::ApiResource;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::config::jobs::JobRules;
use crate::records::Salvaged;

/// The kinds that administrators write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Namespace,
    LimitRange,
    RuntimeClass,
    PriorityClass,
    WorkloadPriorityClass,
    LocalQueue,
    ClusterQueue,
    Cohort,
    ResourceFlavor,
    Topology,
    AdmissionCheck,
    MultiKueueConfig,
    MultiKueueCluster,
    QueuePolicy,
    WorkerPolicy,
    ProvisioningRequestConfig,
    QuotaLease,
}

impl Kind {
    const ALL: [Self; 17] = [
        Self::Namespace,
        Self::LimitRange,
        Self::RuntimeClass,
        Self::PriorityClass,
        Self::WorkloadPriorityClass,
        Self::LocalQueue,
        Self::ClusterQueue,
        Self::Cohort,
        Self::ResourceFlavor,
        Self::Topology,
        Self::AdmissionCheck,
        Self::MultiKueueConfig,
        Self::MultiKueueCluster,
        Self::QueuePolicy,
        Self::WorkerPolicy,
        Self::ProvisioningRequestConfig,
        Self::QuotaLease,
    ];

    pub(crate) fn api(self, client: &Client, namespace: Option<&str>) -> Api {
        client.api_of(&self.resource(), namespace)
    }

    pub(crate) fn resource(self) -> ApiResource {
        match self {
            Self::Namespace => ApiResource::erase::<Namespace>(&()),
            Self::LimitRange => ApiResource::erase::<LimitRange>(&()),
            Self::RuntimeClass => ApiResource::erase::<RuntimeClass>(&()),
            Self::PriorityClass => ApiResource::erase::<PriorityClass>(&()),
            Self::WorkloadPriorityClass => ApiResource::erase::<kueue::WorkloadPriorityClass>(&()),
            Self::LocalQueue => ApiResource::erase::<kueue::LocalQueue>(&()),
            Self::ClusterQueue => ApiResource::erase::<kueue::ClusterQueue>(&()),
            Self::Cohort => ApiResource::erase::<kueue::Cohort>(&()),
            Self::ResourceFlavor => ApiResource::erase::<kueue::ResourceFlavor>(&()),
            Self::Topology => ApiResource::erase::<kueue::Topology>(&()),
            Self::AdmissionCheck => ApiResource::erase::<kueue::AdmissionCheck>(&()),
            Self::MultiKueueConfig => ApiResource::erase::<kueue::MultiKueueConfig>(&()),
            Self::MultiKueueCluster => ApiResource::erase::<kueue::MultiKueueCluster>(&()),
            Self::QueuePolicy => ApiResource::erase::<QueuePolicy>(&()),
            Self::WorkerPolicy => ApiResource::erase::<WorkerPolicy>(&()),
            Self::ProvisioningRequestConfig => ApiResource::erase::<kueue::ProvisioningRequestConfig>(&()),
            Self::QuotaLease => ApiResource::erase::<QuotaLease>(&()),
        }
    }
}

#[derive(Debug)]
pub(super) enum Input {
    Configuration(Kind, Change<Value>),
    Job(&'static dyn JobKind, Change<Value>),
    /// A ClusterTrainingRuntime or a TrainingRuntime.
    Runtime(Change<Value>),
    Workload(Change<Box<Salvaged>>),
    /// One more watch has listed its kind for the first time.
    Listed,
}

/// Jobs and Workloads are read only once the classes that their records depend on are known.
#[derive(Debug)]
pub(super) struct Watches {
    inputs: mpsc::Sender<Input>,
    pub(super) tasks: JoinSet<()>,
    listed: usize,
    is_standby: bool,
    classes_known: CancellationToken,
}

impl Watches {
    /// They report nothing before `client`'s term has begun.
    pub(super) fn start(client: &Client, rules: &JobRules, inputs: mpsc::Sender<Input>) -> Self {
        let (is_standby, known) = (client.term().is_awaited(), CancellationToken::new());
        let mut watches = Self { inputs, tasks: JoinSet::new(), listed: 0, is_standby, classes_known: known.clone() };
        for kind in Kind::ALL {
            let watch = kind.api(client, None).watch(Filter::default());
            let wrap = move |change| Input::Configuration(kind, change);
            watches.follow(format!("{kind:?}"), watch, client.term().begun(), wrap);
        }
        let (definitions, kinds) = (Definitions::follow(client), rules.kinds());
        for &kind in &kinds {
            let selector = match kind.profile().form {
                Form::Pod | Form::PodGroup => &format!("{MANAGED_LABEL}=true"),
                form if form == Form::External || rules.manages_all => "",
                _ => QUEUE_LABEL,
            };
            let watch = JobWatch::new(client, kind, selector, &definitions);
            watches.follow_optional(kind.resource().kind, watch, move |change| Input::Job(kind, change));
        }
        for resource in
            jobs::runtime_resources().into_iter().filter(|_| kinds.iter().any(|kind| kind.profile().needs_context))
        {
            let watch = JobWatch::of(KindWatch::new(client, &resource, Filter::default(), &definitions));
            watches.follow_optional(resource.kind, watch, Input::Runtime);
        }
        let watch = client.api::<kueue::Workload>(None).watch(Filter::default());
        watches.follow("Workload".to_owned(), watch, known.cancelled_owned(), Input::Workload);
        watches
    }

    /// Counts a first list, and says whether it was the last.
    pub(super) fn listed(&mut self) -> bool {
        self.listed += 1;
        if self.listed == Kind::ALL.len() {
            self.classes_known.cancel();
        }
        self.listed == self.tasks.len()
    }

    fn follow<T: DeserializeOwned + Send + 'static>(
        &mut self,
        kind: String,
        mut watch: Watch<T>,
        turn: impl Future<Output = ()> + Send + 'static,
        wrap: impl Fn(Change<T>) -> Input + Send + Sync + 'static,
    ) {
        let (inputs, is_standby) = (self.inputs.clone(), self.is_standby);
        self.tasks.spawn(async move {
            if is_standby {
                watch.stand_by(turn);
            } else {
                turn.await;
            }
            let mut relay =
                Relay { kind, inputs, has_listed: false, if_absent: "; apply the output of `fleetq-manager crds`" };
            while relay.pass_on(watch.next().await, &wrap).await {}
        });
    }

    /// For a kind that the cluster need not have.
    fn follow_optional(
        &mut self,
        kind: String,
        mut watch: JobWatch,
        wrap: impl Fn(Change<Value>) -> Input + Send + Sync + 'static,
    ) {
        let (inputs, is_standby, turn) = (self.inputs.clone(), self.is_standby, self.classes_known.clone());
        self.tasks.spawn(async move {
            watch.objects.wait_for(turn.cancelled_owned(), is_standby).await;
            let mut relay = Relay { kind, inputs, has_listed: false, if_absent: "" };
            while relay.pass_on(watch.next().await, &wrap).await {}
        });
    }
}

/// Takes one watch's changes to the engine.
struct Relay {
    kind: String,
    inputs: mpsc::Sender<Input>,
    has_listed: bool,
    /// The mend if the API server does not know the kind.
    if_absent: &'static str,
}

impl Relay {
    /// Says whether the engine still listens.
    async fn pass_on<T>(&mut self, change: Change<T>, wrap: &impl Fn(Change<T>) -> Input) -> bool {
        let input = match change {
            Change::Listed if std::mem::replace(&mut self.has_listed, true) => return true,
            Change::Listed => Input::Listed,
            Change::Failed(error) => {
                let mend = if error.is_not_found() { self.if_absent } else { "" };
                tracing::warn!(kind = self.kind, "cannot watch, and will try again: {error}{mend}");
                return true;
            }
            change => wrap(change),
        };
        self.inputs.send(input).await.is_ok()
    }
}
