//! What quota is charged for a pod's requests, under the `resources` of Kueue's `Configuration`.

use std::collections::BTreeMap;

use crate::{Amounts, FieldError, Quantity, QuantityError, excerpt, quantity::amount_of};

/// An input and its multiplier are in thousandths and a factor in billionths, so their product is this much finer than
/// a thousandth.
const PRODUCT_SCALE: u128 = 1_000_000_000_000;

/// The default charges every resource as it is requested.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Charging {
    pub excluded_prefixes: Vec<String>,
    /// By input.
    pub transformations: BTreeMap<String, Transformation>,
}

/// What a request for one resource is charged as.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transformation {
    /// Whether the input itself is charged too.
    pub retains: bool,
    /// If the pod requests this resource, the outputs are multiplied by that amount.
    pub multiply_by: Option<String>,
    /// Billionths of each output for one unit of the input.
    factors: BTreeMap<String, i128>,
}

impl Transformation {
    pub fn new(retains: bool, multiply_by: Option<String>) -> Self {
        Self { retains, multiply_by, factors: BTreeMap::new() }
    }

    /// A negative factor is an allowance: it lowers what other inputs give of that output.
    pub fn add_output(&mut self, resource: &str, factor: &Quantity) -> Result<(), QuantityError> {
        self.factors.insert(resource.to_owned(), factor.billionths()?);
        Ok(())
    }
}

impl Charging {
    /// What one pod with these requests is charged, without zero amounts. `None` if that is just its requests.
    pub fn charge(&self, requests: &Amounts) -> Result<Option<Amounts>, FieldError> {
        if !requests.keys().any(|resource| self.excludes(resource) || self.transformations.contains_key(resource)) {
            return Ok(None);
        }
        let counted: BTreeMap<&str, i128> = (requests.iter().filter(|(resource, _)| !self.excludes(resource)))
            .map(|(resource, amount)| (&**resource, i128::from(*amount) * if resource == "cpu" { 1 } else { 1000 }))
            .collect();
        let (mut totals, mut outputs) = (BTreeMap::<&str, u128>::new(), BTreeMap::<&str, i128>::new());
        for (&input, &amount) in &counted {
            let rule = self.transformations.get(input);
            if rule.is_none_or(|rule| rule.retains) {
                totals.insert(input, amount.unsigned_abs());
            }
            let Some(rule) = rule else { continue };
            let times = rule.multiply_by.as_deref().and_then(|other| counted.get(other)).map_or(1000, |times| *times);
            for (output, factor) in &rule.factors {
                let sum = outputs.entry(output).or_default();
                let product = amount.checked_mul(times).and_then(|scaled| scaled.checked_mul(*factor));
                *sum = product.and_then(|product| product.checked_add(*sum)).ok_or_else(|| too_large(output))?;
            }
        }
        // An allowance never lowers what the pod requests outright.
        for (output, sum) in outputs {
            *totals.entry(output).or_default() += sum.max(0).unsigned_abs().div_ceil(PRODUCT_SCALE);
        }
        let whole = |(resource, total): (&str, u128)| {
            Ok((resource.to_owned(), amount_of(resource, total).map_err(|_| too_large(resource))?))
        };
        totals.into_iter().filter(|(_, total)| *total > 0).map(whole).collect::<Result<_, _>>().map(Some)
    }

    pub fn excludes(&self, resource: &str) -> bool {
        self.excluded_prefixes.iter().any(|prefix| resource.starts_with(prefix))
    }
}

fn too_large(output: &str) -> FieldError {
    let problem = format!(
        "the manager's resources.transformations charge the pod more {} than can be counted; lower its requests",
        excerpt(output)
    );
    FieldError::new("spec.containers", problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(retains: bool, multiply_by: Option<&str>, outputs: &[(&str, &str)]) -> Transformation {
        let mut rule = Transformation::new(retains, multiply_by.map(str::to_owned));
        for (output, factor) in outputs {
            rule.add_output(output, &Quantity::from(*factor)).unwrap();
        }
        rule
    }

    fn under<const N: usize>(excluded: &[&str], rules: [(&str, Transformation); N]) -> Charging {
        Charging {
            excluded_prefixes: excluded.iter().map(|prefix| (*prefix).to_owned()).collect(),
            transformations: rules.map(|(input, rule)| (input.to_owned(), rule)).into(),
        }
    }

    fn amounts(pairs: &[(&str, i64)]) -> Amounts {
        pairs.iter().map(|(resource, amount)| ((*resource).to_owned(), *amount)).collect()
    }

    #[track_caller]
    fn assert_charges(charging: &Charging, requests: &[(&str, i64)], expected: &[(&str, i64)]) {
        assert_eq!(charging.charge(&amounts(requests)), Ok(Some(amounts(expected))));
    }

    #[test]
    fn requests_that_no_rule_names_are_charged_as_they_are() {
        let charging = under(&["example.com"], [("gpu", rule(false, None, &[]))]);
        assert_eq!(charging.charge(&amounts(&[("cpu", 500), ("my.example.com/nic", 1)])), Ok(None));
    }

    #[test]
    fn an_excluded_resource_is_neither_charged_nor_an_input_nor_a_multiplier() {
        let rules = [("rdma/a", rule(true, None, &[("x", "1")])), ("gpu", rule(false, Some("rdma/a"), &[("y", "1")]))];
        assert_charges(&under(&["rdma/"], rules), &[("cpu", 1), ("gpu", 2), ("rdma/a", 4)], &[("cpu", 1), ("y", 2)]);
    }

    #[test]
    fn outputs_add_up_and_are_not_transformed_again() {
        let charging = under(
            &[],
            [
                ("mig", rule(false, None, &[("vram", "5Gi"), ("credits", "10"), ("cpu", "250m")])),
                ("cpu", rule(true, None, &[("credits", "3")])),
            ],
        );
        assert_charges(&charging, &[("cpu", 1500), ("mig", 2)], &[("cpu", 2000), ("credits", 25), ("vram", 10 << 30)]);
    }

    #[test]
    fn a_fraction_is_rounded_up_once_and_a_tiny_factor_is_exact() {
        let half = || rule(false, None, &[("gpu", "0.5")]);
        let charging = under(&[], [("a", half()), ("b", half()), ("memory", rule(false, None, &[("credits", "2n")]))]);
        assert_charges(&charging, &[("a", 1)], &[("gpu", 1)]);
        assert_charges(&charging, &[("a", 1), ("b", 1)], &[("gpu", 1)]);
        assert_charges(&charging, &[("memory", 3_000_000_000)], &[("credits", 6)]);
    }

    #[test]
    fn a_multiplier_scales_the_outputs_alone_and_only_if_it_is_requested() {
        let charging = under(&[], [("cores", rule(true, Some("gpu"), &[("total", "1")]))]);
        assert_charges(&charging, &[("cores", 20), ("gpu", 2)], &[("cores", 20), ("gpu", 2), ("total", 40)]);
        assert_charges(&charging, &[("cores", 20)], &[("cores", 20), ("total", 20)]);
    }

    #[test]
    fn an_allowance_lowers_other_outputs_but_no_request() {
        let charging =
            under(&[], [("cpu", rule(false, None, &[("extra", "1")])), ("gpu", rule(false, None, &[("extra", "-8")]))]);
        assert_charges(&charging, &[("cpu", 10_000), ("gpu", 1)], &[("extra", 2)]);
        assert_charges(&charging, &[("cpu", 4000), ("gpu", 1)], &[]);
        assert_charges(&charging, &[("extra", 3), ("gpu", 1)], &[("extra", 3)]);
    }

    #[test]
    fn a_charge_that_cannot_be_counted_is_an_error_that_names_it() {
        let charging = under(&[], [("a", rule(false, Some("b"), &[("credits", "1T")]))]);
        for requests in [&[("a", 1 << 40)][..], &[("a", i64::MAX), ("b", i64::MAX)]] {
            assert!(charging.charge(&amounts(requests)).unwrap_err().problem.contains("more \"credits\" than"));
        }
    }
}
