//! Who submits what, and when. Where and when each job runs is fleetq's decision.

use std::time::Duration;

use fleetq_lab::{EXIT_REASON, GPUS_PER_NODE, Job, Lease, RACK_LABEL, REGION_LABEL, RUN_SECONDS};

pub(super) struct Region {
    pub name: &'static str,
    pub racks: &'static [usize],
}

/// A namespace, and a queue of the same name.
pub(super) struct Team {
    pub name: &'static str,
    pub quota: u32,
}

pub(super) struct Submission {
    /// Seconds after the first.
    pub at: u32,
    pub team: &'static str,
    pub name: &'static str,
    pub pods: u32,
    pub gpus_per_pod: u32,
    pub seconds: u32,
    /// The one region that it may run in.
    pub region: Option<&'static str>,
    pub needs_one_rack: bool,
    pub runs_out_of_memory: bool,
    pub max_clusters: u32,
}

pub(super) const COHORT: &str = "company";
pub(super) const OUT_OF_MEMORY: u8 = 137;

/// The region that is cut off, and when. It returns once the jobs that may leave it run elsewhere.
pub(super) const LOST_REGION: &str = "eu-west";
pub(super) const LOST_AT: Duration = Duration::from_secs(4);
pub(super) const LOST_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) const REGIONS: [Region; 3] = [
    Region { name: "us-east", racks: &[4] },
    Region { name: "eu-west", racks: &[2, 2] },
    Region { name: "ap-south", racks: &[1, 1] },
];

/// Together they own less than the regions have, so it is quota that the summary puts to the test.
pub(super) const TEAMS: [Team; 3] =
    [Team { name: "language", quota: 24 }, Team { name: "vision", quota: 16 }, Team { name: "speech", quota: 16 }];

pub(super) const SUBMISSIONS: [Submission; 8] = [
    // More than its team owns. Two regions have the GPUs, and only one has them in one rack.
    Submission { needs_one_rack: true, ..submission(0, "language", "pretrain", (4, 8), 14) },
    Submission { region: Some("eu-west"), ..submission(1, "speech", "transcribe-eu", (2, 4), 11) },
    submission(2, "vision", "segment", (1, 8), 14),
    Submission { runs_out_of_memory: true, ..submission(3, "vision", "big-batch", (1, 4), 6) },
    // These two find too little quota left, and the small one after them passes.
    submission(4, "speech", "synthesize", (2, 8), 5),
    submission(5, "language", "ablation", (1, 8), 5),
    submission(6, "vision", "evaluate", (4, 1), 5),
    submission(8, "vision", "distill", (2, 8), 5),
];

/// It owns nothing, so all that its job gets comes from the lease.
pub(super) const HERO_TEAM: Team = Team { name: "frontier", quota: 0 };
pub(super) const LEASE: &str = "launch";
/// Larger than any region. It comes once the outage is over and every other job has had its turn.
pub(super) static HERO: Submission = Submission { max_clusters: 2, ..submission(0, HERO_TEAM.name, "hero", (5, 8), 2) };

pub(super) fn lease() -> Lease {
    Lease::new(LEASE, HERO_TEAM.name, COHORT)
}

const fn submission(at: u32, team: &'static str, name: &'static str, size: (u32, u32), seconds: u32) -> Submission {
    Submission {
        at,
        team,
        name,
        pods: size.0,
        gpus_per_pod: size.1,
        seconds,
        region: None,
        needs_one_rack: false,
        runs_out_of_memory: false,
        max_clusters: 1,
    }
}

impl Region {
    pub(super) fn describe(&self) -> String {
        let racks: Vec<String> =
            self.racks.iter().map(|nodes| (*nodes as u64 * u64::from(GPUS_PER_NODE)).to_string()).collect();
        format!("{} ({})", self.name, racks.join(" + "))
    }

    pub(super) fn gpus(&self) -> u64 {
        self.racks.iter().sum::<usize>() as u64 * u64::from(GPUS_PER_NODE)
    }
}

impl Submission {
    pub(super) fn job(&self) -> Job {
        let mut job = Job::new(self.name, self.team).pods(self.pods).gpus(self.gpus_per_pod).seconds(self.seconds);
        if let Some(region) = self.region {
            job = job.cluster_selector(&format!("{REGION_LABEL}={region}"));
        }
        if self.needs_one_rack {
            job = job.within(RACK_LABEL);
        }
        if self.runs_out_of_memory {
            job = job.fails_with(OUT_OF_MEMORY).pod_annotation(EXIT_REASON, "OOMKilled");
        }
        if self.is_hero() {
            // The demo ends it, so that the lease's status cannot come and go unseen.
            job = job.max_clusters(self.max_clusters).pod_annotation(RUN_SECONDS, "forever");
        }
        job
    }

    pub(super) fn is_hero(&self) -> bool {
        self.team == HERO_TEAM.name
    }

    pub(super) fn title(&self) -> String {
        format!("{}/{}", self.team, self.name)
    }

    pub(super) fn size(&self) -> String {
        format!("{} x {}", self.pods, self.gpus_per_pod)
    }
}

pub(super) fn cohort_quota() -> u64 {
    TEAMS.iter().map(|team| u64::from(team.quota)).sum()
}
