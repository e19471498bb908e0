//! The columns of a Parquet file that hold lists of samples. They are read apart from the rows, whose values each
//! take many times a sample's room and time.

use std::sync::Arc;

use framefeed_audio::SampleType;
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use crate::shard::columns::{SAMPLES, holds_samples};

pub(super) struct SampleColumn {
    pub(super) name: String,
    /// Its number among the file's columns of plain values.
    pub(super) leaf: usize,
    pub(super) sample_type: SampleType,
    is_in_struct: bool,
    is_nested: bool,
}

/// The samples of one row, and the number of lists that they stand in.
pub(super) type RowSamples = (Vec<u8>, usize);

impl SampleColumn {
    pub(super) fn all(schema: &SchemaDescriptor) -> Vec<Self> {
        let column = |leaf: usize| {
            let (own, root) = (schema.column(leaf), schema.get_column_root(leaf));
            let sample_type = match (own.physical_type(), own.converted_type()) {
                (Physical::FLOAT, _) => SampleType::F32,
                (Physical::DOUBLE, _) => SampleType::F64,
                (Physical::INT32, ConvertedType::INT_16) => SampleType::I16,
                _ => return None,
            };
            // Each level of lists adds two names to the path.
            let (path, depth) = (own.path().parts(), own.max_rep_level() as usize);
            let member = match (path.len().checked_sub(2 * depth)?, depth) {
                (1, 1 | 2) => None,
                (2, 1 | 2) => Some(&*path[1]),
                _ => return None,
            };
            let beside =
                schema.root_schema().get_fields().iter().chain(root.get_fields()).map(|own| own.name());
            holds_samples(root.name(), member, beside).then(|| Self {
                name: root.name().into(),
                leaf,
                sample_type,
                is_in_struct: member.is_some(),
                is_nested: depth == 2,
            })
        };
        (0..schema.num_columns()).filter_map(column).collect()
    }

    /// The samples of the next row. `None` if any is null, or if its lists are not equally long.
    pub(super) fn next(&self, reader: &mut ColumnReader) -> Result<Option<RowSamples>> {
        let (bytes, repeats) = match reader {
            ColumnReader::FloatColumnReader(own) => record(own, f32::to_le_bytes)?,
            ColumnReader::DoubleColumnReader(own) => record(own, f64::to_le_bytes)?,
            ColumnReader::Int32ColumnReader(own) => record(own, |sample| (sample as i16).to_le_bytes())?,
            _ => return Ok(None),
        };
        if bytes.is_empty() || bytes.len() != repeats.len() * self.sample_type.size() {
            return Ok(None);
        } else if !self.is_nested {
            return Ok(Some((bytes, 1)));
        }
        // A value that goes on with its inner list has the level 2.
        let lists = repeats.chunk_by(|_, &next| next == 2);
        let count = lists.clone().count();
        Ok(lists.map(<[i16]>::len).all(|len| len * count == repeats.len()).then_some((bytes, count)))
    }
}

/// The bytes of a record's values, and its levels of repetition.
fn record<T: DataType, const N: usize>(
    reader: &mut ColumnReaderImpl<T>,
    store: impl Fn(T::T) -> [u8; N],
) -> Result<(Vec<u8>, Vec<i16>)> {
    let (mut defined, mut repeats, mut values) = (Vec::new(), Vec::new(), Vec::new());
    reader.read_records(1, Some(&mut defined), Some(&mut repeats), &mut values)?;
    Ok((Vec::from_iter(values.into_iter().map(store)).into_flattened(), repeats))
}

/// The schema of all the other values.
pub(super) fn schema_without(schema: SchemaDescPtr, columns: &[SampleColumn]) -> SchemaDescPtr {
    let with_fields = |group: &Type, fields: Vec<TypePtr>| {
        Arc::new(Type::GroupType { basic_info: group.get_basic_info().clone(), fields })
    };
    let rest = |field: &TypePtr| match columns.iter().find(|column| column.name == field.name()) {
        None => Some(field.clone()),
        Some(column) if column.is_in_struct && field.is_group() && field.get_fields().len() > 1 => {
            let others = field.get_fields().iter().filter(|own| own.name() != SAMPLES);
            Some(with_fields(field, others.cloned().collect()))
        }
        Some(_) => None,
    };
    if columns.is_empty() {
        return schema;
    }
    let root = schema.root_schema();
    Arc::new(SchemaDescriptor::new(with_fields(root, root.get_fields().iter().filter_map(rest).collect())))
}
