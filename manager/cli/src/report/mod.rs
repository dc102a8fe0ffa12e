//! `kubectl fleetq report`: each team's use over a period, from the manager's UsageReports.

mod summary;
mod tables;

use anyhow::{anyhow, bail, ensure};
use fleetq_client::Filter;
use fleetq_core::nearest;
use fleetq_crds::excerpt;
use fleetq_crds::fleet::{DAY_LABEL, UsageReport};
use k8s_openapi::jiff::{Span, Timestamp, civil::Date, tz::Offset};
use serde_json::json;

use self::summary::Summary;
use crate::manager::Manager;
use crate::screen::{Format, print, tell};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    /// More columns
    Wide,
    Json,
    Yaml,
    Csv,
}

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The first day, in UTC, such as 2027-01-04
    #[arg(long, value_name = "DAY", conflicts_with = "days")]
    from: Option<Date>,
    /// The last day [default: today]
    #[arg(long, value_name = "DAY")]
    to: Option<Date>,
    /// How many days, up to the last
    #[arg(long, value_name = "COUNT", default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..=3660))]
    days: u16,
    /// Only this ClusterQueue. May be repeated
    #[arg(long = "queue", value_name = "NAME")]
    queues: Vec<String>,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
}

impl Options {
    pub async fn run(self, manager: &Manager) -> anyhow::Result<()> {
        let client = manager.connect().await?;
        let to = self.to.unwrap_or_else(|| Offset::UTC.to_datetime(Timestamp::now()).date());
        let from = self.from.unwrap_or_else(|| to.saturating_sub(Span::new().days(self.days - 1)));
        ensure!(from <= to, "--from {from} is after the last day, {to}");
        let number =
            |day: Date| (i32::from(day.year()) * 10_000 + i32::from(day.month()) * 100 + i32::from(day.day())).max(1);
        let period = Filter::labels(format!("{DAY_LABEL}>{},{DAY_LABEL}<{}", number(from) - 1, number(to) + 1));
        let reports =
            client.api::<UsageReport>(None).list::<UsageReport>(&period).await.map_err(|error| match error.code() {
                Some(403) => anyhow!("you may not list UsageReports; ask for the role fleetq-viewer"),
                Some(404) => anyhow!(
                    "this cluster has no UsageReport kind: point --context or --kubeconfig at the manager cluster"
                ),
                _ => anyhow!("cannot list UsageReports: {error}"),
            })?;
        let counted = reports.iter().map(|report| report.spec.counted_until).max();
        let mut teams = Summary::by_queue(reports.into_iter().map(|report| report.spec));
        if let Some(wrong) = self.queues.iter().find(|name| teams.iter().all(|team| team.queue != **name)) {
            let valid = nearest(wrong, teams.iter().map(|team| &team.queue));
            bail!("no report from {from} to {to} is of the queue {}; the nearest names are: {valid}", excerpt(wrong));
        }
        teams.retain(|team| self.queues.is_empty() || self.queues.contains(&team.queue));
        let document = json!({"from": from.to_string(), "to": to.to_string(), "items": teams});
        print(&match self.output {
            Some(Output::Csv) => tables::csv(&teams, from, to)?,
            Some(Output::Json) => Format::Json.render(&document)?.unwrap_or_default(),
            Some(Output::Yaml) => Format::Yaml.render(&document)?.unwrap_or_default(),
            output => tables::text(&teams, output.is_some()),
        })?;
        match counted.and_then(|millis| Timestamp::from_millisecond(millis.cast_signed()).ok()) {
            None => tell(&format!("Nothing has been counted from {from} to {to}.")),
            Some(until) if matches!(self.output, None | Some(Output::Wide)) => {
                tell(&format!(
                    "GPU-hours from {from} to {to}, in UTC, counted until {until:.0}. A percentile is an upper bound."
                ));
            }
            Some(_) => {}
        }
        Ok(())
    }
}
