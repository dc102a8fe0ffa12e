//! The copy of a Job that runs on a worker.

use serde_json::Value;

use super::{BatchJob, has_manual_selector};
use crate::{
    jobs::copy,
    kueue::QUEUE_LABEL,
    pod::GENERATED_LABELS,
    raw::{object_at, remove_keys},
};

pub(super) fn for_worker(job: &Value) -> Value {
    let mut copy = copy::for_worker(&BatchJob, job);
    if !has_manual_selector(job) {
        object_at(&mut copy, &["spec"]).remove("selector");
        remove_keys(&mut copy, "/spec/template/metadata", "labels", &[QUEUE_LABEL]);
        remove_keys(&mut copy, "/spec/template/metadata", "labels", &GENERATED_LABELS);
        // A Job that was created without labels got those of its template.
        remove_keys(&mut copy, "/metadata", "labels", &GENERATED_LABELS);
    }
    copy
}
