//! Opens the files of a corpus in parallel, and keeps what they give in the index cache.

use std::path::PathBuf;
use std::sync::Mutex;

use framefeed_core::Result;
use framefeed_core::sync::lock;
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
        let scan = || {
            let opened: Vec<_> = group.iter().map(|_| Mutex::new(None)).collect();
            in_parallel(group, &|place| *lock(&opened[place]) = Some(open(group[place].clone())));
            opened.iter().filter_map(|own| lock(own).take()).collect::<Result<Vec<_>>>()
        };
        all.extend(
            io.get_or_scan_stamped(&(&what, group), scan, |own| own.iter().flat_map(&others).collect())?,
        );
    }
    Ok(all)
}

/// Calls `work` with the place of each of `files`. It is not generic, so that Rayon's code is compiled only once.
fn in_parallel(files: &[StampedFile], work: &(dyn Fn(usize) + Sync)) {
    let first = Some(files[0].path()).filter(|_| files.len() > 1);
    remote::with_threads_for(first, || (0..files.len()).into_par_iter().for_each(work));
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
