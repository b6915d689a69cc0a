//! The `scan` task of a job in which no table can grow. Its ids are final at once, so it writes its shards as
//! `compile` does, and saves for `merge` only its figures and the records that it has dropped.

use std::mem::take;

use super::scan::{ACCOUNTS, ScanRecord, account_packet};
use super::spool::SpoolWriter;
use super::worker::{Attempt, Worker};
use crate::Result;
use crate::account::{AccountSink, BlockAccount, Origin, RowCounts, Summary};
use crate::engine::{Plan, Segment};
use crate::pipeline::Run;
use crate::pipeline::stream::passes::Linking;
use crate::pipeline::tables::linker;
use crate::pipeline::tally::SplitTally;
use crate::pipeline::write::bucket_writer::Destination;

/// Whether every id is known before any input is read. A reused dataset's classes are known only to `merge`.
pub(super) fn suits(plan: &Plan) -> bool {
    plan.tables.iter().all(|table| table.closed && plan.recipe.reuse.is_none())
}

/// Saves the account of each block that has records to list.
struct AccountSaver {
    spool: SpoolWriter,
    /// The rows since the last account that was saved. The ledger tells how many it had read when it gives up.
    unsaved: RowCounts,
}

impl AccountSaver {
    fn save(&mut self, mut account: BlockAccount, origin: Origin) -> Result<()> {
        account.summary.rows = take(&mut self.unsaved);
        self.spool.write(&account_packet(&Segment { account, ..Segment::default() }, origin, &[])?)
    }

    /// Saves the figures of the whole slice, and returns the file's digest.
    fn finish(mut self, summary: Summary) -> Result<String> {
        self.save(BlockAccount { summary, ..BlockAccount::default() }, Origin::default())?;
        self.spool.finish()
    }
}

impl AccountSink for AccountSaver {
    fn record(&mut self, account: &BlockAccount, origin: Origin, _file: &str, _split: &str) -> Result<()> {
        self.unsaved.merge(&account.summary.rows);
        if account.dropped.is_empty() && account.misaligned.is_empty() {
            return Ok(());
        }
        let (dropped, misaligned) = (account.dropped.clone(), account.misaligned.clone());
        self.save(BlockAccount { summary: Summary::default(), dropped, misaligned }, origin)
    }
}

impl Worker<'_> {
    pub fn scan_to_shards(&mut self, attempt: Attempt<'_>, run: &Run) -> Result<ScanRecord> {
        let (plan, split) = (self.plan()?, &attempt.split()?);
        let (linker, spool) = (&linker(&plan, None)?, SpoolWriter::create(attempt.folder.join(ACCOUNTS))?);
        let mut saver = AccountSaver { spool, unsaved: RowCounts::default() };
        let mut linking =
            Linking { split, linker, ledger: &mut saver, tally: SplitTally::new(linker, Vec::new()) };
        let (rows, sources) = self.pass(attempt, run, |passes| {
            let write = |to: Destination<'_>| passes.write(&mut linking, to, None);
            Ok((attempt.write_rows(&plan, split, attempt.start(), run, write)?, passes.sources.records()))
        })?;
        let SplitTally { summary, records, .. } = linking.tally;
        attempt.confirm_records(records)?;
        let accounts = saver.finish(summary)?;
        Ok(ScanRecord { sources, first_row: attempt.first_row(), accounts, blocks: String::new(), rows })
    }
}
