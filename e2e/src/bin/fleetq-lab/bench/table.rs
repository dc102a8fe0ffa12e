//! Figures side by side.

use std::fmt;

/// What was measured, its value, and the decimals that mean something.
pub(super) type Figure = (&'static str, f64, usize);

/// A column for each system. The first has every row.
#[derive(Default)]
pub(super) struct Table(Vec<(&'static str, Vec<Figure>)>);

impl Table {
    pub(super) fn add(&mut self, system: &'static str, figures: Vec<Figure>) {
        self.0.push((system, figures));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = || self.0.iter().take(1).flat_map(|(_, figures)| figures).map(|(label, ..)| *label);
        let width = rows().map(str::len).max().unwrap_or(0);
        write!(f, "{:width$}", "")?;
        self.0.iter().try_for_each(|(system, _)| write!(f, "{system:>10}"))?;
        for row in rows() {
            write!(f, "\n{row:width$}")?;
            for (_, figures) in &self.0 {
                match figures.iter().find(|(label, ..)| *label == row) {
                    Some((_, value, decimals)) => write!(f, "{value:>10.decimals$}")?,
                    None => write!(f, "{:>10}", "-")?,
                }
            }
        }
        Ok(())
    }
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_that_a_system_lacks_is_a_dash() {
        let mut table = Table::default();
        table.add("one", vec![("Rate", 1.26, 1), ("Memory", 30.2, 0)]);
        table.add("other", vec![("Rate", 2.0, 1)]);
        let rows = ["             one     other", "Rate         1.3       2.0", "Memory        30         -"];
        assert_eq!(table.to_string(), rows.join("\n"));
    }
}
