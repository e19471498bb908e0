//! A corpus of audio as one stream of waveforms: files, globs, folders, and `wav.scp` with `segments`.

mod clip;
mod clip_reader;
mod file;
mod listing;
mod member;
mod pipe;
mod reach;
mod route;
mod scan;
mod segments;
mod survey;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use derive_setters::Setters;
use framefeed_core::{
    Bytes, DenseSamples, Error, ErrorKind, Location, Place, Rate, Result, Samples, StreamInfo,
};
use framefeed_dsp::Filter;
use framefeed_io::files::{self, IndexCache, PathRules, StampedFile};
use framefeed_io::{Chunk, Deserializer, Index, Pick};

pub use self::clip::{Clip, Declared, Span};
pub use self::clip_reader::ClipReader;
pub use self::file::OpenFile;
use self::file::{FileInput, OpenRecordings, SHORT_FILE};
pub use self::listing::ScriptLine;
pub use self::member::{Archive, Member, StoredForm};
use self::route::{Resamplers, Route};
use self::scan::Scan;
pub use self::survey::{Survey, mixed_rates};
use framefeed_audio::{Channel, Input, Levels, MAX_RATE, Recording};

/// Times and durations are often rounded. As in Kaldi, they may be this far off.
const SLACK_SECONDS: f64 = 0.5;

/// Which audio an [`AudioDeserializer`] reads, and the form that it gives it.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
pub struct AudioOptions {
    /// Audio files, folders of them, `wav.scp` scripts, or globs of any of those.
    pub paths: Vec<PathBuf>,
    /// Where relative paths start. Default: the working directory.
    #[setters(into)]
    pub base: PathBuf,
    /// Where relative paths inside a script start. Default: `base`.
    #[setters(into)]
    pub root: PathBuf,
    /// An old start of the paths inside a script, and the new one.
    pub replace_prefix: Option<(String, String)>,
    /// Kaldi's `segments`, whose lines cut the recordings into utterances.
    #[setters(into)]
    pub segments: Option<PathBuf>,
    /// The samples in a second. Default: the rate that all files share; it is an error if they differ.
    pub rate: Option<u32>,
    /// Whether a file below `rate` is resampled, rather than skipped. Default: true.
    pub upsample: bool,
    /// Whether a file above `rate` is resampled, rather than skipped. Default: true.
    pub downsample: bool,
    /// The filter that resamples.
    pub resampler: Filter,
    /// Default: the segment's channel, or else `default_channel`.
    pub channel: Option<Channel>,
    /// Default: the mean of all.
    pub default_channel: Channel,
    /// Where to keep the index between runs. Default: nowhere.
    pub cache: IndexCache,
}

impl AudioOptions {
    /// Reads one file, folder, script or glob.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            paths: vec![path.into()],
            base: PathBuf::new(),
            root: PathBuf::new(),
            replace_prefix: None,
            segments: None,
            rate: None,
            upsample: true,
            downsample: true,
            resampler: Filter::default(),
            channel: None,
            default_channel: Channel::Mix,
            cache: IndexCache::default(),
        }
    }

    fn check_rate(&self) -> Result<()> {
        self.rate.filter(|rate| !(1..=MAX_RATE).contains(rate)).map_or(Ok(()), |rate| {
            Err(Error::config(format!("audio.rate is {rate}; it must be from 1 to the limit of {MAX_RATE}")))
        })
    }
}

/// One dense stream of waveforms: `f32` within ±1, one sample a row and one channel a column.
///
/// Opening reads every file's header, so all lengths are exact. A file is decoded when it is read.
pub struct AudioDeserializer {
    stream: StreamInfo,
    options: AudioOptions,
    scan: Scan,
    open: OpenRecordings,
    resamplers: Resamplers,
}

impl AudioDeserializer {
    /// Indexes the audio as a stream called `name`.
    ///
    /// An utterance that cannot be used is a fault in the [`Index`]. A command in a script whose work
    /// cannot be done is an error.
    pub fn open(name: impl Into<String>, options: &AudioOptions) -> Result<Self> {
        options.check_rate()?;
        let sources = files::find(&options.base, &options.paths)?;
        let rules = PathRules::below(&options.base, &options.root, options.replace_prefix.as_ref());
        let segments = options.segments.as_ref().map(|path| StampedFile::new(options.base.join(path)));
        let channels = format!("{:?} {:?}", options.channel, options.default_channel);
        let form = (options.rate, options.upsample, options.downsample, channels);
        let open = OpenRecordings::default();
        let scan: Scan = options.cache.get_or_scan_stamped(
            &("audio", &sources, &rules, segments, form),
            || Scan::new(&sources, &rules, options, &open),
            |scan| scan.files.iter().chain(&scan.consulted).cloned().collect(),
        )?;
        let rate = Rate::new(scan.rate.into(), 1).expect("a rate is above 0");
        let stream = StreamInfo::dense(name, [scan.channels]).at_rate(rate);
        Ok(Self { stream, options: options.clone(), scan, open, resamplers: Resamplers::default() })
    }

    /// The samples in a second.
    pub fn rate(&self) -> u32 {
        self.scan.rate
    }

    /// The rate and the number of channels that the file of a sequence of the [index](Deserializer::index)
    /// has, if its header can be read.
    pub fn stored_form(&self, sequence: usize) -> Option<(u32, usize)> {
        let stored = self.scan.recordings[self.scan.utterances.get(sequence).recording? as usize].stored?;
        Some((stored.own_rate(None), stored.shape.channels))
    }

    /// The waveform of a sequence of the [index](Deserializer::index).
    ///
    /// An error in the audio itself is [skippable](Error::skippable). A file that has changed or cannot be
    /// read is not, since then the corpus is no longer the one that was opened.
    pub fn read(&self, sequence: usize) -> Result<DenseSamples> {
        DenseSamples::from_f32(self.read_values(sequence, |len| 0..len, |_| {})?, self.scan.channels)
    }

    /// How loud that sequence is in its file, before any change of rate or volume.
    pub fn levels(&self, sequence: usize) -> Result<Levels> {
        let mut levels = Levels::default();
        self.read_values(sequence, |len| 0..len, |decoded| levels.add(decoded)).map(|_| levels)
    }

    fn read_values(
        &self,
        sequence: usize,
        pick: impl FnOnce(u32) -> Range<u32>,
        inspect: impl FnOnce(&[f32]),
    ) -> Result<Vec<f32>> {
        let Scan { index, utterances, recordings, files, rate, .. } = &self.scan;
        index.check_usable(sequence)?;
        let utterance = utterances.get(sequence);
        let number = utterance.recording.expect("a usable utterance has a recording");
        let (scanned, file) = (&recordings[number as usize], files.get(number as usize));
        let named = |error: Error| error.in_file(file.path()).for_key(index.key(sequence));

        let input = FileInput::open(file, scanned.offset).map_err(named)?;
        let decode = |range, channel| {
            let samples = if self.options.segments.is_none() && input.size() <= SHORT_FILE {
                let bytes = input.read(0..input.size())?;
                Recording::open(&bytes)?.read_audibly(&bytes, range, channel)?
            } else {
                self.open.get(number, &input)?.read_audibly(&input, range, channel)?
            };
            inspect(&samples);
            Ok(samples)
        };
        let read = || {
            let mut route =
                Route::new(scanned.stored.expect("a usable recording has been opened"), &scanned.effects)?;
            route.select(self.options.channel_for(utterance.channel, false))?;
            route.resample(*rate, self.options.resampler);
            let whole = utterance.start..utterance.start + u64::from(index.lengths(sequence)[0]);
            route.read(picked(whole, pick), &self.resamplers, decode)
        };
        read().map_err(|error| named(if error.kind() == ErrorKind::Io { error } else { error.skippable() }))
    }
}

/// The part of an utterance's samples that `pick` wants.
fn picked(whole: Range<u64>, pick: impl FnOnce(u32) -> Range<u32>) -> Range<u64> {
    let wanted = pick((whole.end - whole.start) as u32);
    let [start, end] = [wanted.start, wanted.end].map(|at| whole.end.min(whole.start + u64::from(at)));
    start.min(end)..end
}

struct AudioChunk(Arc<AudioDeserializer>, Range<usize>);

impl Chunk for AudioChunk {
    fn num_sequences(&self) -> usize {
        self.1.len()
    }

    fn sequence(&self, sequence: usize) -> Result<Vec<Samples>> {
        self.excerpt(sequence, &|_, len| 0..len)
    }

    fn excerpt(&self, sequence: usize, pick: &Pick<'_>) -> Result<Vec<Samples>> {
        let values = self.0.read_values(self.1.start + sequence, |len| pick(0, len), |_| {})?;
        Ok(vec![DenseSamples::from_f32(values, self.0.scan.channels)?.into()])
    }
}

impl Deserializer for AudioDeserializer {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![self.stream.clone()]
    }

    fn num_chunks(&self) -> usize {
        self.scan.index.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        let sequences = self.scan.index.chunk(chunk);
        Ok(Box::new(AudioChunk(self, sequences)))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.scan.index)
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(Location::new(
            self.scan.files.path(self.scan.utterances.get(sequence).recording? as usize),
            Place::File,
        ))
    }

    fn read_ahead(&self, chunk: usize) {
        self.read_ahead_sequences(&self.scan.index.chunk(chunk).collect::<Vec<_>>());
    }

    /// Only of short files. Where a segment lies in a long one is not known until it is read.
    fn read_ahead_sequences(&self, sequences: &[usize]) {
        let files = &self.scan.files;
        let mut numbers: Vec<_> =
            sequences.iter().filter_map(|&sequence| self.scan.utterances.get(sequence).recording).collect();
        numbers.dedup();
        let whole = numbers.into_iter().map(|number| (number as usize, 0..files.size(number as usize)));
        files.read_ahead(whole.filter(|(_, bytes)| bytes.end <= SHORT_FILE));
    }

    fn decodes(&self) -> bool {
        true
    }

    fn is_scattered(&self) -> bool {
        self.options.segments.is_none()
    }

    fn original(&self, sequence: usize, _: usize) -> Option<Result<Bytes>> {
        let number = self.scan.utterances.get(sequence).recording? as usize;
        let recording = &self.scan.recordings[number];
        let is_whole = self.options.segments.is_none() && recording.effects.is_empty();
        (is_whole && recording.stored?.shape.channels == self.scan.channels).then(|| {
            let input = FileInput::open(self.scan.files.get(number), recording.offset)?;
            input.read(0..input.size())
        })
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.scan.consulted.contains(file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.scan.files.iter().chain(&self.scan.consulted).map(|file| file.path().into()).collect()
    }
}
