//! Simulated GPU nodes.

use serde_json::{Value, json};

use super::kueue_object;

pub const GPU: &str = "nvidia.com/gpu";
pub const GPUS_PER_NODE: u32 = 8;
pub const CORES_PER_NODE: u32 = 96;
pub const GIB_PER_NODE: u32 = 1024;

/// On a node: what a ResourceFlavor selects it by.
pub const POOL_LABEL: &str = "lab.fleetq.dev/pool";
/// On a node: `b0` for racks `r0` and `r1`, `b1` for the next two, and so on.
pub const BLOCK_LABEL: &str = "lab.fleetq.dev/block";
/// On a node: `r0`, `r1` and so on.
pub const RACK_LABEL: &str = "lab.fleetq.dev/rack";
/// On a node and on a MultiKueueCluster: the cluster's name.
pub const REGION_LABEL: &str = "topology.kubernetes.io/region";
/// On a node: its name.
pub const HOST_LABEL: &str = "kubernetes.io/hostname";
/// The pool of the nodes that a plan lists, and the name of its ResourceFlavor.
pub const POOL: &str = "gpu";

const RACKS_PER_BLOCK: usize = 2;

pub(crate) fn node(name: &str, region: &str, pool: &str, rack: usize) -> Value {
    let size = json!({
        GPU: GPUS_PER_NODE.to_string(),
        "cpu": CORES_PER_NODE.to_string(),
        "memory": format!("{GIB_PER_NODE}Gi"),
        "ephemeral-storage": "4Ti",
        "pods": "110",
    });
    let labels = json!({
        HOST_LABEL: name,
        "kubernetes.io/os": "linux",
        REGION_LABEL: region,
        POOL_LABEL: pool,
        BLOCK_LABEL: format!("b{}", rack / RACKS_PER_BLOCK),
        RACK_LABEL: format!("r{rack}"),
    });
    let ready = json!({"type": "Ready", "status": "True", "reason": "Simulated"});
    let address = json!({"type": "InternalIP", "address": "127.0.0.1"});
    json!({
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "status": {"capacity": size, "allocatable": size, "conditions": [ready], "addresses": [address]},
    })
}

/// `sizes[i]` nodes in rack `i`, named as `PREFIX-r0-n0`.
pub(crate) fn racks(prefix: &str, region: &str, pool: &str, sizes: &[usize]) -> Vec<Value> {
    let places = sizes.iter().enumerate().flat_map(|(rack, &size)| (0..size).map(move |slot| (rack, slot)));
    places.map(|(rack, slot)| node(&format!("{prefix}-r{rack}-n{slot}"), region, pool, rack)).collect()
}

/// A ResourceFlavor that selects the nodes of a pool.
pub fn flavor(name: &str, pool: &str) -> Value {
    kueue_object("ResourceFlavor", name, json!({"nodeLabels": {POOL_LABEL: pool}}))
}

/// A Topology of blocks, racks and hosts, and a flavor of the same name that has it.
pub fn flavor_with_topology(name: &str, pool: &str) -> [Value; 2] {
    let levels = [BLOCK_LABEL, RACK_LABEL, HOST_LABEL].map(|label| json!({"nodeLabel": label}));
    let mut flavor = flavor(name, pool);
    flavor["spec"]["topologyName"] = name.into();
    [kueue_object("Topology", name, json!({"levels": levels})), flavor]
}
