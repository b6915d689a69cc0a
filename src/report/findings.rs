//! What a user should know before training, each with the flag that helps.

use serde::Serialize;

use super::rejects::DropGroup;
use super::repeats::RepeatCounts;
use super::survey::{IdKind, IdUse, Label, Survey};
use super::text::{counted, grouped, share};
use crate::account::DropCode;
use crate::bucket::{Ladder, Lengths};
use crate::dataset::manifest::{Manifest, SplitRecord};
use crate::doubts::{id_like_label, needs_lowercase};
use crate::recipe::{Edges, Field, Overflow, Pad};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Level {
    Warning,
    Hint,
}

/// A fact and, after a semicolon, what to do about it.
#[derive(Serialize)]
pub(super) struct Finding {
    pub level: Level,
    pub text: String,
}

struct Findings<'a> {
    manifest: &'a Manifest,
    training: &'a str,
    /// Whether the dataset was made with the flags of `compile`, which the MindSpore script lacks.
    has_flags: bool,
    found: Vec<Finding>,
}

/// Warnings come first.
pub(super) fn findings(manifest: &Manifest, survey: &Survey) -> Vec<Finding> {
    let training = manifest.recipe.inputs.training_split().unwrap_or_default();
    let mut all = Findings {
        manifest,
        training,
        has_flags: manifest.recipe.conventions().is_tunable,
        found: Vec::new(),
    };
    manifest.warnings.iter().for_each(|text| all.add(Level::Warning, text.clone()));
    manifest.hints.iter().for_each(|text| all.add(Level::Hint, text.clone()));
    for (name, split) in manifest.splits_in_order() {
        all.truncation(name, split);
        all.unknown(name, split);
    }
    if let Some((split, lengths)) = manifest.splits.get(training).zip(survey.lengths.get(training)) {
        all.padding(split, lengths);
    }
    survey.labels.iter().for_each(|label| all.balance(label));
    survey.ids.iter().for_each(|ids| all.ids(ids));
    all.repeats(&survey.repeats);
    all.empty_rows(&survey.reasons);
    all.vectors();
    all.found.sort_by_key(|finding| finding.level);
    all.found
}

/// The percentage of positions that would be padding under these buckets.
fn padding_with(ladder: &Ladder, lengths: &Lengths) -> f64 {
    let (padding, positions) = lengths.iter().fold((0, 0), |(padding, positions), (length, rows)| {
        let width = ladder.bucket(length as usize).unwrap_or(length);
        (padding + u64::from(width - length) * rows, positions + u64::from(width) * rows)
    });
    share(padding, positions)
}

impl Findings<'_> {
    fn add(&mut self, level: Level, text: String) {
        if self.found.iter().all(|finding| finding.text != text) {
            self.found.push(Finding { level, text });
        }
    }

    fn advise(&mut self, level: Level, fact: String, remedy: &str) {
        self.add(
            level,
            if self.has_flags && !remedy.is_empty() { format!("{fact}; {remedy}") } else { fact },
        );
    }

    fn padding(&mut self, split: &SplitRecord, lengths: &Lengths) {
        let (ids, padding) = split.ids_and_padding();
        let now = share(padding, ids.saturating_add(padding));
        if now < 10.0 || self.manifest.recipe.buckets.pad == Pad::None || self.manifest.recipe.is_packed() {
            return;
        }
        let fitted = |buckets: u32| {
            let ladder = Ladder::new(&Edges::Auto(buckets), lengths);
            (padding_with(&ladder, lengths), buckets, ladder)
        };
        let better = [8, 16].map(fitted).into_iter().find(|(then, ..)| *then <= now * 0.7);
        let Some((then, buckets, ladder)) = better else { return };
        // Rows that were cut or dropped are not in the shards at their own length, so `auto` would differ.
        let whole =
            split.rows.truncated == 0 && split.overflowed == 0 && lengths.rows() == split.rows.written;
        let edges: Vec<String> = ladder.edges().iter().map(u32::to_string).collect();
        let flag = match buckets {
            _ if !self.has_flags => format!("--bucket [{}]", edges.join(",")),
            _ if !whole && !split.edges.is_empty() => format!("--buckets {}", edges.join(",")),
            8 => "--buckets auto".into(),
            _ => format!("--buckets auto:{buckets}"),
        };
        let training = self.training;
        self.add(
            Level::Hint,
            format!("{training}: {now:.0}% of positions are padding; {flag} would make it {then:.0}%"),
        );
    }

    fn truncation(&mut self, name: &str, split: &SplitRecord) {
        let (rows, recipe) = (split.rows, &self.manifest.recipe);
        let cut = share(rows.truncated, rows.written);
        if cut >= 1.0 {
            let by_bucket = !split.edges.is_empty() && recipe.buckets.overflow == Overflow::Truncate;
            let longest = split.edges.iter().max().filter(|_| by_bucket);
            let remedy = match (recipe.text_fields().filter_map(|text| text.max_tokens).min(), longest) {
                (None, Some(_)) if recipe.is_packed() => "a higher --pack would keep more",
                (Some(_), Some(_)) if recipe.is_packed() => "a higher --max-tokens or --pack would keep more",
                (Some(most), Some(edge)) if most < *edge => {
                    "a higher --max-tokens or --buckets would keep more"
                }
                (Some(_), Some(_)) => "--buckets ladder would keep more",
                (None, Some(_)) => "--buckets ladder would keep them whole",
                (Some(_), None) => "a higher --max-tokens would keep more",
                (None, None) => "",
            };
            self.advise(Level::Warning, format!("{name}: {cut:.0}% of rows are truncated"), remedy);
        }
    }

    /// Different texts can have the same ids, so what is left after a search by text is not reported.
    fn repeats(&mut self, repeats: &RepeatCounts) {
        let (select, training) = (&self.manifest.recipe.select, self.training);
        if repeats.duplicates > 0 && select.dedup.is_none() {
            let (level, labels) = match repeats.with_other_label {
                0 => (Level::Hint, String::new()),
                count => (Level::Warning, format!(", {} with another label", grouped(count))),
            };
            let fact = format!(
                "{training}: {} with the same ids as an earlier row{labels}",
                counted(repeats.duplicates, "duplicate")
            );
            self.advise(level, fact, "--dedup exact would drop those with the same text");
        }
        for (split, rows) in repeats.in_training.iter().filter(|_| !select.drop_leaks) {
            let fact = format!(
                "{split}: {} leaked, with the same ids as a row of {training}",
                counted(*rows, "row")
            );
            self.advise(
                Level::Warning,
                fact,
                &format!("--drop-leaks would drop the same texts from {training}"),
            );
        }
    }

    fn empty_rows(&mut self, reasons: &[DropGroup]) {
        let read = self.manifest.splits.values().map(|split| split.rows.read).fold(0, u64::saturating_add);
        let empty = reasons.iter().find(|reason| reason.code == DropCode::NoText);
        if let Some(empty) = empty.map(|reason| share(reason.rows, read)).filter(|empty| *empty >= 5.0) {
            let fact = format!("{empty:.0}% of rows were skipped for having no text");
            self.advise(Level::Warning, fact, "check that --text names the right columns");
        }
    }

    fn unknown(&mut self, name: &str, split: &SplitRecord) {
        for (vocabulary, used) in &split.vocabularies {
            let rate = share(used.unknown, used.ids);
            let text = self.manifest.recipe.text_fields().find(|text| text.vocabulary_name() == vocabulary);
            let has_grams = text.is_some_and(|text| text.ngrams.is_some_and(|order| order > 1));
            // Any new text has many unknown n-grams, so a high rate is normal with them.
            if rate < if has_grams { 25.0 } else { 10.0 } {
                continue;
            }
            let spec = text.and_then(|text| text.vocabulary());
            let size = self.manifest.vocabularies.get(vocabulary).map_or(0, |record| record.size);
            let remedy = match spec {
                Some(spec) if spec.max_size.is_some_and(|most| size >= u64::from(most)) => {
                    "a higher --max-vocab would keep more entries"
                }
                Some(spec) if spec.min_count > Some(1) => "a lower --min-count would keep more entries",
                Some(_) if self.manifest.recipe.reuse.is_some() => "--extend-vocab would add the new entries",
                Some(spec) if spec.vectors.is_some() && !spec.extends_from_vectors() => {
                    "--extend-from-vectors would add those that have a vector"
                }
                Some(_) if has_grams => "--ngrams 1 would leave out n-grams, which are the most often new",
                Some(_) => "--tokenizer hf:MODEL would split new words into known pieces",
                None => "",
            };
            self.advise(
                Level::Warning,
                format!("{name}: {rate:.0}% of the ids of {vocabulary} are unknown"),
                remedy,
            );
        }
    }

    fn balance(&mut self, label: &Label) {
        let (column, training) = (&label.column, self.training);
        let Some(balance) = label.splits.get(training).filter(|balance| !balance.counts.is_empty()) else {
            return;
        };
        let (ids, total, classes) =
            (label.commonest(training), label.total(training), balance.counts.len() as u64);
        let unseen: Vec<_> = ids.iter().filter(|id| label.count(training, **id) == 0).collect();
        // New classes that have names are left out, because the compile has already warned of them.
        if let Some(id) = unseen.first().filter(|_| !self.manifest.classes.contains_key(column)) {
            let (values, first) = (counted(unseen.len() as u64, "value"), label.name(**id));
            self.add(
                Level::Warning,
                format!("{column}: other splits have {values} that {training} lacks, such as {first:?}"),
            );
        }
        let field = self.manifest.recipe.fields.iter().find(|field| field.name() == column);
        if !label.single || field.and_then(Field::label).is_some_and(|(_, label)| label.feature) {
            return;
        }
        let (top, most) = (label.name(ids[0]), share(label.count(training, ids[0]), total));
        if classes == 1 {
            let fact = format!("{column}: every row of {training} is {top:?}");
            self.advise(Level::Warning, fact, "check that --label names the right column");
        } else if let Some(doubt) =
            field.filter(|_| self.has_flags).and_then(|field| id_like_label(field, total, classes))
        {
            self.add(Level::Warning, doubt);
        } else if total >= 20 && classes * 2 > total {
            let fact =
                format!("{column}: {} rows have {} different values", grouped(total), grouped(classes));
            self.advise(Level::Warning, fact, "check that --label names the right column");
        } else if most >= 80.0 {
            self.add(
                Level::Hint,
                format!("{column}: {most:.0}% of {training} is {top:?}; accuracy alone will flatter a model"),
            );
        }
        if self.manifest.has_record_ids()
            && classes > 1
            && total >= classes * 20
            && balance.runs <= classes * 2
        {
            self.add(Level::Hint, format!("{training} is sorted by {column}; shuffle it when you train"));
        }
    }

    fn ids(&mut self, ids: &IdUse) {
        let (column, load, once) =
            (&ids.column, share(ids.used, ids.possible), share(ids.used_once, ids.used));
        if ids.kind == IdKind::Hashed && load >= 10.0 {
            let flag = if self.has_flags { "--hash" } else { "--feature_size" };
            let remedy = ids.features().map_or(format!("a higher {flag} would part them"), |features| {
                let step = 10u64.pow((features.max(1) * 20).ilog10());
                let slots = (features * 20).next_multiple_of(step).min(i32::MAX as u64);
                let then = -100.0 * (-(features as f64) / slots as f64).exp_m1();
                format!("{flag} {slots} would make it about {then:.0}%")
            });
            // A feature collides if any other falls in its slot, and the chance of that is the load.
            let fact = format!("{column}: about {load:.0}% of features share their id with another");
            self.add(if load >= 50.0 { Level::Warning } else { Level::Hint }, format!("{fact}; {remedy}"));
        }
        let recipe = &self.manifest.recipe;
        let text = recipe.text_fields().find(|text| text.name == *column && recipe.reuse.is_none());
        let is_plain = text.and_then(|text| text.vocabulary()).is_some_and(|spec| spec.vectors.is_none());
        if is_plain && ids.used >= 100_000 && once >= 50.0 {
            let fact = format!("{column}: {once:.0}% of the vocabulary occurs only once");
            let left = ids.used - ids.used_once;
            let left = grouped(if left < 1000 { left } else { left.next_multiple_of(1000) });
            self.advise(Level::Hint, fact, &format!("--min-count 2 would leave about {left} entries"));
        }
    }

    fn vectors(&mut self) {
        let Some(embeddings) = &self.manifest.embeddings else { return };
        let found = share(embeddings.coverage.occurrences_found, embeddings.coverage.occurrences);
        // The compile has warned if none has.
        if embeddings.coverage.occurrences_found > 0 && found < 90.0 {
            let is_cased = needs_lowercase(&self.manifest.recipe);
            let remedy =
                if is_cased { "--lowercase would help if the vectors are in lower case" } else { "" };
            self.advise(
                Level::Warning,
                format!("only {found:.0}% of tokens have a pretrained vector"),
                remedy,
            );
        }
    }
}
