//! Names the build by its sources, so that tasks of two builds with one version number never share results.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        (path, fs::read(path)?).hash(hasher);
        return Ok(());
    }
    let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // Editors keep hidden files beside the sources.
    entries.retain(|entry| entry.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    entries.sort();
    entries.iter().try_for_each(|entry| add(entry, hasher))
}

/// Windows gives a program's first thread 1 MiB of stack, where other systems give it 8.
fn ask_for_usual_stack() {
    let target = |part: &str| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    if target("OS") == "windows" {
        let flag = if target("ENV") == "msvc" { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{}", 8 << 20);
    }
}

fn main() -> io::Result<()> {
    ask_for_usual_stack();
    let mut hasher = DefaultHasher::new();
    for path in ["src", "Cargo.lock"].map(Path::new).into_iter().filter(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", path.display());
        add(path, &mut hasher)?;
    }
    // Lower-casing and the like follow the compiler's tables.
    char::UNICODE_VERSION.hash(&mut hasher);
    println!("cargo::rustc-env=SHARDWRIGHT_BUILD={:016x}", hasher.finish());
    Ok(())
}
