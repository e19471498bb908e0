//! The header of NumPy's array format.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, PoisonError, RwLock};

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, limits, quoted};
use ndarray_npy::npy::header as npy;

use crate::values::ValueType;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// The different headers that a [`HeaderReader`] remembers.
const REMEMBERED: usize = 1 << 14;

/// What stands before the values of an `.npy` file.
#[derive(Clone)]
pub struct NpyHeader {
    pub(crate) fields: Arc<HeaderFields>,
    /// The bytes before the first value.
    pub(crate) size: u32,
}

pub(crate) struct HeaderFields {
    text: Vec<u8>,
    pub(crate) shape: Vec<usize>,
    pub(crate) value_type: ValueType,
    pub(crate) by_column: bool,
}

impl NpyHeader {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.fields.shape
    }

    /// The error for an array that is not what was `expected`.
    pub(crate) fn unexpected(&self, expected: &str) -> Error {
        unexpected(&self.fields.text, expected)
    }
}

/// Reads the headers of a stream's arrays. They differ only in their rows, so each text is parsed once.
#[derive(Default)]
pub struct HeaderReader {
    known: RwLock<HashMap<Vec<u8>, Arc<HeaderFields>>>,
}

impl HeaderReader {
    /// Reads up to the first value.
    pub fn read(&self, array: &mut impl Read) -> Result<NpyHeader> {
        let start = take(array, MAGIC.len() as u64 + 2)?;
        let length_size = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => return Err(Error::new(ErrorKind::WrongKind, "expected a NumPy array of version 1, 2 or 3")),
        };
        let length = take(array, length_size)?.iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
        limits::check("the header's length", length, limits::MAX_LINE as u64)?;
        let (text, size) = (take(array, length)?, start.len() as u32 + (length_size + length) as u32);
        let text = text.rfind_byte(b'}').map_or(&text[..], |end| &text[..=end]);
        if let Some(fields) = self.known.read().unwrap_or_else(PoisonError::into_inner).get(text) {
            return Ok(NpyHeader { fields: fields.clone(), size });
        }
        let fields = Arc::new(parse(text)?);
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() < REMEMBERED {
            known.insert(text.into(), fields.clone());
        }
        Ok(NpyHeader { fields, size })
    }
}

fn parse(text: &[u8]) -> Result<HeaderFields> {
    let numbers = "integers, or floats of 16, 32 or 64 bits";
    let parsed = dictionary(text).ok_or_else(|| unexpected(text, &format!("a shape, and {numbers}")))?;
    let value_type = parsed.type_descriptor.as_string().and_then(|descr| ValueType::parse(descr.as_bytes()));
    Ok(HeaderFields {
        value_type: value_type.ok_or_else(|| unexpected(text, numbers))?,
        by_column: parsed.layout.is_fortran(),
        shape: parsed.shape,
        text: text.into(),
    })
}

/// Parses Python's text for a header's dictionary.
fn dictionary(text: &[u8]) -> Option<npy::Header> {
    // The library's parser recurses without a limit, and a plain array has only the braces and one tuple.
    if text.iter().filter(|byte| b"{[(".contains(byte)).count() > 2 {
        return None;
    }
    // Python 2 wrote an `L` after each axis.
    let text = [&text.trim_ascii().replace("L", "")[..], b"\n"].concat();
    let whole = [MAGIC, &[2, 0], &(text.len() as u32).to_le_bytes(), &text].concat();
    npy::Header::from_reader(&mut &whole[..]).ok()
}

fn unexpected(text: &[u8], expected: &str) -> Error {
    let text = text.replace("\"", "'").replace(" ", "");
    Error::new(
        ErrorKind::WrongKind,
        format!("the array is {}, expected {expected}", quoted(text.trim_ascii())),
    )
}

pub(crate) fn cut_short(found: u64, expected: u64) -> Error {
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
