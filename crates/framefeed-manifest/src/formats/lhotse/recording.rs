//! A recording of Lhotse's, and the clip for a stretch of it.

use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_corpus::{Clip, ClipSpan, Declared};
use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};
use smallvec::{SmallVec, smallvec};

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
struct LhotseTransform<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    #[serde(default)]
    kwargs: serde_json::Value,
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

impl LhotseRecording<'_> {
    /// The clip of `channels`, or of all if there are none. `in_shar` gives its audio if a Shar holds that.
    pub(super) fn clip(
        &self,
        start: f64,
        duration: f64,
        channels: &Channels,
        paths: &AudioPaths,
        in_shar: impl FnOnce() -> Result<Clip>,
    ) -> Result<Clip> {
        let (source, channel) = self.source_of(&channels.0)?;
        let written = source.source.0.as_bytes();
        let mut clip = match &*source.kind.0 {
            "file" | "url" => Clip::new(paths.resolve(written)),
            "command" => {
                WavScriptLine::parse(&[b"key ", written, b" |"].concat())?.clip(|path| paths.resolve(path))
            }
            "shar" => in_shar()?,
            other => {
                let message = format!("a source of the type {} is not supported", quoted(other.as_bytes()));
                return Err(
                    Error::config(message).note("only \"file\", \"url\", \"command\" and \"shar\" are")
                );
            }
        };
        // A Shar has the audio as the transforms left it.
        let transforms = self.transforms.as_ref().filter(|_| clip.member.is_none());
        transforms.into_iter().flatten().try_for_each(|transform| transform.apply(&mut clip))?;
        if start != 0.0 || (duration - self.duration).abs() > SAME_SECONDS {
            clip.span = ClipSpan::Rounded(start, duration);
        } else if transforms.is_some() {
            // Lhotse rounds the length after a transform to the nearest sample, and a resampler rounds it up.
            clip.span = ClipSpan::WholeRounded(duration);
        }
        let mut resampled =
            transforms.into_iter().flatten().filter_map(|own| own.kwargs["target_sampling_rate"].as_f64());
        clip.rate =
            resampled.next_back().or(self.sampling_rate).map(|rate| rate as u32).filter(|&rate| rate > 0);
        (clip.channel, clip.declared) = (channel, Some(Declared::Seconds(duration)));
        Ok(clip)
    }

    /// The file with these channels, and the channel's place in it if one is wanted.
    fn source_of(&self, wanted: &[u64]) -> Result<(&AudioSource<'_>, Option<usize>)> {
        let found = match (wanted, &self.sources[..]) {
            ([one], sources) => {
                let place = |source: &AudioSource<'_>| source.channels.0.iter().position(|own| own == one);
                let missing = || Error::new(ErrorKind::Range, format!("the recording has no channel {one}"));
                let found = sources.iter().find_map(|source| Some((source, Some(place(source)?))));
                return found.ok_or_else(missing);
            }
            (_, []) => return Err(Error::malformed("the recording has no sources")),
            ([], [only]) => Some(only),
            (_, sources) => sources.iter().find(|source| source.channels.0[..] == *wanted),
        };
        let refusal = || {
            Error::config(
                "a MultiCut of several files, or of only some of a file's channels, is not supported",
            )
        };
        found.map(|source| (source, None)).ok_or_else(refusal)
    }
}

impl LhotseTransform<'_> {
    fn apply(&self, clip: &mut Clip) -> Result<()> {
        let name = quoted(self.name.0.as_bytes());
        let argument = |key: &str| {
            self.kwargs[key]
                .as_f64()
                .ok_or_else(|| Error::malformed(format!("the transform {name} has no `{key}`")))
        };
        match &*self.name.0 {
            "Speed" => clip.change_speed(argument("factor")?),
            "Resample" => clip.change_rate(argument("target_sampling_rate")? as u32),
            "Volume" => clip.change_volume(argument("factor")?),
            _ => Err(Error::config(format!("the transform {name} is not supported"))
                .note("only Speed, Resample and Volume are")),
        }
    }
}
