//! CTM files, whose lines are `key channel start duration label [confidence]`.

use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Place, Result, quoted};
use framefeed_io::files::{Line, Lines, parse_word, words};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::columns::{self, Columns, is_blank};
use crate::interval::{Interval, seconds};
use crate::turns::{TimedRecording, Turn, end_of, is_silence, spaced, stretch};

/// Starts and durations are each rounded to hundredths, so a label may seem to reach this far into the next.
const ROUNDING_SECONDS: f64 = 0.0101;

/// One line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row<'a> {
    /// The utterance or the recording.
    pub key: &'a [u8],
    /// The channel, as written.
    pub channel: &'a [u8],
    /// The label and its times.
    pub interval: Interval<'a>,
}

fn is_comment(line: &Line<'_>) -> bool {
    line.text.starts_with(b";;")
}

/// The rows among `lines`, which is all but comments.
pub fn rows<'a>(lines: impl Iterator<Item = Line<'a>>) -> impl Iterator<Item = Result<Row<'a>>> {
    let rows = lines.filter(|line| !is_comment(line));
    rows.map(|line| row(line).map_err(|error| error.at_place(Place::Line(line.number))))
}

fn row(line: Line<'_>) -> Result<Row<'_>> {
    line.check()?;
    let mut words = words(line.text).take_while(|word| !word.starts_with(b";;"));
    let unexpected = || {
        let found = quoted(line.text);
        Error::malformed(format!("found {found}, expected `key channel start duration label [confidence]`"))
    };
    let [Some(key), Some(channel), Some(start), Some(duration), Some(name), confidence] =
        std::array::from_fn(|_| words.next())
    else {
        return Err(unexpected());
    };
    let (start, duration) = (seconds(start)?, seconds(duration)?);
    let is_confidence = |word: &[u8]| matches!(word, b"NA" | b"<NA>") || parse_word::<f64>(word).is_some();
    if !confidence.is_none_or(is_confidence) {
        return Err(unexpected().note("a label cannot have a space"));
    }
    Ok(Row { key, channel, interval: Interval::new(start, start + duration, name, line.number) })
}

/// The labels on the `lines` of one key, in the order of time. If they are of several channels, `channel` must
/// choose one.
pub fn intervals<'a>(
    lines: impl Iterator<Item = Line<'a>>,
    channel: Option<&str>,
) -> Result<Vec<Interval<'a>>> {
    let rows: Vec<_> = rows(lines).collect::<Result<_>>()?;
    let Some(first) = rows.first().map(|row| row.channel) else { return Ok(Vec::new()) };
    let wanted = channel.map_or(first, str::as_bytes);
    if let Some(other) = rows.iter().find(|row| channel.is_none() && row.channel != wanted) {
        let message = format!("the key has the channels {} and {}", quoted(first), quoted(other.channel));
        let error = Error::new(ErrorKind::Ambiguous, message).note("`tier` chooses one");
        return Err(error.at_place(Place::Line(other.interval.line)));
    }
    let mut intervals: Vec<_> =
        rows.into_iter().filter(|row| row.channel == wanted).map(|row| row.interval).collect();
    if intervals.is_empty() {
        let message = format!("the key has no channel {}, but has {}", quoted(wanted), quoted(first));
        return Err(Error::new(ErrorKind::MissingKey, message));
    }
    intervals.sort_by(|a, b| a.start.total_cmp(&b.start));
    for next in 1..intervals.len() {
        let (start, end, earlier) = (intervals[next].start, intervals[next].end, &mut intervals[next - 1]);
        if end > start && start > earlier.start && (0.0..ROUNDING_SECONDS).contains(&(earlier.end - start)) {
            earlier.end = start;
        }
    }
    Ok(intervals)
}

/// Each word as a turn of its own. Silence is none, and of alternatives only the first counts.
pub(crate) fn turns(text: &[u8]) -> Result<Vec<TimedRecording>> {
    let mut is_alternative = false;
    columns::recordings(text, |line| {
        let mark = line.words.last().copied().unwrap_or_default();
        if matches!(mark, b"<ALT_BEGIN>" | b"<ALT>" | b"<ALT_END>") && line.words.len() >= 5 {
            is_alternative = mark == b"<ALT>";
            return Ok((line.joined(0..line.words.len() - 4), Ok(None)));
        }
        let start = line.times_from(2);
        let name = if line.words.len() > start { line.joined(0..start - 1) } else { line.words[0] };
        Ok((name, if is_alternative { Ok(None) } else { word(line, start) }))
    })
}

/// The word of a line whose times stand at `start`.
fn word(line: &Columns<'_>, start: usize) -> Result<Option<Turn>> {
    if line.words.get(start + 2).is_some_and(|word| *word == b"@") {
        return Ok(None);
    }
    let Row { channel, interval, .. } =
        row(Line { text: line.joined(start - 2..line.words.len()), ..line.line })?;
    let end = end_of(interval.start, interval.end - interval.start);
    let mut supervision = stretch(interval.start, end)?.with("text", spaced(&interval.name)?);
    let mut extras = line.words[start + 3..].iter().take_while(|word| !word.starts_with(b";;"));
    // The word's type stands between these two.
    for (field, value) in [("confidence", extras.next()), ("speaker", extras.nth(1))] {
        if let Some(value) = value.filter(|value| !is_blank(value)) {
            supervision = supervision.with(field, spaced(value)?);
        }
    }
    Ok((!is_silence(&interval.name)).then(|| Turn::new(supervision, interval.line).on_channel(channel)))
}

/// Lines in a row that have the same key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    bytes: Range<usize>,
    lines_before: u64,
}

impl Run {
    /// Its lines, from the `text` in which it was found.
    pub fn lines<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = Line<'a>> + use<'a> {
        let mut lines = Lines::new(text.get(self.bytes.clone()).unwrap_or_default());
        lines.advance(0, self.lines_before);
        lines
    }
}

/// Where the lines of each key are, in the order of their first.
pub fn runs(text: &[u8]) -> IndexMap<&[u8], Vec<Run>> {
    let (mut runs, mut lines) = (IndexMap::<_, Vec<Run>>::new(), Lines::new(text));
    loop {
        let (start, lines_before) = (text.len() - lines.rest().len(), lines.passed());
        let Some(line) = lines.next() else { return runs };
        let end = text.len() - lines.rest().len();
        let Some(key) = words(line.text).next().filter(|_| !is_comment(&line)) else { continue };
        let own = runs.entry(key).or_default();
        match own.last_mut().filter(|run| run.bytes.end == start) {
            Some(run) => run.bytes.end = end,
            None => own.push(Run { bytes: start..end, lines_before }),
        }
    }
}

#[cfg(test)]
mod tests {
    use framefeed_core::bstr::ByteSlice;

    use super::*;

    fn read(text: &str, channel: Option<&str>) -> Result<Vec<String>> {
        let shown =
            |label: Interval<'_>| format!("{:.3}-{:.3} {}", label.start, label.end, label.name.as_bstr());
        Ok(intervals(Lines::new(text.as_bytes()), channel)?.into_iter().map(shown).collect())
    }

    #[test]
    fn labels_are_sorted_and_an_overlap_from_rounding_is_undone() {
        let text = ";; a comment\nu A 0.33 0.1 b 0.9\r\nu\tA\t0\t0.34\ta\tNA lex NA\nu A 0.4 0.1 c ;; late";
        assert_eq!(read(text, None).unwrap(), ["0.000-0.330 a", "0.330-0.430 b", "0.400-0.500 c"]);
    }

    #[test]
    fn one_of_two_channels_must_be_chosen() {
        let text = "u A 0 1 a\nu B 0 1 b\n";
        assert_eq!(read(text, Some("B")).unwrap(), ["0.000-1.000 b"]);
        assert_eq!(read(text, None).unwrap_err().kind(), ErrorKind::Ambiguous);
        assert_eq!(read(text, Some("1")).unwrap_err().kind(), ErrorKind::MissingKey);
    }

    #[test]
    fn a_bad_line_is_named() {
        for (line, part) in [
            ("u 1 0 0.5", "expected `key channel"),
            ("u 1 0,5 0,5 a", "not a comma"),
            ("u 1 * * <ALT_BEGIN>", "a time in seconds"),
            ("u 1 0 inf a", "a time in seconds"),
            ("u 1 0 0.5 new york", "cannot have a space"),
        ] {
            assert!(read(line, None).unwrap_err().message().contains(part), "{line}");
        }
    }

    #[test]
    fn a_key_keeps_its_line_numbers_wherever_its_lines_stand() {
        let text = b"u 1 0 1 a\n\nu 1 1 1 b\nv 1 0 1 c\n;; x\nu 1 2 1 d";
        let numbers =
            |runs: &Vec<Run>| runs.iter().flat_map(|run| run.lines(text)).map(|line| line.number).collect();
        assert_eq!(runs(text).values().map(numbers).collect::<Vec<Vec<_>>>(), [vec![1, 3, 6], vec![4]]);
    }
}
