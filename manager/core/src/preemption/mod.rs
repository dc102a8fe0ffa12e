//! Who may be evicted for whom, which of them are, and the claims that wait for them to go.

mod arenas;
mod claims;
mod cursor;
mod debits;
mod donors;
mod hunt;
mod occupants;
mod pools;
mod round;
mod survey;
mod trial;
mod vacancies;
mod verdict;

pub(crate) use claims::{Claims, Doom, MOST_HEIRS, OpenClaim};
pub(crate) use hunt::{Condemned, Hunt};
pub(crate) use occupants::{Occupant, Occupants, Protection, tag_of};
pub(crate) use survey::Survey;
pub(crate) use trial::Trial;
