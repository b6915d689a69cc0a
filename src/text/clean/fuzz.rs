//! The fuzz target for cleaning and masking.

use std::sync::LazyLock;

use super::{CleanCounts, Cleaner, debris, fasttext_text};
use crate::fuzz_input::{Choices, texts};
use crate::recipe::CleanStep::{
    self, Backslashes, BrokenEntities, Controls, Entities, Escapes, Nfc, Nfkc, Tags,
};
use crate::recipe::{MaskKind, Select};
use crate::text::mask::MaskRule;

static ADDRESSES: LazyLock<Vec<MaskRule>> = LazyLock::new(|| {
    let mask = vec![MaskKind::Email, MaskKind::Url, MaskKind::Ip, MaskKind::Phone];
    MaskRule::all(&Select { mask, ..Select::default() }).unwrap()
});

pub(crate) fn clean(input: &[u8]) {
    let (mut choices, content) = Choices::split(input);
    let mut steps = vec![Escapes, Backslashes, BrokenEntities, Entities, Tags, Controls, Nfc, Nfkc];
    steps.retain(|_| !choices.flag());
    let (texts, mut reused) = (texts(content), Cleaner::new(&steps));
    for text in &texts {
        check_cleaning(&mut reused, &steps, text);
        for step in debris(text) {
            assert_ne!(Cleaner::new(&[step]).clean(text, &mut CleanCounts::default()), text, "{step:?}");
        }
        let mut masked = String::new();
        assert_eq!(ADDRESSES[0].apply(text, &mut masked) > 0, ADDRESSES[0].finds(text));
        assert_ne!(Some(&*masked).filter(|masked| !masked.is_empty()), Some(&**text));
    }
    let cells: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
    fasttext_text(&cells, &mut String::new(), &mut CleanCounts::default());
}

/// `reused` has these `steps`, and has perhaps cleaned other texts.
pub(super) fn check_cleaning(reused: &mut Cleaner, steps: &[CleanStep], text: &str) {
    let mut counts = CleanCounts::default();
    let cleaned = reused.clean(text, &mut counts);
    assert_eq!(cleaned, Cleaner::new(steps).clean(text, &mut CleanCounts::default()));
    let is_control = |letter: char| letter.is_control() && !"\t\n\r".contains(letter);
    assert!(!steps.contains(&Controls) || !cleaned.contains(is_control), "{text:?}");
    if steps.iter().all(|step| [BrokenEntities, Entities, Tags, Controls].contains(step)) {
        assert_eq!(cleaned == text, counts == CleanCounts::default(), "{text:?}");
    }
    let plain = text.replace(is_control, " ");
    assert_eq!(Cleaner::new(&[Controls]).clean(text, &mut counts), plain);
}
