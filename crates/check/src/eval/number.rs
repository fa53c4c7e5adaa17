//! Terraform's numbers: binary floating point with a precision that each value carries, rounded to nearest even.
//!
//! Exact decimals would not do. `1 / 3 * 3` is 1 in Terraform, and `ceil(x * 1.1)` depends on how 1.1 was rounded.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, BigUint, Sign};

/// In bits, of a number that is written in the code.
const PARSED: u64 = 512;
/// Of a number that Terraform counts or that a provider returns.
const COUNTED: u64 = 64;
/// A number beyond these powers of two and ten is left unknown, which limits the cost of one operation.
const MAX_BINARY_EXPONENT: u64 = 2048;
const MAX_DECIMAL_EXPONENT: u32 = 200;

/// An operation gives `None` if its result is infinite or beyond the limits.
#[derive(Clone, Debug)]
pub struct Number {
    /// Odd, or zero.
    mantissa: BigUint,
    exponent: i64,
    /// Zero has a sign too.
    negative: bool,
    precision: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ParseError {
    Invalid,
    /// Terraform may accept it.
    Unsupported,
}

impl From<i64> for Number {
    fn from(whole: i64) -> Self {
        Self::rounded(whole.unsigned_abs().into(), 0, whole < 0, COUNTED)
    }
}

impl Number {
    fn rounded(mut mantissa: BigUint, mut exponent: i64, negative: bool, precision: u64) -> Self {
        if let Some(excess) = mantissa.bits().checked_sub(precision).filter(|excess| *excess > 0) {
            let is_tie = mantissa.trailing_zeros() == Some(excess - 1);
            let rounds_up = mantissa.bit(excess - 1) && (!is_tie || mantissa.bit(excess));
            mantissa = (mantissa >> excess) + u8::from(rounds_up);
            exponent += excess as i64;
        }
        match mantissa.trailing_zeros() {
            Some(zeros) => Self { mantissa: mantissa >> zeros, exponent: exponent + zeros as i64, negative, precision },
            None => Self { mantissa, exponent: 0, negative, precision },
        }
    }

    fn within_limits(self) -> Option<Self> {
        (self.exponent.unsigned_abs() <= MAX_BINARY_EXPONENT).then_some(self)
    }

    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (decimal, power) = unsigned.split_once(['e', 'E', 'p', 'P']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
        let digits = format!("{whole}{fraction}");
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(&digits) || !is_digits(power.strip_prefix(['+', '-']).unwrap_or(power)) {
            return Err(if matches!(unsigned, "Inf" | "inf") { ParseError::Unsupported } else { ParseError::Invalid });
        }
        let power = power.parse::<i32>().ok().and_then(|power| power.checked_sub(fraction.len().try_into().ok()?));
        let is_small = |power: &i32| power.unsigned_abs().max(digits.len() as u32) <= MAX_DECIMAL_EXPONENT;
        let power = power.filter(|it| is_small(it) && !unsigned.contains(['p', 'P'])).ok_or(ParseError::Unsupported)?;
        let mantissa: BigUint = digits.parse().map_err(|_| ParseError::Invalid)?;
        let negative = text.starts_with('-');
        Ok(match power {
            0 => Self::rounded(mantissa, 0, negative, PARSED),
            1.. => Self::rounded(mantissa * ten_to(power.unsigned_abs()), 0, negative, PARSED),
            _ => Self::quotient(&mantissa, &ten_to(power.unsigned_abs()), 0, negative, PARSED),
        })
    }

    fn quotient(dividend: &BigUint, divisor: &BigUint, exponent: i64, negative: bool, precision: u64) -> Self {
        let shift = precision + divisor.bits() + 2;
        let scaled = dividend << shift;
        // One more bit records a remainder, so that the result is not taken for a tie.
        let mantissa = ((&scaled / divisor) << 1_u8) + u8::from(&scaled % divisor != BigUint::ZERO);
        Self::rounded(mantissa, exponent - shift as i64 - 1, negative, precision)
    }

    /// The value in units of `2^exponent`, which must not be above its own exponent.
    fn scaled(&self, exponent: i64) -> BigInt {
        let sign = if self.negative { Sign::Minus } else { Sign::Plus };
        BigInt::from_biguint(sign, &self.mantissa << (self.exponent - exponent) as u64)
    }

    fn is_zero(&self) -> bool {
        self.mantissa == BigUint::ZERO
    }

    pub fn is_whole(&self) -> bool {
        self.exponent >= 0
    }

    pub fn to_i64(&self) -> Option<i64> {
        self.is_whole().then(|| self.scaled(0).try_into().ok())?
    }

    pub fn negated(&self) -> Self {
        Self { negative: !self.negative, ..self.clone() }
    }

    pub fn abs(&self) -> Self {
        Self { negative: false, ..self.clone() }
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        self.sum(other, self.precision.max(other.precision))
    }

    fn sum(&self, other: &Self, precision: u64) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let (sign, mantissa) = (self.scaled(exponent) + other.scaled(exponent)).into_parts();
        let negative = sign == Sign::Minus || (self.negative && other.negative);
        Self::rounded(mantissa, exponent, negative, precision).within_limits()
    }

    /// The precision grows as far as the product needs.
    pub fn times(&self, other: &Self) -> Option<Self> {
        let product = self.product(other, PARSED)?;
        Some(Self { precision: product.mantissa.bits().max(self.precision).max(other.precision), ..product })
    }

    fn product(&self, other: &Self, precision: u64) -> Option<Self> {
        let (mantissa, negative) = (&self.mantissa * &other.mantissa, self.negative != other.negative);
        Self::rounded(mantissa, self.exponent + other.exponent, negative, precision).within_limits()
    }

    pub fn divided_by(&self, other: &Self) -> Option<Self> {
        let (exponent, negative) = (self.exponent - other.exponent, self.negative != other.negative);
        let precision = self.precision.max(other.precision);
        (!other.is_zero())
            .then(|| Self::quotient(&self.mantissa, &other.mantissa, exponent, negative, precision))?
            .within_limits()
    }

    pub fn remainder(&self, other: &Self) -> Option<Self> {
        if other.is_zero() {
            return Some(self.clone());
        }
        let times = self.divided_by(other)?.to_whole(false, self.precision);
        self.sum(&other.product(&times, self.precision)?.negated(), self.precision)
    }

    pub fn ceil(&self) -> Self {
        self.to_whole(!self.negative, self.precision)
    }

    pub fn floor(&self) -> Self {
        self.to_whole(self.negative, self.precision)
    }

    fn to_whole(&self, away_from_zero: bool, precision: u64) -> Self {
        let mantissa = match self.is_whole() {
            true => &self.mantissa << self.exponent as u64,
            false => (&self.mantissa >> self.exponent.unsigned_abs()) + u8::from(away_from_zero),
        };
        let negative = self.negative && mantissa != BigUint::ZERO;
        Self::rounded(mantissa, 0, negative, precision)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        self.scaled(exponent).cmp(&other.scaled(exponent))
    }

    /// With exactly this many decimal places.
    pub fn fixed(&self, places: u32) -> String {
        let scaled = (&self.mantissa * ten_to(places)) << self.exponent.max(0) as u64;
        let shift = self.exponent.min(0).unsigned_abs();
        let is_tie = scaled.trailing_zeros().is_some_and(|zeros| zeros + 1 == shift);
        let rounds_up = shift > 0 && scaled.bit(shift - 1) && (!is_tie || scaled.bit(shift));
        self.with_point(&((scaled >> shift) + u8::from(rounds_up)), places as usize)
    }

    fn with_point(&self, digits: &BigUint, places: usize) -> String {
        let digits = format!("{digits:0>width$}", width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        format!("{}{whole}{}{fraction}", if self.negative { "-" } else { "" }, if places > 0 { "." } else { "" })
    }

    /// The fewest decimal digits that identify the number at its precision, and how many of them follow the point.
    fn shortest(&self) -> (BigUint, usize) {
        // In halves of the last bit, so that the neighbours on both sides are whole too.
        let padding = self.precision + 1 - self.mantissa.bits();
        let exponent = self.exponent - padding as i64;
        let places = exponent.min(0).unsigned_abs() as u32;
        let half = BigUint::from(5_u8).pow(places) << exponent.max(0) as u64;
        let exact = (&self.mantissa << padding) * &half;
        let [low, digits, high] = [&exact - &half, exact.clone(), &exact + &half].map(|it| it.to_string().into_bytes());
        let kept = (0..digits.len()).find(|&at| low.get(at) != digits.get(at) || high.get(at) != digits.get(at));
        let at = kept.unwrap_or(digits.len() - 1);
        let unit = ten_to((digits.len() - at - 1) as u32);
        let (down, rest) = (&exact / &unit, &exact % &unit);
        let rounds_up = match (low.get(at) != digits.get(at), high.get(at) != digits.get(at)) {
            (true, true) => (&rest << 1_u8).cmp(&unit).then(down.bit(0).cmp(&true)).is_ge(),
            (_, can_round_up) => can_round_up && rest != BigUint::ZERO,
        };
        ((down + u8::from(rounds_up)) * unit, places as usize)
    }
}

fn ten_to(power: u32) -> BigUint {
    BigUint::from(10_u8).pow(power)
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_whole() && self.mantissa.bits() + self.exponent as u64 <= self.precision {
            return f.write_str(&self.with_point(&(&self.mantissa << self.exponent as u64), 0));
        }
        let (digits, places) = self.shortest();
        let text = self.with_point(&digits, places);
        f.write_str(if places > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text })
    }
}

/// Terraform compares fractions by their text.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self.is_whole(), other.is_whole()) {
            (true, true) => self.compare(other).is_eq(),
            (false, false) => self.to_string() == other.to_string(),
            _ => false,
        }
    }
}
