//! Moves samples between the caller's sequences and the graph's tensors.

use std::borrow::Cow;

use framefeed_core::ndarray::{ArrayBase, ArrayD, ArrayViewD, Axis as Along, IxDyn, RawData};
use framefeed_core::{Error, ErrorKind, Result, limits};

use super::session::{Feed, FeedValues, Fetched};
use crate::onnx::inputs::Axis;
use crate::variable::Variable;

/// The axes of an input or an output, of which at most one is time.
#[derive(Clone)]
pub struct Port(pub Vec<Axis>);

impl Port {
    /// As the translation from CNTK's format lays a variable out.
    pub fn with_time_first(variable: &Variable) -> Self {
        let first = if variable.is_sequence { Axis::Time } else { Axis::Fixed(1) };
        Self([first].into_iter().chain(variable.shape.iter().copied().map(Axis::Fixed)).collect())
    }

    pub fn place_of(&self, kind: Axis) -> Option<usize> {
        self.0.iter().position(|&axis| axis == kind)
    }

    pub fn dims(&self, sequences: usize, frames: usize) -> Vec<usize> {
        let length = |axis: &Axis| match *axis {
            Axis::Fixed(length) => length,
            Axis::Batch => sequences,
            Axis::Time => frames,
        };
        self.0.iter().map(length).collect()
    }

    pub fn variable(&self, name: &str) -> Variable {
        let (mut dims, time) = (self.dims(1, 1), self.place_of(Axis::Time));
        time.into_iter().for_each(|time| _ = dims.remove(time));
        Variable::of_tensor(name, dims, time.is_some())
    }

    /// Whether one sequence lies in the tensor frame after frame.
    fn is_contiguous(&self) -> bool {
        self.dims(1, 1)[..self.place_of(Axis::Time).unwrap_or(0)].iter().all(|&length| length == 1)
    }

    /// The first `frames` frames of one sequence in a tensor, with time first.
    fn sequence<S: RawData>(
        &self,
        mut tensor: ArrayBase<S, IxDyn>,
        number: usize,
        frames: usize,
    ) -> ArrayBase<S, IxDyn> {
        if let Some(batch) = self.place_of(Axis::Batch) {
            tensor.collapse_axis(Along(batch), number);
        }
        let Some(time) = self.place_of(Axis::Time) else { return tensor };
        tensor.slice_axis_inplace(Along(time), (..frames).into());
        tensor.permuted_axes(Vec::from_iter(
            [time].into_iter().chain((0..self.0.len()).filter(|&axis| axis != time)),
        ))
    }

    /// The tensor of some sequences of these `lengths`, with zeros after the short ones and for those not given.
    pub fn pack<'a>(&self, sequences: &[Option<&'a [f32]>], lengths: &[usize]) -> Result<Feed<'a>> {
        let dims = self.dims(sequences.len(), lengths.iter().copied().max().unwrap_or(0));
        if let ([Some(only)], true) = (sequences, self.is_contiguous()) {
            return Ok(Feed { dims, values: FeedValues::Floats(Cow::Borrowed(only)) });
        }
        let bytes = dims.iter().fold(size_of::<f32>() as u64, |bytes, &dim| bytes.saturating_mul(dim as u64));
        limits::check("the size of an input in bytes", bytes, limits::MAX_BUFFER)?;
        let mut tensor = ArrayD::zeros(&dims[..]);
        for (number, (values, &frames)) in sequences.iter().zip(lengths).enumerate() {
            let (Some(values), mut place) = (values, self.sequence(tensor.view_mut(), number, frames)) else {
                continue;
            };
            let values = ArrayViewD::from_shape(place.raw_dim(), values).map_err(Error::external)?;
            place.assign(&values);
        }
        Ok(Feed { dims, values: FeedValues::Floats(tensor.into_raw_vec_and_offset().0.into()) })
    }

    /// Sequence `number` of so many `sequences`, frame after frame: all of it, or its first `frames` frames.
    pub fn unpack<'a>(
        &self,
        tensor: &'a Fetched,
        (number, sequences): (usize, usize),
        frames: Option<usize>,
    ) -> Result<Cow<'a, [f32]>> {
        let dims = tensor.dims().unwrap_or_default();
        let all = self.place_of(Axis::Time).and_then(|time| dims.get(time).copied()).unwrap_or(1);
        let frames = frames.unwrap_or(all);
        let Some(values) = tensor.floats().filter(|_| dims == self.dims(sequences, all) && frames <= all)
        else {
            return Err(Error::new(ErrorKind::Dimension, format!("it has the unexpected shape {dims:?}")));
        };
        if sequences == 1 && frames == all && self.is_contiguous() {
            return Ok(values.into());
        }
        let tensor = ArrayViewD::from_shape(dims, values).map_err(Error::external)?;
        Ok(self.sequence(tensor, number, frames).iter().copied().collect())
    }
}
