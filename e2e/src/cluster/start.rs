//! Bringing a cluster up, step by step.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use axum_server::tls_rustls::RustlsConfig;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::servers::Servers;
use super::{Cluster, Credentials, Peer, User, connect, rights};
use crate::host::Sandbox;
use crate::kubelet::serve_logs;
use crate::programs::Kubernetes;
use crate::{History, Kubelet, Link, Objects, POOL, SYSTEM_NAMESPACE, objects};

const CONCURRENT_CREATES: usize = 16;

/// What all clusters of a fleet share.
pub(crate) struct Site {
    pub programs: Kubernetes,
    pub credentials: Arc<Credentials>,
    pub history: History,
    pub sandbox: Arc<Sandbox>,
}

/// Which of our binaries a cluster runs.
pub(crate) enum Role<'a> {
    Bare,
    Manager {
        program: &'a Path,
        settings: &'a Value,
    },
    Worker {
        program: &'a Path,
    },
    /// Kueue instead, as this user.
    Peer(&'a Peer, User),
}

pub(crate) struct Blueprint<'a> {
    pub name: &'a str,
    pub role: Role<'a>,
    pub replicas: usize,
    pub crds: &'a [Value],
    /// Nodes in each rack. With `None` there is no scheduler and no kubelet either.
    pub racks: Option<&'a [usize]>,
    pub runs_pods: bool,
}

impl Cluster {
    pub(crate) async fn start(site: &Site, blueprint: Blueprint<'_>) -> Result<Self> {
        let Blueprint { name, role, replicas, crds, racks, runs_pods } = blueprint;
        let mut servers = Servers {
            cluster: name.to_owned(),
            folder: site.sandbox.folder().join(name),
            runs_pods,
            processes: Vec::new(),
            credentials: site.credentials.clone(),
            sandbox: site.sandbox.clone(),
            ports: Vec::new(),
            balancer: None,
            dashboards: Vec::new(),
        };
        std::fs::create_dir(&servers.folder)?;
        let etcd = servers.start_etcd(&site.programs.etcd).await?;
        let kubelets = std::net::TcpListener::bind("127.0.0.1:0")?;
        let address = servers.start_api_server(&site.programs.api_server, etcd, kubelets.local_addr()?.port()).await?;
        let tls = RustlsConfig::from_pem_file(&site.credentials.certificate_file, &site.credentials.key_file).await?;
        let logs = serve_logs(kubelets, tls, name, site.history.clone())?;
        for user in User::ALL {
            std::fs::write(
                servers.kubeconfig(user),
                site.credentials.kubeconfig(user, &[(name, address)]).to_string(),
            )?;
        }
        let objects = connect(&servers, User::Admin).await?;
        try_join_all(crds.iter().map(|crd| install(&objects, crd))).await?;
        let nodes = objects::racks(name, name, POOL, racks.unwrap_or_default());
        objects.create(json!({"kind": "Namespace", "metadata": {"name": SYSTEM_NAMESPACE}})).await?;
        let rights = match role {
            Role::Manager { .. } => rights::of_manager()?,
            Role::Worker { .. } => rights::of_worker()?,
            Role::Bare => rights::of_bare_cluster()?,
            Role::Peer(_, user) => vec![rights::of_administrators(&[user, User::Dispatcher])],
        };
        let creates = futures::stream::iter(rights.into_iter().chain(nodes)).map(|object| objects.create(object));
        creates.buffer_unordered(CONCURRENT_CREATES).map_ok(drop).try_collect::<()>().await?;

        // The garbage collector looks for new kinds only twice a minute, so it starts after the CRDs.
        if racks.is_some() || !matches!(role, Role::Bare) {
            servers.start_controllers(&site.programs.controller_manager).await?;
        }
        let mut kubelet = None;
        if racks.is_some() && runs_pods {
            servers.start_scheduler(&site.programs.scheduler).await?;
            let forceful = site.credentials.plain_client(address)?;
            kubelet = Some(Kubelet::start(name, objects.client().clone(), forceful, site.history.clone()));
        }
        match role {
            Role::Bare => {}
            Role::Manager { program, settings } => servers.start_managers(program, settings, replicas).await?,
            Role::Worker { program } => servers.start_shims(program, replicas).await?,
            Role::Peer(peer, user) => peer.start(&mut servers, &objects, user).await?,
        }
        Ok(Self { objects, address, kubelet, _logs: logs, link: Link::to(address).await?, servers })
    }
}

async fn install(objects: &Objects, crd: &Value) -> Result<()> {
    let created = objects.create(crd.clone()).await?;
    let name = created["metadata"]["name"].as_str().unwrap_or_default();
    objects.wait_true("CustomResourceDefinition", name, "Established").await.map(drop)
}
