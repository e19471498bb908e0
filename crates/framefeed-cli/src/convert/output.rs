//! Divides the utterances among archives, and gives each to its format's writer.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use framefeed::files::{self, AtomicFile};
use framefeed::kaldi::{ArkOptions, ArkWriter};
use framefeed::mlf::{BinaryMlfVersion, BinaryMlfWriter};
use framefeed::npy::NpzWriter;
use framefeed::{Dtype, Error, Result, Samples};

use super::arguments::name;
use super::htk_output::{HtkArchive, HtkFolder, HtkForm};
use super::staging::{self, Staging};
use super::wav_output::WavFolder;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum OutputFormat {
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
    pub(crate) fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("chunk" | "htk") => Ok(Self::Htk),
            Some("ark") => Ok(Self::Kaldi),
            Some("npz") => Ok(Self::Npz),
            Some("mlfbin") => Ok(Self::MlfBinary),
            _ => Err(Error::config("expected the extension .chunk, .htk, .ark, .npz or .mlfbin, or --to")
                .in_file(path)),
        }
    }

    pub(crate) fn is_folder(self) -> bool {
        matches!(self, Self::HtkFiles | Self::Wav)
    }

    pub(crate) fn has_script(self) -> bool {
        matches!(self, Self::Htk | Self::HtkFiles | Self::Kaldi)
    }
}

enum Writer {
    Htk(HtkArchive),
    HtkFiles(HtkFolder),
    /// With the script that it writes for its own archive.
    Kaldi(ArkWriter, PathBuf),
    Npz(Box<NpzWriter>),
    MlfBinary(BinaryMlfWriter),
    Wav(WavFolder),
}

impl Writer {
    fn append(&mut self, key: &[u8], samples: &Samples) -> Result<()> {
        match (self, samples) {
            (Self::Htk(writer), Samples::Dense(dense)) => writer.append(key, dense),
            (Self::HtkFiles(writer), Samples::Dense(dense)) => writer.append(key, dense),
            (Self::Kaldi(writer, _), Samples::Dense(dense)) => writer.append_matrix(key, dense),
            (Self::Wav(writer), Samples::Dense(dense)) => writer.append(key, dense),
            (Self::Npz(writer), Samples::Dense(dense)) => writer.append(key, dense),
            (Self::Kaldi(writer, _), Samples::Classes(labels)) => writer
                .append_integers(key, &labels.to_vec().into_iter().map(u32::cast_signed).collect::<Vec<_>>()),
            (Self::MlfBinary(writer), Samples::Classes(labels)) => writer.write(key, &labels.to_segments()),
            _ => unreachable!("the formats were checked against each other"),
        }
    }

    /// Returns its lines of the script.
    fn finish(self) -> Result<Vec<u8>> {
        match self {
            Self::Htk(writer) => writer.finish(),
            Self::HtkFiles(writer) => Ok(writer.finish()),
            Self::Kaldi(writer, script) => writer.finish().and_then(|()| Ok(files::read(&script)?.into())),
            Self::Npz(writer) => writer.finish().map(|()| Vec::new()),
            Self::MlfBinary(writer) => writer.finish().map(|()| Vec::new()),
            Self::Wav(_) => Ok(Vec::new()),
        }
    }
}

/// What to write, and where.
pub(crate) struct Target {
    pub(crate) path: PathBuf,
    pub(crate) format: OutputFormat,
    pub(crate) script: Option<PathBuf>,
    pub(crate) archives: usize,
    pub(crate) htk: HtkForm,
    pub(crate) kaldi: ArkOptions,
    /// Of WAV files.
    pub(crate) sample_rate: u32,
    pub(crate) force: bool,
}

pub(crate) struct Output {
    target: Target,
    /// Each archive's path, and the number of utterances that it is to hold.
    archives: Vec<(PathBuf, usize)>,
    finished: usize,
    /// The archive in progress, and the number of utterances in it.
    current: Option<(Writer, usize)>,
    script: Option<AtomicFile>,
    staging: Staging,
    warned_of_rounding: bool,
}

impl Output {
    /// `lengths` are those of all the utterances that may be appended. No file of `inputs` is replaced.
    pub(crate) fn create(target: Target, inputs: &[PathBuf], lengths: &[u32]) -> Result<Self> {
        let (output, format) = (&target.path, target.format);
        let Some(stem) = output.file_stem() else {
            return Err(Error::config("the output needs a name of its own").in_file(output));
        };
        let numbered = |number: usize| {
            let mut name = stem.to_owned();
            name.push(format!(".{}", number + 1));
            output.extension().into_iter().for_each(|extension| name.extend([".".as_ref(), extension]));
            if target.archives > 1 { output.with_file_name(name) } else { output.components().collect() }
        };
        let archives: Vec<_> = (0..).map(numbered).zip(divide(lengths, target.archives)).collect();
        let script =
            format.has_script().then(|| target.script.clone().unwrap_or(output.with_extension("scp")));

        let targets: Vec<&PathBuf> = archives.iter().map(|(path, _)| path).chain(&script).collect();
        if format.is_folder() && output.symlink_metadata().is_ok() {
            let message = format!("this exists, but --to {} makes a new folder", name(format));
            return Err(Error::config(message).in_file(output));
        }
        staging::prepare(&targets, inputs, target.force)?;
        Ok(Self {
            archives,
            finished: 0,
            current: None,
            script: script.map(AtomicFile::create).transpose()?,
            staging: Staging::beside(output)?,
            warned_of_rounding: false,
            target,
        })
    }

    pub(crate) fn append(&mut self, key: &[u8], samples: &Samples) -> Result<()> {
        if matches!(self.target.format, OutputFormat::Htk | OutputFormat::HtkFiles)
            && matches!(samples, Samples::Dense(dense) if dense.precision() == Dtype::F64)
            && !std::mem::replace(&mut self.warned_of_rounding, true)
        {
            log::warn!("HTK files hold f32, so the input's f64 values are rounded");
        }
        self.append_to_current(key, samples).map_err(|error| self.staging.with_final_name(error))
    }

    fn append_to_current(&mut self, key: &[u8], samples: &Samples) -> Result<()> {
        let (path, size) = &self.archives[self.finished];
        let (mut writer, held) =
            self.current.take().map_or_else(|| Ok::<_, Error>((self.start(path)?, 0)), Ok)?;
        writer.append(key, samples)?;
        if held + 1 < *size {
            self.current = Some((writer, held + 1));
            return Ok(());
        }
        self.close(writer)
    }

    fn close(&mut self, writer: Writer) -> Result<()> {
        self.finished += 1;
        let lines = writer.finish()?;
        self.script.as_mut().map_or(Ok(()), |script| script.append(&lines))
    }

    fn start(&self, path: &Path) -> Result<Writer> {
        let staged = self.staging.path_for(path);
        let absolute = staging::absolute(path)?;
        // `...` is the script's folder, so that an HTK corpus can be moved as a whole.
        let listed_for_htk = || -> Result<PathBuf> {
            let script = self.script.as_ref().map(|script| staging::absolute(script.path())).transpose()?;
            let below = script.as_deref().and_then(|script| absolute.strip_prefix(script.parent()?).ok());
            Ok(below.map_or(absolute.clone(), |below| Path::new("...").join(below)))
        };
        Ok(match self.target.format {
            OutputFormat::Htk => {
                Writer::Htk(HtkArchive::create(staged, &listed_for_htk()?, self.target.htk)?)
            }
            OutputFormat::HtkFiles => {
                Writer::HtkFiles(HtkFolder::new(staged, &listed_for_htk()?, self.target.htk))
            }
            OutputFormat::Kaldi => {
                let script = staged.with_added_extension("lines");
                let options = self.target.kaldi.clone();
                Writer::Kaldi(
                    ArkWriter::create(staged, &options.script(&script).listed_as(&absolute))?,
                    script,
                )
            }
            OutputFormat::Wav => Writer::Wav(WavFolder { folder: staged, rate: self.target.sample_rate }),
            OutputFormat::Npz => Writer::Npz(Box::new(NpzWriter::create(staged)?)),
            OutputFormat::MlfBinary => {
                Writer::MlfBinary(BinaryMlfWriter::create(staged, BinaryMlfVersion::default())?)
            }
        })
    }

    /// Gives every file its name, the script last, and returns the names.
    pub(crate) fn finish(mut self) -> Result<Vec<PathBuf>> {
        // Audio that could not be decoded leaves the last archives short, or without any utterance.
        if let Some((writer, _)) = self.current.take() {
            self.close(writer).map_err(|error| self.staging.with_final_name(error))?;
        }
        self.archives.truncate(self.finished);
        let mut written: Vec<PathBuf> = self.archives.into_iter().map(|(path, _)| path).collect();
        if let Some(script) = &mut self.script {
            let path = script.path().to_owned();
            let in_script = |error| Error::from(error).in_file(&path);
            std::io::Write::flush(script).map_err(in_script)?;
            // An old script must never be seen with new archives.
            if path.exists() {
                std::fs::remove_file(&path).map_err(in_script)?;
            }
        }
        written.iter().try_for_each(|path| self.staging.publish(path))?;
        if let Some(script) = self.script {
            written.push(script.path().to_owned());
            script.commit()?;
        }
        Ok(written)
    }
}

/// How many utterances each archive holds: at least one, and about equally many frames.
fn divide(lengths: &[u32], archives: usize) -> Vec<usize> {
    let mut left: u64 = lengths.iter().map(|&len| u64::from(len)).sum();
    let (mut sizes, mut rest) = (Vec::new(), lengths);
    for later in (1..archives.min(lengths.len())).rev() {
        let (share, mut frames, mut size) = (left / (later as u64 + 1), 0, 0);
        while size == 0 || (size + later < rest.len() && frames + u64::from(rest[size]) / 2 < share) {
            frames += u64::from(rest[size]);
            size += 1;
        }
        sizes.push(size);
        (left, rest) = (left - frames, &rest[size..]);
    }
    sizes.push(rest.len());
    sizes
}

#[cfg(test)]
mod tests {
    use super::divide;

    #[test]
    fn divides_by_frames_and_leaves_no_archive_empty() {
        assert_eq!(divide(&[10; 9], 3), [3, 3, 3]);
        assert_eq!(divide(&[30, 10, 10, 10], 2), [1, 3]);
        assert_eq!(divide(&[1, 1, 900], 3), [1, 1, 1]);
        assert_eq!(divide(&[5, 5], 8), [1, 1]);
    }
}
