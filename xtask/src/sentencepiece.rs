//! Builds SentencePiece's C++ library once. Its crate would do so again for each profile and each target folder.

use std::path::{Path, PathBuf};

use crate::shell::{Outcome, cargo, command, cores, root, run, write};
use crate::venv::Venv;

/// `.cargo/config.toml` sends pkg-config, and with it the crate, to `found` in this folder.
const FOLDER: &str = "target/sentencepiece";
const OPTIONS: &str = "-DSPM_ENABLE_SHARED=OFF -DSPM_ENABLE_TCMALLOC=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
                       -DCMAKE_POLICY_VERSION_MINIMUM=3.10 -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O1 \
                       -DCMAKE_RULE_MESSAGES=OFF --log-level=ERROR";

/// The library's source, which its crate carries.
fn source() -> Result<PathBuf, String> {
    let metadata =
        cargo("metadata --locked --format-version 1").output().map_err(|error| error.to_string())?;
    let text = String::from_utf8_lossy(&metadata.stdout);
    let manifest =
        text.split('"').find(|text| text.contains("sentencepiece-sys-") && text.ends_with("Cargo.toml"));
    manifest
        .map(|path| Path::new(path).with_file_name("source"))
        .ok_or("cargo tells no source of SentencePiece".into())
}

pub(crate) fn build(venv: &Venv) -> Outcome {
    let (source, folder) = (source()?, root().join(FOLDER));
    let cmake = |arguments| command(venv.program("cmake"), arguments);
    let jobs = cores().to_string();
    run(cmake(OPTIONS).arg("-S").arg(&source).arg("-B").arg(&folder))?;
    run(cmake("--build").arg(&folder).args(["--target", "sentencepiece-static", "--parallel", &jobs]))?;
    let description = format!(
        "Name: sentencepiece\nDescription: A static build for the tests\nVersion: 0\n\
         Libs: -L\"{}\" -lsentencepiece\nCflags: -I\"{}\"\n",
        folder.join("src").display(),
        source.join("src").display()
    );
    write(&folder.join("found/sentencepiece.pc"), &description)
}
