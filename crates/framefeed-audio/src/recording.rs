//! An opened recording, whatever its format.

use std::fmt;
use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Result, simd};
use serde::{Deserialize, Serialize};

use crate::info::{AudioInfo, Codec, Container};
use crate::input::{Input, Window};
use crate::output::{Channel, Output};
use crate::recognize::{HEAD_BYTES, locate};
use crate::{flac, m4a, mp3, ogg, sphere, wav};

/// No more is reserved on a header's word; better compressed samples make room as they come.
const VALUES_PER_BYTE: u64 = 32;

/// What a format remembers of a file, to find its samples again.
pub(crate) trait Format: Send + Sync {
    /// Fills `output`, whose range is not empty and lies within the recording.
    fn read(&self, info: &AudioInfo, window: &mut Window, output: &mut Output) -> Result<()>;

    /// The size of its tables.
    fn heap_bytes(&self) -> usize {
        0
    }

    /// Where SoX would put the audio, if it decodes the file to another length.
    fn in_sox(&self) -> Option<Padded> {
        None
    }
}

/// A recording as a decoder gives it that trims nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Padded {
    /// The samples before the audio.
    pub lead: u32,
    /// All the samples. The audio's end may lie beyond them.
    pub len: u64,
}

/// An audio file's facts, and what it takes to find any of its samples.
///
/// It holds neither the file nor its bytes, so each read is given the same [`Input`] again.
pub struct Recording {
    info: AudioInfo,
    format: Box<dyn Format>,
}

impl Recording {
    /// Finds the format and the exact length.
    ///
    /// Of WAV, SPHERE and FLAC this reads only the header, and the end of a FLAC file that declares no
    /// length. Of M4A it reads the tables. MP3 and Ogg are walked from end to end, without decoding.
    pub fn open(input: &dyn Input) -> Result<Self> {
        let mut window = Window::new(input);
        window.read_ahead(HEAD_BYTES as u64);
        let (container, start) = locate(&mut window)?;
        let recording = match container {
            Container::Wav => Self::new(wav::open(&mut window, start)?),
            Container::Flac => Self::new(flac::open(&mut window, start)?),
            Container::Mp3 => Self::new(mp3::open(&mut window, start)?),
            Container::Ogg if ogg::is_opus(&mut window, start)? => {
                Self::new(ogg::open::<ogg::Opus>(&mut window, start)?)
            }
            Container::Ogg => Self::new(ogg::open::<ogg::Vorbis>(&mut window, start)?),
            Container::M4a => Self::new(m4a::open(&mut window, start)?),
            Container::Sphere => match sphere::open(&mut window, start)? {
                (info, sphere::Samples::Plain(pcm)) => Self::new((info, pcm)),
                (info, sphere::Samples::Shorten(stream)) => Self::new((info, stream)),
            },
        };
        recording.info.check()?;
        Ok(recording)
    }

    fn new((info, format): (AudioInfo, impl Format + 'static)) -> Self {
        Self { info, format: Box::new(format) }
    }

    /// The container, codec, rate, channels and length.
    pub fn info(&self) -> &AudioInfo {
        &self.info
    }

    /// Replaces the contents of `out` with the samples of `range`. After an error it is empty.
    ///
    /// Integers are divided by 2^(bits − 1), and so lie within ±1. Floats and lossy audio are not clipped.
    pub fn read(
        &self,
        input: &dyn Input,
        range: Range<u64>,
        channel: Channel,
        out: &mut Vec<f32>,
    ) -> Result<()> {
        out.clear();
        self.check_request(&range, channel)?;
        if range.is_empty() {
            return Ok(());
        }
        self.fill(input, range, channel, out).inspect_err(|_| out.clear())
    }

    /// The memory that this holds beyond its own size.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.format) + self.format.heap_bytes()
    }

    pub(crate) fn in_sox(&self) -> Option<Padded> {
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

    fn fill(&self, input: &dyn Input, range: Range<u64>, channel: Channel, out: &mut Vec<f32>) -> Result<()> {
        let mut window = Window::new(input);
        let mut output = Output::new(range.clone(), channel, self.info.channels, out);
        let width = output.width();
        let values = (range.end - range.start).saturating_mul(width as u64);
        output.reserve(values.min(window.size().saturating_mul(VALUES_PER_BYTE)))?;
        self.format.read(&self.info, &mut window, &mut output)?;
        if !output.is_full() {
            let reached = range.start + (out.len() / width) as u64;
            let message = format!("the audio ends at sample {reached} of the {} declared", self.info.len);
            return Err(Error::new(ErrorKind::Truncated, message));
        }
        // MP3 and Opus are bounded by their formats.
        let from_floats = matches!(self.info.codec, Codec::Float(_) | Codec::Vorbis | Codec::Aac);
        if from_floats && let Some(at) = first_not_finite(out) {
            let message = format!("sample {} is {}", range.start + (at / width) as u64, out[at]);
            return Err(Error::new(ErrorKind::NotFinite, message));
        }
        Ok(())
    }
}

fn first_not_finite(values: &[f32]) -> Option<usize> {
    if simd::all_finite(values) { None } else { values.iter().position(|value| !value.is_finite()) }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("info", &self.info).finish_non_exhaustive()
    }
}
