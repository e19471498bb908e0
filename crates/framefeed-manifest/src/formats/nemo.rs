//! NeMo's manifests: a JSON object for each utterance.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use framefeed_audio::{Clip, Declared, Span};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::files::{self, StampedFile};
use framefeed_core::{Error, Location, Result};

use crate::audio_paths::{AudioPaths, key_of};
use crate::json::{self, Members};
use crate::listing::{Listing, Record};
use crate::rows::Rows;
use crate::value::Value;

/// The members that give each of the common fields.
const FIELDS: [(&str, &[&str]); 4] = [
    ("audio", &["audio_filepath", "audio_filename", "audio_file"]),
    ("text", &["text", "text_filepath", "normalized_text"]),
    ("speaker", &["speaker", "speaker_id"]),
    ("language", &["language", "lang", "source_lang"]),
];

pub(super) struct Nemo(pub(super) Rows);

impl Listing for Nemo {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        Ok(Box::new(Entry { members: json::parse(self.0.get(row))?, manifest: self.0.path() }))
    }

    fn locate(&self, row: usize) -> Location {
        self.0.locate(row)
    }

    fn files(&self) -> Vec<StampedFile> {
        vec![self.0.file.clone()]
    }

    fn home(&self) -> Option<PathBuf> {
        self.0.path().parent().map(PathBuf::from)
    }
}

struct Entry<'a> {
    members: Members<'a>,
    manifest: &'a Path,
}

impl Entry<'_> {
    /// The member that holds a field.
    fn member<'f>(&self, field: &'f str) -> &'f str {
        let names = FIELDS.iter().filter(|(own, _)| *own == field).flat_map(|(_, names)| *names);
        names.copied().find(|name| self.members.get(name).is_some()).unwrap_or(field)
    }

    fn number(&self, name: &str) -> Result<Option<f64>> {
        let number = self.members.value(name)?.map(|value| value.number()).transpose();
        number.map_err(|error| error.context(format_args!("`{name}`")))
    }
}

impl Record for Entry<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        let path =
            self.value("audio")?.ok_or_else(|| Error::malformed("the line has no `audio_filepath`"))?;
        Ok(key_of(path.bytes.trim_ascii(), self.number("offset")?).into())
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        match (field == "text").then(|| self.text_file()).flatten() {
            Some(path) => Ok(Some(Value::of_file(&files::read_text(&path)?))),
            None => self.members.value(self.member(field)),
        }
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        let Some(path) = self.value(field)? else { return Ok(None) };
        if path.bytes.starts_with(b"[") && path.bytes.ends_with(b"]") {
            return Err(Error::config("a list of files, one for each channel, is not supported"));
        }
        let mut clip = Clip::new(paths.resolve(path.bytes.trim_ascii()));
        let duration = self.number("duration")?.filter(|&duration| duration != 0.0);
        // Durations are often rounded, so only an offset says that a part of the file is meant.
        clip.span = match (self.number("offset")?, duration) {
            (None, _) => Span::Whole,
            (Some(offset), None) => Span::Between(offset, None),
            (Some(offset), Some(duration)) => Span::Truncated(offset, duration),
        };
        clip.declared = duration.map(Declared::Seconds);
        clip.channel = match self.members.get("channel_selector").map(|raw| raw.get()) {
            None | Some("\"average\"") => None,
            Some(written) => Some(written.trim_matches(['[', ']']).parse().map_err(|_| {
                Error::config(format!(
                    "the channel_selector {written} is not supported; it must be one number"
                ))
            })?),
        };
        Ok(Some(clip))
    }

    fn fields(&self) -> Vec<String> {
        let common = FIELDS.iter().filter(|(field, _)| self.members.get(self.member(field)).is_some());
        common.map(|(field, _)| field.to_string()).chain(self.members.names()).collect()
    }

    fn is_left_out(&self) -> bool {
        self.members.get("_skipme").is_some_and(|raw| !["false", "0", "0.0", "\"\""].contains(&raw.get()))
    }

    fn text_file(&self) -> Option<PathBuf> {
        let written =
            self.members.value("text_filepath").ok()?.filter(|_| self.members.get("text").is_none())?;
        Some(self.manifest.with_file_name(written.bytes.replace("\\", "/").to_os_str_lossy()))
    }
}
