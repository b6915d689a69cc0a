//! Compares two annotations of the same texts, a JSON record a line in each file. For each pair it prints
//! the entities they share, and where some overlapping runs of one's words lie in the other.
//!
//!     cargo run --example compare_annotations -- predicted.jsonl gold.jsonl

use std::error::Error;
use std::io::Write;

use serde_json::{Value, json};
use shardwright::Annotation;

fn shared(predicted: &Annotation, gold: &Annotation, check_label: bool) -> Value {
    let entities = predicted.matching_entities(gold, check_label);
    entities.iter().map(|entity| json!([entity.start, entity.end, entity.label])).collect()
}

fn short_runs(from: &Annotation, to: &Annotation, allow_overlap: bool) -> shardwright::Result<Value> {
    let words = from.words().len();
    let runs: Vec<_> =
        (0..words).step_by(3).flat_map(|start| [start..start + 1, start..words.min(start + 4)]).collect();
    let found = from.align_spans(to, &runs, allow_overlap)?;
    Ok(found.into_iter().flatten().map(|run| json!([run.start, run.end])).collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let files = std::env::args().skip(1).map(std::fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let [predicted, gold] = &files[..] else { return Err("give two JSON Lines files".into()) };
    let mut out = std::io::stdout().lock();
    for (predicted, gold) in predicted.lines().zip(gold.lines()) {
        let (predicted, gold) = (Annotation::from_json(predicted)?, Annotation::from_json(gold)?);
        let comparison = json!({
            "same_label": shared(&predicted, &gold, true),
            "any_label": shared(&predicted, &gold, false),
            "runs_in_gold": short_runs(&predicted, &gold, true)?,
            "runs_in_predicted": short_runs(&gold, &predicted, true)?,
            "disjoint_runs_in_predicted": short_runs(&gold, &predicted, false)?,
        });
        writeln!(out, "{comparison}")?;
    }
    Ok(())
}
