//! Which templates each namespace has, and which ServiceAccounts run there.

use std::collections::BTreeMap;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::rancher::{Reference, Target};
use super::templates::{self, Template, psp_name};
use super::{Settings, some_of};
use crate::diagnostic::{Diagnostic, counted};
use crate::policy::pod::account_name;
use crate::resource::rbac::or_default;
use crate::resource::{Id, ResourceSet, pod};
use crate::yaml::{Str, path};

const PROJECT_ANNOTATION: &str = "field.cattle.io/projectId";

/// A namespace that has templates.
pub(super) struct Covered {
    pub name: Str,
    /// Its Namespace, if the input has that.
    pub object: Option<Id>,
    /// An index into [`Coverage::groups`].
    pub group: usize,
    /// Whether it has a default template, and not its project's own.
    pub is_default: bool,
    /// Sorted.
    pub accounts: Vec<Str>,
}

#[derive(Default)]
pub(super) struct Coverage {
    /// Sorted by the names of their policies, the order in which admission tries them.
    pub templates: Vec<Template>,
    /// Each set of templates that are alternatives somewhere, as ascending indices.
    pub groups: IndexSet<Vec<usize>>,
    /// The group of the config's default template, which holds wherever no other does.
    pub fallback: Option<usize>,
    /// Sorted by name.
    pub namespaces: Vec<Covered>,
}

#[derive(Default)]
struct Seen<'a> {
    object: Option<Id>,
    accounts: Vec<&'a str>,
}

/// Every namespace that is defined or holds an account or a workload.
fn namespaces(set: &ResourceSet) -> BTreeMap<&str, Seen<'_>> {
    let mut seen = HashMap::<_, Seen>::default();
    for (id, object) in set.iter() {
        let mut runs = |account| seen.entry(or_default(object.namespace())).or_default().accounts.push(account);
        if object.is("", "ServiceAccount") && !object.name().is_empty() {
            runs(object.name());
        } else if let Some(keys) =
            pod::template_keys(&object.identity().group, object.kind()).filter(|_| !object.is_omitted())
        {
            runs(account_name(keys.iter().fold(object.value(), |value, key| &value[*key])));
        } else if object.is("", "Namespace") && !object.name().is_empty() {
            seen.entry(object.name()).or_default().object = Some(id);
        }
    }
    seen.into_iter().collect()
}

impl Coverage {
    /// `None` if a template that is asked for is missing or invalid.
    pub fn new(
        settings: &Settings,
        target: &Target,
        set: &ResourceSet,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Self> {
        let bindings = target.bindings(set, diagnostics);
        let (default, fallback) =
            (target.default_template(set), settings.reference(settings.default_template.as_deref()));
        let mut wanted = BTreeMap::new();
        for reference in default.iter().chain(&fallback).chain(bindings.iter().map(|(_, reference)| reference)) {
            wanted.entry(psp_name(&reference.name)).or_insert(reference);
        }
        templates::check_unused(|name| wanted.contains_key(&psp_name(name)), set, diagnostics);
        let found: Vec<_> = wanted.values().map(|reference| Template::find(reference, set, diagnostics)).collect();
        let mut coverage = Self { templates: found.into_iter().collect::<Option<_>>()?, ..Self::default() };
        if wanted.is_empty() {
            return Some(coverage);
        }

        let indices: HashMap<_, _> =
            wanted.values().enumerate().map(|(index, reference)| (&reference.name, index)).collect();
        let mut by_project = BTreeMap::<_, Vec<_>>::new();
        for (project, reference) in &bindings {
            by_project.entry(*project).or_default().push(indices[&reference.name]);
        }
        let mut group_of = |mut members: Vec<usize>| {
            members.sort_unstable();
            members.dedup();
            coverage.groups.insert_full(members).0
        };
        let [default, fallback] =
            [&default, &fallback].map(|it| it.as_ref().map(|it: &Reference| group_of(vec![indices[&it.name]])));
        let by_project: HashMap<_, _> =
            by_project.into_iter().map(|(project, members)| (project, group_of(members))).collect();
        coverage.fallback = fallback;

        let mut outside = Vec::new();
        for (name, Seen { object, mut accounts }) in namespaces(set) {
            let project =
                object.and_then(|id| set[id].annotation(PROJECT_ANNOTATION)).filter(|project| !project.is_empty());
            let own = project.and_then(|project| by_project.get(project)).copied();
            let Some(group) = own.or(project.and(default)).or(fallback) else {
                outside.extend(project.is_none().then_some((name, object)));
                continue;
            };
            accounts.push("default");
            accounts.sort_unstable();
            accounts.dedup();
            let accounts = accounts.into_iter().map(Str::from).collect();
            coverage.namespaces.push(Covered { name: name.into(), object, group, is_default: own.is_none(), accounts });
        }
        if !outside.is_empty() {
            let (count, names) = (counted(outside.len(), "namespace"), some_of(outside.iter().map(|(name, _)| *name)));
            let first = outside.iter().find_map(|(_, object)| set[(*object)?].locate(&path!["metadata", "name"]));
            let help = format!(
                "annotate each Namespace with `{PROJECT_ANNOTATION}: CLUSTER:PROJECT`, or set `podSecurity.defaultTemplate`"
            );
            let message = format!("no pod security template covers {count} outside any Rancher project: {names}");
            diagnostics.push(Diagnostic::warning("namespace-not-covered", message).at(first).help(help));
        }
        Some(coverage)
    }

    pub fn members(&self, group: usize) -> Vec<&Template> {
        self.groups[group].iter().map(|&index| &self.templates[index]).collect()
    }
}
