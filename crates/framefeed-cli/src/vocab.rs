use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use framefeed::mlf::Vocabulary;
use framefeed::{Error, ErrorKind, files};

use crate::inputs::refuse_to_replace;
use crate::output::Outcome;

/// Print the state list of a set of labels: each name once, sorted
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed vocab train.mlf dev.mlf -o states.list")]
pub(crate) struct Vocab {
    /// MLFs, single .lab or .rec files, folders of those, or globs
    #[arg(required = true, value_name = "MLF")]
    paths: Vec<PathBuf>,
    /// Follow each name with a tab and the number of its labels; this is then no state list
    #[arg(long)]
    counts: bool,
    /// Write to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Vocab {
    pub(crate) fn run(self) -> Outcome {
        let mut vocabulary = Vocabulary::default();
        files::find(Path::new(""), &self.paths)?.iter().try_for_each(|found| vocabulary.add(&found.path))?;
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
                refuse_to_replace(&[&path], vocabulary.paths().iter().cloned())?;
                files::write_atomically(path, &list)?;
            }
            None => std::io::stdout().write_all(&list)?,
        }
        Ok(())
    }
}
