//! Runs the `kubectl-fleetq` program.

use anyhow::{Result, ensure};
use fleetq_lab::{Tenant, User, programs};
use serde_json::Value;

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

/// `kubectl fleetq lease WORDS`, in which `@` stands for the tenant's prefix.
pub(crate) async fn lease_as(user: User, t: &Tenant<'_>, words: &str, input: &Value) -> Result<Printed> {
    let (program, stdin) = (programs::fleetq(&[PLUGIN], None).await?, tempfile::NamedTempFile::new()?);
    serde_json::to_writer(&stdin, input)?;
    let mut plugin = tokio::process::Command::new(&program[PLUGIN]);
    plugin.arg("--kubeconfig").arg(t.manager().kubeconfig(user)).arg("lease");
    plugin.args(words.replace('@', &t.name("")).split(' ')).stdin(stdin.reopen()?).kill_on_drop(true);
    let output = plugin.output().await?;
    let (out, err) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    Ok(Printed { code: output.status.code(), out, err })
}

pub(crate) async fn lease(t: &Tenant<'_>, words: &str) -> Result<Printed> {
    lease_as(User::Admin, t, words, &Value::Null).await
}
