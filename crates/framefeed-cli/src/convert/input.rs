//! Tells what the input is, and opens it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;
use framefeed::htk::{HtkDeserializer, ParameterKind};
use framefeed::{
    Alignment, Config, Deserializer, Error, ErrorKind, FileKind, Format, Opened, Probe, Result, Storage,
    StreamConfig, files,
};

use super::Convert;

const STREAM: &str = "input";
const LABELS_BY_EXTRACT: &str = "`framefeed extract` writes the labels of a config";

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
            false => Self::of_file(
                &crate::io().find(Path::new(""), std::slice::from_ref(first))?[0].path,
                command,
            )?,
        };
        Ok(if format == Self::Kaldi && holds_alignments(command) { Self::KaldiAlignment } else { format })
    }

    /// What no format recognises goes to the reader that its name suggests, which says what is wrong.
    fn of_file(path: &Path, command: &Convert) -> Result<Self> {
        if path.is_dir() {
            let all = crate::io().walk(path, &mut Vec::new()).unwrap_or_default();
            let has = |extensions: [&str; 2]| all.iter().any(|file| files::has_extension(file, &extensions));
            return Ok(if has(["npy", "npz"]) && !has(["lab", "rec"]) { Self::Npz } else { Self::Mlf });
        }
        let probe = Probe::new(crate::io().stamp(path)).map_err(|error| match path.exists() {
            true => error.note("for a pipe, give --from"),
            false => error,
        })?;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(match (probe.recognize(), extension.to_str().unwrap_or_default()) {
            // In a list by another name, `a b.mfc` is HTK's path with a space.
            (Some((Format::Kaldi, FileKind::Script)), "scp")
            | (Some((Format::Kaldi, FileKind::Archive)), _) => Self::Kaldi,
            (Some((Format::Audio, kind)), _) => {
                // A script tells only names, and features may have kept those of their audio.
                let opens = |format: &Self| {
                    kind == FileKind::Script && open(format.format(), command, &[path.into()]).is_ok()
                };
                [Self::Htk, Self::Kaldi].into_iter().find(opens).ok_or_else(|| {
                    let found = files::recognize(probe.start()).unwrap_or("audio");
                    Error::new(
                        ErrorKind::WrongKind,
                        format!("expected features or labels, but this is {found}"),
                    )
                    .note("`framefeed extract` writes the features of a config")
                    .in_file(path)
                })?
            }
            (Some((format @ (Format::TextGrid | Format::Ctm), _)), _) => {
                let error =
                    Error::new(ErrorKind::WrongKind, format!("convert does not read format = \"{format}\""));
                return Err(error.note(LABELS_BY_EXTRACT).in_file(path));
            }
            (Some((Format::Npy, _)), _) => Self::Npz,
            (Some((Format::MlfBinary, _)), _) => Self::MlfBinary,
            (Some((Format::Mlf, FileKind::Archive | FileKind::Single)), _) | (_, "mlf" | "lab" | "rec") => {
                Self::Mlf
            }
            (_, "ark" | "gz") => Self::Kaldi,
            _ => Self::Htk,
        })
    }

    pub(super) fn format(self) -> Format {
        match self {
            Self::Htk => Format::Htk,
            Self::Kaldi => Format::Kaldi,
            Self::KaldiAlignment => Format::KaldiAlignment,
            Self::Npz => Format::Npy,
            Self::Mlf => Format::Mlf,
            Self::MlfBinary => Format::MlfBinary,
        }
    }

    pub(super) fn open(self, command: &Convert) -> Result<Input> {
        let opened = open(self.format(), command, &command.input)?;
        if self == Self::Mlf {
            check_labels(&*opened.deserializer, &command.input[0])?;
        }
        if self == Self::Npz && opened.deserializer.streams()[0].storage == Storage::Classes {
            let error = Error::new(ErrorKind::WrongKind, "the arrays have integers, expected floats");
            return Err(error.note(LABELS_BY_EXTRACT).in_file(&command.input[0]));
        }
        let htk = opened.as_format::<HtkDeserializer>().map(|features| (features.period(), features.kind()));
        Ok(Input { deserializer: opened.deserializer, htk })
    }
}

fn open(format: Format, command: &Convert, paths: &[PathBuf]) -> Result<Opened> {
    // As for a broadcast stream, a Kaldi vector is one frame.
    let mut stream = StreamConfig::new(format, "")
        .path(paths.to_vec())
        .broadcast(!matches!(format, Format::Npy | Format::KaldiAlignment));
    stream.replace_prefix = command.replace_prefix.first_chunk().map(|[old, new]| (old.clone(), new.clone()));
    (stream.root, stream.renamed_keys) = (command.root.clone(), command.renamed_keys);
    (stream.states, stream.map, stream.frame_period) =
        (command.states.clone().map(Into::into), command.map.clone(), command.output.frame_period);
    stream.dim = command.dim;
    let mut config = Config::default();
    config.streams.insert(STREAM.into(), stream);
    config.open_stream(STREAM)
}

/// Alignments and features look alike from outside, so this tries the first input.
fn holds_alignments(command: &Convert) -> bool {
    // These faults show only once the ids have been read.
    let is_of_ids =
        |error: Error| matches!(error.kind(), ErrorKind::Ambiguous | ErrorKind::Dimension | ErrorKind::Range);
    command.map.is_some()
        || open(Format::KaldiAlignment, command, &command.input[..1]).map_or_else(is_of_ids, |_| true)
}

fn check_labels(labels: &dyn Deserializer, path: &Path) -> Result<()> {
    if labels.streams()[0].alignment == Alignment::Free {
        let message = "the labels have no times, but the output has one label a frame";
        return Err(Error::new(ErrorKind::WrongKind, message).in_file(path));
    }
    let first = labels.index().filter(|index| !index.is_empty()).map(|index| index.key(0));
    if first.is_some_and(|key| labels.find(&[b"any folder/", key].concat()).is_some()) {
        log::warn!("patterns lose their `*/`: if the features' keys have folders, set key = \"basename\"");
    }
    Ok(())
}
