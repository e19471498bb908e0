//! Each mistake gets its status and a description, and changes nothing.

use std::ptr::{null, null_mut, without_provenance_mut};

use framefeed_capi::*;

use crate::client::{
    Call, Lister, Model, Outcome, Pointers, Tensor, any_variant, c_string, model_path, outcome,
};
use crate::results::{assert_joined, recorded};

const LISTERS: [Lister; 2] = [CNTK_GetModelArgumentsInfo, CNTK_GetModelOutputsInfo];

#[track_caller]
fn assert_fails<T>(outcome: Outcome<T>, status: i32, part: &str) {
    let (found, description) = outcome.err().expect("a failure");
    assert!(found == status && description.contains(part), "{found}: {description}");
}

#[test]
fn the_only_device_is_the_processor() {
    let (mut devices, mut count) = (null_mut(), 0);
    let mut default = CNTK_DeviceDescriptor { kind: any_variant(7), id: 7 };
    unsafe {
        outcome(CNTK_AllDevices(&mut devices, &mut count)).unwrap();
        outcome(CNTK_DefaultDevice(&mut default)).unwrap();
        for device in [*devices, default] {
            assert_eq!(
                (count, device.kind.assume_init(), device.id),
                (1, CNTK_DeviceKind::CNTK_DeviceKind_CPU, 0)
            );
        }
        CNTK_ReleaseArray(devices.cast());
    }
    let load = |device: CNTK_DeviceDescriptor| Model::load_on(&model_path("dnn.cntk"), &device);
    load(default).unwrap();
    assert_fails(load(CNTK_DeviceDescriptor { kind: any_variant(1), id: 99 }), -3, "GPU");
    assert_fails(load(CNTK_DeviceDescriptor { kind: any_variant(7), id: 0 }), -3, "no device kind 7");
}

#[test]
fn paths_and_descriptions_keep_their_characters() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("modèle 声.cntk");
    assert_fails(Model::load_on(&path, null()), -3, "modèle 声.cntk");
    std::fs::write(&path, "no model").unwrap();
    assert_fails(Model::load_on(&path, null()), -3, "modèle 声.cntk");
    std::fs::copy(model_path("dnn.cntk"), &path).unwrap();
    Model::load_on(&path, null()).unwrap();
    assert_fails(Model::load_on("声".repeat(5000).as_ref(), null()), -3, "声声");
}

#[test]
fn null_pointers() {
    let model = Model::load("two_io.onnx");
    let path = c_string(model_path("dnn.cntk").to_str().unwrap());
    let mut statuses = unsafe {
        vec![
            CNTK_AllDevices(null_mut(), &mut 0),
            CNTK_AllDevices(&mut null_mut(), null_mut()),
            CNTK_DefaultDevice(null_mut()),
            CNTK_LoadModel(null(), null(), &mut null_mut()),
            CNTK_LoadModel(path.as_ptr(), null(), null_mut()),
            CNTK_CloneModel(model.0, any_variant(0), false, null_mut()),
        ]
    };
    for lister in LISTERS {
        statuses.extend(unsafe {
            [lister(model.0, null_mut(), &mut 0), lister(model.0, &mut null_mut(), null_mut())]
        });
    }
    statuses.into_iter().for_each(|status| assert_fails(outcome(status), -2, "is null"));

    let spoilers: [fn(&mut Pointers); 12] = [
        |to| to.inputs = null_mut(),
        |to| to.values = null_mut(),
        |to| to.flags = null(),
        |to| to.outputs = null_mut(),
        |to| to.results = null_mut(),
        |to| unsafe { (*to.inputs.add(1)).name = null_mut() },
        |to| unsafe { (*to.outputs.add(1)).name = null_mut() },
        |to| unsafe { (*to.values.add(1)).data = null_mut() },
        |to| unsafe { (*to.values.add(1)).shape.value = null_mut() },
        |to| unsafe { *to.results.add(1) = null_mut() },
        |to| unsafe { (**to.results.add(1)).data = null_mut() },
        |to| unsafe { (**to.results.add(1)).shape.value = null_mut() },
    ];
    let mut buffers = [Tensor::filled(&[4, 2, 1], 9.0), Tensor::filled(&[2, 2, 1], 9.0)];
    for spoil in spoilers {
        assert_fails(model.call(0..2, true).run_into(&mut buffers, spoil), -2, "is null");
    }
    let misalign = |to: &mut Pointers| unsafe { (*to.values).data = (*to.values).data.byte_add(1) };
    assert_fails(model.call(0..2, true).run_into(&mut buffers, misalign), -4, "not aligned");
    assert!(buffers.iter().flat_map(|buffer| &buffer.data).all(|&value| value == 9.0));
}

#[test]
fn null_released_and_made_up_handles() {
    let (released, mut local) = (Model::load("dnn.cntk").0, 0_u64);
    let live = Model::load("dnn.cntk");
    for handle in [null_mut(), released, without_provenance_mut(1), (&raw mut local).cast()] {
        let model = Model(handle);
        assert_fails(model.cloned(0, false), -1, "handle");
        LISTERS.into_iter().for_each(|lister| assert_fails(model.list(lister), -1, "handle"));
        assert_fails(Call { handle, ..live.call(0..2, true) }.run(), -1, "handle");
    }
    live.run(0..2, true);
    assert_fails(live.cloned(3, false), -3, "no cloning method 3");
}

#[test]
fn wrong_names_shapes_and_flags() {
    let model = Model::load("two_io.cntk");
    let spoiled = |spoil: fn(&mut Call)| {
        let mut call = model.call(0..3, true);
        spoil(&mut call);
        call.run()
    };
    assert_fails(spoiled(|call| call.inputs[0].0 = "unknown".into()), -3, r#"no argument "unknown""#);
    assert_fails(spoiled(|call| call.outputs[1] = "unknown".into()), -3, r#"no output "unknown""#);
    assert_fails(spoiled(|call| call.inputs.truncate(1)), -3, "speaker");
    assert_fails(spoiled(|call| call.outputs.clear()), -3, "no output");
    assert_fails(spoiled(|call| call.inputs[1].2 = false), -3, "reset flags");
    assert_fails(spoiled(|call| call.inputs[0].1.shape = vec![18]), -3, "must start with [6]");
    assert_fails(spoiled(|call| call.inputs[0].1.shape = vec![6, 0]), -3, "no frames");
    assert_fails(spoiled(|call| call.inputs[0].1.shape = vec![6, 2]), -3, "3 frames");
    assert_fails(spoiled(|call| call.inputs[0].1.shape = vec![6, u32::MAX, u32::MAX]), -3, "limit");
}

#[test]
fn a_failed_call_leaves_the_sequence_where_it_was() {
    let model = Model::load("lstm.cntk");
    assert_fails(model.call(0..5, false).run(), -3, "");
    let head = model.run(0..9, true);
    assert_fails(model.cloned(0, false).unwrap().call(9..12, false).run(), -3, "");
    for shape in [&[4, 3][..], &[4, 5, 1]] {
        let refused = model.call(9..12, true).run_into(&mut [Tensor::filled(shape, 0.0)], |_| ());
        assert_fails(refused, -3, "has the shape [4, 3, 1]");
    }
    assert_joined(&[head, model.run(9..12, false)], &recorded()["lstm"].whole);
}
