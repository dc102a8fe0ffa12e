//! What a job of any kind asks of the queue in its labels and annotations.

use std::time::Duration;

use serde_json::Value;

use super::{JobKind, parts, topology::topology_fault};
use crate::fleet::{CHECKPOINT_INTERVAL_ANNOTATION, FAILOVER_ANNOTATION, Failover};
use crate::{FieldError, GoDuration, excerpt, kueue::MAX_EXEC_TIME_LABEL};

/// How many seconds it may stay admitted, over all its admissions.
pub fn max_execution_seconds(job: &Value) -> Result<Option<i32>, FieldError> {
    option(job, "labels", MAX_EXEC_TIME_LABEL, |text| {
        let seconds = text.parse().ok().filter(|seconds| *seconds > 0);
        seconds.ok_or_else(|| format!("is not a number of seconds: write a whole number from 1 to {}", i32::MAX))
    })
}

/// How often it says that it saves its state.
pub fn checkpoint_interval(job: &Value) -> Result<Option<Duration>, FieldError> {
    option(job, "annotations", CHECKPOINT_INTERVAL_ANNOTATION, |text| {
        GoDuration::from(text).at_least(Duration::from_secs(1)).map_err(|error| error.to_string())
    })
}

/// What it asks to happen when its worker is lost.
pub fn failover(job: &Value) -> Result<Option<Failover>, FieldError> {
    option(job, "annotations", FAILOVER_ANNOTATION, |text| {
        serde_json::from_value(text.into()).map_err(|_| "is not a failover mode: write Requeue, Fenced or Never".into())
    })
}

/// Every option that cannot be followed.
pub fn option_faults(kind: &dyn JobKind, job: &Value) -> Vec<FieldError> {
    let common = [max_execution_seconds(job).err(), checkpoint_interval(job).err(), failover(job).err()];
    let sets = kind.pod_sets(job).unwrap_or_default();
    let of_sets = (sets.iter().enumerate())
        .filter_map(|(index, set)| Some(topology_fault(set, &sets)?.under(&kind.template_field(job, index))));
    let of_size = kind.faults(job).into_iter().chain(parts::faults(kind, job));
    common.into_iter().flatten().chain(of_size).chain(of_sets).collect()
}

/// Parses one of the metadata's `labels` or `annotations`. A problem continues a sentence about its value.
pub(super) fn option<T>(
    job: &Value,
    map: &str,
    key: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, FieldError> {
    let Some(text) = job["metadata"][map][key].as_str() else { return Ok(None) };
    let fault = |problem| FieldError::new(format!("metadata.{map}[{key}]"), format!("{} {problem}", excerpt(text)));
    parse(text).map(Some).map_err(fault)
}
