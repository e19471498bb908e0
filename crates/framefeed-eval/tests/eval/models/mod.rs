//! These need ONNX Runtime, which `cargo xtask test` installs.

mod any_model;
mod calls;
mod converted;
mod crafted;
mod damage;
mod extremes;
mod protobuf;
mod recorded;
mod results;
mod weights;
