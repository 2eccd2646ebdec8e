//! Predicts PSP admission: which policies a pod's account may use, and what they answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::psp::{self, FIRST_SECCOMP_FIELD_MINOR, LAST_PSP_MINOR, Psp, Server};
use super::view::{Pod, account_name};
use super::{Candidate, Judge, is_policy, rule_of};
use crate::diagnostic::Diagnostic;
use crate::policy::{About, Action, Cluster, Definition, Delivery, Library, Rule, Verdict};
use crate::resource::rbac::{Access, service_account_groups, service_account_user};
use crate::yaml::Value;

/// The API groups that have served PodSecurityPolicies. Admission honours `use` in either.
pub(crate) const PSP_GROUPS: [&str; 2] = ["policy", "extensions"];

struct Entry {
    psp: Psp,
    rule: Arc<Rule>,
}

impl Entry {
    fn is_given(&self) -> bool {
        self.rule.policy.delivery == Delivery::Given
    }
}

pub(super) struct PspAdmission {
    /// Sorted by name.
    entries: Vec<Entry>,
    /// Stands for the policies that only the cluster has.
    unknown: Arc<Rule>,
}

impl PspAdmission {
    pub fn new(library: &Library, cluster: &Cluster, diagnostics: &mut Vec<Diagnostic>) -> Option<Self> {
        let is_served = cluster.version.is_none_or(|version| version.minor <= LAST_PSP_MINOR);
        let deployed = PSP_GROUPS.into_iter().flat_map(|group| cluster.manifests.of_kind(group, "PodSecurityPolicy"));
        let deployed = deployed.filter(|_| is_served).map(|(_, found)| Definition::new(found, Delivery::Deployed));
        let given =
            library.definitions.iter().filter(|it| it.about.delivery == Delivery::Given && is_policy(it.value()));
        let mut by_name = BTreeMap::new();
        for definition in deployed.chain(given.cloned()) {
            match Psp::compile(definition.value(), &|path| definition.locate(path)) {
                Ok(psp) => {
                    let rule = Rule::new(&definition.about, "", psp.location.clone());
                    by_name.insert(psp.name.clone(), Entry { psp, rule });
                }
                Err(problems) => diagnostics.extend(problems),
            }
        }
        let about = About { kind: "PodSecurityPolicy".into(), name: "PodSecurityPolicy".into(), ..About::default() };
        (!by_name.is_empty())
            .then(|| Self { entries: by_name.into_values().collect(), unknown: rule_of(about, "", None) })
    }

    fn usable(&self, candidate: &Candidate) -> Vec<&Entry> {
        let (namespace, rbac) = (&candidate.request.namespace, candidate.request.cluster.rbac());
        let (account, groups) =
            (service_account_user(namespace, account_name(candidate.pod)), service_account_groups(namespace));
        let creator = candidate.creator().unwrap_or(&Value::Null);
        let creator_groups: Vec<_> = creator["groups"].items().iter().map(Value::text).collect();
        let mut rules: Vec<_> = rbac.rules(&account, &groups, namespace).collect();
        if !creator.is_null() {
            rules.extend(rbac.rules(creator["username"].text(), &creator_groups, namespace));
        }
        let may_use = |name: &str| {
            let access =
                |group| Access { verb: "use", group, resource: "podsecuritypolicies", name, ..Access::default() };
            rules.iter().any(|rule| PSP_GROUPS.into_iter().any(|group| access(group).is_allowed_by(rule)))
        };
        self.entries.iter().filter(|entry| entry.is_given() || may_use(&entry.psp.name)).collect()
    }
}

impl Judge for PspAdmission {
    fn judge(&self, candidate: &Candidate, verdicts: &mut Vec<Verdict>) {
        let usable = self.usable(candidate);
        if usable.is_empty() {
            let reason = "its ServiceAccount may use no PodSecurityPolicy in the input; the cluster may hold others";
            let field = candidate.root.child("spec").child("serviceAccountName");
            return verdicts.push(Verdict::undecided(&self.unknown, Action::Enforce, reason).at(field));
        }
        let (policies, version) = (usable.iter().map(|entry| &entry.psp), candidate.request.cluster.version);
        let minor = version.map_or(u32::MAX, |version| version.minor);
        let server = Server { minor, has_psp: true, adds_token: candidate.adds_token(policies.clone()) };
        match psp::choose(policies.clone(), candidate.pod, server) {
            Ok(chosen) => {
                let conflicts = psp::conflicts(Pod::new(chosen.defaulted.as_ref().unwrap_or(candidate.pod)));
                let lead = "the pod is invalid with the policy's defaults";
                verdicts.push(candidate.verdict(&usable[chosen.index].rule, Action::Enforce, lead, &conflicts));
            }
            Err(refusals) => {
                // With no target version, a refusal that an older server would not make must not block a render.
                let older = Server { minor: FIRST_SECCOMP_FIELD_MINOR - 1, ..server };
                let may_be_admitted = version.is_none()
                    && !usable.iter().any(|entry| entry.is_given())
                    && psp::choose(policies, candidate.pod, older).is_ok();
                let (action, lead) = match may_be_admitted {
                    true => (Action::Audit, "the pod is refused from Kubernetes 1.19 on"),
                    false => (Action::Enforce, "the pod is refused"),
                };
                let verdict =
                    |trial: &psp::Trial| candidate.verdict(&usable[trial.index].rule, action, lead, &trial.violations);
                verdicts.extend(refusals.iter().map(verdict));
            }
        }
    }
}
