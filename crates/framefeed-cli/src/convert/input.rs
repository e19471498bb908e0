//! Tells what the input is, and opens it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;
use framefeed::bstr::ByteSlice;
use framefeed::files::{self, Lines, StampedFile};
use framefeed::htk::{self, HtkDeserializer, HtkOptions, ParameterKind};
use framefeed::kaldi::{
    self, AlignmentDeserializer, AlignmentOptions, KaldiDeserializer, KaldiOptions, Vectors,
};
use framefeed::mlf::{BinaryMlfDeserializer, BinaryMlfOptions, MlfDeserializer, MlfOptions};
use framefeed::{Alignment, Deserializer, Error, ErrorKind, Result};

use super::Convert;
use crate::npz::NpzDeserializer;

const STREAM: &str = "input";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum InputFormat {
    Htk,
    Kaldi,
    KaldiAlignment,
    Npz,
    Mlf,
    MlfBinary,
}

pub(super) struct Input {
    pub(super) deserializer: Arc<dyn Deserializer>,
    /// The period and the kind of HTK features.
    pub(super) htk: Option<(u32, ParameterKind)>,
}

impl InputFormat {
    pub(super) fn holds_labels(self) -> bool {
        matches!(self, Self::KaldiAlignment | Self::Mlf | Self::MlfBinary)
    }

    /// The format of the first input.
    pub(super) fn of(command: &Convert) -> Result<Self> {
        let first = &command.input[0];
        let prefix = first.to_str().and_then(|text| text.split_once(':')).map_or("", |(prefix, _)| prefix);
        let format = match prefix.split(',').any(|word| word == "ark" || word == "scp") {
            true => Self::Kaldi,
            false => Self::of_file(&files::find(Path::new(""), std::slice::from_ref(first))?[0].path)?,
        };
        Ok(if format == Self::Kaldi && holds_alignments(command) { Self::KaldiAlignment } else { format })
    }

    fn of_file(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::Mlf);
        }
        let mut start = Vec::new();
        let file = StampedFile::new(path).open().map_err(|error| match path.exists() {
            true => error.note("for a pipe, give --from"),
            false => error,
        })?;
        file.take(4096).read_to_end(&mut start).map_err(|error| Error::from(error).in_file(path))?;
        let line = Lines::new(&start).next().map_or(&[][..], |line| line.text);
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(match extension.to_str().unwrap_or_default() {
            // The first key of a script or an archive may look like any other format's start.
            "scp" if is_kaldi_line(line) => Self::Kaldi,
            "scp" => Self::Htk,
            "ark" if starts_as_an_archive(path) => Self::Kaldi,
            _ if start.starts_with(b"PK") && matches!(start.get(2), Some(3 | 5)) => Self::Npz,
            _ if start.starts_with(b"MLF") && start.get(4) == Some(&0) => Self::MlfBinary,
            _ if line.starts_with(b"#!MLF!#") => Self::Mlf,
            "mlf" | "lab" | "rec" => Self::Mlf,
            "npz" => Self::Npz,
            "ark" | "gz" => Self::Kaldi,
            _ if starts_as_an_archive(path) => Self::Kaldi,
            _ => Self::Htk,
        })
    }

    pub(super) fn open(self, command: &Convert) -> Result<Input> {
        let (input, mut htk) = (&command.input, None);
        let deserializer: Arc<dyn Deserializer> = match self {
            Self::Htk => {
                let mut options = HtkOptions::default().paths(input.clone());
                (options.root, options.replace_prefix) = path_rules(command);
                let features = HtkDeserializer::open(STREAM, &options)?;
                htk = Some((features.period(), features.kind()));
                Arc::new(features)
            }
            Self::Kaldi => {
                let mut options = KaldiOptions::default().paths(input.clone()).vectors(Vectors::OneSample);
                options.renamed_keys = command.renamed_keys;
                (options.root, options.replace_prefix) = path_rules(command);
                Arc::new(KaldiDeserializer::open(STREAM, &options)?)
            }
            Self::KaldiAlignment => {
                Arc::new(AlignmentDeserializer::open(STREAM, &alignment_options(command, input))?)
            }
            Self::Npz => {
                let paths = files::find(Path::new(""), input)?.into_iter().map(|found| found.path);
                Arc::new(NpzDeserializer::open(STREAM, paths.collect())?)
            }
            Self::Mlf => Arc::new(open_mlf(command)?),
            Self::MlfBinary => Arc::new(BinaryMlfDeserializer::open(
                STREAM,
                &BinaryMlfOptions::default().paths(input.clone()),
            )?),
        };
        Ok(Input { deserializer, htk })
    }
}

fn path_rules(command: &Convert) -> (PathBuf, Option<(String, String)>) {
    let prefixes = command.replace_prefix.first_chunk().map(|[old, new]| (old.clone(), new.clone()));
    (command.root.clone().unwrap_or_default(), prefixes)
}

fn alignment_options(command: &Convert, paths: &[PathBuf]) -> AlignmentOptions {
    let mut options = AlignmentOptions::default().paths(paths.to_vec());
    (options.root, options.replace_prefix) = path_rules(command);
    (options.map, options.renamed_keys) = (command.map.clone(), command.renamed_keys);
    options
}

/// Alignments and features look alike from outside, so this tries the first input.
fn holds_alignments(command: &Convert) -> bool {
    let options = alignment_options(command, &command.input[..1]);
    command.map.is_some() || AlignmentDeserializer::open(STREAM, &options).is_ok()
}

fn starts_as_an_archive(path: &Path) -> bool {
    let first = kaldi::Archive::open(path).ok().and_then(|mut archive| archive.next()?.ok());
    first.is_some_and(|(_, object)| !object.header().is_empty())
}

/// Kaldi's lines are `key place`. HTK's are one word, unless they have `=`, quotes or a spaced path.
fn is_kaldi_line(line: &[u8]) -> bool {
    match kaldi::ScriptLine::parse(line) {
        Ok(parsed) if parsed.offset.is_some() => true,
        Ok(_) if htk::is_hcopy_line(line) => false,
        Ok(_) => line.find_byteset(b"=\"'[").is_none() && !line.to_path_lossy().exists(),
        Err(error) => matches!(error.kind(), ErrorKind::Config | ErrorKind::WrongKind),
    }
}

fn open_mlf(command: &Convert) -> Result<MlfDeserializer> {
    let mut options = MlfOptions::new("").paths(command.input.clone());
    (options.root, options.replace_prefix) = path_rules(command);
    options.states = command.states.clone();
    options.frame_period = command.frame_period.unwrap_or(options.frame_period);
    let labels = MlfDeserializer::open(STREAM, &options)?;
    if labels.streams()[0].alignment == Alignment::Free {
        let message = "the labels have no times, but the output has one label a frame";
        return Err(Error::new(ErrorKind::WrongKind, message).in_file(&command.input[0]));
    }
    let first = labels.index().filter(|index| !index.is_empty()).map(|index| index.key(0));
    if first.is_some_and(|key| labels.find(&[b"any folder/", key].concat()).is_some()) {
        log::warn!("patterns lose their `*/`: if the features' keys have folders, set key = \"basename\"");
    }
    Ok(labels)
}
