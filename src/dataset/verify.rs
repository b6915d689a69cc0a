//! Checks a dataset against its manifest.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::appended::has_append_prefix;
use super::manifest::SplitRecord;
use super::{Dataset, FolderLayout, MANIFEST, REJECTS};
use crate::download::network_failure;
use crate::error::AtPath;
use crate::storage::{Location, is_url};
use crate::{Error, Result};

impl Dataset {
    /// Checks every checksum, row count and schema, and looks for missing and stray files.
    ///
    /// The error names each damaged file.
    pub fn verify(&self) -> Result<()> {
        self.report_faults(Vec::new()).map_err(|error| self.blame_append(error))
    }

    /// Opens and verifies a dataset. A manifest that was changed is listed with whatever else is wrong.
    pub(crate) fn open_and_verify(path: &Path) -> Result<Self> {
        let (dataset, tampering) = Self::open_even_if_changed(path)?;
        dataset.report_faults(tampering.into_iter().collect())?;
        Ok(dataset)
    }

    /// Fails with a list of these faults and all that it finds, unless there are none.
    fn report_faults(&self, mut faults: Vec<Error>) -> Result<()> {
        let manifest = self.manifest();
        let mut passes = |checked: Result<()>| match checked {
            Ok(()) => Ok(true),
            // A server that cannot be reached says nothing about the dataset.
            Err(fault) if network_failure(&fault.to_string()).is_some() => Err(fault),
            Err(fault) => {
                faults.push(fault);
                Ok(false)
            }
        };
        let mut damaged = BTreeSet::new();
        for file in manifest.all_files() {
            if !passes(self.check_file(file).map(drop))? {
                damaged.insert(&file.path);
            }
        }
        for shard in manifest.shards.iter().filter(|shard| !damaged.contains(&shard.file.path)) {
            passes(self.open_shard(shard).and_then(|shard| shard.check_columns(&manifest.columns)))?;
        }
        for (name, split) in &manifest.splits {
            passes(self.check_ledger(name, split))?;
        }
        if !damaged.contains(&self.layout().meta(REJECTS)) {
            passes(self.check_rejects())?;
        }
        let mut listed: BTreeSet<String> = manifest.all_files().map(|file| file.path.clone()).collect();
        listed.insert(self.layout().meta(MANIFEST));
        // The script's shards lie among the user's own files.
        let own = if self.layout() == FolderLayout::Script { self.layout().meta_folder() } else { "" };
        self.find_strays(own, &listed, &mut faults)?;
        if faults.is_empty() {
            return Ok(());
        }
        let list: String = faults.iter().map(|fault| format!("\n  {fault}")).collect();
        Err(Error::dataset(self.path(), format!("the dataset is damaged:{list}")))
    }

    fn check_ledger(&self, name: &str, split: &SplitRecord) -> Result<()> {
        let sum = |counts: &mut dyn Iterator<Item = u64>| counts.map(u128::from).sum::<u128>();
        let shards = self.manifest().shards.iter().filter(|shard| shard.split == name);
        let stored = sum(&mut shards.map(|shard| shard.rows));
        let (rows, written) = (split.rows, u128::from(split.rows.written));
        let recipe = &self.manifest().recipe;
        let ids = sum(&mut split.buckets.iter().map(|bucket| bucket.ids));
        let holds_records = match recipe.buckets.pack {
            Some(length) => (written.max(stored)..=stored * u128::from(length)).contains(&ids),
            None => stored == written || recipe.has_parts() && stored > written,
        };
        let sound = u128::from(rows.read)
            == sum(&mut [rows.written, rows.skipped, rows.rejected].into_iter())
            && stored == sum(&mut split.buckets.iter().map(|bucket| bucket.rows))
            && holds_records;
        let fault = || format!("the row counts of split {name} do not add up; its shards hold {stored}");
        if sound { Ok(()) } else { Err(Error::dataset(self.meta_path(MANIFEST), fault())) }
    }

    fn check_rejects(&self) -> Result<()> {
        let path = self.checked(&self.layout().meta(REJECTS))?;
        let lines = std::io::BufRead::split(std::io::BufReader::new(Location::of(&path)?.stream()?), b'\n');
        let listed = lines.into_iter().try_fold(0, |count: u128, line| line.map(|_| count + 1)).at(&path)?;
        let splits = self.manifest().splits.values();
        let unfiltered = |split: &SplitRecord| {
            let filtered = split.dropped.iter().filter(|(code, _)| code.filter_name().is_some());
            (u128::from(split.rows.skipped) + u128::from(split.rows.rejected))
                .saturating_sub(filtered.map(|(_, rows)| u128::from(*rows)).sum())
        };
        let dropped: u128 = splits.map(unfiltered).sum();
        let fault =
            || format!("it lists {listed} rows, and the manifest says that {dropped} were not written");
        if listed == dropped { Ok(()) } else { Err(Error::dataset(&path, fault())) }
    }

    fn find_strays(&self, folder: &str, listed: &BTreeSet<String>, faults: &mut Vec<Error>) -> Result<()> {
        let path = self.file_path(folder);
        // As the manifest spells it, whatever the system.
        let within =
            |name: &str| if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") };
        let stray = |path: PathBuf| {
            let is_uncommitted = is_url(&path) && has_append_prefix(&path.to_string_lossy());
            let cause = if is_uncommitted { "; an append is under way, or must be run again" } else { "" };
            Error::dataset(path, format!("a stray file, which the manifest does not list{cause}"))
        };
        // Hidden files at the top belong to a volume or to version control, and no reader looks at them.
        let is_harmless = |name: &str| folder.is_empty() && (name.starts_with('.') || name == "lost+found");
        if let Location::Remote(key) = Location::of(&path)? {
            let names = key.files().at(&path)?.into_iter().map(|(name, _)| name);
            let is_listed = |name: &String| listed.contains(&within(name));
            faults.extend(
                names
                    .filter(|name| !is_harmless(name) && !is_listed(name))
                    .map(|name| stray(self.file_path(&within(&name)))),
            );
            return Ok(());
        }
        let mut entries = fs::read_dir(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>).at(&path)?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = within(&entry.file_name().to_string_lossy());
            // The Finder leaves one in any folder that it shows.
            if is_harmless(&name) || entry.file_name() == ".DS_Store" {
                continue;
            }
            if entry.file_type().at(entry.path())?.is_dir() {
                self.find_strays(&name, listed, faults)?;
            } else if !listed.contains(&name) {
                faults.push(stray(self.file_path(&name)));
            }
        }
        Ok(())
    }
}
