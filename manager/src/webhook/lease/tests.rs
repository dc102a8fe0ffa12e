use fleetq_crds::{
    FieldError,
    fleet::{CHANGED_BY_ANNOTATION, CREATED_BY_ANNOTATION},
};
use serde_json::{Value, json};

use super::{
    doubts::Surroundings,
    plan::{read_job, with_plan},
    submission::{Accepted, Submission, read_spec},
};
use crate::{
    plan::{JOB_ANNOTATION, LeasePlan, MAX_JOB_BYTES, PLAN_ANNOTATION},
    webhook::job::annotation,
};

const NOW: &str = "2027-01-05T00:00:00Z";

fn patched(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}

fn lease(patch: &Value) -> Value {
    let spec = json!({"clusterQueue": "hero", "cohort": "org", "reason": "launch", "notAfter": "2027-01-11T08:00:00Z"});
    json!({"metadata": {"name": "launch"}, "spec": patched(spec, patch)})
}

fn annotated(lease: Value, key: &str, value: &str) -> Value {
    patched(lease, &json!({"metadata": {"annotations": {key: value}}}))
}

fn submit(user: &str, old: Option<&Value>, new: &Value) -> Result<Accepted, Vec<FieldError>> {
    Submission { old, new, user, is_dry_run: false, now: NOW.parse().unwrap() }.decide()
}

fn authors(accepted: &Accepted) -> [Option<&str>; 2] {
    [CREATED_BY_ANNOTATION, CHANGED_BY_ANNOTATION].map(|key| annotation(&accepted.lease, key))
}

fn limit(flavor: &str, resource: &str, quantity: &str) -> Value {
    json!({"flavor": flavor, "resource": resource, "quantity": quantity})
}

fn donor(queue: &str, weight: &str) -> Value {
    json!({"clusterQueue": queue, "weight": weight})
}

#[test]
fn each_fault_names_its_field_and_the_mend() {
    let cases = [
        (json!({"notAfter": null}), "spec.notAfter: is missing, but a lease must end: write a time"),
        (json!({"notAfter": "9999-12-31T23:59:59Z"}), "spec.notAfter: cannot be read: write a time"),
        (json!({"notBefore": "tomorrow"}), "spec.notBefore: cannot be read: write a time"),
        (json!({"notBefore": "2027-01-11T08:00:00Z"}), "spec.notAfter: 2027-01-11T08:00:00Z is not after notBefore"),
        (json!({"cohort": ""}), "spec.cohort: is missing: name the cohort"),
        (json!({"reason": " "}), "spec.reason: is missing: tell the donors"),
        (json!({"reason": "a\u{1b}[2J"}), "spec.reason: write one line"),
        (json!({"limits": [limit("a", "cpu", "-1")]}), r#"spec.limits[0].quantity: "-1" is negative; write"#),
        (json!({"limits": [limit("a", "cpu", "lots")]}), r#"spec.limits[0].quantity: "lots" is not a quantity"#),
        (json!({"limits": [limit("a", "a b", "1")]}), r#"spec.limits[0].resource: "a b" is not a resource"#),
        (json!({"limits": vec![limit("a", "cpu", "1"); 2]}), r#"spec.limits[1]: "cpu" in "a" already has a limit"#),
        (json!({"limits": vec![limit("a", "cpu", "1"); 65]}), "spec.limits: has 65 entries: keep at most 64"),
        (json!({"donors": [donor("a", "-1")]}), r#"spec.donors[0].weight: "-1" is negative: write 0"#),
        (json!({"donors": [donor("a", "1e30")]}), r#"spec.donors[0].weight: "1e30" is too large"#),
        (json!({"donors": [donor("a", "1"), donor("a", "0")]}), r#"spec.donors[1].clusterQueue: "a" already has"#),
        (json!({"donors": [donor("hero", "1")]}), r#"spec.donors[0].clusterQueue: "hero" is the heroes' own queue"#),
        (json!({"donors": [{"clusterQueue": "a"}]}), "spec.donors[0]: missing field `weight`"),
    ];
    for (patch, expected) in cases {
        let faults = submit("ann", None, &lease(&patch)).unwrap_err();
        assert!(matches!(&faults[..], [fault] if fault.to_string().starts_with(expected)), "{patch}: {faults:?}");
    }
    assert_eq!(submit("ann", None, &json!({"metadata": {}})).unwrap_err().len(), 4);
}

#[test]
fn the_authors_are_those_of_the_requests_whatever_the_object_says() {
    let copied = annotated(annotated(lease(&json!({})), CREATED_BY_ANNOTATION, "ceo"), CHANGED_BY_ANNOTATION, "cto");
    let created = submit("ann", None, &copied).unwrap();
    assert_eq!((authors(&created), created.warnings.len()), ([Some("ann"), None], 2));

    let replaced = submit("bob", Some(&created.lease), &lease(&json!({"reason": "longer"}))).unwrap();
    assert_eq!((authors(&replaced), replaced.warnings.len()), ([Some("ann"), Some("bob")], 0));
    for (new, warnings) in [
        (json!({"spec": replaced.lease["spec"], "metadata": {}}), 0),
        (patched(copied, &json!({"spec": {"reason": "longer"}})), 2),
    ] {
        let kept = submit("eve", Some(&replaced.lease), &new).unwrap();
        assert_eq!((authors(&kept), kept.warnings.len()), ([Some("ann"), Some("bob")], warnings));
    }

    let edit = patched(replaced.lease.clone(), &json!({"spec": {"reason": "longest"}}));
    let edited = submit("eve", Some(&replaced.lease), &edit).unwrap();
    assert_eq!((authors(&edited), edited.warnings.len()), ([Some("ann"), Some("eve")], 0));
}

#[test]
fn a_lease_from_before_the_webhook_gains_no_creator_and_can_be_ended_despite_its_faults() {
    let old = lease(&json!({"donors": [donor("a", "-1")]}));
    let new = annotated(patched(old.clone(), &json!({"spec": {"notAfter": NOW}})), CREATED_BY_ANNOTATION, "ceo");
    assert_eq!(authors(&submit("eve", Some(&old), &new).unwrap()), [None, Some("eve")]);
}

#[test]
fn an_end_that_is_past_gets_a_warning_unless_it_ends_the_lease() {
    let (running, ended) = (lease(&json!({})), lease(&json!({"notAfter": NOW})));
    let warnings = submit("ann", None, &ended).unwrap().warnings;
    assert!(matches!(&warnings[..], [only] if only.starts_with("spec.notAfter: 2027-01-05T00:00:00Z is past")));
    let ending = submit("ann", Some(&running), &ended).unwrap();
    assert_eq!((ending.warnings.len(), ending.to_check), (0, None));
    assert!(submit("ann", Some(&ended), &running).unwrap().to_check.is_some());
}

#[test]
fn the_annotations_of_a_plan_are_never_stored() {
    for key in [JOB_ANNOTATION, PLAN_ANNOTATION] {
        let (old, new) = (lease(&json!({})), annotated(lease(&json!({})), key, "{}"));
        for old in [None, Some(&old)] {
            assert!(submit("ann", old, &new).unwrap_err()[0].field.contains(key));
            let dry_run = Submission { old, new: &new, user: "ann", is_dry_run: true, now: NOW.parse().unwrap() };
            assert!(dry_run.decide().unwrap().to_check.is_some());
        }
    }
}

fn doubts(patch: &Value) -> Vec<String> {
    let group = json!({"coveredResources": ["cpu"], "flavors": [{"name": "h100", "resources": []}]});
    let queues = json!({
        "hero": {"cohortName": "lab", "namespaceSelector": {"matchLabels": {"a": "b"}}, "resourceGroups": [group]},
        "open": {"cohortName": "org", "namespaceSelector": {"matchLabels": {}}},
        "far": {"cohortName": "loop"},
        "lone": {},
    });
    let surroundings = Surroundings {
        queues: serde_json::from_value(queues).unwrap(),
        cohorts: serde_json::from_value(json!({"lab": {"parentName": "org"}, "loop": {"parentName": "loop"}})).unwrap(),
        flavors: ["h100".to_owned()].into(),
    };
    surroundings.doubts(&read_spec(&lease(patch)).unwrap())
}

#[test]
fn a_name_that_leads_nowhere_comes_with_the_valid_ones() {
    assert_eq!(doubts(&json!({"limits": [limit("h100", "cpu", "1")], "donors": [donor("open", "0")]})), [""; 0]);
    let cases = [
        (json!({"clusterQueue": "heor"}), r#"no ClusterQueue "heor""#, "valid names: far, hero, lone, open"),
        (json!({"cohort": "ogr"}), r#"no cohort "ogr""#, "valid names: lab, loop, org"),
        (json!({"cohort": "loop"}), r#""hero" is outside "loop""#, "valid names: lab, org"),
        (json!({"clusterQueue": "far"}), r#""far" is outside "org""#, "valid names: loop"),
        (json!({"clusterQueue": "lone"}), r#""lone" is outside "org""#, "set the queue's cohortName"),
        (json!({"clusterQueue": "open"}), "open to every namespace", "narrow its namespaceSelector"),
        (json!({"donors": [donor("opne", "0")]}), r#""opne" does not exist"#, "valid names: open"),
        (json!({"donors": [donor("far", "0")]}), r#""far" is outside the cohort"#, "valid names: open"),
        (json!({"limits": [limit("h200", "cpu", "1")]}), r#"no ResourceFlavor "h200""#, "valid names: h100"),
        (json!({"limits": [limit("h100", "cpus", "1")]}), r#"does not list "cpus""#, "valid names: cpu"),
    ];
    for (patch, problem, ending) in cases {
        let told = doubts(&patch);
        assert!(matches!(&told[..], [only] if only.contains(problem) && only.ends_with(ending)), "{patch}: {told:?}");
    }
}

#[test]
fn a_job_to_plan_for_is_refused_with_the_reason() {
    let cases = [
        (" ".repeat(MAX_JOB_BYTES + 1), "the most is 1048576"),
        ("[".repeat(1000), "write a job as JSON"),
        ("7".to_owned(), "give a batch/v1 Job"),
        (json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": 1}).to_string(), "no metadata.namespace"),
    ];
    for (text, expected) in cases {
        assert!(read_job(&text).unwrap_err()[0].problem.contains(expected), "{expected}");
    }
}

#[test]
fn a_plan_takes_the_place_of_its_job_in_the_room_that_other_annotations_leave() {
    let asking = annotated(lease(&json!({})), JOB_ANNOTATION, &"x".repeat(300 << 10));
    let answer = with_plan(&asking, LeasePlan::obstructed("no")).unwrap();
    assert_eq!(annotation(&answer, JOB_ANNOTATION), None);
    assert_eq!(
        LeasePlan::unpacked(annotation(&answer, PLAN_ANNOTATION).unwrap()).unwrap(),
        LeasePlan::obstructed("no")
    );
    assert!(with_plan(&annotated(asking, "note", &"x".repeat(256 << 10)), LeasePlan::default()).is_err());
}
