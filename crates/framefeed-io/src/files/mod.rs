//! File handling that every format needs: mapping, text, paths, object stores, atomic writes and the index cache.

mod atomic;
mod braces;
mod cache;
mod data_files;
mod folder;
mod glob;
mod mapping;
mod open;
mod paths;
pub mod pieces;
mod reader;
pub mod remote;
mod signature;
mod spill;
mod stamped;
mod text;
mod versions;
mod watch;

pub use atomic::{AtomicFile, write_atomically};
pub use cache::IndexCache;
pub use cache::building::{count_indexed, indexed};
pub(crate) use cache::session;
pub use cache::session::Provenance;
pub use data_files::DataFiles;
pub use folder::{
    KeyedFiles, below_common_folder, first_file, has_extension, is_file, is_folder, list, walk,
};
pub use framefeed_core::saving::path_as_bytes;
pub(crate) use mapping::Scratch;
pub use open::read;
pub use paths::{Found, PathRules, find, split_range};
pub use reader::FileReader;
pub use signature::recognize;
pub use spill::{gunzip, spill};
pub use stamped::StampedFile;
pub use text::{BOM, Line, Lines, decode_text, read_text, reads_back_as_a_line, stops_in_a_number};
pub use versions::FileVersions;
pub use watch::MappingWatch;

/// `work` on each item, on up to so many threads. They are not rayon's, since they may mostly wait.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let share = |own: &[T]| own.iter().map(&work).collect::<Vec<_>>();
    if threads.min(items.len()) < 2 {
        return share(items);
    }
    std::thread::scope(|scope| {
        let start =
            |own| std::thread::Builder::new().spawn_scoped(scope, move || share(own)).map_err(|_| own);
        let workers: Vec<_> = items.chunks(items.len().div_ceil(threads)).map(start).collect();
        let finish = |worker: std::thread::ScopedJoinHandle<'_, _>| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        workers.into_iter().flat_map(|worker| worker.map_or_else(share, finish)).collect()
    })
}
