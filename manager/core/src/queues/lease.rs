//! An active lease in the terms of the quota forest: who its donors are, and what it has taken from them.

use rustc_hash::FxHashMap;

use super::{Column, MemberId, QuotaForest};
use crate::horizon::Horizon;
use crate::text::{self, clipped, some_of};
use crate::{Debits, Donor, LeaseRecord, Name, Usage};

#[derive(Debug)]
pub(crate) struct Lease {
    pub(crate) name: Name,
    pub(crate) record: LeaseRecord,
    pub(crate) hero: MemberId,
    /// Each with its weight, which is above zero.
    pub(super) donors: FxHashMap<MemberId, (Donor, f64)>,
}

impl Lease {
    pub(super) fn new(name: &Name, record: &LeaseRecord, forest: &QuotaForest) -> Option<Self> {
        let (hero, cohort) = (forest.queue(&record.cluster_queue)?, forest.cohort(&record.cohort)?);
        let weighed = |(donor, id): (Donor, MemberId)| {
            let weight = match &donor {
                Donor::Queue(name) => record.weights.get(name).copied().unwrap_or_default().0,
                Donor::Cohort(_) => 1.0,
            };
            (weight > 0.0 && id != hero && forest.path(id).any(|above| above == cohort))
                .then_some((id, (donor, weight)))
        };
        Some(Self {
            name: name.clone(),
            record: record.clone(),
            hero,
            donors: forest.owners().filter_map(weighed).collect(),
        })
    }

    pub(crate) fn is_donor(&self, id: MemberId) -> bool {
        self.donors.contains_key(&id)
    }

    pub(crate) fn exempts(&self, queue: &str) -> bool {
        self.record.weights.get(queue).is_some_and(|weight| weight.0 <= 0.0)
    }

    pub(super) fn limit(&self, forest: &QuotaForest, column: Column) -> Option<i128> {
        self.record.limits.get(forest.counted(column)).map(|limit| i128::from(*limit))
    }

    /// How hard it is on a donor to have given this much. The one with the least gives next.
    #[expect(clippy::cast_precision_loss, reason = "it is a ratio")]
    pub(crate) fn burden(&self, donor: MemberId, given: i128, nominal: i128) -> f64 {
        match self.donors.get(&donor).filter(|_| nominal > 0) {
            Some((_, weight)) => given.max(0) as f64 / (weight * nominal as f64),
            None => f64::INFINITY,
        }
    }

    /// While one hero takes over from another, what both count on is taken only once.
    fn taken_from(forest: &QuotaForest, donor: MemberId) -> impl Iterator<Item = (Column, i128)> {
        let cells = forest.member(donor).cells.iter();
        let taken = cells.map(|(column, cell)| {
            (*column, cell.levied[Horizon::Real as usize].max(cell.levied[Horizon::Soon as usize]))
        });
        taken.filter(|(_, amount)| *amount > 0)
    }

    pub(crate) fn taken(&self, forest: &QuotaForest) -> Debits {
        let usage = |id: MemberId| -> Usage {
            Self::taken_from(forest, id).map(|(column, amount)| (forest.counted(column).clone(), amount)).collect()
        };
        let all = self.donors.iter().map(|(id, (donor, _))| (donor.clone(), usage(*id)));
        all.filter(|(_, usage)| !usage.is_empty()).collect()
    }

    /// Its name, its reason and its end.
    pub(crate) fn title(&self) -> String {
        let LeaseRecord { reason, not_after, .. } = &self.record;
        let reason = if reason.is_empty() { String::new() } else { format!("{}; ", clipped(reason, 200)) };
        format!("QuotaLease {} ({reason}until {not_after})", self.name)
    }

    /// Tells a queue's users by how much their guarantee is reduced, if it is.
    pub(crate) fn notice(&self, forest: &QuotaForest, queue: &str) -> Option<String> {
        let id = forest.queue(queue).filter(|id| self.is_donor(*id))?;
        let view = forest.view(Horizon::Real);
        let loss = |id: MemberId| {
            let describe = |(column, taken): (Column, i128)| {
                let counted = forest.counted(column);
                let [taken, nominal] = [taken, view.nominal(id, column)].map(|it| text::amount(&counted.resource, it));
                format!("{taken} of {nominal} {} in flavor {}", counted.resource, counted.flavor)
            };
            let (donor, _) = self.donors.get(&id)?;
            let mut amounts: Vec<String> = Self::taken_from(forest, id).map(describe).collect();
            amounts.sort_unstable();
            (!amounts.is_empty()).then(|| format!("{} from {donor}", some_of(amounts)))
        };
        let losses: Vec<String> = forest.path(id).filter_map(loss).collect();
        let (title, hero) = (self.title(), &self.record.cluster_queue);
        (!losses.is_empty()).then(|| {
            let losses = losses.join(", and ");
            format!(
                "{title} has taken {losses}. That returns as the jobs of ClusterQueue {hero} end, or with the lease"
            )
        })
    }
}
