//! The stored arrays of a cut of any kind, as Lhotse's `load_features()` and `load_custom()` give them.

use framefeed_core::{ArrayComposite, ArrayTrack, Error, Result, StoredArray, lacks, quoted};
use framefeed_corpus::Clip;

use super::array::{self, FrameClock};
use super::cut::{Cut, CutKind, ListedTrack};
use super::supervision::custom;
use crate::audio_paths::AudioPaths;
use crate::json::{self, Members};

/// The features that are logarithms of energies, and so can be mixed.
const FILTER_BANKS: [&str; 4] = ["kaldi-fbank", "fbank", "kaldifeat-fbank", "librosa-fbank"];
/// The logarithm of 1e-10.
const SILENT_FEATURE: f64 = -23.025_850_929_940_457;

impl Cut<'_> {
    pub(super) fn stored_features(&self, paths: &AudioPaths) -> Result<Option<StoredArray<Clip>>> {
        let (stretch, in_shar) =
            ([self.start, self.duration()?], || self.shar()?.array("features", &self.id.0));
        match self.kind()? {
            CutKind::Plain => {
                self.features.map(|raw| array::features(raw, stretch, paths, &in_shar)).transpose()
            }
            CutKind::Padding => {
                let Some((frames, dim)) = self.num_frames.zip(self.num_features) else { return Ok(None) };
                let values = ArrayComposite::Constant(self.padding_value());
                Ok(Some(self.clock()?.features_of(values, [frames, dim])))
            }
            CutKind::Mixed if self.parts().iter().all(|(_, part)| part.features.is_none()) => Ok(None),
            CutKind::Mixed => self.mixed_features(paths).map(Some),
        }
    }

    fn padding_value(&self) -> f64 {
        self.feat_value.unwrap_or(SILENT_FEATURE)
    }

    /// What turns its seconds into frames of features.
    fn clock(&self) -> Result<FrameClock> {
        match (self.parts().iter().find_map(|(_, part)| part.features), self.frame_shift) {
            (Some(raw), _) => json::parse::<FrameClock>(raw.get().as_bytes())?.checked(),
            (None, Some(frame_shift)) => {
                FrameClock { frame_shift, sampling_rate: self.padding_rate()?.into() }.checked()
            }
            (None, None) => Err(Error::malformed("the PaddingCut has no `frame_shift`")),
        }
    }

    fn mixed_features(&self, paths: &AudioPaths) -> Result<StoredArray<Clip>> {
        if self.transforms.iter().flatten().next().is_some() {
            return Err(Error::config("the stored features of a MixedCut with transforms are not supported")
                .note(
                    "they lack what the transforms do; a stream of audio with `features` computes them anew",
                ));
        }
        let clock = self.clock()?;
        let track = |listed: &ListedTrack<'_>| {
            let array = listed.cut.stored_features(paths)?.ok_or_else(|| lacks("features"))?;
            Ok(ArrayTrack {
                array,
                offset: clock.frames(listed.offset),
                snr_db: listed.snr,
                is_muted: listed.mute,
            })
        };
        let is_padding = |listed: &&ListedTrack<'_>| listed.cut.is_padding();
        let (paddings, others): (Vec<_>, Vec<_>) = self.tracks.iter().partition(is_padding);
        // Lhotse mixes padding that comes first, which only filter banks allow.
        let is_mixed_in = self.tracks[0].cut.is_padding() && self.check_mixable().is_ok();
        let composite = match others[..] {
            [only] if only.snr.is_none() && !only.mute && !is_mixed_in => {
                let ArrayTrack { array, offset, .. } = track(only)?;
                let value = paddings.first().map_or(SILENT_FEATURE, |first| first.cut.padding_value());
                ArrayComposite::Padded { array, before: offset, value }
            }
            _ => {
                self.check_mixable()?;
                let first_that = |is: fn(&ListedTrack<'_>) -> bool| self.tracks.iter().position(is);
                let reference = first_that(|own| own.is_snr_reference)
                    .or_else(|| first_that(|own| own.snr.is_none() && !own.cut.is_padding()))
                    .or_else(|| first_that(|own| !own.cut.is_padding()))
                    .unwrap_or(0);
                let mut tracks = self.tracks.iter().map(track).collect::<Result<Vec<_>>>()?;
                // A reference that comes first keeps its level whatever it says.
                tracks[0].snr_db = tracks[0].snr_db.filter(|_| reference > 0);
                ArrayComposite::LogSum { tracks, reference }
            }
        };
        let dim = composite.parts().first().and_then(|first| first.shape.get(1).copied()).unwrap_or(0);
        Ok(clock.features_of(composite, [clock.frames(self.duration()?), dim]))
    }

    fn check_mixable(&self) -> Result<()> {
        for raw in self.parts().iter().filter_map(|(_, part)| part.features) {
            let kind = json::parse::<Members<'_>>(raw.get().as_bytes())?.value("type")?;
            let kind = kind.map(|kind| kind.bytes).unwrap_or_default();
            if !FILTER_BANKS.iter().any(|own| *own.as_bytes() == *kind) {
                let message =
                    format!("mixing stored features of the type {} is not supported", quoted(&kind));
                return Err(Error::config(message)
                    .note("only filter banks add up; a stream of audio with `features` computes any from the mixture"));
            }
        }
        Ok(())
    }

    /// An `Array` or a `TemporalArray` in `custom`. A mixture has that of one track, and pads it if it runs in time.
    pub(super) fn custom_array(&self, field: &str, paths: &AudioPaths) -> Result<Option<StoredArray<Clip>>> {
        let mut found = None;
        for (offset, part) in self.parts() {
            let Some(raw) = custom(part.custom)?.get(field) else { continue };
            let in_shar = || part.shar()?.array(field, &part.id.0);
            let Some(array) = array::custom(raw, [part.start, part.duration()?], paths, &in_shar)? else {
                continue;
            };
            if found.replace((offset, array)).is_some() {
                let message =
                    format!("several tracks of a MixedCut have the array `{field}`, which is not supported");
                return Err(Error::config(message).note("Lhotse cannot mix them either"));
            }
        }
        let Some((offset, array)) = found else { return Ok(None) };
        if self.kind()? != CutKind::Mixed {
            return Ok(Some(array));
        }
        let padding = self.tracks.iter().find(|track| track.cut.is_padding());
        let value = custom(padding.and_then(|first| first.cut.custom))?.value(field)?;
        let value = value.map_or(Ok(0.0), |value| value.number())?;
        Ok(Some(array::padded(array, offset, self.duration()?, value)))
    }
}
