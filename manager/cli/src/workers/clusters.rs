//! `kubectl fleetq clusters`: each worker's health and room.

use fleetq_core::{ClusterView, FlavorRoom, Gang};
use fleetq_manager::view::CLUSTERS;
use serde_json::json;

use crate::manager::{Manager, list_views};
use crate::screen::{Listed, Sheet};

const HEADINGS: [&str; 10] =
    ["NAME", "STATE", "JOBS", "FLAVOR", "NODES", "GPUS", "FREE", "FREE NODES", "LARGEST GANG", "MESSAGE"];
const NOTE: &str =
    "LARGEST GANG: the most free GPUs in one domain of each level, and in brackets the most whole free nodes.";

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    listed: Listed,
}

impl Options {
    pub async fn run(self, manager: &Manager) -> anyhow::Result<()> {
        let (client, is_wide) = (manager.connect().await?, self.listed.is_wide());
        let read = async || {
            let clusters: Vec<ClusterView> = list_views(&client, CLUSTERS).await?;
            let mut lines = vec![HEADINGS.map(str::to_owned).to_vec()];
            for cluster in &clusters {
                let blank = cluster.flavors.is_empty().then(FlavorRoom::default);
                lines.extend(cluster.flavors.iter().chain(&blank).map(|room| cells(cluster, room, is_wide).to_vec()));
            }
            for cells in &mut lines {
                cells.truncate(HEADINGS.len() - usize::from(!is_wide));
            }
            let has_gangs = clusters.iter().flat_map(|it| &it.flavors).any(|room| !room.largest_gangs.is_empty());
            let empty = clusters.is_empty().then_some("There are no workers; add one with `kubectl fleetq join`.");
            let notes = empty.or(has_gangs.then_some(NOTE)).map(str::to_owned).into_iter().collect();
            Ok(Sheet { lines, document: json!({"items": clusters}), notes })
        };
        self.listed.show(read).await
    }
}

fn cells(cluster: &ClusterView, room: &FlavorRoom, is_wide: bool) -> [String; HEADINGS.len()] {
    let closure = cluster.stop_policy.as_deref().map(|stop| if stop == "Hold" { "Cordoned" } else { "Drain" });
    let state: Vec<&str> =
        [&*cluster.state].into_iter().chain(cluster.is_lost.then_some("Lost")).chain(closure).collect();
    let gang = |Gang { level, gpus, whole_nodes }: &Gang| {
        let name = level.rsplit('/').next().filter(|_| !is_wide).unwrap_or(level);
        format!("{name}={gpus}({whole_nodes})")
    };
    [
        cluster.name.to_string(),
        state.join(","),
        cluster.jobs.to_string(),
        room.flavor.to_string(),
        room.nodes.to_string(),
        room.gpus.to_string(),
        room.free_gpus.to_string(),
        room.whole_free_nodes.to_string(),
        room.largest_gangs.iter().map(gang).collect::<Vec<_>>().join(" "),
        cluster.message.to_string(),
    ]
}
