//! The passes over a split: one that writes it, and before that any that a recipe needs to survey it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::feed::{BlockSizes, Fed, Feed, NumberedBlock};
use super::sources::{Cursor, Scanned, Sources};
use crate::Result;
use crate::account::{AccountSink, Origin};
use crate::bucket::{Ladder, Lengths};
use crate::engine::{Depth, Exclusions, Linker, Plan, Scanner, Segment, SplitPlan};
use crate::ids::IdMap;
use crate::ordered::OrderedChannel;
use crate::pipeline::Run;
use crate::pipeline::budget::EXPANSION;
use crate::pipeline::counting::{CensusMaps, Censuses, KeptSegment};
use crate::pipeline::flow::Lease;
use crate::pipeline::splits::{Split, splits};
use crate::pipeline::tally::SplitTally;
use crate::pipeline::timings::Step;
use crate::pipeline::write::bucket_writer::{Destination, WrittenShards};
use crate::pipeline::write::sharding::{Linked, Upstream, write_shards};
use crate::read::{Block, BlockError};
use crate::select::{Benchmarks, Repeats};
use crate::storage::Stash;
use crate::sync::{lock, unlocked};

/// Under `--memory`, a scanner does not keep the buffers that a block of more bytes than this has made it grow.
const HUGE_BLOCK: usize = 2 << 20;

/// A segment that counting has kept, and its place.
pub(crate) type Kept = (KeptSegment, Origin);

enum SurveyWork<'a, U> {
    Scan(Fed<'a>),
    Finish(U),
}

/// What all passes of a job share.
pub(crate) struct Passes<'a> {
    pub plan: &'a Arc<Plan>,
    pub sources: &'a Sources,
    pub run: &'a Run,
    /// One for each thread, made on first use and kept, with its word cache, from pass to pass.
    pub scanners: Vec<Option<Scanner>>,
    /// A folder for blocks and segments that wait.
    pub scratch: Option<&'a Path>,
    pub excluded: Excluded,
}

/// What the passes leave out of the training split.
#[derive(Default)]
pub(crate) struct Excluded {
    pub benchmarks: Option<Arc<Benchmarks>>,
    pub repeats: Option<Repeats>,
}

impl Excluded {
    /// Scans the block with this number.
    fn scan(
        &self,
        scanner: &mut Scanner,
        number: u64,
        block: &Block,
        split: &Split,
    ) -> Result<Segment, BlockError> {
        let repeats = self.repeats.as_ref().filter(|_| split.is_training);
        scanner.exclusions = Exclusions {
            benchmarks: self.benchmarks.clone().filter(|_| split.is_training),
            repeats: repeats.map(|repeats| repeats.verdicts(number)).transpose()?.unwrap_or_default().into(),
        };
        let segment = scanner.scan(block, &split.plan)?;
        repeats.map_or(Ok(()), |repeats| repeats.confirm(number, segment.records))?;
        Ok(segment)
    }
}

/// What each segment of a split goes through, in input order, to get its final ids.
pub(crate) struct Linking<'a> {
    pub split: &'a Split,
    pub linker: &'a Linker,
    pub ledger: &'a mut dyn AccountSink,
    pub tally: SplitTally<'a>,
}

impl Linking<'_> {
    /// `maps` holds what the linker has looked up.
    pub fn link(&mut self, segment: &Segment, maps: &mut [IdMap], origin: Origin, file: &str) -> Result<()> {
        self.ledger.record(&segment.account, origin, file, &self.split.name)?;
        self.linker.link(segment, maps, self.split.is_training)?;
        self.tally.add(segment, maps);
        Ok(())
    }
}

fn scan(
    block: NumberedBlock,
    scanner: &mut Option<Scanner>,
    plan: &Arc<Plan>,
    split: &Split,
    excluded: &Excluded,
    run: &Run,
) -> Scanned {
    let (timings, is_huge) = (&run.options.timings, block.bytes() > HUGE_BLOCK);
    let NumberedBlock { number, source, block, pending_hashes } = block;
    timings.time(Step::Checksum, || pending_hashes.hash());
    let scanned = timings.time(Step::Scan, || {
        let scanner = scanner.get_or_insert_with(|| Scanner::new(plan.clone()));
        Scanned {
            source,
            first_line: block.as_ref().ok().and_then(|block| block.first_line()),
            segment: block
                .map_err(BlockError::Other)
                .and_then(|block| excluded.scan(scanner, number, &block, split)),
        }
    });
    scanner.take_if(|_| is_huge && run.options.memory.is_some());
    scanned
}

/// Takes the next piece of work, and sets memory aside for it before any other is started.
fn start_next<'a>(feed: &mut Feed<'a>, mut lease: Lease) -> Option<(Fed<'a>, Lease)> {
    let fed = feed.next()?;
    if let Fed::Block(block) = &fed {
        lease.grow_to(block.bytes() * EXPANSION);
    }
    Some((fed, lease))
}

impl<'a> Passes<'a> {
    fn feed(&self, split: &Split, task: &str) -> Feed<'a> {
        let (budget, select) = (&self.run.budget, &self.plan.recipe.select);
        let sizes = match self.run.demand.fixed_block {
            Some(most) => BlockSizes { most, shared_by: None },
            // Duplicates are marked block by block, so every pass must cut the same ones. Under a limit, the last
            // block decides whether damage just past it is met, which the threads must not change.
            None if select.compares() || select.limit.is_some() => {
                BlockSizes { most: budget.block, shared_by: None }
            }
            None => BlockSizes { most: budget.block, shared_by: Some(budget.threads as u64) },
        };
        let task = format!("{task} {}", split.name);
        Feed::new((self.sources, &split.reads), task, self.plan, self.run, sizes, self.scratch)
    }

    /// Shows `visit` each segment with its number, on any thread, then gives it to `consume` in input order.
    pub fn survey<T: Send>(
        &mut self,
        split: &Split,
        task: &str,
        visit: impl Fn(u64, &Segment) -> Result<T> + Sync,
        mut consume: impl FnMut(Segment, Origin, T) -> Result<()> + Send,
    ) -> Result<()> {
        let consume = move |segment, origin, seen| consume(segment, origin, seen).map(|()| None);
        self.survey_and_finish(split, task, visit, consume, |()| Ok(()))
    }

    /// The same, and whatever `consume` returns goes to `finish`, on any thread again.
    fn survey_and_finish<T: Send, U: Send>(
        &mut self,
        split: &Split,
        task: &str,
        visit: impl Fn(u64, &Segment) -> Result<T> + Sync,
        consume: impl FnMut(Segment, Origin, T) -> Result<Option<U>> + Send,
        finish: impl Fn(U) -> Result<()> + Sync,
    ) -> Result<()> {
        let Self { plan, sources, run, .. } = *self;
        let mut feed = self.feed(split, task);
        let placed = OrderedChannel::new((Cursor::default(), consume));
        let start = |lease| start_next(&mut feed, lease).map(|(fed, lease)| (SurveyWork::Scan(fed), lease));
        run.flow(&mut self.scanners, start, |(work, mut lease), scanner, flow| {
            let block = match work {
                SurveyWork::Scan(Fed::Block(block)) => block,
                SurveyWork::Scan(Fed::Chore(chore)) => {
                    chore();
                    return Ok(());
                }
                SurveyWork::Finish(consumed) => return finish(consumed),
            };
            let number = block.number;
            let scanned = scan(block, scanner, plan, split, &self.excluded, run);
            lease.grow_to(scanned.memory());
            let seen = scanned.segment.as_ref().ok().map(|segment| visit(number, segment)).transpose()?;
            placed.send(number, (scanned, seen, lease), |(cursor, consume), _, (scanned, seen, lease)| {
                let (segment, origin) = cursor.place(scanned, sources)?;
                if let Some(consumed) = seen.map_or(Ok(None), |seen| consume(segment, origin, seen))? {
                    flow.push((SurveyWork::Finish(consumed), lease));
                }
                Ok(())
            })
        })
    }

    /// The lengths of the training rows, for bucket edges to be fitted to.
    pub fn measure(&mut self) -> Result<Lengths> {
        let mut lengths = Lengths::default();
        let mut training = splits(&self.plan.recipe, &lengths).swap_remove(0);
        training.plan = SplitPlan { ladder: Ladder::Unbucketed, depth: Depth::Lengths, ..training.plan };
        let add = |segment: Segment, _, ()| {
            lengths.merge(&segment.account.summary.lengths);
            Ok(())
        };
        self.survey(&training, "measuring", |_, _| Ok(()), add)?;
        Ok(lengths)
    }

    /// Counts a split. Returns its segments if there was room to keep them all, to spare a second scan.
    pub fn count(&mut self, split: &Split, censuses: &Censuses) -> Result<Option<Vec<Kept>>> {
        let timings = &self.run.options.timings;
        let stash = Stash::new(self.run.budget.kept, self.run.options.thresholds.kept_on_disk, self.scratch);
        let kept = Mutex::new(Some(BTreeMap::new()));
        let look_up = |number, segment: &Segment| {
            Ok((number, timings.time(Step::LookUp, || censuses.look_up(segment))))
        };
        let admit = |segment, origin, (number, mut maps)| {
            timings.time(Step::Link, || censuses.admit(&segment, &mut maps))?;
            Ok(Some((number, segment, origin, maps)))
        };
        let count_and_keep = |(number, segment, origin, maps): (u64, Segment, Origin, CensusMaps)| {
            censuses.count(number, &segment, &maps)?;
            if lock(&kept).is_some() {
                match (KeptSegment::new(&segment, &maps, censuses, &stash)?, &mut *lock(&kept)) {
                    (Some(segment), Some(kept)) => drop(kept.insert(number, (segment, origin))),
                    (_, kept) => *kept = None,
                }
            }
            Ok(())
        };
        let finish = |counted| timings.time(Step::Count, || count_and_keep(counted));
        self.survey_and_finish(split, "counting", look_up, admit, finish)?;
        Ok(unlocked(kept).map(|kept| kept.into_values().collect()))
    }

    /// Links a split and writes its shards. It is read and scanned, unless its segments were `kept`.
    pub fn write(
        &mut self,
        linking: &mut Linking<'_>,
        to: Destination<'_>,
        kept: Option<Vec<Kept>>,
    ) -> Result<WrittenShards> {
        let Self { plan, sources, run, .. } = *self;
        let (split, linker, timings) = (linking.split, linking.linker, &run.options.timings);
        let linked = OrderedChannel::new((Cursor::default(), linking));
        let link = |number, (scanned, numbers): (Scanned, _), mut lease: Lease, ready: &dyn Fn(Linked)| {
            lease.grow_to(scanned.memory());
            let look_up = |segment| linker.look_up_counted(segment, split.is_training, numbers);
            let maps =
                timings.time(Step::LookUp, || scanned.segment.as_ref().map(look_up).unwrap_or_default());
            linked.send(
                number,
                (scanned, maps, lease),
                |(cursor, linking), number, (scanned, mut maps, lease)| {
                    timings.time(Step::Link, || {
                        let (segment, origin) = cursor.place(scanned, sources)?;
                        linking.link(&segment, &mut maps, origin, &sources.list[origin.source].path)?;
                        ready(Linked { number, segment, maps, origin, lease });
                        Ok(())
                    })
                },
            )
        };
        if let Some(kept) = kept {
            let (count, mut kept) = (kept.len() as u64, (0..).zip(kept));
            let (task, total) = (format!("compiling {}", split.name), sources.size_of_split(&split.reads));
            let start = |mut lease: Lease| {
                let (number, (segment, origin)): (u64, Kept) = kept.next()?;
                run.options.report(&task, total.map_or(0, |total| total / count * (number + 1)), total);
                lease.grow_to(3 * segment.bytes());
                Some(((number, segment, origin), lease))
            };
            let restore_and_link =
                |kept: (u64, KeptSegment, Origin), lease, _: &mut _, ready: &dyn Fn(Linked)| {
                    let (number, segment, Origin { source, line, .. }) = kept;
                    let (segment, numbers) = timings.time(Step::Restore, || segment.restore())?;
                    link(
                        number,
                        (Scanned { source, first_line: Some(line), segment: Ok(segment) }, numbers),
                        lease,
                        ready,
                    )
                };
            let upstream = Upstream { start, link: restore_and_link, linker: Some(linker) };
            return write_shards(plan, split, to, run, &mut self.scanners, upstream);
        }
        let mut feed = self.feed(split, "compiling");
        let scan_and_link = |fed: Fed<'_>, lease, scanner: &mut _, ready: &dyn Fn(Linked)| match fed {
            Fed::Block(block) => link(
                block.number,
                (scan(block, scanner, plan, split, &self.excluded, run), Vec::new()),
                lease,
                ready,
            ),
            Fed::Chore(chore) => {
                chore();
                Ok(())
            }
        };
        let upstream = Upstream {
            start: |lease| start_next(&mut feed, lease),
            link: scan_and_link,
            linker: Some(linker),
        };
        write_shards(plan, split, to, run, &mut self.scanners, upstream)
    }
}
