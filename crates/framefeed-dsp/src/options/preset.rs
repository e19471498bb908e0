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
    /// What a config calls it.
    pub(crate) fn name(self) -> String {
        std::fmt::from_fn(|formatter| serde::Serialize::serialize(&self, formatter)).to_string()
    }

    /// The rate of the models that it is for, if they have one.
    pub(super) fn rate(self) -> Option<u32> {
        match self {
            Self::Whisper | Self::W2vBert | Self::Ast => Some(16_000),
            Self::Hifigan | Self::Vits | Self::VitsLinear => Some(22_050),
            Self::Bigvgan | Self::Vocos | Self::F5 => Some(24_000),
            _ => None,
        }
    }

    /// Whether its models turn the frames back into a waveform.
    pub(crate) fn is_for_synthesis(self) -> bool {
        matches!(self, Self::Hifigan | Self::Vits | Self::VitsLinear | Self::Bigvgan | Self::Vocos | Self::F5)
    }

    pub(super) fn sizes(self) -> Sizes {
        match self {
            Self::Kaldi | Self::KaldiMfcc | Self::Lhotse | Self::W2vBert | Self::Ast => {
                Sizes::Timed { window_ms: 25.0, shift_ms: 10.0 }
            }
            Self::Nemo | Self::Nemo24 => Sizes::Timed { window_ms: 20.0, shift_ms: 10.0 },
            Self::Whisper => Sizes::Counted { fft_size: 400, shift: Some(160) },
            Self::Espnet => Sizes::Counted { fft_size: 512, shift: Some(128) },
            Self::Torchaudio => Sizes::Counted { fft_size: 400, shift: None },
            Self::Librosa => Sizes::Counted { fft_size: 2048, shift: Some(512) },
            Self::Hifigan | Self::Vits | Self::VitsLinear | Self::Bigvgan | Self::Vocos | Self::F5 => {
                Sizes::Counted { fft_size: 1024, shift: Some(256) }
            }
        }
    }

    /// The whole samples in a time, by the toolkit's own arithmetic: at 8,200 Hz, Kaldi's 25 ms are 204.
    pub(super) fn samples_in(self, ms: f64, rate: u32) -> usize {
        let rate = f64::from(rate);
        (match self {
            Self::Kaldi | Self::KaldiMfcc | Self::W2vBert | Self::Ast => rate * 0.001 * f64::from(ms as f32),
            Self::Lhotse | Self::Nemo | Self::Nemo24 => ms / 1000.0 * rate,
            _ => ms * rate / 1000.0,
        }) as usize
    }

    /// Everything but the rate and the sizes, which are left at zero.
    pub(super) fn settings(self) -> Settings {
        let kaldi = Settings {
            preset: self,
            rate: 0,
            min_seconds: 0.0,
            pad_seconds: 0.0,
            pad_frames: 0,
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
            magnitude_epsilon: 0.0,
            mel: true,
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
            // These are AudioSet's.
            mean: -4.267_739_3,
            std: 4.568_997_4,
            stack: 1,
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
        let vits = Settings {
            edges: Edges::Same,
            power: false,
            magnitude_epsilon: 1e-6,
            log_epsilon: 1e-5,
            ..espnet
        };
        let vocos = Settings {
            power: false,
            bins: 100,
            mel_scale: MelScale::Htk,
            slaney_norm: false,
            log_epsilon: 1e-7,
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
            Self::Hifigan => Settings { magnitude_epsilon: 1e-9, high_hz: 8000.0, ..vits },
            Self::Vits => vits,
            Self::VitsLinear => Settings { mel: false, log: Log::None, ..vits },
            Self::Bigvgan => Settings { magnitude_epsilon: 1e-9, bins: 100, ..vits },
            Self::Vocos => vocos,
            Self::F5 => Settings { log_epsilon: 1e-5, ..vocos },
            Self::W2vBert => Settings { bins: 80, finish: Finish::W2vBert, stack: 2, ..kaldi },
            Self::Ast => Settings {
                pad_frames: 1024,
                fixed_size: true,
                scale: 1.0,
                window: Window::Hanning,
                bins: 128,
                finish: Finish::Ast,
                ..kaldi
            },
        }
    }
}
