//! The audio of a stream that names its own: files, globs, folders, and `wav.scp` with or without `segments`.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use framefeed_audio::{HEAD_BYTES, has_audio_extension, recognize};
use framefeed_core::bstr::{ByteSlice, ByteVec};
use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Location, Place, Result, quoted};
use framefeed_corpus::Clip;
use framefeed_io::files::{self, Found, InputFiles, Lines, PathRules, StampedFile};
use framefeed_io::keys::{self, KeyMap, Keys};
use framefeed_io::{Index, Io, MappedVec};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::audio_paths::AudioPaths;
use crate::keyed_lines::{KeyedLines, is_keyless_comment};
use crate::listing::{Listing, Record};
use crate::rows::{checked, refuse_binary};
use crate::script::{self, WavScriptLine};

/// What one of the stream's paths has turned out to be.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum PathKind {
    File,
    Folder,
    Script,
    /// A script whose lines are paths alone, though some have spaces.
    ListOfPaths,
}

/// The recordings that the stream's paths name. None is decoded for it.
#[derive(Default, Serialize, Deserialize)]
struct Recordings {
    keys: Keys,
    by_key: KeyMap,
    /// For each recording, its line of a script, or its path below a folder.
    places: Keys,
    /// For each recording, the number of the path that names it, and its line there.
    origins: MappedVec<[u64; 2]>,
    /// The kind of each path.
    kinds: Vec<PathKind>,
    /// The scripts and the folders.
    consulted: Vec<StampedFile>,
    warnings: Vec<Error>,
}

pub(crate) struct AudioFiles {
    io: Io,
    found: Vec<Found>,
    rules: PathRules,
    recordings: Recordings,
    segments: Option<KeyedLines>,
}

impl AudioFiles {
    pub(crate) fn open(files: &InputFiles, segments: Option<&Path>) -> Result<Self> {
        let (io, found, rules) = (&files.io, files.find()?, files.rules());
        let recordings = io.get_or_scan_stamped(
            &("audio files", &found, &rules),
            || Recordings::list(io, &found, &rules),
            |listed| listed.consulted.clone(),
        )?;
        let read = |path: &Path| {
            let file = io.stamp(files.base.join(path));
            let lines = KeyedLines::cached(io, &file, false)?;
            let empty = || Error::new(ErrorKind::Empty, "found no segments").in_file(file.path());
            if lines.rows.len() == 0 { Err(empty()) } else { Ok(lines) }
        };
        Ok(Self { io: io.clone(), segments: segments.map(read).transpose()?, found, rules, recordings })
    }

    fn recording(&self, number: usize) -> Result<Clip> {
        let (place, [origin, _]) = (self.recordings.places.get(number), self.recordings.origins[number]);
        let path = &self.found[origin as usize].path;
        let resolve = |written: &[u8]| self.rules.resolve(written, path);
        Ok(match self.recordings.kinds[origin as usize] {
            PathKind::File => Clip::new(path),
            PathKind::Folder => Clip::new(path.join(place.to_path_lossy())),
            PathKind::Script => WavScriptLine::parse(checked(place)?)?.clip(resolve),
            PathKind::ListOfPaths => WavScriptLine::of_path(checked(place)?).clip(resolve),
        })
    }
}

impl Recordings {
    fn list(io: &Io, found: &[Found], rules: &PathRules) -> Result<Self> {
        let mut all = Self::default();
        for path in found {
            if path.is_folder(io) {
                all.add_folder(io, found, path)?;
            } else if is_script(io, path) {
                all.add_script(io, found, &path.path, rules)?;
            } else {
                all.kinds.push(PathKind::File);
                all.add(found, &keys::from_name(&path.name), b"", 0);
            }
        }
        if all.keys.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "found no audio").in_file(&*found[0].path));
        }
        Ok(all)
    }

    fn location(&self, found: &[Found], place: &[u8], [origin, line]: [u64; 2]) -> Location {
        let path = &found[origin as usize].path;
        match self.kinds[origin as usize] {
            PathKind::File => Location::new(path, Place::File),
            PathKind::Folder => Location::new(path.join(place.to_path_lossy()), Place::File),
            PathKind::Script | PathKind::ListOfPaths => Location::new(path, Place::Line(line)),
        }
    }

    fn locate(&self, found: &[Found], number: usize) -> Location {
        self.location(found, self.places.get(number), self.origins[number])
    }

    /// Adds a recording of the path whose kind was pushed last.
    fn add(&mut self, found: &[Found], key: &[u8], place: &[u8], line: u64) {
        let origin = [self.kinds.len() as u64 - 1, line];
        if let Some(first) = self.by_key.get(&self.keys, key) {
            let warning = Index::repeated_key(key).note(format_args!("in {}", self.locate(found, first)));
            return self.warnings.push(warning.at(self.location(found, place, origin)));
        }
        self.keys.push(key);
        self.by_key.insert(&self.keys, self.keys.len() - 1);
        self.places.push(place);
        self.origins.push(origin);
    }

    fn add_folder(&mut self, io: &Io, found: &[Found], folder: &Found) -> Result<()> {
        self.kinds.push(PathKind::Folder);
        let paths = io.walk(&folder.path, &mut self.consulted)?.into_par_iter();
        let audio: Vec<_> =
            paths.filter(|path| has_audio_extension(path) || starts_as_audio(io, path)).collect();
        if audio.is_empty() {
            self.warnings
                .push(Error::new(ErrorKind::Empty, "the folder has no audio files").in_file(&folder.path));
        }
        let separator: &[u8] = if folder.name.is_empty() { b"" } else { b"/" };
        for path in audio {
            let below = Vec::from_path_lossy(path.strip_prefix(&folder.path).unwrap_or(&path));
            self.add(found, &keys::from_name(&[&folder.name, separator, &below].concat()), &below, 0);
        }
        Ok(())
    }

    fn add_script(&mut self, io: &Io, found: &[Found], script: &Path, rules: &PathRules) -> Result<()> {
        let stamped = io.stamp(script);
        let text = stamped.read_text()?;
        refuse_binary(&text).map_err(|error| error.in_file(script))?;
        self.consulted.push(stamped);
        let lines = Lines::new(&text).filter(|line| !is_keyless_comment(line.text));
        if lines.clone().next().is_none() {
            self.warnings.push(Index::empty_part(script));
        }
        // `my calls/a.wav` can be a key and a path, or one path. The first line with a space decides for all.
        let exists = |line: WavScriptLine| io.is_file(&rules.resolve(&line.path, script));
        let with_space = lines.clone().map(|line| line.text).find(|line| line.find_byteset(b" \t").is_some());
        let has_no_keys = with_space.is_some_and(|line| {
            exists(WavScriptLine::of_path(line)) && !WavScriptLine::parse(line).is_ok_and(exists)
        });
        self.kinds.push(if has_no_keys { PathKind::ListOfPaths } else { PathKind::Script });
        for line in lines {
            let parsed = if has_no_keys {
                Ok(WavScriptLine::of_path(line.text))
            } else {
                WavScriptLine::parse(line.text)
            };
            // The fault of a line comes up again when its clip is wanted, and costs only that.
            let key = parsed
                .map_or_else(|_| files::words(line.text).next().unwrap_or_default().into(), |own| own.key);
            self.add(found, &key, line.text, line.number);
        }
        Ok(())
    }
}

impl Listing for AudioFiles {
    fn len(&self) -> usize {
        self.segments.as_ref().map_or(self.recordings.keys.len(), |segments| segments.rows.len())
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        Ok(Box::new(AudioRow { files: self, row }))
    }

    fn locate(&self, row: usize) -> Location {
        self.segments
            .as_ref()
            .map_or_else(|| self.recordings.locate(&self.found, row), |own| own.rows.locate(row))
    }

    fn files(&self) -> Vec<StampedFile> {
        let single =
            self.found.iter().zip(&self.recordings.kinds).filter(|(_, kind)| matches!(kind, PathKind::File));
        let single: Vec<PathBuf> = single.map(|(file, _)| file.path.clone()).collect();
        let listing = self.recordings.consulted.iter().chain(self.segments.iter().map(|own| &own.rows.file));
        self.io.stamp_all(&single).into_iter().chain(listing.cloned()).collect()
    }

    fn warnings(&self) -> Vec<Error> {
        let of_segments = self.segments.iter().flat_map(KeyedLines::warnings_as_segments);
        self.recordings.warnings.iter().cloned().chain(of_segments).collect()
    }

    fn is_scattered(&self) -> Option<bool> {
        Some(self.segments.is_none())
    }
}

struct AudioRow<'a> {
    files: &'a AudioFiles,
    row: usize,
}

impl Record for AudioRow<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        let AudioFiles { segments, recordings, .. } = self.files;
        Ok(segments.as_ref().map_or_else(|| recordings.keys.get(self.row), |own| own.key(self.row)).into())
    }

    fn recording(&self) -> Result<Cow<'_, [u8]>> {
        let named = self.files.segments.as_ref().and_then(|own| files::words(own.value(self.row)).next());
        named.map_or_else(|| self.key(), |name| Ok(name.into()))
    }

    fn value(&self, _: &str) -> Result<Option<Value<'_>>> {
        Ok(None)
    }

    fn clip(&self, _: &str, _: &AudioPaths) -> Result<Option<Clip>> {
        let AudioFiles { segments, recordings, .. } = self.files;
        let Some(segments) = segments else { return self.files.recording(self.row).map(Some) };
        let recording = |key: &[u8]| {
            let missing =
                || Error::new(ErrorKind::MissingKey, format!("no recording has the key {}", quoted(key)));
            self.files.recording(recordings.by_key.get(&recordings.keys, key).ok_or_else(missing)?)
        };
        script::segment(segments.value(self.row), recording).map(Some)
    }

    fn fields(&self) -> Vec<String> {
        vec!["audio".into()]
    }
}

fn head(io: &Io, path: &Path) -> Option<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    io.stamp(path).reader().ok()?.take(HEAD_BYTES as u64).read_to_end(&mut head).ok().map(|_| head)
}

/// In a store only names count. Otherwise an outage could leave a file out in silence.
fn starts_as_audio(io: &Io, path: &Path) -> bool {
    files::remote::url(path).is_none() && head(io, path).is_some_and(|head| recognize(&head).is_some())
}

/// Of a glob's matches only those that are named so are scripts. A file that is named by itself is one if it is text.
fn is_script(io: &Io, source: &Found) -> bool {
    if files::has_extension(&source.path, &["scp"]) {
        return true;
    }
    let is_text = |head: Vec<u8>| recognize(&head).is_none() && !files::decode_text(head.into()).contains(&0);
    !source.by_glob && !has_audio_extension(&source.path) && head(io, &source.path).is_none_or(is_text)
}
