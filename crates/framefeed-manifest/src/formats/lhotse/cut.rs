//! A cut of Lhotse's, of any kind, and what it is made of. A supervision and a recording each become one.

use framefeed_core::{Error, ErrorKind, Result, limits, quoted};
use framefeed_corpus::Clip;
use serde::Deserialize;
use serde_json::value::RawValue;
use smallvec::{SmallVec, smallvec};

use super::recording::{Channels, LhotseRecording};
use super::recordings::RecordingsById;
use super::shar::Shar;
use super::supervision::ListedSupervision;
use super::transform::LhotseTransform;
use crate::json::{self, Text};

/// How deep mixtures may lie within mixtures. Reading goes down through them all.
const MAX_DEPTH: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CutKind {
    /// A stretch of some channels of one recording.
    Plain,
    Padding,
    Mixed,
}

#[derive(Deserialize)]
pub(super) struct ListedTrack<'a> {
    #[serde(borrow)]
    pub(super) cut: Cut<'a>,
    #[serde(rename = "type")]
    kind: Option<Text<'a>>,
    #[serde(default)]
    pub(super) offset: f64,
    pub(super) snr: Option<f64>,
    #[serde(default)]
    pub(super) is_snr_reference: bool,
    #[serde(default)]
    pub(super) mute: bool,
}

#[derive(Default, Deserialize)]
pub(super) struct Cut<'a> {
    #[serde(borrow)]
    pub(super) id: Text<'a>,
    #[serde(rename = "type")]
    kind: Option<Text<'a>>,
    #[serde(default)]
    pub(super) start: f64,
    duration: Option<f64>,
    #[serde(default)]
    pub(super) channel: Channels,
    #[serde(default)]
    pub(super) supervisions: Vec<ListedSupervision<'a>>,
    pub(super) recording: Option<LhotseRecording<'a>>,
    pub(super) features: Option<&'a RawValue>,
    pub(super) custom: Option<&'a RawValue>,

    // A mixture has these.
    #[serde(default)]
    pub(super) tracks: Vec<ListedTrack<'a>>,
    snr_reference: Option<Box<ListedTrack<'a>>>,
    pub(super) transforms: Option<Vec<LhotseTransform<'a>>>,

    // Padding has these.
    sampling_rate: Option<f64>,
    pub(super) feat_value: Option<f64>,
    pub(super) num_frames: Option<usize>,
    pub(super) num_features: Option<usize>,
    pub(super) frame_shift: Option<f64>,

    /// Where a supervision's recording is, which is looked up only for its audio.
    #[serde(skip)]
    pub(super) recordings: Option<&'a RecordingsById>,
    /// What lies beside its file, and its row there.
    #[serde(skip)]
    pub(super) shar: Option<(&'a Shar, usize)>,
}

impl<'a> Cut<'a> {
    /// The cut in a row of a manifest, with what lies beside that file.
    pub(super) fn parse(text: &'a [u8], shar: &'a Shar, row: usize) -> Result<Self> {
        let mut cut: Self = json::parse(text)?;
        cut.complete((shar, row), 0).map(|()| cut)
    }

    /// Gives each track its type and its Shar, and settles which are muted.
    fn complete(&mut self, shar: (&'a Shar, usize), depth: u64) -> Result<()> {
        limits::check("the depth of mixtures within mixtures", depth, MAX_DEPTH)?;
        self.shar = Some(shar);
        if self.tracks.iter().all(|track| track.mute) {
            self.tracks.iter_mut().for_each(|track| track.mute = false);
        }
        let reference = self.snr_reference.take();
        self.tracks.extend(reference.map(|own| ListedTrack { is_snr_reference: true, mute: true, ..*own }));
        for track in &mut self.tracks {
            if track.offset < 0.0 {
                let message = format!("a track has the offset {} s, expected none below 0", track.offset);
                return Err(Error::new(ErrorKind::Range, message));
            }
            track.cut.kind = track.kind.take().or(track.cut.kind.take());
            track.cut.complete(shar, depth + 1)?;
        }
        Ok(())
    }

    pub(super) fn of_recording(recording: LhotseRecording<'a>) -> Self {
        let (id, duration) = (recording.id.clone(), Some(recording.duration));
        Self { id, duration, recording: Some(recording), ..Self::default() }
    }

    pub(super) fn of_supervision(supervision: ListedSupervision<'a>, recordings: &'a RecordingsById) -> Self {
        Self {
            id: supervision.id.clone(),
            start: supervision.start,
            duration: Some(supervision.duration),
            channel: supervision.channel.clone().unwrap_or_default(),
            supervisions: vec![ListedSupervision { start: 0.0, ..supervision }],
            recordings: Some(recordings),
            ..Self::default()
        }
    }

    pub(super) fn shar(&self) -> Result<&Shar> {
        let outside = || Error::config("a source of the type \"shar\" needs the cuts of its Shar");
        self.shar.map(|(shar, _)| shar).ok_or_else(outside)
    }

    pub(super) fn member(&self, field: &str) -> Result<Clip> {
        self.shar()?.clip(field, &self.id.0)
    }

    pub(super) fn kind(&self) -> Result<CutKind> {
        match self.kind.as_ref().map(|kind| &*kind.0) {
            None | Some("MonoCut" | "MultiCut" | "Cut") => Ok(CutKind::Plain),
            Some("PaddingCut") => Ok(CutKind::Padding),
            Some("MixedCut") => Ok(CutKind::Mixed),
            Some(other) => {
                Err(Error::config(format!("a cut of the type {} is not supported", quoted(other.as_bytes())))
                    .note("only MonoCut, MultiCut, PaddingCut and MixedCut are"))
            }
        }
    }

    pub(super) fn is_padding(&self) -> bool {
        matches!(self.kind(), Ok(CutKind::Padding))
    }

    pub(super) fn padding_rate(&self) -> Result<u32> {
        let rate = self.sampling_rate.map(|rate| rate as u32).filter(|&rate| rate > 0);
        rate.ok_or_else(|| Error::malformed("the PaddingCut has no `sampling_rate`"))
    }

    fn heard_tracks(&self) -> impl Iterator<Item = &ListedTrack<'a>> {
        self.tracks.iter().filter(|track| !track.mute)
    }

    /// It is an error if the cut, or a track that is heard in it, is of an unknown kind.
    pub(super) fn duration(&self) -> Result<f64> {
        if self.kind()? != CutKind::Mixed {
            return self.duration.ok_or_else(|| Error::malformed("the cut has no `duration`"));
        }
        let ends = self.heard_tracks().map(|track| Ok(track.offset + track.cut.duration()?));
        let last = ends.reduce(|one: Result<f64>, other| Ok(one?.max(other?)));
        let last = last.ok_or_else(|| Error::malformed("the MixedCut has no tracks"))??;
        // Lhotse rounds it to eight decimals.
        Ok((last * 1e8).round() / 1e8)
    }

    /// The plain cuts that are heard in it, each with the second at which it starts. A plain cut is its own only part.
    pub(super) fn parts(&self) -> SmallVec<[(f64, &Self); 1]> {
        match self.kind() {
            Ok(CutKind::Mixed) => (self.heard_tracks())
                .flat_map(|track| track.cut.parts().into_iter().map(|(at, part)| (track.offset + at, part)))
                .collect(),
            Ok(CutKind::Padding) => SmallVec::new(),
            Ok(CutKind::Plain) | Err(_) => smallvec![(0.0, self)],
        }
    }
}
