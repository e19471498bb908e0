//! ONNX models, as both engines and the translation from CNTK's format see them.

pub mod converted;
#[cfg(any(feature = "ort", feature = "tract"))]
pub mod inputs;
mod parts;
pub mod proto;
mod reach;
