//! Opens the files of a corpus in parallel, and keeps what they give in the index cache.

use std::path::PathBuf;

use framefeed_core::Result;
use framefeed_io::Io;
use framefeed_io::files::{StampedFile, remote};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The files that share an entry. A rank then needs few mappings, and a builder holds only so many at once.
const GROUP: usize = 32;

/// What `open` makes of each of `files`, or the error of the first that fails. `what` tells this work from
/// other, and `others` lists the further files that a result depends on.
pub(crate) fn each<T: Serialize + DeserializeOwned + Send>(
    files: &[StampedFile],
    io: &Io,
    what: impl Serialize,
    open: impl Fn(StampedFile) -> Result<T> + Sync,
    others: impl Fn(&T) -> Vec<StampedFile>,
) -> Result<Vec<T>> {
    let mut all = Vec::with_capacity(files.len());
    for group in files.chunks(GROUP) {
        let open_all = || {
            group.par_iter().cloned().map(&open).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()
        };
        let scan = || remote::with_threads_for(Some(group[0].path()).filter(|_| group.len() > 1), open_all);
        all.extend(
            io.get_or_scan_stamped(&(&what, group), scan, |own| own.iter().flat_map(&others).collect())?,
        );
    }
    Ok(all)
}

/// The stamps of files or folders that must be there.
pub(crate) fn existing(io: &Io, paths: &[PathBuf]) -> Result<Vec<StampedFile>> {
    let all = io.stamp_all(paths);
    for file in all.iter().filter(|file| !file.is_folder()) {
        if file.object()?.is_none() && !file.is_file() {
            file.check()?;
        }
    }
    Ok(all)
}
