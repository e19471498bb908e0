use framefeed_core::{Error, ErrorKind, Result, limits};

use crate::variable::{Variable, position};

/// One evaluation, checked against the model's variables and put in their order.
pub struct Call<'a> {
    /// The frames in every sequence input, and in every output that does not subsample: at least 1.
    pub frames: usize,
    /// Whether these frames start a sequence, or continue that of the previous call.
    pub reset: bool,
    /// The values of each argument, if the caller gave them.
    pub inputs: Vec<Option<&'a [f32]>>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(arguments: &[Variable], inputs: &[(&str, &'a [f32])], reset: bool) -> Result<Self> {
        let mut given = vec![None; arguments.len()];
        let mut first_sequence = None;
        for &(name, values) in inputs {
            let place = position(arguments, name, "argument")?;
            if given[place].replace(values).is_some() {
                return Err(Error::config(format!("input {name:?} is given twice")));
            }
            let argument = &arguments[place];
            let frames =
                count_frames(argument, values).map_err(|error| error.context(format!("input {name:?}")))?;
            if argument.is_sequence {
                let (first, expected) = *first_sequence.get_or_insert((name, frames));
                if frames != expected {
                    let message = format!("input {name:?} has {frames} frames, but {first:?} has {expected}");
                    return Err(Error::new(ErrorKind::LengthMismatch, message));
                }
            }
        }
        let frames = first_sequence.map_or(1, |(_, frames)| frames);
        Ok(Self { frames, reset, inputs: given })
    }

    /// The number of values that `output` has in this call.
    pub(crate) fn length_of(&self, output: &Variable) -> Result<usize> {
        let length = output.samples(self.frames).saturating_mul(output.dim());
        let bytes = length.saturating_mul(size_of::<f32>());
        limits::check("the size of an output in bytes", bytes as u64, limits::MAX_BUFFER).map(|()| length)
    }
}

/// The places of the `outputs` that a caller names, who must name at least one, and each only once.
pub(crate) fn wanted_places(outputs: &[Variable], names: &[&str]) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for name in names {
        let place = position(outputs, name, "output")?;
        if places.contains(&place) {
            return Err(Error::config(format!("output {name:?} is asked for twice")));
        }
        places.push(place);
    }
    if places.is_empty() { Err(Error::config("no output is asked for")) } else { Ok(places) }
}

fn count_frames(argument: &Variable, values: &[f32]) -> Result<usize> {
    let (found, dim) = (values.len(), argument.dim());
    if found == 0 {
        return Err(Error::new(ErrorKind::Empty, "it has no frames"));
    }
    if !found.is_multiple_of(dim) {
        let message = format!("{found} values are no whole number of frames of {dim}");
        return Err(Error::new(ErrorKind::Dimension, message));
    }
    if !argument.is_sequence && found != dim {
        let message = format!("it has no sequence axis and takes one sample, not {}", found / dim);
        return Err(Error::new(ErrorKind::Dimension, message));
    }
    limits::sequence_length((found / dim) as u64).map(|frames| frames as usize)
}
