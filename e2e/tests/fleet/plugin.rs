//! Runs the `kubectl-fleetq` program.

use anyhow::{Result, ensure};
use fleetq_lab::{Tenant, User, programs};
use serde_json::Value;
use tokio::process::Command;

const PLUGIN: &str = "kubectl-fleetq";

#[derive(Debug)]
pub(crate) struct Printed {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Printed {
    /// Its output, if it succeeded without a warning or a note.
    pub(crate) fn cleanly(self) -> Result<String> {
        ensure!(self.code == Some(0) && self.err.is_empty(), "{self:#?}");
        Ok(self.out)
    }

    pub(crate) fn json(self) -> Result<Value> {
        Ok(serde_json::from_str(&self.cleanly()?)?)
    }

    #[track_caller]
    pub(crate) fn assert_fails(&self, code: i32, saying: &str) {
        assert!(self.code == Some(code) && [&self.out, &self.err].iter().any(|it| it.contains(saying)), "{self:#?}");
    }
}

/// `kubectl fleetq WORDS`, in which `@` stands for the tenant's prefix and `~` for its namespace.
pub(crate) async fn command(user: User, t: &Tenant<'_>, words: &str) -> Result<Command> {
    let mut plugin = Command::new(&programs::fleetq(&[PLUGIN], None).await?[PLUGIN]);
    plugin.args(words.replace('@', &t.name("")).replace('~', t.namespace()).split(' '));
    plugin.env("KUBECONFIG", t.manager().kubeconfig(user)).kill_on_drop(true);
    Ok(plugin)
}

pub(crate) async fn fleetq_as(user: User, t: &Tenant<'_>, words: &str, input: &Value) -> Result<Printed> {
    let stdin = tempfile::NamedTempFile::new()?;
    serde_json::to_writer(&stdin, input)?;
    let output = command(user, t, words).await?.stdin(stdin.reopen()?).output().await?;
    let (out, err) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    Ok(Printed { code: output.status.code(), out, err })
}

pub(crate) async fn fleetq(t: &Tenant<'_>, words: &str) -> Result<Printed> {
    fleetq_as(User::Admin, t, words, &Value::Null).await
}

pub(crate) async fn lease_as(user: User, t: &Tenant<'_>, words: &str, input: &Value) -> Result<Printed> {
    fleetq_as(user, t, &format!("lease {words}"), input).await
}

pub(crate) async fn lease(t: &Tenant<'_>, words: &str) -> Result<Printed> {
    lease_as(User::Admin, t, words, &Value::Null).await
}
