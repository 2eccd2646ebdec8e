//! A suite as it is written, in the spellings of Kyverno 1.7 to 1.19. Keys arrive with their letter case folded.

use serde::Deserialize;

use crate::policy::{Operation, Outcome};
use crate::yaml::{Placed, Str, Value};

/// A path, counted from the suite's folder.
pub(super) type File = Placed<String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Test {
    #[serde(rename = "name")]
    _name: Value,
    pub policies: Vec<File>,
    pub exceptions: Vec<File>,
    pub resources: Vec<File>,
    #[serde(alias = "jsonPayloads")]
    pub json_payload: Vec<File>,
    pub target_resources: Vec<File>,
    pub param_resources: Vec<File>,
    pub cluster_resources: Vec<File>,
    pub context: Vec<File>,
    pub variables: Vec<File>,
    pub values: Value,
    pub user_info: Option<File>,
    pub api_call_responses: Vec<CallResponse>,
    pub global_context_entries: Vec<Placed<GlobalEntry>>,
    pub results: Vec<Placed<Expectation>>,
    pub checks: Vec<Placed<Check>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CallResponse {
    #[serde(alias = "urlPath")]
    pub url: Str,
    pub method: Str,
    pub response: Answer,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Answer {
    pub status_code: Option<i64>,
    pub body: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct GlobalEntry {
    pub name: Str,
    #[serde(alias = "resources")]
    pub data: Value,
    pub field_path: Option<String>,
    pub projections: Vec<Projection>,
}

#[derive(Deserialize)]
pub(super) struct Projection {
    pub name: Str,
    pub path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Expectation {
    pub policy: String,
    #[serde(default)]
    pub rule: String,
    #[serde(alias = "status")]
    pub result: Placed<Outcome>,
    #[serde(default)]
    pub kind: String,
    #[serde(default, alias = "resource")]
    pub resources: Vec<Placed<String>>,
    #[serde(default)]
    pub resource_specs: Vec<Placed<ResourceSpec>>,
    /// Of the resources, before they could be written as `NAMESPACE/NAME`.
    #[serde(default)]
    pub namespace: String,
    pub operation: Option<Operation>,
    #[serde(default, alias = "patchedResource")]
    pub patched_resources: Vec<File>,
    #[serde(default, alias = "generatedResources")]
    pub generated_resource: Vec<File>,
    #[serde(default)]
    pub clone_source_resource: Vec<File>,
    /// A missing object always fails here.
    #[serde(default, rename = "failOnMissingResources")]
    _fail_on_missing_resources: bool,
    #[serde(default, rename = "isvalidatingadmissionpolicy")]
    is_validating_admission: bool,
    #[serde(default, rename = "ismutatingadmissionpolicy")]
    is_mutating_admission: bool,
    #[serde(default, rename = "isvalidatingpolicy")]
    is_validating: bool,
    #[serde(default, rename = "ismutatingpolicy")]
    is_mutating: bool,
    #[serde(default, rename = "isgeneratingpolicy")]
    is_generating: bool,
    #[serde(default, rename = "isdeletingpolicy")]
    is_deleting: bool,
    #[serde(default, rename = "isimagevalidatingpolicy")]
    is_image_validating: bool,
}

impl Expectation {
    /// The kind of policy that a flag such as `isValidatingPolicy` names.
    pub fn policy_kind(&self) -> Option<&'static str> {
        let flags = [
            (self.is_validating_admission, "ValidatingAdmissionPolicy"),
            (self.is_mutating_admission, "MutatingAdmissionPolicy"),
            (self.is_validating, "ValidatingPolicy"),
            (self.is_mutating, "MutatingPolicy"),
            (self.is_generating, "GeneratingPolicy"),
            (self.is_deleting, "DeletingPolicy"),
            (self.is_image_validating, "ImageValidatingPolicy"),
        ];
        flags.into_iter().find_map(|(is_set, kind)| is_set.then_some(kind))
    }

    /// The files that hold what the rule is to make.
    pub fn expected_files(&self) -> impl Iterator<Item = &File> + Clone {
        self.patched_resources.iter().chain(&self.generated_resource).filter(|file| !file.is_empty())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ResourceSpec {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    #[serde(rename = "subresource")]
    _subresource: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Check {
    #[serde(rename = "match")]
    pub only: CheckMatch,
    pub assert: Value,
    pub error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CheckMatch {
    pub resource: Value,
    pub policy: Value,
    pub rule: Value,
}
