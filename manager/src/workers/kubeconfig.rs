//! Follows a worker's kubeconfig, wherever its MultiKueueCluster says it is.

use std::sync::Arc;
use std::time::Duration;

use fleetq_client::{Change, Filter, Watch};
use k8s_openapi::ByteString;
use serde::Deserialize;
use tokio::sync::{Notify, watch};

use super::fault::Fault;
use super::profile::ProfileReader;
use super::{Places, Source, confined_file};

/// Files are polled, because a mounted Secret changes by a swap of links that file notifications do not follow.
const POLL_PERIOD: Duration = Duration::from_secs(1);

/// A kubeconfig that has not been screened. It has no `Debug`, so it cannot reach a log.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Kubeconfig {
    /// Names the Secret, the file or the ClusterProfile, for messages.
    pub(super) origin: String,
    pub(super) bytes: Vec<u8>,
}

pub(super) type Reading = Result<Kubeconfig, Fault>;

pub(super) struct Kubeconfigs {
    places: Places,
    sources: watch::Receiver<Source>,
    reader: Reader,
    last: Option<Reading>,
    rejections: Arc<Notify>,
}

enum Reader {
    Secret(Box<SecretReader>),
    File { location: Arc<str>, polled: bool },
    Profile(Box<ProfileReader>),
    NoProviders { told: bool },
}

/// Watches one Secret by name, so that the manager is sent no other.
struct SecretReader {
    origin: String,
    watch: Watch<KubeconfigSecret>,
    /// Whether the API server has said anything of the Secret, be it that there is none.
    heard: bool,
}

#[derive(Deserialize)]
struct KubeconfigSecret {
    data: Option<SecretData>,
}

#[derive(Deserialize)]
struct SecretData {
    kubeconfig: Option<ByteString>,
}

impl Kubeconfigs {
    pub(super) fn new(places: Places, mut sources: watch::Receiver<Source>) -> Self {
        let reader = Reader::new(&places, &sources.borrow_and_update());
        Self { places, sources, reader, last: None, rejections: Arc::default() }
    }

    /// To be notified whenever the worker rejects the credentials.
    pub(super) fn rejections(&self) -> Arc<Notify> {
        Arc::clone(&self.rejections)
    }

    /// The first reading, and after that each one that differs from the one before.
    pub(super) async fn next(&mut self) -> Reading {
        loop {
            let is_renewable = matches!(self.reader, Reader::Profile(_));
            tokio::select! {
                biased;
                Ok(()) = self.sources.changed() => {
                    self.reader = Reader::new(&self.places, &self.sources.borrow_and_update());
                }
                () = self.rejections.notified(), if is_renewable => {
                    if let Reader::Profile(profile) = &mut self.reader {
                        profile.renew();
                    }
                }
                reading = self.reader.next(&self.places) => {
                    if self.last.as_ref() != Some(&reading) {
                        return self.last.insert(reading).clone();
                    }
                }
            }
        }
    }
}

impl Reader {
    fn new(places: &Places, source: &Source) -> Self {
        match source {
            Source::Secret(name) => Self::Secret(Box::new(SecretReader {
                origin: format!("Secret {name:?} in namespace {}", places.namespace),
                watch: places.secrets.watch(Filter::named(name)),
                heard: false,
            })),
            Source::Path(location) => Self::File { location: location.as_str().into(), polled: false },
            Source::ClusterProfile(_) if places.providers.is_empty() => Self::NoProviders { told: false },
            Source::ClusterProfile(name) => Self::Profile(Box::new(ProfileReader::new(places, name))),
        }
    }

    async fn next(&mut self, places: &Places) -> Reading {
        match self {
            Self::Secret(secret) => secret.next().await,
            Self::File { location, polled } => {
                if std::mem::replace(polled, true) {
                    tokio::time::sleep(POLL_PERIOD).await;
                }
                let origin = format!("file {location:?}");
                let (folder, location) = (Arc::clone(&places.folder), Arc::clone(location));
                match tokio::task::spawn_blocking(move || confined_file::read(&folder, &location)).await {
                    Ok(Ok(bytes)) => Ok(Kubeconfig { origin, bytes }),
                    Ok(Err(refusal)) => Err(refusal.into_fault(&origin, &places.folder)),
                    Err(_) => Err(Fault::bad_kubeconfig(format!("{origin}: reading it was cut short"))),
                }
            }
            Self::Profile(profile) => profile.next().await,
            Self::NoProviders { told } => {
                if std::mem::replace(told, true) {
                    std::future::pending::<()>().await;
                }
                Err(Fault::no_providers())
            }
        }
    }
}

impl SecretReader {
    async fn next(&mut self) -> Reading {
        const MISSING: &str = "does not exist; create it, with the worker's kubeconfig under the key `kubeconfig`";
        let problem = loop {
            let change = self.watch.next().await;
            let heard_before = self.heard;
            self.heard |= !matches!(change, Change::Failed(_));
            match change {
                Change::Applied(secret) => match secret.data.and_then(|data| data.kubeconfig) {
                    Some(ByteString(bytes)) => return Ok(Kubeconfig { origin: self.origin.clone(), bytes }),
                    None => break "has no key `kubeconfig`; put the worker's kubeconfig under that key",
                },
                Change::Undecodable(..) => break "cannot be decoded; create it anew",
                Change::Deleted(_) => break MISSING,
                Change::Listed if !heard_before => break MISSING,
                Change::Listed => {}
                Change::Failed(error) if !heard_before && !error.is_transient() => {
                    break "cannot be read; let the manager list and watch Secrets in that namespace";
                }
                // Trouble with the manager's own API server is no reason to let go of a worker.
                Change::Failed(error) => tracing::warn!(%error, "cannot follow {}", self.origin),
            }
        };
        Err(Fault::bad_kubeconfig(format!("{} {problem}", self.origin)))
    }
}
