//! Reads the side files of Kyverno's CLI: Values, UserInfo, Context and ClusterResource.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::load::objects_in;
use super::{Mocks, Requester};
use crate::diagnostic::Diagnostic;
use crate::yaml::{Decoder, Document, Map, Path, Step, Str, Value};

/// The keys of suites and side files that have a capital. Kyverno reads every key in any letter case.
const MIXED_CASE_KEYS: &str = "apiCallResponses apiVersion cloneSourceResource clusterResources clusterRoles \
    failOnMissingResources fieldPath foreachValues generatedResource generatedResources globalContextEntries globalValues \
    jsonPayload jsonPayloads namespaceSelector paramResources parentResource patchedResource patchedResources resourceSpecs \
    statusCode targetResources urlPath userInfo";

/// The keys whose entries have keys of their own that Kyverno defines.
const NESTING_KEYS: &str = "apiCallResponses checks globalContextEntries match namespaceSelector policies projections \
    resourceSpecs response results rules spec subresources";

/// Decodes what stands at `at` in a suite or side file. `apiVersion`, `kind` and `metadata` may be missing.
pub(crate) fn decode<T: DeserializeOwned>(
    document: &Document,
    at: &[Step],
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<T> {
    let inside = |path: &[Step]| Path::from(at).join(path);
    let decoder = Decoder {
        code: "bad-side-file",
        locate: &|path| Some(document.locate(&inside(path))),
        spelling: &|path| document.spelling(&inside(path)).map(String::from),
    };
    let mut value = fold_case(document.value().at(at).unwrap_or(&Value::Null), "");
    for key in ["apiVersion", "kind", "metadata"] {
        value.remove(&[key.into()]);
    }
    decoder.decode(&value).map_err(|problems| diagnostics.extend(problems)).ok()
}

fn fold_case(value: &Value, parent: &str) -> Value {
    let fold = |(written, value): (&Str, &Value)| {
        let known = MIXED_CASE_KEYS.split_whitespace().find(|key| key.eq_ignore_ascii_case(written));
        let key = known.map_or_else(|| written.to_lowercase().into(), Str::from);
        let nests =
            NESTING_KEYS.split_whitespace().any(|it| it == key) || (parent, key.as_str()) == ("policies", "resources");
        let value = if nests { fold_case(value, &key) } else { value.clone() };
        (key, value)
    };
    match value {
        Value::Map(map) => map.iter().map(fold).collect::<Map>().into(),
        Value::List(items) => items.iter().map(|item| fold_case(item, parent)).collect(),
        _ => value.clone(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UserInfoFile {
    user_info: Value,
    roles: Vec<Str>,
    cluster_roles: Vec<Str>,
    #[serde(rename = "synchronize")]
    _synchronize: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContextFile {
    spec: ContextSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContextSpec {
    resources: Vec<Value>,
    images: Vec<Value>,
    crds: Vec<String>,
}

impl Mocks {
    /// Takes in a Values file, or the values at `at` in a suite.
    pub fn read_values(&mut self, document: &Document, at: &[Step], diagnostics: &mut Vec<Diagnostic>) {
        self.values.add(decode(document, at, diagnostics).unwrap_or_default());
    }

    pub fn read_user_info(&mut self, document: &Document, diagnostics: &mut Vec<Diagnostic>) {
        self.requester = decode(document, &[], diagnostics).map(|file: UserInfoFile| Requester {
            user_info: if file.user_info.is_null() { Map::new().into() } else { file.user_info },
            roles: file.roles,
            cluster_roles: file.cluster_roles,
            knows_all_roles: true,
        });
    }

    /// Takes in a Context or ClusterResource file, or a plain object. Gives the paths of the CRD files that it names.
    pub fn read_context(&mut self, document: &Document, diagnostics: &mut Vec<Diagnostic>) -> Vec<String> {
        let value = document.value();
        if !matches!(value["kind"].text(), "Context" | "ClusterResource" | "") {
            objects_in(document).for_each(|object| self.add_context(object));
            return Vec::new();
        }
        let ContextFile { spec } = decode(document, &[], diagnostics).unwrap_or_default();
        spec.resources.iter().for_each(|object| self.add_context(object));
        self.images.extend(spec.images);
        spec.crds
    }
}
