//! Finds ONNX Runtime's library, and loads it once for the process.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock};

use framefeed_core::sync::lock;
use framefeed_core::{Error, Result};
use ort::environment::{Environment, EnvironmentBuilder};
use ort::logging::LogLevel;

const VARIABLE: &str = "ORT_DYLIB_PATH";
/// The working directory is taken off the path first, so that nothing in it is run or loaded.
const FIND_PACKAGE: &str = "import sys; sys.path[:] = filter(None, sys.path); import importlib.util, os; \
    sys.stdout.buffer.write(os.path.dirname(importlib.util.find_spec('onnxruntime').origin).encode())";

static SUGGESTED: Mutex<Option<PathBuf>> = Mutex::new(None);
static ENVIRONMENT: OnceLock<Environment> = OnceLock::new();

/// Names a folder that may hold ONNX Runtime's library, for a program that comes with one.
///
/// Only `ORT_DYLIB_PATH` comes before it. Once a model has loaded, this does nothing.
pub fn suggest_onnx_runtime(folder: impl Into<PathBuf>) {
    *lock(&SUGGESTED) = Some(folder.into());
}

/// A failure is not remembered, so that a notebook can install the package and try again.
pub fn environment() -> Result<&'static Environment> {
    if let Some(environment) = ENVIRONMENT.get() {
        return Ok(environment);
    }
    let suggested = lock(&SUGGESTED);
    if let Some(environment) = ENVIRONMENT.get() {
        return Ok(environment);
    }
    let environment = find(suggested.as_deref())?.with_name("framefeed").with_telemetry(false).build();
    let environment =
        environment.map_err(|error| Error::external(error.to_string()).context("ONNX Runtime"))?;
    // Its failures come back as errors, and some are expected.
    environment.set_log_level(LogLevel::Fatal);
    Ok(ENVIRONMENT.get_or_init(|| environment))
}

fn find(suggested: Option<&Path>) -> Result<EnvironmentBuilder> {
    if let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        let library = library_in(&path).unwrap_or(path);
        return ort::init_from(library).map_err(|error| Error::config(error.to_string()).context(VARIABLE));
    }
    let packages = ["python3", "python"].into_iter().filter_map(package_of);
    let folders =
        suggested.map(Path::to_owned).into_iter().chain(packages.map(|package| package.join("capi")));
    let on_system_path =
        ["", ".1"].map(|version| format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}{version}").into());
    let mut too_old = None;
    for library in folders.filter_map(|folder| library_in(&folder)).chain(on_system_path) {
        match ort::init_from(library) {
            Ok(builder) => return Ok(builder),
            Err(error @ ort::LoadDynamicError::BadVersion { .. }) => {
                too_old = too_old.or(Some(error.to_string()))
            }
            Err(error) => log::debug!("{error}"),
        }
    }
    let found = too_old.unwrap_or_else(|| "it was not found".to_owned());
    Err(Error::config(format!(
        "running a model needs ONNX Runtime 1.{} or later, but {found}. Run `pip install onnxruntime`, or for a GPU \
         `pip install onnxruntime-gpu`; or set {VARIABLE} to its library",
        ort::MINOR_VERSION
    )))
}

fn package_of(python: &str) -> Option<PathBuf> {
    let answer = Command::new(python).args(["-c", FIND_PACKAGE]).stdin(Stdio::null()).output().ok()?;
    String::from_utf8(answer.stdout).ok().filter(|_| answer.status.success()).map(PathBuf::from)
}

/// Its name has the version in it, as in `libonnxruntime.so.1.23.2` or `libonnxruntime.1.23.2.dylib`.
fn library_in(folder: &Path) -> Option<PathBuf> {
    let start = format!("{DLL_PREFIX}onnxruntime.");
    let names = folder.read_dir().ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let name = names.filter(|name| name.starts_with(&start) && name.contains(DLL_SUFFIX)).max()?;
    std::path::absolute(folder.join(name)).ok()
}
