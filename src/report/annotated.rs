//! What an annotated dataset adds to a decoded row: composite tags as text, and spaCy's `Example.to_dict`.

use serde_json::{Map, Value};

use crate::Annotation;
use crate::dataset::manifest::Manifest;
use crate::recipe::Pad;

/// Spells the row's composite tags into `decoded`, and returns its `doc_annotation` and `token_annotation`.
pub(super) fn example(
    manifest: &Manifest,
    bucket: u32,
    stored: &Map<String, Value>,
    decoded: &mut Map<String, Value>,
) -> Option<Value> {
    let field = manifest.recipe.text_fields().find(|field| field.annotations.is_some())?;
    let list = |name: &str| stored.get(name).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let length = list(&field.name).len();
    let buckets = &manifest.recipe.buckets;
    let is_shifted = buckets.pad == Pad::Left && buckets.by.as_ref() == Some(&field.name);
    let shift = if is_shifted { (bucket as usize).saturating_sub(length) } else { 0 };
    for (name, composite) in &manifest.composites {
        let ids: Vec<i32> = list(name).iter().filter_map(|id| id.as_i64()?.try_into().ok()).collect();
        let tags = ids.chunks(composite.parts.len().max(1));
        decoded.insert(name.clone(), tags.map(|ids| composite.spell(ids)).collect());
    }
    let mut row = stored.clone();
    row.extend(decoded.clone());
    let heads = list("head").iter().map(|head| head.as_u64()?.checked_sub(shift as u64));
    row.insert("head".into(), heads.collect());
    // Characters keep the spelling of a word that is unknown, lower-cased or hashed.
    let mut letters =
        decoded.get("chars").and_then(Value::as_array).into_iter().flatten().flat_map(Value::as_str);
    let word = |(at, id): (usize, &Value)| {
        let count = list("chars_lengths").get(at).and_then(Value::as_u64).unwrap_or(0);
        let spelled: String = letters.by_ref().take(count as usize).collect();
        let named = decoded.get(&field.name).and_then(|names| names[at].as_str());
        if spelled.is_empty() { named.map_or_else(|| id.to_string(), str::to_owned) } else { spelled }
    };
    row.insert(field.name.clone(), list(&field.name).iter().enumerate().map(word).collect());
    Some(Annotation::from_row(&row, &field.name).to_dict())
}
