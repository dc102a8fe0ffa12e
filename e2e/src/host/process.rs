//! One server of the fleet, which a test can kill and start again.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::lock;

/// Many API servers that start at once on few cores are slow.
const START_LIMIT: Duration = Duration::from_mins(5);
const EXIT_LIMIT: Duration = Duration::from_mins(1);
const PROBE_LIMIT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);

/// How to tell that a server serves.
pub(crate) enum Readiness {
    /// It has no way to say so, and its clients need not wait.
    Started,
    Http(SocketAddr, &'static str),
    ApiServer(kube::Client),
}

/// A child process, with its command line and its log.
pub struct Process {
    name: String,
    command: Mutex<Command>,
    log: PathBuf,
    readiness: Readiness,
    child: Mutex<Child>,
    started: Mutex<Instant>,
    /// The number of the last process that was given more flags than `command` has.
    altered: Mutex<Option<u32>>,
}

impl Process {
    pub(crate) async fn launch(name: String, mut command: Command, log: PathBuf, readiness: Readiness) -> Result<Self> {
        let output = File::options().create(true).append(true).open(&log)?;
        command.stdout(output.try_clone()?).stderr(output);
        let child = Mutex::new(spawn(&mut command)?);
        let process = Self {
            name,
            command: Mutex::new(command),
            log,
            readiness,
            child,
            started: Mutex::new(Instant::now()),
            altered: Mutex::default(),
        };
        process.wait_ready().await?;
        Ok(process)
    }

    /// Such as `worker1/fleetq-worker-shim`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name without the cluster's.
    pub fn program(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    pub fn pid(&self) -> u32 {
        lock(&self.child).id()
    }

    /// Where it serves `/readyz`, if it does so over plain HTTP.
    pub fn http_address(&self) -> Option<SocketAddr> {
        match self.readiness {
            Readiness::Http(address, _) => Some(address),
            _ => None,
        }
    }

    /// When it was last started.
    pub fn started(&self) -> Instant {
        *lock(&self.started)
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().ok().flatten()
    }

    /// All that it has printed, over all its starts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// `kill -9`. It is dead when this returns.
    pub fn kill(&self) {
        let mut child = lock(&self.child);
        if child.kill().is_ok() {
            let _ = child.wait();
        }
    }

    /// Sends SIGTERM, and waits for the exit.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        self.signal(Signal::TERM);
        let exit = async {
            loop {
                match self.exit_status() {
                    Some(status) => return status,
                    None => sleep(POLL).await,
                }
            }
        };
        timeout(EXIT_LIMIT, exit).await.with_context(|| format!("{} runs on {EXIT_LIMIT:?} after SIGTERM", self.name))
    }

    /// SIGSTOP: it keeps its connections open, and answers nothing.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    /// Starts it again unless it runs, and waits until it serves.
    pub async fn start(&self) -> Result<()> {
        if self.exit_status().is_some() {
            *lock(&self.child) = spawn(&mut lock(&self.command))?;
            *lock(&self.started) = Instant::now();
        }
        self.wait_ready().await
    }

    /// `kill -9`, then [`Self::start`].
    pub async fn restart(&self) -> Result<()> {
        self.kill();
        self.start().await
    }

    /// For one start only. `blank` makes a command for a program, since a command cannot be copied.
    pub(crate) async fn restart_with(&self, flags: &[&str], blank: impl FnOnce(&Path) -> Command) -> Result<()> {
        self.kill();
        let (output, mut command) =
            (File::options().append(true).open(&self.log)?, blank(lock(&self.command).get_program().as_ref()));
        command.args(lock(&self.command).get_args()).args(flags).stdout(output.try_clone()?).stderr(output);
        *lock(&self.child) = spawn(&mut command)?;
        (*lock(&self.started), *lock(&self.altered)) = (Instant::now(), Some(self.pid()));
        self.wait_ready().await
    }

    pub(crate) fn has_extra_flags(&self) -> bool {
        *lock(&self.altered) == Some(self.pid())
    }

    fn signal(&self, signal: Signal) {
        let mut child = lock(&self.child);
        // Once it has been waited for, its number may be a stranger's.
        if matches!(child.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }

    async fn wait_ready(&self) -> Result<()> {
        let started = Instant::now();
        while !matches!(timeout(PROBE_LIMIT, self.readiness.probe()).await, Ok(Ok(()))) {
            let problem = match self.exit_status() {
                Some(status) => format!("ended while starting ({status})"),
                None if started.elapsed() > START_LIMIT => format!("is not ready after {START_LIMIT:?}"),
                None => {
                    sleep(POLL).await;
                    continue;
                }
            };
            bail!("{} {problem}. Its log ends:\n{}", self.name, tail(&self.log(), 20));
        }
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Readiness {
    pub(crate) async fn probe(&self) -> Result<()> {
        match self {
            Self::Started => {}
            Self::Http(address, path) => {
                let mut stream = TcpStream::connect(address).await?;
                let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
                stream.write_all(request.as_bytes()).await?;
                let mut status = [0; 12];
                stream.read_exact(&mut status).await?;
                anyhow::ensure!(status.ends_with(b" 200"), "not ready");
            }
            Self::ApiServer(client) => {
                // The built-in namespaces may appear a moment after it calls itself ready.
                for path in ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"] {
                    let answer = client.send(http::Request::get(path).body(Vec::new().into())?).await?;
                    anyhow::ensure!(answer.status().is_success(), "not ready");
                }
            }
        }
        Ok(())
    }
}

fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// The last `count` lines of `text`.
pub(crate) fn tail(text: &str, count: usize) -> &str {
    let text = text.trim_end();
    text.rmatch_indices('\n').nth(count.saturating_sub(1)).map_or(text, |(at, _)| &text[at + 1..])
}
