//! The value of every option of a front end, at one sample rate.

use super::choices::{Edges, Finish, Log, LogGuard, MelScale, Preset, Scope, Triangles, Window};

/// Each field means what it does in [`FrontEndOptions`](super::FrontEndOptions).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub preset: Preset,
    pub rate: u32,
    pub min_seconds: f64,
    pub pad_seconds: f64,
    pub pad_frames: usize,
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
    pub magnitude_epsilon: f64,
    pub mel: bool,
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
    pub mean: f64,
    pub std: f64,
    pub stack: usize,
}

impl Settings {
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

    /// The samples by which an edge that reflects draws the audio out at each end.
    pub fn reflected_len(&self) -> usize {
        match self.edges {
            Edges::Reflect => self.fft_size / 2,
            Edges::Same => self.fft_size.saturating_sub(self.shift_samples) / 2,
            Edges::Snip | Edges::Mirror | Edges::Zero => 0,
        }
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
}
