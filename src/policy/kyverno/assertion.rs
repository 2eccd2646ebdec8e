//! `validate.assert`: assertion trees, as far as they keep to the JMESPath of the other rules.

use super::frame::Frame;
use super::images::children;
use super::validate::Finding;
use crate::expr::jmespath::{Error, Plain, Query, Result, Scope};
use crate::policy::Lookup;
use crate::yaml::{Map, Path, Step, Str, Value, path};

pub(super) enum Assertion {
    Equal(Value),
    /// Equal to what an `(expression)` gives on the value itself.
    Computed(Query),
    List(Vec<Assertion>),
    Map(Vec<Branch>),
    /// It needs bindings, operators or functions of the community's dialect.
    Unsupported(String),
}

pub(super) struct Branch {
    key: Str,
    query: Option<Query>,
    /// `~.key`: the assertion is about each item.
    is_each: bool,
    assertion: Assertion,
}

/// Whether `data` meets an assertion `tree` that is part of no rule.
pub(crate) fn holds(tree: &Value, data: &Value) -> Result<bool> {
    Ok(Assertion::new(tree).check(data, &Path::default(), &Plain::new(data))?.is_none())
}

fn expression(text: &str) -> Option<&str> {
    text.strip_prefix('(')?.strip_suffix(')')
}

fn unescaped(text: &str) -> &str {
    text.strip_prefix('\\').and_then(|text| text.strip_suffix('\\')).unwrap_or(text)
}

impl Assertion {
    pub fn new(tree: &Value) -> Self {
        let compiled = match tree {
            Value::List(items) => Ok(Self::List(items.iter().map(Self::new).collect())),
            Value::Map(map) => map.iter().map(Branch::new).collect::<Result<_, _>>().map(Self::Map),
            Value::Str(text) => expression(text)
                .map_or(Ok(Self::Equal(unescaped(text).into())), |it| Query::compile(it).map(Self::Computed)),
            other => Ok(Self::Equal(other.clone())),
        };
        compiled.unwrap_or_else(Self::Unsupported)
    }

    pub fn judge(&self, frame: &Frame<'_>) -> Result<Finding> {
        let (request, scope) = (frame.request(), frame.scope());
        let mut payload =
            Map::from_iter([("object", request.object.clone()), ("oldObject", request.old_object.clone())]);
        payload.insert("operation", request.operation.name());
        if self.reads("admissionInfo") {
            payload.insert("admissionInfo", scope.variable(&["request".into()])?.cloned().unwrap_or_default());
        }
        match request.namespace_object() {
            Lookup::Found(namespace) => payload.insert("namespaceLabels", namespace["metadata"]["labels"].clone()),
            Lookup::Unknown if self.reads("namespaceLabels") => {
                return Err(Error::Undecided(super::matching::unknown_namespace(request)));
            }
            _ => {}
        }
        Ok(self.check(&payload.into(), &Path::default(), &scope)?.map_or(Finding::Pass, |(path, problem)| {
            let field = path.strip_prefix(&path!["object"][..]).unwrap_or_default().into();
            Finding::Fail { message: format!("{path}: {problem}"), field }
        }))
    }

    fn reads(&self, name: &str) -> bool {
        matches!(self, Self::Map(branches) if branches.iter().any(|branch| branch.key.contains(name)))
    }

    /// The first place that is wrong, and how.
    fn check(&self, value: &Value, path: &Path, scope: &dyn Scope) -> Result<Option<(Path, String)>> {
        let wrong = |problem: String| Ok(Some((path.clone(), problem)));
        let equal = |wanted: &Value| {
            if value == wanted { Ok(None) } else { wrong(format!("Invalid value: {value}: Expected value: {wanted}")) }
        };
        match self {
            Self::Unsupported(reason) => {
                Err(Error::Undecided(format!("an expression of `assert` is not supported: {reason}")))
            }
            Self::Equal(wanted) => equal(wanted),
            Self::Computed(query) => equal(&search(query, value, scope)?),
            Self::List(wanted) if value.as_list().map(|items| items.len()) != Some(wanted.len()) => {
                wrong(format!("expected a list of {}", wanted.len()))
            }
            Self::List(wanted) => {
                first(wanted.iter().zip(children(value)).map(|(it, (at, item))| it.check(item, &path.child(at), scope)))
            }
            Self::Map(branches) if branches.is_empty() && value.is_null() => wrong("Required value".into()),
            Self::Map(branches) => {
                first(branches.iter().map(|branch| branch.check(value, &path.child(&branch.key), scope)))
            }
        }
    }
}

impl Branch {
    fn new((key, tree): (&Str, &Value)) -> Result<Self, String> {
        let each = key.strip_prefix('~').and_then(|rest| rest.split_once('.')).map(|(_, key)| key);
        let key = each.unwrap_or(key);
        let key = key
            .rsplit_once("->")
            .filter(|(_, name)| name.chars().all(char::is_alphanumeric))
            .map_or(key, |(key, _)| key);
        let query = expression(key).map(Query::compile).transpose()?;
        Ok(Self { key: unescaped(key).into(), query, is_each: each.is_some(), assertion: Assertion::new(tree) })
    }

    fn check(&self, parent: &Value, path: &Path, scope: &dyn Scope) -> Result<Option<(Path, String)>> {
        let value = match (&self.query, parent.get(&self.key)) {
            (Some(query), _) => search(query, parent, scope)?,
            (None, Some(value)) => value.clone(),
            (None, None) => {
                return Ok(Some((path.clone(), "Required value: field not found in the input object".into())));
            }
        };
        let check = |(step, item): (Step, &Value)| self.assertion.check(item, &path.child(step), scope);
        if self.is_each { first(children(&value).map(check)) } else { self.assertion.check(&value, path, scope) }
    }
}

fn first<T>(mut results: impl Iterator<Item = Result<Option<T>>>) -> Result<Option<T>> {
    results.find_map(Result::transpose).transpose()
}

fn search(query: &Query, value: &Value, scope: &dyn Scope) -> Result<Value> {
    query
        .search(value, scope)
        .or_else(|error| if matches!(error, Error::UnknownKey(_)) { Ok(Value::Null) } else { Err(error) })
}
