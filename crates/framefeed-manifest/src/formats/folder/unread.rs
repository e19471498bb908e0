//! Notices transcripts in a form that is not read, so that their audio is not taken for a corpus without any.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind};
use framefeed_io::Io;
use framefeed_io::files::{self, InputFiles, Lines};
use framefeed_io::keys::{self, Keys};

use super::walked::{stem, utterance_id};
use crate::formats::table::TableListing;
use crate::json;
use crate::rows::Rows;
use crate::transcripts::{is_sentence, suggests_transcript};

/// Files of these kinds are transcripts, or tables that cannot be looked into at a glance.
const TELLING: [&str; 8] = ["trn", "transcription", "trans", "wrd", "srt", "vtt", "stm", "parquet"];
const TABLES: [&str; 6] = ["csv", "tsv", "psv", "json", "jsonl", "ndjson"];
const OTHERS: [&str; 7] = ["txt", "lab", "list", "data", "xlsx", "gz", ""];
const NOTICES: [&str; 5] = ["readme", "license", "licence", "copying", "changelog"];
const FILES_OF_A_KIND: usize = 16;
const BYTES_READ: u64 = 16 << 10;

/// A few files of each kind that could hold transcripts, the topmost first.
pub(super) fn candidates(others: &[Vec<u8>]) -> Keys {
    let mut others = Vec::from_iter(others);
    others.sort_by_cached_key(|name| name.find_iter("/").count());
    let (mut found, mut counts) = (Keys::default(), HashMap::<_, usize>::new());
    for name in others {
        let own = keys::basename(name).to_str_lossy().to_lowercase();
        let extension = own.rsplit_once('.').unwrap_or_default().1;
        let kind = TELLING.iter().chain(&TABLES).chain(&OTHERS).find(|kind| **kind == extension);
        let Some(kind) = kind.filter(|_| !NOTICES.iter().any(|notice| own.starts_with(notice))) else {
            continue;
        };
        let count = counts.entry(kind).or_default();
        *count += 1;
        if *count <= FILES_OF_A_KIND {
            found.push(name);
        }
    }
    found
}

/// The error for the first of `candidates` that seems to hold transcripts of the folder's audio.
pub(super) fn first(io: &Io, folder: &Path, audio: &Keys, candidates: &Keys) -> Option<Error> {
    if candidates.is_empty() {
        return None;
    }
    let ids: HashSet<_> = (0..audio.len()).map(|row| utterance_id(audio.get(row))).collect();
    let file = |name: &[u8]| folder.join(name.to_path_lossy());
    let mut names = (0..candidates.len()).map(|row| candidates.get(row));
    let found = names.find(|name| holds_transcripts(io, &file(name), utterance_id(name), &ids))?;
    let error = Error::new(
        ErrorKind::WrongKind,
        "this seems to hold transcripts, which cannot be joined to the audio",
    );
    let advice = match files::has_extension(&file(found), &["srt", "vtt", "stm"]) {
        true => {
            "in a corpus with format = \"folder\", name one such file for each recording in `supervisions`"
        }
        false => "open a table with a column of audio files and one of texts",
    };
    Some(error.note(advice).in_file(file(found)))
}

fn holds_transcripts(io: &Io, path: &Path, name: &[u8], ids: &HashSet<&[u8]>) -> bool {
    let spelt = name.to_str_lossy().to_lowercase();
    let is_sheet = spelt == "metadata" && files::has_extension(path, &["xlsx"]);
    if files::has_extension(path, &TELLING)
        || suggests_transcript(&spelt)
        || spelt.contains("prompts")
        || is_sheet
    {
        return true;
    }
    let file = io.stamp(path);
    let Ok(start) = file.read_range(0..file.size().min(BYTES_READ)).map(files::decode_text) else {
        return false;
    };
    let lines: Vec<_> = Lines::new(&start).map(|line| line.text).collect();
    let is_table = files::has_extension(path, &TABLES);
    let columns = match lines.first() {
        _ if json::is_json(&start) => json::first_names(&start),
        Some(header) if is_table => cells(header).map(|cell| cell.to_str_lossy().into()).collect(),
        _ => Vec::new(),
    };
    let has_text_column = columns.iter().any(|column| suggests_transcript(column));
    // It belongs to one recording, as `p225_001.txt` does to `p225_001_mic1.flac`.
    let is_for =
        |id: &&[u8]| id.strip_prefix(name).is_some_and(|rest| matches!(rest, [] | [b'_' | b'-' | b'.', ..]));
    if files::has_extension(path, &["txt", "lab"]) && ids.iter().any(is_for) && lines.len() == 1 {
        return true;
    }
    let names_audio = |line: &&&[u8]| {
        let mut words = cells(line).flat_map(|cell| cell.split_str(" "));
        words.any(|word| ids.contains(keys::basename(word)) || ids.contains(keys::basename(stem(word))))
    };
    let about_audio: Vec<_> = lines.iter().filter(names_audio).collect();
    let has_sentence = |line: &&&&[u8]| cells(line).any(|cell| is_sentence(&cell.to_str_lossy()));
    let is_list = 2 * about_audio.len() >= lines.len().max(1);
    (has_text_column && (ids.contains(name) || !about_audio.is_empty()))
        || (is_list && 2 * about_audio.iter().filter(has_sentence).count() > about_audio.len())
        || (is_list
            && is_table
            && Rows::read(file)
                .and_then(|rows| TableListing::open(rows, &InputFiles::new("", path).into()))
                .is_err())
}

fn cells(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| b"\t|;,:\"".contains(byte))
}
