//! The tokens that steer a model, and that a field's value must therefore never become.

use std::ops::Range;

use foldhash::HashMap;
use framefeed_core::{Error, ErrorKind, Result};

use super::model::TokenModel;

/// Whether a name is written as Whisper's times are, which its file does not mark as special.
pub(super) fn looks_special(name: &str) -> bool {
    name.starts_with("<|") && name.ends_with("|>")
}

/// The special tokens of a model, by its own ids.
pub(super) struct Specials {
    names: HashMap<u32, String>,
    /// The separator and its id, if that is special. Texts are joined with it before they are encoded.
    separator: Option<(String, u32)>,
}

impl Specials {
    /// The `placeholder` counts among them, whatever it looks like.
    pub(super) fn of(model: &dyn TokenModel, separator: Option<&str>, placeholder: Option<u32>) -> Self {
        // The token for what is unknown is special too, but any text may need it.
        let mut unknown = Vec::new();
        _ = model.encode("\u{10FFFD}", &mut unknown);
        let ids = model.specials().into_iter().filter(|id| !unknown.contains(id)).chain(placeholder);
        let named = ids.filter_map(|id| Some((id, model.name(id)?)));
        let mut names: HashMap<_, _> = named.filter(|(_, name)| name.chars().nth(1).is_some()).collect();
        let separator = separator.and_then(|name| names.remove_entry(&model.class(name)?));
        Self { names, separator: separator.map(|(id, name)| (name, id)) }
    }

    pub(super) fn contains(&self, id: u32) -> bool {
        self.names.contains_key(&id)
    }

    /// Where the first of them is spelt in a text. Of several at one place it is the longest.
    pub(super) fn find(&self, text: &str) -> Option<Range<usize>> {
        let found = self.names.values().filter_map(|name| text.find(name).map(|at| at..at + name.len()));
        found.min_by_key(|own| (own.start, usize::MAX - own.end))
    }

    /// Adds the ids of a text in which the names of special tokens are characters like any others.
    pub(super) fn encode_as_text(
        &self,
        model: &dyn TokenModel,
        text: &str,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        let Some((name, id)) = &self.separator else { return self.spell(model, text, ids) };
        for (number, part) in text.split(name).enumerate() {
            ids.extend((number > 0).then_some(id));
            self.spell(model, part, ids)?;
        }
        Ok(())
    }

    fn spell(&self, model: &dyn TokenModel, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        let start = ids.len();
        model.encode_as_text(text, ids)?;
        let Some(first) = ids[start..].iter().position(|&id| self.contains(id)) else { return Ok(()) };
        // The model has such a token among its ordinary pieces, so its name is cut in two.
        for id in ids.split_off(start + first) {
            let Some(name) = self.names.get(&id) else {
                ids.push(id);
                continue;
            };
            let (before, (one, other)) = (ids.len(), name.split_at(name.ceil_char_boundary(name.len() / 2)));
            let spelt = model.encode_as_text(one, ids).and_then(|()| model.encode_as_text(other, ids));
            if spelt.is_err() || ids[before..].iter().any(|&id| self.contains(id)) {
                let message =
                    format!("the text has {name:?}, which the tokenizer has only as a special token");
                return Err(Error::new(ErrorKind::UnknownLabel, message));
            }
        }
        Ok(())
    }
}
