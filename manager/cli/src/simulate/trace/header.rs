//! Finds a file's header, its separator and what its columns mean.

use std::time::Duration;

use fleetq_core::some_of;
use fleetq_crds::excerpt;

use super::rows::{self, Fault};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many lines with text may stand above the header.
const MOST_TITLE_LINES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Submitted,
    Duration,
    Gpus,
    Queue,
    Priority,
    CheckpointInterval,
    TimeLimit,
    MaxClusters,
}

const REQUIRED: [Field; 3] = [Field::Submitted, Field::Duration, Field::Gpus];

/// Compared by their letters and digits. Of two columns for one field, the one that is listed first here is used.
const SPELLINGS: [(Field, &str); 8] = [
    (
        Field::Submitted,
        "submit_time submission_time submit submitted submitted_at submitted_time submit_at submit_timestamp \
         submit_date submission time_submit arrival_time arrival created_at creation_time creation_timestamp created \
         timestamp",
    ),
    (Field::Duration, "duration run_time running_time job_duration execution_time elapsed elapsed_time elapsed_raw"),
    (
        Field::Gpus,
        "gpus num_gpu num_gpus gpu_count gpu gpu_num n_gpus n_gpu number_of_gpus gpus_requested requested_gpus \
         gpu_request req_gpus total_gpus",
    ),
    (Field::Queue, "queue queue_name cluster_queue local_queue team team_name tenant"),
    (Field::Priority, "priority priority_class priority_class_name workload_priority_class prio"),
    (Field::CheckpointInterval, "checkpoint_interval checkpoint_every checkpoint_period ckpt_interval checkpoint"),
    (Field::TimeLimit, "time_limit max_exec_time max_run_time active_deadline"),
    (Field::MaxClusters, "max_clusters max_cluster maximum_clusters fleetq_dev_max_clusters"),
];

/// What may follow the name of a column of times, as in `duration_min` or `Duration (h)`.
const UNITS: [(&str, Duration); 5] = [
    ("s sec secs seconds utc", Duration::from_secs(1)),
    ("ms millis milliseconds", Duration::from_millis(1)),
    ("m min mins minutes", Duration::from_mins(1)),
    ("h hr hrs hours", Duration::from_hours(1)),
    ("d days", Duration::from_hours(24)),
];

#[derive(Debug)]
pub(super) struct Header {
    pub(super) line: u64,
    pub(super) separator: u8,
    pub(super) names: Vec<String>,
    /// By field, the preferred first.
    columns: Vec<Column>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    field: Field,
    preference: usize,
    pub(super) index: usize,
    /// What a bare number counts.
    pub(super) unit: Duration,
    /// Whether its name says so.
    pub(super) has_unit: bool,
}

impl Header {
    /// The header, and the text below it.
    pub(super) fn find(text: &str) -> Result<(Self, &str), Fault> {
        let (mut separators, mut end) = (SEPARATORS.to_vec(), 0);
        let lines = (1..).zip(text.split_inclusive('\n')).map(|(number, line)| {
            end += line.len();
            (number, line, end)
        });
        let mut closest: Option<Self> = None;
        for (number, line, end) in lines.filter(|(_, line, _)| !line.trim().is_empty()).take(MOST_TITLE_LINES + 1) {
            if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', stated, ..] = line.trim_matches(['"', '\n']).as_bytes()
                && stated.is_ascii()
            {
                separators = vec![*stated];
                continue;
            }
            for header in separators.iter().map(|separator| Self::new(line, number, *separator)) {
                if header.missing().is_empty() {
                    return header.unambiguous().map(|header| (header, &text[end..]));
                }
                if closest.as_ref().is_none_or(|closest| header.closeness() > closest.closeness()) {
                    closest = Some(header);
                }
            }
        }
        let empty = (1, "the file is empty; start it with the header submit_time,duration,gpus".to_owned());
        Err(closest.map_or(empty, |closest| closest.complaint()))
    }

    fn new(text: &str, line: u64, separator: u8) -> Self {
        let names = rows::cells_of_line(text, separator);
        let mut columns: Vec<_> = names.iter().enumerate().filter_map(|(index, name)| column(index, name)).collect();
        columns.sort_by_key(|column| (column.field as u8, column.preference));
        Self { line, separator, names, columns }
    }

    pub(super) fn column(&self, field: Field) -> Option<Column> {
        self.columns.iter().find(|column| column.field == field).copied()
    }

    pub(super) fn has(&self, field: Field) -> bool {
        self.column(field).is_some()
    }

    /// The columns that might have been meant to count. Those that only name a job were not.
    pub(super) fn unused(&self) -> impl Iterator<Item = &str> {
        let is_used =
            |index| self.columns.iter().filter_map(|one| self.column(one.field)).any(|one| one.index == index);
        let names_a_job = |name: &str| matches!(&*squashed(name), "" | "id" | "job" | "jobid" | "name" | "jobname");
        let unused = self.names.iter().enumerate().filter(move |(index, name)| !is_used(*index) && !names_a_job(name));
        unused.map(|(_, name)| name.as_str())
    }

    fn missing(&self) -> Vec<Field> {
        REQUIRED.into_iter().filter(|field| !self.has(*field)).collect()
    }

    fn closeness(&self) -> (usize, bool) {
        (self.columns.len(), self.names.len() >= REQUIRED.len())
    }

    fn unambiguous(self) -> Result<Self, Fault> {
        let tie = |pair: &&[Column]| (pair[0].field, pair[0].preference) == (pair[1].field, pair[1].preference);
        let Some(pair) = self.columns.windows(2).find(tie) else { return Ok(self) };
        let [first, second] = [pair[0], pair[1]].map(|column| excerpt(&self.names[column.index]));
        Err((self.line, format!("the columns {first} and {second} mean the same; remove or rename one")))
    }

    fn complaint(&self) -> Fault {
        let missing = self.missing();
        let wanted = SPELLINGS.iter().filter(|(field, _)| missing.contains(field));
        let wanted = some_of(wanted.filter_map(|(_, spellings)| spellings.split(' ').next()));
        let found = some_of(self.names.iter().map(|name| excerpt(name)));
        let rule = "a trace needs a header with submit_time, duration and gpus, separated by , ; | or tabs";
        (self.line, format!("no column is named {wanted} (there are: {found}); {rule}"))
    }
}

pub(super) fn squashed(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn column(index: usize, name: &str) -> Option<Column> {
    let name = squashed(name);
    SPELLINGS.iter().find_map(|&(field, spellings)| {
        spellings.split(' ').enumerate().find_map(|(preference, spelling)| {
            let suffix = name.strip_prefix(&spelling.replace('_', ""))?;
            let unit = match suffix {
                "" => Duration::from_secs(1),
                _ if matches!(field, Field::Gpus | Field::Queue | Field::Priority | Field::MaxClusters) => return None,
                rest => {
                    let rest = rest.strip_prefix("in").unwrap_or(rest);
                    UNITS.iter().find(|(names, _)| names.split(' ').any(|unit| unit == rest))?.1
                }
            };
            Some(Column { field, preference, index, unit, has_unit: !suffix.is_empty() })
        })
    })
}
