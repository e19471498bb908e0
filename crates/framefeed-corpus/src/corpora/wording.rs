//! How a stream words its text: what is cleaned, the template around the field, and the prompt before it.

use std::borrow::Cow;

use framefeed_core::value::Value;
use framefeed_core::{Result, Supervision};
use framefeed_text::{Clean, MarkedText, Slot, Template, Tokenizer, clean};

use super::field_source::{FieldSource, FieldValues, Joining, between, joined};

/// The field of a stream whose template names none. No file can have this name.
pub const NO_FIELD: &str = "\0none";

/// What a stream of strings or tokens makes of the values of its fields. By default it leaves one as it is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wording {
    /// The steps for each value that becomes text, but for those in the prompt.
    pub clean: Vec<Clean>,
    /// What is delivered in place of the field alone.
    pub template: Option<Template>,
    /// The name in the template for the stream's field, which a corpus may call otherwise.
    pub own_field: String,
    /// What comes before the prefix, and takes no loss.
    pub prompt: Option<Template>,
    /// The fields of the prompt that tell what is said, so that those of several supervisions are joined.
    pub transcripts: Vec<String>,
}

impl Wording {
    /// Whether the field is delivered as it stands.
    pub(super) fn is_plain(&self) -> bool {
        self.clean.is_empty() && !self.has_templates()
    }

    pub(super) fn has_templates(&self) -> bool {
        self.template.is_some() || self.prompt.is_some()
    }

    /// The same, with the special tokens marked that its templates spell.
    pub(super) fn marked_by(self, tokenizer: &Tokenizer) -> Self {
        let [template, prompt] =
            [&self.template, &self.prompt].map(|own| Some(tokenizer.mark(own.as_ref()?)));
        Self { template, prompt, ..self }
    }

    /// The fields that it reads besides the stream's own, each with how it takes the values of several supervisions.
    pub(super) fn other_fields(&self) -> impl Iterator<Item = (&str, Joining)> {
        let in_prompt = self.prompt.iter().flat_map(Template::fields);
        let in_template = self.fields_beside_own().map(|field| (field, Joining::Names));
        in_template.chain(in_prompt.map(|field| (field, self.joining_in_prompt(field))))
    }

    fn fields_beside_own(&self) -> impl Iterator<Item = &str> {
        self.template.iter().flat_map(Template::fields).filter(|&field| field != self.own_field)
    }

    fn joining_in_prompt(&self, field: &str) -> Joining {
        if self.transcripts.iter().any(|own| own == field) { Joining::Transcript } else { Joining::Single }
    }

    pub(super) fn cleaned<'a>(&self, text: &'a str) -> Cow<'a, str> {
        clean(&self.clean, text)
    }

    /// A supervision with its text and its words cleaned. A word of which nothing is left is dropped.
    pub(super) fn cleaned_supervision(&self, supervision: &Supervision) -> Supervision {
        let clean_text = |own: &mut Supervision| {
            let texts = own.fields.iter_mut().filter(|(name, _)| name == "text");
            texts.for_each(|(_, text)| *text = self.cleaned(text).into_owned());
        };
        let mut own = supervision.clone();
        if !self.clean.is_empty() {
            clean_text(&mut own);
            for (_, words) in own.alignment.iter_mut().filter(|(kind, _)| kind == "word") {
                words.iter_mut().for_each(clean_text);
                words.retain(|word| word.text() != Some(""));
            }
        }
        own
    }

    /// An example's text. Of several supervisions, each run that agrees in the other fields fills the template once.
    pub(super) fn text(
        &self,
        source: FieldSource<'_, '_>,
        joining: Joining,
        separator: Option<&str>,
    ) -> Result<MarkedText> {
        let values = match source.field {
            NO_FIELD => FieldValues::Several(Vec::new()),
            _ => source.values(joining, separator.is_some())?,
        };
        let turns = match values {
            FieldValues::One(value) => return self.around(self.cleaned(value.text()?), Some(source), None),
            FieldValues::Several(turns) => turns,
        };
        let mut turns = Vec::from_iter(turns.into_iter().map(|(turn, text)| (turn, self.cleaned(text))));
        turns.retain(|(_, text)| !text.is_empty());
        if turns.is_empty() {
            return self.around("".into(), Some(source), None);
        }
        let agree = |one: &Supervision, other: &Supervision| {
            self.fields_beside_own().all(|field| one.field(field) == other.field(field))
        };
        let (mut all, mut last) = (MarkedText::default(), None);
        for run in turns.chunk_by(|one, other| agree(one.0, other.0)) {
            all.text += last.map_or("", |last| between(last, run[0].0, separator));
            all.append(&self.around(joined(run, separator).into(), Some(source), Some(run[0].0))?);
            last = run.last().map(|(turn, _)| *turn);
        }
        Ok(all)
    }

    /// The template around a `text` that is clean already. The other fields are those of the `turn` that says it, or
    /// else the example's. Without an example, those that the turn lacks are empty.
    pub(super) fn around(
        &self,
        text: Cow<'_, str>,
        source: Option<FieldSource<'_, '_>>,
        turn: Option<&Supervision>,
    ) -> Result<MarkedText> {
        let Some(template) = &self.template else { return Ok(text.into_owned().into()) };
        template.fill(|field, slot| {
            let value = match (turn.and_then(|turn| turn.field(field)), source) {
                _ if field == self.own_field => return Ok(Cow::Borrowed(&*text)),
                (Some(value), _) => value.trim().into(),
                (None, None) => "".into(),
                (None, Some(source)) => as_text(match turn {
                    Some(turn) => source.of(field).own()?.ok_or_else(|| source.of(field).lacking(turn))?,
                    None => source.of(field).value(Joining::Names, None)?,
                })?,
            };
            let is_cleaned = slot == Slot::Text && !self.clean.is_empty();
            Ok(if is_cleaned { self.cleaned(&value).into_owned().into() } else { value })
        })
    }

    /// An example's prompt, if the stream has one.
    pub(super) fn prompt(&self, source: FieldSource<'_, '_>) -> Result<Option<MarkedText>> {
        let value = |field: &str, _| match self.joining_in_prompt(field) {
            Joining::Transcript => as_text(source.of(field).value(Joining::Transcript, None)?),
            _ => agreed(source, field),
        };
        self.prompt.as_ref().map(|prompt| prompt.fill(value)).transpose()
    }
}

/// The one value that all of an example has in a field of its prompt, its prefix or its suffix.
pub(super) fn agreed(source: FieldSource<'_, '_>, field: &str) -> Result<Cow<'static, str>> {
    as_text(source.of(field).agreed()?)
}

fn as_text(value: Cow<'_, Value<'static>>) -> Result<Cow<'static, str>> {
    Ok(value.text()?.to_owned().into())
}
