//! The `fleetq-lab` program, as a user runs it.

mod running;

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output};
use std::time::Duration;

use anyhow::Result;
use fleetq_lab::programs::{self, MANAGER, SHIM};
use fleetq_lab::{eventually, eventually_within};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::harness::without_fleet;

const LAB: &str = env!("CARGO_BIN_EXE_fleetq-lab");
const LONG: Duration = Duration::from_mins(6);

/// A lab with a temporary folder of its own, by which its files and its processes can be told from all others.
struct Lab {
    child: Child,
    home: TempDir,
}

impl Lab {
    async fn start(args: &[&str]) -> Result<Self> {
        let binaries = programs::fleetq(&[MANAGER, SHIM], None).await?;
        Self::start_with(binaries[MANAGER].parent().unwrap(), args).await
    }

    async fn start_with(bin_dir: &Path, args: &[&str]) -> Result<Self> {
        // Any install happens here, so that the lab's first children are servers.
        programs::kubectl().await?;
        let home = tempfile::tempdir()?;
        let (scratch, output) = (home.path().join("a folder"), File::create(home.path().join("output"))?);
        std::fs::create_dir(&scratch)?;
        let mut lab = Command::new(LAB);
        lab.args(args).arg("--bin-dir").arg(bin_dir).env("TMPDIR", scratch);
        let child = lab.stdout(output.try_clone()?).stderr(output).process_group(0).spawn()?;
        Ok(Self { child, home })
    }

    fn scratch(&self) -> PathBuf {
        self.home.path().join("a folder")
    }

    fn output(&self) -> String {
        std::fs::read_to_string(self.home.path().join("output")).unwrap()
    }

    async fn wait_for_output(&mut self, text: &str) -> Result<String> {
        let probe = async || Ok((self.child.try_wait()?, self.output()));
        let (_, output) =
            eventually_within(LONG, text, probe, |(end, seen)| end.is_some() || seen.contains(text)).await?;
        anyhow::ensure!(output.contains(text), "the lab ended without saying {text:?}:\n{output}");
        Ok(output)
    }

    async fn wait_for_an_api_server(&self) -> Result<()> {
        let has_one = |names: &Vec<String>| names.iter().any(|name| name == "kube-apiserver");
        eventually("an API server starts", async || Ok(self.processes()), has_one).await.map(drop)
    }

    /// To the whole process group, as a terminal does.
    fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    async fn exit(&mut self) -> Result<ExitStatus> {
        Ok(eventually_within(LONG, "the lab exits", async || Ok(self.child.try_wait()?), Option::is_some)
            .await?
            .unwrap())
    }

    /// The names of the lab's live descendants, which all inherit its TMPDIR.
    fn processes(&self) -> Vec<String> {
        let mark = format!("TMPDIR={}", self.scratch().display());
        let read = |process: &Path, file| {
            String::from_utf8_lossy(&std::fs::read(process.join(file)).unwrap_or_default()).into_owned()
        };
        let all = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        all.filter(|process| read(process, "environ").contains(&mark))
            .map(|it| read(&it, "comm").trim().to_owned())
            .collect()
    }

    fn leftovers(&self) -> Vec<String> {
        let files =
            std::fs::read_dir(self.scratch()).unwrap().flatten().map(|entry| entry.path().display().to_string());
        files.chain(self.processes()).collect()
    }

    async fn assert_ends_cleanly_with(&mut self, code: i32) -> Result<()> {
        assert_eq!(self.exit().await?.code(), Some(code), "{}", self.output());
        assert_eq!(self.leftovers(), [""; 0]);
        Ok(())
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn the_demo_runs_to_its_summary_and_leaves_nothing() {
    without_fleet(async || {
        let mut lab = Lab::start(&["demo"]).await?;
        lab.assert_ends_cleanly_with(0).await?;
        let output = lab.output();
        let says = |words: &[&str]| output.lines().any(|line| words.iter().all(|word| line.contains(word)));
        assert!(says(&["language/pretrain", "running", "us-east"]), "{output}");
        assert!(says(&["language/pretrain needed one rack", "us-east"]), "{output}");
        assert!(says(&["speech/transcribe-eu", "succeeded", "eu-west"]), "{output}");
        assert!(says(&["vision/big-batch failed", "137", "-r"]), "{output}");
        assert!(says(&["Team language", "borrowing"]) && says(&["waiting"]), "{output}");
        assert!(says(&["vision/segment moved from eu-west to ap-south"]), "{output}");
        assert!(says(&["speech/transcribe-eu could not leave eu-west"]), "{output}");
        assert!(says(&["frontier/hero ran as one gang under the lease launch", " and "]), "{output}");
        assert!(says(&["Watch:", "http://127.0.0.1:"]), "{output}");
        assert!(says(&["language gave", "has them back"]), "{output}");
        assert!(!output.contains('\x1b'), "{output}");
        Ok(())
    });
}

#[test]
fn ctrl_c_while_jobs_run_leaves_nothing() {
    without_fleet(async || {
        let mut lab = Lab::start(&["demo"]).await?;
        lab.wait_for_output("running").await?;
        lab.signal(Signal::INT);
        lab.assert_ends_cleanly_with(130).await
    });
}

#[test]
fn sigterm_during_start_up_leaves_nothing() {
    without_fleet(async || {
        let mut lab = Lab::start(&["demo"]).await?;
        lab.wait_for_an_api_server().await?;
        lab.signal(Signal::TERM);
        lab.assert_ends_cleanly_with(130).await
    });
}

#[test]
fn a_lab_that_is_killed_outright_leaves_nothing() {
    without_fleet(async || {
        let mut lab = Lab::start(&["up", "--workers=1"]).await?;
        lab.wait_for_an_api_server().await?;
        lab.signal(Signal::KILL);
        lab.exit().await?;
        eventually("all is gone", async || Ok(lab.leftovers()), Vec::is_empty).await.map(drop)
    });
}

#[test]
fn a_server_that_dies_while_starting_is_named_with_its_log() {
    without_fleet(async || {
        // A shell takes our binaries' flags for its own, and complains.
        let folder = tempfile::tempdir()?;
        for name in [MANAGER, SHIM] {
            std::os::unix::fs::symlink("/bin/sh", folder.path().join(name))?;
        }
        let mut lab = Lab::start_with(folder.path(), &["up", "--workers=1"]).await?;
        lab.assert_ends_cleanly_with(1).await?;
        let output = lab.output();
        assert!(output.contains("ended while starting") && output.contains("option"), "{output}");
        Ok(())
    });
}

/// With nothing on PATH, the lab can neither start nor download anything.
fn refusal(lab: &Path, args: &[&str]) -> String {
    let Output { status, stderr, .. } = Command::new(lab).args(args).env_clear().output().unwrap();
    assert!(!status.success());
    String::from_utf8(stderr).unwrap()
}

#[test]
fn a_bad_size_is_refused_with_its_flag_and_limits() {
    for (flag, limits) in
        [("--workers", "from 1 to 8"), ("--racks", "from 1 to 32"), ("--nodes-per-rack", "from 1 to 32")]
    {
        for value in ["0", "-1", "33", "99999999999999999999", "two", ""] {
            let message = refusal(Path::new(LAB), &["up", flag, value]);
            assert!(message.contains(flag) && message.contains(limits), "{message}");
        }
    }
}

#[test]
fn a_fault_or_a_drill_without_a_fleet_is_refused_in_one_line() -> Result<()> {
    let empty = tempfile::tempdir()?;
    std::fs::create_dir(empty.path().join("fleetq-lab-stale"))?;
    for args in [&["cut", "worker1"][..], &["heal"], &["kill", "manager"], &["drill", "requeue", "--attach"]] {
        let output = Command::new(LAB).args(args).env("TMPDIR", empty.path()).output()?;
        let line =
            format!("error: no fleet is running in {}; start one with `fleetq-lab up`\n", empty.path().display());
        assert_eq!((output.status.code(), String::from_utf8(output.stderr)?), (Some(1), line));
    }
    Ok(())
}

#[test]
fn of_two_fleets_neither_is_guessed() -> Result<()> {
    let parent = tempfile::tempdir()?;
    let listen = |name: &str| {
        std::fs::create_dir(parent.path().join(name))?;
        std::os::unix::net::UnixListener::bind(parent.path().join(name).join("control.sock"))
    };
    let _fleets = [listen("fleetq-lab-a")?, listen("fleetq-lab-b")?];
    let message = String::from_utf8(Command::new(LAB).arg("heal").env("TMPDIR", parent.path()).output()?.stderr)?;
    assert!(
        ["choose one with --fleet", "fleetq-lab-a", "fleetq-lab-b"].iter().all(|it| message.contains(it)),
        "{message}"
    );
    Ok(())
}

#[test]
fn a_drill_on_real_clusters_assumes_no_context_and_no_half_of_a_hook() {
    let named = ["drill", "requeue", "--yes", "--manager-context=m", "--worker-context=a=a"];
    for (args, missing) in [
        (&named[..3], "--manager-context"),
        (&named[..4], "--worker-context"),
        (&named, "two workers or more"),
        (&[&named[..], &["--worker-context=b"]].concat(), "as in west=prod-west"),
        (&[&named[..], &["--cut-command=true"]].concat(), "--heal-command"),
    ] {
        let message = refusal(Path::new(LAB), args);
        assert!(message.contains(missing), "{message}");
    }
}

#[test]
fn a_bin_dir_without_our_binaries_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let message = refusal(Path::new(LAB), &["demo", "--bin-dir", folder.path().to_str().unwrap()]);
    assert!(message.contains("--bin-dir: there is no program fleetq-manager"), "{message}");
}

#[test]
fn a_lab_installed_alone_gives_the_command_for_the_rest() -> Result<()> {
    let root = tempfile::tempdir_in(Path::new(LAB).parent().unwrap())?;
    let installed = root.path().join("bin/fleetq-lab");
    std::fs::create_dir(root.path().join("bin"))?;
    std::fs::hard_link(LAB, &installed)?;
    let notes = "[v1]\n\"fleetq-lab 0.1.0 (git+file:///src/fleetq?branch=main#0123abcd)\" = [\"fleetq-lab\"]\n";
    std::fs::write(root.path().join(".crates.toml"), notes)?;
    let message = refusal(&installed, &["demo"]);
    assert!(message.contains("--git file:///src/fleetq --rev 0123abcd fleetq-manager fleetq-worker-shim"), "{message}");
    Ok(())
}
