//! The webhooks' certificate. It is self-signed, and so is its own authority in the registration's `caBundle`.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use ring::hmac;
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::CertifiedKey,
};

const DAY: Duration = Duration::from_hours(24);
const LIFE: Duration = Duration::from_hours(365 * 24);
const RENEW_BEFORE: Duration = Duration::from_hours(30 * 24);

/// A certificate with its key. It has no `Debug`, so that the key cannot reach a log.
#[derive(Clone)]
pub(super) struct Certificate {
    pub(super) pem: String,
    pub(super) key_pem: String,
    pub(super) for_tls: Arc<CertifiedKey>,
}

impl Certificate {
    pub(super) fn issue(hosts: &[String], now: SystemTime) -> anyhow::Result<Self> {
        let now = rcgen::date_time_ymd(1970, 1, 1) + now.duration_since(UNIX_EPOCH)?;
        let mut params = CertificateParams::new(hosts)?;
        params.distinguished_name.push(DnType::CommonName, "fleetq webhooks");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // The API server's clock may be behind ours.
        (params.not_before, params.not_after) = (now - DAY, now + LIFE);
        let key = KeyPair::generate()?;
        Self::from_pem(params.self_signed(&key)?.pem(), key.serialize_pem())
    }

    /// Fails unless the key is the certificate's.
    pub(super) fn from_pem(pem: String, key_pem: String) -> anyhow::Result<Self> {
        let certificate = CertificateDer::from_pem_slice(pem.as_bytes())?;
        let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes())?;
        let for_tls = Arc::new(CertifiedKey::from_der(vec![certificate], key, &provider())?);
        Ok(Self { pem, key_pem, for_tls })
    }

    /// Whether it is good for `host` now, and for long enough that it need not be renewed.
    pub(super) fn lasts(&self, host: &str, now: SystemTime) -> bool {
        [now, now + RENEW_BEFORE].into_iter().all(|time| self.verify(host, time).is_ok())
    }

    /// Part of the paths that tell more than anyone who can reach the port may know. The API server shows no
    /// credentials to a webhook, but it has this from the registration. Every replica derives the same.
    pub(super) fn pass(&self) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.key_pem.as_bytes());
        let tag = hmac::sign(&key, b"fleetq webhook pass");
        // The path of a Service has lower-case letters and digits only.
        format!("{:032x}", tag.as_ref().iter().take(16).fold(0, |sum, byte| sum << 8 | u128::from(*byte)))
    }

    /// Judges it as a client that trusts it would.
    fn verify(&self, host: &str, time: SystemTime) -> anyhow::Result<()> {
        let certificate = self.for_tls.end_entity_cert()?;
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?;
        let time = UnixTime::since_unix_epoch(time.duration_since(UNIX_EPOCH)?);
        verifier.verify_server_cert(certificate, &[], &ServerName::try_from(host)?, &[], time)?;
        Ok(())
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, which we forgo to keep aws-lc out of the build")]
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Joins PEM texts, leaving out each that is already there.
pub(super) fn bundle<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut joined = String::new();
    for part in parts.into_iter().map(str::trim) {
        if !joined.contains(part) {
            joined.extend([part, "\n"]);
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn now() -> SystemTime {
        UNIX_EPOCH + DAY * 21_000
    }

    #[test]
    fn a_certificate_is_due_thirty_days_before_it_expires() {
        let certificate = Certificate::issue(&["127.0.0.1".to_owned()], now()).unwrap();
        let lasts_on = |day| certificate.lasts("127.0.0.1", now() + DAY * day);
        assert_eq!([0, 334, 336, 400].map(lasts_on), [true, true, false, false]);
        assert!(certificate.verify("127.0.0.1", now() + DAY * 364).is_ok());
    }

    #[test]
    fn a_certificate_for_another_host_does_not_do() {
        let certificate = Certificate::issue(&["hooks.fleet.svc".to_owned()], now()).unwrap();
        assert!(certificate.lasts("hooks.fleet.svc", now()));
        assert!(!certificate.lasts("hooks.other.svc", now()));
    }

    #[test]
    fn a_certificate_needs_its_own_key() {
        let [one, other] = [(); 2].map(|()| Certificate::issue(&["a".to_owned()], now()).unwrap());
        assert!(Certificate::from_pem(one.pem.clone(), one.key_pem).is_ok());
        assert!(Certificate::from_pem(one.pem, other.key_pem).is_err());
        assert!(Certificate::from_pem("junk".to_owned(), String::new()).is_err());
    }

    #[test]
    fn a_bundle_has_each_part_once() {
        assert_eq!(bundle(["new\nold\n", "", "new\n", "served"]), "new\nold\nserved\n");
    }
}
