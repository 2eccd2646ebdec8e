//! Rancher's Clusters and project bindings: which cluster is meant, and which templates it names.

use foldhash::HashMap;

use super::some_of;
use crate::diagnostic::{Diagnostic, closest};
use crate::resource::{Cause, Id, KubeVersion, Resource, ResourceSet};
use crate::source::Location;
use crate::yaml::{Path, Str, Value, path};

pub(super) const MANAGEMENT: &str = "management.cattle.io";
const PROVISIONING: &str = "provisioning.cattle.io";
const DEFAULT_TEMPLATE: &str = "defaultPodSecurityPolicyTemplateName";
const ADMISSION_TEMPLATE: &str = "defaultPodSecurityAdmissionConfigurationTemplateName";

/// Where Clusters state a version: the observed one first, as Rancher goes by that.
const VERSION_FIELDS: [&str; 5] = [
    "status.version.gitVersion",
    "spec.kubernetesVersion",
    "spec.rancherKubernetesEngineConfig.kubernetesVersion",
    "spec.rke2Config.kubernetesVersion",
    "spec.k3sConfig.kubernetesVersion",
];

/// A template's name, and where it is asked for.
pub(super) struct Reference {
    pub name: Str,
    pub location: Option<Location>,
}

/// One cluster. Rancher keeps a management Cluster beside each provisioning one, and the input may have both.
pub(super) struct Cluster {
    pub name: Str,
    /// What project ids call it.
    id: Str,
    display_name: Str,
    /// The provisioning object first, as Rancher copies from that.
    objects: Vec<Id>,
}

/// The clusters of the input, sorted by name.
pub(super) fn clusters(set: &ResourceSet) -> Vec<Cluster> {
    let mut clusters = Vec::new();
    let mut provisioned = HashMap::default();
    for (object, found) in set.of_kind(PROVISIONING, "Cluster") {
        let name = Str::from(found.name());
        let id = found.value()["status"]["clusterName"].as_str().map_or_else(|| name.clone(), Str::from);
        provisioned.extend([(name.clone(), clusters.len()), (id.clone(), clusters.len())]);
        clusters.push(Cluster { display_name: name.clone(), name, id, objects: vec![object] });
    }
    for (object, found) in set.of_kind(MANAGEMENT, "Cluster") {
        let (id, display_name) = (Str::from(found.name()), Str::from(found.value()["spec"]["displayName"].text()));
        match provisioned.get(&id).or_else(|| provisioned.get(&display_name)) {
            Some(&index) => {
                clusters[index].id = id;
                clusters[index].objects.push(object);
            }
            None => clusters.push(Cluster { name: id.clone(), id, display_name, objects: vec![object] }),
        }
    }
    clusters.sort_by(|a, b| a.name.cmp(&b.name));
    clusters
}

fn project_bindings(set: &ResourceSet) -> impl Iterator<Item = &Resource> {
    let all = set.of_kind(MANAGEMENT, "PodSecurityPolicyTemplateProjectBinding").map(|(_, binding)| binding);
    all.filter(|binding| binding.value()["metadata"]["deletionTimestamp"].is_null())
}

/// The cluster part of a binding's `CLUSTER:PROJECT`.
fn cluster_of(binding: &Resource) -> Option<&str> {
    let parts = binding.value()["targetProjectId"].text().split_once(':');
    parts.filter(|(cluster, project)| !cluster.is_empty() && !project.is_empty()).map(|(cluster, _)| cluster)
}

impl Cluster {
    /// The first of its objects that sets the field at `path`.
    fn setting<'a>(&self, set: &'a ResourceSet, path: &Path) -> Option<&'a Resource> {
        let is_set = |value: &Value| !value.is_null() && value.as_str() != Some("");
        self.objects.iter().map(|&id| &set[id]).find(|object| is_set(&object.value()[path]))
    }

    fn reference(&self, set: &ResourceSet, field: &str) -> Option<Reference> {
        let path = path!["spec", field];
        let object = self.setting(set, &path)?;
        Some(Reference { name: written(object, &path).into(), location: object.locate(&path) })
    }

    fn names_templates(&self, set: &ResourceSet) -> bool {
        [DEFAULT_TEMPLATE, ADMISSION_TEMPLATE].into_iter().any(|field| self.reference(set, field).is_some())
            || project_bindings(set).any(|binding| cluster_of(binding) == Some(&self.id))
    }
}

/// A scalar as it is written, so that an unquoted 1.30 keeps its zero.
fn written<'a>(object: &'a Resource, path: &Path) -> &'a str {
    object.value()[path].as_str().or_else(|| object.spelling(path)).unwrap_or_default()
}

/// The cluster that the run is for.
pub(super) struct Target {
    cluster: Option<Cluster>,
    /// What project ids call it. With none, every binding counts.
    id: Option<Str>,
}

impl Target {
    /// The cluster that is `named`, or else the only one that the input can mean. `None` after an error.
    pub fn choose(named: Option<&str>, set: &ResourceSet, diagnostics: &mut Vec<Diagnostic>) -> Option<Self> {
        let all = clusters(set);
        let names = some_of(all.iter().map(|cluster| &*cluster.name));
        let hint = named.and_then(|name| closest(name, all.iter().map(|cluster| &*cluster.name)).map(str::to_owned));
        let count = all.len();
        let is_exact = |cluster: &Cluster, name: &str| cluster.name == name || cluster.id == name;
        let has_exact = named.is_some_and(|name| all.iter().any(|cluster| is_exact(cluster, name)));
        let is_meant = |cluster: &Cluster| match named {
            Some(name) => is_exact(cluster, name) || !has_exact && cluster.display_name == name,
            None => count == 1 || cluster.names_templates(set),
        };
        let mut meant: Vec<_> = all.into_iter().filter(is_meant).collect();
        match (named, &meant[..]) {
            (_, [first, second, ..]) => {
                let locate = |cluster: &Cluster| set[cluster.objects[0]].locate(&path!["metadata", "name"]);
                let names = some_of(meant.iter().map(|cluster| &*cluster.name));
                let error = Diagnostic::error("cluster-choice", format!("several clusters could be meant: {names}"));
                let help = "choose one with `--cluster NAME`, or render each with `--all-clusters -o DIR`";
                diagnostics.push(error.at(locate(second)).related(locate(first), "another one").help(help));
                return None;
            }
            (Some(name), []) if count > 0 => {
                let help =
                    hint.map_or_else(|| format!("the input has {names}"), |name| format!("did you mean `{name}`?"));
                diagnostics
                    .push(Diagnostic::error("cluster-choice", format!("no Cluster is named `{name}`")).help(help));
                return None;
            }
            (Some(name), []) => {
                let message = format!("the input has no Cluster, so `{name}` gives no default template or version");
                diagnostics
                    .push(Diagnostic::warning("cluster-choice", message).help("add the Cluster object to the inputs"));
            }
            _ => {}
        }
        let cluster = meant.pop();
        // Where Clusters exist and none is meant, no binding is for any of them, and the empty id selects none.
        let id = cluster
            .as_ref()
            .map(|cluster| cluster.id.clone())
            .or(named.map(Str::from))
            .or((count > 0).then(Str::default));
        Some(Self { cluster, id })
    }

    /// Whether the input has the cluster's object.
    pub fn is_known(&self) -> bool {
        self.cluster.is_some()
    }

    pub fn version(&self, set: &ResourceSet, diagnostics: &mut Vec<Diagnostic>) -> Option<KubeVersion> {
        let cluster = self.cluster.as_ref()?;
        let mut paths = VERSION_FIELDS.into_iter().map(|field| field.split('.').collect::<Path>());
        let (object, path) = paths.find_map(|path| Some((cluster.setting(set, &path)?, path)))?;
        let refuse = |message: String| {
            let help = "correct it, or give the version with `--kube-version`";
            diagnostics.push(Diagnostic::error("bad-rancher-object", message).at(object.locate(&path)).help(help));
        };
        written(object, &path).parse().map_err(refuse).ok()
    }

    pub fn default_template(&self, set: &ResourceSet) -> Option<Reference> {
        self.cluster.as_ref()?.reference(set, DEFAULT_TEMPLATE)
    }

    pub fn admission_template(&self, set: &ResourceSet) -> Option<Reference> {
        self.cluster.as_ref()?.reference(set, ADMISSION_TEMPLATE)
    }

    /// Each of the cluster's project bindings: its `CLUSTER:PROJECT`, and the template.
    pub fn bindings<'a>(&self, set: &'a ResourceSet, diagnostics: &mut Vec<Diagnostic>) -> Vec<(&'a str, Reference)> {
        let (project, template) = (path!["targetProjectId"], path!["podSecurityPolicyTemplateId"]);
        let mut found = Vec::new();
        for binding in project_bindings(set) {
            let mut refuse = |path: &Path, wanted: &str| {
                let error = Diagnostic::error(
                    "bad-rancher-object",
                    format!("binding `{}` has no valid `{path}`", binding.name()),
                );
                diagnostics
                    .push(error.at(binding.locate(path)).help(format!("set it, beside `metadata`, to {wanted}")));
            };
            match (cluster_of(binding), written(binding, &template)) {
                (None, _) => refuse(&project, "CLUSTER:PROJECT"),
                (Some(cluster), _) if self.id.as_ref().is_some_and(|id| id != cluster) => {}
                (_, "") => refuse(&template, "a template's name"),
                (_, name) => {
                    let reference = Reference { name: name.into(), location: binding.locate(&template) };
                    found.push((binding.value()[&project].text(), reference));
                }
            }
        }
        found
    }

    /// Sets the status that Rancher would, which only the management Cluster has.
    pub fn record_applied_template(&self, set: &mut ResourceSet) {
        let (applied, path) = (self.default_template(set), path!["status", "appliedPodSecurityPolicyTemplateId"]);
        for &id in self.cluster.iter().flat_map(|cluster| &cluster.objects) {
            let mut body = set[id].value().clone();
            match &applied {
                Some(template) if set[id].is(MANAGEMENT, "Cluster") => drop(body.set(&path, template.name.clone())),
                None if !body[&path].text().is_empty() => drop(body.remove(&path)),
                _ => continue,
            }
            let cause = Cause::new("the Cluster's default template", set[id].locate(&path!["spec", DEFAULT_TEMPLATE]));
            set.get_mut(id).replace(&cause, body);
        }
    }
}

/// They belong in Rancher's own cluster, not in the one that is rendered.
pub(super) fn omit_management_objects(set: &mut ResourceSet) {
    let is_management = |object: &Resource| [MANAGEMENT, PROVISIONING].contains(&&*object.identity().group);
    let ids: Vec<_> = set.iter().filter(|(_, object)| is_management(object)).map(|(id, _)| id).collect();
    ids.into_iter().for_each(|id| set.get_mut(id).omit());
}
