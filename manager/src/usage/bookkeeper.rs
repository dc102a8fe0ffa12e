//! Stores the meter's reports, and deletes old ones. Queues work without it, so no failure here stops the manager.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use fleetq_client::{Api, Error, Filter, Guard};
use fleetq_core::Time;
use fleetq_crds::fleet::{DAY_LABEL, UsageReport};
use kube::ResourceExt;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::time::sleep;

use super::Meter;
use super::dial::DAY;
use crate::engine::Clock;
use crate::records::jobs::metadata;

/// A crash loses the admissions, evictions and deletions of at most about this long.
const PERIOD: Duration = Duration::from_secs(5);
/// By then the workers have told when the jobs ended that did so while no manager ran.
const FIRST_PAUSE: Duration = Duration::from_secs(12);
/// However many queues there are, reports take at most ten writes a second from jobs.
const BETWEEN_WRITES: Duration = Duration::from_millis(100);
const SWEEP_PERIOD: Duration = Duration::from_hours(1);

pub(crate) type SharedMeter = Rc<RefCell<Meter>>;

pub(crate) struct Bookkeeper {
    reports: Api,
    meter: SharedMeter,
    clock: Clock,
    retention_days: u64,
    has_resumed: bool,
    swept: Option<Time>,
    complaint: Option<String>,
}

impl Bookkeeper {
    pub(crate) fn new(reports: Api, meter: SharedMeter, clock: Clock, retention_days: u64) -> Self {
        Self { reports, meter, clock, retention_days, has_resumed: false, swept: None, complaint: None }
    }

    /// For a meter that has been told of every stored Workload. It never ends.
    pub(crate) async fn run(&mut self) {
        sleep(FIRST_PAUSE).await;
        loop {
            let outcome = self.round().await.err();
            let complaint = outcome.as_ref().map(ToString::to_string);
            if let Some(error) = outcome.filter(|_| complaint != self.complaint) {
                let mend = if error.is_not_found() { "; apply the output of `fleetq-manager crds`" } else { "" };
                tracing::warn!("cannot keep UsageReports, and will try again: {error}{mend}");
            }
            self.complaint = complaint;
            sleep(PERIOD).await;
        }
    }

    /// At shutdown.
    pub(crate) async fn close(&self) {
        if self.has_resumed {
            self.meter.borrow_mut().settle(self.clock.now());
            _ = self.store(Duration::ZERO).await;
        }
    }

    async fn round(&mut self) -> Result<(), Error> {
        if !self.has_resumed {
            self.resume().await?;
        }
        let stored = self.store(BETWEEN_WRITES).await;
        if self.swept.is_none_or(|at| at + SWEEP_PERIOD <= self.clock.now()) {
            self.sweep().await?;
            self.swept = Some(self.clock.now());
        }
        stored
    }

    /// What cannot be stored for want of a right or a CRD is dropped, or it would pile up for ever.
    async fn resume(&mut self) -> Result<(), Error> {
        let listed = self.reports.list::<UsageReport>(&self.days('>', 3)).await;
        let mut meter = self.meter.borrow_mut();
        if listed.as_ref().is_err_and(|error| !error.is_transient()) {
            meter.unstored(self.clock.now()).iter().for_each(|report| meter.stored(report));
        }
        meter.resume(listed?.into_iter().map(|report| report.spec));
        self.has_resumed = true;
        Ok(())
    }

    /// One that is refused does not hold up the others.
    async fn store(&self, pause: Duration) -> Result<(), Error> {
        let (due, mut outcome) = (self.meter.borrow_mut().unstored(self.clock.now()), Ok(()));
        for spec in due {
            let mut report = UsageReport::new(&spec.name(), spec);
            report.metadata.labels = Some([(DAY_LABEL.to_owned(), report.spec.day_label())].into());
            match self.reports.metadata_only().apply::<IgnoredAny>(&report.name_any(), &report).await {
                Ok(_) => self.meter.borrow_mut().stored(&report.spec),
                Err(error) => outcome = Err(error),
            }
            sleep(pause).await;
        }
        outcome
    }

    async fn sweep(&self) -> Result<(), Error> {
        for report in self.reports.metadata_only().list::<Value>(&self.days('<', self.retention_days)).await? {
            self.reports.delete(metadata(&report, "name"), &Guard::default()).await?;
            sleep(BETWEEN_WRITES).await;
        }
        Ok(())
    }

    /// The reports of the days before or after the one so many days ago.
    fn days(&self, comparison: char, ago: u64) -> Filter {
        let day = Time(self.clock.now().0.saturating_sub(ago.saturating_mul(DAY))).to_string();
        let digits: String = day.chars().filter(char::is_ascii_digit).take("20270104".len()).collect();
        Filter::labels(format!("{DAY_LABEL}{comparison}{digits}"))
    }
}
