//! Which axis of a field's arrays is that of the samples, and so what stream they make.

use std::ops::Range;

use framefeed_core::{Alignment, Error, ErrorKind, Rate, Result, StoredArray, StreamInfo};

use crate::audio::Clip;

/// Shifts that differ by less are one shift, rounded to whole samples at two rates.
const SAME_SHIFT: f64 = 0.01;

/// What all the arrays of a stream have in common.
#[derive(Debug)]
pub(super) struct ArrayForm {
    /// The axis of the samples in an array that does not run in time. `None` if all of it is one sample.
    axis: Option<usize>,
    /// The shape of a sample.
    shape: Vec<usize>,
    frame_shift: Option<f64>,
    is_features: bool,
}

fn without(shape: &[usize], axis: Option<usize>) -> impl Iterator<Item = usize> {
    shape.iter().enumerate().filter(move |&(own, _)| Some(own) != axis).map(|(_, &len)| len)
}

/// The rate with the fewest seconds that has this shift, so that 1/75 s is exactly 75 Hz.
fn rate_of(frame_shift: f64) -> Option<Rate> {
    let frames = |seconds: u64| seconds as f64 / frame_shift;
    match (1..=4096).find(|&seconds| (frames(seconds) - frames(seconds).round()).abs() < 1e-7) {
        Some(seconds) => Rate::new(frames(seconds).round() as u64, seconds),
        None => Rate::from_period((frame_shift * 1e7).round() as u32),
    }
}

impl ArrayForm {
    /// The form of `first`. If it does not run in time, the `others` show which axis varies. If none does, a vector of
    /// floats is one sample, as an embedding is. A `dim` settles that.
    pub(super) fn of(
        first: &StoredArray<Clip>,
        others: &[StoredArray<Clip>],
        is_whole: bool,
        dim: Option<usize>,
    ) -> Result<Self> {
        let varies = |&axis: &usize| others.iter().any(|own| own.shape.get(axis) != first.shape.get(axis));
        let axis = match (&first.time, &first.shape[..], dim) {
            (Some(time), ..) => Some(time.axis),
            (None, [], _) | (None, [_], Some(2..)) => None,
            (None, [_], Some(_)) => Some(0),
            (None, shape, _) => (0..shape.len()).find(varies).or((is_whole || shape.len() > 1).then_some(0)),
        };
        let form = Self {
            axis: axis.filter(|_| first.time.is_none()),
            shape: without(&first.shape, axis).collect(),
            frame_shift: first.time.as_ref().map(|time| time.frame_shift),
            is_features: first.time.as_ref().is_some_and(|time| time.is_features),
        };
        match (dim, form.dim()) {
            (Some(dim), found) if dim != found => {
                Err(Error::config(format!("a sample of the arrays has {found} values, but `dim` is {dim}")))
            }
            _ => Ok(form),
        }
    }

    /// The values in a sample.
    pub(super) fn dim(&self) -> usize {
        self.shape.iter().fold(1, |dim, &axis| dim.saturating_mul(axis))
    }

    pub(super) fn stream(&self, name: &str) -> StreamInfo {
        let stream = StreamInfo::dense(name, self.shape.clone()).at_rate(self.frame_shift.and_then(rate_of));
        match self.frame_shift {
            None => stream.annotation(),
            Some(_) if self.is_features => stream.alignment(Alignment::Frames),
            Some(_) => stream,
        }
    }

    /// The axis of an array's samples, and the example's places along it. It is an error if it has another form.
    pub(super) fn places(&self, array: &StoredArray<Clip>) -> Result<(Option<usize>, Range<usize>)> {
        let shift = array.time.as_ref().map(|time| time.frame_shift);
        let (axis, places) = match (&array.time, self.frame_shift) {
            (Some(time), Some(usual)) if (time.frame_shift / usual - 1.0).abs() <= SAME_SHIFT => {
                (Some(time.axis), time.frames.clone())
            }
            (None, None) => {
                (self.axis, 0..self.axis.map_or(1, |axis| array.shape.get(axis).map_or(0, |&len| len)))
            }
            _ => {
                let [own, usual] =
                    [shift, self.frame_shift].map(|own| own.map_or("none".into(), |own| format!("{own} s")));
                let message = format!("the array's frame shift is {own}, expected {usual} as in the first");
                return Err(Error::new(ErrorKind::Dimension, message));
            }
        };
        if !without(&array.shape, axis).eq(self.shape.iter().copied()) {
            let (own, usual) = (&array.shape, &self.shape);
            let message =
                format!("the array has the shape {own:?}, expected samples of {usual:?} as in the first");
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        match places.is_empty() {
            true => Err(Error::new(ErrorKind::Empty, "the array has no frames for this utterance")),
            false => Ok((axis, places)),
        }
    }
}
