//! `framefeed vocab`: the names that a state list needs.

mod fields;
mod filled;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use framefeed::{Clean, Error, ErrorKind, Format, Probe, Result};
use framefeed_io::files;
use framefeed_jobs::refuse_to_replace;
use framefeed_mlf::{IntervalFormat, Vocabulary, is_label_file};

use self::fields::Unit;
use crate::named_files::io;
use crate::output::Outcome;

const EXAMPLES: &str = "Examples:
  framefeed vocab train.mlf dev.mlf -o states.list
  framefeed vocab --tokenizer chars LibriSpeech/train-clean-100 -o chars.txt";

/// Print the state list of a set of labels or texts: each name once, sorted
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Vocab {
    /// MLFs, single label files, TextGrids, CTM files, folders of those, or globs. With --tokenizer: corpora,
    /// configs, or files with lines of a key and a text
    #[arg(required = true, value_name = "LABELS")]
    paths: Vec<PathBuf>,
    /// The tier of the TextGrids or the channel of the CTM files, if there are several
    #[arg(long, value_name = "NAME")]
    tier: Option<String>,
    /// List what the tokenizer of this name needs
    #[arg(long, value_name = "KIND", conflicts_with = "tier")]
    tokenizer: Option<Unit>,
    /// The field of the corpora, or the stream of the config [default: the transcript; for `label`, the label or the speaker]
    #[arg(long, value_name = "NAME", requires = "tokenizer")]
    field: Option<String>,
    /// The steps that each text goes through, such as nfkc,lower,punctuation [default: the stream's `clean`]
    #[arg(long, value_name = "STEPS", value_delimiter = ',', requires = "tokenizer")]
    clean: Vec<Clean>,
    /// Follow each name with a tab and the number of its labels; this is then no state list
    #[arg(long)]
    counts: bool,
    /// Write to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Vocab {
    pub(crate) fn run(self) -> Outcome {
        let mut vocabulary = Vocabulary::new(io());
        let (mut inputs, mut classes) = (Vec::new(), Vec::new());
        for path in self.paths.chunks(1) {
            if let Some(unit) = self.tokenizer {
                for found in io().find(Path::new(""), path)? {
                    inputs.extend(fields::add_names(
                        &mut vocabulary,
                        &mut classes,
                        &found.path,
                        unit,
                        self.field.as_deref(),
                        &self.clean,
                    )?);
                }
                continue;
            }
            let (sources, tier) = (io().find(Path::new(""), path)?, self.tier.as_deref());
            match interval_format(&sources[0].path, tier.is_some())? {
                Some(format) => inputs.extend(vocabulary.add_intervals(&sources, format, tier)?),
                None if tier.is_some() => {
                    return Err(Error::config("--tier is for TextGrids and CTM files")
                        .in_file(&path[0])
                        .into());
                }
                None => vocabulary.add_all(&sources)?,
            }
        }
        fields::keep_own_order(&mut vocabulary, &classes);
        vocabulary.warnings().for_each(|warning| log::warn!("{warning}"));
        let mut list = Vec::new();
        for (name, count) in vocabulary.lines() {
            list.extend(name);
            list.extend(if self.counts { format!("\t{count}\n") } else { "\n".into() }.bytes());
        }
        if list.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "found no labels here").in_file(&self.paths[0]).into());
        }
        match self.output {
            Some(path) => {
                refuse_to_replace(&[&path], vocabulary.paths().iter().cloned().chain(inputs))?;
                files::write_atomically(path, &list)?;
            }
            None => std::io::stdout().write_all(&list)?,
        }
        Ok(())
    }
}

/// `None` for HTK's labels. Aligners keep transcripts in `.lab` files beside their TextGrids, so a folder with
/// both is read for its TextGrids only if a tier is asked for.
fn interval_format(path: &Path, has_tier: bool) -> Result<Option<IntervalFormat>> {
    let mut file = Some(path.to_owned());
    if path.is_dir() {
        let all = io().walk(path, &mut Vec::new())?;
        let is_htks = !has_tier && all.iter().any(|file| is_label_file(file));
        file = all.into_iter().find(|file| {
            !is_htks && [Format::TextGrid, Format::Ctm].iter().any(|format| format.is_suggested_by(file))
        });
    }
    Ok(match file.and_then(|file| Probe::new(io().stamp(file)).ok()?.recognize()) {
        Some((Format::TextGrid, _)) => Some(IntervalFormat::TextGrid),
        Some((Format::Ctm, _)) => Some(IntervalFormat::Ctm),
        _ => None,
    })
}
