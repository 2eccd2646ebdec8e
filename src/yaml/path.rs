//! The address of a value inside a tree.

use std::fmt;
use std::ops::Deref;

use super::Str;

/// One step down a tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// Into a mapping.
    Key(Str),
    /// Into a list.
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl From<&Str> for Step {
    fn from(key: &Str) -> Self {
        Self::Key(key.clone())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// Steps from the root of a tree. It displays as `spec.containers[0].image`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(Vec<Step>);

/// A [`Path`] from keys and indices: `path!["webhooks", 0, "name"]`.
macro_rules! path_of {
    ($($step:expr),* $(,)?) => {
        $crate::yaml::Path::from_iter([$($crate::yaml::Step::from($step)),*])
    };
}
pub(crate) use path_of as path;

impl Path {
    /// Adds a step.
    pub fn push(&mut self, step: impl Into<Step>) {
        self.0.push(step.into());
    }

    /// Takes back the last step.
    pub fn pop(&mut self) {
        self.0.pop();
    }

    /// This path and one more step.
    pub fn child(&self, step: impl Into<Step>) -> Self {
        self.join(&[step.into()])
    }

    /// This path, then `rest`.
    pub fn join(&self, rest: &[Step]) -> Self {
        Self([&self.0, rest].concat())
    }

    /// The RFC 6901 pointer.
    pub fn to_pointer(&self) -> String {
        let segment = |step: &Step| match step {
            Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Step::Index(index) => format!("/{index}"),
        };
        self.0.iter().map(segment).collect()
    }
}

impl Deref for Path {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.0
    }
}

impl From<&[Step]> for Path {
    fn from(steps: &[Step]) -> Self {
        Self(steps.to_vec())
    }
}

impl<S: Into<Step>> FromIterator<S> for Path {
    fn from_iter<I: IntoIterator<Item = S>>(steps: I) -> Self {
        Self(steps.into_iter().map(Into::into).collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(key) if key.is_empty() || key.contains(['.', '/', ' ']) => write!(f, "[{key:?}]")?,
                Step::Key(key) => write!(f, "{}{key}", if at == 0 { "" } else { "." })?,
            }
        }
        Ok(())
    }
}
