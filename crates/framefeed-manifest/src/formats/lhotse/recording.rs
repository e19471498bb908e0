//! A recording of Lhotse's, and the clip for a stretch of it.

use std::collections::BTreeSet;

use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_corpus::{Clip, ClipSpan, Declared};
use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};
use smallvec::{SmallVec, smallvec};

use super::transform::{self, LhotseTransform};
use crate::audio_paths::AudioPaths;
use crate::json::Text;
use crate::script::WavScriptLine;

/// As in Lhotse, a duration this close to the recording's means all of it.
const SAME_SECONDS: f64 = 1e-3;

/// The ids of channels: a number, or a list of them.
#[derive(Clone, Default)]
pub(super) struct Channels(SmallVec<[u64; 2]>);

impl<'de> Deserialize<'de> for Channels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMore;

        impl<'de> Visitor<'de> for OneOrMore {
            type Value = Channels;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a channel or a list of channels")
            }

            fn visit_u64<E>(self, channel: u64) -> Result<Channels, E> {
                Ok(Channels(smallvec![channel]))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Channels, A::Error> {
                std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Channels)
            }
        }

        deserializer.deserialize_any(OneOrMore)
    }
}

#[derive(Deserialize)]
struct AudioSource<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    channels: Channels,
    source: Text<'a>,
}

#[derive(Deserialize)]
pub(super) struct LhotseRecording<'a> {
    #[serde(borrow)]
    pub(super) id: Text<'a>,
    sources: Vec<AudioSource<'a>>,
    pub(super) duration: f64,
    sampling_rate: Option<f64>,
    transforms: Option<Vec<LhotseTransform<'a>>>,
}

/// An impulse response that is given as a cut.
#[derive(Deserialize)]
struct ResponseCut<'a> {
    start: f64,
    duration: f64,
    #[serde(borrow)]
    recording: LhotseRecording<'a>,
}

impl AudioSource<'_> {
    fn clip(&self, paths: &AudioPaths, in_shar: &dyn Fn() -> Result<Clip>) -> Result<Clip> {
        let written = self.source.0.as_bytes();
        match &*self.kind.0 {
            "file" | "url" => Ok(Clip::new(paths.resolve(written))),
            "command" => {
                Ok(WavScriptLine::parse(&[b"key ", written, b" |"].concat())?
                    .clip(|path| paths.resolve(path)))
            }
            "shar" => in_shar(),
            other => {
                let message = format!("a source of the type {} is not supported", quoted(other.as_bytes()));
                Err(Error::config(message).note("only \"file\", \"url\", \"command\" and \"shar\" are"))
            }
        }
    }

    /// The places in it of those channels that it has, or of all its own if none are `wanted`.
    fn places(&self, wanted: &[u64]) -> impl Iterator<Item = usize> {
        let own = &self.channels.0;
        (0..own.len()).filter(move |&place| wanted.is_empty() || wanted.contains(&own[place]))
    }
}

impl LhotseRecording<'_> {
    /// The clip of `channels`, or of all if there are none. `in_shar` gives its audio if a Shar holds that.
    pub(super) fn clip(
        &self,
        start: f64,
        duration: f64,
        channels: &Channels,
        paths: &AudioPaths,
        in_shar: &dyn Fn() -> Result<Clip>,
    ) -> Result<Clip> {
        // A Shar has the audio as the transforms left it.
        let is_in_shar = self.sources.iter().any(|source| source.kind.0 == "shar");
        let transforms = self.transforms.as_deref().filter(|_| !is_in_shar).unwrap_or_default();
        // A room with several microphones makes several channels of one, and the ids are then those.
        let is_spread = matches!(&self.sources[..], [only] if only.channels.0.len() == 1)
            && transforms.iter().any(LhotseTransform::spreads);
        let (of_sources, of_room) =
            if is_spread { (&[][..], &channels.0[..]) } else { (&channels.0[..], &[][..]) };

        let stored_rate = transform::rate_before(transforms, self.sampling_rate);
        let mut clip =
            self.stored(of_sources, |source| Ok(Clip { rate: stored_rate, ..source.clip(paths, in_shar)? }))?;
        clip.rate = stored_rate;
        if !transforms.is_empty() {
            clip = transformed(clip, transforms, &self.id.0, paths)?;
        }
        if !of_room.is_empty() {
            let taken = BTreeSet::from_iter(of_room).into_iter().map(|&id| id as usize).collect();
            clip = Clip { rate: clip.rate, ..Clip::stacked(vec![(clip, taken)]) };
        }
        if start != 0.0 || (duration - self.duration).abs() > SAME_SECONDS {
            clip.span = ClipSpan::Rounded(start, duration);
        } else if self.transforms.is_some() && !is_in_shar {
            // Lhotse rounds the length after a transform to the nearest sample, and a resampler rounds it up.
            clip.span = ClipSpan::WholeRounded(duration);
        }
        clip.declared = Some(Declared::Seconds(duration));
        Ok(clip)
    }

    /// All of these channels before any transform. As in Lhotse, they come in the order of the sources.
    fn stored(&self, wanted: &[u64], clip_of: impl Fn(&AudioSource<'_>) -> Result<Clip>) -> Result<Clip> {
        let has = |id: &u64| self.sources.iter().any(|source| source.channels.0.contains(id));
        if let Some(id) = wanted.iter().find(|id| !has(id)) {
            return Err(Error::new(ErrorKind::Range, format!("the recording has no channel {id}")));
        }
        let is_used = |source: &&AudioSource<'_>| wanted.is_empty() || source.places(wanted).next().is_some();
        let is_whole = |source: &AudioSource<'_>| source.places(wanted).count() == source.channels.0.len();
        let used: SmallVec<[_; 1]> = self.sources.iter().filter(is_used).collect();
        match (&used[..], wanted) {
            ([], _) => Err(Error::malformed("the recording has no sources")),
            ([first, ..], [_]) => Ok(Clip { channel: first.places(wanted).next(), ..clip_of(first)? }),
            ([only], _) if is_whole(only) => clip_of(only),
            _ => {
                let taken =
                    |source| if is_whole(source) { Vec::new() } else { source.places(wanted).collect() };
                let parts = used.iter().map(|source| Ok((clip_of(source)?, taken(source))));
                parts.collect::<Result<_>>().map(Clip::stacked)
            }
        }
    }
}

/// A clip after the transforms of the recording or the mixture with this `id`.
pub(super) fn transformed(
    clip: Clip,
    transforms: &[LhotseTransform<'_>],
    id: &str,
    paths: &AudioPaths,
) -> Result<Clip> {
    transform::apply_all(clip, transforms, id, &|listed, channels, most_seconds| {
        let bad = |error: serde_json::Error| Error::malformed(format!("bad JSON in `rir`: {error}"));
        let ResponseCut { start, duration, recording } = match listed.get("recording") {
            Some(_) => ResponseCut::deserialize(listed).map_err(bad)?,
            None => {
                let recording = LhotseRecording::deserialize(listed).map_err(bad)?;
                ResponseCut { start: 0.0, duration: recording.duration, recording }
            }
        };
        if recording.transforms.iter().flatten().any(LhotseTransform::is_room) {
            return Err(Error::config("an impulse response that is reverberated itself is not supported"));
        }
        let in_shar = || Err(Error::config("an impulse response in a Shar is not supported"));
        recording.clip(start, duration.min(most_seconds), &Channels(channels.into()), paths, &in_shar)
    })
}
