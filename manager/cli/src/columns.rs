//! Text as kubectl lays it out.

use std::iter;

const GAP: usize = 3;

/// Lines of equally many cells, in columns. An empty cell shows as `-`.
pub(crate) fn aligned(lines: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> String {
    aligned_in(lines, false)
}

/// The same, where the cells under `STATE` may have colours.
pub(crate) fn aligned_in(
    lines: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
    is_colourful: bool,
) -> String {
    let shown = |cell: String| if cell.is_empty() { "-".to_owned() } else { harmless(&cell) };
    let lines: Vec<Vec<String>> = lines.into_iter().map(|cells| cells.into_iter().map(shown).collect()).collect();
    let width = |column: usize| lines.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0) + GAP;
    let widths: Vec<_> = (0..lines.first().map_or(0, Vec::len)).map(width).collect();
    let mut table = String::new();
    for cells in &lines {
        for (column, cell) in cells.iter().enumerate() {
            match colour(cell).filter(|_| is_colourful && lines[0][column] == "STATE") {
                Some(code) => table.extend(["\u{1b}[", code, "m", cell, "\u{1b}[0m"]),
                None => table.push_str(cell),
            }
            if column + 1 < cells.len() {
                table.extend(iter::repeat_n(' ', widths[column] - cell.chars().count()));
            }
        }
        table.push('\n');
    }
    table
}

/// Green for what runs, yellow for what will pass, and red for what needs somebody.
fn colour(state: &str) -> Option<&'static str> {
    match state {
        "STATE" | "Cohort" | "Succeeded" | "Paused" => None,
        "Running" | "Admitted" | "Active" => Some("32"),
        "Starting" | "Stopping" | "Reserved" | "Preempting" | "Pending" | "Backoff" | "Connecting" => Some("33"),
        _ if state.starts_with("Active,") => Some("33"),
        _ => Some("31"),
    }
}

/// A table under a title, or a word in its place.
pub(crate) fn section<const N: usize>(title: &str, headings: [&str; N], rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return format!("\n{title}: none\n");
    }
    let table = aligned([headings.map(str::to_owned)].into_iter().chain(rows));
    table.lines().fold(format!("\n{title}:\n"), |text, line| text + "  " + line + "\n")
}

/// What others wrote must not break a row or steer the terminal.
pub fn harmless(text: &str) -> String {
    text.replace(is_harmful, " ")
}

/// A control character, or one that turns the direction of text.
pub(crate) fn is_harmful(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A length of time in its largest units.
pub(crate) fn roughly(seconds: u64) -> String {
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match seconds {
        ..120 => format!("{seconds}s"),
        120..3600 => format!("{minutes}m"),
        3600..172_800 => format!("{hours}h{:02}m", minutes % 60),
        _ => format!("{days}d{}h", hours % 24),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wait_is_told_in_its_largest_units() {
        assert_eq!([0, 119, 120, 3660, 180_000].map(super::roughly), ["0s", "119s", "2m", "1h01m", "2d2h"]);
    }
}
