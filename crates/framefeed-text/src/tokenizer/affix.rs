//! The tokens before and after each text, some of which an utterance's fields may name.

use std::borrow::Cow;

use framefeed_core::{Error, ErrorKind, Result, limits, quoted};

use super::languages;
use super::options::Token;
use crate::Template;

/// Gives the id of the token with a name.
pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Option<u32>;

/// One token of a prefix or a suffix.
pub(super) enum AffixToken {
    Fixed(u32),
    OfFields(Template),
}

impl AffixToken {
    /// `key` names the setting in messages. A name that the tokenizer has as it stands has no fields, braces or not.
    pub(super) fn new(key: &str, token: &Token, class: Lookup<'_>, classes: Option<usize>) -> Result<Self> {
        match token {
            Token::Name(name) if let Some(id) = class(name) => Ok(Self::Fixed(id)),
            Token::Name(name) => {
                let template = Template::of_token(name).map_err(|error| error.context(key))?;
                if template.fields().next().is_some() {
                    return Ok(Self::OfFields(template));
                }
                class(&String::from_iter(template.literals())).map(Self::Fixed).ok_or_else(|| {
                    Error::config(format!("{key} has {name:?}, which is none of the tokenizer's tokens"))
                })
            }
            &Token::Id(id) if (id as usize) < classes.unwrap_or(limits::MAX_SPARSE_DIM) => {
                Ok(Self::Fixed(id))
            }
            Token::Id(id) => {
                Err(Error::config(format!("{key} has the id {id}, which is none of the classes"))
                    .note("`dim` makes room for more"))
            }
        }
    }

    pub(super) fn fixed(&self) -> Option<u32> {
        if let &Self::Fixed(id) = self { Some(id) } else { None }
    }

    pub(super) fn template(&self) -> Option<&Template> {
        if let Self::OfFields(template) = self { Some(template) } else { None }
    }

    /// Its id, where the fields have these `values`.
    pub(super) fn id<'a>(
        &self,
        class: Lookup<'_>,
        values: &impl Fn(&str) -> Result<Cow<'a, str>>,
    ) -> Result<u32> {
        match self {
            &Self::Fixed(id) => Ok(id),
            Self::OfFields(template) => {
                named_by_fields(&template.fill(|field, _| values(field))?.text, class)
            }
        }
    }
}

/// The id of a token whose name has been filled in. As for Whisper, `<|de-AT|>` and `<|German|>` stand for `<|de|>`.
pub(super) fn named_by_fields(name: &str, class: Lookup<'_>) -> Result<u32> {
    let of_language = || {
        let code = languages::known_code(name.strip_prefix("<|")?.strip_suffix("|>")?)?;
        class(&format!("<|{code}|>"))
    };
    class(name).or_else(of_language).ok_or_else(|| {
        let message =
            format!("the fields name the token {}, which the tokenizer lacks", quoted(name.as_bytes()));
        Error::new(ErrorKind::UnknownLabel, message)
    })
}
