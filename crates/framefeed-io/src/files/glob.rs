//! Expands a glob: `glob` matches the names, and `walkdir` walks the folders.
//!
//! The walker of `glob` itself goes round in circles of links, and panics on a name that is not UTF-8.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use walkdir::{DirEntry, WalkDir};

use framefeed_core::{Error, Result};

use crate::io::Io;

const WILDCARDS: [char; 3] = ['*', '?', '['];
/// As in a shell, `*` passes over hidden files, such as the `._x` that macOS leaves about.
const AS_IN_A_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

fn compile(pattern: &str) -> Result<Pattern> {
    Pattern::new(pattern).map_err(|error| Error::config(format!("bad glob: {}", error.msg)))
}

fn matches(pattern: &Pattern, entry: &DirEntry) -> bool {
    pattern.matches_with(&entry.file_name().to_string_lossy(), AS_IN_A_SHELL)
}

fn by_name(folder: &Path) -> WalkDir {
    WalkDir::new(folder).min_depth(1).sort_by_file_name()
}

fn walk_error(error: walkdir::Error) -> Error {
    let path = error.path().unwrap_or(Path::new("")).to_owned();
    Error::from(error.into_io_error().unwrap_or_else(|| std::io::ErrorKind::Other.into())).in_file(path)
}

/// The paths below `root` that `pattern` matches, depth first and by name.
pub(super) fn expand(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let is_root = |part: &Component<'_>| matches!(part, Component::Prefix(_) | Component::RootDir);
    let start: PathBuf = Path::new(pattern).components().take_while(is_root).collect();
    let names = Path::new(pattern).strip_prefix(&start).expect("a prefix of its own").to_string_lossy();
    let steps = names.split(std::path::is_separator).map(compile).collect::<Result<Vec<_>>>()?;
    let is_recursive = |step: &&Pattern| step.as_str() == "**";

    let (mut found, mut rest) = (vec![root.join(start)], steps.iter());
    while let Some(step) = rest.next() {
        let mut folders = std::mem::take(&mut found).into_iter().filter(|path| path.is_dir());
        if is_recursive(&step) {
            let mut descent = Descent { wanted: rest.find(|step| !is_recursive(step)), ..Descent::default() };
            folders.try_for_each(|folder| descent.start_at(&folder))?;
            found = descent.found;
        } else if step.as_str().contains(WILDCARDS) {
            for entry in folders.flat_map(|folder| by_name(&folder).max_depth(1)) {
                let entry = entry.map_err(walk_error)?;
                found.extend(matches(step, &entry).then(|| entry.into_path()));
            }
        } else {
            let named = folders.map(|folder| folder.join(step.as_str()));
            found.extend(named.filter(|path| path.symlink_metadata().is_ok()));
        }
    }
    found.retain(|path| !pattern.ends_with(std::path::is_separator) || path.is_dir());
    if steps.iter().any(|step| is_recursive(&step)) { each_once(found) } else { Ok(found) }
}

/// The objects that a URL with wildcards matches, by name.
pub(super) fn expand_url(io: &Io, url: &str) -> Result<Vec<PathBuf>> {
    let (folder, pattern) = url.split_at(url[..url.find(WILDCARDS).unwrap_or(0)].rfind('/').unwrap_or(0));
    let pattern = compile(pattern.trim_start_matches('/')).map_err(|error| error.in_file(url))?;
    let names =
        io.objects_below(folder)?.into_iter().filter(|name| pattern.matches_with(name, AS_IN_A_SHELL));
    let mut paths: Vec<_> = names.map(|name| Path::new(folder).join(name)).collect();
    paths.sort();
    Ok(paths)
}

/// The steps after a `**` may follow a link into a folder that it has entered too. Of the names under which
/// a folder's entry was found, one without links stays, or else the first.
fn each_once(found: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let (mut chosen, mut first) = (HashMap::new(), 0);
    for run in found.chunk_by(|a, b| a.parent() == b.parent()) {
        let folder = run[0].parent().unwrap_or(&run[0]);
        let target = real(folder)?;
        for (place, path) in (first..).zip(run) {
            let kept = chosen.entry(target.join(path.file_name().unwrap_or_default())).or_insert(place);
            if target == folder {
                *kept = place;
            }
        }
        first += run.len();
    }
    let kept: HashSet<usize> = chosen.into_values().collect();
    if let Some(again) = (0..found.len()).find(|place| !kept.contains(place)) {
        warn(format!(
            "the glob passes over {} and others that links make it find twice",
            found[again].display()
        ));
    }
    Ok(found
        .into_iter()
        .enumerate()
        .filter_map(|(place, path)| kept.contains(&place).then_some(path))
        .collect())
}

fn warn(message: String) {
    log::warn!("{}", framefeed_core::printable(&message));
}

/// The walk of one `**`, which enters each folder once, however many links lead there.
#[derive(Default)]
struct Descent<'a> {
    /// The step after the `**`. Without one, the folders themselves are wanted.
    wanted: Option<&'a Pattern>,
    found: Vec<PathBuf>,
    /// The real path of each folder that has been entered.
    entered: HashSet<PathBuf>,
}

impl Descent<'_> {
    fn start_at(&mut self, folder: &Path) -> Result<()> {
        let top = real(folder)?;
        if self.entered.insert(top.clone()) { self.walk(folder, &top) } else { Ok(()) }
    }

    /// `top` is the real path at which the `**` began.
    fn walk(&mut self, folder: &Path, top: &Path) -> Result<()> {
        let mut entries = by_name(folder).into_iter();
        while let Some(entry) = entries.next().transpose().map_err(walk_error)? {
            let (path, kind) = (entry.path(), entry.file_type());
            let is_folder = kind.is_dir() || kind.is_symlink() && path.is_dir();
            let enters =
                is_folder && !is_hidden(entry.file_name()) && self.claim(path, kind.is_symlink(), top)?;
            if self.wanted.map_or(enters, |wanted| matches(wanted, &entry)) {
                self.found.push(path.into());
            }
            if enters && kind.is_symlink() {
                self.walk(path, top)?;
            } else if !enters && kind.is_dir() {
                entries.skip_current_dir();
            }
        }
        Ok(())
    }

    /// Whether to enter a folder. A link yields to the folder's own name, so that keys do not change
    /// when someone adds one.
    fn claim(&mut self, folder: &Path, is_link: bool, top: &Path) -> Result<bool> {
        let target = real(folder)?;
        let visible = |below: &Path| !below.iter().any(is_hidden);
        let is_alias = is_link && (top.starts_with(&target) || target.strip_prefix(top).is_ok_and(visible));
        let enters = !is_alias && self.entered.insert(target.clone());
        if is_link && !enters {
            let [link, target] = [folder, &target].map(Path::display);
            warn(format!("`**` does not follow the link {link}, so that {target} is not read twice"));
        }
        Ok(enters)
    }
}

fn real(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().map_err(|error| Error::from(error).in_file(folder))
}

fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The order of a glob's matches is part of the order for a seed.
    #[test]
    fn without_links_the_matches_and_their_order_are_the_glob_crates() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for file in
            ["a.x", "a/b.x", "a/a/c.x", "a/a/a/B.x", "a/z.x", "a-b/a/d.y", "b/.e.x", ".h/f.x", "b/a.x/g.x"]
        {
            std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            std::fs::write(root.join(file), "").unwrap();
        }
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        for pattern in [
            "**/*.x",
            "**/a/*.x",
            "a/**",
            "*/",
            "**/**/?.[xy]",
            "./a/../*/*.x",
            "*/a/**/*",
            ".h/*",
            "**/c.x",
            "a//*",
        ] {
            let absolute = format!("{}/{pattern}", root.display());
            let expected: Vec<_> = glob::glob_with(&absolute, options).unwrap().map(Result::unwrap).collect();
            assert!(!expected.is_empty(), "{pattern}");
            assert_eq!(expand(&root, pattern).unwrap(), expected, "{pattern}");
            assert_eq!(expand(Path::new(""), &absolute).unwrap(), expected, "{absolute}");
        }
    }
}
