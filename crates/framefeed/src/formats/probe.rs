//! The start of a file, from which the formats tell whether it is theirs.

use std::io::Read;
use std::path::PathBuf;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Bytes, Error, Result, limits};
use framefeed_io::files::{self, Lines, StampedFile};

/// What decides between text and binary data, and between one kind of line and another.
const GLANCE: usize = 1024;

/// One of the kinds of file that a format has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// A list of other files, or of places in them.
    Script,
    /// A script of HCopy's, with a source and a target on each line.
    ConversionScript,
    /// Many sequences.
    Archive,
    /// One sequence.
    Single,
    /// The names of classes.
    StateList,
    /// A part of a corpus, with the audio and the fields of many utterances.
    Shard,
}

/// Why a format takes a file for its own, from the surest reason down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// It parses, and has just the size or the name that it should.
    Proof,
    Signature,
    /// Its extension, and nothing in it speaks against that.
    Name,
    /// The form of its first line.
    Form,
    /// A form that other lines can have too.
    LooseForm,
    /// Its extension alone.
    NameAlone,
    Guess,
}

pub(super) type Verdict = (Evidence, FileKind);

/// The start of a file, to [`recognize`](Self::recognize) its format.
pub struct Probe {
    pub(super) path: PathBuf,
    pub(super) file: StampedFile,
    /// The file's extension, in lower case.
    pub(super) extension: String,
    start: Bytes,
    text: Option<Bytes>,
}

impl Probe {
    /// Reads the start of a regular file.
    pub fn new(file: impl Into<StampedFile>) -> Result<Self> {
        let file = file.into();
        let (path, mut start) = (file.path(), Vec::new());
        let read = file.reader()?.take(2 * limits::MAX_LINE as u64).read_to_end(&mut start);
        read.map_err(|error| Error::from(error).in_file(path))?;
        let start = Bytes::from(start);
        let is_text = !start[..start.len().min(GLANCE)].contains(&0)
            || matches!(start[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
        Ok(Self {
            path: path.into(),
            file: file.clone(),
            extension: files::remote::without_query(path)
                .extension()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase(),
            text: is_text.then(|| files::decode_text(start.clone())),
            start,
        })
    }

    /// The first bytes.
    pub fn start(&self) -> &[u8] {
        &self.start
    }

    /// The first bytes as UTF-8, unless they are binary data.
    pub fn text(&self) -> Option<&[u8]> {
        self.text.as_deref()
    }

    /// The first line that is not blank, if the file is text.
    pub fn line(&self) -> Option<&[u8]> {
        Some(Lines::new(self.text()?).next()?.text)
    }

    /// The first words of that line.
    pub(super) fn words(&self) -> Vec<&[u8]> {
        files::words(self.line().unwrap_or_default()).take(GLANCE).collect()
    }
}

pub(super) fn is_number(word: &[u8]) -> bool {
    files::parse_word::<f64>(word).is_some()
}

pub(super) fn is_path(word: &[u8]) -> bool {
    word.find_byteset(br"/\.:").is_some() && !is_number(word)
}
