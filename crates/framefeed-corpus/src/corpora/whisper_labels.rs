//! Builds Whisper's labels from an example's supervisions, and the ids that its decoder is fed.

use std::borrow::Cow;
use std::sync::Arc;

use derive_setters::Setters;
use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Result, Supervision, lacks, quoted};
use framefeed_text::{MarkedText, TokenizerOptions, WhisperTokenizer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::field_source::{FieldSource, Turn};
use super::prompted::{ModelInputs, Prompted};
use super::wording::{Wording, agreed};
use crate::compose::LabelLimits;
use crate::draw::Draw;

/// The most tokens of earlier text that Whisper is given when it decodes.
const PROMPT_TOKENS: usize = 223;

/// What [`WhisperLabels`] are made of.
#[derive(Clone, Debug, Setters)]
#[non_exhaustive]
pub struct WhisperOptions {
    /// Whisper's tokenizer. Without a prefix, the labels start with each example's language and
    /// `<|transcribe|>`. Without a suffix, they end with `<|endoftext|>`.
    pub tokenizer: TokenizerOptions,
    /// What is made of each supervision's text. Its prompt comes before the text of earlier windows.
    pub wording: Wording,
    /// The share of the examples whose labels have times. Default: 1.
    pub timestamps: f64,
    /// The share of the windows that get the text before them as a prompt. Default: 0.
    pub previous_text: f64,
    /// The most tokens that the decoder has room for. Default: 448.
    pub max_length: usize,
}

impl WhisperOptions {
    /// Labels with times, and without a prompt.
    pub fn new(tokenizer: TokenizerOptions) -> Self {
        Self { tokenizer, wording: Wording::default(), timestamps: 1.0, previous_text: 0.0, max_length: 448 }
    }
}

/// Whisper's labels: any prompt, the prefix, the text of each supervision between its times, and the suffix.
pub struct WhisperLabels {
    options: WhisperOptions,
    pub(super) tokens: Arc<WhisperTokenizer>,
    /// Whether the prefix has `<|startoftranscript|>`, which a model of Transformers would add itself.
    shows_start: bool,
    /// That token and `<|notimestamps|>`, which are taken out of the prefix and put where they belong.
    marks: [Option<u32>; 2],
    /// The suffix, if the options have none.
    end: Option<u32>,
}

/// A text, with the seconds of the example at which it starts and ends.
struct Segment<'a> {
    start: f64,
    end: f64,
    text: Cow<'a, str>,
    /// The supervision that says it, unless it is the example's own.
    turn: Option<&'a Supervision>,
}

impl WhisperLabels {
    /// Reads the tokenizer, and checks that it has the tokens which these options need.
    pub fn open(mut options: WhisperOptions) -> Result<Self> {
        let shares = [("timestamps", options.timestamps), ("previous_text", options.previous_text)];
        if let Some((key, share)) = shares.iter().find(|(_, share)| !(0.0..=1.0).contains(share)) {
            return Err(Error::config(format!("{key} is {share}, expected a share from 0 to 1")));
        }
        let tokens = WhisperTokenizer::open(&options.tokenizer)?;
        if options.timestamps > 0.0 {
            tokens.check_times()?;
        }
        let has_prompts = options.previous_text > 0.0 || options.wording.prompt.is_some();
        let needed = [
            (options.timestamps < 1.0, WhisperTokenizer::NO_TIMES),
            (has_prompts, WhisperTokenizer::PROMPT),
            (has_prompts, WhisperTokenizer::START),
        ];
        needed.iter().filter(|own| own.0).try_for_each(|own| tokens.special(own.1).map(drop))?;

        let own = tokens.tokenizer();
        let marks = [WhisperTokenizer::START, WhisperTokenizer::NO_TIMES].map(|name| own.class(name));
        let shows_start = marks[0].is_some() && own.prefix().any(|id| id == marks[0]);
        let end = own.class(WhisperTokenizer::END).filter(|_| options.tokenizer.suffix.is_empty());
        options.wording = options.wording.marked_by(own);
        Ok(Self { options, tokens: Arc::new(tokens), shows_start, marks, end })
    }

    /// Whether it takes each example's language from the field `language`, since no prefix names one.
    pub fn needs_language(&self) -> bool {
        self.options.tokenizer.prefix.is_empty() && self.tokens.is_multilingual()
    }

    /// Whether some labels have the text before their window as a prompt.
    pub(super) fn needs_text_before(&self) -> bool {
        self.options.previous_text > 0.0
    }

    pub(super) fn identity(&self) -> String {
        let tokenizer = self.options.tokenizer.clone().base("");
        format!("{:?}", WhisperOptions { tokenizer, ..self.options.clone() })
    }

    /// Whether the labels depend on the speed or on chance.
    pub(super) fn are_drawn(&self) -> bool {
        self.options.timestamps > 0.0 || self.needs_text_before()
    }

    /// In validation, all examples have times unless none has in training.
    pub(super) fn have_times(&self, draw: Draw) -> bool {
        chance(draw, b"timestamps").unwrap_or(0.0) < self.options.timestamps
    }

    /// In validation, no example has it unless all have in training.
    fn have_text_before(&self, draw: Draw) -> bool {
        let share = self.options.previous_text;
        chance(draw, b"previous_text").map_or(share == 1.0, |chance| chance < share)
    }

    /// Fails if the example lacks a field, or if its language or another field names no token.
    pub(super) fn check(&self, source: FieldSource<'_, '_>) -> Result<()> {
        let (own, wording) = (source.own()?, &self.options.wording);
        let segments = segments(source, own.as_deref())?;
        // Labels without speech name no language.
        if segments.is_empty() {
            return Ok(());
        }
        for Segment { text, turn, .. } in segments.into_iter().filter(|_| wording.template.is_some()) {
            self.tokens.tokenizer().check_marked(&wording.around(text, Some(source), turn)?)?;
        }
        wording.prompt(source)?.iter().try_for_each(|prompt| self.tokens.tokenizer().check_marked(prompt))?;
        self.append_suffix(source, &mut self.task_of(source)?)
    }

    /// The tokens that an example's texts take of the [room](LabelLimits::token_room).
    pub(super) fn tokens_in(&self, source: FieldSource<'_, '_>) -> Result<u32> {
        let (own, unnamed) = (source.own()?, Supervision::default());
        let first = source.example.supervisions.first().unwrap_or(&unnamed);
        let all = segments(source, own.as_deref())?;
        Ok(all
            .iter()
            .map(|own| self.tokens_of(own.turn.unwrap_or(first), &own.text))
            .fold(0, u32::saturating_add))
    }

    /// All the tokens that the decoder sees of an example that lasts `seconds` before any change of speed.
    pub(super) fn tokens_of_example(
        &self,
        source: FieldSource<'_, '_>,
        draw: Draw,
        seconds: f64,
    ) -> Result<Prompted> {
        let (mut transcript, has_space) = self.transcript(source, draw, seconds)?;
        if transcript.len() > self.room() {
            return Err(self.too_long(transcript.len()));
        }
        self.append_suffix(source, &mut transcript)?;
        // A prompt is followed by `<|startoftranscript|>`.
        let room = self.options.max_length.saturating_sub(transcript.len() + 1).min(PROMPT_TOKENS);
        let mut ids = self.prompt(source, draw, room, has_space)?;

        // Where no inputs are delivered, nobody sees the first token, and the tokenizer need not have it.
        let special = |name| self.tokens.tokenizer().class(name).unwrap_or_default();
        if self.shows_start || !ids.is_empty() {
            ids.insert(0, special(WhisperTokenizer::PROMPT));
        }
        ids.push(special(WhisperTokenizer::START));
        let prompt_len = ids.len() - usize::from(self.shows_start);
        ids.extend(transcript);
        Ok(Prompted { ids, prompt_len, inputs: Some(ModelInputs::DecoderInputIds) })
    }

    /// The tokens between `<|startoftranscript|>` and the suffix, and whether a text in them starts with a space.
    fn transcript(&self, source: FieldSource<'_, '_>, draw: Draw, seconds: f64) -> Result<(Vec<u32>, bool)> {
        let (own, example, wording) = (source.own()?, source.example, &self.options.wording);
        let mut segments = segments(source, own.as_deref())?;
        segments.iter_mut().for_each(|own| own.text = wording.cleaned(&own.text).into_owned().into());
        segments.retain(|own| {
            !own.text.is_empty() && Supervision::new(own.start, own.end).is_heard_in(0.0..seconds)
        });
        let is_heard = |own: &&Supervision| own.is_heard_in(0.0..seconds);
        let has_words = |own: &Supervision| {
            own.field(source.field).is_none_or(|text| !wording.cleaned(text).trim().is_empty())
        };
        let is_silent = segments.is_empty() && !example.supervisions.iter().filter(is_heard).any(has_words);

        let no_speech = self.tokens.no_speech().filter(|_| is_silent);
        let mut ids = self.task_of(source).or_else(|error| no_speech.map(|_| Vec::new()).ok_or(error))?;
        let has_space = self.tokens.starts_with_space(&ids, language_of(source));
        if let Some(no_speech) = no_speech {
            return Ok((vec![no_speech], has_space));
        }
        let have_times = self.have_times(draw);
        let time =
            |at: f64| have_times.then(|| self.tokens.time(at.clamp(0.0, seconds) / draw.speed)).transpose();
        if !have_times {
            ids.push(self.tokens.special(WhisperTokenizer::NO_TIMES)?);
        }
        for Segment { start, end, text, turn } in segments {
            ids.extend(time(start)?);
            self.append(&wording.around(text, Some(source), turn)?, has_space, &mut ids)?;
            ids.extend(time(end)?);
        }
        let cut_from = example.window.as_ref().and_then(|window| window.cut_from);
        let is_cut = |own: &&Supervision| cut_from.is_some_and(|cut| own.start >= cut) && has_words(own);
        if let Some(cut) = example.supervisions.iter().filter(is_cut).map(|own| own.start).reduce(f64::min) {
            ids.extend(time(cut)?);
        }
        Ok((ids, has_space))
    }

    /// The prefix without its [marks](Self::marks), where the fields have these `values`.
    fn given_task<'a>(&self, values: impl Fn(&str) -> Result<Cow<'a, str>>) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        self.tokens.tokenizer().append_prefix(values, &mut ids)?;
        ids.retain(|&id| !self.marks.contains(&Some(id)));
        Ok(ids)
    }

    /// The tokens that tell the language and the task.
    fn task_of(&self, source: FieldSource<'_, '_>) -> Result<Vec<u32>> {
        if !self.needs_language() {
            return self.given_task(|field| agreed(source, field));
        }
        let language =
            language_of(source).ok_or_else(|| lacks("language").note("`prefix` can name one for all"))?;
        let token = self.tokens.language(language)?;
        let mut others =
            source.example.whole_supervisions().filter_map(told_language).filter(|&own| own != language);
        if let Some(other) = others.find(|own| self.tokens.language(own).ok() != Some(token)) {
            let [one, other] = [language, other].map(|own| quoted(own.as_bytes()));
            let message =
                format!("the labels name one language, but one supervision has {one} and another {other}");
            return Err(Error::new(ErrorKind::Ambiguous, message).note("`prefix` can name one for all"));
        }
        Ok(vec![token, self.tokens.special("<|transcribe|>")?])
    }

    /// Up to `room` tokens: the last of the stream's own prompt, and then the last of what was said before the window.
    fn prompt(
        &self,
        source: FieldSource<'_, '_>,
        draw: Draw,
        room: usize,
        has_space: bool,
    ) -> Result<Vec<u32>> {
        let (wording, mut given, mut ids) = (&self.options.wording, Vec::new(), Vec::new());
        if let Some(prompt) = wording.prompt(source)?.filter(|prompt| !prompt.text.is_empty()) {
            self.append(&prompt, has_space, &mut given)?;
            given.drain(..given.len().saturating_sub(room));
        }
        let room = room - given.len();
        let window = source.example.window.as_ref().filter(|_| self.have_text_before(draw));
        for turn in window.into_iter().flat_map(|window| window.before.iter().rev()) {
            if ids.len() >= room {
                break;
            }
            let (text, later) =
                (wording.cleaned(turn.field(source.field).unwrap_or_default().trim()), ids.len());
            if !text.is_empty() {
                self.append(&wording.around(text, Some(source), Some(turn))?, has_space, &mut ids)?;
                ids.rotate_left(later);
            }
        }
        given.extend(&ids[ids.len().saturating_sub(room)..]);
        Ok(given)
    }

    fn append(&self, text: &MarkedText, has_space: bool, ids: &mut Vec<u32>) -> Result<()> {
        let mut spaced = MarkedText::from(String::from(if has_space { " " } else { "" }));
        spaced.append(text);
        self.tokens.tokenizer().append_marked(&spaced, ids)
    }

    fn append_suffix(&self, source: FieldSource<'_, '_>, ids: &mut Vec<u32>) -> Result<()> {
        ids.extend(self.end);
        self.tokens.tokenizer().append_suffix(|field| agreed(source, field), ids)
    }

    /// The labels besides those of the [transcript](Self::transcript) and of any prompt.
    fn fixed_len(&self) -> usize {
        self.options.tokenizer.suffix.len() + usize::from(self.end.is_some()) + usize::from(self.shows_start)
    }

    /// The tokens that fit between `<|startoftranscript|>` and the suffix.
    fn room(&self) -> usize {
        self.options.max_length.saturating_sub(self.fixed_len())
    }

    fn too_long(&self, len: usize) -> Error {
        let (len, most) = (len + self.fixed_len(), self.options.max_length);
        Error::new(
            ErrorKind::Range,
            format!("the labels have {len} tokens, but the decoder has room for {most}"),
        )
        .note("shorter windows or utterances have fewer, and `max_length` tells of a decoder with more room")
    }
}

impl LabelLimits for WhisperLabels {
    fn token_room(&self) -> u32 {
        // One more token is `<|notimestamps|>`, or the start of a supervision that is cut.
        let given = self.tokens.tokenizer().prefix().filter(|id| id.is_none() || !self.marks.contains(id));
        let task = if self.needs_language() { 2 } else { given.count() };
        self.room().saturating_sub(task + 1) as u32
    }

    fn tokens_of(&self, supervision: &Supervision, text: &str) -> u32 {
        let task =
            self.given_task(|field| supervision.field(field).map(Cow::from).ok_or_else(|| lacks(field)));
        let has_space = self.tokens.starts_with_space(&task.unwrap_or_default(), told_language(supervision));
        let (wording, mut ids) = (&self.options.wording, Vec::new());
        // A text that has no tokens is refused by name when its labels are made.
        _ = wording
            .around(wording.cleaned(text), None, Some(supervision))
            .and_then(|text| self.append(&text, has_space, &mut ids));
        ids.len() as u32 + if self.options.timestamps > 0.0 { 2 } else { 0 }
    }

    fn language(&self, supervision: &Supervision) -> Option<u32> {
        self.tokens.language(told_language(supervision).filter(|_| self.needs_language())?).ok()
    }
}

/// A number from 0 up to 1 that is drawn for one `purpose`. There is none in validation.
fn chance(draw: Draw, purpose: &[u8]) -> Option<f64> {
    draw.random.map(|bits| (xxh3_64_with_seed(purpose, bits) >> 11) as f64 / (1_u64 << 53) as f64)
}

fn told_language(supervision: &Supervision) -> Option<&str> {
    supervision.field("language").filter(|language| !language.is_empty())
}

/// The language of the first supervision that tells one, or else of the last before the window.
fn language_of<'a>(source: FieldSource<'a, '_>) -> Option<&'a str> {
    let before = source.example.window.iter().flat_map(|window| window.before.iter().rev());
    source.example.supervisions.iter().chain(before).find_map(told_language)
}

/// What is said, by start. If the example has its `own` text and no supervisions that divide it, that is one segment.
fn segments<'a>(source: FieldSource<'a, '_>, own: Option<&'a Value<'static>>) -> Result<Vec<Segment<'a>>> {
    let Some(own) = own.filter(|own| !source.is_divided(own)) else {
        let turns = source.transcript(own.is_some())?;
        let segment = |(turn, text): Turn<'a>| Segment {
            start: turn.start,
            end: turn.end,
            text: text.into(),
            turn: Some(turn),
        };
        return Ok(turns.into_iter().map(segment).collect());
    };
    let (all, text) = (source.example.supervisions.iter(), own.text()?);
    let spans = all.map(|turn| (turn.start, turn.end));
    let (start, end) =
        spans.reduce(|all, own| (all.0.min(own.0), all.1.max(own.1))).unwrap_or((0.0, f64::INFINITY));
    Ok((!text.is_empty())
        .then_some(Segment { start, end, text: text.into(), turn: None })
        .into_iter()
        .collect())
}
