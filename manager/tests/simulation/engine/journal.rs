//! All that happens in a run: printed with `FLEETQ_TRACE`, and digested to compare two runs.

use std::fmt::Arguments;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Ms;

pub(crate) struct Journal {
    prints: bool,
    digest: Option<DefaultHasher>,
}

impl Journal {
    pub(crate) fn new(digests: bool) -> Self {
        Self { prints: std::env::var_os("FLEETQ_TRACE").is_some(), digest: digests.then(DefaultHasher::new) }
    }

    pub(crate) fn note(&mut self, now: Ms, what: Arguments<'_>) {
        if self.prints {
            println!("{now:>6} {what}");
        }
        if let Some(digest) = &mut self.digest {
            (now, what.to_string()).hash(digest);
        }
    }

    pub(crate) fn digest(&self) -> Option<u64> {
        self.digest.as_ref().map(Hasher::finish)
    }
}
