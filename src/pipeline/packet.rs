//! Segments, tables and id maps as bytes.

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::batch::{Column, ColumnType, Ragged};
use crate::engine::Segment;
use crate::ids::{Entries, IdMap, Parts, View};
use crate::{Error, Result};

/// Integers are saved a byte at a time, in stretches that stay in the processor's nearest cache.
const INTEGERS_AT_ONCE: usize = 2048;

/// Values and arrays laid end to end, in the machine's byte order.
#[derive(Default)]
pub(super) struct Packet(Vec<u8>);

/// A packet that is ready to be written.
pub(super) struct SealedPacket {
    pub bytes: Vec<u8>,
    pub checksum: [u8; 32],
}

impl From<Vec<u8>> for Packet {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl Packet {
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    fn start_array(&mut self, length: usize, bytes: usize) {
        // The slack takes the small arrays that follow a large one, which is then not copied again.
        if self.0.capacity() - self.0.len() < bytes {
            self.0.reserve(bytes + bytes / 8);
        }
        self.0.extend((length as u64).to_ne_bytes());
    }

    pub fn array<T: Pod>(&mut self, values: &[T]) {
        self.start_array(values.len(), size_of_val(values));
        self.0.extend_from_slice(bytemuck::cast_slice(values));
    }

    /// As `array`, in only as many bytes as the widest value needs. Rows and their tables are mostly small numbers,
    /// and keeping a byte costs more than leaving it out.
    pub fn integers(&mut self, values: &[i32]) {
        let magnitude = values.iter().fold(0, |bits, value| bits | (value ^ value >> 31));
        let width = (i32::BITS - magnitude.leading_zeros()) / 8 + 1;
        self.0.push(width as u8);
        self.start_array(values.len(), values.len() * width as usize);
        for stretch in values.chunks(INTEGERS_AT_ONCE) {
            for byte in (0..width).rev() {
                self.0.extend(stretch.iter().map(|value| (value >> (8 * byte)) as u8));
            }
        }
    }

    pub fn value(&mut self, value: &impl Serialize) -> Result<()> {
        self.array(&postcard::to_stdvec(value).map_err(|error| Error::Internal(error.to_string()))?);
        Ok(())
    }

    fn ragged<T: Pod>(&mut self, rows: &Ragged<T>) {
        self.array(&rows.values);
        self.array(&rows.ends);
    }

    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        self.value(&columns.iter().map(Column::kind).collect::<Vec<_>>())?;
        for column in columns {
            match column {
                Column::Int32(values) => self.array(values),
                Column::Int64(values) => self.array(values),
                Column::Float32(values) => self.array(values),
                Column::Text(rows) => self.ragged(rows),
                Column::Int32List(rows) => {
                    self.integers(&rows.values);
                    self.array(&rows.ends);
                }
            }
        }
        Ok(())
    }

    /// A segment without its tables.
    pub fn segment(&mut self, segment: &Segment) -> Result<()> {
        self.value(segment)?;
        self.columns(&segment.columns)
    }

    /// A vocabulary whose counts fit 32 bits, to be read back as a table of entries.
    pub fn table(&mut self, view: View<'_>) {
        self.ragged(view.word_keys());
        self.array(
            &view.ids().map(|id| view.parts(id)).map(|parts| [parts.prefix, parts.last]).collect::<Vec<_>>(),
        );
        self.array(&view.counts(view.ids()).into_iter().map(|count| count as u32).collect::<Vec<_>>());
    }

    /// A block's own table, in the same form.
    pub fn entries(&mut self, entries: &Entries) {
        self.ragged(entries.word_set().keys());
        self.array(&entries.parts().iter().map(|parts| [parts.prefix, parts.last]).collect::<Vec<_>>());
        self.array(entries.counts());
    }

    /// What `emit` needs of an id map.
    pub fn id_map(&mut self, map: &IdMap) {
        self.array(&map.ids);
        self.array(&map.parts);
        self.array(&[map.width]);
    }

    pub fn seal(self) -> SealedPacket {
        SealedPacket { checksum: blake3::hash(&self.0).into(), bytes: self.0 }
    }
}

/// What is left of a packet. Its methods undo those of [`Packet`].
pub(super) struct PacketReader<'a>(pub &'a [u8]);

impl PacketReader<'_> {
    /// The id maps from here to the end of the packet.
    pub fn id_maps(&mut self) -> Option<Vec<IdMap>> {
        let mut maps = Vec::new();
        while !self.0.is_empty() {
            let (ids, parts, width) = (self.array()?, self.array()?, self.array()?.pop()?);
            maps.push(IdMap::whole(ids, parts, width));
        }
        Some(maps)
    }

    /// The bytes of the next array, whose items have this size.
    fn array_bytes(&mut self, item_bytes: usize) -> Option<&[u8]> {
        let (length, rest) = self.0.split_first_chunk()?;
        let length = (u64::from_ne_bytes(*length) as usize).checked_mul(item_bytes)?;
        let (bytes, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some(bytes)
    }

    /// `T` is `i32` or `u32`.
    pub fn integers<T: Pod>(&mut self) -> Option<Vec<T>> {
        let width =
            self.0.split_off_first().map(|width| usize::from(*width)).filter(|it| (1..=4).contains(it))?;
        let bytes = self.array_bytes(width)?;
        let mut values = Vec::with_capacity(bytes.len() / width);
        for stretch in bytes.chunks(INTEGERS_AT_ONCE * width) {
            let (start, mut planes) = (values.len(), stretch.chunks(stretch.len() / width));
            values.extend(
                planes.next()?.iter().map(|highest| bytemuck::cast::<_, T>(i32::from(*highest as i8))),
            );
            for plane in planes {
                bytemuck::cast_slice_mut::<_, i32>(&mut values[start..])
                    .iter_mut()
                    .zip(plane)
                    .for_each(|(value, byte)| *value = *value << 8 | i32::from(*byte));
            }
        }
        Some(values)
    }

    pub fn array<T: Pod>(&mut self) -> Option<Vec<T>> {
        let bytes = self.array_bytes(size_of::<T>())?;
        Some(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Option<T> {
        postcard::from_bytes(&self.array::<u8>()?).ok()
    }

    fn ragged<T: Pod>(&mut self) -> Option<Ragged<T>> {
        Some(Ragged { values: self.array()?, ends: self.array()? })
    }

    fn columns(&mut self) -> Option<Vec<Column>> {
        let kinds: Vec<ColumnType> = self.value()?;
        let column = |kind| match kind {
            ColumnType::Int32 => self.array().map(Column::Int32),
            ColumnType::Int64 => self.array().map(Column::Int64),
            ColumnType::Float32 => self.array().map(Column::Float32),
            ColumnType::Text => self.ragged().map(Column::Text),
            ColumnType::Int32List => {
                Some(Column::Int32List(Ragged { values: self.integers()?, ends: self.array()? }))
            }
        };
        kinds.into_iter().map(column).collect()
    }

    pub fn segment_without_tables(&mut self) -> Option<Segment> {
        let segment = self.value()?;
        Some(Segment { columns: self.columns()?, ..segment })
    }

    /// A segment, with any tables that follow it to the end of the packet.
    pub fn segment(&mut self) -> Option<Segment> {
        let mut segment = self.segment_without_tables()?;
        while !self.0.is_empty() {
            segment.tables.push(self.table()?);
        }
        Some(segment)
    }

    pub fn table(&mut self) -> Option<Entries> {
        let keys = self.ragged()?;
        let parts = self.array()?.into_iter().map(|[prefix, last]: [u32; 2]| Parts { prefix, last });
        Some(Entries::restore(keys, parts.collect(), self.array()?))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(100))]

        #[test]
        fn integers_come_back_from_the_bytes_that_they_need(
            values in prop::collection::vec(any::<i32>(), 0..3 * INTEGERS_AT_ONCE),
            dropped_bits in 0..32u32,
        ) {
            let values: Vec<i32> = values.iter().map(|value| value >> dropped_bits).collect();
            let mut packet = Packet::default();
            packet.integers(&values);
            prop_assert!(packet.0.len() <= 9 + values.len() * (32 - dropped_bits).div_ceil(8) as usize);
            prop_assert_eq!(PacketReader(&packet.0[..packet.0.len() - 1]).integers::<i32>(), None);
            prop_assert_eq!(PacketReader(&packet.0).integers(), Some(values));
        }
    }
}
