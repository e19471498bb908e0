//! The lines of Kaldi's `wav.scp` and `segments`, as clips.

mod pipe;

use std::path::PathBuf;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result, quoted};
use framefeed_corpus::{Clip, ClipSpan, Declared, Effect};
use framefeed_io::files::{parse_word, words};
use framefeed_io::keys;

use self::pipe::Pipe;

/// Where a line of a `wav.scp` finds its audio.
#[derive(Clone, Debug, PartialEq)]
pub struct WavScriptLine {
    /// The key of the recording.
    pub key: Vec<u8>,
    /// The file, as written.
    pub path: Vec<u8>,
    /// Where the audio starts, if the file is an archive.
    pub offset: Option<u64>,
    effects: Vec<Effect>,
}

impl WavScriptLine {
    /// Parses `key path`, `key archive:offset`, `key command |`, or a path alone.
    pub fn parse(line: &[u8]) -> Result<Self> {
        let (key, place) = line.split_at(line.find_byteset(b" \t").unwrap_or(line.len()));
        Ok(match place.trim_ascii() {
            command @ ([.., b'|'] | []) if line.ends_with(b"|") => {
                Self::new(key.into(), Pipe::parse(if command.is_empty() { line } else { command })?)
            }
            [] => Self::of_path(line),
            place => Self::new(key.into(), Pipe { place: unquoted(place).into(), effects: Vec::new() }),
        })
    }

    /// Its audio. `resolve` finds the file for a path as it is written.
    pub(crate) fn clip(self, resolve: impl FnOnce(&[u8]) -> PathBuf) -> Clip {
        Clip { offset: self.offset, effects: self.effects, ..Clip::new(resolve(&self.path)) }
    }

    /// Takes the whole line for a path.
    pub(crate) fn of_path(line: &[u8]) -> Self {
        let place = unquoted(line);
        Self::new(keys::from_name(place), Pipe { place: place.into(), effects: Vec::new() })
    }

    fn new(key: Vec<u8>, Pipe { place, effects }: Pipe) -> Self {
        let in_archive =
            place.rsplit_once_str(":").and_then(|(path, digits)| Some((path, parse_word(digits)?)));
        let (path, offset) = in_archive.map_or((&place[..], None), |(path, offset)| (path, Some(offset)));
        Self { key, path: path.into(), offset, effects }
    }
}

fn unquoted(path: &[u8]) -> &[u8] {
    if let [b'"', inner @ .., b'"'] = path { inner } else { path }
}

/// The clip of a line of `segments`, given what follows its key: `recording start end [channel]`, with times in
/// seconds. `recording` gives the whole of the recording with a key.
pub(crate) fn segment(line: &[u8], recording: impl FnOnce(&[u8]) -> Result<Clip>) -> Result<Clip> {
    let words: Vec<_> = words(line).collect();
    let (&[key, start, end] | &[key, start, end, _]) = &words[..] else {
        let found = words.len() + 1;
        return Err(Error::malformed(format!(
            "found {found} words, expected `utterance recording start end [channel]`"
        )));
    };
    let (start, end) = (seconds(start)?, Some(seconds(end)?).filter(|&end| end != -1.0));
    let (channel, span) = (words.get(3).copied().map(channel).transpose()?, ClipSpan::between(start, end)?);
    let whole = recording(key)?;
    let whole_end = if let Some(Declared::Seconds(seconds)) = whole.declared { Some(seconds) } else { None };
    let declared = end.or(whole_end).map(|end| Declared::Seconds(end - start));
    Ok(Clip { span, channel, declared, ..whole })
}

fn channel(word: &[u8]) -> Result<usize> {
    parse_word(word).ok_or_else(|| {
        Error::malformed(format!("expected a channel, counted from 0, found {}", quoted(word)))
    })
}

fn seconds(word: &[u8]) -> Result<f64> {
    parse_word::<f64>(word).filter(|seconds| seconds.is_finite()).ok_or_else(|| {
        Error::malformed(format!(
            "expected seconds with a decimal point, such as 1.25, found {}",
            quoted(word)
        ))
    })
}
