use std::time::Duration;

use fleetq_client::election::{Rules, Timing};
use fleetq_core::{FairSharing, PodsReadyRules, Retention};
use fleetq_crds::pod::Charging;

use super::{ConfigError, Settings};

const HEADER: &str = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n";

fn load_bytes(bytes: &[u8]) -> Result<Settings, ConfigError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Settings::load(Some(file.path()))
}

fn load(body: &str) -> Result<Settings, ConfigError> {
    load_bytes(format!("{HEADER}namespace: fleet\n{body}").as_bytes())
}

fn refusal(body: &str) -> String {
    load(body).unwrap_err().to_string()
}

fn warned_keys(body: &str) -> Vec<String> {
    load(body).unwrap().warnings.iter().map(|warning| warning.split(' ').next().unwrap().to_owned()).collect()
}

fn election(namespace: &str, name: &str, seconds: [u64; 3]) -> Rules {
    let [lease_duration, renew_deadline, retry_period] = seconds.map(Duration::from_secs);
    let timing = Timing { lease_duration, renew_deadline, retry_period };
    Rules { namespace: namespace.to_owned(), name: name.to_owned(), timing, advertised: None }
}

#[test]
fn a_leader_is_elected_as_in_kueue_unless_that_is_turned_off() {
    for body in ["", "leaderElection: {leaseDuration: 0s, resourceName: ''}"] {
        assert_eq!(load(body).unwrap().election, Some(election("fleet", "c1f6bfd2.kueue.x-k8s.io", [15, 10, 2])));
    }
    assert_eq!(load("leaderElection: {leaderElect: false}").unwrap().election, None);
}

#[test]
fn omitted_null_and_empty_keys_have_their_defaults() {
    let settings = load("").unwrap();
    let health = settings.health_address.unwrap();
    assert!(health.ip().is_unspecified() && settings.webhook_address.ip().is_unspecified());
    assert_eq!((health.port(), settings.webhook_address.port()), (8081, 9443));
    assert_eq!(settings.metrics_address, Some((health.ip(), 8443).into()));
    assert_eq!(settings.webhook_service, "kueue-webhook-service");
    assert_eq!(settings.webhook_secret, "kueue-webhook-server-cert");
    assert_eq!((settings.worker_lost_timeout, settings.origin.as_str()), (Duration::from_mins(5), "multikueue"));
    assert!(settings.warnings.is_empty());
    assert_eq!(load("multiKueue:\nwebhook: {port: 0}\nhealth: {healthProbeBindAddress: ''}").unwrap(), settings);
}

#[test]
fn every_key_that_is_acted_on_reaches_the_settings() {
    let body = "health: {healthProbeBindAddress: '[::1]:9000'}\n\
                metrics: {bindAddress: 'localhost:9002'}\n\
                webhook: {host: localhost, port: 9001}\n\
                internalCertManagement: {enable: true, webhookServiceName: hook, webhookSecretName: hook.cert}\n\
                leaderElection: {leaderElect: true, leaseDuration: 1m, renewDeadline: 40s, retryPeriod: 5s, \
                resourceLock: leases, resourceName: lock, resourceNamespace: locks}\n\
                multiKueue: {workerLostTimeout: 1m30s, origin: Hub_1}\n\
                fairSharing: {preemptionStrategies: [LessThanInitialShare]}\n\
                waitForPodsReady: {timeout: 5m, recoveryTimeout: 1m, blockAdmission: true, requeuingStrategy: \
                {timestamp: Creation, backoffLimitCount: 0, backoffBaseSeconds: 2, backoffMaxSeconds: 9}}";
    let expected = Settings {
        namespace: "fleet".to_owned(),
        health_address: Some("[::1]:9000".parse().unwrap()),
        metrics_address: Some("127.0.0.1:9002".parse().unwrap()),
        webhook_address: "127.0.0.1:9001".parse().unwrap(),
        webhook_service: "hook".to_owned(),
        webhook_secret: "hook.cert".to_owned(),
        election: Some(election("locks", "lock", [60, 40, 5])),
        worker_lost_timeout: Duration::from_secs(90),
        jobs: super::jobs::JobRules::default(),
        origin: "Hub_1".to_owned(),
        fair_sharing: Some(FairSharing::InitialShare),
        pods_ready: Some(PodsReadyRules {
            timeout: Duration::from_mins(5),
            recovery_timeout: Some(Duration::from_mins(1)),
            block_admission: true,
            keeps_place: true,
            first_backoff: Duration::from_secs(2),
            longest_backoff: Duration::from_secs(9),
            most_requeues: Some(0),
        }),
        retention: Retention::default(),
        charging: Charging::default(),
        access_providers: Vec::new(),
        warnings: Vec::new(),
    };
    assert_eq!(load(body).unwrap(), expected);
    let core = expected.for_core();
    assert_eq!(core.worker_lost_timeout, expected.worker_lost_timeout);
    assert_eq!((core.fair_sharing, core.pods_ready), (expected.fair_sharing, expected.pods_ready));
}

#[test]
fn fair_sharing_is_off_unless_its_strategies_are_listed() {
    let with = |list: &str| load(&format!("fairSharing: {{preemptionStrategies: [{list}]}}")).unwrap().fair_sharing;
    assert_eq!(load("").unwrap().fair_sharing, None);
    assert_eq!(with("LessThanOrEqualToFinalShare"), Some(FairSharing::FinalShare));
    assert_eq!(with("LessThanOrEqualToFinalShare, LessThanInitialShare"), Some(FairSharing::FinalThenInitialShare));
}

#[test]
fn pods_are_waited_for_unless_the_gate_turns_that_off() {
    assert_eq!(Settings::load(None).unwrap().pods_ready, Some(PodsReadyRules::default()));
    assert_eq!(load("waitForPodsReady: {timeout: 0s}").unwrap().pods_ready, Some(PodsReadyRules::default()));
    let off = load("featureGates: {DisableWaitForPodsReady: true}").unwrap();
    assert_eq!((off.pods_ready, off.warnings), (None, Vec::new()));
}

#[test]
fn the_recovery_timeout_is_the_timeout_unless_it_is_set_and_zero_turns_it_off() {
    let recovery = |body| load(body).unwrap().pods_ready.unwrap().recovery_timeout;
    assert_eq!(recovery("waitForPodsReady: {timeout: 2m}"), Some(Duration::from_mins(2)));
    assert_eq!(recovery("waitForPodsReady: {timeout: 2m, recoveryTimeout: 0s}"), None);
}

#[test]
fn the_address_zero_turns_the_health_endpoints_or_the_metrics_off() {
    assert_eq!(load("metrics: {bindAddress: '0'}").unwrap().metrics_address, None);
    assert_eq!(load("health: {healthProbeBindAddress: '0'}").unwrap().health_address, None);
}

#[test]
fn every_misspelt_key_is_named_with_the_nearest_valid_one_or_else_with_all() {
    let message = refusal(
        "multiKueue: {workerLostTimout: 1m}\nresources: {transformations: [{inputs: a}]}\nwebhook: {prot: 1}\n\
         wait_for_pods_ready: {}\nFairSharing: {}\nhealth: {bindAddress: ':80'}",
    );
    for expected in [
        "multiKueue.workerLostTimout: is not a known key: did you mean workerLostTimeout?",
        "resources.transformations[0].inputs: is not a known key: did you mean input?",
        "did you mean port?",
        "did you mean waitForPodsReady?",
        "did you mean fairSharing?",
        "health.bindAddress: is not a known key: check its indentation, or use one of healthProbeBindAddress, read",
    ] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_v1beta1_file_has_its_own_switches_and_defaults() {
    let old =
        |body: &str| load_bytes(format!("{}namespace: fleet\n{body}", HEADER.replace("beta2", "beta1")).as_bytes());
    let off = load("featureGates: {DisableWaitForPodsReady: true}").unwrap();
    for body in ["", "fairSharing: {enable: false}\nwaitForPodsReady: {timeout: 5m}"] {
        assert_eq!(old(body).unwrap(), off);
    }
    let on = "fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]}\n\
              waitForPodsReady: {blockAdmission: true}";
    assert_eq!(old("fairSharing: {enable: true}\nwaitForPodsReady: {enable: true}").unwrap(), load(on).unwrap());
    assert!(
        !old("waitForPodsReady: {enable: true, blockAdmission: false}").unwrap().pods_ready.unwrap().block_admission
    );

    let retired =
        "queueVisibility: {updateIntervalSeconds: 5}\nintegrations: {podOptions: {podSelector: {matchLabels: {a: b}}}}";
    assert_eq!(old(retired).unwrap().warnings.len(), 2);
    assert!(refusal(retired).contains("queueVisibility: is not a known key in v1beta2"));
    assert!(old("fairSharing: {enabled: true}").unwrap_err().to_string().contains("did you mean enable?"));
}

#[test]
fn retention_tells_zero_from_absent() {
    let settings =
        load("objectRetentionPolicies: {workloads: {afterFinished: 0s, afterDeactivatedByKueue: null}}").unwrap();
    assert_eq!(settings.for_core().retention, Retention { finished: Some(Duration::ZERO), deactivated: None });
    let settings = load("objectRetentionPolicies: {workloads: {afterDeactivatedByKueue: 1h}}").unwrap();
    assert_eq!(settings.retention, Retention { finished: None, deactivated: Some(Duration::from_hours(1)) });
    assert!(settings.warnings.is_empty());
}

#[test]
fn exclusions_and_transformations_reach_the_charge() {
    let body = "resources:\n  excludeResourcePrefixes: [rdma/]\n  transformations:\n\
                \x20 - {input: a.io/mig, strategy: Replace, outputs: {a.io/vram: 5Gi, a.io/credits: 0.5}}\n\
                \x20 - {input: a.io/cores, multiplyBy: a.io/mig, outputs: {a.io/credits: 1e1, a.io/vram: '-1Gi'}}";
    let amounts = |pairs: [(&str, i64); 3]| pairs.map(|(resource, amount)| (resource.to_owned(), amount)).into();
    let settings = load(body).unwrap();
    let charge = settings.charging.charge(&amounts([("a.io/mig", 2), ("a.io/cores", 3), ("rdma/nic", 1)]));
    assert_eq!(charge, Ok(Some(amounts([("a.io/cores", 3), ("a.io/credits", 61), ("a.io/vram", 4 << 30)]))));
    assert!(settings.warnings.is_empty());
    assert_eq!(warned_keys(&body.replace("rdma/", "a.io/m")), ["resources.transformations"]);
}

#[test]
fn access_providers_are_read_under_both_names_and_never_shown() {
    let entry = "{name: cloud, execConfig: {apiVersion: client.authentication.k8s.io/v1, command: /bin/login, \
                 args: [hunter2], env: [{name: KEY, value: hunter2}], provideClusterInfo: true}}";
    let listed = |lists: String| format!("multiKueue: {{clusterProfile: {{{lists}}}}}");
    let settings = load(&listed(format!("accessProviders: [{entry}]"))).unwrap();
    assert_eq!(settings, load(&listed(format!("credentialsProviders: [{entry}]"))).unwrap());
    let [provider] = &settings.access_providers[..] else { panic!("{settings:?}") };
    assert_eq!((&*provider.command, &*provider.args[0], &*provider.env[0].1), ("/bin/login", "hunter2", "hunter2"));
    assert!(provider.provides_cluster_info && settings.warnings.is_empty());
    assert!(!format!("{settings:?}").contains("hunter2"));
    for (lists, expected) in [
        (format!("accessProviders: [{entry}, {entry}]"), "accessProviders[1].name: \"cloud\" is listed twice"),
        (format!("accessProviders: [{entry}], credentialsProviders: [{entry}]"), "move its entries there"),
        (format!("accessProviders: [{}]", entry.replace("/bin/login", "''")), "[0].execConfig.command: is missing"),
        (format!("accessProviders: [{}]", entry.replace("/v1", "/v2")), "[0].execConfig.apiVersion: is"),
        (format!("accessProviders: [{}]", entry.replace("KEY", "''")), "[0].execConfig.env[0].name: is missing"),
    ] {
        let message = refusal(&listed(lists));
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_bad_value_is_named_with_its_mend() {
    for (body, expected) in [
        ("multiKueue: {workerLostTimeout: 4999ms}", "workerLostTimeout: \"4999ms\" is too short: write at least 5s"),
        ("multiKueue: {workerLostTimeout: 300}", "workerLostTimeout: is 300: write a duration with its unit"),
        ("multiKueue: {workerLostTimeout: 1d}", "workerLostTimeout: \"1d\" is not a duration"),
        ("multiKueue: {gcInterval: -1m}", "multiKueue.gcInterval: \"-1m\" is negative"),
        ("multiKueue: {origin: a/b}", "multiKueue.origin: \"a/b\" is not valid"),
        ("fairSharing: {}", "fairSharing.preemptionStrategies: is missing or empty: write [LessThanOrEqual"),
        ("fairSharing: {preemptionStrategies: [LessThanInitialShare, LessThanOrEqualToFinalShare]}", "wrong order"),
        ("fairSharing: {enable: true}", "fairSharing.enable: is not a known key"),
        ("waitForPodsReady: {timeout: 5ms}", "waitForPodsReady.timeout: \"5ms\" is too short: write at least 1s"),
        ("waitForPodsReady: {requeuingStrategy: {backoffLimitCount: -1}}", "backoffLimitCount: is -1: write 0 to"),
        ("waitForPodsReady: {requeuingStrategy: {backoffMaxSeconds: 2147483648}}", "backoffMaxSeconds: is 2147483648"),
        ("waitForPodsReady: {}\nfeatureGates: {DisableWaitForPodsReady: true}", "remove one of them"),
        ("resources: {excludeResourcePrefixes: ['']}", "excludeResourcePrefixes[0]: is empty"),
        ("resources: {transformations: [{strategy: Retain}]}", "transformations[0].input: \"\" is not the name"),
        ("resources: {transformations: [{input: a}, {input: a}]}", "[1].input: \"a\" has two transformations"),
        ("resources: {transformations: [{input: a, outputs: {pods: 2}}]}", "[0].outputs[\"pods\"]: is pods"),
        ("resources: {transformations: [{input: a, outputs: {b: 5GB}}]}", "\"5GB\" is not a quantity"),
        ("resources: {transformations: [{input: a, outputs: {b: 1Pi}}]}", "\"1Pi\" is too large"),
        ("objectRetentionPolicies: {workloads: {afterFinished: 7d}}", "afterFinished: \"7d\" is not a duration"),
        ("webhook: {port: 70000}", "webhook.port: 70000 is not a port"),
        ("webhook: {port: '9443'}", "webhook.port: is \"9443\": write a whole number, without quotes"),
        ("webhook: {host: '127.0.0.1:9443'}", "webhook.host: \"127.0.0.1:9443\" is not an IP address"),
        ("webhook: 9443", "webhook: is 9443: write a map with some of the keys host, port"),
        (
            "leaderElection: {leaseDuration: 10s}",
            "renewDeadline: 10s must be shorter than leaderElection.leaseDuration",
        ),
        ("leaderElection: {retryPeriod: 9s}", "retryPeriod: 9s times 1.2 must be shorter than leaderElection.renew"),
        ("leaderElection: {retryPeriod: 1ms}", "retryPeriod: 1ms is too short"),
        ("leaderElection: {leaseDuration: 2562047h}", "is too long: write at most 1h"),
        ("leaderElection: {resourceLock: endpoints}", "resourceLock: \"endpoints\" is not supported: write leases"),
        ("health: {healthProbeBindAddress: '8081'}", "healthProbeBindAddress: \"8081\" is not an address"),
        ("health: {healthProbeBindAddress: '::1:80'}", "healthProbeBindAddress: \"::1:80\" is not an address"),
        ("internalCertManagement: {webhookServiceName: a.b}", "webhookServiceName: \"a.b\" is not valid"),
        ("integrations: {frameworks: [batch/jobs]}", "frameworks[0]: is \"batch/jobs\": write one of batch/job,"),
    ] {
        let message = refusal(body);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn each_key_that_is_not_acted_on_gives_one_warning() {
    let body = "metrics: {bindAddress: ':8443', enableClusterQueueResources: false}\n\
                waitForPodsReady: {timeout: 5m, requeuingStrategy: {backoffLimitCount: null}}\n\
                featureGates: {TopologyAwareScheduling: true}\n\
                integrations: {frameworks: [batch/job, deployment, statefulset]}";
    assert_eq!(warned_keys(body), ["featureGates", "metrics.enableClusterQueueResources", "integrations.frameworks"]);
}

#[test]
fn asking_for_what_fleetq_does_anyway_gives_no_warning() {
    let body = "metrics: {bindAddress: '0'}\n\
                manageJobsWithoutQueueName: false\n\
                health: {readinessEndpointName: /readyz}\n\
                resources: {excludeResourcePrefixes: [], quotaCheckStrategy: BlockUndeclared}\n\
                objectRetentionPolicies: {workloads: {afterFinished: null}}\n\
                integrations: {frameworks: [batch/job]}";
    assert_eq!(warned_keys(body), [""; 0]);
}

#[test]
fn files_as_editors_and_tools_save_them_read_the_same() {
    let plain = format!("{HEADER}namespace: fleet\nwebhook:\n  port: 9001\n");
    let expected = load_bytes(plain.as_bytes()).unwrap();
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let json = r#"{"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
                   "namespace": "fleet", "webhook": {"port": 9001}}"#;
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("# note\n---\n{plain}---\n").into_bytes(),
        json.into(),
    ] {
        assert_eq!(load_bytes(&bytes).unwrap(), expected);
    }
}

#[test]
fn a_file_that_is_no_configuration_is_refused_with_the_cause() {
    for (bytes, expected) in [
        (b"# nothing\n".to_vec(), "it is empty"),
        (b"[1, 2]".to_vec(), "it is not a YAML map"),
        (b"a: \xe9".to_vec(), "it is not UTF-8"),
        (vec![b'#'; 1024 * 1024 + 1], "larger than 1 MiB"),
        (format!("{HEADER}---\n{HEADER}").into_bytes(), "it has 2 YAML documents"),
        (format!("{HEADER}namespace: a\nnamespace: b").into_bytes(), "line 4"),
        (HEADER.replace("v1beta2", "v1alpha1").into_bytes(), "write config.kueue.x-k8s.io/v1beta2"),
        (b"apiVersion: v1\nkind: ConfigMap".to_vec(), "kind: is \"ConfigMap\": write Configuration"),
    ] {
        let message = load_bytes(&bytes).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_missing_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let message = Settings::load(Some(&folder.path().join("absent.yaml"))).unwrap_err().to_string();
    assert!(message.contains("absent.yaml"), "{message}");
}

#[test]
fn a_timeout_that_a_takeover_would_outlast_gets_a_warning() {
    let warned = |timeout, elects| {
        warned_keys(&format!("multiKueue: {{workerLostTimeout: {timeout}}}\nleaderElection: {{leaderElect: {elects}}}"))
    };
    assert_eq!(warned("19s", true), ["multiKueue.workerLostTimeout"]);
    assert!(warned("20s", true).is_empty() && warned("5s", false).is_empty());
}
