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
    /// The name of the token between two words, if there is one.
    pub fn space(self) -> Option<&'static str> {
        (self == Self::Chars).then_some(SPACES[0])
    }

    /// Calls `visit` with the name of each token of `text`, until it fails. The token `whole` is never cut, nor
    /// taken for part of a word.
    pub fn split<E>(
        self,
        text: &str,
        whole: Option<&str>,
        mut visit: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        if self == Self::Label {
            return visit(text);
        }
        for (number, mut word) in text.split_whitespace().enumerate() {
            self.space().filter(|_| number > 0).map_or(Ok(()), &mut visit)?;
            while let Some(whole) = whole.filter(|whole| !whole.is_empty())
                && let Some((before, after)) = word.split_once(whole)
            {
                self.split_word(before, &mut visit)?;
                visit(whole)?;
                word = after;
            }
            self.split_word(word, &mut visit)?;
        }
        Ok(())
    }

    fn split_word<E>(self, word: &str, visit: &mut impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        match self {
            Self::Chars => {
                word.char_indices().try_for_each(|(at, char)| visit(&word[at..at + char.len_utf8()]))
            }
            _ if word.is_empty() => Ok(()),
            _ => visit(word),
        }
    }
}
