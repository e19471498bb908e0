//! Which corpus is to be read.

use framefeed_io::Io;
use std::fmt;
use std::path::PathBuf;

use derive_setters::Setters;
use serde::{Deserialize, Serialize};

/// How a corpus lists its utterances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CorpusFormat {
    /// Folders of audio with a `.trans.txt` in each.
    Librispeech,
    /// A Kaldi data directory.
    KaldiDir,
    /// Lhotse's cuts, its recordings and supervisions, or its Shar.
    Lhotse,
    /// NeMo's manifests, also those of tarred sets.
    Nemo,
    /// CSV, TSV, JSON or JSON Lines, with a row for each utterance.
    Table,
    /// Audio files with a transcript beside each, or with a folder for each class.
    Folder,
    /// Tar files in which the members with one name, less its extensions, are an utterance.
    Webdataset,
    /// Parquet files with a row for each utterance, as Hugging Face's datasets have them.
    Parquet,
    /// Lines of a key and a value, as in Kaldi's `text`. Every field is that value.
    Text,
}

impl fmt::Display for CorpusFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the times in a table count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TimeUnit {
    /// Seconds.
    Seconds,
    /// Milliseconds.
    Ms,
    /// Samples, at the file's own rate.
    Samples,
}

/// What a table does not tell of itself. For a column, `None` means the one with a usual name, and an empty
/// name means no column.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Setters)]
#[setters(strip_option, into)]
#[non_exhaustive]
pub struct TableOptions {
    /// The column of keys. Without one, a key is the audio's path less its extension.
    pub id: Option<String>,
    /// The column that tells where in its file an utterance starts.
    pub start: Option<String>,
    /// The column that tells where it ends.
    pub end: Option<String>,
    /// The column that tells how long it is.
    pub duration: Option<String>,
    /// The column that tells which channel of its file it is.
    pub channel: Option<String>,
    /// What the times count. Default: what a column's name says, or else seconds.
    pub time_unit: Option<TimeUnit>,
    /// The names of the columns, for a table without a header.
    pub columns: Option<Vec<String>>,
    /// Whether quotes enclose cells, rather than being ordinary characters.
    pub quotes: Option<bool>,
}

impl TableOptions {
    /// Whether a corpus of this format takes all that is set. NeMo's manifests take only `channel`.
    pub fn apply_to(&self, format: CorpusFormat) -> bool {
        let channel = self.channel.clone().filter(|_| format == CorpusFormat::Nemo);
        format == CorpusFormat::Table || *self == Self { channel, ..Self::default() }
    }
}

/// What a [`Manifest`](crate::Manifest) reads.
#[derive(Clone, Debug, PartialEq, Eq, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct ManifestOptions {
    /// The format.
    pub format: CorpusFormat,
    /// The manifests or the folders, or globs of them.
    pub paths: Vec<PathBuf>,
    /// Where relative paths start. Default: the working directory.
    #[setters(into)]
    pub base: PathBuf,
    /// Where the relative paths of audio start. Default: beside a table or a NeMo manifest, and otherwise `base`.
    #[setters(into)]
    pub root: Option<PathBuf>,
    /// An old start of those paths, and the new one.
    pub replace_prefix: Option<(String, String)>,
    /// For [`CorpusFormat::Table`].
    pub table: TableOptions,
    /// The store that URLs are read from, and the caches.
    pub io: Io,
}

impl ManifestOptions {
    /// Reads one manifest, folder or glob.
    pub fn new(format: CorpusFormat, path: impl Into<PathBuf>) -> Self {
        let (base, table, io) = Default::default();
        Self { format, paths: vec![path.into()], base, root: None, replace_prefix: None, table, io }
    }
}
