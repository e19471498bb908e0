//! What a reader delivers.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use bstr::{BStr, BString};

use crate::{BatchStream, Error, Result, StreamBatch, Supervision};

/// Where a minibatch stands in the run. All ranks see the same at the same step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The sweep in which the step starts, from 0.
    pub sweep: u64,
    /// The epoch in which the step starts, from 0. Without an epoch size, the sweep.
    pub epoch: u64,
    /// Whether the step delivers the last of a sweep.
    pub end_of_sweep: bool,
    /// Whether the step delivers the last of an epoch.
    pub end_of_epoch: bool,
    /// The step's samples over all ranks, for weighting a loss. `None` when ranks read their own
    /// chunks, since their steps then do not line up.
    pub total_samples: Option<u64>,
    /// The step's sequences over all ranks, for a loss that is a mean over utterances. `None` when ranks
    /// read their own chunks, and in bptt mode.
    pub total_sequences: Option<u64>,
}

/// Where a sequence of a minibatch comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The chunk.
    pub chunk: u32,
    /// The position in the chunk.
    pub sequence: u32,
    /// The first sample: the frame's number in frame mode, the piece's start in bptt mode.
    pub first: u32,
}

/// Gives the keys of a minibatch when they are asked for, so that filling one copies none.
pub trait KeyLookup: Send + Sync {
    /// The key of the sequence at `origin`.
    fn key(&self, origin: Origin) -> Cow<'_, BStr>;

    /// The name of the corpus that a sequence is of, if the corpora have names.
    fn corpus(&self, _origin: Origin) -> Option<&str> {
        None
    }
}

/// One step's data for one rank. It owns its buffers, and can be sent to any thread.
pub struct Minibatch<S = StreamBatch> {
    streams: Vec<S>,
    origins: Arc<Vec<Origin>>,
    keys: Arc<dyn KeyLookup>,
    /// The keys of examples that were composed for this minibatch, and so are in no index.
    composed_keys: Option<Arc<[BString]>>,
    starts: Arc<[f64]>,
    samples: usize,
    seconds: Option<f64>,
    step: Step,
    /// These three are by the name of a stream, and stay here when the streams go to a device.
    strings: Vec<(String, Arc<[String]>)>,
    spans: Vec<(String, Arc<[Vec<Supervision>]>)>,
    totals: Vec<(String, u64)>,
    attachment: Option<Arc<dyn Any + Send + Sync>>,
}

impl Minibatch {
    /// Puts a minibatch together; `samples` is what [`num_samples`](Self::num_samples) returns.
    pub fn new(
        streams: Vec<StreamBatch>,
        origins: Vec<Origin>,
        keys: Arc<dyn KeyLookup>,
        samples: usize,
        step: Step,
    ) -> Self {
        let (starts, strings, spans, totals) = Default::default();
        Self {
            streams,
            origins: Arc::new(origins),
            keys,
            composed_keys: None,
            starts,
            samples,
            seconds: None,
            step,
            strings,
            spans,
            totals,
            attachment: None,
        }
    }

    /// Sets what [`seconds`](Self::seconds) returns.
    pub fn lasting(self, seconds: Option<f64>) -> Self {
        Self { seconds, ..self }
    }

    /// Sets what [`starts`](Self::starts) returns.
    pub fn set_starts(&mut self, starts: Arc<[f64]>) {
        self.starts = starts;
    }

    /// Gives each sequence a key in place of its origin's. Panics unless there is one for each.
    pub fn set_keys(&mut self, keys: Arc<[BString]>) {
        assert_eq!(keys.len(), self.origins.len(), "each sequence has a key");
        self.composed_keys = Some(keys);
    }

    /// Sets what [`strings`](Self::strings) returns for a stream.
    pub fn set_strings(&mut self, stream: impl Into<String>, strings: Vec<String>) {
        self.strings.insert(0, (stream.into(), strings.into()));
    }

    /// Sets what [`spans`](Self::spans) returns for a stream.
    pub fn set_spans(&mut self, stream: impl Into<String>, spans: Vec<Vec<Supervision>>) {
        self.spans.insert(0, (stream.into(), spans.into()));
    }

    /// Sets the [`attachment`](Self::attachment).
    pub fn attach(&mut self, attachment: impl Any + Send + Sync) {
        self.attachment = Some(Arc::new(attachment));
    }

    /// Sets what [`total_samples_of`](Self::total_samples_of) returns for a stream.
    pub fn set_total_samples(&mut self, stream: impl Into<String>, total: u64) {
        self.totals.insert(0, (stream.into(), total));
    }
}

impl<S: BatchStream> Minibatch<S> {
    /// The stream called `name`.
    pub fn stream(&self, name: &str) -> Result<&S> {
        self.place_of(name).map(|place| &self.streams[place])
    }

    /// Takes the stream called `name` out of the minibatch.
    pub fn take_stream(&mut self, name: &str) -> Result<S> {
        self.place_of(name).map(|place| self.streams.remove(place))
    }

    fn place_of(&self, name: &str) -> Result<usize> {
        let names = || self.streams.iter().map(|stream| &*stream.shared().0.name);
        names().position(|own| own == name).ok_or_else(|| {
            let names: Vec<&str> = names().collect();
            Error::config(format!("there is no stream `{name}`; the streams are {names:?}"))
        })
    }
}

impl<S> Minibatch<S> {
    /// All the streams.
    pub fn streams(&self) -> &[S] {
        &self.streams
    }

    /// Moves the streams out, so that each can return its buffers by itself.
    pub fn take_streams(&mut self) -> Vec<S> {
        std::mem::take(&mut self.streams)
    }

    /// A minibatch of the same sequences and step, with other streams.
    pub fn with_streams<T>(&self, streams: Vec<T>) -> Minibatch<T> {
        let &Self { ref origins, ref keys, samples, seconds, step, .. } = self;
        Minibatch {
            streams,
            origins: origins.clone(),
            keys: keys.clone(),
            composed_keys: self.composed_keys.clone(),
            starts: self.starts.clone(),
            samples,
            seconds,
            step,
            strings: self.strings.clone(),
            spans: self.spans.clone(),
            totals: self.totals.clone(),
            attachment: self.attachment.clone(),
        }
    }

    /// The name of each sequence's corpus. It gives none if the corpora have no names.
    pub fn corpora(&self) -> impl Iterator<Item = &str> {
        self.origins.iter().filter_map(|&origin| self.keys.corpus(origin))
    }

    /// The text of each sequence, for a stream of [strings](crate::StreamInfo::strings).
    pub fn strings(&self, stream: &str) -> Result<&[String]> {
        list_of(&self.strings, stream, "strings")
    }

    /// The supervisions of each sequence, in its own seconds, for a stream of [spans](crate::StreamInfo::spans).
    pub fn spans(&self, stream: &str) -> Result<&[Vec<Supervision>]> {
        list_of(&self.spans, stream, "spans")
    }

    /// One stream's samples in this step over all ranks, such as its tokens. `None` unless the stream has
    /// `count_total`, and when ranks read their own chunks.
    pub fn total_samples_of(&self, stream: &str) -> Option<u64> {
        self.totals.iter().find(|(name, _)| name == stream).map(|&(_, total)| total)
    }

    /// The number of sequences: of frames in frame mode, of pieces in bptt mode.
    pub fn num_sequences(&self) -> usize {
        self.origins.len()
    }

    /// The samples that count towards the batch size, padding aside.
    pub fn num_samples(&self) -> usize {
        self.samples
    }

    /// The seconds of speech in this minibatch, padding aside. `None` if no stream has a rate.
    pub fn seconds(&self) -> Option<f64> {
        self.seconds
    }

    /// Whether this is a rank's empty share of a step.
    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    /// The key of each sequence. A frame or a piece has the key of its utterance.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = Cow<'_, BStr>> {
        self.origins.iter().enumerate().map(|(place, &origin)| match &self.composed_keys {
            Some(keys) => Cow::Borrowed(keys[place].as_ref()),
            None => self.keys.key(origin),
        })
    }

    /// The second of its recording at which each sequence starts, after any window or crop. It is 0 for a mixture or
    /// a concatenation that is not cropped. There are none in frames and bptt mode.
    pub fn starts(&self) -> &[f64] {
        &self.starts
    }

    /// What its maker has noted of it, if that is a `T`. A reader notes what it drew for each sequence.
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        self.attachment.as_ref()?.downcast_ref()
    }

    /// Where each sequence comes from.
    pub fn origins(&self) -> &[Origin] {
        &self.origins
    }

    /// The sweep, the epoch and the sample count over all ranks.
    pub fn step(&self) -> Step {
        self.step
    }

    /// Whether this step delivers the last of a sweep.
    pub fn end_of_sweep(&self) -> bool {
        self.step.end_of_sweep
    }

    /// Whether this step delivers the last of an epoch.
    pub fn end_of_epoch(&self) -> bool {
        self.step.end_of_epoch
    }
}

fn list_of<'a, T>(lists: &'a [(String, Arc<[T]>)], stream: &str, kind: &str) -> Result<&'a [T]> {
    lists.iter().find(|(name, _)| name == stream).map(|(_, list)| &**list).ok_or_else(|| {
        let names: Vec<_> = lists.iter().rev().map(|(name, _)| name).collect();
        Error::config(format!("there is no stream of {kind} `{stream}`; there are {names:?}"))
    })
}

impl<S> std::fmt::Debug for Minibatch<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Minibatch");
        fields.field("sequences", &self.num_sequences()).field("samples", &self.samples);
        fields.field("step", &self.step).finish_non_exhaustive()
    }
}
