//! Each step of a compile on its own, for `benches/stages.rs`. Built only with the feature `stages`.

use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;

use super::Run;
use super::RunOptions;
use super::budget::Demand;
use super::resolve::{Resolved, resolve_job};
use super::stream::feed::{BlockSizes, Fed, Feed};
use super::tables::linker;
use crate::account::Origin;
use crate::arrange::{Arrangement, Bucketing};
use crate::batch::BatchSlice;
use crate::bucket::Ladder;
use crate::checksum::PendingHashes;
use crate::engine::{Depth, Plan, Scanner, Segment, SplitPlan, emit};
use crate::ids::IdMap;
use crate::progress::Monitor;
use crate::read::{Block, Cell};
use crate::recipe::Overflow;
use crate::shard::ShardCodec;
use crate::text::clean::{CleanCounts, Cleaner};
use crate::text::tokenize::{Lexer, Tokenizer};
use crate::{Recipe, Result};

/// One step, run once over the whole input.
pub type StepRunner<'a> = &'a mut dyn FnMut() -> Result<()>;

fn each_text(blocks: &[Block], mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    for block in blocks {
        let read =
            block.records(|record| if let Cell::Text(text) = record.cell(0) { visit(text) } else { Ok(()) });
        read.map_err(|error| error.locate("the input", 1))?;
    }
    Ok(())
}

fn scan(plan: &Arc<Plan>, blocks: &[Block]) -> Result<Vec<Segment>> {
    let split =
        SplitPlan { ladder: Ladder::Endless, overflow: Overflow::Truncate, share: None, depth: Depth::Rows };
    let mut scanner = Scanner::new(plan.clone());
    blocks
        .iter()
        .map(|block| scanner.scan(block, &split).map_err(|error| error.locate("the input", 1)))
        .collect()
}

fn link(plan: &Plan, segments: &[Segment]) -> Result<Vec<Vec<IdMap>>> {
    let linker = linker(plan, None)?;
    let link = |segment| {
        let mut maps = linker.look_up(segment, true);
        linker.link(segment, &mut maps, true)?;
        linker.count(segment, &maps, true);
        Ok(maps)
    };
    segments.iter().map(link).collect()
}

fn batches(plan: &Plan, segments: &[Segment], maps: &[Vec<IdMap>]) -> Result<Vec<[BatchSlice; 1]>> {
    let shape = plan.row_shape();
    let (mut arrangement, mut groups) = (Bucketing::new(&shape, 0, u64::MAX), Vec::new());
    for (segment, maps) in segments.iter().zip(maps) {
        emit(plan, segment, maps, Origin::default())
            .into_iter()
            .try_for_each(|rows| arrangement.push(rows))?;
    }
    arrangement.end()?;
    while let Some(group) = arrangement.next_group()? {
        groups.push([BatchSlice::whole(group.build(&shape)?.0)]);
    }
    Ok(groups)
}

/// Hands `measure` each step of the recipe by name, on one thread. Every run of a step starts with cold
/// caches. `floor` reads and parses the input and writes the finished rows to `scratch`, with nothing between.
pub fn each_step(
    recipe: &Recipe,
    scratch: &Path,
    measure: &mut dyn FnMut(&str, StepRunner<'_>),
) -> Result<()> {
    let (Resolved { plan, sources, .. }, ()) = resolve_job(recipe, &Monitor::unattended(), |_, _| Ok(()))?;
    let (plan, options) = (Arc::new(plan), RunOptions { threads: Some(1), ..RunOptions::default() });
    let (run, training) = (Run::start(&options, Demand::of(&plan))?, &*sources.training);
    let read = || {
        let sizes = BlockSizes { most: run.budget.block, shared_by: None };
        // One thread is given no chores.
        let feed = Feed::new((&sources, training), String::new(), &plan, &run, sizes, None);
        feed.filter_map(|fed| if let Fed::Block(piece) = fed { Some(piece.block) } else { None })
            .collect::<Result<Vec<_>>>()
    };
    let blocks = read()?;
    let segments = scan(&plan, &blocks)?;
    let maps = link(&plan, &segments)?;
    let groups = batches(&plan, &segments, &maps)?;
    let codec = ShardCodec::new(plan.recipe.output.format, plan.recipe.output.compression, plan.schema())?;
    let steps = plan.recipe.text_fields().find_map(|text| text.clean.clone()).unwrap_or_default();
    let english = Arc::new(Tokenizer::english()?);

    measure("read", &mut || read().map(drop));
    measure("parse", &mut || each_text(&blocks, |text| black_box(Ok(text)).map(drop)));
    measure("parse and clean", &mut || {
        let (mut cleaner, mut counts) = (Cleaner::new(&steps), CleanCounts::default());
        each_text(&blocks, |text| black_box(Ok(cleaner.clean(text, &mut counts))).map(drop))
    });
    measure("parse and tokenize", &mut || {
        let (mut lexer, mut tokens) = (Lexer::new(english.clone()), Vec::new());
        each_text(&blocks, |text| lexer.tokenize(text, &mut tokens).map(|()| tokens.clear()))
    });
    measure("scan", &mut || scan(&plan, &blocks).map(drop));
    measure("link", &mut || link(&plan, &segments).map(drop));
    measure("emit", &mut || black_box(batches(&plan, &segments, &maps)).map(drop));
    measure("encode", &mut || groups.iter().try_for_each(|rows| codec.encode(rows).map(drop)));
    measure("floor", &mut || {
        each_text(&read()?, |text| black_box(Ok(text)).map(drop))?;
        let mut shard = codec.create(&scratch.join("floor"))?;
        groups.iter().try_for_each(|rows| shard.append(codec.encode(rows)?).map(PendingHashes::hash))?;
        shard.finish().map(drop)
    });
    Ok(())
}
