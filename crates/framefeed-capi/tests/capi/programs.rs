//! Builds C programs against the libraries, and runs them under valgrind.
//! `cc`, `c++` and `valgrind` must be installed: without them these tests fail.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::client::{Model, model_path};

const C: [&str; 4] = ["cc", "-x", "c", "-std=c11"];
const CPP: [&str; 4] = ["c++", "-x", "c++", "-std=c++11"];
const SHARED: &str = "libframefeed_capi.so";
const WIDE: bool = cfg!(feature = "wide-strings");

#[derive(Clone, Copy, PartialEq)]
enum Linkage {
    Shared,
    Static,
}

#[track_caller]
fn run(command: &mut Command, status: i32) -> Output {
    let program = command.get_program().display().to_string();
    let output = command.output().unwrap_or_else(|error| panic!("this test needs {program}: {error}"));
    assert_eq!(
        output.status.code(),
        Some(status),
        "{command:?}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output
}

fn compiler([program, options @ ..]: [&str; 4], source: &str, wide: bool) -> Command {
    let mut command = Command::new(program);
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(options);
    command.args(["-g", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Iinclude", source, "-x", "none"]);
    command.args(wide.then_some("-DCNTK_WIDE_STRINGS"));
    command
}

/// Cargo puts the libraries beside the test's own executable.
fn libraries() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().to_owned()
}

struct Program(TempDir);

impl Program {
    fn build(language: [&str; 4], source: &str, linkage: Linkage) -> Self {
        let program = Self(tempfile::tempdir().unwrap());
        let mut command = compiler(language, source, WIDE);
        match linkage {
            Linkage::Shared => command.arg("-L").arg(libraries()).arg("-lframefeed_capi"),
            Linkage::Static => command.arg(libraries().join("libframefeed_capi.a")).args([
                "-Wl,--gc-sections",
                "-lpthread",
                "-ldl",
                "-lm",
            ]),
        };
        run(command.arg("-o").arg(program.path()), 0);
        program
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("program")
    }

    #[track_caller]
    fn under_valgrind(&self, arguments: &[&str], status: i32) -> Output {
        let mut command = Command::new("valgrind");
        command.args(["--quiet", "--error-exitcode=99", "--leak-check=full", "--read-inline-info=no"]);
        command.arg("--errors-for-leak-kinds=definite,indirect,possible");
        command.arg(concat!("--suppressions=", env!("CARGO_MANIFEST_DIR"), "/tests/c/others.supp"));
        command.current_dir(model_path("")).env("LD_LIBRARY_PATH", libraries());
        run(command.arg(self.path()).args(arguments), status)
    }
}

/// Checks the example's pieces against the whole sequence.
fn check_example(program: &Program, file: &str) {
    let printed = String::from_utf8(program.under_valgrind(&[file], 0).stdout).unwrap();
    let model = Model::load(file);
    let mut call = model.call(0..12, true);
    call.inputs[0].1.data = (0..72).map(|at| (at % 7) as f32 / 4.0 - 1.0).collect();
    let expected = call.run().unwrap().remove(0).data;
    let found: Vec<f32> = printed.split_whitespace().map(|value| value.parse().unwrap()).collect();
    assert_eq!((printed.lines().count(), found.len()), (12, expected.len()));
    assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{printed}");
}

#[test]
fn the_example_is_clean_with_the_shared_library() {
    let program = Program::build(C, "examples/stream.c", Linkage::Shared);
    check_example(&program, "lstmp.cntk");
    let message = program.under_valgrind(&["missing.cntk"], 1).stderr;
    assert!(message.starts_with(b"error -3: missing.cntk"), "{}", String::from_utf8_lossy(&message));
}

#[test]
fn the_example_is_clean_with_the_static_library() {
    check_example(&Program::build(C, "examples/stream.c", Linkage::Static), "gru.onnx");
}

#[test]
fn onnx_runtime_is_found_beside_the_shared_library_or_the_static_program() {
    // Loading a model maps ONNX Runtime into this process.
    drop(Model::load("dnn.cntk"));
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.contains("libonnxruntime.so")).unwrap();
    let runtime = Path::new(&line[line.find('/').unwrap()..]);

    for linkage in [Linkage::Shared, Linkage::Static] {
        let (program, elsewhere) =
            (Program::build(C, "examples/stream.c", linkage), tempfile::tempdir().unwrap());
        std::fs::copy(libraries().join(SHARED), elsewhere.path().join(SHARED)).unwrap();
        let folder = if linkage == Linkage::Shared { elsewhere.path() } else { program.0.path() };
        symlink(runtime, folder.join("libonnxruntime.so.1.99")).unwrap();
        let mut command = Command::new(program.path());
        command.env_clear().envs([("LD_LIBRARY_PATH", elsewhere.path()), ("PATH", elsewhere.path())]);
        run(command.arg(model_path("dnn.cntk")), 0);
    }
}

#[test]
fn failed_calls_from_cpp_leak_nothing() {
    Program::build(CPP, "tests/c/mistakes.c", Linkage::Shared).under_valgrind(&[], 0);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn the_header_has_cntks_layouts_in_both_languages_and_abis() {
    for (language, wide) in [(C, false), (C, true), (CPP, false), (CPP, true)] {
        run(compiler(language, "tests/c/layout.c", wide).arg("-fsyntax-only"), 0);
    }
}

#[test]
fn the_shared_library_exports_the_twelve_functions() {
    let library = libraries().join(SHARED);
    let symbols = run(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(library), 0).stdout;
    let symbols = String::from_utf8(symbols).unwrap();
    assert!(symbols.lines().count() == 12 && symbols.matches(" T CNTK_").count() == 12, "{symbols}");
}
