//! A standby serves the certificate that the leader has stored and registered, and writes neither. If it did, two
//! versions of the manager would undo each other's registrations for as long as a rolling update lasts.

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;

use super::{CERTIFICATE_KEY, Certificate, Keeper, PRIVATE_KEY, STEP, registration, text};

#[derive(Debug, thiserror::Error)]
#[error("the leading manager has not registered a webhook certificate; see its log")]
pub(super) struct Unregistered;

impl Keeper {
    pub(super) async fn follow_leader(&mut self) -> anyhow::Result<()> {
        self.next_step = None;
        let secret: Option<Secret> = self.secrets.get(&self.secret_name).await?;
        let text = |key| text(secret.as_ref(), key);
        let stored = Certificate::from_pem(text(CERTIFICATE_KEY), text(PRIVATE_KEY));
        match stored.inspect(|certificate| self.keyring.note_stored(certificate)) {
            Ok(certificate) if self.is_registered(&certificate).await? => {
                let (since, must_wait) = self.serve_in_turn(certificate);
                self.next_step = must_wait.then(|| since + STEP);
                Ok(())
            }
            // The leader's next write brings another pass.
            _ if self.keyring.served_pem().is_some() => Ok(()),
            _ => Err(Unregistered.into()),
        }
    }

    async fn is_registered(&self, certificate: &Certificate) -> anyhow::Result<bool> {
        for resource in registration::resources() {
            let stored: Value = self.client.api_of(&resource, None).get(registration::NAME).await?.unwrap_or_default();
            let bundle = stored["webhooks"][0]["clientConfig"]["caBundle"].as_str().unwrap_or_default();
            if !String::from_utf8_lossy(&BASE64_STANDARD.decode(bundle)?).contains(certificate.pem.trim()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
