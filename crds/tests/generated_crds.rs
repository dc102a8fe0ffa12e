//! `deploy/crds` must hold exactly what the types generate.

use std::{collections::BTreeMap, env, fs, path::Path};

use fleetq_crds::definitions;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

const REGENERATE: &str = "FLEETQ_WRITE_CRDS=1 cargo test -p fleetq-crds --test generated_crds";

fn assert_current(side: &str, crds: &[CustomResourceDefinition], other_file: Option<(String, String)>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy/crds").join(side);
    let generated: BTreeMap<String, String> = crds
        .iter()
        .map(|crd| {
            let text =
                format!("# Generated from the types in crds/. To update: {REGENERATE}\n{}", definitions::to_yaml(crd));
            (format!("{}_{}.yaml", crd.spec.group, crd.spec.names.plural), text)
        })
        .chain(other_file)
        .collect();
    if env::var_os("FLEETQ_WRITE_CRDS").is_some() {
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        fs::create_dir_all(&folder).unwrap();
        for (name, text) in &generated {
            fs::write(folder.join(name), text).unwrap();
        }
    }
    let committed: BTreeMap<String, String> = fs::read_dir(&folder)
        .unwrap()
        .map(Result::unwrap)
        .map(|file| (file.file_name().to_string_lossy().into_owned(), fs::read_to_string(file.path()).unwrap()))
        .collect();
    for name in generated.keys().chain(committed.keys()) {
        let is_current = generated.get(name) == committed.get(name);
        assert!(is_current, "deploy/crds/{side}/{name} does not match the types. Run: {REGENERATE}");
    }
}

#[test]
fn the_committed_manager_crds_are_current() {
    // kubectl reads JSON too, and every YAML file in the folder stays a CRD.
    let policy = json!({"apiVersion": "v1", "kind": "List", "items": definitions::manager_policy()});
    assert_current("manager", &definitions::manager(), Some(("admission-policy.json".into(), format!("{policy:#}\n"))));
}

#[test]
fn the_committed_worker_crds_are_current() {
    assert_current("worker", &definitions::worker(), None);
}

#[test]
fn the_printed_streams_read_back_as_the_same_crds() {
    let read = |text: String| serde_saphyr::from_multiple::<Value>(&text).unwrap();
    let crds = |documents: &[Value]| serde_json::from_value::<Vec<CustomResourceDefinition>>(json!(documents)).unwrap();
    let for_manager = read(definitions::manager_yaml());
    assert_eq!(for_manager[..2], definitions::manager_policy());
    assert_eq!(crds(&for_manager[2..]), definitions::manager());
    assert_eq!(crds(&read(definitions::worker_yaml())), definitions::worker());
}
