//! torchtext's names for well-known vectors, and where they come from.

use std::path::{Path, PathBuf};

use crate::download::cache::{Download, Environment, cache_folder};
use crate::error::{Error, Result};
use crate::progress::Monitor;

const GLOVE: &str = "https://nlp.stanford.edu/data";
const FASTTEXT: &str = "https://dl.fbaipublicfiles.com/fasttext/vectors-wiki";
/// The author has retired the address that torchtext has, and tells here where the file is now.
const CHAR_NGRAM_NOTICE: &str = "https://github.com/pytorch/text/pull/2214";

const NAMES: [&str; 13] = [
    "charngram.100d",
    "fasttext.en.300d",
    "fasttext.simple.300d",
    "glove.42B.300d",
    "glove.840B.300d",
    "glove.twitter.27B.25d",
    "glove.twitter.27B.50d",
    "glove.twitter.27B.100d",
    "glove.twitter.27B.200d",
    "glove.6B.50d",
    "glove.6B.100d",
    "glove.6B.200d",
    "glove.6B.300d",
];

pub(super) struct Alias {
    /// None if only a mirror can serve the file.
    site: Option<&'static str>,
    file: String,
    /// The vector file within `file`, if that is an archive.
    pub member: Option<String>,
    pub char_ngrams: bool,
}

impl Alias {
    pub fn named(name: &str) -> Option<Self> {
        let (family, size) = name.rsplit_once('.')?;
        if let Some(language) = family.strip_prefix("fasttext.") {
            let plain = |byte: u8| byte.is_ascii_lowercase() || byte == b'_' || byte == b'-';
            let file = format!("wiki.{language}.vec");
            return (size == "300d" && !language.is_empty() && language.bytes().all(plain)).then_some(Self {
                site: Some(FASTTEXT),
                file,
                member: None,
                char_ngrams: false,
            });
        }
        let glove = |archive| (Some(GLOVE), format!("{archive}.zip"), format!("{name}.txt"));
        let (site, file, member) = match family {
            _ if !NAMES.contains(&name) => return None,
            "charngram" => (None, "jmt_pre-trained_embeddings.tar.gz".into(), "charNgram.txt".into()),
            "glove.6B" | "glove.twitter.27B" => glove(family),
            _ => glove(name),
        };
        Some(Self { site, file, member: Some(member), char_ngrams: family == "charngram" })
    }

    /// The cached file, downloaded first if need be. Archives stay packed.
    pub fn fetch(
        &self,
        env: Environment,
        monitor: &Monitor,
        accept: impl Fn(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = cache_folder(env)?.join("vectors").join(&self.file);
        let mirror = env("SHARDWRIGHT_VECTORS_MIRROR");
        let advice = format!("set SHARDWRIGHT_VECTORS_MIRROR, or put the file at {}", path.display());
        let Some(site) = mirror.as_deref().or(self.site) else {
            let message = format!("its author has moved it, as {CHAR_NGRAM_NOTICE} tells; {advice}");
            return if path.is_file() { Ok(path) } else { Err(Error::input(&self.file, None, message)) };
        };
        let url = format!("{}/{}", site.trim_end_matches('/'), self.file);
        let download = Download { url: &url, token: None, advice: &advice };
        if !download.save_once(&path, monitor, accept)? {
            return Err(download.absent());
        }
        Ok(path)
    }
}

/// The error for a source that is neither a file nor an alias.
pub(super) fn unknown(source: &str) -> Error {
    let aliases = NAMES.join(", ");
    let message = format!("--vectors needs a file or one of {aliases}, fasttext.LANGUAGE.300d");
    Error::input(source, None, format!("no such file; {message}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_retired_address_of_charngram_is_not_asked() {
        let cache = tempfile::tempdir().unwrap();
        let env = |name: &str| (name == "SHARDWRIGHT_CACHE").then(|| cache.path().display().to_string());
        let fetch =
            || Alias::named("charngram.100d").unwrap().fetch(&env, &Monitor::unattended(), |_| Ok(()));
        let path = cache.path().join("vectors").join("jmt_pre-trained_embeddings.tar.gz");
        let message = fetch().unwrap_err().to_string();
        assert!(message.contains("has moved it") && message.ends_with(path.to_str().unwrap()), "{message}");
        std::fs::create_dir(cache.path().join("vectors")).unwrap();
        std::fs::write(&path, "").unwrap();
        assert_eq!(fetch().unwrap(), path);
    }

    #[test]
    fn names_lead_to_their_files() {
        assert!(NAMES.iter().all(|name| {
            Alias::named(name).is_some_and(|a| a.site.is_none_or(|site| site.starts_with("https://")))
        }));
        for (name, file, member) in [
            ("glove.6B.50d", "glove.6B.zip", Some("glove.6B.50d.txt")),
            ("glove.840B.300d", "glove.840B.300d.zip", Some("glove.840B.300d.txt")),
            ("glove.twitter.27B.25d", "glove.twitter.27B.zip", Some("glove.twitter.27B.25d.txt")),
            ("fasttext.zh_yue.300d", "wiki.zh_yue.vec", None),
        ] {
            let alias = Alias::named(name).unwrap();
            assert_eq!((alias.file.as_str(), alias.member.as_deref()), (file, member));
        }
        for name in ["glove.6B.25d", "fasttext.en.100d", "fasttext..300d", "fasttext.a/b.300d", "glove"] {
            assert!(Alias::named(name).is_none(), "{name}");
        }
    }
}
