//! Kaldi archives, single objects and scripts.

use std::collections::HashSet;
use std::path::Path;

use framefeed::Place;
use framefeed_io::files::Lines;
use framefeed_kaldi::{Archive, Kind, Object, ScriptLine};

use super::show::{self, Tally, fact};
use crate::named_files::io;
use crate::output::Outcome;

pub(super) fn archive(path: &Path, gzipped: bool, rows: usize) -> Outcome {
    let entries = Archive::open(io().stamp(path))?;
    fact("format", if gzipped { "Kaldi archive, gzipped" } else { "Kaldi archive" })?;
    let (mut lengths, mut columns, mut ids) = (Tally::default(), Tally::default(), Tally::default());
    let (mut first, mut fault) = (Vec::new(), None);
    for entry in entries {
        let counted = entry.and_then(|(key, object)| {
            let header = object.header();
            if header.kind == Kind::Integers {
                let integers = object.integers().map_err(|error| error.for_key(&key))?;
                integers.into_iter().filter_map(|id| u64::try_from(id).ok()).for_each(|id| ids.add(id));
            } else if !header.is_empty() {
                columns.add(header.columns.into());
            }
            lengths.add(header.rows.into());
            if first.len() < rows {
                first.push((key, object));
            }
            Ok(())
        });
        fault = fault.or(counted.err());
    }
    fact("entries", lengths.count)?;
    fact("rows", lengths.total())?;
    if columns.count > 0 {
        fact("dim", columns.span())?;
    }
    if ids.count > 0 {
        fact("ids", ids.span())?;
        fact("note", "Kaldi's ali.*.gz hold transition ids, which their final.mdl turns into pdf ids")?;
    }
    let headers = first.iter().map(|(key, object)| format!("{}: {}", show::plain(key), object.header()));
    show::rows("first entries", headers)?;
    if let Some((key, object)) = first.first() {
        values(&format!("start of {}", show::plain(key)), object, rows)?;
    }
    fault.map_or(Ok(()), |fault| Err(fault.into()))
}

pub(super) fn object(path: &Path, rows: usize) -> Outcome {
    let object = Object::open(io().stamp(path))?;
    fact("format", "Kaldi object, with no key")?;
    fact("object", object.header())?;
    values("first rows", &object, rows)
}

fn values(title: &str, object: &Object, rows: usize) -> Outcome {
    match object.header() {
        header if header.is_empty() => Ok(()),
        header if header.kind == Kind::Integers => {
            show::rows(title, [show::row(object.integers()?)].into_iter().take(rows))
        }
        _ => show::first_samples(title, &object.samples()?.into(), rows),
    }
}

pub(super) fn script(text: &[u8], rows: usize) -> Outcome {
    fact("format", "Kaldi script")?;
    let (mut entries, mut commands, mut ranges, mut files) = (0_u64, 0_u64, 0_u64, HashSet::new());
    for line in Lines::new(text) {
        entries += 1;
        if line.text.ends_with(b"|") {
            commands += 1;
            continue;
        }
        let entry = line.check().and_then(|()| ScriptLine::parse(line.text));
        let entry = entry.map_err(|error| error.at_place(Place::Line(line.number)))?;
        files.insert(entry.path);
        ranges += u64::from(entry.rows.is_some() || entry.columns.is_some());
    }
    fact("entries", entries)?;
    fact("files", files.len())?;
    if ranges > 0 {
        fact("ranges", ranges)?;
    }
    if commands > 0 {
        fact(
            "commands",
            format_args!("{commands}, which framefeed never runs; write their output to files"),
        )?;
    }
    show::first_lines(text, rows)
}
