//! Where the trace lies among the dates of the QuotaLeases.

use anyhow::bail;
use fleetq_core::Time;

use super::Job;
use crate::simulate::{Options, manifests::Manifests, trace::Trace};

/// For a trace without dates. The core's backoffs count from 1970, so this is long after.
const SOME_DAY: Time = Time(1_800_000_000_000);

/// When the first job is submitted.
pub(super) fn start(
    options: &Options,
    trace: &Trace,
    jobs: &[Job],
    manifests: &Manifests,
    notes: &mut Vec<String>,
) -> anyhow::Result<Time> {
    let Some(date) = options.trace_start.or_else(|| trace.first_date()) else {
        let Some((name, lease)) = manifests.leases.first_key_value() else { return Ok(SOME_DAY) };
        let end = lease.not_after;
        bail!(
            "QuotaLease {name} lasts until {end}, and the trace has no dates: give its first job one with --trace-start"
        );
    };
    let start = Time(0) + date;
    let last = start + jobs.last().map(|job| job.submitted).unwrap_or_default();
    for (name, _) in manifests.leases.iter().filter(|(_, lease)| lease.not_after <= start || lease.not_before > last) {
        notes.push(format!(
            "QuotaLease {name} lies outside the trace, whose jobs come from {start} to {last}; --trace-start moves those"
        ));
    }
    Ok(start)
}
