//! Opens the deserializers that a config names.

use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::files::IndexCache;
use framefeed_core::{Deserializer, Error, Result};
use framefeed_pipeline::{Deltas, Normalize, Statistics, StreamOptions};

use crate::{Config, Format, NormalizeConfig, Per, StreamConfig};

/// A deserializer, and the numbers of the config's streams that it serves.
pub(crate) type Opened = (Arc<dyn Deserializer>, Vec<usize>);

#[cfg_attr(not(all(feature = "htk", feature = "mlf")), allow(dead_code))]
struct Opener<'a> {
    config: &'a Config,
    cache: IndexCache,
    /// Of the first HTK stream that has frames in time.
    period: Option<u32>,
}

/// The deserializers, in the order of their first streams.
pub(crate) fn open(config: &Config) -> Result<Vec<Opened>> {
    let cache = config.index_cache.as_ref().map(|folder| IndexCache::new(config.base.join(folder)));
    let mut opener = Opener { config, cache: cache.unwrap_or_default(), period: None };
    let mut waiting: Vec<usize> = (0..config.streams.len()).collect();
    // Labels need the features' period.
    waiting.sort_by_key(|&number| config.streams[number].format != Format::Htk);
    let mut opened = Vec::new();
    while let Some(&first) = waiting.first() {
        let shares = |number: &mut usize| *number == first || share_files(config, first, *number);
        let numbers: Vec<usize> = waiting.extract_if(.., shares).collect();
        opened.push((opener.open(&numbers)?, numbers));
    }
    opened.sort_by_key(|(_, streams)| streams[0]);
    Ok(opened)
}

/// Whether two streams are fields of the same files, so that one deserializer serves both.
fn share_files(config: &Config, one: usize, other: usize) -> bool {
    let (one, other) = (&config.streams[one], &config.streams[other]);
    let resolve = |path| {
        let path = config.base.join(path);
        path.canonicalize().unwrap_or(path)
    };
    one.format.has_fields()
        && one.format == other.format
        && one.path.iter().map(resolve).eq(other.path.iter().map(resolve))
}

impl Opener<'_> {
    /// Opens the deserializer of these streams. Only formats with fields serve more than one.
    fn open(&mut self, numbers: &[usize]) -> Result<Arc<dyn Deserializer>> {
        let (name, stream) = self.config.streams.get_index(numbers[0]).expect("a stream's number");
        match stream.format {
            #[cfg(feature = "ctf")]
            Format::Ctf => crate::cntk::ctf(self.config, numbers, &self.cache),
            #[cfg(feature = "ctf")]
            Format::Cbf => crate::cntk::cbf(self.config, numbers, &self.cache),
            #[cfg(feature = "htk")]
            Format::Htk => self.htk(name, stream),
            #[cfg(feature = "mlf")]
            Format::Mlf => self.mlf(name, stream),
            #[cfg(feature = "mlf")]
            Format::MlfBinary => self.mlf_binary(name, stream),
            #[cfg(feature = "kaldi")]
            Format::Kaldi => crate::kaldi_sources::features(self.config, name, stream, &self.cache),
            #[cfg(feature = "kaldi")]
            Format::KaldiAlignment => crate::kaldi_sources::alignment(self.config, name, stream, &self.cache),
            #[allow(unreachable_patterns, reason = "it depends on the features")]
            format => {
                Err(Error::config(format!("stream `{name}`: this build leaves out the format \"{format}\"")))
            }
        }
    }

    #[cfg(feature = "htk")]
    fn htk(&mut self, name: &str, stream: &StreamConfig) -> Result<Arc<dyn Deserializer>> {
        let mut options =
            framefeed_htk::HtkOptions::default().paths(stream.path.clone()).cache(self.cache.clone());
        (options.base, options.root) = (self.config.base.clone(), stream.root.clone().unwrap_or_default());
        (options.replace_prefix, options.dim) = (stream.replace_prefix.clone(), stream.dim);
        let features = framefeed_htk::HtkDeserializer::open(name, &options)?;
        self.period =
            self.period.or(Some(features.period()).filter(|&period| period > 0 && !stream.broadcast));
        Ok(Arc::new(features))
    }

    #[cfg(feature = "mlf")]
    fn mlf(&self, name: &str, stream: &StreamConfig) -> Result<Arc<dyn Deserializer>> {
        let mut options =
            framefeed_mlf::MlfOptions::new("").paths(stream.path.clone()).cache(self.cache.clone());
        (options.base, options.root) = (self.config.base.clone(), stream.root.clone().unwrap_or_default());
        (options.replace_prefix, options.dim) = (stream.replace_prefix.clone(), stream.dim);
        (options.states, options.fill) = (stream.states.clone(), stream.fill.clone());
        options.frame_period = self.period.or(stream.frame_period).unwrap_or(options.frame_period);
        options.time_unit = stream.time_unit.unwrap_or_default();
        options.phone_boundaries = stream.phone_boundaries;
        (options.ignore_times, options.reserve_blank) = (stream.ignore_times, stream.reserve_blank);
        Ok(Arc::new(framefeed_mlf::MlfDeserializer::open(name, &options)?))
    }

    #[cfg(feature = "mlf")]
    fn mlf_binary(&self, name: &str, stream: &StreamConfig) -> Result<Arc<dyn Deserializer>> {
        let mut options =
            framefeed_mlf::BinaryMlfOptions::default().paths(stream.path.clone()).cache(self.cache.clone());
        (options.base, options.dim) = (self.config.base.clone(), stream.dim);
        Ok(Arc::new(framefeed_mlf::BinaryMlfDeserializer::open(name, &options)?))
    }
}

impl Config {
    /// What `stream` says of transforms, filters and types, for a stream of a source of your own.
    /// Its `format` and `path` are not used.
    pub fn stream_options(&self, name: &str, stream: &StreamConfig) -> Result<StreamOptions> {
        stream_options(self, name, stream)
    }

    /// The files that the streams' `normalize` tables read. The corpus tells all the
    /// [others](framefeed_pipeline::Corpus::input_files).
    pub fn normalization_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for stream in self.streams.values() {
            let Some(NormalizeConfig { stats, utt2spk, .. }) = &stream.normalize else { continue };
            files.extend([stats, utt2spk].into_iter().flatten().map(|path| self.base.join(path)));
            #[cfg(feature = "kaldi")]
            if let (Some(stats), Some(utt2spk)) = (stats, utt2spk)
                && let Ok(speakers) = crate::kaldi_sources::speakers(self, stream, stats, utt2spk)
            {
                files.extend(speakers.paths().map(PathBuf::from));
            }
        }
        files
    }
}

/// The part of a stream's config that does not depend on its format.
pub(crate) fn stream_options(config: &Config, name: &str, stream: &StreamConfig) -> Result<StreamOptions> {
    let mut options =
        StreamOptions::default().dtype(stream.dtype).context(stream.context).broadcast(stream.broadcast);
    (options.min_length, options.max_length) = (stream.min_length, stream.max_length);
    (options.defines_mb_size, options.shape) = (stream.defines_mb_size, stream.shape.clone());
    options.normalize =
        stream.normalize.as_ref().map(|table| normalize(config, name, stream, table)).transpose()?;
    options.deltas = stream.deltas.map(Deltas::new).map(|deltas| {
        deltas
            .window(stream.delta_window.unwrap_or(deltas.window))
            .formula(stream.delta_formula.unwrap_or_default())
    });
    options.masks = stream.masks;
    Ok(options)
}

#[cfg_attr(not(feature = "kaldi"), allow(unused_variables))]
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
        #[cfg(feature = "kaldi")]
        return crate::kaldi_sources::per_speaker(config, stream, stats, utt2spk, table.variance);
        #[cfg(not(feature = "kaldi"))]
        return Err(Error::config(format!("stream `{name}`: this build leaves out Kaldi's statistics")));
    }
    let path = config.base.join(stats);
    #[cfg(feature = "kaldi")]
    if crate::kaldi_sources::holds_cmvn(&path)? {
        return crate::kaldi_sources::global(&path, table);
    }
    let normalizer =
        Statistics::load(&path)?.normalizer(table.stream.as_deref().unwrap_or(name), table.variance);
    normalizer.map(Normalize::Global).map_err(|error| error.in_file(path))
}
