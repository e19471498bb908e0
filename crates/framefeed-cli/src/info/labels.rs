//! Text and binary MLFs, single label files and state lists.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;

use framefeed::Probe;
use framefeed_io::files;
use framefeed_mlf::{self as mlf, BinaryRecords, Body, Label, StateList};

use super::show::{self, Tally, fact};
use crate::named_files::io;
use crate::output::Outcome;

/// Counts of transcriptions. Of alternatives, only the first is added, since only it is read.
#[derive(Default)]
struct Transcriptions<'a> {
    labels: Tally,
    names: HashSet<Cow<'a, [u8]>>,
    timed: u64,
    with_alternatives: u64,
}

impl<'a> Transcriptions<'a> {
    fn add(&mut self, alternatives: Vec<Vec<Label<'a>>>) {
        self.with_alternatives += u64::from(alternatives.len() > 1);
        let labels = alternatives.into_iter().next().unwrap_or_default();
        self.labels.add(labels.len() as u64);
        self.timed += labels.iter().filter(|label| label.start.is_some()).count() as u64;
        self.names.extend(labels.into_iter().map(|label| label.name));
    }

    fn show(&self) -> Outcome {
        fact("labels", self.labels.total())?;
        fact("with times", self.timed)?;
        fact("names", self.names.len())?;
        if self.with_alternatives > 0 {
            fact("with ///", self.with_alternatives)?;
        }
        Ok(())
    }
}

pub(super) fn mlf(text: &[u8], rows: usize) -> Outcome {
    fact("format", "text MLF")?;
    let (mut transcriptions, mut redirections) = (Transcriptions::default(), 0_u64);
    for entry in mlf::entries(text) {
        match entry?.body {
            Body::Alternatives(alternatives) => transcriptions.add(alternatives),
            Body::Redirection { .. } => redirections += 1,
        }
    }
    fact("entries", transcriptions.labels.count + redirections)?;
    if redirections > 0 {
        fact("redirected", redirections)?;
    }
    transcriptions.show()?;
    show::first_lines(text, rows)
}

pub(super) fn single(text: &[u8], rows: usize) -> Outcome {
    let mut transcriptions = Transcriptions::default();
    transcriptions.add(mlf::parse_labels(text)?);
    fact("format", "HTK label file")?;
    transcriptions.show()?;
    show::first_lines(text, rows)
}

pub(super) fn binary(bytes: &[u8], rows: usize) -> Outcome {
    let records = BinaryRecords::new(bytes)?;
    fact("format", "binary MLF")?;
    fact("version", records.version().number())?;
    let (mut frames, mut classes, mut first) = (Tally::default(), Tally::default(), Vec::new());
    for record in records {
        let record = record?;
        frames.add(record.frames.into());
        record.segments()?.iter().for_each(|segment| classes.add(segment.class.into()));
        if first.len() < rows {
            let runs = record.runs().map(|(class, frames)| format!("{class}×{frames}"));
            first.push(format!("{} {}", show::plain(&record.key), show::row(runs)));
        }
    }
    fact("entries", frames.count)?;
    fact("frames", frames.total())?;
    fact("class ids", classes.span())?;
    show::rows("first entries, as class×frames", first.into_iter())
}

/// A table of names and ids looks like Kaldi's text alignments with one id each.
pub(super) fn is_table(path: &Path, probe: &Probe) -> bool {
    let words: Vec<_> = files::words(probe.line().unwrap_or_default()).collect();
    matches!(words[..], [name, b"0"] if !files::has_extension(path, &["ark"])
        && StateList::open(io().stamp(path)).is_ok_and(|list| list.class(name) == Some(0)))
}

pub(super) fn states(path: &Path, text: &[u8], rows: usize) -> Outcome {
    fact("format", "list of names, such as a state list")?;
    fact("names", StateList::open(io().stamp(path))?.len())?;
    show::first_lines(text, rows)
}
