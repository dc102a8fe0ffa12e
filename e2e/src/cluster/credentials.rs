//! A fleet's throw-away certificate authority, and its users.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use ring::rand::SystemRandom;
use serde_json::{Value, json};

/// Who can call the API servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// The lab, the tests and kubectl. Its requests are not audited.
    Admin,
    /// kube-controller-manager and kube-scheduler. Only their deletes are audited.
    Kubernetes,
    /// `fleetq-manager` on its own cluster, with the rights of its chart.
    Manager,
    /// `fleetq-manager` on a worker, with the rights that the worker's chart gives it.
    Dispatcher,
    /// `fleetq-worker-shim`, with the rights of its chart.
    Shim,
    /// Has no rights until a test grants some.
    Guest,
}

impl User {
    pub(super) const ALL: [Self; 6] =
        [Self::Admin, Self::Kubernetes, Self::Manager, Self::Dispatcher, Self::Shim, Self::Guest];

    /// As RBAC knows it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Kubernetes => "kubernetes",
            Self::Manager => "fleetq-manager",
            Self::Dispatcher => "fleetq-dispatcher",
            Self::Shim => "fleetq-worker-shim",
            Self::Guest => "guest",
        }
    }

    fn group(self) -> &'static str {
        match self {
            Self::Admin | Self::Kubernetes => "system:masters",
            _ => "unprivileged",
        }
    }
}

/// The common name of the certificate with which an API server calls aggregated APIs.
pub(super) const PROXY_NAME: &str = "front-proxy-client";

/// All clusters of a fleet share these.
#[derive(Debug)]
pub(crate) struct Credentials {
    pub(super) certificate_file: PathBuf,
    pub(super) key_file: PathBuf,
    pub(super) token_file: PathBuf,
    pub(super) proxy_authority_file: PathBuf,
    pub(super) proxy_certificate_file: PathBuf,
    pub(super) proxy_key_file: PathBuf,
    pub(super) authority_pem: String,
    authority_der: Vec<u8>,
    secret: String,
}

impl Credentials {
    pub(crate) fn write(folder: &Path) -> Result<Self> {
        let authority = authority("fleetq-lab")?;
        let key = KeyPair::generate()?;
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &authority)?;
        let secret =
            ring::rand::generate::<[u8; 24]>(&SystemRandom::new()).map_err(|_| anyhow!("no random numbers"))?;
        let credentials = Self {
            certificate_file: folder.join("server.crt"),
            key_file: folder.join("server.key"),
            token_file: folder.join("tokens.csv"),
            proxy_authority_file: folder.join("front-proxy-ca.crt"),
            proxy_certificate_file: folder.join("front-proxy.crt"),
            proxy_key_file: folder.join("front-proxy.key"),
            authority_pem: authority.pem(),
            authority_der: authority.der().to_vec(),
            secret: BASE64_URL_SAFE_NO_PAD.encode(secret.expose()),
        };
        let line =
            |user: User| format!("{},{name},{name},{}\n", credentials.token(user), user.group(), name = user.name());
        std::fs::write(&credentials.certificate_file, certificate.pem())?;
        std::fs::write(&credentials.key_file, key.serialize_pem())?;
        std::fs::write(&credentials.token_file, User::ALL.map(line).concat())?;
        credentials.write_proxy()?;
        Ok(credentials)
    }

    /// It has an authority of its own, since whoever holds one of its certificates may speak for any user.
    fn write_proxy(&self) -> Result<()> {
        let (authority, key) = (authority("front-proxy")?, KeyPair::generate()?);
        let mut certificate = CertificateParams::default();
        certificate.distinguished_name.push(DnType::CommonName, PROXY_NAME);
        std::fs::write(&self.proxy_authority_file, authority.pem())?;
        std::fs::write(&self.proxy_certificate_file, certificate.signed_by(&key, &authority)?.pem())?;
        Ok(std::fs::write(&self.proxy_key_file, key.serialize_pem())?)
    }

    pub(super) fn token(&self, user: User) -> String {
        format!("{}-{}", user.name(), self.secret)
    }

    /// One context for each server, of which the first is current.
    pub(crate) fn kubeconfig(&self, user: User, servers: &[(&str, SocketAddr)]) -> Value {
        let authority = BASE64_STANDARD.encode(&self.authority_pem);
        let cluster = |(name, address): &(&str, SocketAddr)| json!({"name": name, "cluster": {"server": format!("https://{address}"), "certificate-authority-data": authority}});
        let context =
            |(name, _): &(&str, SocketAddr)| json!({"name": name, "context": {"cluster": name, "user": user.name()}});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": servers.first().map(|(name, _)| name),
            "clusters": servers.iter().map(cluster).collect::<Value>(),
            "contexts": servers.iter().map(context).collect::<Value>(),
            "users": [{"name": user.name(), "user": {"token": self.token(user)}}],
        })
    }

    /// For the few requests that fleetq's own client has no call for.
    pub(super) fn plain_client(&self, server: SocketAddr) -> Result<kube::Client> {
        let mut config = kube::Config::new(format!("https://{server}").parse()?);
        config.root_cert = Some(vec![self.authority_der.clone()]);
        config.auth_info.token = Some(self.token(User::Admin).into());
        config.default_retry = false;
        Ok(config.try_into()?)
    }
}

fn authority(name: &str) -> Result<CertifiedIssuer<'static, KeyPair>> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, name);
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Ok(CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?)
}
