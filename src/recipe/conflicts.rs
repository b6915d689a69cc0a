//! What an append may say about a recipe that is already decided.

use std::collections::BTreeSet;

use clap::CommandFactory;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Annotations, Edges, Field, Flags, Recipe, VectorsSpec, word_for};
use crate::{Error, Result};

/// The key that `--no-label` states. No recipe file has it.
pub(super) const NO_LABEL: &str = "fields.no_label";
/// Lists whose order means nothing.
const SETS: [&str; 4] = ["clean", "mask", "layers", "edges"];

/// The keys that were given, as `table.key`. It tells a setting that asks for the default from one left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct StatedKeys(BTreeSet<String>);

/// Two recipes that describe one job are equal, however they were written.
impl PartialEq for StatedKeys {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl StatedKeys {
    pub(super) fn note(&mut self, key: &str, is_given: bool) {
        self.0.extend(is_given.then(|| key.to_owned()));
    }

    /// Notes the keys in a value of a recipe file. `name` is the value's own key.
    pub(super) fn note_all(&mut self, name: &str, value: &toml::Value) {
        value.as_array().into_iter().flatten().for_each(|item| self.note_all(name, item));
        for (key, value) in value.as_table().into_iter().flatten() {
            self.0.insert(format!("{name}.{key}"));
            self.note_all(key, value);
        }
    }

    /// Fails at the first setting that was given and differs from the stored one. `key` is a key of `table`.
    fn compare(&self, (table, key): (&str, &str), [given, default, stored]: [&Value; 3]) -> Result<()> {
        if let Value::Object(keys) = given {
            return keys.iter().try_for_each(|(inner, value)| {
                self.compare((key, inner), [value, &default[inner], &stored[inner]])
            });
        }
        let items = |list: &Value| Some(BTreeSet::from_iter(list.as_array()?.iter().map(Value::to_string)));
        let agrees = given == stored
            || stored.is_null() && (*given == json!(0) || *given == json!(false))
            || SETS.contains(&key) && given.is_array() && items(given) == items(stored);
        if agrees || given == default && !self.0.contains(&format!("{table}.{key}")) {
            return Ok(());
        }
        Err(conflict(&made_with(table, key, given), &made_with(table, key, stored)))
    }
}

fn conflict(given: &str, stored: &str) -> Error {
    Error::usage(format!(
        "an append {given} conflicts with the dataset, which was made {stored}; leave the setting out, or compile \
         all the files again with --overwrite"
    ))
}

fn json(settings: &impl Serialize) -> Value {
    serde_json::to_value(settings).unwrap_or_default()
}

/// A setting in words, such as `with --ngrams 3` or `without --hash`.
pub(crate) fn made_with(table: &str, key: &str, value: &Value) -> String {
    let (flag, entry) = match (table, key) {
        ("holdout", _) => ("holdout", Some(key)),
        ("map", _) => ("label-map", Some(key)),
        ("keep" | "feature", _) | ("text" | "label", "columns") => (table, None),
        (_, "chat") => ("preset chat", None),
        ("chat", "date") => ("chat-date", None),
        ("inputs", "format") => ("input-format", None),
        ("reuse", "extend") => ("extend-vocab", None),
        (_, "dataset") => ("vocab", None),
        (_, "source") => ("vectors", None),
        (_, "layers") => ("annotations", None),
        (_, "max_size") => ("max-vocab", None),
        (_, "order") => ("vocab-order", None),
        (_, "edges") => ("buckets", None),
        (_, "kind") => ("label-kind", None),
        (_, "base") => ("label-base", None),
        (_, "names") => ("label-names", None),
        _ => (key, None),
    };
    let flag = flag.replace('_', "-");
    let is_flag = table != "vectors" || key == "source";
    let is_flag = is_flag && Flags::command().get_arguments().any(|arg| arg.get_long() == Some(&flag));
    let name = if is_flag { format!("--{flag}") } else { format!("the recipe key {key}") };
    match (value, entry) {
        (Value::Null, Some(entry)) => format!("without {name} {entry}"),
        (_, Some(entry)) => format!("with {name} {entry}={}", word_for(value)),
        (Value::Null | Value::Bool(false), _) => format!("without {name}"),
        (Value::Object(_) | Value::Bool(true), _) => format!("with {name}"),
        (Value::Array(items), _) if items.is_empty() => format!("with {name} none"),
        (Value::Array(items), _) => {
            format!("with {name} {}", items.iter().map(word_for).collect::<Vec<_>>().join(","))
        }
        _ => format!("with {name} {}", word_for(value)),
    }
}

impl Recipe {
    /// This resolved recipe, with the files of an append that was `given` so.
    ///
    /// The append may set `max_rejects`, and settings for reading that this recipe leaves to each file. Anything
    /// else that it says must agree.
    pub(crate) fn for_append(&self, given: &Self) -> Result<Self> {
        let (mut stored, mut wanted, default) = (json(self), json(given), json(&Self::default()));
        for (key, value) in wanted["inputs"].as_object().into_iter().flatten() {
            let is_open = match key.as_str() {
                "splits" => true,
                "holdout" | "holdout_by" => false,
                "max_rejects" => {
                    *value != default["inputs"][key] || given.stated.0.contains("inputs.max_rejects")
                }
                _ => stored["inputs"][key].is_null(),
            };
            if is_open {
                stored["inputs"][key] = value.clone();
            }
        }
        wanted.as_object_mut().map(|keys| keys.remove("fields"));
        // A preset asks for the ladder, which packing has replaced.
        if self.stores_only_tokens() && given.buckets.edges == Edges::Ladder {
            wanted["buckets"]["edges"] = stored["buckets"]["edges"].clone();
        }
        given.stated.compare(("", ""), [&wanted, &default, &stored])?;
        given.fields.iter().try_for_each(|field| self.compare_field(field, &given.stated))?;
        if given.stated.0.contains(NO_LABEL) && self.fields.iter().any(Field::is_target) {
            return Err(conflict("with --no-label", "with a label"));
        }
        let inputs = serde_json::from_value(stored["inputs"].take());
        Ok(Self { inputs: inputs.map_err(|error| Error::Internal(error.to_string()))?, ..self.clone() })
    }

    fn compare_field(&self, field: &Field, stated: &StatedKeys) -> Result<()> {
        let named = |name: &str| self.fields.iter().find(|own| own.name() == name);
        // Flags speak of the text and the label by these names, whatever a recipe file has called them.
        let own = named(field.name()).or_else(|| match field.name() {
            "input_ids" => self.fields.iter().find(|own| own.is_sequence()),
            "label" => self.fields.iter().find(|own| own.is_target()),
            _ => None,
        });
        let (mut given, mut stored) = (json(field), own.map_or_else(|| json!({}), json));
        given["name"] = stored["name"].clone();
        // Except with subwords, resolving has made the second text a field of its own.
        if let Some(pair) = named("pair_ids").filter(|_| stored["pair"].is_null()) {
            stored["pair"] = json(&pair.columns().first());
        }
        let default = json!({
            "kind": "label",
            "columns": [],
            "annotations": Annotations::default(),
            "ids": {"vocab": {"vectors": VectorsSpec::default()}},
        });
        let flag = match field {
            Field::Text(_) => "text",
            Field::Keep(_) => "keep",
            _ if field.is_target() => "label",
            _ => "feature",
        };
        // The columns are compared first: if the dataset lacks the field, they give the clearest message.
        stated.compare((flag, "columns"), [&given["columns"], &default["columns"], &stored["columns"]])?;
        stated.compare(("fields", flag), [&given, &default, &stored])
    }
}
