//! `kubectl fleetq lease list`.

use std::iter;

use fleetq_client::Filter;
use fleetq_crds::fleet::{CREATED_BY_ANNOTATION, QuotaLease};
use serde_json::{Value, json};

use super::{
    Manager, Outcome,
    access::failure,
    output::{Format, without_managed_fields},
    text,
};
use crate::columns::aligned;

const HEADINGS: [&str; 8] = ["NAME", "QUEUE", "COHORT", "STATE", "TAKEN", "UNTIL", "CREATOR", "REASON"];

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Print the leases whole
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Options {
    pub(super) async fn run(self, manager: &Manager) -> anyhow::Result<Outcome> {
        let listed = manager.connect().await?.api::<QuotaLease>(None).list(&Filter::default()).await;
        let leases: Vec<Value> = listed.map_err(|error| failure("list leases", &error))?;
        Ok(match self.output {
            Some(format) => {
                let items: Value = leases.into_iter().map(without_managed_fields).collect();
                format.render(&json!({"apiVersion": "v1", "kind": "List", "items": items}))?.into()
            }
            None if leases.is_empty() => Outcome { notes: vec!["No leases.".to_owned()], ..Outcome::default() },
            None => aligned(iter::once(HEADINGS.map(str::to_owned)).chain(leases.iter().map(cells))).into(),
        })
    }
}

fn cells(lease: &Value) -> [String; HEADINGS.len()] {
    let (metadata, spec, status) = (&lease["metadata"], &lease["spec"], &lease["status"]);
    [
        &metadata["name"],
        &spec["clusterQueue"],
        &spec["cohort"],
        &status["state"],
        &status["summary"],
        &spec["notAfter"],
        &metadata["annotations"][CREATED_BY_ANNOTATION],
        &spec["reason"],
    ]
    .map(text)
}
