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
    // A hashed token has no text, so its id stands for it.
    if !decoded.contains_key(&field.name) {
        row.insert(field.name.clone(), list(&field.name).iter().map(Value::to_string).collect());
    }
    Some(Annotation::from_row(&row, &field.name).to_dict())
}
