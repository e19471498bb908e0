//! Options laid over their preset at one sample rate, and checked against each other.

use super::limits::MAX_FRAME;
use super::preset::Sizes;
use super::{Edges, Finish, FrontEndOptions, Log, LogGuard, MelScale, Preset, Scope, Triangles, Window};
use crate::Result;
use crate::error::{check_rate, refuse};

/// The most samples that audio is padded to: 17 minutes at 16 kHz.
const MAX_PADDED: u64 = 1 << 24;

/// Each field means what it does in [`FrontEndOptions`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub preset: Preset,
    pub rate: u32,
    pub min_seconds: f64,
    pub pad_seconds: f64,
    pub fixed_size: bool,
    pub scale: f64,
    pub window_samples: usize,
    pub shift_samples: usize,
    pub fft_size: usize,
    pub edges: Edges,
    pub drop_last: bool,
    pub dither: f64,
    pub dither_scope: Scope,
    pub remove_dc: bool,
    pub preemphasis: f64,
    pub preemphasis_scope: Scope,
    pub window: Window,
    pub blackman_coeff: f64,
    pub power: bool,
    pub bins: usize,
    pub low_hz: f64,
    pub high_hz: f64,
    pub mel_scale: MelScale,
    pub triangles: Triangles,
    pub slaney_norm: bool,
    pub log: Log,
    pub log_guard: LogGuard,
    pub log_epsilon: f64,
    pub ceps: usize,
    pub lifter: f64,
    pub energy: bool,
    pub raw_energy: bool,
    pub energy_floor: f64,
    pub htk_compat: bool,
    pub finish: Finish,
    pub clamp_db: f64,
}

impl Settings {
    pub fn new(options: &FrontEndOptions, rate: u32) -> Result<Self> {
        if let Some(path) = &options.kaldi_conf {
            refuse!(
                "`kaldi_conf` has not been read: pass the text of {} to `with_kaldi_conf`",
                path.display()
            );
        }
        check_rate(rate)?;
        options.check_limits()?;
        if let Some(required) = options.required_rate().filter(|&required| required != rate) {
            refuse!("these features are defined at {required} Hz, but the audio is at {rate} Hz");
        }

        let preset = options.preset.unwrap_or_default();
        let base = preset.settings();
        let (window_samples, shift_samples, fft_size) = sizes(options, preset, rate)?;
        macro_rules! overridden {
            ($($key:ident)*) => {
                Self {
                    preset, rate, window_samples, shift_samples, fft_size,
                    $($key: options.$key.unwrap_or(base.$key)),*
                }
            };
        }
        let settings = overridden!(
            min_seconds pad_seconds fixed_size scale edges drop_last dither dither_scope remove_dc preemphasis
            preemphasis_scope window blackman_coeff power bins low_hz high_hz mel_scale triangles slaney_norm
            log log_guard log_epsilon ceps lifter energy raw_energy energy_floor htk_compat finish clamp_db
        );
        settings.check().map(|()| settings)
    }

    /// Where the first filter starts and the last one ends.
    pub fn band_hz(&self) -> (f64, f64) {
        (
            self.low_hz,
            if self.high_hz > 0.0 { self.high_hz } else { f64::from(self.rate) / 2.0 + self.high_hz },
        )
    }

    /// The samples that shorter audio is padded to.
    pub fn padded_len(&self) -> u64 {
        (self.pad_seconds * f64::from(self.rate)).round() as u64
    }

    /// What a natural logarithm is multiplied by to become the one that is asked for.
    pub fn log_factor(&self) -> Option<f64> {
        match self.log {
            Log::None => None,
            Log::Ln => Some(1.0),
            Log::Log10 => Some(std::f64::consts::LOG10_E),
            Log::Db => Some(10.0 * std::f64::consts::LOG10_E),
        }
    }

    /// The standard deviation of the dither in this scope, for samples that are not yet scaled.
    pub fn dither_in(&self, scope: Scope) -> Option<f32> {
        (self.dither > 0.0 && self.dither_scope == scope).then_some((self.dither / self.scale) as f32)
    }

    pub fn preemphasis_in(&self, scope: Scope) -> f32 {
        if self.preemphasis_scope == scope { self.preemphasis as f32 } else { 0.0 }
    }

    fn check(&self) -> Result<()> {
        let Self { rate, bins, ceps, pad_seconds, .. } = *self;
        let ((low, high), nyquist) = (self.band_hz(), f64::from(rate) / 2.0);
        if high > nyquist {
            refuse!("`high_hz` is {high}, but audio at {rate} Hz ends at {nyquist} Hz");
        }
        // Edges that are closer could round to the same mel value.
        if high - low < 1e-3 {
            refuse!(
                "`low_hz` is {low}, which is not below the {high} Hz of `high_hz` for audio at {rate} Hz"
            );
        }
        if ceps > bins {
            refuse!("`ceps` is {ceps}, which is more than the {bins} of `bins`");
        }
        if self.padded_len() > MAX_PADDED {
            refuse!("`pad_seconds` is {pad_seconds}, which is more than {MAX_PADDED} samples at {rate} Hz");
        }
        if matches!(self.finish, Finish::Clamp | Finish::Whisper) && self.log == Log::None {
            refuse!("a `finish` that clamps needs logarithms, but `log` is \"none\"");
        }
        Ok(())
    }
}

/// The samples in a window, a shift and an FFT.
fn sizes(options: &FrontEndOptions, preset: Preset, rate: u32) -> Result<(usize, usize, usize)> {
    let from_ms = |name: &str, ms: f64, least: usize| {
        let samples = preset.samples_in(ms, rate);
        if !(least..=MAX_FRAME).contains(&samples) {
            refuse!(
                "`{name}_ms` is {ms}, which is {samples} samples at {rate} Hz; \
                 expected {least} to {MAX_FRAME}"
            );
        }
        Ok(samples)
    };
    let given = |name: &str, ms: Option<f64>, samples: Option<usize>, least: usize| match (ms, samples) {
        (Some(_), Some(_)) => refuse!("`{name}_ms` and `{name}_samples` are both given; keep one"),
        (Some(ms), None) => from_ms(name, ms, least).map(Some),
        (None, samples) => Ok(samples),
    };
    let window = given("window", options.window_ms, options.window_samples, 2)?;
    let shift = given("shift", options.shift_ms, options.shift_samples, 1)?;

    let (window, shift, preset_fft_size) = match preset.sizes() {
        Sizes::Timed { window_ms, shift_ms } => {
            let window = window.map_or_else(|| from_ms("window", window_ms, 2), Ok)?;
            (window, shift.map_or_else(|| from_ms("shift", shift_ms, 1), Ok)?, window.next_power_of_two())
        }
        Sizes::Counted { fft_size, shift: preset_shift } => {
            let window = window.or(options.fft_size).unwrap_or(fft_size);
            (window, shift.or(preset_shift).unwrap_or(window / 2), fft_size)
        }
    };
    let fft_size = match (options.fft_size, options.round_to_power_of_two) {
        (Some(_), Some(_)) => refuse!("`fft_size` and `round_to_power_of_two` are both given; keep one"),
        (Some(fft_size), None) => fft_size,
        (None, Some(true)) => window.next_power_of_two(),
        (None, Some(false)) => window,
        (None, None) => preset_fft_size,
    };
    if window > fft_size {
        refuse!("the window of {window} samples is longer than the FFT of {fft_size}; raise `fft_size`");
    }
    Ok((window, shift, fft_size))
}
