//! The loader, over datasets that the program compiles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use shardwright::{Array, Batch, Dataset, Loader, LoaderOptions, LoaderState, PadSide, Values};

use crate::common::{Site, assert_holds};

#[path = "../../examples/library.rs"]
#[allow(dead_code, reason = "its main is not called here")]
mod library;

const PLAIN_WORDS: &str = "--tokenizer whitespace --no-sentence-tags --ngrams 1";
/// Ids: a 2, b 3, c 4.
const SMALL: &str = "text,label\na b c,0\nb,1\nc a,2\n";

macro_rules! options {
    ($($name:ident: $value:expr),*) => {{
        let mut options = LoaderOptions::default();
        $(options.$name = $value;)*
        options
    }};
}

fn compiled(csv: &str, flags: &str) -> (Site, Dataset) {
    let site = Site::with("in.csv", csv);
    let dataset = site.compile(&format!("in.csv {PLAIN_WORDS} {flags}")).dataset();
    (site, dataset)
}

/// Rows of 1 to 12 words, sorted by label.
fn sorted_csv(rows: usize, labels: usize) -> String {
    let row = |row: usize| format!("{}w{},{}\n", "x ".repeat(row * 7 % 12), row % 50, row * labels / rows);
    format!("text,label\n{}", (0..rows).map(row).collect::<String>())
}

/// Uneven buckets of many small shards, so that a small buffer makes many windows.
fn uneven() -> (Site, Dataset) {
    compiled(&sorted_csv(601, 10), "--buckets 1,4,12 --shard-size 2KB")
}

fn nested(shape: &[usize], values: &[Value]) -> Value {
    match shape {
        [_] => values.into(),
        _ => values.chunks(values.len() / shape[0]).map(|values| nested(&shape[1..], values)).collect(),
    }
}

fn to_json(array: &Array) -> Value {
    let values = match &array.values {
        Values::Int32(values) => json!(values),
        Values::Int64(values) => json!(values),
        Values::Float32(values) => json!(values),
        Values::Bool(values) => json!(values),
        Values::Text(values) => json!(values),
        other => panic!("{other:?}"),
    };
    let values = values.as_array().unwrap();
    assert_eq!(values.len(), array.shape.iter().product::<usize>());
    nested(&array.shape, values)
}

fn batches(dataset: &Dataset, options: &LoaderOptions) -> Vec<Batch> {
    dataset.loader("train", options).unwrap().map(Result::unwrap).collect()
}

/// The first batch, as an object of nested lists.
fn first(dataset: &Dataset, options: LoaderOptions) -> Value {
    batches(dataset, &options).remove(0).into_iter().map(|(name, array)| (name, to_json(&array))).collect()
}

fn numbers(batch: &Batch, name: &str) -> Vec<i64> {
    serde_json::from_value(to_json(batch.get(name).unwrap())).unwrap()
}

/// The rows of each step from `state` on, over all ranks and workers. Checks that the ranks keep in step.
fn steps(dataset: &Dataset, options: &LoaderOptions, state: Option<&LoaderState>) -> Vec<Vec<i64>> {
    let of_rank = |rank| {
        let of_worker = |worker| {
            let mut options = options.clone();
            (options.rank, options.worker) = (rank, worker);
            let mut loader = dataset.loader("train", &options).unwrap();
            state.inspect(|state| loader.restore(state).unwrap());
            loader
        };
        let mut workers: Vec<Loader> = (0..options.workers).map(of_worker).collect();
        let expected = workers[0].steps() - workers[0].state().step();
        let turns = (0..).map_while(|turn| workers[turn % options.workers].next());
        let batches: Vec<Batch> = turns.map(Result::unwrap).collect();
        assert!(workers.iter_mut().all(|worker| worker.next().is_none()));
        assert_eq!(batches.len() as u64, expected);
        batches
    };
    let ranks: Vec<_> = (0..options.world_size).map(of_rank).collect();
    let step = |step: usize| {
        let widths = ranks.iter().map(|batches| batches[step].get("input_ids").unwrap().shape[1]);
        assert_eq!(widths.collect::<BTreeSet<_>>().len(), 1);
        ranks.iter().flat_map(|batches| numbers(&batches[step], "row")).filter(|row| *row >= 0).collect()
    };
    (0..ranks[0].len()).map(step).collect()
}

prop_compose! {
    fn any_order()(shuffle: bool, seed: u64, epoch in 0..3u64, drop_last: bool, buffer in 0..18u32) -> LoaderOptions {
        options!(shuffle: shuffle || buffer % 2 == 0, seed: seed, epoch: epoch, drop_last: drop_last, shuffle_buffer: 1usize << buffer)
    }
}

#[test]
fn every_row_comes_once_and_steps_resume_on_any_hardware() {
    let (_site, dataset) = uneven();
    let config = ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(
            std::env::var("SHARDWRIGHT_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()),
        ),
        failure_persistence: None,
        ..Default::default()
    };
    proptest!(config, |(mut options in any_order(), size in 1..30usize, world in 1..5usize, workers in 1..4usize, stop: usize)| {
        options.batch_size = Some(size * world);
        let whole = steps(&dataset, &options, None);
        let rows: BTreeSet<i64> = whole.concat().into_iter().collect();
        prop_assert_eq!(rows.len(), whole.concat().len());
        if options.drop_last {
            prop_assert!(whole.iter().all(|step| step.len() == size * world) && rows.len() + 3 * size * world > 601);
        } else {
            prop_assert_eq!(rows, (0..601).collect());
        }

        let stop = stop % (whole.len() + 1);
        let mut loader = dataset.loader("train", &options).unwrap();
        loader.by_ref().take(stop).for_each(drop);
        loader.wait(Duration::MAX);
        let state: LoaderState = serde_json::from_str(&json!(loader.state()).to_string()).unwrap();
        (options.batch_size, options.world_size, options.workers) = (Some(size), world, workers);
        prop_assert_eq!(&steps(&dataset, &options, None), &whole);
        options.epoch += 1;
        prop_assert_eq!(&steps(&dataset, &options, Some(&state))[..], &whole[stop..]);
    });
}

#[test]
fn rows_are_those_of_the_shards_in_both_formats() {
    let site = Site::with("in.csv", sorted_csv(300, 5));
    for pad in ["right", "left"] {
        let flags = format!("in.csv --keep text --pad {pad} --shard-size 4KB");
        let parquet = site.compile(&flags);
        let mut stored = parquet.rows("train");
        stored.iter_mut().for_each(|row| drop(row.as_object_mut().unwrap().remove("bucket")));
        for path in [parquet.path, site.compile(&format!("{flags} --format mindrecord")).path] {
            let mut loaded = vec![json!({}); stored.len()];
            for batch in
                batches(&Dataset::open(path).unwrap(), &options!(shuffle: true, shuffle_buffer: 9000))
            {
                let rows = numbers(&batch, "row");
                for (name, array) in batch.into_iter().filter(|(name, _)| name != "valid") {
                    for (row, cell) in rows.iter().zip(to_json(&array).as_array().unwrap()) {
                        loaded[*row as usize][&name] = cell.clone();
                    }
                }
            }
            assert_eq!(loaded, stored);
        }
    }
}

#[test]
fn a_rank_without_a_row_gets_a_filler() {
    let (_site, dataset) = compiled("text,label\na,0\nb,1\nc,0\nd,1\ne,0\n", "--buckets 2");
    let rank = |rank| batches(&dataset, &options!(batch_size: Some(2), rank: rank, world_size: 2));
    let rows = |rank: Vec<Batch>| rank.iter().map(|batch| numbers(batch, "row")).collect::<Vec<_>>();
    assert_eq!(json!([rows(rank(0)), rows(rank(1))]), json!([[[0, 1], [4]], [[2, 3], [-1]]]));
    assert_eq!(
        first(&dataset, options!(rank: 5, world_size: 6, attention_mask: true)),
        json!({"input_ids": [[0, 0]], "attention_mask": [[1, 0]], "length": [1], "label": [-100], "source": [-1],
            "row": [-1], "valid": [false]})
    );
}

#[test]
fn a_file_sorted_by_label_gives_mixed_batches_from_a_small_buffer() {
    let (_site, dataset) = compiled(&sorted_csv(30_000, 77), "--buckets 4,12 --shard-size 16KB");
    // The buffer holds about a fiftieth of the rows. 64 rows drawn at random have 43 labels on average.
    let options = options!(shuffle: true, batch_size: Some(64), shuffle_buffer: 50_000, drop_last: true);
    let batches = batches(&dataset, &options);
    let labels = batches.iter().map(|batch| BTreeSet::from_iter(numbers(batch, "label")).len());
    assert!(labels.clone().min().unwrap() >= 25 && labels.sum::<usize>() / batches.len() >= 34);
    let widths: Vec<_> = batches.iter().map(|batch| batch.get("input_ids").unwrap().shape[1]).collect();
    assert!(widths.chunk_by(usize::eq).count() > widths.len() / 3);
}

#[test]
fn the_order_is_fixed_by_seed_and_epoch() {
    let (_site, dataset) = uneven();
    let order = |seed, epoch| {
        steps(&dataset, &options!(shuffle: true, seed: seed, epoch: epoch, shuffle_buffer: 9000), None)
            .concat()
    };
    assert_eq!(BTreeSet::from([order(0, 0), order(0, 1), order(1, 0), order(1, 1)]).len(), 4);

    let mut loader = dataset.loader("train", &options!(shuffle: true, shuffle_buffer: 9000)).unwrap();
    let start = numbers(&loader.next().unwrap().unwrap(), "row");
    loader.set_epoch(0);
    assert_eq!(loader.state().step(), 1);
    loader.restart();
    assert_eq!(numbers(&loader.next().unwrap().unwrap(), "row"), start);
    loader.set_epoch(1);
    assert_eq!(loader.flat_map(|batch| numbers(&batch.unwrap(), "row")).collect::<Vec<_>>(), order(0, 1));
}

#[test]
fn a_token_budget_is_kept_and_resumes_on_other_ranks() {
    let (_site, dataset) = uneven();
    let options = options!(shuffle: true, batch_tokens: Some(30), world_size: 2);
    let mut most = BTreeMap::new();
    for batch in batches(&dataset, &options) {
        let rows = most.entry(batch.get("input_ids").unwrap().shape[1]).or_default();
        *rows = batch.rows().max(*rows);
    }
    // The first bucket has only 51 rows.
    assert_eq!(most, BTreeMap::from([(1, 26), (4, 7), (12, 2)]));
    let mut loader = dataset.loader("train", &options).unwrap();
    loader.seek(9);
    let resumed = steps(
        &dataset,
        &options!(shuffle: true, batch_tokens: Some(20), world_size: 3),
        Some(&loader.state()),
    );
    assert_eq!(resumed, steps(&dataset, &options, None)[9..]);
}

#[test]
fn a_state_of_another_order_is_refused() {
    let (_site, dataset) = compiled(SMALL, "");
    let state = dataset.loader("train", &options!(shuffle: true)).unwrap().state();
    let refusal = |dataset: &Dataset, options| {
        dataset.loader("train", &options).unwrap().restore(&state).unwrap_err().to_string()
    };
    assert_holds(
        &refusal(&compiled(&SMALL.replace('2', "1"), "").1, options!(shuffle: true)),
        &["another dataset"],
    );
    assert_holds(&refusal(&dataset, options!(shuffle: false)), &["shuffle true"]);
    assert_holds(&refusal(&dataset, options!(shuffle: true, seed: 1)), &["seed 0"]);
    assert_holds(&refusal(&dataset, options!(shuffle: true, shuffle_buffer: 1)), &["shuffle_buffer"]);
    assert_holds(&refusal(&dataset, options!(shuffle: true, world_size: 2)), &["batch_size * world_size"]);
    compiled(SMALL, "").1.loader("train", &options!(shuffle: true)).unwrap().restore(&state).unwrap();
}

#[test]
fn sequences_are_padded_cut_masked_or_laid_flat() {
    let ids = || Some(vec!["input_ids".to_owned(), "length".to_owned()]);
    for (flags, padded) in [
        ("--buckets none", json!([[2, 3, 4], [3, 0, 0], [4, 2, 0]])),
        ("--buckets 4 --pad none", json!([[2, 3, 4], [3, 0, 0], [4, 2, 0]])),
        ("--buckets 4", json!([[2, 3, 4, 0], [3, 0, 0, 0], [4, 2, 0, 0]])),
        ("--buckets 4 --pad left", json!([[0, 2, 3, 4], [0, 0, 0, 3], [0, 0, 4, 2]])),
    ] {
        let (_site, dataset) = compiled(SMALL, flags);
        assert_eq!(first(&dataset, options!(columns: ids()))["input_ids"], padded);
        assert_eq!(
            first(
                &dataset,
                options!(columns: ids(), pad: Some(PadSide::Left), max_length: Some(2), attention_mask: true)
            ),
            json!({"input_ids": [[2, 3], [0, 3], [4, 2]], "attention_mask": [[1, 1], [0, 1], [1, 1]],
                "length": [2, 1, 2], "valid": [true, true, true]})
        );
        assert_eq!(
            first(&dataset, options!(columns: Some(vec!["input_ids".into()]), flat: true)),
            json!({"input_ids": [2, 3, 4, 3, 4, 2], "offsets": [0, 3, 4], "valid": [true, true, true]})
        );
    }
}

#[test]
fn a_pair_has_a_length_of_its_own() {
    let (_site, dataset) =
        compiled("text,other,label\na,a b,0.5\nb,b,2\n", "--pair other --label-kind float");
    let batch = first(&dataset, options!(attention_mask: true));
    assert_eq!(
        json!([batch["pair_ids"], batch["pair_ids_mask"], batch["label"]]),
        json!([[[2, 3], [3, 0]], [[1, 1], [1, 0]], [0.5, 2.0]])
    );
    assert_eq!(first(&dataset, options!(flat: true))["pair_ids_offsets"], json!([0, 2]));
}

#[test]
fn multi_labels_are_padded_or_multi_hot() {
    for (labels, format) in [(["0,1", "", "2"], "parquet"), (["x,y", "", "z"], "mindrecord")] {
        let csv = format!("text,label\n{}", labels.map(|labels| format!("a,\"{labels}\"\n")).concat());
        let (_site, dataset) = compiled(&csv, &format!("--label-kind multi --format {format}"));
        assert_eq!(
            first(&dataset, LoaderOptions::default())["label"],
            json!([[0, 1], [-100, -100], [2, -100]])
        );
        assert_eq!(
            first(&dataset, options!(multi_hot: true))["label"],
            json!([[1.0, 1.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 1.0]])
        );
    }
}

#[test]
fn annotations_follow_their_tokens() {
    let token = |id, word, head| format!("{id}\t{word}\t_\tX\t_\tA=B\t{head}\tdep\t_\t_\n");
    let sentences = [token(1, "aa", 3), token(2, "b", 1), token(3, "a", 0), "\n".into(), token(1, "b", 0)];
    let site = Site::with("in.conllu", sentences.concat());
    for stored in ["right", "left", "none"] {
        let dataset = site.compile(&format!("in.conllu --preset ud --buckets 4 --pad {stored}")).dataset();
        let cut = |side, length| first(&dataset, options!(pad: Some(side), max_length: Some(length)));
        let left = cut(PadSide::Left, 3);
        let (a, b) = (&left["chars"][0][0][0], &left["chars"][0][1][0]);
        assert_eq!(left["chars"], json!([[[a, a], [b, 0], [a, 0]], [[0, 0], [0, 0], [b, 0]]]));
        assert_eq!(left["chars_lengths"], json!([[2, 1, 1], [0, 0, 1]]));
        assert_eq!(left["feats"][1][0], json!([-100]));
        assert_eq!(left["head"], json!([[2, 0, 2], [-100, -100, 2]]));
        assert_eq!(cut(PadSide::Right, 2)["head"], json!([[-100, 0], [0, -100]]));
        let flat = first(&dataset, options!(flat: true));
        assert_eq!(
            json!([flat["head"], flat["chars"]]),
            json!([[2, 0, 2, 0], [[a, a], [b, 0], [a, 0], [b, 0]]])
        );
        assert_eq!(first(&dataset, options!(rank: 2, world_size: 3))["head"][0][0], -100);
    }
}

#[test]
fn the_mindspore_preset_loads_without_a_length_column() {
    let site = Site::with("in.csv", "1,good film,yes\n2,bad,no\n");
    let dataset = site.compile("in.csv --preset mindspore-fasttext").dataset();
    let batch = first(&dataset, options!(attention_mask: true));
    assert_eq!(json!([batch["label_idx"], batch["src_tokens_length"]]), json!([[[0], [1]], [[64], [64]]]));
    let ids = batch["src_tokens"][0].as_array().unwrap();
    assert_eq!(batch["attention_mask"][0], Value::from_iter(ids.iter().map(|id| i32::from(id != 0))));
}

#[test]
fn wrong_options_are_named() {
    let (_site, dataset) = compiled(SMALL, "--buckets none");
    assert_holds(
        &dataset.loader("dev", &LoaderOptions::default()).unwrap_err().to_string(),
        &["dev", "train"],
    );
    for (options, words) in [
        (options!(batch_size: Some(0)), "batch_size must be"),
        (options!(batch_size: Some(1), batch_tokens: Some(1)), "not both"),
        (options!(batch_tokens: Some(64)), "needs max_length"),
        (options!(rank: 1), "world_size 1"),
        (options!(worker: 1), "workers 1"),
        (options!(prefetch: usize::MAX), "prefetch"),
        (options!(multi_hot: true), "--label-kind multi"),
        (options!(columns: Some(vec!["ids".into()])), "it has input_ids, length"),
    ] {
        assert_holds(&dataset.loader("train", &options).unwrap_err().to_string(), &[words]);
    }
    let most = usize::MAX;
    let extreme = options!(shuffle: true, batch_size: Some(most), world_size: most, workers: most, shuffle_buffer: most, prefetch: 0);
    assert_eq!(batches(&dataset, &extreme).len(), 1);
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    for format in ["parquet", "mindrecord"] {
        let (site, dataset) =
            compiled(&sorted_csv(20, 2), &format!("--buckets 16 --keep text --format {format}"));
        let shard = site.path(&format!("out0/data/split=train/bucket=16/train-00000.{format}"));
        let whole = fs::read(&shard).unwrap();
        let error = || dataset.loader("train", &options!(shuffle: true)).unwrap().find_map(Result::err);
        let used: Vec<usize> = (0..whole.len()).filter(|at| whole[*at] != 0).collect();
        for &at in used.iter().step_by(used.len() / 150 + 1) {
            let mut bytes = whole.clone();
            bytes[at] ^= 0x55;
            fs::write(&shard, bytes).unwrap();
            assert!(!matches!(error(), Some(shardwright::Error::Internal(_))), "byte {at} of {format}");
        }
        fs::write(&shard, &whole[..whole.len() / 2]).unwrap();
        assert_holds(&error().unwrap().to_string(), &["train-00000"]);

        fs::remove_file(&shard).unwrap();
        let mut loader = dataset.loader("train", &LoaderOptions::default()).unwrap();
        assert!(loader.next().unwrap().is_err() && loader.next().is_none());
        fs::write(&shard, whole).unwrap();
        loader.restart();
        assert_eq!(loader.next().unwrap().unwrap().rows(), 20);
    }
}

#[test]
fn the_library_example_runs() {
    let site = Site::new();
    let input = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/reviews_train.csv");
    let lines = library::tour(input, site.path("out").to_str().unwrap()).unwrap();
    let rows = site.open("out").rows("train").len();
    assert_holds(&lines.join("\n"), &[&format!("epoch 1: {rows} rows"), "new text: [2, "]);
}

#[test]
fn a_dataset_that_was_replaced_is_not_read_as_the_old_one() {
    let (site, dataset) = compiled(SMALL, "");
    let first = || dataset.loader("train", &LoaderOptions::default()).unwrap().next().unwrap();
    let again = |flags: &str| {
        site.run(&format!(
            "compile in.csv {PLAIN_WORDS} {flags} --overwrite --out {}",
            dataset.path().display()
        ))
        .succeeds()
    };
    again("");
    assert_eq!(first().unwrap().rows(), 3);
    again("--hash 9");
    assert_holds(&first().unwrap_err().to_string(), &["replaced"]);
}
