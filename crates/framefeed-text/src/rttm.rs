//! RTTM files, which tell who speaks when, and UEM files, which tell the stretches that count.

use std::collections::HashMap;

use framefeed_core::{Error, ErrorKind, Place, Result};
use framefeed_io::files::words;

use crate::columns::{self, Columns, is_blank};
use crate::interval::seconds;
use crate::turns::{TimedRecording, Turn, end_of, spaced, stretch};

const RTTM_LINE: &str = "SPEAKER recording channel onset duration <NA> <NA> speaker <NA> <NA>";
const UEM_LINE: &str = "recording channel start end";
const TYPES: [&str; 14] = [
    "SPEAKER",
    "NOSCORE",
    "LEXEME",
    "SPKR-INFO",
    "SEGMENT",
    "NO_RT_METADATA",
    "NON-LEX",
    "NON-SPEECH",
    "FILLER",
    "EDIT",
    "IP",
    "SU",
    "CB",
    "A/P",
];

fn type_of(word: &[u8]) -> Option<&'static str> {
    TYPES.into_iter().find(|own| own.as_bytes().eq_ignore_ascii_case(word))
}

pub(crate) fn is_rttm(text: &[u8]) -> bool {
    let first = columns::lines(text).next().map(|line| words(line.text).take(8).collect::<Vec<_>>());
    first.is_some_and(|words| words.len() == 8 && type_of(words[0]).is_some())
}

pub(crate) fn turns(text: &[u8]) -> Result<Vec<TimedRecording>> {
    let (mut first_words, mut blanks_before) = (HashMap::new(), false);
    let mut all = columns::recordings(text, |line| {
        let kind = type_of(line.words[0]).filter(|_| line.words.len() > 2);
        let kind = kind.ok_or_else(|| line.unexpected(RTTM_LINE))?;
        // What follows the two times is no number, and SPKR-INFO has blanks in their place.
        let is_onset = |&at: &usize| match kind {
            "SPKR-INFO" => is_blank(line.words[at]),
            _ => line.is_number(at) && line.is_number(at + 1) && !line.is_number(at + 2),
        };
        let is_spaced = |&at: &usize| at == 3 || line.words.get(at + 2).is_some_and(|word| is_blank(word));
        let onset = (3..line.words.len()).find(is_onset).filter(is_spaced).unwrap_or(3);
        let name = line.joined(1..onset - 1);
        if kind == "LEXEME" {
            first_words.entry(name).or_insert(line.line.number);
        }
        // Nothing else shows that a file was cut off in the name of its last speaker.
        let ends_file = line.line.text.as_ptr_range().end == text.as_ptr_range().end;
        let had_blanks = std::mem::replace(&mut blanks_before, line.line.text.ends_with(b"<NA>"));
        if ends_file && had_blanks && line.words.len() == onset + 5 {
            let cut = Error::new(ErrorKind::Truncated, "the file ends within this line");
            return Ok((name, Err(cut)));
        }
        let is_read = matches!(kind, "SPEAKER" | "NOSCORE");
        Ok((name, if is_read { turn(line, onset, kind == "NOSCORE") } else { Ok(None) }))
    })?;
    for recording in all.iter_mut().filter(|own| own.turns.iter().all(|turn| turn.is_excluded)) {
        if let Some(&line) = first_words.get(&recording.name[..]) {
            let error =
                Error::new(ErrorKind::WrongKind, "the recording has LEXEME lines, but no SPEAKER lines");
            recording.fault.get_or_insert(error.at_place(Place::Line(line)));
        }
    }
    Ok(all)
}

fn turn(line: &Columns<'_>, onset: usize, is_excluded: bool) -> Result<Option<Turn>> {
    let (speaker, len) = (onset + 4, line.words.len());
    // Where files without a last line end were joined, two turns share a line.
    let has_another = line.words.iter().skip(speaker + 1).any(|word| word.ends_with(b"SPEAKER"));
    if len <= speaker || has_another {
        return Err(line.unexpected(RTTM_LINE));
    }
    let start = seconds(line.words[onset])?;
    let mut supervision = stretch(start, end_of(start, seconds(line.words[onset + 1])?))?;
    let is_extra = |&at: &usize| is_blank(line.words[at]) || line.is_number(at);
    let extras = (speaker + 1..len).rev().take(2).take_while(is_extra).count();
    let name =
        speaker..(speaker + 1..len - extras).find(|&at| is_blank(line.words[at])).unwrap_or(len - extras);
    if !line.words[speaker].eq_ignore_ascii_case(b"<NA>") {
        supervision = supervision.with("speaker", spaced(line.joined(name))?);
    }
    let turn =
        Turn { is_excluded, ..Turn::new(supervision, line.line.number).on_channel(line.words[onset - 1]) };
    Ok((turn.supervision.end > start).then_some(turn))
}

pub(crate) fn regions(text: &[u8]) -> Result<Vec<TimedRecording>> {
    columns::recordings(text, |line| {
        let [_, .., channel, start, end] = line.words[..] else { return Err(line.unexpected(UEM_LINE)) };
        let len = line.words.len();
        if !line.is_number(len - 2) && !line.is_number(len - 1) {
            return Err(line.unexpected(UEM_LINE));
        }
        let region = seconds(start).and_then(|start| stretch(start, seconds(end)?));
        let turn = |region| Some(Turn::new(region, line.line.number).on_channel(channel));
        Ok((line.joined(0..len - 3), region.map(turn)))
    })
}
