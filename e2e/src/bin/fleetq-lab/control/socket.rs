//! The way to a fleet's process: a Unix socket in its folder, which only its owner can enter. A connection carries
//! one order and one answer, as JSON.

use std::convert::Infallible;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fleetq_lab::Fleet;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::{Choice, Order};

const SHARED: &str = "control.sock";
/// A drill's own fleet listens here, where no search finds it.
const PRIVATE: &str = "drill.sock";
const MAX_ORDER_BYTES: u64 = 1 << 20;
/// Orders take turns, so one that never arrives must not hold up the next.
const ORDER_LIMIT: Duration = Duration::from_secs(5);

type Answer = Result<String, String>;

/// The fleet's end.
pub(crate) struct Listener<'a> {
    fleet: &'a Fleet,
    socket: UnixListener,
    name: &'static str,
}

impl<'a> Listener<'a> {
    pub(crate) fn shared(fleet: &'a Fleet) -> Result<Self> {
        Self::bind(fleet, SHARED)
    }

    pub(crate) fn private(fleet: &'a Fleet) -> Result<Self> {
        Self::bind(fleet, PRIVATE)
    }

    fn bind(fleet: &'a Fleet, name: &'static str) -> Result<Self> {
        let socket = UnixListener::bind(short_path(&File::open(fleet.folder())?, name));
        Ok(Self { fleet, socket: socket.context("cannot make the fleet's control socket")?, name })
    }

    pub(crate) fn remote(&self) -> Remote {
        Remote { folder: self.fleet.folder().to_owned(), name: self.name }
    }

    /// `tell` hears what each order did.
    pub(crate) async fn serve(&self, tell: impl Fn(&str)) -> Result<Infallible> {
        loop {
            let (mut stream, _) = self.socket.accept().await?;
            let (mut text, mut reader) = (Vec::new(), (&mut stream).take(MAX_ORDER_BYTES));
            let read = tokio::time::timeout(ORDER_LIMIT, reader.read_to_end(&mut text)).await;
            if !matches!(read, Ok(Ok(1..))) {
                continue;
            }
            let answer: Answer = match serde_json::from_slice::<Order>(&text) {
                Ok(order) => order.carry_out(self.fleet).await.map_err(|error| format!("{error:#}")),
                Err(_) => Err("the fleet does not know this order; use the fleetq-lab that started it".to_owned()),
            };
            if let Ok(done) = &answer {
                tell(done);
            }
            // Whoever asked may have gone.
            let _ = stream.write_all(&serde_json::to_vec(&answer)?).await;
        }
    }
}

/// The other end.
#[derive(Clone)]
pub(crate) struct Remote {
    folder: PathBuf,
    name: &'static str,
}

impl Remote {
    pub(crate) async fn find(choice: &Choice) -> Result<Self> {
        let at = |folder| Self { folder, name: SHARED };
        if let Some(named) = choice.fleet.clone().map(at) {
            let absent = || format!("--fleet: no fleet of `fleetq-lab up` runs in {}", named.folder.display());
            named.connect().await.ok().with_context(absent)?;
            return Ok(named);
        }
        let (parent, mut running) = (std::env::temp_dir(), Vec::new());
        for entry in std::fs::read_dir(&parent).into_iter().flatten().flatten() {
            // Anyone can make a folder there, and a drill trusts the kubeconfig in it.
            let is_mine =
                entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw());
            let fleet = at(entry.path());
            if is_mine
                && entry.file_name().as_encoded_bytes().starts_with(b"fleetq-lab-")
                && fleet.connect().await.is_ok()
            {
                running.push(fleet);
            }
        }
        match &running[..] {
            [only] => Ok(only.clone()),
            [] => bail!("no fleet is running in {}; start one with `fleetq-lab up`", parent.display()),
            several => {
                let flags: Vec<_> =
                    several.iter().map(|fleet| format!("--fleet {}", crate::word(&fleet.folder))).collect();
                bail!("{} fleets are running; choose one with {}", several.len(), flags.join(" or "))
            }
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns what the order did, in words.
    pub(crate) async fn send(&self, order: &Order) -> Result<String> {
        let exchange = async {
            let (mut stream, mut text) = (self.connect().await?, Vec::new());
            stream.write_all(&serde_json::to_vec(order)?).await?;
            stream.shutdown().await?;
            stream.read_to_end(&mut text).await?;
            anyhow::Ok(serde_json::from_slice::<Answer>(&text)?)
        };
        exchange.await.ok().context("the fleet has stopped")?.map_err(anyhow::Error::msg)
    }

    async fn connect(&self) -> std::io::Result<UnixStream> {
        // With the dot, only a folder opens. A named pipe would block.
        UnixStream::connect(short_path(&File::open(self.folder.join("."))?, self.name)).await
    }
}

/// A socket's path may have 107 bytes, and `$TMPDIR` alone can be longer.
fn short_path(folder: &File, name: &str) -> String {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd())
}
