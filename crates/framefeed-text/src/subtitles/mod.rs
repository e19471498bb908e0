//! SRT and WebVTT, which differ in little but their marks.

mod clock;
mod markup;

use framefeed_core::value::not_utf8;
use framefeed_core::{Error, ErrorKind, Place, Result, Supervision, quoted};
use framefeed_io::files::{self, Line, Lines};

use self::clock::TIMING;
use self::markup::Voice;
use crate::turns::Turn;

/// The blocks of WebVTT that are no cues.
const OTHER_BLOCKS: [&str; 3] = ["NOTE", "STYLE", "REGION"];
/// In captions that roll, a cue this short holds the line that moves up.
const ROLL_SECONDS: f64 = 0.011;

struct Cue<'a> {
    times: Supervision,
    line: u64,
    text: Vec<TextLine<'a>>,
}

struct TextLine<'a> {
    text: &'a str,
    number: u64,
    follows_blank: bool,
}

fn is_webvtt(text: &[u8]) -> bool {
    Lines::new(text).next().is_some_and(|first| first.text.starts_with(b"WEBVTT"))
}

pub(crate) fn are_subtitles(text: &[u8]) -> bool {
    let is_timing = |line: Line<'_>| matches!(str::from_utf8(line.text).map(clock::timing), Ok(Ok(Some(_))));
    is_webvtt(text) || Lines::new(text).take(2).any(is_timing)
}

/// A turn for each voice of each cue that has text.
pub(crate) fn turns(text: &[u8]) -> Result<Vec<Turn>> {
    let mut cues = cues(text)?;
    unroll(&mut cues);
    let mut turns = Vec::with_capacity(cues.len());
    for Cue { times, line, text } in cues {
        for Voice { speaker, text } in markup::voices(text.iter().map(|line| line.text)) {
            let own = speaker.into_iter().fold(times.clone(), |own, name| own.with("speaker", name));
            turns.push(Turn::new(own.with("text", text), line));
        }
    }
    Ok(turns)
}

/// People leave out blank lines and numbers, or add them, so only a line of times starts a cue.
fn cues(text: &[u8]) -> Result<Vec<Cue<'_>>> {
    let (is_webvtt, mut cues) = (is_webvtt(text), Vec::<Cue<'_>>::new());
    let (mut last, mut in_other_block, mut are_numbered) = (0, false, false);
    for line in Lines::new(text) {
        let here = |error: Error| error.at_place(Place::Line(line.number));
        line.check().map_err(here)?;
        let own = str::from_utf8(line.text).map_err(|_| here(not_utf8(line.text)))?;
        let follows_blank = std::mem::replace(&mut last, line.number) + 1 < line.number;
        if follows_blank {
            let first = own.split_whitespace().next().unwrap_or_default();
            in_other_block = is_webvtt && OTHER_BLOCKS.contains(&first);
        }
        match (clock::timing(own), cues.last_mut()) {
            (Ok(Some(times)), before) => {
                // The line before the times may be this cue's number or its name.
                let is_label = |label: &mut TextLine<'_>| {
                    let is_number = label.text.bytes().all(|byte| byte.is_ascii_digit());
                    match (label.follows_blank, label.number + 1 == line.number) {
                        (true, true) => is_number || is_webvtt,
                        (false, false) => false,
                        _ => is_number && are_numbered,
                    }
                };
                before.and_then(|cue| cue.text.pop_if(is_label));
                cues.push(Cue { times, line: line.number, text: Vec::new() });
                in_other_block = false;
            }
            _ if in_other_block => {}
            (Err(fault), _) => return Err(here(fault)),
            (Ok(None), Some(cue)) => {
                cue.text.push(TextLine { text: own, number: line.number, follows_blank })
            }
            (Ok(None), None) => are_numbered = own.bytes().all(|byte| byte.is_ascii_digit()),
        }
    }
    match (cues.last().map(|cue| &cue.text[..]), Lines::new(text).next()) {
        (Some([_, .., label]), _)
            if are_numbered && label.follows_blank && label.text.parse::<u64>().is_ok() =>
        {
            let error = Error::new(ErrorKind::Truncated, "the file ends after the number of a cue");
            Err(error.at_place(Place::Line(label.number)))
        }
        (None, Some(first)) if !is_webvtt => Err(no_cues(text, first)),
        _ => Ok(cues),
    }
}

fn no_cues(text: &[u8], first: Line<'_>) -> Error {
    let found = files::recognize(text)
        .map_or_else(|| format!("text that starts with {}", quoted(first.text)), String::from);
    Error::new(ErrorKind::WrongKind, format!("expected subtitles, but this is {found}"))
        .note(format_args!("no line is like `{TIMING}`"))
}

/// Automatic captions show each line again above the next. It was said only once.
fn unroll(cues: &mut [Cue<'_>]) {
    let plain = |line: &TextLine<'_>| markup::voices([line.text].into_iter());
    let repeats = |cue: &Cue<'_>, before: &Cue<'_>| {
        cue.text.first().zip(before.text.last()).is_some_and(|(own, other)| plain(own) == plain(other))
    };
    let is_roll = |pair: &[Cue<'_>]| {
        pair[1].times.end - pair[1].times.start <= ROLL_SECONDS && repeats(&pair[1], &pair[0])
    };
    if cues.windows(2).any(is_roll) {
        for later in (1..cues.len()).rev() {
            if repeats(&cues[later], &cues[later - 1]) {
                cues[later].text.remove(0);
            }
        }
    }
}
