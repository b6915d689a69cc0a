//! What `--label-map` and `--label-names` make of a label.

use std::collections::HashSet;

use super::label_cell::class_number;
use crate::read::whole_number;
use crate::recipe::{LabelField, LabelKind, are_class_names};

/// Among named numbers, this one means that a row has no label, as in Hugging Face's test splits.
const UNLABELLED: i128 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Translated<'a> {
    Label(&'a str),
    /// The map drops its class.
    Dropped,
    Missing,
    /// A number past the names.
    Unnamed,
}

/// The entry of the map for a label, which may spell a whole number in another way.
pub(super) fn map_entry<'a>(field: &'a LabelField, label: &str) -> Option<(&'a String, &'a String)> {
    if field.map.is_empty() {
        return None;
    }
    field.map.get_key_value(label).or_else(|| field.map.get_key_value(&whole_number(label)?.to_string()))
}

/// For a field without names of its own, in a file whose metadata has the `stored` ones: what each number is read
/// as, and whether -1 is a missing label. A number stays one where the field's settings speak of it as one.
pub(crate) fn stored_classes(
    kind: Option<LabelKind>,
    field: &LabelField,
    stored: &[String],
) -> (Vec<String>, bool) {
    let mentioned: HashSet<_> = field.map.keys().chain(field.classes.iter().flatten()).collect();
    let is_mentioned = |class: &String| mentioned.contains(class);
    let takes_names =
        kind == Some(LabelKind::Class) || kind == Some(LabelKind::Multi) && field.numbers != Some(true);
    let class = |(number, name): (usize, &String)| {
        Some(number.to_string())
            .filter(|it| is_mentioned(it) && !is_mentioned(name))
            .unwrap_or_else(|| name.clone())
    };
    let names = if takes_names && are_class_names(stored) {
        stored.iter().enumerate().map(class).collect()
    } else {
        Vec::new()
    };
    (names, !is_mentioned(&UNLABELLED.to_string()))
}

/// What a label becomes. The map may give a named class by its number or by its name. It is applied once, so
/// `a=b,b=a` swaps two classes.
pub(crate) fn translate<'a>(field: &'a LabelField, label: &'a str) -> Translated<'a> {
    let direct = map_entry(field, label).map(|(_, new)| new.as_str());
    let mut label = direct.unwrap_or(label);
    if let Some(names) = &field.names
        && let Some(number) = class_number(label)
    {
        let place = usize::try_from(number.saturating_sub(field.base.unwrap_or(0).into()));
        match place.ok().and_then(|place| names.get(place)) {
            Some(name) => label = field.map.get(name).filter(|_| direct.is_none()).unwrap_or(name),
            None if number == UNLABELLED => return Translated::Missing,
            None => return Translated::Unnamed,
        }
    }
    if label.is_empty() { Translated::Dropped } else { Translated::Label(label) }
}

/// The classes that named numbers become, in id order. A name keeps its place, and a new one takes the old one's.
pub(super) fn named_classes(field: &LabelField, names: &[String]) -> Vec<String> {
    let outcome = |place: usize| {
        let number = (place as i128 + i128::from(field.base.unwrap_or(0))).to_string();
        if let Translated::Label(name) = translate(field, &number) { Some(name.to_owned()) } else { None }
    };
    let outcomes: Vec<_> = (0..names.len()).map(outcome).collect();
    let (remaining, old): (HashSet<_>, HashSet<_>) =
        (outcomes.iter().flatten().collect(), names.iter().collect());
    let classes = names.iter().zip(&outcomes).filter_map(|(name, outcome)| {
        if remaining.contains(name) { Some(name) } else { outcome.as_ref().filter(|new| !old.contains(new)) }
    });
    let mut seen = HashSet::new();
    classes.filter(|name| seen.insert(*name)).cloned().collect()
}
