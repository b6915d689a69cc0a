//! The real program under kills, signals, failed writes and output folders it must not touch.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::common::{Files, Run, Site};

/// A site with two corpora, `old.csv` and `new.csv`.
fn site() -> Site {
    let site = Site::with("old.csv", corpus(20));
    site.write("new.csv", corpus(400));
    site
}

fn site_with_dataset() -> (Site, Files) {
    let site = site();
    compile(&site, "old.csv --out out").succeeds();
    let files = site.files("out");
    (site, files)
}

fn compile(site: &Site, arguments: &str) -> Run {
    site.run(&format!("compile --quiet {arguments}"))
}

/// Runs a shell script in a folder of the site, with the program as `$0`.
#[cfg(unix)]
fn shell(site: &Site, folder: &str, script: &str) -> Run {
    let mut shell = std::process::Command::new("sh");
    shell.current_dir(site.path(folder)).args(["-c", script, crate::common::PROGRAM]).output().unwrap().into()
}

/// Where a run on `out` stages its output.
pub fn staging_folder(site: &Site) -> PathBuf {
    let is_inside = cfg!(windows) && site.path("out").exists();
    site.path(if is_inside { "out/.shardwright-staging" } else { ".out.shardwright-staging" })
}

/// Windows cannot exchange folders. The tests of publishing show that the next run undoes a half-made swap.
pub fn is_mid_swap(site: &Site) -> bool {
    cfg!(windows) && site.path("out/.shardwright-staging/plan").exists()
}

/// The files of `out`, without what a killed run has staged in it.
pub fn published(site: &Site) -> Files {
    site.files("out").into_iter().filter(|(path, _)| !path.starts_with(".shardwright-staging")).collect()
}

/// A run on `out` that has read more than a pipe holds, and waits for the rest of its input.
fn stalled_run(site: &Site) -> Child {
    let mut command = site.command("compile - --input-format csv --out out --overwrite");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(corpus(2_000).as_bytes()).unwrap();
    wait_until("the run stages its output", || staging_folder(site).join("new").exists());
    child
}

#[track_caller]
fn assert_tidy(site: &Site) {
    for folder in [".", "out"] {
        for entry in fs::read_dir(site.path(folder)).into_iter().flatten() {
            let name = entry.unwrap().file_name();
            assert!(!name.to_str().unwrap().starts_with('.'), "{name:?} was left behind");
        }
    }
}

fn corpus(rows: usize) -> String {
    let text =
        |row: usize| (0..3 + row % 40).map(|word| format!("w{} ", row * word % 997)).collect::<String>();
    (0..rows).fold("label,text\n".to_owned(), |csv, row| csv + &format!("{},{}\n", row % 3, text(row)))
}

fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        sleep(Duration::from_millis(5));
    }
}

fn kill_at_many_points(overwrite: bool) {
    const POINTS: u32 = 24;
    let site = site();
    let start = Instant::now();
    compile(&site, "new.csv --out whole").succeeds();
    let (duration, new) = (start.elapsed(), site.files("whole"));
    let arguments = if overwrite { "new.csv --out out --overwrite" } else { "new.csv --out out" };
    let mut mid_run = 0;
    for point in 0..POINTS {
        let _ = fs::remove_dir_all(site.path("out"));
        if overwrite {
            compile(&site, "old.csv --out out").succeeds();
        }
        let (before, staging) = (site.files("out"), staging_folder(&site));
        let mut run =
            site.command(&format!("compile --quiet {arguments}")).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the run begins", || staging.exists() || run.try_wait().unwrap().is_some());
        // The first points lie close together, so that some land however the machine's speed swings.
        sleep(duration * point * point / ((POINTS - 2) * (POINTS - 2)));
        run.kill().unwrap();
        let was_killed = !run.wait().unwrap().success();

        let seen = published(&site);
        assert!(seen == before || seen == new || is_mid_swap(&site), "point {point}: {seen:?}");
        mid_run += u32::from(was_killed && staging.exists() && seen == before);
        compile(&site, if seen == new { "new.csv --out out --overwrite" } else { arguments }).succeeds();
        assert_eq!(site.files("out"), new);
        assert_tidy(&site);
    }
    assert!(mid_run >= 3, "only {mid_run} kills came before the dataset was published");
}

#[test]
fn a_killed_run_leaves_a_whole_dataset_or_none() {
    kill_at_many_points(false);
}

#[test]
fn a_killed_overwrite_leaves_the_old_dataset_or_the_new() {
    kill_at_many_points(true);
}

#[test]
#[cfg(unix)]
fn signals_end_a_run_that_waits_for_input() {
    for (signal, status) in [("INT", 130), ("TERM", 143)] {
        let (site, old) = site_with_dataset();
        let mut run = stalled_run(&site);
        shell(&site, ".", &format!("kill -{signal} {}", run.id())).succeeds();
        wait_until("the run ends", || run.try_wait().unwrap().is_some());
        assert_eq!(run.wait().unwrap().code(), Some(status));
        assert_eq!(site.files("out"), old);
        compile(&site, "new.csv --out out --overwrite").succeeds();
        assert_tidy(&site);
    }
}

#[test]
fn a_second_run_is_refused_until_the_first_is_dead() {
    let (site, old) = site_with_dataset();
    let mut first = stalled_run(&site);
    compile(&site, "new.csv --out ./out/ --overwrite").fails(1, &["another run"]);
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(published(&site), old);
    compile(&site, "new.csv --out out --overwrite").succeeds();
    assert_tidy(&site);
}

#[test]
#[cfg(unix)]
fn a_failed_write_keeps_the_old_dataset() {
    let (site, old) = site_with_dataset();
    for format in ["parquet", "mindrecord"] {
        let run = format!(r#"exec "$0" compile new.csv --out out --overwrite --format {format}"#);
        shell(&site, ".", &format!("ulimit -f 8; {run}")).fails(1, &["out"]);
        assert_eq!(site.files("out"), old);
        assert_tidy(&site);
    }
}

#[test]
#[cfg(unix)]
fn an_unreadable_input_keeps_the_old_dataset() {
    let (site, old) = site_with_dataset();
    // Permissions do not stop the superuser, but a loop of links does.
    std::os::unix::fs::symlink("loop.csv", site.path("loop.csv")).unwrap();
    let packed = zstd::encode_all(corpus(400).as_bytes(), 1).unwrap();
    fs::write(site.path("cut.csv.zst"), &packed[..packed.len() - 9]).unwrap();
    for input in ["loop.csv", "missing.csv", "cut.csv.zst"] {
        compile(&site, &format!("new.csv test={input} --out out --overwrite")).fails(1, &[input]);
        assert_eq!(site.files("out"), old);
        assert_tidy(&site);
    }
}

#[test]
fn overwrite_replaces_nothing_but_a_dataset() {
    let (site, _) = site_with_dataset();
    fs::copy(site.path("new.csv"), site.path("out/data/inner.csv")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink("out/data/inner.csv", site.path("link.csv")).unwrap();
    let before = site.files(".");
    for (arguments, reason) in [
        ("new.csv --out out", "--overwrite"),
        ("new.csv --out . --overwrite", "not a Shardwright dataset"),
        ("new.csv --out old.csv --overwrite", "is a file"),
        ("out/data/inner.csv --out out --overwrite", "holds the input"),
        ("out/d*/*.csv --out out --overwrite", "holds the input"),
        ("o*/data/*.csv --out out --overwrite", "holds the input"),
        #[cfg(windows)]
        (r"OUT\Data\inner.csv --out out --overwrite", "holds the input"),
        #[cfg(unix)]
        ("link.csv --out out --overwrite", "holds the input"),
    ] {
        compile(&site, arguments).fails(1, &[reason]);
        assert_eq!(site.files("."), before);
    }
}

#[test]
#[cfg(unix)]
fn the_current_folder_can_be_the_output() {
    let site = site();
    fs::create_dir(site.path("out")).unwrap();
    // The shell still sees the files only if its folder was not swapped for another.
    let script =
        r#""$0" compile ../old.csv --out . && "$0" compile ../new.csv --out . --overwrite && ls data"#;
    shell(&site, "out", script).succeeds();
    assert_tidy(&site);
}
