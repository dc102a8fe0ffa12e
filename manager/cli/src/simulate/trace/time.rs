//! Lengths of time and moments, to the millisecond.

use std::{ops::Range, time::Duration};

use k8s_openapi::jiff::{Span, SpanRelativeTo, Timestamp, civil, tz::Offset};

use super::number::Notation;

const LONGEST: Duration = Duration::from_hours(24 * 3653);
/// In the year 2286. Milliseconds since 1970 that are taken for seconds lie beyond it.
const LATEST: Duration = Duration::from_secs(10_000_000_000);

pub(in crate::simulate) fn duration_of_flag(text: &str) -> Result<Duration, String> {
    if means_never(text) { Ok(Duration::ZERO) } else { duration(text, Duration::from_secs(1), Notation::Point) }
}

/// The time since 1970.
pub(in crate::simulate) fn date_of_flag(text: &str) -> Result<Duration, String> {
    let date = date(text).ok_or("write a date with the year first, such as 2026-03-01T08:30:00Z")?;
    let since_1970 = up_to(date.as_duration().as_secs_f64(), LATEST).filter(|date| *date >= super::EARLIEST_DATE);
    since_1970.ok_or_else(|| "write a date from 1974 to 2285".to_owned())
}

pub(super) fn means_never(text: &str) -> bool {
    ["never", "none", "no", "off", "false", "unlimited"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// A number of `unit`, or a length with its own units.
pub(super) fn duration(text: &str, unit: Duration, notation: Notation) -> Result<Duration, String> {
    let seconds = match notation.read(text)? {
        Some(number) => number * unit.as_secs_f64(),
        None => with_units(text).ok_or("write seconds, or a length such as 1h30m or 01:30:00")?,
    };
    up_to(seconds, LONGEST).ok_or_else(|| "write a length from 0 to 10 years".to_owned())
}

fn with_units(text: &str) -> Option<f64> {
    // Slurm writes days-hours:minutes:seconds.
    let text = match text.split_once('-') {
        Some((days, clock)) if !days.is_empty() && clock.contains(':') => format!("{days}d {clock}"),
        _ => text.to_lowercase(),
    };
    let span: Span = text.parse().ok()?;
    Some(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs_f64())
}

/// The time since the clock's zero, and whether it was written as a date.
pub(super) fn moment(text: &str, unit: Duration, notation: Notation) -> Result<(Duration, bool), String> {
    if let Some(number) = notation.read(text)? {
        let mend = "write 0 to 10000000000 seconds; for milliseconds, end the column's name in _ms";
        return Ok((up_to(number * unit.as_secs_f64(), LATEST).ok_or(mend)?, false));
    }
    let date = date(text).ok_or("write seconds, or a date with the year first, such as 2026-03-01T08:30:00Z")?;
    Ok((up_to(date.as_duration().as_secs_f64(), LATEST).ok_or("write a date from 1970 to 2285")?, true))
}

/// RFC 3339 and its looser forms. Without a zone it is UTC.
fn date(text: &str) -> Option<Timestamp> {
    let text = text.trim_end_matches("UTC").trim_end().replace(" +", "+").replace(" -", "-");
    let text = if text.contains('[') { text } else { text.replace('/', "-") };
    let local = || text.parse().ok().or_else(|| date_with_the_year_last(&text));
    text.parse().ok().or_else(|| Offset::UTC.to_timestamp(local()?).ok())
}

/// Only the forms in which the day cannot be taken for the month.
fn date_with_the_year_last(text: &str) -> Option<civil::DateTime> {
    ["%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"].iter().find_map(|day| {
        let read = |clock: &&str| civil::DateTime::strptime(format!("{day}{clock}"), text).ok();
        [" %H:%M:%S", " %H:%M", ""].iter().find_map(read)
    })
}

/// A date that loses its format in a spreadsheet becomes the days since 1900, which read as seconds too.
pub(super) fn may_be_days_of_a_spreadsheet(mut moments: impl Iterator<Item = Duration> + Clone) -> bool {
    const FROM_2010_TO_2050: Range<u64> = 40_179..54_789;
    moments.clone().all(|at| FROM_2010_TO_2050.contains(&at.as_secs())) && moments.any(|at| at.subsec_millis() > 0)
}

fn up_to(seconds: f64, most: Duration) -> Option<Duration> {
    let length = Duration::try_from_secs_f64(seconds).ok().filter(|length| *length <= most)?;
    Some(Duration::from_millis(u64::try_from((length.as_micros() + 500) / 1000).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_has_many_spellings() {
        for text in ["5400", "5400.0004", "1h30m", "1H 30M", "90 min", "1.5h", "01:30:00", "1:30:00", "PT1H30M"] {
            assert_eq!(duration_of_flag(text), Ok(Duration::from_mins(90)), "{text}");
        }
        for text in ["2d3h", "2-03:00:00", "2 days 03:00:00", "2 days, 3:00:00"] {
            assert_eq!(duration_of_flag(text), Ok(Duration::from_hours(51)), "{text}");
        }
        for text in ["-1", "-1h", "1h ago", "1:30", "NaN", "1e400", "9999999h", "1 month", "1h30"] {
            assert!(duration_of_flag(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_moment_has_many_spellings() {
        let read = |text| moment(text, Duration::from_secs(1), Notation::Point).map(|(at, _)| at.as_secs());
        for text in [
            "1772353800",
            "2026-03-01T08:30:00Z",
            "2026-03-01T09:30:00+01:00",
            "2026-03-01 03:30:00 -0500",
            "2026-03-01 08:30:00 +0000 UTC",
            "2026-03-01 08:30",
            "2026/03/01 08:30:00",
            "01.03.2026 08:30",
            "1 Mar 2026 08:30:00",
        ] {
            assert_eq!(read(text), Ok(1_772_353_800), "{text}");
        }
        for text in ["01/03/2026 08:30", "1772353800000", "-5", "1969-12-31T00:00:00Z", "9999-01-01", "2026-02-30"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
