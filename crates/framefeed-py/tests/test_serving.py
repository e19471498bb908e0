"""One utterance from arrays, tensors and files. Rust's tests compare every preset and option with the reader."""

import functools
import http.server
import io
import pickle
import shutil
import threading
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import framefeed
from framefeed import ConfigError, DataError, Features

WHOLE = np.random.default_rng(0).integers(-9999, 9999, (4000, 2), np.int16)
STEREO = WHOLE.astype(np.float32) / 32768
MONO = STEREO.mean(1)
CONFIG = """
corpora.train = { format = "folder", path = "wav" }
[streams.x]
audio.rate = 16000
features.bins = 8
augment.speed = [0.9]
normalize.per = "utterance"
deltas = 1
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "train.toml").write_text(CONFIG)
    (tmp_path / "wav").mkdir()
    with wave.open(str(tmp_path / "wav/a.wav"), "wb") as out:
        out.setparams((2, 2, 8000, 0, "NONE", ""))
        out.writeframes(WHOLE.tobytes())
    return tmp_path / "wav/a.wav"


def test_load_takes_every_kind_of_file(file):
    data = file.read_bytes()
    for source in file, str(file), data, bytearray(data), memoryview(data), io.BytesIO(data):
        samples, rate = framefeed.load(source)
        assert (samples.dtype, rate) == (np.float32, 8000)
        assert_array_equal(samples, MONO)
    assert_array_equal(framefeed.load(file, channel="all", start=0.1, seconds=0.2)[0], STEREO[800:2400])
    assert_array_equal(framefeed.load(data, rate=16000, channel=1)[0], framefeed.resample(WHOLE[:, 1], 8000, 16000))
    file.write_bytes(data[:44] + bytes(len(data) - 44))
    assert not framefeed.load(file, start=0.1)[0].any()


def test_load_takes_a_url(file):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=file.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert_array_equal(framefeed.load(f"http://127.0.0.1:{server.server_port}/a.wav")[0], MONO)
        finally:
            server.shutdown()


def test_load_names_what_is_wrong(file):
    for source, keys, error, words in [
        (file.with_name("b.wav"), {}, framefeed.FileError, "b.wav"),
        (b"no audio at all", {}, DataError, "audio"),
        (file, {"channel": 2}, DataError, "channel 2"),
        (file, {"channel": "left"}, ConfigError, "`channel`"),
        (file, {"rate": 0}, ConfigError, "sample rate"),
        (io.StringIO("wav/a.wav"), {}, ConfigError, "as text"),
        (MONO, {}, ConfigError, "not ndarray"),
    ]:
        with pytest.raises(error, match=words):
            framefeed.load(source, **keys)


def test_every_form_of_the_same_audio_gives_the_same_bits():
    features, first = Features(preset="kaldi"), STEREO[:, 0]
    unaligned = np.frombuffer(b"\0" + first.tobytes(), np.float32, offset=1)
    expected = features(first.copy(), 8000)
    assert (expected.shape, expected.dtype) == ((48, 23), np.float32)
    floats = [first, first[::-1].copy()[::-1], first.astype(">f8"), first.tolist(), unaligned, first[None]]
    for same in *floats, first[:, None], WHOLE[:, 0], WHOLE[:, 0].astype(np.int32) << 16:
        assert_array_equal(features(same, np.int64(8000)), expected)
    assert_array_equal(features(WHOLE, 8000.0), features(MONO, 8000))
    assert_array_equal(features(STEREO.T.copy(), 8000, channels_first=True), features(MONO, 8000))
    assert_array_equal(framefeed.resample(np.array([0, 128, 192], np.uint8), 8000, 8000), [-1, 0, 0.5])


def test_resample_keeps_the_axes_and_never_gives_its_input():
    for shape, keys, expected in [
        ((0,), {}, (0,)),
        ((100, 2), {}, (50, 2)),
        ((1, 100), {}, (1, 50)),
        ((2, 100), {}, (2, 50)),
        ((2, 4), {"channels_first": False}, (1, 4)),
    ]:
        assert framefeed.resample(np.zeros(shape), 16000, 8000, **keys).shape == expected
    rows = framefeed.resample(STEREO.T, 8000, 11025, channels_first=True, resampler="sharp")
    assert_array_equal(rows[1], framefeed.resample(STEREO[:, 1], 8000, 11025, resampler="sharp"))
    assert not np.shares_memory(framefeed.resample(MONO, 8000, 8000), MONO)


def test_mistakes_are_named():
    for samples, rate, error, words in [
        (STEREO.T, 8000, ConfigError, "channels_first"),
        (STEREO[None], 8000, ConfigError, "one or two axes"),
        (WHOLE.astype(np.int64), 8000, ConfigError, "not int64"),
        ("a.wav", 8000, ConfigError, "framefeed.load"),
        (MONO, 8000.5, ConfigError, "not 8000.5"),
        (MONO[:0], 8000, DataError, "no samples"),
        (MONO[:9], 8000, DataError, "fewer than the 40"),
        (np.full(999, 1e300), 8000, DataError, "sample 0 is inf"),
    ]:
        with pytest.raises(error, match=words):
            Features()(samples, rate)
    for keys, words in [({"bin": 3}, "unknown key `bin`"), ({"bins": 0}, "`bins` is 0"), ({"rate": 8000}, "audio = ")]:
        with pytest.raises(ConfigError, match=words):
            Features(**keys)


def test_pieces_give_the_whole():
    features = Features(audio={"rate": 16000, "channel": 1})
    online = features.online(8000)
    frames = [online.push(piece) for piece in np.split(WHOLE, [500, 501, 501, 3000])]
    assert_array_equal(np.concatenate([*frames, online.finish()]), features(STEREO, 8000))
    with pytest.raises(ConfigError, match="has ended"):
        online.push(WHOLE)
    with pytest.raises(ConfigError, match="whisper"):
        Features("whisper").online(16000)


def test_threads_share_features_and_a_copy_needs_no_file(tmp_path):
    (tmp_path / "mfcc.conf").write_text("--sample-frequency=8000\n--num-ceps=7\n--channel=1\n")
    features = Features(kaldi_conf=tmp_path / "mfcc.conf")
    (tmp_path / "mfcc.conf").unlink()
    expected = Features("kaldi-mfcc", ceps=7)(STEREO[:, 1], 8000)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda own: own(STEREO, 8000), [features, pickle.loads(pickle.dumps(features))] * 4):
            assert_array_equal(found, expected)


def halve(values, context):
    return values if context.augments else values / 2


def test_a_server_computes_what_validation_reads(file):
    config, hooks = file.parents[1] / "train.toml", {"transforms": {"x": lambda values, _: values + 1}}
    (batch,) = framefeed.Reader(config, evaluate=True, **hooks)
    assert_array_equal(framefeed.Reader(config, **hooks).compute("x", WHOLE, 8000), batch["x"])

    keys = {"streams": {"x": {"dtype": "f16", "normalize": None}}, "steps": {"x": halve}}
    (batch,) = framefeed.Reader(config, evaluate=True, **keys)
    shutil.rmtree(file.parent)
    pickled = pickle.dumps(framefeed.Preprocessor(config, **keys))
    config.unlink()
    assert_array_equal(pickle.loads(pickled).compute("x", WHOLE, 8000), batch["x"], strict=True)


@pytest.mark.torch
def test_a_tensor_gives_a_tensor(file):
    import torch

    samples = torch.tensor(STEREO, dtype=torch.float64, requires_grad=True)[:, 0]
    config, online = file.parents[1] / "train.toml", Features().online(8000)
    for compute in (
        Features(),
        functools.partial(framefeed.resample, new_rate=16000),
        functools.partial(framefeed.Reader(config).compute, "x"),
    ):
        assert torch.equal(compute(samples, 8000), torch.from_numpy(compute(STEREO[:, 0], 8000)))
    assert len(torch.cat([online.push(samples.bfloat16()[None]), online.finish()])) == 50
    in_bf16 = framefeed.Preprocessor(config, streams={"x": {"dtype": "bf16"}})
    assert in_bf16.compute("x", samples, torch.tensor(8000)).dtype == torch.bfloat16


def test_the_guide_runs(tmp_path):
    from test_manual import follow

    printed = follow((Path(__file__).parents[3] / "docs/guides/serving.md").read_text(), tmp_path)
    assert printed.splitlines()[-1] == "True"
