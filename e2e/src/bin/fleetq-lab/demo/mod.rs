//! `demo`: three teams share three regions, lose one for a while, and make way for a hero.

mod board;
mod hero;
mod outage;
mod progress;
mod scenario;
mod summary;

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use fleetq_client::Filter;
use fleetq_crds::kueue::Workload;
use fleetq_lab::{Fleet, Plan, Queue};
use k8s_openapi::api::batch::v1::Job;
use serde_json::{Value, json};

use crate::say;
use board::Board;
use hero::Hero;
use outage::Outage;
use progress::Progress;
use scenario::{COHORT, HERO_TEAM, LOST_TIMEOUT, REGIONS, SUBMISSIONS, TEAMS};

const REFRESH: Duration = Duration::from_millis(250);
/// Several times what the jobs need.
const TIME_LIMIT: Duration = Duration::from_mins(3);

pub(crate) async fn run(plan: Plan) -> Result<()> {
    let plan = REGIONS.iter().fold(plan, |plan, region| plan.worker(region.name, region.racks));
    let fleet = crate::start(crate::up::with_timeout(plan, LOST_TIMEOUT), REGIONS.len()).await?;
    play(&fleet).await.map_err(|error| anyhow!("{error:#}\n{}", fleet.log_tails()))
}

async fn play(fleet: &Fleet) -> Result<()> {
    futures::future::try_join_all(TEAMS.iter().chain([&HERO_TEAM]).map(|team| set_up(fleet, team))).await?;
    let regions = REGIONS.map(|region| region.describe());
    let teams = TEAMS.map(|team| format!("{} ({} GPUs)", team.name, team.quota));
    say(format_args!("Regions: {}, in GPUs by rack", regions.join(", ")))?;
    say(format_args!("Teams:   {}, who lend each other idle quota", teams.join(", ")))?;
    say(format_args!("Watch:   http://{}", fleet.manager().dashboard_address()))?;
    say("Each team submits plain Jobs to the manager cluster. The nodes are simulated.\n")?;

    let (jobs, outage, hero) = follow(fleet).await?;
    say(format_args!("\n{}", summary::report(&jobs, outage.began(), hero.returned())))?;
    let faults = summary::faults(&jobs, hero.returned());
    ensure!(faults.is_empty(), "the jobs did not end as they should:\n{}", faults.join("\n"));
    say("Every job ended as it should, and only the jobs that moved or made way for the hero ran twice.")
}

async fn set_up(fleet: &Fleet, team: &scenario::Team) -> Result<()> {
    for cluster in fleet.clusters() {
        cluster.create(json!({"kind": "Namespace", "metadata": {"name": team.name}})).await?;
    }
    let home = fleet.manager().in_namespace(team.name);
    let own = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": team.name}}});
    home.create_queue(&Queue::new(team.name, team.quota).cohort(COHORT).spec(own)).await?;
    home.wait_true("LocalQueue", team.name, "Active").await.map(drop)
}

/// Submits each job when it is due, and shows them all until they have ended or time is up.
async fn follow(fleet: &Fleet) -> Result<(Vec<Progress>, Outage, Hero)> {
    let (started, mut board, mut jobs) = (Instant::now(), Board::new()?, Vec::<Progress>::new());
    let (mut outage, mut hero) = (Outage::Ahead, Hero::Ahead);
    while started.elapsed() < TIME_LIMIT && !(hero.returned().is_some() && jobs.iter().all(Progress::is_over)) {
        tokio::time::sleep(REFRESH).await;
        if let Some(due) = SUBMISSIONS.get(jobs.len()).filter(|next| started.elapsed().as_secs() >= next.at.into()) {
            jobs.push(Progress::new(due));
            fleet.manager().in_namespace(due.team).create(due.job()).await?;
        }
        if let Some((dead, status)) = fleet.processes().find_map(|process| Some((process, process.exit_status()?))) {
            anyhow::bail!("{} has ended ({status})", dead.name());
        }
        refresh(fleet, &mut jobs).await?;
        board.show(started.elapsed(), &jobs, hero.held())?;
        if let Some(news) = outage.advance(fleet, started.elapsed(), &jobs)? {
            board.announce(started.elapsed(), &news)?;
        }
        if matches!(outage, Outage::Over { .. })
            && let Some(news) = hero.advance(fleet, &mut jobs).await?
        {
            board.announce(started.elapsed(), &news)?;
        }
    }
    Ok((jobs, outage, hero))
}

async fn refresh(fleet: &Fleet, jobs: &mut [Progress]) -> Result<()> {
    let (client, all) = (fleet.manager().client(), Filter::default());
    let objects = client.api::<Job>(None).list::<Value>(&all).await?;
    let workloads = client.api::<Workload>(None).list::<Value>(&all).await?;
    let has_hero_come = jobs.len() > SUBMISSIONS.len();
    for job in jobs {
        let name = job.submission.name;
        let object = objects.iter().find(|object| object["metadata"]["name"] == name);
        let workload = workloads.iter().find(|workload| workload["metadata"]["ownerReferences"][0]["name"] == name);
        let runs = fleet.history().matching(|run| run.job == name);
        job.update(object.unwrap_or(&Value::Null), workload.unwrap_or(&Value::Null), runs, has_hero_come);
    }
    Ok(())
}
