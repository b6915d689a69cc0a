//! The passes over a split: one that writes it, and before that any that a recipe needs to survey it.

use std::sync::{Arc, Mutex};

use super::RunOptions;
use super::ledger::Ledger;
use super::pool::{Channel, Pool, for_each};
use super::sources::{Cursor, Piece, Scanned, Sources};
use super::tally::SplitTally;
use super::writers::{Cut, Destination, Router};
use crate::Result;
use crate::bucket::Lengths;
use crate::dataset::manifest::{ShardRecord, SplitRecord};
use crate::engine::{Linker, Origin, Plan, Scanner, Segment, SplitPlan, emit};
use crate::ids::IdMap;
use crate::read::BlockError;
use crate::sync::{lock, unlocked};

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

enum Task<'a> {
    Scan(Piece),
    Emit { number: u64, segment: Box<Segment>, maps: Vec<IdMap>, origin: Origin },
    Encode(Cut<'a>),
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
    /// Shows `visit` each segment with its number, on any thread and in any order.
    pub fn survey(
        &mut self,
        split: &Split,
        task: &str,
        visit: impl Fn(u64, &Segment) -> Result<()> + Sync,
    ) -> Result<()> {
        let Self { plan, sources, options, .. } = *self;
        let mut feed = sources.feed(&split.reads, format!("{task} {}", split.name), plan, options);
        let placed = Channel::new(Cursor::default());
        Pool::run(
            &mut self.scanners,
            &options.cancel,
            || feed.next(),
            |piece, scanner, pool| {
                let number = piece.number;
                let scanned = scan(piece, scanner, plan, split);
                scanned.segment.iter().try_for_each(|segment| visit(number, segment))?;
                placed.send(number, scanned, |cursor, _, scanned| {
                    pool.release();
                    cursor.place(scanned, sources).map(drop)
                })
            },
        )
    }

    /// Read, scan, link, emit, route, encode, append. Reading and the three channels keep input order.
    pub fn write(
        &mut self,
        split: &Split,
        linker: &Linker,
        ledger: &mut Ledger,
        to: Destination<'_>,
        lengths: &mut Lengths,
    ) -> Result<(SplitRecord, Vec<ShardRecord>)> {
        let Self { plan, sources, options, .. } = *self;
        let edges = split.plan.ladder.edges();
        let mut feed = sources.feed(&split.reads, format!("compiling {}", split.name), plan, options);
        let tally = Mutex::new(SplitTally::new(plan, linker, lengths));
        let linked = Channel::new((Cursor::default(), ledger));
        let routed = Channel::new(Router::new(to, edges)?);
        Pool::run(
            &mut self.scanners,
            &options.cancel,
            || feed.next().map(Task::Scan),
            |task, scanner, pool| match task {
                Task::Scan(piece) => {
                    let number = piece.number;
                    let scanned = scan(piece, scanner, plan, split);
                    let maps =
                        scanned.segment.as_ref().map(|segment| linker.look_up(segment)).unwrap_or_default();
                    linked.send(number, (scanned, maps), |(cursor, ledger), number, (scanned, mut maps)| {
                        let (segment, origin) = cursor.place(scanned, sources)?;
                        ledger.record(&segment, origin, &sources.list[origin.source].path, &split.name)?;
                        linker.link(&segment, &mut maps, split.is_training)?;
                        lock(&tally).add(&segment, &maps);
                        pool.push(Task::Emit { number, segment: Box::new(segment), maps, origin });
                        Ok(())
                    })
                }
                Task::Emit { number, segment, maps, origin } => {
                    let batches = emit(plan, &segment, &maps, origin, plan.recipe.buckets.pad);
                    drop((segment, maps));
                    routed.send(number, batches, |router, _, batches| {
                        for (bucket, batch) in batches {
                            router.route(bucket, batch, |cut| pool.push_held(Task::Encode(cut)));
                        }
                        pool.release();
                        Ok(())
                    })
                }
                Task::Encode(Cut { writer, number, rows }) => {
                    let group = to.codec.encode(&rows)?;
                    drop(rows);
                    writer.send(number, group, |writer, _, group| {
                        writer.append(group).inspect(|()| pool.release())
                    })
                }
            },
        )?;
        let mut router = routed.consumer();
        for_each(self.scanners.len(), &options.cancel, router.last_cuts().into_iter(), |cut| {
            let mut writer = cut.writer.consumer();
            if !cut.rows.is_empty() {
                writer.append(to.codec.encode(&cut.rows)?)?;
            }
            writer.close()
        })?;
        Ok((unlocked(tally).finish(edges), router.shards()))
    }
}
