//! The columns of a table without a header. The reader knows a few customary layouts, and `init` guesses others.

use std::collections::HashSet;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result};

use super::audio_cell::names_audio;
use super::dialect::{Cell, Cells};
use crate::transcripts::is_sentence;

/// FLEURS's first column counts sentences, and each of those was read by several speakers.
const FLEURS: [&str; 7] =
    ["sentence_id", "audio", "raw_transcription", "transcription", "characters", "num_samples", "gender"];
/// The languages that the lists of Bert-VITS2 and GPT-SoVITS name.
const LANGUAGES: [&str; 10] = ["zh", "en", "ja", "jp", "ko", "kr", "yue", "fr", "de", "es"];

pub(super) fn is_integer(cell: &Cell<'_>) -> bool {
    !cell.text.is_empty() && cell.text.iter().all(u8::is_ascii_digit)
}

fn is_file(text: &[u8]) -> bool {
    names_audio(text) && !is_sentence(&text.to_str_lossy())
}

fn is_id(text: &[u8]) -> bool {
    !text.contains(&b' ') && text.iter().any(u8::is_ascii_digit)
}

fn width_of(rows: &[&Cells<'_>]) -> usize {
    rows.iter().map(|cells| cells.len()).find(|&width| width > 1).unwrap_or(1)
}

/// Whether the second of two columns mostly starts as the first does. LJSpeech's third spells out the numbers of its
/// second.
fn is_respelling(rows: &[&Cells<'_>], first: usize, second: usize) -> bool {
    let start = |text: &[u8]| text.get(..4).unwrap_or(text).to_ascii_lowercase();
    let pairs = rows.iter().filter_map(|cells| Some((&cells.get(first)?.text, &cells.get(second)?.text)));
    let alike: Vec<_> =
        pairs.filter(|pair| !pair.1.is_empty()).map(|(one, other)| start(one) == start(other)).collect();
    !alike.is_empty() && 2 * alike.iter().filter(|&&is_alike| is_alike).count() >= alike.len()
}

/// The names for the tables that are known to have no header.
pub(super) fn customary_names(rows: &[&Cells<'_>], delimiter: u8) -> Result<Vec<&'static str>> {
    let all = |test: fn(&Cell<'_>) -> bool, column: usize| {
        rows.iter().filter_map(|cells| cells.get(column)).all(test)
    };
    let mostly = |test: fn(&[u8]) -> bool, column: usize| {
        2 * rows.iter().filter(|cells| cells.get(column).is_some_and(|cell| test(&cell.text))).count()
            > rows.len()
    };
    let (width, starts_with_audio) = (width_of(rows), rows.iter().any(|cells| names_audio(&cells[0].text)));
    let unknown = || {
        let error = Error::new(ErrorKind::Ambiguous, format!("the table has {width} columns, and no header"));
        let likely = guessed_names(rows, delimiter).map(|names| format!(", such as columns = {names:?}"));
        error.note(format_args!("name them with `columns`{}", likely.unwrap_or_default()))
    };
    match (delimiter, width) {
        (_, 1) => Ok(vec!["audio"]),
        (_, 2) if mostly(names_audio, 1) && !mostly(names_audio, 0) && !mostly(is_id, 0) => {
            Ok(vec!["text", "audio"])
        }
        _ if mostly(is_file, 1) || mostly(is_file, 2) => Err(unknown()),
        (b'|', 3) if all(is_integer, 1) && !all(is_integer, 2) => Ok(vec!["audio", "speaker", "text"]),
        (b'|', 3) if is_respelling(rows, 1, 2) => Ok(vec!["audio", "text", "normalized_text"]),
        (_, 2) if delimiter == b'|' || starts_with_audio => Ok(vec!["audio", "text"]),
        _ => Err(unknown()),
    }
}

/// The cells of one column that are not blank.
struct Column<'a>(Vec<&'a [u8]>);

impl Column<'_> {
    fn mostly(&self, test: impl Fn(&[u8]) -> bool) -> bool {
        2 * self.0.iter().filter(|cell| test(cell)).count() > self.0.len()
    }

    fn distinct(&self) -> usize {
        HashSet::<_>::from_iter(&self.0).len()
    }

    fn numbers(&self) -> Option<Vec<f64>> {
        let number = |cell: &&[u8]| {
            cell.to_str_lossy().replace(',', ".").parse().ok().filter(|own: &f64| own.is_finite())
        };
        self.0.iter().map(number).collect::<Option<_>>().filter(|_| !self.0.is_empty())
    }

    fn has_words(&self) -> bool {
        !self.0.is_empty() && self.numbers().is_none()
    }

    fn has_sentences(&self) -> bool {
        self.mostly(|cell| is_sentence(&cell.to_str_lossy()))
    }
}

/// The column of transcripts among `candidates`. Short ones are told from names only in a list with bars, which is
/// known to have some.
fn transcripts(columns: &[Column<'_>], candidates: &[usize], has_bars: bool) -> Option<usize> {
    let is_spoken = |&&place: &&usize| {
        let column = &columns[place];
        column.has_sentences() && (candidates.len() == 1 || 2 * column.distinct() > column.0.len())
    };
    let likelihood = |place: usize| {
        let column = &columns[place];
        let is_punctuated = column.mostly(|cell| cell.last().is_some_and(|last| b".!?,".contains(last)));
        (column.distinct(), is_punctuated, column.mostly(|cell| cell.contains(&b' ')))
    };
    let short = || {
        let others = candidates.iter().copied().filter(|&place| has_bars && !columns[place].mostly(is_id));
        let best = others.clone().max_by_key(|&place| likelihood(place))?;
        (others.filter(|&place| likelihood(place) == likelihood(best)).count() == 1).then_some(best)
    };
    candidates.iter().find(is_spoken).copied().or_else(short)
}

/// Names for the columns by what they hold. `None` unless the audio and the transcript are plain to see.
pub(super) fn guessed_names(rows: &[&Cells<'_>], delimiter: u8) -> Option<Vec<String>> {
    let (width, has_bars) = (width_of(rows), delimiter == b'|');
    let cells =
        |place: usize| rows.iter().filter(move |own| own.len() == width).map(move |own| &*own[place].text);
    let columns: Vec<_> =
        (0..width).map(|place| Column(cells(place).filter(|cell| !cell.is_empty()).collect())).collect();
    let numbers: Vec<_> = columns.iter().map(Column::numbers).collect();
    let audio = match Vec::from_iter((0..width).filter(|&place| columns[place].mostly(is_file)))[..] {
        [only] => only,
        [] if !columns[0].has_sentences() => 0,
        _ => return None,
    };
    if (delimiter, width, audio) == (b'\t', FLEURS.len(), 1) && numbers[0].is_some() && numbers[5].is_some() {
        return Some(FLEURS.map(String::from).into());
    }
    // Times that went unnamed would give each row its whole file.
    let is_span = |pair: &[Option<Vec<f64>>]| matches!(pair, [Some(starts), Some(ends)] if starts.iter().zip(ends).all(|(start, end)| start < end));
    let repeats_files = columns[audio].distinct() < columns[audio].0.len();
    if numbers[audio + 1..].windows(2).any(is_span)
        || (repeats_files && !has_bars && numbers.iter().any(Option::is_some))
    {
        return None;
    }
    let worded = Vec::from_iter((0..width).filter(|&place| place != audio && columns[place].has_words()));
    let text = transcripts(&columns, &worded, has_bars)?;
    let mut names: Vec<String> = Vec::new();
    for (place, column) in columns.iter().enumerate() {
        let is_name = !column.has_sentences()
            && !column.mostly(|cell| cell.contains(&b'.') && numbers[place].is_some());
        let name = match () {
            () if place == audio => "audio",
            () if place == text => "text",
            () if column.0.is_empty() => "",
            () if place == text + 1 && is_respelling(rows, text, place) => "normalized_text",
            () if column
                .mostly(|cell| LANGUAGES.iter().any(|own| own.as_bytes().eq_ignore_ascii_case(cell))) =>
            {
                "language"
            }
            () if place < audio && column.mostly(is_id) && column.distinct() == column.0.len() => "id",
            () if is_name && (has_bars || (place < text && column.has_words())) => "speaker",
            () => "",
        };
        let is_free = !name.is_empty() && !names.iter().any(|own| own == name);
        names.push(if is_free { name.into() } else { format!("column_{}", place + 1) });
    }
    Some(names)
}
