//! The units into which text is cut for a state list.

/// What ESPnet, SentencePiece and wav2vec2 call the space. The first that a list has counts.
pub(super) const SPACES: [&str; 3] = ["<space>", "▁", "|"];

/// What one class stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// A character. A run of white space is one, called `<space>`.
    Chars,
    /// What stands between white space.
    Words,
    /// The whole text.
    Label,
}

impl Unit {
    /// Calls `visit` with the name of each token of `text`, until it fails.
    pub fn split<E>(self, text: &str, mut visit: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        match self {
            Self::Label => visit(text),
            Self::Words => text.split_whitespace().try_for_each(visit),
            Self::Chars => text.split_whitespace().enumerate().try_for_each(|(number, word)| {
                if number > 0 {
                    visit(SPACES[0])?;
                }
                word.char_indices().try_for_each(|(at, char)| visit(&word[at..at + char.len_utf8()]))
            }),
        }
    }
}
