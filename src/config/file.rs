//! The keys of `precast.yaml`. Their doc comments are the descriptions in its JSON Schema.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::output::layout::Layout;
use crate::resource::{CONFIG_API_VERSION, Matcher};
use crate::stage::{ca, pod_security, policies};
use crate::yaml::{Placed, Value};

/// precast's config. It is a KRM object, so it also serves as a kustomize function config.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "precast.yaml", extend("required" = ["apiVersion", "kind"]))]
pub(super) struct File {
    /// The version of this format.
    #[schemars(extend("const" = CONFIG_API_VERSION))]
    pub api_version: String,
    /// Always `Render`.
    #[schemars(extend("const" = "Render"))]
    pub kind: String,
    /// For kustomize, which needs a `name` and the function annotation.
    #[serde(rename = "metadata")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    _metadata: Option<Value>,
    /// What to read, do and write. Paths count from this file.
    pub spec: Spec,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Spec {
    /// Folders and files to read. Without them, the config's own folder.
    pub inputs: Vec<Placed<String>>,
    /// Globs of files and folders to leave out.
    pub exclude: Vec<Placed<String>>,
    /// The folder that `precast render` writes. Without it, standard output.
    pub output: Option<Placed<String>>,
    /// How the output folder is laid out.
    pub layout: Layout,
    /// Succeed when there is no object.
    pub allow_empty: bool,
    /// As a kustomize function, return the items unchanged and only fail on findings.
    pub check_only: bool,
    /// The Rancher cluster to render for.
    pub cluster: Option<String>,
    /// The target's Kubernetes version, in quotes: "1.30".
    pub kube_version: Option<Placed<String>>,
    /// The namespace to assume where an object names none. It is never written.
    pub namespace: Option<Placed<String>>,
    /// Who would send the objects: `system:serviceaccount:NAMESPACE:NAME`, or another username.
    #[serde(rename = "as")]
    pub requester: Option<String>,
    /// The label that names the requester's application, in place of `app.juju.is/created-by`.
    pub created_by_label: Option<Placed<String>>,
    /// How to build charts. Each entry adds to the earlier ones that apply.
    pub helm: Vec<Helm>,
    /// Pod security from templates.
    pub pod_security: pod_security::Settings,
    /// CA injection.
    pub ca: Ca,
    /// Label rules, applied in order.
    pub labels: Vec<Placed<LabelRule>>,
    /// Patches, applied in order after the label rules.
    pub patches: Vec<Placed<PatchRule>>,
    /// Files and folders of policies to evaluate. They are not output.
    pub policies: Vec<Placed<String>>,
    /// What makes the exit status 1. Without it, `audit` for `precast check` and `enforce` for the rest.
    pub fail_on: Option<policies::FailOn>,
    /// What follows when an enforced rule of a given policy needs a cluster.
    pub undecided: Option<policies::Undecided>,
    /// A file that `precast check --record` wrote. Its violations are tolerated.
    pub baseline: Option<Placed<String>>,
    /// Kyverno Values files.
    pub values_files: Vec<Placed<String>>,
    /// A Kyverno UserInfo file.
    pub user_info: Option<Placed<String>>,
    /// Kyverno Context files, or plain objects: all that the cluster holds of their kinds.
    pub context_files: Vec<Placed<String>>,
    /// Objects that the cluster holds, such as policy parameters and clone sources.
    pub parameter_resources: Vec<Placed<String>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Helm {
    /// The chart's folder. Without it, every chart.
    pub chart: Option<Placed<String>>,
    /// The release name.
    pub release_name: Option<Placed<String>>,
    /// The release's namespace. Without it, the assumed namespace.
    pub namespace: Option<Placed<String>>,
    /// Values files; later ones win.
    pub values_files: Vec<Placed<String>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ca {
    /// The folder of CA certificates, as NAMESPACE/NAME.crt.
    pub dir: Option<Placed<String>>,
    /// PEM files for objects that have no annotation, or in place of cert-manager's. The last match wins.
    pub inject: Vec<Placed<InjectRule>>,
    /// Keep the old bundle's unexpired certificates, as cainjector does.
    pub merge: bool,
    /// What to do when the folder has no CA for a reference.
    pub missing: ca::Missing,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct InjectRule {
    /// The PEM file.
    pub file: Placed<String>,
    /// The objects that the rule is for. Without it, all.
    #[serde(default, rename = "match")]
    pub matched: Matcher,
    /// The objects to spare.
    #[serde(default)]
    pub exclude: Matcher,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct LabelRule {
    /// The labels to write.
    #[schemars(with = "Option<std::collections::BTreeMap<String, String>>")]
    pub set: IndexMap<String, Placed<String>>,
    /// The keys to remove.
    pub remove: Vec<Placed<String>>,
    /// The objects that the rule is for. Without it, all.
    #[serde(rename = "match")]
    pub matched: Matcher,
    /// The objects to spare.
    pub exclude: Matcher,
    /// Also label each workload's pod template, which restarts its pods.
    pub pod_templates: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PatchRule {
    /// The objects that the patch is for. Without it, all.
    #[serde(rename = "match")]
    pub matched: Matcher,
    /// The objects to spare.
    pub exclude: Matcher,
    /// RFC 6902 operations.
    #[schemars(with = "Option<Vec<serde_json::Map<String, serde_json::Value>>>")]
    pub json: Option<Vec<Placed<Value>>>,
    /// An RFC 7386 merge patch: null removes a key, and a list is replaced.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub merge: Option<Placed<Value>>,
    /// A strategic merge patch: the lists of built-in kinds merge by key.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub strategic: Option<Placed<Value>>,
}

/// The JSON Schema of the config, in the draft that editors support best.
pub(crate) fn schema() -> String {
    let schema = schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<File>();
    format!("{:#}\n", schema.as_value())
}
