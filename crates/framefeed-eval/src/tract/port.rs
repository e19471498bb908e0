//! Moves samples between the caller's frames and the graph's tensors.

use tract_onnx::tract_core::internal::*;

/// The symbol that stands for the number of frames in every graph.
pub const FRAMES: &str = "T";

/// The shape of a tensor, split into its axis of frames and the rest.
#[derive(Debug)]
pub struct Port {
    pub time_axis: Option<usize>,
    pub dims: Vec<usize>,
}

impl Port {
    /// `None` unless every dimension is fixed, but for at most one that is the number of frames.
    pub fn of(fact: &TypedFact) -> Option<Self> {
        let is_time = |dim: &TDim| matches!(dim, TDim::Sym(symbol) if symbol.to_string() == FRAMES);
        let time_axis = fact.shape.iter().position(is_time);
        let others = fact.shape.iter().enumerate().filter(|&(axis, _)| Some(axis) != time_axis);
        Some(Self { time_axis, dims: others.map(|(_, dim)| dim.as_usize()).collect::<Option<_>>()? })
    }

    /// The product of the dimensions before the time axis.
    pub fn rows_before_time(&self) -> usize {
        self.dims[..self.time_axis.unwrap_or(0)].iter().product()
    }

    /// The time axis, if the tensor's frames are not contiguous.
    fn inner_time_axis(&self) -> Option<usize> {
        self.time_axis.filter(|_| self.rows_before_time() > 1)
    }

    /// The tensor of `frames` frames with these values, or else with zeros.
    pub fn tensor(&self, values: Option<&[f32]>, frames: usize) -> TractResult<Tensor> {
        let mut shape = self.dims.clone();
        if let Some(axis) = self.time_axis {
            shape.insert(if self.inner_time_axis().is_some() { 0 } else { axis }, frames);
        }
        let tensor = match values {
            Some(values) => Tensor::from_shape(&shape, values)?,
            None => Tensor::zero::<f32>(&shape)?,
        };
        match self.inner_time_axis() {
            Some(axis) => tensor.move_axis(0, axis),
            None => Ok(tensor),
        }
    }

    /// Copies `tensor` into `buffer`, frame after frame.
    pub fn copy_out(&self, tensor: TValue, buffer: &mut [f32]) -> TractResult<()> {
        let tensor = match self.inner_time_axis() {
            Some(axis) => tensor.into_tensor().move_axis(axis, 0)?.into(),
            None => tensor,
        };
        ensure!(tensor.len() == buffer.len(), "an output has the unexpected shape {:?}", tensor.shape());
        buffer.copy_from_slice(tensor.cast_to::<f32>()?.try_as_plain_ram()?.as_slice()?);
        Ok(())
    }
}
