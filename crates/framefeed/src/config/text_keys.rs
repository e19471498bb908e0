//! What a stream's keys for text say together: its templates, its prompt and its limits a second.

use framefeed_core::{Error, Result};
use framefeed_corpus::{ModelInputs, NO_FIELD, Wording};
use framefeed_manifest::{TEXT_NAMES, suggests_transcript};
use framefeed_text::{Slot, Template, Token};

use super::stream::StreamConfig;
use super::target::Target;

/// Whether a field or a file of this name usually tells what is said.
pub(crate) fn names_transcript(name: &str) -> bool {
    TEXT_NAMES.iter().any(|usual| name.eq_ignore_ascii_case(usual)) || suggests_transcript(name)
}

impl StreamConfig {
    /// The field of the stream called `name`. Of a template's fields it is the one that holds the transcript, or else
    /// the last.
    pub fn own_field<'a>(&'a self, name: &'a str) -> &'a str {
        let usual = if self.target == Some(Target::Whisper) { "text" } else { name };
        let (None, Some(template)) = (&self.field, &self.template) else {
            return self.field.as_deref().unwrap_or(usual);
        };
        let all = || fields_in_text(template);
        let likely = all().find(|&own| names_transcript(own)).or_else(|| all().find(|&own| own == usual));
        likely.or_else(|| all().last()).unwrap_or(NO_FIELD)
    }

    /// Whether its labels can start with a prompt, over which a minibatch has its `pad` in place of ids.
    pub fn has_prompts(&self) -> bool {
        self.prompt.is_some() || self.previous_text.is_some_and(|share| share > 0.0)
    }

    /// How a model is fed its tokens, if a minibatch has those inputs as one more stream.
    pub fn model_inputs(&self) -> Option<ModelInputs> {
        let is_whisper = self.target == Some(Target::Whisper);
        let usual = if is_whisper { ModelInputs::DecoderInputIds } else { ModelInputs::InputIds };
        self.inputs.or(self.has_prompts().then_some(usual))
    }

    /// Whether it has a key that can name fields in braces, or adds a stream.
    pub fn may_name_fields(&self) -> bool {
        let has_brace = |token: &Token| matches!(token, Token::Name(name) if name.contains('{'));
        self.template.is_some()
            || self.model_inputs().is_some()
            || self.prefix.iter().chain(&self.suffix).any(has_brace)
    }

    pub(crate) fn wording(&self, name: &str) -> Wording {
        let mut wording = Wording::default();
        (wording.clean, wording.own_field) = (self.clean.clone(), self.own_field(name).into());
        (wording.template, wording.prompt) = (self.template.clone(), self.prompt.clone());
        let in_prompt = self.prompt.iter().flat_map(Template::fields);
        wording.transcripts = in_prompt.filter(|own| names_transcript(own)).map(String::from).collect();
        wording
    }

    /// The first key that is set, of those that need the other fields or the duration of an utterance.
    pub(crate) fn key_of_utterance(&self) -> Option<&'static str> {
        let keys = [
            ("template", self.template.is_some()),
            ("prompt", self.prompt.is_some()),
            ("inputs", self.inputs.is_some()),
            ("placeholder", self.placeholder.is_some()),
            ("min_per_second", self.min_per_second.is_some()),
            ("max_per_second", self.max_per_second.is_some()),
        ];
        keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
    }

    pub(super) fn validate_text_keys(&self) -> Result<()> {
        let (least, most) =
            (self.min_per_second.unwrap_or(0.0), self.max_per_second.unwrap_or(f64::INFINITY));
        if !(0.0..=most).contains(&least) {
            return Err(Error::config("expected 0 ≤ min_per_second ≤ max_per_second"));
        }
        if let Some((field, template)) = self.field.as_deref().zip(self.template.as_ref())
            && fields_in_text(template).all(|own| own != field)
        {
            return Err(Error::config(format!(
                "`template` stands in place of `field`, and has no {{{field}}}"
            ))
            .note("leave `field` out"));
        }
        if self.own_field("") == NO_FIELD && (self.target.is_some() || least > 0.0 || most.is_finite()) {
            return Err(Error::config("`template` has no field for the transcript, such as {text}"));
        }
        if self.count_total && self.has_prompts() {
            return Err(Error::config(
                "count_total would count the tokens of the prompt, which take no loss",
            ));
        }
        if self.tokenizer.as_deref() == Some("ids") && !self.clean.is_empty() {
            return Err(Error::config("`clean` does not apply to tokenizer = \"ids\""));
        }
        self.placeholder.iter().try_for_each(|own| own.with_id(0).and_then(|_| self.check_once(&own.token)))
    }

    /// Refuses a placeholder that is not written exactly once.
    fn check_once(&self, token: &Token) -> Result<()> {
        let literals = self.prompt.iter().chain(&self.template).flat_map(Template::literals);
        let spelt = match token {
            Token::Name(name) => literals.map(|own| own.matches(name).count()).sum(),
            _ => 0,
        };
        match spelt + self.prefix.iter().chain(&self.suffix).filter(|own| *own == token).count() {
            1 => Ok(()),
            count => Err(Error::config(format!(
                "placeholder.token must stand once in `prompt`, `template`, `prefix` or `suffix`, not {count} times"
            ))),
        }
    }
}

fn fields_in_text(template: &Template) -> impl Iterator<Item = &str> {
    template.slots().filter(|&(_, slot)| slot == Slot::Text).map(|(field, _)| field)
}
