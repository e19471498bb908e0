//! Tokens that need no vocabulary: bytes, and text that is already ids.

use framefeed_core::{ClassNames, Error, ErrorKind, Result, quoted};

use super::model::{TokenModel, unnamed};
use crate::StateList;

pub(super) struct Utf8Bytes;

impl TokenModel for Utf8Bytes {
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

pub(super) struct Ids(pub(super) Option<StateList>);

impl TokenModel for Ids {
    fn classes(&self) -> Option<usize> {
        self.0.as_ref().map(StateList::len)
    }

    fn class(&self, name: &str) -> Option<u32> {
        self.0.as_ref()?.class(name.as_bytes())
    }

    /// The ids may also be a list as JSON or Python prints it.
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

/// The id that a label is by itself, if it is a whole number. `007` is a name, and so is a number that is too large
/// to count classes. `7.0` is how pandas writes an integer in a column with gaps.
pub fn own_id(label: &str) -> Option<u32> {
    const LARGEST: u32 = 1 << 24;
    let digits = label.strip_suffix(".0").unwrap_or(label);
    let is_plain = matches!(digits.as_bytes(), [b'0'] | [b'1'..=b'9', ..]);
    digits.parse().ok().filter(|&id| is_plain && id < LARGEST)
}

/// Labels without a state list, each of which is its [`own_id`].
pub(super) struct WholeNumbers;

impl TokenModel for WholeNumbers {
    fn classes(&self) -> Option<usize> {
        None
    }

    fn class(&self, _: &str) -> Option<u32> {
        None
    }

    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        if text.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "the label is empty"));
        }
        let is_name = || needs_states(format_args!("the label {} is a name", quoted(text.as_bytes())));
        own_id(text).map(|id| ids.push(id)).ok_or_else(is_name)
    }
}

impl ClassNames for WholeNumbers {
    fn name(&self, class: u32) -> Option<String> {
        Some(class.to_string())
    }
}

/// The error for labels that have no ids of their own, for the reason given.
pub fn needs_states(reason: impl std::fmt::Display) -> Error {
    Error::config(format!("{reason}, and names become ids only through `states`")).note(
        "write states = [\"no\", \"yes\"], or states = \"labels.txt\" after `framefeed vocab --tokenizer label \
         --field FIELD TRAINING_SET -o labels.txt`, and give the validation set the same",
    )
}
