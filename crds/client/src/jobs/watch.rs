//! Following a kind whose CRD may be installed and removed at any time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use fleetq_crds::jobs::pods::{GroupChange, Groups};
use fleetq_crds::jobs::{Form, JobKind};
use fleetq_crds::kueue::POD_GROUP_KEY;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::ApiResource;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::text;
use crate::{Api, Change, Client, Filter, Identity, Watch};

/// The names of a cluster's CRDs. One watch on their metadata spares a request for each kind that is absent.
#[derive(Clone, Debug)]
pub struct Definitions {
    /// `None` until the first list has ended, well or not.
    names: watch::Receiver<Option<BTreeSet<String>>>,
    _following: Arc<AbortOnDropHandle<()>>,
}

impl Definitions {
    pub fn follow(client: &Client) -> Self {
        let (sender, names) = watch::channel(None);
        let mut changes =
            client.api::<CustomResourceDefinition>(None).metadata_only().watch::<Value>(Filter::default());
        let following = tokio::spawn(async move {
            let (mut known, mut has_warned) = (BTreeSet::new(), false);
            loop {
                let mut is_whole = sender.borrow().is_some();
                match changes.next().await {
                    Change::Applied(definition) => _ = known.insert(text(&definition, "name").to_owned()),
                    Change::Deleted(definition) => _ = known.remove(&definition.name),
                    Change::Listed => is_whole = true,
                    Change::Failed(error) if !error.is_transient() => {
                        if !std::mem::replace(&mut has_warned, true) {
                            tracing::warn!(
                                "no custom kind of job is known until CRDs can be listed and watched: {error}"
                            );
                        }
                        is_whole = true;
                    }
                    Change::Failed(_) | Change::Undecodable(..) => {}
                }
                if is_whole && sender.borrow().as_ref() != Some(&known) {
                    sender.send_replace(Some(known.clone()));
                }
            }
        });
        Self { names, _following: Arc::new(AbortOnDropHandle::new(following)) }
    }

    async fn wait_until(&mut self, name: &str, is_wanted: impl Fn(bool) -> bool) -> bool {
        let holds =
            |names: &Option<BTreeSet<String>>| names.as_ref().is_some_and(|names| is_wanted(names.contains(name)));
        let has =
            |names: watch::Ref<'_, Option<BTreeSet<String>>>| names.as_ref().is_some_and(|names| names.contains(name));
        self.names.wait_for(holds).await.is_ok_and(has)
    }
}

/// A [`Watch`] for which a kind without its CRD has no objects. A custom kind that cannot be listed counts as listed,
/// so that it holds up no other.
#[derive(Debug)]
pub struct KindWatch {
    api: Api,
    filter: Filter,
    /// With the name of the CRD. Absent for a built-in kind.
    definitions: Option<(Definitions, String)>,
    watch: Option<Watch<Value>>,
    /// By UID. The CRD may go before its watch has told of the last deletions.
    known: BTreeMap<String, Identity>,
    ready: VecDeque<Change<Value>>,
    has_listed: bool,
    is_served: bool,
}

impl KindWatch {
    pub fn new(client: &Client, resource: &ApiResource, filter: Filter, definitions: &Definitions) -> Self {
        let api = client.api_of(resource, None);
        // The API server demands a dot in a CRD's group, and no built-in kind of job has one.
        let name = resource.group.contains('.').then(|| format!("{}.{}", resource.plural, resource.group));
        Self {
            watch: name.is_none().then(|| api.watch(filter.clone())),
            definitions: name.map(|name| (definitions.clone(), name)),
            api,
            filter,
            known: BTreeMap::new(),
            ready: VecDeque::new(),
            has_listed: false,
            is_served: false,
        }
    }

    /// Whether its CRD exists and it has been listed. It changes only with a `Listed` or a `Failed`.
    pub fn is_served(&self) -> bool {
        self.is_served
    }

    /// Waits for `turn`. With `keep_warm`, a built-in kind keeps a cache meanwhile, as [`Watch::stand_by`] does.
    pub async fn wait_for(&mut self, turn: impl Future<Output = ()> + Send + 'static, keep_warm: bool) {
        match &mut self.watch {
            Some(watch) if keep_warm => watch.stand_by(turn),
            _ => turn.await,
        }
    }

    pub async fn next(&mut self) -> Change<Value> {
        loop {
            if let Some(change) = self.ready.pop_front() {
                return change;
            }
            match (&mut self.watch, &mut self.definitions) {
                (Some(watch), None) => {
                    let change = watch.next().await;
                    self.is_served |= change == Change::Listed;
                    return change;
                }
                (Some(watch), Some((definitions, name))) => tokio::select! {
                    change = watch.next() => self.note(change),
                    _ = definitions.wait_until(name, |exists| !exists) => self.forget(),
                },
                (None, Some((definitions, name))) => {
                    let must_tell = !self.has_listed;
                    if definitions.wait_until(name, |exists| exists || must_tell).await {
                        self.watch = Some(self.api.watch(self.filter.clone()));
                    } else {
                        self.forget();
                    }
                }
                (None, None) => std::future::pending().await,
            }
        }
    }

    fn note(&mut self, change: Change<Value>) {
        let mut counts_as_listed = false;
        match &change {
            Change::Applied(object) => {
                let [namespace, name, uid] = ["namespace", "name", "uid"].map(|field| text(object, field).to_owned());
                self.known.insert(
                    uid.clone(),
                    Identity { namespace: Some(namespace).filter(|it| !it.is_empty()), name, uid },
                );
            }
            Change::Deleted(object) => _ = self.known.remove(&object.uid),
            Change::Listed => (self.has_listed, self.is_served) = (true, true),
            Change::Failed(error) => {
                // The watch lists again after this, which shows when the kind is back.
                self.is_served &= !error.is_not_found();
                counts_as_listed = !std::mem::replace(&mut self.has_listed, true);
            }
            Change::Undecodable(..) => {}
        }
        self.ready.push_back(change);
        self.ready.extend(counts_as_listed.then_some(Change::Listed));
    }

    fn forget(&mut self) {
        (self.watch, self.has_listed, self.is_served) = (None, true, false);
        self.ready.extend(std::mem::take(&mut self.known).into_values().map(Change::Deleted));
        self.ready.push_back(Change::Listed);
    }
}

/// Follows the jobs of one kind.
#[derive(Debug)]
pub struct JobWatch {
    pub objects: KindWatch,
    groups: Option<Groups>,
    ready: VecDeque<GroupChange>,
}

impl JobWatch {
    /// `selector` is a label selector, which for pods must not be empty.
    pub fn new(client: &Client, kind: &dyn JobKind, selector: &str, definitions: &Definitions) -> Self {
        let form = kind.profile().form;
        let filter = match form {
            Form::Pod => Filter::labels(format!("{selector},!{POD_GROUP_KEY}")),
            Form::PodGroup => Filter::labels(format!("{selector},{POD_GROUP_KEY}")),
            _ if selector.is_empty() => Filter::default(),
            _ => Filter::labels(selector),
        };
        let objects = KindWatch::new(client, &kind.resource(), filter, definitions);
        Self { objects, groups: (form == Form::PodGroup).then(Groups::default), ready: VecDeque::new() }
    }

    /// For another kind that is followed in the same way.
    pub fn of(objects: KindWatch) -> Self {
        Self { objects, groups: None, ready: VecDeque::new() }
    }

    pub async fn next(&mut self) -> Change<Value> {
        loop {
            match self.ready.pop_front() {
                Some(GroupChange::Applied(group)) => return Change::Applied(group),
                Some(GroupChange::Deleted { namespace, name, uid }) => {
                    return Change::Deleted(Identity { namespace: Some(namespace), name, uid });
                }
                None => {}
            }
            match (self.objects.next().await, &mut self.groups) {
                (Change::Applied(pod), Some(groups)) => self.ready.extend(groups.insert(pod)),
                (Change::Deleted(pod), Some(groups)) => self.ready.extend(groups.remove(&pod.uid)),
                (change, _) => return change,
            }
        }
    }
}
