use framefeed_core::{Error, ErrorKind, Result};
use framefeed_eval::{Evaluator, Variable};

use super::shapes;

pub(crate) struct Input<'a> {
    pub(crate) name: String,
    pub(crate) values: &'a [f32],
    /// `None` if the argument has no sequence axis.
    pub(crate) frames: Option<usize>,
    pub(crate) reset: bool,
}

pub(crate) struct Output {
    name: String,
    pub(crate) shape: Vec<u32>,
    /// The number of values.
    pub(crate) len: usize,
}

impl Output {
    /// Refuses a buffer of the caller's that has any other shape.
    pub(crate) fn check_buffer(&self, found: &[u32]) -> Result<()> {
        let Self { name, shape, .. } = self;
        if found != shape {
            let message = format!("output {name:?} has the shape {shape:?}, but its buffer has {found:?}");
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        Ok(())
    }
}

/// One evaluation, and the shapes of its outputs.
pub(crate) struct Request<'a> {
    inputs: Vec<Input<'a>>,
    outputs: Vec<Output>,
    /// The outputs, if it took the run to learn their shapes.
    computed: Option<Vec<Vec<f32>>>,
}

impl<'a> Request<'a> {
    pub(crate) fn new(model: &mut Evaluator, inputs: Vec<Input<'a>>, outputs: Vec<String>) -> Result<Self> {
        if let Some([one, other]) = inputs.array_windows().find(|[one, other]| one.reset != other.reset) {
            return Err(Error::config(format!(
                "the reset flags of {:?} and {:?} differ",
                one.name, other.name
            )));
        }
        if outputs.is_empty() {
            return Err(Error::config("no output is asked for"));
        }
        let variables = outputs.iter().map(|name| model.output(name).cloned()).collect::<Result<Vec<_>>>()?;
        // A model that subsamples has no state, so running it this early changes nothing if the call then fails.
        let subsamples = variables.iter().any(|variable| variable.subsampling.is_some());
        let names = Vec::from_iter(outputs.iter().map(String::as_str));
        let computed =
            subsamples.then(|| model.evaluate(&named(&inputs), resets(&inputs), &names)).transpose()?;

        let frames = inputs.iter().find_map(|input| input.frames).unwrap_or(1);
        let output = |(place, variable): (usize, Variable)| {
            let frames = computed.as_ref().map_or(frames, |values| values[place].len() / variable.dim());
            let len = shapes::length(&variable, variable.samples(frames))?;
            Ok(Output { shape: shapes::of_output(&variable, frames)?, name: variable.name, len })
        };
        Ok(Self {
            outputs: variables.into_iter().enumerate().map(output).collect::<Result<_>>()?,
            inputs,
            computed,
        })
    }

    pub(crate) fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// Fills one buffer for each output, and ends the borrow of the inputs.
    pub(crate) fn evaluate<'b>(
        self,
        model: &mut Evaluator,
        buffers: impl Iterator<Item = &'b mut [f32]>,
    ) -> Result<()> {
        if let Some(computed) = &self.computed {
            buffers.zip(computed).for_each(|(buffer, values)| buffer.copy_from_slice(values));
            return Ok(());
        }
        let mut outputs: Vec<_> = self.outputs.iter().map(|output| &*output.name).zip(buffers).collect();
        model.evaluate_into(&named(&self.inputs), resets(&self.inputs), &mut outputs)
    }
}

fn named<'a>(inputs: &'a [Input<'_>]) -> Vec<(&'a str, &'a [f32])> {
    inputs.iter().map(|input| (&*input.name, input.values)).collect()
}

fn resets(inputs: &[Input<'_>]) -> bool {
    inputs.iter().all(|input| input.reset)
}
