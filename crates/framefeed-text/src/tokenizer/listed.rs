//! Characters, words and labels, which a state list names.

use crate::StateList;
use framefeed_core::{ClassNames, Error, Result};

use super::{Model, TokenizerKind, TokenizerOptions, unnamed};

/// What ESPnet, SentencePiece and wav2vec2 call the space. The first that a list has counts.
const SPACES: [&str; 3] = ["<space>", "▁", "|"];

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

pub(super) struct Listed {
    unit: Unit,
    list: StateList,
    space: Option<u32>,
    unknown: Option<u32>,
    /// The class of each ASCII character, which spares most of them a hash.
    ascii: [Option<u32>; 128],
}

impl Listed {
    pub(super) fn open(unit: Unit, list: Option<StateList>, options: &TokenizerOptions) -> Result<Self> {
        let list = list.ok_or_else(|| {
            let kind = TokenizerKind::Listed(unit);
            Error::config(format!("tokenizer = \"{kind}\" needs `states`, a list of its names"))
                .note(format_args!("`framefeed vocab --tokenizer {kind}` writes one"))
        })?;
        let class = |name: &String| {
            let missing = || Error::config(format!("unknown = {name:?} is not in the state list"));
            list.class(name.as_bytes()).ok_or_else(missing)
        };
        Ok(Self {
            unit,
            space: SPACES.iter().find_map(|name| list.class(name.as_bytes())).filter(|_| unit == Unit::Chars),
            unknown: options.unknown.as_ref().map(class).transpose()?,
            ascii: std::array::from_fn(|byte| list.class(&[byte as u8])),
            list,
        })
    }
}

impl Model for Listed {
    fn classes(&self) -> Option<usize> {
        Some(self.list.len())
    }

    fn class(&self, name: &str) -> Option<u32> {
        match name.as_bytes() {
            &[byte] => self.ascii[usize::from(byte)],
            _ if name == SPACES[0] && self.space.is_some() => self.space,
            name => self.list.class(name),
        }
    }

    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        self.unit.split(text, |name| {
            let missing = || self.list.unknown(name.as_bytes()).note("`unknown` names a class for it");
            self.class(name).or(self.unknown).map(|class| ids.push(class)).ok_or_else(missing)
        })
    }
}

impl ClassNames for Listed {
    fn name(&self, class: u32) -> Option<String> {
        ClassNames::name(&self.list, class)
    }

    fn decode(&self, classes: &[u32]) -> Result<String> {
        let spelt = |&class: &u32| match Some(class) == self.space {
            true => Ok(" ".into()),
            false => self.name(class).ok_or_else(|| unnamed(class)),
        };
        if self.unit == Unit::Chars { classes.iter().map(spelt).collect() } else { self.list.decode(classes) }
    }
}
