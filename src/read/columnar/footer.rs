//! The footer of a Parquet input, with the types in which its columns are quickest to decode.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Repetition};
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::batches::RangeCursor;

pub(super) fn read_footer(file: &RangeCursor) -> Result<ArrowReaderMetadata> {
    let footer = Arc::new(with_strings_as_bytes(ParquetMetaDataReader::new().parse_and_finish(file)?)?);
    let stored = ArrowReaderMetadata::try_new(
        footer.clone(),
        ArrowReaderOptions::new().with_skip_arrow_metadata(true),
    )?;
    let schema = Schema::new(stored.schema().fields().iter().map(with_views).collect::<Vec<_>>());
    ArrowReaderMetadata::try_new(footer, ArrowReaderOptions::new().with_schema(schema.into()))
}

/// Keeps the decoder from checking that plain string columns are UTF-8. Whoever parses a row checks its cells, which
/// is not serial, and rejects only the row at fault.
fn with_strings_as_bytes(footer: ParquetMetaData) -> Result<ParquetMetaData> {
    let as_bytes = |column: &TypePtr| {
        let about = column.get_basic_info();
        let is_list = about.has_repetition() && about.repetition() == Repetition::REPEATED;
        if !column.is_primitive() || is_list || about.converted_type() != ConvertedType::UTF8 {
            return Ok(column.clone());
        }
        let bytes = Type::primitive_type_builder(column.name(), column.get_physical_type());
        bytes.with_repetition(about.repetition()).build().map(Arc::new)
    };
    let file = footer.file_metadata();
    let columns = file.schema().get_fields().iter().map(as_bytes).collect::<Result<_>>()?;
    let schema = Type::group_type_builder(file.schema().name()).with_fields(columns).build()?;
    let (writer, entries) = (file.created_by().map(String::from), file.key_value_metadata().cloned());
    let schema = Arc::new(SchemaDescriptor::new(schema.into()));
    let file = FileMetaData::new(file.version(), file.num_rows(), writer, entries, schema, None);
    Ok(ParquetMetaData::new(file, footer.into_builder().take_row_groups()))
}

/// Asks for strings as views into their pages. Otherwise a batch would hold a copy of a dictionary's text for each
/// row that has it.
fn with_views(field: &FieldRef) -> FieldRef {
    let viewed = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        DataType::List(item) => DataType::List(with_views(item)),
        DataType::Map(entries, sorted) => DataType::Map(with_views(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        _ => return field.clone(),
    };
    field.as_ref().clone().with_data_type(viewed).into()
}
