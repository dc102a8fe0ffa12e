//! What a drill sees: the pods on the workers, which are its evidence, and beside them what fleetq says.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::Result;
use fleetq_client::{Change, Filter};
use fleetq_crds::fleet::ASSIGNMENT_LABEL;
use fleetq_lab::{Objects, condition, is_true};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::props::Props;
use super::venue::name_of;

/// A pod that has run. Its times are those at which the drill heard of them, so no two clocks are compared.
#[derive(Clone, Debug)]
pub(super) struct Copy {
    pub job: String,
    pub worker: String,
    pub pod: String,
    pub assignment: String,
    uid: String,
    pub start: Instant,
    pub end: Option<Instant>,
    pub has_succeeded: bool,
}

#[derive(Default)]
pub(super) struct Evidence {
    /// In the order of their starts.
    copies: Vec<Copy>,
    /// The UIDs of the pods that exist, whether they run or not.
    pub pods: BTreeSet<String>,
    /// Why some pods may have gone unseen.
    pub gap: Option<String>,
    /// fleetq's word: the reason of each worker's `Active`, the drained workers and the complete Jobs.
    pub states: BTreeMap<String, String>,
    pub drained: BTreeSet<String>,
    pub complete: BTreeSet<String>,
    events: BTreeSet<String>,
}

impl Evidence {
    pub(super) fn copies(&self, job: &str) -> Vec<Copy> {
        self.copies.iter().filter(|copy| copy.job == job).cloned().collect()
    }

    fn see_pod(&mut self, worker: &str, pod: &Value, now: Instant) -> Option<String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (uid, labels) = (text(&pod["metadata"]["uid"]), &pod["metadata"]["labels"]);
        self.pods.insert(uid.clone());
        let phase = pod["status"]["phase"].as_str();
        let mut news = None;
        // A pod that is being deleted still runs, and one that was never seen running may have.
        if matches!(phase, Some("Running" | "Succeeded" | "Failed")) && self.copies.iter().all(|it| it.uid != uid) {
            self.copies.push(Copy {
                job: text(&labels["batch.kubernetes.io/job-name"]),
                worker: worker.to_owned(),
                pod: name_of(pod).to_owned(),
                assignment: text(&labels[ASSIGNMENT_LABEL]),
                uid: uid.clone(),
                start: now,
                end: None,
                has_succeeded: false,
            });
            news = Some(format!("pod {} runs", name_of(pod)));
        }
        match phase {
            Some("Succeeded") => self.end(&uid, true, now),
            Some("Failed") => self.end(&uid, false, now),
            _ => news,
        }
    }

    fn end(&mut self, uid: &str, has_succeeded: bool, now: Instant) -> Option<String> {
        let copy = self.copies.iter_mut().find(|copy| copy.uid == uid && copy.end.is_none())?;
        (copy.end, copy.has_succeeded) = (Some(now), has_succeeded);
        Some(format!("pod {} has {}", copy.pod, if has_succeeded { "succeeded" } else { "stopped" }))
    }

    fn follow_pods(&mut self, worker: &str, change: Change<Value>, now: Instant) -> Option<String> {
        let problem = match change {
            Change::Applied(pod) => return self.see_pod(worker, &pod, now),
            Change::Deleted(pod) => {
                self.pods.remove(&pod.uid);
                return self.end(&pod.uid, false, now);
            }
            Change::Listed => return None,
            Change::Undecodable(_, problem) => problem,
            Change::Failed(error) => error.to_string(),
        };
        self.gap.get_or_insert(format!("cannot watch the pods on {worker}, so there can be no verdict: {problem}"));
        None
    }

    fn see_worker(&mut self, cluster: &Value) -> Option<String> {
        let (name, reason) = (name_of(cluster), condition(cluster, "Active")["reason"].as_str()?);
        let before = self.states.insert(name.to_owned(), reason.to_owned());
        if is_true(cluster, "Drained") && self.drained.insert(name.to_owned()) {
            return Some(format!("{name} is Drained"));
        }
        before.filter(|before| before != reason).map(|_| match reason {
            "Active" => format!("{name} is Active"),
            _ => format!("{name} is not Active: {reason}"),
        })
    }

    fn see_job(&mut self, job: &Value) -> Option<String> {
        let is_new = is_true(job, "Complete") && self.complete.insert(name_of(job).to_owned());
        is_new.then(|| format!("Job {} is Complete", name_of(job)))
    }

    fn see_event(&mut self, event: &Value) -> Option<String> {
        let (reason, message) = (event["reason"].as_str()?, event["message"].as_str()?);
        self.events.insert(name_of(event).to_owned()).then(|| format!("Event {reason}: {message}"))
    }
}

/// Prints a line for each thing that happens.
#[derive(Clone, Copy)]
pub(super) struct Timeline(Instant);

impl Timeline {
    /// A closed output must not keep a fault from being undone.
    pub(super) fn note(self, source: &str, text: &str) {
        let text = text.replace(char::is_control, " ");
        let _ = crate::say(format_args!("{:>7.1} s  {source:<8} {text}", self.0.elapsed().as_secs_f64()));
    }
}

pub(super) struct Witness {
    pub evidence: watch::Sender<Evidence>,
    pub timeline: Timeline,
    watches: JoinSet<()>,
}

impl Witness {
    pub(super) fn of(props: &Props<'_>, jobs: &[String]) -> Result<Self> {
        let evidence = watch::Sender::default();
        let mut witness = Self { evidence, timeline: Timeline(Instant::now()), watches: JoinSet::new() };
        for worker in &props.venue.workers {
            let (name, ours) = (worker.name.clone(), format!("batch.kubernetes.io/job-name in ({})", jobs.join(",")));
            let see = move |evidence: &mut Evidence, change| evidence.follow_pods(&name, change, Instant::now());
            witness.follow(&worker.name, &props.on(worker), "Pod", Filter::labels(ours), see)?;
            witness.listen(props, "MultiKueueCluster", Filter::named(&worker.name), Evidence::see_worker)?;
        }
        for job in jobs {
            witness.listen(props, "Job", Filter::named(job), Evidence::see_job)?;
            witness.listen(
                props,
                "Event",
                Filter::fields(format!("involvedObject.name={job}")),
                Evidence::see_event,
            )?;
        }
        Ok(witness)
    }

    fn listen(
        &mut self,
        props: &Props<'_>,
        kind: &str,
        filter: Filter,
        see: fn(&mut Evidence, &Value) -> Option<String>,
    ) -> Result<()> {
        self.follow("fleetq", &props.home, kind, filter, move |evidence, change| match change {
            Change::Applied(object) => see(evidence, &object),
            _ => None,
        })
    }

    fn follow(
        &mut self,
        source: &str,
        objects: &Objects,
        kind: &str,
        filter: Filter,
        see: impl Fn(&mut Evidence, Change<Value>) -> Option<String> + Send + 'static,
    ) -> Result<()> {
        let mut changes = objects.api(kind)?.watch(filter);
        let (source, evidence, timeline) = (source.to_owned(), self.evidence.clone(), self.timeline);
        self.watches.spawn(async move {
            loop {
                let change = changes.next().await;
                evidence.send_modify(|evidence| see(evidence, change).iter().for_each(|it| timeline.note(&source, it)));
            }
        });
        Ok(())
    }
}

/// Whether each copy had ended before the next began.
pub(super) fn take_turns(copies: &[Copy]) -> bool {
    copies.windows(2).all(|pair| pair[0].end.is_some_and(|end| end <= pair[1].start))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use fleetq_client::Identity;
    use serde_json::json;

    use super::*;

    /// Each step is a pod and its phase, a second after the last.
    fn copies_after(steps: &[(&str, &str)]) -> Vec<Copy> {
        let (mut evidence, origin) = (Evidence::default(), Instant::now());
        for (second, &(uid, phase)) in (0..).zip(steps) {
            let metadata =
                json!({"uid": uid, "labels": {"batch.kubernetes.io/job-name": "j"}, "deletionTimestamp": "t"});
            let change = match phase {
                "gone" => Change::Deleted(Identity { uid: uid.to_owned(), ..Identity::default() }),
                _ => Change::Applied(json!({"metadata": metadata, "status": {"phase": phase}})),
            };
            evidence.follow_pods("west", change, origin + Duration::from_secs(second));
        }
        evidence.copies("j")
    }

    #[test]
    fn a_pod_counts_from_its_start_until_it_has_ended_or_is_gone() {
        assert!(take_turns(&copies_after(&[("a", "Running"), ("b", "Pending"), ("a", "Failed"), ("b", "Running")])));
        assert!(take_turns(&copies_after(&[("a", "Running"), ("a", "gone"), ("b", "Running")])));
        assert!(!take_turns(&copies_after(&[("a", "Running"), ("b", "Running"), ("a", "Failed")])));
        assert!(!take_turns(&copies_after(&[("a", "Running"), ("b", "Succeeded")])));
        let [copy] = &copies_after(&[("a", "Running"), ("a", "Succeeded"), ("a", "gone")])[..] else { panic!() };
        assert!(copy.has_succeeded && copy.end == Some(copy.start + Duration::from_secs(1)));
    }
}
