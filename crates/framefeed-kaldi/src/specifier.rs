//! Kaldi's way to name a table: a path, perhaps after `ark:` or `scp:`.

use std::path::Path;

use framefeed_core::{Error, Result};
use framefeed_io::files::{Found, InputFiles, has_extension};
use serde::Serialize;

use crate::script::refuse_command;

/// Kaldi's hints on how to read a table. None changes what it holds.
const HINTS: [&str; 11] = ["b", "t", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg"];

/// An archive or a script.
#[derive(Serialize)]
pub(crate) struct TableFile {
    pub(crate) found: Found,
    pub(crate) is_script: bool,
}

/// Resolves paths and globs. Without a prefix, a file is a script if it is named `.scp`.
pub(crate) fn find(files: &InputFiles) -> Result<Vec<TableFile>> {
    if files.paths.is_empty() {
        return Err(Error::config("`path` names no file"));
    }
    let mut sources = Vec::new();
    for specifier in &files.paths {
        let (is_script, path) = split(specifier)?;
        sources.extend(files.io.find(&files.base, &[path.to_owned()])?.into_iter().map(|found| {
            let named_script = has_extension(&found.path, &["scp"]);
            TableFile { found, is_script: is_script.unwrap_or(named_script) }
        }));
    }
    Ok(sources)
}

fn split(specifier: &Path) -> Result<(Option<bool>, &Path)> {
    let Some(text) = specifier.to_str() else { return Ok((None, specifier)) };
    let (prefix, rest) = text.split_once(':').unwrap_or_default();
    let kinds: Vec<&str> = prefix.split(',').filter(|word| !HINTS.contains(word)).collect();
    let (is_script, path) = match kinds[..] {
        ["ark"] => (Some(false), rest.trim()),
        ["scp"] => (Some(true), rest.trim()),
        ["ark", "scp"] => {
            return Err(Error::config(format!("{text:?} names files to write, expected `ark:` or `scp:`")));
        }
        _ => (None, text),
    };
    refuse_command(path.trim().as_bytes(), "copy-feats 'ark:COMMAND |' ark:plain.ark")
        .map_err(|error| error.note("a gzipped file is read as it is: give its path"))?;
    if path == "-" {
        return Err(Error::config("standard input cannot be read more than once: give a file"));
    }
    Ok((is_script, Path::new(path)))
}
