//! Random files, against the `csv` and `serde_json` crates as plain twins.

use proptest::collection::vec;
use proptest::prelude::*;

use super::{Row, file};
use crate::read::fuzz::compare_with_csv_crate;
use crate::read::table::fuzz::compare_scanners;

fn cells(rows: Vec<Row>) -> Vec<Vec<String>> {
    rows.into_iter().map(|row| row.cells.unwrap()).collect()
}

proptest! {
    #![proptest_config(crate::testing::seeded(400))]

    #[test]
    fn the_fast_scanner_equals_the_bytewise_one(texts in vec("[aé ,\"\"\n\r]{0,30}", 20)) {
        for text in texts {
            compare_scanners(text.as_bytes());
        }
    }

    #[test]
    fn any_bytes_split_as_the_twin_splits_them(text in "a[é ,\"\n\r]{0,60}") {
        compare_with_csv_crate(&text);
    }

    #[test]
    fn written_tables_read_back(
        texts in vec("[aé ,;|\t\"\n\r]{0,12}", 1..12),
        delimiter in prop::sample::select(&b",;|\t"[..]),
        header: bool,
    ) {
        let rows: Vec<_> = texts.into_iter().enumerate().map(|(at, text)| vec![at.to_string(), format!("{text}x")]).collect();
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        if header {
            writer.write_record(["label", "text"]).unwrap();
        }
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        prop_assert_eq!(cells(file("a.csv").read(writer.into_inner().unwrap()).unwrap().0), rows);
    }

    #[test]
    fn one_damaged_byte_never_hides_a_row(
        quoted in vec(any::<bool>(), 2..8),
        at: prop::sample::Index,
        byte in prop::sample::select(&b"\",\xe9\0"[..]),
    ) {
        let mut bytes = quoted.iter().map(|&quoted| if quoted { "1,\"a, b\"\n" } else { "0,c d\n" }).collect::<String>().into_bytes();
        bytes.insert(at.index(bytes.len()), byte);
        if let Ok((rows, _)) = file("a.csv").read([b"label,text\n", &bytes[..]].concat()) {
            prop_assert!(rows.iter().map(|row| row.line).eq(2..2 + quoted.len() as u64), "{:?}", rows);
            prop_assert!(rows.iter().filter(|row| !matches!(&*row.shown(), "1|a, b" | "0|c d")).count() <= 1);
        }
    }

    #[test]
    fn written_json_reads_back(texts in vec("[aé,\\[\\]{}\"\\\\\n\u{2028}]{0,12}", 1..8), layout in 0..3) {
        let objects: Vec<_> = texts.iter().map(|text| serde_json::json!({"x": [{"y": text}], "text": text})).collect();
        let json = match layout {
            0 => serde_json::to_string(&objects).unwrap(),
            1 => serde_json::to_string_pretty(&objects).unwrap(),
            _ => objects.iter().map(|object| format!("{object}\n")).collect(),
        };
        prop_assert_eq!(file("a").rows(json), texts);
    }

    #[test]
    fn noise_reads_the_same_at_any_block_size(
        pieces in vec(prop::sample::select(&[
            "1", "é", " ", ",", ";", "\t", "\"", "\n", "\r", "text", "label", "sep=", "__label__", "[", "]", "{",
            "}", "\\", "{\"text\":\"a\"}", "\u{feff}",
        ][..]), 0..24),
        header in any::<Option<bool>>(),
    ) {
        for name in ["a", "a.csv", "a.json"] {
            // `read` compares the block sizes.
            if let Ok((rows, _)) = file(name).with(|o| o.header = header).read(pieces.concat()) {
                prop_assert!(rows.is_sorted_by_key(|row| row.line));
            }
        }
    }
}
