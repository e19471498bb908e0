//! What every kind of tokenizer provides.

use framefeed_core::{ClassNames, Error, ErrorKind, Result};

/// One way to cut text into tokens. Its ids know nothing of a blank.
pub(super) trait TokenModel: ClassNames {
    /// `None` if any id may occur.
    fn classes(&self) -> Option<usize>;

    fn class(&self, name: &str) -> Option<u32>;

    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<()>;

    /// As [`encode`](Self::encode), without looking for special tokens first, if it does that.
    fn encode_as_text(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        self.encode(text, ids)
    }

    /// The ids of the tokens that steer a model, and stand for no text.
    fn specials(&self) -> Vec<u32> {
        Vec::new()
    }
}

pub(super) fn unnamed(class: u32) -> Error {
    Error::new(ErrorKind::UnknownLabel, format!("class {class} has no name"))
}
