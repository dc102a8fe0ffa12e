//! Another manager, which shares the first worker. It runs one job there, and echoes every beat.

use std::rc::Rc;

use fleetq_crds::Amounts;
use fleetq_crds::fleet::{AssignmentSpec, JobIdentity, NodeBooking, PodSetPlacement, SHIM_HEARTBEAT};

use super::Submission;
use crate::GPU;
use crate::build::job;
use crate::engine::SECOND;
use crate::manager::manifest;
use crate::worker::Assignment;
use crate::world::World;

const STRANGER: &str = "stranger";
const GPUS: i64 = 2;

impl World {
    pub(super) fn plan_stranger(&mut self) {
        if self.scenario.has_stranger {
            let time = self.moment();
            self.at(time, World::send_stranger);
        }
    }

    pub(crate) fn stranger_echoes(&mut self, worker: usize, beat: i64) {
        if self.scenario.has_stranger && worker == 0 {
            self.store_echo(worker, STRANGER, beat);
        }
    }

    fn send_stranger(&mut self) {
        let [api_version, kind, namespace, name, uid] =
            ["batch/v1", "Job", "ns", STRANGER, STRANGER].map(str::to_owned);
        let worker = self.worker(0);
        let spec = AssignmentSpec {
            manager: STRANGER.to_owned(),
            cluster: worker.name.to_string(),
            job: JobIdentity { api_version, kind, namespace, name, uid },
            workload: STRANGER.to_owned(),
            attempt: 1,
            beat: worker.beats.get(SHIM_HEARTBEAT).map_or(0, |heartbeat| heartbeat.beat),
            timeout_seconds: 60,
            grace_seconds: 1,
            pod_sets: vec![PodSetPlacement {
                name: "main".into(),
                requests: Amounts::from([(GPU.into(), GPUS)]),
                nodes: vec![NodeBooking { name: worker.nodes[0].clone(), pods: 1 }],
                ranked: false,
            }],
            manifest: manifest(STRANGER, 1, GPUS, 0),
            ..AssignmentSpec::default()
        };
        let submission = Submission::plain(STRANGER, job(STRANGER, GPUS).lasting(20));
        self.submissions.insert(STRANGER.into(), submission);
        let name = AssignmentSpec::name_for(STRANGER, 1);
        self.witness_attempt(0, &name, &spec);
        self.create_assignment(0, &name, Rc::new(spec));
        self.clear_away(name);
    }

    fn clear_away(&mut self, name: String) {
        if self.worker(0).assignments.get(&name).is_some_and(Assignment::is_final) {
            self.delete_assignment(0, &name);
        } else {
            self.at(self.now + 5 * SECOND, move |world| world.clear_away(name));
        }
    }
}
