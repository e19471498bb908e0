//! Transcripts that do not lie beside their audio: in a folder of their own, as VCTK's do, or in one list, as
//! those of Multilingual LibriSpeech and AISHELL do.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use framefeed_core::Result;
use framefeed_core::bstr::ByteSlice;
use framefeed_corpus::other_spellings;
use framefeed_io::Io;
use framefeed_io::keys::{self, Keys};

use super::walked::{BESIDE, WalkedFolder, WriteKeyed, before_ending, joined, stem, utterance_id};
use crate::keyed_lines::KeyedLines;
use crate::transcripts::suggests_transcript;

/// The most names at the end of a path that are compared.
const MAX_DEPTH: usize = 4;

fn each(names: &Keys) -> impl Iterator<Item = &[u8]> {
    (0..names.len()).map(|row| names.get(row))
}

/// The last `depth` names of a path.
fn tail(path: &[u8], depth: usize) -> &[u8] {
    memchr::memrchr_iter(b'/', path).nth(depth - 1).map_or(path, |slash| &path[slash + 1..])
}

fn are_distinct<'a>(mut names: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut seen = HashSet::new();
    names.all(|name| seen.insert(name))
}

/// An audio file's name less its extension, and less the microphone with which VCTK 0.92 ends it.
fn utterance_of(name: &[u8]) -> &[u8] {
    match stem(name) {
        [utterance @ .., b'_', b'm', b'i', b'c', b'0'..=b'9'] => utterance,
        whole => whole,
    }
}

/// For each audio file, the transcript whose path ends alike, in as few names as tell all the files apart.
/// `None` unless half of them have one.
pub(super) fn namesakes(audio: &Keys, others: &[Vec<u8>]) -> Option<Keys> {
    let mut by_start = HashMap::new();
    for ending in BESIDE.iter().rev() {
        by_start.extend(others.iter().filter_map(|name| Some((before_ending(name, ending)?, &name[..]))));
    }
    let tells_apart = |&depth: &usize| {
        are_distinct(by_start.keys().map(|start| tail(start, depth)))
            && are_distinct(each(audio).map(|name| tail(stem(name), depth)))
    };
    let depth = (1..=MAX_DEPTH).filter(|_| !by_start.is_empty()).find(tells_apart)?;
    let by_tail: HashMap<_, _> = by_start.iter().map(|(start, &name)| (tail(start, depth), name)).collect();
    let mut names = Keys::default();
    let transcript =
        |name| [stem(name), utterance_of(name)].iter().find_map(|own| by_tail.get(tail(own, depth)).copied());
    each(audio).for_each(|name| names.push(transcript(name).unwrap_or_default()));
    names.shrink_to_fit();
    (2 * each(&names).filter(|name| !name.is_empty()).count() >= audio.len().max(1)).then_some(names)
}

/// The text on the line that starts with the name of an audio file, with or without its extension.
pub(super) fn line_of<'a>(lines: &'a KeyedLines, audio: &[u8], row: usize) -> Option<&'a [u8]> {
    let respelt = || other_spellings(utterance_id(audio)).find_map(|id| lines.get(id.as_bytes(), row));
    lines.get(utterance_id(audio), row).or_else(|| lines.get(keys::basename(audio), row)).or_else(respelt)
}

/// The files among `others`, which lie below `folder`, that are named as lists of transcripts.
pub(super) fn lists(folder: &Path, others: &[Vec<u8>]) -> Vec<PathBuf> {
    let is_list = |name: &&Vec<u8>| {
        let name = keys::basename(name);
        name == b"text"
            || before_ending(name, ".txt").is_some_and(|own| suggests_transcript(&own.to_str_lossy()))
    };
    others.iter().filter(is_list).map(|name| folder.join(name.to_path_lossy())).collect()
}

/// The lines of the files at `paths`, if each is a key and a text, and leaves no doubt whose.
pub(super) fn listed(
    io: &Io,
    folder: &Path,
    walked: &mut WalkedFolder,
    paths: &[PathBuf],
    write: WriteKeyed,
) -> Result<Option<KeyedLines>> {
    if paths.is_empty() || !are_distinct(each(&walked.names).map(utterance_id)) {
        return Ok(None);
    }
    let lists = io.stamp_all(paths);
    let lines = joined(io, folder, &lists, write);
    walked.consulted.extend(lists);
    let lines = match lines {
        Err(error) if error.is_fatal() => return Err(error),
        lines => lines.ok(),
    };
    Ok(lines.filter(|lines| {
        let has_columns = (0..lines.rows.len()).any(|row| lines.value(row).contains(&b'\t'));
        let has_audio = each(&walked.names).any(|name| line_of(lines, name, 0).is_some());
        lines.warnings.is_empty() && !has_columns && has_audio
    }))
}
