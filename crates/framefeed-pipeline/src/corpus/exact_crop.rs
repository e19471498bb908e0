//! Crops for synthesis, whose frames must be exactly those of the cropped waveform.

use framefeed_core::{Error, Result};

use super::shared_time::example_clock;
use super::stream::{CorpusStream, ExactCrop};

impl ExactCrop {
    fn of(stream: &CorpusStream) -> Option<Self> {
        /// These are more than any window is long, and less than a sequence may be.
        const SAMPLES: u32 = 1 << 18;
        let mut steps = stream.options.steps.iter().enumerate();
        let (place, step, shift) = steps.find_map(|(place, step)| Some((place, step, step.crop_shift()?)))?;
        let shifts = SAMPLES.checked_div(shift).filter(|_| stream.hop(1.0).is_some())?;
        let extra = step.length(shifts * shift).ok()?.checked_sub(shifts)?;
        Some(Self { place, shift, extra })
    }
}

pub(super) fn set_exact_crops(streams: &mut [CorpusStream]) {
    let all: Vec<_> = streams.iter().map(ExactCrop::of).collect();
    let has_waveform = example_clock(streams).is_some_and(|(clock, _)| streams[clock].stored.is_waveform());
    let aligned = streams.iter().zip(&all).filter(|(stream, _)| stream.is_aligned());
    let in_all = aligned.map(|(_, own)| own.map_or(0, |own| own.extra)).min().unwrap_or(0);
    for (stream, own) in streams.iter_mut().zip(all) {
        // A crop that is counted in frames has just so many, and aligned streams stay equally long.
        let is_counted = !has_waveform || stream.output.defines_mb_size;
        let most = if stream.is_aligned() { in_all } else { u32::MAX };
        stream.exact_crop =
            own.map(|own| ExactCrop { extra: if is_counted { 0 } else { own.extra.min(most) }, ..own });
    }
}

/// A crop of `len` samples as whole frames. One that `is_timed` in seconds is rounded, and any other must fit.
pub(crate) fn in_whole_frames(streams: &[CorpusStream], len: usize, is_timed: bool) -> Result<usize> {
    let exact = streams.iter().filter(|stream| stream.exact_crop.is_some() && !stream.has_own_time);
    let units = exact.filter_map(|stream| Some((stream.pace?.recip(), stream.name())));
    let whole = units.filter(|(unit, _)| *unit >= 1.0 && (unit - unit.round()).abs() < 1e-6);
    let Some((unit, name)) = whole.map(|(unit, name)| (unit.round() as usize, name)).max() else {
        return Ok(len);
    };
    let nearest = ((len + unit / 2) / unit).max(1) * unit;
    if is_timed || nearest == len {
        return Ok(nearest);
    }
    Err(Error::config(format!("batch.crop is {len}, but a frame of `{name}` stands for {unit} samples"))
        .note(format_args!("the nearest crop of whole frames is {nearest}")))
}
