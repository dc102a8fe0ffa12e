//! Splits a gang that no cluster holds over the fewest that do.

use super::{Request, Site};
use crate::fleet::{Place, Search, Wish};

/// By position in `room`: the pods that go there. Of the smallest sets that hold them all, it is the one that comes first.
pub(crate) fn fewest_parts(room: &[u32], pods: u32, most: u32) -> Option<Vec<(usize, u32)>> {
    let best_of = |room: &[u32], parts: usize| {
        let mut sorted = room.to_vec();
        sorted.sort_unstable();
        sorted.iter().rev().take(parts).map(|pods| u64::from(*pods)).sum::<u64>()
    };
    let parts = (1..=room.len().min(most as usize)).find(|parts| best_of(room, *parts) >= pods.into())?;
    let (mut left, mut chosen) = (pods, Vec::new());
    for (at, here) in room.iter().enumerate() {
        if left > 0 && u64::from(*here) + best_of(&room[at + 1..], parts - chosen.len() - 1) >= left.into() {
            chosen.push((at, left.min(*here)));
            left = left.saturating_sub(*here);
        }
    }
    Some(chosen)
}

impl Request<'_> {
    /// Its only pod set, if it may be split.
    pub(crate) fn divisible<'w, 's>(&self, wishes: &'w [Wish<'s>]) -> Option<&'w Wish<'s>> {
        if let [sole] = wishes { Some(sole).filter(|_| self.shape.max_clusters > 1) } else { None }
    }

    /// Each part has one domain of the required level to itself.
    pub(crate) fn split_place<'s>(
        &self,
        sites: impl Iterator<Item = Site<'s>>,
        wishes: &[Wish<'_>],
        search: impl Fn(Site<'s>) -> Search<'s>,
    ) -> Option<Place> {
        let wish = self.divisible(wishes)?;
        let (sites, room): (Vec<Site<'s>>, Vec<u32>) = sites.map(|site| (site, search(site).roomiest(wish).0)).unzip();
        let place = |(at, pods): (usize, u32)| {
            Some((sites[at].name.clone(), search(sites[at]).try_place(&[wish.with_count(pods)])?.0))
        };
        fewest_parts(&room, wish.count, self.shape.max_clusters)?.into_iter().map(place).collect()
    }

    /// Says how far the roomiest clusters together fall short.
    pub(super) fn split_obstacle<'s>(
        &self,
        searches: impl Iterator<Item = Search<'s>>,
        wishes: &[Wish<'_>],
    ) -> Option<String> {
        let (wish, most) = (self.divisible(wishes)?, self.shape.max_clusters);
        let mut room: Vec<u64> = searches.map(|search| search.roomiest(wish).0.into()).collect();
        room.sort_unstable();
        let pods: u64 = room.iter().rev().take(most as usize).sum();
        Some(format!("split over up to {most} clusters, there is room for {pods} of {} pods", wish.count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_cluster_is_used_only_where_that_takes_no_more_parts() {
        assert_eq!(fewest_parts(&[1, 3, 0, 4, 4], 7, 4), Some(vec![(1, 3), (3, 4)]));
        assert_eq!(fewest_parts(&[1, 3, 0, 4, 4], 9, 4), Some(vec![(0, 1), (3, 4), (4, 4)]));
        assert_eq!(fewest_parts(&[1, 3, 0, 4, 4], 9, 2), None);
    }
}
