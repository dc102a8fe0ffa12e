//! Reads a quantity digit by digit, in time linear in its length whatever its exponent.

use super::{BINARY_SUFFIXES, DECIMAL_SUFFIXES, QuantityError};

const MAX_THOUSANDTHS: u128 = i64::MAX as u128 * 1000;
/// More digits than [`MAX_THOUSANDTHS`] or the largest binary factor has, so further zeros change nothing.
const ENOUGH_ZEROS: i64 = 24;

/// What a suffix multiplies by: ten to the `exponent`, times `factor`.
struct Scale {
    exponent: i64,
    factor: u128,
}

/// The value of `text` in thousandths, rounded up.
pub(super) fn thousandths(text: &str) -> Result<u128, QuantityError> {
    with_places(text, 3)
}

/// The value of `text` times ten to the power of `places`, rounded up.
pub(super) fn with_places(text: &str, places: i64) -> Result<u128, QuantityError> {
    let (negative, rest) = split_sign(text);
    let (whole, rest) = split_digits(rest);
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    if whole.is_empty() && fraction.is_empty() {
        return Err(QuantityError::Malformed);
    }
    let scale = scale_of(suffix).ok_or(QuantityError::Malformed)?;

    let digits = || whole.bytes().chain(fraction.bytes()).map(|digit| u128::from(digit - b'0'));
    if digits().all(|digit| digit == 0) {
        return Ok(0);
    }
    if negative {
        return Err(QuantityError::Negative);
    }

    // The exponent only moves the decimal point, possibly far beyond either end of the digits.
    let count = whole.len() + fraction.len();
    let point = signed(whole.len()).saturating_add(scale.exponent).saturating_add(places);
    let before_point = usize::try_from(point).map_or(0, |point| point.min(count));
    let trailing_zeros = zeros(point.saturating_sub(signed(count)));
    let leading_zeros = zeros(point.saturating_neg());

    let mut integer: u128 = 0;
    for digit in digits().take(before_point).chain(trailing_zeros) {
        integer = integer * 10 + digit;
        if integer > MAX_THOUSANDTHS {
            return Err(QuantityError::TooLarge);
        }
    }

    // Long multiplication of what is behind the point: the last carry is its whole part.
    let (mut carry, mut inexact) = (0, false);
    for digit in digits().rev().take(count - before_point).chain(leading_zeros) {
        let product = digit * scale.factor + carry;
        inexact |= product % 10 != 0;
        carry = product / 10;
    }

    let total = integer.saturating_mul(scale.factor).saturating_add(carry + u128::from(inexact));
    if total > MAX_THOUSANDTHS { Err(QuantityError::TooLarge) } else { Ok(total) }
}

fn scale_of(suffix: &str) -> Option<Scale> {
    if let Some(power) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some(Scale { exponent: 0, factor: 1 << (10 * power) });
    }
    let exponent = match (suffix, DECIMAL_SUFFIXES.iter().position(|known| *known == suffix)) {
        (_, Some(power)) => 3 * signed(power),
        ("m", _) => -3,
        ("u", _) => -6,
        ("n", _) => -9,
        _ => exponent_of(suffix.strip_prefix(['e', 'E'])?)?,
    };
    Some(Scale { exponent, factor: 1 })
}

/// The schema's pattern lets a fractional exponent through, but Kubernetes' own parser refuses it.
fn exponent_of(text: &str) -> Option<i64> {
    let (negative, rest) = split_sign(text);
    let (digits, rest) = split_digits(rest);
    if digits.is_empty() || !rest.is_empty() {
        return None;
    }
    let size = digits.parse().unwrap_or(i64::MAX);
    Some(if negative { -size } else { size })
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn zeros(count: i64) -> impl Iterator<Item = u128> {
    (0..count.min(ENOUGH_ZEROS)).map(|_| 0)
}

fn signed(length: usize) -> i64 {
    i64::try_from(length).unwrap_or(i64::MAX)
}
