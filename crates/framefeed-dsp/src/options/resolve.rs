//! Lays options over their preset at one sample rate, and checks them against each other.

use super::limits::MAX_FRAME;
use super::preset::Sizes;
use super::{Finish, FrontEndOptions, Log, Preset, Settings};
use crate::Result;
use crate::error::{check_rate, refuse};

/// The most samples that audio is padded to: 17 minutes at 16 kHz.
const MAX_PADDED: u64 = 1 << 24;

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
            refuse!(
                "these features are defined at {required} Hz, but the audio is at {rate} Hz; \
                 for a model of that rate, give them sample_rate = {rate}"
            );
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
            pad_frames magnitude_epsilon mel mean std stack
        );
        settings.check_used(options)?;
        settings.check().map(|()| settings)
    }

    /// Refuses keys of a stage that is turned off.
    fn check_used(&self, options: &FrontEndOptions) -> Result<()> {
        let (mel, ast) = ((self.mel, "mel = true"), (self.finish == Finish::Ast, "finish = \"ast\""));
        for (key, is_given, (is_used, needs)) in [
            ("bins", options.bins.is_some(), mel),
            ("low_hz", options.low_hz.is_some(), mel),
            ("high_hz", options.high_hz.is_some(), mel),
            ("ceps", self.ceps > 0, mel),
            ("magnitude_epsilon", options.magnitude_epsilon.is_some(), (!self.power, "power = false")),
            ("mean", options.mean.is_some(), ast),
            ("std", options.std.is_some(), ast),
            ("pad_seconds", self.pad_seconds > 0.0, (self.pad_frames == 0, "pad_frames = 0")),
        ] {
            if is_given && !is_used {
                refuse!("`{key}` needs {needs}");
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let Self { rate, bins, ceps, pad_seconds, .. } = *self;
        let ((low, high), nyquist) = (self.band_hz(), f64::from(rate) / 2.0);
        if self.mel && high > nyquist {
            refuse!("`high_hz` is {high}, but audio at {rate} Hz ends at {nyquist} Hz");
        }
        // Edges that are closer could round to the same mel value.
        if self.mel && high - low < 1e-3 {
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
