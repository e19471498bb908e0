//! CNTK's own model format, version 2, and its translation into ONNX.
//!
//! Shapes in this module are CNTK's, with the fastest dimension first.

mod container;
mod criteria;
mod fact;
mod graph;
mod operation;
mod pointwise;
mod saved;
mod shapes;
mod stack;
mod stages;
mod translation;
mod windows;

use framefeed_core::{Bytes, Error, ErrorKind, Result, limits};
use prost::Message;

use self::container::Dictionary;
use self::graph::Graph;
use self::saved::Saved;
pub(crate) use self::translation::Translation;
use crate::format::ModelFormat;
use crate::onnx::converted::seal;
use crate::refusal::MAX_FILE;

pub(crate) fn translate(bytes: Bytes) -> Result<Translation> {
    let top = Dictionary::decode(bytes).map_err(|error| {
        Error::malformed(format!("this is no CNTK or ONNX model, or it is damaged: {error}"))
    })?;
    let graph = Graph::expand(&Saved::index(&top)?)?;
    let stages = stages::order(&graph)?;
    let facts = shapes::infer(&graph, &stages)?;
    translation::translate(&graph, &stages, &facts)
}

/// Translates the contents of a `.cntk` file into those of an `.onnx` file that any runtime can load.
///
/// Each tensor has the frames on its first axis. What a recurrence or a delay carries from one piece of a
/// sequence to the next is an input `state_N`, which may be left out at the start, and an output
/// `next_state_N`.
pub fn cntk_to_onnx(model: impl Into<Bytes>) -> Result<Vec<u8>> {
    let bytes = model.into();
    if ModelFormat::of(&bytes)? == ModelFormat::Onnx {
        return Err(Error::new(ErrorKind::WrongKind, "this is an ONNX model already"));
    }
    let mut model = translate(bytes)?.model;
    seal(&mut model);
    limits::check("the size of the ONNX model in bytes", model.encoded_len() as u64, MAX_FILE)?;
    Ok(model.encode_to_vec())
}
