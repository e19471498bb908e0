//! Weights in a file of their own.

use std::path::{Path, PathBuf};

use framefeed_eval::Device;

use super::recorded::{fixture, options};

/// Copies a model into `root/model`, and puts weights both there and in `root`.
fn install(root: &Path, name: &str) -> PathBuf {
    let path = root.join("model").join(name);
    std::fs::create_dir_all(root.join("model")).unwrap();
    std::fs::copy(fixture("onnx_cases/runtime").join(name), &path).unwrap();
    for (place, weight) in [("model/weights.bin", 2_f32), ("weights.bin", 5.0)] {
        std::fs::write(root.join(place), weight.to_le_bytes()).unwrap();
    }
    path
}

fn refusal(path: &Path) -> String {
    options().load(path).err().expect("the model loads").message().to_owned()
}

#[test]
fn they_are_read_from_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let path = install(root.path(), "external.onnx");
    for mut model in [options().load(&path).unwrap(), framefeed_eval::load(&path, Device::Cpu).unwrap()] {
        assert_eq!(model.evaluate(&[("x", &[1.0, 3.0])], true, &["y"]).unwrap(), [[2.0, 6.0]]);
        assert_eq!(model.weight_files(), [path.with_file_name("weights.bin").canonicalize().unwrap()]);
    }
    let error = options().load_bytes(&std::fs::read(&path).unwrap()).err().unwrap();
    assert!(error.message().contains("must be loaded by its path"), "{error}");
}

#[test]
fn a_missing_or_short_file_is_an_error() {
    let root = tempfile::tempdir().unwrap();
    let path = install(root.path(), "external.onnx");
    std::fs::write(path.with_file_name("weights.bin"), [0; 3]).unwrap();
    assert!(refusal(&path).starts_with("ONNX Runtime: "));
    std::fs::remove_file(path.with_file_name("weights.bin")).unwrap();
    assert!(refusal(&path).contains("copy that file along with the model"));
}

#[test]
fn no_other_folder_is_read() {
    let root = tempfile::tempdir().unwrap();
    for name in ["above.onnx", "absolute.onnx"] {
        assert!(refusal(&install(root.path(), name)).contains("only in the model's folder"));
    }
}

#[test]
#[cfg(unix)]
fn a_link_may_lead_only_to_where_the_model_really_is() {
    let root = tempfile::tempdir().unwrap();
    let path = install(root.path(), "external.onnx");
    let link_out = |file: &Path| {
        let real = root.path().join(file.file_name().unwrap());
        std::fs::rename(file, &real).unwrap();
        std::os::unix::fs::symlink(real, file).unwrap();
    };
    link_out(&path.with_file_name("weights.bin"));
    assert!(refusal(&path).contains("only in the model's folder"));
    link_out(&path);
    assert_eq!(
        options().load(&path).unwrap().evaluate(&[("x", &[1.0, 3.0])], true, &["y"]).unwrap(),
        [[2.0, 6.0]]
    );
}
