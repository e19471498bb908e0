//! The Python package's tests, and the lints of all Python.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};

use crate::shell::{Outcome, copy, cores, root, run, write};
use crate::steps::Steps;
use crate::venv::Venv;

pub const PACKAGE: &str = "crates/framefeed-py";
const EXTENSION: &str = if cfg!(windows) { "_native.pyd" } else { "_native.abi3.so" };
const NAME: &str = concat!("framefeed-", env!("CARGO_PKG_VERSION"));
const PYTEST: &str = "-m pytest --quiet -p no:cacheprovider";
/// Each process that imports PyTorch takes about a gigabyte.
const MOST_PROCESSES: usize = 8;

/// Installs an editable wheel, as `maturin develop` does, but with the extension that the tests' build has made.
/// maturin would select other features, and compile the workspace again.
pub fn install_package(venv: &Venv) -> Outcome {
    let (sources, folder) = (root().join(PACKAGE).join("python"), root().join("target/test-wheel"));
    let built = root().join(format!("target/debug/{DLL_PREFIX}framefeed_py{DLL_SUFFIX}"));
    copy(&built, &sources.join("framefeed").join(EXTENSION))?;

    _ = std::fs::remove_dir_all(&folder);
    let (metadata, wheel) = (format!("{NAME}.dist-info"), folder.join(format!("{NAME}-py3-none-any.whl")));
    write(&folder.join("framefeed.pth"), &format!("{}\n", sources.display()))?;
    let mut describe = venv.python("-m maturin pep517 write-dist-info --interpreter");
    describe.arg(venv.program("python")).arg("--metadata-directory").arg(&folder);
    run(describe.current_dir(root().join(PACKAGE)))?;
    let files = ["METADATA", "RECORD", "WHEEL", "entry_points.txt", "licenses/LICENSE"];
    let record = files.map(|file| format!("{metadata}/{file},,\n")).concat() + "framefeed.pth,,\n";
    write(&folder.join(&metadata).join("RECORD"), &record)?;
    run(venv
        .python("-m zipfile --create")
        .arg(&wheel)
        .args(["framefeed.pth", &metadata])
        .current_dir(&folder))?;
    venv.install(&["--no-deps", "--force-reinstall", &wheel.to_string_lossy()])
}

pub fn lint(venv: &Venv, steps: &Steps, with_torch: bool, is_built: bool) {
    steps.run("ruff's lints", || run(&mut venv.python("-m ruff check --no-cache .")));
    steps.run("ruff's formatting", || run(&mut venv.python("-m ruff format --no-cache --check .")));
    if is_built {
        let left_out = if with_torch { "" } else { "--exclude torch|lightning|transformers|examples/" };
        steps.run("mypy", || run(&mut venv.python(&format!("-m mypy . {left_out}"))));
        steps.run("the extension's stubs", || {
            run(&mut venv.python("-m mypy.stubtest --mypy-config-file mypy.ini framefeed._native"))
        });
    }
}

pub fn test(venv: &Venv, with_torch: bool) -> Outcome {
    let processes = cores().min(MOST_PROCESSES);
    let mut pytest =
        venv.python(&format!("{PYTEST} --durations 15 --dist worksteal -n {processes} {PACKAGE} -m"));
    run(pytest.arg(if with_torch { "not install" } else { "not install and not torch" }))
}

pub fn test_installing(venv: &Venv) -> Outcome {
    run(&mut venv.python(&format!("{PYTEST} {PACKAGE}/tests/test_install.py")))
}
