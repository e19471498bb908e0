//! Evaluates a model on one utterance, with or without a sequence axis.

use framefeed::{Error, ErrorKind, Result};
use framefeed_eval::{Evaluator, Variable};

/// A model trained on shuffled frames often has no sequence axis, and takes one frame a call.
pub(super) fn evaluate(
    model: &mut Evaluator,
    inputs: &[(&Variable, &[f32])],
    node: &str,
) -> Result<Vec<f32>> {
    let mut named: Vec<_> = inputs.iter().map(|&(argument, values)| (&*argument.name, values)).collect();
    if inputs.iter().any(|(argument, _)| argument.is_sequence) {
        return Ok(model.evaluate(&named, true, &[node])?.remove(0));
    }

    let lengths = || inputs.iter().map(|(argument, values)| (argument, values.len() / argument.dim()));
    let frames = lengths().map(|(_, len)| len).fold(1, usize::max);
    if let Some((argument, len)) = lengths().find(|&(_, len)| len != frames && len != 1) {
        let message = format!("input {:?} has {len} frames, expected {frames} or 1", argument.name);
        return Err(Error::new(ErrorKind::LengthMismatch, message));
    }
    let mut output = Vec::new();
    for frame in 0..frames {
        for ((_, sample), (argument, values)) in named.iter_mut().zip(inputs) {
            *sample = &values[frame * argument.dim() % values.len()..][..argument.dim()];
        }
        output.append(&mut model.evaluate(&named, true, &[node])?[0]);
    }
    Ok(output)
}
