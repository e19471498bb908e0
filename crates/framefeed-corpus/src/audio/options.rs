//! The form that a stream gives its waveforms, and the files that cannot be given it.

use derive_setters::Setters;
use framefeed_audio::{Channel, MAX_RATE};
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_dsp::{Filter, Level};
use framefeed_io::Io;

use super::clip::Clip;
use super::route::Route;

/// The rate and the channels that a [`ClipReader`](crate::ClipReader) gives its clips.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
pub struct AudioOptions {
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
    /// The level that each example is brought to. Default: its own.
    pub level: Option<Level>,
    /// Whether the index keeps each utterance's gain to that level. Opening then decodes all the audio, and a crop
    /// only itself. Default: false.
    pub indexes_level: bool,
    /// Whether a file that has gone since the corpus was opened stops the reader, rather than being skipped.
    pub requires_files: bool,
    /// Whether clips are read a short stretch at a time, as noises are. No file is then read or fetched whole.
    pub in_stretches: bool,
    /// Whether only a crop of each clip is decoded. A file on a disk is then not read whole. Default: false.
    pub is_cropped: bool,
    /// Whether each track of a mixture gets a channel of its own. Default: false.
    pub tracks: bool,
    /// With `tracks`, the channels that there are even if no example has so many tracks. Default: 1.
    pub least_tracks: usize,
    /// The store that URLs are read from, and the caches.
    pub io: Io,
}

impl Default for AudioOptions {
    fn default() -> Self {
        Self {
            rate: None,
            upsample: true,
            downsample: true,
            resampler: Filter::default(),
            channel: None,
            default_channel: Channel::Mix,
            level: None,
            indexes_level: false,
            requires_files: false,
            in_stretches: false,
            is_cropped: false,
            tracks: false,
            least_tracks: 1,
            io: Io::default(),
        }
    }
}

impl AudioOptions {
    pub(super) fn check(&self) -> Result<()> {
        if self.tracks && self.channel == Some(Channel::All) {
            return Err(Error::config(
                "audio.tracks gives each track one channel, but audio.channel is \"all\"",
            ));
        }
        self.rate.filter(|rate| !(1..=MAX_RATE).contains(rate)).map_or(Ok(()), |rate| {
            Err(Error::config(format!("audio.rate is {rate}; it must be from 1 to the limit of {MAX_RATE}")))
        })
    }

    /// The channel that is read of a clip with several, unless all of them are.
    pub fn one_channel(&self, clip: &Clip) -> Option<usize> {
        let channel = self.channel_for(clip.channel, clip.prefers_first_channel);
        if let Channel::One(channel) = channel { Some(channel) } else { None }
    }

    pub(super) fn channel_for(&self, of_segment: Option<usize>, prefers_first: bool) -> Channel {
        let default = match self.default_channel {
            Channel::Mix if prefers_first => Channel::One(0),
            channel => channel,
        };
        self.channel.or(of_segment.map(Channel::One)).unwrap_or(default)
    }

    pub(super) fn check_form(&self, route: &Route, (rate, channels): (u32, usize)) -> Result<()> {
        let (audio, own) = (route.shape, route.own_rate);
        if own != rate && self.rate.is_none() {
            return Err(mixed_rates([own, rate]));
        }
        let may_resample = if own < rate { self.upsample } else { self.downsample };
        if own != rate && audio.rate != rate && !may_resample {
            let message = format!("the rate is {own} Hz, expected {rate} as the features ask");
            return Err(Error::new(ErrorKind::Dimension, message).note("set audio.rate to resample"));
        }
        if audio.channels != channels {
            let message = format!(
                "the audio has {} channels, expected {channels} as in the first file",
                audio.channels
            );
            return Err(
                Error::new(ErrorKind::Dimension, message).note("audio.channel can pick one, or mix them")
            );
        }
        Ok(())
    }
}

/// The error for a stream whose files have these rates, when nothing says which is wanted.
pub fn mixed_rates(rates: impl IntoIterator<Item = u32>) -> Error {
    let rates = std::collections::BTreeSet::from_iter(rates);
    let shown: Vec<_> = rates.iter().map(|rate| format!("{rate} Hz")).collect();
    let highest = rates.last().copied().unwrap_or_default();
    Error::config(format!(
        "the audio has several rates, {}, and nothing says which is wanted",
        shown.join(" and ")
    ))
    .note(format_args!(
        "set the stream's audio.rate, as in audio = {{ rate = {highest} }}, and all is resampled to it"
    ))
    .fatal()
}
