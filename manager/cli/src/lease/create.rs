//! `kubectl fleetq lease create`.

use anyhow::ensure;
use clap::ArgGroup;
use fleetq_crds::{excerpt, fleet::QuotaLease, selector};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::{
    Manager, Outcome,
    access::failure,
    output::{Change, DryRun},
    terms::Terms,
};

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("end").args(["length", "until"]).required(true))]
pub struct Options {
    /// The lease's name, which donors and victims are told
    #[arg(requires_all = ["queue", "cohort", "reason"])]
    name: String,
    #[command(flatten)]
    change: Change,
    #[command(flatten)]
    terms: Terms,
}

impl Options {
    pub(super) async fn run(self, manager: &Manager) -> anyhow::Result<Outcome> {
        let name = &self.name;
        ensure!(
            selector::is_object_name(name),
            "{} cannot name a lease: use lower-case letters, digits, '-' and '.'",
            excerpt(name)
        );
        let lease = json!(QuotaLease::new(name, self.terms.spec(Timestamp::now())?));
        let stored = match self.change.dry_run {
            DryRun::Client => Ok(lease),
            DryRun::Server => manager.connect().await?.api::<QuotaLease>(None).dry_run_create(&lease).await,
            DryRun::None => manager.connect().await?.api::<QuotaLease>(None).create(&lease).await,
        };
        self.change.outcome(stored.map_err(|error| failure("create the lease", &error))?, "created")
    }
}
