//! The Python package's tests, and the lints of all Python, in a virtual environment of their own.

use std::path::PathBuf;
use std::process::Command;

use crate::{Outcome, command, root, run};

pub const PACKAGE: &str = "crates/framefeed-py";

/// The tests that take too long to run unasked.
#[derive(Clone, Copy)]
pub struct Extras {
    /// Those that need PyTorch, whose install is 6 GB.
    pub torch: bool,
    /// Those that build and install the package in each way that pip can.
    pub install: bool,
    /// Those for 64-bit Arm, which need a cross compiler.
    pub aarch64: bool,
}

impl Extras {
    /// `None` if a flag is unknown.
    pub fn parse(flags: &[&str]) -> Option<Self> {
        const FLAGS: [&str; 3] = ["--torch", "--install", "--aarch64"];
        let [torch, install, aarch64] = FLAGS.map(|flag| flags.contains(&flag));
        flags.iter().all(|flag| FLAGS.contains(flag)).then_some(Self { torch, install, aarch64 })
    }
}

/// The virtual environment in `target/venv`.
pub struct Venv {
    pub folder: PathBuf,
}

impl Venv {
    /// Makes it, or brings it up to date, with the tools.
    pub fn create() -> Result<Self, String> {
        let venv = Self { folder: root().join("target/venv") };
        run(command("python3", "-m venv").arg(&venv.folder))?;
        venv.install_locked("requirements.txt").map(|()| venv)
    }

    pub fn install(&self, packages: &[&str]) -> Outcome {
        run(self.python("-m pip install --quiet").args(packages))
    }

    /// Installs the packages of one of the tests' lists, in the versions that all the lists share.
    fn install_locked(&self, list: &str) -> Outcome {
        let [list, versions] = [list, "constraints.txt"].map(|name| format!("{PACKAGE}/tests/{name}"));
        self.install(&["--requirement", &list, "--constraint", &versions])
    }

    /// The folder that has ONNX Runtime's library.
    pub fn onnx_runtime(&self) -> Result<PathBuf, String> {
        let answer = self.python("-c").arg("import onnxruntime.capi as c; print(c.__path__[0])").output();
        let answer =
            answer.ok().filter(|answer| answer.status.success()).ok_or("onnxruntime cannot be imported")?;
        Ok(String::from_utf8_lossy(&answer.stdout).trim().into())
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.folder.join(if cfg!(windows) { "Scripts" } else { "bin" }).join(name)
    }

    pub fn python(&self, arguments: &str) -> Command {
        let mut python = command(self.program("python"), arguments);
        python.env("VIRTUAL_ENV", &self.folder).env_remove("CONDA_PREFIX").env_remove("PYTHONPATH");
        python
    }
}

pub fn install_extras(venv: &Venv, extras: Extras) -> Outcome {
    if extras.torch { venv.install_locked("requirements-torch.txt") } else { Ok(()) }
}

pub fn test(venv: &Venv, extras: Extras) -> Outcome {
    run(&mut venv.python("-m ruff check --no-cache ."))?;
    run(&mut venv.python("-m ruff format --no-cache --check ."))?;
    let mut mypy = venv.python("-m mypy .");
    install_extras(venv, extras)?;
    if !extras.torch {
        mypy.args(["--exclude", "torch|lightning|transformers|examples/"]);
    }
    // Optimising would take longer than it saves the tests.
    run(venv.python("-m maturin develop --quiet --locked").current_dir(root().join(PACKAGE)))?;
    run(&mut mypy)?;
    run(&mut venv.python("-m mypy.stubtest --mypy-config-file mypy.ini framefeed._native"))?;
    let left_out = [("not torch", extras.torch), ("not install", extras.install)];
    let markers: Vec<_> = left_out.iter().filter(|(_, wanted)| !wanted).map(|(marker, _)| *marker).collect();
    run(venv.python("-m pytest --quiet -p no:cacheprovider -m").arg(markers.join(" and ")).arg(PACKAGE))
}
