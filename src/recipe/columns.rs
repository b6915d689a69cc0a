//! The names of columns that no field writes, and a free name for a kept column.

use super::{Field, KeepField, Recipe};

pub(crate) const LENGTH: &str = "length";
pub(crate) const SOURCE: &str = "source";
pub(crate) const ROW: &str = "row";
pub(crate) const PART: &str = "part";
/// Readers add the first two from the folder names, and the loader the third.
pub(crate) const ADDED_ON_READING: [&str; 3] = ["split", "bucket", "valid"];

impl Recipe {
    /// Adds a field for each of these source columns. A name that is taken gets `_text` until it is free.
    pub(super) fn keep(&mut self, columns: &[String]) {
        for column in columns {
            let is_position = column.bytes().all(|byte| byte.is_ascii_digit());
            let mut name = if is_position { format!("column_{column}") } else { column.trim().to_owned() };
            loop {
                let field = Field::Keep(KeepField { name: name.clone(), columns: vec![column.clone()] });
                if self.fields.contains(&field) {
                    break;
                }
                // A made-up name gives way to a column that is really called so, in whichever order they come.
                let is_made_up = name != column.trim();
                // Some readers ignore case.
                let is_taken = [LENGTH, SOURCE, ROW, PART]
                    .into_iter()
                    .chain(ADDED_ON_READING)
                    .chain(self.fields.iter().map(Field::name))
                    .chain(columns.iter().map(|other| other.trim()).filter(|_| is_made_up))
                    .any(|other| other.to_lowercase() == name.to_lowercase());
                if !is_taken {
                    self.fields.push(field);
                    break;
                }
                name.push_str("_text");
            }
        }
    }
}
