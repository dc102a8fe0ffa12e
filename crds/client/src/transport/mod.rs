//! From a call to its response's headers: kube's authentication on top of our own connections.

mod dial;
mod link;
mod renewal;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{Method, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use kube::client::ConfigExt;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use self::dial::Dialer;
use self::link::Link;
use self::renewal::Renewal;
use crate::Error;
use crate::address::Address;
use crate::election::Term;
use crate::kubeconfig::{ConnectError, Load, Target};

type Request = http::Request<Full<Bytes>>;
type Service = BoxCloneSyncService<Request, Response<Incoming>, BoxError>;

/// One request to the API server.
pub(crate) struct Call {
    pub(crate) method: Method,
    pub(crate) address: Address,
    pub(crate) accept: &'static str,
    /// With its media type.
    pub(crate) body: Option<(&'static str, Bytes)>,
}

impl Call {
    pub(crate) fn get(address: Address, accept: &'static str) -> Self {
        Self { method: Method::GET, address, accept, body: None }
    }
}

pub(crate) struct Transport {
    /// The server's URL without a final slash. It can have a path, as behind Rancher.
    base: String,
    user_agent: &'static str,
    service: Mutex<Service>,
    /// Whether the server has lately refused our credentials.
    was_refused: AtomicBool,
}

impl Transport {
    /// Blocks: it reads credentials, which may run an exec plugin. `load` gives `target` anew.
    pub(crate) fn new(target: Target, load: Load, user_agent: &'static str) -> Result<Arc<Self>, ConnectError> {
        let url = &target.config.cluster_url;
        let (Some(scheme @ ("https" | "http")), Some(authority)) = (url.scheme_str(), url.authority()) else {
            return Err(ConnectError::Malformed("the cluster's server must look like https://host:port".into()));
        };
        let base = format!("{scheme}://{authority}{}", url.path().trim_end_matches('/'));
        let service = Mutex::new(authenticated(&target)?);
        let transport = Arc::new(Self { base, user_agent, service, was_refused: AtomicBool::new(false) });
        if !target.files.is_empty() {
            tokio::spawn(Renewal::new(load, target.config.cluster_url, target.files).run(Arc::downgrade(&transport)));
        }
        Ok(transport)
    }

    pub(crate) async fn send(&self, call: Call, term: &Term) -> Result<Response<Incoming>, Error> {
        let is_write = call.method != Method::GET;
        let request = http::Request::builder()
            .method(call.method)
            .uri([&self.base, call.address.as_str()].concat())
            .header(USER_AGENT, self.user_agent)
            .header(ACCEPT, call.accept);
        let request = if is_write { request.extension(term.clone()) } else { request };
        let request = match call.body {
            Some((media_type, body)) => request.header(CONTENT_TYPE, media_type).body(Full::new(body)),
            None => request.body(Full::default()),
        };
        let request = request.map_err(|error| {
            Error::unsent(StatusCode::BAD_REQUEST, "BadRequest", format!("the request cannot be sent: {error}"))
        })?;
        let service = self.service().clone();
        let response = service.oneshot(request).await.map_err(|error| Error::from_transport(&*error))?;
        if response.status() == StatusCode::UNAUTHORIZED {
            // kube never renews a client certificate, nor an exec plugin's token that came without an expiry.
            self.was_refused.store(true, Ordering::Relaxed);
        }
        Ok(response)
    }

    fn take_refusal(&self) -> bool {
        self.was_refused.swap(false, Ordering::Relaxed)
    }

    fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn authenticated(target: &Target) -> Result<Service, ConnectError> {
    let config = &target.config;
    let layers = ServiceBuilder::new().option_layer(config.auth_layer()?).layer(config.extra_headers_layer()?);
    let link = Arc::new(Link::new(Dialer::new(target)?));
    Ok(Service::new(layers.service(tower::service_fn(move |request| Arc::clone(&link).send(request)))))
}
