//! The passes over a split: one that writes it, and before that any that a recipe needs to survey it.

use std::sync::Arc;

use super::RunOptions;
use super::job::splits;
use super::ledger::Ledger;
use super::pool::{Channel, Pool};
use super::sharding::{Linked, write_shards};
use super::sources::{Cursor, Piece, Scanned, Sources};
use super::tally::SplitTally;
use super::timings::Step;
use super::writers::Destination;
use crate::Result;
use crate::bucket::{Ladder, Lengths};
use crate::dataset::manifest::ShardRecord;
use crate::engine::{Depth, Linker, Origin, Plan, Scanner, Segment, SplitPlan};
use crate::ids::IdMap;
use crate::read::BlockError;

/// One split of a job.
#[derive(Clone)]
pub(super) struct Split {
    pub name: String,
    /// The split whose files it reads, which for a holdout is the training split.
    pub reads: String,
    pub is_training: bool,
    pub plan: SplitPlan,
}

/// What all passes of a job share.
pub(super) struct Passes<'a> {
    pub plan: &'a Arc<Plan>,
    pub sources: &'a Sources,
    pub options: &'a RunOptions,
    /// One for each thread, made on first use and kept, with its word cache, from pass to pass.
    pub scanners: Vec<Option<Scanner>>,
}

/// What each segment of a split goes through, in input order, to get its final ids.
pub(super) struct Linking<'a> {
    pub split: &'a Split,
    pub linker: &'a Linker,
    pub ledger: &'a mut Ledger,
    pub tally: SplitTally<'a>,
}

impl Linking<'_> {
    /// `maps` holds what the linker has looked up.
    pub fn link(&mut self, segment: &Segment, maps: &mut [IdMap], origin: Origin, file: &str) -> Result<()> {
        self.ledger.record(segment, origin, file, &self.split.name)?;
        self.linker.link(segment, maps, self.split.is_training)?;
        self.tally.add(segment, maps);
        Ok(())
    }
}

fn scan(piece: Piece, scanner: &mut Option<Scanner>, plan: &Arc<Plan>, split: &Split) -> Scanned {
    let scanner = scanner.get_or_insert_with(|| Scanner::new(plan.clone()));
    Scanned {
        source: piece.source,
        first_line: piece.block.as_ref().ok().and_then(|block| block.first_line()),
        segment: piece.block.map_err(BlockError::Other).and_then(|block| scanner.scan(&block, &split.plan)),
    }
}

impl Passes<'_> {
    /// Shows `visit` each segment with its number, on any thread, then gives it to `consume` in input order.
    pub fn survey<T: Send>(
        &mut self,
        split: &Split,
        task: &str,
        visit: impl Fn(u64, &Segment) -> Result<T> + Sync,
        consume: impl FnMut(Segment, Origin, T) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { plan, sources, options, .. } = *self;
        let mut feed = sources.feed(&split.reads, format!("{task} {}", split.name), plan, options);
        let placed = Channel::new((Cursor::default(), consume));
        Pool::run(
            &mut self.scanners,
            &options.cancel,
            || feed.next(),
            |piece, scanner, pool| {
                let number = piece.number;
                let scanned = options.timings.time(Step::Scan, || scan(piece, scanner, plan, split));
                let seen = scanned.segment.as_ref().ok().map(|segment| visit(number, segment)).transpose()?;
                placed.send(number, (scanned, seen), |(cursor, consume), _, (scanned, seen)| {
                    pool.release();
                    let (segment, origin) = cursor.place(scanned, sources)?;
                    seen.map_or(Ok(()), |seen| consume(segment, origin, seen))
                })
            },
        )
    }

    /// The lengths of the training rows, for bucket edges to be fitted to.
    pub fn measure(&mut self) -> Result<Lengths> {
        let mut lengths = Lengths::default();
        let mut training = splits(&self.plan.recipe, &lengths).swap_remove(0);
        training.plan = SplitPlan { ladder: Ladder::Unbucketed, depth: Depth::Lengths, ..training.plan };
        let add = |segment: Segment, _, ()| {
            segment.rows.iter().for_each(|row| lengths.add(row.length, 1));
            Ok(())
        };
        self.survey(&training, "measuring", |_, _| Ok(()), add)?;
        Ok(lengths)
    }

    /// Reads, scans and links a split, and writes its shards.
    pub fn write(&mut self, linking: &mut Linking<'_>, to: Destination<'_>) -> Result<Vec<ShardRecord>> {
        let Self { plan, sources, options, .. } = *self;
        let (split, linker, timings) = (linking.split, linking.linker, &options.timings);
        let mut feed = sources.feed(&split.reads, format!("compiling {}", split.name), plan, options);
        let linked = Channel::new((Cursor::default(), linking));
        let link = |piece: Piece, scanner: &mut Option<Scanner>, ready: &dyn Fn(Linked)| {
            let number = piece.number;
            let scanned = timings.time(Step::Scan, || scan(piece, scanner, plan, split));
            let maps = timings.time(Step::LookUp, || {
                scanned.segment.as_ref().map(|segment| linker.look_up(segment)).unwrap_or_default()
            });
            linked.send(number, (scanned, maps), |(cursor, linking), number, (scanned, mut maps)| {
                timings.time(Step::Link, || {
                    let (segment, origin) = cursor.place(scanned, sources)?;
                    linking.link(&segment, &mut maps, origin, &sources.list[origin.source].path)?;
                    ready(Linked { number, segment, maps, origin });
                    Ok(())
                })
            })
        };
        write_shards(plan, split, to, options, &mut self.scanners, || feed.next(), link)
    }
}
