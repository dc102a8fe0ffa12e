//! The lease and the job that a plan is for.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use fleetq_client::Client;
use fleetq_crds::{
    excerpt,
    fleet::{QuotaLease, QuotaLeaseSpec},
    jobs,
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    lease::{output::without_managed_fields, terms::Terms, text},
    simulate::manifests::files,
};

#[derive(Debug, Default)]
pub(super) struct Files {
    pub(super) job: Option<Value>,
    pub(super) lease: Option<Value>,
}

impl Files {
    pub(super) fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut found = Self::default();
        for path in paths {
            let objects = files::objects(if path.as_os_str() == "-" { Path::new("/dev/stdin") } else { path })?;
            found.take(objects).with_context(|| path.display().to_string())?;
        }
        Ok(found)
    }

    /// Other kinds are passed over, since a job often comes with its ConfigMap or Service.
    fn take(&mut self, objects: Vec<Value>) -> anyhow::Result<()> {
        let mut is_of_use = false;
        for object in objects {
            let (slot, what) = match text(&object["kind"]).as_str() {
                "QuotaLease" => (&mut self.lease, "lease"),
                kind if jobs::find(&text(&object["apiVersion"]), kind).is_some() => (&mut self.job, "job"),
                _ => continue,
            };
            ensure!(slot.replace(as_new(object)).is_none(), "it has a second {what}, and a plan is for one");
            is_of_use = true;
        }
        ensure!(is_of_use, "it has no batch/v1 Job and no QuotaLease");
        Ok(())
    }
}

/// A manifest that was exported from the cluster stands for what it says, not for the object that it came from.
fn as_new(mut object: Value) -> Value {
    let metadata = json!({"uid": null, "resourceVersion": null, "managedFields": null, "deletionTimestamp": null});
    json_patch::merge(&mut object, &json!({"metadata": metadata, "status": null}));
    object
}

#[derive(Debug, PartialEq)]
pub(super) enum Lease {
    Existing(String),
    New(Value),
}

impl Lease {
    pub(super) fn choose(name: Option<String>, mut terms: Terms, in_file: Option<Value>) -> anyhow::Result<Self> {
        match (name, terms.queue.is_some(), in_file) {
            (None, false, Some(lease)) => Ok(Self::New(lease)),
            (_, _, Some(_)) => bail!("a file has a QuotaLease: leave out the lease's name and flags, or that file"),
            (Some(name), false, None) => Ok(Self::Existing(name)),
            (None, false, None) => bail!("name a lease, state one with --queue and --cohort, or give its file with -f"),
            (name, true, None) => {
                // A plan depends on neither.
                terms.reason.get_or_insert_with(|| "a plan".to_owned());
                terms.length = terms.length.or(terms.until.is_none().then_some(SignedDuration::from_hours(1)));
                let spec: QuotaLeaseSpec = terms.spec(Timestamp::now())?;
                Ok(Self::New(json!(QuotaLease::new(name.as_deref().unwrap_or("planned"), spec))))
            }
        }
    }
}

/// The job is read with the caller's own rights.
pub(super) async fn job(
    in_file: Option<Value>,
    name: Option<&str>,
    namespace: Option<&str>,
    client: &Client,
) -> anyhow::Result<Value> {
    match (in_file, name) {
        (Some(job), None) => in_namespace(job, namespace, client.default_namespace()),
        (None, Some(name)) => stored_job(name, namespace.unwrap_or(client.default_namespace()), client).await,
        (Some(_), Some(_)) => bail!("a file has a job: leave out --job, or that file"),
        (None, None) => bail!("no file has a job: add one with -f, or name one that waits with --job"),
    }
}

fn in_namespace(mut job: Value, asked: Option<&str>, default: &str) -> anyhow::Result<Value> {
    let own = job["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
    if let Some((own, asked)) = own.zip(asked).filter(|(own, asked)| own != asked) {
        bail!("the job's manifest has the namespace {}, not {}: leave out -n", excerpt(own), excerpt(asked));
    }
    let patch = json!({"metadata": {"namespace": own.or(asked).unwrap_or(default)}});
    json_patch::merge(&mut job, &patch);
    Ok(job)
}

async fn stored_job(name: &str, namespace: &str, client: &Client) -> anyhow::Result<Value> {
    for kind in jobs::ALL {
        let found = fleetq_client::jobs::JobApi::new(client, *kind, namespace).get(name).await;
        if found.as_ref().is_err_and(|error| error.code() == Some(403)) && kind.framework() != "batch/job" {
            continue;
        }
        if let Some(job) = found.map_err(|error| anyhow!("cannot read the job: {}", error.message()))? {
            return Ok(without_managed_fields(job));
        }
    }
    bail!("there is no job {} in the namespace {}: see `kubectl fleetq jobs`", excerpt(name), excerpt(namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job() -> Value {
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a", "uid": "7"}, "status": {"active": 1}})
    }

    #[test]
    fn files_give_one_job_as_if_it_were_new() {
        let (mut files, other) = (Files::default(), json!({"kind": "ConfigMap"}));
        assert!(files.take(vec![other.clone(), json!(7)]).unwrap_err().to_string().contains("no batch/v1 Job"));
        files.take(vec![other, job()]).unwrap();
        assert_eq!(files.job, Some(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}})));
        assert!(files.take(vec![job()]).unwrap_err().to_string().contains("a second job"));
    }

    #[test]
    fn a_lease_comes_from_exactly_one_place() {
        let choose = |name: Option<&str>, file| Lease::choose(name.map(str::to_owned), Terms::default(), file);
        assert_eq!(choose(Some("a"), None).unwrap(), Lease::Existing("a".to_owned()));
        assert_eq!(choose(None, Some(json!({}))).unwrap(), Lease::New(json!({})));
        assert!(choose(None, None).is_err() && choose(Some("a"), Some(json!({}))).is_err());
    }

    #[test]
    fn a_manifest_keeps_its_namespace() {
        let placed = in_namespace(job(), None, "context").unwrap();
        assert_eq!(placed["metadata"]["namespace"], "context");
        assert_eq!(in_namespace(placed.clone(), None, "other").unwrap(), placed);
        assert!(in_namespace(placed, Some("other"), "").unwrap_err().to_string().contains("leave out -n"));
    }
}
