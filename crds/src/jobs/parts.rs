//! A job of any kind whose gang may be split over several clusters.

use serde_json::Value;

use super::{JobKind, options::option};
use crate::fleet::{
    MAX_CLUSTERS_ANNOTATION, PART_VARIABLE, PARTS_VARIABLE, Part, RANK_OFFSET_VARIABLE, WORLD_SIZE_VARIABLE,
};
use crate::{FieldError, pod};

/// Every part is named in one condition of the Workload, which must also have room for a claim's victims.
pub const MOST_CLUSTERS: u32 = 8;

/// Over how many clusters it may be split. One that asks for more and cannot run in parts has 1, and a fault.
pub fn max_clusters(kind: &dyn JobKind, job: &Value) -> u32 {
    asked(job).ok().flatten().filter(|_| kind.split_faults(job).is_empty()).unwrap_or(1)
}

pub(super) fn faults(kind: &dyn JobKind, job: &Value) -> Vec<FieldError> {
    match asked(job) {
        Ok(None | Some(1)) => Vec::new(),
        Ok(Some(_)) => kind.split_faults(job),
        Err(fault) => vec![fault],
    }
}

fn asked(job: &Value) -> Result<Option<u32>, FieldError> {
    option(job, "annotations", MAX_CLUSTERS_ANNOTATION, |text| {
        let count = text.parse().ok().filter(|count| (1..=MOST_CLUSTERS).contains(count));
        count.ok_or_else(|| format!("is not a number of clusters: write a whole number from 1 to {MOST_CLUSTERS}"))
    })
}

/// Leaves the job with the pods of one part, and tells them which that is. A job that has the annotation and runs
/// whole is its own only part, so that one program serves both cases.
pub fn narrow_to_part(kind: &dyn JobKind, job: &mut Value, part: Option<Part>) {
    let part = match part {
        Some(part) => {
            kind.set_part(job, &part);
            part
        }
        None if matches!(asked(job), Ok(Some(_))) => {
            let sets = kind.pod_sets(job).unwrap_or_default();
            let pods = sets.iter().map(|set| set.count).fold(0, u32::saturating_add);
            Part { index: 0, parts: 1, rank_offset: 0, pods, world_size: pods }
        }
        None => return,
    };
    let variables = [
        (PART_VARIABLE, part.index),
        (PARTS_VARIABLE, part.parts),
        (RANK_OFFSET_VARIABLE, part.rank_offset),
        (WORLD_SIZE_VARIABLE, part.world_size),
    ];
    kind.edit_templates(job, &mut |_, template| {
        for (name, value) in variables {
            pod::set_variable(template, name, &value.to_string());
        }
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::{BatchJob, option_faults};
    use crate::kueue::MIN_PARALLELISM_ANNOTATION;

    fn job(clusters: Option<&str>, spec: &Value) -> Value {
        let own = json!([{"name": WORLD_SIZE_VARIABLE, "value": "mine"}]);
        let pod = json!({"initContainers": [{"name": "fetch"}], "containers": [{"name": "main", "env": own}]});
        let mut job = json!({
            "metadata": {"annotations": {MAX_CLUSTERS_ANNOTATION: clusters}},
            "spec": {"completionMode": "Indexed", "completions": 5, "parallelism": 5, "template": {"spec": pod}},
        });
        job["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        job
    }

    /// The values of the first container in a list, in the order of the variables' names.
    fn variables(job: &Value, list: &str) -> Vec<String> {
        let mut all = job["spec"]["template"]["spec"][list][0]["env"].as_array().cloned().unwrap_or_default();
        all.sort_by_key(|variable| variable["name"].as_str().map(str::to_owned));
        all.iter().map(|variable| variable["value"].as_str().unwrap().to_owned()).collect()
    }

    #[test]
    fn a_part_has_its_own_size_and_every_container_knows_its_place() {
        let mut job = job(Some("2"), &json!({}));
        narrow_to_part(&BatchJob, &mut job, Some(Part { index: 1, parts: 2, rank_offset: 3, pods: 2, world_size: 5 }));
        assert_eq!([&job["spec"]["completions"], &job["spec"]["parallelism"]], [2, 2]);
        for list in ["initContainers", "containers"] {
            assert_eq!(variables(&job, list), ["1", "2", "3", "5"]);
        }
    }

    #[test]
    fn a_job_that_runs_whole_gets_the_variables_only_if_it_has_the_annotation() {
        for (clusters, expected) in
            [(Some("3"), &["0", "1", "0", "5"][..]), (Some("1"), &["0", "1", "0", "5"]), (None, &["mine"])]
        {
            let mut job = job(clusters, &json!({}));
            narrow_to_part(&BatchJob, &mut job, None);
            assert_eq!(variables(&job, "containers"), expected);
            assert_eq!(job["spec"]["completions"], 5);
        }
    }

    #[test]
    fn what_cannot_run_in_parts_is_named_with_its_mend() {
        let mut flexible = job(Some("2"), &json!({}));
        flexible["metadata"]["annotations"][MIN_PARALLELISM_ANNOTATION] = json!("2");
        let split = |spec| job(Some("2"), &spec);
        for (job, expected) in [
            (job(Some("0"), &json!({})), "max-clusters]: \"0\" is not a number of clusters"),
            (job(Some("9"), &json!({})), "from 1 to 8"),
            (job(Some("two"), &json!({})), "from 1 to 8"),
            (split(json!({"completionMode": "NonIndexed"})), "spec.completionMode: "),
            (split(json!({"completions": 10})), "spec.completions: "),
            (split(json!({"parallelism": 10})), "set it equal to parallelism"),
            (split(json!({"successPolicy": {"rules": [{"succeededIndexes": "0"}]}})), "spec.successPolicy: "),
            (split(json!({"backoffLimitPerIndex": 1, "maxFailedIndexes": 1})), "spec.maxFailedIndexes: "),
            (flexible, "job-min-parallelism]: "),
        ] {
            let faults = option_faults(&BatchJob, &job);
            assert!(faults.len() == 1 && faults[0].to_string().contains(expected), "{expected}: {faults:?}");
            assert_eq!(max_clusters(&BatchJob, &job), 1);
        }
    }

    #[test]
    fn a_job_for_one_cluster_may_have_any_shape() {
        let strict = json!({"backoffLimitPerIndex": 1, "maxFailedIndexes": 0});
        for (job, clusters) in [(job(Some("1"), &json!({"completions": 10})), 1), (job(Some("8"), &strict), 8)] {
            assert_eq!((option_faults(&BatchJob, &job), max_clusters(&BatchJob, &job)), (vec![], clusters));
        }
    }
}
