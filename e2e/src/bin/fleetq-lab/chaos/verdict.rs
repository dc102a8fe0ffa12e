//! Whether the promises held.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use fleetq_crds::fleet::{ATTEMPT_VARIABLE, Failover};
use fleetq_lab::{Fleet, Run, is_true, peak_gpus};

use super::faults::Outage;
use super::jobs::{Drawn, GRACE, QUOTA};
use super::{TIMEOUT, ledger};

/// How long a Fenced attempt is waited out, with the margin.
const FENCE: Duration = TIMEOUT.saturating_add(GRACE).saturating_add(Duration::from_secs(15));
const MOST_NAMED: usize = 5;

/// Each promise with what was seen, and what broke it.
pub(super) struct Verdict(Vec<(String, Vec<String>)>);

impl Verdict {
    pub(super) fn holds(&self) -> bool {
        self.0.iter().all(|(_, breaches)| breaches.is_empty())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (promise, breaches) in &self.0 {
            writeln!(f, "{}  {promise}", if breaches.is_empty() { "held  " } else { "BROKEN" })?;
            breaches.iter().take(MOST_NAMED).try_for_each(|breach| writeln!(f, "          {breach}"))?;
            if breaches.len() > MOST_NAMED {
                writeln!(f, "          and {} more", breaches.len() - MOST_NAMED)?;
            }
        }
        Ok(())
    }
}

/// A job's runs, by attempt.
type Attempts<'a> = BTreeMap<u64, Vec<&'a Run>>;

pub(super) async fn judge(
    fleet: &Fleet,
    jobs: &[Drawn],
    outages: &[Outage],
    admitted_peak: u64,
    left: &[String],
) -> Result<Verdict> {
    let (runs, stored) = (fleet.history().all(), fleet.manager().list("Job").await?);
    let complete: BTreeSet<&str> = stored.iter().filter(|job| is_true(job, "Complete")).map(ledger::name).collect();
    let (mut lost, mut doubled, mut rerun, mut excused, mut overlapped) = (Vec::new(), Vec::new(), 0, 0, 0);
    for Drawn { name, mode, pods, .. } in jobs {
        let attempts = attempts(runs.iter().filter(|run| run.job == *name));
        if !complete.contains(name.as_str()) || !attempts.values().any(|runs| did_the_work(runs, *pods)) {
            lost.push(format!("{name}: {attempts:?}"));
        }
        rerun += usize::from(attempts.len() > 1);
        match (overlap(&attempts), mode) {
            (None, _) => {}
            (Some(_), Failover::Requeue) => overlapped += 1,
            (Some((old, new)), Failover::Fenced) if could_not_fence(old, new.start, outages) => excused += 1,
            (Some(pair), _) => doubled.push(format!("{name} ({mode:?}): {pair:?}")),
        }
    }
    let running_peak = peak_gpus(&runs.iter().map(|run| while_followed(run, outages)).collect::<Vec<Run>>());
    let excess = |peak: u64, what| (peak > QUOTA).then(|| format!("{peak} GPUs were {what}"));
    let excess = [excess(admitted_peak, "admitted"), excess(running_peak, "in use")].into_iter().flatten();
    let panics = fleet.processes().filter(|process| process.log().contains("panicked at"));
    let guarded = jobs.iter().filter(|job| job.mode != Failover::Requeue).count();
    Ok(Verdict(vec![
        (format!("No job is lost: {} of {} completed, {rerun} in a later attempt", complete.len(), jobs.len()), lost),
        (
            format!(
                "None of {guarded} Fenced and Never jobs ran twice at once, but for {excused} whose worker could not \
                 stop pods. {overlapped} Requeue jobs did"
            ),
            doubled,
        ),
        (
            format!(
                "No quota is passed: of {QUOTA} GPUs at most {admitted_peak} were admitted, and {running_peak} in use"
            ),
            excess.collect(),
        ),
        ("Nothing is left behind".to_owned(), left.to_vec()),
        ("No program panicked".to_owned(), panics.map(|process| process.name().to_owned()).collect()),
    ]))
}

fn attempts<'a>(runs: impl Iterator<Item = &'a Run>) -> Attempts<'a> {
    let mut attempts = Attempts::new();
    for run in runs {
        let number = run.env.get(ATTEMPT_VARIABLE).and_then(|number| number.parse().ok());
        attempts.entry(number.unwrap_or_default()).or_default().push(run);
    }
    attempts
}

fn did_the_work(runs: &[&Run], pods: u32) -> bool {
    (0..pods).all(|rank| runs.iter().any(|run| run.rank() == Some(rank) && run.exit_code == Some(0)))
}

/// A pod of an earlier attempt and one of a later attempt that ran at the same time.
fn overlap<'a>(attempts: &Attempts<'a>) -> Option<(&'a Run, &'a Run)> {
    let all = || attempts.iter().flat_map(|(number, runs)| runs.iter().map(move |run| (number, *run)));
    let meet = |one: &Run, other: &Run| one.end.is_none_or(|end| end > other.start);
    all().find_map(|(earlier, old)| {
        all().find(|(later, new)| later > &earlier && meet(old, new) && meet(new, old)).map(|(_, new)| (old, new))
    })
}

/// The stated limit: the worker's control plane or all its shims were down while the manager waited for them.
fn could_not_fence(old: &Run, successor: Instant, outages: &[Outage]) -> bool {
    let falls_in_the_wait = |outage: &Outage| outage.from < successor && successor < outage.until + FENCE;
    outages.iter().any(|outage| outage.cluster == old.cluster && outage.disarms && falls_in_the_wait(outage))
}

/// A pod that the manager has lost sight of may have been given up on, and then holds no quota.
fn while_followed(run: &Run, outages: &[Outage]) -> Run {
    let during = outages.iter().filter(|outage| outage.cluster == run.cluster && outage.until > run.start);
    let unseen_from = during.map(|outage| outage.from).min();
    let end = run.end.into_iter().chain(unseen_from).min();
    Run { end, gpus: if end.is_some_and(|end| end <= run.start) { 0 } else { run.gpus }, ..run.clone() }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, LazyLock};

    use super::*;

    fn at(second: u64) -> Instant {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        *ORIGIN + Duration::from_secs(second)
    }

    fn run(cluster: &str, attempt: u64, start: u64, end: u64) -> Run {
        let env = [(ATTEMPT_VARIABLE.to_owned(), attempt.to_string())].into();
        Run { env, gpus: 8, start: at(start), end: Some(at(end)), ..Run::of(cluster, Arc::default()) }
    }

    fn outage(from: u64, until: u64, disarms: bool) -> [Outage; 1] {
        [Outage { cluster: "west".to_owned(), from: at(from), until: at(until), disarms }]
    }

    #[test]
    fn only_pods_of_different_attempts_overlap() {
        let overlaps = |runs: &[Run]| overlap(&attempts(runs.iter())).is_some();
        assert!(!overlaps(&[run("west", 1, 0, 9), run("west", 1, 0, 9), run("east", 2, 9, 20)]));
        assert!(overlaps(&[run("west", 1, 0, 10), run("east", 2, 9, 20)]));
        assert!(overlaps(&[run("east", 2, 9, 20), run("west", 1, 15, 16)]));
    }

    #[test]
    fn only_a_worker_that_was_down_during_the_wait_excuses_an_overlap() {
        let excuses = |outages: [Outage; 1]| could_not_fence(&run("west", 1, 0, 200), at(100), &outages);
        assert!(excuses(outage(85, 90, true)));
        assert!(![outage(60, 200, false), outage(10, 20, true), outage(101, 110, true)].into_iter().any(excuses));
    }

    #[test]
    fn a_pod_counts_against_the_quota_until_its_worker_is_out_of_sight() {
        let peak = |runs: &[Run]| {
            peak_gpus(&runs.iter().map(|run| while_followed(run, &outage(10, 30, false))).collect::<Vec<_>>())
        };
        assert_eq!(peak(&[run("west", 1, 0, 40), run("west", 1, 12, 40), run("east", 2, 15, 40)]), 8);
        assert_eq!(peak(&[run("west", 1, 0, 40), run("east", 2, 5, 40)]), 16);
        assert_eq!(peak(&[run("west", 1, 31, 40), run("east", 2, 15, 40)]), 16);
    }
}
