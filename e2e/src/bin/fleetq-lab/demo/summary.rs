//! The closing report. Its figures come from the kubelets' record, which also checks what the manager said.

use std::time::Instant;

use fleetq_lab::{Run, peak_gpus};

use super::hero::Gifts;
use super::progress::{Progress, State};
use super::scenario::{HERO, LEASE, LOST_REGION, OUT_OF_MEMORY, REGIONS, TEAMS, cohort_quota};

pub(super) fn report(jobs: &[Progress], cut: Option<Instant>, gifts: Option<&Gifts>) -> String {
    let mut lines =
        vec![format!("{:<22} {:<7} {:<10} {:<16} {:>8} {:>8}", "JOB", "GPUS", "RESULT", "REGION", "QUEUED", "RAN")];
    for job in jobs {
        let start = job.charged_runs().map(|run| run.start).min();
        let seconds = |span: Option<std::time::Duration>| {
            span.map_or("-".to_owned(), |span| format!("{:.1} s", span.as_secs_f64()))
        };
        lines.push(format!(
            "{:<22} {:<7} {:<10} {:<16} {:>8} {:>8}",
            job.submission.title(),
            job.submission.size(),
            job.state,
            Some(regions(job).join(",")).filter(|all| !all.is_empty()).as_deref().unwrap_or("-"),
            seconds(start.map(|start| start - job.submitted)),
            seconds(job.runs.iter().map(Run::duration).max()),
        ));
    }
    lines.push(String::new());
    for job in jobs.iter().filter(|job| job.state == State::Failed) {
        lines.push(format!("{} failed, and its Job on the manager says: {}", job.submission.title(), job.detail));
    }
    for (job, run) in
        jobs.iter().filter(|job| job.submission.needs_one_rack).filter_map(|job| Some((job, job.runs.first()?)))
    {
        lines.push(format!("{} needed one rack, and got {} in {}.", job.submission.title(), run.rack(), run.cluster));
    }
    lines.extend(jobs.iter().filter_map(|job| through_the_outage(job, cut?)));
    lines.extend(under_the_lease(jobs, gifts.map_or(&[], Vec::as_slice)));
    let charged: Vec<_> = jobs.iter().flat_map(Progress::charged_runs).collect();
    let runs = || charged.iter();
    let used = REGIONS.iter().filter(|region| runs().any(|run| run.cluster == region.name)).count();
    let waited = jobs.iter().filter(|job| job.has_waited).count();
    lines.push(format!("{} jobs ran {} pods in {used} regions; {waited} had to wait.", jobs.len(), runs().count()));
    for team in &TEAMS {
        let (peak, quota) = (peak_gpus(runs().filter(|run| run.namespace == team.name)), u64::from(team.quota));
        let note = if peak > quota { format!(", borrowing {}", peak - quota) } else { String::new() };
        lines.push(format!("Team {} owns {quota} GPUs and used at most {peak}{note}.", team.name));
    }
    lines.push(format!("Together they own {} GPUs and used at most {}.", cohort_quota(), peak_gpus(runs())));
    lines.join("\n")
}

fn regions(job: &Progress) -> Vec<&str> {
    let all = REGIONS.iter().map(|region| region.name);
    all.filter(|region| job.runs.iter().any(|run| run.cluster == *region)).collect()
}

fn under_the_lease(jobs: &[Progress], gifts: &[(String, u64)]) -> Vec<String> {
    let Some(hero) = jobs.iter().find(|job| job.submission.is_hero() && !job.runs.is_empty()) else {
        return Vec::new();
    };
    let part = |region| format!("{} pods in {region}", hero.runs.iter().filter(|run| run.cluster == region).count());
    let parts = regions(hero).into_iter().map(part).collect::<Vec<_>>().join(" and ");
    let mut lines = vec![format!("{} ran as one gang under the lease {LEASE}, with {parts}.", HERO.title())];
    for (team, gpus) in gifts {
        let victims = jobs.iter().filter(|job| job.submission.team == team && !job.displaced.is_empty());
        let victims = victims.map(|job| job.submission.name).collect::<Vec<_>>().join(" and ");
        let cost = if victims.is_empty() { "no job".to_owned() } else { victims };
        lines.push(format!("  {team} gave {gpus} GPUs, which stopped {cost}, and has them back."));
    }
    lines
}

fn through_the_outage(job: &Progress, cut: Instant) -> Option<String> {
    let (title, run) = (job.submission.title(), job.displaced.first().or(job.runs.first())?);
    if job.left_behind.is_empty() {
        let stayed = run.cluster == LOST_REGION && run.start < cut && run.end.is_none_or(|end| end > cut);
        return stayed.then(|| format!("{title} could not leave {LOST_REGION}, and ran on through the cut."));
    }
    let after = run.start.saturating_duration_since(cut).as_secs_f64();
    Some(format!("{title} moved from {LOST_REGION} to {}, and ran again {after:.1} s after the cut.", run.cluster))
}

/// Each way in which the jobs did not end as they should.
pub(super) fn faults(jobs: &[Progress], gifts: Option<&Gifts>) -> Vec<String> {
    let named = |job: &Progress| Some(format!("{} {}", job.submission.title(), fault(job)?));
    let mut faults: Vec<_> = jobs.iter().filter_map(named).collect();
    if jobs.iter().all(|job| job.left_behind.is_empty()) {
        faults.push(format!("no job moved out of {LOST_REGION}"));
    }
    let needed = u64::from(HERO.pods * HERO.gpus_per_pod);
    match gifts.map(|gifts| gifts.iter().map(|(_, gpus)| gpus).sum::<u64>()) {
        None => faults.push("the lease did not take quota and give it back".to_owned()),
        Some(taken) if taken != needed => faults.push(format!("the lease took {taken} GPUs for a hero of {needed}")),
        Some(_) => {}
    }
    let peak = peak_gpus(&jobs.iter().flat_map(Progress::charged_runs).collect::<Vec<_>>());
    if peak > cohort_quota() {
        faults.push(format!("{peak} GPUs were in use at once, over the quota of {}", cohort_quota()));
    }
    faults
}

fn fault(job: &Progress) -> Option<String> {
    let Progress { submission, state, cluster, detail, runs, left_behind, displaced, preemptions, .. } = job;
    let after_the_cut = displaced.first().or(runs.first());
    let expected = if submission.runs_out_of_memory { State::Failed } else { State::Succeeded };
    let explains = |run: &Run| detail.contains(&run.node) && detail.contains(&OUT_OF_MEMORY.to_string());
    if *state != expected {
        Some(format!("should have {expected}, and is {state}: {detail}"))
    } else if runs.len() != submission.pods as usize || runs.iter().any(Run::is_running) {
        Some(format!("should have run each of its {} pods once: {runs:?}", submission.pods))
    } else if left_behind
        .iter()
        .any(|run| run.cluster != LOST_REGION || after_the_cut.is_none_or(|next| next.cluster == LOST_REGION))
    {
        Some(format!("ran twice, and not to leave {LOST_REGION}: {left_behind:?}"))
    } else if left_behind.len() > runs.len() || left_behind.iter().any(Run::is_running) {
        Some(format!("should have left one copy behind, and that stopped: {left_behind:?}"))
    } else if *preemptions > 1 || displaced.len() as u64 > preemptions * u64::from(submission.pods) {
        Some(format!("should have made way at most once, and was preempted {preemptions} times: {displaced:?}"))
    } else if submission.is_hero() && regions(job).len() != submission.max_clusters as usize {
        Some(format!("should have had {} regions: {runs:?}", submission.max_clusters))
    } else if runs.iter().any(|run| !job.names(&run.cluster)) {
        Some(format!("names the cluster {cluster:?}, and ran elsewhere: {runs:?}"))
    } else if submission.region.is_some_and(|region| region != cluster) {
        Some(format!("ran in {cluster}, which its cluster selector rules out"))
    } else if submission.needs_one_rack && runs.iter().any(|run| run.rack() != runs[0].rack()) {
        Some(format!("should have had one rack: {runs:?}"))
    } else if *state == State::Failed && !runs.iter().any(explains) {
        Some(format!("does not name its exit code and node: {detail}"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::scenario::SUBMISSIONS;
    use super::*;

    /// Every job as it should end, one after another in `eu-west`, but for one that moves from there, and the hero.
    fn flawless() -> Vec<Progress> {
        let origin = Instant::now();
        let ended = |(second, submission): (u64, _)| {
            let mut job = Progress::new(submission);
            let start = origin + Duration::from_secs(second);
            let run = Run {
                cluster: "eu-west".to_owned(),
                node: "node-7".to_owned(),
                gpus: submission.gpus_per_pod.into(),
                start,
                end: Some(start + Duration::from_secs(1)),
                ..Run::of("", std::sync::Arc::default())
            };
            job.state = if submission.runs_out_of_memory { State::Failed } else { State::Succeeded };
            (job.cluster, job.detail) = (run.cluster.clone(), "exit code 137 on node-7".to_owned());
            job.runs = vec![run; submission.pods as usize];
            job
        };
        let mut jobs: Vec<_> = (0..).zip(SUBMISSIONS.iter().chain([&HERO])).map(ended).collect();
        let moved = &mut jobs[2];
        moved.left_behind = moved.runs.clone();
        (moved.cluster, moved.runs[0].cluster) = ("ap-south".to_owned(), "ap-south".to_owned());
        let hero = &mut jobs[SUBMISSIONS.len()];
        (hero.cluster, hero.runs[0].cluster) = ("us-east,eu-west".to_owned(), "us-east".to_owned());
        jobs
    }

    fn faults_after(harm: impl FnOnce(&mut [Progress])) -> String {
        let mut jobs = flawless();
        harm(&mut jobs);
        faults(&jobs, Some(&vec![("vision".to_owned(), 40)])).join("\n")
    }

    #[test]
    fn each_way_of_ending_badly_is_a_fault() {
        assert_eq!(faults_after(|_| {}), "");
        assert!(faults_after(|jobs| jobs[0].state = State::Waiting).contains("pretrain should have succeeded"));
        assert!(faults_after(|jobs| jobs[2].runs.extend_from_within(..)).contains("pods once"));
        assert!(faults_after(|jobs| jobs[0].runs[1].cluster = "us-east".to_owned()).contains("ran elsewhere"));
        assert!(faults_after(|jobs| jobs[0].runs[1].node = "eu-r1-n0".to_owned()).contains("one rack"));
        assert!(faults_after(|jobs| jobs[3].detail.clear()).contains("does not name its exit code"));
        assert!(faults_after(|jobs| jobs[0].runs[0].gpus = 33).contains("57 GPUs were in use at once"));
        assert!(faults_after(|jobs| jobs[2].left_behind.clear()).contains("no job moved"));
        assert!(faults_after(|jobs| jobs[2].left_behind[0].end = None).contains("and that stopped"));
        assert!(faults_after(|jobs| jobs[1].left_behind = jobs[1].runs.clone()).contains("ran twice"));
        assert!(faults_after(|jobs| jobs[4].displaced = jobs[4].runs.clone()).contains("was preempted 0 times"));
        assert!(faults_after(|jobs| jobs[4].preemptions = 2).contains("made way at most once"));
        assert!(faults_after(|jobs| jobs[8].runs[0].cluster = "eu-west".to_owned()).contains("have had 2 regions"));
        assert_eq!(faults(&flawless(), None), ["the lease did not take quota and give it back"]);
        assert_eq!(faults(&flawless(), Some(&Vec::new())), ["the lease took 0 GPUs for a hero of 40"]);
        let strays = |jobs: &mut [Progress]| {
            jobs[1].cluster = "us-east".to_owned();
            for run in &mut jobs[1].runs {
                run.cluster = "us-east".to_owned();
            }
        };
        assert!(faults_after(strays).contains("cluster selector"));
    }
}
