//! Headless Chromium, driven through its DevTools protocol on a pipe.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

/// Chromium takes its orders on descriptors 3 and 4, and ends when they close.
const LAUNCH: &str = r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub(super) struct Browser {
    orders: ChildStdin,
    answers: BufReader<ChildStdout>,
    session: Option<String>,
    /// What the page has thrown, and what the browser has refused or failed to load.
    pub(super) complaints: Vec<Value>,
    _process: Child,
    _profile: TempDir,
}

impl Browser {
    pub(super) async fn open(url: &str) -> Result<Self> {
        let (profile, mut shell) = (tempfile::tempdir()?, Command::new("/bin/sh"));
        shell.args(["-c", LAUNCH, "sh"]).args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
        // It refuses to run as root with its sandbox.
        shell.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut process = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (orders, answers) =
            process.stdin.take().zip(process.stdout.take().map(BufReader::new)).context("no pipes")?;
        let mut browser =
            Self { orders, answers, session: None, complaints: Vec::new(), _process: process, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"})).await;
        let tab = tab.context("chromium does not answer; install it and put it on PATH")?;
        let attached =
            browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true})).await?;
        browser.session = attached["sessionId"].as_str().map(str::to_owned);
        for (method, parameters) in
            [("Runtime.enable", json!({})), ("Log.enable", json!({})), ("Page.navigate", json!({"url": url}))]
        {
            browser.call(method, parameters).await?;
        }
        Ok(browser)
    }

    pub(super) async fn evaluate(&mut self, expression: &str) -> Result<Value> {
        let parameters = json!({"expression": expression, "returnByValue": true});
        Ok(self.call("Runtime.evaluate", parameters).await?["result"]["value"].take())
    }

    async fn call(&mut self, method: &str, parameters: Value) -> Result<Value> {
        let mut order = json!({"id": 1, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            order["sessionId"] = json!(session);
        }
        self.orders.write_all(format!("{order}\0").as_bytes()).await?;
        loop {
            let mut bytes = Vec::new();
            tokio::time::timeout(fleetq_lab::PATIENCE, self.answers.read_until(0, &mut bytes)).await??;
            ensure!(bytes.pop() == Some(0), "it has ended");
            let mut message: Value = serde_json::from_slice(&bytes)?;
            if message["id"] == 1 {
                ensure!(message["error"].is_null(), "{method}: {message}");
                return Ok(message["result"].take());
            } else if message["method"] == "Runtime.exceptionThrown" || message["params"]["entry"]["level"] == "error" {
                self.complaints.push(message);
            }
        }
    }
}
