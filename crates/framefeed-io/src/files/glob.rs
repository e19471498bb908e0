//! Expands a glob. Its `**` enters each folder once, however many links lead there.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use framefeed_core::{Error, Result};

/// One component of a glob.
enum Step {
    Name(String),
    Wildcard(Pattern),
    AnyFolders,
}

impl Step {
    fn matches(&self, name: &str) -> bool {
        // As in a shell, `*` passes over hidden files, such as the `._x` that macOS leaves about.
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        match self {
            Self::Name(own) => own == name,
            Self::Wildcard(pattern) => pattern.matches_with(name, options),
            Self::AnyFolders => false,
        }
    }
}

/// The paths below `root` that `pattern` matches, depth first and by name.
pub(super) fn expand(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let is_root = |part: &Component<'_>| matches!(part, Component::Prefix(_) | Component::RootDir);
    let start: PathBuf = Path::new(pattern).components().take_while(is_root).collect();
    let names = Path::new(pattern).strip_prefix(&start).expect("a prefix of its own").to_string_lossy();
    let step = |name: &str| match name {
        "**" => Ok(Step::AnyFolders),
        _ if !name.contains(['*', '?', '[']) => Ok(Step::Name(name.into())),
        _ => Pattern::new(name)
            .map(Step::Wildcard)
            .map_err(|error| Error::config(format!("bad glob: {}", error.msg))),
    };
    let mut steps = names.split(std::path::is_separator).map(step).collect::<Result<Vec<_>>>()?;
    steps.dedup_by(|a, b| matches!((a, b), (Step::AnyFolders, Step::AnyFolders)));

    let mut search = Search::default();
    search.follow(root.join(start), &steps)?;
    search.found.retain(|path| !pattern.ends_with(std::path::is_separator) || path.is_dir());
    if steps.iter().any(|step| matches!(step, Step::AnyFolders)) {
        each_once(search.found)
    } else {
        Ok(search.found)
    }
}

/// The objects that a URL with wildcards matches, by name.
pub(super) fn expand_url(url: &str) -> Result<Vec<PathBuf>> {
    let (folder, pattern) =
        url.split_at(url[..url.find(['*', '?', '[']).unwrap_or(0)].rfind('/').unwrap_or(0));
    let pattern = Pattern::new(pattern.trim_start_matches('/'));
    let pattern = pattern.map_err(|error| Error::config(format!("bad glob: {}", error.msg)).in_file(url))?;
    let options = MatchOptions {
        require_literal_leading_dot: true,
        require_literal_separator: true,
        case_sensitive: true,
    };
    let names = super::folder::below(folder)?.into_iter().filter(|name| pattern.matches_with(name, options));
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

#[derive(Default)]
struct Search {
    found: Vec<PathBuf>,
    /// The real path of each folder that a `**` has entered, with the number of steps after that.
    entered: HashSet<(PathBuf, usize)>,
}

impl Search {
    fn follow(&mut self, path: PathBuf, steps: &[Step]) -> Result<()> {
        match steps {
            [] => self.found.push(path),
            [Step::Name(name), rest @ ..] if path.join(name).symlink_metadata().is_ok() => {
                self.follow(path.join(name), rest)?;
            }
            [step @ Step::Wildcard(_), rest @ ..] if path.is_dir() => {
                for (name, _) in children(&path)? {
                    if step.matches(&name.to_string_lossy()) {
                        self.follow(path.join(name), rest)?;
                    }
                }
            }
            [Step::AnyFolders, rest @ ..] if path.is_dir() => {
                let top = real(&path)?;
                if self.entered.insert((top.clone(), rest.len())) {
                    self.descend(&path, &top, rest)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Applies `steps` in `folder` and in every folder below it. `top` is where the `**` began.
    fn descend(&mut self, folder: &Path, top: &Path, steps: &[Step]) -> Result<()> {
        for (name, kind) in children(folder)? {
            let (path, name) = (folder.join(&name), name.to_string_lossy());
            let is_folder = !name.starts_with('.') && (kind.is_dir() || kind.is_symlink() && path.is_dir());
            let enters = is_folder && self.claim(&path, kind.is_symlink(), top, steps.len())?;
            match steps {
                [] if enters => self.found.push(path.clone()),
                [step, rest @ ..] if step.matches(&name) => self.follow(path.clone(), rest)?,
                _ => {}
            }
            if enters {
                self.descend(&path, top, steps)?;
            }
        }
        Ok(())
    }

    /// Whether to enter a folder. A link yields to the folder's own name, so that keys do not change
    /// when someone adds one.
    fn claim(&mut self, folder: &Path, is_link: bool, top: &Path, steps: usize) -> Result<bool> {
        let target = real(folder)?;
        let visible = |below: &Path| below.iter().all(|name| !name.as_encoded_bytes().starts_with(b"."));
        let is_alias = is_link && (top.starts_with(&target) || target.strip_prefix(top).is_ok_and(visible));
        let enters = !is_alias && self.entered.insert((target.clone(), steps));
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

fn children(folder: &Path) -> Result<Vec<(OsString, std::fs::FileType)>> {
    let list = || -> std::io::Result<Vec<_>> {
        folder
            .read_dir()?
            .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
            .collect()
    };
    let mut children = list().map_err(|error| Error::from(error).in_file(folder))?;
    children.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(children)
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
