//! Entities and spans that `max_length` truncates. Their tags become missing, as they do in a compile.

use std::ops::Range;

use crate::fields::IGNORED;

/// Says that an array's values describe runs of tokens.
#[derive(Clone)]
pub(super) enum TokenRuns {
    /// Entity tags. For each class, whether it continues an entity.
    Tags { continues: Vec<bool> },
    /// A value for each span, whose end is in this column.
    Spans { ends: usize },
}

impl TokenRuns {
    pub fn tags(classes: &[String]) -> Self {
        Self::Tags { continues: classes.iter().map(|tag| tag.starts_with(['I', 'L'])).collect() }
    }
}

/// Which of the first `kept` tags belong to an entity that goes on past them.
/// A word's later pieces may have no tag.
pub(super) fn cut_entity(tags: &[i32], kept: usize, continues: &[bool]) -> Range<usize> {
    let is_inside = |tag: &i32| usize::try_from(*tag).is_ok_and(|tag| continues.get(tag) == Some(&true));
    let (before, after) = tags.split_at(kept);
    if !after.iter().find(|tag| **tag != IGNORED).is_some_and(is_inside) {
        return kept..kept;
    }
    before.iter().rposition(|tag| *tag != IGNORED && !is_inside(tag)).unwrap_or(0)..kept
}
