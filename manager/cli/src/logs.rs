//! `kubectl fleetq logs`: a pod's log from its worker, through the manager.

use std::io::IsTerminal;
use std::time::Duration;

use fleetq_client::{Client, Error};
use fleetq_manager::view::{LOGS, LogPage, NOT_STARTED};

use crate::columns::is_harmful;
use crate::jobs;
use crate::manager::{Manager, Namespace, read_view, view_failure};
use crate::screen::{print, tell};

const RETRY: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The job's name, or KIND/NAME, or its Workload's name
    job: String,
    #[command(flatten)]
    namespace: Namespace,
    /// Wait for the job to start, and print new lines until it ends, also after a preemption or a move
    #[arg(short, long)]
    follow: bool,
    /// One of the job's pods on its worker [default: the first in rank]
    #[arg(long, value_name = "NAME")]
    pod: Option<String>,
    /// [default: the pod's first]
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// Begin with so many of the last lines
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    /// Put its time before each line
    #[arg(long)]
    timestamps: bool,
}

/// The pod that was last read, and the time of its last line.
#[derive(Default)]
struct Place {
    pod: Option<String>,
    after: Option<String>,
}

impl Options {
    pub async fn run(self, manager: &Manager) -> anyhow::Result<()> {
        let client = manager.connect().await?;
        let namespace = self.namespace.or_default(&client);
        let (job, _) = jobs::find(&client, namespace, &self.job).await?;
        let Some(workload) = job.workload else {
            anyhow::bail!("it has no Workload; `kubectl fleetq explain` tells why")
        };
        let (path, mut place, mut told) = (["namespaces", namespace, LOGS, &workload], Place::default(), String::new());
        loop {
            match self.read(&client, &path, &place).await {
                // The time that was sent is of another pod's clock.
                Ok(page) if place.after.is_some() && place.pod.as_ref() != Some(&page.pod) => place.after = None,
                Ok(page) => {
                    if !self.show(&page, &mut place)? {
                        return Ok(());
                    }
                    if !page.has_more {
                        if !self.follow || self.pod.is_some() || has_ended(&client, namespace, &workload).await {
                            return Ok(());
                        }
                        tokio::time::sleep(RETRY).await;
                    }
                }
                Err(error) if self.follow && place.pod.is_some() && matches!(error.code(), Some(404 | 410)) => {
                    return Ok(());
                }
                Err(error) if error.reason() == NOT_STARTED && has_ended(&client, namespace, &workload).await => {
                    anyhow::ensure!(place.pod.is_some(), "it has ended, and no pod of it has a log");
                    return Ok(());
                }
                Err(error)
                    if self.follow
                        && (error.reason() == NOT_STARTED || error.is_transient() && error.code() != Some(401)) =>
                {
                    let news = format!("Waiting, since {}", view_failure(&error));
                    if std::mem::replace(&mut told, news.clone()) != news {
                        tell(&news);
                    }
                    tokio::time::sleep(RETRY).await;
                }
                Err(error) => return Err(view_failure(&error)),
            }
        }
    }

    async fn read(&self, client: &Client, path: &[&str], place: &Place) -> Result<LogPage, Error> {
        let tail = self
            .tail
            .filter(|_| place.pod.is_none() || self.tail == Some(0) && place.after.is_none())
            .map(|it| it.to_string());
        let query = [
            ("pod", self.pod.as_deref()),
            ("container", self.container.as_deref()),
            ("after", place.after.as_deref()),
            ("tail", tail.as_deref()),
            ("follow", self.follow.then_some("true")),
        ];
        let query: Vec<_> = query.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        read_view(client, path, &query).await
    }

    /// Says whether anybody still reads. A terminal gets nothing that could steer it, and a pipe gets each line as it is.
    fn show(&self, page: &LogPage, place: &mut Place) -> anyhow::Result<bool> {
        let before = place.pod.replace(page.pod.clone());
        if before.as_ref() != Some(&page.pod) && (before.is_some() || page.pods > 1 && self.pod.is_none()) {
            tell(&format!("Pod {} on {}, one of {}.", page.pod, page.cluster, page.pods));
        }
        let (mut text, is_terminal) = (String::new(), std::io::stdout().is_terminal());
        for (time, line) in &page.lines {
            let stamp = self.timestamps.then(|| format!("{time} "));
            let letters =
                line.chars().filter(|letter| !is_terminal || "\t\r".contains(*letter) || !is_harmful(*letter));
            text.extend(stamp.iter().flat_map(|stamp| stamp.chars()).chain(letters).chain(['\n']));
            place.after = Some(time.clone());
        }
        print(&text)
    }
}

async fn has_ended(client: &Client, namespace: &str, workload: &str) -> bool {
    jobs::find(client, namespace, workload).await.is_ok_and(|(job, _)| job.state >= jobs::State::Failed)
}
