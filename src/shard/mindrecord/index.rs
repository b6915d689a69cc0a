//! The SQLite file in which MindSpore looks up each row's records.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, params_from_iter};

use crate::error::{AtPath, Error, Result};
use crate::shard::{FileDigest, digest};
use crate::storage::fs as disk;

/// An unfinished shard is thrown away, so it needs no journal. Rows only append, so it needs little cache.
const SETUP: &str = "
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = 32; BEGIN;
    CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL);";

const LOCATION_COLUMNS: &str = "ROW_ID INTEGER PRIMARY KEY, PAGE_ID_RAW INT NOT NULL, \
    PAGE_OFFSET_RAW INT NOT NULL, PAGE_OFFSET_RAW_END INT NOT NULL, ROW_GROUP_ID INT NOT NULL, \
    PAGE_ID_BLOB INT NOT NULL, PAGE_OFFSET_BLOB INT NOT NULL, PAGE_OFFSET_BLOB_END INT NOT NULL";

const ROWS_PER_INSERT: usize = 32;

/// Where one row's records are. The number of its raw page is not known until that is written.
pub(super) struct RecordLocation {
    pub group: u32,
    pub blob_page: u32,
    pub blob: Range<u32>,
    pub raw: Range<u32>,
}

pub(super) struct IndexFile {
    connection: Connection,
    path: PathBuf,
    name: String,
    rows: i64,
    /// How many index fields follow a row's location.
    fields: usize,
    /// Their values, for the rows that are yet to be added.
    values: VecDeque<i32>,
}

impl IndexFile {
    /// The names of `fields` must be ASCII letters, digits and `_`.
    pub fn create<'a>(
        data_path: &Path,
        data_name: &str,
        fields: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        // `MindPage` takes every second column for a field. The suffix is the number of the file's one schema.
        let columns = |(at, name)| format!(", \"INC-{at}\" INT, \"{name}_0\" INTEGER");
        let fields: Vec<String> = fields.enumerate().map(columns).collect();
        let name = format!("{data_name}.db");
        let path = data_path.with_file_name(&name);
        File::create(&path).at(&path)?;
        // The bundled SQLite takes a relative path that starts with `file:` for a URI.
        let absolute = std::path::absolute(&path).at(&path)?;
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(absolute, flags)?;
            connection.execute_batch(SETUP)?;
            connection
                .execute_batch(&format!("CREATE TABLE INDEXES({LOCATION_COLUMNS}{})", fields.concat()))?;
            connection.execute("INSERT INTO SHARD_NAME VALUES (?)", [data_name])?;
            Ok(connection)
        };
        let connection = open().map_err(|error| failed(&path, error))?;
        Ok(Self { connection, path, name, rows: 0, fields: fields.len(), values: VecDeque::new() })
    }

    /// Takes the index fields of further rows, whose locations are known only when their page is written.
    pub fn expect_rows(&mut self, values: &[i32]) {
        self.values.extend(values);
    }

    /// Adds the next rows of the file, whose raw records are all in one page.
    pub fn add(&mut self, raw_page: u32, locations: &[RecordLocation]) -> Result<()> {
        let (many, rest) = locations.split_at(locations.len() - locations.len() % ROWS_PER_INSERT);
        self.insert(raw_page, many, ROWS_PER_INSERT)
            .and_then(|()| self.insert(raw_page, rest, 1))
            .map_err(|error| failed(&self.path, error))
    }

    fn insert(
        &mut self,
        raw_page: u32,
        locations: &[RecordLocation],
        at_once: usize,
    ) -> rusqlite::Result<()> {
        if locations.is_empty() {
            return Ok(());
        }
        let tuples = vec![format!("(?,?,?,?,?,?,?,?{})", ",0,?".repeat(self.fields)); at_once].join(",");
        let mut statement = self.connection.prepare(&format!("INSERT INTO INDEXES VALUES {tuples}"))?;
        for locations in locations.chunks(at_once) {
            let mut cells = Vec::with_capacity(at_once * (8 + self.fields));
            for (RecordLocation { group, blob_page, blob, raw }, row) in locations.iter().zip(self.rows..) {
                cells.push(row);
                cells.extend(
                    [raw_page, raw.start, raw.end, *group, *blob_page, blob.start, blob.end].map(i64::from),
                );
                cells.extend(self.values.drain(..self.fields).map(i64::from));
            }
            statement.execute(params_from_iter(cells))?;
            self.rows += locations.len() as i64;
        }
        Ok(())
    }

    /// Returns the file's name and digest.
    pub fn finish(self) -> Result<(String, FileDigest)> {
        let Self { connection, path, name, .. } = self;
        connection.execute_batch("COMMIT").map_err(|error| failed(&path, error))?;
        connection.close().map_err(|(_, error)| failed(&path, error))?;
        disk::sync(&path)?;
        Ok((name, digest(&path)?))
    }
}

fn failed(path: &Path, error: rusqlite::Error) -> Error {
    Error::dataset(path, error)
}
