//! Properties of whole runs, on seeded input.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::options::Thresholds;
use crate::batch::Column;
use crate::shard::ShardReader;
use crate::{Dataset, Error, Recipe, Result, RunOptions, compile};

pub(super) struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn words(&mut self, choices: &[&'static str], most: usize) -> Vec<&'static str> {
        (0..=self.below(most)).map(|_| self.pick(choices)).collect()
    }
}

/// Input files, and the folder that each run replaces.
struct Job {
    folder: TempDir,
    recipe: Recipe,
    thresholds: Thresholds,
}

impl Job {
    fn new(splits: &[(&str, &[u8])], flags: &str) -> Self {
        let (folder, mut recipe) = (TempDir::new().unwrap(), Recipe::default());
        for (split, content) in splits {
            let path = folder.path().join(split);
            let split = split.split('-').next().unwrap();
            fs::write(&path, content).unwrap();
            recipe = recipe.with_input(split, path.to_str().unwrap());
        }
        Self {
            folder,
            recipe: recipe.with_flags(flags.split_whitespace()).unwrap(),
            thresholds: Thresholds::default(),
        }
    }

    fn run(&self, threads: usize, block_bytes: usize) -> Result<Dataset> {
        let options = RunOptions {
            threads: Some(threads),
            thresholds: Thresholds { block_bytes, ..self.thresholds },
            overwrite: true,
            ..RunOptions::default()
        };
        compile(&self.recipe, self.folder.path().join("out"), &options)
    }

    /// The manifest holds a checksum of every other file, so once verified it stands for them all.
    fn outcome(&self, threads: usize, block_bytes: usize) -> Result<String, String> {
        let dataset = self.run(threads, block_bytes).map_err(|error| error.to_string())?;
        dataset.verify().unwrap();
        Ok(fs::read_to_string(dataset.meta_path("manifest.json")).unwrap())
    }
}

/// The `input_ids` of a split, by `row`.
pub(super) fn written(dataset: &Dataset, split: &str) -> BTreeMap<usize, Vec<i32>> {
    let mut rows = BTreeMap::new();
    for shard in dataset.manifest().shards.iter().filter(|shard| shard.split == split) {
        let path = dataset.path().join(&shard.file.path);
        let reader = ShardReader::open(&path, dataset.recipe().output.format).unwrap();
        let at = |name| reader.columns().iter().position(|column| column.name == name).unwrap();
        for group in 0..reader.group_rows().len() {
            let batch = reader.read_group(group, &[at("row"), at("input_ids")]).unwrap();
            let [Column::Int64(numbers), Column::Int32List(ids)] = &batch.columns[..] else { panic!() };
            assert!(numbers.is_sorted() || dataset.recipe().output.shuffle);
            for (number, ids) in numbers.iter().zip(ids.rows()) {
                assert!(rows.insert(*number as usize, ids.to_vec()).is_none());
            }
        }
    }
    rows
}

/// CSV with quoted line ends, rows to skip and rows to reject.
pub(super) fn awkward_table(dice: &mut Dice, rows: usize) -> Vec<u8> {
    let pieces = ["a", "The", "cat's", "end.", "\n", "\r\n", "\"\"", ",", "<b>", "&amp;", "é", "\n1,x\n"];
    let mut table = "label,text\n".to_owned();
    for _ in 0..rows {
        let (label, text) = (dice.pick(&["x", "y", "z"]), dice.words(&pieces, 24).join(" "));
        table += &match dice.below(40) {
            0 => format!("{label},too,many\n"),
            1 => ",\n\n".to_owned(),
            _ => format!("{label},\"{text} w{}\"\r\n", dice.below(300)),
        };
    }
    table.into()
}

#[test]
fn threads_and_blocks_change_no_byte() {
    let mut dice = Dice(1);
    let (train, test) = (awkward_table(&mut dice, 500), awkward_table(&mut dice, 60));
    for flags in [
        "",
        "--format mindrecord --buckets 24,48 --overflow split --keep text",
        "--hash 1000 --ngrams 3 --compression zstd --holdout dev=20%",
        "--vocab-order frequency --max-vocab 200 --buckets auto:3 --pair text --text text",
    ] {
        let flags = format!("--max-rejects 100% --shard-size 8kB {flags}");
        let job = Job::new(&[("train", &train), ("test", &test)], &flags);
        let first = job.outcome(1, 1 << 20).unwrap();
        assert!(first.contains("train-00001"), "no bucket has several shards");
        for (threads, block_bytes) in [(2, 1), (7, 50 + dice.below(200)), (2, 1000 + dice.below(4000))] {
            let other = job.outcome(threads, block_bytes).unwrap();
            assert!(other == first, "{flags}: {threads} threads, blocks of {block_bytes}");
        }
    }
}

#[test]
fn compressed_files_that_are_read_ahead_change_no_byte() {
    let mut dice = Dice(5);
    let mut packed = |rows| {
        let mut file = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        std::io::Write::write_all(&mut file, &awkward_table(&mut dice, rows)).unwrap();
        file.finish().unwrap()
    };
    let mut files = [1300, 20, 1200, 1250, 30, 1200].map(&mut packed);
    assert!(files[2].len() > 64 << 10);
    let names = ["a", "b", "c", "d", "e", "f"].map(|name| format!("train-{name}.csv.gz"));
    for is_whole in [true, false] {
        let inputs: Vec<_> = names.iter().zip(&files).map(|(name, file)| (&**name, &file[..])).collect();
        let job = Job::new(&inputs, "--max-rejects 100% --tokenizer whitespace --ngrams 1");
        let first = job.outcome(1, 1 << 20);
        assert_eq!(first.is_ok(), is_whole, "{first:?}");
        for (threads, block_bytes) in [(2, 5000), (12, 700)] {
            assert!(job.outcome(threads, block_bytes) == first, "{threads} threads");
        }
        [3, 5].into_iter().for_each(|cut| files[cut].truncate(files[cut].len() - 500));
    }
}

#[test]
fn row_groups_are_cut_alike_whatever_the_blocks() {
    let table = awkward_table(&mut Dice(2), 300);
    for format in ["parquet", "mindrecord"] {
        let flags = format!("--max-rejects 100% --tokenizer whitespace --buckets 2048 --format {format}");
        let job = Job::new(&[("train", &table)], &flags);
        let first = job.outcome(1, 1 << 20).unwrap();
        let dataset = Dataset::open(job.folder.path().join("out")).unwrap();
        let path = dataset.path().join(&dataset.manifest().shards[0].file.path);
        let groups = ShardReader::open(&path, dataset.recipe().output.format).unwrap().group_rows().len();
        assert!(groups > 1 || format == "mindrecord");
        assert!(job.outcome(7, 333).unwrap() == first, "{format}");
    }
}

#[test]
fn every_record_of_a_damaged_file_is_written_or_listed() {
    let (mut dice, mut published) = (Dice(3), 0);
    for case in 0..60 {
        let (format, header) = dice.pick(&[("csv", "label,text\n"), ("tsv", "label\ttext\n"), ("jsonl", "")]);
        let mut lines = (0..30).map(|row| match (format, dice.words(&["a", "bc", "<br>"], 4).join(" ")) {
            ("csv", text) => format!("{row},{text}\n"),
            ("tsv", text) => format!("{row}\t{text}\n"),
            (_, text) => format!("{}\n", json!({"label": row, "text": text})),
        });
        let head = header.to_owned() + &lines.next().unwrap();
        let mut body = lines.collect::<String>().into_bytes();
        for _ in 0..=dice.below(8) {
            let at = dice.below(body.len() - 1);
            body.splice(at..at + dice.below(2), [dice.pick(b",\t\n\n\"\xe9\0x{}")]);
        }
        let flags = format!("--input-format {format} --label-kind int --max-rejects 100% --tokenizer chars");
        let job = Job::new(&[("train", &[head.as_bytes(), &body].concat())], &flags);
        assert_eq!(job.outcome(2, 1 + dice.below(80)), job.outcome(1, 1 << 20), "case {case}");
        let quoted = format != "jsonl" && body.contains(&b'"');
        let dataset = match Dataset::open(job.folder.path().join("out")) {
            Err(Error::Io { .. }) if quoted => continue,
            dataset => dataset.unwrap(),
        };
        let listed = fs::read_to_string(dataset.meta_path("rejects.jsonl")).unwrap();
        let row = |line| serde_json::from_str::<Value>(line).unwrap()["row"].as_u64().unwrap() as usize;
        let mut rows: Vec<_> =
            listed.lines().map(row).chain(written(&dataset, "train").into_keys()).collect();
        rows.sort_unstable();
        let read = dataset.manifest().splits["train"].rows.read as usize;
        assert_eq!(rows, Vec::from_iter(0..read), "case {case}");
        let is_record = |line: &&[u8]| {
            format == "tsv" && line.contains(&b'\t') || line.iter().any(|byte| !b" \t".contains(byte))
        };
        let records = 1 + body.split(|byte| *byte == b'\n').filter(is_record).count();
        assert!(quoted || read == records, "case {case}: {read} of {records} records were read");
        published += 1;
    }
    assert!(published > 40);
}

/// The rules for ids, written as plainly as they can be.
#[derive(Debug)]
struct Model {
    tags: bool,
    lowercase: bool,
    ngrams: usize,
    max_tokens: usize,
    longest: usize,
    by_frequency: bool,
    min_count: usize,
    max_vocab: usize,
}

/// Keeps a tag apart from text that spells it.
const TAG: char = '\u{1}';

impl Model {
    fn text_flags(&self) -> String {
        let Self { ngrams, max_tokens, longest, .. } = self;
        let tags = if self.tags { "" } else { "--no-sentence-tags" };
        let lowercase = if self.lowercase { "--lowercase" } else { "" };
        format!(
            "--input-format text --tokenizer whitespace --clean none --pad none {tags} {lowercase} \
             --ngrams {ngrams} --max-tokens {max_tokens} --buckets 8,{longest}"
        )
    }

    fn vocabulary_flags(&self) -> String {
        let order = if self.by_frequency { "frequency" } else { "first-seen" };
        let most =
            if self.max_vocab < usize::MAX { format!("--max-vocab {}", self.max_vocab) } else { "".into() };
        format!("--vocab-order {order} --min-count {} {most}", self.min_count)
    }

    fn grams(&self, words: &[&str]) -> Vec<String> {
        let mut sequence = Vec::new();
        for (at, word) in words.iter().enumerate() {
            if self.tags && at > 0 && words[at - 1] == "." && *word != "." {
                sequence.push(format!("{TAG}</s>"));
            }
            sequence.push(if self.lowercase { word.to_lowercase() } else { (*word).to_owned() });
        }
        if self.tags {
            sequence.insert(0, format!("{TAG}<p>"));
            sequence.push(format!("{TAG}</p>"));
        }
        (1..=self.ngrams).flat_map(|order| sequence.windows(order)).map(|gram| gram.join(" ")).collect()
    }

    fn row(&self, words: &[&str]) -> Vec<String> {
        let cuts = (1..=words.len().min(self.max_tokens)).rev();
        cuts.map(|end| self.grams(&words[..end])).find(|row| row.len() <= self.longest).unwrap()
    }

    fn vocabulary(&self, texts: &[Vec<&str>]) -> HashMap<String, i32> {
        let mut seen = HashMap::<String, (Reverse<usize>, usize)>::new();
        for (position, gram) in texts.iter().flat_map(|words| self.row(words)).enumerate() {
            seen.entry(gram).or_insert((Reverse(0), position)).0.0 += 1;
        }
        let mut kept: Vec<_> = seen.into_iter().filter(|(_, (count, _))| count.0 >= self.min_count).collect();
        kept.sort_by_key(|(_, rank)| *rank);
        kept.truncate(self.max_vocab - 2);
        if !self.by_frequency {
            kept.sort_by_key(|(_, (_, position))| *position);
        }
        kept.into_iter().map(|(gram, _)| gram).zip(2..).collect()
    }
}

#[test]
fn ids_equal_those_of_a_plain_model() {
    let choices = ["a", "a", "A", "b", "c", "dé", "É", "f", ".", ".", "<p>", "</s>", "<UNK>", "<PAD>"];
    let mut dice = Dice(4);
    for case in 0..60 {
        let model = Model {
            tags: dice.below(3) > 0,
            lowercase: dice.below(3) == 0,
            ngrams: 1 + dice.below(4),
            max_tokens: dice.pick(&[5, 100, 100]),
            longest: dice.pick(&[9, 20, 200]),
            by_frequency: dice.below(3) == 0,
            min_count: dice.pick(&[1, 1, 2, 3]),
            max_vocab: dice.pick(&[usize::MAX, usize::MAX, 9, 60]),
        };
        let texts = [40, 15].map(|rows| (0..rows).map(|_| dice.words(&choices, 14)).collect::<Vec<_>>());
        let files =
            texts.each_ref().map(|rows| rows.iter().map(|row| row.join(" ") + "\n").collect::<String>());
        let hashed = case % 4 == 0;
        let ids = if hashed { "--hash 997".into() } else { model.vocabulary_flags() };
        let splits = [("train", files[0].as_bytes()), ("test", files[1].as_bytes())];
        let mut job = Job::new(&splits, &format!("{} {ids}", model.text_flags()));
        job.thresholds.census_memory = dice.pick(&[0, 40_000, 60_000, 1 << 30]);
        (job.thresholds.kept_in_memory, job.thresholds.kept_on_disk) =
            dice.pick(&[(0, 0), (3000, 3000), (3000, 1 << 30), (1 << 30, 0)]);
        let dataset = job.run(1 + dice.below(3), 1 + dice.below(400)).unwrap();

        let (vocabulary, mut encoder) = (model.vocabulary(&texts[0]), dataset.encoder().unwrap());
        let id = |gram: &String| {
            let hash = murmur3::murmur3_32(&mut gram.replace(TAG, "").as_bytes(), 0).unwrap() as i32;
            if hashed { (hash % 997).abs() + 1 } else { vocabulary.get(gram).copied().unwrap_or(1) }
        };
        for ((split, _), texts) in splits.iter().zip(&texts) {
            let rows = written(&dataset, split);
            assert_eq!(rows.len(), texts.len());
            for (row, words) in rows.values().zip(texts) {
                let expected: Vec<i32> = model.row(words).iter().map(id).collect();
                assert_eq!(row, &expected, "case {case}, {split}, {words:?}, {model:?}");
                assert_eq!(encoder.encode(&words.join(" ")).unwrap(), expected, "case {case}");
            }
        }
    }
}

/// A kept segment has no table of its own, so its counts and unknown words come from the census.
#[test]
fn keeping_counted_segments_changes_no_byte() {
    let mut dice = Dice(6);
    let (train, test) = (awkward_table(&mut dice, 300), awkward_table(&mut dice, 40));
    let base = Job::new(&[("train", &test)], "--max-rejects 100% --min-count 3");
    let extend = format!("--min-count 3 --extend-vocab {}", base.run(1, 4000).unwrap().path().display());
    let by_text = "--vocab-order stanza-chars --ngrams 1 --min-count 2";
    for flags in ["--min-count 3", "--max-vocab 90 --ngrams 3", "--vocab-order frequency", by_text, &extend] {
        for splits in [1, 2] {
            let flags = format!("--max-rejects 100% {flags}");
            let mut job = Job::new(&[("train", &train[..]), ("test", &test)][..splits], &flags);
            (job.thresholds.kept_in_memory, job.thresholds.kept_on_disk) = (0, 0);
            let scanned_twice = job.outcome(1, 4000).unwrap();
            for census_memory in [0, 100_000, 1 << 30] {
                job.thresholds = Thresholds { census_memory, ..Thresholds::default() };
                assert_eq!(job.outcome(2, 900).unwrap(), scanned_twice, "{flags}, {census_memory}");
            }
        }
    }
}

#[test]
fn threads_do_not_decide_whether_damage_past_a_limit_is_met() {
    let mut file = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut file, &[&[b'a'; 999][..], b"\n"].concat().repeat(3000)).unwrap();
    let whole = file.finish().unwrap();
    let outcomes = [1_700_000, 2_000_000, 2_300_000].map(|end| {
        let job = Job::new(&[("train", &whole[..end])], "--limit 1100 --hash 9 --tokenizer whitespace");
        let [few, many] = [1, 7].map(|threads| job.outcome(threads, 1 << 20));
        assert_eq!(few, many, "cut at {end}");
        few.is_ok()
    });
    assert_eq!(outcomes, [false, false, true]);
}
