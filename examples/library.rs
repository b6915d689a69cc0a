//! Compiles a corpus, loads it in shuffled batches, and encodes new text to the same ids.
//!
//!     cargo run --example library -- examples/reviews_train.csv out

use std::env;
use std::error::Error;

use shardwright::{LoaderOptions, Recipe, RunOptions, compile};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [input, out] = &arguments[..] else { return Err("give an input file and an output folder".into()) };
    println!("{}", tour(input, out)?.join("\n"));
    Ok(())
}

/// Returns a line about each thing it does.
pub fn tour(input: &str, out: &str) -> shardwright::Result<Vec<String>> {
    let recipe = Recipe::default().with_input("train", input).with_flags(["--lowercase"])?;
    let dataset = compile(&recipe, out, &RunOptions::default())?;

    let mut options = LoaderOptions::default();
    options.batch_size = Some(8);
    options.shuffle = true;
    let mut loader = dataset.loader("train", &options)?;
    let mut lines = Vec::new();
    for epoch in 0..2 {
        loader.set_epoch(epoch);
        let mut rows = 0;
        for batch in &mut loader {
            let batch = batch?;
            rows += batch.rows();
            if let Some(ids) = batch.get("input_ids") {
                lines.push(format!("input_ids of shape {:?}", ids.shape));
            }
        }
        lines.push(format!("epoch {epoch}: {rows} rows in {} steps", loader.steps()));
    }

    lines.push(format!("new text: {:?}", dataset.encoder()?.encode("A wonderful film.")?));
    Ok(lines)
}
