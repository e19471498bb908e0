//! The virtual environment that has Python's tools, and ONNX Runtime.

use std::path::PathBuf;
use std::process::Command;

use crate::shell::{Outcome, command, root, run};

/// The lists of packages and their versions.
const LISTS: &str = "crates/framefeed-py/tests";

pub struct Venv {
    pub folder: PathBuf,
}

impl Venv {
    /// Makes `target/venv`, unless it is there.
    pub fn create() -> Result<Self, String> {
        let venv = Self { folder: root().join("target/venv") };
        run(command("python3", "-m venv").arg(&venv.folder)).map(|()| venv)
    }

    /// Python compiles a module when it is first imported, and most of these never are.
    pub fn install(&self, packages: &[&str]) -> Outcome {
        run(self.python("-m pip install --quiet --no-compile").args(packages))
    }

    /// Installs the versions that the tests use.
    pub fn install_locked(&self, packages: &[&str]) -> Outcome {
        self.install(&[packages, &["--constraint", &format!("{LISTS}/constraints.txt")]].concat())
    }

    pub fn install_for_tests(&self, with_torch: bool) -> Outcome {
        let [always, torch] =
            ["requirements", "requirements-torch"].map(|name| format!("--requirement={LISTS}/{name}.txt"));
        if with_torch { self.install_locked(&[&always, &torch]) } else { self.install_locked(&[&always]) }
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
        // Otherwise each process would compile PyTorch's modules again.
        python.env_remove("PYTHONDONTWRITEBYTECODE");
        python
    }
}
