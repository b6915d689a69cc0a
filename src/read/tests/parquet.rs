use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, DictionaryArray, Float32Array, ListArray, RecordBatch, StructArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::{BrotliLevel, Compression};
use parquet::file::properties::WriterProperties;

use super::file;
use super::formats::gzip;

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
