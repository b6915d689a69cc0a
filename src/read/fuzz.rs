//! Fuzz targets for text files, with the `csv` and `serde_json` crates as plain twins.

use serde_json::Value;

use super::Problem;
use super::table::fuzz::compare_scanners;
use super::whole_file::{Job, Row, file};
use crate::fuzz_input::Choices;
use crate::recipe::{InputFormat, Quote, ReadOptions};

const TABLE_NAMES: [&str; 4] = ["a.csv", "a.tsv", "a.txt", "a"];
const JSON_NAMES: [&str; 3] = ["a.json", "a.jsonl", "a"];
const ANNOTATED_NAMES: [&str; 5] = ["a.conll", "a.conllu", "train.txt", "a.jsonl", "a.json"];

/// A job for a file with one of these names, whose limit on a record may be within the fuzzer's reach.
fn job(names: &[&'static str], choices: &mut Choices) -> Job {
    let name = choices.pick(names);
    file(name).with(|options| options.max_record_bytes = choices.pick(&[1 << 20, 1 << 20, 24, 100]))
}

fn rows(job: &Job, content: &[u8]) -> Vec<Row> {
    let rows = job.read(content).map(|(rows, _)| rows).unwrap_or_default();
    assert!(rows.is_sorted_by_key(|row| row.line));
    rows
}

pub(crate) fn table(input: &[u8]) {
    let (mut choices, content) = Choices::split(input);
    let mut job = job(&TABLE_NAMES, &mut choices);
    let options = &mut job.options;
    options.header = choices.pick(&[None, Some(true), Some(false)]);
    options.delimiter = choices.pick(&[None, Some(";"), Some("::"), Some("é"), Some(" ")]).map(String::from);
    options.quote = choices.pick(&[None, Some(Quote::None), Some(Quote::Byte(b'\''))]);
    options.escape = choices.pick(&[None, Some(b'\\'), Some(b'"')]);
    let rare: [fn(&mut ReadOptions); 6] = [
        |_| {},
        |options| options.comment = Some("#".into()),
        |options| options.skip_rows = Some(1),
        |options| options.encoding = Some(encoding_rs::WINDOWS_1252),
        |options| options.format = Some(InputFormat::LabelText),
        |options| options.format = Some(InputFormat::Tsv),
    ];
    choices.pick(&rare)(options);
    if let Some((label, text)) = choices.pick(&[None, Some(("1", "2")), Some(("label", "text"))]) {
        job = job.columns(label, text);
    }
    rows(&job, content);
    compare_scanners(content);
    if let Ok(text) = str::from_utf8(content) {
        compare_with_csv_crate(text);
    }
}

pub(super) fn compare_with_csv_crate(text: &str) {
    let twin = |text: &str| -> Vec<Vec<String>> {
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
        reader.records().map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect()
    };
    // The first row keeps the file from being taken for another format, or for an empty one.
    let text = format!("a\n{}", text.replace("ustar", ""));
    let job = file("a.csv").with(|o| (o.python_csv, o.format) = (true, Some(InputFormat::Csv)));
    match job.read(&text) {
        Ok((rows, _)) => {
            assert_eq!(rows.into_iter().map(|row| row.cells.unwrap()).collect::<Vec<_>>(), twin(&text));
        }
        // Only an open quote swallows a row that is added after it.
        Err(error) => assert_ne!(twin(&format!("{text}\nend")).pop().unwrap(), ["end"], "{error}"),
    }
}

pub(crate) fn json(input: &[u8]) {
    let (mut choices, content) = Choices::split(input);
    let mut job = job(&JSON_NAMES, &mut choices);
    job.options.records = choices.pick(&[None, Some("data"), Some("in.data")]).map(String::from);
    job.options.format = choices.pick(&[None, Some(InputFormat::Json), Some(InputFormat::Jsonl)]);
    let many = "text,x,x.0,x.0.y,x.-1,a,b,b.c,title,label";
    if let Some(text) = choices.pick(&[None, Some("text"), Some("x.0.y,x.-1"), Some(many)]) {
        job = job.columns("", text);
    }
    rows(&job, content);
    compare_with_serde_json(content);
}

/// Where `serde_json` finds records that all have a text, in any of four layouts, we must find the same texts.
fn compare_with_serde_json(content: &[u8]) {
    let compare = |format, key: Option<&str>, records: Option<Vec<Value>>| {
        let text = |record: &Value| Some(Ok(vec![record["text"].as_str()?.to_owned()]));
        let expected: Option<Vec<_>> = records.and_then(|records| records.iter().map(text).collect());
        let Some(expected) = expected.filter(|texts| !texts.is_empty()) else { return };
        let job = file("a").with(|o| (o.format, o.records) = (Some(format), key.map(String::from)));
        let (rows, _) = job.columns("", "text").read(content).unwrap();
        let cells = rows.into_iter().map(|row| row.cells).filter(|cells| *cells != Err(Problem::Blank));
        assert_eq!(cells.collect::<Vec<_>>(), expected);
    };
    compare(InputFormat::Json, None, serde_json::from_slice(content).ok());
    let lines = content.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    compare(InputFormat::Jsonl, None, lines.map(|line| serde_json::from_slice(line).ok()).collect());
    let stream = serde_json::Deserializer::from_slice(content).into_iter::<Value>();
    let objects: Option<Vec<_>> = stream.map(Result::ok).collect();
    // We read every array under the key, in any case and spelling, where `serde_json` keeps the last.
    let has_one_key = String::from_utf8_lossy(content).to_lowercase().matches("data").count() == 1;
    if let Some([wrapper]) = objects.as_deref().filter(|_| has_one_key && !content.contains(&b'\\')) {
        compare(InputFormat::Json, Some("data"), wrapper["data"].as_array().cloned());
    }
    // A lone object may be refused as the wrapper of its records.
    compare(InputFormat::Json, None, objects.filter(|objects| objects.len() > 1));
}

/// Each sound record of an annotated file: its text, and the name of its syntax.
pub(crate) fn annotated_records(choices: &mut Choices, content: &[u8]) -> Vec<[String; 2]> {
    let job = job(&ANNOTATED_NAMES, choices).columns("", "*,*syntax");
    rows(&job, content).into_iter().filter_map(|row| row.cells.ok()?.try_into().ok()).collect()
}

/// Hands a test's file to the target that reads files of its name.
#[cfg(test)]
pub(super) fn add_to_corpus(job: &Job, content: &[u8]) {
    let (target, names) = match &job.text {
        Some(columns) if columns.contains(&"*".into()) => ("conll", &ANNOTATED_NAMES[..]),
        _ if matches!(content.trim_ascii_start(), [b'[' | b'{', ..]) => ("json", &JSON_NAMES[..]),
        _ => ("table", &TABLE_NAMES[..]),
    };
    if let Some(name) = names.iter().position(|name| *name == job.name) {
        let choices = [name as u8, 0, job.options.records.is_some().into()];
        crate::testing::add_to_corpus(target, &choices, &[content]);
    }
}
