//! Whether a failing rule blocks: failure actions and their overrides by namespace.

use super::matching::{Answer, Labels, both};
use super::spot::Spot;
use crate::policy::{Action, Request};
use crate::wildcard::any_matches;
use crate::yaml::Str;

const ACTIONS: &[(&str, Action)] =
    &[("Audit", Action::Audit), ("Enforce", Action::Enforce), ("audit", Action::Audit), ("enforce", Action::Enforce)];

/// The choices in order of precedence. Where none applies, a rule is audited.
#[derive(Debug, Default)]
pub(super) struct Actions(Vec<Choice>);

#[derive(Debug)]
struct Choice {
    action: Action,
    namespaces: Vec<Str>,
    selector: Option<Labels>,
}

impl Actions {
    /// Adds the overrides of `spot`, then its own action, which is under `key`.
    pub fn add(&mut self, spot: &Spot<'_>, key: &str) {
        let overrides = spot.get(&format!("{key}Overrides")).each(|it| {
            let action = it.knows("action namespaces namespaceSelector").get("action").choice(ACTIONS)?;
            let selector = it.present("namespaceSelector").map(|selector| Labels::read(&selector));
            let choice = Choice { action, namespaces: it.get("namespaces").texts(), selector };
            Some(choice).filter(|choice| !choice.namespaces.is_empty() || choice.selector.is_some())
        });
        let own = spot.get(key).choice(ACTIONS).map(|action| Choice { action, namespaces: Vec::new(), selector: None });
        self.0.extend(overrides.into_iter().flatten().chain(own));
    }

    /// Where the namespace's labels are unknown, the strictest action that it could have.
    pub fn on(&self, request: &Request<'_>) -> Action {
        let chosen = self.0.iter().find(|choice| choice.applies(request).unwrap_or(choice.action == Action::Enforce));
        chosen.map_or(Action::Audit, |choice| choice.action)
    }
}

impl Choice {
    fn applies(&self, request: &Request<'_>) -> Answer {
        both(Ok(self.namespaces.is_empty() || any_matches(&self.namespaces, &request.namespace)), || {
            self.selector.as_ref().map_or(Ok(true), |selector| selector.fits_namespace(request))
        })
    }
}
