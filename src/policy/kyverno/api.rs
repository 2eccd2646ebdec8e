//! Answers a context entry's API call from the input and the mocks.

use crate::expr::jmespath::{Error, Result};
use crate::policy::{Cluster, Lookup};
use crate::resource::Selector;
use crate::yaml::{Map, Value};

pub(super) fn get(cluster: &Cluster<'_>, group: &str, kind: &str, namespace: &str, name: &str) -> Result<Value> {
    let described = || format!("the {kind} `{}`", format!("{namespace}/{name}").trim_start_matches('/'));
    match if cluster.answers_api_calls() { cluster.get(group, kind, namespace, name) } else { Lookup::Unknown } {
        Lookup::Found(object) => Ok(object),
        Lookup::Absent => Err(Error::Invalid(format!("{} does not exist", described()))),
        Lookup::Unknown => Err(Error::Undecided(format!("{}; add it to the input or a context file", described()))),
    }
}

/// `call` holds the fields of an `apiCall`.
pub(super) fn call(cluster: &Cluster<'_>, call: &Value) -> Result<Value> {
    let method = call["method"].as_str().unwrap_or("GET");
    let url = call["service"]["url"].as_str().unwrap_or(call["urlPath"].text());
    match cluster.response(method, url) {
        Some(response) if (200..300).contains(&response.status) => return Ok(response.body.clone()),
        Some(response) => return Err(Error::Invalid(format!("the call is answered with status {}", response.status))),
        None => {}
    }
    let is_read = method == "GET" && call["service"].is_null() && cluster.answers_api_calls();
    let unanswered =
        || Err(Error::Undecided(format!("the answer to {method} {url}; mock it in a values or context file")));
    is_read.then(|| read(cluster, url)).flatten().unwrap_or_else(unanswered)
}

/// `None` if the input cannot say.
fn read(cluster: &Cluster<'_>, url: &str) -> Option<Result<Value>> {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    let (group, version, rest) = match parts.as_slice() {
        ["api", version, rest @ ..] => ("", *version, rest),
        ["apis", group, version, rest @ ..] => (*group, *version, rest),
        _ => return None,
    };
    let (namespace, plural, name) = match *rest {
        ["namespaces", namespace, plural] => (namespace, plural, None),
        ["namespaces", namespace, plural, name] => (namespace, plural, Some(name)),
        [plural] => ("", plural, None),
        [plural, name] => ("", plural, Some(name)),
        _ => return None,
    };
    let kind = cluster.kind_of_plural(group, plural)?;
    if let Some(name) = name {
        return Some(get(cluster, group, &kind, namespace, name));
    }
    let mut items = cluster.list(group, &kind, namespace)?;
    for (parameter, value) in url::form_urlencoded::parse(query.as_bytes()) {
        match parameter.as_ref() {
            "labelSelector" => {
                let selector: Selector = value.parse().ok()?;
                items.retain(|item| selector.matches(&item["metadata"]["labels"]));
            }
            "limit" => items.truncate(value.parse().ok().filter(|limit| *limit > 0)?),
            _ => return None,
        }
    }
    let api_version = format!("{group}/{version}").trim_start_matches('/').into();
    let list = [("apiVersion", api_version), ("kind", format!("{kind}List").into()), ("items", Value::from(items))];
    Some(Ok(Map::from_iter(list).into()))
}
