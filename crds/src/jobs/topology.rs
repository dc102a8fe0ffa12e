//! What a pod template's annotations ask of the topology.

use serde_json::Value;

use super::{JobKind, JobPodSet, options::option, role};
use crate::kueue::{
    GROUP_NAME_ANNOTATION, MULTIKUEUE_CONTROLLER, PREFERRED_TOPOLOGY_ANNOTATION, PodSetTopologyRequest,
    PodsetSliceRequiredTopologyConstraint as Constraint, REQUIRED_TOPOLOGY_ANNOTATION, SLICE_CONSTRAINTS_ANNOTATION,
    SLICE_SIZE_ANNOTATION, SLICE_TOPOLOGY_ANNOTATION, UNCONSTRAINED_TOPOLOGY_ANNOTATION,
};
use crate::{FieldError, excerpt, selector};

/// Every annotation that [`topology_request`] reads.
pub const TOPOLOGY_ANNOTATIONS: [&str; 7] = [
    REQUIRED_TOPOLOGY_ANNOTATION,
    PREFERRED_TOPOLOGY_ANNOTATION,
    UNCONSTRAINED_TOPOLOGY_ANNOTATION,
    SLICE_TOPOLOGY_ANNOTATION,
    SLICE_SIZE_ANNOTATION,
    SLICE_CONSTRAINTS_ANNOTATION,
    GROUP_NAME_ANNOTATION,
];

/// The annotations of which a template may have only one.
const EXCLUSIVE: [&[&str]; 4] = [
    &[REQUIRED_TOPOLOGY_ANNOTATION, PREFERRED_TOPOLOGY_ANNOTATION, UNCONSTRAINED_TOPOLOGY_ANNOTATION],
    &[SLICE_CONSTRAINTS_ANNOTATION, SLICE_TOPOLOGY_ANNOTATION, GROUP_NAME_ANNOTATION],
    &[SLICE_CONSTRAINTS_ANNOTATION, SLICE_SIZE_ANNOTATION],
    &[GROUP_NAME_ANNOTATION, UNCONSTRAINED_TOPOLOGY_ANNOTATION],
];
/// These two are the limits of a Workload's schema.
const LONGEST_NAME: usize = 63;
const MOST_NESTED: usize = 3;

/// An annotation, on the part of a job at `pointer`, with which its operator would keep pods off their booked nodes.
pub(super) fn rival_fault(kind: &dyn JobKind, job: &Value, pointer: &str, key: &str) -> Option<FieldError> {
    let is_placed = kind.managed_by(job) == Some(MULTIKUEUE_CONTROLLER);
    job.pointer(pointer)?["metadata"]["annotations"].get(key).filter(|_| is_placed)?;
    let field = role::field(&format!("{pointer}/metadata/annotations"));
    let problem = format!(
        "this is not supported, since the manager chooses the nodes; remove it, and give the pod template \
         {SLICE_TOPOLOGY_ANNOTATION} and {SLICE_SIZE_ANNOTATION}"
    );
    Some(FieldError::new(format!("{field}[{key}]"), problem))
}

/// The pod set's request as its Workload states it, or `None` if it makes none and its pods are not in groups.
/// A fault's path starts at the template.
pub fn topology_request(set: &JobPodSet) -> Result<Option<PodSetTopologyRequest>, FieldError> {
    let template = &set.template;
    let has = |key: &str| template["metadata"]["annotations"][key].is_string();
    let groups = set.ranks.groups.filter(|(_, count)| *count > 0);
    if !TOPOLOGY_ANNOTATIONS.into_iter().any(has) && groups.is_none() {
        return Ok(None);
    }
    for keys in EXCLUSIVE {
        let mut present = keys.iter().filter(|key| has(key));
        if let Some((first, second)) = present.next().zip(present.next()) {
            return Err(fault(second, format!("it cannot be combined with {first}; remove one of them")));
        }
    }
    for (key, other) in
        [(SLICE_TOPOLOGY_ANNOTATION, SLICE_SIZE_ANNOTATION), (SLICE_SIZE_ANNOTATION, SLICE_TOPOLOGY_ANNOTATION)]
    {
        if has(key) && !has(other) {
            return Err(fault(key, format!("it needs the annotation {other}; add that")));
        }
    }
    let name = |key| option(template, "annotations", key, |text| check_name(text).map(|()| text.to_owned()));
    let nested = option(template, "annotations", SLICE_CONSTRAINTS_ANNOTATION, |text| constraints(text, set.count))?;
    Ok(Some(PodSetTopologyRequest {
        required: name(REQUIRED_TOPOLOGY_ANNOTATION)?,
        preferred: name(PREFERRED_TOPOLOGY_ANNOTATION)?,
        unconstrained: option(template, "annotations", UNCONSTRAINED_TOPOLOGY_ANNOTATION, |text| {
            text.to_lowercase().parse().map_err(|_| r#"is no answer: write "true", or remove it"#.to_owned())
        })?,
        pod_index_label: set.ranks.label.map(str::to_owned),
        sub_group_index_label: groups.map(|(label, _)| label.to_owned()),
        sub_group_count: groups.map(|(_, count)| count.cast_signed()),
        pod_set_group_name: name(GROUP_NAME_ANNOTATION)?,
        pod_set_slice_required_topology: name(SLICE_TOPOLOGY_ANNOTATION)?,
        pod_set_slice_size: option(template, "annotations", SLICE_SIZE_ANNOTATION, |text| {
            let size = text.parse().unwrap_or(0);
            check_size(size, set.count).map(|()| size)
        })?,
        podset_slice_required_topology_constraints: nested.unwrap_or_default(),
    }))
}

/// What is wrong with the request of one of a job's pod sets, if anything.
pub(super) fn topology_fault(set: &JobPodSet, all: &[JobPodSet]) -> Option<FieldError> {
    let group = match topology_request(set) {
        Ok(request) => request?.pod_set_group_name?,
        Err(error) => return Some(error),
    };
    let members = all.iter().filter(|other| other.template["metadata"]["annotations"][GROUP_NAME_ANNOTATION] == *group);
    let problem =
        "a group is two pod templates of one job, such as a leader and its workers; name it on two, or remove it";
    (members.count() != 2).then(|| fault(GROUP_NAME_ANNOTATION, problem.to_owned()))
}

fn fault(key: &str, problem: String) -> FieldError {
    FieldError::new(format!("metadata.annotations[{key}]"), problem)
}

fn check_name(text: &str) -> Result<(), String> {
    let is_valid = selector::is_label_key(text) && text.len() <= LONGEST_NAME;
    is_valid.then_some(()).ok_or(format!("is not a valid name: write a label key of up to {LONGEST_NAME} characters"))
}

fn check_size(size: i32, pods: u32) -> Result<(), String> {
    let divides = size > 0 && pods.is_multiple_of(size.unsigned_abs());
    divides.then_some(()).ok_or(format!("does not divide {pods} pods: write a whole number that does"))
}

fn constraints(text: &str, mut pods: u32) -> Result<Vec<Constraint>, String> {
    let parsed = serde_json::from_str::<Vec<Constraint>>(text).ok();
    let Some(all) = parsed.filter(|all| (1..=MOST_NESTED).contains(&all.len())) else {
        return Err(format!(
            r#"cannot be read: write a JSON list of 1 to {MOST_NESTED} entries such as {{"topology": "example.com/rack", "size": 8}}"#
        ));
    };
    for Constraint { topology, size } in &all {
        check_name(topology).map_err(|problem| format!("has the topology {}, which {problem}", excerpt(topology)))?;
        check_size(*size, pods).map_err(|problem| format!("has the size {size}, which {problem}"))?;
        pods = size.unsigned_abs();
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::jobs::{BatchJob, JobKind, option_faults};

    fn job(annotations: &[(&str, &str)]) -> Value {
        let annotations: serde_json::Map<_, _> =
            annotations.iter().map(|(key, value)| (format!("kueue.x-k8s.io/podset-{key}"), json!(value))).collect();
        json!({"spec": {"parallelism": 16, "template": {"metadata": {"annotations": annotations}}}})
    }

    fn request(annotations: &[(&str, &str)]) -> Value {
        json!(topology_request(&BatchJob.pod_sets(&job(annotations)).unwrap()[0]).unwrap())
    }

    #[test]
    fn annotations_become_kueues_fields() {
        let index = "batch.kubernetes.io/job-completion-index";
        assert_eq!(request(&[]), Value::Null);
        assert_eq!(
            request(&[("unconstrained-topology", "true")]),
            json!({"unconstrained": true, "podIndexLabel": index})
        );
        assert_eq!(
            request(&[("required-topology", "a.io/block"), ("slice-required-topology", "rack"), ("slice-size", "4")]),
            json!({"required": "a.io/block", "podSetSliceRequiredTopology": "rack", "podSetSliceSize": 4, "podIndexLabel": index}),
        );
        let nested = json!([{"topology": "rack", "size": 8}, {"topology": "host", "size": 2}]);
        assert_eq!(
            request(&[("preferred-topology", "block"), ("slice-required-topology-constraints", &nested.to_string())]),
            json!({"preferred": "block", "podsetSliceRequiredTopologyConstraints": nested, "podIndexLabel": index}),
        );
    }

    #[test]
    fn a_fault_names_its_annotation_and_the_mend() {
        let nested = "slice-required-topology-constraints";
        let long = format!("example.com/{}", "x".repeat(60));
        let cases: [(&[(&str, &str)], &str); 13] = [
            (&[("required-topology", "a"), ("preferred-topology", "b")], "preferred-topology]: it cannot be combined"),
            (&[("required-topology", "")], "required-topology]: \"\" is not a valid name"),
            (&[("preferred-topology", &long)], "up to 63"),
            (&[("unconstrained-topology", "yes")], "write \"true\""),
            (&[("slice-size", "4")], "slice-size]: it needs the annotation"),
            (&[("slice-required-topology", "a")], "needs the annotation kueue.x-k8s.io/podset-slice-size"),
            (&[("slice-required-topology", "a"), ("slice-size", "0")], "does not divide 16 pods"),
            (&[("slice-required-topology", "a"), ("slice-size", "5")], "does not divide 16 pods"),
            (&[(nested, "[]")], "1 to 3 entries"),
            (&[(nested, "rack: 4")], "1 to 3 entries"),
            (
                &[(nested, r#"[{"topology":"a","size":4},{"topology":"b","size":8}]"#)],
                "8, which does not divide 4 pods",
            ),
            (&[(nested, r#"[{"topology":"a b","size":4}]"#)], "the topology \"a b\""),
            (&[("group-name", "g"), ("required-topology", "a")], "group-name]: a group is two pod templates"),
        ];
        for (annotations, expected) in cases {
            let faults: Vec<String> =
                option_faults(&BatchJob, &job(annotations)).iter().map(ToString::to_string).collect();
            let [fault] = faults.as_slice() else { panic!("{annotations:?}: {faults:?}") };
            assert!(fault.starts_with("spec.template.metadata.annotations[") && fault.contains(expected), "{fault}");
        }
    }
}
