//! A plan, for people.

use fleetq_manager::plan::{LeasePlan, PlannedPart, Victim};

use crate::{columns::harmless, columns::section, lease::donors::Owners};

const MOST_NODES_SHOWN: usize = 4;

pub(super) fn of(plan: &LeasePlan, job: &str, owners: &Owners) -> String {
    if let Some(obstacle) = &plan.obstacle {
        return harmless(&format!("{job} would not start, and would evict nobody. {obstacle}")) + "\n";
    }
    let clusters: Vec<_> = plan.parts.iter().map(|part| part.cluster.as_str()).collect();
    let place = if clusters.is_empty() { "the manager cluster".to_owned() } else { clusters.join(" and ") };
    let lost = hours(plan.lost_gpu_seconds);
    let cost = match plan.victim_count {
        0 => "nobody".to_owned(),
        1 => format!("1 job, which would lose {lost} GPU-hours"),
        count => format!("{count} jobs, which would lose {lost} GPU-hours"),
    };
    let mut text = harmless(&format!("{job} would run on {place}, and evict {cost}.")) + "\n";
    if !plan.parts.is_empty() {
        text += &section("Placement", ["CLUSTER", "PODS", "NODES"], plan.parts.iter().map(part).collect());
    }
    text += &owners.section("Quota to take", &plan.taken);
    let (listed, count) = (plan.victims.len(), plan.victim_count);
    let title =
        if listed < count { format!("The {listed} of {count} victims that lose most") } else { "Victims".into() };
    let headings = ["NAMESPACE", "NAME", "QUEUE", "CLUSTER", "GPUS", "GPU-HOURS LOST"];
    text + &section(&title, headings, plan.victims.iter().map(victim).collect())
}

fn part(PlannedPart { cluster, pods, node_count, nodes }: &PlannedPart) -> [String; 3] {
    let shown = &nodes[..nodes.len().min(MOST_NODES_SHOWN)];
    let more = if shown.len() < *node_count { ", ..." } else { "" };
    let names = if shown.is_empty() { String::new() } else { format!(" ({}{more})", shown.join(", ")) };
    [cluster.clone(), pods.to_string(), format!("{node_count}{names}")]
}

fn victim(Victim { namespace, name, cluster_queue, clusters, gpus, lost_gpu_seconds }: &Victim) -> [String; 6] {
    [
        namespace.clone(),
        name.clone(),
        cluster_queue.clone(),
        clusters.join(","),
        gpus.to_string(),
        hours(*lost_gpu_seconds),
    ]
}

fn hours(seconds: u64) -> String {
    let tenths = seconds.saturating_add(180) / 360;
    format!("{}.{}", tenths / 10, tenths % 10)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_plan_leads_with_the_place_and_the_cost_and_says_what_it_leaves_out() {
        let victim = json!({
            "namespace": "vision", "name": "sweep", "clusterQueue": "vision", "clusters": ["east"], "gpus": 8,
            "lostGpuSeconds": 45_000,
        });
        let plan = json!({
            "parts": [
                {"cluster": "east", "pods": 5, "nodeCount": 5, "nodes": ["a", "b", "c", "d", "e"]},
                {"cluster": "west", "pods": 2, "nodeCount": 2, "nodes": []},
            ],
            "victims": [victim], "victimCount": 2, "lostGpuSeconds": 46_700,
            "taken": [{"clusterQueue": "vision", "flavor": "h100", "resource": "nvidia.com/gpu", "quantity": "56"}],
        });
        let expected = "\
lab/hero would run on east and west, and evict 2 jobs, which would lose 13.0 GPU-hours.

Placement:
  CLUSTER   PODS   NODES
  east      5      5 (a, b, c, d, ...)
  west      2      2

Quota to take:
  DONOR    FLAVOR   RESOURCE         AMOUNT   NOMINAL   SHARE
  vision   h100     nvidia.com/gpu   56       -         -

The 1 of 2 victims that lose most:
  NAMESPACE   NAME    QUEUE    CLUSTER   GPUS   GPU-HOURS LOST
  vision      sweep   vision   east      8      12.5
";
        assert_eq!(of(&from_value(plan).unwrap(), "lab/hero", &Owners::default()), expected);
    }
}
