//! Connections to workers. One task owns each, so a worker that hangs delays no other.
//!
//! ```text
//! Secret, file or ClusterProfile ─kubeconfig─▶ task ─client─▶ session ─events─▶ outlet ─▶ the manager
//! ```

mod confined_file;
mod fault;
mod kubeconfig;
mod outlet;
mod plugin;
mod profile;
mod pulse;
mod roll_call;
mod session;
mod task;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dashmap::{DashMap, Entry};
use fleetq_client::election::Term;
use fleetq_client::{Api, Client};
use fleetq_crds::fleet::{Assignment, CapacitySlice, HeartbeatSpec};
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use self::kubeconfig::Kubeconfigs;
use self::outlet::{Gate, Outlet};
pub use self::plugin::AccessProvider;
use self::task::Task;

/// Where a worker's kubeconfig is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// Under the key `kubeconfig` of this Secret, in the manager's namespace.
    Secret(String),
    /// In this file, which must be inside the kubeconfig folder. A relative path starts there.
    Path(String),
    /// To be made from this ClusterProfile, in the manager's namespace, and from what a plugin prints.
    ClusterProfile(String),
}

/// What a worker's task reports.
#[derive(Clone, Debug)]
pub enum WorkerEvent {
    /// Nothing of this worker can be trusted until the next `Listed`. Sent again only if the text changes.
    Unusable {
        reason: &'static str,
        message: String,
    },
    /// The events so far add up to all of the worker's Assignments and CapacitySlices, and changes will follow.
    /// Sent after the start, after an `Unusable`, and after a change of kubeconfig.
    Listed,
    /// A beat that the shim has just issued. The one found on connecting may be a dead shim's, and is not sent.
    Beat(HeartbeatSpec),
    /// Beats are overdue, but the API server answered a probe.
    Answered,
    /// A probe read a beat that the watch has not delivered. So the shim lives, and the watch may be stuck.
    Overheard,
    Assignment(Box<Assignment>),
    AssignmentDeleted {
        name: String,
    },
    Slice(Box<CapacitySlice>),
    SliceDeleted {
        name: String,
    },
}

/// The connections to all workers. Their tasks end when the last clone is dropped.
#[derive(Clone)]
pub struct Workers(Arc<Registry>);

struct Registry {
    workers: DashMap<Arc<str>, Worker>,
    places: Places,
    probe_period: Duration,
    term: Term,
    events: mpsc::Sender<(Arc<str>, WorkerEvent)>,
}

/// Where kubeconfigs may come from.
#[derive(Clone)]
struct Places {
    secrets: Api,
    profiles: Api,
    providers: Arc<[AccessProvider]>,
    namespace: Arc<str>,
    folder: Arc<Path>,
}

struct Worker {
    source: watch::Sender<Source>,
    gate: Arc<Gate>,
    /// Cancelled once the task is to report.
    standby: CancellationToken,
    _task: AbortOnDropHandle<()>,
}

impl Workers {
    /// Workers are written to only during `manager`'s term. No credential plugin is allowed.
    pub fn new(
        manager: Client,
        namespace: String,
        kubeconfig_dir: PathBuf,
        probe_period: Duration,
        events: mpsc::Sender<(Arc<str>, WorkerEvent)>,
    ) -> Self {
        Self::allowing(&[], manager, namespace, kubeconfig_dir, probe_period, events)
    }

    /// As [`Workers::new`], with the plugins that may be run for ClusterProfiles.
    #[expect(clippy::needless_pass_by_value, reason = "a constructor that is given everything it keeps")]
    pub fn allowing(
        providers: &[AccessProvider],
        manager: Client,
        namespace: String,
        kubeconfig_dir: PathBuf,
        probe_period: Duration,
        events: mpsc::Sender<(Arc<str>, WorkerEvent)>,
    ) -> Self {
        let places = Places {
            secrets: manager.api::<Secret>(Some(&namespace)),
            profiles: manager.api_of(&profile::resource(), Some(&namespace)),
            providers: providers.into(),
            namespace: namespace.into(),
            folder: kubeconfig_dir.into(),
        };
        Self(Arc::new(Registry { workers: DashMap::new(), places, probe_period, term: manager.term().clone(), events }))
    }

    /// Starts the worker's task, or points it at another source. The task stays the same, so it reports as deleted
    /// whatever it had reported and the new source lacks.
    pub fn ensure(&self, name: &str, source: Source) {
        self.point(name, source, CancellationToken::cancel);
    }

    /// For a standby: the task connects and keeps a cache, and reports nothing before [`Workers::ensure`].
    pub fn prepare(&self, name: &str, source: Source) {
        self.point(name, source, |_| {});
    }

    /// Ends the tasks that were prepared and never asked for.
    pub fn remove_prepared(&self) {
        self.0.workers.retain(|_, worker| worker.standby.is_cancelled());
    }

    fn point(&self, name: &str, source: Source, set_role: fn(&CancellationToken)) {
        match self.0.workers.entry(name.into()) {
            Entry::Occupied(known) => {
                known.get().source.send_if_modified(|current| std::mem::replace(current, source.clone()) != source);
                set_role(&known.get().standby);
            }
            Entry::Vacant(place) => {
                let ((source, sources), standby) = (watch::channel(source), CancellationToken::new());
                set_role(&standby);
                let outlet = Outlet::new(Arc::clone(place.key()), self.0.events.clone());
                let gate = outlet.gate();
                let task = Task::new(outlet, self.0.probe_period, self.0.term.clone(), standby.clone());
                let work = task.run(Kubeconfigs::new(self.0.places.clone(), sources));
                let task = tokio::spawn(work.instrument(tracing::info_span!(parent: None, "worker", cluster = name)));
                place.insert(Worker { source, gate, standby, _task: AbortOnDropHandle::new(task) });
            }
        }
    }

    /// Ends the worker's task. Once this returns, no further event of that task enters the channel.
    /// [`Workers::is_current`] tells those that were in it already.
    pub fn remove(&self, name: &str) {
        // Closed while the entry is locked, so that no successor can start before.
        self.0.workers.remove_if(name, |_, worker| {
            worker.gate.close();
            true
        });
    }

    /// Whether an event that came with this very `cluster` is from a task that has not been removed since.
    pub fn is_current(&self, cluster: &Arc<str>) -> bool {
        self.0.workers.get(cluster).is_some_and(|worker| Arc::ptr_eq(worker.key(), cluster))
    }

    /// None unless the worker's kubeconfig has passed screening. Ask anew for each call: it changes with that file.
    pub fn client(&self, name: &str) -> Option<Client> {
        self.0.workers.get(name)?.gate.client()
    }
}
