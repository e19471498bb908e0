use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bstr::ByteVec;
use framefeed_core::files::{self, PathRules, StampedFile};
use framefeed_core::{
    Alignment, Bytes, Chunk, ClassSamples, Deserializer, Error, ErrorKind, Index, Location, Result, Segment,
    Shared, StreamInfo, chunk_on_demand, limits,
};

use crate::classify::{Classifier, Rules};
use crate::pattern::{Patterns, matches_key};
use crate::scan::{Scan, Scanner};
use crate::structure::Structure;
use crate::timing::LengthDoubt;
use crate::{MlfOptions, StateList};

/// One stream of class ids from label files.
///
/// Labels with times give one sample a frame; labels without give one sample each. Opening checks
/// every entry. A large corpus then keeps only the index, and parses an entry again to read it.
pub struct MlfDeserializer {
    stream: StreamInfo,
    rules: Rules,
    phone_boundaries: bool,
    scan: Scan,
    patterns: Patterns,
    texts: Vec<OnceLock<Bytes>>,
}

impl MlfDeserializer {
    /// Checks and indexes the labels as a stream called `name`.
    ///
    /// An entry that cannot be used is a fault in the [`Index`]. A class id that is not below
    /// `dim`, or a file whose entries cannot be told apart, is an error.
    pub fn open(name: impl Into<String>, options: &MlfOptions) -> Result<Self> {
        let sources = files::find(&options.base, &options.paths)?;
        let paths = PathRules::new(options.base.join(&options.root), options.replace_prefix.as_ref());
        let list = options.states.as_ref().map(|states| StampedFile::new(options.base.join(states)));
        let rules = options.rules()?;
        let list_path = rules.states.as_ref().map(|(_, path)| path);
        let settings = (list_path.map(|path| Vec::from_path_lossy(path)), rules.first_class, rules.fill);
        let mut scan: Scan = options.cache.get_or_scan_stamped(
            &(
                "mlf",
                &sources,
                &paths,
                settings,
                rules.period,
                rules.unit,
                rules.sample_rate,
                rules.ignore_times,
            ),
            || Scanner::scan(&sources, &rules, &paths),
            |scan| {
                let files = scan.files.iter().map(|file| &file.stamped);
                files.chain(&scan.folders).chain(&list).cloned().collect()
            },
        )?;

        let patterns = list_patterns(&mut scan);
        scan.index.cut_chunks();
        let alignment = match rules.fill {
            _ if !scan.timed => Alignment::Free,
            Some(class) => Alignment::Filled(class),
            None => Alignment::Frames,
        };
        let stream = rules.stream(name, dimension(options.dim, &rules, &scan)?).alignment(alignment);
        let stream = if scan.timed { stream.at_rate(options.rate()?) } else { stream };
        stream.validate()?;
        let mut texts: Vec<_> = scan.files.iter().map(|_| OnceLock::new()).collect();
        scan.texts.drain(..).for_each(|(file, text)| texts[file] = text.into());
        Ok(Self { stream, rules, phone_boundaries: options.phone_boundaries, scan, patterns, texts })
    }

    /// The state list, if there is one. With `reserve_blank`, ids are one higher than its classes.
    pub fn states(&self) -> Option<&StateList> {
        self.rules.states.as_ref().map(|(list, _)| list)
    }

    /// The labels of a sequence of the [index](Deserializer::index).
    pub fn read(&self, sequence: usize) -> Result<ClassSamples> {
        let index = &self.scan.index;
        index.check_usable(sequence)?;
        let segments = match self.scan.kept.get(sequence) {
            Some(segments) => segments.clone(),
            None => self.parse_again(sequence).map_err(|error| error.for_key(index.key(sequence)))?,
        };
        ClassSamples::from_segments(segments, self.phone_boundaries)
    }

    fn parse_again(&self, sequence: usize) -> Result<Shared<Segment>> {
        let entry = &self.scan.entries[sequence];
        let (file, cached) = (&self.scan.files[entry.file as usize], &self.texts[entry.file as usize]);
        let text = cached.get().cloned().map_or_else(|| file.stamped.read_text(), Ok)?;
        if !file.headless {
            cached.get_or_init(|| text.clone());
        }
        let mut segments = Vec::new();
        let unchanged = text.len() == file.size && {
            let mut structure = Structure::new(&text[entry.body..], file.headless);
            Classifier::new(&self.rules)
                .read(&mut structure, &mut segments)
                .is_ok_and(|entry| entry.fault.is_none())
        };
        if !unchanged || segments.last().map_or(0, |last| last.end) != self.scan.index.lengths(sequence)[0] {
            return Err(
                Error::malformed("the file has changed since it was opened").at(self.scan.locate(sequence))
            );
        }
        Ok(segments.into())
    }
}

/// Prepares the look-up by key, and marks the entries that an earlier one hides.
fn list_patterns(scan: &mut Scan) -> Patterns {
    let mut patterns = Patterns::default();
    for (sequence, entry) in scan.entries.iter().enumerate() {
        let guarded = scan.files[entry.file as usize].guard.is_some();
        if let Some(first) = patterns.insert(scan.index.keys(), sequence, entry.in_any_folder, guarded) {
            let repeated = Index::repeated_key(scan.index.key(sequence)).at(scan.locate(sequence));
            let repeated = repeated.note(format_args!("in {}", scan.locate(first)));
            scan.index.warn(repeated.clone());
            scan.index.set_fault(sequence, repeated);
        }
    }
    patterns
}

fn dimension(given: Option<usize>, rules: &Rules, scan: &Scan) -> Result<usize> {
    let classes = scan.entries.iter().map(|entry| entry.max_class).chain(rules.fill);
    let listed = rules.states.as_ref().map(|(list, _)| list.len() + rules.first_class as usize);
    let dim = given
        .or(listed)
        .unwrap_or_else(|| (classes.max().unwrap_or(0) as usize + 1).min(limits::MAX_SPARSE_DIM));
    let beyond = |class: u32| {
        Error::new(ErrorKind::Dimension, format!("the class id {class} is not below dim = {dim}"))
    };
    if let Some(class) = rules.fill.filter(|&class| class as usize >= dim) {
        return Err(beyond(class).context("fill"));
    }
    match scan.entries.iter().position(|entry| entry.max_class as usize >= dim.max(1)) {
        Some(at) => Err(beyond(scan.entries[at].max_class).at(scan.locate(at)).for_key(scan.index.key(at))),
        None => Ok(dim),
    }
}

impl Deserializer for MlfDeserializer {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![self.stream.clone()]
    }

    fn num_chunks(&self) -> usize {
        self.scan.index.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        Ok(chunk_on_demand(self.scan.index.chunk(chunk), move |sequence| {
            Ok(vec![self.read(sequence)?.into()])
        }))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.scan.index)
    }

    fn find(&self, key: &[u8]) -> Option<usize> {
        let guard =
            |sequence: usize| self.scan.files[self.scan.entries[sequence].file as usize].guard.as_deref();
        self.patterns.find(self.scan.index.keys(), key, |sequence| {
            guard(sequence).is_none_or(|guard| match guard.strip_prefix(b"*/") {
                Some(tail) => matches_key(tail, true, key),
                None => matches_key(guard, false, key),
            })
        })
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(self.scan.locate(sequence))
    }

    fn length_doubt(&self, sequence: usize) -> Option<&'static str> {
        self.scan.entries[sequence].length_doubt.map(LengthDoubt::explanation)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        let list = self.rules.states.iter().map(|(_, path)| path.as_path());
        self.scan.files.iter().map(|file| file.stamped.path()).chain(list).map(Into::into).collect()
    }
}
