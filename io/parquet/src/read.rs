//! Reads a Parquet file as rows of strings.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use oncilla_storage::{Type, format_datetime};
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::Type as Node;
use serde_json::Value as Json;

/// Reads the rows of a file one page at a time. A null becomes an empty string, and a list, map or struct becomes JSON.
pub struct RowReader {
    /// The name of each column, and its type if it is a scalar.
    pub columns: Vec<(String, Option<Type>)>,
    /// The uncompressed size of the largest row group, which is an upper bound for any page.
    pub max_row_group_bytes: usize,
    is_nanosecond_column: Vec<bool>,
    rows: RowIter<'static>,
}

/// Converts a panic to an error, because the `parquet` crate panics on some corrupt files.
fn catch_panic<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> io::Result<T> {
    let result = catch_unwind(AssertUnwindSafe(read));
    result.map_err(|_| io::Error::other("the Parquet file is corrupt"))?.map_err(io::Error::other)
}

/// Describes the first node of a column that the library's row reader would panic on.
fn find_unsupported_type(node: &Node) -> Option<&'static str> {
    let converted_type = node.get_basic_info().converted_type();
    if node.is_primitive() {
        return (converted_type == ConvertedType::INTERVAL).then_some("the type INTERVAL");
    }
    let is_repeated = |child: &Node| child.get_basic_info().repetition() == Repetition::REPEATED;
    match (converted_type, node.get_fields()) {
        (_, []) => Some("a struct without fields"),
        (ConvertedType::LIST, [items]) if is_repeated(items) => find_unsupported_type(items),
        (ConvertedType::LIST, _) => Some("a malformed LIST"),
        (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [entries])
            if is_repeated(entries) && entries.is_group() =>
        {
            match entries.get_fields() {
                entry_fields @ ([key] | [key, _]) if key.is_primitive() => {
                    entry_fields.iter().find_map(|entry_field| find_unsupported_type(entry_field))
                }
                _ => Some("a MAP whose key is not a scalar"),
            }
        }
        (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, _) => Some("a malformed MAP"),
        (_, fields) => fields.iter().find_map(|field| find_unsupported_type(field)),
    }
}

fn is_in_nanoseconds(node: &Node) -> bool {
    matches!(node.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp(timestamp))
        if timestamp.unit == TimeUnit::NANOS)
}

fn get_scalar_type(node: &Node) -> Option<Type> {
    use ConvertedType::*;
    Some(match (node.is_primitive().then(|| node.get_physical_type())?, node.get_basic_info().converted_type()) {
        _ if is_in_nanoseconds(node) => Type::DateTime,
        (_, DATE | TIMESTAMP_MILLIS | TIMESTAMP_MICROS) | (Physical::INT96, _) => Type::DateTime,
        (_, TIME_MILLIS | TIME_MICROS) => Type::Str,
        (_, DECIMAL) => return None,
        (Physical::DOUBLE, _) => Type::Double,
        (_, UINT_64) => Type::UInt,
        (Physical::INT32 | Physical::INT64, _) => Type::Int,
        (Physical::FLOAT, _) => Type::Float,
        (Physical::BOOLEAN, _) => Type::Bool,
        (Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY, _) => Type::Str,
    })
}

fn format_field(field: Field) -> String {
    let format_time = |seconds| format_datetime(seconds).to_string();
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text,
        Field::Float(float) => float.to_string(),
        Field::Double(float) => float.to_string(),
        Field::Bytes(bytes) => bytes.data().iter().map(|byte| format!("{byte:02x}")).collect(),
        Field::Date(days) => format_time(i64::from(days) * 86_400),
        Field::TimestampMillis(ticks) => format_time(ticks.div_euclid(1000)),
        Field::TimestampMicros(ticks) => format_time(ticks.div_euclid(1_000_000)),
        Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => field_to_json(&field).to_string(),
        other => other.to_string(),
    }
}

fn field_to_json(field: &Field) -> Json {
    match field {
        Field::Null => Json::Null,
        Field::Str(text) => text.as_str().into(),
        Field::Group(row) => row.get_column_iter().map(|(name, member)| (name, field_to_json(member))).collect(),
        Field::ListInternal(list) => list.elements().iter().map(field_to_json).collect(),
        Field::MapInternal(map) => {
            map.entries().iter().map(|(key, value)| (format_field(key.clone()), field_to_json(value))).collect()
        }
        scalar => {
            let text = format_field(scalar.clone());
            text.parse().unwrap_or(Json::String(text))
        }
    }
}

impl RowReader {
    /// Reads the footer of `file`. Fails if it is corrupt or a column has an unsupported type.
    pub fn from_file(file: File) -> io::Result<Self> {
        Self::new(file)
    }

    /// Like [`Self::from_file`], for the contents of a file in memory.
    pub fn from_bytes(bytes: Vec<u8>) -> io::Result<Self> {
        Self::new(bytes::Bytes::from(bytes))
    }

    fn new(input: impl ChunkReader + 'static) -> io::Result<Self> {
        let reader = catch_panic(|| SerializedFileReader::new(input))?;
        let (nodes, row_groups) =
            (reader.metadata().file_metadata().schema().get_fields(), reader.metadata().row_groups());
        if let Some((name, cause)) = nodes.iter().find_map(|node| Some((node.name(), find_unsupported_type(node)?))) {
            return Err(io::Error::other(format!(
                "the Parquet column \"{name}\" has {cause}, which is not supported; cast it to a string or drop it"
            )));
        }
        Ok(Self {
            columns: nodes.iter().map(|node| (node.name().to_owned(), get_scalar_type(node))).collect(),
            max_row_group_bytes: row_groups
                .iter()
                .map(|row_group| row_group.total_byte_size() as usize)
                .max()
                .unwrap_or(0),
            is_nanosecond_column: nodes.iter().map(|node| is_in_nanoseconds(node)).collect(),
            rows: RowIter::from_file_into(Box::new(reader)),
        })
    }
}

impl Iterator for RowReader {
    type Item = io::Result<Vec<String>>;

    fn next(&mut self) -> Option<Self::Item> {
        let row = catch_panic(|| self.rows.next().transpose()).transpose()?;
        let format_cell = |((_, field), &is_nanoseconds): ((String, Field), &bool)| match field {
            Field::Long(ticks) if is_nanoseconds => format_field(Field::TimestampMicros(ticks.div_euclid(1000))),
            other => format_field(other),
        };
        Some(row.map(|row| row.into_columns().into_iter().zip(&self.is_nanosecond_column).map(format_cell).collect()))
    }
}
