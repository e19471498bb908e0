"""Audio, from keywords to arrays and tensors."""

import pickle
import wave

import numpy as np
import pytest

import framefeed

LENGTHS = [8000, 4000, 12000]
FBANK = {"preset": "lhotse", "bins": 20}


@pytest.fixture
def recordings(tmp_path):
    (tmp_path / "wav").mkdir()
    samples = [np.random.default_rng(length).integers(-9999, 9999, length, np.int16) for length in LENGTHS]
    for number, one in enumerate(samples):
        with wave.open(str(tmp_path / "wav" / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(one.tobytes())
    return samples


def arguments(folder, **keys):
    return {"streams": {"x": {"format": "audio", "path": "wav", **keys}}, "base": folder, "order": {"shuffle": False}}


def test_waveforms_are_the_samples_within_one(recordings, tmp_path):
    (batch,) = framefeed.Reader(**arguments(tmp_path), batch={"seconds": 2})
    np.testing.assert_array_equal(batch["x"][:, 0], np.concatenate(recordings) / 32768)
    assert (batch.keys, batch.seconds) == (["wav/0", "wav/1", "wav/2"], 1.5)


def test_seconds_and_size_replace_each_other(recordings, tmp_path):
    reader = framefeed.Reader(**arguments(tmp_path, features=FBANK), batch={"seconds": 0.75, "layout": "padded"})
    assert (reader.batch_size, reader.options["batch"]["size"], len(reader)) == (75, 75, 2)
    assert [batch["x"].shape for batch in pickle.loads(pickle.dumps(reader))] == [(2, 50, 20), (1, 75, 20)]
    by_size = reader.with_options(batch={"size": 1})
    assert (len(by_size), len(by_size.with_options(batch={"seconds": 9}))) == (3, 1)


def test_the_report_gains_what_fails_to_decode(recordings, tmp_path):
    path = tmp_path / "wav" / "1.wav"
    header = bytearray(path.read_bytes()[:44])
    header[20], header[32], header[34] = 3, 4, 32  # The same bytes, as floats.
    header[28:32] = (64000).to_bytes(4, "little")
    path.write_bytes(header + np.full(2000, np.nan, "<f4").tobytes())
    reader = framefeed.Reader(**arguments(tmp_path), batch={"seconds": 2})
    assert reader.report.skipped == []
    assert [batch.keys for batch in reader] == [["wav/0", "wav/2"]]
    assert [(error.key, error.kind) for error in reader.report.skipped] == [("wav/1", "not_finite")]


@pytest.mark.torch
def test_a_dataset_gives_features_and_seconds_also_from_a_worker(recordings, tmp_path):
    from torch.utils.data import DataLoader

    from framefeed.torch import Dataset

    options = arguments(tmp_path, features=FBANK) | {"batch": {"seconds": 2, "layout": "padded"}}
    (expected,), (batch,) = framefeed.Reader(**options), DataLoader(Dataset(**options), batch_size=None, num_workers=1)
    np.testing.assert_array_equal(batch["x"].numpy(), expected["x"])
    assert (batch.streams["x"].lengths.tolist(), batch.seconds) == ([50, 25, 75], 1.5)


def test_a_size_that_was_meant_to_count_utterances_draws_a_warning(recordings, tmp_path, caplog):
    for batch in {"size": 1}, {"size": 8000}, {"size": 32, "max_sequences": 32}, {"seconds": 0.01}:
        framefeed.Reader(**arguments(tmp_path), batch=batch)
    framefeed.Reader(**arguments(tmp_path), batch={"size": 1600, "crop_seconds": 0.01})
    assert not caplog.messages
    framefeed.Reader(**arguments(tmp_path), batch={"size": 32})
    (message,) = caplog.messages
    assert "at 32, each batch holds one utterance" in message and "4000 samples" in message
