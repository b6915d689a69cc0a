//! Both formats through the interface they share.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use super::round_trip::{
    Cell, cells, check_round_trip, every_type, read_all, read_with_parquet_crate, write,
};
use super::*;
use crate::Error;
use crate::batch::{Batch, BatchSlice, Column, ColumnSpec, ColumnType, Ragged};
use crate::recipe::{Compression, ShardFormat};
use crate::storage::fs::write_all_at;

const VARIANTS: [(ShardFormat, Compression); 4] = [
    (ShardFormat::Parquet, Compression::None),
    (ShardFormat::Parquet, Compression::Snappy),
    (ShardFormat::Parquet, Compression::Zstd),
    (ShardFormat::Mindrecord, Compression::None),
];

struct Random(u64);

impl Random {
    fn bits(&mut self, count: usize) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 ^ self.0 >> 32).unbounded_shr(64 - count as u32)
    }

    fn below(&mut self, limit: usize) -> usize {
        self.bits(32) as usize % limit
    }

    /// A column whose integers have `bits` bits, and whose lists end in some padding.
    fn column(&mut self, kind: ColumnType, rows: usize, bits: usize, longest: usize) -> Column {
        let mut column = Column::empty(kind);
        for _ in 0..rows {
            match &mut column {
                Column::Int32(values) => values.push(self.bits(bits) as i32),
                Column::Int64(values) => values.push(self.bits(if bits == 32 { 64 } else { bits }) as i64),
                Column::Float32(values) => values.push(self.bits(bits) as f32 / -8.0),
                Column::Text(texts) => texts.push("né".repeat(self.below(longest)).as_bytes()),
                Column::Int32List(lists) => match self.below(8) {
                    0 => lists.push(&[]),
                    1 => lists.push(&[-100]),
                    _ => {
                        lists.values.extend((0..self.below(longest)).map(|_| self.bits(bits) as i32));
                        lists.values.resize(lists.values.len() + self.below(longest), 0);
                        lists.end_row();
                    }
                },
            }
        }
        column
    }

    fn batch(&mut self, columns: &[ColumnSpec], rows: usize, bits: usize, longest: usize) -> Arc<Batch> {
        let columns = columns.iter().map(|spec| self.column(spec.kind, rows, bits, longest)).collect();
        Arc::new(Batch { columns })
    }
}

fn read(path: &Path, format: ShardFormat) -> crate::Result<Vec<Vec<Cell>>> {
    read_all(&ShardReader::open(path, format)?)
}

#[test]
fn rows_read_back_for_every_integer_width_and_set_of_columns() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shard");
    let mut random = Random(crate::testing::seed());
    for (format, compression) in VARIANTS {
        for bits in 0..=32 {
            let columns = every_type()[[0..6, 0..1, 0..6, 1..3][bits % 4].clone()].to_vec();
            let rows = [0, 1, 2, 33, 129, 130, 140][bits % 7];
            let batch = random.batch(&columns, rows, bits, [2, 20, 200][bits % 3]);
            check_round_trip(&path, (format, compression), &columns, &batch, 1 + random.below(150));
            fuzz::add_to_corpus(&path, format);
        }
    }
}

#[test]
fn packed_lists_of_every_width_read_back_in_the_parquet_crate() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shard");
    let columns = every_type()[..1].to_vec();
    let codec = ShardCodec::new(ShardFormat::Parquet, Compression::None, columns.clone()).unwrap();
    for bits in 0..=32 {
        let batch = Random(crate::testing::seed()).batch(&columns, 12, bits, 400);
        write(&codec, &path, &batch, 2);
        fuzz::add_to_corpus(&path, ShardFormat::Parquet);
        assert_eq!(read_with_parquet_crate(&path), cells(&batch), "{bits}");
        assert_eq!(read(&path, ShardFormat::Parquet).unwrap(), cells(&batch), "{bits}");
    }
}

#[test]
fn mindrecord_of_many_pages_is_the_same_however_rows_arrive() {
    let batch = Random(3).batch(&every_type(), 400, 32, 4000);
    let codec = ShardCodec::new(ShardFormat::Mindrecord, Compression::None, every_type()).unwrap();
    let files = [7, 400].map(|step| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.mindrecord");
        let file = write(&codec, &path, &batch, step);
        assert_eq!(file.data, digest(&path).unwrap());
        let index = "a.mindrecord.db".to_owned();
        assert_eq!(file.index, Some((index.clone(), digest(&folder.path().join(index)).unwrap())));
        let reader =
            ShardReader::open_checked(&path, ShardFormat::Mindrecord, Some(file.checksums.clone())).unwrap();
        assert_eq!(read_all(&reader).unwrap(), cells(&batch));
        assert_eq!(reader.group_rows(), file.group_rows);
        let groups = file.group_rows.len();
        let described = describe_mindrecord(&path).unwrap();
        assert!(described.rows == 400 && groups > 2 && described.pages > groups + 1);
        file
    });
    assert_eq!(files[0], files[1]);
}

#[test]
fn columns_are_read_in_the_order_asked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shard");
    let batch = Random(4).batch(&every_type(), 9, 20, 9);
    for (format, compression) in VARIANTS {
        write(&ShardCodec::new(format, compression, every_type()).unwrap(), &path, &batch, 9);
        let reader = ShardReader::open(&path, format).unwrap();
        assert_eq!(
            reader.read_group(0, &[5, 3]).unwrap().columns,
            [5, 3].map(|at| batch.columns[at].clone())
        );
        assert!(reader.read_group(1, &[0]).is_err() && reader.read_group(0, &[6]).is_err());
    }
}

#[test]
fn damage_is_never_a_panic() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shard");
    let mut random = Random(5);
    let batch = random.batch(&every_type(), 6, 20, 9);
    for (format, compression) in VARIANTS {
        write(&ShardCodec::new(format, compression, every_type()).unwrap(), &path, &batch, 3);
        fuzz::add_to_corpus(&path, format);
        let bytes = fs::read(&path).unwrap();
        let file = File::options().write(true).open(&path).unwrap();
        let mut refused = 0;
        for at in
            (0..bytes.len()).filter(|&at| bytes[at.saturating_sub(8)..=at].iter().any(|&byte| byte != 0))
        {
            for wrong in [0xff, bytes[at] ^ 1 << random.below(8)] {
                write_all_at(&file, &[wrong], at as u64).unwrap();
                refused += usize::from(read(&path, format).is_err());
            }
            write_all_at(&file, &bytes[at..=at], at as u64).unwrap();
        }
        assert!(refused > 500, "{refused}");
        for size in [bytes.len() - 1, bytes.len() / 2, 7, 0] {
            file.set_len(size as u64).unwrap();
            assert!(matches!(read(&path, format), Err(Error::Dataset { .. })));
        }
    }
}

#[test]
fn with_checksums_no_flipped_bit_changes_a_row() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shard");
    let mut random = Random(6);
    let batch = random.batch(&every_type(), 6, 20, 9);
    for (format, compression) in VARIANTS {
        let written = write(&ShardCodec::new(format, compression, every_type()).unwrap(), &path, &batch, 3);
        let bytes = fs::read(&path).unwrap();
        let file = File::options().write(true).open(&path).unwrap();
        // No reader looks at the magic number that starts a Parquet file.
        let skipped = if format == ShardFormat::Parquet { 4 } else { 0 };
        for at in (skipped..bytes.len()).filter(|&at| bytes[at] != 0) {
            write_all_at(&file, &[bytes[at] ^ 1 << random.below(8)], at as u64).unwrap();
            let reader = ShardReader::open_checked(&path, format, Some(written.checksums.clone()));
            let rows = reader.and_then(|reader| read_all(&reader));
            assert!(matches!(rows, Err(Error::Dataset { .. })), "byte {at} of {format:?} {compression:?}");
            write_all_at(&file, &bytes[at..=at], at as u64).unwrap();
        }
    }
}

#[test]
fn names_a_format_cannot_hold_are_refused() {
    let codec = |format, names: &[&str]| {
        let columns = names.iter().map(|name| ColumnSpec::new(*name, ColumnType::Text)).collect();
        ShardCodec::new(format, Compression::None, columns)
    };
    assert!(codec(ShardFormat::Parquet, &["class index"]).is_ok());
    assert!(matches!(codec(ShardFormat::Mindrecord, &["class index"]), Err(Error::Usage(_))));
    assert!(matches!(codec(ShardFormat::Parquet, &["row", "row"]), Err(Error::Usage(_))));
}

#[test]
fn a_row_longer_than_a_mindrecord_page_is_named() {
    let codec =
        ShardCodec::new(ShardFormat::Mindrecord, Compression::None, every_type()[..3].to_vec()).unwrap();
    let encode = |length: usize| {
        let ids = Column::Int32List(Ragged { values: vec![i32::MAX; length], ends: vec![length] });
        let batch = Arc::new(Batch { columns: vec![ids, Column::Int32(vec![2]), Column::Int64(vec![41])] });
        codec.encode(&[BatchSlice { batch, rows: 0..1 }])
    };
    assert!(encode(246_000).is_ok());
    assert!(
        matches!(encode(247_000), Err(Error::Data(message)) if message.starts_with("row 41 of source 2"))
    );
}

#[test]
fn mindrecord_never_ends_as_an_encrypted_file_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shard");
    let codec =
        ShardCodec::new(ShardFormat::Mindrecord, Compression::None, every_type()[5..].to_vec()).unwrap();
    let text = Column::Text(Ragged { values: b"ENCRYPT".into(), ends: vec![7] });
    let batch = Arc::new(Batch { columns: vec![text] });
    write(&codec, &path, &batch, 1);
    assert!(fs::read(&path).unwrap().ends_with(b"ENCRYPT\0"));
    assert_eq!(read(&path, ShardFormat::Mindrecord).unwrap(), cells(&batch));
}

#[test]
#[ignore = "needs SHARDWRIGHT_DATA"]
fn mindrecord_files_from_mindspore_are_read() {
    let data = std::env::var_os("SHARDWRIGHT_DATA").unwrap();
    let folder = tempfile::tempdir().unwrap();
    let archive = Path::new(&data).join("formats/mindrecord_stock.tar.gz");
    let unpacked =
        std::process::Command::new("tar").arg("xzf").arg(archive).arg("-C").arg(folder.path()).status();
    assert!(unpacked.unwrap().success());

    fn cell(value: &serde_json::Value) -> Vec<Cell> {
        use serde_json::Value;
        match value {
            Value::Array(values) => values.iter().flat_map(cell).collect(),
            Value::String(text) => vec![Cell::Text(text.clone().into())],
            _ => vec![
                value
                    .as_i64()
                    .map_or_else(|| Cell::Float((value.as_f64().unwrap() as f32).to_bits()), Cell::Int),
            ],
        }
    }
    for (name, readable, all, index_fields) in
        [("fasttext", 3, 3, vec![]), ("mixed", 5, 9, vec!["id", "name"])]
    {
        let path = folder.path().join(format!("{name}.mindrecord"));
        let json = fs::read(path.with_extension("rows.json")).unwrap();
        let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
        let expected = json["rows"].as_array().unwrap();
        let columns = ShardReader::open(&path, ShardFormat::Mindrecord).unwrap().columns().to_vec();
        let cells_of = |row: &serde_json::Value| -> Vec<Cell> {
            let of_column = |column: &ColumnSpec| match column.kind {
                ColumnType::Int32List => vec![Cell::List(cell(&row[&column.name]))],
                _ => cell(&row[&column.name]),
            };
            columns.iter().flat_map(of_column).collect()
        };
        assert_eq!(
            read(&path, ShardFormat::Mindrecord).unwrap(),
            expected.iter().map(cells_of).collect::<Vec<_>>()
        );

        let described = describe_mindrecord(&path).unwrap();
        assert_eq!((columns.len(), described.columns.len()), (readable, all));
        assert_eq!(described.rows, expected.len() as u64);
        assert_eq!(described.index_fields, index_fields);
    }
}
