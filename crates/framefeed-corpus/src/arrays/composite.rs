//! Pads stored arrays and mixes stored filter banks, as Lhotse does.

use std::ops::Range;

use framefeed_core::{ArrayComposite, ArrayTrack, DenseSamples, Result, StoredArray, TimeAxis};

use crate::audio::Clip;

/// The least energy that a mixed filter bank has.
const FLOOR: f64 = 1e-10;

/// Reads an array that a composite is made of.
type ReadPart<'a> = &'a dyn Fn(&StoredArray<Clip>) -> Result<DenseSamples>;

/// The frames `wanted` among all its `frames`, with `dim` values each.
pub(super) fn values_of(
    composite: &ArrayComposite<Clip>,
    frames: usize,
    wanted: Range<usize>,
    dim: usize,
    read: ReadPart<'_>,
) -> Result<Vec<f64>> {
    match composite {
        &ArrayComposite::Constant(value) => Ok(vec![value; wanted.len() * dim]),
        ArrayComposite::Padded { array, before, value } => {
            let (mut values, mut heard) = (vec![*value; wanted.len() * dim], array.clone());
            let Some(TimeAxis { frames: own, .. }) = &mut heard.time else { return Ok(values) };
            // Rounding may have left no room for the last frame of padding before it.
            let before = frames.saturating_sub(own.len()).min(*before);
            let [start, end] = [wanted.start, wanted.end].map(|at| at.saturating_sub(before).min(own.len()));
            *own = own.start + start..own.start + end;
            let rest = values.iter_mut().skip(before.saturating_sub(wanted.start) * dim);
            rest.zip(read(&heard)?.to_vec_f64()).for_each(|(value, own)| *value = own);
            Ok(values)
        }
        ArrayComposite::LogSum { tracks, reference } => {
            let energies =
                &energy_sum(tracks, *reference, frames, dim, read)?[wanted.start * dim..wanted.end * dim];
            Ok(energies.iter().map(|energy| energy.max(FLOOR).ln()).collect())
        }
    }
}

fn energy_sum(
    tracks: &[ArrayTrack<Clip>],
    reference: usize,
    frames: usize,
    dim: usize,
    read: ReadPart<'_>,
) -> Result<Vec<f64>> {
    let energies = |track: &ArrayTrack<Clip>| -> Result<Vec<f64>> {
        Ok(read(&track.array)?.to_vec_f64().into_iter().map(f64::exp).collect())
    };
    let of_reference = energies(&tracks[reference])?;
    let (level, mut sum, mut end) = (of_reference.iter().sum::<f64>(), vec![0.0; frames * dim], 0);
    for (number, track) in tracks.iter().enumerate().filter(|(_, track)| !track.is_muted) {
        let own = if number == reference { &of_reference } else { &energies(track)? };
        let gain = |snr_db: f64| level / own.iter().sum::<f64>() * 10_f64.powf(-snr_db / 10.0);
        let gain = track.snr_db.map(gain).filter(|gain| gain.is_normal()).unwrap_or(1.0);
        let start = track.offset.min(frames) * dim;
        sum[start..].iter_mut().zip(own).for_each(|(sum, own)| *sum += gain * own);
        // Lhotse adds the tracks one by one, and each of those sums has the floor.
        if end > 0 {
            sum.iter_mut().for_each(|sum| *sum = sum.max(FLOOR));
        }
        end = end.max(start + own.len());
    }
    // Lhotse repeats the last frame if just one is lacking.
    if end >= dim && end + dim == sum.len() {
        sum.copy_within(end - dim..end, end);
    }
    Ok(sum)
}
