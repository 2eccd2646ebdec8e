//! RFC 6902 patches.

use json_patch::{PatchErrorKind, PatchOperation};
use serde::Deserialize;

use crate::yaml::{Difference, MAX_DEPTH, Map, Value, differences};

/// `copy` can double an object with each operation.
const MOST_COPIED_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub(crate) struct JsonPatch(Vec<PatchOperation>);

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
        let read = |(operation, value): (usize, &Value)| {
            PatchOperation::deserialize(value.to_json()).map_err(|error| {
                let message = match value.as_map() {
                    Some(_) => error.to_string(),
                    None => format!("expected a mapping with `op` and `path`, found {}", value.kind_name()),
                };
                PatchError { operation, message, test_failed: false }
            })
        };
        operations.iter().enumerate().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// The patched object. Keys may be in another order; the splicer keeps the source's.
    pub fn apply(&self, object: &Value) -> Result<Value, PatchError> {
        let mut json = object.to_json();
        let mut copied = 0;
        for (index, operation) in self.0.iter().enumerate() {
            let fail = |reason: &str, test_failed| PatchError {
                operation: index,
                message: format!("`{}` {reason}", operation.path()),
                test_failed,
            };
            let placed = match operation {
                PatchOperation::Add(add) => Some(&add.value),
                PatchOperation::Replace(replace) => Some(&replace.value),
                PatchOperation::Move(moved) => json.pointer(moved.from.as_str()),
                PatchOperation::Copy(copy) => {
                    let value = json.pointer(copy.from.as_str());
                    copied += value.map_or(0, |value| value.to_string().len());
                    value
                }
                _ => None,
            };
            if copied > MOST_COPIED_BYTES || operation.path().count() + placed.map_or(0, height) > MAX_DEPTH {
                return Err(fail("would make the object too large or too deep", false));
            }
            // A failed patch is thrown away, so there is nothing to undo.
            json_patch::patch_unsafe(&mut json, std::slice::from_ref(operation)).map_err(|error| match error.kind {
                PatchErrorKind::TestFailed => fail("does not have the tested value", true),
                PatchErrorKind::InvalidFromPointer => fail("has a `from` that does not exist", false),
                PatchErrorKind::CannotMoveInsideItself => fail("is inside the value to move", false),
                _ if matches!(operation, PatchOperation::Add(_)) => fail("has no parent to add to", false),
                _ => fail("does not exist", matches!(operation, PatchOperation::Test(_))),
            })?;
        }
        Ok(json.into())
    }
}

fn height(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        serde_json::Value::Object(map) => 1 + map.values().map(height).max().unwrap_or(0),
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
