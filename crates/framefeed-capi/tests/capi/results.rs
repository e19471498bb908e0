//! Every model gives what CNTK 2.7 gave for it.

use std::collections::BTreeMap;

use framefeed_capi::*;
use serde::Deserialize;

use crate::client::{Listed, Model, Tensor, fixture};

/// Of a sequence of 12 frames, and of its last 7 as a sequence of their own.
#[derive(Deserialize)]
pub struct Recorded {
    formats: Vec<String>,
    arguments: Listed,
    outputs: Listed,
    pub whole: Vec<Tensor>,
    tail: Vec<Tensor>,
}

pub fn recorded() -> BTreeMap<String, Recorded> {
    serde_json::from_slice(&std::fs::read(fixture("expected.json")).unwrap()).unwrap()
}

/// Asserts that the pieces, one after the other, are `expected`.
#[track_caller]
pub fn assert_joined(pieces: &[Vec<Tensor>], expected: &[Tensor]) {
    for (number, whole) in expected.iter().enumerate() {
        let mut rest = &whole.data[..];
        for piece in pieces {
            let (Tensor { shape, data }, dim) = (&piece[number], whole.shape[0]);
            assert_eq!((piece.len(), &shape[..]), (expected.len(), &[dim, data.len() as u32 / dim, 1][..]));
            let wanted = rest.split_off(..data.len()).unwrap();
            assert!(
                data.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= 1e-4),
                "{data:?} is not {wanted:?}"
            );
        }
        assert!(rest.is_empty());
    }
}

fn check(file: &str, recorded: &Recorded) {
    println!("{file}");
    let Recorded { arguments, outputs, whole, tail, .. } = recorded;
    let model = Model::load(file);
    assert_eq!(&model.list(CNTK_GetModelArgumentsInfo).unwrap(), arguments);
    let mut listed = model.list(CNTK_GetModelOutputsInfo).unwrap();
    // CNTK's ONNX export renames the outputs.
    listed.iter_mut().for_each(|(name, _)| *name = name.trim_end_matches("_Output").to_owned());
    assert_eq!(&listed, outputs);

    for cuts in [&[0, 12][..], &[0, 3, 5, 10, 12], &[0, 1, 2, 7, 8, 12]] {
        let pieces: Vec<_> = cuts.windows(2).map(|cut| model.run(cut[0]..cut[1], cut[0] == 0)).collect();
        assert_joined(&pieces, whole);
    }
    model.run(0..5, true);
    assert_joined(&[model.run(5..12, true)], tail);

    for (method, flatten) in [(0, false), (1, true), (2, false)] {
        let head = model.run(0..5, true);
        let clone = model.cloned(method, flatten).unwrap();
        let other_head = clone.run(5..8, true);
        assert_joined(&[head, model.run(5..12, false)], whole);
        assert_joined(&[other_head, clone.run(8..12, false)], tail);
    }

    let mut buffers: Vec<_> = whole.iter().map(|output| Tensor::filled(&output.shape, f32::NAN)).collect();
    model.call(0..12, true).run_into(&mut buffers, |_| ()).unwrap();
    assert_joined(&[buffers], whole);
}

fn check_all(extension: &str) -> usize {
    let mut models = recorded();
    models.retain(|_, recorded| recorded.formats.iter().any(|format| format == extension));
    models.iter().for_each(|(name, recorded)| check(&format!("{name}{extension}"), recorded));
    models.len()
}

#[test]
fn cntk_models_whole_in_pieces_cloned_and_into_buffers() {
    assert_eq!(check_all(".cntk"), 8);
}

#[test]
fn onnx_models_whole_in_pieces_cloned_and_into_buffers() {
    assert_eq!(check_all(".onnx"), 6);
}

#[test]
fn inputs_and_outputs_go_by_name() {
    let (model, whole) = (Model::load("two_io.cntk"), &recorded()["two_io"].whole);
    let mut call = model.call(0..12, true);
    call.inputs.reverse();
    call.outputs.reverse();
    assert_joined(&[call.run().unwrap()], &[whole[1].clone(), whole[0].clone()]);
    call.outputs.pop();
    assert_joined(&[call.run().unwrap()], &whole[1..]);
}

#[test]
fn any_dimensions_after_the_sample_count_frames() {
    let model = Model::load("gru.cntk");
    for (shape, frames) in [(&[6][..], 1), (&[6, 3, 1], 3), (&[6, 3, 2], 6)] {
        let mut call = model.call(0..frames, true);
        call.inputs[0].1.shape = shape.to_vec();
        assert_eq!(call.run().unwrap(), model.run(0..frames, true));
    }
}

#[test]
fn an_output_may_overwrite_the_input() {
    let model = Model::load("dnn.cntk");
    let mut call = model.call(0..12, true);
    let mut buffers = [Tensor::filled(&[4, 12, 1], 0.0)];
    call.run_into(&mut buffers, |to| unsafe { (**to.results).data = (*to.values).data }).unwrap();
    assert_eq!(call.inputs[0].1.data[..48], model.run(0..12, true)[0].data);
}

#[test]
fn a_model_that_subsamples_sizes_its_own_output() {
    let model = Model::load_on(&fixture("onnx_cases/runtime/subsampled.onnx"), std::ptr::null()).unwrap();
    let mut call = model.call(0..5, true);
    let kept: Vec<f32> = call.inputs[0].1.data.chunks(2).step_by(2).flatten().copied().collect();
    let allocated = call.run().unwrap().remove(0);
    assert_eq!((&allocated.shape[..], &allocated.data), (&[2, 3, 1][..], &kept));

    let mut buffers = [Tensor::filled(&[2, 5, 1], 9.0)];
    assert!(call.run_into(&mut buffers, |_| ()).is_err() && buffers[0].data == [9.0; 10]);
    let mut buffers = [Tensor::filled(&[2, 3, 1], 9.0)];
    call.run_into(&mut buffers, |_| ()).unwrap();
    assert_eq!(buffers[0].data, kept);
}
