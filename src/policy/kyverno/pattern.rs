//! Validation patterns, compiled into the order in which Kyverno tries their keys.

use super::anchor::{self, Anchor};
use super::scalar::Scalar;
use crate::expr::jmespath::{self, Meter};
use crate::wildcard;
use crate::yaml::{Map, Path, Step, Str, Value};

#[derive(Debug)]
pub(crate) enum Pattern {
    Scalar(Scalar),
    List(Vec<Pattern>),
    /// The keys that are tried first, which are anchors, and the others.
    Map(Vec<Field>, Vec<Field>),
}

#[derive(Debug)]
pub(crate) struct Field {
    anchor: Option<Anchor>,
    key: Str,
    /// Keys of labels and annotations may be wildcards.
    is_wildcard: bool,
    pattern: Pattern,
}

/// Why a value does not fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Miss {
    /// A conditional or global anchor did not hold, so the pattern does not apply.
    Skipped,
    /// A skip straight from its anchor, which ends the first list of anchors that it reaches.
    Halted,
    Differs,
    /// A key that was only asked to be there is not. Kyverno names its parent.
    Absent,
    Forbidden,
    /// It differs, and some anchor's key was nowhere to be found. Kyverno calls that an error.
    Unsettled,
}

#[derive(Debug)]
pub(crate) struct Mismatch {
    pub miss: Miss,
    /// From the inside out.
    steps: Vec<Step>,
}

impl Mismatch {
    pub fn path(&self) -> Path {
        self.steps.iter().rev().cloned().collect()
    }

    fn within(mut self, step: impl Into<Step>) -> Self {
        if !matches!(self.miss, Miss::Skipped | Miss::Halted) {
            self.steps.push(step.into());
        }
        self
    }
}

type Fit = Result<(), Mismatch>;

fn miss(miss: Miss) -> Fit {
    Err(Mismatch { miss, steps: Vec::new() })
}

impl Pattern {
    pub fn new(pattern: &Value) -> Self {
        Self::under(["", ""], pattern)
    }

    /// `keys` are the two above `pattern`.
    fn under(keys: [&str; 2], pattern: &Value) -> Self {
        let map = match pattern {
            Value::List(items) => return Self::List(items.iter().map(Self::new).collect()),
            Value::Map(map) => map,
            scalar => return Self::Scalar(Scalar::new(scalar)),
        };
        let mut entries: Vec<_> = map.iter().collect();
        entries.sort_by_key(|(key, _)| *key);
        let (mut anchors, mut urgent, mut plain) = (Vec::new(), Vec::new(), Vec::new());
        for (written, value) in entries {
            let (anchor, key) = match anchor::split(written) {
                (Some(Anchor::AddIfAbsent), _) => (None, written.as_str()),
                parts => parts,
            };
            let is_wildcard = matches!(keys, ["metadata", "labels" | "annotations"]) && key.contains(['*', '?']);
            let field = Field { anchor, key: key.into(), is_wildcard, pattern: Self::under([keys[1], key], value) };
            match anchor {
                None if !field.pattern.has_anchors() => plain.push(field),
                None | Some(Anchor::Global) => urgent.push(field),
                Some(_) => anchors.push(field),
            }
        }
        Self::Map(anchors, urgent.into_iter().rev().chain(plain).collect())
    }

    fn has_anchors(&self) -> bool {
        match self {
            Self::Scalar(_) => false,
            Self::List(items) => items.iter().any(Self::has_anchors),
            Self::Map(anchors, others) => {
                !anchors.is_empty()
                    || others.first().is_some_and(|first| first.anchor.is_some() || first.pattern.has_anchors())
            }
        }
    }

    /// How `value` fits. Each part of it that is looked at costs a step.
    pub fn check(&self, value: &Value, meter: &Meter) -> jmespath::Result<Fit> {
        let mut matcher = Matcher::default();
        let fit = matcher.value(self, value);
        meter.charge(matcher.steps)?;
        Ok(fit.map_err(|mut mismatch| {
            if matches!(mismatch.miss, Miss::Differs | Miss::Absent) && matcher.sought.iter().any(|(_, found)| !found) {
                mismatch.miss = Miss::Unsettled;
            } else if mismatch.miss == Miss::Halted {
                mismatch.miss = Miss::Skipped;
            }
            mismatch
        }))
    }
}

#[derive(Default)]
struct Matcher<'a> {
    /// The conditional and existence anchors that were met with, and whether their key was ever there.
    sought: Vec<(&'a Field, bool)>,
    steps: usize,
}

impl<'a> Matcher<'a> {
    fn value(&mut self, pattern: &'a Pattern, value: &Value) -> Fit {
        self.steps += 1 + value.items().len();
        match (pattern, value) {
            (Pattern::Scalar(scalar), Value::List(items)) => match items.iter().all(|item| scalar.accepts(item)) {
                true => Ok(()),
                false => miss(Miss::Differs),
            },
            (Pattern::Scalar(scalar), _) if scalar.accepts(value) => Ok(()),
            (Pattern::Map(anchors, others), Value::Map(map)) => self.map(anchors, others, map),
            (Pattern::List(patterns), Value::List(items)) => match patterns.first() {
                Some(first @ Pattern::Scalar(_)) => self.value(first, value),
                Some(first @ Pattern::Map(..)) => self.items(std::iter::repeat(first), items),
                Some(Pattern::List(_)) if items.len() >= patterns.len() => self.items(patterns.iter(), items),
                _ => miss(Miss::Differs),
            },
            _ => miss(Miss::Differs),
        }
    }

    fn items(&mut self, patterns: impl Iterator<Item = &'a Pattern>, items: &[Value]) -> Fit {
        let mut tally = Tally::default();
        for (at, (pattern, item)) in patterns.zip(items).enumerate() {
            tally.add(self.value(pattern, item).map_err(|found| found.within(at)))?;
        }
        tally.finish()
    }

    fn map(&mut self, anchors: &'a [Field], others: &'a [Field], map: &Map) -> Fit {
        for field in anchors.iter().filter(|field| matches!(field.anchor, Some(Anchor::Condition | Anchor::Existence)))
        {
            let is_there = map.contains_key(&field.key) || field.wildcard_entries(map).next().is_some();
            match self.sought.iter_mut().find(|(known, _)| known.anchor == field.anchor && known.key == field.key) {
                Some((_, found)) => *found |= is_there,
                None => self.sought.push((field, is_there)),
            }
        }
        let mut tally = Tally::default();
        for field in anchors {
            match self.field(field, map) {
                Err(found) if found.miss == Miss::Halted => return miss(Miss::Skipped),
                fit => tally.add(fit)?,
            }
        }
        tally.finish()?;
        others.iter().try_for_each(|field| self.field(field, map))
    }

    /// Kyverno picks one of the keys that fit a wildcard by chance, so here each must do.
    fn field(&mut self, field: &'a Field, map: &Map) -> Fit {
        let mut entries = field.wildcard_entries(map).peekable();
        if entries.peek().is_none() {
            return self.entry(field, map.get(&field.key)).map_err(|found| found.within(&field.key));
        }
        entries.try_for_each(|(key, value)| self.entry(field, Some(value)).map_err(|found| found.within(key)))
    }

    fn entry(&mut self, field: &'a Field, value: Option<&Value>) -> Fit {
        match (field.anchor, value) {
            (Some(Anchor::Condition), None) => miss(Miss::Halted),
            (Some(_), None) => Ok(()),
            (Some(Anchor::Condition | Anchor::Global), Some(value)) => {
                self.value(&field.pattern, value).or_else(|_| miss(Miss::Halted))
            }
            (Some(Anchor::Negation), Some(_)) => miss(Miss::Forbidden),
            (Some(Anchor::Existence), Some(value)) => self.exists(&field.pattern, value),
            (None, _) if matches!(&field.pattern, Pattern::Scalar(Scalar::Text(text, _)) if text == "*") => {
                if value.is_none_or(Value::is_null) { miss(Miss::Absent) } else { Ok(()) }
            }
            (_, value) => self.value(&field.pattern, value.unwrap_or(&Value::Null)),
        }
    }

    fn exists(&mut self, pattern: &'a Pattern, value: &Value) -> Fit {
        let (Pattern::List(wanted), Value::List(items)) = (pattern, value) else { return miss(Miss::Differs) };
        let is_met =
            |wanted| matches!(wanted, &Pattern::Map(..)) && items.iter().any(|item| self.value(wanted, item).is_ok());
        if wanted.iter().all(is_met) { Ok(()) } else { miss(Miss::Differs) }
    }
}

impl Field {
    fn wildcard_entries<'m>(&self, map: &'m Map) -> impl Iterator<Item = (&'m Str, &'m Value)> {
        map.iter().take_while(|_| self.is_wildcard).filter(|(key, _)| wildcard::matches(&self.key, key))
    }
}

/// Siblings skip together only if none of them passes.
#[derive(Default)]
struct Tally {
    has_skip: bool,
    has_pass: bool,
}

impl Tally {
    fn add(&mut self, fit: Fit) -> Fit {
        match fit {
            Ok(()) => self.has_pass = true,
            Err(found) if matches!(found.miss, Miss::Skipped | Miss::Halted) => self.has_skip = true,
            failure => return failure,
        }
        Ok(())
    }

    fn finish(self) -> Fit {
        if self.has_skip && !self.has_pass { miss(Miss::Skipped) } else { Ok(()) }
    }
}
