//! Fuzz targets for the readers of shards. Files are opened without checksums, as those of the first format
//! version are, so that damage reaches the decoders.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::round_trip::{check_round_trip, every_type, write};
use super::{EncoderOptions, RowSelection, ShardCodec, ShardListing, ShardReader, describe_mindrecord};
use crate::batch::{Batch, Column, ColumnSpec, Ragged};
use crate::fuzz_input::{Choices, first_part};
use crate::recipe::{Compression, ShardFormat};

/// With this first choice, the content is rows to write and read back, and not a file.
const ROUND_TRIP: u8 = 1;
/// Where a MindRecord file's pages are put. The writer's own header area would dwarf any input.
const PAGES_START: usize = 4096;

/// The content is a file.
pub(crate) fn parquet(input: &[u8]) {
    let (folder, (mut choices, content)) = (tempfile::tempdir().unwrap(), Choices::split(input));
    let path = folder.path().join("shard");
    if choices.byte() == ROUND_TRIP {
        let compression = choices.pick(&[Compression::None, Compression::Snappy, Compression::Zstd]);
        let batch = rows_of(content, &every_type());
        check_round_trip(&path, (ShardFormat::Parquet, compression), &every_type(), &batch, 2);
    } else {
        fs::write(&path, content).unwrap();
    }
    read_every_way(&path, ShardFormat::Parquet, &mut choices);
}

/// The first part is the header's JSON, and the rest is the pages.
pub(crate) fn mindrecord(input: &[u8]) {
    let (folder, (mut choices, content)) = (tempfile::tempdir().unwrap(), Choices::split(input));
    let (path, format) = (folder.path().join("shard"), ShardFormat::Mindrecord);
    if choices.byte() == ROUND_TRIP {
        let batch = rows_of(content, &every_type());
        check_round_trip(&path, (format, Compression::None), &every_type(), &batch, 2);
    } else {
        let (header, pages) = first_part(content);
        let mut file = [&(header.len() as u64).to_le_bytes(), header].concat();
        file.resize(file.len().max(PAGES_START), 0);
        fs::write(&path, [&file, pages].concat()).unwrap();
    }
    drop(describe_mindrecord(&path));
    read_every_way(&path, format, &mut choices);
}

/// The content is rows to write. The choices then damage the files, the manifest's listing or the lengths.
pub(crate) fn megatron(input: &[u8]) {
    let (folder, (mut choices, content)) = (tempfile::tempdir().unwrap(), Choices::split(input));
    let (path, columns) = (folder.path().join("shard.bin"), every_type()[..1].to_vec());
    let batch = rows_of(content, &columns);
    let Column::Int32List(lists) = &batch.columns[0] else { unreachable!() };
    let fits_16_bits = lists.values.iter().all(|id| u16::try_from(*id).is_ok());
    let options = EncoderOptions { compression: Compression::None, id_count: fits_16_bits.then_some(9) };
    let codec = ShardCodec::with_options(ShardFormat::Megatron, options, columns.clone()).unwrap();
    let written = write(&codec, &path, &batch, 2);
    let (mut group_rows, mut group_bytes) = (written.group_rows, written.group_bytes.unwrap());
    let mut lengths: Vec<_> = lists.rows().map(|row| row.len() as i32).collect();

    let (damage, at) = (choices.byte() % 8, usize::from(choices.byte()));
    let wrong = i64::from(choices.byte() as i8) << (choices.byte() % 57);
    let edit = |path: &Path, change: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = fs::read(path).unwrap();
        change(&mut bytes);
        fs::write(path, bytes).unwrap();
    };
    let mut is_sound = false;
    match damage {
        1 if at < group_rows.len() => group_rows[at] = wrong as usize,
        2 if at < group_bytes.len() => group_bytes[at] = wrong as u64,
        3 if at < lengths.len() => lengths[at] = wrong as i32,
        4 => group_bytes.resize(at, 0),
        5 => edit(&path, &|bytes| bytes.resize(at, 0)),
        6 => edit(&path.with_extension("idx"), &|bytes| bytes[at % 34] = wrong as u8),
        7 => edit(&path.with_extension("idx"), &|bytes| bytes.truncate(at)),
        _ => is_sound = true,
    }

    let listing = ShardListing { columns, group_rows: &group_rows, group_bytes: &group_bytes };
    let read = || {
        let reader = ShardReader::open_listed(&path, ShardFormat::Megatron, None, &listing).ok()?;
        let (mut read, mut lengths) = (Ragged::default(), &lengths[..]);
        for (group, &count) in reader.group_rows().iter().enumerate() {
            let (lengths, rows) = (lengths.split_off(..count)?, Vec::from_iter(0..count as u32));
            let selection = RowSelection { rows: &rows, lengths, is_padded_left: false };
            let column = reader.fetch(group, &[0]).ok()?.decode(0, Some(selection)).ok()?;
            (0..count).for_each(|row| read.push(column.list(row)));
        }
        Some(read)
    };
    // No one piece of damage can change the ids unnoticed.
    match read() {
        Some(read) => assert_eq!(&read, lists),
        None => assert!(!is_sound),
    }
}

/// Rows whose numbers are of every width, and whose lists end in padding.
fn rows_of(content: &[u8], columns: &[ColumnSpec]) -> Arc<Batch> {
    let mut batch = Batch { columns: columns.iter().map(|spec| Column::empty(spec.kind)).collect() };
    let choices = &mut Choices(content);
    let number =
        |choices: &mut Choices, bytes: u8| (0..bytes).fold(0, |it, _| it << 8 | i64::from(choices.byte()));
    while !choices.0.is_empty() {
        for column in &mut batch.columns {
            let (width, length) = (choices.byte() % 9, usize::from(choices.byte()));
            match column {
                Column::Int32(values) => values.push(number(choices, width) as i32),
                Column::Int64(values) => values.push(number(choices, width)),
                Column::Float32(values) => values.push(f32::from_bits(number(choices, width) as u32)),
                Column::Text(texts) => texts.push("né".repeat(length).as_bytes()),
                Column::Int32List(lists) => {
                    lists.values.extend((0..length).map(|_| number(choices, width % 5) as i32));
                    lists.values.extend((0..choices.byte()).map(|_| 0));
                    lists.end_row();
                }
            }
        }
    }
    Arc::new(batch)
}

/// Decodes each column whole, and each list as the loader does too: some of its rows, without their padding.
fn read_every_way(path: &Path, format: ShardFormat, choices: &mut Choices) {
    let Ok(reader) = ShardReader::open(path, format) else { return };
    let (is_padded_left, padding, skipped) = (choices.flag(), usize::from(choices.byte()), choices.byte());
    for (group, &count) in reader.group_rows().iter().enumerate() {
        let rows: Vec<_> = (0..count.min(1000) as u32).filter(|row| skipped >> (row % 8) & 1 == 0).collect();
        for column in 0..reader.columns().len() {
            let Ok(fetched) = reader.fetch(group, &[column]) else { continue };
            let part =
                |lengths| fetched.decode(column, Some(RowSelection { rows: &rows, lengths, is_padded_left }));
            let guessed = vec![padding as i32; count.min(1000)];
            let Ok(whole) = fetched.decode(column, None) else {
                drop(part(&guessed));
                continue;
            };
            assert_eq!(whole.len(), count);
            let Column::Int32List(lists) = whole else { continue };
            let lengths: Vec<_> = lists.rows().map(|row| row.len().saturating_sub(padding) as i32).collect();
            let unpadded = rows.iter().map(|&row| {
                let (stored, length) = (lists.row(row as usize), lengths[row as usize] as usize);
                if is_padded_left { &stored[stored.len() - length..] } else { &stored[..length] }
            });
            assert_eq!(part(&lengths).unwrap(), Column::Int32List(Ragged::from_rows(unpadded)));
        }
    }
}

/// Hands a test's shard to the target of its format. MindRecord's pages are moved close together.
#[cfg(test)]
pub(super) fn add_to_corpus(path: &Path, format: ShardFormat) {
    let file = fs::read(path).unwrap();
    if format == ShardFormat::Parquet {
        return crate::testing::add_to_corpus("parquet", &[], &[file]);
    }
    let length = u64::from_le_bytes(*file.first_chunk().unwrap()) as usize;
    let mut header: serde_json::Value = serde_json::from_slice(&file[8..8 + length]).unwrap();
    let size = |value: &serde_json::Value| value.as_u64().unwrap() as usize;
    let used = header["page"].as_array().into_iter().flatten().map(|page| size(&page["page_size"])).max();
    let Some(used) = used else { return };
    let pages = file[size(&header["header_size"])..].chunks(size(&header["page_size"]));
    let pages = pages.flat_map(|page| page.iter().copied().take(used)).collect();
    (header["header_size"], header["page_size"]) = (PAGES_START.into(), used.into());
    crate::testing::add_to_corpus("mindrecord", &[], &[header.to_string().into_bytes(), pages]);
}
