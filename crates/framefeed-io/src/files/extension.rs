//! Tells files apart by the ends of their names.

use std::path::Path;

use super::remote;

/// Whether `path` ends in one of `extensions`, in any case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    remote::without_query(path)
        .extension()
        .is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}
