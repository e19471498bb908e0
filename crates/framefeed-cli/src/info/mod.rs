//! `framefeed info`: one module for each family of formats.

mod cntk;
mod htk;
mod kaldi;
mod labels;
mod numpy;
mod saved;
mod show;
mod sniff;

use std::path::PathBuf;

use clap::Args;
use framefeed::{Error, ErrorKind, files};

use self::sniff::FileKind;
use crate::output::{Failure, Outcome};

/// Tell what a file is, with its header, counts and first rows
///
/// It knows HTK features, scripts, state lists and label files; text and binary MLFs; Kaldi
/// archives, gzipped or not, scripts and single objects; CTF and CBF; npz; and the states and statistics
/// that framefeed saves. It reads only the file itself, and not those that a script names.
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
        if !path.metadata().map_err(Error::from)?.is_file() {
            return Err(Error::new(ErrorKind::Io, "expected a regular file, not a folder or a pipe").into());
        }
        let (bytes, text) = (files::read(path)?, || files::read_text(path));
        let kind = sniff::binary(&bytes)?.map_or_else(|| sniff::text(&text()?, path), Ok)?;
        match kind {
            FileKind::HtkFeatures => htk::features(bytes, *rows),
            FileKind::HtkScript => htk::script(&text()?, *rows),
            FileKind::HcopyScript => htk::hcopy_script(&text()?, *rows),
            FileKind::Npz => numpy::archive(path, *rows),
            FileKind::Mlf => labels::mlf(&text()?, *rows),
            FileKind::LabelFile => labels::single(&text()?, *rows),
            FileKind::BinaryMlf => labels::binary(&bytes, *rows),
            FileKind::StateList => labels::states(path, &text()?, *rows),
            FileKind::KaldiArchive => kaldi::archive(path, bytes.starts_with(sniff::GZIP), *rows),
            FileKind::KaldiObject => kaldi::object(path, *rows),
            FileKind::KaldiScript => kaldi::script(&text()?, *rows),
            FileKind::Ctf => cntk::text(&text()?, *rows),
            FileKind::Cbf => cntk::binary(path, &bytes, *rows),
            FileKind::Json => saved::any(&text()?, *rows),
        }
    }
}
