//! STM files, whose lines are `recording channel speaker start end [<labels>] text`.

use framefeed_core::{Error, Result};

use crate::columns::{self, Columns, is_blank};
use crate::interval::seconds;
use crate::turns::{TimedRecording, Turn, spaced, stretch};

const LINE: &str = "recording channel speaker start end [<labels>] text";
const IGNORED_TEXT: &str = "IGNORE_TIME_SEGMENT_IN_SCORING";
const IGNORED_SPEAKER: &str = "excluded_region";
/// These stand in the speaker's place between the turns.
const GAPS: [&str; 2] = ["inter_segment_gap", "intersegment_gap"];
/// A text that starts with one of these has no labels before it.
const MARKED_WORDS: [&str; 6] = ["unk", "sil", "noise", "laugh", "laughter", "spoken_noise"];

pub(crate) fn turns(text: &[u8]) -> Result<Vec<TimedRecording>> {
    columns::recordings(text, |line| {
        if line.words.len() < 5 {
            return Err(line.unexpected(LINE));
        }
        let start = line.times_from(3);
        let is_channel = |&at: &usize| matches!(line.words[at], [_] | [b'0'..=b'9', b'0'..=b'9']);
        let channel = (1..start - 1).rfind(is_channel).unwrap_or(start - 2);
        Ok((line.joined(0..channel), turn(line, channel, start)))
    })
}

fn turn(line: &Columns<'_>, channel: usize, start: usize) -> Result<Option<Turn>> {
    let supervision = stretch(seconds(line.words[start])?, seconds(line.words[start + 1])?)?;
    let (speaker, rest) = (line.joined(channel + 1..start), line.joined(start + 2..line.words.len()));
    let (speaker, rest) = (spaced(speaker)?, spaced(rest)?);
    let (labels, text) = without_labels(&rest);
    let is_excluded = speaker.eq_ignore_ascii_case(IGNORED_SPEAKER)
        || text.split(' ').any(|word| word.eq_ignore_ascii_case(IGNORED_TEXT));
    let is_gap = GAPS.iter().any(|gap| speaker.eq_ignore_ascii_case(gap));
    let fields = [("speaker", &*speaker), ("labels", labels)];
    let fields =
        fields.into_iter().filter(|(_, value)| !value.is_empty() && !value.eq_ignore_ascii_case("<NA>"));
    let supervision = fields.fold(supervision, |own, (name, value)| own.with(name, value));
    let turn = Turn::new(supervision.with("text", spoken(text)?), line.line.number);
    Ok((is_excluded || !is_gap).then(|| Turn { is_excluded, ..turn.on_channel(line.words[channel]) }))
}

/// The labels at the start of `rest`, without their brackets, and the text after them.
fn without_labels(rest: &str) -> (&str, &str) {
    let is_word = |inner: &str| MARKED_WORDS.iter().any(|word| inner.eq_ignore_ascii_case(word));
    match rest.strip_prefix('<').and_then(|own| own.split_once('>')).filter(|(inner, _)| !is_word(inner)) {
        Some((labels, text)) => (if is_blank(labels.as_bytes()) { "" } else { labels }, text),
        None => ("", rest),
    }
}

/// The words that were said: the first of any alternatives, and optional words without their parentheses.
fn spoken(text: &str) -> Result<String> {
    let mut kept = String::with_capacity(text.len());
    // For each brace that is open, where it stands in `kept`, and where its first alternative ends.
    let mut open: Vec<(usize, Option<usize>)> = Vec::new();
    for char in text.chars() {
        match (char, open.last_mut()) {
            ('{', _) => open.push((kept.len(), None)),
            ('/', Some((_, end))) => _ = end.get_or_insert(kept.len()),
            ('}', Some(&mut (start, Some(end)))) => {
                open.pop();
                kept.truncate(end);
                kept.replace_range(start..=start, " ");
                kept.push(' ');
                continue;
            }
            // Without a slash it is a mark, such as TED-LIUM's {BREATH}.
            ('}', _) => _ = open.pop(),
            _ => {}
        }
        kept.push(char);
    }
    if open.iter().any(|(_, end)| end.is_some()) {
        return Err(Error::malformed("the alternatives that `{` opens are never closed"));
    }
    let words = kept.split_whitespace().map(|word| {
        let word = word.trim_start_matches('(');
        if word.contains('(') { word } else { word.trim_end_matches(')') }
    });
    Ok(words.filter(|word| !["", "@"].contains(word)).collect::<Vec<_>>().join(" "))
}
