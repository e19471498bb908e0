//! An example as a reader delivers it: composed, augmented and masked.

use framefeed::{
    Alignment, AugmentConfig, Batching, Builder, Config, Corpus, Device, Dtype, Error, ErrorKind, LayoutKind,
    Minibatch, PlannedExample, Reader, Result, Samples, Storage, StreamConfig, StreamInfo, Target,
};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::quoted;
use framefeed_io::keys::tails;
use framefeed_jobs::computed::{Tap, once_in_order, samples_of};

use super::lookup::Sequence;

fn changes_audio(stream: &StreamConfig) -> bool {
    stream.augment != AugmentConfig::default()
}

/// A builder of batches that can be drawn, with a tap on the waveform of each stream of features that `is_tapped`.
fn tapped(mut config: Config, is_tapped: fn(&StreamConfig) -> bool) -> (Builder, Vec<Tap>) {
    for stream in config.streams.values_mut() {
        (stream.dtype, stream.context, stream.deltas) = (Dtype::F32, [0, 0], None);
        (stream.delta_window, stream.delta_formula) = (None, None);
    }
    let names = config.streams.iter().filter(|(_, stream)| is_tapped(stream) && stream.features.is_some());
    let (names, taps): (Vec<_>, Vec<_>) = names.map(|(name, _)| (name.clone(), Tap::default())).unzip();
    let add = |builder: Builder, (name, tap): (String, &Tap)| builder.waveform_step(name, tap.clone());
    (names.into_iter().zip(&taps).fold(Builder::from(config), add), taps)
}

/// The waveforms that `taps` have of one example of a batch, and those of its streams that are `wanted`.
fn streams_of(
    taps: &[Tap],
    (reader, batch, number): (&Reader, &Minibatch, usize),
    wanted: impl Fn(&StreamInfo) -> bool,
) -> Result<Vec<(StreamInfo, Samples)>> {
    // A step knows an example by the sequence that leads it.
    let leader = batch.origins()[number];
    let key = &reader.corpus().key(leader.chunk as usize, leader.sequence as usize);
    let mut all: Vec<_> = taps.iter().filter_map(|tap| Some((tap.form()?.clone(), tap.take(key)?))).collect();
    for info in reader.streams().filter(|info| wanted(info)) {
        let samples = match info.storage {
            Storage::Text => batch.strings(&info.name)?[number].as_str().into(),
            Storage::Spans => batch.spans(&info.name)?[number].clone().into(),
            _ => samples_of(batch.stream(&info.name)?, number)?,
        };
        all.push((info.clone(), samples));
    }
    Ok(all)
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
    let (builder, taps) = tapped(config.clone(), changes_audio);
    let builder = builder.batch(Batching::sequences(1).bucket(false));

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

    let has_speeds = config.streams.values().any(|stream| !stream.augment.speed.is_empty());
    streams_of(&taps, (&reader, &batch, 0), |info| {
        let Some(table) = config.streams.get(&info.name) else { return false };
        let has_times = (info.storage == Storage::Classes && info.alignment != Alignment::Free)
            || matches!(table.target, Some(Target::Supervisions | Target::Activity));
        is_changed(table) || (has_speeds && has_times && !table.broadcast)
    })
}

/// The window, concatenation or mixture that `asked` names in `sweep`, and the reader that has delivered it.
pub(super) fn composed(config: &Config, asked: &[u8], sweep: u64) -> Result<(Sequence, Reader)> {
    let mut config = config.clone();
    (config.device, config.batch.layout) = (Device::Cpu, LayoutKind::Packed);
    (config.order.sweeps, config.order.max_samples, config.order.endless) =
        (Some(sweep.saturating_add(1)), None, false);
    let (builder, taps) = tapped(config.clone(), |_| true);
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
    let streams = streams_of(&taps, (&reader, batch, number), |_| true)?;
    Ok((Sequence { key: example.key.into(), streams }, reader))
}

/// The recording and the second in a window's key.
fn split_start(key: &[u8]) -> Option<(&[u8], f64)> {
    let (recording, start) = key.rsplit_once_str("@")?;
    Some((recording, start.to_str().ok()?.parse().ok().filter(|start: &f64| start.is_finite())?))
}

/// The example with the key that is `asked`, or else the one that is nearest to it. That is a window of the recording
/// at that second, the concatenation that has that utterance, or the mixture that it leads.
fn find(config: &Config, reader: &Reader, asked: &[u8], sweep: u64) -> Result<PlannedExample> {
    let (recording, second) = split_start(asked).unwrap_or((asked, 0.0));
    // The key that fits what is asked, whether it only ends so, and how far the example is from the second.
    let fit = |example: &PlannedExample| -> Option<(Vec<u8>, (bool, f64))> {
        let named = |key: &[u8], name: &[u8], distance| {
            tails(key).any(|tail| tail == name).then(|| (key.to_vec(), (key != name, distance)))
        };
        if config.windows.is_some() {
            let (own, start) = split_start(&example.key)?;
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
