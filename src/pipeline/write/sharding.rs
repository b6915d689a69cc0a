//! The second half of writing a split: emit, arrange, encode, append. Two kinds of channel keep input order:
//! one into the arrangement, and one into each bucket's writer.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::sync::{Arc, Mutex};

use super::bucket_writer::{BucketWriter, Destination, WrittenShards};
use crate::Result;
use crate::account::{BucketRecord, Origin};
use crate::arrange::{Arrangement, PendingRowGroup, RowShape, Rows};
use crate::batch::BatchSlice;
use crate::checksum::PendingHashes;
use crate::dataset::FolderLayout;
use crate::engine::{Linker, Plan, Segment, emit};
use crate::ids::IdMap;
use crate::ordered::OrderedChannel;
use crate::pipeline::Run;
use crate::pipeline::flow::{Flow, Lease};
use crate::pipeline::splits::Split;
use crate::pipeline::timings::{Step, Timings};
use crate::shard::RowGroup;
use crate::sync::lock;

/// A segment with its final ids, and its number in input order.
pub(crate) struct Linked {
    pub number: u64,
    pub segment: Segment,
    pub maps: Vec<IdMap>,
    pub origin: Origin,
    pub lease: Lease,
}

/// How pieces become segments with final ids.
pub(crate) struct Upstream<'a, S, L> {
    /// Yields the pieces, on one thread at a time.
    pub start: S,
    /// For each piece, some call of it must hand on a segment.
    pub link: L,
    /// Set if it has yet to count each segment's entries.
    pub linker: Option<&'a Linker>,
}

enum ShardWork<'a, P> {
    Link(P, Lease),
    Emit(Box<Linked>),
    Encode(RoutedGroup<'a>, Lease),
    Checksum(PendingHashes, Lease),
}

/// Writes a split's shards.
pub(crate) fn write_shards<P: Send, W: Send>(
    plan: &Plan,
    split: &Split,
    to: Destination<'_>,
    run: &Run,
    workers: &mut [W],
    upstream: Upstream<
        '_,
        impl FnMut(Lease) -> Option<(P, Lease)> + Send,
        impl Fn(P, Lease, &mut W, &dyn Fn(Linked)) -> Result<()> + Sync,
    >,
) -> Result<WrittenShards> {
    let Upstream { mut start, link, linker } = upstream;
    let (shape, edges, timings) = (&plan.row_shape(), split.plan.ladder.edges(), &*run.options.timings);
    let mut router = Router {
        to,
        arrangement: to.shuffling.before(shape.arrangement(edges.len(), to.shard_size), shape),
        lanes: BTreeMap::new(),
    };
    if to.layout == FolderLayout::Script {
        // This layout has a file even for a bucket with no rows.
        edges.iter().try_for_each(|edge| router.lane(*edge).writer.consumer().shard().map(drop))?;
    }
    let queue = Mutex::new(GroupQueue { waiting: VecDeque::new(), free_places: run.budget.row_groups });
    let sharding = Sharding { plan, shape, to, timings, router: OrderedChannel::new(router), queue };
    run.flow(
        workers,
        |lease| start(lease).map(|(piece, lease)| ShardWork::Link(piece, lease)),
        |work, worker, flow| match work {
            ShardWork::Link(piece, lease) => {
                link(piece, lease, worker, &|linked| flow.push(ShardWork::Emit(Box::new(linked))))
            }
            ShardWork::Emit(linked) => {
                if let Some(linker) = linker {
                    timings.time(Step::LookUp, || {
                        linker.count(&linked.segment, &linked.maps, split.is_training)
                    });
                }
                sharding.emit(*linked, flow)
            }
            ShardWork::Encode(group, lease) => sharding.encode(group, lease, |pending_hashes, lease| {
                flow.push(ShardWork::Checksum(pending_hashes, lease))
            }),
            ShardWork::Checksum(pending_hashes, _lease) => {
                timings.time(Step::Checksum, || pending_hashes.hash());
                sharding.start_groups(1, flow);
                Ok(())
            }
        },
    )?;
    sharding.finish(run)
}

/// Writes a split whose rows are all in the destination's shuffle already.
pub(crate) fn write_sorted(
    plan: &Plan,
    split: &Split,
    to: Destination<'_>,
    run: &Run,
) -> Result<WrittenShards> {
    let link = |(), _: Lease, (): &mut (), _: &dyn Fn(Linked)| Ok(());
    let upstream = Upstream { start: |_: Lease| None, link, linker: None };
    write_shards(plan, split, to, run, &mut run.stateless_workers(), upstream)
}

type BucketChannel<'a> = OrderedChannel<(RowGroup, BucketRecord, Lease), BucketWriter<'a>>;

/// A row group, with the writer that it goes to and its number there.
struct RoutedGroup<'a> {
    rows: PendingRowGroup,
    writer: Arc<BucketChannel<'a>>,
    number: u64,
}

/// A bucket's writer, and how many row groups have been sent its way.
struct Lane<'a> {
    writer: Arc<BucketChannel<'a>>,
    groups: u64,
}

/// Gives each row group of the arrangement its writer.
struct Router<'a> {
    to: Destination<'a>,
    arrangement: Box<dyn Arrangement + 'a>,
    lanes: BTreeMap<u32, Lane<'a>>,
}

impl<'a> Router<'a> {
    fn lane(&mut self, bucket: u32) -> &mut Lane<'a> {
        let writer = || Arc::new(OrderedChannel::new(BucketWriter::new(self.to, bucket)));
        self.lanes.entry(bucket).or_insert_with(|| Lane { writer: writer(), groups: 0 })
    }

    fn next_group(&mut self) -> Result<Option<RoutedGroup<'a>>> {
        let Some(rows) = self.arrangement.next_group()? else { return Ok(None) };
        let lane = self.lane(rows.bucket);
        lane.groups += 1;
        Ok(Some(RoutedGroup { rows, writer: lane.writer.clone(), number: lane.groups - 1 }))
    }
}

/// Padding can make one block into thousands of row groups, so only a few are built at a time.
struct GroupQueue<'a> {
    /// Each holds the lease of the block that completed it, so that input is not read far ahead.
    waiting: VecDeque<(RoutedGroup<'a>, Arc<Lease>)>,
    free_places: usize,
}

struct Sharding<'a> {
    plan: &'a Plan,
    shape: &'a RowShape,
    to: Destination<'a>,
    timings: &'a Timings,
    router: OrderedChannel<(Vec<Rows>, Lease), Router<'a>>,
    queue: Mutex<GroupQueue<'a>>,
}

impl<'a> Sharding<'a> {
    fn emit<P>(&self, linked: Linked, flow: &Flow<ShardWork<'a, P>>) -> Result<()> {
        let Linked { number, segment, maps, origin, lease } = linked;
        let origin = origin.counted_from(self.to.start);
        let rows = self.timings.time(Step::Emit, move || emit(self.plan, &segment, &maps, origin));
        self.router.send(number, (rows, lease), |router, _, (rows, lease)| {
            let lease = Arc::new(lease);
            self.timings.time(Step::Route, || {
                rows.into_iter().try_for_each(|rows| router.arrangement.push(rows))?;
                while let Some(group) = router.next_group()? {
                    lock(&self.queue).waiting.push_back((group, lease.clone()));
                }
                self.start_groups(0, flow);
                Ok(())
            })
        })
    }

    /// Starts as many waiting row groups as there are places, after `written` more have left theirs.
    fn start_groups<P>(&self, written: usize, flow: &Flow<ShardWork<'a, P>>) {
        let GroupQueue { waiting, free_places } = &mut *lock(&self.queue);
        let count = waiting.len().min(*free_places + written);
        *free_places = *free_places + written - count;
        waiting.drain(..count).for_each(|(group, _)| flow.push(ShardWork::Encode(group, flow.lease())));
    }

    /// `appended` is called once for each row group, with the hashing that its file has yet to do.
    fn encode(
        &self,
        group: RoutedGroup<'a>,
        lease: Lease,
        appended: impl Fn(PendingHashes, Lease),
    ) -> Result<()> {
        let RoutedGroup { rows, writer, number } = group;
        let (batch, figures) = self.timings.time(Step::Emit, || rows.build(self.shape))?;
        let encoded =
            self.timings.time(Step::Encode, move || self.to.codec.encode(&[BatchSlice::whole(batch)]))?;
        writer.send(number, (encoded, figures, lease), |writer, _, (encoded, figures, lease)| {
            writer.written.rows.add(figures);
            let pending_hashes = self.timings.time(Step::Append(writer.bucket), || writer.append(encoded))?;
            appended(pending_hashes, lease);
            Ok(())
        })
    }

    /// Writes what the arrangement has held back, and closes the shards.
    fn finish(&self, run: &Run) -> Result<WrittenShards> {
        let router = &mut *self.router.consumer();
        router.arrangement.end()?;
        run.flow(
            &mut run.stateless_workers(),
            |lease| Some((router.next_group().transpose()?, lease)),
            |(group, lease), (), _| self.encode(group?, lease, |pending_hashes, _| pending_hashes.hash()),
        )?;
        run.for_each(router.lanes.iter(), |(bucket, lane)| {
            self.timings.time(Step::Append(*bucket), || lane.writer.consumer().close())
        })?;
        let mut all = WrittenShards::default();
        router.lanes.values().for_each(|lane| all.merge(take(&mut lane.writer.consumer().written)));
        Ok(all)
    }
}
