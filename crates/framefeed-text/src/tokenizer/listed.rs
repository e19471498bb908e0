//! Characters, words and labels, which a state list names.

use framefeed_core::{ClassNames, Error, Result};

use super::model::{TokenModel, unnamed};
use super::options::{TokenizerKind, TokenizerOptions};
use super::specials::looks_special;
use super::unit::{SPACES, Unit};
use crate::StateList;

pub(super) struct Listed {
    unit: Unit,
    list: StateList,
    space: Option<u32>,
    unknown: Option<u32>,
    separator: Option<String>,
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
            separator: options.separator_token().map(String::from),
            ascii: std::array::from_fn(|byte| list.class(&[byte as u8])),
            list,
        })
    }
}

impl TokenModel for Listed {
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
        self.unit.split(text, self.separator.as_deref(), |name| {
            let missing = || self.list.unknown(name.as_bytes()).note("`unknown` names a class for it");
            self.class(name).or(self.unknown).map(|class| ids.push(class)).ok_or_else(missing)
        })
    }

    fn specials(&self) -> Vec<u32> {
        let classes = (0..self.list.len() as u32).filter(|_| self.unit != Unit::Label);
        classes.filter(|&class| self.name(class).is_some_and(|name| looks_special(&name))).collect()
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
