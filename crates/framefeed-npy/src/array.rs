//! NumPy's array format, as far as matrices of floats go.

use std::io::Read;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::half::f16;
use framefeed_core::{ByteOrder, DenseSamples, Dtype, Error, ErrorKind, Result, limits, quoted};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy pads a header so that the values start at a multiple of this.
const ALIGNMENT: usize = 64;

pub(crate) struct Header {
    pub(crate) rows: u32,
    pub(crate) columns: usize,
    value_size: usize,
    order: ByteOrder,
    by_column: bool,
}

impl Header {
    /// Reads up to the first value.
    pub(crate) fn read(array: &mut impl Read) -> Result<Self> {
        let start = take(array, MAGIC.len() as u64 + 2)?;
        let length_size = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => return Err(Error::new(ErrorKind::WrongKind, "expected a NumPy array of version 1, 2 or 3")),
        };
        let length = take(array, length_size)?.iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
        limits::check("the header's length", length, limits::MAX_LINE as u64)?;
        Self::parse(&take(array, length)?.replace(b"\"", b"'").replace(b" ", b""))
    }

    /// `fields` is Python's text for a dictionary, without spaces.
    fn parse(fields: &[u8]) -> Result<Self> {
        let field = |start: &str, end: &str| Some(fields.split_once_str(start)?.1.split_once_str(end)?.0);
        let unexpected = |expected: &str| {
            let message = format!("the array is {}, expected {expected}", quoted(fields.trim_ascii()));
            Error::new(ErrorKind::WrongKind, message)
        };
        let Some(&[order @ (b'<' | b'>'), b'f', size @ (b'2' | b'4' | b'8')]) = field("'descr':'", "'")
        else {
            return Err(unexpected("floats of 16, 32 or 64 bits"));
        };
        let axes = field("'shape':(", ")").unwrap_or_default().split_str(",").filter(|axis| !axis.is_empty());
        let axes: Vec<Option<u64>> =
            axes.map(|axis| axis.to_str().ok()?.trim_end_matches('L').parse().ok()).collect();
        let [Some(rows @ 1..), Some(columns @ 1..)] = axes[..] else {
            return Err(unexpected("a matrix with a row for each frame, and at least one value"));
        };
        limits::check("the number of columns", columns, limits::MAX_DENSE_DIM as u64)?;
        Ok(Self {
            rows: limits::sequence_length(rows)?,
            columns: columns as usize,
            value_size: usize::from(size - b'0'),
            order: if order == b'<' { ByteOrder::Little } else { ByteOrder::Big },
            by_column: fields.contains_str("'fortran_order':True"),
        })
    }

    /// Reads the values, which must be all that is left of `array`.
    pub(crate) fn values(&self, array: &mut impl Read) -> Result<DenseSamples> {
        let &Self { columns, value_size, order, .. } = self;
        let rows = self.rows as usize;
        let mut bytes = take(array, u64::from(self.rows) * (columns * value_size) as u64)?;
        // Reaching the end is also what checks a zip member's checksum.
        if array.read(&mut [0])? > 0 {
            return Err(Error::malformed(format!("the array goes on after its {rows} × {columns} values")));
        }
        if self.by_column {
            let value = |at: usize| &bytes[(at % columns * rows + at / columns) * value_size..][..value_size];
            bytes = (0..rows * columns).flat_map(value).copied().collect();
        }
        match value_size {
            8 => DenseSamples::from_f64_bytes(bytes.into(), order, columns),
            4 => DenseSamples::from_f32_bytes(bytes.into(), order, columns),
            _ => {
                let widen = |&stored| f16::from_ne_bytes(order.to_native(stored)).to_f32();
                DenseSamples::from_f32(bytes.as_chunks().0.iter().map(widen).collect::<Vec<_>>(), columns)
            }
        }
    }
}

/// The buffer grows with what is really there, whatever a header has promised.
fn take(array: &mut impl Read, len: u64) -> Result<Vec<u8>> {
    limits::check("the array's size", len, limits::MAX_BUFFER)?;
    let mut bytes = Vec::new();
    if (array.take(len).read_to_end(&mut bytes)? as u64) < len {
        let message = format!("the array is cut short: found {} more bytes, expected {len}", bytes.len());
        return Err(Error::new(ErrorKind::Truncated, message));
    }
    Ok(bytes)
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
        Ok(Header::read(&mut array)?.values(&mut array)?.to_vec())
    }

    #[test]
    fn reads_big_endian_halves_stored_by_column() {
        let stored = [1.0, 4.0, 2.0, 5.0, 3.0, 6.0].map(|value| f16::from_f32(value).to_be_bytes()).concat();
        let read = read("{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3), }", &stored);
        assert_eq!(read.unwrap(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    }

    #[test]
    fn refuses_what_is_no_whole_matrix_of_floats() {
        for (descr, shape, kind) in [
            ("<i4", "2, 1", ErrorKind::WrongKind),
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
