//! `patchesJson6902`, which is more forgiving than the RFC: `add` makes missing parents,
//! `remove` ignores a missing path, and an index may count from the end.

use crate::expr::jmespath::{Error, Meter, Result};
use crate::patch::{JsonPatch, segments};
use crate::yaml::{self, MAX_DEPTH, Map, Path, Step, Value};

/// The operations in the text of a patch.
pub(super) fn parse(text: &Value) -> Result<Value, String> {
    let operations = match text {
        Value::Str(text) => yaml::parse_value(text).map_err(|reason| format!("the patch is not YAML: {reason}"))?,
        other => other.clone(),
    };
    if operations.as_list().is_none() && !operations.is_null() {
        return Err(format!("the patch must be a list of operations, not {}", operations.kind_name()));
    }
    JsonPatch::new(operations.items())
        .map_err(|error| format!("operation {}: {}", error.operation + 1, error.message))?;
    Ok(operations)
}

pub(super) fn apply(object: &Value, operations: &Value, meter: &Meter) -> Result<Value> {
    let mut object = object.clone();
    for (at, operation) in operations.items().iter().enumerate() {
        let path = prepare(&mut object, operation["path"].text(), operation["op"].text() == "add", meter)?;
        if operation["op"].text() == "remove" && object.at(&path).is_none() {
            continue;
        }
        let mut operation = operation.as_map().cloned().unwrap_or_default();
        operation.insert("path", path.to_pointer());
        let patched = JsonPatch::new(&[operation.into()]).and_then(|patch| patch.apply(&object));
        object = patched.map_err(|error| Error::Invalid(format!("operation {}: {}", at + 1, error.message)))?;
        meter.weigh(&object[&path])?;
    }
    Ok(object)
}

/// The path that `pointer` means in `object`. For an `add`, its parents are made.
fn prepare(object: &mut Value, pointer: &str, adds: bool, meter: &Meter) -> Result<Path> {
    let segments: Vec<_> = segments(pointer).collect();
    if segments.len() > MAX_DEPTH {
        return Err(Error::Limit(format!("a patch's path is more than {MAX_DEPTH} levels deep")));
    }
    let mut path = Path::default();
    for (at, segment) in segments.iter().enumerate() {
        let next = segments.get(at + 1);
        let step = match (&object[&path], segment.parse::<i64>()) {
            (Value::List(items), _) if segment == "-" && adds => Step::Index(items.len()),
            (Value::List(items), Ok(index)) => {
                let end = items.len() as i64 + i64::from(adds && (next.is_none() || items.is_empty()));
                usize::try_from(if index < 0 { index + end } else { index })
                    .map_or(segment.as_str().into(), Step::Index)
            }
            _ => segment.as_str().into(),
        };
        if let Step::Index(index) = step
            && adds
            && next.is_some()
            && let Ok(Value::List(items)) = object.place(&path)
            && index >= items.len()
        {
            meter.charge(index)?;
            items.to_mut().resize(index + 1, Value::Null);
        }
        path.push(step);
        if let Some(next) = next.filter(|_| adds && object[&path].is_null()) {
            let is_index = next == "-" || next.parse::<i64>().is_ok();
            let length = next.parse().unwrap_or(0);
            meter.charge(length)?;
            _ = object.set(&path, if is_index { Value::from(vec![Value::Null; length]) } else { Map::new().into() });
        }
    }
    Ok(path)
}
