//! The machine in virtual time. What the API server really does with its calls is tested end to end.

mod adopting;
mod capacity;
mod checkpoints;
mod fencing;
mod holding;
mod idleness;
mod nodes;
mod objects;
mod parts;
mod pinning;
mod progress;
mod provisioning;
mod reclaiming;
mod rig;
mod starting;
mod stopping;
