//! Which writes of jobs the API server brings to the webhook.

use fleetq_crds::jobs::{self, BatchJob, Form, JobKind};
use fleetq_crds::kueue::{self, POD_SET_LABEL, QUEUE_LABEL};
use serde_json::{Value, json};

use super::unheeded::KEY_PREFIXES;
use crate::config::jobs::{DEPLOYMENT, UNSUPPORTED};
use crate::webhook::registration::{JOBS_PATH, Registrar, rule};

const WRITES: &[&str] = &["CREATE", "UPDATE"];
const CREATES: &[&str] = &["CREATE"];
/// For calls whose failure lets the write through, so that a hanging manager holds up nobody for long.
const SHORT_TIMEOUT_SECONDS: u64 = 3;

impl Registrar {
    pub(in crate::webhook) fn job_hooks(&self, ca_bundle: &str) -> Vec<Value> {
        let rules = &self.jobs;
        let others = |operations| {
            let kinds = jobs::ALL
                .iter()
                .filter(|kind| kind.framework() != BatchJob.framework() && kind.profile().form != Form::PodGroup);
            let each =
                kinds.map(|kind| (kind.framework(), kind.profile().api_version, kind.profile().plural, operations));
            let deployments = (DEPLOYMENT.framework, DEPLOYMENT.api_version, DEPLOYMENT.plural, operations);
            each.chain([deployments]).collect::<Vec<_>>()
        };
        let batch = |operations| vec![(BatchJob.framework(), "batch/v1", "jobs", operations)];
        let unsupported = UNSUPPORTED.iter().map(|other| (other.framework, other.api_version, other.plural, CREATES));
        let of_unlabelled = if rules.manages_all { WRITES } else { CREATES };
        let any_change = format!("object.?spec != oldObject.?spec || {}", changes_our_keys());

        let hook =
            |name: &str, kinds: Vec<(&str, &str, &str, &[&str])>, is_listed: bool, has_label: bool, matters: &str| {
                let wanted = kinds.into_iter().filter(|(framework, ..)| rules.lists(framework) == is_listed);
                let wanted: Vec<Value> = wanted
                    .map(|(_, api_version, plural, operations)| {
                        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
                        rule(group, version, &[plural], operations)
                    })
                    .collect();
                let mut hook = self.hook(name, JOBS_PATH, &wanted, ca_bundle);
                // On an update, this matches if it does before or after.
                let operator = if has_label { "Exists" } else { "DoesNotExist" };
                hook["objectSelector"] = json!({"matchExpressions": [{"key": QUEUE_LABEL, "operator": operator}]});
                hook["namespaceSelector"] = rules.namespace_selector(&self.namespace);
                hook["matchConditions"] = self.conditions(matters);
                if let Some(conditions) = hook["matchConditions"].as_array_mut().filter(|_| name != JOBS_HOOK) {
                    conditions.push(json!({"name": "not-a-pod-of-a-queued-job", "expression": is_no_jobs_pod()}));
                }
                if !(is_listed && (has_label || rules.manages_all)) {
                    (hook["failurePolicy"], hook["timeoutSeconds"]) = (json!("Ignore"), json!(SHORT_TIMEOUT_SECONDS));
                }
                (!wanted.is_empty()).then_some(hook)
            };
        let all = |operations| [batch(operations), others(operations)].concat();
        let hooks = [
            hook(JOBS_HOOK, batch(WRITES), true, true, &changes_a_job()),
            hook(
                "other-jobs.fleetq.dev",
                others(WRITES).into_iter().chain(unsupported.clone()).collect(),
                true,
                true,
                &any_change,
            ),
            hook("unlabelled-jobs.fleetq.dev", all(of_unlabelled), true, false, &any_change),
            hook(
                "unlisted-kinds.fleetq.dev",
                all(CREATES).into_iter().chain(unsupported).collect(),
                false,
                true,
                "false",
            ),
        ];
        hooks.into_iter().flatten().collect()
    }
}

const JOBS_HOOK: &str = "jobs.fleetq.dev";

/// CEL: the object is not a pod that an admitted job has made, nor one whose template had the gate already.
fn is_no_jobs_pod() -> String {
    let gate = json!(kueue::ADMISSION_GATE);
    let is_gated = format!("object.spec.?schedulingGates.orValue([]).exists(g, g.name == {gate})");
    let has = |label: &str| format!("object.metadata.?labels[?'{label}'].hasValue()");
    let is_covered = format!("({} || {is_gated}) && !{}", has(POD_SET_LABEL), has(kueue::MANAGED_LABEL));
    let was_queued = format!("oldObject != null && oldObject.metadata.?labels[?'{}'].hasValue()", kueue::MANAGED_LABEL);
    format!("request.kind.kind != 'Pod' || !has(object.metadata.ownerReferences) || ({was_queued}) || !({is_covered})")
}

/// CEL: an update of a Job that the manager must see first.
fn changes_a_job() -> String {
    let resumes = "oldObject.spec.?suspend.orValue(false) && !object.spec.?suspend.orValue(false)";
    let keys = json!([kueue::MIN_PARALLELISM_ANNOTATION, kueue::EQUAL_COMPLETIONS_ANNOTATION]);
    let resizes =
        ["parallelism", "completions"].map(|count| format!("object.spec.?{count} != oldObject.spec.?{count}"));
    let is_flexible = format!("object.metadata.?annotations.orValue({{}}).exists(k, k in {keys})");
    let resizes = format!("({}) && {is_flexible}", resizes.join(" || "));
    [resumes, "object.spec.template != oldObject.spec.template", &resizes, &changes_our_keys()].join(" || ")
}

/// CEL: an update adds, changes or removes one of Kueue's or our labels or annotations.
fn changes_our_keys() -> String {
    let is_ours = KEY_PREFIXES.map(|prefix| format!("k.startsWith('{prefix}')")).join(" || ");
    let of_field = |field: &str| {
        let differs = format!("object.metadata.?{field}[?k] != oldObject.metadata.?{field}[?k]");
        ["object", "oldObject"]
            .map(|side| format!("{side}.metadata.?{field}.orValue({{}}).exists(k, ({is_ours}) && {differs})"))
            .join(" || ")
    };
    ["labels", "annotations"].map(of_field).join(" || ")
}
