//! Lists the recordings that files, globs, folders and scripts name. It decodes none.

use std::io::Read;
use std::path::{Path, PathBuf};

use framefeed_core::bstr::{ByteSlice, ByteVec};
use framefeed_core::{Error, ErrorKind, Location, Place, Result};
use framefeed_io::files::{self, Found, Line, Lines, PathRules, StampedFile};
use framefeed_io::{Index, keys};
use rayon::prelude::*;

use super::pipe::{Effect, Pipe};
use framefeed_audio::{HEAD_BYTES, has_audio_extension, recognize};

/// Where a line of a `wav.scp` finds its audio.
#[derive(Clone, Debug, PartialEq)]
pub struct ScriptLine {
    /// The key of the recording.
    pub key: Vec<u8>,
    /// The file, as written.
    pub path: Vec<u8>,
    /// Where the audio starts, if the file is an archive.
    pub offset: Option<u64>,
    pub(super) effects: Vec<Effect>,
}

impl ScriptLine {
    /// Parses `key path`, `key archive:offset`, `key command |`, or a path alone.
    pub fn parse(line: &[u8]) -> Result<Self> {
        let (key, place) = line.split_at(line.find_byteset(b" \t").unwrap_or(line.len()));
        Ok(match place.trim_ascii() {
            command @ ([.., b'|'] | []) if line.ends_with(b"|") => {
                Self::new(key.into(), Pipe::parse(if command.is_empty() { line } else { command })?)
            }
            [] => Self::of_path(line),
            place => Self::new(key.into(), Pipe { place: unquoted(place).into(), effects: Vec::new() }),
        })
    }

    fn of_path(line: &[u8]) -> Self {
        let place = unquoted(line);
        Self::new(keys::from_name(place), Pipe { place: place.into(), effects: Vec::new() })
    }

    fn new(key: Vec<u8>, Pipe { place, effects }: Pipe) -> Self {
        let in_archive = place
            .rsplit_once_str(":")
            .and_then(|(path, digits)| Some((path, digits.to_str().ok()?.parse().ok()?)));
        let (path, offset) = in_archive.map_or((&place[..], None), |(path, offset)| (path, Some(offset)));
        Self { key, path: path.into(), offset, effects }
    }
}

fn unquoted(path: &[u8]) -> &[u8] {
    if let [b'"', inner @ .., b'"'] = path { inner } else { path }
}

/// A recording, before its file is looked at.
pub(super) struct Listed {
    pub(super) path: PathBuf,
    pub(super) offset: Option<u64>,
    pub(super) effects: Vec<Effect>,
    /// The number of its script among the listing's `consulted`, and its line.
    pub(super) line: Option<(usize, u64)>,
}

pub(super) struct Listing {
    /// The recordings' keys, and the warnings.
    pub(super) index: Index,
    pub(super) recordings: Vec<Listed>,
    /// The scripts and the folders.
    pub(super) consulted: Vec<StampedFile>,
}

impl Listing {
    pub(super) fn new(sources: &[Found], rules: &PathRules) -> Result<Self> {
        let mut listing = Self { index: Index::new(1), recordings: Vec::new(), consulted: Vec::new() };
        for source in sources {
            if source.is_folder() {
                listing.add_folder(source)?;
            } else if is_script(source) {
                listing.add_script(&source.path, rules)?;
            } else {
                listing.add_file(&source.name, source.path.clone());
            }
        }
        Ok(listing)
    }

    pub(super) fn locate(&self, recording: &Listed) -> Location {
        match recording.line {
            Some((script, line)) => Location::new(self.consulted[script].path(), Place::Line(line)),
            None => Location::new(&recording.path, Place::File),
        }
    }

    fn add(&mut self, key: &[u8], recording: Listed) {
        if let Some(first) = self.index.find(key) {
            let first = self.locate(&self.recordings[first]);
            return self
                .index
                .warn(Index::repeated_key(key).note(format_args!("in {first}")).at(self.locate(&recording)));
        }
        self.index.push(key, &[0]);
        self.recordings.push(recording);
    }

    fn add_file(&mut self, name: &[u8], path: PathBuf) {
        self.add(&keys::from_name(name), Listed { path, offset: None, effects: Vec::new(), line: None });
    }

    fn add_folder(&mut self, folder: &Found) -> Result<()> {
        let paths = files::walk(&folder.path, &mut self.consulted)?;
        let audio: Vec<_> =
            paths.into_par_iter().filter(|path| has_audio_extension(path) || starts_as_audio(path)).collect();
        if audio.is_empty() {
            self.index
                .warn(Error::new(ErrorKind::Empty, "the folder has no audio files").in_file(&folder.path));
        }
        for path in audio {
            let below = Vec::from_path_lossy(path.strip_prefix(&folder.path).unwrap_or(&path)).into_owned();
            let separator: &[u8] = if folder.name.is_empty() { b"" } else { b"/" };
            self.add_file(&[&folder.name, separator, &below].concat(), path);
        }
        Ok(())
    }

    fn add_script(&mut self, script: &Path, rules: &PathRules) -> Result<()> {
        let (stamped, number) = (StampedFile::new(script), self.consulted.len());
        let text = stamped.read_text()?;
        self.consulted.push(stamped);
        if Lines::new(&text).next().is_none() {
            self.index.warn(Index::empty_part(script));
        }
        // `my calls/a.wav` can be a key and a path, or one path. The first line with a space decides for all.
        let exists = |line: ScriptLine| files::is_file(&rules.resolve(&line.path, script));
        let with_space =
            Lines::new(&text).map(|line| line.text).find(|line| line.find_byteset(b" \t").is_some());
        let has_no_keys = with_space.is_some_and(|line| {
            exists(ScriptLine::of_path(line)) && !ScriptLine::parse(line).is_ok_and(exists)
        });
        let parse = |line: Line<'_>| {
            line.check()?;
            if has_no_keys { Ok(ScriptLine::of_path(line.text)) } else { ScriptLine::parse(line.text) }
        };
        for line in Lines::new(&text) {
            let ScriptLine { key, path, offset, effects } =
                parse(line).map_err(|error| error.at_line(script, line.number))?;
            self.add(
                &key,
                Listed {
                    path: rules.resolve(&path, script),
                    offset,
                    effects,
                    line: Some((number, line.number)),
                },
            );
        }
        Ok(())
    }
}

fn head(path: &Path) -> Option<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    StampedFile::new(path).reader().ok()?.take(HEAD_BYTES as u64).read_to_end(&mut head).ok().map(|_| head)
}

/// In a store only names count. Otherwise an outage could leave a file out in silence.
fn starts_as_audio(path: &Path) -> bool {
    files::remote::url(path).is_none() && head(path).is_some_and(|head| recognize(&head).is_some())
}

/// Of a glob's matches only those that are named so are scripts. A file that is named by itself is one if it is text.
fn is_script(source: &Found) -> bool {
    if files::has_extension(&source.path, &["scp"]) {
        return true;
    }
    let is_text = |head: Vec<u8>| recognize(&head).is_none() && !files::decode_text(head.into()).contains(&0);
    !source.by_glob && !has_audio_extension(&source.path) && head(&source.path).is_none_or(is_text)
}
