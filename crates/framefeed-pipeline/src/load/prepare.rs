//! Whatever a fill needs of a whole sequence, worked out once however many batches it spans.

use std::sync::OnceLock;

use framefeed_core::{DenseSamples, Error, ErrorKind, Result, Samples};
use framefeed_randomizer::{Mode, Random};
use xxhash_rust::xxh3::xxh3_64;

use super::loaded::{Address, Sequence};
use super::padding;
use crate::step::Pass;
use crate::transform::warp::warp;
use crate::{MaskFill, Normalize, Normalizer};

/// One stream of one sequence, ready to be cut.
pub(crate) struct Prepared {
    pub(crate) samples: Samples,
    /// The samples that it delivers, which for a broadcast stream are more than it stores, and with padding fewer.
    pub(crate) len: u32,
    /// The time that it lasts, in samples as the deserializer gives them.
    pub(crate) read_len: u32,
    /// Behind a pointer, since frame mode reads one of these at random for every frame.
    pub(crate) extras: Option<Box<Extras>>,
}

impl Prepared {
    /// The sequence's own normaliser, or its speaker's.
    #[inline]
    pub(crate) fn normalizer(&self) -> Option<&Normalizer> {
        self.extras.as_ref()?.normalizer.as_ref()
    }
}

/// What only some transforms need.
pub(crate) struct Extras {
    pub(crate) normalizer: Option<Normalizer>,
    pub(crate) identity: Option<Identity>,
    /// All its frames after the transforms, if one of those needs them at once.
    pub(crate) transformed: OnceLock<Vec<f32>>,
}

/// What the randomness of a sequence's transforms depends on.
pub(crate) struct Identity {
    pub(crate) key: Vec<u8>,
    pub(crate) key_hash: u64,
    pub(crate) sweep: u64,
    /// How often the sequence has come before.
    pub(crate) pass: u64,
    /// For masks that are filled with it, the mean of its normalised values.
    pub(crate) mean: f32,
}

/// Reads a sequence, and prepares each of its streams. `planned_len` stands in for an index.
pub(crate) fn prepare(address: Address<'_>, planned_len: Option<u32>, mode: Mode) -> Result<Vec<Prepared>> {
    let Sequence { samples, read_lengths, measure, paddings } = address.read(mode != Mode::Sequences)?;
    let key = || address.corpus.key(address.chunk, address.sequence);
    if let Some(planned) = planned_len.filter(|&planned| planned != measure.len) {
        let message =
            format!("the sequence has {} samples, but had {planned} when its chunk was loaded", measure.len);
        return Err(Error::new(ErrorKind::LengthMismatch, message).for_key(&key()));
    }
    let mut prepared = Vec::with_capacity(samples.len());
    for ((stream, mut samples), read_len) in address.corpus.streams.iter().zip(samples).zip(read_lengths) {
        let normalizer = match (&stream.options.normalize, &samples) {
            (Some(Normalize::Utterance { variance }), Samples::Dense(dense)) => Some(
                Normalizer::fit(dense, *variance)
                    .map_err(|error| if stream.is_computed { error.skippable() } else { error }),
            ),
            (Some(Normalize::ByKey(lookup)), Samples::Dense(dense)) => {
                let found = lookup.normalizer(&key());
                Some(found.and_then(|normalizer| normalizer.check_dim(dense.dim()).map(|()| normalizer)))
            }
            _ => None,
        };
        let normalizer = normalizer.transpose().map_err(|error| error.for_key(&key()))?;
        let mut identity = (!stream.options.transforms.is_empty()).then(|| {
            let (key, Pass { sweep, number, .. }) = (key().to_vec(), address.pass);
            Identity { key_hash: address.key_hash(), key, sweep, pass: number, mean: 0.0 }
        });
        if let (Some(masks), Some(identity), Samples::Dense(dense)) =
            (&stream.masks, &mut identity, &mut samples)
        {
            // Normalising commutes with the warp, whose weights add up to 1.
            if masks.warp > 0 {
                let words =
                    [identity.key_hash, address.pass.seed, identity.pass, xxh3_64(stream.name().as_bytes())];
                *dense = warp(dense.clone(), masks.warp, &mut Random::new(&words))?;
            }
            if masks.fill == MaskFill::Mean {
                let global = if let Some(Normalize::Global(own)) = &stream.options.normalize {
                    Some(own)
                } else {
                    None
                };
                identity.mean = mean_of(dense, normalizer.as_ref().or(global));
            }
        }
        let len = measure.delivered(stream, samples.len() as u32);
        if let (Some(room), Samples::Dense(dense), Mode::Sequences) = (stream.padded, &mut samples, mode) {
            let (_, padding) =
                paddings.iter().find(|(number, _)| *number == prepared.len()).expect("it was taken off");
            *dense = padding::join(dense.clone(), padding.clone(), room)?;
        }
        prepared.push(Prepared {
            len,
            read_len,
            extras: (normalizer.is_some() || identity.is_some())
                .then(|| Box::new(Extras { normalizer, identity, transformed: OnceLock::new() })),
            samples: match samples {
                Samples::Classes(labels) if mode == Mode::Frames => labels.for_random_access().into(),
                samples => samples,
            },
        });
    }
    Ok(prepared)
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
