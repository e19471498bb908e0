//! File handling that every format needs: mapping, text, paths, atomic writes and the index cache.

mod atomic;
mod cache;
mod data_files;
mod folder;
mod glob;
mod mapping;
mod open;
mod paths;
mod signature;
mod spill;
mod stamped;
mod text;

pub use atomic::{AtomicFile, write_atomically};
pub use cache::IndexCache;
pub use data_files::DataFiles;
pub use folder::{KeyedFiles, below_common_folder, has_extension, walk};
pub use open::read;
pub use paths::{Found, PathRules, find, path_as_bytes, split_range};
pub use signature::recognize;
pub use spill::spill;
pub use stamped::StampedFile;
pub use text::{BOM, Line, Lines, decode_text, read_text, reads_back_as_a_line, stops_in_a_number};
