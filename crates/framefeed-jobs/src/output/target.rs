//! What is to be written, and where.

use std::path::{Path, PathBuf};

use framefeed::{Error, Result};
use framefeed_htk::ParameterKind;

use crate::work::lasting;

/// What an [`Output`](crate::Output) writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum OutputFormat {
    /// HTK archives and their script
    Htk,
    /// A folder with one HTK file for each utterance, and its script
    HtkFiles,
    /// Kaldi archives and their script
    Kaldi,
    /// NumPy's archive, with one array for each utterance
    Npz,
    /// CNTK's binary MLF
    MlfBinary,
    /// A folder with one WAV file for each utterance; only for `extract`
    Wav,
}

impl OutputFormat {
    /// The format that the extension of `path` stands for.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("chunk" | "htk") => Ok(Self::Htk),
            Some("ark") => Ok(Self::Kaldi),
            Some("npz") => Ok(Self::Npz),
            Some("mlfbin") => Ok(Self::MlfBinary),
            _ => Err(Error::config("expected the extension .chunk, .htk, .ark, .npz or .mlfbin, or --to")
                .in_file(path)),
        }
    }

    /// The value of `--to` that asks for it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Htk => "htk",
            Self::HtkFiles => "htk-files",
            Self::Kaldi => "kaldi",
            Self::Npz => "npz",
            Self::MlfBinary => "mlf-binary",
            Self::Wav => "wav",
        }
    }

    pub(crate) fn is_folder(self) -> bool {
        matches!(self, Self::HtkFiles | Self::Wav)
    }

    /// Whether a script lists what it writes.
    pub fn has_script(self) -> bool {
        matches!(self, Self::Htk | Self::HtkFiles | Self::Kaldi)
    }
}

/// The files that are wanted. Each field stands for an option of the command.
#[derive(Clone, Debug)]
pub struct OutputTarget {
    /// The archive, or the new folder.
    pub path: PathBuf,
    /// Its format.
    pub format: OutputFormat,
    /// The script. Default: `path` with the extension `scp`.
    pub script: Option<PathBuf>,
    /// The number of archives to divide the output into.
    pub archives: usize,
    /// The period of HTK files. Default: the stream's.
    pub frame_period: Option<u32>,
    /// The kind of HTK files. Default: the stream's.
    pub kind: Option<ParameterKind>,
    /// Whether Kaldi's archives are text.
    pub text: bool,
    /// Whether Kaldi's matrices are compressed.
    pub compress: bool,
    /// Whether files that exist are replaced, unless they are inputs.
    pub force: bool,
}

/// What is to be written, as far as it decides which options apply.
pub struct InputOptions<'a> {
    /// What a message calls it.
    pub name: &'a str,
    /// Whether it is class ids.
    pub holds_labels: bool,
    /// Whether it has a use of its own for the frame period.
    pub takes_period: bool,
    /// Each of its own options, whether it is given, and whether it applies.
    pub options: &'a [(&'a str, bool, bool)],
}

impl OutputTarget {
    /// One archive with the default options.
    pub fn new(path: PathBuf, format: OutputFormat) -> Self {
        let (script, frame_period, kind) = (None, None, None);
        Self {
            path,
            format,
            script,
            archives: 1,
            frame_period,
            kind,
            text: false,
            compress: false,
            force: false,
        }
    }

    /// All of it that decides what is written, but for the output's own name.
    pub fn options(&self) -> String {
        let script = self.script.as_deref().and_then(|own| lasting(own).ok());
        format!("{:?}", Self { path: PathBuf::new(), script, force: false, ..self.clone() })
    }

    /// Whether the files of several parts can become those that one run writes.
    pub(crate) fn can_be_joined(&self) -> bool {
        self.format.is_folder() || (self.format == OutputFormat::Kaldi && self.archives == 1)
    }

    pub(crate) fn script_path(&self) -> Option<PathBuf> {
        self.format.has_script().then(|| self.script.clone().unwrap_or(self.path.with_extension("scp")))
    }

    /// Each option that only some outputs take, and whether it is given.
    pub fn given(&self) -> [(&'static str, bool); 6] {
        [
            ("--frame-period", self.frame_period.is_some()),
            ("--kind", self.kind.is_some()),
            ("--text", self.text),
            ("--compress", self.compress),
            ("--script", self.script.is_some()),
            ("--archives", self.archives > 1),
        ]
    }

    /// Refuses an option that would be ignored, and an output that cannot hold the input.
    pub fn check(&self, input: &InputOptions<'_>) -> Result<()> {
        let to = self.format;
        let (to_htk, to_kaldi) =
            (matches!(to, OutputFormat::Htk | OutputFormat::HtkFiles), to == OutputFormat::Kaldi);
        let applies = |option: &str| match option {
            "--frame-period" => to_htk || input.takes_period,
            "--kind" => to_htk,
            "--text" => to_kaldi,
            "--compress" => to_kaldi && !input.holds_labels,
            "--script" => to.has_script(),
            _ => !to.is_folder(),
        };
        let own = self.given().map(|(option, is_given)| (option, is_given, applies(option)));
        if let Some((option, ..)) =
            input.options.iter().chain(&own).find(|(_, given, applies)| *given && !applies)
        {
            return Err(Error::config(format!(
                "{option} does not apply from {} to {}",
                input.name,
                to.name()
            )));
        }
        if !to_kaldi && input.holds_labels != (to == OutputFormat::MlfBinary) {
            let choices =
                if input.holds_labels { "mlf-binary or kaldi" } else { "htk, htk-files, kaldi or npz" };
            return Err(Error::config(format!("{} converts to {choices}, not to {}", input.name, to.name())));
        }
        Ok(())
    }
}
