//! A GeneratingPolicy's `generate` entries: calls of `generator.Apply`, or YAML templates.

use std::sync::Arc;

use super::expression::{Expression, Stop};
use super::reader::{Part, Reader};
use crate::expr::cel::{Declarations, Evaluation};
use crate::policy::{Request, View};
use crate::source::Source;
use crate::yaml::{self, Str, Value, path};

/// What a server sets, and a copy of an object must not bring along.
const SERVER_METADATA: [&str; 5] = ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];

pub(super) struct Generations(Vec<Generation>);

enum Generation {
    Call(Expression),
    Document(Template),
}

enum Template {
    Plain(Value),
    List(Vec<Template>),
    Map(Vec<(Str, Template)>),
    /// Each `(( ))` with the text before it, and then the rest.
    Text(Vec<(String, Expression)>, String),
}

impl Generations {
    pub fn read(part: &Part<'_>, declarations: &Declarations, reader: &mut Reader<'_>) -> Self {
        let mut all = Vec::new();
        for entry in reader.records(part, "expression template") {
            if !entry.get("template").is_set() {
                all.push(Generation::Call(reader.expression(&entry.get("expression"), declarations)));
                continue;
            }
            let (text, mut problems) = (entry.get("template").get("value"), Vec::new());
            let interpolates = reader.choice(&entry.get("template").get("interpolate"), &["none", "cel"]) == "cel";
            let documents = yaml::read(&Arc::new(Source::new("", text.text())), &mut problems);
            if let Some(problem) = problems.iter().find(|problem| problem.is_error()) {
                reader.refuse(
                    &text,
                    format!("the template is not YAML: {}", problem.message),
                    "quote the values that hold `: ` or `#`",
                );
            }
            for document in documents.iter().map(|document| document.value()).filter(|value| !value.is_null()) {
                let compile = &mut |source: &str| reader.compile(source, &text, declarations);
                all.push(Generation::Document(if interpolates {
                    Template::new(document, compile)
                } else {
                    Template::Plain(document.clone())
                }));
            }
        }
        if all.is_empty() {
            reader.refuse(part, "the policy generates nothing", "add an entry with an `expression` under `generate`");
        }
        Self(all)
    }

    /// `home` is a namespaced policy's namespace.
    pub fn run(&self, evaluation: &mut Evaluation<'_>, request: &Request<'_>, home: &str) -> Result<Vec<Value>, Stop> {
        let mut made = Vec::new();
        for generation in &self.0 {
            match generation {
                Generation::Call(expression) => drop(expression.evaluate(evaluation)?),
                Generation::Document(template) => made.push((None, template.render(evaluation)?)),
            }
            made.extend(evaluation.take_generated());
        }
        made.into_iter().map(|(namespace, object)| placed(object, namespace.as_deref(), request, home)).collect()
    }
}

fn placed(mut object: Value, namespace: Option<&str>, request: &Request<'_>, home: &str) -> Result<Value, Stop> {
    let (api_version, kind) = (object["apiVersion"].text(), object["kind"].text());
    if api_version.is_empty() || kind.is_empty() || object["metadata"].as_map().is_none() {
        return Err(Stop::Error("a generated object needs `apiVersion`, `kind` and `metadata`".into()));
    }
    let is_namespaced = request.cluster.kind(api_version, kind).is_namespaced;
    let namespace = Str::from(
        namespace.or(Some(home).filter(|it| !it.is_empty())).unwrap_or(object["metadata"]["namespace"].text()),
    );
    if !home.is_empty() && (namespace != home || !is_namespaced) {
        return Err(Stop::Error("a namespaced policy can only generate objects in its own namespace".into()));
    }
    let is_cluster = request.cluster.view == View::Cluster;
    if namespace.is_empty() || is_cluster && !is_namespaced {
        object.remove(&path!["metadata", "namespace"]);
    } else {
        _ = object.set(&path!["metadata", "namespace"], namespace);
    }
    for key in SERVER_METADATA.into_iter().filter(|_| is_cluster) {
        object.remove(&path!["metadata", key]);
    }
    Ok(object)
}

impl Template {
    fn new(value: &Value, compile: &mut dyn FnMut(&str) -> Expression) -> Self {
        match value {
            Value::List(items) => Self::List(items.iter().map(|item| Self::new(item, compile)).collect()),
            Value::Map(map) => {
                Self::Map(map.iter().map(|(key, value)| (key.clone(), Self::new(value, compile))).collect())
            }
            Value::Str(text) if text.contains("((") => {
                let (mut holes, mut before, mut rest) = (Vec::new(), String::new(), text.as_str());
                while let Some((head, tail)) = rest.split_once("((") {
                    if let Some(head) = head.strip_suffix('\\') {
                        before.extend([head, "(("]);
                        rest = tail;
                        continue;
                    }
                    let end = closing(tail).unwrap_or(tail.len());
                    holes.push((std::mem::take(&mut before) + head, compile(&tail[..end])));
                    rest = tail.get(end + 2..).unwrap_or_default();
                }
                Self::Text(holes, before + rest)
            }
            _ => Self::Plain(value.clone()),
        }
    }

    /// A placeholder that is a whole value keeps its type.
    fn render(&self, evaluation: &mut Evaluation<'_>) -> Result<Value, Stop> {
        match self {
            Self::Plain(value) => Ok(value.clone()),
            Self::List(items) => items.iter().map(|item| item.render(evaluation)).collect(),
            Self::Map(entries) => entries
                .iter()
                .map(|(key, value)| Ok((key.clone(), value.render(evaluation)?)))
                .collect::<Result<_, _>>()
                .map(Value::Map),
            Self::Text(holes, rest) if holes.len() == 1 && holes[0].0.is_empty() && rest.is_empty() => {
                holes[0].1.value(evaluation)
            }
            Self::Text(holes, rest) => {
                let piece = |(before, hole): &(String, Expression)| match hole.value(evaluation)? {
                    Value::Null | Value::List(_) | Value::Map(_) => {
                        Err(Stop::Error("a placeholder inside text must give a scalar".into()))
                    }
                    scalar => Ok([before, &*crate::expr::go::text(&scalar)].concat()),
                };
                Ok((holes.iter().map(piece).collect::<Result<String, _>>()? + rest).into())
            }
        }
    }
}

/// Where the `))` is that ends a placeholder, past the expression's own brackets and strings.
fn closing(text: &str) -> Option<usize> {
    let (mut depth, mut quote, mut bytes) = (0usize, None, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', Some(_)) => drop(bytes.next()),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(open)) if open == byte => quote = None,
            (b'(', None) => depth += 1,
            (b')', None) if depth == 0 && text[at..].starts_with("))") => return Some(at),
            (b')', None) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}
