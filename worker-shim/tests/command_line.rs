//! The binary, as far as it needs no cluster.

use std::process::{Command, Output};

const NO_KUBECONFIG: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/no-such-kubeconfig");

fn shim(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_fleetq-worker-shim")).args(arguments).output().unwrap()
}

#[test]
fn crds_prints_the_three_kinds_of_a_worker() {
    let output = shim(&["crds"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success());
    assert_eq!(text.matches("kind: CustomResourceDefinition").count(), 3);
    for plural in ["assignments", "capacityslices", "heartbeats"] {
        assert!(text.contains(&format!("name: {plural}.fleetq.dev")), "{plural} is missing");
    }
}

#[test]
fn a_bad_flag_is_named_with_its_mend() {
    for (flag, value, mend) in [
        ("--allow-kinds", "batch/job,cron", "the known kinds are: batch/job"),
        ("--deny-namespaces", "prod-*", "lower-case letters, digits and dashes"),
        ("--leader-elect-lease-duration", "5", "such as 90s"),
        ("--leader-elect-renew-deadline", "6s", "must be shorter than --leader-elect-lease-duration"),
        ("--http-address", "nowhere", "HOST:PORT"),
    ] {
        let output = shim(&[flag, value, "--kubeconfig", NO_KUBECONFIG]);
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(flag) && error.contains(mend), "{error}");
    }
}

#[test]
fn a_missing_kubeconfig_is_named() {
    let output = shim(&["--kubeconfig", NO_KUBECONFIG, "--http-address", "127.0.0.1:0"]);
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.contains("no-such-kubeconfig"), "{error}");
}
