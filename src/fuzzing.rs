//! The targets of `tools/fuzz`. Each takes any bytes, and panics only where precast is wrong.
//!
//! An input is a few texts with a byte `0xff` between them, so that a manifest is a good seed.

use std::sync::Arc;

use crate::config::{Host, Loaded, Options};
use crate::diagnostic::any_error;
use crate::host::{admission, argocd, krm};
use crate::session::Session;
use crate::source::Source;
use crate::yaml::{self, Map, Path, Value, path};

const POD: &str = "
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, labels: {app: web, a.b/c: '1'}, creationTimestamp: '2030-01-31T12:00:00Z'}
spec:
  priority: -7
  hostPID: false
  containers:
    - {name: web, image: 'example.com/web:1.2.3', ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5}}}
    - {name: sidé, image: busybox, args: ['{{ request.operation }}', 90s, 1Gi, '[1, 2]'], env: []}
";

fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |&byte| byte == 0xff);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

fn source(bytes: &[u8]) -> Arc<Source> {
    Arc::new(Source::from_bytes("fuzz", bytes))
}

fn value(bytes: &[u8]) -> Option<Value> {
    yaml::parse_value(str::from_utf8(bytes).ok()?).ok()
}

fn paths(value: &Value, here: &Path, found: &mut Vec<Path>) {
    found.push(here.clone());
    value.entries().for_each(|(key, child)| paths(child, &here.child(key), found));
    value.items().iter().enumerate().for_each(|(index, child)| paths(child, &here.child(index), found));
}

/// Documents, a value to write into them, and two bytes for each edit. The edited text must read as the edited value.
pub fn splice(input: &[u8]) {
    let [text, written, edits] = parts(input);
    let written = value(written).unwrap_or_else(|| String::from_utf8_lossy(written).as_ref().into());
    let mut diagnostics = Vec::new();
    let documents = yaml::read(&source(text), &mut diagnostics);
    crate::report::diagnostics::to_text(&diagnostics, false);
    for document in documents.iter().filter(|document| document.value().as_map().is_some()) {
        let mut edited = document.value().clone();
        for &[place, action] in edits.as_chunks().0.iter().take(8) {
            let mut places = Vec::new();
            paths(&edited, &Path::default(), &mut places);
            let at = &places[usize::from(place) % places.len()];
            document.locate(at).column();
            match (action % 4, edited.place(at)) {
                (0, Ok(Value::Map(map))) => map.insert(written.as_str().unwrap_or("new"), written.clone()),
                (0, Ok(Value::List(list))) => {
                    let index = usize::from(action / 4) % (list.len() + 1);
                    list.to_mut().insert(index, written.clone());
                }
                (1, _) => drop(edited.remove(at)),
                (_, Ok(slot)) if !at.is_empty() => *slot = written.clone(),
                _ => {}
            }
        }
        if yaml::parse_value(&edited.to_string()).is_err() {
            continue;
        }
        assert_eq!(yaml::parse_value(&yaml::to_yaml(&edited)), Ok(edited.clone()));
        match document.text_for(&edited) {
            Ok(text) => assert_eq!(yaml::parse_value(&text), Ok(edited), "{text}"),
            // Explicit keys, aliases and bare tags as keys, and keys too long for an implicit one may be refused.
            Err(refusal) => {
                let is_long = written.to_string().len() > 1000;
                assert!(is_long || document.text().contains(['?', '*', '!']), "{refusal}: {edited}")
            }
        }
    }
}

/// Judges `object` by a deployed ClusterPolicy that has `rule`.
fn judge(rule: &[(Path, Value)], object: &[u8]) {
    let policy = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: fuzz}
spec: {rules: [{name: rule, match: {any: [{resources: {kinds: [Pod]}}]}}]}";
    let mut policy = value(policy.as_bytes()).unwrap_or_default();
    rule.iter().for_each(|(at, part)| drop(policy.set(&path!["spec", "rules", 0].join(at), part.clone())));
    let mut pod = value(POD.as_bytes()).unwrap_or_default();
    _ = pod.set(&path!["spec", "extra"], value(object).unwrap_or_default());
    let sources = [policy, pod].map(|object| Source::new("fuzz", yaml::to_yaml(&object)));
    if let Err(diagnostics) = crate::render_sources(sources, &Options::default()) {
        crate::report::diagnostics::to_text(&diagnostics, false);
    }
}

/// A pattern, for validating and for mutating, and a value to hold to it.
pub fn pattern(input: &[u8]) {
    let [pattern, object] = parts(input);
    let Some(pattern) = value(pattern) else { return };
    judge(&[(path!["validate", "pattern", "spec", "extra"], pattern.clone())], object);
    judge(&[(path!["mutate", "patchStrategicMerge", "spec"], pattern)], object);
}

/// A text with `{{ }}`, as a key, a value and a message, and a value for it to read.
pub fn template(input: &[u8]) {
    let [text, object] = parts(input);
    let text = String::from_utf8_lossy(text);
    let pattern = Map::from_iter([(&*text, &*text)]);
    judge(&[(path!["validate", "message"], (*text).into()), (path!["validate", "pattern"], pattern.into())], object);
}

/// A JMESPath expression, and its data.
pub fn jmespath(input: &[u8]) {
    let [expression, data] = parts(input);
    let data = value(data).filter(|data| !data.is_null()).or_else(|| value(POD.as_bytes())).unwrap_or_default();
    _ = crate::expr::jmespath::search_value(&String::from_utf8_lossy(expression), &data);
}

/// A ResourceList, an AdmissionReview, or Argo CD's parameters and version. Each reply must be well-formed.
pub fn hosts(input: &[u8]) {
    let [text, version] = parts(input);
    let options = Options::from_flags(["--label=env=prod", "--pod-security=baseline"]).unwrap_or_default();
    if let Ok(call) = krm::Call::read(&source(text)) {
        let mut session = call.session(&options);
        let set = session.take(vec![vec![call.list.clone()]]);
        let outcome = session.render(set);
        if let (false, Ok(reply)) = (any_error(&outcome.diagnostics), call.reply(&outcome, false)) {
            let reply = reply.concat();
            assert!(krm::Call::read(&source(reply.as_bytes())).is_ok(), "{reply}");
        }
    }
    if let Ok(review) = admission::Review::read(&source(text)) {
        let mut session = Session::with_config(Loaded::default(), &[], &options, &Host::default(), Vec::new());
        let mut set = session.take(Vec::new());
        let id = review.enter(&mut set, &mut session);
        let outcome = session.render(set);
        if !any_error(&outcome.diagnostics) {
            assert_patch_applies(&value(text).unwrap_or_default()["request"], &review.respond(&outcome, id));
        }
    }
    let variable = |name: &str| {
        let bytes = if name == "ARGOCD_APP_PARAMETERS" { text } else { version };
        Some(String::from_utf8_lossy(bytes).into_owned())
    };
    _ = argocd::settings(&options, &variable);
}

fn assert_patch_applies(request: &Value, answer: &Value) {
    use base64::Engine;
    let Some(encoded) = answer["response"]["patch"].as_str() else { return };
    let operations = base64::prelude::BASE64_STANDARD.decode(encoded).ok().and_then(|text| value(&text));
    let patch = crate::patch::JsonPatch::new(operations.unwrap_or_default().items());
    let patched = patch.and_then(|patch| patch.apply(&request["object"]));
    assert!(patched.is_ok_and(|object| object["metadata"]["labels"]["env"].text() == "prod"), "{answer}");
}
