//! The evaluator on tract.
#![cfg(feature = "tract")]

#[path = "../engine/mod.rs"]
mod engine;
mod extremes;

use framefeed_eval::{Device, Engine};

use crate::engine::recorded::{fixture, options};
use crate::engine::results::{check_each, check_refused};

const ENGINE: Engine = Engine::Tract;

#[test]
fn what_tract_would_misread_is_refused_by_name() {
    check_each("onnx_cases/refused", check_refused);
}

#[test]
fn a_gpu_is_an_error() {
    let error = options().device(Device::Cuda(1)).load(fixture("models/dnn.cntk")).err().unwrap();
    assert_eq!(error.to_string(), "the GPU cuda:1 was asked for, but tract runs on the CPU only");
}

#[test]
#[cfg(feature = "ort")]
fn onnx_runtime_takes_over_unless_tract_was_asked_for() {
    for name in ["subsampled", "counted", "whole_numbers", "shortened"] {
        let path = fixture(&format!("onnx_cases/runtime/{name}.onnx"));
        assert!(options().load(&path).is_err() && framefeed_eval::load(&path, Device::Cpu).is_ok(), "{name}");
    }
}
