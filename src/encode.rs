//! New text to the ids that training saw.

use std::sync::Arc;

use serde_json::Value;

use crate::bucket::Ladder;
use crate::engine::{Depth, Origin, Plan, Scanner, Slot, SplitPlan, emit};
use crate::fields::Refusal;
use crate::ids::{IdMap, Vocabulary};
use crate::read::Cell;
use crate::recipe::{AnnotationLayer, Field, Overflow, Pad};
use crate::shard::Column;
use crate::{Dataset, Error, Result};

/// Turns new text into ids by a dataset's own recipe, vocabularies and tokenizers.
///
/// Rows are not padded. Where the dataset truncates to its last bucket, so does this. A text with no
/// tokens, which compiling would skip, gives an empty row.
pub struct Encoder {
    plan: Arc<Plan>,
    scanner: Scanner,
    vocabularies: Vec<Arc<Vocabulary>>,
    split: SplitPlan,
}

impl Dataset {
    /// Loads what encoding needs. Use one encoder for each thread; they share the vocabularies.
    pub fn encoder(&self) -> Result<Encoder> {
        let mut recipe = self.recipe().clone();
        let compat = recipe.compat.is_some();
        recipe.fields.retain(Field::is_sequence);
        for annotations in recipe.text_fields_mut().filter_map(|field| field.annotations.as_mut()) {
            annotations.layers.retain(|layer| *layer == AnnotationLayer::Chars);
            annotations.split_sentences = false;
        }
        let training = recipe.inputs.training_split().and_then(|name| self.manifest().splits.get(name));
        let ladder = match training.map(|split| &split.edges) {
            Some(edges) if !edges.is_empty() && recipe.buckets.overflow == Overflow::Truncate && !compat => {
                Ladder::fixed(edges)
            }
            _ => Ladder::Unbucketed,
        };
        let plan = Arc::new(Plan::new(recipe, self.tokenizers()?)?);
        Ok(Encoder {
            vocabularies: plan
                .tables
                .iter()
                .map(|table| self.vocabulary(&table.name))
                .collect::<Result<_>>()?,
            scanner: Scanner::new(plan.clone()),
            split: SplitPlan { ladder, overflow: Overflow::Truncate, share: None, depth: Depth::Rows },
            plan,
        })
    }
}

impl Encoder {
    /// The ids of one text, as the first text column of a record.
    pub fn encode(&mut self, text: &str) -> Result<Vec<i32>> {
        let mut columns = self.encode_record(&[text])?;
        Ok(columns.swap_remove(0).1)
    }

    /// The source columns that `encode_record` takes, in order.
    pub fn source_columns(&self) -> Vec<&str> {
        self.plan.recipe.fields.iter().flat_map(Field::columns).map(String::as_str).collect()
    }

    /// Each output column's name and ids, for a record with one cell for each of `source_columns`.
    /// Cells left off the end are empty. The MindSpore script's datasets take one to three cells.
    pub fn encode_record(&mut self, cells: &[&str]) -> Result<Vec<(String, Vec<i32>)>> {
        // The script's first cell is its label.
        let skipped = usize::from(self.plan.recipe.compat.is_some());
        if skipped == 0 && cells.len() > self.source_columns().len() {
            let expected = self.source_columns();
            return Err(Error::Data(format!(
                "the record has {} cells; the dataset reads {expected:?}",
                cells.len()
            )));
        }
        let cell =
            |index: usize| cells.get(index.wrapping_sub(skipped)).map_or(Cell::Null, |text| Cell::Text(text));
        self.scanner.begin();
        let added = self.scanner.add(0, &cell, cells.len() + skipped, &self.split);
        let segment = self.scanner.finish();
        match added {
            Ok(()) | Err(Refusal::Skip(_)) => {}
            Err(Refusal::Reject(reason)) => return Err(Error::Data(reason)),
            Err(Refusal::Fail(error)) => return Err(error),
        }
        let tables = self.vocabularies.iter().zip(&segment.tables);
        let mut maps: Vec<IdMap> = tables.map(|(vocabulary, entries)| vocabulary.look_up(entries)).collect();
        maps.iter_mut().for_each(IdMap::settle);
        let batch = emit(&self.plan, &segment, &maps, Origin::default(), Pad::None).pop();
        let mut values = batch.into_iter().flat_map(|(_, batch)| batch.columns);
        let columns = self.plan.output.iter().filter_map(|(spec, slot)| match (slot, values.next()) {
            (Slot::Field(_), Some(Column::Int32List(list))) => Some((spec.name.clone(), list.values)),
            (Slot::Field(_), _) => Some((spec.name.clone(), Vec::new())),
            _ => None,
        });
        Ok(columns.collect())
    }

    /// As `encode_record`, for JSON: a string, an array of cells, or an object with the source columns.
    pub(crate) fn encode_json(&mut self, json: &str) -> Result<Vec<(String, Vec<i32>)>> {
        let record: Value =
            serde_json::from_str(json).map_err(|error| Error::Data(format!("not JSON: {error}")))?;
        if record.is_object() && self.plan.recipe.annotations().is_some() {
            return self.encode_record(&[json, "json"]);
        }
        let columns = self.source_columns();
        let cells: Vec<&Value> = match &record {
            Value::Array(cells) => cells.iter().collect(),
            Value::Object(_) => {
                let named: Option<Vec<&Value>> =
                    columns.iter().map(|column| member(&record, column)).collect();
                let named = named.filter(|cells| !cells.is_empty());
                named
                    .or_else(|| Some(vec![member(&record, "text")?]).filter(|_| self.plan.columns.len() == 1))
                    .ok_or_else(|| {
                        Error::Data(format!(
                            "the record needs the keys {columns:?}, or to be an array of those cells"
                        ))
                    })?
            }
            text => vec![text],
        };
        let texts = cells.into_iter().map(|cell| match cell {
            Value::String(text) => Ok(text.clone()),
            Value::Null => Ok(String::new()),
            Value::Number(_) | Value::Bool(_) => Ok(cell.to_string()),
            _ => Err(Error::Data("a text is an array or an object".into())),
        });
        let texts = texts.collect::<Result<Vec<_>>>()?;
        self.encode_record(&texts.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

/// The value at a key or dotted path, ignoring case and outer spaces as the readers do.
fn member<'a>(record: &'a Value, path: &str) -> Option<&'a Value> {
    let key = |value: &'a Value, key: &str| {
        let (object, key) = (value.as_object()?, key.trim());
        object.get(key).or_else(|| {
            object
                .iter()
                .find(|(name, _)| name.trim().to_lowercase() == key.to_lowercase())
                .map(|found| found.1)
        })
    };
    key(record, path).or_else(|| path.split('.').try_fold(record, key))
}
