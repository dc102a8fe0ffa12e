//! What a simulated pod does, read from its annotations and its command.

use std::time::Duration;

use serde_json::Value;

/// On a pod: how long its containers run, in seconds, or `forever`. It may be changed while they do.
pub const RUN_SECONDS: &str = "lab.fleetq.dev/run-seconds";
/// On a pod: how long it takes to stop once it is deleted. Its grace period cuts this short.
pub const STOP_SECONDS: &str = "lab.fleetq.dev/stop-seconds";
/// On a pod: what its containers exit with when their time is up.
pub const EXIT_CODE: &str = "lab.fleetq.dev/exit-code";
/// On a pod: the reason given with that code, such as `OOMKilled`.
pub const EXIT_REASON: &str = "lab.fleetq.dev/exit-reason";
/// On a pod: why it does not start, such as `ImagePullBackOff`. It starts when this is removed.
pub const WAITING_REASON: &str = "lab.fleetq.dev/waiting-reason";
/// On a pod: while this is `false`, it runs without being ready.
pub const READY: &str = "lab.fleetq.dev/ready";
/// On a pod: it saves its state this often, in seconds.
pub const SAVE_EVERY_SECONDS: &str = "lab.fleetq.dev/save-every-seconds";
/// On a pod: it saves its state when the shim asks, and that takes this many seconds.
pub const SAVE_ON_REQUEST_SECONDS: &str = "lab.fleetq.dev/save-on-request-seconds";

const DEFAULT_RUN: Duration = Duration::from_secs(10);
/// Each save is a write to the API server.
const MIN_SAVE_GAP: Duration = Duration::from_millis(50);
/// Anything longer counts as this, which is safe to add to an `Instant`.
pub(super) const FOREVER: Duration = Duration::from_hours(24 * 365);

#[derive(Debug, PartialEq)]
pub(super) struct Script {
    pub run: Duration,
    pub stop: Duration,
    pub save_every: Duration,
    pub save_on_request: Duration,
    pub exit_code: i32,
    pub exit_reason: Option<String>,
    /// Whether the containers start again after they exit.
    pub restarts: bool,
}

/// Why a pod's containers have not started.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Waiting {
    pub reason: String,
    pub message: String,
}

impl Script {
    /// A pod with a bad annotation waits and says why, as one with a missing ConfigMap does.
    pub(super) fn of(pod: &Value) -> Result<Self, Waiting> {
        let annotation = |key: &str| pod["metadata"]["annotations"][key].as_str();
        if let Some(reason) = annotation(WAITING_REASON) {
            let image = pod["spec"]["containers"][0]["image"].as_str().unwrap_or_default();
            return Err(Waiting {
                reason: reason.to_owned(),
                message: format!("simulated {reason} of image {image:?}"),
            });
        }
        let bad = |key: &str, wanted: &str| Waiting {
            reason: "CreateContainerConfigError".to_owned(),
            message: format!("annotation {key} is {:?}; write {wanted}", annotation(key).unwrap_or_default()),
        };
        let duration = |key: &str| {
            annotation(key)
                .map(|text| seconds(text).ok_or_else(|| bad(key, "a number of seconds, or forever")))
                .transpose()
        };
        let exit_code = annotation(EXIT_CODE).map_or(Ok(0), str::parse::<u8>);
        let exit_code = i32::from(exit_code.map_err(|_| bad(EXIT_CODE, "a number from 0 to 255"))?);
        if annotation(READY).is_some_and(|text| text.parse::<bool>().is_err()) {
            return Err(bad(READY, "true or false"));
        }
        let policy = pod["spec"]["restartPolicy"].as_str();
        let is_server = policy == Some("Always");
        Ok(Self {
            run: duration(RUN_SECONDS)?.or_else(|| sleep_of(pod)).unwrap_or(if is_server {
                FOREVER
            } else {
                DEFAULT_RUN
            }),
            stop: duration(STOP_SECONDS)?.unwrap_or_default(),
            save_every: duration(SAVE_EVERY_SECONDS)?.unwrap_or(FOREVER).max(MIN_SAVE_GAP),
            save_on_request: duration(SAVE_ON_REQUEST_SECONDS)?.unwrap_or(FOREVER),
            exit_code,
            exit_reason: annotation(EXIT_REASON).map(str::to_owned),
            restarts: is_server || (policy == Some("OnFailure") && exit_code != 0),
        })
    }
}

fn seconds(text: &str) -> Option<Duration> {
    let seconds = if text == "forever" { f64::INFINITY } else { text.parse().ok()? };
    (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(FOREVER.as_secs_f64())))
}

/// The argument of the first `sleep` in the first container's command line, be it inside a shell script.
fn sleep_of(pod: &Value) -> Option<Duration> {
    let container = &pod["spec"]["containers"][0];
    let parts = ["command", "args"].into_iter().filter_map(|key| container[key].as_array()).flatten();
    let words =
        parts.filter_map(Value::as_str).flat_map(|part| part.split(|c: char| c.is_whitespace() || ";&|()".contains(c)));
    let argument =
        words.filter(|word| !word.is_empty()).skip_while(|word| word.rsplit('/').next() != Some("sleep")).nth(1)?;
    let unit = [('s', 1), ('m', 60), ('h', 3600), ('d', 86400)]
        .into_iter()
        .find_map(|(suffix, factor)| Some((argument.strip_suffix(suffix)?, factor)));
    let (number, factor) = unit.unwrap_or((argument, 1));
    Some((seconds(number)? * factor).min(FOREVER))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn script(annotations: &Value, command: &[&str]) -> Result<Script, Waiting> {
        let spec = json!({"restartPolicy": "Never", "containers": [{"command": command}]});
        Script::of(&json!({"metadata": {"annotations": annotations}, "spec": spec}))
    }

    #[test]
    fn a_pod_runs_for_its_annotation_or_else_its_sleep_or_else_the_default() {
        let run = |annotations, command| script(&annotations, command).unwrap().run;
        assert_eq!(run(json!({RUN_SECONDS: "0.5"}), &["sleep", "7"]), Duration::from_millis(500));
        assert_eq!(run(json!({}), &["/bin/sleep", "7"]), Duration::from_secs(7));
        assert_eq!(run(json!({}), &["sh", "-c", "echo a;sleep 2m&&echo b"]), Duration::from_mins(2));
        assert_eq!(run(json!({}), &["sleep", "infinity"]), FOREVER);
        assert_eq!(run(json!({}), &["sleep", "1e300d"]), FOREVER);
        assert_eq!(run(json!({}), &["sleep", "$TIME"]), DEFAULT_RUN);
        assert_eq!(run(json!({}), &["python", "train.py"]), DEFAULT_RUN);
    }

    #[test]
    fn a_bad_annotation_keeps_the_pod_waiting_and_is_named() {
        let times = [(RUN_SECONDS, "-1"), (RUN_SECONDS, "NaN"), (STOP_SECONDS, "soon"), (SAVE_EVERY_SECONDS, "1m")];
        for (key, text) in times.into_iter().chain([(EXIT_CODE, "256"), (READY, "no")]) {
            let waiting = script(&json!({key: text}), &[]).unwrap_err();
            assert!(waiting.message.contains(key) && waiting.message.contains(text), "{waiting:?}");
        }
    }
}
