//! RFC 6902 patches, on our own tree: an operation copies only the path to what it changes.

use crate::yaml::{Difference, MAX_DEPTH, Map, Path, Step, Str, Value, differences};

/// `copy` can double an object with each operation.
const MOST_COPIED_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub(crate) struct JsonPatch {
    operations: Vec<(Str, Verb)>,
    is_lenient: bool,
}

#[derive(Clone, Debug)]
enum Verb {
    Add(Value),
    Remove,
    Replace(Value),
    Move(Str),
    Copy(Str),
    Test(Value),
}

/// Why an operation could not be read or applied. It never quotes a value.
#[derive(Debug)]
pub(crate) struct PatchError {
    /// The operation's position in the patch.
    pub operation: usize,
    pub message: String,
    /// Whether a `test` did not hold, as opposed to a fault.
    pub test_failed: bool,
}

impl JsonPatch {
    pub fn new(operations: &[Value]) -> Result<Self, PatchError> {
        let read =
            |(operation, value)| read(value).map_err(|message| PatchError { operation, message, test_failed: false });
        Ok(Self { operations: operations.iter().enumerate().map(read).collect::<Result<_, _>>()?, is_lenient: false })
    }

    /// As an API server applies it: `replace` may set a key that is not there, and an index may count from the end.
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    pub fn apply(&self, object: &Value) -> Result<Value, PatchError> {
        let (mut object, mut copied) = (object.clone(), 0);
        for (operation, (pointer, verb)) in self.operations.iter().enumerate() {
            self.step(&mut object, pointer, verb, &mut copied).map_err(|reason| PatchError {
                operation,
                message: format!("`{pointer}` {reason}"),
                test_failed: matches!(verb, Verb::Test(_)),
            })?;
        }
        Ok(object)
    }

    fn step(&self, object: &mut Value, pointer: &str, verb: &Verb, copied: &mut usize) -> Result<(), &'static str> {
        const ABSENT: &str = "does not exist";
        const NO_SOURCE: &str = "has a `from` that does not exist";
        let existing =
            |object: &Value, pointer| self.resolve(object, pointer, false).filter(|it| object.at(it).is_some());
        let value = match verb {
            Verb::Test(wanted) => {
                let is_equal = object[&existing(object, pointer).ok_or(ABSENT)?] == *wanted;
                return is_equal.then_some(()).ok_or("does not have the tested value");
            }
            Verb::Remove => return existing(object, pointer).and_then(|it| object.remove(&it)).map(drop).ok_or(ABSENT),
            Verb::Add(value) | Verb::Replace(value) => value.clone(),
            Verb::Move(from) if pointer.strip_prefix(from.as_str()).is_some_and(|rest| rest.starts_with('/')) => {
                return Err("is inside the value to move");
            }
            Verb::Move(from) => existing(object, from).and_then(|it| object.remove(&it)).ok_or(NO_SOURCE)?,
            Verb::Copy(from) => {
                let value = object[&existing(object, from).ok_or(NO_SOURCE)?].clone();
                *copied += value.to_string().len();
                value
            }
        };
        if *copied > MOST_COPIED_BYTES || segments(pointer).count() + height(&value) > MAX_DEPTH {
            return Err("would make the object too large or too deep");
        }
        if matches!(verb, Verb::Replace(_)) {
            let path = self.resolve(object, pointer, false).filter(|it| self.is_lenient || object.at(it).is_some());
            return path.and_then(|path| object.set(&path, value).ok()).ok_or(ABSENT);
        }
        let path = self.resolve(object, pointer, true).ok_or("has no parent to add to")?;
        match (path.split_last(), object) {
            (Some((Step::Index(index), parent)), object) => {
                if let Ok(Value::List(items)) = object.place(parent) {
                    items.to_mut().insert(*index, value);
                }
            }
            (_, object) => _ = object.set(&path, value),
        }
        Ok(())
    }

    /// The path that `pointer` means, if its parent is there. One that `inserts` may end just past a list.
    fn resolve(&self, object: &Value, pointer: &str, inserts: bool) -> Option<Path> {
        let (mut path, mut here, mut segments) = (Path::default(), Some(object), segments(pointer).peekable());
        while let Some(segment) = segments.next() {
            let step = match here? {
                Value::Map(_) => Step::Key(segment),
                Value::List(items) => {
                    let end = items.len() + usize::from(inserts && segments.peek().is_none());
                    let index = match segment.parse::<isize>() {
                        _ if segment == "-" => items.len(),
                        Ok(index @ ..0) if self.is_lenient => end.checked_add_signed(index)?,
                        Ok(index) if index.to_string() == segment => index.try_into().ok()?,
                        _ => return None,
                    };
                    Step::Index(Some(index).filter(|index| *index < end)?)
                }
                _ => return None,
            };
            here = here?.at(std::slice::from_ref(&step));
            path.push(step);
        }
        Some(path)
    }
}

fn read(operation: &Value) -> Result<(Str, Verb), String> {
    if operation.as_map().is_none() {
        return Err(format!("expected a mapping with `op` and `path`, found {}", operation.kind_name()));
    }
    let field = |key: &str| operation.get(key).cloned().ok_or_else(|| format!("missing field `{key}`"));
    let pointer = |key: &str| match field(key)? {
        Value::Str(text) if text.is_empty() || text.starts_with('/') => Ok(text),
        _ => Err(format!("`{key}` is not a JSON pointer, which starts with `/`")),
    };
    let verb = match field("op")?.text() {
        "add" => Verb::Add(field("value")?),
        "remove" => Verb::Remove,
        "replace" => Verb::Replace(field("value")?),
        "move" => Verb::Move(pointer("from")?),
        "copy" => Verb::Copy(pointer("from")?),
        "test" => Verb::Test(field("value")?),
        _ => return Err("`op` is none of add, remove, replace, move, copy and test".into()),
    };
    Ok((pointer("path")?, verb))
}

/// The keys and indices of a JSON pointer, unescaped.
pub(crate) fn segments(pointer: &str) -> impl Iterator<Item = Str> {
    let unescaped =
        |it: &str| if it.contains('~') { it.replace("~1", "/").replace("~0", "~").into() } else { it.into() };
    pointer.split('/').skip(1).map(unescaped)
}

fn height(value: &Value) -> usize {
    match value {
        Value::List(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Map(map) => 1 + map.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

/// The operations that turn `old` into `new`.
pub(crate) fn json_patch_between(old: &Value, new: &Value) -> Vec<Value> {
    let operation = |difference: Difference<'_>| {
        let (op, value) = match difference {
            Difference::Add(_, value) => ("add", Some(value)),
            Difference::Replace(_, value) => ("replace", Some(value)),
            Difference::Remove(_) => ("remove", None),
        };
        let fields = [("op", op.into()), ("path", Value::from(difference.path().to_pointer()))];
        fields.into_iter().chain(value.map(|value| ("value", value.clone()))).collect::<Map>().into()
    };
    differences(old, new).into_iter().map(operation).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn agrees_with_the_json_patch_crate() {
        let mut random = fastrand::Rng::with_seed(6902);
        let object = json!({"a": {"a": [1, {"a": null}], "a/~": 2, "0": []}, "0": [[0], "x"]});
        let mut applied = 0;
        for _ in 0..20_000 {
            let mut pointer = || -> String {
                let steps = ["/a", "/a", "/a", "/0", "/0", "/1", "/2", "/-", "/-1", "/01", "/a~1~0", "/"];
                (0..random.usize(1..4)).map(|_| random.choice(steps).unwrap()).collect()
            };
            let pointers = [(pointer(), pointer()), (pointer(), pointer())];
            let operation = |(path, from)| {
                let op = random.choice(["add", "add", "remove", "replace", "move", "copy", "test"]);
                json!({"op": op, "path": path, "from": from, "value": random.choice([json!(null), json!([0])])})
            };
            let operations = json!(pointers.map(operation));
            let mut theirs = object.clone();
            let patch = serde_json::from_value::<json_patch::Patch>(operations.clone());
            let applies = patch.is_ok_and(|patch| json_patch::patch(&mut theirs, &patch).is_ok());
            let patch = JsonPatch::new(Value::from(operations.clone()).items());
            let ours = patch.and_then(|patch| patch.apply(&object.clone().into())).ok();
            assert_eq!(ours, applies.then(|| theirs.into()), "{operations}");
            applied += usize::from(applies);
        }
        assert!(applied > 500, "{applied}");
    }
}
