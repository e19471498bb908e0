//! Builds Whisper's labels from an example's supervisions, and the ids that its decoder is fed.

use std::sync::Arc;

use derive_setters::Setters;
use framefeed_core::value::Value;
use framefeed_core::{ClassSamples, Error, ErrorKind, Result, Supervision, quoted};
use framefeed_text::{TokenizerOptions, WhisperTokenizer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::field_source::FieldSource;
use crate::compose::LabelLimits;
use crate::draw::Draw;

/// The most tokens of earlier text that Whisper is given when it decodes.
const PROMPT_TOKENS: usize = 223;

/// What [`WhisperLabels`] are made of.
#[derive(Clone, Debug, Setters)]
#[non_exhaustive]
pub struct WhisperOptions {
    /// Whisper's tokenizer. Without a prefix, the labels start with each example's language, if it has one, and
    /// `<|transcribe|>`. Without a suffix, they end with `<|endoftext|>`.
    pub tokenizer: TokenizerOptions,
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
        Self { tokenizer, timestamps: 1.0, previous_text: 0.0, max_length: 448 }
    }
}

/// Whisper's labels: any prompt, the prefix, the text of each supervision between its times, and the suffix.
pub struct WhisperLabels {
    options: WhisperOptions,
    pub(super) tokens: Arc<WhisperTokenizer>,
    /// Whether the prefix has `<|startoftranscript|>`, which a model of Transformers would add itself.
    shows_start: bool,
    /// The prefix, less that token and `<|notimestamps|>`.
    task: Vec<u32>,
    suffix: Vec<u32>,
}

/// A text, with the seconds of the example at which it starts and ends.
type Segment<'a> = (f64, f64, &'a str);

/// The tokens of one example.
struct Sequence {
    /// The earlier text, if it gets that.
    prompt: Vec<u32>,
    /// All that follows `<|startoftranscript|>`.
    transcript: Vec<u32>,
}

impl WhisperLabels {
    /// Reads the tokenizer, and checks that it has the tokens which these options need.
    pub fn open(options: WhisperOptions) -> Result<Self> {
        let shares = [("timestamps", options.timestamps), ("previous_text", options.previous_text)];
        if let Some((key, share)) = shares.iter().find(|(_, share)| !(0.0..=1.0).contains(share)) {
            return Err(Error::config(format!("{key} is {share}, expected a share from 0 to 1")));
        }
        let tokens = WhisperTokenizer::open(&options.tokenizer)?;
        if options.timestamps > 0.0 {
            tokens.check_times()?;
        }
        let needed = [
            (options.timestamps < 1.0, WhisperTokenizer::NO_TIMES),
            (options.previous_text > 0.0, WhisperTokenizer::PROMPT),
            (options.previous_text > 0.0, WhisperTokenizer::START),
        ];
        needed.iter().filter(|own| own.0).try_for_each(|own| tokens.special(own.1).map(drop))?;

        let own = tokens.tokenizer();
        let marks = [WhisperTokenizer::START, WhisperTokenizer::NO_TIMES].map(|name| own.class(name));
        let shows_start = marks[0].is_some_and(|start| own.prefix().contains(&start));
        let task = own.prefix().iter().copied().filter(|&id| !marks.contains(&Some(id))).collect();
        let suffix = match own.suffix() {
            [] => own.class(WhisperTokenizer::END).into_iter().collect(),
            given => given.to_vec(),
        };
        Ok(Self { options, tokens: Arc::new(tokens), shows_start, task, suffix })
    }

    /// Whether it takes each example's language from the field `language`, since no prefix names one.
    pub fn needs_language(&self) -> bool {
        self.options.tokenizer.prefix.is_empty() && self.tokens.is_multilingual()
    }

    /// Whether some labels have a prompt, so that the decoder's inputs cannot be told from them.
    pub fn has_prompts(&self) -> bool {
        self.options.previous_text > 0.0
    }

    pub(super) fn identity(&self) -> String {
        let tokenizer = self.options.tokenizer.clone().base("");
        format!("{:?}", WhisperOptions { tokenizer, ..self.options.clone() })
    }

    /// Whether the labels depend on the speed or on chance.
    pub(super) fn are_drawn(&self) -> bool {
        self.options.timestamps > 0.0 || self.has_prompts()
    }

    /// In validation, all examples have times unless none has in training.
    pub(super) fn have_times(&self, draw: Draw) -> bool {
        chance(draw, b"timestamps").unwrap_or(0.0) < self.options.timestamps
    }

    /// In validation, no example has a prompt unless all have in training.
    fn have_prompt(&self, draw: Draw) -> bool {
        let share = self.options.previous_text;
        chance(draw, b"previous_text").map_or(share == 1.0, |chance| chance < share)
    }

    /// Fails if the example has no text, or a language that has no token.
    pub(super) fn check(&self, source: FieldSource<'_, '_>) -> Result<()> {
        let own = source.own()?;
        segments(source, own.as_deref())?;
        self.task_of(source).map(drop)
    }

    /// The tokens that an example's texts take of the [room](LabelLimits::token_room).
    pub(super) fn tokens_in(&self, source: FieldSource<'_, '_>) -> Result<u32> {
        let (own, unnamed) = (source.own()?, Supervision::default());
        let first = source.example.supervisions.first().unwrap_or(&unnamed);
        let all = segments(source, own.as_deref())?;
        Ok(all.iter().map(|(.., text)| self.tokens_of(first, text)).fold(0, u32::saturating_add))
    }

    /// The labels of an example that lasts `seconds` before any change of speed.
    pub(super) fn labels(
        &self,
        source: FieldSource<'_, '_>,
        draw: Draw,
        seconds: f64,
    ) -> Result<ClassSamples> {
        let (ids, prompt_len) = self.all_ids(self.sequence(source, draw, seconds)?)?;
        Ok(ClassSamples::from_ids(ids)?.with_prompt(prompt_len as u32))
    }

    /// For each of its labels, the token before it.
    pub(super) fn inputs(
        &self,
        source: FieldSource<'_, '_>,
        draw: Draw,
        seconds: f64,
    ) -> Result<ClassSamples> {
        let (mut ids, prompt_len) = self.all_ids(self.sequence(source, draw, seconds)?)?;
        let is_after_prompt = prompt_len > 0 || self.shows_start;
        let first = if is_after_prompt { WhisperTokenizer::PROMPT } else { WhisperTokenizer::START };
        ids.insert(0, self.tokens.special(first)?);
        ids.pop();
        ClassSamples::from_ids(ids)
    }

    /// The id of each label, and how many of the first take no loss.
    fn all_ids(&self, Sequence { prompt: mut ids, transcript }: Sequence) -> Result<(Vec<u32>, usize)> {
        if self.shows_start || !ids.is_empty() {
            ids.push(self.tokens.special(WhisperTokenizer::START)?);
        }
        let prompt_len = ids.len() - usize::from(self.shows_start);
        ids.extend(transcript);
        Ok((ids, prompt_len))
    }

    fn sequence(&self, source: FieldSource<'_, '_>, draw: Draw, seconds: f64) -> Result<Sequence> {
        let (own, example) = (source.own()?, source.example);
        let mut segments = segments(source, own.as_deref())?;
        segments.retain(|&(start, end, _)| Supervision::new(start, end).is_heard_in(0.0..seconds));
        let is_heard = |own: &&Supervision| own.is_heard_in(0.0..seconds);
        let has_words =
            |own: &Supervision| own.field(source.field).is_none_or(|text| !text.trim().is_empty());
        let is_silent = segments.is_empty() && !example.supervisions.iter().filter(is_heard).any(has_words);

        let task = self.task_of(source)?;
        let has_space = self.tokens.starts_with_space(&task, language_of(source));
        let mut transcript = match self.tokens.no_speech().filter(|_| is_silent) {
            Some(no_speech) => vec![no_speech],
            None if self.have_times(draw) => {
                let second = |at: f64| at.clamp(0.0, seconds) / draw.speed;
                let timed = segments.iter().map(|&(start, end, text)| (second(start), second(end), text));
                let cut_from = example.window.as_ref().and_then(|window| window.cut_from);
                let is_cut =
                    |own: &&Supervision| cut_from.is_some_and(|cut| own.start >= cut) && has_words(own);
                let cut = example.supervisions.iter().filter(is_cut).map(|own| own.start).reduce(f64::min);
                self.with_times(task, timed, cut.map(second), has_space)?
            }
            None => {
                let mut ids = task;
                ids.push(self.tokens.special(WhisperTokenizer::NO_TIMES)?);
                segments.iter().try_for_each(|segment| self.append(segment.2, has_space, &mut ids))?;
                ids
            }
        };
        if transcript.len() > self.room() {
            return Err(self.too_long(transcript.len()));
        }
        transcript.extend(&self.suffix);

        let before =
            example.window.as_ref().filter(|_| self.have_prompt(draw)).map_or(&[][..], |own| &own.before);
        // A prompt is followed by `<|startoftranscript|>`.
        let room = self.options.max_length.saturating_sub(transcript.len() + 1).min(PROMPT_TOKENS);
        Ok(Sequence { prompt: self.prompt(before, source.field, room, has_space)?, transcript })
    }

    /// The tokens that tell the language and the task.
    fn task_of(&self, source: FieldSource<'_, '_>) -> Result<Vec<u32>> {
        let Some(language) = language_of(source).filter(|_| self.needs_language()) else {
            return Ok(self.task.clone());
        };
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

    /// Adds the `segments` to `ids`, and then the start of the one that is `cut`.
    fn with_times<'a>(
        &self,
        mut ids: Vec<u32>,
        segments: impl Iterator<Item = Segment<'a>>,
        cut: Option<f64>,
        has_space: bool,
    ) -> Result<Vec<u32>> {
        for (start, end, text) in segments {
            ids.push(self.tokens.time(start)?);
            self.append(text, has_space, &mut ids)?;
            ids.push(self.tokens.time(end)?);
        }
        ids.extend(cut.map(|start| self.tokens.time(start)).transpose()?);
        Ok(ids)
    }

    /// Up to `room` of the last tokens of what was said `before`.
    fn prompt(&self, before: &[Supervision], field: &str, room: usize, has_space: bool) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        let texts = before.iter().rev().filter_map(|own| own.field(field)).map(str::trim);
        for text in texts.filter(|text| !text.is_empty()) {
            if ids.len() >= room {
                break;
            }
            let later = ids.len();
            self.append(text, has_space, &mut ids)?;
            ids.rotate_left(later);
        }
        Ok(ids.split_off(ids.len().saturating_sub(room)))
    }

    fn append(&self, text: &str, has_space: bool, ids: &mut Vec<u32>) -> Result<()> {
        self.tokens.tokenizer().append(&[if has_space { " " } else { "" }, text].concat(), ids)
    }

    /// The tokens that fit between `<|startoftranscript|>` and the suffix.
    fn room(&self) -> usize {
        self.options.max_length.saturating_sub(self.suffix.len() + usize::from(self.shows_start))
    }

    fn too_long(&self, len: usize) -> Error {
        let (len, most) = (len + self.suffix.len() + usize::from(self.shows_start), self.options.max_length);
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
        let task = if self.needs_language() { 2 } else { self.task.len() };
        self.room().saturating_sub(task + 1) as u32
    }

    fn tokens_of(&self, supervision: &Supervision, text: &str) -> u32 {
        let (has_space, mut ids) =
            (self.tokens.starts_with_space(&self.task, told_language(supervision)), Vec::new());
        // A text that has no tokens is refused by name when its labels are made.
        _ = self.append(text, has_space, &mut ids);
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
        return Ok(turns.into_iter().map(|(turn, text)| (turn.start, turn.end, text)).collect());
    };
    let (all, text) = (source.example.supervisions.iter(), own.text()?);
    let spans = all.map(|turn| (turn.start, turn.end));
    let (start, end) =
        spans.reduce(|all, own| (all.0.min(own.0), all.1.max(own.1))).unwrap_or((0.0, f64::INFINITY));
    Ok((!text.is_empty()).then_some((start, end, text)).into_iter().collect())
}
