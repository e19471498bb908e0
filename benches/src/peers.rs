//! Other readers, timed by their own scripts.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::corpus::Corpus;
use crate::timing::{Contender, output_of, timing_of};

const PACKAGES: [&str; 11] = [
    "numpy",
    "torch",
    "torchaudio",
    "soundfile",
    "soxr",
    "lhotse",
    "kaldi_native_io",
    "onnx",
    "onnxruntime",
    "urllib3",
    "webdataset",
];

pub struct Peers {
    scripts: PathBuf,
    python: PathBuf,
    cntk_python: PathBuf,
}

impl Peers {
    pub fn install(scripts: &Path, folder: &Path, with_cntk: bool) -> Result<Self> {
        eprintln!("installing the peers in {}", folder.display());
        let (scripts, python) = (std::path::absolute(scripts)?, python_with(folder, &PACKAGES)?);
        if with_cntk {
            output_of(Command::new("bash").arg(scripts.join("setup_cntk.sh")).arg(folder.join("cntk")))?;
        }
        Ok(Self { scripts, python, cntk_python: folder.join("cntk/cntk-python") })
    }

    pub fn write_audio_corpus(&self, folder: &Path) -> Result<()> {
        output_of(Command::new(&self.python).arg(self.scripts.join("make_audio_corpus.py")).arg(folder))
            .map(drop)
    }

    pub fn audio<'a>(&'a self, corpus: &'a Path, workload: &'a str, peer: &'a str) -> Contender<'a> {
        let script = self.scripts.join("bench_audio.py");
        Contender::slow(move || {
            timing_of(python(&self.python).arg(&script).arg(corpus).args([workload, peer]))
        })
    }

    pub fn numpy<'a>(&'a self, corpus: &'a Corpus, workload: &'a str) -> Contender<'a> {
        script(&self.python, self.scripts.join("bench_numpy.py"), corpus, workload)
    }

    pub fn cntk<'a>(&'a self, corpus: &'a Corpus, workload: &'a str) -> Contender<'a> {
        script(&self.cntk_python, self.scripts.join("bench_cntk.py"), corpus, workload)
    }

    pub fn lhotse<'a>(&'a self, corpus: &'a Corpus) -> Contender<'a> {
        script(&self.python, self.scripts.join("bench_lhotse.py"), corpus, "2")
    }

    pub fn lhotse_manifest<'a>(&'a self, manifest: &'a Path) -> Contender<'a> {
        let script = own_script("bench_lhotse_manifest.py");
        Contender::slow(move || timing_of(python(&self.python).arg(&script).arg(manifest)))
    }

    pub fn lhotse_composed<'a>(&'a self, folder: &'a Path, workload: &'a str) -> Contender<'a> {
        let script = own_script("bench_lhotse_composed.py");
        Contender::slow(move || timing_of(python(&self.python).arg(&script).arg(folder).arg(workload)))
    }

    pub fn torch_crops<'a>(&'a self, folder: &'a Path, workload: &'a str, sweeps: u32) -> Contender<'a> {
        let script = own_script("bench_torch_crops.py");
        Contender::slow(move || {
            timing_of(python(&self.python).arg(&script).arg(folder).arg(workload).arg(sweeps.to_string()))
        })
    }

    pub fn webdataset<'a>(&'a self, shards: &'a Path) -> Contender<'a> {
        let script = own_script("bench_webdataset.py");
        Contender::slow(move || timing_of(python(&self.python).arg(&script).arg(shards)))
    }

    pub fn kaldi_native_io<'a>(&'a self, corpus: &'a Corpus, archive: &'a str) -> Contender<'a> {
        script(&self.python, own_script("bench_kaldi_native_io.py"), corpus, archive)
    }

    pub fn cntk_rows<'a>(&'a self, arguments: &'a [&'a str]) -> Contender<'a> {
        let script = own_script("bench_cntk_rows.py");
        Contender::slow(move || timing_of(Command::new(&self.cntk_python).arg(&script).args(arguments)))
    }

    pub fn cntk_ctf<'a>(&'a self, corpus: &'a Corpus, file: &'a str) -> Contender<'a> {
        script(&self.cntk_python, own_script("bench_cntk_ctf.py"), corpus, file)
    }

    /// The script that times models, on one thread and with the AVX2 kernels that MKL denies to AMD.
    pub fn cntk_eval(&self) -> Command {
        let mut command = Command::new(&self.cntk_python);
        command.envs([("MKL_DEBUG_CPU_TYPE", "5"), ("MKL_NUM_THREADS", "1"), ("OMP_NUM_THREADS", "1")]);
        command.arg(own_script("bench_eval.py"));
        command
    }

    /// The script that times our library. It finds the same ONNX Runtime as the next.
    pub fn library_eval(&self) -> Command {
        let mut command = python(&self.python);
        command.env("PATH", self.python.with_file_name(""));
        command.env_remove("ORT_DYLIB_PATH").arg(own_script("bench_eval.py"));
        command
    }

    pub fn onnx_runtime_eval(&self) -> Command {
        let mut command = python(&self.python);
        command.arg(own_script("bench_onnxruntime.py"));
        command
    }
}

fn own_script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(name)
}

fn script<'a>(program: &'a Path, script: PathBuf, corpus: &'a Corpus, argument: &'a str) -> Contender<'a> {
    Contender::slow(move || timing_of(python(program).arg(&script).arg(&corpus.folder).arg(argument)))
}

fn python(program: &Path) -> Command {
    let mut command = Command::new(program);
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
