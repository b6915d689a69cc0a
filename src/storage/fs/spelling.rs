//! How paths are written. Inputs are sorted by their paths, and manifests and columns hold them, so they are spelled
//! with `/` on every system.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

/// Whether the path starts with a scheme, as `s3://` and `https://` do. A drive's letter is none.
pub(crate) fn is_url(path: impl AsRef<Path>) -> bool {
    path.as_ref().to_string_lossy().split_once("://").is_some_and(|(scheme, _)| {
        scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+')
    })
}

/// The path or URL of `name` within `folder`. On Windows, `Path::join` would put a `\` between them.
pub(crate) fn join(folder: &Path, name: impl AsRef<Path>) -> PathBuf {
    if !is_url(folder) {
        let path = folder.join(name);
        return path.to_str().map(|text| with_slashes(text).into_owned().into()).unwrap_or(path);
    }
    let mut url = folder.as_os_str().to_owned();
    if !url.as_encoded_bytes().ends_with(b"/") {
        url.push("/");
    }
    url.push(name.as_ref());
    url.into()
}

/// The path with `/` between its parts. Except on Windows, a `\` is a character of a name, and stays.
pub(crate) fn with_slashes(path: &str) -> Cow<'_, str> {
    if cfg!(windows) && !is_url(path) {
        without_verbatim_prefix(path).replace('\\', "/").into()
    } else {
        path.into()
    }
}

/// As `Path::canonicalize`, but spelled as `path::absolute` would, so that the two can be compared.
pub(crate) fn canonical(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let real = path.as_ref().canonicalize()?;
    Ok(match real.to_str().filter(|_| cfg!(windows)) {
        Some(text) => without_verbatim_prefix(text).into_owned().into(),
        None => real,
    })
}

/// As [`canonical`], also for a path at which there is nothing yet.
pub(crate) fn canonical_or_absolute(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    canonical(&path).or_else(|_| std::path::absolute(path))
}

/// A Windows path without its `\\?\`. The standard library adds that again where a path is long.
fn without_verbatim_prefix(path: &str) -> Cow<'_, str> {
    match (path.strip_prefix(r"\\?\UNC\"), path.strip_prefix(r"\\?\")) {
        (Some(share), _) => format!(r"\\{share}").into(),
        (_, Some(drive)) if drive.get(1..3) == Some(r":\") => drive.into(),
        _ => path.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_joined_with_one_slash() {
        for folder in ["s3://bucket/set", "s3://bucket/set/"] {
            assert_eq!(join(folder.as_ref(), "_meta/a").as_os_str(), "s3://bucket/set/_meta/a");
        }
        assert!(!is_url("C://corpus"));
    }

    #[test]
    fn only_drives_and_shares_lose_their_prefix() {
        let paths = [r"\\?\C:\a", r"\\?\UNC\host\share\a", r"\\?\Volume{1}\a", r"a\b"];
        assert_eq!(paths.map(without_verbatim_prefix), [r"C:\a", r"\\host\share\a", paths[2], paths[3]]);
    }

    #[test]
    fn a_backslash_parts_only_the_local_paths_of_windows() {
        assert_eq!(with_slashes(r"a\b"), if cfg!(windows) { "a/b" } else { r"a\b" });
        assert_eq!(with_slashes(r"s3://bucket/a\b"), r"s3://bucket/a\b");
    }
}
