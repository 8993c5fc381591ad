//! JSON Patch between two JSON texts, so that one new message costs one message.

use serde_json::value::RawValue;

use super::json::{as_array, as_object};
use crate::api::events::PatchStep;

/// Each level is scanned anew, so below this a changed value is replaced whole.
const DEEPEST: usize = 8;
/// What a step costs beyond its path and value.
const STEP_BYTES: usize = 32;

pub fn child_path(path: &str, key: &str) -> String {
    format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"))
}

pub fn diff(steps: &mut Vec<PatchStep>, path: String, old: Option<&RawValue>, new: Option<&RawValue>) {
    diff_at(steps, path, old, new, 0);
}

fn diff_at(steps: &mut Vec<PatchStep>, path: String, old: Option<&RawValue>, new: Option<&RawValue>, depth: usize) {
    let op = match (old, new) {
        (None, None) => return,
        (None, Some(_)) => "add",
        (Some(_), None) => "remove",
        (Some(old), Some(new)) if old.get() == new.get() => return,
        (Some(old), Some(new)) => {
            let start = steps.len();
            // Every step repeats the path, so a long one could make a patch far larger than its value.
            if depth < DEEPEST && path.len() < 256 && diff_inside(steps, &path, old.get(), new.get(), depth + 1) {
                let size = |step: &PatchStep| STEP_BYTES + step.value.as_ref().map_or(0, |value| value.get().len());
                if steps[start..].iter().map(size).sum::<usize>() <= STEP_BYTES + new.get().len() {
                    return;
                }
                steps.truncate(start);
            }
            "replace"
        }
    };
    steps.push(PatchStep { op, path, value: new.map(ToOwned::to_owned) });
}

/// False unless both are objects or both are lists.
fn diff_inside(steps: &mut Vec<PatchStep>, path: &str, old: &str, new: &str, depth: usize) -> bool {
    if let Some((old, new)) = as_object(old).and_then(|old| Some((old, as_object(new)?))) {
        // Some clients refuse a path through these, since it could reach an object's prototype.
        if old.keys().chain(new.keys()).any(|key| key == "__proto__") {
            return false;
        }
        for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
            diff_at(steps, child_path(path, key), old.get(key).copied(), new.get(key).copied(), depth);
        }
        return true;
    }
    let Some((old, new)) = as_array(old).and_then(|old| Some((old, as_array(new)?))) else { return false };
    let same = |(a, b): &(&&RawValue, &&RawValue)| a.get() == b.get();
    let start = old.iter().zip(&new).take_while(same).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(same).count();
    let (mut old, new) = (&old[start..old.len() - end], &new[start..new.len() - end]);
    // Items that were dropped ahead of ones that stay, as when a list is trimmed at the front.
    let dropped = new.first().and_then(|first| old.iter().position(|item| item.get() == first.get())).unwrap_or(0);
    for item in old.split_off(..dropped).unwrap_or_default() {
        diff_at(steps, format!("{path}/{start}"), Some(item), None, depth);
    }
    for position in 0..old.len().max(new.len()) {
        let index = start + position.min(new.len());
        diff_at(steps, format!("{path}/{index}"), old.get(position).copied(), new.get(position).copied(), depth);
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json, value::to_raw_value};

    use super::*;

    fn steps(old: &Value, new: &Value) -> Value {
        let mut steps = Vec::new();
        diff(&mut steps, "/a".into(), Some(&to_raw_value(old).unwrap()), Some(&to_raw_value(new).unwrap()));
        serde_json::to_value(steps).unwrap()
    }

    #[test]
    fn a_trimmed_edited_and_extended_list_costs_its_changes() {
        let item = |n: u32| json!({"n": n, "text": "long enough to be worth a step of its own".repeat(3)});
        let old = json!([item(0), item(1), item(2), item(3)]);
        let mut new = json!([item(1), item(2), item(3), item(4)]);
        new[1]["n"] = json!("two");
        let expected = json!([
            {"op": "remove", "path": "/a/0"},
            {"op": "replace", "path": "/a/1/n", "value": "two"},
            {"op": "add", "path": "/a/3", "value": item(4)},
        ]);
        assert_eq!(steps(&old, &new), expected);
    }

    #[test]
    fn a_patch_is_never_much_larger_than_the_value() {
        let old = Value::from_iter(0..1000);
        assert_eq!(steps(&old, &json!([])), json!([{"op": "replace", "path": "/a", "value": []}]));
    }
}
