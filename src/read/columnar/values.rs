//! Arrow values as the text that a CSV or JSON copy of the file would hold.

use std::fmt::{Display, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array};
use arrow_schema::{DataType, Field, TimeUnit};
use serde_json::value::RawValue;

use crate::read::record::{CellPlace, Problem};

/// What becomes of the fields of a struct that are null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NullFields {
    Written,
    /// A struct has the fields of all rows, and one tool's arguments must not show in the calls of another.
    Omitted,
}

/// Appends the value of the last of `arrays`. The others are the structs around it, any of which may be null.
pub(super) fn write_cell(
    arrays: &[&dyn Array],
    row: usize,
    nulls: NullFields,
    out: &mut String,
) -> Result<CellPlace, Problem> {
    let Some(&array) = arrays.last().filter(|_| !arrays.iter().any(|&array| is_null(array, row))) else {
        return Ok(CellPlace::Null);
    };
    let ((array, row), start) = (decoded(array, row), out.len());
    if array.data_type().is_nested() {
        write_json(array, row, nulls, out)?;
        Ok(CellPlace::Json(start..out.len()))
    } else {
        write_scalar(array, row, out)?;
        Ok(CellPlace::Text(start..out.len()))
    }
}

/// Where a row's value is: in the array itself or, if that holds keys, in its dictionary.
fn decoded(array: &dyn Array, row: usize) -> (&dyn Array, usize) {
    downcast_dictionary_array!(
        array => array.key(row).map_or((array, row), |key| (array.values().as_ref(), key)),
        _ => (array, row)
    )
}

/// NaN counts as null, since that is what pandas means by it.
fn is_null(array: &dyn Array, row: usize) -> bool {
    let (array, row) = decoded(array, row);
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

fn as_text(bytes: &[u8]) -> Result<&str, Problem> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| Problem::Bad("a value is not UTF-8".into()))
}

fn write_scalar(array: &dyn Array, row: usize, out: &mut String) -> Result<(), Problem> {
    let (array, row) = decoded(array, row);
    let unsupported =
        || Problem::Bad(format!("a value of type {} cannot be read as text", array.data_type()));
    macro_rules! value {
        ($type:ty) => {
            array.as_primitive::<$type>().value(row)
        };
        ($type:ty, $method:ident) => {
            array.as_primitive::<$type>().$method(row).ok_or_else(unsupported)?
        };
    }
    match array.data_type() {
        // Strings are checked too, since nothing has checked those of a frame.
        DataType::Utf8 => out.push_str(as_text(array.as_string::<i32>().value(row).as_bytes())?),
        DataType::LargeUtf8 => out.push_str(as_text(array.as_string::<i64>().value(row).as_bytes())?),
        DataType::Utf8View => out.push_str(as_text(array.as_string_view().value(row).as_bytes())?),
        DataType::Binary => out.push_str(as_text(array.as_binary::<i32>().value(row))?),
        DataType::LargeBinary => out.push_str(as_text(array.as_binary::<i64>().value(row))?),
        DataType::BinaryView => out.push_str(as_text(array.as_binary_view().value(row))?),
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
        DataType::Date64 => show(value!(Date64Type, value_as_date), out),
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

/// Like `write_json`, but text of Arrow's JSON type stands for itself.
fn write_field(
    field: &Field,
    array: &dyn Array,
    row: usize,
    nulls: NullFields,
    out: &mut String,
) -> Result<(), Problem> {
    if nulls == NullFields::Written
        || field.extension_type_name() != Some("arrow.json")
        || is_null(array, row)
    {
        return write_json(array, row, nulls, out);
    }
    let start = out.len();
    write_scalar(array, row, out)?;
    let parsed = serde_json::from_str::<&RawValue>(&out[start..]);
    parsed.map(drop).map_err(|error| Problem::Bad(format!("a value of the JSON type is not JSON: {error}")))
}

fn write_json(array: &dyn Array, row: usize, nulls: NullFields, out: &mut String) -> Result<(), Problem> {
    let (array, row) = decoded(array, row);
    let mut write_list = |field: &Field, items: &dyn Array| {
        write_joined(['[', ']'], items.len(), out, |item, out| write_field(field, items, item, nulls, out))
    };
    match array.data_type() {
        _ if is_null(array, row) => out.push_str("null"),
        DataType::List(field) => write_list(field, &array.as_list::<i32>().value(row))?,
        DataType::LargeList(field) => write_list(field, &array.as_list::<i64>().value(row))?,
        DataType::FixedSizeList(field, _) => write_list(field, &array.as_fixed_size_list().value(row))?,
        DataType::Struct(fields) => {
            let all = fields.iter().zip(array.as_struct().columns());
            let kept: Vec<_> =
                all.filter(|(_, column)| nulls == NullFields::Written || !is_null(column, row)).collect();
            write_joined(['{', '}'], kept.len(), out, |at, out| {
                let (field, column) = kept[at];
                show(format_args!("{}:", serde_json::Value::from(field.name().as_str())), out);
                write_field(field, column, row, nulls, out)
            })?;
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            write_joined(['{', '}'], entries.len(), out, |entry, out| {
                write_quoted(entries.column(0), entry, out)?;
                out.push(':');
                write_json(entries.column(1), entry, nulls, out)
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
