//! NumPy's array format, as far as features and labels go.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{PoisonError, RwLock};

use framefeed_core::bstr::ByteSlice;
use framefeed_core::half::f16;
use framefeed_core::{
    ByteOrder, Bytes, ClassSamples, DenseSamples, Dtype, Error, ErrorKind, Result, Samples, limits, quoted,
};
use framefeed_io::Vectors;
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header as npy;
use serde::{Deserialize, Serialize};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// The different headers that a [`HeaderReader`] remembers.
const REMEMBERED: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Number {
    Float,
    Signed,
    Unsigned,
}

/// What an array holds, and how. The index keeps it, so that reading an array parses nothing.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ArrayHeader {
    pub(crate) rows: u32,
    pub(crate) columns: u32,
    number: Number,
    value_size: u8,
    is_big_endian: bool,
    by_column: bool,
    /// The bytes before the first value.
    pub(crate) size: u32,
}

/// Reads the headers of a stream's arrays. They differ only in their rows, so each text is parsed once.
pub(crate) struct HeaderReader {
    vectors: Vectors,
    known: RwLock<HashMap<Vec<u8>, ArrayHeader>>,
}

impl HeaderReader {
    pub(crate) fn new(vectors: Vectors) -> Self {
        Self { vectors, known: RwLock::default() }
    }

    /// Reads up to the first value.
    pub(crate) fn read(&self, array: &mut impl Read) -> Result<ArrayHeader> {
        let start = take(array, MAGIC.len() as u64 + 2)?;
        let length_size = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => return Err(Error::new(ErrorKind::WrongKind, "expected a NumPy array of version 1, 2 or 3")),
        };
        let length = take(array, length_size)?.iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
        limits::check("the header's length", length, limits::MAX_LINE as u64)?;
        let (text, size) = (take(array, length)?, start.len() as u32 + (length_size + length) as u32);
        let fields = text.rfind_byte(b'}').map_or(&text[..], |end| &text[..=end]);
        if let Some(&header) = self.known.read().unwrap_or_else(PoisonError::into_inner).get(fields) {
            return Ok(ArrayHeader { size, ..header });
        }
        let header = ArrayHeader::parse(fields, size, self.vectors)?;
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() < REMEMBERED {
            known.insert(fields.into(), header);
        }
        Ok(header)
    }
}

/// Parses Python's text for a header's dictionary.
fn dictionary(fields: &[u8]) -> Option<npy::Header> {
    // The library's parser recurses without a limit, and a plain array has only the braces and one tuple.
    if fields.iter().filter(|byte| b"{[(".contains(byte)).count() > 2 {
        return None;
    }
    // Python 2 wrote an `L` after each axis.
    let text = [&fields.trim_ascii().replace("L", "")[..], b"\n"].concat();
    let whole = [MAGIC, &[2, 0], &(text.len() as u32).to_le_bytes(), &text].concat();
    npy::Header::from_reader(&mut &whole[..]).ok()
}

impl ArrayHeader {
    fn parse(fields: &[u8], size: u32, vectors: Vectors) -> Result<Self> {
        let unexpected = |expected: &str| {
            let fields = fields.replace("\"", "'").replace(" ", "");
            let message = format!("the array is {}, expected {expected}", quoted(fields.trim_ascii()));
            Error::new(ErrorKind::WrongKind, message)
        };
        let numbers = "integers, or floats of 16, 32 or 64 bits";
        let parsed = dictionary(fields).ok_or_else(|| unexpected(&format!("a shape, and {numbers}")))?;
        let descr = parsed.type_descriptor.as_string().map_or(&[][..], String::as_bytes);
        let (order, number, value_size) = match descr {
            &[order @ (b'<' | b'>'), b'f', size @ (b'2' | b'4' | b'8')] => (order, Number::Float, size),
            &[order @ (b'<' | b'>'), b'i', size @ (b'2' | b'4' | b'8')] | &[order, b'i', size @ b'1'] => {
                (order, Number::Signed, size)
            }
            &[order @ (b'<' | b'>'), b'u', size @ (b'2' | b'4' | b'8')]
            | &[order, b'u' | b'b', size @ b'1'] => (order, Number::Unsigned, size),
            _ => return Err(unexpected(numbers)),
        };
        let axes: Vec<u64> = parsed.shape.iter().map(|&axis| axis as u64).collect();
        let (rows, columns) = match (number, &axes[..], vectors) {
            (Number::Float, &[rows @ (1..), columns @ (1..)], _) => (rows, columns),
            (Number::Float, &[len @ (1..)], Vectors::OneSample) => (1, len),
            (Number::Float, &[len @ (1..)], Vectors::OneValueAFrame) => (len, 1),
            (Number::Float, [], Vectors::OneSample | Vectors::OneValueAFrame) => (1, 1),
            (Number::Float, [] | [(1..)], _) => {
                let hint =
                    "for one vector an utterance set broadcast = true; for one value a frame set dim = 1";
                return Err(unexpected("a matrix with a row for each frame").note(hint));
            }
            (Number::Float, ..) => {
                return Err(unexpected("a matrix with a row for each frame, and at least one value"));
            }
            (_, [], _) => (1, 1),
            (_, &[len] | &[len, 1], _) => (len, 1),
            _ => return Err(unexpected("floats, or a vector of class ids")),
        };
        limits::check("the number of columns", columns, limits::MAX_DENSE_DIM as u64)?;
        Ok(Self {
            rows: limits::sequence_length(rows)?,
            columns: columns as u32,
            number,
            value_size: value_size - b'0',
            is_big_endian: order == b'>',
            by_column: parsed.layout.is_fortran(),
            size,
        })
    }

    pub(crate) fn holds_classes(&self) -> bool {
        self.number != Number::Float
    }

    fn order(&self) -> ByteOrder {
        if self.is_big_endian { ByteOrder::Big } else { ByteOrder::Little }
    }

    /// The bytes of all the values.
    fn values_size(&self) -> u64 {
        u64::from(self.rows) * u64::from(self.columns) * u64::from(self.value_size)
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

    fn features(&self, mut bytes: Bytes) -> Result<DenseSamples> {
        let (rows, columns) = (self.rows as usize, self.columns as usize);
        let (value_size, order) = (usize::from(self.value_size), self.order());
        if self.by_column {
            let value = |at: usize| &bytes[(at % columns * rows + at / columns) * value_size..][..value_size];
            bytes = (0..rows * columns).flat_map(value).copied().collect();
        }
        match value_size {
            8 => DenseSamples::from_f64_bytes(bytes, order, columns),
            4 => DenseSamples::from_f32_bytes(bytes, order, columns),
            _ => {
                let widen = |&stored| f16::from_ne_bytes(order.to_native(stored)).to_f32();
                DenseSamples::from_f32(bytes.as_chunks().0.iter().map(widen).collect::<Vec<_>>(), columns)
            }
        }
    }

    fn classes(&self, bytes: &[u8]) -> Result<ClassSamples> {
        let id = |(place, stored): (usize, &[u8])| {
            let append = |value: i128, &byte: &u8| value << 8 | i128::from(byte);
            let value = match self.order() {
                ByteOrder::Big => stored.iter().fold(0, append),
                ByteOrder::Little => stored.iter().rfold(0, append),
            };
            let unused = 128 - 8 * stored.len();
            let value = if self.number == Number::Signed { value << unused >> unused } else { value };
            u32::try_from(value).ok().filter(|&id| (id as usize) < limits::MAX_SPARSE_DIM).ok_or_else(|| {
                let limit = limits::MAX_SPARSE_DIM;
                Error::malformed(format!(
                    "value {place} is {value}, expected a class id from 0 and below {limit}"
                ))
            })
        };
        ClassSamples::from_ids(
            bytes.chunks_exact(self.value_size.into()).enumerate().map(id).collect::<Result<Vec<_>>>()?,
        )
    }
}

fn cut_short(found: u64, expected: u64) -> Error {
    Error::new(
        ErrorKind::Truncated,
        format!("the array is cut short: found {found} more bytes, expected {expected}"),
    )
}

fn take(array: &mut impl Read, len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match array.take(len).read_to_end(&mut bytes)? as u64 {
        found if found < len => Err(cut_short(found, len)),
        _ => Ok(bytes),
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
    use super::*;

    fn read(fields: &str, values: &[u8]) -> Result<Vec<f32>> {
        let bytes =
            [MAGIC, &[2, 0], &(fields.len() as u32).to_le_bytes(), fields.as_bytes(), values].concat();
        let mut array = &bytes[..];
        let header = HeaderReader::new(Vectors::Refused).read(&mut array)?;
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
