//! Decodes a CTC model's output, and scores it against the transcripts.

use std::ops::AddAssign;
use std::path::PathBuf;

use clap::Args;
use framefeed::{Alignment, Config, Error, Minibatch, Result, Storage, StreamConfig, StreamInfo};
use framefeed_eval::{Errors, Variable, decode_greedily};
use serde::{Deserialize, Serialize};

use super::choices::{stream_called, stream_choices};

/// What toolkits call the blank. Transformers' models use their padding for it.
const BLANK_NAMES: [&str; 4] = ["<blank>", "<blk>", "<pad>", "[PAD]"];

#[derive(Args, Debug)]
pub(super) struct TranscriptionArguments {
    /// Write each utterance's key and decoded text to this file
    #[arg(long, value_name = "FILE")]
    pub(super) hypotheses: Option<PathBuf>,
    /// The stream whose tokens a CTC model emits [default: the only one with a tokenizer that fits the output]
    #[arg(long, value_name = "STREAM")]
    tokens: Option<String>,
    /// The class of CTC's blank [default: the one after the tokens, or the token <blank>, <blk>, <pad> or [PAD]]
    #[arg(long, value_name = "ID")]
    blank: Option<u32>,
}

pub(super) struct Transcriber {
    tokens: StreamInfo,
    classes: usize,
    blank: u32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct ErrorCounts {
    pub(super) words: Errors,
    pub(super) characters: Errors,
}

impl AddAssign for ErrorCounts {
    fn add_assign(&mut self, other: Self) {
        self.words += other.words;
        self.characters += other.characters;
    }
}

fn cuts_text(stream: &StreamConfig) -> bool {
    stream.tokenizer.as_deref().is_some_and(|kind| !["none", "label"].contains(&kind))
}

/// Whether the stream is a transcript in tokens, rather than a label for each frame.
pub(super) fn holds_tokens(config: &Config, stream: &StreamInfo) -> bool {
    stream.alignment == Alignment::Free && config.streams.get(&stream.name).is_some_and(cuts_text)
}

/// The config with strings in place of all the tokens that are not needed as ids, or `None` if there are none. A
/// word or a speaker that training never saw then costs no utterance, and each reference word is scored.
pub(super) fn as_written(config: &Config, needs_ids: impl Fn(&str) -> bool) -> Option<Config> {
    let mut written = config.clone();
    for (name, stream) in &mut written.streams {
        if stream.tokenizer.as_deref().is_some_and(|kind| !["none", "ids"].contains(&kind))
            && !needs_ids(name)
        {
            let mut text = StreamConfig::supplied().tokenizer("none");
            (text.format, text.key) = (stream.format, stream.key);
            (text.path, text.field) = (stream.path.clone(), stream.field.clone());
            text.field = text.field.or_else(|| stream.target.map(|_| stream.own_field(name).into()));
            (text.clean, text.template) = (stream.clean.clone(), stream.template.clone());
            text.separator = stream.separator.clone();
            *stream = text;
        }
    }
    (written != *config).then_some(written)
}

impl TranscriptionArguments {
    /// `None` if there is nothing to decode.
    pub(super) fn transcriber(
        &self,
        config: &Config,
        streams: &[&StreamInfo],
        node: &Variable,
    ) -> Result<Option<Transcriber>> {
        let Some(tokens) = self.choose_tokens(config, streams, node)? else { return Ok(None) };
        let (name, classes) = (&tokens.name, node.dim());
        if tokens.storage != Storage::Classes {
            return Err(Error::config(format!("stream {name:?} holds no tokens; give it a `tokenizer`")));
        }
        if !fits(tokens, node) {
            let found = tokens.dim();
            return Err(Error::config(format!(
                "stream {name:?} has {found} classes, but the output has {classes}"
            ))
            .note("they must be as many, or the output may have one more for the blank"));
        }
        let blank = self.blank.or_else(|| usual_blank(tokens, classes));
        let blank = blank.ok_or_else(|| {
            Error::config(format!("give --blank, since no token of {name:?} is called {BLANK_NAMES:?}"))
        })?;
        if blank as usize >= classes || (classes > tokens.dim() && blank as usize != tokens.dim()) {
            return Err(Error::config(format!(
                "class {blank} cannot be the blank of {classes} classes for {} tokens",
                tokens.dim()
            ))
            .note("if the blank comes before the tokens, give the stream `reserve_blank = true`"));
        }
        log::info!("the output is decoded into the tokens of {name:?}, with class {blank} as the blank");
        Ok(Some(Transcriber { tokens: tokens.clone(), classes, blank }))
    }

    fn choose_tokens<'a>(
        &self,
        config: &Config,
        streams: &[&'a StreamInfo],
        node: &Variable,
    ) -> Result<Option<&'a StreamInfo>> {
        if let Some(name) = &self.tokens {
            return stream_called(streams, name).map(Some);
        }
        let all: Vec<&StreamInfo> =
            streams.iter().copied().filter(|stream| holds_tokens(config, stream)).collect();
        let is_asked = self.hypotheses.is_some() || self.blank.is_some();
        match (&all[..], &all.iter().copied().filter(|stream| fits(stream, node)).collect::<Vec<_>>()[..]) {
            (_, [only]) => Ok(Some(only)),
            ([only], []) if is_asked => Ok(Some(only)),
            ([], _) if is_asked => {
                Err(Error::config("decoding needs a stream with a `tokenizer`, or --tokens"))
            }
            ([], _) => Ok(None),
            (all, []) if !is_asked => {
                log::info!(
                    "nothing is decoded: the output has {} classes, unlike {}",
                    node.dim(),
                    stream_choices(all)
                );
                Ok(None)
            }
            (all, _) => {
                Err(Error::config(format!("choose the tokens with --tokens: {}", stream_choices(all))))
            }
        }
    }
}

fn fits(tokens: &StreamInfo, node: &Variable) -> bool {
    [tokens.dim(), tokens.dim() + 1].contains(&node.dim())
}

fn usual_blank(tokens: &StreamInfo, classes: usize) -> Option<u32> {
    if classes > tokens.dim() {
        return Some(tokens.dim() as u32);
    }
    let names = tokens.class_names()?;
    let called = |name| (0..classes as u32).find(|&class| names.name(class).as_deref() == Some(name));
    BLANK_NAMES.into_iter().find_map(called)
}

impl Transcriber {
    /// The hypothesis for the `scores` of utterance `number`, and its errors.
    pub(super) fn transcribe(
        &self,
        scores: &[f32],
        batch: &Minibatch,
        number: usize,
    ) -> Result<(String, ErrorCounts)> {
        let hypothesis = self.spell(&decode_greedily(scores, self.classes, self.blank))?;
        let tokens = batch.stream(&self.tokens.name)?;
        let reference = match tokens.info().is_strings() {
            true => batch.strings(&self.tokens.name)?[number].clone(),
            false => {
                let ids = tokens.class_ids()?;
                self.spell(&Vec::from_iter(tokens.layout().cells(number).map(|cell| ids[cell])))?
            }
        };
        let (words, characters) =
            (Errors::in_words(&reference, &hypothesis), Errors::in_characters(&reference, &hypothesis));
        Ok((hypothesis, ErrorCounts { words, characters }))
    }

    /// On one line, with one space between words.
    fn spell(&self, ids: &[u32]) -> Result<String> {
        Ok(match self.tokens.class_names() {
            Some(names) => Vec::from_iter(names.decode(ids)?.split_whitespace()).join(" "),
            None => Vec::from_iter(ids.iter().map(u32::to_string)).join(" "),
        })
    }
}

/// A line of a file of hypotheses, as in Kaldi's `text`.
pub(super) fn line(key: &[u8], text: &str) -> Vec<u8> {
    let space: &[u8] = if text.is_empty() { b"" } else { b" " };
    [key, space, text.as_bytes(), b"\n"].concat()
}
