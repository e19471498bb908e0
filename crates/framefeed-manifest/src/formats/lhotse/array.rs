//! Lhotse's stored features and arrays, and the frames that a cut has of them.

use framefeed_core::{
    ArrayComposite, ArrayEncoding, Error, ErrorKind, Result, StoredArray, TimeAxis, quoted,
};
use framefeed_corpus::Clip;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::audio_paths::AudioPaths;
use crate::json::{self, Members, Text};

/// The frames in each chunk of `lilcom_chunky`.
const CHUNK_FRAMES: usize = 500;
/// As in Lhotse, a cut may start this much before its features.
const EARLY_SECONDS: f64 = 1e-3;

/// Gives the array that a Shar holds for a field of a cut.
pub(super) type InShar<'a> = &'a dyn Fn() -> Result<StoredArray<Clip>>;

/// The members that tell where any kind of array is.
#[derive(Deserialize)]
struct Storage<'a> {
    #[serde(borrow)]
    storage_type: Text<'a>,
    storage_path: Option<Text<'a>>,
    storage_key: Option<Text<'a>>,
    #[serde(default)]
    shape: Vec<usize>,
}

#[derive(Deserialize)]
struct Features {
    num_frames: usize,
    num_features: usize,
    frame_shift: f64,
    sampling_rate: f64,
    start: f64,
}

/// Turns seconds into frames of features.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct FrameClock {
    pub(super) frame_shift: f64,
    pub(super) sampling_rate: f64,
}

impl FrameClock {
    /// It with a shift of whole samples, unless that is out of range.
    pub(super) fn checked(self) -> Result<Self> {
        let frame_shift = check_shift(self.samples(self.frame_shift) as f64 / self.sampling_rate)?;
        Ok(Self { frame_shift, ..self })
    }

    /// Python rounds ties to even.
    fn samples(self, seconds: f64) -> u64 {
        (seconds * self.sampling_rate).round_ties_even() as u64
    }

    pub(super) fn frames(self, seconds: f64) -> usize {
        let hop = self.samples(self.frame_shift).max(1);
        (self.samples(seconds).saturating_add(hop / 2) / hop) as usize
    }

    /// Features of this shape that no one file holds.
    pub(super) fn features_of(self, composite: ArrayComposite<Clip>, shape: [usize; 2]) -> StoredArray<Clip> {
        let time =
            TimeAxis { axis: 0, frame_shift: self.frame_shift, frames: 0..shape[0], is_features: true };
        StoredArray::made_of(composite, shape.into(), time)
    }
}

#[derive(Deserialize)]
struct TemporalArray<'a> {
    #[serde(borrow)]
    array: Storage<'a>,
    temporal_dim: isize,
    frame_shift: f64,
    start: f64,
}

impl Storage<'_> {
    fn whole(self, paths: &AudioPaths, in_shar: InShar<'_>) -> Result<StoredArray<Clip>> {
        let [path, key] =
            [&self.storage_path, &self.storage_key].map(|own| own.as_ref().map_or("", |own| &own.0));
        let below = || match path {
            "" => key.to_owned(),
            _ => format!("{}/{}", path.trim_end_matches('/'), key.trim_start_matches('/')),
        };
        let (path, encoding) = match &*self.storage_type.0 {
            "numpy_files" => (below(), ArrayEncoding::Npy),
            "lilcom_files" | "lilcom_url" => (below(), ArrayEncoding::Lilcom),
            "lilcom_chunky" => (
                path.into(),
                ArrayEncoding::LilcomChunks { rows: CHUNK_FRAMES, offsets: chunk_offsets(key)? },
            ),
            "shar" => return in_shar(),
            other => {
                let message = format!("the storage type {} is not supported", quoted(other.as_bytes()));
                return Err(Error::config(message)
                    .note("only lilcom_chunky, lilcom_files, lilcom_url, numpy_files and shar are")
                    .note("Lhotse's `copy_feats` and `to_shar` store arrays anew"));
            }
        };
        Ok(StoredArray {
            file: Clip::new(paths.resolve(path.as_bytes())),
            encoding,
            shape: self.shape,
            time: None,
            composite: None,
        })
    }
}

/// The key is the offset of the first chunk, and then the size of each.
fn chunk_offsets(key: &str) -> Result<Vec<u64>> {
    let mut end = 0_u64;
    let next = |number: &str| {
        end = end.checked_add(number.trim().parse().ok()?)?;
        Some(end)
    };
    key.split(',').map(next).collect::<Option<_>>().ok_or_else(|| {
        Error::malformed(format!(
            "the `storage_key` is {}, expected numbers with commas",
            quoted(key.as_bytes())
        ))
    })
}

/// The seconds from the start of an array to that of its cut.
fn seconds_into(array_start: f64, cut_start: f64) -> Result<f64> {
    if cut_start < array_start - EARLY_SECONDS {
        let message = format!("the cut starts at {cut_start} s, but its array only at {array_start} s");
        return Err(Error::new(ErrorKind::Range, message));
    }
    Ok((cut_start - array_start).max(0.0))
}

fn check_shift(frame_shift: f64) -> Result<f64> {
    match (1e-6..=400.0).contains(&frame_shift) {
        true => Ok(frame_shift),
        false => Err(Error::new(ErrorKind::Range, format!("the array's `frame_shift` is {frame_shift} s"))),
    }
}

/// What `load_features()` gives for a cut with this `start` and `duration`.
pub(super) fn features(
    raw: &RawValue,
    [start, duration]: [f64; 2],
    paths: &AudioPaths,
    in_shar: InShar<'_>,
) -> Result<StoredArray<Clip>> {
    let mut array = json::parse::<Storage<'_>>(raw.get().as_bytes())?.whole(paths, in_shar)?;
    let features: Features = json::parse(raw.get().as_bytes())?;
    if array.file.member.is_none() {
        array.shape = vec![features.num_frames, features.num_features];
    }
    let clock = FrameClock { frame_shift: features.frame_shift, sampling_rate: features.sampling_rate };
    let clock @ FrameClock { frame_shift, .. } = clock.checked()?;
    let (first, wanted) = (clock.frames(seconds_into(features.start, start)?), clock.frames(duration));
    let stored = array.shape.first().map_or(0, |len| len.saturating_sub(first));
    // Lhotse repeats the last frame if just one is lacking.
    let len = if stored > 0 && wanted.checked_sub(stored) == Some(1) { wanted } else { wanted.min(stored) };
    let frames = first..first.saturating_add(len);
    Ok(StoredArray { time: Some(TimeAxis { axis: 0, frame_shift, frames, is_features: true }), ..array })
}

pub(super) enum ArrayKind {
    Plain,
    Temporal,
}

/// `None` unless a value in `custom` is an array.
pub(super) fn kind_of(raw: &RawValue) -> Option<ArrayKind> {
    let members: Members<'_> =
        raw.get().starts_with('{').then(|| json::parse(raw.get().as_bytes()).ok())??;
    let has = |names: [&str; 2]| names.iter().all(|name| members.get(name).is_some());
    let plain = has(["storage_type", "shape"]).then_some(ArrayKind::Plain);
    plain.or(has(["array", "temporal_dim"]).then_some(ArrayKind::Temporal))
}

/// What a cut has of a value in `custom`, if that is an `Array` or a `TemporalArray`.
pub(super) fn custom(
    raw: &RawValue,
    [start, duration]: [f64; 2],
    paths: &AudioPaths,
    in_shar: InShar<'_>,
) -> Result<Option<StoredArray<Clip>>> {
    let text = raw.get().as_bytes();
    let temporal: TemporalArray<'_> = match kind_of(raw) {
        None => return Ok(None),
        Some(ArrayKind::Plain) => return json::parse::<Storage<'_>>(text)?.whole(paths, in_shar).map(Some),
        Some(ArrayKind::Temporal) => json::parse(text)?,
    };
    let (array, dim) = (temporal.array.whole(paths, in_shar)?, temporal.temporal_dim);
    let rank = array.shape.len();
    let axis = usize::try_from(dim).ok().or(rank.checked_add_signed(dim)).filter(|&axis| axis < rank);
    let axis = axis.ok_or_else(|| {
        Error::malformed(format!("`temporal_dim` is {dim}, but the array has the shape {:?}", array.shape))
    })?;
    let (frame_shift, len) = (check_shift(temporal.frame_shift)?, array.shape[axis]);
    let frames = |seconds| nearest_frame(seconds, frame_shift);
    let first = frames(seconds_into(temporal.start, start)?).min(len);
    let frames = first..first.saturating_add(frames(duration)).min(len);
    Ok(Some(StoredArray { time: Some(TimeAxis { axis, frame_shift, frames, is_features: false }), ..array }))
}

/// Lhotse rounds to eight decimals, and then rounds ties up.
fn nearest_frame(seconds: f64, frame_shift: f64) -> usize {
    ((seconds / frame_shift * 1e8).round() / 1e8).round() as usize
}

/// An array of `custom` from `offset` on in so many `seconds` of `value`. One that does not run in time stays as it is.
pub(super) fn padded(array: StoredArray<Clip>, offset: f64, seconds: f64, value: f64) -> StoredArray<Clip> {
    let Some(time) = array.time.clone() else { return array };
    let [before, len] = [offset, seconds].map(|seconds| nearest_frame(seconds, time.frame_shift));
    let mut shape = array.shape.clone();
    shape[time.axis] = len;
    StoredArray::made_of(
        ArrayComposite::Padded { array, before, value },
        shape,
        TimeAxis { frames: 0..len, ..time },
    )
}
