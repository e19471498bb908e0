//! Builds a corpus's index from its scripts and its files' headers.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;

use framefeed_core::{Error, ErrorKind, Location, Place, Result, limits};
use framefeed_io::files::{self, DataFiles, Found, Lines, PathRules, StampedFile, remote};
use framefeed_io::{Index, Io, Records, keys};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::file::SNIFFED;
use crate::{Header, ParameterKind, ScriptLine, hints};

/// Where a sequence is stored, and where it is listed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct HtkEntry {
    pub(crate) file: u32,
    pub(crate) first: u32,
    /// Whether it is listed without a range, and so is the whole file.
    pub(crate) whole: bool,
    source: u32,
    /// The line of the script, or 0 for a file that was named directly.
    line: u32,
}

/// What all the files of a stream have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Form {
    pub(crate) dim: usize,
    pub(crate) period: u32,
    pub(crate) kind: ParameterKind,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HtkScan {
    pub(crate) index: Index,
    pub(crate) entries: Records<HtkEntry>,
    pub(crate) scripts: Vec<StampedFile>,
    pub(crate) files: DataFiles,
    /// Each file's header, or `None` if it cannot be read.
    pub(crate) headers: Vec<Option<Header>>,
    pub(crate) form: Form,
}

impl HtkEntry {
    pub(crate) fn location(&self, sources: &[Found]) -> Location {
        let place = if self.line == 0 { Place::File } else { Place::Line(self.line.into()) };
        Location::new(&sources[self.source as usize].path, place)
    }
}

/// The entries of the scripts, before any feature file is opened.
struct HtkListing {
    index: Index,
    entries: Records<HtkEntry>,
    scripts: Vec<StampedFile>,
    paths: Vec<PathBuf>,
    file_numbers: HashMap<PathBuf, u32>,
}

impl HtkListing {
    fn file_number(&mut self, path: PathBuf) -> u32 {
        *self.file_numbers.entry(path).or_insert_with_key(|path| {
            self.paths.push(path.clone());
            self.paths.len() as u32 - 1
        })
    }

    /// Adds an entry unless its key, which comes from `name`, is taken, and tells whether it did.
    fn add(&mut self, key: &[u8], name: &[u8], entry: HtkEntry, len: u32, sources: &[Found]) -> bool {
        if let Some(first) = self.index.find(key) {
            let first = format_args!("in {}", self.entries.get(first).location(sources));
            let warning = Index::repeated_key(key).note(first).at(entry.location(sources));
            self.index.warn(hints::for_repeated_key(warning, name));
            return false;
        }
        self.index.push(key, &[len]);
        self.entries.push(entry);
        true
    }

    fn add_script(&mut self, io: &Io, sources: &[Found], source: usize, rules: &PathRules) -> Result<()> {
        let script = &sources[source].path;
        let stamped = io.stamp(script);
        let text = stamped.read_text()?;
        self.scripts.push(stamped);
        let Some(first) = Lines::new(&text).next() else {
            self.index.warn(Index::empty_part(script));
            return Ok(());
        };
        // A key may happen to start as another format's files do.
        let is_entry = first
            .check()
            .and_then(|()| ScriptLine::parse(first.text))
            .is_ok_and(|line| line.name != line.path);
        if let Some(other) = files::recognize(&text).filter(|_| !is_entry) {
            let message = format!("expected a script of HTK feature files, but this is {other}");
            return Err(Error::new(ErrorKind::WrongKind, message).in_file(script));
        }
        // The lines of an archive come together, so most need no look-up of their path.
        let mut previous: (&[u8], u32) = (b"", 0);
        for line in Lines::new(&text) {
            line.check().map_err(|error| {
                error.context("in a script of feature files").at_line(script, line.number)
            })?;
            let mut entry =
                HtkEntry { source: source as u32, line: line.number as u32, ..HtkEntry::default() };
            match ScriptLine::parse(line.text) {
                Ok(parsed) => {
                    if parsed.path != previous.0 {
                        previous = (parsed.path, self.file_number(rules.resolve(parsed.path, script)));
                    }
                    let Range { start, end } = parsed.frames.clone().unwrap_or(0..0);
                    (entry.file, entry.first, entry.whole) = (previous.1, start, parsed.frames.is_none());
                    self.add(&parsed.key(), parsed.name, entry, end - start, sources);
                }
                Err(error) => {
                    if self.add(error.key().map_or(&[], |key| key), b"", entry, 0, sources) {
                        self.index.set_fault(self.index.len() - 1, error.at(entry.location(sources)));
                    }
                }
            }
        }
        Ok(())
    }
}

impl HtkScan {
    pub(crate) fn new(io: &Io, sources: &[Found], rules: &PathRules, dim: Option<usize>) -> Result<Self> {
        let mut listing = HtkListing {
            index: Index::new(1),
            entries: Records::default(),
            scripts: Vec::new(),
            paths: Vec::new(),
            file_numbers: HashMap::new(),
        };
        for (number, source) in sources.iter().enumerate() {
            if is_script(io, source) {
                listing.add_script(io, sources, number, rules)?;
            } else {
                let file = listing.file_number(source.path.clone());
                let entry = HtkEntry { file, whole: true, source: number as u32, ..HtkEntry::default() };
                listing.add(&keys::from_name(&source.name), &source.name, entry, 0, sources);
            }
        }
        let HtkListing { mut index, entries, scripts, paths, .. } = listing;
        let open = |path: PathBuf| {
            let file = io.stamp(path);
            let hint = |error| hints::for_missing_file(error, file.path().as_os_str().as_encoded_bytes());
            (read_header(&file).map_err(hint), file)
        };
        let (opened, stamped): (Vec<Result<(Header, u64)>>, Vec<_>) =
            remote::with_threads_for(paths.first().cloned().as_deref(), || {
                paths.into_par_iter().map(open).unzip()
            });
        // A script that was replaced meanwhile may be of other archives than these.
        scripts.iter().try_for_each(StampedFile::check)?;

        let listed = (0..index.len()).filter(|&sequence| index.fault(sequence).is_none());
        let form = commonest_form(
            listed.filter_map(|sequence| opened[entries.get(sequence).file as usize].as_ref().ok()),
            dim,
        );
        for (sequence, entry) in entries.iter().enumerate() {
            if index.fault(sequence).is_some() {
                continue;
            }
            let checked = opened[entry.file as usize].clone().and_then(|(header, size)| {
                form.map_or(Ok(()), |form| form.check(&header, dim))?;
                let len = if entry.whole { header.frames } else { index.lengths(sequence)[0] };
                if entry.whole {
                    header.check_whole(size)
                } else {
                    header.check_range(entry.first..entry.first + len, size)
                }?;
                if len == 0 {
                    return Err(Error::new(ErrorKind::Empty, "the file has no frames"));
                }
                limits::sequence_length(len.into())
            });
            match checked.map_err(|error| error.in_file(stamped[entry.file as usize].path())) {
                Ok(len) => index.set_lengths(sequence, &[len]),
                Err(error) if entry.line == 0 => index.set_fault(sequence, error),
                Err(error) => index
                    .set_fault(sequence, error.note(format_args!("listed in {}", entry.location(sources)))),
            }
        }
        index.cut_chunks();

        let form = form.filter(|form| dim.is_none_or(|dim| dim == form.dim)).ok_or_else(|| {
            match index.is_empty() {
                true => {
                    Error::new(ErrorKind::Empty, "the script lists no features").in_file(&sources[0].path)
                }
                false => index
                    .fault(0)
                    .expect("no entry is usable")
                    .clone()
                    .note("no other entry can be read either"),
            }
        })?;
        let mut files = DataFiles::default();
        stamped.into_iter().for_each(|file| _ = files.push_stamped(file));
        let headers = opened.into_iter().map(|opened| Some(opened.ok()?.0)).collect();
        Ok(Self { index, entries, scripts, files, headers, form })
    }

    /// Every script and feature file.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &StampedFile> {
        self.scripts.iter().chain(self.files.iter())
    }
}

/// A glob matches feature files, or scripts named `.scp`. Any other path is a script, unless it has
/// an HTK header.
fn is_script(io: &Io, source: &Found) -> bool {
    let named_script = files::has_extension(&source.path, &["scp"]);
    let whole_file =
        || read_header(&io.stamp(&source.path)).is_ok_and(|(header, size)| header.check_whole(size).is_ok());
    named_script || !(source.by_glob || (io.is_file(&source.path) && whole_file()))
}

fn read_header(file: &StampedFile) -> Result<(Header, u64)> {
    let (size, file) = (file.size(), file.reader()?);
    let mut start = Vec::with_capacity(SNIFFED);
    file.take(SNIFFED as u64).read_to_end(&mut start)?;
    Ok((Header::parse(&start, size)?, size))
}

/// The form of most entries, so that one odd file is skipped even if it comes first. The dimension
/// that the user gave goes before all others, files that are cut count last, and a tie goes to the
/// earliest.
fn commonest_form<'a>(files: impl Iterator<Item = &'a (Header, u64)>, dim: Option<usize>) -> Option<Form> {
    let mut votes: HashMap<Form, (usize, usize, Reverse<usize>)> = HashMap::new();
    for (place, (header, size)) in files.enumerate() {
        let form = Form { dim: header.dim, period: header.period, kind: header.kind.content() };
        let (whole, cut, _) = votes.entry(form).or_insert((0, 0, Reverse(place)));
        *if *size >= header.file_size() { whole } else { cut } += 1;
    }
    votes.into_iter().max_by_key(|&(form, votes)| (dim == Some(form.dim), votes)).map(|(form, _)| form)
}

impl Form {
    fn check(self, header: &Header, given_dim: Option<usize>) -> Result<()> {
        let dim = given_dim.unwrap_or(self.dim);
        if header.dim != dim {
            let reason = if given_dim.is_some() {
                "`dim`, which does not count context"
            } else {
                "as in the other files"
            };
            let message = format!("a frame has {} values, expected {dim} ({reason})", header.dim);
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        if (header.kind.content(), header.period) != (self.kind, self.period) {
            let message = format!(
                "the file is {} with a period of {}, expected {} with a period of {} as in the other files",
                header.kind.content(),
                header.period,
                self.kind,
                self.period
            );
            return Err(Error::new(ErrorKind::WrongKind, message));
        }
        Ok(())
    }
}
