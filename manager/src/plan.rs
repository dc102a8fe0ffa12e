//! What a QuotaLease would do for a job, as the manager tells it to `kubectl fleetq lease plan`.
//!
//! The question is a dry run of the lease with the job in [`JOB_ANNOTATION`], so the API server decides who may ask.
//! The object that comes back has the plan in [`PLAN_ANNOTATION`] instead.

use std::io::{Read, Write};

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use fleetq_crds::fleet::TakenQuota;
use serde::{Deserialize, Serialize};

/// The job, as JSON.
pub const JOB_ANNOTATION: &str = "fleetq.dev/plan-for";
/// A [`LeasePlan`] as JSON, in gzip and Base64: as plain text, 2,000 victims would not fit in an object's annotations.
pub const PLAN_ANNOTATION: &str = "fleetq.dev/plan";
/// Leaves room for the metadata of the largest job that can be queued.
pub const MAX_JOB_BYTES: usize = 1 << 20;
/// The most that a plan has as JSON.
pub(crate) const MAX_PLAN_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeasePlan {
    /// Why the job would not start. All else is then empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    /// In rank order. Empty for a job that runs on the manager cluster.
    pub parts: Vec<PlannedPart>,
    /// Those that lose most come first. The last are left out of a plan that is too large.
    pub victims: Vec<Victim>,
    pub victim_count: usize,
    /// Of all victims, listed or not.
    pub lost_gpu_seconds: u64,
    pub taken: Vec<TakenQuota>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedPart {
    pub cluster: String,
    pub pods: u32,
    pub node_count: usize,
    /// Left out of a plan that is too large.
    pub nodes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Victim {
    pub namespace: String,
    /// The job's, or that of a Workload without one.
    pub name: String,
    pub cluster_queue: String,
    pub clusters: Vec<String>,
    pub gpus: u64,
    pub lost_gpu_seconds: u64,
}

impl LeasePlan {
    pub(crate) fn obstructed(obstacle: &str) -> Self {
        Self { obstacle: Some(obstacle.to_owned()), ..Self::default() }
    }

    /// The text of the annotation, in at most `room` bytes. The names of nodes go first, and then victims.
    pub(crate) fn packed(mut self, room: usize) -> anyhow::Result<String> {
        loop {
            let (json, mut packer) = (serde_json::to_vec(&self)?, GzEncoder::new(Vec::new(), Compression::default()));
            packer.write_all(&json)?;
            let text = BASE64_STANDARD.encode(packer.finish()?);
            if text.len() <= room && json.len() <= MAX_PLAN_BYTES {
                return Ok(text);
            }
            if self.parts.iter().any(|part| !part.nodes.is_empty()) {
                self.parts.iter_mut().for_each(|part| part.nodes.clear());
            } else {
                ensure!(!self.victims.is_empty(), "the lease's other annotations leave it no room; shorten them");
                self.victims.truncate(self.victims.len() * 3 / 4);
            }
        }
    }

    pub fn unpacked(text: &str) -> anyhow::Result<Self> {
        let (packed, mut json) = (BASE64_STANDARD.decode(text)?, Vec::new());
        GzDecoder::new(packed.as_slice()).take(MAX_PLAN_BYTES as u64).read_to_end(&mut json)?;
        serde_json::from_slice(&json).context("it is not a plan")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::digest;

    const ROOM: usize = 250 << 10;

    /// Each victim has a node of its own, and a name of the greatest length that is all but random.
    fn plan(victims: usize) -> LeasePlan {
        let noise = |seed: usize, length: usize| {
            let mut text = [0, 1, 2, 3].map(|part| format!("{:016x}", digest(&(seed, part)))).concat();
            text.truncate(length);
            text
        };
        let victim = |index: usize| Victim {
            namespace: format!("team-{}", noise(index % 200, 20)),
            name: noise(index, 63),
            cluster_queue: format!("queue-{}", index % 200),
            clusters: vec!["us-east".to_owned()],
            gpus: 8,
            lost_gpu_seconds: digest(&index) % 700_000,
        };
        let nodes = (0..victims).map(|index| format!("gke-training-h100-{}", noise(usize::MAX - index, 12))).collect();
        LeasePlan {
            parts: vec![PlannedPart { cluster: "us-east".to_owned(), pods: 1, node_count: victims, nodes }],
            victims: (0..victims).map(victim).collect(),
            victim_count: victims,
            ..LeasePlan::default()
        }
    }

    #[test]
    fn two_thousand_victims_and_their_nodes_fit_whole() {
        assert!(LeasePlan::unpacked(&plan(2000).packed(ROOM).unwrap()).unwrap() == plan(2000));
    }

    #[test]
    fn a_plan_that_is_too_large_keeps_its_counts_and_its_first_victims() {
        let (whole, text) = (plan(400), plan(400).packed(16 << 10).unwrap());
        let cut = LeasePlan::unpacked(&text).unwrap();
        assert!(text.len() <= 16 << 10 && (100..400).contains(&cut.victims.len()), "{}", cut.victims.len());
        assert!(whole.victims.starts_with(&cut.victims));
        assert_eq!((cut.victim_count, cut.parts[0].node_count, cut.parts[0].nodes.len()), (400, 400, 0));
        assert!(whole.packed(10).unwrap_err().to_string().contains("no room"));
    }

    #[test]
    fn what_is_no_plan_is_an_error() {
        assert!(["", "not base64!", "AAAA"].iter().all(|text| LeasePlan::unpacked(text).is_err()));
    }
}
