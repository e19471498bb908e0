//! Evaluates CNTK and ONNX models, on whole sequences or piece by piece.
//!
//! - An `Evaluator` lists a model's variables, evaluates it and clones it.
//! - `load` and `Options` give one. It runs on ONNX Runtime, on the CPU or a GPU.
//! - `cntk_to_onnx` translates a CNTK model for any runtime.
//! - [`decode_greedily`] and [`Errors`] score a CTC model, and [`Priors`] and [`Likelihoods`] serve a hybrid one.
//! - An [`EvalReader`] serves arrays that are in memory as minibatches, without copying them.
//!
//! The first three need the feature `ort`.
//!
//! ```
//! # #[cfg(feature = "ort")] {
//! use framefeed_eval::{Device, load};
//!
//! let mut model = load("tests/fixtures/models/lstm.cntk", Device::Cpu)?;
//! let features = vec![0.5; 10 * model.argument("features")?.dim()];
//!
//! let (head, tail) = features.split_at(features.len() / 2);
//! model.evaluate(&[("features", head)], true, &["scores"])?;
//! let outputs = model.evaluate(&[("features", tail)], false, &["scores"])?;
//! assert_eq!(outputs[0].len(), 5 * model.output("scores")?.dim());
//! # }
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![cfg_attr(not(feature = "ort"), forbid(unsafe_code))]

#[cfg(feature = "ort")]
mod call;
#[cfg(feature = "ort")]
mod cntk;
mod ctc;
#[cfg(feature = "ort")]
mod evaluator;
#[cfg(feature = "ort")]
mod format;
mod likelihoods;
#[cfg(feature = "ort")]
mod onnx;
#[cfg(feature = "ort")]
mod options;
mod priors;
mod reader;
#[cfg(feature = "ort")]
mod refusal;
#[cfg(feature = "ort")]
mod runtime;
#[cfg(feature = "ort")]
mod source;
#[cfg(feature = "ort")]
mod variable;

#[cfg(feature = "ort")]
pub use cntk::cntk_to_onnx;
pub use ctc::{Errors, best_class, decode_greedily};
#[cfg(feature = "ort")]
pub use evaluator::{Evaluator, Parameters};
pub use framefeed_core::Device;
pub use likelihoods::{Likelihoods, LogitCheck};
#[cfg(feature = "ort")]
pub use options::{Options, devices, load, load_bytes};
pub use priors::Priors;
pub use reader::{EvalReader, Records};
#[cfg(feature = "ort")]
pub use runtime::suggest_onnx_runtime;
#[cfg(feature = "ort")]
pub use variable::Variable;
