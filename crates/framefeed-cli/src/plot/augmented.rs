//! The sequence as augmentation leaves it.

use framefeed::{
    Alignment, AugmentConfig, Batching, Builder, Config, Corpus, Dtype, Reader, Result, Samples, Storage,
    StreamConfig, StreamInfo,
};
use framefeed_jobs::computed::{Tap, once_in_order, samples_of};

fn changes_audio(stream: &StreamConfig) -> bool {
    stream.augment != AugmentConfig::default()
}

/// The streams that differ when the sequence comes in `sweep`, each after its waveform if it is computed from one.
pub(super) fn streams(config: &Config, key: &[u8], sweep: u64) -> Result<Vec<(StreamInfo, Samples)>> {
    let is_changed = |stream: &StreamConfig| changes_audio(stream) || stream.masks.is_some();
    if !config.augment || !config.streams.values().any(is_changed) {
        return Ok(Vec::new());
    }
    let mut config = config.clone();
    once_in_order(&mut config);
    for stream in config.streams.values_mut() {
        (stream.dtype, stream.context, stream.deltas) = (Dtype::F32, [0, 0], None);
        (stream.delta_window, stream.delta_formula) = (None, None);
    }
    let tapped =
        config.streams.iter().filter(|(_, stream)| changes_audio(stream) && stream.features.is_some());
    let taps: Vec<_> = tapped.map(|(name, _)| (name, Tap::default())).collect();
    let builder = Builder::from(config.clone()).batch(Batching::sequences(1));
    let builder = taps.iter().fold(builder, |builder, (name, tap)| builder.waveform_step(*name, tap.clone()));

    let (mut sources, wanted) = (builder.open_sources()?, key.to_vec());
    sources[0] = sources[0].clone().keeping(move |own, _| own == wanted);
    let corpus = Corpus::survey_with(sources, &config.corpus_options())?;
    if corpus.lengths().is_none_or(|lengths| lengths.all().is_empty()) {
        return Ok(Vec::new());
    }
    let mut options = builder.reader_options()?;
    // A run that ends there computes no later sweep ahead, which the taps would keep in its place.
    options.order.sweeps = Some(sweep.saturating_add(1));
    let mut reader = Reader::new(corpus, options)?;
    reader.seek_sweep(sweep)?;
    let Some(batch) = reader.next().transpose()?.filter(|batch| batch.num_sequences() > 0) else {
        return Ok(Vec::new());
    };

    let mut all: Vec<_> =
        taps.iter().filter_map(|(_, tap)| Some((tap.form()?.clone(), tap.take(key)?))).collect();
    let has_speeds = config.streams.values().any(|stream| !stream.augment.speed.is_empty());
    for stream in batch.streams() {
        let (info, table) = (stream.info(), &config.streams[&stream.info().name]);
        let follows = has_speeds && info.storage == Storage::Classes && info.alignment != Alignment::Free;
        if is_changed(table) || (follows && !table.broadcast) {
            all.push((info.clone(), samples_of(stream, 0)?));
        }
    }
    Ok(all)
}
