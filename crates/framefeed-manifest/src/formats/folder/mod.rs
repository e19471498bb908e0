//! Folders of audio files: LibriSpeech's, those with a transcript beside each file, and those of classes.

mod apart;
mod prompts;
mod unread;
mod walked;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use framefeed_core::bstr::{ByteSlice, ByteVec};
use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Location, Place, Result, TextFile};
use framefeed_corpus::{Clip, read_text_file};
use framefeed_io::files::{self, Lines, StampedFile};
use framefeed_io::keys::{self, Keys};
use framefeed_io::{Index, Io};
use serde::{Deserialize, Serialize};

use self::walked::{AS_IT_IS, BESIDE, WalkedFolder, before_ending, joined, stem, utterance_id};
use crate::audio_paths::AudioPaths;
use crate::cached::existing;
use crate::keyed_lines::KeyedLines;
use crate::listing::{Listing, Record};
use crate::names::{is_for_audio, splits_in};

#[derive(Serialize, Deserialize)]
enum Transcripts {
    /// For each file, the end of its transcript's name, or nothing.
    Beside { endings: Keys, is_timit: bool },
    /// For each file, the name of its transcript below that folder, or nothing.
    Apart(#[serde(with = "files::path_as_bytes")] PathBuf, Keys),
    /// Lines that each start with the stem of a file's name.
    Listed(KeyedLines),
    /// None were found. These are files that may hold them in another form.
    Unknown(Keys),
    /// LibriSpeech's, in one text.
    Chapters(KeyedLines),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Folder {
    #[serde(with = "files::path_as_bytes")]
    path: PathBuf,
    /// The audio files, below the folder.
    names: Keys,
    /// The folders above the speakers', such as VCTK's `wav48`.
    above_speakers: usize,
    transcripts: Transcripts,
    consulted: Vec<StampedFile>,
    warnings: Vec<Error>,
    #[serde(skip)]
    io: Io,
}

/// The number of folders at the start of every name that are called for audio or for a split, and have others in them.
fn folders_above_speakers(names: &Keys) -> usize {
    let Some(first) = (!names.is_empty()).then(|| names.get(0)) else { return 0 };
    let is_above = |&(start, end): &(usize, usize)| {
        let name = first[start..end].to_str_lossy();
        let has_it =
            |row| names.get(row).strip_prefix(&first[..=end]).is_some_and(|rest| rest.contains(&b'/'));
        (is_for_audio(&name) || !splits_in(&name).is_empty()) && (0..names.len()).all(has_it)
    };
    let folders = first.find_iter("/").scan(0, |start, end| Some((std::mem::replace(start, end + 1), end)));
    folders.take_while(is_above).count()
}

impl Folder {
    fn new(walked: WalkedFolder, path: &Path, transcripts: Transcripts) -> Self {
        let WalkedFolder { names, consulted, warnings, .. } = walked;
        let above_speakers = folders_above_speakers(&names);
        Self { io: Io::default(), path: path.into(), names, above_speakers, transcripts, consulted, warnings }
    }

    /// With the transcripts in a folder or a list that the options name.
    fn with_stated(io: &Io, path: &Path, mut walked: WalkedFolder, stated: &Path) -> Result<Self> {
        let mut lists = vec![stated.to_owned()];
        if existing(io, &lists)?[0].is_folder() {
            let below =
                |own: &PathBuf| Vec::from_path_lossy(own.strip_prefix(stated).unwrap_or(own)).into_owned();
            let others: Vec<_> = io.walk(stated, &mut walked.consulted)?.iter().map(below).collect();
            if let Some(names) = apart::namesakes(&walked.names, &others) {
                return Ok(Self::new(walked, path, Transcripts::Apart(stated.into(), names)));
            }
            lists = apart::lists(stated, &others);
        }
        let lines = apart::listed(io, path, &mut walked, &lists, prompts::write_as_keyed)?.ok_or_else(|| {
            Error::new(ErrorKind::MissingKey, "these `transcripts` cannot be joined to the audio")
                .note("expected files that are named as the audio's are, or one line for each with its name and its text")
                .in_file(stated)
        })?;
        Ok(Self::new(walked, path, Transcripts::Listed(lines)))
    }

    pub(crate) fn plain(io: &Io, path: &Path, transcripts: Option<&Path>) -> Result<Self> {
        let mut walked = WalkedFolder::new(io, path, stem)?;
        if let Some(stated) = transcripts {
            return Self::with_stated(io, path, walked, stated);
        }
        let others = std::mem::take(&mut walked.others);
        let mut by_start = HashMap::new();
        for ending in BESIDE.iter().rev() {
            by_start.extend(others.iter().filter_map(|name| Some((before_ending(name, ending)?, name))));
        }
        let mut endings = Keys::default();
        for name in (0..walked.names.len()).map(|row| walked.names.get(row)) {
            let transcript = by_start.get(stem(name)).or_else(|| by_start.get(name));
            endings.push(transcript.map_or(&[][..], |transcript| &transcript[stem(name).len()..]));
        }
        endings.shrink_to_fit();
        let is_timit = others.iter().any(|name| before_ending(name, ".phn").is_some());
        if (0..endings.len()).all(|row| endings.get(row).is_empty()) {
            if let Some(names) = apart::namesakes(&walked.names, &others) {
                return Ok(Self::new(walked, path, Transcripts::Apart(path.into(), names)));
            }
            if let Some(lines) = apart::listed(io, path, &mut walked, &apart::lists(path, &others), AS_IT_IS)?
            {
                return Ok(Self::new(walked, path, Transcripts::Listed(lines)));
            }
            if !is_timit {
                return Ok(Self::new(walked, path, Transcripts::Unknown(unread::candidates(&others))));
            }
        }
        // A README or a licence is no transcript.
        let is_numbered = |start: &&[u8]| {
            keys::basename(start).iter().any(u8::is_ascii_digit) || start.contains_str("trans")
        };
        let starts = others
            .iter()
            .filter_map(|name| BESIDE.iter().rev().find_map(|ending| before_ending(name, ending)));
        let unused: Vec<_> = starts
            .filter(is_numbered)
            .filter(|start| walked.by_key.get(&walked.keys, stem(start)).is_none())
            .collect();
        walked.warn_of_orphans(path, unused.into_iter());
        Ok(Self::new(walked, path, Transcripts::Beside { endings, is_timit }))
    }

    pub(crate) fn librispeech(io: &Io, path: &Path) -> Result<Self> {
        let mut walked = WalkedFolder::new(io, path, utterance_id)?;
        let chapters = walked.others.iter().filter(|name| before_ending(name, ".trans.txt").is_some());
        let chapters =
            io.stamp_all(&chapters.map(|name| path.join(name.to_path_lossy())).collect::<Vec<_>>());
        if chapters.is_empty() {
            let error =
                Error::new(ErrorKind::WrongKind, "expected LibriSpeech, but found no .trans.txt files");
            return Err(error.note("format = \"folder\" reads other folders of audio").in_file(path));
        }
        let lines = joined(io, path, &chapters, AS_IT_IS)?;
        // Their line numbers are those of the joined text.
        let repeated = lines.warnings.iter().filter_map(Error::key);
        walked.warnings.extend(repeated.map(|key| Index::repeated_key(key).in_file(path)));
        walked.warn_of_orphans(path, (0..lines.rows.len()).map(|row| lines.key(row)));
        walked.consulted.extend(chapters);
        Ok(Self::new(walked, path, Transcripts::Chapters(lines)))
    }

    /// The index cache cannot keep what its transcripts are read through.
    pub(crate) fn with_io(self, io: &Io) -> Self {
        Self { io: io.clone(), ..self }
    }

    fn file(&self, name: &[u8]) -> PathBuf {
        self.path.join(name.to_path_lossy())
    }
}

impl Listing for Folder {
    fn is_audio_folder(&self) -> bool {
        true
    }

    fn len(&self) -> usize {
        self.names.len()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        Ok(Box::new(AudioFile { folder: self, row, name: self.names.get(row) }))
    }

    fn locate(&self, row: usize) -> Location {
        Location::new(self.file(self.names.get(row)), Place::File)
    }

    fn files(&self) -> Vec<StampedFile> {
        self.consulted.clone()
    }

    /// The transcripts of LibriSpeech's other chapters are left out.
    fn files_of(&self, rows: &[usize]) -> Vec<StampedFile> {
        let chapter = |row: usize| Some(utterance_id(self.names.get(row)).rsplit_once_str("-")?.0);
        let own = HashSet::<_>::from_iter(rows.iter().filter_map(|&row| chapter(row)));
        let others =
            HashSet::<_>::from_iter((0..self.len()).filter_map(chapter).filter(|name| !own.contains(name)));
        let is_of_others = |file: &StampedFile| {
            let name = file.path().file_name().unwrap_or_default().as_encoded_bytes();
            before_ending(name, ".trans.txt").is_some_and(|name| others.contains(name))
        };
        self.consulted.iter().filter(|file| !is_of_others(file)).cloned().collect()
    }

    fn warnings(&self) -> Vec<Error> {
        self.warnings.clone()
    }

    fn unread_transcripts(&self) -> Option<Error> {
        let Transcripts::Unknown(candidates) = &self.transcripts else { return None };
        unread::first(&self.io, &self.path, &self.names, candidates)
    }
}

struct AudioFile<'a> {
    folder: &'a Folder,
    row: usize,
    name: &'a [u8],
}

/// TIMIT's transcripts start with their first and their last sample.
fn without_times(text: &[u8]) -> &[u8] {
    let is_number = |word: &[u8]| !word.is_empty() && word.iter().all(u8::is_ascii_digit);
    match text.splitn_str(3, " ").collect::<Vec<_>>()[..] {
        [start, end, words] if is_number(start) && is_number(end) => words,
        _ => text,
    }
}

/// The `words` of a file's `text`, unless that has times on each of several lines.
fn transcript(text: &[u8], words: &[u8]) -> Result<Value<'static>> {
    if Lines::new(text).nth(1).is_some() && Lines::new(text).all(|line| without_times(line.text) != line.text)
    {
        let error = Error::new(ErrorKind::WrongKind, "the transcript is labels with times");
        return Err(error.note("a stream with format = \"mlf\" reads those"));
    }
    Ok(Value::of_file(words))
}

impl Record for AudioFile<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        Ok(match self.folder.transcripts {
            Transcripts::Chapters(_) => utterance_id(self.name).into(),
            _ => keys::from_name(self.name).into(),
        })
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        let id = utterance_id(self.name);
        let mut folders =
            self.name.rsplit_once_str("/").into_iter().flat_map(|(folders, _)| folders.split_str("/"));
        let found = match (&self.folder.transcripts, field) {
            (_, "audio") => Some(self.name),
            (Transcripts::Chapters(lines), "text") => lines.get(id, self.row),
            (Transcripts::Chapters(_), "speaker") => id.split_once_str("-").map(|(speaker, _)| speaker),
            (Transcripts::Chapters(_), "chapter") => id.split_str("-").nth(1),
            (Transcripts::Chapters(_), _) => None,
            (Transcripts::Listed(lines), "text") => apart::line_of(lines, self.name, self.row),
            (_, "text") => {
                return self.text_file().map(|file| read_text_file(&self.folder.io, &file)).transpose();
            }
            (Transcripts::Beside { is_timit: true, .. }, "speaker") | (_, "label") => folders.last(),
            (_, "speaker") => folders.nth(self.folder.above_speakers),
            _ => None,
        };
        Ok(found.map(Value::string))
    }

    fn clip(&self, field: &str, _: &AudioPaths) -> Result<Option<Clip>> {
        Ok((field == "audio").then(|| Clip::new(self.folder.file(self.name))))
    }

    fn fields(&self) -> Vec<String> {
        let has = |field: &&str| !matches!(self.value(field), Ok(None));
        ["audio", "text", "speaker", "chapter", "label"].into_iter().filter(has).map(String::from).collect()
    }

    fn text_file(&self) -> Option<TextFile> {
        let (folder, start, rest) = match &self.folder.transcripts {
            Transcripts::Beside { endings, .. } => {
                (&self.folder.path, stem(self.name), endings.get(self.row))
            }
            Transcripts::Apart(folder, names) => (folder, &b""[..], names.get(self.row)),
            _ => return None,
        };
        let is_timit = matches!(self.folder.transcripts, Transcripts::Beside { is_timit: true, .. });
        let parse: fn(&[u8]) -> _ = if is_timit {
            |text| transcript(text, without_times(text))
        } else {
            |text| transcript(text, text)
        };
        (!rest.is_empty())
            .then(|| TextFile { path: folder.join([start, rest].concat().to_path_lossy()), parse })
    }
}
