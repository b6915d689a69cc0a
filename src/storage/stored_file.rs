//! The bytes of an input as they are stored, wherever that is.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use super::fs::{may_lead_through_file, read_in_sequence};
use super::{BlockCache, Object, Ranges, S3Path, Stamp, Window, archive, is_signed_query, is_url};
use crate::download::hub::DatasetPath;
use crate::download::{WebFile, network_failure};
use crate::error::{AtPath, Error, Result};

pub(crate) type Stream<'a> = Box<dyn Read + Send + 'a>;

/// What an input's path stands for, unless it leads into an archive.
pub(crate) enum Address<'a> {
    Stdin,
    Frame,
    Local(&'a str),
    S3(S3Path),
    Web(&'a str),
    Hub(DatasetPath),
}

impl<'a> Address<'a> {
    /// Refuses a URL that holds credentials without repeating it, since paths reach messages and the manifest.
    pub fn of(path: &'a str) -> Result<Self> {
        let Some((scheme, rest)) = path.split_once("://").filter(|_| is_url(path)) else {
            return Ok(match path {
                "-" => Self::Stdin,
                _ if is_frame(path) => Self::Frame,
                _ => Self::Local(path),
            });
        };
        match scheme {
            "s3" => S3Path::parse(path).map(Self::S3),
            "hf" => DatasetPath::parse(path).map(Self::Hub),
            "http" | "https" => {
                let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
                let is_plain = |url: reqwest::Url| url.username().is_empty() && url.password().is_none();
                if !reqwest::Url::parse(&format!("{scheme}://{address}")).is_ok_and(is_plain)
                    || is_signed_query(query)
                {
                    return Err(Error::usage(
                        "an input's URL must be like https://HOST/PATH, with no password or signature, since it \
                         is written to the manifest; download the file first, or pipe it in as -",
                    ));
                }
                Ok(Self::Web(path))
            }
            _ => Err(Error::usage(format!(
                "{scheme}:// is not supported; give a path, or an s3://, https:// or hf:// URL"
            ))),
        }
    }
}

/// Why a read through the decoders failed.
pub(crate) fn read_failure(error: &io::Error) -> String {
    let is_no_damage = error.raw_os_error().is_some()
        || matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::Unsupported)
        || network_failure(&error.to_string()).is_some();
    if is_no_damage { error.to_string() } else { format!("the file is cut short or damaged: {error}") }
}

/// Whether an input stands for rows that a Python program hands over.
pub(crate) fn is_frame(path: &str) -> bool {
    path.starts_with("<frame:") && path.ends_with('>')
}

/// Whether an input is standard input or a frame. Its name then says nothing of its rows, or of where they are.
pub(crate) fn is_handed_over(path: &str) -> bool {
    path == "-" || is_frame(path)
}

pub(crate) fn is_web(path: &str) -> bool {
    path.starts_with("https://") || path.starts_with("http://")
}

/// The last part of a path, without the query of a web address.
pub(crate) fn file_name(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    if is_web(path) { name.split(['?', '#']).next().unwrap_or(name) } else { name }
}

/// An opened input.
pub(crate) struct StoredFile {
    pub stream: Stream<'static>,
    /// None for a pipe, a compressed member of a zip archive, or a server that sends only whole files.
    pub ranges: Option<Arc<dyn Ranges>>,
    /// None for a stream.
    pub stamp: Option<Stamp>,
}

impl StoredFile {
    pub fn open(path: &str) -> Result<Self> {
        if !is_url(path) {
            // The usual file costs no search for an archive above it.
            match Self::open_outside_archives(path) {
                Err(Error::Io { error, .. }) if may_lead_through_file(&error) => {}
                opened => return opened,
            }
        }
        match archive::find_member(path)? {
            Some((archive, member)) => archive.open_member(member).at(path),
            None => Self::open_outside_archives(path),
        }
    }

    pub(super) fn open_outside_archives(path: &str) -> Result<Self> {
        match Address::of(path)? {
            Address::Stdin => Ok(Self { stream: Box::new(io::stdin()), ranges: None, stamp: None }),
            Address::Frame => {
                return Err(Error::usage(format!(
                    "{path} is no file; give that frame to sw.compile in Python"
                )));
            }
            Address::Local(path) => File::open(path).and_then(Self::of_file),
            Address::S3(object) => Object::open(&object).map(Self::of_object),
            Address::Web(url) => WebFile::open(url, None).map(Self::of_web_file),
            Address::Hub(file) => file.open().map(Self::of_web_file),
        }
        .at(path)
    }

    fn of_file(file: File) -> io::Result<Self> {
        let (stamp, file) = (Stamp::of_file(&file.metadata()?), Arc::new(file));
        let ranges = stamp.is_some().then(|| file.clone() as _);
        Ok(Self { stream: Box::new(read_in_sequence(file)), ranges, stamp })
    }

    fn of_object(object: Object) -> Self {
        let stamp = Stamp::new(object.size(), object.version().unwrap_or_default().to_owned());
        let ranges = Arc::new(BlockCache::new(object.clone()));
        Self { stream: Box::new(object.stream()), ranges: Some(ranges), stamp: Some(stamp) }
    }

    fn of_web_file(file: WebFile) -> Self {
        let (stream, version) = (Box::new(file.stream()), file.version().clone());
        let stamp = version.size.map(|bytes| Stamp::new(bytes, version.tag.unwrap_or_default()));
        Self { stream, ranges: file.has_ranges().then(|| Arc::new(BlockCache::new(file)) as _), stamp }
    }

    pub(super) fn of_window(window: Window, stamp: Option<Stamp>) -> Self {
        Self { stream: Box::new(window.clone()), ranges: Some(Arc::new(window)), stamp }
    }
}
