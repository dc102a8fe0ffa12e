//! What differs for the kinds that are held back by a scheduling gate.

use fleetq_crds::fleet::MANAGED_BY_ANNOTATION;
use fleetq_crds::jobs::pods::PodGroup;
use fleetq_crds::jobs::{Form, JobKind};
use fleetq_crds::kueue::{POD_GROUP_COUNT_ANNOTATION, POD_GROUP_KEY, ROLE_ANNOTATION};
use fleetq_crds::{FieldError, excerpt, selector};
use serde_json::Value;

use super::{annotation, label, set_annotation, set_label};
use crate::records::jobs::needs_workers;

/// A group is found by its label.
pub(super) fn join_group(kind: &dyn JobKind, pod: &mut Value) {
    let group =
        PodGroup::name_of(pod).filter(|name| kind.profile().form == Form::Pod && selector::is_label_value(name));
    if let Some(group) = group.map(str::to_owned) {
        set_label(pod, POD_GROUP_KEY, Some(&group));
        let role = annotation(pod, ROLE_ANNOTATION).map_or_else(|| PodGroup::role_of(pod), str::to_owned);
        set_annotation(pod, ROLE_ANNOTATION, Some(&role));
    }
}

/// Only the manager lifts the gate, and what a job was told at its submission stands.
pub(super) fn keep_held(kind: &dyn JobKind, old: &Value, job: &mut Value) {
    if !kind.profile().form.is_gated() {
        return;
    }
    for key in [MANAGED_BY_ANNOTATION, ROLE_ANNOTATION, POD_GROUP_COUNT_ANNOTATION] {
        set_annotation(job, key, annotation(old, key));
    }
    set_label(job, POD_GROUP_KEY, label(old, POD_GROUP_KEY));
    if kind.is_held(old) {
        kind.set_suspended(job, true);
    }
}

pub(super) fn faults(kind: &dyn JobKind, job: &Value) -> Vec<FieldError> {
    let mut faults = Vec::from_iter(needs_workers(kind, job));
    if let Some(group) = PodGroup::name_of(job).filter(|_| kind.profile().form == Form::Pod) {
        if !selector::is_object_name(group) || !selector::is_label_value(group) {
            let problem =
                format!("{} cannot name a group; use up to 63 lower-case letters, digits and '-'", excerpt(group));
            faults.push(FieldError::new(format!("metadata.labels[{POD_GROUP_KEY}]"), problem));
        }
        faults.extend(PodGroup::size(job).err());
    }
    faults
}
