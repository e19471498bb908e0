//! Finds the label files of a folder, and tells label files from MLFs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::Io;
use framefeed_io::files::{self, Found, Lines, remote};
use walkdir::{DirEntry, WalkDir};

use crate::{line, structure};

/// Whether `path` ends in `.lab` or `.rec`, in any case, and is no folder.
pub fn is_label_file(path: &Path) -> bool {
    files::has_extension(path, &["lab", "rec"]) && !path.is_dir()
}

/// Whether a text that is named neither as an MLF nor as a label file is the latter. Any list has a word on
/// each line, so labels without times count only `among_others`.
pub(crate) fn holds_single_labels(path: &Path, text: &[u8], among_others: bool) -> bool {
    let is_label = |text| match line::fields(text) {
        Ok(fields) if fields.end.is_some() => fields.start <= fields.end,
        Ok(_) => among_others && framefeed_text::quoting::fields(text).count() == 1,
        Err(_) => false,
    };
    !files::has_extension(path, &["mlf"])
        && !structure::is_mlf(text)
        && Lines::new(text).next().is_some_and(|first| first.check().is_ok() && is_label(first.text))
}

/// For each of `sources`, whether it is a single label file.
///
/// Files of one extension are of one kind, which the first few tell. So one that is empty or damaged costs only
/// its own utterance.
pub(crate) fn single_label_files(io: &Io, sources: &[Found]) -> Vec<bool> {
    const ASKED: usize = 8;
    let mut kinds = HashMap::new();
    // A pipe can be read only once.
    for source in sources.iter().filter(|source| {
        !is_label_file(&source.path)
            && (source.by_glob && remote::url(&source.path).is_some() || io.is_file(&source.path))
    }) {
        let (asked, is_single) = kinds.entry(source.path.extension()).or_insert((0, false));
        if *asked < ASKED
            && let Ok(text) = io.read_text(&source.path)
        {
            *is_single = holds_single_labels(&source.path, &text, source.by_glob);
            let is_settled = *is_single || structure::is_mlf(&text);
            *asked =
                if is_settled { ASKED } else { *asked + usize::from(Lines::new(&text).next().is_some()) };
        }
    }
    let by_kind =
        |path: &Path| kinds.get(&path.extension()).is_some_and(|&(_, is_single)| is_single) && !path.is_dir();
    sources.iter().map(|source| is_label_file(&source.path) || by_kind(&source.path)).collect()
}

/// The label files in `folder`, and with `subfolders` below it, by name and without hidden ones.
/// `on_folder` is told of each folder that is seen.
pub(crate) fn label_files(
    io: &Io,
    folder: &Path,
    subfolders: bool,
    mut on_folder: impl FnMut(&Path),
) -> Result<Vec<PathBuf>> {
    if remote::url(folder).is_some() {
        on_folder(folder);
        let all = if subfolders { io.walk(folder, &mut Vec::new()) } else { io.list(folder) };
        return Ok(all?.into_iter().filter(|path| is_label_file(path)).collect());
    }
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let visible =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in walk.max_depth(if subfolders { usize::MAX } else { 1 }).into_iter().filter_entry(visible) {
        let entry = entry.map_err(|error| Error::new(ErrorKind::Io, error.to_string()).in_file(folder))?;
        if entry.file_type().is_dir() {
            on_folder(entry.path());
        } else if is_label_file(entry.path()) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
