//! Whisper's special tokens: its times, its languages, and the marks around a transcript.

use framefeed_core::{ClassNames, Error, ErrorKind, Result, quoted};

use super::languages;
use super::options::TokenizerOptions;
use super::specials::looks_special;
use super::text_tokenizer::Tokenizer;

/// The times from 0 to 30 s.
const TIMES: u32 = 1501;
const TIMES_A_SECOND: f64 = 50.0;
/// The id of `<|endoftext|>` in the models for English alone, which are told neither a language nor a task.
const END_IN_ENGLISH_MODELS: u32 = 50256;

/// A tokenizer with Whisper's special tokens. A file that lacks the times gets them after `<|notimestamps|>`.
///
/// As [`ClassNames`], it spells the text alone: without the prompt, the times and the other special tokens.
pub struct WhisperTokenizer {
    tokenizer: Tokenizer,
    /// The id of each time. It is empty if the tokenizer has none, and leaves no room for them.
    times: Vec<u32>,
    classes: usize,
}

fn time_name(step: u32) -> String {
    format!("<|{:.2}|>", f64::from(step) / TIMES_A_SECOND)
}

impl WhisperTokenizer {
    /// The token that starts a prompt.
    pub const PROMPT: &str = "<|startofprev|>";
    /// The token that starts a transcript.
    pub const START: &str = "<|startoftranscript|>";
    /// The token that ends a transcript.
    pub const END: &str = "<|endoftext|>";
    /// The token that says that no times will come.
    pub const NO_TIMES: &str = "<|notimestamps|>";

    /// Reads the tokenizer, and finds its times.
    pub fn open(options: &TokenizerOptions) -> Result<Self> {
        let tokenizer = Tokenizer::open(options)?;
        let own = tokenizer.classes().ok_or_else(|| Error::config("expected Whisper's tokenizer.json"))?;
        let next = tokenizer.class(Self::NO_TIMES).map(|id| id + 1);
        let times: Vec<u32> = match tokenizer.class(&time_name(0)) {
            Some(_) => (0..TIMES).map_while(|step| tokenizer.class(&time_name(step))).collect(),
            None => next.map(|first| first..first + TIMES).into_iter().flatten().collect(),
        };
        let is_taken = |&id: &u32| tokenizer.name(id).is_some();
        let collides = tokenizer.class(&time_name(0)).is_none() && times.iter().any(is_taken);
        let times = if collides { Vec::new() } else { times };
        let classes = times.iter().map(|&id| id as usize + 1).fold(own, usize::max);
        Ok(Self { tokenizer, times, classes })
    }

    /// What cuts the text, with the prefix and the suffix.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// The number of classes, the times among them.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The id of a special token. It is an error if there is none.
    pub fn special(&self, name: &str) -> Result<u32> {
        let missing =
            || Error::config(format!("the tokenizer has no {name}; expected Whisper's tokenizer.json"));
        self.tokenizer.class(name).ok_or_else(missing)
    }

    /// The token that says that nobody speaks. Older files have another name for it.
    pub fn no_speech(&self) -> Option<u32> {
        ["<|nospeech|>", "<|nocaptions|>"].into_iter().find_map(|name| self.tokenizer.class(name))
    }

    /// Whether its model is told the language and the task.
    pub fn is_multilingual(&self) -> bool {
        self.tokenizer.class(Self::END) != Some(END_IN_ENGLISH_MODELS)
            && self.tokenizer.class("<|transcribe|>").is_some()
    }

    /// The token of a language that is given by its code, its locale or its English name.
    pub fn language(&self, language: &str) -> Result<u32> {
        self.tokenizer.class(&format!("<|{}|>", languages::code(language))).ok_or_else(|| {
            let message =
                format!("the tokenizer has no token for the language {}", quoted(language.as_bytes()));
            Error::new(ErrorKind::UnknownLabel, message)
                .note("name one with prefix = [\"<|en|>\", \"<|transcribe|>\"]")
        })
    }

    /// Whether a text gets a space before it, after the tokens `prefix`. `language` counts if those name none.
    pub fn starts_with_space(&self, prefix: &[u32], language: Option<&str>) -> bool {
        let names: Vec<_> = prefix.iter().filter_map(|&id| self.tokenizer.name(id)).collect();
        let words = || names.iter().filter_map(|name| name.strip_prefix("<|")?.strip_suffix("|>"));
        let named = words().find(|word| word.len() <= 3).or(language);
        // A translation is in English.
        words().any(|word| word == "translate") || named.is_none_or(languages::has_spaces)
    }

    /// Fails unless it has times.
    pub fn check_times(&self) -> Result<()> {
        if self.times.is_empty() {
            let message = format!("the tokenizer has no <|0.00|>, and does not end with {}", Self::NO_TIMES);
            return Err(Error::config(message).note("expected Whisper's tokenizer.json"));
        }
        Ok(())
    }

    /// The token of the time that is nearest to `second`.
    pub fn time(&self, second: f64) -> Result<u32> {
        self.times.get((second * TIMES_A_SECOND).round() as usize).copied().ok_or_else(|| {
            let last = self.times.len().saturating_sub(1) as f64 / TIMES_A_SECOND;
            let message = format!("there is speech at {second:.2} s, but Whisper's times end at {last} s");
            Error::new(ErrorKind::Range, message).note("[windows] with seconds = 30 cuts long recordings")
        })
    }

    fn step_of(&self, class: u32) -> Option<u32> {
        self.times.iter().position(|&own| own == class).map(|step| step as u32)
    }
}

impl ClassNames for WhisperTokenizer {
    fn name(&self, class: u32) -> Option<String> {
        self.tokenizer.name(class).or_else(|| self.step_of(class).map(time_name))
    }

    fn decode(&self, classes: &[u32]) -> Result<String> {
        let start = self.tokenizer.class(Self::START);
        let spoken = &classes[classes.iter().position(|&id| Some(id) == start).unwrap_or(0)..];
        let is_special = |&id: &u32| self.name(id).is_some_and(|name| looks_special(&name));
        let text: Vec<_> = spoken.iter().copied().filter(|id| !is_special(id)).collect();
        Ok(self.tokenizer.decode(&text)?.trim().into())
    }
}
