//! Tells a file's format from its name and its first bytes.

use super::lines;
use crate::recipe::InputFormat;
use crate::storage::{Codec, file_name};

const SUPPORTED: &str = "the supported formats are CSV, TSV, JSON Lines, JSON, Parquet, Arrow, .xlsx, plain text, \
                         fastText lines and CoNLL, plain or compressed with gzip, zstd, bzip2 or xz";

/// Offset, signature and description of files that are often given by mistake.
const SIGNATURES: [(usize, &[u8], &str); 9] = [
    (
        0,
        b"PK\x03\x04",
        "a zip archive (write FILE/ for its members, or unpack it) or a spreadsheet other than .xlsx (save it as CSV)",
    ),
    (0, b"\xd0\xcf\x11\xe0", "an old or encrypted Office document (save it as .xlsx or CSV)"),
    (0, b"%PDF-", "a PDF document"),
    (0, b"version https://git-lfs.github.com/spec/", "a Git LFS pointer (run `git lfs pull`)"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive (unpack it)"),
    (257, b"ustar\0", "a tar archive (write FILE/ for its members, or unpack it)"),
    (257, b"ustar  \0", "a tar archive (write FILE/ for its members, or unpack it)"),
    (0, b"SQLite format 3\0", "an SQLite database"),
    (0, b"\xff\xfe\0\0", "UTF-32 text (save it as UTF-8)"),
];

/// Refuses a file whose stored bytes start like a format that is not read.
pub(super) fn refuse_foreign(start: &[u8]) -> Result<(), String> {
    match SIGNATURES
        .iter()
        .find(|(at, magic, _)| start.get(*at..).is_some_and(|rest| rest.starts_with(magic)))
    {
        Some((_, _, what)) => Err(format!("the file is {what}; {SUPPORTED}")),
        None => Ok(()),
    }
}

/// Refuses decoded text that is full of control characters. A few, such as a stray NUL, are text.
pub(super) fn refuse_binary(head: &[u8]) -> Result<(), String> {
    let head = &head[..head.len().min(16 << 10)];
    let controls = head.iter().filter(|&&byte| byte < b' ' && !b"\t\n\x0c\r\x1b".contains(&byte)).count();
    if controls < 8 || controls * 16 < head.len() {
        return Ok(());
    }
    Err(format!(
        "the file is binary, or UTF-16 without a byte-order mark (add --encoding utf-16le); {SUPPORTED}. \
         --input-format reads it regardless"
    ))
}

pub(super) const ARROW_FILE_MAGIC: &[u8] = b"ARROW1\0\0";

/// The format of a file that is not text, from its first bytes.
pub(super) fn binary_format(path: &str, start: &[u8]) -> Option<InputFormat> {
    let is_workbook = || {
        matches!(extension(path).as_deref(), Some("xlsx" | "xlsm"))
            || memchr::memmem::find(start, b"xl/work").is_some()
    };
    match start {
        _ if is_parquet(start) => Some(InputFormat::Parquet),
        _ if start.starts_with(ARROW_FILE_MAGIC) => Some(InputFormat::Arrow),
        // Each message of an Arrow stream starts so, and no text does.
        [0xff, 0xff, 0xff, 0xff, ..] => Some(InputFormat::Arrow),
        [b'P', b'K', 3, 4, ..] if is_workbook() => Some(InputFormat::Xlsx),
        _ => None,
    }
}

/// Parquet's magic is followed by binary, which tells it from a text that starts with `PAR1`.
fn is_parquet(start: &[u8]) -> bool {
    start
        .strip_prefix(b"PAR1")
        .is_some_and(|rest| rest.iter().take(64).any(|&byte| byte < b'\t' || byte == 0x15))
}

/// A file's extension in lower case, past those of compression.
pub(super) fn extension(path: &str) -> Option<String> {
    let name = file_name(path).to_ascii_lowercase();
    name.split_once('.')?.1.rsplit('.').find(|part| !Codec::EXTENSIONS.contains(part)).map(str::to_owned)
}

/// The format of a text file, or None where it may be either a table or plain text.
pub(super) fn text_format(path: &str, head: &[u8]) -> Option<InputFormat> {
    let extension = extension(path);
    let head = head.trim_ascii_start();
    let first_line = &head[lines::split(head).next().unwrap_or_default()];
    let opens = |bracket: &[u8], then: &[u8]| {
        head.strip_prefix(bracket).is_some_and(|rest| rest.trim_ascii_start().starts_with(then))
    };
    let is_one_value = || serde_json::from_slice::<&serde_json::value::RawValue>(first_line).is_ok();
    let is_label = |word: &[u8]| word.starts_with(lines::LABEL_PREFIX.as_bytes());
    let first_word = first_line.split(u8::is_ascii_whitespace).next().unwrap_or_default();
    Some(match extension.as_deref() {
        Some("json" | "jsonl" | "ndjson") if opens(b"[", b"{") => InputFormat::Json,
        Some("json") if head.starts_with(b"[") => InputFormat::Json,
        Some("json" | "jsonl" | "ndjson") => InputFormat::Jsonl,
        _ if opens(b"{", b"\"") && is_one_value() => InputFormat::Jsonl,
        _ if is_label(first_word) && !first_word.contains(&b',') => InputFormat::Fasttext,
        Some("csv") => InputFormat::Csv,
        Some("tsv" | "tab") => InputFormat::Tsv,
        _ if opens(b"{", b"\"") => InputFormat::Jsonl,
        _ if opens(b"[", b"{") || head.trim_ascii_end() == b"[]" => InputFormat::Json,
        _ if first_line.split(u8::is_ascii_whitespace).any(is_label) => InputFormat::Fasttext,
        _ => return None,
    })
}

/// The separator that Excel's `sep=;` line names, and the length of that line.
pub(super) fn separator_line(head: &[u8]) -> Option<(u8, usize)> {
    let end = lines::split(head).next()?.end;
    let line =
        head[..end].strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\"")).unwrap_or(&head[..end]);
    let (key, [separator, padding @ ..]) = line.split_at_checked(4)? else { return None };
    let named = key.eq_ignore_ascii_case(b"sep=") && separator.is_ascii() && *separator != b'"';
    (named && padding.iter().all(|byte| byte == separator))
        .then(|| (*separator, lines::after_line_end(head, end)))
}
