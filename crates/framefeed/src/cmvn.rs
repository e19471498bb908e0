//! Opens Kaldi's CMVN statistics as a config names them.

use std::path::Path;
use std::sync::Arc;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::files::{InputFiles, StampedFile};
use framefeed_kaldi::{Cmvn, SpeakerCmvn};
use framefeed_pipeline::{Normalize, Normalizer, NormalizerLookup};

use crate::{Config, NormalizeConfig, StreamConfig};

/// Tells Kaldi's statistics, binary or text, from the JSON of `framefeed stats`.
pub(crate) fn holds_cmvn(file: &StampedFile) -> Result<bool> {
    let bytes = file.read_text()?;
    Ok(!bytes.trim_ascii_start().starts_with(b"{") && bytes.find_byteset(b"\0[").is_some())
}

pub(crate) fn global(file: &StampedFile, table: &NormalizeConfig) -> Result<Normalize> {
    let path = file.path();
    if table.stream.is_some() {
        return Err(Error::config("normalize takes no `stream` with Kaldi's statistics").in_file(path));
    }
    normalizer(&Cmvn::load(file.clone())?, table.variance)
        .map(Normalize::Global)
        .map_err(|error| error.in_file(path))
}

pub(crate) fn per_speaker(
    config: &Config,
    stream: &StreamConfig,
    stats: &Path,
    utt2spk: &Path,
    variance: bool,
) -> Result<Normalize> {
    let cmvn = speakers(config, stream, stats, utt2spk)?;
    let of_speaker = |cmvn: &Result<Cmvn>| normalizer(cmvn.as_ref().map_err(Error::clone)?, variance);
    let normalizers = cmvn.speakers().iter().map(of_speaker).collect();
    Ok(Normalize::ByKey(Arc::new(BySpeaker { cmvn, normalizers })))
}

pub(crate) fn speakers(
    config: &Config,
    stream: &StreamConfig,
    stats: &Path,
    utt2spk: &Path,
) -> Result<SpeakerCmvn> {
    let stats = InputFiles { paths: vec![stats.into()], ..config.files_of(stream) };
    SpeakerCmvn::open(&stats, utt2spk, stream.renamed_keys)
}

fn normalizer(cmvn: &Cmvn, variance: bool) -> Result<Normalizer> {
    if variance && cmvn.variance.is_empty() {
        let error = Error::new(ErrorKind::WrongKind, "the statistics have one row, and so no variance");
        return Err(error.note("set normalize.variance = false"));
    }
    Normalizer::new(&cmvn.mean, variance.then_some(&cmvn.variance))
}

struct BySpeaker {
    cmvn: SpeakerCmvn,
    normalizers: Vec<Result<Normalizer>>,
}

impl NormalizerLookup for BySpeaker {
    fn normalizer(&self, key: &[u8]) -> Result<Normalizer> {
        self.normalizers[self.cmvn.speaker_of(key)?].clone().map_err(|error| error.with_key(key))
    }
}
