//! Arrow values as the text that a CSV or JSON copy of the file would hold.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, TimeUnit};
use std::fmt::{Display, Write};

use crate::read::block::{BlockError, Visit, check_size};
use crate::read::record::{Cells, Problem, Record, Slot};

/// Visits each row of `batch` with the cells at `paths`.
pub(super) fn records(
    batch: &RecordBatch,
    paths: &[Option<Vec<String>>],
    first_line: u64,
    max_record_bytes: usize,
    visit: Visit,
) -> Result<(), BlockError> {
    let columns: Vec<_> = paths.iter().map(|path| descend(batch, path.as_ref()?)).collect();
    let (mut text, mut cells) = (String::new(), Cells::default());
    for (row, line) in (0..batch.num_rows()).zip(first_line..) {
        text.clear();
        cells.clear();
        let filled = columns.iter().try_for_each(|column| {
            if !cells.slots.is_empty() {
                text.push('\t');
            }
            cells
                .slots
                .push(column.as_ref().map_or(Ok(Slot::Absent), |arrays| write_cell(arrays, row, &mut text))?);
            Ok(())
        });
        check_size(line, text.len(), max_record_bytes)?;
        visit(&Record::new(line, text.as_bytes(), filled.map(|()| text.as_str()), &cells))?;
    }
    Ok(())
}

/// The structs on the way to a column, and then the column.
fn descend<'b>(batch: &'b RecordBatch, path: &[String]) -> Option<Vec<&'b dyn Array>> {
    let mut arrays = vec![batch.column_by_name(path.first()?)?.as_ref()];
    for name in &path[1..] {
        let parent: &'b dyn Array = *arrays.last()?;
        arrays.push(parent.as_struct_opt()?.column_by_name(name)?.as_ref());
    }
    Some(arrays)
}

fn write_cell(arrays: &[&dyn Array], row: usize, out: &mut String) -> Result<Slot, Problem> {
    let Some(&array) = arrays.last().filter(|_| !arrays.iter().any(|&array| is_null(array, row))) else {
        return Ok(Slot::Null);
    };
    let start = out.len();
    if array.data_type().is_nested() {
        write_json(array, row, out)?;
        Ok(Slot::Json(start..out.len()))
    } else {
        write_scalar(array, row, out)?;
        Ok(Slot::Text(start..out.len()))
    }
}

/// NaN counts as null, since that is what pandas means by it.
fn is_null(array: &dyn Array, row: usize) -> bool {
    array.is_null(row)
        || match array.data_type() {
            DataType::Null => true,
            DataType::Float32 => array.as_primitive::<Float32Type>().value(row).is_nan(),
            DataType::Float64 => array.as_primitive::<Float64Type>().value(row).is_nan(),
            _ => false,
        }
}

fn show(value: impl Display, out: &mut String) {
    // Writing to a String cannot fail.
    let _ = write!(out, "{value}");
}

fn write_scalar(array: &dyn Array, row: usize, out: &mut String) -> Result<(), Problem> {
    let unsupported =
        || Problem::Bad(format!("a Parquet value of type {} cannot be read as text", array.data_type()));
    macro_rules! value {
        ($type:ty) => {
            array.as_primitive::<$type>().value(row)
        };
        ($type:ty, $method:ident) => {
            array.as_primitive::<$type>().$method(row).ok_or_else(unsupported)?
        };
    }
    match array.data_type() {
        DataType::Utf8 => out.push_str(array.as_string::<i32>().value(row)),
        DataType::Binary => out.push_str(
            simdutf8::basic::from_utf8(array.as_binary::<i32>().value(row))
                .map_err(|_| Problem::Bad("a binary Parquet value is not UTF-8".into()))?,
        ),
        DataType::Boolean => show(array.as_boolean().value(row), out),
        DataType::Int8 => show(value!(Int8Type), out),
        DataType::Int16 => show(value!(Int16Type), out),
        DataType::Int32 => show(value!(Int32Type), out),
        DataType::Int64 => show(value!(Int64Type), out),
        DataType::UInt8 => show(value!(UInt8Type), out),
        DataType::UInt16 => show(value!(UInt16Type), out),
        DataType::UInt32 => show(value!(UInt32Type), out),
        DataType::UInt64 => show(value!(UInt64Type), out),
        DataType::Float16 => show(format_args!("{:?}", value!(Float16Type).to_f32()), out),
        DataType::Float32 => show(format_args!("{:?}", value!(Float32Type)), out),
        DataType::Float64 => show(format_args!("{:?}", value!(Float64Type)), out),
        DataType::Decimal128(..) => show(array.as_primitive::<Decimal128Type>().value_as_string(row), out),
        DataType::Date32 => show(value!(Date32Type, value_as_date), out),
        DataType::Timestamp(unit, zone) => {
            let time = match unit {
                TimeUnit::Second => value!(TimestampSecondType, value_as_datetime),
                TimeUnit::Millisecond => value!(TimestampMillisecondType, value_as_datetime),
                TimeUnit::Microsecond => value!(TimestampMicrosecondType, value_as_datetime),
                TimeUnit::Nanosecond => value!(TimestampNanosecondType, value_as_datetime),
            };
            show(format_args!("{time:?}{}", if zone.is_some() { "Z" } else { "" }), out);
        }
        // A UUID, or another id of fixed size.
        DataType::FixedSizeBinary(_) => {
            array
                .as_fixed_size_binary()
                .value(row)
                .iter()
                .for_each(|byte| show(format_args!("{byte:02x}"), out));
        }
        _ => return Err(unsupported()),
    }
    Ok(())
}

fn write_json(array: &dyn Array, row: usize, out: &mut String) -> Result<(), Problem> {
    match array.data_type() {
        _ if is_null(array, row) => out.push_str("null"),
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            write_joined(['[', ']'], items.len(), out, |item, out| write_json(&items, item, out))?;
        }
        DataType::Struct(fields) => write_joined(['{', '}'], fields.len(), out, |field, out| {
            show(format_args!("{}:", serde_json::Value::from(fields[field].name().as_str())), out);
            write_json(array.as_struct().column(field), row, out)
        })?,
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            write_joined(['{', '}'], entries.len(), out, |entry, out| {
                write_quoted(entries.column(0), entry, out)?;
                out.push(':');
                write_json(entries.column(1), entry, out)
            })?;
        }
        kind if kind.is_numeric() || *kind == DataType::Boolean => write_scalar(array, row, out)?,
        _ => write_quoted(array, row, out)?,
    }
    Ok(())
}

fn write_quoted(array: &dyn Array, row: usize, out: &mut String) -> Result<(), Problem> {
    let start = out.len();
    write_scalar(array, row, out)?;
    show(serde_json::Value::from(out.split_off(start)), out);
    Ok(())
}

fn write_joined(
    [open, close]: [char; 2],
    count: usize,
    out: &mut String,
    mut write: impl FnMut(usize, &mut String) -> Result<(), Problem>,
) -> Result<(), Problem> {
    out.push(open);
    for index in 0..count {
        if index > 0 {
            out.push(',');
        }
        write(index, out)?;
    }
    out.push(close);
    Ok(())
}
