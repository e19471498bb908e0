//! Tokens that need no vocabulary: bytes, and text that is already ids.

use std::path::Path;

use framefeed_core::{ClassNames, Error, Result, quoted};
use framefeed_mlf::StateList;

use super::{Model, unnamed};

pub(super) struct Utf8Bytes;

impl Model for Utf8Bytes {
    fn classes(&self) -> Option<usize> {
        Some(256)
    }

    fn class(&self, name: &str) -> Option<u32> {
        (0..256).find(|&class| self.name(class).is_some_and(|own| own == name))
    }

    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        ids.extend(text.bytes().map(u32::from));
        Ok(())
    }
}

impl ClassNames for Utf8Bytes {
    fn name(&self, class: u32) -> Option<String> {
        let byte = u8::try_from(class).ok()?;
        Some(if matches!(byte, b' '..=b'~') { char::from(byte).into() } else { format!("<0x{byte:02X}>") })
    }

    fn decode(&self, classes: &[u32]) -> Result<String> {
        let bytes = classes.iter().map(|&class| u8::try_from(class).map_err(|_| unnamed(class)));
        // A model's output need not be UTF-8.
        Ok(String::from_utf8_lossy(&bytes.collect::<Result<Vec<_>>>()?).into())
    }
}

pub(super) struct Ids(Option<StateList>);

impl Ids {
    pub(super) fn open(states: Option<&Path>) -> Result<Self> {
        states.map(StateList::open).transpose().map(Self)
    }
}

impl Model for Ids {
    fn classes(&self) -> Option<usize> {
        self.0.as_ref().map(StateList::len)
    }

    fn class(&self, name: &str) -> Option<u32> {
        self.0.as_ref()?.class(name.as_bytes())
    }

    /// Also of a list as JSON or Python prints it.
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let words =
            list.unwrap_or(text).split(|char: char| char.is_whitespace() || (char == ',' && list.is_some()));
        words.filter(|word| !word.is_empty()).try_for_each(|word| {
            word.parse().map(|id| ids.push(id)).map_err(|_| {
                Error::malformed(format!("found {}, expected a class id", quoted(word.as_bytes())))
                    .note("names need tokenizer = \"words\"")
            })
        })
    }
}

impl ClassNames for Ids {
    fn name(&self, class: u32) -> Option<String> {
        self.0.as_ref().map_or_else(|| Some(class.to_string()), |list| ClassNames::name(list, class))
    }
}
