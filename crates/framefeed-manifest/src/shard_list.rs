//! A file with the path of a tar on each line, as WeNet's `data.list` is for shards.

use std::path::{Path, PathBuf};

use framefeed_core::Result;
use framefeed_io::files::{self, Lines, StampedFile, remote};

use crate::audio_paths::{AudioPaths, PathRule, absolute};
use crate::cached::existing;
use crate::options::ManifestOptions;
use crate::rows::{after_comments, checked};

pub(crate) const TARS: [&str; 3] = [".tar", ".tar.gz", ".tgz"];
/// The bytes that show a list's first path.
const GLANCE: u64 = 4096;

fn names_tar(written: &[u8]) -> bool {
    TARS.iter().any(|ending| written.ends_with(ending.as_bytes()))
}

fn unquoted(line: &[u8]) -> &[u8] {
    if let [b'"', inner @ .., b'"'] = line { inner } else { line }
}

/// The first path in a file, if it is such a list.
pub(crate) fn first_shard(file: &StampedFile) -> Result<Option<Vec<u8>>> {
    if !file.is_file() || names_tar(file.path().as_os_str().as_encoded_bytes()) {
        return Ok(None);
    }
    let start = files::decode_text(file.read_range(0..file.size().min(GLANCE))?);
    let first = Lines::new(after_comments(&start)).next().map(|line| unquoted(line.text));
    Ok(first.filter(|own| names_tar(own) && !own.contains(&0)).map(Vec::from))
}

/// Relative paths start at `root`, or else beside the list.
fn resolver(options: &ManifestOptions, list: &StampedFile) -> impl Fn(&[u8]) -> PathBuf + use<> {
    let paths = AudioPaths {
        extension: String::new(),
        ..AudioPaths::new(options, Some(list), &PathRule::BESIDE, None)
    };
    move |written| {
        let path = paths.resolve(written);
        remote::url(&path).map_or(path, PathBuf::from)
    }
}

/// The shards that `found` are, or that they list.
pub(crate) fn shards(found: Vec<StampedFile>, options: &ManifestOptions) -> Result<Vec<StampedFile>> {
    if first_shard(&found[0])?.is_none() {
        return Ok(found);
    }
    let mut shards = Vec::new();
    for list in &found {
        let (text, resolve) = (list.read_text()?, resolver(options, list));
        let lines = Lines::new(&text).filter(|line| !line.text.starts_with(b"#"));
        let paths = lines.map(|line| {
            let path = checked(line.text)
                .map(unquoted)
                .map(&resolve)
                .and_then(|path| remote::refuse_misplaced_secrets(&path).map(|()| path));
            path.map_err(|error| error.at_line(list.path(), line.number))
        });
        let listed = existing(&options.files.io, &paths.collect::<Result<Vec<_>>>()?);
        shards.extend(listed.map_err(|error| {
            error.note(format_args!(
                "listed in {}; `root` tells where relative paths start, and `replace_prefix` moves others",
                list.path().display()
            ))
        })?);
    }
    Ok(shards)
}

/// The folder in which a list's recipe ran, which mostly lies above the list.
pub(crate) fn guess_root(options: &ManifestOptions) -> Result<Option<PathBuf>> {
    let io = &options.files.io;
    let list = io.stamp(&options.files.find()?[0].path);
    let Some(first) = first_shard(&list)?.filter(|_| !list.is_remote()) else { return Ok(None) };
    let (path, base) = (absolute(list.path()), absolute(&options.files.base));
    let finds_it = |root: &&Path| {
        let mut options = options.clone();
        options.files.root = Some(root.into());
        resolver(&options, &list)(&first).is_file()
    };
    Ok(path.ancestors().skip(1).chain([&*base]).find(finds_it).map(PathBuf::from))
}
