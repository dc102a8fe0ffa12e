//! What can stand between a client and an API server: a proxy that tunnels, and a front that ends TLS.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetq_lab::{Tenant, User};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tokio_util::task::AbortOnDropHandle;

async fn listen<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> Result<(SocketAddr, AbortOnDropHandle<()>)>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let task = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            connections.spawn(serve(stream));
        }
    });
    Ok((address, AbortOnDropHandle::new(task)))
}

/// Speaks CONNECT and SOCKS5, and leads to one server whatever it is asked for.
pub(super) struct Proxy {
    pub(super) address: SocketAddr,
    /// What each client asked for.
    pub(super) requests: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub(super) async fn to(server: SocketAddr) -> Result<Self> {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let record = Arc::clone(&requests);
        let (address, task) = listen(move |near| tunnel(near, server, Arc::clone(&record))).await?;
        Ok(Self { address, requests, _task: task })
    }
}

async fn tunnel(mut near: TcpStream, server: SocketAddr, record: Arc<Mutex<Vec<String>>>) -> Result<()> {
    // Each message of either handshake is one small write, and so one read on loopback.
    let mut message = [0; 1024];
    let mut length = near.read(&mut message).await?;
    let mut granted = &b"HTTP/1.1 200 OK\r\n\r\n"[..];
    if message[0] == 5 {
        near.write_all(&[5, 0]).await?;
        length = near.read(&mut message).await?;
        granted = &[5, 0, 0, 1, 127, 0, 0, 1, 0, 0];
    }
    record.lock().unwrap().push(String::from_utf8_lossy(&message[..length]).into_owned());
    near.write_all(granted).await?;
    tokio::io::copy_bidirectional(&mut near, &mut TcpStream::connect(server).await?).await?;
    Ok(())
}

/// How much of the answer to a watch a [`Front`] lets through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Passes {
    All,
    Headers,
    Nothing,
}

/// Ends TLS under the name `front.test`, offers no HTTP/2, and can hold back watches as a buffering proxy does.
pub(super) struct Front {
    pub(super) kubeconfig: Value,
    pub(super) passes: watch::Sender<Passes>,
    /// How many more watches it answers with 429.
    pub(super) turns_away: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl Front {
    #[expect(deprecated, reason = "these builders take the one provider that the build has")]
    pub(super) async fn start(t: &Tenant<'_>, user: User) -> Result<Self> {
        let server = t.manager().address();
        let authority = &t.manager().linked_kubeconfig(user)["clusters"][0]["cluster"]["certificate-authority-data"];
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&BASE64_STANDARD.decode(authority.as_str().unwrap())?)?)?;
        let onward = Arc::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth());
        let own = rcgen::generate_simple_self_signed(["front.test".to_owned()])?;
        let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
        let facing =
            ServerConfig::builder().with_no_client_auth().with_single_cert(vec![own.cert.der().clone()], key)?;
        let (facing, onward) = (TlsAcceptor::from(Arc::new(facing)), TlsConnector::from(onward));

        let (passes, setting) = watch::channel(Passes::All);
        let turns_away = Arc::<AtomicUsize>::default();
        let left = Arc::clone(&turns_away);
        let serve = move |near| forward(near, facing.clone(), onward.clone(), server, setting.clone(), left.clone());
        let (address, task) = listen(serve).await?;
        let mut kubeconfig = super::kubeconfig(t, user, address);
        let cluster = &mut kubeconfig["clusters"][0]["cluster"];
        cluster["certificate-authority-data"] = BASE64_STANDARD.encode(own.cert.pem()).into();
        cluster["tls-server-name"] = "front.test".into();
        Ok(Self { kubeconfig, passes, turns_away, _task: task })
    }
}

async fn forward(
    near: TcpStream,
    facing: TlsAcceptor,
    onward: TlsConnector,
    server: SocketAddr,
    mut passes: watch::Receiver<Passes>,
    turns_away: Arc<AtomicUsize>,
) -> Result<()> {
    let mut near = facing.accept(near).await?;
    let mut far = onward.connect(server.ip().into(), TcpStream::connect(server).await?).await?;
    let (mut request, mut answer) = (vec![0; 16 << 10], vec![0; 16 << 10]);
    let mut is_watch = false;
    loop {
        tokio::select! {
            length = near.read(&mut request) => {
                let request = &request[..length?];
                if request.is_empty() {
                    return Ok(());
                }
                is_watch = String::from_utf8_lossy(request).contains("watch=true");
                let take_one = |left: usize| left.checked_sub(1);
                if is_watch && turns_away.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one).is_ok() {
                    near.write_all(b"HTTP/1.1 429 Too Many Requests\r\nContent-Length: 0\r\n\r\n").await?;
                    near.flush().await?;
                    continue;
                }
                far.write_all(request).await?;
                far.flush().await?;
            }
            length = far.read(&mut answer) => {
                let answer = &answer[..length?];
                if answer.is_empty() {
                    return Ok(());
                }
                let is_head = answer.starts_with(b"HTTP/1.1 ");
                let may_pass = |&now: &Passes| !is_watch || now == Passes::All || now == Passes::Headers && is_head;
                passes.wait_for(may_pass).await?;
                near.write_all(answer).await?;
                near.flush().await?;
            }
        }
    }
}
