//! Keeps every command's output off the files that it reads.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use framefeed::{Error, Result};

/// Refuses any of `outputs` that is one of `inputs`, under whatever name. The inputs are gone through
/// only if an output exists.
pub(crate) fn refuse_to_replace(
    outputs: &[impl AsRef<Path>],
    inputs: impl IntoIterator<Item = PathBuf>,
) -> Result<()> {
    let existing: HashMap<_, _> =
        outputs.iter().filter_map(|output| Some((Identity::of(output.as_ref())?, output))).collect();
    if existing.is_empty() {
        return Ok(());
    }
    match inputs.into_iter().find_map(|input| existing.get(&Identity::of(&input)?)) {
        Some(output) => {
            Err(Error::config("this is an input, and would be replaced: name another file for the output")
                .in_file(output))
        }
        None => Ok(()),
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// A device and an inode. They also see through a folder that is mounted twice, and through case.
    #[cfg(unix)]
    Node(u64, u64),
    /// For hard links, of which one outlives the replacing of another.
    RealPath(PathBuf),
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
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
