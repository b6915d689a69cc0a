//! Whether the ids in a column mean the same in two datasets.

use crate::dataset::manifest::ColumnRecord;
use crate::recipe::{Field, Ids};
use crate::shard::ColumnRole;
use crate::{Dataset, Result};

/// What a column's ids stand for.
#[derive(PartialEq)]
enum IdSource<'a> {
    /// A vocabulary or a subword tokenizer, by the checksum of its file.
    Tokens(&'a str),
    Hashes(u32),
    Classes(&'a [String]),
    /// Plain values. A label's `base` has been subtracted from them.
    Numbers(i64),
}

fn id_source<'a>(dataset: &'a Dataset, column: &ColumnRecord) -> IdSource<'a> {
    let (manifest, table) = (dataset.manifest(), column.ids.as_ref());
    if let Some(classes) = table.and_then(|name| manifest.classes.get(name)) {
        return IdSource::Classes(classes);
    }
    let field = manifest.recipe.fields.iter().find(|field| field.name() == column.name);
    if let Some(Field::Text(text)) = field
        && let Some(Ids::Hash(slots)) = text.ids
    {
        return IdSource::Hashes(slots);
    }
    let vocabulary = table.and_then(|name| manifest.vocabularies.get(name)).map(|record| &record.path);
    let tokenizer = || {
        Some(&manifest.tokenizers.get(field?.tokenizer().filter(|_| column.role == ColumnRole::Ids)?)?.path)
    };
    match vocabulary.or_else(tokenizer).and_then(|path| manifest.files.iter().find(|file| file.path == *path))
    {
        Some(file) => IdSource::Tokens(&file.checksum),
        None => IdSource::Numbers(field.and_then(|field| field.label()?.1.base).map_or(0, i64::from)),
    }
}

/// How the two differ, if they do. A table that only goes on past the end of the other agrees with it.
pub(super) fn difference(datasets: [&Dataset; 2], columns: [&ColumnRecord; 2]) -> Result<Option<String>> {
    let differing =
        |id: usize, one: &str, other: &str| format!("id {id} is {one:?} in one and {other:?} in the other");
    Ok(match [0, 1].map(|at| id_source(datasets[at], columns[at])) {
        [one, other] if one == other => None,
        [IdSource::Classes(one), IdSource::Classes(other)] => one
            .iter()
            .zip(other)
            .position(|(one, other)| one != other)
            .map(|id| differing(id, &one[id], &other[id])),
        [IdSource::Tokens(_), IdSource::Tokens(_)] => {
            let (one, other) =
                (datasets[0].token_table(&columns[0].name)?, datasets[1].token_table(&columns[1].name)?);
            (0..one.size().min(other.size())).find_map(|id| {
                let [one, other] = [&one, &other].map(|table| table.token(id as i32).unwrap_or_default());
                (one != other).then(|| differing(id, &one, &other))
            })
        }
        [IdSource::Hashes(one), IdSource::Hashes(other)] => {
            Some(format!("one has --hash {one} and the other {other}"))
        }
        _ => Some("their ids were given in different ways".into()),
    })
}
