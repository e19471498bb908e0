//! Checks all the labels of a corpus, in parallel, and builds their index.

use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::ByteVec;
use framefeed_core::{Bytes, Error, ErrorKind, Location, Place, Result, Segment, Shared};
use framefeed_io::files::{self, Found, PathRules, StampedFile, remote};
use framefeed_io::{Index, Io, MappedVec, Records, keys};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::classify::{Classified, Classifier, Rules, missing_times};
use crate::doubts::{DoubtLog, Doubts};
use crate::folder::{label_files, single_label_files};
use crate::pattern::Patterns;
use crate::structure::{self, Structure};
use crate::timing::LengthDoubt;
use crate::{Body, TimeUnit};

/// The text that one thread parses at a time.
const BLOCK: usize = 1 << 20;
/// The blocks whose results are held at once, before they are added to the index.
const BLOCKS_AT_ONCE: usize = 64;
/// Segments are kept in memory up to this many bytes; later entries are parsed again when read.
const KEPT_BYTES: usize = 48 << 20;

/// A text that holds labels.
#[derive(Serialize, Deserialize)]
pub(crate) struct LabelFile {
    pub(crate) stamped: StampedFile,
    /// Whether it is a single label file rather than an MLF.
    pub(crate) headless: bool,
    /// For a file that a redirection leads to, the pattern that a key must match too.
    pub(crate) guard: Option<Vec<u8>>,
    pub(crate) size: usize,
}

/// Where an entry is written.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) file: u32,
    pub(crate) line: u32,
    /// The offset of the line after the pattern.
    pub(crate) body: usize,
    /// Whether its pattern starts with `*/`, which its key leaves out.
    pub(crate) in_any_folder: bool,
    pub(crate) max_class: u32,
    pub(crate) length_doubt: Option<LengthDoubt>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MlfScan {
    pub(crate) index: Index,
    pub(crate) entries: Records<Entry>,
    pub(crate) files: Vec<LabelFile>,
    /// The folders that were listed, for the cache to watch.
    pub(crate) folders: Vec<StampedFile>,
    pub(crate) patterns: Patterns,
    pub(crate) max_class: u32,
    pub(crate) timed: bool,
    /// The segments of the first entries.
    #[serde(skip)]
    pub(crate) kept: Vec<Shared<Segment>>,
    /// The text of each MLF, once it is known to be needed again.
    #[serde(skip)]
    pub(crate) texts: Vec<(usize, Bytes)>,
}

/// An entry as a block's parser found it. Lines count from the block's start.
struct Parsed {
    key: Vec<u8>,
    line: u64,
    body: usize,
    content: Content,
}

enum Content {
    Labels { segments: Range<usize>, len: u32, max_class: u32, details: Classified },
    Redirection { folder: Vec<u8>, subfolders: bool },
}

struct ScannedBlock {
    entries: Vec<Parsed>,
    segments: Shared<Segment>,
    lines: u64,
    /// The doubts that arose after its last entry.
    last_doubts: Doubts,
}

pub(crate) struct MlfScanner<'a> {
    io: &'a Io,
    rules: &'a Rules,
    paths: &'a PathRules,
    scan: MlfScan,
    kept_bytes: usize,
    /// Each entry without times, and the line of its first label.
    untimed: MappedVec<[u64; 2]>,
    /// The first entry of the current file that counts frames, and the first that does not.
    units: [Option<usize>; 2],
    doubts: DoubtLog,
}

impl<'a> MlfScanner<'a> {
    pub(crate) fn scan(
        io: &'a Io,
        sources: &[Found],
        rules: &'a Rules,
        paths: &'a PathRules,
    ) -> Result<MlfScan> {
        let scan = MlfScan {
            index: Index::new(1),
            entries: Records::default(),
            patterns: Patterns::default(),
            max_class: 0,
            files: Vec::new(),
            folders: Vec::new(),
            timed: false,
            kept: Vec::new(),
            texts: Vec::new(),
        };
        let mut scanner = Self {
            io,
            rules,
            paths,
            scan,
            kept_bytes: 0,
            untimed: MappedVec::default(),
            units: [None; 2],
            doubts: DoubtLog::default(),
        };
        let (kinds, mut rest) = (single_label_files(io, sources), sources);
        for kinds in kinds.chunk_by(|&a, &b| a && b) {
            let run = rest.split_off(..kinds.len()).expect("a kind for each source");
            match run {
                [source] if source.is_folder(io) => {
                    let before = scanner.scan.entries.len();
                    scanner.add_folder(&source.path, None, true)?;
                    if scanner.scan.entries.len() == before {
                        scanner.scan.index.warn(Index::empty_part(&source.path));
                    }
                }
                [source] if !kinds[0] => scanner.add_mlf(&source.path)?,
                _ => {
                    let names = files::below_common_folder(run).map(Vec::from);
                    let named: Vec<_> = run.iter().map(|source| source.path.clone()).zip(names).collect();
                    scanner.add_label_files(&named, None);
                }
            }
        }
        scanner.finish(sources)
    }

    fn add_mlf(&mut self, path: &Path) -> Result<()> {
        let stamped = self.io.stamp(path);
        let text = stamped.read_text()?;
        structure::check_header(&text).map_err(|error| error.in_file(path))?;
        let file = self.add_file(stamped, false, None, text.len());
        let (mut lines_before, entries_before) = (0, self.scan.entries.len());
        self.units = [None; 2];
        for ranges in structure::blocks(&text, BLOCK).chunks(BLOCKS_AT_ONCE) {
            let keep = self.kept_bytes < KEPT_BYTES;
            let parse = |range: &Range<usize>| parse_block(&text, range.clone(), self.rules, keep);
            for block in ranges.par_iter().map(parse).collect::<Vec<_>>() {
                let block = block.map_err(|error| error.shift_line(lines_before).in_file(path))?;
                let lines = block.lines;
                self.add_block(block, file, lines_before)?;
                lines_before += lines;
            }
        }
        if self.scan.entries.len() == entries_before {
            self.scan.index.warn(Index::empty_part(path));
        }
        if let [Some(frames), Some(times)] = self.units {
            let other = self.scan.entries.get(times).line;
            let message = format!("this entry counts frames, but the one on line {other} counts 100 ns");
            let warning = Error::new(ErrorKind::Ambiguous, message).note("set time_unit if they are alike");
            let warning = warning.at(self.scan.locate(frames)).for_key(self.scan.index.key(frames));
            self.scan.index.warn(warning);
        }
        self.scan.texts.push((file, text));
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, guard: Option<&[u8]>, subfolders: bool) -> Result<()> {
        let note = |seen: &Path| self.scan.folders.push(self.io.stamp(seen));
        let named = |path: PathBuf| {
            let name = Vec::from_path_lossy(path.strip_prefix(folder).unwrap_or(&path)).into_owned();
            (path, name)
        };
        let mut found: Vec<_> =
            label_files(self.io, folder, subfolders, note)?.into_iter().map(named).collect();
        // The first match counts. HTK's `=>` tries the bare name first; a folder's fullest name is best.
        let depth = |name: &[u8]| name.iter().filter(|&&byte| byte == b'/').count() as isize;
        found.sort_by_key(|(_, name)| if guard.is_some() { depth(name) } else { -depth(name) });
        self.add_label_files(&found, guard);
        Ok(())
    }

    fn add_label_files(&mut self, files: &[(PathBuf, Vec<u8>)], guard: Option<&[u8]>) {
        for files in files.chunks(64 * BLOCKS_AT_ONCE) {
            let parsed: Vec<_> = remote::with_threads_for(Some(&files[0].0), || {
                files
                    .par_iter()
                    .map(|(path, name)| parse_label_file(self.io.stamp(path), name, self.rules))
                    .collect()
            });
            for (stamped, block, size) in parsed {
                let file = self.add_file(stamped, true, guard, size);
                self.add_block(block, file, 0).expect("a label file holds no redirection");
            }
        }
    }

    fn add_file(&mut self, stamped: StampedFile, headless: bool, guard: Option<&[u8]>, size: usize) -> usize {
        self.scan.files.push(LabelFile { stamped, headless, guard: guard.map(Vec::from), size });
        self.scan.files.len() - 1
    }

    fn add_block(&mut self, block: ScannedBlock, file: usize, lines_before: u64) -> Result<()> {
        let path = self.scan.files[file].stamped.path().to_owned();
        for Parsed { key, line, body, content } in block.entries {
            let (segments, len, max_class, details) = match content {
                Content::Labels { segments, len, max_class, details } => (segments, len, max_class, details),
                Content::Redirection { folder, subfolders } => {
                    self.add_folder(&self.paths.resolve(&folder, &path), Some(&key), subfolders)?;
                    continue;
                }
            };
            let (sequence, tail) = (self.scan.index.len(), key.strip_prefix(b"*/"));
            let line = (lines_before + line) as u32;
            self.scan.entries.push(Entry {
                file: file as u32,
                line,
                body,
                in_any_folder: tail.is_some(),
                max_class,
                length_doubt: details.length_doubt,
            });
            self.scan.max_class = self.scan.max_class.max(max_class);
            let key = tail.unwrap_or(&key);
            match details.fault {
                Some(fault) => self.scan.index.push_fault(key, fault.shift_line(lines_before).in_file(&path)),
                None => self.scan.index.push(key, &[len]),
            }
            if self.scan.kept.len() == sequence && self.kept_bytes < KEPT_BYTES {
                self.kept_bytes += segments.len() * size_of::<Segment>() + size_of::<Shared<Segment>>();
                self.scan.kept.push(block.segments.slice(segments));
            }

            self.scan.timed |= details.first_timed.is_some();
            self.untimed
                .extend(details.first_untimed.map(|line| [sequence as u64, lines_before + u64::from(line)]));
            if let Some(unit) = details.unit {
                self.units[usize::from(unit != TimeUnit::Frames)].get_or_insert(sequence);
            }
            self.doubts.add(details.doubts, &path, lines_before, Some(key));
        }
        self.doubts.add(block.last_doubts, &path, lines_before, None);
        Ok(())
    }

    fn finish(mut self, sources: &[Found]) -> Result<MlfScan> {
        if self.scan.index.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "found no labels here").in_file(&sources[0].path));
        }
        for &[sequence, line] in self.untimed.iter().filter(|_| self.scan.timed) {
            let sequence = sequence as usize;
            let path = self.scan.files[self.scan.entries.get(sequence).file as usize].stamped.path();
            self.scan.index.set_fault(sequence, missing_times().at_line(path, line));
        }
        self.doubts.warnings().for_each(|warning| self.scan.index.warn(warning));
        let all_are_kept = self.scan.kept.len() == self.scan.index.len();
        let texts = all_are_kept.then(|| std::mem::take(&mut self.scan.texts));
        // Unmapping a large text takes milliseconds, for which another thread has time.
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| drop(texts));
            self.scan.list_patterns();
        });
        self.scan.index.cut_chunks();
        Ok(self.scan)
    }
}

impl MlfScan {
    /// Prepares the look-up by key, and marks the entries that an earlier one hides.
    fn list_patterns(&mut self) {
        for (sequence, entry) in self.entries.iter().enumerate() {
            let guarded = self.files[entry.file as usize].guard.is_some();
            if let Some(first) =
                self.patterns.insert(self.index.keys(), sequence, entry.in_any_folder, guarded)
            {
                let repeated = Index::repeated_key(self.index.key(sequence)).at(self.locate(sequence));
                let repeated = repeated.note(format_args!("in {}", self.locate(first)));
                self.index.warn(repeated.clone());
                self.index.set_fault(sequence, repeated);
            }
        }
    }

    pub(crate) fn locate(&self, sequence: usize) -> Location {
        let entry = &self.entries.get(sequence);
        let file = &self.files[entry.file as usize];
        Location::new(
            file.stamped.path(),
            if file.headless { Place::File } else { Place::Line(entry.line.into()) },
        )
    }
}

fn labels(
    classifier: &mut Classifier<'_>,
    structure: &mut Structure<'_>,
    segments: &mut Vec<Segment>,
) -> Result<Content> {
    let first = segments.len();
    let details = classifier.read(structure, segments)?;
    let max_class = segments[first..].iter().map(|segment| segment.class).max().unwrap_or(0);
    let len = segments[first..].last().map_or(0, |last| last.end);
    Ok(Content::Labels { segments: first..segments.len(), len, max_class, details })
}

fn parse_block(text: &[u8], range: Range<usize>, rules: &Rules, keep: bool) -> Result<ScannedBlock> {
    let mut structure = Structure::in_mlf(text, range.clone());
    let mut classifier = Classifier::new(rules);
    let (mut entries, mut segments) =
        (Vec::new(), Vec::with_capacity(if keep { range.len() / 32 } else { 0 }));
    while let Some((head, line)) = structure.head()? {
        let body = range.end - structure.lines.rest().len();
        let content = match head.redirection {
            Some(Body::Redirection { folder, subfolders }) => {
                Content::Redirection { folder: folder.into(), subfolders }
            }
            _ => labels(&mut classifier, &mut structure, &mut segments)?,
        };
        if !keep {
            segments.clear();
        }
        entries.push(Parsed { key: keys::from_name(&head.pattern), line, body, content });
    }
    segments.shrink_to_fit();
    Ok(ScannedBlock {
        entries,
        segments: segments.into(),
        lines: structure.lines.passed(),
        last_doubts: structure.doubts,
    })
}

/// A label file as a block of one entry, and its size. A file that cannot be read is a faulty entry.
fn parse_label_file(stamped: StampedFile, name: &[u8], rules: &Rules) -> (StampedFile, ScannedBlock, usize) {
    let (mut segments, mut size) = (Vec::new(), 0);
    let content = stamped.read_text().and_then(|text| {
        size = text.len();
        if structure::is_mlf(&text) {
            return Err(Error::new(
                ErrorKind::WrongKind,
                "expected single labels, but this is an MLF: name it .mlf",
            ));
        }
        labels(&mut Classifier::new(rules), &mut Structure::new(&text, true), &mut segments)
    });
    let content = content.unwrap_or_else(|fault| Content::Labels {
        segments: 0..0,
        len: 0,
        max_class: 0,
        details: Classified { fault: Some(fault), ..Classified::default() },
    });
    let entry = Parsed { key: [b"*/", &keys::from_name(name)[..]].concat(), line: 0, body: 0, content };
    (
        stamped,
        ScannedBlock {
            entries: vec![entry],
            segments: segments.into(),
            lines: 0,
            last_doubts: Doubts::default(),
        },
        size,
    )
}
