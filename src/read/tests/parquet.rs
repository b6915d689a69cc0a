use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Float32Array, ListArray, RecordBatch, StringArray, StructArray,
};
use parquet::arrow::ArrowWriter;
use parquet::basic::{BrotliLevel, Compression};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};

use super::{Record, Row, file};
use crate::storage::test_files::gzip;

fn sample(rows: usize, group_rows: usize) -> Vec<u8> {
    let text: DictionaryArray<Int32Type> = [Some("a\tb"), None, Some("é")].into_iter().collect();
    let labels =
        ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), Some(2)]), Some(vec![]), None]);
    let score: ArrayRef = Arc::new(Float32Array::from(vec![0.1, 2.0, f32::NAN]));
    let meta = StructArray::try_from(vec![("score", score)]).unwrap();
    let columns: [(_, ArrayRef); 3] =
        [("meta", Arc::new(meta)), ("Text", Arc::new(text)), ("labels", Arc::new(labels))];
    let batch = RecordBatch::try_from_iter(columns).unwrap().slice(0, rows);
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_column_compression("Text".into(), Compression::BROTLI(BrotliLevel::default()))
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn values_read_as_text_whatever_the_row_groups() {
    for bytes in [sample(3, 1), sample(3, 2), sample(3, 100), gzip(&sample(3, 2))] {
        assert_eq!(file("a").rows(&bytes), ["<json>[1,2]|a\tb", "<json>[]|<null>", "<null>|é"]);
        let job = file("a.parquet").columns("meta.score", "2");
        assert_eq!(job.rows(&bytes), ["0.1|a\tb", "2.0|<null>", "<null>|é"]);
        assert!(job.read(&bytes).unwrap().0.iter().map(|row| row.line).eq(1..=3));
        assert_eq!(file("a").columns("meta", "").rows(&bytes)[0], "<json>{\"score\":0.1}");
        assert_eq!(file("a").columns("", "").rows(&bytes).len(), 3);
    }
}

#[test]
fn empty_or_cut_files_are_errors() {
    file("a.parquet").fails(sample(0, 1), &["no records"]);
    let bytes = sample(3, 2);
    file("a.parquet").fails(&bytes[..bytes.len() - 5], &["cut short"]);
    file("a.parquet").columns("", "txt").fails(bytes, &["did you mean \"Text\""]);
}

#[test]
fn a_damaged_byte_never_loses_a_row_in_silence() {
    let (bytes, data) = (sample(3, 2), tempfile::NamedTempFile::new().unwrap());
    for at in (4..bytes.len()).step_by(3) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x15;
        std::fs::write(&data, damaged).unwrap();
        if let Ok((rows, _)) = file("a").read_path(data.path().to_str().unwrap(), 100) {
            assert_eq!(rows.len(), 3, "byte {at}");
        }
    }
}

#[test]
fn a_string_that_is_not_utf8_rejects_only_its_row() {
    let texts: ArrayRef = Arc::new(StringArray::from(vec!["one", "two?", "three"]));
    let batch = RecordBatch::try_from_iter([("text", texts)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    let mut bytes = writer.into_inner().unwrap();
    let at = memchr::memmem::find(&bytes, b"two?").unwrap();
    bytes[at + 3] = 0xe9;
    file("a.parquet").rejects(bytes, 2, "not UTF-8");
}

/// One row group of `rows` texts of `bytes` bytes, alike or not, with or without their size in the footer.
fn long_texts(
    rows: usize,
    bytes: usize,
    distinct: bool,
    statistics: EnabledStatistics,
) -> tempfile::NamedTempFile {
    let text = |row: usize| format!("{}{}", if distinct { row } else { 0 }, "x".repeat(bytes));
    let batch = |row| {
        let texts: ArrayRef = Arc::new(StringArray::from(vec![text(row)]));
        RecordBatch::try_from_iter([("text", texts)]).unwrap()
    };
    let properties = WriterProperties::builder().set_statistics_enabled(statistics).build();
    let data = tempfile::NamedTempFile::new().unwrap();
    let mut writer = ArrowWriter::try_new(data.as_file(), batch(0).schema(), Some(properties)).unwrap();
    (0..rows).for_each(|row| writer.write(&batch(row)).unwrap());
    writer.close().unwrap();
    data
}

fn block_rows(path: &std::path::Path, target: usize) -> Vec<u64> {
    let mut input = file("a").open(path.to_str().unwrap()).unwrap();
    input.sample(1000, |_| {}).unwrap();
    let blocks = std::iter::from_fn(|| input.next_block(target).unwrap());
    blocks.map(|block| block.records(|_| Ok(())).unwrap()).collect()
}

#[test]
fn blocks_are_sized_in_bytes_whatever_the_footer_tells() {
    for statistics in [EnabledStatistics::None, EnabledStatistics::Page] {
        for distinct in [false, true] {
            let rows = block_rows(long_texts(300, 30_000, distinct, statistics).path(), 50_000);
            assert_eq!(rows.iter().sum::<u64>(), 300);
            assert!(rows.iter().all(|rows| *rows <= 4), "{statistics:?}, {distinct}: {rows:?}");
        }
    }
}

#[test]
fn pages_that_other_threads_unpack_come_in_order() {
    let texts: Vec<String> = (0..2000).map(|row| format!("text {row} {}", "x".repeat(row % 50))).collect();
    let column: ArrayRef = Arc::new(StringArray::from(texts.clone()));
    let batch = RecordBatch::try_from_iter([("text", column)]).unwrap();
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        // The dictionary fills up, so its page and pages that use it come before plain ones.
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(4000)
            .set_write_batch_size(30)
            .set_data_page_row_count_limit(30);
        let data = tempfile::NamedTempFile::new().unwrap();
        let mut writer =
            ArrowWriter::try_new(data.as_file(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        for depth in [0, 1, 3, 100] {
            let mut input = file("a").open(data.path().to_str().unwrap()).unwrap();
            input.lookahead().set_depth(depth);
            let (mut rows, mut helpers) = (Vec::new(), 0);
            std::thread::scope(|scope| {
                while let Some(block) = input.next_block(1000).unwrap() {
                    for chore in input.lookahead().chores() {
                        scope.spawn(chore);
                        helpers += 1;
                    }
                    let add = |record: &Record| {
                        rows.push(Row::new(record, 0).shown());
                        Ok(())
                    };
                    block.records(add).unwrap();
                }
            });
            assert_eq!(rows, texts, "{version:?}, {depth} ahead");
            assert_eq!(helpers > 60, depth > 0, "{helpers} chores, {depth} ahead");
        }
    }
}

/// Together they pass the 2 GiB that an array of strings can hold.
#[test]
fn hundreds_of_huge_texts_are_not_decoded_at_once() {
    // pyarrow wrote it, with the one text in a dictionary.
    let rows = block_rows("tests/data/inputs/260-texts-of-9MB.parquet".as_ref(), 1 << 20);
    assert_eq!(rows, [1; 260]);
}
