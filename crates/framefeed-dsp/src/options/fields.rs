//! The keys of the config's `features` table.

use std::path::PathBuf;

use derive_setters::Setters;
use serde::{Deserialize, Serialize};

use super::choices::{Edges, Finish, Log, LogGuard, MelScale, Preset, Scope, Triangles, Window};

/// A preset, and whatever is to differ from it: the config's `features` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct FrontEndOptions {
    /// Whose features to reproduce. Default: Lhotse's.
    pub preset: Option<Preset>,
    /// A Kaldi recipe's file of options. This crate reads no files: pass its text to
    /// [`with_kaldi_conf`](Self::with_kaldi_conf).
    #[setters(into)]
    pub kaldi_conf: Option<PathBuf>,

    /// The only sample rate that the features may be computed at.
    pub sample_rate: Option<u32>,
    /// Whether audio above `sample_rate` may be resampled unasked.
    pub allow_downsample: Option<bool>,
    /// Whether audio below `sample_rate` may be resampled unasked.
    pub allow_upsample: Option<bool>,
    /// Shorter audio is refused.
    pub min_seconds: Option<f64>,
    /// Shorter audio is padded with silence to this length.
    pub pad_seconds: Option<f64>,
    /// Fewer frames are followed by zeros up to this number, in place of `pad_seconds`.
    pub pad_frames: Option<usize>,
    /// Whether that is the size of all features, as for Whisper. Longer audio is then refused, and the padding does
    /// not count as speech.
    pub fixed_size: Option<bool>,
    /// What the samples, which are within ±1, are multiplied by.
    pub scale: Option<f64>,

    /// The length of a frame.
    pub window_ms: Option<f64>,
    /// The same in samples, in place of `window_ms`.
    pub window_samples: Option<usize>,
    /// The time from a frame to the next.
    pub shift_ms: Option<f64>,
    /// The same in samples, in place of `shift_ms`.
    pub shift_samples: Option<usize>,
    /// The length to which zeros pad a frame for its Fourier transform.
    pub fft_size: Option<usize>,
    /// In place of `fft_size`: the frame's length rounded up to a power of two, or else as it is.
    pub round_to_power_of_two: Option<bool>,
    /// Where frames lie, and what they see beyond the ends of the audio.
    pub edges: Option<Edges>,
    /// Whether the last frame is left out.
    pub drop_last: Option<bool>,

    /// The standard deviation of Gaussian noise that is added to the samples, after `scale`.
    pub dither: Option<f64>,
    /// Whether frames that overlap get noise of their own.
    pub dither_scope: Option<Scope>,
    /// Whether each frame's mean is subtracted.
    pub remove_dc: Option<bool>,
    /// The share of each sample that is subtracted from the next.
    pub preemphasis: Option<f64>,
    /// What pre-emphasis is applied to.
    pub preemphasis_scope: Option<Scope>,
    /// The shape that tapers a frame.
    pub window: Option<Window>,
    /// The constant term of the Blackman window.
    pub blackman_coeff: Option<f64>,

    /// Whether the filters sum powers, or else magnitudes.
    pub power: Option<bool>,
    /// What is added to each power before its root is taken, if `power` is false.
    pub magnitude_epsilon: Option<f64>,
    /// Whether there are mel filters. Without them, each point of the spectrum is a column.
    pub mel: Option<bool>,
    /// The number of mel filters.
    pub bins: Option<usize>,
    /// Where the first filter starts.
    pub low_hz: Option<f64>,
    /// Where the last filter ends. Zero or less counts from the Nyquist frequency.
    pub high_hz: Option<f64>,
    /// The scale on which the filters are evenly spaced.
    pub mel_scale: Option<MelScale>,
    /// The axis along which the sides of a filter are straight.
    pub triangles: Option<Triangles>,
    /// Whether the filters have equal areas, or else equal heights.
    pub slaney_norm: Option<bool>,
    /// The logarithm that is taken of each filter's output.
    pub log: Option<Log>,
    /// How `log_epsilon` keeps the logarithm of silence finite.
    pub log_guard: Option<LogGuard>,
    /// The small number of `log_guard`.
    pub log_epsilon: Option<f64>,

    /// The number of cepstral coefficients (MFCC) that replace the filters' outputs; 0 keeps those.
    pub ceps: Option<usize>,
    /// Kaldi's `--cepstral-lifter`, which scales up the higher coefficients; 0 turns it off.
    pub lifter: Option<f64>,
    /// Whether the frame's log energy is the first column. It replaces the first cepstral coefficient.
    pub energy: Option<bool>,
    /// Whether the energy is taken before the frame's pre-emphasis and window.
    pub raw_energy: Option<bool>,
    /// A smaller energy is raised to this.
    pub energy_floor: Option<f64>,
    /// Whether the energy, or the first cepstral coefficient times √2, goes last.
    pub htk_compat: Option<bool>,

    /// The last step, which looks at the whole utterance.
    pub finish: Option<Finish>,
    /// The range, in decibels, that a clamping `finish` keeps.
    pub clamp_db: Option<f64>,
    /// The mean of [`Finish::Ast`].
    pub mean: Option<f64>,
    /// The standard deviation of [`Finish::Ast`].
    pub std: Option<f64>,
    /// So many frames in a row become one, side by side. Those left over at the end are dropped.
    pub stack: Option<usize>,

    #[serde(skip)]
    #[setters(skip)]
    pub(super) channel: Option<usize>,
}

impl FrontEndOptions {
    /// The preset as it is.
    pub fn new(preset: Preset) -> Self {
        Self::default().preset(preset)
    }

    /// The rate that the audio must have, if any: the preset's, or a conf's `--sample-frequency`.
    pub fn required_rate(&self) -> Option<u32> {
        self.sample_rate.or(self.preset_rate())
    }

    /// Whether audio of this rate may be brought to [`required_rate`](Self::required_rate) unasked.
    pub fn may_resample(&self, from: u32) -> bool {
        self.required_rate().is_some_and(|rate| {
            let allowed = if from > rate { self.allow_downsample } else { self.allow_upsample };
            from == rate || allowed.unwrap_or(self.preset_rate().is_some())
        })
    }

    /// The channel, counted from 0, that a Kaldi conf's `--channel` chooses. The caller has to pick it.
    pub fn channel(&self) -> Option<usize> {
        self.channel
    }

    fn preset_rate(&self) -> Option<u32> {
        self.preset?.rate()
    }
}
