"""The presets of vocoders and of Transformers' audio models, against what those compute."""

import wave

import numpy as np
import pytest

import framefeed

pytestmark = pytest.mark.torch

# The rate, the filters, their top, and what is added under the root or else None, and the floor of the logarithm.
VOCODERS = {
    "hifigan": (22050, 80, 8000, 1e-9, 1e-5),
    "vits": (22050, 80, 11025, 1e-6, 1e-5),
    "vits-linear": (22050, None, None, 1e-6, None),
    "bigvgan": (24000, 100, 12000, 1e-9, 1e-5),
    "vocos": (24000, 100, 12000, None, 1e-7),
    "f5": (24000, 100, 12000, None, 1e-5),
}


def streams_of(folder, preset, rate, length):
    """A mel and the waveform, of noise with a stretch of silence."""
    samples = np.random.default_rng(length).integers(-9999, 9999, length, np.int16)
    samples[3000:5000] = 0
    with wave.open(str(folder / "a.wav"), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    audio = {"format": "audio", "path": folder / "a.wav"}
    return {"mel": audio | {"features": {"preset": preset}}, "audio": audio}


def as_recipe(preset, samples):
    import torch
    from transformers.audio_utils import mel_filter_bank

    rate, bins, top, epsilon, floor = VOCODERS[preset]
    is_centred = epsilon is None
    samples = torch.tensor(samples, dtype=torch.float64)[None]
    if not is_centred:
        samples = torch.nn.functional.pad(samples, (384, 384), mode="reflect")
    window = torch.hann_window(1024, dtype=torch.float64)
    spectrum = torch.stft(samples[0], 1024, 256, window=window, center=is_centred, return_complex=True)
    magnitudes = np.sqrt(spectrum.abs().numpy().T ** 2 + (epsilon or 0))
    if bins is None:
        return magnitudes
    kind = {"mel_scale": "htk"} if is_centred else {"mel_scale": "slaney", "norm": "slaney"}
    return np.log(np.maximum(magnitudes @ mel_filter_bank(513, bins, 0, top, rate, **kind), floor))


@pytest.mark.parametrize("preset", VOCODERS)
@pytest.mark.parametrize("crop", [None, 8192])
def test_a_vocoder_gets_the_mel_of_its_recipe(tmp_path, preset, crop):
    (batch,) = framefeed.Reader(streams=streams_of(tmp_path, preset, VOCODERS[preset][0], 10001), batch={"crop": crop})
    assert len(batch["audio"]) == (crop or 10001)
    np.testing.assert_allclose(batch["mel"], as_recipe(preset, batch["audio"][:, 0]), atol=2e-4)


@pytest.mark.parametrize("preset", ["hifigan", "vits", "bigvgan"])
def test_the_filters_are_librosas(preset):
    librosa = pytest.importorskip("librosa")
    (rate, bins, top, epsilon, floor), samples = VOCODERS[preset], np.random.default_rng(0).uniform(-1, 1, 5000)
    linear = framefeed.Features("vits-linear", sample_rate=rate, magnitude_epsilon=epsilon)(samples, rate)
    theirs = np.log(np.maximum(linear @ librosa.filters.mel(sr=rate, n_fft=1024, n_mels=bins, fmax=top).T, floor))
    np.testing.assert_allclose(framefeed.Features(preset)(samples, rate), theirs, atol=1e-4)


def test_vocos_is_torchaudios_spectrogram():
    import torch

    transforms, samples = pytest.importorskip("torchaudio").transforms, torch.linspace(0, 99, 5000).square().sin()
    theirs = transforms.MelSpectrogram(24000, 1024, hop_length=256, n_mels=100, power=1)(samples).T
    torch.testing.assert_close(framefeed.Features("vocos")(samples, 24000).exp(), theirs, atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("length", [8000, 8160])
def test_w2v_bert_gives_the_frames_that_its_extractor_does_not_mask(tmp_path, length):
    from transformers import SeamlessM4TFeatureExtractor

    (batch,) = framefeed.Reader(streams=streams_of(tmp_path, "w2v-bert", 16000, length))
    theirs = SeamlessM4TFeatureExtractor()(batch["audio"][:, 0], sampling_rate=16000)
    np.testing.assert_allclose(batch["mel"], theirs["input_features"][theirs["attention_mask"] == 1], atol=1e-3)


@pytest.mark.filterwarnings("ignore:At least one mel filter")
def test_ast_gives_the_array_of_its_extractor(tmp_path):
    from transformers import ASTFeatureExtractor

    (batch,) = framefeed.Reader(streams=streams_of(tmp_path, "ast", 16000, 8000))
    theirs = ASTFeatureExtractor()(batch["audio"][:, 0], sampling_rate=16000)["input_values"][0]
    np.testing.assert_allclose(batch["mel"], theirs, atol=1e-3)
    assert batch.streams["mel"].lengths.tolist() == [48]
