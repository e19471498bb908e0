//! ONNX models, as the evaluator and the translation from CNTK's format see them.

pub mod converted;
pub mod inputs;
mod parts;
pub mod proto;
mod reach;
