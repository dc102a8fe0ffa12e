//! Sets of completion indexes, which a Job's status writes as `1,3-5,7`.

use std::{fmt, ops::Range};

/// Ascending ranges with gaps between them.
#[derive(Debug)]
pub(super) struct Indexes(Vec<Range<u64>>);

impl Indexes {
    /// The indexes in `text` that are below `limit`. Parts that cannot be read are left out.
    pub(super) fn parse(text: &str, limit: u64) -> Self {
        let read = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.parse().ok()?..last.parse::<u64>().ok()?.saturating_add(1).min(limit))
        };
        Self::of(text.split(',').filter_map(read).filter(|range| !range.is_empty()).collect())
    }

    /// The indexes of several sets, each raised by its offset.
    pub(super) fn joined(sets: impl Iterator<Item = (Self, u32)>) -> Self {
        let raise = |(set, offset): (Self, u32)| {
            set.0.into_iter().map(move |range| range.start + u64::from(offset)..range.end + u64::from(offset))
        };
        Self::of(sets.flat_map(raise).collect())
    }

    fn of(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }

    pub(super) fn count(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub(super) fn without(self, other: &Self) -> Self {
        let mut left = Vec::new();
        for Range { mut start, end } in self.0 {
            let first_overlap = other.0.partition_point(|cut| cut.end <= start);
            for cut in other.0[first_overlap..].iter().take_while(|cut| cut.start < end) {
                left.push(start..cut.start);
                start = cut.end;
            }
            left.push(start..end);
        }
        left.retain(|range| !range.is_empty());
        Self(left)
    }
}

impl fmt::Display for Indexes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, Range { start, end }) in self.0.iter().enumerate() {
            let comma = if position == 0 { "" } else { "," };
            match end - start {
                1 => write!(formatter, "{comma}{start}"),
                // The Job controller writes a range only for three or more.
                2 => write!(formatter, "{comma}{start},{}", end - 1),
                _ => write!(formatter, "{comma}{start}-{}", end - 1),
            }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_ascending_ranges_below_the_limit() {
        for (text, expected) in
            [("", ""), ("0,1,3-5,7", "0,1,3-5,7"), ("7,2-4,3-5,x,4-1", "2-5,7"), ("6-99,100", "6-9")]
        {
            assert_eq!(Indexes::parse(text, 10).to_string(), expected);
        }
    }

    #[test]
    fn one_set_can_be_taken_from_another() {
        let left = Indexes::parse("0-9,12,14-19", 20).without(&Indexes::parse("0,3-5,9-15", 20));
        assert_eq!(left.to_string(), "1,2,6-8,16-19");
    }
}
