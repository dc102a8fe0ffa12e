//! The command itself, and finding one job by the name that a person gives.

use std::collections::BTreeSet;

use anyhow::bail;
use fleetq_client::Client;
use fleetq_core::nearest;
use fleetq_crds::excerpt;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::listing::Positions;
use super::{Listing, Row, Scope, Snapshot};
use crate::manager::{Manager, Namespace};
use crate::screen::{Listed, Sheet};

const VISIBILITY: &str = "visibility.kueue.x-k8s.io";
/// Of one LocalQueue. The manager admits nothing while it lists them.
const MOST_POSITIONS: &str = "1000";

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    namespace: Namespace,
    /// List every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    listed: Listed,
}

impl Options {
    pub async fn run(self, manager: &Manager) -> anyhow::Result<()> {
        let client = manager.connect().await?;
        let namespace = (!self.all_namespaces).then(|| self.namespace.or_default(&client));
        let read = async || {
            let mut listing = Listing::new(&Snapshot::read(&client, namespace).await?, namespace, Timestamp::now());
            if let Some(positions) = positions(&client, &listing).await {
                listing.adopt(&positions);
            }
            Ok(Sheet {
                lines: listing.lines(self.listed.is_wide()),
                document: json!({"items": listing.rows}),
                notes: listing.notes,
            })
        };
        self.listed.show(read).await
    }
}

/// For a caller who cannot see whole lines: the manager's own positions, if it may ask for them.
async fn positions(client: &Client, listing: &Listing) -> Option<Positions> {
    let waiting = listing.rows.iter().filter(|row| listing.scope == Scope::LocalQueue && row.position.is_some());
    let queues: BTreeSet<(&str, &str)> = waiting.map(|row| (&*row.namespace, &*row.queue)).collect();
    let mut positions = Positions::new();
    for (namespace, queue) in queues {
        let path = ["apis", VISIBILITY, "v1beta2", "namespaces", namespace, "localqueues", queue, "pendingworkloads"];
        let line: Value = client.read(&path, &[("limit", MOST_POSITIONS)]).await.ok()?;
        for item in line["items"].as_array().into_iter().flatten() {
            let position = usize::try_from(item["positionInClusterQueue"].as_u64()?).ok()?.saturating_add(1);
            positions.insert((namespace.to_owned(), item["metadata"]["name"].as_str()?.to_owned()), position);
        }
    }
    Some(positions).filter(|positions| !positions.is_empty())
}

/// `name` is a job's, or `KIND/NAME`, or a Workload's.
pub(crate) async fn find(client: &Client, namespace: &str, name: &str) -> anyhow::Result<(Row, Snapshot)> {
    let snapshot = Snapshot::read_only(client, namespace).await?;
    let rows = Listing::new(&snapshot, Some(namespace), Timestamp::now()).rows;
    let is_meant = |row: &&Row| match name.split_once('/') {
        Some((kind, name)) => {
            row.name == name && kind.split('.').next().is_some_and(|it| it.eq_ignore_ascii_case(&row.kind))
        }
        None => row.name == name || row.workload.as_deref() == Some(name),
    };
    let found: Vec<&Row> = rows.iter().filter(is_meant).collect();
    match found[..] {
        [] if rows.is_empty() => bail!("there is no queued job in the namespace {namespace}; name another with -n"),
        [] => {
            let valid = nearest(name, rows.iter().map(|row| &row.name));
            bail!(
                "there is no queued job {} in the namespace {namespace}; the nearest names are: {valid}",
                excerpt(name)
            )
        }
        // The Workload of a deleted job may still be there beside that of its namesake.
        [first, ..] if found.iter().all(|row| row.kind == first.kind) => {
            Ok((found.iter().copied().max_by_key(|row| row.created).unwrap_or(first).clone(), snapshot))
        }
        _ => {
            let each: Vec<String> =
                found.iter().map(|row| format!("{}/{}", row.kind.to_lowercase(), row.name)).collect();
            bail!("several jobs are named {name}; write one of: {}", each.join(", "))
        }
    }
}
