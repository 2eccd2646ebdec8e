//! Kubernetes resource quantities (`500m`, `1.5Gi`, `2e3`), as apimachinery reads and prints them.

use std::cmp::Ordering;
use std::fmt;

const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// Parsing rounds up to this power of ten.
const NANO: i32 = -9;
/// Digits past these only round up, so that a binary suffix still fits in 128 bits.
const MOST_DIGITS: usize = 30;
/// Far beyond any real quantity, and small enough that sums of exponents cannot overflow.
const MOST_EXPONENT: i32 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Notation {
    Decimal,
    Binary,
    Exponent,
}

/// `digits` times ten to the `exponent`. It displays in canonical form, and compares by value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantity {
    digits: i128,
    exponent: i32,
    notation: Notation,
}

impl Quantity {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (notation, power) = read_suffix(suffix).filter(|_| !text.is_empty())?;
        let whole = whole.trim_start_matches('0');
        let count = whole.len() + fraction.len();
        let mut all_digits = whole.bytes().chain(fraction.bytes()).skip_while(|digit| *digit == b'0');
        let mut digits =
            all_digits.by_ref().take(MOST_DIGITS).fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
        let (dropped, inexact) = all_digits.fold((0, false), |(n, inexact), digit| (n + 1, inexact || digit != b'0'));
        digits += i128::from(inexact);
        let mut exponent = dropped - i32::try_from(fraction.len()).ok().filter(|n| *n < MOST_EXPONENT)?;
        // apimachinery keeps short numbers as written and others in nano units, which division can tell apart.
        let is_short = if notation == Notation::Binary {
            digits = digits.checked_mul(1 << power).unwrap_or(i128::MAX / 2);
            fraction.is_empty() && whole.len().max(1) as i32 + power * 3 / 10 <= 14
        } else {
            exponent += power;
            count <= 18 && exponent >= NANO
        };
        let mut quantity = Self { digits, exponent, notation };
        if !is_short {
            quantity = quantity.in_nano_units();
        }
        if notation == Notation::Binary && quantity > Self::from(i64::MAX) {
            quantity = Self { notation, ..Self::from(i64::MAX) };
        } else if notation == Notation::Binary && quantity.digits != 0 && quantity < Self::from(1) {
            quantity.notation = Notation::Decimal;
        }
        Some(if text.starts_with('-') { quantity.negated() } else { quantity })
    }

    fn in_nano_units(self) -> Self {
        let digits = match power_of_ten(NANO - self.exponent) {
            _ if self.exponent > NANO => self.digits_at(NANO),
            Some(unit) => Some(self.digits / unit + i128::from(self.digits % unit != 0)),
            None => Some(self.digits.signum()),
        };
        digits.map_or(self, |digits| Self { digits, exponent: NANO, ..self })
    }

    /// The digits for an exponent no greater than this one's.
    fn digits_at(self, exponent: i32) -> Option<i128> {
        if self.digits == 0 { Some(0) } else { self.digits.checked_mul(power_of_ten(self.exponent - exponent)?) }
    }

    fn negated(self) -> Self {
        Self { digits: self.digits.saturating_neg(), ..self }
    }

    /// -1, 0 or 1.
    pub(crate) fn sign(self) -> i64 {
        self.digits.signum() as i64
    }

    /// The value, if it was written as a whole number and fits. As in Kubernetes, `1000m` was not.
    pub(crate) fn as_i64(self) -> Option<i64> {
        self.digits_at(0)?.try_into().ok()
    }

    pub(crate) fn as_f64(self) -> f64 {
        let unit = 10f64.powi(self.exponent.abs());
        self.digits as f64 * if self.exponent < 0 { 1.0 / unit } else { unit }
    }

    /// The sum, in this quantity's notation. `None` on overflow, as for the other operations.
    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        if self.digits == 0 {
            return Some(other);
        }
        let exponent = self.exponent.min(other.exponent);
        Some(Self { digits: self.digits_at(exponent)?.checked_add(other.digits_at(exponent)?)?, exponent, ..self })
    }

    pub(crate) fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(other.negated())
    }

    pub(crate) fn checked_mul(self, other: Self) -> Option<Self> {
        Some(Self { digits: self.digits.checked_mul(other.digits)?, exponent: self.exponent + other.exponent, ..self })
    }

    /// The quotient, cut to the finer of the two precisions.
    pub(crate) fn checked_div(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let shift = self.exponent - other.exponent - exponent;
        let dividend = self.digits.checked_mul(power_of_ten(shift.max(0))?)?;
        let divisor = other.digits.checked_mul(power_of_ten((-shift).max(0))?)?;
        Some(Self { digits: dividend.checked_div(divisor)?, exponent, ..self })
    }

    /// The remainder of two whole quantities.
    pub(crate) fn checked_rem(self, other: Self) -> Option<Self> {
        let digits = self.trimmed().digits_at(0)?.checked_rem(other.trimmed().digits_at(0)?)?;
        Some(Self { digits, exponent: 0, ..self })
    }

    /// The same value with no zero at the end of its digits.
    fn trimmed(mut self) -> Self {
        while self.digits != 0 && self.digits % 10 == 0 {
            self.digits /= 10;
            self.exponent += 1;
        }
        self
    }
}

fn power_of_ten(exponent: i32) -> Option<i128> {
    10i128.checked_pow(exponent.try_into().ok()?)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The notation, and the power of its base.
fn read_suffix(suffix: &str) -> Option<(Notation, i32)> {
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|at| at as i32);
    if let Some(at) = position(&DECIMAL_SUFFIXES) {
        return Some((Notation::Decimal, NANO + 3 * at));
    }
    if let Some(at) = position(&BINARY_SUFFIXES) {
        return Some((Notation::Binary, 10 * at));
    }
    let power: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((Notation::Exponent, power.clamp(-MOST_EXPONENT, MOST_EXPONENT)))
}

impl From<i64> for Quantity {
    fn from(number: i64) -> Self {
        Self { digits: number.into(), exponent: 0, notation: Notation::Decimal }
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        match (self.digits_at(exponent), other.digits_at(exponent)) {
            (Some(a), Some(b)) => a.cmp(&b),
            // The one that overflows is further from zero.
            (None, _) => self.digits.cmp(&0),
            (_, None) => 0.cmp(&other.digits),
        }
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Quantity {}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.digits == 0 {
            return f.write_str("0");
        }
        let trimmed = self.trimmed();
        if let (Notation::Binary, Some(whole)) = (self.notation, trimmed.digits_at(0))
            && whole.unsigned_abs() >= 1024
        {
            let steps = (whole.trailing_zeros() as usize / 10).min(BINARY_SUFFIXES.len() - 1);
            return write!(f, "{}{}", whole >> (10 * steps), BINARY_SUFFIXES[steps]);
        }
        let zeros = trimmed.exponent.rem_euclid(3);
        let exponent = trimmed.exponent - zeros;
        write!(f, "{}{}", trimmed.digits, &"00"[..zeros as usize])?;
        match usize::try_from((exponent - NANO) / 3).ok().and_then(|at| DECIMAL_SUFFIXES.get(at)) {
            Some(suffix) if self.notation != Notation::Exponent || exponent == 0 => f.write_str(suffix),
            _ => write!(f, "e{exponent}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantity(text: &str) -> Quantity {
        Quantity::parse(text).unwrap()
    }

    #[test]
    fn prints_canonical_text() {
        let cases = [
            ("1.5Gi", "1536Mi"),
            ("0.5", "500m"),
            ("1000m", "1"),
            ("12e6", "12e6"),
            ("1000Ki", "1000Ki"),
            ("0.5Ki", "512"),
            ("-1024Mi", "-1Gi"),
            ("0.0000000001", "1n"),
            ("100Ei", "9223372036854775807"),
            ("10000", "10k"),
        ];
        for (text, canonical) in cases {
            assert_eq!(quantity(text).to_string(), canonical, "{text}");
        }
    }

    #[test]
    fn refuses_other_text() {
        for text in ["", "1.1.M", "0.1mi", "1i", "3e-", "1 Gi", "1K", "one"] {
            assert!(Quantity::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn compares_and_computes_by_value() {
        assert_eq!(quantity("1Gi"), quantity("1024Mi"));
        assert!(quantity("1e999") > quantity("9E") && quantity("-1e999") < quantity("1n"));
        assert_eq!(quantity("1Gi").checked_sub(quantity("512Mi")).unwrap().to_string(), "512Mi");
        assert_eq!(quantity("250m").checked_div(quantity("4")).unwrap().to_string(), "62m");
        assert_eq!((quantity("2k").as_i64(), quantity("1000m").as_i64()), (Some(2000), None));
        assert!(quantity("1e999").checked_add(quantity("1")).is_none());
    }
}
