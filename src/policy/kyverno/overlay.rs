//! `patchStrategicMerge`: resolves the patch's anchors against the object, then merges as kustomize does.

use super::anchor::{self, Anchor};
use super::pattern::Pattern;
use crate::expr::jmespath::{Error, Meter, Result};
use crate::patch;
use crate::yaml::{Map, Str, Value};

pub(crate) fn apply(object: &Value, patch: &Value, meter: &Meter) -> Result<Value> {
    if patch.as_map().is_none() {
        return Err(Error::Invalid(format!("the patch must be a mapping, not {}", patch.kind_name())));
    }
    let mut patch = patch.clone();
    let plain = match resolve(&mut patch, Some(object), meter) {
        Ok(()) => without_anchors(&patch, false),
        Err(Stop::Unmet(_)) => None,
        Err(Stop::Limit(error)) => return Err(error),
    };
    plain.map_or(Ok(object.clone()), |plain| patch::kustomize_merge(object, &plain).map_err(Error::Invalid))
}

enum Stop {
    /// A conditional or global anchor does not hold.
    Unmet(Anchor),
    Limit(Error),
}

fn is_condition(key: &str) -> bool {
    matches!(anchor::split(key).0, Some(Anchor::Condition | Anchor::Global))
}

fn is_anchor(key: &str) -> bool {
    is_condition(key) || anchor::split(key).0 == Some(Anchor::AddIfAbsent)
}

fn has_key(patch: &Value, is_wanted: fn(&str) -> bool) -> bool {
    patch.items().iter().any(|item| has_key(item, is_wanted))
        || patch.entries().any(|(key, value)| is_wanted(key) || has_key(value, is_wanted))
}

/// Settles the `+( )` keys, checks the conditions, and adds an item for each item that an anchored one selects.
fn resolve(patch: &mut Value, object: Option<&Value>, meter: &Meter) -> Result<(), Stop> {
    meter.charge(1).map_err(Stop::Limit)?;
    match patch {
        Value::Map(map) => resolve_map(map, object.unwrap_or(&Value::Null), meter),
        Value::List(items) if items.first().is_some_and(|first| first.as_map().is_some()) => {
            let mut selected = Vec::new();
            for item in items.iter().filter(|item| has_key(item, is_anchor)) {
                select(item.clone(), object, &mut selected, meter)?;
            }
            items.to_mut().extend(selected);
            Ok(())
        }
        _ => Ok(()),
    }
}

fn resolve_map(patch: &mut Map, object: &Value, meter: &Meter) -> Result<(), Stop> {
    resolve_additions(patch, object);
    let keys: Vec<Str> = patch.keys().cloned().collect();
    for anchor in [Anchor::Global, Anchor::Condition] {
        for key in keys.iter().filter(|key| anchor::split(key).0 == Some(anchor)) {
            let found = object.get(anchor::split(key).1).ok_or(Stop::Unmet(anchor))?;
            let wanted = patch.entry(key);
            let adds = if let Value::Map(wanted) = wanted { resolve_additions(wanted, found) } else { false };
            if !adds
                && Pattern::new(&as_compared(wanted)).check(&as_compared(found), meter).map_err(Stop::Limit)?.is_err()
            {
                return Err(Stop::Unmet(anchor));
            }
        }
    }
    keys.iter().filter(|key| !is_condition(key)).try_for_each(|key| resolve(patch.entry(key), object.get(key), meter))
}

/// A condition on a scalar compares the two as text.
fn as_compared(value: &Value) -> Value {
    if matches!(value, Value::Str(_) | Value::List(_) | Value::Map(_)) {
        value.clone()
    } else {
        value.to_string().into()
    }
}

/// Whether there was a `+( )` key.
fn resolve_additions(patch: &mut Map, object: &Value) -> bool {
    let mut has_additions = false;
    let entries = patch.iter().filter_map(|(key, value)| match anchor::split(key) {
        (Some(Anchor::AddIfAbsent), bare) => {
            has_additions = true;
            object.get(bare).is_none().then(|| (bare.into(), value.clone()))
        }
        _ => Some((key.clone(), value.clone())),
    });
    *patch = entries.collect();
    has_additions
}

/// Kyverno works on one copy of `item` throughout, so the first item it meets settles each `+( )` for the rest.
fn select(mut item: Value, list: Option<&Value>, selected: &mut Vec<Value>, meter: &Meter) -> Result<(), Stop> {
    let is_global = has_key(&item, |key| anchor::split(key).0 == Some(Anchor::Global));
    let (mut is_met, mut is_unmet) = (false, false);
    let candidates = list.map_or(vec![None], |list| list.items().iter().map(Some).collect());
    for candidate in candidates {
        match resolve(&mut item, candidate, meter) {
            Err(Stop::Unmet(anchor)) => is_unmet |= anchor == Anchor::Global,
            Err(limit) => return Err(limit),
            Ok(()) if is_global => is_met = true,
            Ok(()) => {
                meter.weigh(&item).map_err(Stop::Limit)?;
                let name = candidate.and_then(|candidate| candidate.get("name")).filter(|name| !name.is_null());
                if let (Some(name), Some(Value::Map(mut plain))) = (name, without_anchors(&item, true)) {
                    plain.insert("name", name.clone());
                    selected.push(plain.into());
                }
            }
        }
    }
    if is_unmet && !is_met { Err(Stop::Unmet(Anchor::Global)) } else { Ok(()) }
}

/// What is left to merge. As in Kyverno, that never includes an empty mapping.
fn without_anchors(patch: &Value, is_condition_value: bool) -> Option<Value> {
    match patch {
        Value::Map(map) => {
            let entries = map.iter().filter_map(|(key, value)| match is_condition(key) {
                true => Some((anchor::split(key).1.into(), without_anchors(value, true)?)),
                false => Some((key.clone(), without_anchors(value, false)?)),
            });
            Some(entries.collect::<Map>()).filter(|plain| !plain.is_empty()).map(Value::Map)
        }
        Value::List(items) => {
            let kept = items.iter().filter(|item| !has_key(item, is_anchor));
            let plain: Value = kept.filter_map(|item| without_anchors(item, false)).collect();
            (items.is_empty() || !plain.items().is_empty()).then_some(plain)
        }
        scalar => (!is_condition_value).then(|| scalar.clone()),
    }
}
