//! A recipe to start from, with a comment on each setting that is worth changing.

use serde_json::{Map, Value, json};

use super::text::{one_line, printable_json};
use crate::{Error, Recipe, Result};

const HEADING: &str = "\
#:schema ./recipe.schema.json
# For help in an editor, write that file: shardwright schema recipe > recipe.schema.json
# To compile: shardwright compile --recipe FILE --out DIR
";
/// Comments line up here, where the setting leaves room.
const COMMENT_COLUMN: usize = 42;

fn comment(table: &str, key: &str, value: &Value, annotated: bool) -> Option<&'static str> {
    Some(match (key, value.as_str()) {
        ("max_rejects", _) => "bad rows to allow, such as 10 or \"1%\"",
        ("kind", Some("int" | "class" | "multi" | "float")) => "int, class, multi or float",
        ("columns", _) if annotated => "the whole record; leave as it is",
        ("clean" | "sentence_tags" | "ngrams", _) if annotated => {
            "off, so that annotations keep their places"
        }
        ("numbers", _) => "whether labels are class ids already",
        ("columns", _) => "names, or positions from 1",
        ("clean", _) => "also backslashes, escapes, broken-entities, nfc, nfkc",
        ("tokenizer", _) => "en, whitespace, unicode, chars, a file or hf:MODEL",
        ("sentence_tags", _) => "<p> sentence </s> sentence </p>",
        ("ngrams", _) => "every order up to this",
        ("ids", _) if value.get("hash").is_some() => "or { vocab = {} }",
        ("ids", _) => "vocab takes min_count and max_size; or { hash = 10_000_000 }",
        ("base", _) => "subtracted from each label",
        ("edges", _) => "ladder, auto, mean+std, none, or a list such as [64, 128]",
        ("overflow", _) => "past the last edge: truncate, split, skip or reject",
        ("shard_size", _) => "bytes, or a size such as \"64MB\"",
        ("pad", _) => "right, left or none",
        ("format", _) if table == "output" => "shards are parquet, mindrecord or megatron",
        _ => return None,
    })
}

/// `resolved` as TOML. Settings that follow from others are left out, unless the `given` recipe has them.
pub(crate) fn starter_recipe(given: &Recipe, resolved: &Recipe, remarks: &[String]) -> Result<String> {
    let mut recipe = resolved.clone();
    (recipe.buckets.by, recipe.buckets.pad_id) = (given.buckets.by.clone(), given.buckets.pad_id);
    let Ok(Value::Object(mut recipe)) = serde_json::to_value(recipe) else {
        return Err(Error::Internal("a recipe is not a table".into()));
    };
    let fields = recipe.get_mut("fields").and_then(Value::as_array_mut).into_iter().flatten();
    fields.filter_map(Value::as_object_mut).for_each(shorten);
    let mut text = String::from(HEADING);
    text.extend(remarks.iter().map(|remark| format!("# Note: {}\n", one_line(remark))));
    let (tables, plain): (Map<_, _>, _) =
        recipe.into_iter().partition(|(_, it)| it.is_object() || it.is_array());
    text += &settings("", &plain);
    for (name, value) in &tables {
        match value {
            Value::Object(table) => text += &format!("\n[{name}]\n{}", settings(name, table)),
            list => {
                let tables = list.as_array().into_iter().flatten().filter_map(Value::as_object);
                text.extend(tables.map(|table| format!("\n[[{name}]]\n{}", settings(name, table))));
            }
        }
    }
    Ok(text)
}

/// Puts the name first, and drops a vocabulary's default name and specials.
fn shorten(field: &mut Map<String, Value>) {
    let name = field.shift_remove("name").unwrap_or_default();
    if let Some(Value::Object(vocab)) = field.get_mut("ids").and_then(|ids| ids.get_mut("vocab")) {
        let defaults = json!({"name": name, "specials": ["<PAD>", "<UNK>"]});
        vocab.retain(|key, value| defaults.get(key) != Some(value));
    }
    field.shift_insert(0, "name".into(), name);
}

fn settings(name: &str, table: &Map<String, Value>) -> String {
    let annotated = table.get("annotations").is_some_and(|it| !it.is_null());
    let line = |(key, value): (&String, &Value)| match comment(name, key, value, annotated) {
        Some(comment) => format!("{:COMMENT_COLUMN$}  # {comment}\n", pair(key, value)),
        None => pair(key, value) + "\n",
    };
    table.iter().filter(|(_, value)| !value.is_null()).map(line).collect()
}

fn pair(key: &str, value: &Value) -> String {
    let is_bare = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    format!("{} = {}", if is_bare { key.to_owned() } else { inline(&key.into()) }, inline(value))
}

/// JSON's numbers and strings are TOML's too.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(table) => {
            let pairs =
                table.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| pair(key, value));
            format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
        }
        plain => printable_json(plain),
    }
}
