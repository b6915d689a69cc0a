//! The passes over a split: one that writes it, and before that any that a recipe needs to survey it.

use std::sync::{Arc, Mutex};

use super::RunOptions;
use super::ledger::Ledger;
use super::pool::{Channel, Pool, for_each};
use super::sources::{Cursor, Piece, Scanned, Sources};
use super::tally::SplitTally;
use super::timings::{Step, Timings};
use super::writers::{Cut, Destination, Router};
use crate::Result;
use crate::bucket::Lengths;
use crate::dataset::manifest::{ShardRecord, SplitRecord};
use crate::engine::{Linker, Origin, Plan, Scanner, Segment, SplitPlan, emit};
use crate::ids::IdMap;
use crate::read::BlockError;
use crate::shard::Batch;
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

struct Linked {
    number: u64,
    segment: Segment,
    maps: Vec<IdMap>,
    origin: Origin,
}

enum Task<'a> {
    Scan(Piece),
    Emit(Box<Linked>),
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
                let scanned = options.timings.time(Step::Scan, || scan(piece, scanner, plan, split));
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
        let writing = Writing {
            plan,
            sources,
            split,
            linker,
            to,
            timings: &options.timings,
            linked: Channel::new((Cursor::default(), ledger)),
            tally: Mutex::new(SplitTally::new(plan, linker, lengths)),
            routed: Channel::new(Router::new(to, edges)?),
        };
        Pool::run(
            &mut self.scanners,
            &options.cancel,
            || feed.next().map(Task::Scan),
            |task, scanner, pool| match task {
                Task::Scan(piece) => writing.scan(piece, scanner, pool),
                Task::Emit(linked) => writing.emit(*linked, pool),
                Task::Encode(cut) => writing.encode(cut, pool),
            },
        )?;
        let last_cuts = writing.routed.consumer().last_cuts();
        for_each(self.scanners.len(), &options.cancel, last_cuts.into_iter(), |cut| writing.close(cut))?;
        let shards = writing.routed.consumer().shards();
        Ok((unlocked(writing.tally).finish(edges), shards))
    }
}

/// The steps of the pass that writes a split.
struct Writing<'a, 'to> {
    plan: &'a Arc<Plan>,
    sources: &'a Sources,
    split: &'a Split,
    linker: &'a Linker,
    to: Destination<'to>,
    timings: &'a Timings,
    linked: Channel<(Scanned, Vec<IdMap>), (Cursor, &'a mut Ledger)>,
    tally: Mutex<SplitTally<'a>>,
    routed: Channel<Vec<(u32, Batch)>, Router<'to>>,
}

impl<'to> Writing<'_, 'to> {
    fn scan(&self, piece: Piece, scanner: &mut Option<Scanner>, pool: &Pool<Task<'to>>) -> Result<()> {
        let Self { plan, sources, split, linker, timings, .. } = *self;
        let number = piece.number;
        let scanned = timings.time(Step::Scan, || scan(piece, scanner, plan, split));
        let maps = timings.time(Step::LookUp, || {
            scanned.segment.as_ref().map(|segment| linker.look_up(segment)).unwrap_or_default()
        });
        self.linked.send(number, (scanned, maps), |(cursor, ledger), number, (scanned, mut maps)| {
            timings.time(Step::Link, || {
                let (segment, origin) = cursor.place(scanned, sources)?;
                ledger.record(&segment, origin, &sources.list[origin.source].path, &split.name)?;
                linker.link(&segment, &mut maps, split.is_training)?;
                lock(&self.tally).add(&segment, &maps);
                pool.push(Task::Emit(Box::new(Linked { number, segment, maps, origin })));
                Ok(())
            })
        })
    }

    fn emit(&self, linked: Linked, pool: &Pool<Task<'to>>) -> Result<()> {
        let Linked { number, segment, maps, origin } = linked;
        let pad = self.plan.recipe.buckets.pad;
        let batches = self.timings.time(Step::Emit, move || emit(self.plan, &segment, &maps, origin, pad));
        self.routed.send(number, batches, |router, _, batches| {
            self.timings.time(Step::Route, || {
                for (bucket, batch) in batches {
                    router.route(bucket, batch, |cut| pool.push_held(Task::Encode(cut)));
                }
            });
            pool.release();
            Ok(())
        })
    }

    fn encode(&self, cut: Cut<'to>, pool: &Pool<Task<'to>>) -> Result<()> {
        let Cut { writer, number, rows } = cut;
        let group = self.timings.time(Step::Encode, move || self.to.codec.encode(&rows))?;
        writer.send(number, group, |writer, _, group| {
            self.timings
                .time(Step::Append(writer.bucket), || writer.append(group))
                .inspect(|()| pool.release())
        })
    }

    /// Writes the last of a bucket's rows.
    fn close(&self, cut: Cut<'to>) -> Result<()> {
        let encode = || (!cut.rows.is_empty()).then(|| self.to.codec.encode(&cut.rows)).transpose();
        let group = self.timings.time(Step::Encode, encode)?;
        let mut writer = cut.writer.consumer();
        self.timings.time(Step::Append(writer.bucket), || {
            group.into_iter().try_for_each(|group| writer.append(group))?;
            writer.close()
        })
    }
}
