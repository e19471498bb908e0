//! NumPy's array format, as far as features and labels go.

use std::io::Read;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::half::f16;
use framefeed_core::{
    ByteOrder, Bytes, ClassSamples, DenseSamples, Dtype, Error, ErrorKind, Result, Samples, limits, quoted,
};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy pads a header so that the values start at a multiple of this.
const ALIGNMENT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Float,
    Signed,
    Unsigned,
}

/// What a vector of floats stands for.
#[derive(Clone, Copy, serde::Serialize)]
pub(crate) enum Vectors {
    Refused,
    OneSample,
    OneValueAFrame,
}

pub(crate) struct Header {
    pub(crate) rows: u32,
    pub(crate) columns: usize,
    number: Number,
    value_size: usize,
    order: ByteOrder,
    by_column: bool,
    /// The bytes before the first value.
    pub(crate) size: usize,
}

impl Header {
    /// Reads up to the first value.
    pub(crate) fn read(array: &mut impl Read, vectors: Vectors) -> Result<Self> {
        let start = take(array, MAGIC.len() as u64 + 2)?;
        let length_size = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => return Err(Error::new(ErrorKind::WrongKind, "expected a NumPy array of version 1, 2 or 3")),
        };
        let length = take(array, length_size)?.iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
        limits::check("the header's length", length, limits::MAX_LINE as u64)?;
        let fields = take(array, length)?.replace(b"\"", b"'").replace(b" ", b"");
        Self::parse(&fields, start.len() + (length_size + length) as usize, vectors)
    }

    /// `fields` is Python's text for a dictionary, without spaces.
    fn parse(fields: &[u8], size: usize, vectors: Vectors) -> Result<Self> {
        let field = |start: &str, end: &str| Some(fields.split_once_str(start)?.1.split_once_str(end)?.0);
        let unexpected = |expected: &str| {
            let message = format!("the array is {}, expected {expected}", quoted(fields.trim_ascii()));
            Error::new(ErrorKind::WrongKind, message)
        };
        let (order, number, value_size) = match field("'descr':'", "'").unwrap_or_default() {
            &[order @ (b'<' | b'>'), b'f', size @ (b'2' | b'4' | b'8')] => (order, Number::Float, size),
            &[order @ (b'<' | b'>'), b'i', size @ (b'2' | b'4' | b'8')] | &[order, b'i', size @ b'1'] => {
                (order, Number::Signed, size)
            }
            &[order @ (b'<' | b'>'), b'u', size @ (b'2' | b'4' | b'8')]
            | &[order, b'u' | b'b', size @ b'1'] => (order, Number::Unsigned, size),
            _ => return Err(unexpected("integers, or floats of 16, 32 or 64 bits")),
        };
        let axes = field("'shape':(", ")").ok_or_else(|| unexpected("a shape"))?.split_str(",");
        let axes = axes
            .filter(|axis| !axis.is_empty())
            .map(|axis| axis.to_str().ok()?.trim_end_matches('L').parse().ok());
        let axes: Vec<u64> = axes.collect::<Option<_>>().ok_or_else(|| unexpected("a shape"))?;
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
            columns: columns as usize,
            number,
            value_size: usize::from(value_size - b'0'),
            order: if order == b'>' { ByteOrder::Big } else { ByteOrder::Little },
            by_column: fields.contains_str("'fortran_order':True"),
            size,
        })
    }

    pub(crate) fn holds_classes(&self) -> bool {
        self.number != Number::Float
    }

    /// Refuses an array whose header is followed by another number of bytes than it promises.
    pub(crate) fn check_size(&self, found: u64) -> Result<()> {
        let Self { rows, columns, .. } = self;
        let expected = u64::from(*rows) * (columns * self.value_size) as u64;
        limits::check("the array's size", expected, limits::MAX_BUFFER)?;
        match found.cmp(&expected) {
            std::cmp::Ordering::Less => Err(cut_short(found, expected)),
            std::cmp::Ordering::Equal => Ok(()),
            _ => Err(Error::malformed(format!("the array goes on after its {rows} × {columns} values"))),
        }
    }

    /// All that follows the header in a stream.
    pub(crate) fn rest(&self, array: &mut impl Read) -> Result<Bytes> {
        let (expected, mut bytes) =
            (u64::from(self.rows) * (self.columns * self.value_size) as u64, Vec::new());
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
        let (&Self { columns, value_size, order, .. }, rows) = (self, self.rows as usize);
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
            let value = match self.order {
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
            bytes.chunks_exact(self.value_size).enumerate().map(id).collect::<Result<Vec<_>>>()?,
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
    let (size, rows, columns) =
        (if samples.precision() == Dtype::F64 { 8 } else { 4 }, samples.len(), samples.dim());
    let fields = format!("{{'descr': '<f{size}', 'fortran_order': False, 'shape': ({rows}, {columns}), }}");
    let before = MAGIC.len() + 4;
    let width = (before + fields.len() + 1).next_multiple_of(ALIGNMENT) - before - 1;
    let header = format!("{fields:width$}\n");
    let mut bytes = [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat();
    match size {
        8 => bytes.extend(samples.to_vec_f64().into_iter().flat_map(f64::to_le_bytes)),
        _ => bytes.extend(samples.to_vec().into_iter().flat_map(f32::to_le_bytes)),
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
        let header = Header::read(&mut array, Vectors::Refused)?;
        Ok(match header.samples(header.rest(&mut array)?)? {
            Samples::Dense(dense) => dense.to_vec(),
            Samples::Classes(labels) => labels.to_vec().into_iter().map(|id| id as f32).collect(),
            Samples::Sparse(_) => unreachable!(),
        })
    }

    #[test]
    fn reads_big_endian_halves_stored_by_column() {
        let stored = [1.0, 4.0, 2.0, 5.0, 3.0, 6.0].map(|value| f16::from_f32(value).to_be_bytes()).concat();
        let read = read("{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3), }", &stored);
        assert_eq!(read.unwrap(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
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
