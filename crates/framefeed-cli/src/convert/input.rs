//! Tells what the input is, and opens it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use framefeed::{
    Alignment, Config, Deserializer, Error, ErrorKind, FileKind, Format, Opened, Probe, Result, Storage,
    StreamConfig,
};
use framefeed_htk::{HtkDeserializer, ParameterKind};
use framefeed_io::files;

use super::command::{Convert, name};
use crate::named_files::io;

const STREAM: &str = "input";
const BY_EXTRACT: &str = "`framefeed extract` writes the labels or the features of a config";

pub(super) struct ConvertedStream {
    pub(super) deserializer: Arc<dyn Deserializer>,
    /// The period and the kind of HTK features.
    pub(super) htk: Option<(u32, ParameterKind)>,
}

/// The format of the first input.
pub(super) fn format_of(command: &Convert) -> Result<Format> {
    let first = &command.input[0];
    let prefix = first.to_str().and_then(|text| text.split_once(':')).map_or("", |(prefix, _)| prefix);
    let format = match prefix.split(',').any(|word| word == "ark" || word == "scp") {
        true => Format::Kaldi,
        false => format_at(&io().find(Path::new(""), std::slice::from_ref(first))?[0].path, command)?,
    };
    Ok(if format == Format::Kaldi && holds_alignments(command) { Format::KaldiAlignment } else { format })
}

/// What no format recognises goes to the reader that its name suggests, which says what is wrong.
fn format_at(path: &Path, command: &Convert) -> Result<Format> {
    if path.is_dir() {
        let all = io().walk(path, &mut Vec::new()).unwrap_or_default();
        return Ok(Format::of_files(&all, &[Format::Mlf, Format::Npy]).unwrap_or(Format::Mlf));
    }
    let probe = Probe::new(io().stamp(path)).map_err(|error| match path.exists() {
        true => error.note("for a pipe, give --from"),
        false => error,
    })?;
    let by_name = Format::of_files(&[path.into()], &[Format::Mlf, Format::Kaldi]).unwrap_or(Format::Htk);
    let refusal =
        |message: String, advice| Error::new(ErrorKind::WrongKind, message).note(advice).in_file(path);
    match probe.recognize() {
        Some((Format::Audio, kind)) => {
            // A script tells only names, and features may have kept those of their audio.
            let opens =
                |&format: &Format| kind == FileKind::Script && open(format, command, &[path.into()]).is_ok();
            let found = files::recognize(probe.start()).unwrap_or("audio");
            let message = format!("expected features or labels, but this is {found}");
            let advice = "`framefeed extract` writes the features of a config";
            [Format::Htk, Format::Kaldi].into_iter().find(opens).ok_or_else(|| refusal(message, advice))
        }
        // In a list by another name, `a b.mfc` is HTK's path with a space.
        Some((Format::Kaldi, FileKind::Script)) if !files::has_extension(path, &["scp"]) => Ok(by_name),
        None | Some((Format::Htk, _) | (Format::Kaldi, FileKind::Single) | (_, FileKind::StateList)) => {
            Ok(by_name)
        }
        Some((format, _)) if name(format).is_some() => Ok(format),
        Some((format, _)) => Err(refusal(format!("convert does not read format = \"{format}\""), BY_EXTRACT)),
    }
}

impl ConvertedStream {
    pub(super) fn open(format: Format, command: &Convert) -> Result<Self> {
        let opened = open(format, command, &command.input)?;
        if format == Format::Mlf {
            check_labels(&*opened.deserializer, &command.input[0])?;
        }
        if format == Format::Npy && opened.deserializer.streams()[0].storage == Storage::Classes {
            let error = Error::new(ErrorKind::WrongKind, "the arrays have integers, expected floats");
            return Err(error.note(BY_EXTRACT).in_file(&command.input[0]));
        }
        let htk = opened.as_format::<HtkDeserializer>().map(|features| (features.period(), features.kind()));
        Ok(Self { deserializer: opened.deserializer, htk })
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
