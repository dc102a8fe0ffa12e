//! A user's own command for a fault.

use std::io::{Read, Seek};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};

const TIME_LIMIT: Duration = Duration::from_mins(5);
const MAX_QUOTED_BYTES: u64 = 2048;

pub(super) struct Hook {
    pub flag: &'static str,
    pub script: String,
    /// `$1` and so on. They never become part of the script's text.
    pub arguments: Vec<String>,
    pub context: String,
}

impl Hook {
    pub(super) async fn run(&self) -> Result<()> {
        self.run_within(TIME_LIMIT).await
    }

    async fn run_within(&self, limit: Duration) -> Result<()> {
        // A file, since a pipe would stay open in whatever the hook leaves running.
        let mut output = tempfile::tempfile()?;
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell.args(["-c", "--", &self.script, self.flag]).args(&self.arguments).env("FLEETQ_CONTEXT", &self.context);
        // Its own group keeps the terminal's Ctrl-C from it.
        shell.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).process_group(0);
        let mut child = shell.spawn().context("cannot run /bin/sh")?;
        let problem = if let Ok(status) = tokio::time::timeout(limit, child.wait()).await {
            match status? {
                status if status.success() => return Ok(()),
                status => format!("failed ({status})"),
            }
        } else {
            if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                kill_process_group(group, Signal::KILL)?;
            }
            child.wait().await?;
            format!("did not end within {limit:?}")
        };
        let mut said = Vec::new();
        output.seek(std::io::SeekFrom::Start(output.metadata()?.len().saturating_sub(MAX_QUOTED_BYTES)))?;
        output.take(MAX_QUOTED_BYTES).read_to_end(&mut said)?;
        bail!("{}", format!("{} {problem}\n{}", self.flag, String::from_utf8_lossy(&said)).trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hook(script: &str, name: &str) -> Hook {
        Hook { flag: "--cut-command", script: script.to_owned(), arguments: vec![name.to_owned()], context: "c".into() }
    }

    #[tokio::test]
    async fn a_name_stays_text_and_a_failure_quotes_the_output() {
        let name = "a b'; $(echo x) \"*";
        let error = hook(r#"printf '<%s|%s>' "$1" "$FLEETQ_CONTEXT" >&2; exit 3"#, name).run().await.unwrap_err();
        assert_eq!(error.to_string(), format!("--cut-command failed (exit status: 3)\n<{name}|c>"));
    }

    #[tokio::test]
    async fn a_hook_that_hangs_is_ended() {
        let error = hook("sleep 1000", "west").run_within(Duration::from_millis(50)).await.unwrap_err();
        assert_eq!(error.to_string(), "--cut-command did not end within 50ms");
    }
}
