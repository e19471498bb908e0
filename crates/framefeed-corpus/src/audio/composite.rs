//! Makes clips out of other clips, and tells what they are made of.

use std::sync::Arc;

use framefeed_core::Result;
use framefeed_dsp::RandomRoom;

use super::clip::{Clip, Composite, Declared, MixedTrack};

impl Clip {
    /// The sum of some tracks, each at its own time and level. It ends with the last of them.
    ///
    /// Levels count from the reference: the track that says it is, or else the first that has no `snr_db` and is no
    /// [silence](Self::silence). Each track is first given the stream's rate and channels.
    pub fn mixed(tracks: Vec<MixedTrack>) -> Self {
        Self::made_of(Composite::Mixture { tracks, exactly: None })
    }

    /// As [`mixed`](Self::mixed), but the tracks are mixed at `rate` with all their channels, and the sum lasts
    /// exactly so many `seconds`, as in Lhotse.
    pub fn mixed_at(rate: u32, seconds: f64, tracks: Vec<MixedTrack>) -> Self {
        let mixture = Self::made_of(Composite::Mixture { tracks, exactly: Some((rate, seconds)) });
        Self { rate: Some(rate), declared: Some(Declared::Seconds(seconds)), ..mixture }
    }

    /// Zeros, which fit any stream. Alone they have this `rate`.
    pub fn silence(rate: u32, seconds: f64) -> Self {
        let silence = Self::made_of(Composite::Silence { rate, seconds });
        Self { rate: Some(rate), declared: Some(Declared::Seconds(seconds)), ..silence }
    }

    /// The channels of several clips side by side. Each comes with the channels that are wanted of it, or with none
    /// if all are.
    pub fn stacked(parts: Vec<(Self, Vec<usize>)>) -> Self {
        Self::made_of(Composite::Stack(parts))
    }

    /// It as it sounds in a room with this impulse `response`, as by Lhotse's `ReverbWithImpulseResponse`.
    /// The room hears only the span that the result is given.
    pub fn reverberated(self, response: Self, keeps_power: bool) -> Self {
        Self::made_of(Composite::Reverberation { dry: self, response: response.into(), keeps_power })
    }

    /// The impulse response of a simulated room.
    pub fn simulated_response(room: RandomRoom) -> Self {
        Self::made_of(Composite::SimulatedResponse(room))
    }

    /// It `factor` times as fast at the same pitch, as by Lhotse's `Tempo`. The change starts with the span that the
    /// result is given.
    pub fn at_tempo(self, factor: f64) -> Result<Self> {
        Self::check_transform((0.1..=10.0).contains(&factor), "a tempo from 0.1 to 10")?;
        Ok(if factor == 1.0 { self } else { Self::made_of(Composite::Tempo { original: self, factor }) })
    }

    fn made_of(composite: Composite) -> Self {
        let clip = Self { composite: Some(Arc::new(composite)), ..Self::default() };
        let path = clip.files().next().map(|first| first.path.clone()).unwrap_or_default();
        Self { path, ..clip }
    }

    /// The clips of files that it is made of. That is itself, unless it is composite.
    pub fn files(&self) -> impl Iterator<Item = &Self> {
        let (mut next, mut later) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            loop {
                let clip = next.take().or_else(|| later.pop())?;
                let Some(composite) = &clip.composite else { return Some(clip) };
                later.extend(composite.parts().into_iter().rev());
            }
        })
    }

    /// The number of tracks that are heard in it. Padding is none, and a clip that is no mixture is one.
    pub fn num_tracks(&self) -> usize {
        match self.composite.as_deref() {
            Some(Composite::Mixture { tracks, .. }) => {
                tracks.iter().filter(|track| track.borrowed().is_heard()).count()
            }
            Some(Composite::Reverberation { dry, .. }) => dry.num_tracks(),
            Some(Composite::Silence { .. }) => 0,
            _ => 1,
        }
    }
}

impl Composite {
    pub(super) fn parts(&self) -> Vec<&Clip> {
        match self {
            Self::Mixture { tracks, .. } => tracks.iter().map(|track| &track.clip).collect(),
            Self::Silence { .. } | Self::SimulatedResponse(_) => Vec::new(),
            Self::Stack(parts) => parts.iter().map(|(clip, _)| clip).collect(),
            Self::Reverberation { dry, response, .. } => vec![dry, response],
            Self::Tempo { original, .. } => vec![original],
        }
    }
}
