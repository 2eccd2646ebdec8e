//! The settings of the CA stage and of labels and patches.

use super::Resolver;
use super::file::{LabelRule, PatchRule};
use crate::diagnostic::Diagnostic;
use crate::input::display;
use crate::patch::JsonPatch;
use crate::resource::names::{check_label_key, check_label_value};
use crate::resource::{Cause, Matcher, Scope};
use crate::stage::rules::{Action, CREATED_BY_KEY, Labels, Rule};
use crate::stage::{ca, rules};
use crate::yaml::{Placed, Str, Value};

fn scope(matched: &Matcher, excluded: &Matcher) -> Scope {
    Scope { matched: matched.clone(), excluded: excluded.clone() }
}

impl Resolver<'_> {
    fn cause<T>(&self, what: &str, index: usize, rule: &Placed<T>) -> Cause {
        Cause::new(format!("{what} {}", index + 1), self.config.locate(&rule.path))
    }

    pub(super) fn ca(&mut self) -> ca::Settings {
        let (config, section) = (self.config, &self.config.spec.ca);
        let folder = self.options.ca_dir.clone().or_else(|| self.path(section.dir.as_ref()?));
        if let Some(folder) = folder.as_ref().filter(|folder| !folder.is_dir()) {
            let place =
                section.dir.as_ref().filter(|_| self.options.ca_dir.is_none()).and_then(|dir| config.locate(&dir.path));
            let error = Diagnostic::error("unreadable", format!("the CA folder {} does not exist", display(folder)));
            self.diagnostics.push(error.at(place).help("create it, or correct the path"));
        }
        let rules = section.inject.iter().enumerate().filter_map(|(index, rule)| {
            let file = self.path(&rule.file)?;
            self.check(
                &rule.file,
                file.is_file().then_some(()).ok_or_else(|| format!("{} does not exist", display(&file))),
            )?;
            Some(ca::Rule {
                scope: scope(&rule.matched, &rule.exclude),
                file,
                cause: self.cause("`ca.inject` rule", index, rule),
            })
        });
        let rules = rules.collect();
        ca::Settings {
            folder,
            rules,
            merge: section.merge,
            missing: section.missing,
            base: config.folder.clone(),
            ..Default::default()
        }
    }

    /// The config's label rules, then `--label`, then the patches.
    pub(super) fn rules(&mut self) -> rules::Settings {
        let spec = &self.config.spec;
        let mut rules: Vec<_> =
            spec.labels.iter().enumerate().map(|(index, rule)| self.label_rule(index, rule)).collect();
        rules.extend(self.options.labels.iter().map(|(key, value)| Rule {
            scope: Scope::default(),
            action: Action::Labels(Labels { set: vec![(key.into(), value.into())], ..Labels::default() }),
            cause: Cause::new(format!("--label {key}={value}"), None),
        }));
        rules.extend(spec.patches.iter().enumerate().filter_map(|(index, rule)| {
            let action = self.patch(rule)?;
            Some(Rule { scope: scope(&rule.matched, &rule.exclude), action, cause: self.cause("patch", index, rule) })
        }));
        let created_by_key =
            spec.created_by_label.as_ref().and_then(|key| self.key(key)).unwrap_or(CREATED_BY_KEY.into());
        rules::Settings { rules, created_by_key }
    }

    fn key(&mut self, key: &Placed<String>) -> Option<Str> {
        self.check(key, check_label_key(key)).map(|()| key.as_str().into())
    }

    fn label_rule(&mut self, index: usize, rule: &Placed<LabelRule>) -> Rule {
        let remove: Vec<Str> = rule.remove.iter().filter_map(|key| self.key(key)).collect();
        let set = rule.set.iter().filter_map(|(key, value)| {
            let is_kept = || {
                if remove.iter().any(|gone| gone == key) {
                    Err(format!("`{key}` is both set and removed"))
                } else {
                    Ok(())
                }
            };
            self.check(value, check_label_key(key).and_then(|()| check_label_value(value)).and_then(|()| is_kept()))?;
            Some((key.into(), value.as_str().into()))
        });
        let set = set.collect();
        let action = Action::Labels(Labels { set, remove, pod_templates: rule.pod_templates });
        Rule { scope: scope(&rule.matched, &rule.exclude), action, cause: self.cause("label rule", index, rule) }
    }

    fn patch(&mut self, rule: &Placed<PatchRule>) -> Option<Action> {
        let mut mapping = |patch: &Placed<Value>| {
            let why = || format!("a merge patch is a mapping, but this is {}", patch.kind_name());
            self.check(patch, patch.as_map().map(|_| patch.value.clone()).ok_or_else(why))
        };
        match (&rule.json, &rule.merge, &rule.strategic) {
            (None, Some(patch), None) => mapping(patch).map(Action::Merge),
            (None, None, Some(patch)) => mapping(patch).map(Action::Strategic),
            (Some(operations), None, None) => {
                let values: Vec<Value> = operations.iter().map(|operation| operation.value.clone()).collect();
                let places = operations.iter().filter_map(|operation| self.config.locate(&operation.path)).collect();
                match JsonPatch::new(&values) {
                    Ok(patch) => Some(Action::Json(patch, places)),
                    Err(error) => self.check(
                        &operations[error.operation],
                        Err(format!("this is no JSON patch operation: {}", error.message)),
                    ),
                }
            }
            _ => self.check(rule, Err("a patch has exactly one of `json`, `merge` and `strategic`".into())),
        }
    }
}
