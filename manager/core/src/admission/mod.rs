//! Who goes next, with which flavors, and to which nodes.

mod autoscaling;
mod awaited;
mod diagnosis;
mod earmarks;
mod fairness;
mod flavors;
mod gates;
mod hero;
mod lines;
mod notes;
mod pacing;
mod planner;
mod prospects;
mod rousing;
mod shape;
mod shortages;
mod sites;
mod split;
mod turn;

pub(crate) use earmarks::Earmarks;
pub(crate) use flavors::{Choice, Limits};
pub(crate) use gates::Gates;
pub(crate) use lines::{Lines, Seat, Wake};
pub(crate) use planner::{Plan, Planner, Request};
pub(crate) use shape::{Caveat, Rank, Rebuff, Shape};
pub(crate) use sites::Site;
pub(crate) use split::fewest_parts;
