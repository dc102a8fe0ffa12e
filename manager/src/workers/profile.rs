//! Makes a kubeconfig from a ClusterProfile and a credential plugin, and a new one before its credentials expire.
//!
//! A profile says where a cluster is, and picks one of the administrator's plugins by name. The result is screened like
//! any other kubeconfig.

use std::sync::Arc;
use std::time::Duration;

use fleetq_client::{Backoff, Change, Client, ConnectError, Filter, Options, Watch};
use fleetq_core::some_of;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::Places;
use super::fault::Fault;
use super::kubeconfig::{Kubeconfig, Reading};
use super::plugin::{self, AccessProvider};

/// The least and the most time between two runs of a plugin that gives nothing usable.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Credentials that claim to last longer are asked for again all the same.
const LONGEST_LIFE: Duration = Duration::from_hours(24);

const CLUSTER_FIELDS: [&str; 6] = [
    "server",
    "tls-server-name",
    "certificate-authority-data",
    "proxy-url",
    // Screening refuses these two.
    "certificate-authority",
    "insecure-skip-tls-verify",
];
/// The extension that a plugin gets as `spec.cluster.config`.
const PLUGIN_CONFIG: &str = "client.authentication.k8s.io/exec";
/// Extensions with this prefix ask for more arguments or variables.
const ADDITIONS: &str = "clusterprofiles.multicluster.x-k8s.io/exec/";

pub(super) fn resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("multicluster.x-k8s.io", "v1alpha1", "ClusterProfile"))
}

/// The entry of a profile that is used.
#[derive(Clone, PartialEq)]
struct Access {
    provider: AccessProvider,
    /// Where it is in the profile.
    field: String,
    cluster: Value,
}

/// A kubeconfig, and how long it is good for.
type Outcome = Result<(Kubeconfig, Option<Duration>), Fault>;

pub(super) struct ProfileReader {
    origin: String,
    providers: Arc<[AccessProvider]>,
    watch: Watch<Value>,
    /// Whether the API server has said anything of the profile, be it that there is none.
    heard: bool,
    access: Option<Access>,
    run: Option<AbortOnDropHandle<Outcome>>,
    next_run: Option<Instant>,
    /// When the credentials in use end.
    expiry: Option<Instant>,
    /// Why the last run failed, while the credentials from before it are still good.
    deferred: Option<Fault>,
    backoff: Backoff,
}

impl ProfileReader {
    pub(super) fn new(places: &Places, name: &str) -> Self {
        Self {
            origin: format!("ClusterProfile {name:?} in namespace {}", places.namespace),
            providers: Arc::clone(&places.providers),
            watch: places.profiles.watch(Filter::named(name)),
            heard: false,
            access: None,
            run: None,
            next_run: None,
            expiry: None,
            deferred: None,
            backoff: Backoff::new(FIRST_PAUSE, LONGEST_PAUSE),
        }
    }

    /// The worker has rejected the credentials, which may have been revoked or have had no stated end.
    pub(super) fn renew(&mut self) {
        if self.run.is_none() && self.next_run.is_none_or(|at| at > Instant::now() + LONGEST_PAUSE) {
            self.next_run = Some(Instant::now() + self.backoff.next_delay());
        }
    }

    /// Cancelling it loses nothing.
    pub(super) async fn next(&mut self) -> Reading {
        loop {
            let lapse = self.expiry.filter(|_| self.deferred.is_some());
            let reading = tokio::select! {
                biased;
                change = self.watch.next() => self.on_change(change).err().map(Err),
                Some(outcome) = async { Some(self.run.as_mut()?.await) } => {
                    self.on_outcome(outcome.unwrap_or_else(|_| Err(bad(&self.origin, "could not be read to its end"))))
                }
                () = sleep_until(self.next_run.unwrap_or_else(Instant::now)), if self.next_run.is_some() => {
                    self.start();
                    None
                }
                () = sleep_until(lapse.unwrap_or_else(Instant::now)), if lapse.is_some() => self.deferred.take().map(Err),
            };
            if let Some(reading) = reading {
                return reading;
            }
        }
    }

    fn on_change(&mut self, change: Change<Value>) -> Result<(), Fault> {
        const MISSING: &str = "does not exist; create it";
        let heard_before = self.heard;
        self.heard |= !matches!(change, Change::Failed(_));
        let fault = |problem| Err(bad(&self.origin, problem));
        let access = match change {
            Change::Applied(profile) => {
                choose(&profile, &self.providers).map_err(|problem| bad(&self.origin, &problem))
            }
            Change::Deleted(_) | Change::Undecodable(..) => fault(MISSING),
            Change::Listed if !heard_before => fault(MISSING),
            Change::Listed => return Ok(()),
            Change::Failed(error) if !heard_before && error.is_not_found() => {
                fault("cannot exist yet; install the CRD clusterprofiles.multicluster.x-k8s.io")
            }
            Change::Failed(error) if !heard_before && !error.is_transient() => {
                fault("cannot be read; let the manager list and watch ClusterProfiles in that namespace")
            }
            // Trouble with the manager's own API server is no reason to let go of a worker.
            Change::Failed(error) => {
                tracing::debug!(%error, "cannot follow {}", self.origin);
                return Ok(());
            }
        };
        // Its controller rewrites its conditions and properties all the time.
        if access.as_ref().ok() != self.access.as_ref() {
            (self.access, self.expiry, self.deferred) = (access.clone().ok(), None, None);
            self.backoff.reset();
            self.start();
        }
        access.map(drop)
    }

    fn start(&mut self) {
        let running = self.access.clone().map(|access| tokio::spawn(access.into_kubeconfig(self.origin.clone())));
        (self.run, self.next_run) = (running.map(AbortOnDropHandle::new), None);
    }

    fn on_outcome(&mut self, outcome: Outcome) -> Option<Reading> {
        let now = Instant::now();
        self.run = None;
        match outcome {
            Ok((kubeconfig, life)) => {
                let life = life.map(|life| life.min(LONGEST_LIFE));
                if self.deferred.is_some() {
                    self.backoff.reset();
                }
                self.next_run = life.map(|life| now + (life * 2 / 3).max(FIRST_PAUSE));
                (self.expiry, self.deferred) = (life.map(|life| now + life), None);
                Some(Ok(kubeconfig))
            }
            Err(fault) => {
                self.next_run = Some(now + self.backoff.next_delay());
                if self.expiry.is_none_or(|end| end <= now) {
                    return Some(Err(fault));
                }
                if self.deferred.as_ref() != Some(&fault) {
                    tracing::warn!("{}; the credentials in use have yet to expire", fault.message);
                }
                self.deferred = Some(fault);
                None
            }
        }
    }
}

fn bad(origin: &str, problem: &str) -> Fault {
    Fault::bad_profile(format!("{origin} {problem}"))
}

/// The first of the administrator's providers that the profile offers.
fn choose(profile: &Value, providers: &[AccessProvider]) -> Result<Access, String> {
    let offered = |provider: &AccessProvider| {
        ["accessProviders", "credentialProviders"].into_iter().find_map(|list| {
            let entries = profile["status"][list].as_array()?;
            let at = entries.iter().position(|entry| entry["name"] == provider.name)?;
            let (field, cluster) = (format!("status.{list}[{at}]"), entries[at]["cluster"].clone());
            Some(Access { provider: provider.clone(), field, cluster })
        })
    };
    providers.iter().find_map(offered).ok_or_else(|| {
        format!(
            "has no entry in status.accessProviders for a provider that multiKueue.clusterProfile allows; add one for: {}",
            some_of(providers.iter().map(|provider| &provider.name))
        )
    })
}

impl Access {
    async fn into_kubeconfig(self, origin: String) -> Outcome {
        let field = |name: &str| Some((name.to_owned(), self.cluster.get(name).filter(|value| *value != "")?.clone()));
        let mut cluster = Value::Object(CLUSTER_FIELDS.into_iter().filter_map(field).collect::<Map<_, _>>());
        // No credentials are fetched for a cluster that they would not be sent to.
        screen(&kubeconfig(&cluster, &json!({}))).await.map_err(|error| {
            let problem = match &error {
                ConnectError::Insecure(problem) | ConnectError::Malformed(problem) => {
                    problem.replace("clusters[0].", "")
                }
                other => other.to_string(),
            };
            bad(&origin, &format!("cannot be used: in {}, {problem}", self.field))
        })?;
        let (place, extensions) = (cluster.clone(), || self.cluster["extensions"].as_array().into_iter().flatten());
        if let Some(config) = extensions().find(|extension| extension["name"] == PLUGIN_CONFIG) {
            cluster["config"] = config["extension"].clone();
        }
        let asks_for_more =
            extensions().any(|extension| extension["name"].as_str().is_some_and(|name| name.starts_with(ADDITIONS)));
        let failed = |problem: &str| {
            let hint = if asks_for_more { ". Arguments and variables in a profile are never passed on" } else { "" };
            let plugin = format!("the plugin of provider {:?}", self.provider.name);
            bad(&origin, &format!("has no credentials: {plugin} {problem}; run it by hand to see why{hint}"))
        };
        let credential = self.provider.issue(&cluster, plugin::DEADLINE).await.map_err(|problem| failed(&problem))?;
        let bytes = kubeconfig(&place, &credential.user);
        screen(&bytes).await.map_err(|_| failed("printed a token, certificate or key that is malformed"))?;
        Ok((Kubeconfig { origin, bytes }, credential.life))
    }
}

fn kubeconfig(cluster: &Value, user: &Value) -> Vec<u8> {
    let whole = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "worker",
        "contexts": [{"name": "worker", "context": {"cluster": "worker", "user": "manager"}}],
        "clusters": [{"name": "worker", "cluster": cluster}],
        "users": [{"name": "manager", "user": user}],
    });
    whole.to_string().into_bytes()
}

/// Making a client sends nothing.
async fn screen(kubeconfig: &[u8]) -> Result<(), ConnectError> {
    Client::connect_screened(kubeconfig, Options::new("fleetq-manager")).await.map(drop)
}
