//! `kubectl fleetq lease plan`. `inputs` finds the lease and the job, and `report` writes the manager's answer out.

mod inputs;
mod report;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::ArgGroup;
use fleetq_client::Client;
use fleetq_crds::fleet::QuotaLease;
use fleetq_manager::plan::{JOB_ANNOTATION, LeasePlan, MAX_JOB_BYTES, PLAN_ANNOTATION};
use serde_json::{Value, json};

use self::inputs::{Files, Lease};
use super::{
    Manager, Outcome,
    access::{absent, failure},
    donors::Owners,
    output::Format,
    terms::Terms,
    text,
};

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("hero").args(["filename", "job"]).required(true).multiple(true))]
pub struct Options {
    /// A lease that exists. Without one, give the flags of `create`, or a file with a QuotaLease
    name: Option<String>,
    /// A manifest with the job, the lease or both, or - for standard input. May be repeated
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// A job that waits in a queue
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// The job's namespace [default: the manifest's, or the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Print the plan whole, with its nodes
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    terms: Terms,
}

impl Options {
    pub(super) async fn run(self, manager: &Manager) -> anyhow::Result<Outcome> {
        let files = Files::read(&self.filename)?;
        let lease = Lease::choose(self.name, self.terms, files.lease)?;
        let client = manager.connect().await?;
        let namespace = self.namespace.as_deref().filter(|name| !name.is_empty());
        let job = inputs::job(files.job, self.job.as_deref(), namespace, &client).await?;
        let plan = ask(&client, lease, &job).await?;

        let mut outcome = Outcome { would_not_start: plan.obstacle.is_some(), ..Outcome::default() };
        if let Some(format) = self.output {
            outcome.text = format.render(&plan)?;
        } else {
            let owners = Owners::of(&plan.taken, &client).await;
            let name = job["metadata"]["name"].as_str().or(job["metadata"]["generateName"].as_str());
            let job = format!("{}/{}", text(&job["metadata"]["namespace"]), name.unwrap_or_default());
            (outcome.text, outcome.notes) = (report::of(&plan, &job, &owners), owners.notes);
        }
        Ok(outcome)
    }
}

async fn ask(client: &Client, lease: Lease, job: &Value) -> anyhow::Result<LeasePlan> {
    let job = job.to_string();
    ensure!(
        job.len() <= MAX_JOB_BYTES,
        "the job has {} bytes as JSON and the most is {MAX_JOB_BYTES}: move scripts and data out of it",
        job.len()
    );
    let question = json!({"metadata": {"annotations": {JOB_ANNOTATION: job, PLAN_ANNOTATION: null}}});
    let leases = client.api::<QuotaLease>(None);
    let answer = match lease {
        Lease::Existing(name) => match leases.dry_run_merge::<Value>(&name, &question).await {
            Err(error) if error.is_not_found() => return Err(absent(client, &name).await),
            answer => answer,
        },
        Lease::New(mut lease) => {
            json_patch::merge(&mut lease, &question);
            match leases.dry_run_create(&lease).await {
                // Its terms count in place of the stored ones, under any name.
                Err(error) if error.is_already_exists() => {
                    lease["metadata"]["generateName"] = lease["metadata"]["name"].take();
                    leases.dry_run_create(&lease).await
                }
                answer => answer,
            }
        }
    };
    let answer = answer.map_err(|error| failure("get a plan", &error))?;
    let plan = answer["metadata"]["annotations"][PLAN_ANNOTATION].as_str();
    LeasePlan::unpacked(plan.context("the manager did not answer: see whether it runs, and ask again")?)
        .context("cannot read the manager's answer; use the plugin of the manager's version")
}
