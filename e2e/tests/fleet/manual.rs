//! The pages of the manual that are generated from the types and from the programs' help.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use fleetq_crds::definitions;
use fleetq_lab::programs::{self, MANAGER, SHIM};
use serde_json::{Value, json};

const REGENERATE: &str = "FLEETQ_WRITE_CRDS=1 cargo test --test fleet manual";

fn assert_current(page: &str, text: &str) {
    let path = format!("{}/../docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = format!("<!-- Generated. To update: {REGENERATE} -->\n{text}");
    if std::env::var_os("FLEETQ_WRITE_CRDS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "docs/{page} is stale. Run: {REGENERATE}");
}

fn cell(text: &Value) -> String {
    text.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}

/// A row for each field below `path`. Conditions are as everywhere in Kubernetes, so theirs are left out.
fn add_fields(page: &mut String, path: &str, schema: &Value) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let (item, brackets) = field.get("items").map_or((field, ""), |item| (item, "[]"));
        let path = format!("{path}{name}{brackets}");
        let choices =
            item["enum"].as_array().map(|all| all.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "));
        let kind = choices.unwrap_or_else(|| item["type"].as_str().unwrap_or("quantity").to_owned());
        let is_required = schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        let meaning = cell(field.get("description").unwrap_or(&item["description"]));
        _ = writeln!(page, "| `{path}` | {kind}{} | {meaning} |", if is_required { ", required" } else { "" });
        if name != "conditions" {
            add_fields(page, &format!("{path}."), item);
        }
    }
}

#[test]
fn the_reference_has_every_field_of_our_kinds() {
    let mut page = "# API reference\n\n\
        These kinds are cluster-scoped, in `fleetq.dev/v1alpha1`. Kueue's kinds keep\n\
        [Kueue's fields](https://kueue.sigs.k8s.io/docs/reference/kueue.v1beta2/), and `kubectl explain` describes them all.\n\
        The kinds on workers are [internal](worker-shim.md).\n"
        .to_owned();
    for crd in definitions::manager().iter().filter(|crd| crd.spec.group == "fleetq.dev") {
        let schema = json!(crd.spec.versions[0].schema)["openAPIV3Schema"].take();
        let (kind, about) = (&crd.spec.names.kind, cell(&schema["description"]));
        _ = write!(page, "\n## {kind}\n\n{about}\n\n| Field | Type | Meaning |\n|---|---|---|\n");
        for part in ["spec", "status"] {
            add_fields(&mut page, &format!("{part}."), &schema["properties"][part]);
        }
    }
    assert_current("reference.md", &page);
}

/// The help of a command, and then that of each command below it.
fn add_help(page: &mut String, program: &Path, words: &[&str]) -> Result<()> {
    let help = String::from_utf8(Command::new(program).args(words).arg("-h").env_clear().output()?.stdout)?;
    let is_repeated = |line: &&str| {
        !words.is_empty()
            && ["--kubeconfig ", "--context ", "-n, ", "-h, --help"].iter().any(|flag| line.trim().starts_with(flag))
    };
    let lines: Vec<&str> = help.lines().filter(|line| !is_repeated(line)).map(str::trim_end).collect();
    writeln!(page, "\n```\n{}\n```", lines.join("\n").trim_end_matches("Options:").trim_end())?;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    for command in listed.filter(|command| *command != "help") {
        add_help(page, program, &[words, &[command]].concat())?;
    }
    Ok(())
}

#[tokio::test]
async fn the_list_of_flags_is_what_the_programs_print() -> Result<()> {
    let mut page = "# Flags\n".to_owned();
    for (name, program) in programs::fleetq(&[MANAGER, SHIM, "kubectl-fleetq"], None).await? {
        write!(page, "\n## {name}\n")?;
        add_help(&mut page, &program, &[])?;
    }
    assert_current("flags.md", &page);
    Ok(())
}
