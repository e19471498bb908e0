use std::path::PathBuf;

use framefeed_core::Result;

use crate::call::Call;
use crate::variable::{Variable, position};

/// What a clone does with the model's parameters, as in CNTK.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameters {
    /// It uses the original's.
    #[default]
    Shared,
    /// No later change to the original's reaches it.
    Copied,
    /// As `Copied`, and they become constants.
    Frozen,
}

/// A loaded model, and the state of the one sequence that it is evaluating.
///
/// Values are `f32`, frame after frame. An engine implements the first five methods.
pub trait Evaluator: Send {
    /// The model's inputs.
    fn arguments(&self) -> &[Variable];

    /// The model's outputs.
    fn outputs(&self) -> &[Variable];

    /// Whether a sequence may come in pieces. If not, every call must reset.
    fn is_streamable(&self) -> bool;

    /// Another evaluator of the same model, with a state of its own and no sequence begun.
    ///
    /// `flatten` asks for a graph without blocks, and changes no result.
    fn clone_with(&self, parameters: Parameters, flatten: bool) -> Result<Box<dyn Evaluator>>;

    /// Fills the call's outputs. A failure leaves the state as it was.
    fn run(&mut self, call: Call<'_>) -> Result<()>;

    /// The files beside the model's own that hold its weights.
    fn weight_files(&self) -> &[PathBuf] {
        &[]
    }

    /// The output called `name`.
    fn output(&self, name: &str) -> Result<&Variable> {
        position(self.outputs(), name, "output").map(|place| &self.outputs()[place])
    }

    /// The argument called `name`.
    fn argument(&self, name: &str) -> Result<&Variable> {
        position(self.arguments(), name, "argument").map(|place| &self.arguments()[place])
    }

    /// Evaluates a sequence, or a piece of one, and returns the values of the named `outputs`.
    ///
    /// `reset` starts a sequence. Without it the frames continue those of the previous call, and the
    /// pieces together give what the whole sequence gives.
    fn evaluate(
        &mut self,
        inputs: &[(&str, &[f32])],
        reset: bool,
        outputs: &[&str],
    ) -> Result<Vec<Vec<f32>>> {
        let call = Call::new(self.arguments(), inputs, reset)?;
        let buffers = outputs.iter().map(|name| Ok(vec![0.0; call.length_of(self.output(name)?)?]));
        let mut values = buffers.collect::<Result<Vec<_>>>()?;
        let buffers = outputs.iter().copied().zip(values.iter_mut().map(Vec::as_mut_slice));
        self.run(call.writing_to(self.outputs(), buffers)?)?;
        Ok(values)
    }

    /// As [`evaluate`](Self::evaluate), into buffers of exactly the outputs' lengths.
    fn evaluate_into(
        &mut self,
        inputs: &[(&str, &[f32])],
        reset: bool,
        outputs: &mut [(&str, &mut [f32])],
    ) -> Result<()> {
        let buffers = outputs.iter_mut().map(|(name, buffer)| (*name, &mut **buffer));
        self.run(Call::new(self.arguments(), inputs, reset)?.writing_to(self.outputs(), buffers)?)
    }

    /// Evaluates whole sequences, each given by its inputs, and returns the `outputs` of each. The sequence
    /// that [`evaluate`](Self::evaluate) is on stays where it is.
    fn evaluate_batch(
        &mut self,
        sequences: &[&[(&str, &[f32])]],
        outputs: &[&str],
    ) -> Result<Vec<Vec<Vec<f32>>>> {
        one_at_a_time(self, sequences, outputs)
    }

    /// Whether [`evaluate_batch`](Self::evaluate_batch) computes these outputs in one padded batch. It does so
    /// only where that gives what each sequence gives alone.
    fn pads_batches(&self, _outputs: &[&str]) -> bool {
        false
    }
}

pub(crate) fn one_at_a_time(
    model: &(impl Evaluator + ?Sized),
    sequences: &[&[(&str, &[f32])]],
    outputs: &[&str],
) -> Result<Vec<Vec<Vec<f32>>>> {
    let mut model = model.clone_with(Parameters::Shared, false)?;
    sequences.iter().map(|inputs| model.evaluate(inputs, true, outputs)).collect()
}
