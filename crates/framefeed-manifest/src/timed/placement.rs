//! Where a row lies in the time that its entry counts.

use std::ops::Range;

use framefeed_core::{Error, Result, Supervision, TimeMap};
use framefeed_corpus::{AudioOptions, Clip, ClipSpan, Composite, Effect, Survey, TrimPoint};
use serde::{Deserialize, Serialize};

/// What the times of an entry count from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Basis {
    /// The start of the row itself.
    Utterance,
    /// The start of its recording, as the corpus delivers that.
    Recording,
    /// The start of the recording that its own is a copy of, perhaps at another speed.
    Original,
    /// The start of its file, before any pipe or transform.
    File,
}

/// What the header of an entry's audio tells.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Heard {
    pub(super) seconds: f64,
    rate: u32,
    channels: usize,
}

impl From<Survey> for Heard {
    fn from(Survey { seconds, rate, channels, .. }: Survey) -> Self {
        Self { seconds, rate, channels }
    }
}

/// What a clip's pipe or transforms do to its file's time.
pub(super) struct EffectTimes {
    /// The seconds of the file that are dropped at its start. `None` if only its header tells.
    pub(super) trim: Option<f64>,
    pub(super) speed: f64,
    pub(super) is_mixture: bool,
    is_cut: bool,
}

impl EffectTimes {
    pub(super) fn of(clip: &Clip) -> Self {
        let plain = Self { trim: Some(0.0), speed: 1.0, is_mixture: false, is_cut: false };
        let mut times = match clip.composite.as_deref() {
            None => plain,
            Some(Composite::Reverberation { dry, .. }) => Self::of(dry),
            Some(Composite::Stack(parts)) => parts.first().map_or(plain, |(first, _)| Self::of(first)),
            Some(Composite::Tempo { original, factor }) => {
                let before = Self::of(original);
                Self { speed: before.speed * factor, ..before }
            }
            Some(_) => Self { is_mixture: true, ..plain },
        };
        for effect in &clip.effects {
            match *effect {
                Effect::Speed(factor) | Effect::LhotseSpeed(factor) => times.speed *= factor,
                Effect::StartAt(TrimPoint::Seconds(at)) => {
                    times.trim = times.trim.map(|own| own + at * times.speed)
                }
                Effect::StartAt(_) => times.trim = None,
                _ => {}
            }
            times.is_cut |= matches!(effect, Effect::StartAt(_) | Effect::EndAt(_));
        }
        times
    }
}

/// One row in its entry's time.
pub(super) struct Placement {
    /// It turns the entry's seconds into the row's. Its length is infinite if that is not known.
    pub(super) map: TimeMap,
    /// The recording, in the entry's seconds.
    pub(super) recording: Range<f64>,
    /// Whether the row is all that the entry is about.
    pub(super) is_whole: bool,
}

impl Placement {
    /// `heard` is of all the recording, but for an entry of the row itself.
    pub(super) fn new(clip: Option<&Clip>, basis: Basis, heard: Option<Heard>) -> Result<Self> {
        let whole = TimeMap::whole(f64::INFINITY);
        let Some(clip) = clip else {
            return Ok(Self { map: whole, recording: 0.0..f64::INFINITY, is_whole: true });
        };
        let times = EffectTimes::of(clip);
        let of_recording = match basis {
            Basis::Utterance | Basis::Recording => whole,
            Basis::Original => whole.at_speed(times.speed),
            Basis::File => {
                let unknown = || {
                    Error::malformed("its pipe cuts the file at a place that is not given in seconds")
                        .note("give the times for the recording's id, from the start of what the pipe leaves")
                };
                whole.cropped(times.trim.ok_or_else(unknown)?, f64::INFINITY).at_speed(times.speed)
            }
        };
        let of_recording = of_recording.cropped(0.0, heard.map_or(f64::INFINITY, |own| own.seconds));
        let is_cut = basis == Basis::File && times.is_cut;
        let end = if is_cut { f64::INFINITY } else { of_recording.to_recording(of_recording.seconds()) };
        let span = if basis == Basis::Utterance { ClipSpan::Whole } else { clip.span };
        let (start, seconds) = stretch(span, heard);
        let is_whole = !is_cut && start == 0.0 && seconds >= of_recording.seconds();
        Ok(Self { map: of_recording.cropped(start, seconds), recording: 0.0..end, is_whole })
    }

    /// The entry's seconds in which the row's turns lie. A row at an end of its recording also has those beyond.
    pub(super) fn reach(&self) -> Range<f64> {
        let (start, end) = (self.map.start(), self.map.to_recording(self.map.seconds()));
        let start = if start <= self.recording.start { f64::NEG_INFINITY } else { start };
        start..if end >= self.recording.end - 1e-3 { f64::INFINITY } else { end }
    }
}

/// The start of a span and its seconds, which are infinite if it goes on to the recording's end.
fn stretch(span: ClipSpan, heard: Option<Heard>) -> (f64, f64) {
    // Without a header the audio cannot be read either, so any rate will do.
    let seconds = |sample: u64| sample as f64 / f64::from(heard.map_or(16_000, |own| own.rate));
    let (start, end) = match span {
        ClipSpan::WholeOrFirst(first)
            if heard.is_some_and(|own| own.seconds > first + Supervision::SLACK_SECONDS) =>
        {
            (0.0, Some(first))
        }
        ClipSpan::Whole | ClipSpan::WholeRounded(_) | ClipSpan::WholeOrFirst(_) => (0.0, None),
        ClipSpan::Between(start, end) => (start, end),
        ClipSpan::Rounded(start, len) | ClipSpan::Truncated(start, len) => return (start, len),
        ClipSpan::Samples(first, end) => (seconds(first), end.map(seconds)),
    };
    (start, end.map_or(f64::INFINITY, |end| end - start))
}

/// The one channel of its file that streams with these `options` read of a clip, if there is one.
pub(super) fn channel_of(clip: &Clip, heard: Option<Heard>, options: &[AudioOptions]) -> Option<usize> {
    let piped = clip
        .effects
        .iter()
        .find_map(|own| if let Effect::Pick(channel) = own { Some(*channel) } else { None });
    let picked = |options: &AudioOptions| options.one_channel(clip);
    match options {
        _ if piped.is_some() => piped,
        _ if heard.is_some_and(|own| own.channels == 1) => clip.channel.filter(|_| clip.may_be_split_off),
        [] => clip.channel,
        [first, others @ ..] => {
            picked(first).filter(|&own| others.iter().all(|other| picked(other) == Some(own)))
        }
    }
}
