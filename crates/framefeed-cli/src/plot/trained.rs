//! An example as a reader delivers it: composed, augmented and masked.

use framefeed::{
    Alignment, AugmentConfig, Batching, Builder, Config, Corpus, Device, Dtype, Error, ErrorKind, LayoutKind,
    Minibatch, PlannedExample, Reader, Rendition, Result, Samples, Storage, StreamConfig, StreamInfo, Target,
    split_window_key,
};
use framefeed_core::quoted;
use framefeed_io::keys::tails;
use framefeed_jobs::computed::once_in_order;
use framefeed_view::samples_of;

use super::lookup::{Sequence, waveforms};

fn changes_audio(stream: &StreamConfig) -> bool {
    stream.augment != AugmentConfig::default()
}

/// A builder of batches whose streams can be drawn.
fn drawable(mut config: Config) -> Builder {
    for stream in config.streams.values_mut() {
        (stream.dtype, stream.context, stream.deltas) = (Dtype::F32, [0, 0], None);
        (stream.delta_window, stream.delta_formula) = (None, None);
    }
    Builder::from(config)
}

/// The waveforms behind the features of one example of a batch, and then its streams.
fn streams_of(reader: &Reader, batch: &Minibatch, number: usize) -> Result<[Vec<(StreamInfo, Samples)>; 2]> {
    let heard =
        Rendition::all_of(batch).get(number).map(|own| waveforms(reader.corpus(), own)).transpose()?;
    let mut streams = Vec::new();
    for stream in batch.streams() {
        streams.extend(samples_of(batch, stream, number)?.map(|samples| (stream.info().clone(), samples)));
    }
    Ok([heard.unwrap_or_default(), streams])
}

/// The streams that differ when a sequence comes in `sweep`, each after its waveform if it is computed from one.
pub(super) fn augmented(config: &Config, key: &[u8], sweep: u64) -> Result<Vec<(StreamInfo, Samples)>> {
    let is_changed = |stream: &StreamConfig| changes_audio(stream) || stream.masks.is_some();
    let is_degraded =
        config.streams.keys().any(|name| config.applied_augment(name) != AugmentConfig::default());
    if !(is_degraded || (config.augment && config.streams.values().any(is_changed))) {
        return Ok(Vec::new());
    }
    let mut config = config.clone();
    once_in_order(&mut config);
    let builder = drawable(config.clone()).batch(Batching::sequences(1).bucket(false));

    let (mut sources, wanted) = (builder.open_sources()?, key.to_vec());
    sources[0] = sources[0].clone().keeping(move |own, _| own == wanted);
    let corpus = Corpus::survey_with(sources, &config.corpus_options())?;
    if corpus.lengths().is_none_or(|lengths| lengths.all().is_empty()) {
        return Ok(Vec::new());
    }
    let mut options = builder.reader_options()?;
    options.order.sweeps = Some(sweep.saturating_add(1));
    let mut reader = Reader::new(corpus, options)?;
    reader.seek_sweep(sweep)?;
    let Some(batch) = reader.next().transpose()?.filter(|batch| batch.num_sequences() > 0) else {
        return Ok(Vec::new());
    };

    let has_speeds = config.streams.values().any(|stream| !stream.augment.speed.is_empty());
    let [mut all, streams] = streams_of(&reader, &batch, 0)?;
    all.retain(|(info, _)| config.streams.get(&info.name).is_some_and(changes_audio));
    all.extend(streams.into_iter().filter(|(info, _)| {
        let Some(table) = config.streams.get(&info.name) else { return false };
        let has_times = (info.storage == Storage::Classes && info.alignment != Alignment::Free)
            || matches!(table.target, Some(Target::Supervisions | Target::Activity));
        is_changed(table) || (has_speeds && has_times && !table.broadcast)
    }));
    Ok(all)
}

/// The window, concatenation or mixture that `asked` names in `sweep`, and the reader that has delivered it.
pub(super) fn composed(config: &Config, asked: &[u8], sweep: u64) -> Result<(Sequence, Reader)> {
    let mut config = config.clone();
    (config.device, config.batch.layout) = (Device::Cpu, LayoutKind::Packed);
    (config.order.sweeps, config.order.max_samples, config.order.endless) =
        (Some(sweep.saturating_add(1)), None, false);
    let builder = drawable(config.clone());
    let corpus = Corpus::survey_with(builder.open_sources()?, &config.corpus_options())?;
    let mut reader = Reader::new(corpus, builder.reader_options()?)?;

    let example = find(&config, &reader, asked, sweep)?;
    reader.seek_example(&example)?;
    let batch = reader.next().transpose()?;
    let found =
        batch.as_ref().and_then(|batch| Some((batch, batch.keys().position(|key| **key == example.key)?)));
    let Some((batch, number)) = found else {
        let lost = Error::new(ErrorKind::Empty, "the example cannot be read").for_key(&example.key);
        return Err(reader.corpus().skipped_while_reading().into_iter().next().unwrap_or(lost));
    };
    let streams = streams_of(&reader, batch, number)?.concat();
    Ok((Sequence { key: example.key.into(), streams }, reader))
}

/// The example with the key that is `asked`, or else the one that is nearest to it. That is a window of the recording
/// at that second, the concatenation that has that utterance, or the mixture that it leads.
fn find(config: &Config, reader: &Reader, asked: &[u8], sweep: u64) -> Result<PlannedExample> {
    let (recording, second) = split_window_key(asked).unwrap_or((asked, 0.0));
    // The key that fits what is asked, whether it only ends so, and how far the example is from the second.
    let fit = |example: &PlannedExample| -> Option<(Vec<u8>, (bool, f64))> {
        let named = |key: &[u8], name: &[u8], distance| {
            tails(key).any(|tail| tail == name).then(|| (key.to_vec(), (key != name, distance)))
        };
        if config.windows.is_some() {
            let (own, start) = split_window_key(&example.key)?;
            let distance = |second: f64| {
                (start - second).abs()
                    + if (start..start + example.seconds()).contains(&second) { 0.0 } else { 1e9 }
            };
            return named(own, recording, distance(second)).or_else(|| named(own, asked, distance(0.0)));
        }
        let mut parts = example.parts.iter().take(if config.overlap.is_some() { 1 } else { usize::MAX });
        (example.key == asked)
            .then(|| (asked.to_vec(), (false, 0.0)))
            .or_else(|| parts.find_map(|(key, _)| named(key, asked, 1.0)))
    };
    let (mut best, mut rival, mut first) = (None::<(Vec<u8>, _, PlannedExample)>, None, None);
    for example in reader.examples_of_sweep(sweep)? {
        let example = example?;
        first.get_or_insert_with(|| example.key.clone());
        let Some((key, rank)) = fit(&example) else { continue };
        if let Some((other, ..)) = best.as_ref().filter(|(other, ..)| *other != key) {
            rival = Some([quoted(other), quoted(&key)]);
        }
        if best.as_ref().is_none_or(|(_, least, _)| rank < *least) {
            best = Some((key, rank, example));
        }
    }
    match (best, rival) {
        (Some((_, (true, _), _)), Some([one, other])) => {
            Err(Error::config(format!("several keys end so, such as {one} and {other}"))
                .for_key(asked)
                .note("give the whole key"))
        }
        (Some((.., example)), _) => Ok(example),
        (None, _) => {
            let skipped =
                reader.report().skipped.iter().find(|own| own.key().is_some_and(|key| key == asked));
            let error = Error::new(ErrorKind::MissingKey, format!("sweep {sweep} has no such example"))
                .for_key(asked);
            let error = first
                .into_iter()
                .fold(error, |error, key| error.note(format_args!("its first is {}", quoted(&key))));
            Err(skipped.cloned().unwrap_or(error))
        }
    }
}
