use std::io::Read;

use proptest::prelude::*;

use super::*;
use crate::download::test_server::{Reply, TestServer};
use crate::storage::test_files::{bzip2, gzip, tar, xz, zip, zstd};

type Files = BTreeMap<String, Vec<u8>>;

/// Every member, read as a stream. Where it has ranges too, they must agree.
fn read_members(path: &str) -> std::result::Result<Files, String> {
    let archive = Archive::open(path, &Monitor::unattended()).map_err(|error| error.to_string())?;
    let archive = archive.ok_or("no archive")?;
    let read = |(name, size): (&str, u64)| -> io::Result<_> {
        let (mut file, mut bytes) = (archive.open_member(name)?, Vec::new());
        file.stream.read_to_end(&mut bytes)?;
        assert_eq!(size, bytes.len() as u64);
        if let Some(ranges) = file.ranges {
            let (start, mut part) = (bytes.len() / 3, vec![0; bytes.len() / 2]);
            ranges.read_at(start as u64, &mut part)?;
            assert_eq!(part, bytes[start..][..part.len()]);
        }
        Ok((name.to_owned(), bytes))
    };
    archive.members("").map(read).collect::<io::Result<_>>().map_err(|error| error.to_string())
}

fn read_saved(bytes: &[u8]) -> std::result::Result<Files, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_members(file.path().to_str().unwrap())
}

fn forms(files: &Files) -> [Vec<u8>; 7] {
    let members: Vec<_> = files.iter().rev().map(|(name, bytes)| (name.as_str(), &bytes[..])).collect();
    let (plain, (first, second)) = (tar(&members), members.split_at(members.len() / 2));
    let joined = [bzip2(&tar(second)), bzip2(&tar(first))].concat();
    [zip(&members), gzip(&zip(&members)), gzip(&plain), xz(&plain), zstd(&plain), joined, plain]
}

proptest! {
    #![proptest_config(crate::testing::seeded(20))]

    #[test]
    fn every_form_gives_the_same_files(
        files in prop::collection::btree_map("([a-c]/)?[dé ]{1,120}", prop::collection::vec(0_u8..3, 0..4000), 1..8),
    ) {
        for bytes in forms(&files) {
            prop_assert_eq!(&read_saved(&bytes).unwrap(), &files);
        }
    }
}

fn sample() -> Files {
    (0..3_u8)
        .map(|number| (format!("in/{number}"), (0..700).map(|at: u32| (at * at) as u8 ^ number).collect()))
        .collect()
}

#[test]
fn a_cut_archive_never_gives_fewer_or_other_files() {
    let files = sample();
    // Archives that are joined end to end are whole after each part, so that form is left out.
    for (_, bytes) in forms(&files).iter().enumerate().filter(|(form, _)| *form != 5) {
        for end in (0..bytes.len()).step_by(64) {
            assert!(read_saved(&bytes[..end]).map_or(true, |found| found == files), "cut at {end}");
        }
    }
}

#[test]
fn a_flipped_bit_in_a_zip_member_is_noticed() {
    let mut bytes = zip(&[("a", b"the kettle boils")]);
    bytes[36] ^= 1;
    assert!(read_saved(&bytes).is_err());
}

#[test]
fn a_server_gives_the_same_files_with_or_without_ranges() {
    for bytes in forms(&sample()) {
        let server = TestServer::start(move |request| match request.path.as_str() {
            "/ranges" => Reply::file(request, &bytes),
            _ => Reply::ok(&bytes),
        });
        for name in ["ranges", "whole"] {
            assert_eq!(read_members(&format!("{}/{name}", server.url)).unwrap(), sample());
        }
    }
}

#[test]
fn links_stay_inside_the_archive() {
    let with_link = |kind, target| {
        let mut archive = ::tar::Builder::new(Vec::new());
        let mut header = ::tar::Header::new_gnu();
        header.set_size(4);
        archive.append_data(&mut header, "./a/file", &b"text"[..]).unwrap();
        header.set_size(0);
        header.set_entry_type(kind);
        archive.append_link(&mut header, "b/link", target).unwrap();
        read_saved(&archive.into_inner().unwrap()).map(|files| files["b/link"].clone())
    };
    use ::tar::EntryType::{Link, Symlink};
    assert_eq!(with_link(Link, "./a/file").unwrap(), b"text");
    assert_eq!(with_link(Symlink, "../a/file").unwrap(), b"text");
    for (kind, target) in
        [(Symlink, "/../a/file"), (Symlink, "../../a/file"), (Symlink, "../a"), (Link, "/other")]
    {
        assert!(with_link(kind, target).unwrap_err().contains("it is a link"), "{target}");
    }
}

#[test]
fn a_name_of_any_length_is_not_read_into_memory() {
    let mut header = ::tar::Header::new_gnu();
    header.set_entry_type(::tar::EntryType::GNULongName);
    header.set_size(1 << 32);
    header.set_cksum();
    let bytes = zstd(&[header.as_bytes(), &vec![b'a'; 20 << 20][..]].concat());
    assert!(read_saved(&bytes).unwrap_err().contains("past the limit of 16 MiB"));
}

#[test]
fn a_path_enters_an_archive_at_a_part_named_like_one() {
    for (path, expected) in [
        ("https://host.zip/a.TAR.GZ/b.zip/c", Some(("https://host.zip/a.TAR.GZ", "b.zip/c"))),
        ("https://host/a.zip?download=true/b", Some(("https://host/a.zip?download=true", "b"))),
        ("s3://bucket.tar/a.gz/zip/b.zip", None),
        ("no-such-folder/*.tgz/", Some(("no-such-folder/*.tgz", ""))),
    ] {
        assert_eq!(split_at_archive(path), expected);
    }
}
