//! Queues and quota: what is configured, what follows from it, and what is held.

mod catalog;
mod intake;
mod lease;
mod ledger;
mod levy;
mod quota;
mod reach;
mod resolve;
mod terms;
mod view;

pub(crate) use catalog::Catalog;
pub(crate) use lease::Lease;
pub(crate) use ledger::{Account, Holding, Ledger, Standing};
pub(crate) use quota::{Column, Draw, MemberId, QuotaForest, TreeId};
pub(crate) use reach::Reach;
pub(crate) use resolve::{PROVISIONING_CHECK, Queue, check_activity};
pub(crate) use terms::Standings;
pub(crate) use view::QuotaView;
