//! `kubectl fleetq queues`: the trees of cohorts and queues.

use fleetq_core::{QueueKind, QueueView, QuotaView, amount, is_gpu};
use fleetq_manager::view::QUEUES;
use serde_json::json;

use crate::manager::{Manager, list_views};
use crate::screen::{Listed, Sheet};

const HEADINGS: [&str; 14] = [
    "NAME",
    "STATE",
    "FLAVOR",
    "RESOURCE",
    "NOMINAL",
    "USED",
    "BORROWED",
    "LENT",
    "RUNNING",
    "PENDING",
    "MAY BORROW",
    "MAY LEND",
    "SHARE",
    "PROBLEM",
];
const NARROW: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    listed: Listed,
}

impl Options {
    pub async fn run(self, manager: &Manager) -> anyhow::Result<()> {
        let client = manager.connect().await?;
        let read = async || {
            let queues: Vec<QueueView> = list_views(&client, QUEUES).await?;
            let notes = queues.is_empty().then(|| "There are no ClusterQueues.".to_owned()).into_iter().collect();
            Ok(Sheet { lines: lines(&queues, self.listed.is_wide()), document: json!({"items": queues}), notes })
        };
        self.listed.show(read).await
    }
}

/// A narrow table has only GPUs, unless a queue has none.
fn lines(queues: &[QueueView], is_wide: bool) -> Vec<Vec<String>> {
    let mut lines = vec![HEADINGS.map(str::to_owned)];
    for queue in queues {
        let shows_all = is_wide || !queue.quotas.iter().any(|quota| is_gpu(&quota.resource));
        let shown = queue.quotas.iter().filter(|quota| shows_all || is_gpu(&quota.resource));
        let blank = queue.quotas.is_empty().then(QuotaView::default);
        lines.extend(shown.chain(&blank).map(|quota| cells(queue, quota)));
    }
    lines.iter().map(|cells| cells[..if is_wide { HEADINGS.len() } else { NARROW }].to_vec()).collect()
}

fn cells(queue: &QueueView, quota: &QuotaView) -> [String; HEADINGS.len()] {
    let of = |number: i64| amount(&quota.resource, number.into());
    let (suffix, state) = match queue.kind {
        QueueKind::Cohort => ("/", "Cohort"),
        QueueKind::ClusterQueue if queue.problem.is_some() => ("", "Inactive"),
        QueueKind::ClusterQueue => ("", "Active"),
    };
    [
        format!("{}{}{suffix}", "  ".repeat(queue.depth.min(32)), queue.name),
        state.to_owned(),
        quota.flavor.to_string(),
        quota.resource.to_string(),
        of(quota.nominal),
        of(quota.used),
        of(quota.borrowed),
        of(quota.lent),
        queue.admitted.to_string(),
        queue.pending.count().to_string(),
        quota.borrowing_limit.map(of).unwrap_or_default(),
        quota.lending_limit.map(of).unwrap_or_default(),
        queue.weighted_share.map(|share| share.to_string()).unwrap_or_default(),
        queue.problem.as_deref().unwrap_or_default().to_owned(),
    ]
}
