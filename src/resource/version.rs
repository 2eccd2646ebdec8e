//! Kubernetes versions. Only major and minor count, so `v1.25.0-rc.1` is 1.25.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct KubeVersion {
    /// The minor of 1.x.
    pub minor: u32,
}

impl FromStr for KubeVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rest = text.trim().trim_start_matches(['v', 'V']).strip_prefix("1.");
        let minor = rest.and_then(|rest| rest.split(['.', '-', '+']).next()?.parse().ok());
        minor.map(|minor| Self { minor }).ok_or_else(|| format!("`{text}` is not a Kubernetes version such as 1.34"))
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}
