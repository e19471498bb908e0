//! Other readers, timed by the scripts in `benches/peers`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::corpus::Corpus;
use crate::timing::{Contender, output_of, timing_of};

const PACKAGES: [&str; 14] = [
    "numpy",
    "torch",
    "torchaudio",
    "soundfile",
    "soxr",
    "sphn",
    "av",
    "spdl",
    "lhotse",
    "kaldi_native_io",
    "onnx",
    "onnxruntime",
    "urllib3",
    "webdataset",
];

pub struct Peers {
    python: PathBuf,
    cntk_python: PathBuf,
}

impl Peers {
    pub fn install(folder: &Path, with_cntk: bool) -> Result<Self> {
        eprintln!("installing the peers in {}", folder.display());
        let python = python_with(folder, &PACKAGES)?;
        if with_cntk {
            output_of(Command::new("bash").arg(path_of("setup_cntk.sh")).arg(folder.join("cntk")))?;
        }
        Ok(Self { python, cntk_python: folder.join("cntk/cntk-python") })
    }

    pub fn audio<'a>(&'a self, corpus: &'a Path, workload: &'a str, peer: &'a [&'a str]) -> Contender<'a> {
        Contender::slow(move || {
            timing_of(script(&self.python, "bench_audio.py").arg(corpus).arg(workload).args(peer))
        })
    }

    pub fn numpy<'a>(&'a self, corpus: &'a Corpus, workload: &'a str) -> Contender<'a> {
        on_folder(&self.python, "bench_numpy.py", &corpus.folder, workload)
    }

    pub fn cntk<'a>(&'a self, corpus: &'a Corpus, workload: &'a str) -> Contender<'a> {
        on_folder(&self.cntk_python, "bench_cntk.py", &corpus.folder, workload)
    }

    pub fn lhotse<'a>(&'a self, corpus: &'a Corpus) -> Contender<'a> {
        on_folder(&self.python, "bench_lhotse.py", &corpus.folder, "2")
    }

    pub fn lhotse_manifest<'a>(&'a self, manifest: &'a Path) -> Contender<'a> {
        Contender::slow(move || timing_of(script(&self.python, "bench_lhotse_manifest.py").arg(manifest)))
    }

    pub fn lhotse_composed<'a>(&'a self, folder: &'a Path, workload: &'a str) -> Contender<'a> {
        on_folder(&self.python, "bench_lhotse_composed.py", folder, workload)
    }

    pub fn torch_crops<'a>(&'a self, folder: &'a Path, workload: &'a str, sweeps: u32) -> Contender<'a> {
        Contender::slow(move || {
            timing_of(
                script(&self.python, "bench_torch_crops.py")
                    .arg(folder)
                    .arg(workload)
                    .arg(sweeps.to_string()),
            )
        })
    }

    pub fn webdataset<'a>(&'a self, shards: &'a Path) -> Contender<'a> {
        Contender::slow(move || timing_of(script(&self.python, "bench_webdataset.py").arg(shards)))
    }

    pub fn kaldi_native_io<'a>(&'a self, corpus: &'a Corpus, archive: &'a str) -> Contender<'a> {
        on_folder(&self.python, "bench_kaldi_native_io.py", &corpus.folder, archive)
    }

    pub fn cntk_rows<'a>(&'a self, arguments: &'a [&'a str]) -> Contender<'a> {
        Contender::slow(move || timing_of(script(&self.cntk_python, "bench_cntk_rows.py").args(arguments)))
    }

    pub fn cntk_ctf<'a>(&'a self, corpus: &'a Corpus, file: &'a str) -> Contender<'a> {
        on_folder(&self.cntk_python, "bench_cntk_ctf.py", &corpus.folder, file)
    }

    /// The script that times models, on one thread and with the AVX2 kernels that MKL denies to AMD.
    pub fn cntk_eval(&self) -> Command {
        let mut command = script(&self.cntk_python, "bench_eval.py");
        command.envs([("MKL_DEBUG_CPU_TYPE", "5"), ("MKL_NUM_THREADS", "1"), ("OMP_NUM_THREADS", "1")]);
        command
    }

    /// The script that times our library. It finds the same ONNX Runtime as the next.
    pub fn library_eval(&self) -> Command {
        let mut command = script(&self.python, "bench_eval.py");
        command.env("PATH", self.python.with_file_name("")).env_remove("ORT_DYLIB_PATH");
        command
    }

    pub fn onnx_runtime_eval(&self) -> Command {
        script(&self.python, "bench_onnxruntime.py")
    }
}

fn path_of(script: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(script)
}

fn on_folder<'a>(python: &'a Path, name: &'a str, folder: &'a Path, argument: &'a str) -> Contender<'a> {
    Contender::slow(move || timing_of(script(python, name).arg(folder).arg(argument)))
}

/// The command that runs a peer's script.
pub fn script(python: &Path, name: &str) -> Command {
    let mut command = Command::new(python);
    command.arg(path_of(name));
    // Where these are set, they hold numpy to slow kernels.
    command
        .env_remove("OPENBLAS_CORETYPE")
        .env_remove("OPENBLAS_L2_SIZE")
        .env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// The Python of the benchmarks' own environment, in which these packages are installed.
pub fn python_with(folder: &Path, packages: &[&str]) -> Result<PathBuf> {
    let (environment, python) = (folder.join("venv"), folder.join("venv/bin/python"));
    output_of(Command::new("python3").args(["-m", "venv"]).arg(environment))?;
    output_of(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).args(packages)).map(|_| python)
}
