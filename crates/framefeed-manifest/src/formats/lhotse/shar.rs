//! Lhotse's Shar: beside each `cuts.000000.jsonl.gz` lie a `recording.000000.tar`, and a tar or a list for each
//! custom field.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use framefeed_audio::AUDIO_EXTENSIONS;
use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Result, StoredArray, quoted};
use framefeed_corpus::{Archive, Clip};
use framefeed_io::Io;
use framefeed_io::files::{self, StampedFile};

use crate::cached::{each, existing};
use crate::json::{self, Members};
use crate::rows::Rows;
use crate::shard::{Shard, ShardKind};

/// The field, the number and the rest of a name such as `recording.000000.tar`. In a Shar that is not sharded, the
/// number is empty.
fn parts(path: &Path) -> Option<[&str; 3]> {
    let (field, rest) = path.file_name()?.to_str()?.split_once('.')?;
    let (number, rest) =
        rest.split_once('.').filter(|(number, _)| number.parse::<u64>().is_ok()).unwrap_or(("", rest));
    ["tar", "jsonl", "jsonl.gz"].contains(&rest).then_some([field, number, rest])
}

/// Any manifest may be called `cuts.jsonl.gz`, so without a number it takes a Shar's tar, which `has_file` tells of.
fn is_shar_cuts(path: &Path, has_file: impl Fn(&Path) -> bool) -> bool {
    let has_tar =
        || ["recording.tar", "features.tar"].iter().any(|name| has_file(&path.with_file_name(name)));
    matches!(parts(path), Some(["cuts", number, "jsonl" | "jsonl.gz"]) if !number.is_empty() || has_tar())
}

pub(crate) fn is_cuts(io: &Io, path: &Path) -> bool {
    is_shar_cuts(path, |tar| matches!(io.first_file([tar.into()]), Ok(Some(_))))
}

/// Whether the files of a folder are a Shar.
pub(crate) fn is_shar(files: &[PathBuf]) -> bool {
    files.iter().any(|path| is_shar_cuts(path, |tar| files.iter().any(|own| own == tar)))
}

/// The cuts in a folder.
pub(super) fn cuts_in(io: &Io, folder: &Path) -> Result<Vec<StampedFile>> {
    let (cuts, others): (Vec<_>, Vec<_>) = io.list(folder)?.into_iter().partition(|path| is_cuts(io, path));
    let numbers: HashSet<_> = cuts.iter().filter_map(|path| Some(parts(path)?[1])).collect();
    if let Some(tar) = others
        .iter()
        .find(|path| matches!(parts(path), Some(["recording", number, "tar"]) if !number.is_empty() && !numbers.contains(number)))
    {
        let error = Error::new(ErrorKind::MissingKey, "the Shar has no cuts for this tar");
        return Err(error.note("a `path` that ends in cuts.* reads the rest").in_file(tar));
    }
    if cuts.is_empty() {
        let error = Error::config(
            "format = \"lhotse\" takes a file as its `path`, or a Shar's folder with a cuts.000000.jsonl.gz",
        );
        return Err(error.note("`framefeed init` writes a config for a corpus").in_file(folder));
    }
    existing(io, &cuts)
}

/// What lies beside one file of cuts, by field.
#[derive(Default)]
pub(super) struct Shar {
    pub(super) tars: BTreeMap<String, Arc<Shard>>,
    lists: BTreeMap<String, Rows>,
}

impl Shar {
    /// One for each of `manifests`. It is empty for those that are no part of a Shar.
    pub(super) fn beside(manifests: &[&Path], io: &Io) -> Result<Vec<Self>> {
        let mut folders: HashMap<&Path, Option<HashMap<String, Vec<PathBuf>>>> = HashMap::new();
        let mut found = Vec::new();
        for (owner, manifest) in manifests.iter().enumerate().filter(|(_, path)| is_cuts(io, path)) {
            let (folder, [_, number, _]) =
                (manifest.parent().unwrap_or(Path::new("")), parts(manifest).expect("it is cuts"));
            if !folders.contains_key(folder) {
                folders.insert(folder, by_number(io, folder)?);
            }
            let own = match &folders[folder] {
                Some(listed) => listed.get(number).cloned().unwrap_or_default(),
                None => (["recording", "features"].iter())
                    .map(|field| folder.join(format!("{field}.{number}.tar").replace("..", ".")))
                    .filter(|path| io.is_file(path))
                    .collect(),
            };
            found.extend(own.into_iter().map(|path| (owner, path)));
        }
        let (tars, lists): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(_, path)| files::has_extension(path, &["tar"]));
        let stamps = |found: &[(usize, PathBuf)]| {
            existing(io, &found.iter().map(|(_, path)| path.clone()).collect::<Vec<_>>())
        };
        let field = |path: &Path| parts(path).expect("it was found so")[0].to_owned();
        let mut all: Vec<_> = manifests.iter().map(|_| Self::default()).collect();
        for ((owner, path), tar) in tars.iter().zip(Shard::open_all(ShardKind::Tar, &stamps(&tars)?, io)?) {
            all[*owner].tars.insert(field(path), tar);
        }
        let read = |file| json::without_nan(Rows::read(file)?)?.with_lines();
        for ((owner, path), rows) in
            lists.iter().zip(each(&stamps(&lists)?, io, "shar lists", read, |_| Vec::new())?)
        {
            all[*owner].lists.insert(field(path), rows);
        }
        Ok(all)
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &StampedFile> {
        self.tars.values().map(|tar| tar.file()).chain(self.lists.values().map(|rows| &rows.file))
    }

    pub(super) fn listed_fields(&self) -> impl Iterator<Item = String> {
        self.lists.keys().cloned()
    }

    /// All the audio that a cut has in a field.
    pub(super) fn clip(&self, field: &str, cut: &str) -> Result<Clip> {
        self.member("audio", field, cut, AUDIO_EXTENSIONS.into_iter().chain(["original"]), Shard::clip_named)
    }

    /// All of the array that a cut has in a field.
    pub(super) fn array(&self, field: &str, cut: &str) -> Result<StoredArray<Clip>> {
        self.member("array", field, cut, ["npy", "llc"], Shard::array_named)
    }

    fn member<T>(
        &self,
        what: &str,
        field: &str,
        cut: &str,
        extensions: impl IntoIterator<Item = &'static str>,
        named: fn(&Arc<Shard>, &[u8]) -> Option<T>,
    ) -> Result<T> {
        let tar = self.tars.get(field).ok_or_else(|| {
            Error::config(format!(
                "the cut's {what} is in a Shar, but no {field}.NNNNNN.tar lies beside its cuts.NNNNNN.jsonl.gz"
            ))
        })?;
        let missing = || {
            Error::new(ErrorKind::MissingKey, format!("the tar has no {what} for this cut"))
                .in_file(tar.file().path())
        };
        extensions
            .into_iter()
            .find_map(|extension| named(tar, format!("{cut}.{extension}").as_bytes()))
            .ok_or_else(missing)
    }

    pub(super) fn value(&self, field: &str, row: usize, cut: &str) -> Result<Option<Value<'_>>> {
        let Some(rows) = self.lists.get(field).filter(|rows| row < rows.len()) else { return Ok(None) };
        let line: Members<'_> = json::parse(rows.get(row)).map_err(|error| error.at(rows.locate(row)))?;
        let other = line.value("cut_id")?.map(|id| id.bytes).unwrap_or_default();
        if other != cut.as_bytes() {
            let message = format!("the line is of the cut {}, so the files are out of step", quoted(&other));
            return Err(Error::new(ErrorKind::MissingKey, message).at(rows.locate(row)));
        }
        line.value(field)
    }
}

/// The files that hold fields, by their numbers. `None` on a web server, which cannot list.
fn by_number(io: &Io, folder: &Path) -> Result<Option<HashMap<String, Vec<PathBuf>>>> {
    let paths = match io.list(folder) {
        Err(error) if error.kind() == ErrorKind::Config => return Ok(None),
        paths => paths?,
    };
    let mut all = HashMap::<_, Vec<_>>::new();
    for path in &paths {
        if let Some([_, number, _]) = parts(path).filter(|[field, ..]| !["", "cuts"].contains(field)) {
            all.entry(number.to_owned()).or_default().push(path.clone());
        }
    }
    Ok(Some(all))
}
