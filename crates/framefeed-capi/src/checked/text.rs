//! Strings in either ABI.

use std::path::PathBuf;

use bstr::ByteVec;
use framefeed_core::{Error, Result, quoted};

use super::Malloced;
use super::pointers::usable;
use crate::CNTK_Char;
use crate::safe::Outcome;

#[cfg(not(feature = "wide-strings"))]
mod encoding {
    use super::{CNTK_Char, Result};

    pub(super) fn encode(text: &str) -> Vec<CNTK_Char> {
        text.bytes().map(|byte| byte as CNTK_Char).collect()
    }

    /// # Safety
    /// `text` leads to a string that ends with a zero.
    pub(super) unsafe fn decode(text: *const CNTK_Char) -> Result<Vec<u8>> {
        // SAFETY: this function's contract.
        Ok(unsafe { std::ffi::CStr::from_ptr(text) }.to_bytes().to_vec())
    }
}

#[cfg(feature = "wide-strings")]
mod encoding {
    use widestring::{WideCStr, WideString};

    use super::{CNTK_Char, Error, Result};

    pub(super) fn encode(text: &str) -> Vec<CNTK_Char> {
        WideString::from_str(text).as_slice().iter().map(|&unit| unit as CNTK_Char).collect()
    }

    /// # Safety
    /// `text` is aligned, and leads to a string that ends with a zero.
    pub(super) unsafe fn decode(text: *const CNTK_Char) -> Result<Vec<u8>> {
        // SAFETY: this function's contract; a `WideChar` is as wide as a `wchar_t`.
        let text = unsafe { WideCStr::from_ptr_str(text.cast()) }.to_string();
        text.map(String::into_bytes)
            .map_err(|_| Error::config("a string is not Unicode").note("this build takes strings of wchar_t"))
    }
}

/// # Safety
/// `text` is null or ends with a zero.
unsafe fn bytes(text: *const CNTK_Char, what: &'static str) -> Outcome<Vec<u8>> {
    let text = usable(text, what)?;
    // SAFETY: it is aligned and not null; the rest is this function's contract.
    Ok(unsafe { encoding::decode(text.as_ptr()) }?)
}

/// # Safety
/// `path` is null or ends with a zero.
pub(crate) unsafe fn path(path: *const CNTK_Char) -> Outcome<PathBuf> {
    // SAFETY: this function's contract.
    Ok(unsafe { bytes(path, "path") }?.into_path_buf_lossy())
}

/// # Safety
/// `name` is null or ends with a zero.
pub(super) unsafe fn name(name: *const CNTK_Char) -> Outcome<String> {
    // SAFETY: this function's contract.
    let name = String::from_utf8(unsafe { bytes(name, "a variable's name") }?);
    Ok(name.map_err(|error| Error::config(format!("the name {} is not UTF-8", quoted(error.as_bytes()))))?)
}

/// A name for the caller to keep.
pub(super) fn owned(name: &str) -> Result<Malloced<CNTK_Char>> {
    if name.contains('\0') {
        return Err(Error::malformed(format!("the name {name:?} holds a zero, so C cannot give it")));
    }
    Malloced::new(encoding::encode(&format!("{name}\0")))
}

/// As many whole characters of `text` as fit before a final zero.
pub(super) fn cut_to_fit<const N: usize>(text: &str) -> [CNTK_Char; N] {
    // A character takes no more units in any encoding than it takes bytes in UTF-8.
    let units = encoding::encode(&text[..text.floor_char_boundary(N - 1)].replace('\0', " "));
    let mut array = [0; N];
    array[..units.len()].copy_from_slice(&units);
    array
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_between_characters_and_hides_nothing_behind_a_zero() {
        let cut = cut_to_fit::<7>("a\0béé");
        // SAFETY: it ends with a zero.
        assert_eq!(unsafe { name(cut.as_ptr()) }.unwrap(), "a bé");
        assert!(owned("a\0b").is_err());
    }
}
