//! The flags that state a lease.

use anyhow::{Context, ensure};
use fleetq_core::some_of;
use fleetq_crds::fleet::{LeaseDonor, LeaseLimit, QuotaLeaseSpec};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp},
};

/// None is required here, since `plan` may take its lease from elsewhere.
#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "The lease")]
pub(super) struct Terms {
    /// The ClusterQueue whose jobs become heroes
    #[arg(long, value_name = "NAME", requires = "cohort")]
    pub(super) queue: Option<String>,
    /// The cohort whose quota they may take, with all below it
    #[arg(long, value_name = "NAME", requires = "queue")]
    cohort: Option<String>,
    /// Why the quota is needed. The donors see it
    #[arg(long, value_name = "TEXT", requires = "queue")]
    pub(super) reason: Option<String>,
    /// How long it lasts, such as 90m, 36h or 7d
    #[arg(long = "for", value_name = "DURATION", value_parser = duration, requires = "queue", conflicts_with = "until")]
    pub(super) length: Option<SignedDuration>,
    /// When it ends, such as 2027-01-11T08:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time, requires = "queue")]
    pub(super) until: Option<Timestamp>,
    /// When it begins [default: now]
    #[arg(long, value_name = "TIME", value_parser = time, requires = "queue")]
    from: Option<Timestamp>,
    /// The most that it may take, such as h100:nvidia.com/gpu=4096. May be repeated
    #[arg(long, value_name = "FLAVOR:RESOURCE=QUANTITY", value_parser = limit, requires = "queue")]
    limit: Vec<LeaseLimit>,
    /// How much a donor gives, relative to the usual 1, such as research=2. May be repeated
    #[arg(long, value_name = "QUEUE=WEIGHT", value_parser = weight, requires = "queue")]
    weight: Vec<LeaseDonor>,
    /// A ClusterQueue that gives nothing. May be repeated
    #[arg(long, value_name = "QUEUE", value_delimiter = ',', requires = "queue")]
    exempt: Vec<String>,
}

impl Terms {
    pub(super) fn spec(self, now: Timestamp) -> anyhow::Result<QuotaLeaseSpec> {
        let start = self.from.unwrap_or(whole_seconds(now));
        let end = self.length.map(|length| start.checked_add(length)).transpose().ok();
        let end = end.context("--for: the lease would end after the year 9999; write a shorter time")?;
        let exempt = self.exempt.into_iter().map(|cluster_queue| LeaseDonor { cluster_queue, weight: "0".into() });
        let spec = QuotaLeaseSpec {
            cluster_queue: self.queue.unwrap_or_default(),
            cohort: self.cohort.unwrap_or_default(),
            reason: self.reason.unwrap_or_default(),
            not_before: self.from.map(Time),
            not_after: end.or(self.until).map(Time),
            limits: self.limit,
            donors: self.weight.into_iter().chain(exempt).collect(),
        };
        let faults = spec.faults();
        ensure!(faults.is_empty(), "the lease is invalid: {}", some_of(faults.iter().map(ToString::to_string)));
        Ok(spec)
    }
}

/// As Kubernetes stores a time.
fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let mend = "write a time with its zone, such as 2027-01-11T08:00:00Z or 2027-01-11T09:00+01:00";
    text.parse().map(whole_seconds).map_err(|_| mend)
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let length = text.parse().and_then(|span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours())).ok();
    length
        .filter(|length| length.as_secs() >= 1)
        .ok_or("write 1s or more with the units d, h, m or s, such as 36h or 7d")
}

fn limit(text: &str) -> Result<LeaseLimit, &'static str> {
    let read = || {
        let (counted, quantity) = text.split_once('=')?;
        let (flavor, resource) = counted.split_once(':').filter(|(flavor, _)| !flavor.is_empty())?;
        Some(LeaseLimit { flavor: flavor.to_owned(), resource: resource.to_owned(), quantity: quantity.into() })
    };
    read().ok_or("write a flavor, a resource and a quantity, such as h100:nvidia.com/gpu=4096")
}

fn weight(text: &str) -> Result<LeaseDonor, &'static str> {
    let parts = text.split_once('=').filter(|(queue, _)| !queue.is_empty());
    let (queue, weight) = parts.ok_or("write a ClusterQueue and a number, such as research=2")?;
    Ok(LeaseDonor { cluster_queue: queue.to_owned(), weight: weight.into() })
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};
    use serde_json::{Value, json};

    use super::*;

    fn spec(flags: &str) -> anyhow::Result<Value> {
        let words = ["lease --queue hero --cohort org --reason launch ", flags].concat();
        let matches = Terms::augment_args(clap::Command::new("lease")).try_get_matches_from(words.split(' '))?;
        Ok(json!(Terms::from_arg_matches(&matches)?.spec("2027-01-01T00:00:00.9Z".parse()?)?))
    }

    #[test]
    fn a_length_counts_from_the_start() {
        assert_eq!(spec("--for 1h30m").unwrap()["notAfter"], "2027-01-01T01:30:00Z");
        let expected = json!({
            "clusterQueue": "hero", "cohort": "org", "reason": "launch",
            "notBefore": "2027-01-04T08:00:00Z", "notAfter": "2027-01-11T08:00:00Z",
            "limits": [{"flavor": "h100", "resource": "nvidia.com/gpu", "quantity": "4k"}],
            "donors": [
                {"clusterQueue": "a", "weight": "0.5"},
                {"clusterQueue": "b", "weight": "0"},
                {"clusterQueue": "c", "weight": "0"},
            ],
        });
        let flags = "--from 2027-01-04T09:00+01:00 --for 7d --limit h100:nvidia.com/gpu=4k --exempt b,c --weight a=0.5";
        assert_eq!(spec(flags).unwrap(), expected);
    }

    #[test]
    fn a_slip_is_told_with_its_mend() {
        let cases = [
            ("--for 5", "with the units"),
            ("--for 0s", "1s or more"),
            ("--for=-1h", "1s or more"),
            ("--for 1mo", "with the units"),
            ("--for 7000000d", "write a shorter time"),
            ("--for 1h --until 2028-01-01T00:00Z", "cannot be used with"),
            ("--until 2028-01-01", "with its zone"),
            ("--from 2028-01-01T00:00:00.1Z --until 2028-01-01T00:00:00.9Z", "write a later end"),
            ("--for 1h --limit nvidia.com/gpu=8", "such as h100:"),
            ("--for 1h --limit a:cpu=-8", "is negative"),
            ("--for 1h --weight a", "such as research=2"),
            ("--for 1h --weight a=2 --exempt a", "already has a weight"),
        ];
        for (flags, mend) in cases {
            let told = spec(flags).unwrap_err().to_string();
            assert!(told.contains(mend), "{flags}: {told}");
        }
    }
}
