//! `OptimizedRNNStack`: layers of cuDNN's recurrences, with all their weights in one parameter.

use framefeed_core::{Result, limits};

use super::container::{Dictionary, bounded};
use crate::refusal::unsupported;

const MAX_LAYERS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellKind {
    Lstm,
    /// CNTK's own, which resets the state before its product.
    Gru,
    /// cuDNN's, which resets it after.
    CudnnGru,
    Tanh,
    Relu,
}

impl CellKind {
    pub fn gates(self) -> usize {
        match self {
            Self::Lstm => 4,
            Self::Gru | Self::CudnnGru => 3,
            Self::Tanh | Self::Relu => 1,
        }
    }
}

pub struct Stack {
    pub kind: CellKind,
    pub hidden: usize,
    pub layers: usize,
    pub directions: usize,
}

impl Stack {
    pub fn read(attributes: &Dictionary) -> Result<Self> {
        let kind = match attributes.get("recurrentOp")? {
            "lstm" => CellKind::Lstm,
            "gru" => CellKind::CudnnGru,
            "rnnTanh" => CellKind::Tanh,
            "rnnReLU" => CellKind::Relu,
            other => return Err(unsupported(format!("OptimizedRNNStack of {other:?}"))),
        };
        Ok(Self {
            kind,
            hidden: bounded(attributes, "hiddenSize", 1..=limits::MAX_DENSE_DIM)?,
            layers: bounded(attributes, "numLayers", 1..=MAX_LAYERS)?,
            directions: 1 + usize::from(attributes.get::<bool>("bidirectional")?),
        })
    }

    pub fn output_size(&self) -> usize {
        self.directions * self.hidden
    }

    /// The size of each layer's input.
    pub fn input_sizes(&self, first: usize) -> impl Iterator<Item = usize> {
        (0..self.layers).map(move |layer| if layer == 0 { first } else { self.output_size() })
    }

    /// The values in all the matrices, which come before the biases.
    pub fn matrix_values(&self, input: usize) -> usize {
        let rows = self.output_size() * self.kind.gates();
        let layers =
            self.input_sizes(input).map(|input| rows.saturating_mul(input.saturating_add(self.hidden)));
        layers.fold(0, usize::saturating_add)
    }

    pub fn values(&self, input: usize) -> usize {
        self.matrix_values(input).saturating_add(2 * self.layers * self.output_size() * self.kind.gates())
    }
}
