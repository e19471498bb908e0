//! NumPy's array format, as far as features and labels go.

use std::io::Read;

use framefeed_core::{Bytes, ClassSamples, DenseSamples, Dtype, Error, Result, Samples, limits};
use framefeed_io::Vectors;
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header as npy;
use serde::{Deserialize, Serialize};

use crate::header::{NpyHeader, cut_short};
use crate::tensor::Tensor;
use crate::values::ValueType;

/// What an array holds, and how. The index keeps it, so that reading an array parses nothing.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ArrayHeader {
    pub(crate) rows: u32,
    pub(crate) columns: u32,
    value_type: ValueType,
    by_column: bool,
    /// The bytes before the first value.
    pub(crate) size: u32,
}

impl ArrayHeader {
    pub(crate) fn of(header: &NpyHeader, vectors: Vectors) -> Result<Self> {
        let (value_type, unexpected) = (header.fields.value_type, |expected| header.unexpected(expected));
        let (rows, columns) = match (value_type.is_whole(), header.shape(), vectors) {
            (false, &[rows @ (1..), columns @ (1..)], _) => (rows, columns),
            (false, &[len @ (1..)], Vectors::OneSample) => (1, len),
            (false, &[len @ (1..)], Vectors::OneValueAFrame) => (len, 1),
            (false, [], Vectors::OneSample | Vectors::OneValueAFrame) => (1, 1),
            (false, [] | [(1..)], _) => {
                let hint =
                    "for one vector an utterance set broadcast = true; for one value a frame set dim = 1";
                return Err(unexpected("a matrix with a row for each frame").note(hint));
            }
            (false, ..) => {
                return Err(unexpected("a matrix with a row for each frame, and at least one value"));
            }
            (_, [], _) => (1, 1),
            (_, &[len] | &[len, 1], _) => (len, 1),
            _ => return Err(unexpected("floats, or a vector of class ids")),
        };
        limits::check("the number of columns", columns as u64, limits::MAX_DENSE_DIM as u64)?;
        let (rows, columns) = (limits::sequence_length(rows as u64)?, columns as u32);
        Ok(Self { rows, columns, value_type, by_column: header.fields.by_column, size: header.size })
    }

    pub(crate) fn holds_classes(&self) -> bool {
        self.value_type.is_whole()
    }

    /// The bytes of all the values.
    fn values_size(&self) -> u64 {
        u64::from(self.rows) * u64::from(self.columns) * self.value_type.size() as u64
    }

    /// Refuses an array whose header is followed by another number of bytes than it promises.
    pub(crate) fn check_size(&self, found: u64) -> Result<()> {
        let Self { rows, columns, .. } = self;
        let expected = self.values_size();
        limits::check("the array's size", expected, limits::MAX_BUFFER)?;
        match found.cmp(&expected) {
            std::cmp::Ordering::Less => Err(cut_short(found, expected)),
            std::cmp::Ordering::Equal => Ok(()),
            _ => Err(Error::malformed(format!("the array goes on after its {rows} × {columns} values"))),
        }
    }

    /// All that follows the header in a stream.
    pub(crate) fn rest(&self, array: &mut impl Read) -> Result<Bytes> {
        let (expected, mut bytes) = (self.values_size(), Vec::new());
        self.check_size(expected)?;
        // Asking for more reaches the end, which is what checks a zip member's checksum.
        array.take(expected + 1).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }

    /// The samples, from all that follows the header.
    pub(crate) fn samples(&self, bytes: Bytes) -> Result<Samples> {
        self.check_size(bytes.len() as u64)?;
        Ok(if self.holds_classes() { self.classes(&bytes)?.into() } else { self.features(bytes)?.into() })
    }

    fn features(&self, bytes: Bytes) -> Result<DenseSamples> {
        let (rows, columns) = (self.rows as usize, self.columns as usize);
        if !self.by_column {
            return self.value_type.floats(bytes, columns);
        }
        Tensor::new(vec![rows, columns], self.value_type, true, bytes)?.samples(Some(0), 0..rows, Dtype::F32)
    }

    fn classes(&self, bytes: &[u8]) -> Result<ClassSamples> {
        let id = |(place, value): (usize, i128)| {
            u32::try_from(value).ok().filter(|&id| (id as usize) < limits::MAX_SPARSE_DIM).ok_or_else(|| {
                let limit = limits::MAX_SPARSE_DIM;
                Error::malformed(format!(
                    "value {place} is {value}, expected a class id from 0 and below {limit}"
                ))
            })
        };
        ClassSamples::from_ids(
            self.value_type.whole_numbers(bytes).enumerate().map(id).collect::<Result<Vec<_>>>()?,
        )
    }
}

/// A whole `.npy` file.
pub(crate) fn to_bytes(samples: &DenseSamples) -> Vec<u8> {
    let is_wide = samples.precision() == Dtype::F64;
    let header = npy::Header {
        type_descriptor: if is_wide { f64::type_descriptor() } else { f32::type_descriptor() },
        layout: npy::Layout::Standard,
        shape: vec![samples.len(), samples.dim()],
    };
    let mut bytes = header.to_bytes().expect("a matrix has a short header");
    match is_wide {
        true => bytes.extend(samples.to_vec_f64().into_iter().flat_map(f64::to_ne_bytes)),
        false => bytes.extend(samples.to_vec().into_iter().flat_map(f32::to_ne_bytes)),
    }
    bytes
}

#[cfg(test)]
mod tests {
    use framefeed_core::ErrorKind;
    use framefeed_core::half::f16;

    use super::*;
    use crate::header::{HeaderReader, MAGIC};

    fn read(fields: &str, values: &[u8]) -> Result<Vec<f32>> {
        let bytes =
            [MAGIC, &[2, 0], &(fields.len() as u32).to_le_bytes(), fields.as_bytes(), values].concat();
        let mut array = &bytes[..];
        let header = ArrayHeader::of(&HeaderReader::default().read(&mut array)?, Vectors::Refused)?;
        Ok(match header.samples(header.rest(&mut array)?)? {
            Samples::Dense(dense) => dense.to_vec(),
            Samples::Classes(labels) => labels.to_vec().into_iter().map(|id| id as f32).collect(),
            _ => unreachable!(),
        })
    }

    #[test]
    fn reads_big_endian_halves_stored_by_column() {
        let stored = [1.0, 4.0, 2.0, 5.0, 3.0, 6.0].map(|value| f16::from_f32(value).to_be_bytes()).concat();
        let read = read("{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3), }", &stored);
        assert_eq!(read.unwrap(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    }

    #[test]
    fn reads_the_headers_of_python_2_and_of_other_writers() {
        for fields in [
            "{'descr': '|u1', 'fortran_order': False, 'shape': (2L,), }   \n",
            r#"{"shape":(2,1),"fortran_order":False,"descr":"|u1"}"#,
            " {'descr' : '|u1', 'fortran_order' : False, 'shape' : ( 2 , ) }\0\0",
        ] {
            assert_eq!(read(fields, &[3, 4]).unwrap(), [3.0, 4.0], "{fields}");
        }
    }

    #[test]
    fn a_deeply_nested_header_is_refused() {
        assert_eq!(read(&"{".repeat(9999), &[]).unwrap_err().kind(), ErrorKind::WrongKind);
    }

    #[test]
    fn integers_of_every_width_are_class_ids_unless_they_are_negative() {
        let read = |descr: &str, shape: &str, stored: &[u8]| {
            read(&format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}"), stored)
        };
        assert_eq!(read("|u1", "2,", &[200, 1]).unwrap(), [200.0, 1.0]);
        assert_eq!(read("|b1", "2, 1", &[0, 1]).unwrap(), [0.0, 1.0]);
        assert_eq!(read(">i2", "1,", &[1, 2]).unwrap(), [258.0]);
        assert_eq!(read("<i8", "", &7_i64.to_le_bytes()).unwrap(), [7.0]);
        assert!(read("<i4", "1,", &(-100_i32).to_le_bytes()).unwrap_err().message().contains("is -100"));
        assert!(
            read("<u8", "1,", &(1_u64 << 32).to_le_bytes()).unwrap_err().message().contains("is 4294967296")
        );
    }

    #[test]
    fn refuses_what_is_neither_whole_features_nor_labels() {
        for (descr, shape, kind) in [
            ("<i4", "1, 2", ErrorKind::WrongKind),
            ("|O", "2, 1", ErrorKind::WrongKind),
            ("<f4", "2,", ErrorKind::WrongKind),
            ("<f4", "0, 2", ErrorKind::WrongKind),
            ("<f4", "1, 1", ErrorKind::Malformed),
            ("<f4", "60000000, 40", ErrorKind::Truncated),
            ("<f4", "60000000, 16000000", ErrorKind::Limit),
        ] {
            let fields = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");
            assert_eq!(read(&fields, &[0; 8]).unwrap_err().kind(), kind, "{fields}");
        }
    }
}
