//! Why an object was changed, added or removed.

use std::fmt;
use std::sync::Arc;

use crate::source::Location;

/// The rule, annotation or flag behind a change. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Cause(Arc<(String, Option<Location>, bool)>);

impl Cause {
    /// `what` is a noun phrase: "label rule 2", "`--label env=prod`".
    pub(crate) fn new(what: impl Into<String>, location: impl Into<Option<Location>>) -> Self {
        Self(Arc::new((what.into(), location.into(), false)))
    }

    /// The same cause, of a change that puts something of a Secret's values where no mask can find it.
    pub(crate) fn copying_secret(&self) -> Self {
        Self(Arc::new((self.what().into(), self.location(), true)))
    }

    pub(crate) fn copies_secret(&self) -> bool {
        self.0.2
    }

    /// What made the change.
    pub fn what(&self) -> &str {
        &self.0.0
    }

    /// Where it is written. A flag has no place.
    pub fn location(&self) -> Option<Location> {
        self.0.1.clone()
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.1 {
            Some(location) => write!(f, "{} at {}:{}", self.what(), location.file(), location.line()),
            None => f.write_str(self.what()),
        }
    }
}
