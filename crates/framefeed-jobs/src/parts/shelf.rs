//! Keeps the finished parts of a job beside its output, on a disk or in a store.
//!
//! On a disk a part is a folder, which gets its name in one step. In a store its files go up first, and its marker
//! last. Either way a part is whole or missing, and two workers that have done the same one do no harm.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use framefeed::{Bytes, Error, Io, Result};
use framefeed_io::files::{remote, side_by_side, write_atomically};
use framefeed_manifest::UNFINISHED_PACK;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::marker::{FORMAT, Marker, Start};
use crate::product::Product;
use crate::staging::{Staging, path_in};
use crate::targets::is_in_store;

const MARKER: &str = "part.json";
/// The objects that a part has uploaded outside its own folder.
const UPLOADS: &str = "uploads";
const START: &str = "start.json";
/// The marker of some part, which each new part is held against.
const MODEL: &str = "model.json";
/// This file tells that some files may have left their parts already.
const MERGING: &str = "merging";
/// The requests that are under way at once. A large file takes several more.
const AT_ONCE: usize = 8;

pub(super) struct Shelf {
    pub(super) output: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) io: Io,
}

pub(super) fn to_json(value: &impl Serialize) -> Result<Bytes> {
    let json = serde_json::to_vec(value);
    json.map(Bytes::from).map_err(|error| Error::config(format!("a part cannot be recorded: {error}")))
}

impl Shelf {
    /// It is a hidden folder, `within` the output or beside it.
    pub(super) fn of(output: &Path, within: bool, io: Io) -> Self {
        let output = remote::url(output).map_or(output.into(), PathBuf::from);
        let mut name = std::ffi::OsString::from(".");
        name.extend([output.file_name().unwrap_or_default(), ".parts".as_ref()]);
        Self { folder: if within { output.join(".parts") } else { output.with_file_name(name) }, output, io }
    }

    /// The shelf of whatever job has begun to write this output.
    pub(super) fn find(output: &Path, io: Io) -> Result<Self> {
        let within = Self::of(output, true, io.clone());
        Ok(if within.start()?.is_some() || within.is_merging()? {
            within
        } else {
            Self::of(output, false, io)
        })
    }

    pub(super) fn place(&self, number: usize) -> PathBuf {
        self.folder.join(format!("{number:06}"))
    }

    fn failure(&self, error: std::io::Error) -> Error {
        Error::from(error).in_file(&self.folder)
    }

    /// `None` if there is no such file.
    pub(super) fn read(&self, path: &Path) -> Result<Option<Bytes>> {
        let file = self.io.stamp(path);
        match file.is_file() {
            // Another worker may replace a record at any time, so it is read as it is by then.
            true if file.is_remote() => {
                self.io.read_object(path.to_string_lossy().into()).map(|own| Some(own.1))
            }
            true => self.io.read(path).map(Some),
            false => Ok(None),
        }
    }

    fn read_json<T: DeserializeOwned>(&self, path: &Path, holds: impl Fn(&T) -> bool) -> Result<Option<T>> {
        let parse = |bytes: Bytes| {
            serde_json::from_slice(&bytes).ok().filter(holds).ok_or_else(|| {
                Error::malformed(format!("this is damaged, or is not of the format `{FORMAT}`"))
                    .note("remove its folder, and run the job again")
                    .in_file(path)
            })
        };
        self.read(path)?.map(parse).transpose()
    }

    fn write(&self, name: &str, bytes: Bytes) -> Result<()> {
        if !is_in_store(&self.folder) {
            std::fs::create_dir_all(&self.folder).map_err(|error| self.failure(error))?;
        }
        self.io.write(&self.folder.join(name), bytes)
    }

    pub(super) fn start(&self) -> Result<Option<Start>> {
        self.read_json(&self.folder.join(START), |_| true)
    }

    pub(super) fn note_start(&self, start: &Start) -> Result<()> {
        self.write(START, to_json(start)?)
    }

    /// A hidden folder for a part's files, which will lie beside `output`.
    pub(super) fn staging(&self, number: usize, output: &Path) -> Result<Staging> {
        match remote::url(&self.place(number)) {
            Some(url) => {
                Staging::beside(&std::env::temp_dir().join(xxh3_64(url.as_bytes()).to_string()), output)
            }
            None => {
                std::fs::create_dir_all(&self.folder).map_err(|error| self.failure(error))?;
                Staging::beside(&self.place(number), output)
            }
        }
    }

    /// The numbers of the finished parts, in their order.
    pub(super) fn finished(&self) -> Result<Vec<usize>> {
        let mut numbers: Vec<usize> = match (remote::url(&self.folder), self.folder.read_dir()) {
            (Some(url), _) => {
                let number = |name: &String| name.strip_suffix(MARKER)?.strip_suffix('/')?.parse().ok();
                self.io.objects_below(&url)?.iter().filter_map(number).collect()
            }
            (None, Err(error)) if error.kind() == NotFound => Vec::new(),
            (None, entries) => {
                let entries = entries
                    .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                    .map_err(|error| self.failure(error))?;
                entries.iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
            }
        };
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub(super) fn missing(&self, count: usize) -> Result<Vec<usize>> {
        let finished = self.finished()?;
        Ok((0..count).filter(|number| finished.binary_search(number).is_err()).collect())
    }

    /// `None` unless the part is finished.
    pub(super) fn marker(&self, number: usize) -> Result<Option<Marker>> {
        let holds = |own: &Marker| own.format == FORMAT && own.identity.part.number() == number;
        self.read_json(&self.place(number).join(MARKER), holds)
    }

    /// What `read` gives for each of some parts. A store is asked for several at once.
    pub(super) fn of_each<T: Send>(
        &self,
        numbers: &[usize],
        read: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let threads = if is_in_store(&self.folder) { 4 * AT_ONCE } else { 1 };
        side_by_side(numbers, threads, |&number| read(number)).into_iter().collect()
    }

    /// The marker of some part that has been finished, and if there is one, of a part that has scanned the whole corpus.
    pub(super) fn model(&self) -> Result<Option<Marker>> {
        match self.read_json(&self.folder.join(MODEL), |own: &Marker| own.format == FORMAT)? {
            None => self.finished()?.first().map_or(Ok(None), |&first| self.marker(first)),
            model => Ok(model),
        }
    }

    /// Makes a part of what lies in `staging`. It returns false if another worker has been quicker.
    pub(super) fn commit(&self, staging: &Staging, marker: &Marker) -> Result<bool> {
        let (place, json) = (self.place(marker.identity.part.number()), to_json(marker)?);
        let is_first = if is_in_store(&place) {
            self.upload(staging.folder(), marker, json.clone())?
        } else {
            write_atomically(staging.folder().join(MARKER), &json)?;
            match std::fs::rename(staging.folder(), &place) {
                Err(error) if !place.exists() => return Err(self.failure(error)),
                renamed => renamed.is_ok(),
            }
        };
        let model = self.read_json::<Marker>(&self.folder.join(MODEL), |_| true)?;
        let knows_more = |model: Marker| {
            let Marker { reading: own, .. } = marker;
            model.reading.is_alone
                && (!own.is_alone || (model.reading.conclusions.is_empty() && !own.conclusions.is_empty()))
        };
        // The parts may have been merged by now, and nothing must be left of them.
        if is_first && model.is_none_or(knows_more) && self.start()?.is_some() {
            _ = self.io.write(&self.folder.join(MODEL), json);
        }
        Ok(is_first)
    }

    fn upload(&self, folder: &Path, marker: &Marker, json: Bytes) -> Result<bool> {
        let (number, local) = (marker.identity.part.number(), Io::default());
        // A worker that is late must not touch what may have been merged.
        if self.start()?.is_none() || self.marker(number)?.is_some() {
            return Ok(false);
        }
        let (place, mut uploads) = (self.place(number), marker.product.uploads(folder)?);
        let urls = Vec::from_iter(uploads.iter().map(|(_, url)| url));
        self.io.write(&place.join(UPLOADS), to_json(&urls)?)?;
        if let Product::Shards(_) = marker.product {
            self.io.write(&self.output.join(UNFINISHED_PACK), Bytes::from_static(b"\n"))?;
        }
        // An old list must never be seen with new files.
        marker.product.replaced_list().map_or(Ok(()), |list| self.io.remove(list))?;
        let is_record = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".part-"))
        };
        let records = local.list(folder)?.into_iter().filter(is_record);
        uploads.extend(records.map(|path| (path.clone(), path_in(&place, &path))));
        let sent = side_by_side(&uploads, AT_ONCE, |(file, url)| self.io.write(url, local.read(file)?));
        sent.into_iter().collect::<Result<()>>()?;
        self.io.write(&place.join(MARKER), json).map(|()| true)
    }

    /// Makes a finished part a missing one.
    pub(super) fn discard(&self, number: usize) -> Result<()> {
        let place = self.place(number);
        if !is_in_store(&place) {
            return self
                .remove_folder(&place)
                .or_else(|error| if place.exists() { Err(error) } else { Ok(()) });
        }
        self.io.remove(&place.join(MARKER))?;
        self.remove_objects(
            &self.read_json(&place.join(UPLOADS), |_: &Vec<PathBuf>| true)?.unwrap_or_default(),
        )
    }

    /// Has a part scan the whole corpus when it is next run.
    pub(super) fn ask_for_whole_scan(&self, number: usize) -> Result<()> {
        self.write(&format!("whole-{number:06}"), Bytes::from_static(b"\n"))
    }

    pub(super) fn needs_whole_scan(&self, number: usize) -> Result<bool> {
        Ok(self.read(&self.folder.join(format!("whole-{number:06}")))?.is_some())
    }

    pub(super) fn is_merging(&self) -> Result<bool> {
        Ok(self.read(&self.folder.join(MERGING))?.is_some())
    }

    pub(super) fn begin_merging(&self) -> Result<()> {
        self.write(MERGING, Bytes::from_static(b"\n"))
    }

    fn remove_objects(&self, urls: &[PathBuf]) -> Result<()> {
        side_by_side(urls, 4 * AT_ONCE, |url| self.io.remove(url)).into_iter().collect()
    }

    /// The folder loses its name first, so that nobody finds only some of its files.
    fn remove_folder(&self, folder: &Path) -> Result<()> {
        let bin = Staging::beside(folder, &self.output)?;
        std::fs::rename(folder, bin.folder().join("removed")).map_err(|error| self.failure(error))
    }

    /// Whether a merge has published all, and was stopped while it cleared a store.
    pub(super) fn is_left_over(&self) -> Result<bool> {
        Ok(is_in_store(&self.folder) && self.is_merging()? && self.start()?.is_none())
    }

    /// Removes all the parts. In a store the record of their start goes first, and that of their merge last.
    pub(super) fn remove(&self) -> Result<()> {
        let Some(url) = remote::url(&self.folder) else { return self.remove_folder(&self.folder) };
        self.io.remove(&self.folder.join(START))?;
        let names = self.io.objects_below(&url)?.into_iter().filter(|name| name != MERGING);
        self.remove_objects(&Vec::from_iter(names.map(|name| self.folder.join(name))))?;
        self.io.remove(&self.folder.join(MERGING))
    }
}
