//! Argo CD's config management plugin: the settings that its environment carries.

use std::path::{Component, Path};

use crate::config::{Host, Options};
use crate::diagnostic::{Diagnostic, closest};
use crate::input::{Repository, real, tidy};
use crate::resource::names::{check_label_key, check_label_value, is_dns_label, is_dns_subdomain};
use crate::yaml::Value;

const PARAMETERS: [&str; 2] = ["labels", "cluster"];

/// The sidecar's own flags with the Application's parameters, and what Argo CD says of the target.
///
/// A parameter is a label or a name, never a path or an option.
pub(crate) fn settings(
    flags: &Options,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<(Options, Host), Vec<Diagnostic>> {
    let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
    let mut problems = Vec::new();
    let mut refuse =
        |message: String, help: String| problems.push(Diagnostic::error("bad-parameter", message).help(help));
    let correct = || "correct the Application".to_owned();

    let mut options = flags.clone();
    let parameters = variable("ARGOCD_APP_PARAMETERS").map_or(Ok(Value::Null), |text| serde_json::from_str(&text));
    let parameters = parameters
        .map_err(|error| refuse(format!("ARGOCD_APP_PARAMETERS is not JSON: {error}"), correct()))
        .unwrap_or_default();
    for parameter in parameters.items() {
        match parameter["name"].text() {
            "cluster" if parameter.get("map").or(parameter.get("array")).is_some() => {
                refuse("`cluster` takes a `string`".into(), correct())
            }
            "cluster" => {
                options.cluster =
                    parameter["string"].as_str().filter(|name| !name.is_empty()).map(Into::into).or(options.cluster)
            }
            "labels" if parameter.get("array").is_some() || !parameter["string"].text().is_empty() => {
                refuse("`labels` takes a `map`".into(), correct())
            }
            "labels" => {
                for (key, value) in parameter["map"].entries() {
                    match check_label_key(key).and_then(|()| check_label_value(value.text())) {
                        Ok(()) => options.labels.push((key.to_string(), value.text().into())),
                        Err(why) => refuse(why, correct()),
                    }
                }
            }
            other => {
                let help = closest(other, PARAMETERS)
                    .map_or("precast takes `labels` and `cluster`".into(), |meant| format!("did you mean `{meant}`?"));
                refuse(format!("unknown parameter `{other}`"), help);
            }
        }
    }
    // An application in any namespace is called NAMESPACE_NAME.
    let release = variable("ARGOCD_APP_NAME").and_then(|name| name.rsplit('_').next().map(str::to_owned));
    let host = Host {
        kube_version: variable("KUBE_VERSION")
            .and_then(|version| version.parse().map_err(|why| refuse(why, correct())).ok()),
        api_versions: variable("KUBE_API_VERSIONS"),
        namespace: variable("ARGOCD_APP_NAMESPACE").filter(|name| is_dns_label(name)),
        release: release.filter(|name| is_dns_subdomain(name)),
        repository: Some(repository(variable("ARGOCD_APP_SOURCE_PATH").as_deref())),
    };
    if problems.is_empty() { Ok((options, host)) } else { Err(problems) }
}

/// Argo CD's copy of the repository. It need not have a `.git`, and one further up is not its own.
fn repository(source_path: Option<&str>) -> Repository {
    let here = real(Path::new("."));
    let inner = source_path.map(|path| tidy(Path::new(path)));
    let names = inner.iter().flat_map(|inner| inner.components()).filter(|part| matches!(part, Component::Normal(_)));
    let inner: std::path::PathBuf = names.collect();
    let by_path =
        source_path.filter(|_| here.ends_with(&inner)).and_then(|_| here.ancestors().nth(inner.iter().count()));
    let by_git = || here.ancestors().find(|above| above.join(".git").exists());
    Repository::sealed(by_path.or_else(by_git).unwrap_or(&here))
}
