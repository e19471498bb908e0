use std::path::PathBuf;

use framefeed_core::sync::ReadOnce;
use framefeed_core::{
    Alignment, Bytes, ClassSamples, Error, ErrorKind, Location, Result, Segment, Shared, StreamInfo, limits,
};
use framefeed_io::files::StampedFile;
use framefeed_io::{Deserializer, chunks_from_index};

use crate::classify::{Classifier, Rules};
use crate::pattern::matches_key;
use crate::scan::{MlfScan, MlfScanner};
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
    scan: MlfScan,
    texts: Vec<ReadOnce<Bytes>>,
}

impl MlfDeserializer {
    /// Checks and indexes the labels as a stream called `name`.
    ///
    /// An entry that cannot be used is a fault in the [index](Deserializer::index). A class id that is not below
    /// `dim`, or a file whose entries cannot be told apart, is an error.
    pub fn open(name: impl Into<String>, options: &MlfOptions) -> Result<Self> {
        let sources = options.files.find()?;
        let paths = options.files.rules();
        let list =
            options.states.as_ref().map(|states| states.identity(&options.files.io, &options.files.base));
        let rules = options.rules()?;
        let settings = (&list, rules.first_class, rules.fill);
        let mut scan: MlfScan = options.files.io.get_or_scan_stamped(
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
            || MlfScanner::scan(&options.files.io, &sources, &rules, &paths),
            |scan| {
                let files = scan.files.iter().map(|file| &file.stamped);
                files.chain(&scan.folders).cloned().collect()
            },
        )?;

        let alignment = match rules.fill {
            _ if !scan.timed => Alignment::Free,
            Some(class) => Alignment::Filled(class),
            None => Alignment::Frames,
        };
        let stream = rules.stream(name, dimension(options.dim, &rules, &scan)?).alignment(alignment);
        let stream = if scan.timed { stream.at_rate(options.rate()?) } else { stream };
        stream.validate()?;
        let mut texts: Vec<_> = scan.files.iter().map(|_| ReadOnce::default()).collect();
        scan.texts.drain(..).for_each(|(file, text)| texts[file] = text.into());
        Ok(Self { stream, rules, phone_boundaries: options.phone_boundaries, scan, texts })
    }

    /// The state list, if there is one. With `reserve_blank`, ids are one higher than its classes.
    pub fn states(&self) -> Option<&StateList> {
        self.rules.states.as_ref()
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
        let entry = &self.scan.entries.get(sequence);
        let (file, cached) = (&self.scan.files[entry.file as usize], &self.texts[entry.file as usize]);
        let read = || file.stamped.read_text();
        let text = if file.headless { read()? } else { cached.get_or_read(read)?.clone() };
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

fn dimension(given: Option<usize>, rules: &Rules, scan: &MlfScan) -> Result<usize> {
    let classes = rules.fill.into_iter().chain([scan.max_class]);
    let listed = rules.states.as_ref().map(|list| list.len() + rules.first_class as usize);
    let dim = given
        .or(listed)
        .unwrap_or_else(|| (classes.max().unwrap_or(0) as usize + 1).min(limits::MAX_SPARSE_DIM));
    let beyond = |class: u32| {
        Error::new(ErrorKind::Dimension, format!("the class id {class} is not below dim = {dim}"))
    };
    if let Some(class) = rules.fill.filter(|&class| class as usize >= dim) {
        return Err(beyond(class).context("fill"));
    }
    let is_beyond = |class: u32| class as usize >= dim.max(1);
    match is_beyond(scan.max_class)
        .then(|| scan.entries.iter().position(|entry| is_beyond(entry.max_class)))
        .flatten()
    {
        Some(at) => {
            Err(beyond(scan.entries.get(at).max_class).at(scan.locate(at)).for_key(scan.index.key(at)))
        }
        None => Ok(dim),
    }
}

impl Deserializer for MlfDeserializer {
    chunks_from_index!(scan.index);

    fn streams(&self) -> Vec<StreamInfo> {
        vec![self.stream.clone()]
    }

    fn find(&self, key: &[u8]) -> Option<usize> {
        let guard =
            |sequence: usize| self.scan.files[self.scan.entries.get(sequence).file as usize].guard.as_deref();
        self.scan.patterns.find(self.scan.index.keys(), key, |sequence| {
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
        self.scan.entries.get(sequence).length_doubt.map(LengthDoubt::explanation)
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.scan.files.iter().any(|own| own.stamped == *file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        let list = self.states().and_then(StateList::file);
        self.scan.files.iter().map(|file| file.stamped.path()).chain(list).map(Into::into).collect()
    }
}
