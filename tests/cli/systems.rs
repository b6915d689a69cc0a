//! What must hold on Linux, macOS and Windows alike.

use std::path::{MAIN_SEPARATOR_STR, Path};

use serde_json::json;

use crate::common::{Site, files};
use crate::decode::WORDS;

/// Signs of code that builds or works on some systems only.
const SYSTEM_SPECIFIC: [&str; 12] = [
    "os::unix",
    "os::windows",
    "os::fd",
    "rustix",
    "signal_hook",
    "winapi",
    "\"/dev/",
    "\"/proc/",
    "(unix)",
    "(windows)",
    "target_os",
    "target_vendor",
];

#[test]
fn only_one_folder_knows_the_system() {
    let mut found = Vec::new();
    for folder in ["src", "python/src"].map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join(name)) {
        for path in files(&folder).into_keys().filter(|path| path.extension().is_some_and(|it| it == "rs")) {
            if path.with_extension("").iter().any(|part| part == "tests") {
                continue;
            }
            let text = std::fs::read_to_string(folder.join(&path)).unwrap();
            let code = text.split("\nmod tests {").next().unwrap();
            found.extend(SYSTEM_SPECIFIC.iter().any(|sign| code.contains(sign)).then_some(path));
        }
    }
    let (inside, outside): (Vec<_>, Vec<_>) = found.iter().partition(|path| path.starts_with("storage/fs"));
    assert!(!inside.is_empty() && outside.is_empty(), "move these calls to src/storage/fs: {outside:?}");
}

/// `0` and `Z` sort after `/` and before `\`.
fn nested_site() -> Site {
    let site = Site::new();
    for name in ["a/x", "a0", "aZ"] {
        site.write(&format!("corpus/lang=en/{name}.csv"), format!("text\n{name}\n"));
    }
    site
}

#[test]
fn inputs_are_sorted_and_named_with_slashes() {
    let site = nested_site();
    let paths = json!(["corpus/lang=en/a/x.csv", "corpus/lang=en/a0.csv", "corpus/lang=en/aZ.csv"]);
    let flags = format!("--text text --keep _file --keep lang {WORDS}");
    for input in ["corpus", "corpus/lang=en", "corpus/*/a*"] {
        let compile = |input: &str| site.compile(&format!("{input} {flags}"));
        let native = compile(&input.replace('/', MAIN_SEPARATOR_STR));
        assert_eq!(native.column("train", "_file"), paths);
        assert_eq!(native.column("train", "lang"), json!(["en", "en", "en"]));
        assert_eq!(native.column("train", "input_ids"), json!([[2], [3], [4]]));
        assert_eq!(native.files(), compile(input).files());
    }
}

#[test]
fn an_absolute_path_with_an_equals_sign_names_no_split() {
    let site = nested_site();
    let folder = site.path("corpus").join("lang=en");
    let compile = |input: &Path| site.command("compile --text text --out out").arg(input).output().unwrap();
    crate::common::Run::from(compile(&folder.join("missing.csv"))).fails(1, &["missing.csv"]);
    assert!(compile(&folder).status.success());
    assert_eq!(site.open("out").rows("train").len(), 3);
}

#[test]
fn verify_knows_every_nested_file_and_minds_no_note_of_the_finder() {
    let site = nested_site();
    site.compile("corpus --text text");
    site.write("out0/data/split=train/.DS_Store", "");
    site.run("verify out0").succeeds();
    site.write("out0/data/split=train/other", "");
    site.run("verify out0").fails(1, &["other: a stray file"]);
}

#[test]
fn vocabularies_whose_names_differ_in_case_never_share_a_file() {
    let site = Site::with("a.csv", "q,a\none,two three\n");
    let field = |name: &str, column: &str| {
        format!(
            "[[fields]]\nname = '{column}'\nkind = 'text'\ncolumns = ['{column}']\nids.vocab.name = '{name}'\n"
        )
    };
    site.write("recipe.toml", format!("version = 1\n{}{}", field("Words", "q"), field("words", "a")));
    let job = "a.csv --header --recipe recipe.toml";
    if site.path("A.CSV").exists() {
        site.refuses(job, 2, &["would share a file"]);
    } else {
        site.compile(job);
        site.run("verify out0").succeeds();
    }
}
