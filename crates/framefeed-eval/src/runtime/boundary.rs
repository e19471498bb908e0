//! A graph's inputs, and how they are fed. Whatever types a model has, floats go in and come out.

use framefeed_core::{Error, ErrorKind, Result};

use super::port::Port;
use super::session::{Feed, FeedValues};
use crate::call::Call;
use crate::onnx::converted::StateTensor;
use crate::onnx::inputs::{self, Axis, Role};
use crate::onnx::proto::{Attribute, FLOAT, Graph, INT64, Node, Value};
use crate::refusal::unsupported;
use crate::variable::Variable;

const STRING: i32 = 8;
/// Up to here, a float holds every whole number.
const LARGEST_WHOLE: f32 = (1 << f32::MANTISSA_DIGITS) as f32;

pub struct GraphInput {
    pub port: Port,
    pub role: Role,
    pub holds_whole_numbers: bool,
}

/// The inputs but the states.
pub struct GraphInputs {
    pub all: Vec<GraphInput>,
    /// Those of them that the caller gives.
    pub arguments: Vec<Variable>,
}

impl GraphInputs {
    /// Describes the inputs, and casts each that is of another type.
    pub fn adapt(graph: &mut Graph, batch_axis: Option<usize>) -> Result<Self> {
        let (mut all, mut arguments, mut casts) = (Vec::new(), Vec::new(), Vec::new());
        let described = inputs::read(graph, batch_axis)?;
        for (value, inputs::InputLayout { role, axes, holds_whole_numbers }) in
            graph.inputs.iter_mut().zip(described)
        {
            let (port, element) = (Port(axes), value.element().unwrap_or_default());
            if element == STRING {
                return Err(unsupported(format!("input {:?}, which is text,", value.name)));
            }
            if role == Role::Argument {
                arguments.push(port.variable(&value.name));
            } else {
                log::info!("the model's input {:?} is filled in from the number of frames", value.name);
            }
            let fed_as = if role == Role::Lengths { INT64 } else { FLOAT };
            if element != fed_as {
                let fed =
                    Value::tensor(format!("{} (as fed)", value.name), fed_as, value.dims().map(Vec::from));
                casts.push(cast(&fed.name, &value.name, element));
                *value = fed;
            }
            all.push(GraphInput { port, role, holds_whole_numbers });
        }
        graph.nodes.splice(..0, casts);
        Ok(Self { all, arguments })
    }

    pub fn has(&self, kind: Axis) -> bool {
        self.all.iter().any(|input| input.port.place_of(kind).is_some())
    }

    /// The value of each input for some whole `calls` side by side, and then of each state.
    pub fn feeds<'a>(&self, calls: &[&Call<'a>], states: &'a [StateTensor]) -> Result<Vec<Feed<'a>>> {
        let lengths: Vec<usize> = calls.iter().map(|call| call.frames).collect();
        let (mut feeds, mut places) = (Vec::new(), 0..);
        for GraphInput { port, role, holds_whole_numbers } in &self.all {
            feeds.push(match role {
                Role::Argument => {
                    let place = places.next().unwrap_or_default();
                    let sequences: Vec<_> = calls.iter().map(|call| call.inputs[place]).collect();
                    if *holds_whole_numbers {
                        require_whole(&self.arguments[place], sequences.iter().flatten().copied().flatten())?;
                    }
                    let mut feed = port.pack(&sequences, &lengths)?;
                    // A model may divide by a whole number, such as a sample rate.
                    if let (true, [None], FeedValues::Floats(values)) =
                        (*holds_whole_numbers, &sequences[..], &mut feed.values)
                    {
                        values.to_mut().fill(1.0);
                    }
                    feed
                }
                Role::Lengths => {
                    let values = FeedValues::Lengths(lengths.iter().map(|&length| length as i64).collect());
                    Feed { dims: port.dims(calls.len(), 1), values }
                }
                Role::Mask => {
                    let ones =
                        vec![1.0; lengths.iter().copied().max().unwrap_or(0) * port.variable("").dim()];
                    let part = |&length: &usize| Some(&ones[..length * port.variable("").dim()]);
                    port.pack(&Vec::from_iter(lengths.iter().map(part)), &lengths)?.into_owned()
                }
            });
        }
        let state = |state: &'a StateTensor| Feed {
            dims: state.dims.clone(),
            values: FeedValues::Floats((&state.values).into()),
        };
        feeds.extend(states.iter().map(state));
        Ok(feeds)
    }

    /// A call of so many frames of zeros.
    pub fn blank(&self, frames: usize) -> Call<'static> {
        Call { frames, reset: true, inputs: vec![None; self.arguments.len()] }
    }
}

impl Feed<'_> {
    fn into_owned(self) -> Feed<'static> {
        let values = match self.values {
            FeedValues::Floats(values) => FeedValues::Floats(values.into_owned().into()),
            FeedValues::Lengths(values) => FeedValues::Lengths(values),
        };
        Feed { dims: self.dims, values }
    }
}

fn require_whole<'a>(argument: &Variable, mut values: impl Iterator<Item = &'a f32>) -> Result<()> {
    values.find(|value| value.fract() != 0.0 || value.abs() > LARGEST_WHOLE).map_or(Ok(()), |value| {
        let message =
            format!("input {:?} takes whole numbers up to {LARGEST_WHOLE}, not {value}", argument.name);
        Err(Error::new(ErrorKind::Range, message))
    })
}

/// Casts each output to floats, and drops those that hold no numbers. Returns the others as they were.
pub fn adapt_outputs(graph: &mut Graph) -> Vec<Value> {
    let holds_numbers = |output: &Value| match &output.declared {
        Some(declared) => [&declared.sequence, &declared.map, &declared.sparse_tensor, &declared.optional]
            .iter()
            .all(|other| other.is_none() && output.element() != Some(STRING)),
        None => true,
    };
    graph.outputs.retain(holds_numbers);
    let originals = graph.outputs.clone();
    for output in graph.outputs.iter_mut().filter(|output| output.element() != Some(FLOAT)) {
        let fetched = Value::tensor(format!("{} (as fetched)", output.name), FLOAT, None);
        graph.nodes.push(cast(&output.name, &fetched.name, FLOAT));
        *output = fetched;
    }
    originals
}

fn cast(from: &str, to: &str, element: i32) -> Node {
    Node::new("Cast", vec![from.into()], vec![to.into()], vec![Attribute::of_int("to", element.into())])
}
