"""Features and other arrays as Lhotse itself stores and loads them."""

import functools
import http.server
import re
import shutil
import subprocess
import sys
import threading
import time
import wave
from pathlib import Path

import numpy as np
import pytest

import framefeed

lhotse = pytest.importorskip("lhotse")
pytestmark = pytest.mark.torch

WRITERS = [lhotse.LilcomChunkyWriter, lhotse.LilcomFilesWriter, lhotse.NumpyFilesWriter]


@pytest.fixture
def whole(tmp_path, monkeypatch):
    """Two recordings of noise, with silence in the middle. All paths are relative, as in a recipe."""
    monkeypatch.chdir(tmp_path)
    cuts = []
    for name, seconds in [("long", 12.3456), ("short", 1.005)]:
        samples = np.random.default_rng(0).integers(-9000, 9000, int(16000 * seconds), dtype=np.int16)
        samples[20_000:40_000] = 0
        with wave.open(f"{name}.wav", "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(samples.tobytes())
        cuts.append(lhotse.Recording.from_file(f"{name}.wav").to_cut())
    return lhotse.CutSet.from_cuts(cuts)


def with_parts(cuts):
    """The cuts, and stretches that start between frames, cross chunks and end with the recording."""
    stretches = [(0, 0.5), (0.005, 1.015), (4.9, 0.3), (5, 5), (3.333, 8.111), (12.0151, 0.3305), (11.005, 1.3406)]
    parts = [cuts[0].truncate(offset=start, duration=seconds).with_id(f"part{start}") for start, seconds in stretches]
    return lhotse.CutSet.from_cuts([*cuts, *parts])


def with_features(cuts, writer):
    return with_parts(cuts.compute_and_store_features(lhotse.Fbank(), "feats", storage_type=writer).to_eager())


def with_codes(cuts, temporal_dim=0):
    random, all_cuts = np.random.default_rng(1), list(cuts)
    with lhotse.NumpyFilesWriter("codes") as plain, lhotse.LilcomChunkyWriter("embeddings") as packed:
        for cut in all_cuts:
            codes = random.integers(0, 1 << 17, (int(cut.duration * 75), 8))
            codes = codes.T if temporal_dim else codes
            cut.codes = plain.store_array(cut.id, codes, frame_shift=1 / 75, temporal_dim=temporal_dim)
            cut.units = plain.store_array(f"units-{cut.id}", codes.ravel()[: codes.size // 99].astype(np.int32))
            cut.voice = packed.store_array(cut.id, random.normal(size=16).astype(np.float32))
    return with_parts(all_cuts)


def reader(path, streams, **keys):
    corpora = {"x": {"format": "lhotse", "path": str(path)}}
    return framefeed.Reader(corpora=corpora, streams=streams, **{"strict": True, "batch": {"layout": "padded"}, **keys})


def delivered(batches, name):
    return {
        key: batch[name][place, : batch.streams[name].lengths[place]]
        for batch in batches
        for place, key in enumerate(batch.keys)
    }


def assert_same(batches, name, expected):
    found = delivered(batches, name)
    assert found.keys() == expected.keys()
    for key, array in expected.items():
        assert found[key].shape == array.shape, key
        assert found[key].tobytes() == array.astype(np.float32).tobytes(), key


def features_of(cuts):
    return {cut.id: cut.load_features() for cut in cuts}


@pytest.mark.parametrize("writer", WRITERS)
def test_features_are_those_that_lhotse_loads(whole, writer):
    cuts = with_features(whole, writer)
    cuts.to_file("cuts.jsonl.gz")
    assert_same(reader("cuts.jsonl.gz", {"features": {}}), "features", features_of(cuts))
    both = reader("cuts.jsonl.gz", {"audio": {"features": {"preset": "lhotse"}}, "features": {}})
    assert_same(both, "features", features_of(cuts))


@pytest.mark.parametrize("writer", WRITERS)
def test_cuts_without_audio_open_by_path_from_any_folder(whole, writer, tmp_path, monkeypatch):
    cuts = with_features(whole, writer)
    expected = features_of(cuts)
    Path("data").mkdir()
    cuts.to_file("data/gone.jsonl.gz")
    cuts.drop_recordings().to_file("data/dropped.jsonl.gz")
    for audio in tmp_path.glob("*.wav"):
        audio.unlink()
    monkeypatch.chdir("/")
    for path in tmp_path.glob("data/*"):
        assert_same(framefeed.Reader(path, strict=True), "features", expected)
    subprocess.run([sys.executable, "-m", "framefeed", "check", path], check=True)


@pytest.mark.parametrize("encoding", ["lilcom", "numpy"])
def test_a_shar_has_its_features_and_arrays(whole, encoding):
    cuts = with_codes(list(with_features(whole, lhotse.NumpyFilesWriter))[:2]).drop_recordings()
    Path("shar").mkdir()
    cuts.to_shar("shar", {"features": encoding, "codes": "numpy", "units": "numpy", "voice": encoding}, shard_size=4)
    shutil.rmtree("feats"), shutil.rmtree("codes")
    stored, batches = lhotse.CutSet.from_shar(in_dir="shar"), list(framefeed.Reader("shar", strict=True))
    assert_same(batches, "features", features_of(stored))
    assert_same(batches, "codes", {cut.id: cut.load_codes() for cut in stored})
    assert_same(batches, "voice", {cut.id: cut.load_voice()[None] for cut in stored})


def test_arrays_in_custom_are_cut_if_they_run_in_time(whole):
    cuts = with_codes(whole)
    cuts.to_file("cuts.jsonl")
    batches = list(reader("cuts.jsonl", {"audio": {}, "codes": {}, "units": {}, "voice": {}}))
    assert_same(batches, "codes", {cut.id: cut.load_codes() for cut in cuts})
    assert_same(batches, "units", {cut.id: cut.load_units() for cut in cuts})
    assert_same(batches, "voice", {cut.id: cut.load_voice()[None] for cut in cuts})
    with pytest.raises(framefeed.Error, match="bf16 would round"):
        list(reader("cuts.jsonl", {"codes": {"dtype": "bf16"}}))


def test_pack_never_keeps_only_a_part_of_an_array(whole):
    with_codes(whole).to_file("cuts.jsonl")
    pack = [sys.executable, "-m", "framefeed", "pack", "cuts.jsonl", "--set", "streams.units={}", "-o", "packed"]
    assert "`units` is an array" in subprocess.run(pack, capture_output=True, text=True, check=False).stderr


def test_time_comes_first_whichever_axis_it_is(whole):
    expected = {cut.id: cut.load_codes() for cut in with_codes(whole)}
    with_codes(whole, temporal_dim=1).to_file("cuts.jsonl")
    assert_same(reader("cuts.jsonl", {"codes": {}}), "codes", expected)


def test_a_crop_keeps_tokens_in_step_with_their_audio(whole):
    with_codes(whole).to_file("cuts.jsonl")
    batches = list(reader("cuts.jsonl", {"audio": {}, "codes": {}}, batch={"crop_seconds": 0.2, "layout": "padded"}))
    assert {len(own) for own in delivered(batches, "codes").values()} == {15}
    assert {len(own) for own in delivered(batches, "audio").values()} == {3200}


def test_single_frames_are_shuffled(whole):
    cuts = with_features(whole, lhotse.LilcomChunkyWriter)
    cuts.to_file("cuts.jsonl")
    batches = reader("cuts.jsonl", {"features": {}}, batch={"mode": "frames", "size": 500})
    found = np.concatenate([batch["features"] for batch in batches])
    assert np.array_equal(np.sort(found, 0), np.sort(np.concatenate([*features_of(cuts).values()]), 0))


def test_a_damaged_or_missing_array_costs_its_cut(whole):
    cuts = with_features(whole, lhotse.LilcomFilesWriter)
    cuts.to_file("cuts.jsonl")
    file = Path("feats", cuts[1].features.storage_key)
    for damage, cause in [(lambda: file.write_bytes(file.read_bytes()[:-9]), "cut short"), (file.unlink, file.name)]:
        damage()
        assert len(delivered(reader("cuts.jsonl", {"features": {}}, strict=False), "features")) == len(cuts) - 1
        with pytest.raises(framefeed.Error, match=cause):
            list(reader("cuts.jsonl", {"features": {}}))


class Ranges(http.server.SimpleHTTPRequestHandler):
    def do_HEAD(self):
        path = Path(self.translate_path(self.path))
        if not path.is_file():
            self.send_error(404)
            return b""
        contents = path.read_bytes()
        first, last = map(int, re.findall(r"\d+", self.headers.get("Range", f"0-{len(contents) - 1}")))
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {first}-{last}/{len(contents)}")
        self.send_header("Content-Length", str(last + 1 - first))
        self.send_header("ETag", '"1"')
        self.end_headers()
        return contents[first : last + 1]

    def do_GET(self):
        reply = self.do_HEAD()
        self.server.sent.append(reply)
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("writer", WRITERS)
def test_arrays_in_a_store_are_fetched_ahead_and_a_long_one_never_whole(whole, writer, tmp_path):
    features, cuts = np.random.default_rng(2).normal(size=(40_000, 8)).astype(np.float32), []
    with writer("feats") as store:
        # A `.llc` file cannot be read in parts, so there each cut has its own.
        keys = [store.write(f"k{n}", features[n : n + 100] if writer is WRITERS[1] else features) for n in range(6)]
    for number, key in enumerate(keys):
        frames, start = (100, 0) if writer is WRITERS[1] else (len(features), 20 * number)
        own = lhotse.Features("x", frames, 8, 0.01, 16000, 0, frames / 100, store.name, store.storage_path, key)
        cuts.append(lhotse.MonoCut(f"c{number}", start, 1, 0, features=own))
    lhotse.CutSet.from_cuts(cuts).to_file("cuts.jsonl")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Ranges, directory=tmp_path)) as server:
        server.sent = []
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url, keys = f"http://127.0.0.1:{server.server_port}/cuts.jsonl", {"size": 100, "layout": "padded"}
        remote = reader(
            url, {"features": {}}, batch=keys, order={"shuffle": False}, prefetch={"threads": 1, "depth": 1}
        )
        batches = iter(remote)
        first = next(batches)
        last = last_bytes(cuts[-1])
        # The test's own timeout ends this if the last cut is not fetched ahead.
        while not any(last in reply for reply in server.sent):
            time.sleep(0.01)
        assert_same([first, *batches], "features", features_of(cuts))
        server.shutdown()
    assert sum(map(len, server.sent)) < 60_000


def last_bytes(cut):
    """Some bytes that are read for this cut alone."""
    stored = cut.features
    if stored.storage_type == "numpy_files":
        return cut.load_features().tobytes()
    if stored.storage_type == "lilcom_files":
        return Path(stored.storage_path, stored.storage_key).read_bytes()
    offsets = np.cumsum([int(number) for number in stored.storage_key.split(",")])
    return Path(stored.storage_path).read_bytes()[offsets[int(cut.start) // 5] :][:100]
