//! The table `[corpora.NAME]`.

use std::path::PathBuf;

use derive_setters::Setters;
use framefeed_corpus::SelectConfig;
use framefeed_io::files::config_paths;
use framefeed_manifest::{Portion, SpeakerScope, Tags, TimeUnit};
use framefeed_randomizer::{Amount, MixPart};
use indexmap::IndexMap;
use serde::Deserialize;

use super::weight::Weight;
use crate::{Format, StreamConfig};

/// One `[corpora.NAME]` table. It serves the streams that name no format of their own.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct CorpusConfig {
    /// How it lists its utterances. Without one, they are those of the first stream in `streams`.
    pub format: Option<Format>,
    /// The manifests or the folders, or globs of them.
    #[serde(deserialize_with = "config_paths::one_or_more")]
    pub path: Vec<PathBuf>,
    /// Where the relative paths of audio and features start. Default: by the format.
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub root: Option<PathBuf>,
    /// What is added to a name of audio that lacks an extension. Default: by the format.
    #[setters(into)]
    pub extension: Option<String>,
    /// For a folder of audio: a folder or a list outside it that has its transcripts.
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub transcripts: Option<PathBuf>,
    /// Files of RTTM, STM, CTM, SRT, WebVTT or TextGrid, or globs or folders of them, that give its recordings
    /// their supervisions.
    #[serde(deserialize_with = "config_paths::one_or_more")]
    pub supervisions: Vec<PathBuf>,
    /// The tiers that are read of TextGrids among those. Default: all that hold speech.
    pub tiers: Vec<String>,
    /// UEM files, or globs or folders of them, that list the stretches of its recordings that count.
    #[serde(deserialize_with = "config_paths::one_or_more")]
    pub regions: Vec<PathBuf>,
    /// Where one name stands for one speaker. Default: by the names.
    pub speaker_scope: Option<SpeakerScope>,
    /// An old start of the paths in a manifest, and the new one.
    pub replace_prefix: Option<(String, String)>,
    /// A table's column of keys. For this and the next four, an empty name means none.
    #[setters(into)]
    pub id: Option<String>,
    /// The column that tells where in its file an utterance starts.
    #[setters(into)]
    pub start: Option<String>,
    /// The column that tells where it ends.
    #[setters(into)]
    pub end: Option<String>,
    /// The column that tells how long it is.
    #[setters(into)]
    pub duration: Option<String>,
    /// The column that tells which channel of its file it is: A or B, or a number from 0.
    #[setters(into)]
    pub channel: Option<String>,
    /// What the times count.
    pub time_unit: Option<TimeUnit>,
    /// The names of the columns, for a table without a header.
    pub columns: Option<Vec<String>>,
    /// Whether quotes enclose a table's cells, rather than being ordinary characters.
    pub quotes: Option<bool>,
    /// Its share of the hours in a sweep, beside the weights of the other corpora.
    #[setters(into)]
    pub weight: Option<Weight>,
    /// Its share of the utterances in a sweep, in place of that of the hours.
    #[setters(into)]
    pub utterance_weight: Option<Weight>,
    /// The times that it comes in a sweep, in place of a weight. Default: once.
    pub repeat: Option<f64>,
    /// Fields that all its utterances get, in place of any of their own with those names.
    pub tags: Tags,
    /// Where this corpus has a stream, by the stream's name.
    pub streams: IndexMap<String, SourceConfig>,
    /// Which of its utterances are wanted, besides what the config's own `select` asks.
    pub select: Option<SelectConfig>,
    /// What one part of a job has of its [inputs](Self::inputs). Only the job sets it.
    #[serde(skip)]
    #[setters(skip)]
    pub portion: Option<Portion>,
}

/// One `[corpora.NAME.streams.STREAM]` table. Its keys replace the stream's own, for this corpus alone.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct SourceConfig {
    /// The field of the manifest.
    #[setters(into)]
    pub field: Option<String>,
    /// The format of files that hold the stream under each utterance's key, in place of a field.
    pub format: Option<Format>,
    /// The files of that format.
    #[serde(deserialize_with = "config_paths::one_or_more")]
    pub path: Vec<PathBuf>,
    /// See [`StreamConfig::root`](field@StreamConfig::root). Default: the corpus's.
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub root: Option<PathBuf>,
    /// See [`StreamConfig::replace_prefix`](field@StreamConfig::replace_prefix). Default: the corpus's.
    pub replace_prefix: Option<(String, String)>,
    /// See [`StreamConfig::segments`](field@StreamConfig::segments).
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub segments: Option<PathBuf>,
    /// See [`StreamConfig::map`](field@StreamConfig::map).
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub map: Option<PathBuf>,
    /// See [`StreamConfig::tier`](field@StreamConfig::tier).
    #[setters(into)]
    pub tier: Option<String>,
    /// See [`StreamConfig::time_unit`](field@StreamConfig::time_unit).
    pub time_unit: Option<framefeed_mlf::TimeUnit>,
    /// See [`StreamConfig::sample_rate`](field@StreamConfig::sample_rate).
    pub sample_rate: Option<u32>,
    /// See [`StreamConfig::renamed_keys`](field@StreamConfig::renamed_keys).
    pub renamed_keys: Option<bool>,
}

impl CorpusConfig {
    /// The corpus of the manifest, folder or glob at `path`.
    pub fn new(format: Format, path: impl Into<PathBuf>) -> Self {
        Self { format: Some(format), path: vec![path.into()], ..Self::default() }
    }

    /// What its keys say of how much a sweep has of it. A valid table has at most one.
    pub(crate) fn amounts(&self) -> impl Iterator<Item = Amount> {
        let peak = |weight: &Option<Weight>| weight.as_ref().map(Weight::peak);
        let weights = [
            peak(&self.weight).map(Amount::Weight),
            peak(&self.utterance_weight).map(Amount::SequenceWeight),
        ];
        weights.into_iter().chain([self.repeat.map(Amount::Repeat)]).flatten()
    }

    /// Its part in a mix, if it has this name and so many chunks.
    pub(crate) fn part(&self, name: &str, chunks: usize) -> MixPart {
        let mut part = MixPart::new(name, chunks, self.amounts().next().unwrap_or_default());
        part.points.extend(self.weight.iter().chain(&self.utterance_weight).flat_map(Weight::points));
        part
    }

    /// Takes away its weight or its repeat, so that it comes once in a sweep.
    pub fn clear_share(&mut self) {
        (self.weight, self.utterance_weight, self.repeat) = (None, None, None);
    }

    /// A stream's table with this corpus's own keys for it.
    pub(crate) fn stream(&self, name: &str, stream: &StreamConfig) -> StreamConfig {
        let mut merged = stream.clone();
        let Some(own) = self.streams.get(name).cloned() else { return merged };
        macro_rules! replace {
            ($($key:ident),*) => { $(merged.$key = own.$key.or(merged.$key);)* };
        }
        replace!(field, root, replace_prefix, segments, map, tier, time_unit, sample_rate);
        (merged.format, merged.path) = (own.format.unwrap_or(merged.format), own.path);
        merged.renamed_keys = own.renamed_keys.unwrap_or(merged.renamed_keys);
        merged
    }
}
