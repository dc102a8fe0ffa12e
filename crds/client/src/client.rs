//! A connection to one cluster.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::Response;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use kube::core::{ApiResource, Resource};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::address::Collection;
use crate::election::Term;
use crate::error::{Cause, Error};
use crate::kubeconfig::{self, ConnectError, Target};
use crate::transport::{Call, Transport};
use crate::{Api, Remarks};

/// The most bytes of one answer or one watch event. etcd stores no object above 1.5 MiB, and lists are paged to fit.
pub(crate) const MAX_ANSWER_BYTES: usize = 16 << 20;

/// How a [`Client`] presents and limits itself.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Owns the fields that this client writes. Also its user agent.
    pub field_manager: &'static str,
    /// The most calls under way at once. Watches and [`Client::urgent`] calls do not count.
    pub max_in_flight: usize,
    /// How long a call may take. It may wait as long again for its turn under `max_in_flight`.
    pub deadline: Duration,
}

impl Options {
    pub fn new(field_manager: &'static str) -> Self {
        Self { field_manager, max_in_flight: 32, deadline: Duration::from_secs(15) }
    }
}

/// A connection to one cluster, cheap to clone. Making one sends nothing: it dials when it is first used.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    capped: bool,
    deadline: Duration,
    term: Term,
    remarks: Option<Remarks>,
}

struct Shared {
    transport: Arc<Transport>,
    turns: Semaphore,
    field_manager: &'static str,
    default_namespace: String,
    server: Server,
}

/// What another kubeconfig for the same cluster needs.
#[derive(Clone, Debug)]
pub struct Server {
    pub url: String,
    /// The certificates that vouch for it, as DER. With none, the system's do.
    pub authorities: Vec<Vec<u8>>,
    pub tls_name: Option<String>,
}

impl Client {
    /// For a server process: the operator's kubeconfig, or else the pod's service account. It follows changes to
    /// their files.
    pub async fn connect(kubeconfig: Option<&Path>, options: Options) -> Result<Self, ConnectError> {
        let path = kubeconfig.map(Path::to_owned);
        let connecting = Self::build(move || kubeconfig::for_server(path.as_deref()), options);
        // Nobody is there to notice an exec plugin that hangs.
        tokio::time::timeout(Duration::from_mins(1), connecting).await.map_err(|_| {
            ConnectError::Credentials("they did not load within a minute; check the kubeconfig's exec plugin".into())
        })?
    }

    /// For a person at a terminal: the given file, or `$KUBECONFIG`, or `~/.kube/config`.
    pub async fn connect_as_kubectl(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
        options: Options,
    ) -> Result<Self, ConnectError> {
        let (path, context) = (kubeconfig.map(Path::to_owned), context.map(str::to_owned));
        Self::build(move || kubeconfig::for_person(path.as_deref(), context.clone()), options).await
    }

    /// For a kubeconfig that must not be able to run a program, read a file or reach a server without verified TLS.
    pub async fn connect_screened(kubeconfig: &[u8], options: Options) -> Result<Self, ConnectError> {
        let bytes = kubeconfig.to_vec();
        Self::build(move || kubeconfig::screened(&bytes), options).await
    }

    /// For a server that is no API server, and that asks for no credentials.
    pub async fn connect_anonymously(url: http::Uri, options: Options) -> Result<Self, ConnectError> {
        Self::build(
            move || Ok(Target { config: kube::Config::new(url.clone()), proxy_url: None, files: Vec::new() }),
            options,
        )
        .await
    }

    /// Loading reads files, parses YAML and may run an exec plugin, so it stays off the async threads.
    async fn build(
        load: impl Fn() -> Result<Target, ConnectError> + Send + 'static,
        options: Options,
    ) -> Result<Self, ConnectError> {
        let building = tokio::task::spawn_blocking(move || {
            let target = load()?;
            Ok::<_, ConnectError>(Shared {
                server: Server {
                    url: target.config.cluster_url.to_string(),
                    authorities: target.config.root_cert.clone().unwrap_or_default(),
                    tls_name: target.config.tls_server_name.clone(),
                },
                default_namespace: target.config.default_namespace.clone(),
                transport: Transport::new(target, Box::new(load), options.field_manager)?,
                turns: Semaphore::new(options.max_in_flight.clamp(1, Semaphore::MAX_PERMITS)),
                field_manager: options.field_manager,
            })
        });
        let shared = building.await.map_err(|_| ConnectError::Credentials("loading them was cut short".into()))??;
        Ok(Self {
            shared: Arc::new(shared),
            capped: true,
            deadline: options.deadline,
            term: Term::endless(),
            remarks: None,
        })
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        &self.shared.default_namespace
    }

    pub fn server(&self) -> &Server {
        &self.shared.server
    }

    /// The same client outside the in-flight cap, for the few calls that must not wait behind a burst.
    pub fn urgent(&self) -> Self {
        Self { capped: false, ..self.clone() }
    }

    /// The same client with another deadline for its calls.
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// The same client, which sends a write only while `term` holds. That is checked last of all, after any wait for
    /// a turn or a connection. A write that is held back fails with a transient error.
    pub fn during(&self, term: Term) -> Self {
        Self { term, ..self.clone() }
    }

    /// The same client, which leaves the server's warnings in `remarks`, those that come with a refusal too.
    pub fn noting(&self, remarks: &Remarks) -> Self {
        Self { remarks: Some(remarks.clone()), ..self.clone() }
    }

    pub fn term(&self) -> &Term {
        &self.term
    }

    /// One kind. No namespace means a cluster-scoped kind, or a list or watch of all namespaces.
    pub fn api<K: Resource<DynamicType = ()>>(&self, namespace: Option<&str>) -> Api {
        self.api_of(&ApiResource::erase::<K>(&()), namespace)
    }

    /// As [`Client::api`], for a kind that has no Rust type.
    pub fn api_of(&self, resource: &ApiResource, namespace: Option<&str>) -> Api {
        Api::new(self.clone(), Collection::new(resource, namespace))
    }

    pub(crate) fn field_manager(&self) -> &'static str {
        self.shared.field_manager
    }

    /// Makes a call and reads all of its answer.
    pub(crate) async fn call(&self, call: Call) -> Result<Bytes, Error> {
        let _turn = if self.capped { Some(self.turn().await?) } else { None };
        self.in_time(async { read(self.accepted(call).await?).await }).await
    }

    /// Makes a call whose answer goes on. The deadline covers the wait for its headers.
    pub(crate) async fn open(&self, call: Call) -> Result<Response<Incoming>, Error> {
        self.in_time(self.accepted(call)).await
    }

    async fn turn(&self) -> Result<SemaphorePermit<'_>, Error> {
        match tokio::time::timeout(self.deadline, self.shared.turns.acquire()).await {
            Ok(Ok(turn)) => Ok(turn),
            _ => Err(Error::new(Cause::Timeout, format!("earlier calls held this one up for {:?}", self.deadline))),
        }
    }

    async fn accepted(&self, call: Call) -> Result<Response<Incoming>, Error> {
        let response = self.shared.transport.send(call, &self.term).await?;
        if let Some(remarks) = &self.remarks {
            remarks.note(response.headers());
        }
        let code = response.status();
        if code.is_success() {
            return Ok(response);
        }
        Err(Error::from_response(code, &read(response).await.unwrap_or_default()))
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::time::timeout(self.deadline, work).await.unwrap_or_else(|_| {
            Err(Error::new(Cause::Timeout, format!("the API server did not answer within {:?}", self.deadline)))
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("field_manager", &self.field_manager()).finish_non_exhaustive()
    }
}

async fn read(mut body: Response<Incoming>) -> Result<Bytes, Error> {
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    let mut answer = BytesMut::with_capacity(announced.min(MAX_ANSWER_BYTES));
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|error| Error::from_transport(&error))?.into_data() else { continue };
        if answer.len() + chunk.len() > MAX_ANSWER_BYTES {
            return Err(too_large());
        }
        answer.extend_from_slice(&chunk);
    }
    Ok(answer.freeze())
}

pub(crate) fn too_large() -> Error {
    Error::new(Cause::TooLarge, format!("the API server's answer is over the limit of {} MiB", MAX_ANSWER_BYTES >> 20))
}
