//! A dataset's figures and findings, as tables or JSON.

use std::path::Path;

use serde::Serialize;

use super::appends::append_rows;
use super::findings::{Finding, findings};
use super::sources::source_rows;
use super::summary::summary;
use super::survey::{CLASSES_SHOWN, IdKind, IdUse, Label, Survey};
use super::text::{counted, grouped, left_table, one_line, percent, pretty_json, size, table, token};
use crate::bucket::Lengths;
use crate::dataset::manifest::{Manifest, SplitRecord};
use crate::recipe::word_for;
use crate::shard::describe_mindrecord;
use crate::{Dataset, Result};

const UNKNOWN_SHOWN: usize = 8;

pub(crate) struct Inspection<'a> {
    pub(super) dataset: &'a Dataset,
    pub(super) survey: Survey,
    pub(super) findings: Vec<Finding>,
}

impl<'a> Inspection<'a> {
    /// Reads every shard, unless it is to be `quick`.
    pub fn new(dataset: &'a Dataset, quick: bool) -> Result<Self> {
        let survey = if quick { Survey::default() } else { Survey::take(dataset)? };
        Ok(Self { findings: findings(dataset.manifest(), &survey), dataset, survey })
    }

    /// The manifest, with two more keys.
    pub fn json(&self) -> Result<String> {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            manifest: &'a Manifest,
            findings: &'a [Finding],
            survey: &'a Survey,
        }
        pretty_json(&Whole {
            manifest: self.dataset.manifest(),
            findings: &self.findings,
            survey: &self.survey,
        })
    }

    pub fn text(&self) -> String {
        let splits = self.dataset.splits();
        let mut parts = vec![summary(self.dataset), self.id_lines(), table(&self.length_rows())];
        parts.push(table(&source_rows(&self.survey.sources)));
        parts.extend(self.survey.labels.iter().map(|label| table(&label_rows(label, &splits))));
        parts.push(table(&append_rows(self.dataset.manifest())));
        parts.extend([left_table(&self.reason_rows()), table(&self.size_rows())]);
        let findings =
            self.findings.iter().map(|it| format!("{}: {}\n", word_for(it.level), one_line(&it.text)));
        parts.push(findings.collect());
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    fn id_lines(&self) -> String {
        let mut lines: Vec<String> =
            self.survey.ids.iter().map(|ids| format!("{}: {}", ids.column, id_use(ids))).collect();
        for (name, split) in self.dataset.manifest().splits_in_order() {
            for (vocabulary, used) in
                split.vocabularies.iter().filter(|(_, it)| !it.commonest_unknown.is_empty())
            {
                let words = used.commonest_unknown.iter().take(UNKNOWN_SHOWN);
                let words: Vec<_> =
                    words.map(|(word, count)| format!("{} ({})", token(word), grouped(*count))).collect();
                lines.push(format!("unknown to {vocabulary} in {name}: {}", words.join(", ")));
            }
        }
        lines.iter().map(|line| one_line(line) + "\n").collect()
    }

    pub(super) fn length_rows(&self) -> Vec<Vec<String>> {
        let rows = self.dataset.splits().into_iter().filter_map(|split| {
            let lengths = self.survey.lengths.get(split).filter(|lengths| lengths.rows() > 0)?;
            let figures = [0.0, 0.5, 0.9, 0.99, 1.0].map(|share| grouped(quantile(lengths, share).into()));
            Some([split.to_owned()].into_iter().chain(figures).collect())
        });
        headed(&["ids in a row", "least", "median", "90%", "99%", "most"], rows)
    }

    fn reason_rows(&self) -> Vec<Vec<String>> {
        let rows = self.survey.reasons.iter().map(|reason| {
            let (first, rows) = (&reason.first, grouped(reason.rows));
            let place = format!("{}, line {}", first.file, first.line);
            vec![format!("{rows} {}", word_for(first.outcome)), place, first.reason.clone()]
        });
        headed(&["not written", "first at", "reason"], rows)
    }

    pub(super) fn size_rows(&self) -> Vec<Vec<String>> {
        let manifest = self.dataset.manifest();
        let splits = self.dataset.splits().into_iter().map(|split| {
            let shards = manifest.shards.iter().filter(|shard| shard.split == split);
            let files = shards.clone().flat_map(|shard| shard.files());
            let bytes = files.map(|file| file.bytes).fold(0, u64::saturating_add);
            vec![format!("{split}, {}", counted(shards.count() as u64, "shard")), size(bytes)]
        });
        let files = manifest.files.iter().filter(|file| file.bytes > 0);
        headed(&["files", "size"], splits.chain(files.map(|file| vec![file.path.clone(), size(file.bytes)])))
    }
}

impl SplitRecord {
    /// The ids in its rows, and the positions that pad them.
    pub(super) fn ids_and_padding(&self) -> (u64, u64) {
        self.buckets.iter().fold((0, 0), |(ids, padding), bucket| {
            (ids.saturating_add(bucket.ids), padding.saturating_add(bucket.padding))
        })
    }
}

impl Lengths {
    pub(super) fn rows(&self) -> u64 {
        self.iter().map(|(_, rows)| rows).sum()
    }
}

/// A quantile: the shortest length that at least this share of the rows fit in.
pub(super) fn quantile(lengths: &Lengths, share: f64) -> u32 {
    let (needed, mut rows) = ((lengths.rows() as f64 * share).ceil() as u64, 0);
    let reached = lengths.iter().find(|(_, more)| {
        rows += more;
        rows >= needed
    });
    reached.map_or(0, |(length, _)| length)
}

pub(super) fn id_use(ids: &IdUse) -> String {
    let (used, possible, load) = (grouped(ids.used), grouped(ids.possible), percent(ids.used, ids.possible));
    let once = percent(ids.used_once, ids.used);
    let features = ids.features().map(|count| format!(", for about {} distinct features", grouped(count)));
    match ids.kind {
        IdKind::Hashed => {
            format!("training fills {used} of {possible} slots ({load}){}", features.unwrap_or_default())
        }
        _ => format!("training uses {used} of {possible} ids, {once} of them only once"),
    }
}

/// A table, or nothing if it has no rows.
pub(super) fn headed(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    let mut rows = rows.peekable();
    let heading = rows.peek().map(|_| heading.iter().map(|&cell| cell.to_owned()).collect());
    heading.into_iter().chain(rows).collect()
}

/// The range of a label that is a real number, split by split.
pub(super) fn spread_rows(label: &Label, splits: &[&str]) -> Vec<Vec<String>> {
    let rows = splits.iter().filter_map(|split| {
        let spread = label.splits.get(*split)?.spread?;
        Some(vec![
            (*split).into(),
            spread.least.to_string(),
            format!("{:.4}", spread.mean),
            spread.greatest.to_string(),
        ])
    });
    headed(&[&label.column, "least", "mean", "greatest"], rows)
}

fn label_rows(label: &Label, splits: &[&str]) -> Vec<Vec<String>> {
    let ids = label.ranked(splits.first().unwrap_or(&""));
    if ids.is_empty() {
        return spread_rows(label, splits);
    }
    let row = |name: String, count: &dyn Fn(&str) -> u64| {
        let cells = splits
            .iter()
            .flat_map(|split| [grouped(count(split)), percent(count(split), label.whole(split))]);
        [name].into_iter().chain(cells).collect()
    };
    let (shown, rest) = ids.split_at(ids.len().min(CLASSES_SHOWN));
    let heading = splits.iter().flat_map(|split| [(*split).to_owned(), "share".into()]);
    let mut rows = vec![[label.column.clone()].into_iter().chain(heading).collect()];
    rows.extend(shown.iter().map(|id| row(label.name(*id), &|split| label.count(split, *id))));
    if !rest.is_empty() {
        let others =
            |split: &str| label.total(split) - shown.iter().map(|id| label.count(split, *id)).sum::<u64>();
        let mut more: Vec<String> = row(format!("{} more", grouped(rest.len() as u64)), &others);
        if label.of_rows && !label.single {
            // A row may have several values of this label.
            more.iter_mut().skip(2).step_by(2).for_each(String::clear);
        }
        rows.push(more);
    }
    rows
}

/// What the header of one MindRecord file says, whoever wrote it.
pub(crate) fn inspect_mindrecord(path: &Path, json: bool) -> Result<String> {
    let file = describe_mindrecord(path)?;
    if json {
        return pretty_json(&file);
    }
    let (rows, pages) = (counted(file.rows, "row"), counted(file.pages as u64, "page"));
    let heading = format!("{}: MindRecord {}, {rows} in {pages}", path.display(), file.version);
    let columns = file.columns.iter().map(|column| {
        let shape = column.field.shape.as_ref().map(|shape| format!("{shape:?}")).unwrap_or_default();
        let indexed = if file.index_fields.contains(&column.name) { "yes" } else { "" };
        vec![column.name.clone(), column.field.element.clone(), shape, indexed.into()]
    });
    let columns = left_table(&headed(&["column", "type", "shape", "indexed"], columns));
    Ok(format!("{}\n\n{columns}", one_line(&heading)))
}
