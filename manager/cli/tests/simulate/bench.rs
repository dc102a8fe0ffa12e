//! A folder of input files, and the program run in it.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const ONE_NODE: &str = "--clusters 1 --gpus-per-cluster 8";

pub(crate) struct Bench(TempDir);

pub(crate) struct Output {
    pub(crate) is_success: bool,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Bench {
    /// Starts with `jobs.csv`.
    pub(crate) fn new(trace: impl AsRef<[u8]>) -> Self {
        Self(TempDir::new().unwrap()).with("jobs.csv", trace)
    }

    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes `policy/all.yaml`. Every run then reads that folder.
    pub(crate) fn with_objects(self, objects: &[Value]) -> Self {
        self.with("policy/all.yaml", objects.iter().map(Value::to_string).collect::<Vec<_>>().join("\n---\n"))
    }

    pub(crate) fn run(&self, arguments: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-fleetq"));
        command.current_dir(&self.0).args(["simulate", "--trace", "jobs.csv"]).args(arguments.split_whitespace());
        if self.0.path().join("policy").exists() {
            command.args(["--manifests", "policy"]);
        }
        let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Output { is_success: output.status.success(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub(crate) fn report(&self, arguments: &str) -> Value {
        let output = self.run(&format!("{arguments} -o json"));
        assert!(output.is_success, "{}", output.stderr);
        serde_json::from_str(&output.stdout).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, arguments: &str, cause: &str) {
        let Output { is_success, stdout, stderr } = self.run(arguments);
        assert!(!is_success && stdout.is_empty(), "expected {cause:?}, and got a report:\n{stdout}");
        assert!(stderr.starts_with("error: ") && stderr.contains(cause), "expected {cause:?} in:\n{stderr}");
    }
}

#[track_caller]
pub(crate) fn team<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["teams"].as_array().unwrap().iter().find(|team| team["name"] == name).unwrap()
}

#[track_caller]
pub(crate) fn longest_wait(report: &Value, name: &str) -> u64 {
    team(report, name)["waitSeconds"]["max"].as_u64().unwrap()
}

/// Compares only the fields that `expected` has.
#[track_caller]
pub(crate) fn assert_has(actual: &Value, expected: &Value) {
    for (field, value) in expected.as_object().unwrap() {
        if value.is_object() {
            assert_has(&actual[field], value);
        } else {
            assert_eq!(&actual[field], value, "{field} of {actual:#}");
        }
    }
}

pub(crate) fn object(kind: &str, name: &str, spec: Value) -> Value {
    let is_ours = matches!(kind, "QueuePolicy" | "QuotaLease");
    let api_version = if is_ours { "fleetq.dev/v1alpha1" } else { "kueue.x-k8s.io/v1beta2" };
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    object["spec"] = spec;
    object
}

pub(crate) fn flavor() -> Value {
    object("ResourceFlavor", "gpu", json!({}))
}

/// A ClusterQueue with GPUs of [`flavor`], and the further fields of `spec`.
pub(crate) fn queue(name: &str, gpus: u32, mut spec: Value) -> Value {
    let quota = json!({"name": "gpu", "resources": [{"name": "nvidia.com/gpu", "nominalQuota": gpus}]});
    spec["resourceGroups"] = json!([{"coveredResources": ["nvidia.com/gpu"], "flavors": [quota]}]);
    object("ClusterQueue", name, spec)
}

pub(crate) fn policy(spec: Value) -> Value {
    object("QueuePolicy", "default", spec)
}

pub(crate) fn class(name: &str, value: i32) -> Value {
    json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadPriorityClass", "metadata": {"name": name}, "value": value})
}
