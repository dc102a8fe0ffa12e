//! The series of QuotaLeases.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fleetq_core::{Donor, LeaseRecord, LeaseReport, Name, Toll};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeCounterValue, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

#[derive(Debug, Default)]
pub(super) struct Leases(Mutex<All>);

type All = BTreeMap<Name, Lease>;

#[derive(Debug, Default)]
struct Lease {
    cluster_queue: Name,
    cohort: Name,
    creator: Name,
    report: Option<LeaseReport>,
    /// By the victims' ClusterQueue.
    losses: BTreeMap<Name, Loss>,
}

#[derive(Debug, Default)]
struct Loss {
    victims: u64,
    gpu_time: Duration,
}

impl Leases {
    pub(super) fn describe(&self, name: &Name, record: &LeaseRecord, creator: &str) {
        let mut all = self.lock();
        let lease = all.entry(name.clone()).or_default();
        (lease.cluster_queue, lease.cohort) = (record.cluster_queue.clone(), record.cohort.clone());
        lease.creator = creator.into();
    }

    pub(super) fn show(&self, name: &Name, report: &LeaseReport) {
        if let Some(lease) = self.lock().get_mut(name) {
            for donor in report.taken.keys().filter(|donor| matches!(donor, Donor::Queue(_))) {
                lease.losses.entry(donor.name().clone()).or_default();
            }
            lease.report = Some(report.clone());
        }
    }

    pub(super) fn count(&self, toll: &Toll) {
        if let Some(lease) = self.lock().get_mut(&toll.lease) {
            let loss = lease.losses.entry(toll.cluster_queue.clone()).or_default();
            loss.victims += 1;
            loss.gpu_time = loss.gpu_time.saturating_add(toll.lost);
        }
    }

    pub(super) fn forget(&self, name: &Name) {
        self.lock().remove(name);
    }

    pub(super) fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, All> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for Leases {
    #[expect(clippy::cast_precision_loss, reason = "Prometheus keeps every value as a float")]
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (all, encoder) = (&*self.lock(), &mut encoder);
        info(encoder, all)?;
        gauge(encoder, all, "active", "Whether it is in force.", |it| u8::from(it.activity.active).into())?;
        gauge(encoder, all, "end_timestamp_seconds", "When it ends.", |it| it.not_after.unix_seconds() as f64)?;
        gauge(encoder, all, "heroes", "Jobs that hold or have claimed quota under it.", |it| it.heroes.len() as f64)?;
        taken(encoder, all)?;
        counter(encoder, all, "victims", "Jobs evicted for its heroes.", |loss| loss.victims)?;
        counter(encoder, all, "lost_gpu_seconds", "Its victims' unsaved work.", |loss| loss.gpu_time.as_secs_f64())
    }
}

fn reports(all: &All) -> impl Iterator<Item = (&str, &LeaseReport)> {
    all.iter().filter_map(|(name, lease)| Some((&**name, lease.report.as_ref()?)))
}

/// A gauge, since not every scraper knows the type `info`.
fn info(encoder: &mut DescriptorEncoder<'_>, all: &All) -> fmt::Result {
    let mut family = encoder.encode_descriptor("info", "Its queue, cohort and creator.", None, MetricType::Gauge)?;
    all.iter().try_for_each(|(name, Lease { cluster_queue, cohort, creator, .. })| {
        let labels = [("lease", name), ("cluster_queue", cluster_queue), ("cohort", cohort), ("created_by", creator)];
        family.encode_family(&labels.map(|(label, value)| (label, &**value)))?.encode_gauge(&1_i64)
    })
}

fn gauge(
    encoder: &mut DescriptorEncoder<'_>,
    all: &All,
    name: &str,
    help: &str,
    value: fn(&LeaseReport) -> f64,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
    reports(all).try_for_each(|(lease, report)| family.encode_family(&[("lease", lease)])?.encode_gauge(&value(report)))
}

#[expect(clippy::cast_precision_loss, reason = "Prometheus keeps every value as a float")]
fn taken(encoder: &mut DescriptorEncoder<'_>, all: &All) -> fmt::Result {
    let help = "What its heroes hold of a donor's nominal quota, in cores, bytes or units.";
    let mut family = encoder.encode_descriptor("taken", help, None, MetricType::Gauge)?;
    for (lease, report) in reports(all) {
        for (donor, usage) in &report.taken {
            let kind = match donor {
                Donor::Queue(_) => "ClusterQueue",
                Donor::Cohort(_) => "Cohort",
            };
            for (counted, amount) in usage {
                let (donor, flavor, resource) = (&**donor.name(), &*counted.flavor, &*counted.resource);
                let labels = [
                    ("lease", lease),
                    ("donor_kind", kind),
                    ("donor", donor),
                    ("flavor", flavor),
                    ("resource", resource),
                ];
                let per_unit = if resource == "cpu" { 1000.0 } else { 1.0 };
                family.encode_family(&labels)?.encode_gauge(&(*amount as f64 / per_unit))?;
            }
        }
    }
    Ok(())
}

fn counter<N: EncodeCounterValue>(
    encoder: &mut DescriptorEncoder<'_>,
    all: &All,
    name: &str,
    help: &str,
    value: fn(&Loss) -> N,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
    for (name, lease) in all {
        for (queue, loss) in &lease.losses {
            let labels = [("lease", &**name), ("cluster_queue", &**queue)];
            ConstCounter::new(value(loss)).encode(family.encode_family(&labels)?)?;
        }
    }
    Ok(())
}
