//! Which tokenizer is wanted.

use std::fmt;
use std::path::PathBuf;

use derive_setters::Setters;
use framefeed_io::Io;
use serde::Deserialize;

use super::unit::Unit;
use crate::States;

/// A way to cut text into tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenizerKind {
    /// A SentencePiece model, a `tokenizer.json`, a folder with that, or a model on the Hugging Face Hub.
    File(PathBuf),
    /// The bytes of the text in UTF-8.
    Bytes,
    /// Characters, words or whole values, whose names are in a state list. Without one, a label is a whole number.
    Listed(Unit),
    /// The text is the ids, with spaces between them.
    Ids,
}

const NAMED: [(&str, TokenizerKind); 5] = [
    ("bytes", TokenizerKind::Bytes),
    ("chars", TokenizerKind::Listed(Unit::Chars)),
    ("words", TokenizerKind::Listed(Unit::Words)),
    ("label", TokenizerKind::Listed(Unit::Label)),
    ("ids", TokenizerKind::Ids),
];

/// As a config's `tokenizer`: what is not the name of a kind is a path.
impl From<&str> for TokenizerKind {
    fn from(text: &str) -> Self {
        let named = NAMED.into_iter().find(|(name, _)| *name == text);
        named.map_or_else(|| Self::File(text.replace('\\', "/").into()), |(_, kind)| kind)
    }
}

impl fmt::Display for TokenizerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            _ => {
                NAMED.into_iter().filter(|(_, kind)| kind == self).try_for_each(|(name, _)| f.write_str(name))
            }
        }
    }
}

/// A special token.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(untagged, expecting = "expected a token's name or its id")]
#[non_exhaustive]
pub enum Token {
    /// The token with this id in a minibatch.
    Id(u32),
    /// The token of this name. In a prefix or a suffix the name may have fields, as `<|{language}|>` does.
    Name(String),
}

/// What a [`Tokenizer`](super::Tokenizer) is made of.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct TokenizerOptions {
    /// How text is cut.
    pub kind: TokenizerKind,
    /// Where relative paths start. Default: the working directory.
    #[setters(into)]
    pub base: PathBuf,
    /// The state list, with the names of the classes.
    #[setters(into)]
    pub states: Option<States>,
    /// The name for what the state list lacks. Without it, such text is an error.
    #[setters(into)]
    pub unknown: Option<String>,
    /// The tokens before each text.
    pub prefix: Vec<Token>,
    /// The tokens after each text.
    pub suffix: Vec<Token>,
    /// What stands in a text where the speaker changes. Less the space around it, it must be one token.
    #[setters(into)]
    pub separator: Option<String>,
    /// The token that stands for audio, which no field's value may become.
    pub placeholder: Option<Token>,
    /// Whether class 0 is left free for CTC's blank, so that every other id is one higher.
    pub reserve_blank: bool,
    /// The number of classes, if there are to be more than the tokenizer makes.
    pub dim: Option<usize>,
    /// The store that URLs are read from, and the caches.
    pub io: Io,
}

impl TokenizerOptions {
    /// A tokenizer that adds no tokens.
    pub fn new(kind: impl Into<TokenizerKind>) -> Self {
        Self {
            kind: kind.into(),
            base: PathBuf::new(),
            states: None,
            unknown: None,
            prefix: Vec::new(),
            suffix: Vec::new(),
            separator: None,
            placeholder: None,
            reserve_blank: false,
            dim: None,
            io: Io::default(),
        }
    }

    /// The separator without the space around it, unless it is all space.
    pub(super) fn separator_token(&self) -> Option<&str> {
        self.separator.as_deref().map(str::trim).filter(|token| !token.is_empty())
    }
}
