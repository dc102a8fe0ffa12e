//! Everything that the caller may read about the queue.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail};
use fleetq_client::{Client, Filter};
use fleetq_core::PolicyRecord;
use fleetq_crds::{
    excerpt,
    fleet::{CLUSTER_ANNOTATION, PAUSED_ANNOTATION, QueuePolicy, QuotaLease},
    jobs::{self, Finish, Form, JobKind, pods::Groups},
    kueue::{
        ClusterQueue, JOB_UID_LABEL, LocalQueue, MultiKueueCluster, QUEUE_LABEL, ResourceFlavor, Workload,
        WorkloadPriorityClass,
    },
    selector,
};
use fleetq_manager::offline;
use k8s_openapi::{
    api::scheduling::v1::PriorityClass,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use kube::{Resource, ResourceExt, core::ApiResource};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

/// The objects behind one listing. A kind that the caller may not list is empty.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub(crate) workloads: Vec<Workload>,
    /// Whether the Workloads and LocalQueues are those of every namespace.
    pub(crate) is_complete: bool,
    pub(crate) local_queues: Vec<LocalQueue>,
    pub(crate) cluster_queues: BTreeMap<String, ClusterQueue>,
    pub(crate) flavors: BTreeMap<String, ResourceFlavor>,
    /// `None` if the caller may not list them.
    pub(crate) policies: Option<BTreeMap<String, PolicyRecord>>,
    /// The values of the priority classes in rising order, if the caller may list both kinds.
    pub(crate) rungs: Option<Vec<i32>>,
    /// `None` if the caller may not list them.
    pub(crate) leases: Option<Vec<QuotaLease>>,
    pub(crate) workers: BTreeMap<String, MultiKueueCluster>,
    /// By UID.
    pub(crate) jobs: BTreeMap<String, Job>,
    /// What could not be decoded.
    pub(crate) notes: Vec<String>,
}

/// What a job tells that its Workload does not.
#[derive(Debug, Default)]
pub(crate) struct Job {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) kind: &'static str,
    pub(crate) queue: String,
    pub(crate) is_paused: bool,
    pub(crate) cluster: Option<String>,
    pub(crate) created: Option<Timestamp>,
    pub(crate) started: Option<Timestamp>,
    pub(crate) has_ready_pods: bool,
    pub(crate) time_limit_seconds: Option<i64>,
    pub(crate) finish: Option<Finish>,
}

impl Snapshot {
    /// Reads what is needed to list `namespace`, or all namespaces. Only the right to list Workloads there is required.
    ///
    /// Other namespaces are read too if that is allowed, since their jobs stand in the same lines.
    pub async fn read(client: &Client, namespace: Option<&str>) -> anyhow::Result<Self> {
        Self::read_from(client, namespace, None).await
    }

    /// Without other namespaces, and so without positions in a ClusterQueue.
    pub(crate) async fn read_only(client: &Client, namespace: &str) -> anyhow::Result<Self> {
        Self::read_from(client, Some(namespace), Some(namespace)).await
    }

    async fn read_from(client: &Client, namespace: Option<&str>, widest: Option<&str>) -> anyhow::Result<Self> {
        if let Some(name) = namespace.filter(|name| !selector::is_object_name(name)) {
            bail!("{} is not a namespace's name: those have lower-case letters, digits and '-'", excerpt(name));
        }
        let mut reader = Reader { client, notes: Vec::new() };
        let (workloads, scope) = match (reader.list(widest).await?, namespace) {
            (Some(workloads), _) => (workloads, widest),
            (None, None) => bail!("you may not list Workloads in all namespaces: name yours with -n"),
            (None, Some(name)) => {
                let refusal =
                    || format!("you may not list Workloads in the namespace {name}: ask for that right, or use -n");
                (reader.list(namespace).await?.with_context(refusal)?, namespace)
            }
        };
        let local_queues = if scope.is_none() { reader.list(None).await? } else { None };
        let mut snapshot = Self { workloads, is_complete: local_queues.is_some(), ..Self::default() };
        if let Some(local_queues) = local_queues {
            snapshot.local_queues = local_queues;
            snapshot.cluster_queues = reader.by_name().await?;
            snapshot.flavors = reader.by_name().await?;
            let named = |policy: &QueuePolicy| (policy.name_any(), offline::policy(policy));
            snapshot.policies = reader.list(None).await?.map(|policies| policies.iter().map(named).collect());
            snapshot.rungs = reader.rungs().await?;
            snapshot.leases = reader.list(None).await?;
        }
        snapshot.workers = reader.by_name().await?;
        let listings = jobs::ALL.iter().map(|kind| reader.jobs(*kind, scope, namespace));
        snapshot.jobs = futures::future::try_join_all(listings).await?.into_iter().flatten().collect();
        snapshot.notes = reader.notes;
        Ok(snapshot)
    }

    pub(crate) fn policy(&self, cluster_queue: &str) -> PolicyRecord {
        let policies = self.policies.as_ref();
        policies.and_then(|all| all.get(cluster_queue).or(all.get("default"))).copied().unwrap_or_default()
    }

    /// The job that owns a Workload, and its UID.
    pub(crate) fn job_of(&self, workload: &Workload) -> Option<(&String, &Job)> {
        // A pod group's Workload is owned by its pods.
        let owners = workload.owner_references().iter().map(|owner| &owner.uid);
        owners.chain(workload.labels().get(JOB_UID_LABEL)).find_map(|uid| self.jobs.get_key_value(uid))
    }
}

impl Job {
    /// The job's UID, and the job.
    pub(crate) fn keyed(kind: &dyn JobKind, job: &Value) -> (String, Self) {
        let (metadata, status) = (&job["metadata"], &job["status"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let time = |value: &Value| Time::deserialize(value).ok().map(|time| time.0);
        let facts = Self {
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            kind: kind.profile().kind,
            queue: text(&metadata["labels"][QUEUE_LABEL]),
            is_paused: metadata["annotations"][PAUSED_ANNOTATION] == "true",
            cluster: metadata["annotations"][CLUSTER_ANNOTATION].as_str().map(str::to_owned),
            created: time(&metadata["creationTimestamp"]),
            started: time(&status["startTime"]),
            has_ready_pods: status["ready"]
                .as_i64()
                .map_or_else(|| kind.pods_ready(job) && kind.has_live_pods(job), |ready| ready > 0),
            time_limit_seconds: kind.time_limit_seconds(job),
            finish: kind.finish(job),
        };
        (text(&metadata["uid"]), facts)
    }
}

struct Reader<'a> {
    client: &'a Client,
    notes: Vec<String>,
}

impl Reader<'_> {
    /// The queued jobs of a kind in `scope`, or else in `namespace`. A kind that the cluster lacks has none.
    async fn jobs(
        &self,
        kind: &dyn JobKind,
        scope: Option<&str>,
        namespace: Option<&str>,
    ) -> anyhow::Result<Vec<(String, Job)>> {
        let (resource, queued) = (kind.resource(), Filter::labels(QUEUE_LABEL));
        let list = async |within| self.client.api_of(&resource, within).list::<Value>(&queued).await;
        let mut found = match list(scope).await {
            Err(error) if error.code() == Some(403) && scope != namespace => list(namespace).await,
            answer => answer,
        }
        .or_else(|error| match error.code() {
            Some(403 | 404) => Ok(Vec::new()),
            _ => bail!("cannot list {}: {error}", resource.plural),
        })?;
        found.retain(|job| jobs::is_queued(job, |api_version, kind| jobs::find(api_version, kind).is_some()));
        match kind.profile().form {
            Form::PodGroup => found = Groups::of(found),
            // The pods of a group that lacks some are shown one by one.
            Form::Pod => {
                let whole = Groups::of(found.clone());
                let members: Vec<&Value> =
                    whole.iter().filter_map(|group| group["spec"]["pods"].as_array()).flatten().collect();
                found.retain(|pod| members.iter().all(|member| member["metadata"]["uid"] != pod["metadata"]["uid"]));
            }
            _ => {}
        }
        Ok(found.iter().map(|job| Job::keyed(kind, job)).collect())
    }

    /// `None` if the caller may not list them.
    async fn raw(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> anyhow::Result<Option<Vec<Box<RawValue>>>> {
        match self.client.api_of(resource, namespace).list(filter).await {
            Ok(objects) => Ok(Some(objects)),
            Err(error) if error.code() == Some(403) => Ok(None),
            Err(error) if error.is_not_found() => {
                bail!(
                    "this cluster has no {} kind: point --context or --kubeconfig at the manager cluster",
                    resource.kind
                )
            }
            Err(error) => bail!("cannot list {}: {error}", resource.plural),
        }
    }

    async fn list<K>(&mut self, namespace: Option<&str>) -> anyhow::Result<Option<Vec<K>>>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let resource = ApiResource::erase::<K>(&());
        let objects = self.raw(&resource, namespace, &Filter::default()).await?;
        Ok(objects.map(|objects| objects.into_iter().filter_map(|raw| self.decode(&resource.kind, &raw)).collect()))
    }

    async fn by_name<K>(&mut self) -> anyhow::Result<BTreeMap<String, K>>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        Ok(self.list::<K>(None).await?.into_iter().flatten().map(|object| (object.name_any(), object)).collect())
    }

    async fn rungs(&mut self) -> anyhow::Result<Option<Vec<i32>>> {
        let Some(of_workloads) = self.list::<WorkloadPriorityClass>(None).await? else { return Ok(None) };
        let Some(of_pods) = self.list::<PriorityClass>(None).await? else { return Ok(None) };
        let values = of_workloads.iter().map(|class| class.value).chain(of_pods.iter().map(|class| class.value));
        Ok(Some(Vec::from_iter(values.collect::<BTreeSet<_>>())))
    }

    /// One bad object costs a note, not the listing.
    fn decode<T: DeserializeOwned>(&mut self, kind: &str, raw: &RawValue) -> Option<T> {
        #[derive(Default, Deserialize)]
        struct Named {
            metadata: ObjectMeta,
        }
        let note = |error| {
            let ObjectMeta { namespace, name, .. } =
                serde_json::from_str::<Named>(raw.get()).unwrap_or_default().metadata;
            let name = namespace.into_iter().chain(name).collect::<Vec<_>>().join("/");
            self.notes.push(format!("The {kind} {name} cannot be read and is left out: {error}"));
        };
        serde_json::from_str(raw.get()).map_err(note).ok()
    }
}
