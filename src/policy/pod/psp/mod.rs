//! PodSecurityPolicy admission as in kube-apiserver 1.24: fill in defaults, validate, choose.

mod defaults;
mod spec;
mod validate;
mod validity;

pub(super) use self::defaults::{non_root_marks, seccomp_fields, with};
pub(crate) use self::spec::{ANY, Ids, Names, Ranges, Rule, SeLinuxOptions, Spec, listed};
pub(super) use self::validate::conflicts;
use super::profile::{DOCKER_DEFAULT, RUNTIME_DEFAULT, UNCONFINED};
use super::view::{Pod, Violation};
use crate::diagnostic::Diagnostic;
use crate::source::Location;
use crate::yaml::{Decoder, Step, Str, Value, path};

/// The last minor version that serves PodSecurityPolicies.
pub(crate) const LAST_PSP_MINOR: u32 = 24;

pub(super) const FIRST_SECCOMP_FIELD_MINOR: u32 = 19;

const SECCOMP_ANNOTATIONS: &str = "seccomp.security.alpha.kubernetes.io/";
const APPARMOR_ANNOTATIONS: &str = "apparmor.security.beta.kubernetes.io/";
const ALLOWED_PROFILES: &str = "allowedProfileNames";
const DEFAULT_PROFILE: &str = "defaultProfileName";

/// A valid PodSecurityPolicy or template.
#[derive(Debug)]
pub(crate) struct Psp {
    pub name: Str,
    /// Where it is written. A built-in template has no place.
    pub location: Option<Location>,
    pub spec: Spec,
    pub seccomp: Profiles,
    pub apparmor: Profiles,
}

/// What a policy's annotations say of seccomp or AppArmor profiles.
#[derive(Debug)]
pub(crate) struct Profiles {
    /// The profiles that pods may have, unless they may have any. The empty name stands for having none.
    pub allowed: Option<Names>,
    pub default: Option<Str>,
}

impl Profiles {
    fn read(annotations: &Value, prefix: &str) -> Self {
        let annotation = |name: &str| annotations[&*[prefix, name].concat()].as_str();
        Self {
            allowed: annotation(ALLOWED_PROFILES).map(|list| Names(list.split(',').map(Str::from).collect())),
            default: annotation(DEFAULT_PROFILE).filter(|name| !name.is_empty()).map(Str::from),
        }
    }

    fn seccomp(annotations: &Value) -> Self {
        let Self { allowed, default } = Self::read(annotations, SECCOMP_ANNOTATIONS);
        let mut allowed = allowed.unwrap_or_else(|| Names(vec![Str::default()]));
        allowed.0.iter_mut().filter(|name| *name == DOCKER_DEFAULT).for_each(|name| *name = RUNTIME_DEFAULT.into());
        Self { allowed: Some(allowed).filter(|names| !names.has(ANY)), default }
    }

    fn apparmor(annotations: &Value) -> Self {
        let mut profiles = Self::read(annotations, APPARMOR_ANNOTATIONS);
        // Any list, even an empty one, demands a profile.
        profiles.allowed.iter_mut().for_each(|names| names.0.retain(|name| !name.is_empty()));
        profiles
    }

    /// Whether a pod must name a profile: the list says so, or else the pod would lose the default's protection.
    pub fn is_required(&self) -> bool {
        self.allowed.as_ref().is_some_and(|names| !names.has(""))
            || self.default.as_ref().is_some_and(|name| name != UNCONFINED || self.allowed.is_some())
    }

    pub fn allows(&self, name: &str) -> bool {
        self.allowed.as_ref().is_none_or(|names| names.has(name))
    }
}

/// What the verdict on a pod depends on, apart from the pod.
#[derive(Clone, Copy)]
pub(super) struct Server {
    /// The Kubernetes minor version, which decides whether profiles have fields.
    pub minor: u32,
    /// Whether PSP admission runs. It fills in defaults itself, and seccomp annotations count.
    pub has_psp: bool,
    /// Whether ServiceAccount admission adds its projected token volume to the pod.
    pub adds_token: bool,
}

impl Server {
    fn has_seccomp_fields(self) -> bool {
        self.minor >= FIRST_SECCOMP_FIELD_MINOR
    }

    fn has_apparmor_fields(self) -> bool {
        self.minor >= 30
    }
}

/// The answer of one policy.
pub(super) struct Trial {
    /// The policy's place among those tried.
    pub index: usize,
    /// The pod with the policy's defaults, if they change it.
    pub defaulted: Option<Value>,
    pub violations: Vec<Violation>,
}

impl Psp {
    /// Reads the `spec` and annotations of a PodSecurityPolicy or template.
    ///
    /// # Errors
    /// Everything that the API server would refuse it for.
    pub fn compile(object: &Value, locate: &dyn Fn(&[Step]) -> Option<Location>) -> Result<Self, Vec<Diagnostic>> {
        let in_spec = |path: &[Step]| locate(&path!["spec"].join(path));
        let decoder = Decoder { code: "invalid-psp", locate: &in_spec, spelling: &|_| None };
        let spec = decoder.decode::<Spec>(&object["spec"]);
        let name = object["metadata"]["name"].text();
        let problems = validity::problems(object, spec.as_ref().ok()).into_iter().map(|(problem, remedy)| {
            let message = format!("`{name}` is not a valid policy: {}", problem.message);
            Diagnostic::error("invalid-psp", message).at(locate(&problem.path)).help(remedy)
        });
        let (annotations, problems) = (&object["metadata"]["annotations"], problems.collect::<Vec<_>>());
        match spec {
            Ok(spec) if problems.is_empty() => Ok(Self {
                name: name.into(),
                location: locate(&path!["metadata", "name"]),
                spec,
                seccomp: Profiles::seccomp(annotations),
                apparmor: Profiles::apparmor(annotations),
            }),
            other => Err(other.err().into_iter().flatten().chain(problems).collect()),
        }
    }

    /// The field whose rule lacks its ranges or options. The API server stores such a policy but cannot use it.
    pub fn incomplete_rule(&self) -> Option<&'static str> {
        let spec = &self.spec;
        let ids = spec.id_rules().into_iter().find(|(_, ids)| ids.is_ranged() && ids.ranges.0.is_empty());
        let selinux = spec.se_linux.rule == Rule::MustRunAs && spec.required_selinux().is_none();
        ids.map(|(field, _)| field).or(selinux.then_some("seLinux"))
    }

    fn try_on(&self, index: usize, pod: &Value, server: Server) -> Trial {
        let defaults = self.defaults(Pod::new(pod), server);
        let defaulted = (!defaults.is_empty()).then(|| with(pod, &defaults));
        let violations = self.violations(Pod::new(defaulted.as_ref().unwrap_or(pod)), server);
        Trial { index, defaulted, violations }
    }
}

/// Of `policies`, sorted by name: the first that admits `pod` unchanged, or else the first that admits it at all.
///
/// # Errors
/// The answer of each policy, if all refuse.
pub(super) fn choose<'a>(
    policies: impl IntoIterator<Item = &'a Psp>,
    pod: &Value,
    server: Server,
) -> Result<Trial, Vec<Trial>> {
    let always_changed = defaults::copies_seccomp_field(Pod::new(pod), server);
    let (mut admitted, mut refusals) = (None, Vec::new());
    for trial in policies.into_iter().enumerate().map(|(index, psp)| psp.try_on(index, pod, server)) {
        if !trial.violations.is_empty() {
            refusals.push(trial);
        } else if trial.defaulted.is_none() || always_changed {
            return Ok(trial);
        } else {
            admitted.get_or_insert(trial);
        }
    }
    admitted.ok_or(refusals)
}
