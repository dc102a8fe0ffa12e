//! Summaries as columns, and as CSV.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::civil::Date;

use super::summary::{Distribution, Summary};
use crate::columns::{aligned, roughly, section};

const HEADINGS: [&str; 16] = [
    "QUEUE",
    "ALLOCATED",
    "BORROWED",
    "IDLE",
    "LOST",
    "UNUSED",
    "ADMITTED",
    "WAIT P50",
    "WAIT P90",
    "WAIT MAX",
    "PREEMPTED",
    "RECLAIM P90",
    "MEASURED",
    "WAIT P99",
    "RECLAIMS",
    "RECLAIM MAX",
];
const NARROW: usize = 12;
const HOURS: [&str; 6] = ["allocated", "borrowed", "measured", "idle", "lost", "unused_nominal"];
const WAITS: [&str; 5] = ["mean", "p50", "p90", "p99", "longest"];

pub(super) fn text(teams: &[Summary], is_wide: bool) -> String {
    if teams.is_empty() {
        return String::new();
    }
    let lines = std::iter::once(HEADINGS.map(str::to_owned)).chain(teams.iter().map(cells));
    let table = aligned(lines.map(|cells| cells.into_iter().take(if is_wide { HEADINGS.len() } else { NARROW })));
    let classes = teams.iter().flat_map(|team| {
        team.gpu_hours_by_priority_class.iter().map(|(class, hours)| {
            let share = 100.0 * hours / team.allocated_gpu_hours.max(f64::MIN_POSITIVE);
            [team.queue.clone(), class.clone(), format!("{hours:.2}"), format!("{share:.0}%")]
        })
    });
    table + &section("By priority class", ["QUEUE", "CLASS", "ALLOCATED", "SHARE"], classes.collect())
}

fn cells(team: &Summary) -> [String; HEADINGS.len()] {
    let hours = |hours: f64| format!("{hours:.2}");
    let wait = |seconds: Option<f64>| {
        let whole = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.ceil()).ok());
        whole.map(|wait| roughly(wait.as_secs())).unwrap_or_default()
    };
    [
        team.queue.clone(),
        hours(team.allocated_gpu_hours),
        hours(team.borrowed_gpu_hours),
        team.idle_gpu_hours.map_or("unknown".to_owned(), hours),
        hours(team.lost_gpu_hours),
        hours(team.unused_nominal_gpu_hours),
        team.queue_time.count.to_string(),
        wait(team.queue_time.p50),
        wait(team.queue_time.p90),
        wait(team.queue_time.longest),
        team.preemptions.to_string(),
        wait(team.reclaim_latency.p90),
        hours(team.measured_gpu_hours),
        wait(team.queue_time.p99),
        team.reclaim_latency.count.to_string(),
        wait(team.reclaim_latency.longest),
    ]
}

/// One row for each queue. What is unknown is empty.
pub(super) fn csv(teams: &[Summary], from: Date, to: Date) -> anyhow::Result<String> {
    let classes: BTreeSet<&String> = teams.iter().flat_map(|team| team.gpu_hours_by_priority_class.keys()).collect();
    let waits = |count: &str, stem: &'static str| {
        [count.to_owned()].into_iter().chain(WAITS.map(|it| format!("{stem}_{it}_seconds")))
    };
    let mut headings = ["queue", "from", "to"].map(str::to_owned).to_vec();
    headings.extend(HOURS.map(|name| format!("{name}_gpu_hours")).into_iter().chain(["preemptions".to_owned()]));
    headings.extend(waits("admissions", "queue_time").chain(waits("reclaims", "reclaim_latency")));
    headings.extend(classes.iter().map(|class| format!("gpu_hours_of_class_{class}")));
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(headings)?;
    let number = |figure: Option<f64>| figure.map(|figure| format!("{figure:.4}")).unwrap_or_default();
    let spread = |it: &Distribution| {
        [it.count.to_string()].into_iter().chain([it.mean, it.p50, it.p90, it.p99, it.longest].map(number))
    };
    for team in teams {
        let known = [team.allocated_gpu_hours, team.borrowed_gpu_hours, team.measured_gpu_hours].map(Some);
        let hours = known.into_iter().chain([
            team.idle_gpu_hours,
            Some(team.lost_gpu_hours),
            Some(team.unused_nominal_gpu_hours),
        ]);
        let mut row = vec![as_text(&team.queue), from.to_string(), to.to_string()];
        row.extend(hours.map(number).chain([team.preemptions.to_string()]));
        row.extend(spread(&team.queue_time).chain(spread(&team.reclaim_latency)));
        row.extend(
            classes.iter().map(|class| number(team.gpu_hours_by_priority_class.get(*class).copied().or(Some(0.0)))),
        );
        writer.write_record(row)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(cell: &str) -> String {
    let cell = crate::columns::harmless(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use fleetq_crds::fleet::{GpuTime, UsageReportSpec, Waits};

    use super::*;

    #[test]
    fn days_add_up_idle_time_is_unknown_unless_measured_and_a_name_stays_text() {
        let day = |queue: &str, measured| UsageReportSpec {
            cluster_queue: queue.to_owned(),
            gpu_millis: GpuTime { allocated: 3_600_000, measured, ..GpuTime::default() },
            by_priority_class: [("urgent".to_owned(), 900_000)].into(),
            queue_time: Waits::of(7000),
            ..UsageReportSpec::default()
        };
        let teams = Summary::by_queue([day("=a,\"b\"", 0), day("=a,\"b\"", 0), day("c", 1)].into_iter());
        let table = text(&teams, false);
        let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
        assert_eq!(rows[1][1..9], ["2.00", "0.00", "unknown", "0.00", "0.00", "2", "7s", "7s"]);
        assert_eq!((rows[2][3], &rows[6][1..]), ("0.00", &["urgent", "0.50", "25%"][..]));

        let csv = csv(&teams, Date::constant(2027, 1, 4), Date::constant(2027, 1, 5)).unwrap();
        let (headings, row) = (csv.lines().next().unwrap(), csv.lines().nth(1).unwrap());
        assert!(
            headings.starts_with("queue,from,to,allocated_gpu_hours,")
                && headings.ends_with(",gpu_hours_of_class_urgent")
        );
        assert!(
            row.starts_with(r#""'=a,""b""",2027-01-04,2027-01-05,2.0000,0.0000,0.0000,,"#) && row.ends_with(",0.5000"),
            "{row}"
        );
    }
}
