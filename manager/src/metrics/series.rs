//! Series by name and labels, and their text.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fleetq_core::Name;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::histogram::Histogram;

/// A counter's name is without `_total`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Family {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    pub(super) labels: &'static [&'static str],
    pub(super) help: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Gauge,
    Counter,
    /// A histogram with Kueue's buckets for waits.
    Waits,
    /// A histogram with Prometheus' default buckets.
    Moments,
}

#[derive(Debug)]
enum Sample {
    Number(f64),
    Spread(Histogram),
}

#[derive(Debug)]
pub(super) struct Series {
    /// What Kueue's families have as `replica_role`.
    role: &'static str,
    all: Mutex<All>,
}

type All = BTreeMap<&'static Family, BTreeMap<Vec<Name>, Sample>>;

impl Series {
    pub(super) fn new(role: &'static str) -> Self {
        Self { role, all: Mutex::default() }
    }

    /// Adds to a counter or a gauge, or enters an observation in a histogram.
    pub(super) fn add(&self, family: &'static Family, labels: &[&str], value: f64) {
        let blank = || match family.kind {
            Kind::Gauge | Kind::Counter => Sample::Number(0.0),
            Kind::Waits => {
                Sample::Spread(Histogram::new([1.0].into_iter().chain((0..13).map(|at| 2.5 * 2_f64.powi(at)))))
            }
            Kind::Moments => {
                Sample::Spread(Histogram::new([0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0]))
            }
        };
        let labels = labels.iter().copied().map(Name::from).collect();
        match self.lock().entry(family).or_default().entry(labels).or_insert_with(blank) {
            Sample::Number(sum) => *sum += value,
            Sample::Spread(histogram) => histogram.observe(value),
        }
    }

    pub(super) fn clear(&self, is_concerned: impl Fn(&Family) -> bool) {
        self.lock().retain(|family, _| !is_concerned(family));
    }

    /// Drops the series whose first label names this ClusterQueue.
    pub(super) fn forget_queue(&self, name: &str) {
        for (_, series) in self
            .lock()
            .iter_mut()
            .filter(|(family, _)| family.labels.first().is_some_and(|it| it.ends_with("cluster_queue")))
        {
            series.retain(|labels, _| *labels[0] != *name);
        }
    }

    fn lock(&self) -> MutexGuard<'_, All> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for Series {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for (family, series) in &*self.lock() {
            let kind = match family.kind {
                Kind::Gauge => MetricType::Gauge,
                Kind::Counter => MetricType::Counter,
                Kind::Waits | Kind::Moments => MetricType::Histogram,
            };
            let mut encoder = encoder.encode_descriptor(family.name, family.help, None, kind)?;
            let role = (!family.name.starts_with("fleetq_")).then_some(("replica_role", self.role));
            for (values, sample) in series {
                let labels: Vec<_> =
                    family.labels.iter().copied().zip(values.iter().map(|it| &**it)).chain(role).collect();
                let mut encoder = encoder.encode_family(&labels)?;
                match sample {
                    Sample::Number(value) if family.kind == Kind::Gauge => encoder.encode_gauge(value)?,
                    Sample::Number(value) => ConstCounter::new(*value).encode(encoder)?,
                    Sample::Spread(histogram) => histogram.encode(encoder)?,
                }
            }
        }
        Ok(())
    }
}
