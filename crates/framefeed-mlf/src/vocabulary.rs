//! Collects the names of labels, for a state list that tells them all apart.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use framefeed_core::{Error, Result};
use framefeed_io::Io;
use framefeed_io::files::{Found, Line, PathRules};
use framefeed_text::quoting::spelling;

use crate::doubts::{Doubt, DoubtLog};
use crate::folder::{holds_single_labels, label_files, single_label_files};
use crate::structure::{self, BodyLine, Structure, at_line};
use crate::{Body, is_label_file, line};

/// The names that a reader would look up: the first level of each entry's first transcription.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// let path = folder.path().join("u.lab");
/// std::fs::write(&path, "0 300000 sil\n300000 900000 \"a b\"\n900000 1000000 sil\n")?;
///
/// let mut vocabulary = framefeed_mlf::Vocabulary::default();
/// vocabulary.add(&path)?;
/// assert_eq!(vocabulary.lines(), [(b"\"a b\"".to_vec(), 1), (b"sil".to_vec(), 2)]);
/// # Ok::<(), framefeed_core::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Vocabulary {
    pub(crate) io: Io,
    counts: HashMap<Vec<u8>, u64>,
    /// The places of the names whose order is given.
    places: HashMap<Vec<u8>, usize>,
    paths: Vec<PathBuf>,
    doubts: DoubtLog,
}

impl Vocabulary {
    /// An empty one, which reads its files through `io`.
    pub fn new(io: Io) -> Self {
        Self { io, ..Self::default() }
    }

    /// Adds the labels of an MLF, whose redirections are followed, of a label file, or of a folder of those.
    pub fn add(&mut self, path: &Path) -> Result<()> {
        if path.is_dir() {
            self.add_folder(path, true)
        } else {
            self.add_file(path, is_label_file(path), true)
        }
    }

    /// Adds each of `sources`. Among a glob's matches, it tells label files from MLFs as a reader does.
    pub fn add_all(&mut self, sources: &[Found]) -> Result<()> {
        sources.iter().zip(single_label_files(&self.io, sources)).try_for_each(|(source, is_single)| {
            match is_single {
                true => self.add_file(&source.path, true, true),
                false => self.add(&source.path),
            }
        })
    }

    /// Adds one label of another format.
    pub fn add_name(&mut self, name: &[u8]) {
        match self.counts.get_mut(name) {
            Some(count) => *count += 1,
            None => _ = self.counts.insert(name.into(), 1),
        }
    }

    /// Lists a name, even if no label has it, after those that were placed before and ahead of all others.
    pub fn place_name(&mut self, name: &[u8]) {
        let next = self.places.len();
        self.places.entry(name.into()).or_insert(next);
        self.counts.entry(name.into()).or_default();
    }

    /// Each name as a line of a state list, with the number of its labels. Those without a place are sorted.
    pub fn lines(&self) -> Vec<(Vec<u8>, u64)> {
        let mut counts: Vec<_> = self.counts.iter().collect();
        counts.sort_by_cached_key(|&(name, _)| (self.places.get(name).copied().unwrap_or(usize::MAX), name));
        counts.into_iter().map(|(name, &count)| (spelling(name), count)).collect()
    }

    /// Every file that was read.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// What may not have been read as it was meant.
    pub fn warnings(&self) -> impl Iterator<Item = Error> {
        self.doubts.warnings()
    }

    fn add_folder(&mut self, folder: &Path, subfolders: bool) -> Result<()> {
        label_files(&self.io, folder, subfolders, |_| {})?
            .iter()
            .try_for_each(|path| self.add_file(path, true, false))
    }

    /// Only a file that the user has named may redirect, so that no chain of them is endless.
    fn add_file(&mut self, path: &Path, is_single: bool, may_redirect: bool) -> Result<()> {
        self.paths.push(path.to_owned());
        let text = self.io.read_text(path)?;
        let mut add = || {
            if is_single && !structure::is_mlf(&text) || holds_single_labels(path, &text, false) {
                return self.add_entry(&mut Structure::new(&text, true), path);
            }
            structure::check_header(&text)?;
            let mut structure = Structure::in_mlf(&text, 0..text.len());
            while let Some((head, line)) = structure.head()? {
                match head.redirection {
                    Some(Body::Redirection { folder, subfolders }) if may_redirect => {
                        self.add_folder(&PathRules::default().resolve(&folder, path), subfolders)?;
                    }
                    Some(_) => {
                        return Err(at_line(
                            Error::malformed("a label file in a folder cannot redirect"),
                            line,
                        ));
                    }
                    None => {
                        self.add_entry(&mut structure, path).map_err(|error| error.for_key(&head.pattern))?
                    }
                }
            }
            self.doubts.add(structure.doubts, path, 0, None);
            Ok(())
        };
        add().map_err(|error| error.in_file(path))
    }

    fn add_entry(&mut self, structure: &mut Structure<'_>, path: &Path) -> Result<()> {
        while let Some(found) = structure.body_line()? {
            let BodyLine::Label(line) = found else {
                while structure.body_line()?.is_some() {}
                break;
            };
            let doubt = self.add_line(line).map_err(|error| at_line(error, line.number))?;
            doubt.into_iter().for_each(|doubt| structure.doubts.note(doubt, line.number));
        }
        self.doubts.add(std::mem::take(&mut structure.doubts), path, 0, None);
        Ok(())
    }

    fn add_line(&mut self, Line { text, .. }: Line<'_>) -> Result<Option<Doubt>> {
        let fields = line::fields(text)?;
        let (name, doubt) = match line::spaced_name(text) {
            // Times with decimals are not HTK's, so no higher level follows the name.
            Some(whole) if text[..text.len() - whole.len()].contains(&b'.') => (whole.into(), None),
            Some(_) => (fields.name.meant(), Some(Doubt::SpacedName)),
            None => (fields.name.meant(), line::has_several_words(text)?.then_some(Doubt::SeveralWords)),
        };
        self.add_name(&name);
        Ok(doubt)
    }
}
