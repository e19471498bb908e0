//! The presets: what each toolkit does by default.

use super::choices::{Edges, Finish, Log, LogGuard, MelScale, Preset, Scope, Triangles, Window};
use super::settings::Settings;

/// How a toolkit gives the sizes of its frames.
pub(super) enum Sizes {
    /// In milliseconds, with an FFT that fits the window.
    Timed { window_ms: f64, shift_ms: f64 },
    /// In samples at any rate, with a window that fills the FFT. No shift means half the window.
    Counted { fft_size: usize, shift: Option<usize> },
}

impl Preset {
    pub(super) fn sizes(self) -> Sizes {
        match self {
            Self::Kaldi | Self::KaldiMfcc | Self::Lhotse => Sizes::Timed { window_ms: 25.0, shift_ms: 10.0 },
            Self::Nemo | Self::Nemo24 => Sizes::Timed { window_ms: 20.0, shift_ms: 10.0 },
            Self::Whisper => Sizes::Counted { fft_size: 400, shift: Some(160) },
            Self::Espnet => Sizes::Counted { fft_size: 512, shift: Some(128) },
            Self::Torchaudio => Sizes::Counted { fft_size: 400, shift: None },
            Self::Librosa => Sizes::Counted { fft_size: 2048, shift: Some(512) },
        }
    }

    /// The whole samples in a time, by the toolkit's own arithmetic: at 8,200 Hz, Kaldi's 25 ms are 204.
    pub(super) fn samples_in(self, ms: f64, rate: u32) -> usize {
        let rate = f64::from(rate);
        (match self {
            Self::Kaldi | Self::KaldiMfcc => rate * 0.001 * f64::from(ms as f32),
            Self::Lhotse | Self::Nemo | Self::Nemo24 => ms / 1000.0 * rate,
            Self::Whisper | Self::Espnet | Self::Torchaudio | Self::Librosa => ms * rate / 1000.0,
        }) as usize
    }

    /// Everything but the rate and the sizes, which are left at zero.
    pub(super) fn settings(self) -> Settings {
        let kaldi = Settings {
            preset: self,
            rate: 0,
            min_seconds: 0.0,
            pad_seconds: 0.0,
            fixed_size: false,
            scale: 32768.0,
            window_samples: 0,
            shift_samples: 0,
            fft_size: 0,
            edges: Edges::Snip,
            drop_last: false,
            dither: 0.0,
            dither_scope: Scope::Frame,
            remove_dc: true,
            preemphasis: 0.97,
            preemphasis_scope: Scope::Frame,
            window: Window::Povey,
            blackman_coeff: 0.42,
            power: true,
            bins: 23,
            low_hz: 20.0,
            high_hz: 0.0,
            mel_scale: MelScale::Htk,
            triangles: Triangles::Mel,
            slaney_norm: false,
            log: Log::Ln,
            log_guard: LogGuard::Max,
            log_epsilon: f32::EPSILON.into(),
            ceps: 0,
            lifter: 22.0,
            energy: false,
            raw_energy: true,
            energy_floor: 0.0,
            htk_compat: false,
            finish: Finish::None,
            clamp_db: 80.0,
        };
        let espnet = Settings {
            scale: 1.0,
            edges: Edges::Reflect,
            dither_scope: Scope::Signal,
            remove_dc: false,
            preemphasis: 0.0,
            preemphasis_scope: Scope::Signal,
            window: Window::Periodic,
            bins: 80,
            low_hz: 0.0,
            mel_scale: MelScale::Slaney,
            triangles: Triangles::Hz,
            slaney_norm: true,
            log_epsilon: 1e-10,
            ..kaldi
        };
        let old_nemo = Settings {
            preemphasis: 0.97,
            window: Window::Hanning,
            bins: 64,
            log_guard: LogGuard::Add,
            log_epsilon: 1.0 / f64::from(1 << 24),
            finish: Finish::Standardize,
            ..espnet
        };
        match self {
            Self::Kaldi => kaldi,
            Self::KaldiMfcc => Settings { ceps: 13, energy: true, ..kaldi },
            Self::Lhotse => Settings { scale: 1.0, edges: Edges::Mirror, bins: 80, high_hz: -400.0, ..kaldi },
            Self::Whisper => Settings {
                pad_seconds: 30.0,
                fixed_size: true,
                drop_last: true,
                log: Log::Log10,
                finish: Finish::Whisper,
                ..espnet
            },
            Self::Nemo => Settings { edges: Edges::Zero, drop_last: true, ..old_nemo },
            Self::Nemo24 => old_nemo,
            Self::Espnet => espnet,
            Self::Torchaudio => {
                Settings { bins: 128, mel_scale: MelScale::Htk, slaney_norm: false, log: Log::None, ..espnet }
            }
            Self::Librosa => Settings { edges: Edges::Zero, bins: 128, log: Log::None, ..espnet },
        }
    }
}
