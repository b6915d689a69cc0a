//! The list of rows that are not written, and the limit on rejected ones.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::filtered::FilteredList;
use super::misaligned::MisalignedList;
use super::{AccountSink, BlockAccount, DropCode, Origin, Outcome, Verdict, write_json_line};
use crate::error::AtPath;
use crate::recipe::RejectLimit;
use crate::{Error, Result};

const SHOWN: usize = 20;
/// How many rows a doomed run reads on, in the hope of showing all that is wrong at once.
const GRACE_ROWS: u64 = 100_000;

/// A record that is not written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dropped {
    /// The record's number within its block. `line` counts from the block's start too.
    pub record: u64,
    pub line: u64,
    pub verdict: Verdict,
    /// The start of the record, as it stands in its file. Empty if it is filtered, or if the job masks.
    pub raw: String,
}

/// A line of `rejects.jsonl`.
#[derive(Serialize)]
struct RejectLine<'a> {
    source: usize,
    file: &'a str,
    split: &'a str,
    line: u64,
    row: u64,
    outcome: Outcome,
    code: DropCode,
    reason: &'a str,
    raw: &'a str,
}

/// Lists the records that are not written, and enforces `--max-rejects`. It takes blocks in input order.
pub(crate) struct Ledger {
    /// The dataset's own list, then the user's copy if one was asked for.
    lists: Vec<(PathBuf, BufWriter<File>)>,
    misaligned: MisalignedList,
    filtered: FilteredList,
    limit: RejectLimit,
    read: u64,
    rejected: u64,
    first_rejected: Vec<String>,
    /// The rows read when a limit in rows was passed.
    doomed_at: Option<u64>,
}

impl Ledger {
    /// `misaligned` and `filtered` are where misaligned entities and filtered records are listed.
    pub fn create(
        own: &Path,
        copy: Option<&Path>,
        [misaligned, filtered]: [PathBuf; 2],
        limit: RejectLimit,
    ) -> Result<Self> {
        let open = |path: &Path| Ok((path.to_owned(), BufWriter::new(File::create(path).at(path)?)));
        let lists = [own].into_iter().chain(copy).map(open).collect::<Result<_>>()?;
        let misaligned = MisalignedList::new(misaligned);
        Ok(Self {
            lists,
            misaligned,
            filtered: FilteredList::new(filtered),
            limit,
            read: 0,
            rejected: 0,
            first_rejected: Vec::new(),
            doomed_at: None,
        })
    }

    /// A job that `selects` gets its list of filtered records even if that is empty.
    pub fn finish(mut self, selects: bool) -> Result<()> {
        self.filtered.finish(selects)?;
        self.misaligned.finish()?;
        self.lists.iter_mut().try_for_each(|(path, list)| list.flush().at(path))?;
        if self.limit.allows(self.rejected, self.read) { Ok(()) } else { Err(self.failure("")) }
    }

    /// `first` goes before the number of rows read, if the run stopped early.
    fn failure(&self, first: &str) -> Error {
        let Self { rejected, read, limit, .. } = self;
        let were = if *rejected == 1 { "was" } else { "were" };
        let list: String = self.first_rejected.iter().map(|row| format!("\n  {row}")).collect();
        let all = match self.lists.get(1) {
            Some((path, _)) => format!("{} lists them all", path.display()),
            None => "--rejects FILE lists them all".into(),
        };
        Error::Data(format!(
            "{rejected} of {first}{read} rows {were} rejected, and --max-rejects is {limit}, so nothing was published:\
             {list}\nMend the rows, or allow them to be left out with --max-rejects N or P%; {all}."
        ))
    }
}

impl AccountSink for Ledger {
    fn record(&mut self, account: &BlockAccount, origin: Origin, file: &str, split: &str) -> Result<()> {
        self.misaligned.record(&account.misaligned, origin, file, split)?;
        self.read += account.summary.rows.read;
        for dropped in &account.dropped {
            let (line, row) = (origin.line + dropped.line, origin.row + dropped.record);
            if dropped.verdict.code.filter_name().is_some() {
                self.filtered.record(origin.source, row, &dropped.verdict)?;
                continue;
            }
            let (&Verdict { outcome, code, ref reason, .. }, raw) = (&dropped.verdict, &dropped.raw);
            for (path, list) in &mut self.lists {
                let line =
                    RejectLine { source: origin.source, file, split, line, row, outcome, code, reason, raw };
                write_json_line(list, &line).at(path)?;
            }
            if outcome == Outcome::Rejected {
                self.rejected += 1;
                self.first_rejected.extend(
                    (self.first_rejected.len() < SHOWN).then(|| format!("{file}, line {line}: {reason}")),
                );
            }
        }
        if matches!(self.limit, RejectLimit::Rows(most) if self.rejected > most) && self.lists.len() == 1 {
            let doomed_at = *self.doomed_at.get_or_insert(self.read);
            if self.first_rejected.len() == SHOWN || self.read > doomed_at + GRACE_ROWS {
                return Err(self.failure("the first "));
            }
        }
        Ok(())
    }
}
