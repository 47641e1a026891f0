//! Applies a JSON Patch (RFC 6902) to a live object, which an earlier run may have patched already.

use json_patch::PatchOperation;
use serde_json::Value;

use super::json;
use crate::yaml::is_within;

/// A list item that differs from the item to add, but perhaps only by the API server's defaults.
#[derive(Clone, PartialEq)]
pub struct Lookalike {
    pub wanted: Value,
    pub(super) list: String,
    item: Value,
}

/// Applies the operations, and skips those whose result is already in the object.
pub fn apply(
    operations: &[PatchOperation],
    object: &Value,
    other_items: &[Lookalike],
) -> Result<Value, String> {
    let mut patched = object.clone();
    let mut failed_test = None;
    for (index, operation) in operations.iter().enumerate() {
        let is_done = match operation {
            PatchOperation::Add(_) | PatchOperation::Copy(_) => {
                is_inserted(operation, operations, object, other_items)
            }
            PatchOperation::Remove(_) => {
                is_removed(operation.path().as_str(), &operations[..index], &patched)
            }
            PatchOperation::Move(moved) => {
                patched.pointer(moved.from.as_str()).is_none()
                    && patched.pointer(moved.path.as_str()).is_some()
            }
            PatchOperation::Replace(_) | PatchOperation::Test(_) => false,
        };
        if is_done {
            continue;
        }
        match json::apply_one(index, operation, &mut patched) {
            Err(error) if is_test(operation) => failed_test = failed_test.or(Some(error)),
            Err(error) => return Err(failed_test.unwrap_or(error)),
            Ok(()) => {}
        }
    }
    // A `test` may fail because an earlier run already made the edit that it guards. So a failed test is an
    // error only if the patch would change the object, or has nothing but tests.
    match failed_test {
        Some(error) if patched != *object || operations.iter().all(is_test) => Err(error),
        _ => Ok(patched),
    }
}

fn is_test(operation: &PatchOperation) -> bool {
    matches!(operation, PatchOperation::Test(_))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn is_insertion(operation: &PatchOperation) -> bool {
    matches!(operation, PatchOperation::Add(_) | PatchOperation::Copy(_))
}

/// Finds the lookalikes of each item that the operations insert, unless the list has exactly that item.
pub fn lookalikes(operations: &[PatchOperation], object: &Value) -> Vec<(String, Lookalike)> {
    let mut found = Vec::new();
    for insertion in operations.iter().filter(|operation| is_insertion(operation)) {
        let list = parent(insertion.path().as_str());
        let items = kept_items(list, operations, object).unwrap_or_default();
        let Some(wanted) = json::written(insertion, object).filter(|it| !items.contains(it)) else {
            continue;
        };
        for (index, item) in items.iter().enumerate().filter(|(_, item)| includes(item, wanted)) {
            let lookalike = Lookalike { wanted: wanted.clone(), list: list.into(), item: item.clone() };
            found.push((format!("{list}/{index}"), lookalike));
        }
    }
    found
}

/// Returns the items of the list, unless an operation replaces the list or one of its parents.
fn kept_items<'a>(list: &str, operations: &[PatchOperation], object: &'a Value) -> Option<&'a [Value]> {
    let is_rebuilt = operations.iter().any(|other| {
        let path = other.path().as_str();
        !is_test(other) && is_within(list, path) && !object.pointer(parent(path)).is_some_and(Value::is_array)
    });
    object.pointer(list).and_then(Value::as_array).map(Vec::as_slice).filter(|_| !is_rebuilt)
}

/// Whether the list already contains the item to insert. Arguments such as `--level` and `2` belong together,
/// so scalars count as present only if all of them are, and appended ones only if they are in a row.
fn is_inserted(
    insertion: &PatchOperation,
    operations: &[PatchOperation],
    object: &Value,
    other_items: &[Lookalike],
) -> bool {
    let list = parent(insertion.path().as_str());
    let Some(items) = kept_items(list, operations, object) else { return false };
    let is_same = |item: &Value, wanted: &Value| {
        let is_other =
            |other: &Lookalike| other.list == list && other.item == *item && other.wanted == *wanted;
        includes(item, wanted) && !other_items.iter().any(is_other)
    };
    let is_there = |wanted: &Value| items.iter().any(|item| is_same(item, wanted));
    let siblings = || operations.iter().filter(|it| !is_test(it) && parent(it.path().as_str()) == list);
    let values: Vec<_> = siblings().filter_map(|sibling| json::written(sibling, object)).collect();
    match json::written(insertion, object) {
        Some(item) if item.is_object() => is_there(item),
        Some(_) if siblings().all(|sibling| sibling.path().as_str().ends_with("/-")) => {
            let is_them = |row: &[Value]| row.iter().zip(&values).all(|(item, wanted)| is_same(item, wanted));
            items.windows(values.len().max(1)).any(is_them)
        }
        Some(_) => values.into_iter().all(is_there),
        None => false,
    }
}

/// Whether the removal is already done. If earlier `test` operations describe the list item to remove, no item
/// may pass them, since it could be at another index. Otherwise `path` must be missing.
fn is_removed(path: &str, earlier: &[PatchOperation], object: &Value) -> bool {
    let passes = |item: &Value| {
        earlier.iter().all(|operation| match operation {
            PatchOperation::Test(test) if is_within(test.path.as_str(), path) => {
                item.pointer(&test.path.as_str()[path.len()..]) == Some(&test.value)
            }
            _ => true,
        })
    };
    let list = object.pointer(parent(path)).and_then(Value::as_array);
    let is_guarded = earlier.iter().any(|it| is_test(it) && is_within(it.path().as_str(), path));
    match list.filter(|_| is_guarded) {
        Some(items) => !items.iter().any(passes),
        None => object.pointer(path).is_none(),
    }
}

/// Whether `live` may be `wanted`, with defaults that the API server added and without empty values it dropped.
fn includes(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(_) | Value::Null, Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| includes(&live[key], wanted))
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| includes(live, wanted))
        }
        (Value::Null, Value::Array(wanted)) => wanted.is_empty(),
        (Value::Null, _) => wanted.is_null() || *wanted == "" || *wanted == false || *wanted == 0,
        _ => live == wanted,
    }
}
