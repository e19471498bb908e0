//! Whatever a fill needs of a whole sequence, worked out once however many batches it spans.

use framefeed_core::{DenseSamples, Error, ErrorKind, RawSamples, Result, Samples, limits};
use framefeed_randomizer::Mode;

use super::address::Address;
use super::padding;
use super::streams::{Rendered, render};
use crate::corpus::stream::{CorpusStream, LateSteps};
use crate::random_context::RandomContext;
use crate::step::{SequenceContext, run_steps};
use crate::transform::masks::MaskFill;
use crate::transform::normalize::{Normalize, Normalizer};
use crate::transform::prepared::{Extras, Prepared, PreparedSequence};
use crate::transform::warp::warp;

/// Renders a sequence, and prepares each of its streams. `planned_len` stands in for an index.
pub(crate) fn prepare(
    address: Address<'_>,
    opened: Vec<RawSamples>,
    planned_len: Option<u32>,
    mode: Mode,
) -> Result<PreparedSequence> {
    let Rendered { samples, read_lengths, measure, start, paddings, .. } =
        render(address, opened, mode != Mode::Sequences)?;
    if let Some(planned) = planned_len.filter(|&planned| planned != measure.len) {
        let message =
            format!("the sequence has {} samples, but had {planned} when its chunk was loaded", measure.len);
        return Err(address.named(Error::new(ErrorKind::LengthMismatch, message)));
    }
    let mut all = Vec::with_capacity(samples.len());
    for ((stream, mut samples), read_len) in address.corpus.streams.iter().zip(samples).zip(read_lengths) {
        let (len, mut extras) = (measure.delivered(stream, samples.len() as u32), None);
        match &mut samples {
            Samples::Dense(dense) => {
                extras = extras_of(stream, dense, || address.random_context())
                    .map_err(|error| address.named(error))?;
                if let (Some(room), Mode::Sequences) = (stream.padded, mode) {
                    let (_, padding) =
                        paddings.iter().find(|(number, _)| *number == all.len()).expect("it was taken off");
                    *dense = padding::join(dense.clone(), padding.clone(), room)?;
                }
            }
            Samples::Classes(labels) if mode == Mode::Frames => *labels = labels.clone().for_random_access(),
            _ => {}
        }
        let prepared = Prepared { samples, len, read_len, extras };
        all.push(match &stream.late_steps {
            Some(late) => take_late_steps(&address.random_context(), stream, late, prepared)
                .map_err(|error| address.named(error))?,
            None => prepared,
        });
    }
    let rendition = address.corpus.computes().then(|| address.rendition());
    Ok(PreparedSequence { streams: all, start, key: address.composed_key(), rendition })
}

/// Renders and prepares samples that are of no corpus, and so have no speed, no crop and no other stream to fit.
pub(crate) fn prepare_given(
    stream: &CorpusStream,
    mut samples: DenseSamples,
    random: &RandomContext<'_>,
) -> Result<Prepared> {
    let read_len = samples.len() as u32;
    let speech = stream.length_after_steps(read_len, 1.0)?;
    if let Some(error) = stream.overflow(speech) {
        return Err(error.note("split the audio"));
    }
    let context = SequenceContext { random, stream: stream.name(), speed: 1.0, place: 0, unpadded: None };
    run_steps(&stream.options.steps, &mut samples, context)?;
    let [speech, padding] = match stream.padded {
        Some(_) => padding::split(&samples, speech)?,
        None => [samples.clone(), samples],
    };
    let len = limits::sequence_length(speech.len() as u64 * u64::from(stream.options.factor()))?;
    let Samples::Dense(mut samples) = Samples::from(speech).stretched(stream.options.factor(), len)? else {
        unreachable!("stretching keeps the storage")
    };
    let extras = extras_of(stream, &mut samples, || random.clone())?;
    if let Some(room) = stream.padded {
        samples = padding::join(samples, padding, room)?;
    }
    let prepared = Prepared { samples: samples.into(), len, read_len, extras };
    stream
        .late_steps
        .iter()
        .try_fold(prepared, |prepared, late| take_late_steps(random, stream, late, prepared))
}

/// Does to a whole sequence what the fill would do to each run of its frames, and then runs the user's transforms.
fn take_late_steps(
    random: &RandomContext<'_>,
    stream: &CorpusStream,
    late: &LateSteps,
    prepared: Prepared,
) -> Result<Prepared> {
    let mut samples = late.before.apply_to_whole(&prepared)?;
    // The masks draw as the first transform does.
    let (place, unpadded) = (
        (stream.options.masks.is_some() && random.augments).into(),
        stream.padded.map(|_| samples.len().min(prepared.len as usize)),
    );
    if !samples.is_empty() {
        run_steps(
            &late.steps,
            &mut samples,
            SequenceContext { random, stream: stream.name(), speed: 1.0, place, unpadded },
        )?;
    }
    Ok(Prepared { samples: samples.into(), extras: None, ..prepared })
}

/// Works out what a dense stream's transforms need to know, and warps its samples if its masks ask for that.
fn extras_of<'a>(
    stream: &CorpusStream,
    samples: &mut DenseSamples,
    context: impl Fn() -> RandomContext<'a>,
) -> Result<Option<Box<Extras>>> {
    let (normalizer, global) = match &stream.options.normalize {
        Some(Normalize::Utterance { variance }) => {
            let own = Normalizer::fit(samples, *variance);
            (Some(own.map_err(|error| if stream.is_computed { error.skippable() } else { error })?), None)
        }
        Some(Normalize::ByKey(lookup)) => {
            let own = lookup.normalizer(&context().key)?;
            own.check_dim(samples.dim())?;
            (Some(own), None)
        }
        Some(Normalize::Global(global)) => (None, Some(global)),
        None => (None, None),
    };
    let random = stream.options.masks.is_some().then(|| context().into_owned());
    let mut mean = 0.0;
    if let Some((masks, random)) = stream.options.masks.zip(random.as_ref()) {
        // Normalising commutes with the warp, whose weights add up to 1.
        if masks.warp > 0 && random.augments {
            *samples = warp(samples.clone(), masks.warp, &mut random.for_warp(stream.name()))?;
        }
        if masks.fill == MaskFill::Mean {
            mean = mean_of(samples, normalizer.as_ref().or(global));
        }
    }
    Ok((normalizer.is_some() || random.is_some()).then(|| Box::new(Extras { normalizer, random, mean })))
}

fn mean_of(samples: &DenseSamples, normalizer: Option<&Normalizer>) -> f32 {
    // Sums of a few rows at a time keep their precision in `f32`, and are vectorised.
    const ROWS: usize = 64;
    let (dim, values) = (samples.dim(), samples.values());
    let (mut totals, mut sums) = (vec![0.0; dim], vec![0.0_f32; dim]);
    for block in values.chunks(ROWS * dim) {
        block
            .chunks_exact(dim)
            .for_each(|row| sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value));
        totals.iter_mut().zip(&mut sums).for_each(|(total, sum)| *total += f64::from(std::mem::take(sum)));
    }
    let mut means: Vec<f32> =
        totals.iter().map(|total| (total / samples.len().max(1) as f64) as f32).collect();
    normalizer.into_iter().for_each(|normalizer| normalizer.apply(&mut means));
    (means.iter().copied().map(f64::from).sum::<f64>() / dim as f64) as f32
}
