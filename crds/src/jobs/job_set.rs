//! The adapter for JobSet.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::status::{self, counter};
use super::{JobKind, Outcome, Profile, Ranks, Role, batch, role, topology};
use crate::FieldError;
use crate::fleet::{MAX_CLUSTERS_ANNOTATION, Part};
use crate::raw::{items, object_at};

const JOB_INDEX_LABEL: &str = "jobset.sigs.k8s.io/job-index";
const EXCLUSIVE_ANNOTATION: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
const CHILDREN: &str = "replicatedJobsStatus";

#[derive(Debug)]
pub(super) struct JobSet;

impl JobKind for JobSet {
    fn profile(&self) -> &Profile {
        &Profile {
            framework: "jobset.x-k8s.io/jobset",
            api_version: "jobset.x-k8s.io/v1alpha2",
            kind: "JobSet",
            plural: "jobsets",
            own_controller: "jobset.sigs.k8s.io/jobset-controller",
            ends: ["Completed", "Failed"],
            ..Profile::USUAL
        }
    }

    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError> {
        let role = |(index, replicated): (usize, &Value)| {
            let path = format!("/spec/replicatedJobs/{index}");
            let (replicas, spec) = (format!("{path}/replicas"), format!("{path}/template/spec"));
            let jobs = role::count(job, &replicas, 1)?;
            let pods = role::product(jobs, role::pods_at_once(job, &spec)?, &replicas)?;
            let ranks = Ranks::by(batch::INDEX_LABEL).in_groups(JOB_INDEX_LABEL, jobs);
            Ok(Role::new(replicated["name"].as_str().unwrap_or_default(), spec + "/template", pods, ranks))
        };
        items(&job["spec"]["replicatedJobs"]).iter().enumerate().map(role).collect()
    }

    fn has_live_pods(&self, job: &Value) -> bool {
        items(&job["status"][CHILDREN]).iter().any(|jobs| counter(jobs, "active") > 0)
    }

    /// Jobs that wait for earlier ones to complete have no pods yet, and need none.
    fn pods_ready(&self, job: &Value) -> bool {
        let (mut incomplete, mut waiting) = (Vec::new(), Vec::new());
        items(&job["spec"]["replicatedJobs"]).iter().all(|jobs| {
            let (name, wanted) = (&jobs["name"], jobs["replicas"].as_i64().unwrap_or(1));
            let status = items(&job["status"][CHILDREN]).iter().find(|it| it["name"] == *name).unwrap_or(&Value::Null);
            let waits = items(&jobs["dependsOn"]).iter().any(|on| {
                waiting.contains(&&on["name"]) || on["status"] == "Complete" && incomplete.contains(&&on["name"])
            });
            waiting.extend(waits.then_some(name));
            incomplete.extend((counter(status, "succeeded") < wanted).then_some(name));
            waits || counter(status, "ready").saturating_add(counter(status, "succeeded")) >= wanted
        })
    }

    fn faults(&self, job: &Value) -> Vec<FieldError> {
        let children = 0..items(&job["spec"]["replicatedJobs"]).len();
        let places = children.map(|index| format!("/spec/replicatedJobs/{index}/template")).chain([String::new()]);
        places.filter_map(|place| topology::rival_fault(self, job, &place, EXCLUSIVE_ANNOTATION)).collect()
    }

    /// A restart runs the Jobs that have succeeded again, so a JobSet that may restart gives nothing back.
    fn reclaimable_pods(&self, job: &Value) -> BTreeMap<String, u32> {
        let policy = &job["spec"]["failurePolicy"];
        let may_restart = counter(policy, "maxRestarts") > 0 || !items(&policy["rules"]).is_empty();
        let spare = |role: Role| {
            let jobs = items(&job["status"][CHILDREN]).iter().find(|jobs| jobs["name"] == role.name)?;
            let all = role.ranks.groups?.1;
            let pods = role.count.checked_div(all)? * u32::try_from(counter(jobs, "succeeded")).ok()?.min(all);
            (pods > 0 && !may_restart).then_some((role.name, pods))
        };
        self.roles(job).unwrap_or_default().into_iter().filter_map(spare).collect()
    }

    fn conclude(&self, status: &mut Value, outcome: Outcome, message: &str, now: Timestamp) {
        let ends = self.profile().ends;
        status::conclude(status, ends, outcome, message, now);
        status["terminalState"] = json!(ends[usize::from(outcome == Outcome::Failed)]);
    }

    fn split_faults(&self, job: &Value) -> Vec<FieldError> {
        let spec = &job["spec"];
        let rules = [
            (items(&spec["replicatedJobs"]).len() != 1, "spec.replicatedJobs", "has one entry here; merge them"),
            (
                spec["successPolicy"]["operator"] == "Any",
                "spec.successPolicy",
                "succeeds only when all its Jobs have; write All",
            ),
            (spec["coordinator"].is_object(), "spec.coordinator", "would have one in each part; remove this"),
        ];
        let fault = |(_, field, problem): (bool, &str, &str)| {
            FieldError::new(field, format!("a JobSet that may be split {problem}, or remove {MAX_CLUSTERS_ANNOTATION}"))
        };
        rules.into_iter().filter(|(is_broken, ..)| *is_broken).map(fault).collect()
    }

    fn set_part(&self, job: &mut Value, part: &Part) {
        let each = role::pods_at_once(job, "/spec/replicatedJobs/0/template/spec").unwrap_or(1).max(1);
        if let Some(jobs) = job.pointer_mut("/spec/replicatedJobs/0") {
            object_at(jobs, &[]).insert("replicas".to_owned(), json!(part.pods / each));
        }
    }

    /// It has only a failed part's conditions, since one part's success does not end the gang.
    fn joined_status(&self, parts: &[(Part, Value)]) -> Value {
        let children = || parts.iter().filter_map(|(_, status)| status[CHILDREN].get(0));
        let restarts = parts.iter().map(|(_, status)| counter(status, "restarts")).max();
        let mut joined = json!({"restarts": restarts.unwrap_or(0)});
        if let Some(first) = children().next() {
            joined[CHILDREN] = json!([{"name": first["name"]}]);
            for field in ["active", "failed", "ready", "succeeded", "suspended"] {
                joined[CHILDREN][0][field] = json!(children().map(|jobs| counter(jobs, field)).sum::<i64>());
            }
        }
        if let Some(failed) = parts.iter().find_map(|(_, status)| status::true_condition(status, "Failed")) {
            joined["conditions"] = json!([failed]);
        }
        joined
    }
}
