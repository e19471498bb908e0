//! Keeps every command's output off the files that it reads.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use framefeed::{Config, Corpus, Error, Result};
use framefeed_io::files::remote;

/// A config's `file`, and every file that the config and its corpus read. They are listed as they are asked for.
pub fn input_files(file: Option<PathBuf>, config: &Config, corpus: &Corpus) -> impl Iterator<Item = PathBuf> {
    let parameters = std::iter::once_with(|| config.parameter_files()).flatten();
    file.into_iter().chain(corpus.input_files()).chain(parameters)
}

/// Refuses any of `outputs` that is one of `inputs`, under whatever name. The inputs are gone through
/// only if an output exists, or is in a store.
pub fn refuse_to_replace(
    outputs: &[impl AsRef<Path>],
    inputs: impl IntoIterator<Item = PathBuf>,
) -> Result<()> {
    let existing: HashMap<_, _> =
        outputs.iter().filter_map(|output| Some((FileIdentity::of(output.as_ref())?, output))).collect();
    if existing.is_empty() {
        return Ok(());
    }
    match inputs.into_iter().find_map(|input| existing.get(&FileIdentity::of(&input)?)) {
        Some(output) => {
            Err(Error::config("this is an input, and would be replaced: name another file for the output")
                .in_file(output))
        }
        None => Ok(()),
    }
}

#[derive(PartialEq, Eq, Hash)]
enum FileIdentity {
    /// A device and an inode. They also see through a folder that is mounted twice, and through case.
    #[cfg(unix)]
    Node(u64, u64),
    /// A file with several hard links goes by its path, since replacing one link leaves the others.
    RealPath(PathBuf),
    Object(String),
}

impl FileIdentity {
    fn of(path: &Path) -> Option<Self> {
        if let Some(url) = remote::url(path) {
            return Some(Self::Object(url));
        }
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let file = path.metadata().ok()?;
            if file.nlink() == 1 {
                return Some(Self::Node(file.dev(), file.ino()));
            }
        }
        path.canonicalize().ok().map(Self::RealPath)
    }
}
