//! Task jobs under seeded mishaps, with thresholds so low that a small input is saved in many stretches.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use super::*;
use crate::pipeline::options::Thresholds;
use crate::pipeline::tests::{Dice, awkward_table, written};
use crate::storage::fs::{self as disk, faults};
use crate::{Dataset, compile};

struct Site {
    folder: TempDir,
    recipe: Recipe,
    options: RunOptions,
}

impl Site {
    fn new(dice: &mut Dice, rows: usize, flags: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let input = folder.path().join("a.csv");
        fs::write(&input, awkward_table(dice, rows)).unwrap();
        let flags = format!("--max-rejects 100% --tokenizer whitespace --pad none --buckets 32,512 {flags}");
        let recipe = Recipe::default().with_input("train", input.to_str().unwrap());
        let options = RunOptions {
            work: Some(folder.path().join("work")),
            task_size: Some(6000),
            threads: Some(1),
            thresholds: Thresholds { block_bytes: 700, flush_entries: 150, ..Thresholds::default() },
            ..RunOptions::default()
        };
        Self { recipe: recipe.with_flags(flags.split_whitespace()).unwrap(), options, folder }
    }

    fn out(&self) -> PathBuf {
        self.folder.path().join("out")
    }

    fn plan(&self) -> Tasks {
        Tasks::plan(&self.recipe, self.out(), &self.options).unwrap()
    }

    fn resume(&self) -> Result<Dataset> {
        compile(&self.recipe, self.out(), &RunOptions { resume: true, ..self.options.clone() })
    }

    #[track_caller]
    fn assert_as_compiled(&self, dataset: &Dataset) {
        let options = RunOptions { overwrite: true, ..RunOptions::default() };
        let plain = compile(&self.recipe, self.folder.path().join("plain"), &options).unwrap();
        dataset.verify().unwrap();
        assert_eq!(written(dataset, "train"), written(&plain, "train"));
        // Tasks cut the keys into several files, and the card has a digest of the shards.
        let files = |dataset: &Dataset| {
            let mut files = dataset.manifest().files.clone();
            files.retain(|file| !file.path.starts_with("_meta/keys/") && file.path != "README.md");
            files
        };
        assert_eq!(files(dataset), files(&plain));
    }
}

fn any_node(dice: &mut Dice) -> RunOptions {
    let (threads, memory) = (Some(dice.pick(&[1, 2, 5])), dice.pick(&[None, Some(256_000_000)]));
    RunOptions { threads, memory, ..RunOptions::default() }
}

fn delete(tasks: &Tasks, task: &Task) {
    disk::remove(&tasks.path.join(TASKS).join(&task.key)).unwrap();
}

#[test]
fn any_order_of_runs_kills_and_deletions_ends_with_the_rows_of_compile() {
    let (mut dice, mut kills) = (Dice(5), 0);
    for flags in [
        "",
        "--min-count 2 --ngrams 3",
        "--vocab-order frequency --holdout dev=20%",
        "--hash 997",
        "--hash 997 --no-label --dedup exact",
        "--hash 997 --no-label --shuffle",
    ] {
        let site = Site::new(&mut dice, 250, flags);
        let tasks = site.plan();
        let all: Vec<&Task> = tasks.graph.all().unwrap();
        for _ in 0..30 {
            let (task, options) = (dice.pick(&all), any_node(&mut dice));
            // A step may well find that it must wait.
            match dice.below(5) {
                0 => drop(tasks.run(task.stage.name(), task.index, &options)),
                1 => drop(tasks.run_missing(Some(task.stage.name()), &options)),
                // To the disk, a killed run is one whose every further call fails.
                2 => {
                    delete(&tasks, task);
                    kills += usize::from(
                        faults::inject(dice.below(12)..usize::MAX, || tasks.run_missing(None, &options)).1,
                    )
                }
                3 => delete(&tasks, task),
                _ => drop(tasks.run_missing(None, &options).unwrap()),
            }
        }
        tasks.run_missing(None, &any_node(&mut dice)).unwrap();
        site.assert_as_compiled(&tasks.link(&RunOptions::default()).unwrap());
    }
    assert!(kills > 3);
}

#[test]
fn a_scan_saves_the_same_bytes_on_any_node() {
    let mut dice = Dice(6);
    let site = Site::new(&mut dice, 250, "");
    let tasks = site.plan();
    tasks.run_missing(None, &site.options).unwrap();
    let scan = tasks.graph.task(Stage::Scan, 0).unwrap();
    let digest = || tasks.folder(scan).receipt().unwrap().unwrap().digest;
    let (first, results) = (digest(), Results::new(&tasks));
    let record: scan::ScanRecord = results.record(scan).unwrap();
    let accounts =
        spool::SpoolReader::packets(results.open(scan, scan::ACCOUNTS).unwrap().whole(&record.accounts));
    let has_tables = |packet: Result<spool::RawPacket>| {
        packet
            .unwrap()
            .parse(|it| it.value::<crate::account::Origin>().and(it.segment()))
            .unwrap()
            .tables
            .len()
    };
    assert!(
        accounts.map(has_tables).filter(|tables| *tables > 0).count() > 2,
        "the tables were not flushed twice"
    );
    for _ in 0..6 {
        delete(&tasks, scan);
        assert_eq!(tasks.run_missing(None, &any_node(&mut dice)).unwrap(), 1);
        assert_eq!(digest(), first);
    }
}

#[test]
fn a_scan_that_comes_back_otherwise_makes_what_read_it_stale() {
    let site = Site::new(&mut Dice(7), 250, "");
    let tasks = site.plan();
    tasks.run_missing(None, &site.options).unwrap();
    // Stands for any fault that makes a result differ under the same fingerprint.
    let mut odd = Tasks::open(tasks.work()).unwrap();
    odd.schedule.thresholds.flush_entries = 400;
    delete(&tasks, tasks.graph.task(Stage::Scan, 1).unwrap());
    odd.run("scan", 1, &site.options).unwrap();
    let refusal = |outcome: Result<()>| outcome.unwrap_err().to_string();
    assert!(refusal(tasks.link(&site.options).map(drop)).contains("merge-0, encode-1 are not done"));
    assert!(refusal(tasks.run("encode", 1, &site.options).map(drop)).contains("merge-0 is not done"));
    tasks.run_missing(None, &site.options).unwrap();
    site.assert_as_compiled(&tasks.link(&site.options).unwrap());
}

#[test]
fn resume_finishes_after_a_kill_at_any_call() {
    let site = Site::new(&mut Dice(8), 12, "");
    for call in 0.. {
        let (_, was_killed) = faults::inject(call..usize::MAX, || site.resume());
        site.resume().unwrap().verify().unwrap();
        assert!(!site.folder.path().join("work").exists(), "call {call}");
        if !was_killed {
            return site.assert_as_compiled(&Dataset::open(site.out()).unwrap());
        }
        fs::remove_dir_all(site.out()).unwrap();
    }
}

#[test]
fn link_and_clean_finishes_after_a_kill_at_any_call_and_fails_only_before_publishing() {
    let site = Site::new(&mut Dice(9), 12, "");
    let warnings = Arc::new(AtomicUsize::new(0));
    let counter = warnings.clone();
    let count = move |_: &str| _ = counter.fetch_add(1, Ordering::SeqCst);
    let options = RunOptions { on_warning: Some(Arc::new(count)), ..site.options.clone() };
    let link = || {
        let tasks = Tasks::open(site.folder.path().join("work"))?;
        tasks.link(&options).inspect(|_| tasks.clear_up(&options))
    };
    for call in 0.. {
        site.plan().run_missing(None, &options).unwrap();
        let (outcome, was_killed) = faults::inject(call..usize::MAX, link);
        assert_eq!(outcome.is_ok(), site.out().exists(), "call {call}");
        if !was_killed {
            break;
        }
        link().unwrap().verify().unwrap();
        assert!(!site.folder.path().join("work").exists(), "call {call}");
        fs::remove_dir_all(site.out()).unwrap();
    }
    assert!(warnings.load(Ordering::SeqCst) > 3);
}

#[test]
fn resume_leaves_alone_a_dataset_that_only_looks_like_its_own() {
    let site = Site::new(&mut Dice(10), 12, "");
    let (before, input) = (site.resume().unwrap().manifest_json().unwrap(), site.folder.path().join("a.csv"));
    fs::write(&input, fs::read_to_string(&input).unwrap().replace('w', "v")).unwrap();
    for _ in 0..2 {
        assert!(site.resume().unwrap_err().to_string().contains("--overwrite"));
    }
    assert_eq!(Dataset::open(site.out()).unwrap().manifest_json().unwrap(), before);
}

#[test]
fn tasks_run_where_folders_cannot_be_synced_nor_files_locked() {
    faults::NO_FOLDER_SYNC.set(true);
    faults::NO_LOCKS.set(true);
    let site = Site::new(&mut Dice(11), 30, "");
    site.assert_as_compiled(&site.resume().unwrap());
}

#[test]
fn a_result_that_cannot_be_read_is_an_error_and_not_a_missing_task() {
    let site = Site::new(&mut Dice(12), 12, "");
    let tasks = site.plan();
    tasks.run_missing(None, &site.options).unwrap();
    let receipt = tasks.folder(tasks.graph.task(Stage::Merge, 0).unwrap()).done.path("receipt.json");
    fs::remove_file(&receipt).and_then(|()| fs::create_dir(&receipt)).unwrap();
    assert!(matches!(tasks.stages(), Err(Error::Io { .. })));
}

#[test]
fn a_plan_of_another_build_is_refused() {
    let site = Site::new(&mut Dice(13), 12, "");
    let mut tasks = site.plan();
    let own = tasks.graph.task(Stage::Scan, 0).unwrap().key.clone();
    tasks.schedule.release = tasks.schedule.release.replace(env!("SHARDWRIGHT_BUILD"), "0123");
    tasks.schedule.save(&tasks.work).unwrap();
    assert!(Tasks::open(tasks.work()).err().unwrap().to_string().contains("plan it again"));
    let sources = vec![tasks.graph.sources().unwrap()[0].clone()];
    let (notes, slices) =
        (tasks.graph.notes().unwrap(), [slices::Slice { first_source: 0, sources, part: None }]);
    let scan_key =
        |schedule| fingerprints::list_tasks(schedule, &notes, &slices, false).unwrap().swap_remove(0).key;
    let ours = Schedule { release: schedule::release(), ..tasks.schedule.clone() };
    assert_eq!(scan_key(&ours), own);
    assert_ne!(scan_key(&tasks.schedule), own);
}
