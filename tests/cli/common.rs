//! A scratch folder in which the program runs, and plain ways to read what it wrote.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::rc::Rc;

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_shardwright");

/// Every file below a folder, with its checksum.
pub type Files = BTreeMap<PathBuf, blake3::Hash>;

/// A scratch folder. Command lines are split at spaces, so an argument cannot hold one.
pub struct Site(Rc<TempDir>);

/// A finished run of the program.
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A dataset in a [`Site`].
pub struct Compiled {
    pub path: PathBuf,
    pub manifest: Value,
    /// Keeps the folder for as long as the dataset is in use.
    _folder: Rc<TempDir>,
}

impl Site {
    pub fn new() -> Self {
        Self(Rc::new(TempDir::new().unwrap()))
    }

    /// A site that holds one file.
    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let site = Self::new();
        site.write(name, content);
        site
    }

    /// A site that holds a copy of a folder of `tests/data`.
    pub fn copy_of(folder: &str) -> Self {
        let (site, root) =
            (Self::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(folder));
        for file in files(&root).keys() {
            site.write(file.to_str().unwrap(), fs::read(root.join(file)).unwrap());
        }
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        self.feed(line, "")
    }

    /// Runs the program with this standard input.
    pub fn feed(&self, line: &str, input: impl Into<Vec<u8>>) -> Run {
        assert_cmd::Command::from_std(self.command(line)).write_stdin(input).output().unwrap().into()
    }

    /// Runs `compile` with these arguments, into a new folder, and expects success.
    #[track_caller]
    pub fn compile(&self, arguments: &str) -> Compiled {
        let out = (0..).map(|number| format!("out{number}")).find(|out| !self.path(out).exists()).unwrap();
        self.run(&format!("compile {arguments} --out {out}")).succeeds();
        self.open(&out)
    }

    /// Runs `compile`, and expects this status, these words in the message, and no output folder.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, words: &[&str]) {
        self.run(&format!("compile {arguments} --out refused")).fails(status, words);
        assert!(!self.path("refused").exists());
    }

    pub fn open(&self, folder: &str) -> Compiled {
        let path = self.path(folder);
        let manifest = serde_json::from_slice(&fs::read(path.join("_meta/manifest.json")).unwrap()).unwrap();
        Compiled { path, manifest, _folder: self.0.clone() }
    }

    pub fn files(&self, folder: &str) -> Files {
        files(&self.path(folder))
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Run {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(&self, status: i32, words: &[&str]) {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        assert_holds(&self.stderr, words);
    }
}

impl Compiled {
    /// The manifest as if the saved keys were one file. Tasks cut them into several.
    pub fn manifest_with_joined_keys(&self) -> Value {
        let (mut manifest, mut keys) = (self.manifest.clone(), blake3::Hasher::new());
        let files = manifest["files"].as_array_mut().unwrap();
        for file in files.extract_if(.., |file| file["path"].as_str().unwrap().starts_with("_meta/keys/")) {
            keys.update(&fs::read(self.path.join(file["path"].as_str().unwrap())).unwrap());
        }
        // The card has a digest of the shards.
        files.retain(|file| file["path"] != "README.md");
        files.push(keys.finalize().to_string().into());
        manifest["keys"] = self.manifest["keys"][0]["splits"].clone();
        manifest
    }

    /// The rows of a split as they are stored, each an object of its columns and its `bucket`. Parquet only.
    pub fn stored_rows(&self, split: &str) -> Vec<Value> {
        let mut rows = Vec::new();
        for shard in self.manifest["shards"].as_array().unwrap().iter().filter(|it| it["split"] == split) {
            for mut row in read_parquet(&self.path.join(shard["path"].as_str().unwrap())) {
                row["bucket"] = shard["bucket"].clone();
                rows.push(row);
            }
        }
        rows
    }

    /// [`Self::stored_rows`] in input order.
    pub fn rows(&self, split: &str) -> Vec<Value> {
        let mut rows = self.stored_rows(split);
        rows.sort_by_key(|row| ["source", "row", "part"].map(|key| row[key].as_i64()));
        rows
    }

    /// One column of [`Self::rows`], as an array.
    pub fn column(&self, split: &str, name: &str) -> Value {
        self.rows(split).iter().map(|row| row[name].clone()).collect()
    }

    pub fn files(&self) -> Files {
        files(&self.path)
    }
}

#[track_caller]
pub fn assert_holds(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in: {text}");
    }
}

/// The rows of a Parquet file, as the `parquet` crate's own row reader gives them.
pub fn read_parquet(path: &Path) -> Vec<Value> {
    let reader = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
    let cells = |(name, field): (&String, &Field)| (name.clone(), to_json(field));
    reader.into_iter().map(|row| row.unwrap().get_column_iter().map(cells).collect()).collect()
}

fn to_json(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Int(number) => json!(number),
        Field::Long(number) => json!(number),
        Field::Float(number) => json!(number),
        Field::Str(text) => json!(text),
        Field::ListInternal(list) => list.elements().iter().map(to_json).collect(),
        other => panic!("no column holds {other:?}"),
    }
}

pub fn files(root: &Path) -> Files {
    let (mut files, mut folders) = (Files::new(), vec![root.to_owned()]);
    while let Some(next) = folders.pop() {
        for path in fs::read_dir(next).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                let checksum = blake3::hash(&fs::read(&path).unwrap());
                files.insert(path.strip_prefix(root).unwrap().to_owned(), checksum);
            }
        }
    }
    files
}
