//! Writes a WebDataset shard with its index.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::ops::Range;
use std::path::{Path, PathBuf};

use framefeed_audio::{AudioInput, Container, HEAD_BYTES, Recording, recognize};
use framefeed_core::{Bytes, Error, ErrorKind, Result, Supervision};
use framefeed_corpus::HeaderFacts;
use serde_json::{Map, Value};

use super::contents::{FoundMember, MemberContent, OWN_KEY, TRACKS_SUFFIX};
use super::own_index;
use super::stretch::Stretch;
use super::tar::member;
use super::tar_names::{BLOCK, split_name};
use super::timed_members::{REGIONS_MEMBER, SUPERVISIONS_MEMBER, write_regions, write_supervisions};

/// A shorter recording is soon walked through, and gets no seek table.
const LONG_SECONDS: f64 = 60.0;
/// The bytes of a member that are in memory at once.
const COPIED_AT_ONCE: u64 = 4 << 20;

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

fn extension_of(container: Container) -> &'static str {
    match container {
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
    }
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
        audio: &[(&str, impl AudioInput)],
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
            let field = if (audio.len() == 1 && !field.ends_with(TRACKS_SUFFIX)) || *field == "audio" {
                String::new()
            } else {
                format!(".{}", escaped(field).replace('/', "%2F"))
            };
            self.add_audio(&format!("{stem}{field}"), file).map_err(|error| error.for_key(key.as_bytes()))?;
        }
        self.add(&format!("{stem}.json"), Value::from(fields).to_string().into())
    }

    /// Gives the last utterance its supervisions, and the regions that count if not all of it does.
    pub fn append_supervisions(&mut self, all: &[Supervision], regions: Option<&[Range<f64>]>) -> Result<()> {
        let last = self.members.last().ok_or_else(|| Error::config("the shard has no utterance yet"))?;
        let stem = String::from_utf8_lossy(last.key()).into_owned();
        self.add(&format!("{stem}.{SUPERVISIONS_MEMBER}"), write_supervisions(all)?.into())?;
        regions
            .map_or(Ok(()), |own| self.add(&format!("{stem}.{REGIONS_MEMBER}"), write_regions(own)?.into()))
    }

    fn add_audio(&mut self, stem: &str, file: &impl AudioInput) -> Result<()> {
        let recording = Recording::open(file).ok();
        let container = match &recording {
            Some(recording) => Some(recording.info().container),
            None => recognize(&file.read(0..file.size().min(HEAD_BYTES as u64))?),
        };
        let container = container.ok_or_else(|| Error::malformed("expected an audio file"))?;
        let table = recording
            .as_ref()
            .filter(|own| own.info().seconds() > LONG_SECONDS)
            .and_then(Recording::seek_table);
        let table_name = format!("{}/{}", own_index::SEEK_TABLES, self.members.len());
        let seek_table = table.map(|table| self.write(&table_name, &Bytes::from(table))).transpose()?;

        let name = format!("{stem}.{}", extension_of(container));
        let (bytes, form) = (self.write(&name, file)?, recording.as_ref().map(HeaderFacts::from));
        let (_, key_len) = split_name(name.as_bytes()).expect("it has been escaped");
        let content = MemberContent::Audio { piece: None, bytes, form, seek_table };
        self.members.push(FoundMember { name: name.into(), key_len, content, text: Vec::new() });
        Ok(())
    }

    fn add(&mut self, name: &str, contents: Bytes) -> Result<()> {
        let bytes = self.write(name, &contents)?;
        let (name, key_len) = split_name(name.as_bytes()).expect("it has been escaped");
        self.members.push(member(name, key_len, &contents, None, bytes)?);
        Ok(())
    }

    /// Gives the place of the `contents` in the tar.
    fn write(&mut self, name: &str, contents: &impl AudioInput) -> Result<Range<u64>> {
        let (mut header, len) = (tar::Header::new_gnu(), contents.size());
        header.set_size(len);
        header.set_mode(0o644);
        [tar::Header::set_uid, tar::Header::set_gid, tar::Header::set_mtime]
            .iter()
            .for_each(|set| set(&mut header, 0));
        let contents = BufReader::with_capacity(
            len.min(COPIED_AT_ONCE) as usize,
            Stretch { input: contents, bytes: 0..len },
        );
        self.tar.append_data(&mut header, name, contents).map_err(|error| {
            error.downcast::<Error>().unwrap_or_else(|of_writing| Error::from(of_writing).in_file(&self.path))
        })?;
        let start = self.size() - len.next_multiple_of(BLOCK);
        Ok(start..start + len)
    }

    /// Adds the index, and waits until all is on the disk.
    pub fn finish(mut self) -> Result<()> {
        self.write(own_index::NAME, &Bytes::from(own_index::write(&self.members, self.size() + BLOCK)?))?;
        let file = self.tar.into_inner().and_then(|Counted(file, _)| Ok(file.into_inner()?));
        file.and_then(|file| file.sync_all()).map_err(|error| Error::from(error).in_file(&self.path))
    }
}
