//! `shardwright encode`.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;

use super::terminal::STDOUT;
use crate::error::AtPath;
use crate::report::printable_json;
use crate::{Dataset, Encoder, Error, Result};

const STDIN: &str = "standard input";

/// Turn new text into the ids that a dataset gave its own
///
/// Reads a text a line from standard input, and prints {"input_ids": [...]} a line, unpadded.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  echo 'A fine kettle.' | shardwright encode reviews
  echo '{"title": "Fine", "review": "It boils."}' | shardwright encode reviews --jsonl"#)]
pub(super) struct Args {
    /// The dataset
    dir: PathBuf,
    /// Each line is JSON: an object with the dataset's text columns, an array of them, or a string
    #[arg(long)]
    jsonl: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let dataset = Dataset::open(&self.dir)?;
        let longest = dataset.recipe().inputs.read_options()?.max_record_bytes;
        let mut encoder = dataset.encoder()?;
        let (mut input, mut out) = (BufReader::new(io::stdin().lock()), BufWriter::new(io::stdout().lock()));
        let mut line = Vec::new();
        for number in 1.. {
            // A caller that waits for each answer gets it before the next line is awaited.
            if !input.buffer().contains(&b'\n') {
                out.flush().at(STDOUT)?;
            }
            line.clear();
            if input.by_ref().take(longest as u64 + 1).read_until(b'\n', &mut line).at(STDIN)? == 0 {
                break;
            }
            let encoded = match std::str::from_utf8(&line) {
                _ if line.len() > longest => {
                    Err(Error::Data(format!("the line is longer than {longest} bytes")))
                }
                Ok(text) => self.encode(
                    &mut encoder,
                    if number == 1 { text.trim_start_matches('\u{feff}') } else { text },
                ),
                Err(error) => Err(Error::Data(format!("the line is not UTF-8: {error}"))),
            };
            let json = encoded.map_err(|error| Error::input(STDIN, Some(number), error.to_string()))?;
            out.write_all(json.as_bytes()).at(STDOUT)?;
        }
        out.flush().at(STDOUT)
    }

    fn encode(&self, encoder: &mut Encoder, line: &str) -> Result<String> {
        let line = line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line));
        let is_json = self.jsonl && !line.trim().is_empty();
        let columns = if is_json { encoder.encode_json(line)? } else { encoder.encode_record(&[line])? };
        let members = columns
            .iter()
            .map(|(name, ids)| format!("{}: {ids:?}", printable_json(&serde_json::json!(name))));
        Ok(format!("{{{}}}\n", members.collect::<Vec<_>>().join(", ")))
    }
}
