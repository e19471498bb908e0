//! What holds on every engine, against what CNTK and ONNX Runtime recorded.

mod calls;
mod converted;
mod crafted;
mod damage;
pub mod recorded;
pub mod results;
