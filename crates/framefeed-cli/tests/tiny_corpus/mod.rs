//! A corpus that a test writes utterance by utterance, and the command run in its folder.

use std::io::Write;
use std::process::Command;

use framefeed_htk::HtkWriter;
use tempfile::TempDir;

const CONFIG: &str = r#"
streams.features = { format = "htk", path = "train.scp" }
streams.labels = { format = "mlf", path = "train.mlf", states = "states.list" }
"#;

pub struct TinyCorpus(pub TempDir);

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl TinyCorpus {
    /// No utterances yet, and the states `sil`, `ah` and `zh`.
    pub fn new() -> Self {
        let corpus = Self(tempfile::tempdir().unwrap());
        corpus.append("train.toml", CONFIG);
        corpus.append("states.list", "sil\nah\nzh\n");
        corpus.append("train.mlf", "#!MLF!#\n");
        corpus
    }

    pub fn append(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        file.write_all(text.as_ref()).unwrap();
    }

    /// Adds frames of two values, 5 ms apart, and unless there are none, labels with their frames.
    pub fn add(&self, key: &str, values: &[f32], labels: &[(&str, usize)]) {
        let name = format!("{}.fbank", key.replace('/', "-"));
        let mut file =
            HtkWriter::create(self.0.path().join(&name), 2, 50_000, "FBANK_K".parse().unwrap()).unwrap();
        file.append(values).unwrap();
        file.finish().unwrap();
        self.append("train.scp", format!("{key}.fbank={name}\n"));

        let (mut lines, mut start) = (String::new(), 0);
        for (name, frames) in labels {
            lines += &format!("{start} {} {name}\n", start + frames * 50_000);
            start += frames * 50_000;
        }
        if !labels.is_empty() {
            self.append("train.mlf", format!("\"{key}.lab\"\n{lines}.\n"));
        }
    }

    /// Runs the command with arguments that spaces separate.
    pub fn run(&self, arguments: &str) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_framefeed"));
        let output = command.current_dir(self.0.path()).args(arguments.split(' ')).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into());
        Run { status: output.status.code().expect("an exit status"), stdout, stderr }
    }
}

impl Run {
    /// Asserts the exit status, and that the output or the messages have each of `parts`.
    #[track_caller]
    pub fn assert(self, status: i32, parts: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{all}");
        parts.iter().for_each(|part| assert!(all.contains(part), "no {part:?} in:\n{all}"));
        self
    }
}
