//! Turns the fields of an example into a stream's text or its tokens.

use std::borrow::Cow;

use framefeed_core::value::Value;
use framefeed_core::{ClassSamples, ErrorKind, Result};
use framefeed_text::{MarkedText, Tokenizer};

use super::field_source::FieldSource;
use super::field_stream::FieldStream;
use super::prompted::Prompted;
use super::wording::agreed;

impl FieldStream {
    /// The value of its field, as the corpus has it.
    pub(super) fn value<'a>(&self, source: FieldSource<'a, '_>) -> Result<Cow<'a, Value<'static>>> {
        source.value(self.joining(), self.separator.as_deref())
    }

    /// Gives `work` its text as it is delivered.
    pub(super) fn with_text<T>(
        &self,
        source: FieldSource<'_, '_>,
        work: impl FnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        if self.wording.is_plain() {
            work(self.value(source)?.text()?)
        } else {
            work(&self.worded(source)?.text)
        }
    }

    fn worded(&self, source: FieldSource<'_, '_>) -> Result<MarkedText> {
        self.wording.text(source, self.joining(), self.separator.as_deref())
    }

    /// Fails if the example lacks a field, or if its fields name no token. It spares the work of cleaning and cutting
    /// the text where it can.
    pub(super) fn check_text(&self, source: FieldSource<'_, '_>) -> Result<()> {
        let text = match self.wording.template {
            Some(_) => Some(self.worded(source)?),
            None => self.value(source)?.text().map(|_| None)?,
        };
        let Some(tokenizer) = self.tokenizer() else { return Ok(()) };
        if tokenizer.fields().next().is_some() {
            tokenizer.append_prefix(|field| agreed(source, field), &mut Vec::new())?;
            tokenizer.append_suffix(|field| agreed(source, field), &mut Vec::new())?;
        }
        self.wording.prompt(source)?.iter().chain(&text).try_for_each(|own| tokenizer.check_marked(own))
    }

    /// The prompt, the prefix, the text and the suffix.
    pub(super) fn tokens(&self, tokenizer: &Tokenizer, source: FieldSource<'_, '_>) -> Result<Prompted> {
        let mut ids = Vec::new();
        self.wording.prompt(source)?.map_or(Ok(()), |prompt| tokenizer.append_marked(&prompt, &mut ids))?;
        let prompt_len = ids.len();
        if self.wording.has_templates() {
            tokenizer.append_prefix(|field| agreed(source, field), &mut ids)?;
            tokenizer.append_marked(&self.worded(source)?, &mut ids)?;
        } else {
            self.with_text(source, |text| {
                ids.reserve(tokenizer.prefix().count() + text.len() + tokenizer.suffix().count());
                tokenizer.append_prefix(|field| agreed(source, field), &mut ids)?;
                tokenizer.append(text, &mut ids)
            })?;
        }
        tokenizer.append_suffix(|field| agreed(source, field), &mut ids)?;
        Ok(Prompted { ids, prompt_len, inputs: self.inputs })
    }

    /// Its side of an example's tokens. A text that has none costs only that example, as it would have at open.
    pub(super) fn classes_of(&self, tokens: Result<Prompted>) -> Result<ClassSamples> {
        match tokens {
            Err(error) if error.kind() == ErrorKind::UnknownLabel => Err(error.skippable()),
            tokens if self.inputs_of.is_some() => tokens?.into_inputs(),
            tokens => tokens?.into_labels(),
        }
    }

    /// The tokens of what is said, or for strings its characters: of its own field alone, once that is clean.
    pub(super) fn spoken_length(&self, source: FieldSource<'_, '_>) -> Result<usize> {
        let value = source.value(self.joining(), None)?;
        let (text, mut ids) = (self.wording.cleaned(value.text()?), Vec::new());
        match self.tokenizer() {
            Some(tokenizer) => tokenizer.append(&text, &mut ids).map(|()| ids.len()),
            None => Ok(text.chars().count()),
        }
    }
}
