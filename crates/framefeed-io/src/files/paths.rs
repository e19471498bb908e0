//! Turns the paths in a config or a script into files.

use std::path::{Path, PathBuf};

use bstr::{ByteSlice, ByteVec};
use framefeed_core::saving::path_as_bytes;
use serde::Serialize;

use super::{braces, glob, remote};
use crate::io::Io;
use framefeed_core::{Error, ErrorKind, Result};

/// A file or folder that [`Io::find`] found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// Where it is.
    #[serde(with = "path_as_bytes")]
    pub path: PathBuf,
    /// Its path as the user would write it: not yet joined to the base folder, and without a URL's query.
    pub name: Vec<u8>,
    /// Whether a glob matched it.
    pub by_glob: bool,
}

impl Found {
    /// Whether it is a folder. What a glob has found in a store is known not to be.
    pub fn is_folder(&self, io: &Io) -> bool {
        !(self.by_glob && remote::url(&self.path).is_some()) && io.is_folder(&self.path)
    }
}

impl Io {
    /// Resolves paths, braces such as `{000..127}`, and globs against `base`. A glob gives its matches in sorted order.
    ///
    /// A local path that exists is never read as a pattern, and nor is `base`, whatever characters they hold.
    pub fn find(&self, base: &Path, paths: &[PathBuf]) -> Result<Vec<Found>> {
        if paths.is_empty() {
            return Err(Error::config("`path` names no file"));
        }
        let mut found = Vec::new();
        for path in paths {
            let pattern = path
                .to_str()
                .filter(|text| (text.contains('{') || text.contains("_OP_")) && !base.join(path).exists());
            match pattern.map(braces::expand).transpose().map_err(|error| error.in_file(path))?.flatten() {
                Some(names) => {
                    names.iter().try_for_each(|name| self.find_one(base, Path::new(name), &mut found))?
                }
                None => self.find_one(base, path, &mut found)?,
            }
        }
        Ok(found)
    }

    fn find_one(&self, base: &Path, path: &Path, found: &mut Vec<Found>) -> Result<()> {
        let (joined, before) = (base.join(path), found.len());
        let url = remote::url(&joined);
        remote::refuse_misplaced_secrets(&joined)?;
        let name = |path: &Path| Vec::from_path_lossy(remote::without_query(path)).into_owned();
        let is_glob =
            |text: &&str| text.contains(['*', '?', '[']) && !joined.exists() && !remote::has_secrets(&joined);
        match (path.to_str().filter(is_glob), url) {
            (None, url) => found.push(Found {
                name: name(path),
                path: url.map_or(joined.clone(), PathBuf::from),
                by_glob: false,
            }),
            (Some(_), Some(url)) => {
                let root = remote::url(base).filter(|_| remote::url(path).is_none()).unwrap_or_default();
                for path in glob::expand_url(self, &url)? {
                    found.push(Found {
                        name: name(path.strip_prefix(&root).unwrap_or(&path)),
                        path,
                        by_glob: true,
                    });
                }
            }
            (Some(pattern), None) => {
                // With `.` or `..` in it, the base would not be a prefix of the matches.
                let root = if path.is_absolute() {
                    PathBuf::new()
                } else {
                    Path::new(".").join(base).canonicalize()?
                };
                for path in glob::expand(&root, pattern).map_err(|error| error.in_file(&joined))? {
                    found.push(Found {
                        name: name(path.strip_prefix(&root).unwrap_or(&path)),
                        path,
                        by_glob: true,
                    });
                }
            }
        }
        if found.len() == before {
            return Err(Error::new(ErrorKind::Io, "no file matches this glob").in_file(joined));
        }
        Ok(())
    }
}

/// How the paths written inside a script become paths on this machine.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PathRules {
    #[serde(with = "path_as_bytes")]
    root: PathBuf,
    replace_prefix: Option<(Vec<u8>, Vec<u8>)>,
    /// Whether no root was asked for.
    is_default: bool,
}

impl PathRules {
    /// Relative paths start at `root`, after the old prefix, if any, has been replaced by the new.
    pub fn new(root: PathBuf, replace_prefix: Option<&(String, String)>) -> Self {
        let tidy = |prefix: &str| forward_slashes(prefix.as_bytes());
        Self {
            root,
            replace_prefix: replace_prefix.map(|(old, new)| (tidy(old), tidy(new))),
            is_default: false,
        }
    }

    /// As [`new`](Self::new) with `base.join(root)`. But if `root` is empty, the relative paths of a script
    /// in a store start beside it.
    pub fn below(base: &Path, root: &Path, replace_prefix: Option<&(String, String)>) -> Self {
        Self { is_default: root.as_os_str().is_empty(), ..Self::new(base.join(root), replace_prefix) }
    }

    /// The file that `written`, a path in the file `script`, refers to. `\` is read as `/`, and a
    /// leading `...` is the script's folder.
    pub fn resolve(&self, written: &[u8], script: &Path) -> PathBuf {
        let path = forward_slashes(written);
        // A signature holds for one file, and not for those beside it.
        let script = remote::without_query(script);
        let below =
            |folder: &Path, rest: &[u8]| folder.join(rest.trim_start_with(|c| c == '/').to_path_lossy());
        if let Some(rest) = path.strip_prefix(b".../") {
            return below(script.parent().unwrap_or(Path::new("")), rest);
        }
        let root = script
            .parent()
            .filter(|_| self.is_default && remote::url(script).is_some())
            .unwrap_or(&self.root);
        if let Some((old, new)) = &self.replace_prefix
            && let Some(rest) = path.strip_prefix(&old[..])
            // Whole components only: `/disk1` is no prefix of `/disk10/a`.
            && (old.is_empty() || old.ends_with(b"/") || rest.starts_with(b"/"))
        {
            return below(&root.join(new.to_path_lossy()), rest);
        }
        // This runs for every line of a manifest, and `join` would allocate twice.
        let mut joined = PathBuf::with_capacity(root.as_os_str().len() + 1 + path.len());
        joined.extend([root, &path.to_path_lossy()]);
        joined
    }
}

fn forward_slashes(path: &[u8]) -> Vec<u8> {
    path.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect()
}

/// Cuts a script's target before its range. It tells a range, even a malformed one, from brackets that
/// are part of a name such as `take[2].mfc`, or that one of `separators` follows.
pub fn split_range<'a>(target: &'a [u8], separators: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (place, range) = target.split_at(target.rfind_byte(b'[')?);
    let in_name = range.find_byteset(separators).is_some()
        || range.split_once_str("]").is_some_and(|(_, rest)| rest.contains(&b'.'));
    (!in_name).then_some((place, range))
}
