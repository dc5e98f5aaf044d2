//! Writes typed columns as a Parquet file.

use std::io::{self, Write};
use std::sync::Arc;

use oncilla_storage::{Column, Type};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type as Node;

/// Writes a file one row group at a time, compressed with Snappy.
pub struct Writer<W: Write + Send> {
    file: SerializedFileWriter<W>,
    types: Vec<Type>,
}

fn create_schema_node(name: &str, ty: &Type) -> Result<Arc<Node>> {
    let (physical_type, logical_type) = match ty {
        Type::Int => (Physical::INT64, None),
        Type::UInt => (Physical::INT64, Some(LogicalType::integer(64, false))),
        Type::DateTime => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MILLIS))),
        Type::Float => (Physical::FLOAT, None),
        Type::Double => (Physical::DOUBLE, None),
        Type::Bool => (Physical::BOOLEAN, None),
        _ => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let builder = Node::primitive_type_builder(name, physical_type).with_repetition(Repetition::REQUIRED);
    builder.with_logical_type(logical_type).build().map(Arc::new)
}

fn write_column(writer: &mut SerializedColumnWriter<'_>, ty: &Type, column: &Column) -> Result<usize> {
    fn write_values<T: DataType>(
        writer: &mut SerializedColumnWriter<'_>,
        values: impl Iterator<Item = T::T>,
    ) -> Result<usize> {
        writer.typed::<T>().write_batch(&values.collect::<Vec<_>>(), None, None)
    }
    let values = column.iter();
    match ty {
        Type::Int => write_values::<Int64Type>(writer, values.map(|value| value.to())),
        Type::UInt => write_values::<Int64Type>(writer, values.map(|value| value.to::<u64>().cast_signed())),
        Type::DateTime => write_values::<Int64Type>(writer, values.map(|value| value.to::<i64>().saturating_mul(1000))),
        Type::Float => write_values::<FloatType>(writer, values.map(|value| value.to())),
        Type::Double => write_values::<DoubleType>(writer, values.map(|value| value.to())),
        Type::Bool => write_values::<BoolType>(writer, values.map(|value| value.to())),
        _ => write_values::<ByteArrayType>(writer, values.map(|value| ByteArray::from(value.as_str()))),
    }
}

impl<W: Write + Send> Writer<W> {
    /// Creates a writer for `columns`. The values of a non-scalar column must be passed as strings.
    pub fn new(output: W, columns: &[(String, Type)]) -> io::Result<Self> {
        let nodes = columns.iter().map(|(name, ty)| create_schema_node(name, ty)).collect::<Result<_>>()?;
        let schema = Node::group_type_builder("schema").with_fields(nodes).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(output, schema.into(), properties.into())?;
        Ok(Self { file, types: columns.iter().map(|(_, ty)| ty.clone()).collect() })
    }

    /// Writes `columns` as one row group.
    pub fn write_row_group(&mut self, columns: &[Column]) -> io::Result<()> {
        let mut row_group = self.file.next_row_group()?;
        for (ty, column) in self.types.iter().zip(columns) {
            let mut column_writer = row_group.next_column()?.expect("the schema has a column for each type");
            write_column(&mut column_writer, ty, column)?;
            column_writer.close()?;
        }
        Ok(row_group.close().map(drop)?)
    }

    /// Writes the footer, without which the file cannot be read.
    pub fn finish(self) -> io::Result<()> {
        Ok(self.file.close().map(drop)?)
    }
}
