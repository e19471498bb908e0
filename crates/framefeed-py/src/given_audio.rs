//! The audio that Python gives for one utterance, and the stream that it gets back.

use framefeed::Waveform;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::array::Array;
use crate::dlpack::{Kind, Tensor};

/// Samples whose channels take turns, their rate, and the number of channels.
#[derive(FromPyObject)]
pub struct GivenAudio<'py>(PyReadonlyArray1<'py, f32>, u32, usize);

impl GivenAudio<'_> {
    pub fn waveform(&self) -> PyResult<Waveform<'_>> {
        Ok(Waveform { samples: self.0.as_slice()?.into(), rate: self.1, channels: self.2 })
    }
}

/// The values of a dense stream of one sequence.
pub fn array_of(stream: framefeed::StreamBatch) -> Array {
    let (shape, dtype) = ([&stream.layout().shape()[..], &stream.info().shape].concat(), stream.info().dtype);
    let framefeed::Arrays::Dense { values } = stream.into_arrays() else { unreachable!("audio is dense") };
    Array(Tensor::of_buffer(values, shape, Kind::Float(dtype)))
}
