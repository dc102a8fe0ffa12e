//! The core under virtual time, in a [`world`] that plays the API servers and the shims.

mod admission;
mod adoption;
mod aging;
mod autoscaling;
mod backfill;
mod charging;
mod checks;
mod cohorts;
mod economy;
mod failover;
mod faults;
mod flavors;
mod gangs;
mod heroes;
mod kinds;
mod life;
mod line;
mod placement;
mod pod_counts;
mod preemption;
mod readiness;
mod retention;
mod time_limit;
mod topology;
mod workers;
mod world;
