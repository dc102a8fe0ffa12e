//! The certificates that this replica knows. There are two while one replaces the other.

use std::{fmt, sync::Arc};

use rustls::{
    ClientConfig, RootCertStore,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use super::certificate::{Certificate, provider};

#[derive(Clone, Default)]
pub(super) struct Keyring {
    /// What each new connection gets.
    served: watch::Sender<Option<Certificate>>,
    /// What the Secret held when it was last read.
    stored: watch::Sender<Option<Certificate>>,
}

impl Keyring {
    pub(super) fn served_pem(&self) -> Option<String> {
        self.served.borrow().as_ref().map(|certificate| certificate.pem.clone())
    }

    pub(super) fn serve(&self, certificate: Certificate) {
        self.served.send_replace(Some(certificate));
    }

    pub(super) fn note_stored(&self, certificate: &Certificate) {
        self.stored.send_replace(Some(certificate.clone()));
    }

    /// The one to show to the leader.
    pub(super) fn pass(&self) -> Option<String> {
        self.known().next().map(|certificate| certificate.pass())
    }

    pub(super) fn admits(&self, pass: &str) -> bool {
        self.known().any(|certificate| certificate.pass().as_bytes().ct_eq(pass.as_bytes()).into())
    }

    /// Trusts the other replicas, and nobody else.
    pub(super) fn client_config(&self) -> Result<ClientConfig, rustls::Error> {
        let mut roots = RootCertStore::empty();
        for certificate in self.known() {
            roots.add(certificate.for_tls.end_entity_cert()?.clone())?;
        }
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        Ok(builder.with_root_certificates(roots).with_no_client_auth())
    }

    /// The newer comes first.
    fn known(&self) -> impl Iterator<Item = Certificate> {
        [&self.stored, &self.served].map(|slot| slot.borrow().clone()).into_iter().flatten()
    }
}

impl ResolvesServerCert for Keyring {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.served.borrow().as_ref().map(|certificate| certificate.for_tls.clone())
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Keyring").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_pass_holds_from_when_its_certificate_is_stored_until_another_is_served() {
        let [old, new] = [(); 2].map(|()| Certificate::issue(&["a".to_owned()], SystemTime::now()).unwrap());
        let (keyring, passes) = (Keyring::default(), [old.pass(), new.pass(), String::new()]);
        let admitted = || passes.each_ref().map(|pass| keyring.admits(pass));
        assert_eq!(admitted(), [false; 3]);
        keyring.serve(old);
        assert_eq!(admitted(), [true, false, false]);
        keyring.note_stored(&new);
        assert_eq!((admitted(), keyring.pass()), ([true, true, false], Some(new.pass())));
        keyring.serve(new);
        assert_eq!(admitted(), [false, true, false]);
    }
}
