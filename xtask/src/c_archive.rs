//! Packs the C library with its header and ONNX Runtime, and tries the archive as a user would.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::path::Path;
use std::process::Command;

use crate::dist::{FOLDER, MODEL};
use crate::shell::{Outcome, cargo, command, copy, names_in, root, run};
use crate::venv::Venv;

const STATIC_LIBRARY: &str = if cfg!(windows) { "framefeed_capi.lib" } else { "libframefeed_capi.a" };

/// `libraries` is a folder that has them built already.
pub fn build(libraries: Option<&Path>) -> Outcome {
    let venv = Venv::create()?;
    venv.install_locked(&["onnxruntime"])?;
    if libraries.is_none() {
        run(&mut cargo("build --locked --release --package framefeed-capi --target-dir target"))?;
    }
    let libraries = libraries.map_or(root().join("target/release"), Path::to_owned);
    let name = format!("framefeed-c-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let (staging, archive) = (root().join("target/dist-c"), root().join(format!("{FOLDER}/{name}.tar.gz")));
    _ = std::fs::remove_dir_all(&staging);
    gather(&libraries, &venv.onnx_runtime()?, &staging.join(&name))?;
    std::fs::create_dir_all(root().join(FOLDER)).map_err(|error| format!("{FOLDER}: {error}"))?;
    run(command("tar", "-czf").arg(&archive).arg(&name).current_dir(&staging))?;

    _ = std::fs::remove_dir_all(staging.join(&name));
    run(command("tar", "-xzf").arg(&archive).current_dir(&staging))?;
    if cfg!(unix) { try_out(&staging.join(&name)) } else { Ok(()) }
}

fn gather(libraries: &Path, runtime: &Path, folder: &Path) -> Outcome {
    for name in [&format!("{DLL_PREFIX}framefeed_capi{DLL_SUFFIX}"), STATIC_LIBRARY] {
        copy(&libraries.join(name), &folder.join("lib").join(name))?;
    }
    let is_library =
        |name: &&String| name.starts_with(&format!("{DLL_PREFIX}onnxruntime")) && name.contains(DLL_SUFFIX);
    for name in names_in(runtime)?.iter().filter(is_library) {
        copy(&runtime.join(name), &folder.join("lib").join(name))?;
    }
    for name in ["include/framefeed_capi.h", "examples/stream.c"] {
        copy(&root().join("crates/framefeed-capi").join(name), &folder.join(name))?;
    }
    for name in ["LICENSE", "ThirdPartyNotices.txt"] {
        copy(&runtime.with_file_name(name), &folder.join("licenses/onnxruntime").join(name))?;
    }
    copy(&root().join("LICENSE"), &folder.join("licenses/framefeed/LICENSE"))
}

/// The example must run where there is no Python, and no variable that names ONNX Runtime.
fn try_out(folder: &Path) -> Outcome {
    let mut compile = command("cc", "examples/stream.c -I include -L lib -lframefeed_capi -o stream");
    run(compile.arg(format!("-Wl,-rpath,{}", folder.join("lib").display())).current_dir(folder))?;
    run(Command::new(folder.join("stream")).arg(root().join(MODEL)).env_clear().env("PATH", folder))
}
