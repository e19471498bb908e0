//! Kaldi's data directories. Each of their files is read when a field first needs it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use framefeed_core::sync::ReadOnce;
use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Location, Result, quoted};
use framefeed_corpus::{Clip, Declared};
use framefeed_io::Io;
use framefeed_io::files::{StampedFile, words};

use crate::audio_paths::{AudioPaths, PathRule};
use crate::keyed_lines::KeyedLines;
use crate::listing::{Listing, Record};
use crate::script::{self, WavScriptLine};

/// The first of these that is there lists the utterances.
const LISTS: [&str; 5] = ["segments", "wav.scp", "feats.scp", "text", "utt2spk"];
/// The fields whose files are not named after them.
const FIELDS: [(&str, &str); 5] = [
    ("audio", "wav.scp"),
    ("features", "feats.scp"),
    ("speaker", "utt2spk"),
    ("language", "utt2lang"),
    ("duration", "utt2dur"),
];

struct KaldiFile {
    stamped: StampedFile,
    lines: ReadOnce<KeyedLines>,
}

pub(crate) struct KaldiDir {
    folder: StampedFile,
    /// Its files by their names, less any `.gz`.
    files: BTreeMap<String, KaldiFile>,
    list: &'static str,
    io: Io,
}

impl KaldiDir {
    pub(crate) fn open(folder: StampedFile, io: &Io) -> Result<Self> {
        let (path, mut files) = (folder.path(), BTreeMap::new());
        for stamped in io.stamp_all(&io.list(path)?) {
            let name = stamped
                .path()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .trim_end_matches(".gz")
                .to_owned();
            files.entry(name).or_insert_with(|| KaldiFile { stamped, lines: ReadOnce::default() });
        }
        let list = LISTS.into_iter().find(|name| files.contains_key(*name)).ok_or_else(|| {
            let message = "expected a Kaldi data directory, but it has no wav.scp, feats.scp or text";
            Error::new(ErrorKind::WrongKind, message).in_file(path)
        })?;
        let directory = Self { folder, files, list, io: io.clone() };
        directory.lines(list)?;
        Ok(directory)
    }

    fn lines(&self, name: &str) -> Result<Option<&KeyedLines>> {
        let Some(KaldiFile { stamped, lines }) = self.files.get(name) else { return Ok(None) };
        // The list's order is the one in which the other files are asked.
        let is_shuffled = name != self.list && !self.list().is_sorted();
        lines.get_or_read(|| KeyedLines::cached(&self.io, stamped, is_shuffled)).map(Some)
    }

    fn list(&self) -> &KeyedLines {
        self.lines(self.list).ok().flatten().expect("it was read at open")
    }

    /// The file that has a line for each utterance with this field.
    fn file_of(&self, field: &str) -> Option<&str> {
        let own = |name: &str| self.files.get_key_value(name).map(|(name, _)| name.as_str());
        let usual = FIELDS.iter().find(|(usual, _)| *usual == field).and_then(|(_, name)| own(name));
        usual
            .or_else(|| own(field))
            .or_else(|| own(&format!("utt2{field}")))
            .or_else(|| own(&format!("{field}.scp")))
    }

    /// Transcripts of utterances that are not listed mean that a part of the list is missing.
    fn orphans(&self) -> Option<Error> {
        let text = self.files.get("text")?.lines.get()?;
        let mut rows = (0..text.rows.len()).filter(|&row| self.list().find(text.key(row), row).is_none());
        let first = rows.next()?;
        let missing = 1 + rows.count();
        let message = format!("{missing} of the transcripts are of no utterance in {}", self.list);
        let warning =
            Error::new(ErrorKind::MissingKey, message).with_shortfall(missing, missing + self.len());
        Some(warning.at(text.rows.locate(first)).for_key(text.key(first)))
    }
}

impl Listing for KaldiDir {
    fn path_rule(&self, _: &str) -> PathRule<'_> {
        PathRule::Recipe
    }

    fn has_a_file_for_each_field(&self) -> bool {
        true
    }

    fn len(&self) -> usize {
        self.list().rows.len()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        Ok(Box::new(Utterance { directory: self, row, key: self.list().key(row) }))
    }

    fn locate(&self, row: usize) -> Location {
        self.list().rows.locate(row)
    }

    fn files(&self) -> Vec<StampedFile> {
        self.files.values().map(|file| &file.stamped).chain([&self.folder]).cloned().collect()
    }

    fn warnings(&self) -> Vec<Error> {
        let read = self.files.values().filter_map(|file| file.lines.get());
        let cut = (self.list == "segments").then(|| self.list().warnings_as_segments());
        let empty = || {
            Error::new(ErrorKind::Empty, format!("its {} is empty", self.list)).in_file(self.folder.path())
        };
        (self.len() == 0)
            .then(empty)
            .into_iter()
            .chain(read.flat_map(|lines| lines.warnings.clone()))
            .chain(cut.unwrap_or_default())
            .chain(self.orphans())
            .collect()
    }

    fn audio_field(&self) -> Option<&str> {
        self.files.contains_key("wav.scp").then_some("audio")
    }

    fn kaldi_script(&self, field: &str) -> Option<PathBuf> {
        let is_stored = ["features", "feats", "feats.scp"].contains(&field);
        self.files.get("feats.scp").filter(|_| is_stored).map(|file| file.stamped.path().into())
    }
}

struct Utterance<'a> {
    directory: &'a KaldiDir,
    row: usize,
    key: &'a [u8],
}

impl<'a> Utterance<'a> {
    fn look_up(&self, file: &str, key: &[u8]) -> Result<Option<&'a [u8]>> {
        Ok(self.directory.lines(file)?.and_then(|lines| lines.get(key, self.row)))
    }

    /// The whole of the audio that a script gives for `key`.
    fn whole_clip(&self, script: &KeyedLines, key: &[u8], paths: &AudioPaths) -> Result<Clip> {
        let row = script.find(key, self.row).ok_or_else(|| {
            let message = format!("{} has no line for {}", script.rows.path().display(), quoted(key));
            Error::new(ErrorKind::MissingKey, message)
        })?;
        let line = script
            .line(row)
            .and_then(WavScriptLine::parse)
            .map_err(|error| error.at(script.rows.locate(row)))?;
        let mut clip = line.clip(|written| paths.resolve(written));
        clip.prefers_first_channel = true;
        let files: &[_] =
            if self.directory.list == "segments" { &["reco2dur"] } else { &["utt2dur", "reco2dur"] };
        for file in files {
            if let Some(seconds) = self.look_up(file, key)? {
                let seconds = Value::plain(seconds).number_if_given().map_err(|error| error.context(file))?;
                clip.declared = clip.declared.or(seconds.map(Declared::Seconds));
            }
        }
        Ok(clip)
    }
}

impl Record for Utterance<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        Ok(self.key.into())
    }

    fn recording(&self) -> Result<Cow<'_, [u8]>> {
        let directory = self.directory;
        let segment = (directory.list == "segments").then(|| directory.list().value(self.row));
        Ok(segment.and_then(|line| words(line).next()).unwrap_or(self.key).into())
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        let found = match self.directory.file_of(field) {
            Some(file) => self.look_up(file, self.key)?,
            None => match self.look_up("utt2spk", self.key)? {
                Some(speaker) => self.look_up(&format!("spk2{field}"), speaker)?,
                None => None,
            },
        };
        Ok(found.map(Value::plain))
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        let directory = self.directory;
        let Some(script) = directory.file_of(field).map_or(Ok(None), |file| directory.lines(file))? else {
            return Ok(None);
        };
        let recording = |key: &[u8]| self.whole_clip(script, key, paths);
        match directory.list {
            "segments" => script::segment(directory.list().value(self.row), recording).map(Some),
            _ => recording(self.key).map(Some),
        }
    }

    fn fields(&self) -> Vec<String> {
        let field = |name: &String| {
            let usual = FIELDS.iter().find(|(_, file)| file == name).map(|(field, _)| *field);
            let own =
                || name.strip_prefix("utt2").or(name.strip_prefix("spk2").filter(|rest| *rest != "utt"));
            usual.or_else(own).or(name.starts_with("text").then_some(name)).map(String::from)
        };
        self.directory.files.keys().filter_map(field).collect()
    }
}
