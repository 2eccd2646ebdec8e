//! The Pod Security Standards, by level and version, as kubernetes/pod-security-admission defines them up to 1.37.

mod baseline;
mod restricted;

use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::baseline::{DEFAULT_CAPABILITIES, SELINUX_TYPES, safe_sysctls};
pub(crate) use self::restricted::{RESTRICTED_CAPABILITY, RESTRICTED_VOLUMES};
use super::view::{Pod, Scope, Violation, as_text};
use crate::yaml::{Path, Str, Value};

/// The first minor version that runs Pod Security admission by default.
pub(crate) const FIRST_ADMISSION_MINOR: u32 = 23;

/// A Pod Security level. A later one admits less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    /// Admits every pod.
    #[default]
    Privileged,
    /// Refuses known ways to escalate privilege.
    Baseline,
    /// Also demands hardening.
    Restricted,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Privileged, Self::Baseline, Self::Restricted];

    pub fn name(self) -> &'static str {
        match self {
            Self::Privileged => "privileged",
            Self::Baseline => "baseline",
            Self::Restricted => "restricted",
        }
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let level = Self::ALL.into_iter().find(|level| level.name() == text);
        level.ok_or_else(|| format!("`{text}` is not a Pod Security level: use privileged, baseline or restricted"))
    }
}

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A level as one minor version of Kubernetes defined it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Standard {
    pub level: Level,
    /// `None` is `latest`.
    pub minor: Option<u32>,
}

/// Reads `latest` or `v1.MINOR`, the only forms that the API server takes.
pub(super) fn parse_version(text: &str) -> Result<Option<u32>, String> {
    if text == "latest" {
        return Ok(None);
    }
    let minor = text.strip_prefix("v1.").and_then(|digits| digits.parse::<u32>().ok());
    let exact = minor.filter(|minor| format!("v1.{minor}") == text);
    exact.map(Some).ok_or_else(|| format!("`{text}` is not a Pod Security version: use latest or one like v1.30"))
}

/// `LEVEL[:VERSION]`, where the version may leave out its `v`.
impl FromStr for Standard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (level, version) = text.split_once(':').unwrap_or((text, "latest"));
        let prefix = if version.starts_with("1.") { "v" } else { "" };
        Ok(Self { level: level.parse()?, minor: parse_version(&[prefix, version].concat())? })
    }
}

impl Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.level, self.version())
    }
}

/// One concept that a level restricts.
pub(super) struct Control {
    /// Its name in the standards.
    pub name: &'static str,
    /// The minor version that brought it in.
    since: u32,
    check: fn(&mut Audit),
}

const fn control(name: &'static str, since: u32, check: fn(&mut Audit)) -> Control {
    Control { name, since, check }
}

/// The names of all controls.
pub(super) fn control_names() -> impl Iterator<Item = &'static str> {
    baseline::CONTROLS.iter().chain(restricted::CONTROLS).map(|control| control.name)
}

/// A violation, with what an exclusion selects it by.
pub(super) struct Breach<'a> {
    pub control: &'static str,
    /// The image of the container at fault, if it is not the pod itself.
    pub image: Option<&'a str>,
    /// The values at fault, as text.
    pub values: Vec<Str>,
    pub violation: Violation,
}

/// One pod under examination.
struct Audit<'a> {
    pod: Pod<'a>,
    minor: u32,
    control: &'static str,
    breaches: Vec<Breach<'a>>,
}

impl<'a> Audit<'a> {
    /// Whether an allowance that came with version `since` applies.
    fn allows_from(&self, since: u32) -> bool {
        self.minor >= since
    }

    fn has_user_namespace_waiver(&self) -> bool {
        self.allows_from(35) && self.pod.spec["hostUsers"] == Value::Bool(false)
    }

    fn report(&mut self, scope: Scope<'a>, path: Path, found: &Value, problem: impl Display) {
        let values = match found {
            Value::Null => Vec::new(),
            Value::List(items) => items.iter().map(as_text).collect(),
            single => vec![as_text(single)],
        };
        let image = (!scope.is_pod()).then(|| scope.value["image"].text());
        self.breaches.push(Breach { control: self.control, image, values, violation: Violation::new(path, problem) });
    }

    /// Reports the security field `field`, written with dots, in each of `scopes` where it is bad.
    fn forbid(
        &mut self,
        scopes: impl Iterator<Item = Scope<'a>>,
        field: &str,
        is_bad: impl Fn(&Value) -> bool,
        problem: &str,
    ) {
        for scope in scopes {
            let value = field.split('.').fold(scope.security, |value, key| &value[key]);
            if is_bad(value) {
                self.report(scope, scope.security_path(field), value, problem);
            }
        }
    }

    /// Reports the capabilities that containers add beyond `allowed`.
    fn limit_capabilities(&mut self, allowed: &[&str]) {
        for container in self.pod.containers() {
            let extra: Vec<_> = container.capabilities("add").filter(|name| !allowed.contains(name)).collect();
            if !extra.is_empty() {
                let (problem, found) =
                    (format!("must not hold {}", extra.join(", ")), extra.into_iter().map(Value::from));
                self.report(container, container.security_path("capabilities.add"), &found.collect(), problem);
            }
        }
    }
}

impl Standard {
    pub(super) fn version(self) -> String {
        self.minor.map_or_else(|| "latest".into(), |minor| format!("v1.{minor}"))
    }

    /// A server treats a version newer than itself as its own.
    pub(super) fn on_server(self, server: Option<u32>) -> Self {
        Self { minor: self.minor.into_iter().chain(server).min(), ..self }
    }

    /// Every breach of the controls that version `controls_of` has, which is mostly the standard's own.
    pub(super) fn breaches(self, pod: Pod<'_>, controls_of: Option<u32>) -> Vec<Breach<'_>> {
        let mut audit = Audit { pod, minor: self.minor.unwrap_or(u32::MAX), control: "", breaches: Vec::new() };
        let levels = [(Level::Baseline, baseline::CONTROLS), (Level::Restricted, restricted::CONTROLS)];
        let controls = levels.into_iter().filter(|(level, _)| *level <= self.level).flat_map(|(_, controls)| controls);
        for control in controls.filter(|control| controls_of.is_none_or(|minor| control.since <= minor)) {
            audit.control = control.name;
            (control.check)(&mut audit);
        }
        audit.breaches
    }

    /// What Pod Security admission holds against `pod`.
    pub(super) fn violations(self, pod: Pod) -> Vec<Violation> {
        distinct(self.breaches(pod, self.minor))
    }
}

/// One violation a field. Where both levels restrict a field, the stricter one speaks.
pub(super) fn distinct(breaches: Vec<Breach>) -> Vec<Violation> {
    let by_field = breaches.into_iter().map(|breach| (breach.violation.path.clone(), breach.violation));
    by_field.collect::<indexmap::IndexMap<_, _, foldhash::fast::FixedState>>().into_values().collect()
}
