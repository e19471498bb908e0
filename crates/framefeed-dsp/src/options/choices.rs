//! The values of the keys that choose between ways of doing a step.

use serde::{Deserialize, Serialize};

macro_rules! choices {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        $item
    )*};
}

choices! {
    /// Where frames lie, and what they see beyond the ends of the audio.
    pub enum Edges {
        /// Only frames that lie wholly inside: Kaldi's `--snip-edges=true`.
        Snip,
        /// A frame in the middle of each shift. The audio is mirrored, and its end samples repeat: Kaldi's
        /// `--snip-edges=false`.
        Mirror,
        /// A frame centred on each multiple of the shift. The audio is reflected about its end samples.
        Reflect,
        /// A frame centred on each multiple of the shift, with zeros outside the audio.
        Zero,
        /// A frame in the middle of each whole shift. The audio is reflected about its end samples, as HiFi-GAN does.
        Same,
    }

    /// What a step is applied to.
    pub enum Scope {
        /// Each frame by itself.
        Frame,
        /// The whole signal, before it is cut into frames.
        Signal,
    }

    /// The shape that tapers a frame. The names are Kaldi's, and all but the last are symmetric.
    pub enum Window {
        /// The Hann window to the power of 0.85.
        Povey,
        /// The Hann window.
        Hanning,
        /// The Hamming window.
        Hamming,
        /// Half a period of a sine.
        Sine,
        /// No taper.
        Rectangular,
        /// The Blackman window, with `blackman_coeff`.
        Blackman,
        /// The Hann window of one more sample, less its last: the default of PyTorch and librosa.
        Periodic,
    }

    /// The scale on which the filters are evenly spaced.
    pub enum MelScale {
        /// `1127 ln(1 + f / 700)`, as in HTK and Kaldi.
        Htk,
        /// Linear below 1,000 Hz and logarithmic above.
        Slaney,
    }

    /// The axis along which the sides of a filter are straight.
    pub enum Triangles {
        /// The mel scale, as in Kaldi.
        Mel,
        /// Frequency.
        Hz,
    }

    /// The logarithm that is taken of each filter's output.
    pub enum Log {
        /// None.
        None,
        /// The natural one.
        Ln,
        /// To base 10.
        Log10,
        /// Ten times that to base 10.
        Db,
    }

    /// How `log_epsilon` keeps the logarithm of silence finite.
    pub enum LogGuard {
        /// Smaller values are raised to it.
        Max,
        /// It is added to every value.
        Add,
    }

    /// The last step, which looks at the whole utterance.
    pub enum Finish {
        /// None.
        None,
        /// Raises every value to the largest one less `clamp_db`.
        Clamp,
        /// Clamps, then takes `(value + 4) / 4`.
        Whisper,
        /// Subtracts each column's mean.
        Mean,
        /// Subtracts each column's mean and divides by its standard deviation, as NeMo does.
        Standardize,
        /// The same, but guarded against a variance of zero as w2v-BERT's extractor does.
        W2vBert,
        /// Takes `(value - mean) / (2 * std)`, as the Audio Spectrogram Transformer does.
        Ast,
    }
}

impl Finish {
    /// Whether it divides by each column's standard deviation, for which it needs two frames.
    pub(crate) fn standardizes(self) -> bool {
        matches!(self, Self::Standardize | Self::W2vBert)
    }
}

/// A toolkit whose features are reproduced. None of the presets dithers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Preset {
    /// Kaldi's `compute-fbank-feats`.
    Kaldi,
    /// Kaldi's `compute-mfcc-feats`.
    KaldiMfcc,
    /// Lhotse's `Fbank`, which icefall uses.
    #[default]
    Lhotse,
    /// Whisper's log-mel spectrogram, padded to 30 seconds.
    Whisper,
    /// NeMo's `AudioToMelSpectrogramPreprocessor`, from version 2.5.
    Nemo,
    /// The same up to version 2.4.
    #[serde(rename = "nemo-2.4")]
    Nemo24,
    /// ESPnet's `DefaultFrontend`.
    Espnet,
    /// torchaudio's `MelSpectrogram`.
    Torchaudio,
    /// librosa's `melspectrogram`.
    Librosa,
    /// HiFi-GAN's mel spectrogram, at 22,050 Hz.
    Hifigan,
    /// VITS's mel spectrogram, at 22,050 Hz.
    Vits,
    /// VITS's linear spectrogram, at 22,050 Hz.
    VitsLinear,
    /// BigVGAN's mel spectrogram, at 24,000 Hz.
    Bigvgan,
    /// Vocos's mel spectrogram, at 24,000 Hz.
    Vocos,
    /// F5-TTS's mel spectrogram, at 24,000 Hz.
    F5,
    /// Transformers' `SeamlessM4TFeatureExtractor`, which w2v-BERT uses.
    W2vBert,
    /// Transformers' `ASTFeatureExtractor`, padded to 1,024 frames.
    Ast,
}
