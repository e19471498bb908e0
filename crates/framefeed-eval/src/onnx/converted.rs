//! What a model that was translated from CNTK's format tells about itself, so that nothing is guessed.
//!
//! Its inputs are the arguments and then the states, and its outputs the outputs and then the next
//! states. Each state has an initializer, which ONNX takes for the value of an input that is left out.
//! A tensor's first axis is time, or has one step; the sample's axes follow.

use framefeed_core::{Error, Result, limits};
use prost::Message;

use super::proto::{Dim, Entry, FLOAT, Graph, Model, Value};
use crate::variable::Variable;

/// The name of the time axis.
pub const FRAMES: &str = "frames";
/// The metadata that counts the states.
const STATES: &str = "framefeed.states";
/// The metadata that says why a sequence cannot come in pieces, if it cannot.
const OBSTACLE: &str = "framefeed.whole_sequences_only";

/// The metadata that tells whether the graph is still as it was written. Tools that edit or quantise a model
/// keep its metadata, which may then no longer hold.
const CHECKSUM: &str = "framefeed.checksum";

fn checksum(graph: &Graph) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&graph.encode_to_vec()))
}

/// Prepares a declared model for being saved.
pub fn seal(model: &mut Model) {
    model.metadata.push(Entry { key: CHECKSUM.to_owned(), value: checksum(&model.graph) });
}

pub fn declare(model: &mut Model, states: usize, obstacle: Option<String>) {
    let entries = [(STATES, Some(states.to_string())), (OBSTACLE, obstacle)].into_iter();
    model
        .metadata
        .extend(entries.filter_map(|(key, value)| Some(Entry { key: key.to_owned(), value: value? })));
}

/// The values of a state.
#[derive(Clone)]
pub struct StateTensor {
    pub dims: Vec<usize>,
    pub values: Vec<f32>,
}

pub struct Declared {
    pub arguments: Vec<Variable>,
    pub outputs: Vec<Variable>,
    pub initial_states: Vec<StateTensor>,
    pub obstacle: Option<String>,
}

/// Makes a converted model that has been changed since into one like any other.
pub fn forget_if_edited(model: &mut Model) {
    let entry = |key| model.metadata.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
    if entry(STATES).is_some() && entry(CHECKSUM) != Some(&checksum(&model.graph)) {
        model.metadata.retain(|entry| entry.key != STATES);
        model.graph.outputs.retain(|output| !output.name.starts_with("next_state_"));
    }
}

impl Declared {
    /// `None` for any other model. The states lose their initializers.
    pub fn take_from(model: &mut Model) -> Result<Option<Self>> {
        let entry =
            |key| model.metadata.iter().find(|entry| entry.key == key).map(|entry| entry.value.clone());
        let (Some(states), obstacle) = (entry(STATES), entry(OBSTACLE)) else { return Ok(None) };
        let declared = states.parse().ok().and_then(|states| Self::read(&mut model.graph, states, obstacle));
        declared
            .map(Some)
            .ok_or_else(|| Error::malformed("its inputs and outputs are not as its metadata says"))
    }

    fn read(graph: &mut Graph, states: usize, obstacle: Option<String>) -> Option<Self> {
        let (arguments, state_inputs) = graph.inputs.split_at(graph.inputs.len().checked_sub(states)?);
        let outputs = &graph.outputs[..graph.outputs.len().checked_sub(states)?];
        let initial = |input: &Value| {
            let place = graph.initializers.iter().position(|tensor| tensor.name == input.name)?;
            let raw = graph.initializers.remove(place).raw?;
            let values: Vec<f32> = raw.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            let dims = lengths(input.dims()?).filter(|dims| size(dims) == values.len())?;
            Some(StateTensor { dims, values })
        };
        Some(Self {
            initial_states: state_inputs.iter().map(initial).collect::<Option<_>>()?,
            arguments: arguments.iter().map(variable).collect::<Option<_>>()?,
            outputs: outputs.iter().map(variable).collect::<Option<_>>()?,
            obstacle,
        })
    }
}

fn variable(value: &Value) -> Option<Variable> {
    let (time, sample) = value.dims().filter(|_| value.element() == Some(FLOAT))?.split_first()?;
    let shape = lengths(sample).filter(|shape| (1..=u32::MAX as usize).contains(&size(shape)))?;
    match time.length() {
        None => (size(&shape) <= limits::MAX_DENSE_DIM).then(|| Variable::sequence(&value.name, shape)),
        Some(steps) => (steps == 1).then(|| Variable::single(&value.name, shape)),
    }
}

fn lengths(dims: &[Dim]) -> Option<Vec<usize>> {
    dims.iter().map(Dim::length).collect()
}

fn size(dims: &[usize]) -> usize {
    dims.iter().copied().fold(1, usize::saturating_mul)
}
