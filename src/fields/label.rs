//! Labels and features: whole numbers, names, lists of either, and real numbers.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::class_map::{Translated, map_entry, named_classes, translate};
use super::label_cell::{
    MISSING, as_python_writes, class_number, each_label, is_missing_number, real_number, switch,
};
use super::{
    Cells, ColumnPlan, FieldScanner, FieldStage, IGNORED, LabelValue, Notes, Refusal, Setup, TablePlan,
    mismatch,
};
use crate::Result;
use crate::account::DropCode;
use crate::batch::{Column, ColumnType, Ragged};
use crate::ids::Entries;
use crate::read::{Cell, whole_number};
use crate::recipe::shell::quoted;
use crate::recipe::{LabelField, LabelKind};
use crate::text::mask::MaskRule;

#[derive(Clone)]
pub(super) struct Stage {
    kind: LabelKind,
    field: Arc<LabelField>,
    listed: Option<Arc<HashSet<String>>>,
    /// The masked addresses, which no class name may hold. Masking the names instead would merge classes in silence.
    addresses: Option<MaskRule>,
    column: ColumnPlan,
}

impl Stage {
    pub fn new(kind: LabelKind, field: &LabelField, setup: &mut Setup<'_>) -> Result<Self> {
        let named = kind == LabelKind::Class
            || kind == LabelKind::Multi && field.numbers != Some(true)
            || field.names.is_some();
        let switches = field.columns.iter().filter(|_| field.columns.len() > 1);
        let known = match (&field.classes, &field.names) {
            (Some(classes), _) => classes.clone(),
            (None, Some(names)) => named_classes(field, names),
            (None, None) => {
                let class = |column: &String| match translate(field, column.trim()) {
                    Translated::Label(name) => Some(name.to_owned()),
                    _ => None,
                };
                let mut seen = HashSet::new();
                switches.filter_map(class).filter(|name| seen.insert(name.clone())).collect()
            }
        };
        let seeds = known.iter().map(|name| name.trim().into()).collect();
        let classes = named.then(|| {
            setup.table(TablePlan {
                closed: field.classes.is_some(),
                ..TablePlan::classes(&field.name, seeds)
            })
        });
        let column_type = match kind {
            // The MindSpore script stores its label as a list of one.
            LabelKind::Int if setup.recipe.conventions().labels_as_lists => ColumnType::Int32List,
            LabelKind::Int | LabelKind::Class => ColumnType::Int32,
            LabelKind::Multi => ColumnType::Int32List,
            LabelKind::Float => ColumnType::Float32,
        };
        Ok(Self {
            kind,
            field: Arc::new(field.clone()),
            listed: field
                .classes
                .as_ref()
                .map(|names| Arc::new(names.iter().map(|name| name.trim().into()).collect())),
            addresses: MaskRule::of_addresses(&setup.recipe.select, setup.masks).cloned(),
            column: ColumnPlan { table: classes.transpose()?, ..ColumnPlan::plain(&field.name, column_type) },
        })
    }
}

impl FieldStage for Stage {
    fn columns(&self) -> Vec<ColumnPlan> {
        vec![self.column.clone()]
    }

    fn scanner(&self) -> Box<dyn FieldScanner> {
        Box::new(Scanner {
            stage: self.clone(),
            numbers: Vec::new(),
            names: Ragged::default(),
            applies: Vec::new(),
            real: 0.0,
            dropped: None,
            mapped: Vec::new(),
        })
    }
}

struct Scanner {
    stage: Stage,
    numbers: Vec<i32>,
    /// The classes that the record names, and whether each applies to it.
    names: Ragged<u8>,
    applies: Vec<bool>,
    real: f32,
    /// A class of the record that `--label-map` drops.
    dropped: Option<String>,
    /// The keys of `--label-map` that the record has.
    mapped: Vec<String>,
}

/// A label in a message, cut short.
fn shown(text: &str) -> String {
    format!("{:?}", text.chars().take(60).collect::<String>())
}

impl Scanner {
    fn add(&mut self, label: &str, applies: bool) -> Result<(), String> {
        if label.is_empty() {
            return Err(MISSING.into());
        }
        if self.stage.field.map.is_empty() && self.stage.field.names.is_none() {
            return self.add_class(label, applies);
        }
        let field = self.stage.field.clone();
        self.mapped.extend(map_entry(&field, label).map(|(key, _)| key.clone()));
        match translate(&field, label) {
            Translated::Label(class) => return self.add_class(class, applies),
            Translated::Unnamed => {
                return Err(format!("label {} has no name in --label-names", shown(label)));
            }
            // A row keeps its other classes.
            _ if self.stage.kind == LabelKind::Multi || !applies => {}
            Translated::Missing => self.numbers.push(IGNORED),
            Translated::Dropped => self.dropped = Some(shown(label)),
        }
        Ok(())
    }

    fn add_class(&mut self, label: &str, applies: bool) -> Result<(), String> {
        if self.stage.column.table.is_none() {
            return if applies { self.add_number(label) } else { Ok(()) };
        }
        let label = match &self.stage.listed {
            None if self.stage.addresses.as_ref().is_some_and(|addresses| addresses.finds(label)) => {
                return Err(
                    "a class name holds what --mask hides, and class names are stored as they are; leave \
                            the column out, or list its classes with --classes"
                        .into(),
                );
            }
            None => label,
            Some(listed) => match listed
                .get(label)
                .or_else(|| listed.get(&whole_number(label)?.to_string()))
                .or_else(|| listed.get(as_python_writes(label)?))
            {
                Some(label) => label,
                None if applies => return Err(format!("label {} is not in --classes", shown(label))),
                None => return Ok(()),
            },
        };
        self.names.push(label.as_bytes());
        self.applies.push(applies);
        Ok(())
    }

    fn add_number(&mut self, label: &str) -> Result<(), String> {
        let number = class_number(label).ok_or_else(|| {
            let advice = match self.stage.kind {
                LabelKind::Multi => "for lists of names, give --classes with --label-kind multi",
                _ => "use --label-kind class for names, multi for lists or float for real numbers",
            };
            format!("label {} is not a whole number; {advice}", shown(label))
        })?;
        let number = number.saturating_sub(self.stage.field.base.unwrap_or(0).into());
        let fits = i32::try_from(number)
            .map_err(|_| format!("label {} does not fit int32; use --label-kind class", shown(label)))?;
        if fits < 0 && self.stage.kind == LabelKind::Multi {
            return Err(format!("label {} gives a negative class id; check --label-base", shown(label)));
        }
        self.numbers.push(fits);
        Ok(())
    }

    fn read_switches(&mut self, cells: Cells<'_>) -> Result<(), String> {
        let field = self.stage.field.clone();
        field.columns.iter().enumerate().try_for_each(|(index, column)| match cells.get(index) {
            Cell::Text(text) if !text.trim().is_empty() => {
                let applies = switch(text)
                    .ok_or_else(|| format!("column {column:?} holds {}, not 0 or 1", shown(text)))?;
                self.add(column.trim(), applies)
            }
            _ => Err(format!("column {column:?} has no 0 or 1")),
        })
    }

    fn read_cell(&mut self, cell: Cell<'_>) -> Result<(), String> {
        match (self.stage.kind, cell) {
            (LabelKind::Multi, _) => each_label(cell, &mut |label, applies| self.add(label, applies)),
            (_, Cell::Absent | Cell::Null) => Err(MISSING.into()),
            (_, Cell::Text(text)) if text.trim().is_empty() => Err(MISSING.into()),
            (LabelKind::Float, Cell::Text(text) | Cell::Json(text)) => {
                self.real = real_number(text).ok_or_else(|| {
                    format!("label {} is not a finite float32; use --label-kind class for names", shown(text))
                })?;
                Ok(())
            }
            (_, Cell::Text(text)) => self.add(text.trim(), true),
            (_, Cell::Json(_)) => {
                each_label(cell, &mut |label, applies| self.add(label, applies))?;
                match self.numbers.len() + self.applies.iter().filter(|applies| **applies).count() {
                    1 => Ok(()),
                    0 if self.dropped.is_some() => Ok(()),
                    count => Err(format!("the row has {count} labels; use --label-kind multi")),
                }
            }
        }
    }

    fn is_missing(&self, cell: Cell<'_>) -> bool {
        let is_number = self.stage.kind != LabelKind::Class;
        match cell {
            Cell::Absent => true,
            Cell::Text(text) if self.stage.field.feature && is_number && is_missing_number(text) => true,
            _ => self.stage.field.feature && cell.is_blank(),
        }
    }

    /// Puts the field's name into a reason, unless it is the usual `label`, which the reasons speak of already.
    fn name_field(&self, reason: String, cell: Cell<'_>) -> String {
        let field = &self.stage.field;
        match cell {
            Cell::Text(text) | Cell::Json(text) if field.feature => {
                let (expected, other) = match self.stage.kind {
                    LabelKind::Float => ("a finite float32", "class"),
                    LabelKind::Int if real_number(text).is_some() => ("an int32", "float"),
                    LabelKind::Int => ("an int32", "class"),
                    _ => return format!("feature {:?}: {reason}", field.name),
                };
                let flag = quoted(&format!("{}:{other}", field.columns.join(",")));
                format!(
                    "feature {:?} holds {}, not {expected}; --feature {flag} would take it",
                    field.name,
                    shown(text)
                )
            }
            _ if field.name == "label" => reason,
            _ if reason == MISSING => {
                format!("{:?} is missing; a field with `feature = true` may be", field.name)
            }
            _ => format!("{:?}: {reason}", field.name),
        }
    }
}

impl FieldScanner for Scanner {
    fn read(&mut self, cells: Cells<'_>, notes: &mut Notes) -> Result<(), Refusal> {
        self.numbers.clear();
        self.names.clear();
        self.applies.clear();
        self.dropped = None;
        if (0..cells.count).all(|index| self.is_missing(cells.get(index))) {
            self.numbers.push(IGNORED);
            self.real = f32::NAN;
            return Ok(());
        }
        let outcome = if cells.count > 1 { self.read_switches(cells) } else { self.read_cell(cells.get(0)) };
        notes.mapped.extend(self.mapped.drain(..).map(|key| (self.stage.field.name.clone(), key)));
        outcome.map_err(|reason| Refusal::Reject(self.name_field(reason, cells.get(0))))?;
        match self.dropped.take().filter(|_| self.numbers.is_empty() && !self.applies.contains(&true)) {
            Some(class) => {
                Err(Refusal::Skip(DropCode::Label, format!("--label-map drops the class {class}")))
            }
            None => Ok(()),
        }
    }

    fn each_label(&self, visit: &mut dyn FnMut(LabelValue<'_>)) {
        let names = self.names.rows().zip(&self.applies).filter(|(_, applies)| **applies);
        names.for_each(|(name, _)| visit(LabelValue::Name(name)));
        self.numbers
            .iter()
            .filter(|number| **number != IGNORED)
            .for_each(|number| visit(LabelValue::Number(*number)));
        if self.stage.kind == LabelKind::Float {
            visit(LabelValue::Real(self.real));
        }
    }

    fn write(&mut self, _: Range<usize>, columns: &mut [Column], tables: &mut [Entries]) -> Result<()> {
        if let Some(entries) = self.stage.column.table.map(|table| &mut tables[table])
            && !self.applies.is_empty()
        {
            self.numbers.clear();
            for (name, applies) in self.names.rows().zip(&self.applies) {
                let entry = entries.word(name) as i32;
                self.numbers.extend(applies.then_some(entry));
            }
        }
        if self.numbers.len() > 1 {
            let mut seen = HashSet::new();
            self.numbers.retain(|number| seen.insert(*number));
        }
        match columns {
            [Column::Int32(column)] => column.push(self.numbers.first().copied().unwrap_or(IGNORED)),
            [Column::Int32List(column)] => column.push(&self.numbers),
            [Column::Float32(column)] => column.push(self.real),
            _ => return Err(mismatch()),
        }
        Ok(())
    }
}
