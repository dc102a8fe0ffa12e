//! One fleet of `up`, and all that is done to it from other terminals.

use std::path::PathBuf;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetq_client::{Client, Options};
use fleetq_lab::programs::{MANAGER, SHIM};
use fleetq_lab::{Objects, SYSTEM_NAMESPACE, User, eventually, is_true};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{LAB, Lab};
use crate::bare_charts::render_for_lab;
use crate::harness::without_fleet;

const WORKERS: [&str; 2] = ["worker1", "worker2"];

struct Terminal<'a> {
    up: &'a Lab,
    folder: PathBuf,
}

impl Terminal<'_> {
    async fn run(&self, command: Command) -> Result<Output> {
        let mut command = tokio::process::Command::from(command);
        Ok(command.env("TMPDIR", self.up.scratch()).env("KUBECACHEDIR", self.up.home.path()).output().await?)
    }

    async fn succeeds(&self, command: Command) -> Result<String> {
        let (text, output) = (format!("{command:?}"), self.run(command).await?);
        ensure!(output.status.success(), "{text}: {output:?}");
        Ok(String::from_utf8(output.stdout)?)
    }

    async fn lab(&self, words: &str) -> Result<String> {
        self.succeeds(command(LAB, words)).await
    }

    async fn kubectl(&self, context: &str, words: &str, last: &str) -> Result<String> {
        let mut kubectl = command(fleetq_lab::programs::kubectl().await?, words);
        kubectl.args([last, "--context", context]).env("KUBECONFIG", self.folder.join("kubeconfig"));
        self.succeeds(kubectl).await
    }

    /// Seen from fleetq's own namespace.
    async fn cluster(&self, name: &str) -> Result<Objects> {
        let client = Client::connect(Some(&self.kubeconfig(name, User::Admin)), Options::new("test")).await?;
        Ok(Objects::new(client, name, SYSTEM_NAMESPACE))
    }

    fn kubeconfig(&self, cluster: &str, user: User) -> PathBuf {
        self.folder.join(cluster).join(format!("{}.kubeconfig", user.name()))
    }

    /// The kubeconfig with the token of the ServiceAccount that has this user's name.
    async fn as_account(&self, cluster: &str, user: User, kubeconfig: &[u8]) -> Result<String> {
        let token = self.kubectl(cluster, "--namespace kueue-system create token", user.name()).await?;
        let mut kubeconfig: Value = serde_json::from_slice(kubeconfig)?;
        kubeconfig["users"][0]["user"]["token"] = token.trim().into();
        Ok(kubeconfig.to_string())
    }

    /// It knows the fleet by its contexts alone.
    async fn drill(&self, args: &[&str]) -> Result<Lab> {
        let file = format!("--kubeconfig={}", self.folder.join("kubeconfig").display());
        let workers = ["--worker-context=worker1=worker1", "--worker-context=worker2=worker2"];
        Lab::start(&[&["drill", &file, "--manager-context=manager"], &workers[..], args].concat()).await
    }

    /// All that a drill may create or edit.
    async fn state(&self) -> Result<Vec<String>> {
        let kinds =
            "ResourceFlavor ClusterQueue QueuePolicy AdmissionCheck MultiKueueConfig MultiKueueCluster WorkerPolicy";
        let mut state = Vec::new();
        for (name, kinds) in [("manager", kinds), ("worker1", "Assignment"), ("worker2", "Assignment")] {
            let cluster = self.cluster(name).await?;
            for kind in kinds.split(' ').chain(["Namespace", "Deployment"]) {
                let describe = |it: Value| format!("{name} {kind} {} {}", it["metadata"]["name"], it["spec"]);
                state.extend(cluster.list(kind).await?.into_iter().map(describe));
            }
        }
        Ok(state)
    }
}

fn command(program: impl AsRef<std::ffi::OsStr>, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split(' '));
    command
}

#[test]
fn a_fleet_of_up_takes_faults_and_drills_under_the_accounts_of_the_charts() {
    without_fleet(async || {
        let mut lab = Lab::start(&["up", "--racks=1", "--nodes-per-rack=1", "--worker-lost-timeout=5s"]).await?;
        let output = lab.wait_for_output("Ctrl-C stops").await?;
        let folder = std::fs::read_dir(lab.scratch())?.next().context("the fleet has no folder")??.path();
        let terminal = Terminal { up: &lab, folder };

        wrong_names_get_the_right_ones(&terminal).await?;
        restart_under_the_accounts_of_the_charts(&terminal).await?;
        the_suggested_commands_run_a_job_and_move_it(&terminal, &output).await?;
        let before = terminal.state().await?;
        drills_pass_with_no_means_but_the_api(&terminal).await?;
        a_fault_that_does_nothing_fails_the_drill(&terminal).await?;
        ctrl_c_undoes_the_fault(&terminal).await?;
        eventually("the drills have left nothing", async || terminal.state().await, |after| *after == before).await?;
        for (cluster, program) in [("manager", MANAGER), ("worker1", SHIM), ("worker2", SHIM)] {
            let log = std::fs::read_to_string(terminal.folder.join(cluster).join(format!("{program}.log")))?;
            assert!(!log.contains("forbidden"), "{log}");
        }

        lab.signal(Signal::INT);
        lab.assert_ends_cleanly_with(0).await
    });
}

async fn wrong_names_get_the_right_ones(terminal: &Terminal<'_>) -> Result<()> {
    for (words, expected) in [
        ("cut manager", r#"no worker is named "manager": choose from worker1, worker2"#),
        ("delay west 1s", r#"no worker is named "west": choose from worker1, worker2"#),
        ("heal west", r#"no cluster is named "west": choose from manager, worker1, worker2"#),
        ("kill shim", "name the worker: one of worker1, worker2"),
    ] {
        let Output { status, stderr, .. } = terminal.run(command(LAB, words)).await?;
        assert_eq!((status.code(), String::from_utf8(stderr)?), (Some(1), format!("error: {expected}\n")));
    }
    for (args, expected) in [
        (["requeue", "--yes", "--worker-context=west=worker2"], "contexts worker2 and worker2 lead to one cluster"),
        (["requeue", "--yes", "--worker-context=west=nowhere"], r#"no context "nowhere""#),
        (["manager", "--yes", "--system-namespace=default"], "has no Deployment default/fleetq-manager"),
        (["drain", "requeue", "--slack=1s"], "nothing was changed. Add --yes"),
    ] {
        let mut drill = terminal.drill(&args).await?;
        drill.assert_ends_cleanly_with(1).await?;
        assert!(drill.output().contains(expected) && !drill.output().contains("submit"), "{}", drill.output());
    }
    Ok(())
}

async fn restart_under_the_accounts_of_the_charts(terminal: &Terminal<'_>) -> Result<()> {
    let manager = terminal.cluster("manager").await?;
    for (cluster, side, user) in
        [("manager", "manager", User::Manager), ("worker1", "worker", User::Shim), ("worker2", "worker", User::Shim)]
    {
        let mut items = fleetq_lab::parse_yaml(&render_for_lab(side, &[])?)?;
        // The lab's bindings have the same names, and what runs now still needs them.
        for binding in items.iter_mut().filter(|item| item.get("roleRef").is_some()) {
            let name = binding["metadata"]["name"].as_str().context("a binding has no name")?;
            binding["metadata"]["name"] = json!(format!("{name}-account"));
        }
        let chart = terminal.folder.join("chart.json");
        std::fs::write(&chart, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())?;
        terminal.kubectl(cluster, "apply --server-side --force-conflicts --filename", &chart.to_string_lossy()).await?;
        let file = terminal.kubeconfig(cluster, user);
        std::fs::write(&file, terminal.as_account(cluster, user, &std::fs::read(&file)?).await?)?;
    }
    let configuration = manager.get("ConfigMap", MANAGER).await?["data"]["config.yaml"].take();
    let configuration = fleetq_lab::parse_yaml(configuration.as_str().context("no configuration")?)?;
    assert_eq!(fleetq_manager::config::Settings::from_value(&configuration[0]).err(), None);
    for worker in WORKERS {
        let name = format!("{worker}-secret");
        let old = manager.get("Secret", &name).await?["data"]["kubeconfig"].take();
        let old = BASE64_STANDARD.decode(old.as_str().context("no kubeconfig")?)?;
        let new = terminal.as_account(worker, User::Dispatcher, &old).await?;
        manager.patch("Secret", &name, json!({"stringData": {"kubeconfig": new}})).await?;
        assert_eq!(terminal.lab(&format!("kill shim {worker}")).await?, format!("Killed {worker}/{SHIM}.\n"));
    }
    assert_eq!(terminal.lab("kill manager").await?, format!("Killed manager/{MANAGER}.\n"));
    terminal.lab("kill api-server worker2").await?;
    assert!(terminal.cluster("worker2").await?.list("Pod").await.is_err());
    terminal.lab("delay worker1 20ms").await?;

    let healed = terminal.lab("heal").await?;
    for part in ["link to worker1", "manager/fleetq-manager", "worker2/kube-apiserver", "worker1/fleetq-worker-shim"] {
        assert!(healed.contains(part), "{healed}");
    }
    assert_eq!(terminal.lab("heal").await?, "There was nothing to heal.\n");
    Ok(())
}

async fn the_suggested_commands_run_a_job_and_move_it(terminal: &Terminal<'_>, output: &str) -> Result<()> {
    let commands: Vec<_> = output.lines().filter_map(|line| line.strip_prefix("    ")).collect();
    let [export, create, workloads, pods, cut, heal] = commands[..] else { panic!("{output}") };
    let shell = async |line: &str| {
        let mut shell = command("/bin/sh", "-ec");
        shell.arg(format!("{export}; {line}"));
        terminal.succeeds(shell).await
    };
    let running = async |worker: &str, count: usize| {
        let table = async || shell(&pods.replace("worker1", worker)).await;
        let what = format!("{count} pods run on {worker}");
        eventually(&what, table, |table| table.matches("Running").count() == count).await
    };
    // Which worker is back first is open, so the job starts while the other is held.
    let manager = terminal.cluster("manager").await?.in_namespace("default");
    manager
        .create(json!({"kind": "WorkerPolicy", "metadata": {"name": "worker2"}, "spec": {"stopPolicy": "Hold"}}))
        .await?;
    shell(create).await?;
    running("worker1", 2).await?;
    assert!(shell(workloads).await?.contains("research"));
    manager.delete("WorkerPolicy", "worker2").await?;

    shell(cut).await?;
    running("worker2", 2).await?;
    shell(heal).await?;
    running("worker1", 0).await?;

    terminal.kubectl("manager", "delete jobs", "--all").await?;
    for worker in WORKERS {
        let cluster = terminal.cluster(worker).await?;
        eventually("the job is gone", async || cluster.list("Assignment").await, Vec::is_empty).await?;
        manager.wait("MultiKueueCluster", worker, |cluster| is_true(cluster, "Active")).await?;
    }
    Ok(())
}

async fn drills_pass_with_no_means_but_the_api(terminal: &Terminal<'_>) -> Result<()> {
    let mut drill = terminal.drill(&["requeue", "silent-shim", "--yes"]).await?;
    // The lab has no Deployment controller, so the test plays that part.
    drill.wait_for_output("PASSED: requeue").await?;
    let worker = terminal.cluster("worker1").await?;
    for (replicas, order) in [(0, "kill shim worker1"), (2, "heal worker1")] {
        worker.wait("Deployment", SHIM, |shim| shim["spec"]["replicas"] == replicas).await?;
        terminal.lab(order).await?;
    }
    drill.assert_ends_cleanly_with(0).await?;
    let output = drill.output();
    for text in ["everyone's jobs on worker1", "held    The job runs on another worker", "PASSED: silent-shim"] {
        assert!(output.contains(text), "{output}");
    }
    Ok(())
}

async fn a_fault_that_does_nothing_fails_the_drill(terminal: &Terminal<'_>) -> Result<()> {
    let hooks = ["--stop-command=true", "--start-command=true"];
    let mut drill = terminal.drill(&["manager", "--yes", "--slack=1s", hooks[0], hooks[1]]).await?;
    drill.assert_ends_cleanly_with(1).await?;
    let output = drill.output();
    assert!(output.contains("BROKEN  While no manager runs") && output.contains("FAILED: manager"), "{output}");
    Ok(())
}

async fn ctrl_c_undoes_the_fault(terminal: &Terminal<'_>) -> Result<()> {
    let quote = fleetq_lab::programs::quote;
    let order = |verb| format!(r#"{} {verb} "$1" --fleet {}"#, quote(LAB), quote(&terminal.folder.to_string_lossy()));
    // The signal comes while the hook is under way, and the cut only after that.
    let (cut, heal) = (format!("--cut-command=sleep 1; {}", order("cut")), format!("--heal-command={}", order("heal")));
    let (mut drill, said) = (terminal.drill(&["never", "--yes", &cut, &heal]).await?, terminal.up.output().len());
    drill.wait_for_output("drill    run --cut-command with worker1").await?;
    drill.signal(Signal::INT);
    drill.assert_ends_cleanly_with(130).await?;
    let expected = "Cut the link between the manager and worker1.\nHealed the link to worker1.\n";
    assert_eq!(&terminal.up.output()[said..], expected);
    Ok(())
}
