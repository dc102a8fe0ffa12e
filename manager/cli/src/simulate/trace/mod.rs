//! The jobs of the CSV files.
//!
//! `header` finds the columns, `rows` splits the lines, and `number` and `time` read the cells.

mod header;
mod number;
mod rows;
mod time;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use fleetq_core::{Name, some_of};
use fleetq_crds::{excerpt, jobs::MOST_CLUSTERS};
use unicode_normalization::UnicodeNormalization;

pub(super) use self::time::{date_of_flag, duration_of_flag};
use self::{
    header::{Field, Header},
    number::Notation,
    rows::Row,
};
use super::text;

pub(super) const MOST_GPUS: u32 = 1_000_000;
const MOST_TEAMS: usize = 2000;
/// Seconds below this count from the start of a trace, and not from 1970.
const EARLIEST_DATE: Duration = Duration::from_secs(100_000_000);

#[derive(Debug, Default)]
pub(super) struct Trace {
    pub(super) files: Vec<PathBuf>,
    pub(super) teams: Vec<Team>,
    /// In the order of the files and their lines.
    pub(super) jobs: Vec<Job>,
}

#[derive(Debug)]
pub(super) struct Team {
    /// In lower case, as Kubernetes has it.
    pub(super) name: Name,
    /// The first row that names it. A team that is a whole file has line 0.
    pub(super) place: Place,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    file: usize,
    line: u64,
}

impl Place {
    pub(super) fn is_whole_file(self) -> bool {
        self.line == 0
    }

    pub(super) fn within(self, files: &[PathBuf]) -> String {
        let file = files[self.file].display();
        if self.is_whole_file() { file.to_string() } else { format!("{file}, line {}", self.line) }
    }
}

#[derive(Debug)]
pub(super) struct Job {
    pub(super) place: Place,
    pub(super) team: usize,
    pub(super) submitted: Duration,
    pub(super) duration: Duration,
    pub(super) gpus: u32,
    pub(super) priority: Option<Priority>,
    /// Zero says that it never saves.
    pub(super) checkpoint_interval: Option<Duration>,
    pub(super) time_limit: Option<Duration>,
    pub(super) max_clusters: u32,
}

#[derive(Debug)]
pub(super) enum Priority {
    Value(i32),
    Class(Name),
}

#[derive(Default)]
struct Reader {
    trace: Trace,
    teams: BTreeMap<Name, usize>,
    unused_columns: BTreeSet<String>,
    without_gpus: Vec<Place>,
    first_date: Option<Place>,
    first_offset: Option<Place>,
}

impl Trace {
    pub(super) fn read(paths: &[PathBuf], notes: &mut Vec<String>) -> anyhow::Result<Self> {
        let mut reader = Reader::default();
        let mut seen = BTreeSet::new();
        for path in paths {
            if fs::canonicalize(path).is_ok_and(|real| !seen.insert(real)) {
                bail!("{} is given twice: give each trace once", path.display());
            }
            reader.read_file(path, notes)?;
        }
        let Reader { trace, unused_columns, without_gpus, first_date, first_offset, .. } = reader;
        if let Some((date, offset)) = first_date.zip(first_offset) {
            let (date, offset) = (date.within(&trace.files), offset.within(&trace.files));
            bail!("{offset}: the submit time is a small number, but {date} has a date; use one clock for all jobs");
        }
        if trace.jobs.is_empty() {
            let files = some_of(paths.iter().map(|path| path.to_string_lossy()));
            bail!("{files}: there is no job with GPUs below the header");
        }
        if let Some(first) = without_gpus.first() {
            let (count, first) = (without_gpus.len(), first.within(&trace.files));
            notes.push(format!("jobs without GPUs are left out: {count}, the first at {first}"));
        }
        if !unused_columns.is_empty() {
            notes.push(format!("these columns are not used: {}", some_of(&unused_columns)));
        }
        notes.extend(trace.lookalikes());
        Ok(trace)
    }

    /// When its first job comes, since 1970, unless its times count from a zero of their own.
    pub(super) fn first_date(&self) -> Option<Duration> {
        self.jobs.iter().map(|job| job.submitted).min().filter(|first| *first >= EARLIEST_DATE)
    }

    /// A note on the first two teams whose names differ only in punctuation, which may be a slip.
    fn lookalikes(&self) -> Option<String> {
        let mut seen = BTreeMap::new();
        let (first, second) =
            self.teams.iter().find_map(|team| Some((seen.insert(header::squashed(&team.name), team)?, team)))?;
        let place = second.place.within(&self.files);
        Some(format!("{place}: {} and {} count as two teams", excerpt(&second.name), excerpt(&first.name)))
    }
}

impl Reader {
    fn read_file(&mut self, path: &Path, notes: &mut Vec<String>) -> anyhow::Result<()> {
        let at_line = |(line, problem)| anyhow!("{}, line {line}: {problem}", path.display());
        let (file, text) = (self.trace.files.len(), text::read(path)?);
        self.trace.files.push(path.to_owned());
        let (header, body) = Header::find(&text).map_err(at_line)?;
        self.unused_columns.extend(header.unused().map(excerpt));

        let numbers = rows::of(body, &header).flatten().find_map(|row| row.numbers().find_map(Notation::shown_by));
        let notation = numbers.unwrap_or(Notation::usual_with(header.separator));
        let own_team = if header.has(Field::Queue) { None } else { Some(self.team_of_file(path, file)?) };
        let (mut is_empty, earlier_jobs) = (true, self.trace.jobs.len());
        for row in rows::of(body, &header) {
            let row = row.map_err(at_line)?;
            match self.read_row(&row, Place { file, line: row.line }, own_team, notation) {
                Err(_) if row.is_comment() => {}
                read => is_empty = read.map(|()| false).map_err(|problem| at_line((row.line, problem)))?,
            }
        }
        let jobs = &self.trace.jobs[earlier_jobs..];
        if let Some(column) = header.column(Field::Submitted).filter(|column| !column.has_unit)
            && time::may_be_days_of_a_spreadsheet(jobs.iter().map(|job| job.submitted))
        {
            let (name, mend) = (excerpt(&header.names[column.index]), "end its name in _days or _seconds");
            return Err(at_line((header.line, format!("the column {name} may hold a spreadsheet's dates; {mend}"))));
        }
        if is_empty {
            notes.push(format!("{} has no jobs", path.display()));
        }
        Ok(())
    }

    fn team_of_file(&mut self, path: &Path, file: usize) -> anyhow::Result<usize> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let team = self.team(&stem, Place { file, line: 0 }).map_err(anyhow::Error::msg);
        let team = team.with_context(|| path.display().to_string())?;
        let first = self.trace.teams[team].place;
        if first.file != file && first.is_whole_file() {
            bail!(
                "{} and {} would both be the team {}: rename one, or give them a queue column",
                first.within(&self.trace.files),
                path.display(),
                excerpt(&stem)
            );
        }
        self.trace.teams[team].place = Place { file, line: 0 };
        Ok(team)
    }

    fn team(&mut self, name: &str, place: Place) -> Result<usize, String> {
        let teams = &mut self.trace.teams;
        let name = Name::from(name.nfkc().collect::<String>().to_lowercase());
        let team = *self.teams.entry(name.clone()).or_insert_with(|| {
            teams.push(Team { name, place });
            teams.len() - 1
        });
        if team < MOST_TEAMS { Ok(team) } else { Err(format!("there are more than {MOST_TEAMS} teams, the limit")) }
    }

    fn read_row(&mut self, row: &Row<'_>, place: Place, team: Option<usize>, notation: Notation) -> Result<(), String> {
        if row.is_total() {
            return Err("this looks like a row of totals; remove it".to_owned());
        }
        let length = |text: &str, unit| time::duration(text, unit, notation);
        let or_never = |text: &str, unit| if time::means_never(text) { Ok(Duration::ZERO) } else { length(text, unit) };
        let (submitted, is_date) = row.required(Field::Submitted, |text, unit| time::moment(text, unit, notation))?;
        let duration = row.required(Field::Duration, length)?;
        let gpus = row.required(Field::Gpus, |text, _| gpus(text, notation))?;
        let priority = row.optional(Field::Priority, |text, _| priority(text, notation))?;
        let checkpoint_interval = row.optional(Field::CheckpointInterval, or_never)?;
        let time_limit = row.optional(Field::TimeLimit, or_never)?.filter(|limit| !limit.is_zero());
        let max_clusters = row.optional(Field::MaxClusters, |text, _| max_clusters(text, notation))?.unwrap_or(1);
        if gpus == 0 {
            self.without_gpus.push(place);
            return Ok(());
        }
        let team = match team {
            Some(team) => team,
            None => row.required(Field::Queue, |name, _| self.team(name, place))?,
        };
        self.first_date = self.first_date.or(is_date.then_some(place));
        self.first_offset = self.first_offset.or((!is_date && submitted < EARLIEST_DATE).then_some(place));
        self.trace.jobs.push(Job {
            place,
            team,
            submitted,
            duration,
            gpus,
            priority,
            checkpoint_interval,
            time_limit,
            max_clusters,
        });
        Ok(())
    }
}

fn gpus(text: &str, notation: Notation) -> Result<u32, String> {
    let count = notation.read(text)?.and_then(number::whole).and_then(|count| u32::try_from(count).ok());
    count.filter(|count| *count <= MOST_GPUS).ok_or_else(|| format!("write a whole number from 0 to {MOST_GPUS}"))
}

fn max_clusters(text: &str, notation: Notation) -> Result<u32, String> {
    let count = notation.read(text)?.and_then(number::whole).and_then(|count| u32::try_from(count).ok());
    let mend = || format!("write a whole number from 1 to {MOST_CLUSTERS}");
    count.filter(|count| (1..=MOST_CLUSTERS).contains(count)).ok_or_else(mend)
}

fn priority(text: &str, notation: Notation) -> Result<Priority, String> {
    let Some(value) = notation.read(text)? else { return Ok(Priority::Class(text.into())) };
    let range = || format!("write a whole number from {} to {}, or the name of a class", i32::MIN, i32::MAX);
    number::whole(value).map(Priority::Value).ok_or_else(range)
}
