//! The Helm charts, the alerts and the Grafana dashboard, checked by the programs that will read them.

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use fleetq_lab::{Plan, SYSTEM_NAMESPACE, User, eventually, parse_yaml};
use fleetq_manager::config::Settings;
use serde_json::{Value, json};

use crate::harness::shared;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const SIDES: [&str; 2] = ["manager", "worker"];
const ALERTS: &str = "deploy/monitoring/alerts.yaml";
const REGENERATE: &str = "FLEETQ_WRITE_CRDS=1 cargo test --test fleet bare_charts";

/// Runs a program in the root of the repository. The error has all that it printed.
fn run(program: &str, args: &[&str]) -> Result<String> {
    let output = Command::new(program).args(args).current_dir(ROOT).output();
    let output = output.with_context(|| format!("cannot run {program}; install it and put it on PATH"))?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    ensure!(output.status.success(), "{program} failed: {stdout}{stderr}");
    Ok(stdout)
}

fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

fn chart(side: &str) -> String {
    format!("deploy/charts/fleetq-{side}")
}

fn every_option(side: &str) -> String {
    format!("--values=e2e/tests/fleet/bare_charts/{side}.yaml")
}

/// The output of the chart of the `manager` or the `worker`.
pub(crate) fn render(side: &str, namespace: &str, flags: &[&str]) -> Result<String> {
    let chart = chart(side);
    let mut args = vec!["template", "fleetq", chart.as_str(), "--namespace", namespace];
    args.extend_from_slice(flags);
    run("helm", &args)
}

/// The same with the values from which the lab has its rights.
pub(crate) fn render_for_lab(side: &str, flags: &[&str]) -> Result<String> {
    let values = format!("--values=e2e/src/cluster/rights/{side}-values.yaml");
    let mut args = vec![values.as_str()];
    args.extend_from_slice(flags);
    render(side, SYSTEM_NAMESPACE, &args)
}

#[test]
fn the_charts_pass_lint_and_have_the_version_of_the_binaries() {
    for side in SIDES {
        run("helm", &["lint", "--strict", &chart(side)]).unwrap();
        let about = parse_yaml(&read(&format!("{}/Chart.yaml", chart(side)))).unwrap();
        assert_eq!(about[0]["appVersion"], env!("CARGO_PKG_VERSION"), "{side}");
    }
}

#[test]
fn an_api_server_takes_the_charts_under_restricted_pod_security() {
    shared(Plan::bare(), async |t| {
        let labels = json!({"pod-security.kubernetes.io/warn": "restricted"});
        t.patch("Namespace", t.namespace(), json!({"metadata": {"labels": labels}})).await?;
        let apply =
            "apply --server-side --force-conflicts --dry-run=server --validate=strict --warnings-as-errors -f -";
        let apply: Vec<_> = apply.split(' ').collect();

        // Without this, a silence below could mean that Pod Security has not seen the label yet.
        let lax = render("worker", t.namespace(), &["--show-only=templates/deployment.yaml"])?;
        let lax = lax.replace("runAsNonRoot: true", "runAsNonRoot: false");
        let warnings =
            async || anyhow::Ok(String::from_utf8(t.manager().kubectl_as(User::Admin, &apply, &lax).await?.stderr)?);
        eventually("Pod Security warns", warnings, |text| text.contains("PodSecurity")).await?;

        for side in SIDES {
            for text in [render(side, t.namespace(), &[])?, render(side, t.namespace(), &[&every_option(side)])?] {
                let output = t.manager().kubectl_as(User::Admin, &apply, &text).await?;
                assert!(output.status.success(), "{side}: {}", String::from_utf8_lossy(&output.stderr));
                assert_eq!(String::from_utf8(output.stdout)?.lines().count(), parse_yaml(&text)?.len());
            }
        }
        Ok(())
    });
}

#[test]
fn the_manager_takes_the_configuration_of_its_chart() {
    let only = "--show-only=templates/config.yaml";
    for text in [render("manager", SYSTEM_NAMESPACE, &[only]), render_for_lab("manager", &[only])] {
        let map = parse_yaml(&text.unwrap()).unwrap();
        let configuration = parse_yaml(map[0]["data"]["config.yaml"].as_str().unwrap()).unwrap();
        assert_eq!(Settings::from_value(&configuration[0]).err(), None);
    }
}

#[test]
fn the_lab_has_the_rights_of_the_charts() {
    // Helm's versions differ in blank lines, and may in order.
    let rights = |text: &str| -> BTreeSet<String> {
        let objects = parse_yaml(text).unwrap();
        objects.iter().filter(|it| it["apiVersion"] == "rbac.authorization.k8s.io/v1").map(Value::to_string).collect()
    };
    for (side, second) in [("manager", "user-roles"), ("worker", "dispatcher")] {
        let path = format!("e2e/src/cluster/rights/{side}.yaml");
        if env::var_os("FLEETQ_WRITE_CRDS").is_some() {
            let second = format!("--show-only=templates/{second}.yaml");
            let text = render_for_lab(side, &["--show-only=templates/rbac.yaml", &second]).unwrap();
            let text = format!("# Rendered from deploy/charts. To update: {REGENERATE}\n{text}");
            fs::write(format!("{ROOT}/{path}"), text).unwrap();
        }
        let rendered = rights(&render_for_lab(side, &[]).unwrap());
        assert_eq!(rights(&read(&path)), rendered, "{path} is stale. Run: {REGENERATE}");
    }
}

#[test]
fn a_bad_value_is_refused_by_name() {
    for (side, value, named) in [
        ("manager", "replcas=3", "replcas"),
        ("manager", "log.format=xml", "format"),
        ("manager", "webhookUrl=http://manager.example.com", "webhookUrl"),
        ("manager", "config.webhook.port=443", "port"),
        ("manager", "config.namespace=elsewhere", "elsewhere"),
        ("manager", "config.leaderElection.leaderElect=false", "leaderElect"),
        ("worker", "externalKinds={trials}", "externalKinds"),
        ("worker", "allowKinds={batch/jobs}", "allowKinds"),
        ("worker", "allowNamespaces={a},denyNamespaces={b}", "not both"),
    ] {
        let error = render(side, SYSTEM_NAMESPACE, &["--set", value]).unwrap_err().to_string();
        assert!(error.contains(named), "{value}: {error}");
    }
}

#[test]
fn the_alerts_fire_when_their_tests_say() {
    run("promtool", &["check", "rules", ALERTS]).unwrap();
    run("promtool", &["test", "rules", "deploy/monitoring/alerts.test.yaml"]).unwrap();
}

/// Every `expr`, at any depth.
fn expressions(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(expressions).collect(),
        Value::Object(fields) => {
            value["expr"].as_str().into_iter().chain(fields.values().flat_map(expressions)).collect()
        }
        _ => Vec::new(),
    }
}

fn dashboard() -> Value {
    serde_json::from_str(&read("deploy/monitoring/grafana-dashboard.json")).unwrap()
}

/// Those of the dashboard and of the alerts.
pub(crate) fn queries() -> Vec<String> {
    let both = json!([dashboard(), parse_yaml(&read(ALERTS)).unwrap()]);
    expressions(&both).into_iter().map(|query| query.replace("$__rate_interval", "5m")).collect()
}

#[test]
fn every_query_of_the_dashboard_parses() {
    let rule = |(index, query): (usize, String)| json!({"record": format!("query:{index}"), "expr": query});
    let rules: Vec<_> = queries().into_iter().enumerate().map(rule).collect();
    assert!(!rules.is_empty());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string()).unwrap();
    run("promtool", &["check", "rules", &file.path().to_string_lossy()]).unwrap();
}

#[test]
fn the_alerts_and_the_dashboard_use_only_documented_metrics() {
    let page = read("docs/metrics.md");
    let is_metric = |word: &&str| ["fleetq_", "kueue_", "multikueue_"].iter().any(|start| word.starts_with(start));
    let is_listed = |name: &str| {
        let mut stems = ["", "_bucket", "_sum", "_count"].into_iter().filter_map(|end| name.strip_suffix(end));
        stems.any(|stem| page.contains(&format!("`{stem}`")))
    };
    let queries = queries().join(" ");
    let used: BTreeSet<_> = queries.split(|c: char| !c.is_alphanumeric() && c != '_').filter(is_metric).collect();
    assert!(used.contains("fleetq_leader"), "{used:?}");
    let unlisted: Vec<_> = used.into_iter().filter(|name| !is_listed(name)).collect();
    assert!(unlisted.is_empty(), "docs/metrics.md lacks {unlisted:?}");
}
