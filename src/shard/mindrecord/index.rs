//! The SQLite file in which MindSpore looks up each row's records.

use std::collections::VecDeque;
use std::fs::File;
use std::mem::take;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, params_from_iter};

use crate::error::{AtPath, Error, Result};
use crate::shard::{FileDigest, digest};
use crate::storage::fs::{self as disk, OpenFilePermit};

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
    path: PathBuf,
    data_name: String,
    /// The declarations of the index fields, which follow a row's location.
    fields: Vec<String>,
    /// Their values, for the rows that are yet to be inserted.
    values: VecDeque<i32>,
    /// Raw pages whose rows are yet to be inserted. They gather here while too many files are open.
    pages: Vec<(u32, Vec<RecordLocation>)>,
    open: Option<(Connection, OpenFilePermit)>,
    rows: i64,
}

impl IndexFile {
    /// The names of `fields` must be ASCII letters, digits and `_`.
    pub fn new<'a>(data_path: &Path, data_name: &str, fields: impl Iterator<Item = &'a str>) -> Self {
        // `MindPage` takes every second column for a field. The suffix is the number of the file's one schema.
        let columns = |(at, name)| format!(", \"INC-{at}\" INT, \"{name}_0\" INTEGER");
        Self {
            path: data_path.with_file_name(index_name(data_name)),
            data_name: data_name.to_owned(),
            fields: fields.enumerate().map(columns).collect(),
            values: VecDeque::new(),
            pages: Vec::new(),
            open: None,
            rows: 0,
        }
    }

    fn create(&self) -> Result<Connection> {
        File::create(&self.path).at(&self.path)?;
        // The bundled SQLite takes a relative path that starts with `file:` for a URI.
        let absolute = std::path::absolute(&self.path).at(&self.path)?;
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(absolute, flags)?;
            connection.execute_batch(SETUP)?;
            connection.execute_batch(&format!(
                "CREATE TABLE INDEXES({LOCATION_COLUMNS}{})",
                self.fields.concat()
            ))?;
            connection.execute("INSERT INTO SHARD_NAME VALUES (?)", [&self.data_name])?;
            Ok(connection)
        };
        open().map_err(|error| failed(&self.path, error))
    }

    /// Takes the index fields of further rows, whose locations are known only when their page is written.
    pub fn expect_rows(&mut self, values: &[i32]) {
        self.values.extend(values);
    }

    /// Adds the next rows of the file, whose raw records are all in one page.
    pub fn add(&mut self, raw_page: u32, locations: Vec<RecordLocation>) -> Result<()> {
        self.pages.push((raw_page, locations));
        let (connection, permit) = match self.open.take() {
            Some(open) => open,
            None => {
                let Some(permit) = OpenFilePermit::take() else { return Ok(()) };
                (self.create()?, permit)
            }
        };
        self.insert_pages(&connection)?;
        self.open = Some((connection, permit));
        Ok(())
    }

    fn insert_pages(&mut self, connection: &Connection) -> Result<()> {
        for (raw_page, locations) in take(&mut self.pages) {
            let (many, rest) = locations.split_at(locations.len() - locations.len() % ROWS_PER_INSERT);
            self.insert(connection, raw_page, many, ROWS_PER_INSERT)
                .and_then(|()| self.insert(connection, raw_page, rest, 1))
                .map_err(|error| failed(&self.path, error))?;
        }
        Ok(())
    }

    fn insert(
        &mut self,
        connection: &Connection,
        raw_page: u32,
        locations: &[RecordLocation],
        at_once: usize,
    ) -> rusqlite::Result<()> {
        if locations.is_empty() {
            return Ok(());
        }
        let fields = self.fields.len();
        let tuples = vec![format!("(?,?,?,?,?,?,?,?{})", ",0,?".repeat(fields)); at_once].join(",");
        let mut statement = connection.prepare(&format!("INSERT INTO INDEXES VALUES {tuples}"))?;
        for locations in locations.chunks(at_once) {
            let mut cells = Vec::with_capacity(at_once * (8 + fields));
            for (RecordLocation { group, blob_page, blob, raw }, row) in locations.iter().zip(self.rows..) {
                cells.push(row);
                cells.extend(
                    [raw_page, raw.start, raw.end, *group, *blob_page, blob.start, blob.end].map(i64::from),
                );
                cells.extend(self.values.drain(..fields).map(i64::from));
            }
            statement.execute(params_from_iter(cells))?;
            self.rows += locations.len() as i64;
        }
        Ok(())
    }

    /// Returns the file's name and digest.
    pub fn finish(mut self) -> Result<(String, FileDigest)> {
        let connection = self.open.take().map_or_else(|| self.create(), |(connection, _)| Ok(connection))?;
        self.insert_pages(&connection)?;
        let path = &self.path;
        connection.execute_batch("COMMIT").map_err(|error| failed(path, error))?;
        connection.close().map_err(|(_, error)| failed(path, error))?;
        disk::sync(path)?;
        Ok((index_name(&self.data_name), digest(path)?))
    }
}

fn index_name(data_name: &str) -> String {
    format!("{data_name}.db")
}

fn failed(path: &Path, error: rusqlite::Error) -> Error {
    Error::dataset(path, error)
}
