//! The `scan` task: a slice of input to saved segments.
//!
//! The tables of a stretch of blocks are linked into one, as `compile` links them into a vocabulary. That is
//! most of the work of linking, and here it is spread over the workers; `merge` sees one table for each stretch.
//! Blocks and stretches are cut by the plan's thresholds alone, so every worker saves the same bytes.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::shards::RowsRecord;
use super::spool::SpoolWriter;
use super::worker::{Attempt, Worker};
use crate::Result;
use crate::account::Origin;
use crate::batch::Column;
use crate::dataset::manifest::SourceRecord;
use crate::engine::Segment;
use crate::ids::{Admit, IdMap, Vocabulary};
use crate::pipeline::Run;
use crate::pipeline::options::Thresholds;
use crate::pipeline::packet::{Packet, SealedPacket};
use crate::sync::lock;

/// For `encode`, two packets a block: its place with its entries' numbers in the stretch, then its rows.
pub(super) const BLOCKS: &str = "blocks";
/// For `merge`, each block's account, and after each stretch one that has only its tables.
pub(super) const ACCOUNTS: &str = "accounts";

/// What the tables of one stretch take at the default thresholds, with the copy that is saved.
pub(super) const STRETCH_MEMORY: usize = 48_000_000;

/// The result of `scan`.
#[derive(Serialize, Deserialize)]
pub(super) struct ScanRecord {
    /// What the manifest says of the files that it has read whole.
    pub sources: Vec<SourceRecord>,
    /// The number of its first record, within its first file.
    pub first_row: u64,
    /// The digests of its files. A direct task saves no blocks.
    pub blocks: String,
    pub accounts: String,
    /// What a direct task has written.
    pub rows: RowsRecord,
}

/// A packet of the file [`ACCOUNTS`]. `origin` counts from the start of the slice.
pub(super) fn account_packet(
    segment: &Segment,
    origin: Origin,
    tables: &[Vocabulary],
) -> Result<SealedPacket> {
    let mut packet = Packet::default();
    packet.value(&origin)?;
    packet.segment(segment)?;
    tables.iter().for_each(|table| table.view(|view| packet.table(view)));
    Ok(packet.seal())
}

type Tables = Arc<Vec<Vocabulary>>;

fn look_up(tables: &Tables, segment: &Segment) -> Vec<IdMap> {
    let look_up = |(table, entries): (&Vocabulary, _)| {
        let mut map = table.look_up(entries);
        table.prepare(entries, &mut map);
        map
    };
    tables.iter().zip(&segment.tables).map(look_up).collect()
}

/// What is made of a block before its turn comes.
struct Prepared {
    rows: SealedPacket,
    tables: Tables,
    maps: Vec<IdMap>,
}

/// Takes a slice's segments in input order.
struct Saver<'a> {
    thresholds: Thresholds,
    tables: &'a Mutex<Tables>,
    blocks: SpoolWriter,
    accounts: SpoolWriter,
    stretch: u64,
    stretch_ids: usize,
    records: u64,
}

impl Saver<'_> {
    fn save(&mut self, mut segment: Segment, origin: Origin, mut prepared: Prepared) -> Result<()> {
        let tables = lock(self.tables).clone();
        if !Arc::ptr_eq(&tables, &prepared.tables) {
            prepared.maps = look_up(&tables, &segment);
        }
        let mut place = Packet::default();
        place.value(&(origin, self.stretch))?;
        for ((table, entries), map) in tables.iter().zip(&segment.tables).zip(&mut prepared.maps) {
            table.admit(entries, map, Admit::All)?;
            table.count(entries, map);
            place.id_map(map);
        }
        self.blocks.write(&place.seal())?;
        self.blocks.write(&prepared.rows)?;

        let ids = |column: Column| {
            if let Column::Int32List(list) = column { list.values.len() } else { column.len() }
        };
        self.stretch_ids += segment.columns.drain(..).map(ids).sum::<usize>();
        segment.rows.clear();
        self.accounts.write(&account_packet(&segment, origin, &[])?)?;
        self.records += segment.records;
        let Thresholds { flush_entries, flush_word_bytes, flush_ids, .. } = self.thresholds;
        let word_bytes = |table: &Vocabulary| table.view(|view| view.word_keys().values.len());
        if self.stretch_ids >= flush_ids
            || tables.iter().map(Vocabulary::len).sum::<usize>() >= flush_entries
            || tables.iter().map(word_bytes).sum::<usize>() >= flush_word_bytes
        {
            // Blocks that were looked up in these tables are looked up again in the next.
            self.end_stretch(tables.iter().map(|table| table.successor(flush_entries)).collect())?;
        }
        Ok(())
    }

    fn end_stretch(&mut self, next_tables: Vec<Vocabulary>) -> Result<()> {
        let tables = std::mem::replace(&mut *lock(self.tables), Arc::new(next_tables));
        (self.stretch, self.stretch_ids) = (self.stretch + 1, 0);
        self.accounts.write(&account_packet(&Segment::default(), Origin::default(), &tables)?)
    }
}

impl Worker<'_> {
    pub fn scan(&mut self, attempt: Attempt<'_>, run: &Run) -> Result<ScanRecord> {
        let (plan, split, folder) = (self.plan()?, attempt.split()?, attempt.folder);
        let tables = Mutex::new(Arc::new(plan.tables.iter().map(|_| Vocabulary::default()).collect()));
        let mut saver = Saver {
            thresholds: attempt.tasks.schedule.thresholds,
            tables: &tables,
            blocks: SpoolWriter::create(folder.join(BLOCKS))?,
            accounts: SpoolWriter::create(folder.join(ACCOUNTS))?,
            stretch: 0,
            stretch_ids: 0,
            records: 0,
        };
        let prepare = |_, segment: &Segment| {
            let (tables, mut rows) = (lock(&tables).clone(), Packet::default());
            rows.segment(segment)?;
            Ok(Prepared { rows: rows.seal(), maps: look_up(&tables, segment), tables })
        };
        let sources = self.pass(attempt, run, |passes| {
            passes.survey(&split, "scanning", prepare, |segment, origin, ready| {
                saver.save(segment, origin, ready)
            })?;
            Ok(passes.sources.records())
        })?;
        saver.end_stretch(Vec::new())?;
        attempt.confirm_records(saver.records)?;
        let (blocks, accounts) = (saver.blocks.finish()?, saver.accounts.finish()?);
        Ok(ScanRecord {
            sources,
            first_row: attempt.first_row(),
            blocks,
            accounts,
            rows: RowsRecord::default(),
        })
    }
}
