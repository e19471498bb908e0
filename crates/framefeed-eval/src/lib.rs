//! Evaluates CNTK and ONNX models, on whole sequences or piece by piece.
//!
//! - An [`Evaluator`] lists a model's [`Variable`]s, evaluates it and clones it.
//! - `load` and `Options` give one. The feature `ort` runs it on ONNX Runtime, on the CPU or a GPU, and the
//!   feature `tract` with no library to install.
//! - With either of those or the feature `convert`, `cntk_to_onnx` translates a CNTK model for any runtime.
//! - [`decode_greedily`] and [`Errors`] score a CTC model, and [`Priors`] and [`Likelihoods`] serve a hybrid one.
//! - An [`EvalReader`] serves arrays that are in memory as minibatches, without copying them.
//!
//! ```
//! # #[cfg(any(feature = "ort", feature = "tract"))] {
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
#![cfg_attr(not(any(feature = "ort", feature = "tract")), forbid(unsafe_code))]

mod call;
#[cfg(feature = "convert")]
mod cntk;
mod ctc;
mod evaluator;
#[cfg(feature = "convert")]
mod format;
mod likelihoods;
#[cfg(feature = "convert")]
mod onnx;
#[cfg(any(feature = "ort", feature = "tract"))]
mod options;
mod priors;
mod reader;
#[cfg(feature = "convert")]
mod refusal;
#[cfg(feature = "ort")]
mod runtime;
#[cfg(any(feature = "ort", feature = "tract"))]
mod sequence;
#[cfg(any(feature = "ort", feature = "tract"))]
mod source;
#[cfg(feature = "tract")]
mod tract;
mod variable;

pub use call::Call;
#[cfg(feature = "convert")]
pub use cntk::cntk_to_onnx;
pub use ctc::{Errors, best_class, decode_greedily};
pub use evaluator::{Evaluator, Parameters};
pub use framefeed_core::Device;
pub use likelihoods::{Likelihoods, LogitCheck};
#[cfg(any(feature = "ort", feature = "tract"))]
pub use options::{Engine, Options, devices, load, load_bytes};
pub use priors::Priors;
pub use reader::{EvalReader, Records};
#[cfg(feature = "ort")]
pub use runtime::suggest_onnx_runtime;
pub use variable::Variable;
