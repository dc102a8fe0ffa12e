//! Runs a credential plugin. All that it prints may be secret, so none of it is ever repeated.

use std::fmt;
use std::process::Stdio;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

pub(super) const DEADLINE: Duration = Duration::from_secs(20);
const MOST_OUTPUT_BYTES: u64 = 256 * 1024;

/// A plugin that the administrator allows. Nothing here comes from a ClusterProfile.
#[derive(Clone, PartialEq, Eq)]
pub struct AccessProvider {
    pub name: String,
    /// Of the `ExecCredential` that it is given and prints.
    pub api_version: String,
    pub command: String,
    pub args: Vec<String>,
    /// On top of the manager's own.
    pub env: Vec<(String, String)>,
    /// Whether it is told which cluster the credentials are for.
    pub provides_cluster_info: bool,
}

impl fmt::Debug for AccessProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessProvider").field("name", &self.name).finish_non_exhaustive()
    }
}

/// It has no `Debug`, so it cannot reach a log.
pub(super) struct Credential {
    /// As a kubeconfig has it.
    pub(super) user: Value,
    /// How long it is good for from now, if the plugin has said so.
    pub(super) life: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Printed {
    api_version: String,
    kind: String,
    status: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// Ends the plugin, and all that it has started, if it is given up on.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // The ID is there only until the plugin has been waited for, so it cannot have passed to another process.
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl AccessProvider {
    /// `cluster` is in the form of `ExecCredential`'s `spec.cluster`. A problem continues a sentence about the plugin.
    pub(super) async fn issue(&self, cluster: &Value, deadline: Duration) -> Result<Credential, String> {
        let running = tokio::time::timeout(deadline, self.run(cluster));
        let output = running.await.map_err(|_| format!("did not finish within {deadline:?}"))??;
        self.credential(&output)
    }

    async fn run(&self, cluster: &Value) -> Result<Vec<u8>, String> {
        let mut request =
            json!({"apiVersion": self.api_version, "kind": "ExecCredential", "spec": {"interactive": false}});
        if self.provides_cluster_info {
            request["spec"]["cluster"] = cluster.clone();
        }
        let mut command = Command::new(&self.command);
        command.args(&self.args).envs(self.env.iter().cloned()).env("KUBERNETES_EXEC_INFO", request.to_string());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut running = Running(command.spawn().map_err(|error| format!("did not start ({})", error.kind()))?);
        let (mut output, lost) = (Vec::new(), |error: std::io::Error| format!("cannot be followed ({})", error.kind()));
        if let Some(stdout) = running.0.stdout.take() {
            stdout.take(MOST_OUTPUT_BYTES + 1).read_to_end(&mut output).await.map_err(lost)?;
        }
        if output.len() as u64 > MOST_OUTPUT_BYTES {
            return Err(format!("printed more than {} KiB", MOST_OUTPUT_BYTES / 1024));
        }
        let status = running.0.wait().await.map_err(lost)?;
        if status.success() { Ok(output) } else { Err(format!("failed ({status})")) }
    }

    fn credential(&self, output: &[u8]) -> Result<Credential, String> {
        let printed = serde_json::from_slice::<Printed>(output).ok();
        let Printed { status, .. } = printed
            .filter(|printed| printed.kind == "ExecCredential" && printed.api_version == self.api_version)
            .ok_or_else(|| format!("printed no ExecCredential of {} with a status", self.api_version))?;
        let filled = |field: Option<String>| field.filter(|text| !text.is_empty());
        let pem = |field| filled(field).map(|text| k8s_openapi::ByteString(text.into_bytes()));
        let (token, certificate, key) =
            (filled(status.token), pem(status.client_certificate_data), pem(status.client_key_data));
        if certificate.is_some() != key.is_some() || token.is_none() && key.is_none() {
            return Err("printed neither a token nor a client certificate with its key".to_owned());
        }
        let life = status.expiration_timestamp.map(|end| Duration::try_from(end.duration_since(Timestamp::now())));
        let life = life.transpose().map_err(|_| "printed credentials that have expired".to_owned())?;
        Ok(Credential {
            user: json!({"token": token, "client-certificate-data": certificate, "client-key-data": key}),
            life,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION: &str = "client.authentication.k8s.io/v1";

    fn shell(script: &str) -> AccessProvider {
        AccessProvider {
            name: "test".into(),
            api_version: VERSION.into(),
            command: "sh".into(),
            args: vec!["-c".into(), script.into()],
            env: vec![("SECRET".into(), "hunter2".into())],
            provides_cluster_info: false,
        }
    }

    fn printing(status: &Value) -> AccessProvider {
        shell(&format!("echo '{}'", json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})))
    }

    #[tokio::test]
    async fn a_token_or_a_certificate_is_taken_with_its_life() {
        let end = Timestamp::now() + Duration::from_hours(1);
        let token =
            printing(&json!({"token": "t", "expirationTimestamp": end})).issue(&Value::Null, DEADLINE).await.unwrap();
        assert!(token.user["token"] == "t" && token.life.is_some_and(|life| (3500..=3600).contains(&life.as_secs())));
        let pair = printing(&json!({"clientCertificateData": "c", "clientKeyData": "k"}));
        let pair = pair.issue(&Value::Null, DEADLINE).await.unwrap();
        assert_eq!(pair.user, json!({"token": null, "client-certificate-data": "Yw==", "client-key-data": "aw=="}));
        assert_eq!(pair.life, None);
    }

    #[tokio::test]
    async fn the_plugin_hears_of_the_cluster_only_if_the_administrator_says_so() {
        for provides_cluster_info in [false, true] {
            let provider = AccessProvider { provides_cluster_info, ..shell(r#"printf %s "$KUBERNETES_EXEC_INFO""#) };
            let request: Value = serde_json::from_slice(&provider.run(&json!({"server": "s"})).await.unwrap()).unwrap();
            assert_eq!(request["spec"]["cluster"]["server"] == "s", provides_cluster_info);
            assert_eq!(request["spec"]["interactive"], false);
        }
    }

    #[tokio::test]
    async fn a_bad_plugin_is_explained_without_its_output() {
        for (provider, expected) in [
            (AccessProvider { command: "/nowhere/plugin".into(), ..shell("") }, "did not start (entity not found)"),
            (shell("echo $SECRET; echo $SECRET >&2; exit 3"), "failed (exit status: 3)"),
            (shell("echo $SECRET"), "printed no ExecCredential"),
            (shell("yes $SECRET"), "printed more than 256 KiB"),
            (printing(&json!({"token": "t", "expirationTimestamp": "hunter2"})), "printed no ExecCredential"),
            (printing(&json!({"token": "hunter2", "expirationTimestamp": "2001-01-01T00:00:00Z"})), "have expired"),
            (printing(&json!({"clientKeyData": "hunter2"})), "neither a token nor"),
            (printing(&json!({"token": ""})), "neither a token nor"),
        ] {
            let problem = provider.issue(&Value::Null, DEADLINE).await.err().unwrap();
            assert!(problem.contains(expected) && !problem.contains("hunter2"), "{problem}");
        }
    }

    #[tokio::test]
    async fn a_plugin_that_hangs_is_ended_with_what_it_started() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        assert!(Command::new("mkfifo").arg(&pipe).status().await.unwrap().success());
        let provider = shell(&format!("sleep 60 > '{}' & wait", pipe.display()));
        let mut issuing = Box::pin(provider.issue(&Value::Null, DEADLINE));
        // Opening waits for the plugin's child, and reading ends when that is gone.
        let mut pipe = tokio::select! {
            opened = tokio::fs::File::open(&pipe) => opened.unwrap(),
            _ = &mut issuing => panic!("the plugin has ended by itself"),
        };
        drop(issuing);
        tokio::time::timeout(DEADLINE, pipe.read_to_end(&mut Vec::new())).await.unwrap().unwrap();

        let problem = shell("sleep 60").issue(&Value::Null, Duration::from_millis(50)).await.err().unwrap();
        assert_eq!(problem, "did not finish within 50ms");
    }
}
