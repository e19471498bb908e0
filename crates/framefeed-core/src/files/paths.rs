use std::path::{Path, PathBuf};

use bstr::{ByteSlice, ByteVec};
use serde::Serialize;

use crate::{Error, ErrorKind, Result};

/// Serialises a path as bytes, since serde's own way refuses one that is not UTF-8.
pub mod path_as_bytes {
    use super::{ByteVec, Path, PathBuf};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    /// For `#[serde(with = …)]`.
    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        Vec::from_path_lossy(path).serialize(serializer)
    }

    /// For `#[serde(with = …)]`.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(Vec::<u8>::deserialize(deserializer)?.into_path_buf_lossy())
    }
}

/// A file or folder that [`find`] found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// Where it is.
    #[serde(with = "path_as_bytes")]
    pub path: PathBuf,
    /// Its path as the user would write it: not yet joined to the base folder.
    pub name: Vec<u8>,
    /// Whether a glob matched it.
    pub by_glob: bool,
}

/// Resolves paths and globs against `base`. A glob gives its matches in sorted order.
///
/// A path that exists is never read as a glob, and nor is `base`, whatever characters they hold.
pub fn find(base: &Path, paths: &[PathBuf]) -> Result<Vec<Found>> {
    if paths.is_empty() {
        return Err(Error::config("`path` names no file"));
    }
    // With `.` or `..` in it, the base would not be a prefix of the matches.
    let real_base = || if base.as_os_str().is_empty() { Path::new(".") } else { base }.canonicalize();
    let mut found = Vec::new();
    for path in paths {
        let joined = base.join(path);
        let Some(pattern) = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !joined.exists())
        else {
            found.push(Found { name: Vec::from_path_lossy(path).into_owned(), path: joined, by_glob: false });
            continue;
        };
        let root = if path.is_absolute() { PathBuf::new() } else { real_base()? };
        let before = found.len();
        for path in super::glob::expand(&root, pattern).map_err(|error| error.in_file(&joined))? {
            let name = Vec::from_path_lossy(path.strip_prefix(&root).unwrap_or(&path)).into_owned();
            found.push(Found { path, name, by_glob: true });
        }
        if found.len() == before {
            return Err(Error::new(ErrorKind::Io, "no file matches this glob").in_file(joined));
        }
    }
    Ok(found)
}

/// How the paths written inside a script become paths on this machine.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PathRules {
    #[serde(with = "path_as_bytes")]
    root: PathBuf,
    replace_prefix: Option<(Vec<u8>, Vec<u8>)>,
}

impl PathRules {
    /// Relative paths start at `root`, after the old prefix, if any, has been replaced by the new.
    pub fn new(root: PathBuf, replace_prefix: Option<&(String, String)>) -> Self {
        let tidy = |prefix: &str| forward_slashes(prefix.as_bytes());
        Self { root, replace_prefix: replace_prefix.map(|(old, new)| (tidy(old), tidy(new))) }
    }

    /// The file that `written`, a path in the file `script`, refers to. `\` is read as `/`, and a
    /// leading `...` is the script's folder.
    pub fn resolve(&self, written: &[u8], script: &Path) -> PathBuf {
        let path = forward_slashes(written);
        let below =
            |folder: &Path, rest: &[u8]| folder.join(rest.trim_start_with(|c| c == '/').to_path_lossy());
        if let Some(rest) = path.strip_prefix(b".../") {
            return below(script.parent().unwrap_or(Path::new("")), rest);
        }
        if let Some((old, new)) = &self.replace_prefix
            && let Some(rest) = path.strip_prefix(&old[..])
            // Whole components only: `/disk1` is no prefix of `/disk10/a`.
            && (old.is_empty() || old.ends_with(b"/") || rest.starts_with(b"/"))
        {
            return below(&self.root.join(new.to_path_lossy()), rest);
        }
        self.root.join(path.to_path_lossy())
    }
}

fn forward_slashes(path: &[u8]) -> Vec<u8> {
    path.replace(b"\\", b"/")
}

/// Cuts a script's target before its range. It tells a range, even a malformed one, from brackets that
/// are part of a name such as `take[2].mfc`, or that one of `separators` follows.
pub fn split_range<'a>(target: &'a [u8], separators: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (place, range) = target.split_at(target.rfind_byte(b'[')?);
    let in_name = range.find_byteset(separators).is_some()
        || range.split_once_str("]").is_some_and(|(_, rest)| rest.contains(&b'.'));
    (!in_name).then_some((place, range))
}
