//! Maps the keys that every format takes to the pipeline's options.

use std::path::PathBuf;

use framefeed_core::{Error, Rate, Result};
use framefeed_pipeline::{Activity, Deltas, Normalize, Statistics, StreamOptions};

use crate::{Config, Format, NormalizeConfig, Per, StreamConfig, Target};

/// The label that PyTorch's losses and Transformers' models pass over.
const IGNORED_LABEL: i32 = -100;

impl Config {
    /// What `stream` says of transforms, filters and types, which does not depend on its format.
    pub(crate) fn stream_options(&self, name: &str, stream: &StreamConfig) -> Result<StreamOptions> {
        let mut options =
            StreamOptions::default().dtype(stream.dtype).context(stream.context).broadcast(stream.broadcast);
        // Whisper's labels keep to `max_length` as they are built.
        let is_whisper = stream.target == Some(Target::Whisper);
        (options.min_length, options.max_length) =
            (stream.min_length, stream.max_length.filter(|_| !is_whisper));
        (options.defines_mb_size, options.shape) = (stream.defines_mb_size, stream.shape.clone());
        let has_labels = is_whisper || stream.model_inputs().is_some();
        options.pad = stream.pad.unwrap_or(if has_labels { IGNORED_LABEL } else { 0 });
        options.aligned = if stream.has_own_time() { Some(false) } else { stream.aligned };
        (options.upsample, options.crop_seconds) = (stream.upsample, stream.crop_seconds);
        options.timeline = self.timeline_of(name).map(String::from);
        options.per_speed = stream.per_speed.then(|| self.speeds_for_classes(name)).transpose()?;
        (options.count_total, options.max_in_batch) = (stream.count_total, stream.max_in_batch);
        options.activity =
            activity(stream).map_err(|error| error.context(format_args!("stream `{name}`")))?;
        options.allow_non_finite = stream.allow_non_finite.unwrap_or(stream.format == Format::Ctf);
        options.shared_files = stream.shared_files;
        options.normalize =
            stream.normalize.as_ref().map(|table| normalize(self, name, stream, table)).transpose()?;
        options.deltas = stream.deltas.map(Deltas::new).map(|deltas| {
            deltas
                .window(stream.delta_window.unwrap_or(deltas.window))
                .formula(stream.delta_formula.unwrap_or_default())
        });
        options.masks = stream.masks.filter(|_| self.augment);
        options.is_transcript = self.is_transcript(name, stream);
        options.rate =
            stream.frame_period.filter(|_| !stream.format.follows_rate()).and_then(Rate::from_period);
        Ok(options)
    }

    /// The files that `select`, and the streams' `augment`, `features` and `normalize` tables, read. The corpus tells all
    /// the [others](framefeed_pipeline::Corpus::input_files).
    pub fn parameter_files(&self) -> Vec<PathBuf> {
        let sounds = self.streams.values().flat_map(|stream| self.sound_files(stream));
        self.deciding_files().into_iter().chain(sounds).collect()
    }

    /// Those of them that can decide which sequences are read, or how long they are.
    pub fn deciding_files(&self) -> Vec<PathBuf> {
        let confs = self.streams.values().filter_map(|stream| self.kaldi_conf(stream));
        let lists = self.key_lists().filter_map(|list| Some(self.base.join(list.file()?)));
        self.normalization_files().into_iter().chain(confs).chain(lists).collect()
    }

    /// The files that the streams' `normalize` tables read.
    fn normalization_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for stream in self.streams.values() {
            let Some(NormalizeConfig { stats, utt2spk, .. }) = &stream.normalize else { continue };
            files.extend([stats, utt2spk].into_iter().flatten().map(|path| self.base.join(path)));
            if let (Some(stats), Some(utt2spk)) = (stats, utt2spk)
                && let Ok(speakers) = crate::cmvn::speakers(self, stream, stats, utt2spk)
            {
                files.extend(speakers.paths().map(PathBuf::from));
            }
        }
        files
    }
}

fn activity(stream: &StreamConfig) -> Result<Option<Activity>> {
    const PERIODS_A_MS: f64 = 1e4;
    if stream.target != Some(Target::Activity) {
        return Ok(None);
    }
    let speakers = stream.speakers.filter(|&speakers| speakers > 0).ok_or_else(|| {
        Error::config("target = \"activity\" needs `speakers`, its number of columns, which is at least 1")
    })?;
    let mut activity = Activity::new(speakers);
    if let Some(ms) = stream.frame_ms {
        if !(0.01..=60_000.0).contains(&ms) {
            return Err(Error::config(format!("frame_ms is {ms}, expected 0.01 to 60000")));
        }
        activity.rate = Rate::from_period((ms * PERIODS_A_MS).round() as u32);
    }
    Ok(Some(activity))
}

fn normalize(
    config: &Config,
    name: &str,
    stream: &StreamConfig,
    table: &NormalizeConfig,
) -> Result<Normalize> {
    let Some(stats) = table.stats.as_ref().filter(|_| table.per != Per::Utterance) else {
        return Ok(Normalize::Utterance { variance: table.variance });
    };
    if let Some(utt2spk) = &table.utt2spk {
        return crate::cmvn::per_speaker(config, stream, stats, utt2spk, table.variance);
    }
    let file = config.io().stamp(config.base.join(stats));
    if crate::cmvn::holds_cmvn(&file)? {
        return crate::cmvn::global(&file, table);
    }
    let normalizer =
        Statistics::load(file.clone())?.normalizer(table.stream.as_deref().unwrap_or(name), table.variance);
    normalizer.map(Normalize::Global).map_err(|error| error.in_file(file.path()))
}
