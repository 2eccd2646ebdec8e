//! Predicts Pod Security admission from Namespace labels, the API server's defaults and `--pod-security`.

use std::sync::Arc;

use foldhash::HashMap;

use super::standards::FIRST_ADMISSION_MINOR;
use super::view::Pod;
use super::{AdmissionConfig, Candidate, Judge, Level, Mode, Setup, Standard, rule_of};
use crate::diagnostic::Diagnostic;
use crate::policy::{About, Action, Cluster, Delivery, Rule, Verdict};
use crate::resource::Resource;
use crate::source::Location;
use crate::yaml::{Str, path};

/// One standard that pods are held to.
struct Demand {
    /// As the target knows it.
    standard: Standard,
    action: Action,
    rule: Arc<Rule>,
    lead: String,
}

impl Demand {
    fn new(
        written: Standard,
        server: Option<u32>,
        action: Action,
        delivery: Delivery,
        location: Option<Location>,
    ) -> Self {
        let about = About { kind: "PodSecurity".into(), name: "PodSecurity".into(), delivery, ..About::default() };
        let (rule, lead) = (rule_of(about, &written.to_string(), location), format!("the pod violates \"{written}\""));
        Self { standard: written.on_server(server), action, rule, lead }
    }

    fn verdict(&self, candidate: &Candidate) -> Verdict {
        candidate.verdict(&self.rule, self.action, &self.lead, &self.standard.violations(Pod::new(candidate.pod)))
    }
}

pub(super) struct Levels {
    flag: Option<Demand>,
    config: Option<Arc<AdmissionConfig>>,
    by_namespace: HashMap<Str, Vec<Demand>>,
    /// For namespaces that the input does not have.
    elsewhere: Vec<Demand>,
}

/// What a namespace's labels and the defaults demand, each standard once and with its strongest action.
fn demands(
    namespace: Option<&Resource>,
    config: Option<&AdmissionConfig>,
    server: Option<u32>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Demand> {
    let mut found: Vec<Demand> = Vec::new();
    for mode in Mode::ALL {
        let keys = mode.labels();
        let labels = keys.each_ref().map(|key| Some(namespace?.labels().get(key)?.text()));
        let locate = |part: usize| namespace?.locate(&path!["metadata", "labels", &*keys[part]]);
        let default = config.map_or_else(Standard::default, |config| config.default_for(mode));
        let standard = default.overridden(labels, |part, message| {
            let help = "correct the label: the API server refuses the Namespace";
            diagnostics.push(Diagnostic::error("invalid-pod-security", message).at(locate(part)).help(help));
        });
        if standard.level != Level::Privileged && found.iter().all(|known| known.standard != standard.on_server(server))
        {
            // A Namespace that the input lacks may have a label that lifts the default.
            let action = if mode == Mode::Enforce && namespace.is_some() { Action::Enforce } else { Action::Audit };
            let location =
                if labels[0].is_some() { locate(0) } else { config.and_then(|config| config.location.clone()) };
            found.push(Demand::new(standard, server, action, Delivery::Deployed, location));
        }
    }
    found
}

impl Levels {
    pub fn new(setup: &Setup, cluster: &Cluster, diagnostics: &mut Vec<Diagnostic>) -> Option<Self> {
        let (server, config) = (cluster.version.map(|version| version.minor), setup.admission.as_deref());
        // A version named on the command line is meant, whatever the target.
        let given =
            |level: Standard| Demand::new(level, level.minor.or(server), Action::Enforce, Delivery::Given, None);
        let is_served = server.is_none_or(|minor| minor >= FIRST_ADMISSION_MINOR);
        let is_labelled =
            |namespace: &Resource| namespace.labels().entries().any(|(key, _)| key.starts_with("pod-security."));
        let namespaces = cluster.manifests.of_kind("", "Namespace").map(|(_, namespace)| namespace);
        let namespaces = namespaces.filter(|namespace| is_served && (config.is_some() || is_labelled(namespace)));
        let levels = Self {
            flag: setup.level.map(given),
            config: setup.admission.clone(),
            by_namespace: namespaces
                .map(|it| (it.name().into(), demands(Some(it), config, server, diagnostics)))
                .collect(),
            elsewhere: demands(None, config, server, diagnostics),
        };
        let mut all = levels.by_namespace.values().flatten().chain(&levels.elsewhere).chain(&levels.flag);
        all.next().is_some().then_some(levels)
    }

    fn is_exempt(&self, candidate: &Candidate) -> bool {
        let Some(config) = &self.config else { return false };
        let holds = |names: &[Str], name: &str| names.iter().any(|listed| listed == name);
        config.exempts(&candidate.request.namespace)
            || holds(&config.exemptions.runtime_classes, candidate.pod["spec"]["runtimeClassName"].text())
            || candidate.creator().is_some_and(|user| holds(&config.exemptions.usernames, user["username"].text()))
    }
}

impl Judge for Levels {
    fn judge(&self, candidate: &Candidate, verdicts: &mut Vec<Verdict>) {
        verdicts.extend(self.flag.iter().map(|flag| flag.verdict(candidate)));
        let demands = self.by_namespace.get(&candidate.request.namespace).unwrap_or(&self.elsewhere);
        let is_exempt = self.is_exempt(candidate);
        for demand in demands.iter().filter(|it| self.flag.as_ref().is_none_or(|flag| flag.rule.name != it.rule.name)) {
            verdicts.push(if is_exempt { Verdict::skip(&demand.rule) } else { demand.verdict(candidate) });
        }
    }
}
