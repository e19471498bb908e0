//! Writes a WebDataset shard with its index.

use std::fmt::Write as _;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use framefeed_audio::{Container, Recording, recognize};
use framefeed_core::{Bytes, Error, ErrorKind, Result};
use serde_json::{Map, Value};

use super::contents::{FoundMember, OWN_KEY};
use super::own_index;
use super::tar::member;
use super::tar_names::{BLOCK, split_name};

/// Writes a tar that any reader of WebDataset takes, and that framefeed opens without a scan. The same utterances
/// always give the same bytes.
pub struct ShardWriter {
    path: PathBuf,
    tar: tar::Builder<Counted>,
    members: Vec<FoundMember>,
}

struct Counted(BufWriter<File>, u64);

impl std::io::Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes).inspect(|&len| self.1 += len as u64)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// A text as part of a member's name. A dot would end the key, and no name may lead out of the folder that it is
/// unpacked into, so what is not plainly harmless becomes `%` and its hexadecimal bytes.
fn escaped(text: &str) -> String {
    let is_tidy_path = text.split('/').all(|part| !part.is_empty());
    let mut name = String::new();
    for (at, char) in text.char_indices() {
        let is_private = at == 0 && text.starts_with("__");
        match (char.is_alphanumeric() || "-_@#+".contains(char) || (char == '/' && is_tidy_path))
            && !is_private
        {
            true => name.push(char),
            false => char.to_string().bytes().for_each(|byte| _ = write!(name, "%{byte:02X}")),
        }
    }
    name
}

fn extension_of(audio: &[u8]) -> Option<&'static str> {
    // An MP3 that starts inside a frame is known only once it is opened.
    let opened = || Some(Recording::open(&Bytes::copy_from_slice(audio)).ok()?.info().container);
    Some(match recognize(audio).or_else(opened)? {
        Container::Flac => "flac",
        Container::Mp3 => "mp3",
        Container::Ogg => "ogg",
        Container::M4a => "m4a",
        Container::Adts => "aac",
        Container::Aiff => "aiff",
        Container::WebM => "webm",
        Container::Matroska => "mka",
        Container::Sphere => "sph",
        _ => "wav",
    })
}

impl ShardWriter {
    /// Starts a new file. It is no whole tar until it is [finished](Self::finish).
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let file = File::create_new(&path).map_err(|error| Error::from(error).in_file(&path))?;
        Ok(Self {
            path: path.as_ref().into(),
            tar: tar::Builder::new(Counted(BufWriter::new(file), 0)),
            members: Vec::new(),
        })
    }

    /// The bytes so far.
    pub fn size(&self) -> u64 {
        self.tar.get_ref().1
    }

    /// Adds an utterance: whole audio files, each with the name of its field, and its other `fields`. A file that is
    /// alone is the field `audio`, whatever its name.
    pub fn append(
        &mut self,
        key: &[u8],
        audio: &[(&str, Bytes)],
        mut fields: Map<String, Value>,
    ) -> Result<()> {
        let refusal = |message| Error::new(ErrorKind::Malformed, message).for_key(key);
        let key = str::from_utf8(key)
            .ok()
            .filter(|key| !key.is_empty())
            .ok_or_else(|| refusal("a shard's key must be UTF-8, and not empty"))?;
        let stem = escaped(key);
        if stem != key {
            fields.insert(OWN_KEY.into(), key.into());
        }
        for (field, file) in audio {
            let extension = extension_of(file).ok_or_else(|| refusal("expected an audio file"))?;
            let field = if audio.len() == 1 || *field == "audio" {
                String::new()
            } else {
                format!(".{}", escaped(field).replace('/', "%2F"))
            };
            self.add(&format!("{stem}{field}.{extension}"), file.clone())?;
        }
        self.add(&format!("{stem}.json"), Value::from(fields).to_string().into())
    }

    fn add(&mut self, name: &str, contents: Bytes) -> Result<()> {
        self.write(name, &contents)?;
        let start = self.size() - (contents.len() as u64).next_multiple_of(BLOCK);
        let (name, key_len) = split_name(name.as_bytes()).expect("it has been escaped");
        self.members.push(member(name, key_len, &contents, None, start..start + contents.len() as u64)?);
        Ok(())
    }

    fn write(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o644);
        [tar::Header::set_uid, tar::Header::set_gid, tar::Header::set_mtime]
            .iter()
            .for_each(|set| set(&mut header, 0));
        self.tar
            .append_data(&mut header, name, contents)
            .map_err(|error| Error::from(error).in_file(&self.path))
    }

    /// Adds the index, and waits until all is on the disk.
    pub fn finish(mut self) -> Result<()> {
        self.write(own_index::NAME, &own_index::write(&self.members, self.size() + BLOCK)?)?;
        let file = self.tar.into_inner().and_then(|Counted(file, _)| Ok(file.into_inner()?));
        file.and_then(|file| file.sync_all()).map_err(|error| Error::from(error).in_file(&self.path))
    }
}
