//! One column of a row group, to and from the bytes of its page.

use std::borrow::Cow;
use std::ops::Range;
use std::{io, slice};

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding};

use super::delta;
use super::{levels, varint};
use crate::batch::{BatchSlice, Column, ColumnType, Ragged};
use crate::error::{Error, Result};
use crate::recipe::Compression;
use crate::shard::RowSelection;
use crate::shard::sections::SectionHasher;

const ZSTD_LEVEL: i32 = 1;

/// No Snappy stream grows more than this when it is decompressed.
const SNAPPY_MAX_RATIO: usize = 22;

/// An encoded column chunk.
pub(super) struct ColumnChunk {
    pub(super) header: Vec<u8>,
    pub(super) body: Bytes,
    pub(super) summary: ChunkSummary,
}

/// What the footer and the manifest say of a chunk. The crate's own record of it is twenty times as large.
#[derive(Clone, Copy)]
pub(super) struct ChunkSummary {
    pub bytes: u32,
    pub uncompressed_bytes: u32,
    pub levels: i32,
    pub encoding: Encoding,
    /// For the manifest. Unlike the page's CRC, it covers the header too.
    pub checksum: u32,
}

impl ColumnChunk {
    pub fn bytes(&self) -> usize {
        self.summary.bytes as usize
    }

    pub(super) fn encode(
        rows: &[BatchSlice],
        column: usize,
        kind: ColumnType,
        compression: Compression,
    ) -> Result<Self> {
        let mut body = Vec::new();
        let (levels, encoding) = put_column(rows, column, kind, compression == Compression::None, &mut body);
        let uncompressed_body = body.len();
        let fit = |size: usize| {
            i32::try_from(size).map_err(|_| {
                Error::Data("a row is too long for Parquet, whose pages hold 2 GiB; set --max-tokens".into())
            })
        };
        let (uncompressed_size, level_count) = (fit(uncompressed_body)?, fit(levels)?);
        let body = compress(body, compression).map_err(|error| Error::Internal(error.to_string()))?;
        let header =
            page_header(uncompressed_size, fit(body.len())?, level_count, encoding, crc32fast::hash(&body));
        let mut hasher = SectionHasher::default();
        hasher.update(&header);
        hasher.update(&body);
        let [bytes, uncompressed_bytes] =
            [body.len(), uncompressed_body].map(|size| (header.len() + size) as u32);
        let summary = ChunkSummary {
            bytes,
            uncompressed_bytes,
            levels: level_count,
            encoding,
            checksum: hasher.finish(),
        };
        Ok(Self { header, body: body.into(), summary })
    }
}

/// Returns the number of levels and the encoding of the values. Plain integers compress better than
/// packed ones, so only an uncompressed page is `packed`.
fn put_column(
    rows: &[BatchSlice],
    column: usize,
    kind: ColumnType,
    packed: bool,
    out: &mut Vec<u8>,
) -> (usize, Encoding) {
    let mut level_count = rows.iter().map(|slice| slice.rows.len()).sum();
    if kind != ColumnType::Int32List {
        levels::put_scalars(level_count, out);
    }
    let (mut int32, mut int64, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
    for slice in rows {
        let range = slice.rows.clone();
        match &slice.batch.columns[column] {
            Column::Int32(values) => int32.push(&values[range]),
            Column::Int64(values) => int64.extend_from_slice(&values[range]),
            Column::Float32(values) => out.extend(values[range].iter().flat_map(|value| value.to_le_bytes())),
            Column::Text(texts) => {
                out.reserve(texts.span(range.clone()).len() + 4 * range.len());
                for text in range.map(|row| texts.row(row)) {
                    out.extend_from_slice(&(text.len() as u32).to_le_bytes());
                    out.extend_from_slice(text);
                }
            }
            Column::Int32List(lists) => {
                int32.push(&lists.values[lists.span(range.clone())]);
                lengths.extend(range.map(|row| lists.row(row).len()));
            }
        }
    }
    if kind == ColumnType::Int32List {
        level_count = levels::put_lists(&lengths, out);
    }

    if packed && int32.iter().any(|run| !run.is_empty()) && delta::encode(&int32, out) {
        return (level_count, Encoding::DELTA_BINARY_PACKED);
    }
    if packed && !int64.is_empty() && int64.iter().all(|value| (0..=i32::MAX.into()).contains(value)) {
        let narrow: Vec<i32> = int64.iter().map(|&value| value as i32).collect();
        if delta::encode(&[&narrow], out) {
            return (level_count, Encoding::DELTA_BINARY_PACKED);
        }
    }
    out.reserve(int32.iter().map(|run| size_of_val(*run)).sum());
    for run in int32 {
        out.extend(run.iter().flat_map(|value| value.to_le_bytes()));
    }
    out.extend(int64.iter().flat_map(|value| value.to_le_bytes()));
    (level_count, Encoding::PLAIN)
}

fn compress(body: Vec<u8>, compression: Compression) -> io::Result<Vec<u8>> {
    match compression {
        Compression::None => Ok(body),
        Compression::Snappy => Ok(snap::raw::Encoder::new().compress_vec(&body)?),
        Compression::Zstd => zstd::bulk::compress(&body, ZSTD_LEVEL),
    }
}

/// A `PageHeader` in Thrift's compact protocol. The crate writes one only along with a copy of the page.
///
/// The CRC is for other readers, such as pyarrow with `page_checksum_verification`.
fn page_header(
    uncompressed_size: i32,
    compressed_size: i32,
    levels: i32,
    encoding: Encoding,
    crc: u32,
) -> Vec<u8> {
    const DATA_PAGE: i32 = 0;
    const NEXT_FIELD_IS_I32: u8 = 0x15;
    const NEXT_FIELD_IS_STRUCT: u8 = 0x1c;
    const END_OF_STRUCT: u8 = 0;

    let put_fields = |header: &mut Vec<u8>, values: &[i32]| {
        for &value in values {
            header.push(NEXT_FIELD_IS_I32);
            varint::put_signed(header, value);
        }
    };
    let mut header = Vec::new();
    put_fields(&mut header, &[DATA_PAGE, uncompressed_size, compressed_size, crc as i32]);
    header.push(NEXT_FIELD_IS_STRUCT);
    put_fields(&mut header, &[levels, encoding as i32, Encoding::RLE as i32, Encoding::RLE as i32]);
    header.extend([END_OF_STRUCT; 2]);
    header
}

/// Allocates as the stream yields bytes, so that a damaged size in its header costs nothing.
pub(super) fn decompress(body: &[u8], codec: CompressionCodec) -> Option<Cow<'_, [u8]>> {
    match codec {
        CompressionCodec::UNCOMPRESSED => Some(body.into()),
        CompressionCodec::SNAPPY
            if snap::raw::decompress_len(body).ok()? / SNAPPY_MAX_RATIO <= body.len() =>
        {
            snap::raw::Decoder::new().decompress_vec(body).ok().map(Cow::Owned)
        }
        CompressionCodec::ZSTD => zstd::decode_all(body).ok().map(Cow::Owned),
        _ => None,
    }
}

/// Decodes an uncompressed page, if it is one that `ColumnChunk::encode` could have made.
pub(super) fn decode(
    mut page: &[u8],
    encoding: Encoding,
    kind: ColumnType,
    rows: usize,
    selection: Option<RowSelection<'_>>,
) -> Option<Column> {
    let int32 =
        |values: &[u8], count: usize| int32_parts(values, encoding, count, slice::from_ref(&(0..count)));
    if kind == ColumnType::Int32List {
        let ends = levels::take_lists(&mut page, rows)?;
        let count = *ends.last()?;
        let Some(selection) = selection else {
            return Some(Column::Int32List(Ragged { values: int32(page, count)?, ends }));
        };
        let stored = Ragged::<i32> { values: Vec::new(), ends };
        let part = |&row: &u32| {
            let rows = Some(row as usize..row as usize + 1).filter(|wanted| wanted.end <= rows)?;
            selection.unpadded(row, stored.span(rows))
        };
        let parts: Vec<_> = selection.rows.iter().map(part).collect::<Option<_>>()?;
        let ends = parts.iter().scan(0, |end, part| {
            *end += part.len();
            Some(*end)
        });
        let values = int32_parts(page, encoding, count, &parts)?;
        return Some(Column::Int32List(Ragged { values, ends: ends.collect() }));
    }
    levels::take_scalars(&mut page, rows)?;
    match (kind, encoding) {
        (ColumnType::Int32, _) => int32(page, rows).map(Column::Int32),
        (ColumnType::Int64, Encoding::PLAIN) => plain(page, rows, i64::from_le_bytes).map(Column::Int64),
        (ColumnType::Int64, _) => {
            Some(Column::Int64(int32(page, rows)?.into_iter().map(i64::from).collect()))
        }
        (ColumnType::Float32, Encoding::PLAIN) => plain(page, rows, f32::from_le_bytes).map(Column::Float32),
        (ColumnType::Text, Encoding::PLAIN) => texts(page, rows).map(Column::Text),
        _ => None,
    }
}

/// These ascending parts of `count` values, end to end.
fn int32_parts(page: &[u8], encoding: Encoding, count: usize, parts: &[Range<usize>]) -> Option<Vec<i32>> {
    match (encoding, page.as_chunks()) {
        (Encoding::DELTA_BINARY_PACKED, _) => delta::decode(page, count, parts),
        (Encoding::PLAIN, (stored, [])) if stored.len() == count => {
            let mut values = Vec::with_capacity(parts.iter().map(Range::len).sum());
            for part in parts {
                values.extend(stored.get(part.clone())?.iter().copied().map(i32::from_le_bytes));
            }
            Some(values)
        }
        _ => None,
    }
}

fn plain<T, const SIZE: usize>(page: &[u8], count: usize, read: impl Fn([u8; SIZE]) -> T) -> Option<Vec<T>> {
    let (values, rest) = page.as_chunks();
    (values.len() == count && rest.is_empty()).then(|| values.iter().copied().map(read).collect())
}

fn texts(mut page: &[u8], rows: usize) -> Option<Ragged<u8>> {
    let text_bytes = page.len().checked_sub(4 * rows)?;
    let mut texts = Ragged { values: Vec::with_capacity(text_bytes), ends: Vec::with_capacity(rows) };
    for _ in 0..rows {
        texts.push(levels::take_prefixed(&mut page)?);
    }
    let whole = simdutf8::basic::from_utf8(&texts.values).ok()?;
    (page.is_empty() && texts.ends.iter().all(|&end| whole.is_char_boundary(end))).then_some(texts)
}
