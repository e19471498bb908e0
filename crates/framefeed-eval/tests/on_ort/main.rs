//! The evaluator on ONNX Runtime, which must be installed: `cargo xtask test` sees to that.
#![cfg(feature = "ort")]

mod any_model;
#[path = "../engine/mod.rs"]
mod engine;
mod weights;

use framefeed_core::ErrorKind;
use framefeed_eval::{Device, Engine, devices};

use crate::engine::recorded::{fixture, options};

const ENGINE: Engine = Engine::OnnxRuntime;

#[test]
fn a_gpu_that_is_not_there_is_an_error() {
    let all = devices();
    assert_eq!(all[0], Device::Cpu);
    let error = options().device(Device::Cuda(all.len() - 1)).load(fixture("models/dnn.cntk")).err().unwrap();
    assert!(error.kind() == ErrorKind::Device && error.message().contains("was asked for, but"), "{error}");
}
