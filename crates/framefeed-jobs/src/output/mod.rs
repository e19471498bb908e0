//! Divides the utterances among archives, and gives each to its format's writer.

mod file_names;
mod htk;
mod join;
mod names;
mod publish;
mod target;
mod wav;

use std::io::Write;
use std::path::{Path, PathBuf};

use framefeed::{Config, Dtype, Error, Io, Result, Samples};
use framefeed_htk::ParameterKind;
use framefeed_io::files::AtomicFile;
use framefeed_kaldi::{ArkOptions, ArkWriter};
use framefeed_mlf::{BinaryMlfVersion, BinaryMlfWriter};
use framefeed_npy::NpzWriter;

use self::htk::{HtkArchive, HtkFolder, HtkForm};
pub(crate) use self::publish::{StagedArchives, publish};
pub use self::target::{InputOptions, OutputFormat, OutputTarget};
use self::wav::WavFolder;
use crate::product::{JobResult, Product};
use crate::staging::Staging;
use crate::targets;
use crate::work::{Staged, Work};

/// The name of a part's lines of the script, in its hidden folder.
const LINES: &str = ".part-lines";

/// What the stream that is written tells of itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputForm {
    /// The values in a sample.
    pub dim: usize,
    /// The time between samples, in units of 100 ns.
    pub period: Option<u32>,
    /// The kind of HTK features.
    pub kind: Option<ParameterKind>,
    /// The rate of a waveform.
    pub sample_rate: u32,
}

enum ArchiveWriter {
    Htk(HtkArchive),
    HtkFiles(HtkFolder),
    /// Kaldi's writer, and the script that it writes for its own archive.
    Kaldi(ArkWriter, PathBuf),
    Npz(Box<NpzWriter>),
    MlfBinary(BinaryMlfWriter),
    Wav(WavFolder),
}

impl ArchiveWriter {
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
            Self::Kaldi(writer, script) => {
                writer.finish().and_then(|()| Ok(Io::default().read(&script)?.into()))
            }
            Self::Npz(writer) => writer.finish().map(|()| Vec::new()),
            Self::MlfBinary(writer) => writer.finish().map(|()| Vec::new()),
            Self::Wav(_) => Ok(Vec::new()),
        }
    }
}

/// Writes utterances under hidden names.
pub struct Output {
    target: OutputTarget,
    form: OutputForm,
    /// Each archive's path, and the number of utterances that it is to hold.
    archives: Vec<(PathBuf, usize)>,
    finished: usize,
    /// The archive in progress, and the number of utterances in it.
    current: Option<(ArchiveWriter, usize)>,
    /// The hidden file with the lines of the finished archives, if the format has a script.
    lines: Option<AtomicFile>,
    staging: Staging,
    warned_of_rounding: bool,
}

impl Output {
    /// `lengths` are those of all the utterances that may be appended. No file of `inputs` is replaced.
    pub fn create(
        target: OutputTarget,
        form: OutputForm,
        inputs: impl IntoIterator<Item = PathBuf>,
        lengths: &[u32],
    ) -> Result<Self> {
        [&target.path].into_iter().chain(&target.script).try_for_each(|own| targets::refuse_stores(own))?;
        Self::of_work(target, form, inputs, lengths, &Work::whole(Config::default(), &()))
    }

    /// As [`create`](Self::create), for one run of a job. The archives of a part are numbered after those of the parts before it.
    pub fn of_work(
        target: OutputTarget,
        form: OutputForm,
        inputs: impl IntoIterator<Item = PathBuf>,
        lengths: &[u32],
        work: &Work<'_>,
    ) -> Result<Self> {
        let (sizes, first) = (divide(lengths, target.archives), work.part.number() * target.archives);
        let paths = (first..first + sizes.len())
            .map(|number| target.archive(number, work))
            .collect::<Result<Vec<_>>>()?;
        target.claim(paths.clone(), inputs.into_iter(), work)?;
        target.refuse_leftovers(lengths.len(), work)?;
        let (archives, script) = (paths.into_iter().zip(sizes).collect(), target.script_path());
        let staging = work.overseer.staging(&target.path)?;
        Ok(Self {
            form,
            archives,
            finished: 0,
            current: None,
            lines: script.map(|_| AtomicFile::create(staging.path_for(LINES.as_ref()))).transpose()?,
            staging,
            warned_of_rounding: false,
            target,
        })
    }

    /// Adds an utterance.
    pub fn append(&mut self, key: &[u8], samples: &Samples) -> Result<()> {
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

    fn close(&mut self, writer: ArchiveWriter) -> Result<()> {
        self.finished += 1;
        let lines = writer.finish()?;
        self.lines.as_mut().map_or(Ok(()), |all| Ok(all.write_all(&lines)?))
    }

    fn start(&self, path: &Path) -> Result<ArchiveWriter> {
        let staged = self.staging.path_for(path);
        let absolute = targets::absolute(path)?;
        // `...` is the script's folder, so that an HTK corpus can be moved as a whole.
        let listed_for_htk = || -> Result<PathBuf> {
            let script = self.target.script_path().map(|script| targets::absolute(&script)).transpose()?;
            let below = script.as_deref().and_then(|script| absolute.strip_prefix(script.parent()?).ok());
            Ok(below.map_or(absolute.clone(), |below| Path::new("...").join(below)))
        };
        let Self { target, form, .. } = self;
        let htk = HtkForm::new(form.dim, target.frame_period.or(form.period), target.kind.or(form.kind));
        Ok(match target.format {
            OutputFormat::Htk => ArchiveWriter::Htk(HtkArchive::create(staged, &listed_for_htk()?, htk)?),
            OutputFormat::HtkFiles => {
                ArchiveWriter::HtkFiles(HtkFolder::new(staged, &listed_for_htk()?, htk))
            }
            OutputFormat::Kaldi => {
                let script = staged.with_added_extension("lines");
                let options = ArkOptions::default().text(target.text).compress(target.compress);
                ArchiveWriter::Kaldi(
                    ArkWriter::create(staged, &options.script(&script).listed_as(&absolute))?,
                    script,
                )
            }
            OutputFormat::Wav => ArchiveWriter::Wav(WavFolder { folder: staged, rate: form.sample_rate }),
            OutputFormat::Npz => ArchiveWriter::Npz(Box::new(NpzWriter::create(staged)?)),
            OutputFormat::MlfBinary => {
                ArchiveWriter::MlfBinary(BinaryMlfWriter::create(staged, BinaryMlfVersion::default())?)
            }
        })
    }

    /// Completes the archives, which stay hidden.
    pub fn stage(mut self, work: &Work<'_>) -> Result<Staged> {
        // Audio that could not be decoded leaves the last archives short, or without any utterance.
        if let Some((writer, _)) = self.current.take() {
            self.close(writer).map_err(|error| self.staging.with_final_name(error))?;
        }
        self.lines.map_or(Ok(()), AtomicFile::commit)?;
        let lasting = |path: &Path| work.lasting_path(path);
        let size = || match self.finished {
            0 => Ok(0),
            _ => self.staging.path_for(&self.archives[0].0).metadata().map(|file| file.len()),
        };
        let staged = StagedArchives {
            archives: self.archives[..self.finished]
                .iter()
                .map(|(path, _)| lasting(path))
                .collect::<Result<_>>()?,
            script: self.target.script_path().as_deref().map(lasting).transpose()?,
            is_folder: self.target.format.is_folder(),
            force: self.target.force,
            joined_bytes: (work.is_unseen && !self.target.format.is_folder()).then(size).transpose()?,
        };
        Ok(Staged::new(Some(self.staging), Product::Archives(staged)))
    }

    /// Gives every file its name, and returns the names.
    pub fn finish(self) -> Result<Vec<PathBuf>> {
        let work = Work::whole(Config::default(), &());
        match self.stage(&work)?.publish(work.io())? {
            (JobResult::Files(paths), _) => Ok(paths),
            _ => unreachable!("archives are files"),
        }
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
