//! The configuration of the API server's PodSecurity plugin, as a Rancher admission template gives it.

use serde::Deserialize;
use serde_json::json;

use super::standards::{Standard, parse_version};
use crate::diagnostic::Diagnostic;
use crate::resource::names::{is_dns_label, is_dns_subdomain};
use crate::source::Location;
use crate::yaml::{Decoder, Map, Step, Str, Value, path};

/// What the API server does about a pod below a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Enforce,
    Audit,
    Warn,
}

impl Mode {
    pub(super) const ALL: [Self; 3] = [Self::Enforce, Self::Audit, Self::Warn];

    /// The keys of its level and version among the defaults.
    fn keys(self) -> [&'static str; 2] {
        [["enforce", "enforce-version"], ["audit", "audit-version"], ["warn", "warn-version"]][self as usize]
    }

    /// The Namespace labels of its level and version.
    pub fn labels(self) -> [String; 2] {
        self.keys().map(|key| format!("pod-security.kubernetes.io/{key}"))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Defaults {
    enforce: Str,
    enforce_version: Str,
    audit: Str,
    audit_version: Str,
    warn: Str,
    warn_version: Str,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Exemptions {
    pub usernames: Vec<Str>,
    pub runtime_classes: Vec<Str>,
    pub namespaces: Vec<Str>,
}

impl Exemptions {
    fn lists(&self) -> [(&'static str, &[Str]); 3] {
        [("usernames", &self.usernames), ("runtimeClasses", &self.runtime_classes), ("namespaces", &self.namespaces)]
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    defaults: Defaults,
    exemptions: Exemptions,
}

/// The levels of namespaces that have no label, and the pods that are never judged.
#[derive(Debug)]
pub(crate) struct AdmissionConfig {
    pub(super) location: Option<Location>,
    /// By [`Mode`].
    defaults: [Standard; 3],
    pub(super) exemptions: Exemptions,
}

impl AdmissionConfig {
    /// Reads a PodSecurityAdmissionConfigurationTemplate.
    ///
    /// # Errors
    /// Everything that would keep the API server from starting.
    pub fn compile(template: &Value, locate: &dyn Fn(&[Step]) -> Option<Location>) -> Result<Self, Vec<Diagnostic>> {
        let locate = |path: &[Step]| locate(&path!["configuration"].join(path));
        let decoder = Decoder { code: "invalid-pod-security", locate: &locate, spelling: &|_| None };
        let written = &template["configuration"];
        let Configuration { defaults, exemptions } =
            if written.is_null() { Configuration::default() } else { decoder.decode(written)? };
        let mut problems = Vec::new();
        let mut refuse = |path: &[Step], message: String| {
            problems
                .push(Diagnostic::error("invalid-pod-security", message).at(locate(path)).help("correct the value"));
        };
        let texts = [
            (defaults.enforce, defaults.enforce_version),
            (defaults.audit, defaults.audit_version),
            (defaults.warn, defaults.warn_version),
        ];
        let defaults = Mode::ALL.map(|mode| {
            let (level, version) = &texts[mode as usize];
            let given = [level, version].map(|text| Some(text.as_str()).filter(|text| !text.is_empty()));
            Standard::default()
                .overridden(given, |part, message| refuse(&path!["defaults", mode.keys()[part]], message))
        });
        let checks: [fn(&str) -> bool; 3] = [|name| !name.is_empty(), is_dns_subdomain, is_dns_label];
        for ((list, names), is_valid) in exemptions.lists().into_iter().zip(checks) {
            let mut seen = foldhash::HashSet::default();
            for (index, name) in names.iter().enumerate().filter(|(_, name)| !is_valid(name) || !seen.insert(*name)) {
                refuse(
                    &path!["exemptions", list, index],
                    format!("{name:?} is repeated or not valid among exempt {list}"),
                );
            }
        }
        if problems.is_empty() {
            Ok(Self { location: locate(&path!["defaults"]), defaults, exemptions })
        } else {
            Err(problems)
        }
    }

    pub fn default_for(&self, mode: Mode) -> Standard {
        self.defaults[mode as usize]
    }

    pub fn exempts(&self, namespace: &str) -> bool {
        self.exemptions.namespaces.iter().any(|exempt| exempt == namespace)
    }

    /// What `--admission-control-config-file` takes on a server of this minor version.
    pub fn file(&self, minor: Option<u32>) -> Value {
        let entries = |mode: Mode| {
            let standard = self.default_for(mode);
            mode.keys().into_iter().zip([standard.level.to_string(), standard.version()])
        };
        let defaults = Value::Map(Mode::ALL.into_iter().flat_map(entries).collect());
        let exemptions =
            Value::Map(Map::from_iter(self.exemptions.lists().map(|(list, names)| (list, Value::of(&names)))));
        let version = if minor.is_some_and(|minor| minor < 25) { "v1beta1" } else { "v1" };
        let configuration = json!({
            "apiVersion": format!("pod-security.admission.config.k8s.io/{version}"),
            "kind": "PodSecurityConfiguration",
            "defaults": defaults,
            "exemptions": exemptions,
        });
        let plugins = json!([{"name": "PodSecurity", "configuration": configuration}]);
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins}).into()
    }
}

impl Standard {
    /// This standard with the level and version that are given. `refuse` hears of a bad one, and which of the two it is.
    pub(super) fn overridden(self, [level, version]: [Option<&str>; 2], mut refuse: impl FnMut(usize, String)) -> Self {
        let level = level.and_then(|text| text.parse().map_err(|message| refuse(0, message)).ok());
        let minor = version.and_then(|text| parse_version(text).map_err(|message| refuse(1, message)).ok());
        Self { level: level.unwrap_or(self.level), minor: minor.unwrap_or(self.minor) }
    }
}
