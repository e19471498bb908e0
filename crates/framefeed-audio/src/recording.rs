//! An opened recording, whatever its format.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use framefeed_core::{Error, ErrorKind, Result};

use crate::cancellation::Energies;
use crate::damage::absurd_sample;
use crate::format::{AudioFormat, Padded};
use crate::info::{AudioInfo, Codec, Container};
use crate::input::{AudioInput, ByteWindow};
use crate::joined::join;
use crate::output::{Channel, SampleMemory, SampleSink};
use crate::recognize::{HEAD_BYTES, locate};
use crate::seek_table::SeekTable;
use crate::{adts, aiff, flac, m4a, matroska, mp3, ogg, sphere, wav};

/// No more is reserved on a header's word; better compressed samples make room as they come.
const VALUES_PER_BYTE: u64 = 32;
/// So many stretches, each of a quarter of a second, show whether a recording's channels cancel.
const PROBES: u64 = 8;

/// An audio file's facts, and what it takes to find any of its samples.
///
/// It holds neither the file nor its bytes, so each read is given the same [`AudioInput`] again.
pub struct Recording {
    info: AudioInfo,
    format: Box<dyn AudioFormat>,
    channels_cancel: OnceLock<bool>,
}

impl Recording {
    /// Finds the format and the exact length.
    ///
    /// Of most formats this reads only the header or the tables, and of FLAC from FFmpeg or a pipe also the first and the
    /// last frame. MP3, Ogg, ADTS, Matroska, fragmented MPEG-4, and FLAC that was cut or joined are walked from end to end,
    /// without decoding.
    pub fn open(input: &dyn AudioInput) -> Result<Self> {
        let mut window = ByteWindow::new(input);
        window.read_ahead(HEAD_BYTES as u64);
        let (container, start) = locate(&mut window)?;
        let open = match container {
            Container::Wav => wav::open,
            Container::Adts => adts::open,
            Container::WebM | Container::Matroska => matroska::open,
            Container::Aiff => aiff::open,
            Container::Flac => flac::open,
            Container::Mp3 => mp3::open,
            Container::Ogg => ogg::open,
            Container::M4a => m4a::open,
            Container::Sphere => sphere::open,
        };
        let (info, format) = open(&mut window, start)?;
        Self::new(info, format)
    }

    /// What [`open`](Self::open) has found by walking through the file, to be stored beside it. `None` if the file
    /// tells that itself.
    pub fn seek_table(&self) -> Option<Vec<u8>> {
        let mut table = SeekTable::default();
        self.format.save(self.info.len, &mut table).then(|| table.to_bytes())?
    }

    /// Opens a file by its [`seek_table`](Self::seek_table), and so reads only its headers. With a table that is damaged
    /// or of another version, it walks as [`open`](Self::open) does.
    pub fn open_with_seek_table(input: &dyn AudioInput, table: &[u8]) -> Result<Self> {
        let Some(table) = SeekTable::parse(table) else { return Self::open(input) };
        let window = &mut ByteWindow::new(input);
        window.read_ahead(HEAD_BYTES as u64);
        let (container, start) = locate(window)?;
        let (info, format) = match container {
            Container::WebM | Container::Matroska => matroska::restore(window, start, table)?,
            Container::M4a => m4a::restore(window, start, table)?,
            _ => {
                let part = |saved| match container {
                    Container::Ogg => ogg::restore(window, saved),
                    Container::Adts => adts::restore(window, saved),
                    _ => mp3::restore(saved, container),
                };
                join(table.streams.into_iter().map(part).collect::<Result<_>>()?)?
            }
        };
        Self::new(info, format)
    }

    /// What there is of a WAV file that ends before its header says, and the seconds that the header declares.
    pub fn open_short_wav(input: &dyn AudioInput) -> Option<(Self, f64)> {
        let mut window = ByteWindow::new(input);
        let (Container::Wav, start) = locate(&mut window).ok()? else { return None };
        let ((info, format), declared) = wav::open_cut(&mut window, start)?;
        Some((Self::new(info, format).ok()?, declared as f64 / f64::from(info.rate)))
    }

    fn new(info: AudioInfo, format: Box<dyn AudioFormat>) -> Result<Self> {
        info.check()?;
        Ok(Self { info, format, channels_cancel: OnceLock::new() })
    }

    /// The container, codec, rate, channels and length.
    pub fn info(&self) -> &AudioInfo {
        &self.info
    }

    /// For Opus, the rate of the audio that was encoded, rounded up to one of Opus's own as libsndfile does. A stream
    /// takes it for the file's rate.
    pub fn opus_rate(&self) -> Option<u32> {
        self.format.opus_rate()
    }

    /// Whether the file ends as both a tool's cut and a download that stopped can leave it: inside an MP3 frame with no
    /// length declared, on an Ogg page that is not marked as the last, on a FLAC frame before the declared one, or
    /// between two frames, blocks or fragments of ADTS, Matroska or MPEG-4 that was streamed.
    pub fn may_be_cut(&self) -> bool {
        self.format.may_be_cut()
    }

    /// Replaces the contents of `out` with the samples of `range`. After an error it is empty.
    ///
    /// Integers are divided by 2^(bits − 1), and so lie within ±1. Floats and lossy audio are not clipped.
    pub fn read(
        &self,
        input: &dyn AudioInput,
        range: Range<u64>,
        channel: Channel,
        out: &mut Vec<f32>,
    ) -> Result<()> {
        out.clear();
        self.decode(input, range, channel, out.into()).map(drop).inspect_err(|_| out.clear())
    }

    /// As [`read`](Self::read), but with the first channel in place of a mean in which the channels cancel.
    pub fn read_audibly(
        &self,
        input: &dyn AudioInput,
        range: Range<u64>,
        channel: Channel,
    ) -> Result<Vec<f32>> {
        let mut samples = Vec::new();
        self.decode_audibly(input, range, channel, (&mut samples).into()).map(|()| samples)
    }

    /// As [`read_audibly`](Self::read_audibly), into memory that has exactly the size of the samples.
    pub fn read_audibly_into(
        &self,
        input: &dyn AudioInput,
        range: Range<u64>,
        channel: Channel,
        out: &mut [f32],
    ) -> Result<()> {
        self.check_request(&range, channel)?;
        let width = if channel == Channel::All { self.info.channels } else { 1 };
        let values = (range.end - range.start).saturating_mul(width as u64);
        if values != out.len() as u64 {
            let message = format!("{values} values were asked for, but there is room for {}", out.len());
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        self.decode_audibly(input, range, channel, SampleMemory::Exact(out))
    }

    fn decode_audibly(
        &self,
        input: &dyn AudioInput,
        range: Range<u64>,
        channel: Channel,
        mut out: SampleMemory,
    ) -> Result<()> {
        let own = self.decode(input, range.clone(), channel, out.reborrow())?;
        let cancels = match range.end - range.start {
            _ if channel != Channel::Mix || self.info.channels == 1 || own.reinforce() => false,
            len if len == self.info.len => own.cancel(),
            // A stretch goes by the whole recording, so that it equals that stretch of the whole.
            len => {
                own.cancel_within(len as f64 / f64::from(self.info.rate)) || self.channels_cancel(input)?
            }
        };
        if cancels {
            self.decode(input, range, Channel::One(0), out)?;
        }
        Ok(())
    }

    fn channels_cancel(&self, input: &dyn AudioInput) -> Result<bool> {
        if let Some(&known) = self.channels_cancel.get() {
            return Ok(known);
        }
        let (mut all, mut samples, step) = (Energies::default(), Vec::new(), self.info.len / PROBES);
        let len = step.min(u64::from(self.info.rate) / 4);
        for start in (0..PROBES).map(|probe| probe * step + (step - len) / 2) {
            match self.decode(input, start..start + len, Channel::Mix, (&mut samples).into()) {
                Ok(own) => all.add(own),
                Err(error) if error.is_fatal() || error.kind() == ErrorKind::Io => return Err(error),
                // Damage costs only the stretches that have it.
                Err(_) => {}
            }
        }
        Ok(*self.channels_cancel.get_or_init(|| all.cancel()))
    }

    fn decode(
        &self,
        input: &dyn AudioInput,
        range: Range<u64>,
        channel: Channel,
        out: SampleMemory,
    ) -> Result<Energies> {
        self.check_request(&range, channel)?;
        if range.is_empty() {
            return Ok(Energies::default());
        }
        self.fill(input, range, channel, out)
    }

    /// The memory that this holds beyond its own size.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.format) + self.format.heap_bytes()
    }

    /// The same with a seek table that is so sparse that it holds about `heap_bytes`. Reads give the same samples,
    /// and pass over more bytes to reach them. `None` if it holds no more than that, or cannot be thinned.
    pub fn thinned(&self, heap_bytes: usize) -> Option<Self> {
        let step = self.format.heap_bytes().div_ceil(heap_bytes.max(1));
        let format = (step > 1).then(|| self.format.thinned(step))??;
        Some(Self { info: self.info, format, channels_cancel: self.channels_cancel.clone() })
    }

    /// The bytes that a [`read`](Self::read) of `range` needs, so that they can be fetched at once and ahead of it.
    /// Only for FLAC is anything read to find them.
    pub fn extent(&self, input: &dyn AudioInput, range: Range<u64>) -> Result<Range<u64>> {
        self.check_request(&range, Channel::All)?;
        if range.is_empty() {
            return Ok(0..0);
        }
        let bytes = self.format.extent(&self.info, &mut ByteWindow::new(input), range)?;
        let end = bytes.end.min(input.size());
        Ok(bytes.start.min(end)..end)
    }

    /// Where SoX would put the audio, if it decodes the file to another length.
    pub fn in_sox(&self) -> Option<Padded> {
        self.format.in_sox()
    }

    fn check_request(&self, range: &Range<u64>, channel: Channel) -> Result<()> {
        let AudioInfo { len, channels, .. } = self.info;
        if range.start > range.end || range.end > len {
            let message = format!("samples {range:?} were asked for, but the recording has {len}");
            return Err(Error::new(ErrorKind::Range, message));
        }
        match channel {
            Channel::One(index) if index >= channels => Err(Error::new(
                ErrorKind::Dimension,
                format!("channel {index} was asked for, but the recording has {channels}, counted from 0"),
            )),
            _ => Ok(()),
        }
    }

    fn fill(
        &self,
        input: &dyn AudioInput,
        range: Range<u64>,
        channel: Channel,
        out: SampleMemory,
    ) -> Result<Energies> {
        let mut window = ByteWindow::new(input);
        let mut output = SampleSink::new(range.clone(), channel, self.info.channels, out);
        let width = output.width();
        let values = (range.end - range.start).saturating_mul(width as u64);
        output.reserve(values.min(window.size().saturating_mul(VALUES_PER_BYTE)))?;
        self.format.read(&self.info, &mut window, &mut output)?;
        let (energies, out) = (output.energies, output.values());
        if !output.is_full() {
            let reached = range.start + (out.len() / width) as u64;
            let message = format!("the audio ends at sample {reached} of the {} declared", self.info.len);
            return Err(Error::new(ErrorKind::Truncated, message));
        }
        // MP3 is bounded by its format.
        let from_floats =
            matches!(self.info.codec, Codec::Float(_) | Codec::Vorbis | Codec::Aac | Codec::Opus);
        if from_floats && let Some(at) = absurd_sample(out) {
            let (sample, value) = (range.start + (at / width) as u64, out[at]);
            return Err(match value.is_finite() {
                true => Error::malformed(format!(
                    "the audio is damaged: sample {sample} is {value:e}, far beyond the others"
                )),
                false => Error::new(ErrorKind::NotFinite, format!("sample {sample} is {value}")),
            });
        }
        Ok(energies)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("info", &self.info).finish_non_exhaustive()
    }
}
