//! The warnings and hints that a finished job's figures call for.

use std::collections::{BTreeMap, HashSet};

use crate::Error;
use crate::account::{RowCounts, Summary};
use crate::annotate::UNNAMED_TAG;
use crate::bucket::Lengths;
use crate::dataset::manifest::{Manifest, SourceRecord};
use crate::dataset::{FolderLayout, MISALIGNED, REJECTS};
use crate::doubts::{respelled_classes, shared_files, unmatched_vectors};
use crate::engine::Plan;
use crate::fields::AnyTokenizer;
use crate::read::is_label_name;
use crate::recipe::shell::quoted;
use crate::recipe::{Edges, Field, InputFormat, Packing, word_for};
use crate::text::mask::MaskRule;

/// `1 row`, `1200 rows`. Remarks are stored in the manifest, so their digits stay ungrouped as in earlier datasets.
fn number_of(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A few names, quoted.
pub(crate) fn some_names(names: &[String]) -> String {
    let shown: Vec<String> = names.iter().take(10).map(|name| format!("{name:?}")).collect();
    let more = if names.len() > shown.len() {
        format!(" and {} more", names.len() - shown.len())
    } else {
        String::new()
    };
    shown.join(", ") + &more
}

/// The error for a training split with no row, which names the filters that emptied it.
pub(crate) fn nothing_to_write(split: &str, summary: &Summary) -> Error {
    let RowCounts { read, skipped, rejected, .. } = summary.rows;
    let (mut causes, mut filtered) = (String::new(), 0);
    for (code, details) in &summary.dropped_details {
        for (detail, count) in details {
            filtered += count;
            causes += &format!(
                "\n  {} dropped as {}: {detail}",
                number_of(*count, "row"),
                code.filter_name().unwrap_or_default()
            );
        }
    }
    let others = if filtered < read { "; --rejects FILE says why" } else { "" };
    Error::Data(format!(
        "split {split} has no row to write: of {read} read, {skipped} were skipped and {rejected} rejected{others}{causes}"
    ))
}

pub(crate) fn add_remarks(manifest: &mut Manifest, layout: FolderLayout, found_no_label: bool) {
    let mut warnings = annotation_warnings(manifest, layout);
    let list = layout.meta(REJECTS);
    for (name, split) in manifest.splits_in_order() {
        let mut warn = |count: u64, what: &str| {
            warnings.extend((count > 0).then(|| format!("{name}: {} {what}", number_of(count, "row"))))
        };
        warn(split.rows.rejected, &format!("rejected; see {list}"));
        warn(split.overflowed, &format!("dropped for being longer than the last bucket; see {list}"));
        warn(
            split.label_conflicts,
            "repeated an earlier text with another label, and only the first was kept; see `show --dropped duplicate`",
        );
        warn(split.spilled, "had text that ran on into unnamed columns; it was kept");
        split.chat_doubts.iter().for_each(|(doubt, count)| warn(*count, doubt.warning()));
        if manifest.recipe.is_chat() && split.rows.truncated * 10 > split.rows.written {
            warn(
                split.rows.truncated,
                "truncated, so their answers never end; allow longer rows, or add --overflow skip",
            );
        }
        if let count @ 1.. = split.cleaned.special_tokens {
            warnings.push(format!(
                "{name}: cleaning removed {count} of the model's special tokens from the text; --clean none keeps them"
            ));
        }
        if split.rows.written == 0 {
            warnings.push(no_rows(name));
        }
    }
    let mut files = HashSet::new();
    for source in manifest.sources.iter().filter(|source| !files.insert((&source.split, &source.path))) {
        warnings.push(format!(
            "{}: {} is given more than once, and its rows are repeated",
            source.split, source.path
        ));
    }
    warnings.extend(files_in_two_splits(manifest.sources.iter()));
    warnings.extend(layout_warnings(manifest));
    warnings.extend(unmatched_map_keys(manifest));
    warnings.extend(unread_label(manifest).filter(|_| found_no_label));
    warnings.retain(|warning| !manifest.warnings.contains(warning));
    manifest.warnings.extend(warnings);
    for field in &manifest.recipe.fields {
        let Field::Int(label) = field else { continue };
        let least =
            manifest.splits.values().filter_map(|split| Some(split.labels.get(&label.name)?.least)).min();
        if least == Some(1) && !label.feature && label.base.unwrap_or(0) == 0 {
            manifest.hints.push("labels start at 1; --label-base 1 would make them start at 0".into());
        }
    }
}

/// The warning for appended rows of an evaluation split that old training rows have leaked.
pub(crate) fn late_leak(split: &str, count: u64, (file, row): (&str, u64)) -> String {
    format!(
        "{split}: the text of {} is in old training files, whose rows an append cannot drop; the first is {file}, row \
         {row}. Leave them out, or compile all the files again with --overwrite",
        number_of(count, "row")
    )
}

/// Leaves in the manifest of an append's rows only the splits that it read, and the warnings that are news.
pub(crate) fn keep_news(added: &mut Manifest, previous: &Manifest) {
    let fed: HashSet<&String> = added.sources.iter().map(|source| &source.split).collect();
    let mut stale: Vec<String> = added.splits.keys().map(|name| no_rows(name)).collect();
    for (name, split) in added.splits.iter().filter(|(_, split)| split.rows.written == 0) {
        let files = added.sources.iter().filter(|source| source.split == *name);
        let files: Vec<_> = files.map(|source| source.path.clone()).collect();
        let causes =
            split.dropped.iter().map(|(code, count)| format!("; {count} dropped as {}", word_for(code)));
        let (read, names, causes) =
            (number_of(split.rows.read, "record"), some_names(&files), causes.collect::<String>());
        let warning = format!("{} of the {read} in {names}{causes}", no_rows(name));
        added.warnings.extend((!files.is_empty()).then_some(warning));
    }
    added.splits.retain(|name, split| split.rows.read > 0 || fed.contains(name));
    // The map was made for the old rows too.
    stale.extend(unmatched_map_keys(added));
    // These are about the tables and the vector file, which every append inherits.
    let classes = added.classes.iter();
    let mut inherited: Vec<_> =
        classes.filter_map(|(label, names)| respelled_classes(&added.recipe, label, names)).collect();
    inherited.extend(empty_layers(added));
    inherited.push(unmatched_vectors(&added.recipe));
    inherited.extend(added.embeddings.iter().flat_map(|it| it.coverage.warnings.clone()));
    stale.extend(inherited.into_iter().filter(|warning| previous.has_warned(warning)));
    added.warnings.retain(|warning| !stale.contains(warning));

    added.warnings.extend(copied_file(&added.sources));
    let shared = files_in_two_splits(previous.sources.iter().chain(&added.sources));
    let shared = shared.into_iter().filter(|it| !previous.has_warned(it) && !added.has_warned(it));
    added.warnings.extend(Vec::from_iter(shared));
    if let (Edges::Auto(_), Some((name, split))) =
        (&added.recipe.buckets.edges, added.splits_in_order().first())
        && added.recipe.inputs.training_split() == Some(name)
        && added.recipe.text_fields().all(|text| text.max_tokens.is_none())
        && split.rows.truncated > 0
    {
        let warning = format!(
            "{name}: {} truncated to the last bucket, which was fitted to the first compile; compile all the files \
             again with --overwrite to fit the buckets anew",
            number_of(split.rows.truncated, "row")
        );
        added.warnings.push(warning);
    }
}

/// A copy that came with a later append would be skipped, so one that comes with the same is pointed out.
fn copied_file(sources: &[SourceRecord]) -> Option<String> {
    let mut firsts = BTreeMap::new();
    let mut files = sources.iter().filter(|it| !it.layout.empty && it.layout.format != InputFormat::Document);
    files.find_map(|copy| {
        let first = *firsts.entry((&copy.split, &copy.checksum)).or_insert(&copy.path);
        (*first != copy.path)
            .then(|| format!("{}: {} is a copy of {first}, so its rows are repeated", copy.split, copy.path))
    })
}

fn no_rows(split: &str) -> String {
    format!("{split}: no row was written")
}

fn files_in_two_splits<'a>(sources: impl Iterator<Item = &'a SourceRecord>) -> Vec<String> {
    let stored =
        sources.filter(|source| source.bytes > 0 && !source.layout.empty && source.limited.is_none());
    shared_files(stored.map(|source| (&*source.split, &*source.path, &source.checksum)))
}

/// Masks what the manifest quotes from the heads of files, since a header or a JSON key can hold an address too.
pub(crate) fn mask_quotations(manifest: &mut Manifest, plan: &Plan) {
    let Some(addresses) = MaskRule::of_addresses(&plan.recipe.select, &plan.masks) else { return };
    let layouts = manifest.sources.iter_mut().map(|source| &mut source.layout);
    let of_files = layouts.flat_map(|layout| layout.unused_columns.iter_mut().chain(&mut layout.warnings));
    for text in of_files.chain(&mut manifest.warnings).chain(&mut manifest.hints) {
        let mut masked = String::new();
        if addresses.apply(text, &mut masked) > 0 {
            *text = masked;
        }
    }
}

/// What the heads of the files gave cause to doubt. Files with the same doubt share a warning.
fn layout_warnings(manifest: &Manifest) -> Vec<String> {
    const MOST_SHOWN: usize = 10;
    let mut doubts = BTreeMap::<&str, Vec<usize>>::new();
    for (number, source) in manifest.sources.iter().enumerate() {
        let is_new = |doubt: &&String| !manifest.warnings.contains(&format!("{}: {doubt}", source.path));
        source
            .layout
            .warnings
            .iter()
            .filter(is_new)
            .for_each(|doubt| doubts.entry(doubt).or_default().push(number));
    }
    let mut doubts = Vec::from_iter(doubts);
    doubts.sort_by_key(|(_, files)| files[0]);
    let warning =
        |(doubt, files): &(&str, Vec<usize>)| match (&manifest.sources[files[0]].path, files.len() - 1) {
            (path, 0) => format!("{path}: {doubt}"),
            (path, more) => format!("{path} and {more} more: {doubt}"),
        };
    let rest = doubts.get(MOST_SHOWN).map(|_| {
        format!("{} more doubts about files are among the sources in the manifest", doubts.len() - MOST_SHOWN)
    });
    doubts.iter().take(MOST_SHOWN).map(warning).chain(rest).collect()
}

/// The keys of each label's `map` that are no class of any split.
fn unmatched_map_keys(manifest: &Manifest) -> Vec<String> {
    // A reused dataset's map was made for other rows, and `--limit` leaves rows unseen.
    if manifest.recipe.reuse.is_some() || manifest.sources.iter().any(|source| source.limited.is_some()) {
        return Vec::new();
    }
    let labels = manifest.recipe.fields.iter().filter_map(Field::label);
    let warnings = labels.filter_map(|(_, label)| {
        let met = manifest.splits.values().filter_map(|split| split.mapped.get(&label.name)).flatten();
        let known: HashSet<_> = met.chain(label.names.iter().flatten()).collect();
        let unmatched: Vec<_> = label.map.keys().filter(|key| !known.contains(key)).cloned().collect();
        (!unmatched.is_empty()).then(|| {
            format!(
                "{}: --label-map names {}, which no row has; spell each class as the input does, or leave it out",
                label.name,
                some_names(&unmatched)
            )
        })
    });
    warnings.collect()
}

/// Columns are chosen from the first training file, which may be the one without labels.
fn unread_label(manifest: &Manifest) -> Option<String> {
    manifest.sources.iter().find_map(|source| {
        let column = source.layout.unused_columns.iter().find(|column| is_label_name(column))?;
        Some(format!(
            "{}: {column:?} is not read, because the first file lacks it; add --label {} and leave out the files \
             or rows without one, or add --no-label",
            source.path,
            quoted(column)
        ))
    })
}

/// Call it once the embeddings are in the manifest.
pub(crate) fn warn_of_unmatched_vectors(manifest: &mut Manifest) {
    if manifest.embeddings.as_ref().is_some_and(|it| it.coverage.occurrences_found == 0) {
        manifest.warnings.push(unmatched_vectors(&manifest.recipe));
    }
}

/// What a subword model's users must know of rows with these lengths.
pub(crate) fn add_model_remarks(manifest: &mut Manifest, plan: &Plan, lengths: &Lengths) {
    let longer_than =
        |most| lengths.iter().filter(|(length, _)| *length > most).map(|(_, rows)| rows).sum::<u64>();
    let Some(name) = plan.recipe.buckets.by.as_ref().and_then(|by| plan.recipe.tokenizer_of(by)) else {
        return;
    };
    let Ok(AnyTokenizer::Subwords(pieces)) = plan.tokenizers.get(name) else { return };
    let is_unasked = plan.recipe.text_fields().all(|text| text.eos.is_none() && text.chat.is_none());
    let ends_bare =
        pieces.template(false).is_ok_and(|own| own.margins().is_some_and(|(_, after)| after == 0));
    if plan.recipe.stores_only_tokens() && is_unasked && ends_bare {
        manifest.warnings.push(
            "no token marks where a document ends; compile with --preset pretrain or --eos, or with --no-eos if that \
             is meant"
                .into(),
        );
    }
    if plan.recipe.is_chat() && plan.recipe.buckets.packing == Some(Packing::Concat) {
        let warning = "--packing concat cuts conversations, so some answers lose their questions; best-fit keeps them whole";
        manifest.warnings.push(warning.into());
    }
    // Megatron cuts its samples itself, and pads nothing.
    if plan.recipe.is_megatron() {
        return;
    }
    manifest.warnings.extend(pieces.max_length().and_then(|most| match plan.recipe.buckets.pack {
        Some(length) => (length > most && longer_than(most) > 0).then(|| {
            format!("some documents went past the {most} tokens that the model takes; --pack {most} would cut them")
        }),
        None => (longer_than(most) > 0).then(|| {
            let count = number_of(longer_than(most), "row");
            let remedy = match plan.recipe.text_fields().any(|text| text.eos == Some(true)) {
                true => format!("--pack {most}, here or in `convert`, would divide them and lose nothing"),
                false => format!("--max-tokens {most} would cut them"),
            };
            format!("{count} went past the {most} tokens that the model takes; {remedy}")
        }),
    }));
    let pad = plan.recipe.buckets.pad_id.unwrap_or(0);
    if let Some(token) = pieces.token(pad).filter(|_| pieces.pad_id().is_none()) {
        manifest.hints.push(format!(
            "the tokenizer has no padding token, so the pad id is {pad}, which is also {token:?}. The loader allows for \
             that; if you make masks yourself, make them from `length`"
        ));
    }
}

/// Says where annotations were moved or lost, and where a tag has no id of its own.
fn annotation_warnings(manifest: &Manifest, layout: FolderLayout) -> Vec<String> {
    let mut warnings = Vec::new();
    if manifest.recipe.annotations().is_none() {
        return warnings;
    }
    for (name, split) in manifest.splits_in_order() {
        if split.misaligned > 0 {
            let what = if split.misaligned == 1 { "entity or span misses" } else { "entities or spans miss" };
            let (count, list) = (split.misaligned, layout.meta(MISALIGNED));
            warnings.push(format!("{name}: {count} {what} a token boundary; see {list} and --misaligned"));
        }
        for (column, table) in [("feats", "feats_tags"), ("xpos", "xpos_tags"), ("link", "link")] {
            let Some(used) = split.vocabularies.get(table).filter(|used| used.unknown > 0) else { continue };
            let tags: Vec<String> = used.commonest_unknown.iter().map(|(tag, _)| tag.clone()).collect();
            warnings.push(format!(
                "{name}: in {column}, {} of {} tags hold a value that training lacks, which is written as <UNK>, \
                 or left out if its whole part is new: {}",
                used.unknown,
                used.ids,
                some_names(&tags[..tags.len().min(3)])
            ));
        }
    }
    warnings
}

/// Warns of classes that are spelled alike, and of main layers that the input lacks, as it does under the wrong
/// preset. Call it once the classes are in the manifest.
pub(crate) fn warn_of_classes(manifest: &mut Manifest) {
    let labels = manifest.recipe.fields.iter().filter_map(Field::label);
    let respelled = labels
        .filter_map(|(_, label)| manifest.classes.get_key_value(&label.name))
        .filter_map(|(label, names)| respelled_classes(&manifest.recipe, label, names));
    let news: Vec<_> = respelled.filter(|warning| !manifest.warnings.contains(warning)).collect();
    manifest.warnings.extend(news);
    manifest.warnings.extend(empty_layers(manifest));
}

fn empty_layers(manifest: &Manifest) -> Vec<String> {
    let mut warnings = Vec::new();
    if manifest.recipe.annotations().is_none() {
        return warnings;
    }
    // `O` has an id whether or not it is met.
    for (column, given, what) in [("ner", 1, "an entity"), ("upos", 0, "a tag"), ("deprel", 0, "a relation")]
    {
        if manifest.classes.get(column).is_some_and(|classes| classes.len() == given) {
            warnings.push(format!("no row has {what} in {column}; check --preset and --annotations"));
        }
    }
    let is_unnamed =
        |tag: &String| tag.split_once('-').is_some_and(|(_, label)| label.starts_with(UNNAMED_TAG));
    if manifest.classes.get("ner").is_some_and(|tags| tags.iter().any(is_unnamed)) {
        warnings.push(format!(
            "the entity tags are numbers without names, so 0 is read as O, and any other word as an entity of its \
             own, such as {UNNAMED_TAG}1; give the names in order, as in --tag-names O,B-PER,I-PER"
        ));
    }
    warnings
}
