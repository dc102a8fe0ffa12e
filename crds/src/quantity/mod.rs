//! Kubernetes quantities such as `500m` and `36Gi`, counted exactly in integers.

mod parse;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

const SCHEMA_PATTERN: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];

/// A quantity as its author wrote it. Two are equal if their text is, so compare [`Quantity::amount`]s instead.
///
/// Any string or number decodes, so that one bad quantity is reported by name and spoils nothing around it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Quantity(String);

/// Why a quantity has no amount. It reads as the rest of a sentence that starts with the quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("is not a quantity; write a number with an optional suffix, such as 8, 500m or 36Gi")]
    Malformed,
    #[error("is negative; write zero or more")]
    Negative,
    #[error("is too large to count; the most is 9223372036854775807 (for cpu, that many thousandths)")]
    TooLarge,
}

impl Quantity {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Thousandths of a core for `cpu` and units for everything else, rounded up.
    pub fn amount(&self, resource: &str) -> Result<i64, QuantityError> {
        amount_of(resource, self.thousandths()?)
    }

    /// The usual way to write an amount: `500m`, `8`, `36Gi`. Only bytes get the large suffixes.
    pub fn from_amount(resource: &str, amount: i128) -> Self {
        let is_bytes = matches!(resource, "memory" | "ephemeral-storage") || resource.starts_with("hugepages-");
        Self(match resource {
            "cpu" if amount % 1000 == 0 => (amount / 1000).to_string(),
            "cpu" => format!("{amount}m"),
            _ if is_bytes => {
                let binary = with_suffix(amount, 1024, BINARY_SUFFIXES);
                let decimal = with_suffix(amount, 1000, DECIMAL_SUFFIXES);
                if decimal.len() < binary.len() { decimal } else { binary }
            }
            _ => amount.to_string(),
        })
    }

    /// Rounded up, and at most a thousand times `i64::MAX`. This is the precision in which Kubernetes adds requests.
    pub(crate) fn thousandths(&self) -> Result<u128, QuantityError> {
        parse::thousandths(&self.0)
    }

    /// With its sign, in the finest unit that Kubernetes has. For a factor, which may be both tiny and negative.
    pub(crate) fn billionths(&self) -> Result<i128, QuantityError> {
        match self.0.strip_prefix('-').filter(|size| !size.starts_with(['+', '-'])) {
            Some(size) => Ok(-parse::with_places(size, 9)?.cast_signed()),
            None => Ok(parse::with_places(&self.0, 9)?.cast_signed()),
        }
    }
}

/// Rounds thousandths up to the unit in which `resource` is counted.
pub(crate) fn amount_of(resource: &str, thousandths: u128) -> Result<i64, QuantityError> {
    let amount = if resource == "cpu" { thousandths } else { thousandths.div_ceil(1000) };
    i64::try_from(amount).map_err(|_| QuantityError::TooLarge)
}

fn with_suffix(mut amount: i128, step: i128, suffixes: [&str; 7]) -> String {
    let mut power = 0;
    while amount != 0 && amount % step == 0 && power + 1 < suffixes.len() {
        amount /= step;
        power += 1;
    }
    format!("{amount}{}", suffixes[power])
}

impl Default for Quantity {
    fn default() -> Self {
        Self::from("0")
    }
}

impl From<&str> for Quantity {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrNumber)
    }
}

struct TextOrNumber;

impl de::Visitor<'_> for TextOrNumber {
    type Value = Quantity;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a quantity such as 8, 500m or 36Gi")
    }

    fn visit_str<E>(self, text: &str) -> Result<Quantity, E> {
        Ok(Quantity::from(text))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Quantity, E> {
        Ok(Quantity(number.to_string()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Quantity, E> {
        Ok(Quantity(number.to_string()))
    }

    // The decoder has made a float of it already. Its shortest decimal form is what the author wrote, up to 15 digits.
    fn visit_f64<E>(self, number: f64) -> Result<Quantity, E> {
        Ok(Quantity(number.to_string()))
    }
}

impl JsonSchema for Quantity {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-int-or-string": true, "pattern": SCHEMA_PATTERN })
    }
}
