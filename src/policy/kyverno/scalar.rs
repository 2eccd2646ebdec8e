//! The leaves of a pattern: `?*`, `!latest`, `>=2Gi`, `1-5`, `a | b & c`.

use std::cmp::Ordering;

use crate::expr::quantity::Quantity;
use crate::expr::{duration, go};
use crate::wildcard;
use crate::yaml::{Str, Value};

#[derive(Debug)]
pub(crate) enum Scalar {
    Null,
    Bool(bool),
    Number(f64),
    /// The text as written, and its alternatives, each a list of terms that must all hold.
    Text(Str, Vec<Vec<Term>>),
}

#[derive(Debug)]
pub(crate) enum Term {
    Compare(Comparison, Operand),
    /// Whether the value must be inside, and the ends.
    Range(bool, Box<[Operand; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

/// A text with each of its readings.
#[derive(Debug)]
pub(crate) struct Operand {
    wildcard: Str,
    duration: Option<i64>,
    quantity: Option<Quantity>,
}

impl Scalar {
    /// A list or a map counts as null.
    pub fn new(pattern: &Value) -> Self {
        match pattern {
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Str(text) => {
                let terms =
                    |alternative: &str| alternative.split('&').map(|term| Term::new(term.trim_matches(' '))).collect();
                Self::Text(text.clone(), text.split('|').map(terms).collect())
            }
            other => other.as_f64().map_or(Self::Null, Self::Number),
        }
    }

    pub fn accepts(&self, value: &Value) -> bool {
        match self {
            Self::Null => {
                matches!(value, Value::Null | Value::Bool(false) | Value::Int(0)) || value.as_str() == Some("")
            }
            Self::Bool(flag) => value.as_bool() == Some(*flag),
            Self::Number(number) => value.as_f64().or_else(|| value.text().parse().ok()) == Some(*number),
            Self::Text(written, alternatives) => {
                value.as_str() == Some(written)
                    || alternatives.iter().any(|all| all.iter().all(|term| term.accepts(value)))
            }
        }
    }
}

impl Term {
    fn new(text: &str) -> Self {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let signs = [(">=", GreaterOrEqual), ("<=", LessOrEqual), (">", Greater), ("<", Less), ("!", NotEqual)];
        let signed = signs.iter().find_map(|(sign, comparison)| Some((*comparison, text.strip_prefix(sign)?)));
        match signed.filter(|_| text.len() > 1) {
            Some((comparison, rest)) => Self::Compare(comparison, Operand::new(rest)),
            None => Self::range(text).unwrap_or_else(|| Self::Compare(Equal, Operand::new(text))),
        }
    }

    /// Reads `LOW-HIGH` or `LOW!-HIGH`.
    pub fn range(text: &str) -> Option<Self> {
        let (low, high) = text.split_at(1 + text.get(1..)?.find('-')?);
        let (is_inside, low) = low.strip_suffix('!').map_or((true, low), |low| (false, low));
        let is_end = |end: &str| {
            let number =
                end.strip_prefix(['-', '+']).unwrap_or(end).trim_end_matches(|c: char| c.is_ascii_alphabetic());
            number.splitn(2, '.').all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
        };
        let ends = [low, &high[1..]];
        ends.into_iter().all(is_end).then(|| Self::Range(is_inside, Box::new(ends.map(Operand::new))))
    }

    pub fn accepts(&self, value: &Value) -> bool {
        use Comparison::{Greater, GreaterOrEqual, Less, LessOrEqual};
        match self {
            Self::Compare(comparison, operand) => operand.accepts(*comparison, value),
            Self::Range(true, ends) => ends[0].accepts(GreaterOrEqual, value) && ends[1].accepts(LessOrEqual, value),
            Self::Range(false, ends) => ends[0].accepts(Less, value) || ends[1].accepts(Greater, value),
        }
    }
}

impl Operand {
    fn new(text: &str) -> Self {
        let text = text.trim();
        Self { wildcard: text.into(), duration: duration::parse(text), quantity: Quantity::parse(text) }
    }

    /// Compares as durations if both can be, else as quantities, else by wildcard. Null is the number 0.
    fn accepts(&self, comparison: Comparison, value: &Value) -> bool {
        let text = match value {
            Value::List(_) | Value::Map(_) => return false,
            Value::Null => "0".into(),
            scalar => go::text(scalar),
        };
        let as_durations = self.duration.and_then(|own| Some(duration::parse(&text)?.cmp(&own)));
        match as_durations.or_else(|| self.quantity.and_then(|own| Some(Quantity::parse(&text)?.cmp(&own)))) {
            Some(order) => comparison.accepts(order),
            None if value.is_null() || !matches!(comparison, Comparison::Equal | Comparison::NotEqual) => false,
            None => wildcard::matches(&self.wildcard, &text) == (comparison == Comparison::Equal),
        }
    }
}
