//! Keeps the certificate's Secret and the registrations as they should be, and writes only when they are not.
//!
//! A certificate is replaced without a gap, in three steps: the API server is told to trust both, then the new one is
//! served, then the old one is withdrawn. Deleting the Secret starts the same steps.

mod aggregation;
mod conversions;
mod extensions;
mod standby;

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use anyhow::Context;
use fleetq_client::{Api, Backoff, Client, Error, Filter, election::Terms};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

pub(super) use self::extensions::Extensions;
use self::{conversions::Conversions, standby::Unregistered};
use super::{
    Patience,
    aggregated::proxy::FrontProxy,
    certificate::{Certificate, bundle},
    endpoint::Endpoint,
    keyring::Keyring,
    registration::{self, Registrar, Registration},
};
use crate::config::Settings;

/// The time that every API server gets to take up one step of a replacement before the next.
const STEP: Duration = Duration::from_secs(5);
/// How often the certificate's expiry is looked at.
const CHECK_PERIOD: Duration = Duration::from_hours(1);
/// Repairs that are closer together than this are slowed down, in case something keeps undoing them.
const CALM: Duration = Duration::from_mins(1);

const CERTIFICATE_KEY: &str = "tls.crt";
const PRIVATE_KEY: &str = "tls.key";
const TRUSTED_KEY: &str = "ca.crt";

pub(super) struct Keeper {
    terms: Terms,
    /// Of the term in which the latest pass was made.
    client: Client,
    was_leading: bool,
    secrets: Api,
    secret_name: String,
    registrar: Registrar,
    keyring: Keyring,
    /// The certificate in the Secret, and since when the registrations have had it.
    registered: Option<(String, Instant)>,
    /// When the next step of a replacement is due.
    next_step: Option<Instant>,
    /// Whether the latest pass wrote a registration.
    repaired: bool,
    conversions: Conversions,
    pub(super) proxy: FrontProxy,
    pub(super) extensions: Extensions,
    /// Why each extension that is off is so, as it was last logged.
    complaints: HashMap<&'static str, String>,
}

impl Keeper {
    pub(super) fn new(
        client: Client,
        terms: Terms,
        settings: &Settings,
        endpoint: Endpoint,
        user: String,
        keyring: Keyring,
    ) -> Self {
        Self {
            secrets: client.api::<Secret>(Some(&settings.namespace)),
            terms,
            client,
            was_leading: false,
            secret_name: settings.webhook_secret.clone(),
            registrar: Registrar { endpoint, namespace: settings.namespace.clone(), user, jobs: settings.jobs.clone() },
            keyring,
            registered: None,
            next_step: None,
            repaired: false,
            conversions: Conversions::new(),
            proxy: FrontProxy::default(),
            extensions: Extensions::default(),
            complaints: HashMap::new(),
        }
    }

    /// The first pass. After it there is a certificate to serve. Returns the registrations that it saw to.
    pub(super) async fn establish(&mut self) -> anyhow::Result<Vec<Registration>> {
        let may_pass =
            |error: &anyhow::Error| error.is::<Unregistered>() || error.downcast_ref().is_some_and(is_passing);
        let mut patience = Patience::new();
        loop {
            match self.pass().await {
                Err(error) if may_pass(&error) && patience.pause().await => {}
                outcome => return outcome,
            }
        }
    }

    /// Makes a pass whenever one of the objects or this replica's role changes, or a step is due. It never ends.
    pub(super) async fn maintain(mut self) {
        let watch = |api: &Api, name: &str| api.metadata_only().watch::<IgnoredAny>(Filter::named(name));
        let mut secret = watch(&self.secrets, &self.secret_name);
        let [mut mutating, mut validating] =
            registration::resources().map(|resource| watch(&self.client.api_of(&resource, None), registration::NAME));
        let (mut crds, mut aggregated) = (Conversions::watch(&self.client), aggregation::watches(&self.client));
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(30));
        let mut last_trouble = Instant::now();
        loop {
            tokio::select! {
                _ = secret.next() => {}
                _ = mutating.next() => {}
                _ = validating.next() => {}
                () = self.conversions.change(&mut crds) => {}
                () = extensions::news(&mut aggregated) => {}
                () = change_of_role(self.was_leading, &self.client, self.terms.clone()) => {}
                () = sleep_until(self.next_step.unwrap_or_else(|| Instant::now() + CHECK_PERIOD)) => {}
            }
            match self.pass().await {
                Ok(_) if !self.repaired => continue,
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!("{error:#}");
                    self.next_step = Some(Instant::now());
                }
            }
            if last_trouble.elapsed() > CALM {
                backoff.reset();
            }
            sleep(backoff.next_delay()).await;
            last_trouble = Instant::now();
        }
    }

    async fn pass(&mut self) -> anyhow::Result<Vec<Registration>> {
        self.client = self.client.during(self.terms.current());
        self.secrets = self.client.api::<Secret>(Some(&self.registrar.namespace));
        (self.was_leading, self.repaired) = (self.client.term().holds(), false);
        self.extensions = Extensions::default();
        let has_proxy = self.follow_proxy().await?;
        if self.was_leading {
            self.keep(has_proxy).await.map(Vec::from)
        } else {
            self.follow_leader().await.map(|()| Vec::new())
        }
    }

    async fn keep(&mut self, has_proxy: bool) -> anyhow::Result<[Registration; 2]> {
        let (certificate, trusted) = self.keep_secret().await.with_context(|| {
            format!("cannot keep the webhook certificate in Secret {}/{}", self.registrar.namespace, self.secret_name)
        })?;
        self.keyring.note_stored(&certificate);
        let served = self.keyring.served_pem();
        let trusted = bundle([trusted.as_str(), &certificate.pem, served.as_deref().unwrap_or_default()]);

        // First, since a standby takes a certificate in the registrations to be trusted everywhere.
        self.register_extensions(&trusted, has_proxy).await?;
        let registrations = self.registrar.registrations(&trusted, &certificate.pass());
        for registration in &registrations {
            let what = format!("{} {}", registration.resource.kind, registration::NAME);
            if self.register(registration).await.with_context(|| format!("cannot write {what}"))? {
                tracing::info!("wrote {what}, which points at {}", self.registrar.endpoint);
                self.repaired = true;
            }
        }

        let is_replacing = trusted.trim() != certificate.pem.trim();
        let (since, must_wait) = self.serve_in_turn(certificate);
        self.next_step = is_replacing.then(|| since + if must_wait { STEP } else { STEP * 2 });
        Ok(registrations)
    }

    /// Returns since when the certificate has been registered, and whether that is too short for it to be served.
    fn serve_in_turn(&mut self, certificate: Certificate) -> (Instant, bool) {
        let since = self.registered_since(&certificate).unwrap_or_else(Instant::now);
        self.registered = Some((certificate.pem.clone(), since));
        let must_wait =
            self.keyring.served_pem().is_some_and(|served| served != certificate.pem) && since.elapsed() < STEP;
        if !must_wait {
            self.keyring.serve(certificate);
        }
        (since, must_wait)
    }

    fn registered_since(&self, certificate: &Certificate) -> Option<Instant> {
        self.registered.as_ref().filter(|(pem, _)| *pem == certificate.pem).map(|(_, since)| *since)
    }

    /// Returns the certificate that is to be served, and the PEM text of all that are to be trusted.
    async fn keep_secret(&self) -> anyhow::Result<(Certificate, String)> {
        let secret: Option<Secret> = self.secrets.get(&self.secret_name).await?;
        let text = |key| text(secret.as_ref(), key);
        let (Registrar { endpoint, namespace, .. }, now) = (&self.registrar, SystemTime::now());
        let mut hosts = vec![endpoint.host()];
        hosts.extend(endpoint.gateway(namespace).map(|gateway| gateway.host()));
        hosts.dedup();

        let (certificate, trusted) = match Certificate::from_pem(text(CERTIFICATE_KEY), text(PRIVATE_KEY)).ok() {
            Some(stored) if hosts.iter().all(|host| stored.lasts(host, now)) => {
                let is_settled = self.registered_since(&stored).is_some_and(|since| since.elapsed() >= STEP * 2);
                let trusted = text(TRUSTED_KEY);
                if !is_settled || trusted == stored.pem {
                    return Ok((stored, trusted));
                }
                let trusted = stored.pem.clone();
                (stored, trusted)
            }
            stored => {
                tracing::info!("issuing a webhook certificate for {}", hosts.join(" and "));
                let fresh = Certificate::issue(&hosts, now)?;
                let old = self.keyring.served_pem().or(stored.map(|stored| stored.pem)).unwrap_or_default();
                let trusted = bundle([fresh.pem.as_str(), &old]);
                (fresh, trusted)
            }
        };

        let encoded = |text: &str| ByteString(text.as_bytes().to_vec());
        let version = secret.and_then(|secret| secret.metadata.resource_version);
        let body = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": self.secret_name, "resourceVersion": version},
            "data": {
                CERTIFICATE_KEY: encoded(&certificate.pem),
                PRIVATE_KEY: encoded(&certificate.key_pem),
                TRUSTED_KEY: encoded(&trusted),
            },
        });
        match version {
            Some(_) => self.secrets.merge::<IgnoredAny>(&self.secret_name, &body).await?,
            None => self.secrets.create(&body).await?,
        };
        Ok((certificate, trusted))
    }

    /// Returns whether it had to write.
    async fn register(&self, registration: &Registration) -> Result<bool, Error> {
        let (api, wanted) = (self.client.api_of(&registration.resource, None), &registration.object);
        let is_wanted = |stored: &Value| stored["webhooks"] == wanted["webhooks"];
        let stored: Option<Value> = api.get(registration::NAME).await?;
        if stored.as_ref().is_some_and(is_wanted) {
            return Ok(false);
        }
        match api.apply(registration::NAME, wanted).await {
            Ok(applied) if is_wanted(&applied) => {}
            Err(error) if stored.is_none() || error.is_transient() => return Err(error),
            // An apply leaves what others have added, such as a condition that never matches. A merge replaces lists.
            _ => drop(api.merge::<IgnoredAny>(registration::NAME, wanted).await?),
        }
        Ok(true)
    }
}

async fn change_of_role(was_leading: bool, client: &Client, mut terms: Terms) {
    if was_leading {
        client.term().ended().await;
    } else {
        terms.next().await.begun().await;
    }
}

fn is_passing(error: &Error) -> bool {
    error.is_transient() || error.is_conflict() || error.is_already_exists()
}

fn text(secret: Option<&Secret>, key: &str) -> String {
    let bytes = secret.and_then(|secret| secret.data.as_ref()?.get(key));
    bytes.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).unwrap_or_default()
}
