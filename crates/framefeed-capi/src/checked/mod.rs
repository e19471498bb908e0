//! Between the pointers of C and the values of Rust. What can be checked about a pointer is checked
//! here; what cannot is each function's contract.

mod arguments;
mod malloced;
mod own_folder;
mod pointers;
mod results;
mod status;
mod text;

pub(crate) use arguments::{CPU, descriptor, device, inputs, names, parameters};
pub(crate) use malloced::{Malloced, free};
pub(crate) use own_folder::prefer_own_onnx_runtime;
pub(crate) use pointers::Out;
pub(crate) use results::{Destination, Results, list};
pub(crate) use status::{guard, status_of};
pub(crate) use text::path;
