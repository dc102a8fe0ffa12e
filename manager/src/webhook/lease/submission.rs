//! Whether a lease may be stored, and under whose name.

use fleetq_crds::{
    FieldError, excerpt,
    fleet::{CHANGED_BY_ANNOTATION, CREATED_BY_ANNOTATION, QuotaLeaseSpec},
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::annotation_field;
use crate::{
    plan::{JOB_ANNOTATION, PLAN_ANNOTATION},
    webhook::{
        job::{annotation, set_annotation},
        queue_objects,
    },
};

/// An end that is moved to about now ends the lease, whoever's clock is ahead.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

pub(super) struct Submission<'a> {
    /// Absent for a create.
    pub(super) old: Option<&'a Value>,
    pub(super) new: &'a Value,
    pub(super) user: &'a str,
    pub(super) is_dry_run: bool,
    pub(super) now: Timestamp,
}

#[derive(Debug)]
pub(super) struct Accepted {
    /// As it is to be stored.
    pub(super) lease: Value,
    pub(super) warnings: Vec<String>,
    /// Its spec, unless what that names no longer matters or has not changed.
    pub(super) to_check: Option<QuotaLeaseSpec>,
}

impl Submission<'_> {
    pub(super) fn decide(&self) -> Result<Accepted, Vec<FieldError>> {
        let for_dry_runs =
            [JOB_ANNOTATION, PLAN_ANNOTATION].into_iter().find(|key| annotation(self.new, key).is_some());
        if let Some(key) = for_dry_runs.filter(|_| !self.is_dry_run) {
            let problem = "belongs to the dry runs of `kubectl fleetq lease plan`, and cannot be stored: remove it";
            return Err(vec![FieldError::new(annotation_field(key), problem)]);
        }
        let mut accepted = Accepted { lease: self.new.clone(), warnings: Vec::new(), to_check: None };
        let keeps_spec = self.old.is_some_and(|old| old["spec"] == self.new["spec"]);
        self.record_authors(keeps_spec, &mut accepted);
        if keeps_spec && for_dry_runs.is_none() {
            return Ok(accepted);
        }

        let (spec, old_spec) = (read_spec(self.new)?, self.old.and_then(|old| read_spec(old).ok()));
        // A fault that it was stored with must not keep it from being ended.
        let tolerated = old_spec.as_ref().map(QuotaLeaseSpec::faults).unwrap_or_default();
        let faults: Vec<_> = spec.faults().into_iter().filter(|fault| !tolerated.contains(fault)).collect();
        if !faults.is_empty() {
            return Err(faults);
        }

        let end_of = |spec: &QuotaLeaseSpec| spec.not_after.as_ref().map(|end| end.0);
        let end = end_of(&spec).unwrap_or_default();
        let is_shortened = old_spec.as_ref().and_then(end_of).is_some_and(|old_end| end < old_end);
        if is_shortened && end.duration_since(self.now) < CLOCK_SKEW {
            return Ok(accepted);
        }
        if end <= self.now {
            accepted
                .warnings
                .push(format!("spec.notAfter: {end} is past, so the lease has no effect; write a later end"));
        }
        Ok(Accepted { to_check: Some(spec), ..accepted })
    }

    /// `kubectl replace` drops the annotations, and a copied lease brings another's. Neither is a reason to refuse.
    fn record_authors(&self, keeps_spec: bool, Accepted { lease, warnings, .. }: &mut Accepted) {
        let stored = |key| self.old.and_then(|old| annotation(old, key));
        let (creator, changer) = match self.old {
            None => (Some(self.user), None),
            Some(_) if keeps_spec => (stored(CREATED_BY_ANNOTATION), stored(CHANGED_BY_ANNOTATION)),
            Some(_) => (stored(CREATED_BY_ANNOTATION), Some(self.user)),
        };
        for (key, truth) in [(CREATED_BY_ANNOTATION, creator), (CHANGED_BY_ANNOTATION, changer)] {
            if let Some(claimed) = annotation(self.new, key).filter(|it| ![truth, stored(key)].contains(&Some(it))) {
                let (field, claimed) = (annotation_field(key), excerpt(claimed));
                warnings.push(format!("{field}: only the manager sets this, so {claimed} is ignored"));
            }
            set_annotation(lease, key, truth);
        }
    }
}

/// A missing field reads as empty, so that its fault can say what to write there.
pub(super) fn read_spec(lease: &Value) -> Result<QuotaLeaseSpec, Vec<FieldError>> {
    let mut filled = serde_json::json!({"spec": QuotaLeaseSpec::default()});
    if lease["spec"].is_object() {
        json_patch::merge(&mut filled["spec"], &lease["spec"]);
    }
    queue_objects::spec(&filled).map_err(|mut faults| {
        for fault in faults.iter_mut().filter(|fault| ["spec.notBefore", "spec.notAfter"].contains(&&*fault.field)) {
            "cannot be read: write a time before the year 9999, such as 2027-01-11T08:00:00Z"
                .clone_into(&mut fault.problem);
        }
        faults
    })
}
