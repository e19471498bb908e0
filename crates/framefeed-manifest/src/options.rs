//! Which corpus is to be read.

use std::path::PathBuf;

use framefeed_io::files::InputFiles;
use serde::{Deserialize, Serialize};

use crate::portion::Portion;
use crate::speaker_scope::SpeakerScope;
use crate::tags::Tags;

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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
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

/// What a [`Manifest`](crate::Manifest) reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManifestOptions {
    /// The manifests or the folders. `root` is where the relative paths of audio start, and a leading `...` in it is each
    /// manifest's own folder.
    pub files: InputFiles,
    /// What is added to a name of audio that lacks an extension, without the dot. Default: by the format.
    pub extension: Option<String>,
    /// For a folder of audio: a folder or a list outside it that has its transcripts.
    pub transcripts: Option<PathBuf>,
    /// Files of timed text, or globs or folders of them, that give the recordings their supervisions.
    pub supervisions: Vec<PathBuf>,
    /// The tiers that are read of TextGrids among those. Default: all that hold speech.
    pub tiers: Vec<String>,
    /// Files that list the stretches of the recordings that count.
    pub regions: Vec<PathBuf>,
    /// Where one name stands for one speaker. Default: by the names.
    pub speaker_scope: Option<SpeakerScope>,
    /// For a table, and `channel` also for NeMo.
    pub table: TableOptions,
    /// Fields that all its utterances get.
    pub tags: Tags,
    /// What one part of a job has of it. Default: all.
    pub portion: Option<Portion>,
}

impl ManifestOptions {
    /// Whether only what one part of a job has is opened and scanned.
    pub(crate) fn is_alone(&self) -> bool {
        self.portion.as_ref().is_some_and(|own| own.is_alone)
    }
}

impl From<InputFiles> for ManifestOptions {
    fn from(files: InputFiles) -> Self {
        Self {
            files,
            extension: None,
            transcripts: None,
            supervisions: Vec::new(),
            tiers: Vec::new(),
            regions: Vec::new(),
            speaker_scope: None,
            table: TableOptions::default(),
            tags: Tags::default(),
            portion: None,
        }
    }
}

/// How far a guess looks for a manifest's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// In the places that are usual for its format.
    Usual,
    /// Then also in all the folders around the manifest.
    Nearby,
}
