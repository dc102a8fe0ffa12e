//! The certificates that a client has shown. The handshake proves that it holds the key. Whether they count for
//! anything is decided for each request, since the authorities change and a caller of the webhooks needs none.

use std::{io, sync::Arc};

use axum::{Extension, middleware::AddExtension};
use axum_server::{
    accept::{Accept, NoDelayAcceptor},
    tls_rustls::RustlsAcceptor,
};
use futures::{FutureExt, future::BoxFuture};
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};
use tokio::net::TcpStream;
use tower::Layer;

/// On every request: the client's own certificate, then its issuers. Nobody has checked who signed them.
#[derive(Clone)]
pub(super) struct Shown(pub(super) Arc<[CertificateDer<'static>]>);

#[derive(Clone)]
pub(super) struct Acceptor(pub(super) Tls);

type Tls = RustlsAcceptor<NoDelayAcceptor>;

impl<S: Send + 'static> Accept<TcpStream, S> for Acceptor {
    type Stream = <Tls as Accept<TcpStream, S>>::Stream;
    type Service = AddExtension<<Tls as Accept<TcpStream, S>>::Service, Shown>;
    type Future = BoxFuture<'static, io::Result<(Self::Stream, Self::Service)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        let handshake = self.0.accept(stream, service);
        let accepting = async move {
            let (stream, service) = handshake.await?;
            let shown = Shown(stream.get_ref().1.peer_certificates().unwrap_or_default().into());
            Ok((stream, Extension(shown).layer(service)))
        };
        accepting.boxed()
    }
}

/// Asks for a certificate, and takes any or none.
#[derive(Debug)]
pub(super) struct AnyHolder(pub(super) WebPkiSupportedAlgorithms);

impl ClientCertVerifier for AnyHolder {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
