//! A listing as kubectl-style columns.

use std::{iter, ops::Range};

use super::{Listing, Row};
use crate::columns::{aligned, roughly};

const HEADINGS: [&str; 13] = [
    "NAMESPACE",
    "NAME",
    "QUEUE",
    "STATE",
    "CLUSTER",
    "GPUS",
    "POSITION",
    "START",
    "KIND",
    "PRIORITY",
    "AGE",
    "WORKLOAD",
    "REASON",
];
/// The columns that only a wide table has.
const WIDE: Range<usize> = 8..12;

impl Listing {
    /// The rows under their headings, or nothing if there are no rows.
    pub fn table(&self) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        aligned(self.lines(false))
    }

    pub(super) fn lines(&self, is_wide: bool) -> Vec<Vec<String>> {
        let is_shown = |column: &usize| (*column > 0 || self.spans_namespaces) && (is_wide || !WIDE.contains(column));
        let lines = iter::once(HEADINGS.map(str::to_owned)).chain(self.rows.iter().map(|row| self.cells(row)));
        lines
            .map(|cells| (0..).zip(cells).filter(|(column, _)| is_shown(column)).map(|(_, cell)| cell).collect())
            .collect()
    }

    fn cells(&self, row: &Row) -> [String; HEADINGS.len()] {
        let seconds = row.expected_start.map(|start| start.duration_since(self.now).as_secs().max(1).unsigned_abs());
        let start = seconds.map(|seconds| format!("in {}", roughly(seconds)));
        [
            row.namespace.clone(),
            row.name.clone(),
            row.queue.clone(),
            row.state.to_string(),
            row.cluster.clone().unwrap_or_default(),
            row.gpus.map(|gpus| gpus.to_string()).unwrap_or_default(),
            row.position.map(|position| position.to_string()).unwrap_or_default(),
            start.unwrap_or_default(),
            row.kind.clone(),
            row.priority.map(|priority| priority.to_string()).unwrap_or_default(),
            row.created
                .map(|at| roughly(self.now.duration_since(at).as_secs().max(0).unsigned_abs()))
                .unwrap_or_default(),
            row.workload.clone().unwrap_or_default(),
            row.reason.clone(),
        ]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::jobs::fixtures::Fleet;

    #[test]
    fn columns_line_up_and_a_message_stays_on_its_row() {
        let mut fleet = Fleet::with_quota(&[("h100", 8)]);
        fleet.job("train", 8).running("h100", 0).limit(570).job["status"]["ready"] = json!(1);
        fleet.job("evaluate", 2).condition("QuotaReserved", false, "Pending", 0).workload["status"]["conditions"][0]
            ["message"] = json!("no\nquota\u{1b}[2J");
        assert_eq!(
            fleet.list(Some("team")).table(),
            "NAME       QUEUE   STATE     CLUSTER   GPUS   POSITION   START    REASON\n\
             train      gpus    Running   east      8      -          -        -\n\
             evaluate   gpus    Pending   -         2      1          in 10m   no quota [2J\n"
        );
        assert!(fleet.list(None).table().starts_with("NAMESPACE   NAME "));
    }

    #[test]
    fn an_empty_listing_has_a_note_and_no_table() {
        let listing = Fleet::with_quota(&[]).list(Some("team"));
        assert_eq!(
            (listing.table().as_str(), listing.notes),
            ("", vec!["No queued jobs in the namespace team.".to_owned()])
        );
    }
}
