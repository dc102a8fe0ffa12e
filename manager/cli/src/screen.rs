//! What commands print: tables, JSON and YAML, once or at each change.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::time::Duration;

use serde_json::Value;

use crate::columns::{aligned_in, harmless};

const WATCH_PERIOD: Duration = Duration::from_secs(2);
/// These change with time alone, which is no news.
const CLOCK_COLUMNS: [&str; 2] = ["START", "AGE"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// More columns
    Wide,
    Json,
    Yaml,
}

impl Format {
    /// `None` for a table.
    pub(crate) fn render(self, value: &impl serde::Serialize) -> anyhow::Result<Option<String>> {
        Ok(match self {
            Self::Wide => None,
            Self::Json => Some(serde_json::to_string_pretty(value)? + "\n"),
            Self::Yaml => Some(serde_saphyr::to_string(value)?),
        })
    }
}

/// The flags of a command that lists.
#[derive(Debug, clap::Args)]
pub(crate) struct Listed {
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// After the list, print each row that changes
    #[arg(short, long)]
    watch: bool,
}

/// One reading of what a command lists.
#[derive(Debug, Default)]
pub(crate) struct Sheet {
    /// The headings, and then the rows.
    pub(crate) lines: Vec<Vec<String>>,
    pub(crate) document: Value,
    pub(crate) notes: Vec<String>,
}

impl Listed {
    pub(crate) fn is_wide(&self) -> bool {
        self.output == Some(Format::Wide)
    }

    /// A watch outlasts failures after its first reading, and tells each once.
    pub(crate) async fn show(&self, read: impl AsyncFn() -> anyhow::Result<Sheet>) -> anyhow::Result<()> {
        let (mut shown, mut complaint) = (read().await?, String::new());
        let mut is_open = self.print(&shown, None)?;
        shown.notes.iter().for_each(|note| tell(note));
        while self.watch && is_open {
            tokio::time::sleep(WATCH_PERIOD).await;
            match read().await {
                Ok(sheet) => (is_open, shown, complaint) = (self.print(&sheet, Some(&shown))?, sheet, String::new()),
                Err(error) if format!("{error:#}") == complaint => {}
                Err(error) => {
                    complaint = format!("{error:#}");
                    tell(&format!("error: {complaint}"));
                }
            }
        }
        Ok(())
    }

    fn print(&self, sheet: &Sheet, before: Option<&Sheet>) -> anyhow::Result<bool> {
        let text = match self.output.map(|format| format.render(&sheet.document)).transpose()?.flatten() {
            Some(_) if before.is_some_and(|before| before.document == sheet.document) => String::new(),
            Some(text) if before.is_some() && self.output == Some(Format::Yaml) => format!("---\n{text}"),
            Some(text) => text,
            None => sheet.news_since(before, is_colourful()),
        };
        print(&text)
    }
}

impl Sheet {
    fn lasting<'a>(&'a self, row: &'a [String]) -> Vec<&'a String> {
        row.iter()
            .zip(&self.lines[0])
            .filter(|(_, heading)| !CLOCK_COLUMNS.contains(&heading.as_str()))
            .map(|(cell, _)| cell)
            .collect()
    }

    /// The headings come with the first rows.
    fn news_since(&self, before: Option<&Self>, is_colourful: bool) -> String {
        let known: BTreeSet<_> = before
            .iter()
            .filter(|it| it.lines.len() > 1)
            .flat_map(|it| it.lines.iter().map(|row| it.lasting(row)))
            .collect();
        let table = aligned_in(self.lines.iter().cloned(), is_colourful);
        let lines = self.lines.iter().zip(table.split_inclusive('\n')).filter(|_| self.lines.len() > 1);
        lines.filter(|(row, _)| !known.contains(&self.lasting(row))).map(|(_, line)| line).collect()
    }
}

pub(crate) fn is_colourful() -> bool {
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Says whether anybody still reads. One such as `head` may have seen all that it wants.
pub fn print(text: &str) -> anyhow::Result<bool> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}

/// One line on standard error. Unlike `eprintln!`, it survives a closed pipe.
pub(crate) fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{}", harmless(line));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sheet(rows: &[&str]) -> Sheet {
        let lines = ["NAME STATE AGE"].iter().chain(rows).map(|row| row.split(' ').map(str::to_owned).collect());
        Sheet { lines: lines.collect(), ..Sheet::default() }
    }

    #[test]
    fn a_watch_prints_the_rows_that_have_changed_and_only_states_get_colour() {
        let (empty, first) = (sheet(&[]), sheet(&["a Pending 1s", "Failed Pending 1s"]));
        assert_eq!(
            (empty.news_since(None, false).len(), first.news_since(Some(&empty), false).lines().count()),
            (0, 3)
        );
        let second = sheet(&["a Pending 3s", "Failed Running 3s"]);
        assert_eq!(second.news_since(Some(&first), false), "Failed   Running   3s\n");
        assert_eq!(second.news_since(Some(&first), true), "Failed   \u{1b}[32mRunning\u{1b}[0m   3s\n");
    }
}
