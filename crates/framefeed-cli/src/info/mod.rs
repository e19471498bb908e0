//! `framefeed info`: one module for each family of formats.

mod audio;
mod cntk;
mod htk;
mod intervals;
mod kaldi;
mod labels;
mod numpy;
mod saved;
mod show;

use std::path::{Path, PathBuf};

use clap::Args;
use framefeed::{Error, ErrorKind, FileKind, Format, Probe};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::quoted;
use framefeed_io::files;
use framefeed_text::TimedFormat;

use self::show::unsupported;
use crate::named_files::io;
use crate::output::{Failure, Outcome};

const GZIP: &[u8] = b"\x1F\x8B\x08";

/// Tell what a file is, with its header, counts and first rows
///
/// It knows audio and wav.scp; HTK features, scripts, state lists and label files; text and binary MLFs;
/// TextGrids, CTM, RTTM, UEM, STM and subtitles; Kaldi archives, gzipped or not, scripts and single objects; CTF and CBF; npy and npz; and
/// the states and statistics that framefeed saves. It reads only the file itself, and not those that a script names.
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed info feats.ark --rows 2")]
pub(crate) struct Info {
    /// The file
    file: PathBuf,
    /// How many rows to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    rows: usize,
}

impl Info {
    pub(crate) fn run(self) -> Outcome {
        self.describe().map_err(|failure| match failure {
            Failure::Error(error) => error.in_file(&self.file).into(),
            other => other,
        })
    }

    fn describe(&self) -> Outcome {
        let Self { file: path, rows } = self;
        // Some formats open the file again, which a pipe does not allow.
        if files::remote::url(path).is_none() && !path.metadata().map_err(Error::from)?.is_file() {
            let error = Error::new(ErrorKind::Io, "expected a regular file, not a folder or a pipe");
            return Err(error.note("`framefeed check` takes the folder of a corpus").into());
        }
        let probe = Probe::new(io().stamp(path))?;
        let found = probe.recognize();
        if let Some((_, FileKind::Shard)) = found {
            return Err(unsupported("a shard").note("`framefeed check` and `framefeed init` take it").into());
        }
        let (bytes, text) = (io().read(path)?, || io().read_text(path));
        let is_config = files::has_extension(path, &["toml"]);
        match (probe.text(), probe.line()) {
            (Some(_), None) => return Err(Error::new(ErrorKind::Empty, "the file is empty").into()),
            (Some(_), _) if is_config => {
                return Err(unsupported("a TOML file").note("`framefeed check` takes a config").into());
            }
            (Some(_), _) if framefeed_manifest::recognize::is_named_as_input_cfg(path) => {
                return Err(unsupported("a YAML file")
                    .note("`framefeed check` takes NeMo's input_cfg")
                    .into());
            }
            _ => {}
        }
        let is_json = probe.line().is_some_and(|line| line.starts_with(b"{"))
            || [".json.gz", ".jsonl.gz"].iter().any(|end| path.to_string_lossy().ends_with(end));
        let manifest = || if probe.start().contains_str("\"framefeed-") { None } else { as_corpus(path) };
        let timed = probe
            .text()
            .and_then(|text| TimedFormat::of_text(text).or_else(|| Some(TimedFormat::of_name(path)?.0)));
        let timed = timed.filter(|own| ![TimedFormat::TextGrid, TimedFormat::Ctm].contains(own));
        match found {
            _ if let Some(format) = timed => intervals::timed(format, &text()?, *rows),
            Some((Format::Htk, FileKind::Single)) => htk::features(bytes, *rows),
            _ if is_json && let Some(error) = manifest() => Err(error.into()),
            _ if is_json => saved::any(&text()?, *rows),
            Some((Format::Htk, FileKind::ConversionScript)) => htk::hcopy_script(&text()?, *rows),
            Some((Format::Htk, _)) => htk::script(&text()?, *rows),
            Some((Format::Audio, FileKind::Script)) => audio::script(&text()?, *rows),
            Some((Format::Audio, _)) => audio::recording(&bytes, *rows),
            Some((Format::Npy, kind)) => numpy::arrays(path, kind, *rows),
            Some((Format::TextGrid, _)) => intervals::tiers(&text()?, *rows),
            Some((Format::Ctm, _)) => intervals::ctm(&text()?, *rows),
            Some((Format::Mlf, FileKind::Single)) => labels::single(&text()?, *rows),
            Some((Format::Mlf, FileKind::StateList)) => labels::states(path, &text()?, *rows),
            Some((Format::Mlf, _)) => labels::mlf(&text()?, *rows),
            Some((Format::MlfBinary, _)) => labels::binary(&bytes, *rows),
            Some((Format::Kaldi, FileKind::Single)) => kaldi::object(path, *rows),
            Some((Format::Kaldi, FileKind::Script)) => kaldi::script(&text()?, *rows),
            Some((Format::Kaldi, _)) if labels::is_table(path, &probe) => {
                labels::states(path, &text()?, *rows)
            }
            Some((Format::Kaldi, _)) => kaldi::archive(path, bytes.starts_with(GZIP), *rows),
            Some((Format::Ctf, _)) => cntk::text(&text()?, *rows),
            Some((Format::Cbf, _)) => cntk::binary(path, &bytes, *rows),
            _ => Err(as_corpus(path).unwrap_or_else(|| unknown(&probe, bytes.len() as u64)).into()),
        }
    }
}

/// The error that leads to the right command, if this is the file of a corpus.
fn as_corpus(path: &Path) -> Option<Error> {
    let (format, _) = Format::of_corpus(&io(), path).ok()??;
    let message = format!("expected the file of one stream, but this is a corpus of format = \"{format}\"");
    Some(Error::new(ErrorKind::WrongKind, message).note("`framefeed check` and `framefeed init` take it"))
}

fn unknown(probe: &Probe, size: u64) -> Error {
    match (probe.line(), files::recognize(probe.start())) {
        (Some(line), _) => unsupported(&format!("text that starts with {}", quoted(line))),
        (None, Some(known)) => unsupported(known),
        (None, None) => {
            let as_htk = framefeed_htk::Header::parse(probe.start(), size).err();
            as_htk.iter().map(Error::message).fold(unsupported("binary data"), Error::note)
        }
    }
}
