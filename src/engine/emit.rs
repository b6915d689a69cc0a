//! The emit step: a segment's rows with their final ids, in the columns of a shard. They are not yet padded.

use std::collections::BTreeMap;
use std::iter::repeat_n;

use super::plan::{ColumnOrigin, Plan};
use super::segment::Segment;
use crate::account::Origin;
use crate::arrange::Rows;
use crate::batch::{Batch, Column, Ragged};
use crate::fields::{IGNORED, ListValues};
use crate::ids::IdMap;

/// The part of a segment that goes to one bucket.
#[derive(Default)]
struct Share {
    rows: Vec<usize>,
    /// The records of those rows, each once, numbered among the segment's written records.
    records: Vec<usize>,
    /// For each row, the place of its record in `records`.
    record_of_row: Vec<u32>,
}

/// The rows of each bucket that has any, ascending. Within a bucket they keep their order.
pub(crate) fn emit(plan: &Plan, segment: &Segment, maps: &[IdMap], origin: Origin) -> Vec<Rows> {
    let (mut shares, mut records) = (BTreeMap::<u32, Share>::new(), 0);
    for (at, row) in segment.rows.iter().enumerate() {
        records += usize::from(row.part == 0);
        let Some(bucket) = row.bucket else { continue };
        let share = shares.entry(bucket).or_default();
        if share.records.last() != Some(&(records - 1)) {
            share.records.push(records - 1);
        }
        share.rows.push(at);
        share.record_of_row.push(share.records.len() as u32 - 1);
    }
    let rows = |(bucket, share): (u32, Share)| {
        let emitter = Emitter { plan, segment, maps, origin, bucket, share: &share };
        Rows {
            bucket,
            batch: Batch { columns: plan.emitted().map(|origin| emitter.column(origin)).collect() },
            lengths: share.rows.iter().map(|row| segment.rows[*row].length).collect(),
            record_of_row: share.record_of_row,
        }
    };
    shares.into_iter().map(rows).collect()
}

struct Emitter<'a> {
    plan: &'a Plan,
    segment: &'a Segment,
    maps: &'a [IdMap],
    origin: Origin,
    bucket: u32,
    share: &'a Share,
}

/// Negative values mark what is missing, and pass through.
#[inline]
fn id(ids: &[u32], value: i32) -> i32 {
    ids.get(value as u32 as usize).map_or(value, |id| *id as i32)
}

impl Emitter<'_> {
    fn column(&self, origin: ColumnOrigin) -> Column {
        let (infos, count) =
            (self.share.rows.iter().map(|row| self.segment.rows[*row]), self.share.rows.len());
        match origin {
            ColumnOrigin::Field(column) => self.field(column),
            ColumnOrigin::Length => Column::Int32(infos.map(|row| row.length as i32).collect()),
            ColumnOrigin::Part => Column::Int32(infos.map(|row| row.part as i32).collect()),
            ColumnOrigin::Row => {
                Column::Int64(infos.map(|row| (self.origin.row + row.record) as i64).collect())
            }
            ColumnOrigin::Source => Column::Int32(vec![self.origin.source as i32; count]),
            ColumnOrigin::PaddedLength => Column::Int32List(Ragged {
                values: vec![self.bucket as i32; count],
                ends: (1..=count).collect(),
            }),
        }
    }

    fn field(&self, column: usize) -> Column {
        let (plan, source) = (&self.plan.columns[column], &self.segment.columns[column]);
        let rows = if self.plan.is_per_record(column) { &self.share.records } else { &self.share.rows };
        let Some(map) = plan.table.map(|table| &self.maps[table]) else {
            return Column::gather(source.kind(), rows.iter().map(|row| (source, *row)));
        };
        if let Column::Int32(values) = source {
            return Column::Int32(rows.iter().map(|row| id(&map.ids, values[*row])).collect());
        }
        let width = if plan.values == ListValues::Parts { map.width } else { 1 };
        let positions = rows.iter().map(|row| source.list(*row).len() * width).sum();
        let mut out = Ragged { values: Vec::with_capacity(positions), ends: Vec::with_capacity(rows.len()) };
        let rewriter = self.plan.id_rewriter(column);
        for entries in rows.iter().map(|row| source.list(*row)) {
            let start = out.values.len();
            push_ids(entries, plan.values, map, &mut out.values);
            if let Some(rewriter) = rewriter {
                rewriter.rewrite(&mut out.values[start..]);
            }
            out.end_row();
        }
        Column::Int32List(out)
    }
}

/// Appends what a row's entries stand for.
fn push_ids(entries: &[i32], values: ListValues, map: &IdMap, out: &mut Vec<i32>) {
    let IdMap { ids, parts, width, .. } = map;
    match values {
        ListValues::Plain | ListValues::Positions => out.extend(entries.iter().map(|entry| id(ids, *entry))),
        ListValues::PartCounts => {
            out.extend(entries.iter().map(|count| if *count > 0 { *width as i32 } else { *count }));
        }
        ListValues::Parts => {
            for entry in entries {
                match usize::try_from(*entry) {
                    Ok(entry) => out.extend_from_slice(&parts[entry * width..][..*width]),
                    Err(_) => out.extend(repeat_n(IGNORED, *width)),
                }
            }
        }
    }
}
