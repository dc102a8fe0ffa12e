//! QuotaLeases. The queue `hero` owns nothing, and a job's name begins with that of its queue.

mod properties;
mod returns;
mod standing;
mod taking;

use fleetq_core::*;

use crate::world::*;

/// These teams own so many GPUs in the cohort `org`, and take them back from borrowers.
fn org(nodes: &[usize], teams: &[(&str, i64)]) -> World {
    let mut world = World::new(nodes);
    for (name, gpus) in teams {
        world.queue(name, member("org", *gpus).preempting().reclaiming());
    }
    world.queue("hero", member("org", 0).preempting());
    world
}

fn weighing(weights: &[(&str, f64)]) -> impl FnOnce(&mut LeaseRecord) {
    move |lease| lease.weights = weights.iter().map(|(queue, weight)| ((*queue).into(), Weight(*weight))).collect()
}

impl World {
    /// For an hour from now, unless it is changed.
    fn lease_named(&mut self, name: &str, change: impl FnOnce(&mut LeaseRecord)) {
        let mut lease = LeaseRecord {
            cluster_queue: "hero".into(),
            cohort: "org".into(),
            reason: "launch run".into(),
            created: self.now,
            not_after: self.now + secs(3600),
            ..LeaseRecord::default()
        };
        change(&mut lease);
        self.configure(Observation::Lease(name.into(), Some(lease)));
        self.pass(1);
    }

    fn lease(&mut self, change: impl FnOnce(&mut LeaseRecord)) {
        self.lease_named("launch", change);
    }

    fn delete_lease(&mut self, name: &str) {
        self.configure(Observation::Lease(name.into(), None));
        self.pass(1);
    }

    /// So many jobs of 8 GPUs in a queue.
    fn fill(&mut self, queue: &str, jobs: usize) {
        self.run_many(queue, jobs, &job(queue, 8).priority(100));
    }

    fn lease_report<'w>(&'w self, lease: &str) -> &'w LeaseReport {
        let on_it = |report: &'w Report| match report {
            Report::Lease { name, status } if **name == *lease => Some(status),
            _ => None,
        };
        self.reports.iter().rev().find_map(on_it).expect("a report on the lease")
    }

    /// The GPUs that the lease `launch` shows as taken.
    fn taken(&self) -> Vec<(&str, i128)> {
        let taken = &self.lease_report("launch").taken;
        taken.iter().map(|(donor, usage)| (&**donor.name(), usage[&gpus_of("gpu")])).collect()
    }

    /// How many jobs of this queue have been evicted for a hero.
    fn losses(&self, queue: &str) -> usize {
        self.grounds()
            .iter()
            .filter(|(victim, ground)| victim.starts_with(queue) && *ground == Ground::QuotaLeased)
            .count()
    }
}
