"""Mixed, padded, multichannel and transformed cuts, against what Lhotse itself loads."""

import functools
import http.server
import json
import shutil
import subprocess
import threading
import wave
from pathlib import Path

import numpy as np
import pytest
from test_lhotse_arrays import Ranges

import framefeed

lhotse = pytest.importorskip("lhotse")
pytestmark = pytest.mark.torch

RATE = 16000


def write(name, samples):
    """A recording of samples by channels."""
    with wave.open(f"{name}.wav", "wb") as file:
        file.setparams((samples.shape[1], 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.astype(np.int16).tobytes())
    return lhotse.Recording.from_file(f"{name}.wav")


def noise(name, seconds, channels=1, level=6000):
    """A recording that grows louder, so that each stretch has a power of its own."""
    samples = np.random.default_rng(list(name.encode())).uniform(-level, level, (round(RATE * seconds), channels))
    return write(name, samples * np.linspace(0.2, 1, len(samples))[:, None])


def said(name, seconds, **keys):
    cut = noise(name, seconds, **keys).to_cut()
    turn = lhotse.SupervisionSegment(name, name, 0, cut.duration, text=f"{name} speaks", speaker=name)
    cut.supervisions = [turn.with_alignment("word", [lhotse.supervision.AlignmentItem(name, 0.1, 0.2)])]
    return cut


def room(channels=1):
    samples = np.random.default_rng(5).normal(0, 900, (2000, channels)) * np.exp(-np.arange(2000) / 400)[:, None]
    samples[37 + 5 * np.arange(channels), np.arange(channels)] = 20_000
    return write(f"room{channels}", samples)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(cuts):
    """The cuts as Lhotse reads them from their manifest, with ids that differ."""
    lhotse.CutSet.from_cuts(cut.with_id(f"cut{number}") for number, cut in enumerate(cuts)).to_file("cuts.jsonl")
    return list(lhotse.load_manifest("cuts.jsonl"))


def reader(streams, path="cuts.jsonl", **keys):
    corpora = {"x": {"format": "lhotse", "path": path}}
    return framefeed.Reader(corpora=corpora, streams=streams, **{"strict": True, "batch": {"layout": "padded"}, **keys})


def delivered(batches, name="audio"):
    return {
        key: batch[name][place, : batch.streams[name].lengths[place]]
        for batch in batches
        for place, key in enumerate(batch.keys)
    }


def from_windows(streams, name="audio", path="cuts.jsonl", **keys):
    """Each recording, put together from its windows."""
    found, windows = {}, delivered(reader(streams, path, windows={"seconds": 0.4, "start": "grid"}, **keys), name)
    for key in sorted(windows, key=lambda key: float(key.split("@")[1])):
        found.setdefault(key.split("@")[0], []).append(windows[key])
    return {key: np.concatenate(parts) for key, parts in found.items()}


def assert_close(found, expected, tolerance=2e-6):
    """`expected` has time as its first axis."""
    assert found.keys() == expected.keys()
    for key, array in expected.items():
        assert len(found[key]) == len(array), key
        np.testing.assert_allclose(found[key].reshape(array.shape), array, atol=tolerance, rtol=0, err_msg=key)


def assert_loads_alike(cuts, tolerance=2e-6, **audio):
    cuts = saved(cuts)
    found = delivered(reader({"audio": {"audio": audio}}))
    assert_close(found, {cut.id: cut.load_audio().T for cut in cuts}, tolerance)
    return cuts


def mixtures():
    ann, bob, hum = said("ann", 1.3), said("bob", 0.9, level=800), noise("hum", 3).to_cut()
    quiet = write("quiet", np.zeros((8000, 1))).to_cut()
    two = ann.mix(bob, offset_other_by=0.70003, snr=5)
    tracks = [lhotse.cut.MixTrack(two, offset=0.25, snr=-3), lhotse.cut.MixTrack(hum.truncate(offset=1, duration=1))]
    return [
        two,
        ann.mix(bob),
        ann.append(bob, snr=10),
        two.mix(hum.truncate(offset=0.5, duration=2), snr=15),
        two.truncate(offset=0.4, duration=1.0, keep_excessive_supervisions=False),
        two.perturb_volume(0.5),
        ann.mix(quiet, snr=10),
        quiet.mix(ann, snr=10),
        *(cut.pad(2.00003, direction=side) for cut in (ann, two) for side in ("left", "right", "both")),
        lhotse.cut.MixedCut("nested", tracks),
        # The offset and the duration each round down, and their sum rounds up.
        lhotse.cut.MixedCut(
            "short", [lhotse.cut.MixTrack(lhotse.utils.fastcopy(bob, duration=0.50002), offset=0.10002)]
        ),
        lhotse.cut.PaddingCut("padding", 0.25, RATE, -23.0, num_samples=4000),
        ann,
    ]


def test_mixed_and_padded_cuts_are_those_that_lhotse_loads():
    cuts = assert_loads_alike(mixtures())
    expected = {cut.id: cut.load_audio().T for cut in cuts[:-1]}
    assert_close(from_windows({"audio": {}}), {**expected, "ann": cuts[-1].load_audio().T})
    lengths = delivered(reader({"audio": {"audio": {"rate": 8000}}}))
    assert all(abs(len(lengths[cut.id]) - cut.num_samples / 2) <= 0.5 for cut in cuts)


def test_a_muted_track_is_only_the_reference():
    mixed = said("ann", 1.3).mix(said("bob", 0.9, level=800), offset_other_by=0.7, snr=5, tag="other")
    [_, other] = assert_loads_alike(mixed.unmix(tag="other"))
    assert [track.mute for track in other.tracks].count(True) == 1
    assert [text for batch in reader({"text": {}}) for text in sorted(batch["text"])] == ["ann speaks", "bob speaks"]

    line = other.to_dict()
    [line["snr_reference"]] = [track for track in line["tracks"] if track.pop("mute", False)]
    line["tracks"].remove(line["snr_reference"])
    Path("cuts.jsonl").write_text(json.dumps(line))
    assert_close(delivered(reader({"audio": {}})), {other.id: other.load_audio().T})


def test_tracks_are_those_that_lhotse_leaves_unmixed_and_sum_to_the_mixture():
    cuts, expected = saved(mixtures()), {}
    for cut in cuts:
        own = [cut.load_audio()]
        if isinstance(cut, lhotse.cut.MixedCut):
            heard = [track for track in cut.tracks if not track.mute]
            own = [audio for track, audio in zip(heard, cut.load_audio(mixed=False)) if track.type != "PaddingCut"]
        expected[cut.id] = np.pad(np.concatenate(own), [(0, 3 - len(own)), (0, 0)]).T[: cut.num_samples - 1]
    streams = {"audio": {}, "voices": {"field": "audio", "audio": {"tracks": True}}}
    assert_close({key: own[:-1] for key, own in delivered(reader(streams), "voices").items()}, expected)

    streams["audio"] = {"augment": {"speed": [0.9, 1.1]}}
    batches = list(reader(streams, batch={"layout": "padded", "crop_seconds": 0.5}))
    assert_close({key: own.sum(1) for key, own in delivered(batches, "voices").items()}, delivered(batches))


def test_supervisions_and_their_words_move_with_their_tracks():
    ann, bob = said("ann", 1.3), said("bob", 0.9)
    [cut] = saved([bob.pad(1.4, direction="left").mix(ann, offset_other_by=0.25, snr=0)])
    streams = {"audio": {}, "turns": {"target": "supervisions"}, "text": {}}
    [batch] = reader({**streams, "serial": {"field": "text", "separator": " <sc> "}})
    found = [(turn.speaker, turn.start, turn.end) for turn in batch["turns"][0]]
    assert found == [("ann", 0.25, pytest.approx(1.55)), ("bob", 0.5, pytest.approx(1.4))]
    assert found == sorted((turn.speaker, turn.start, pytest.approx(turn.end)) for turn in cut.supervisions)
    assert [turn.words[0].start for turn in batch["turns"][0]] == pytest.approx([0.35, 0.6])
    assert (batch["text"], batch["serial"]) == (["ann speaks bob speaks"], ["ann speaks <sc> bob speaks"])
    assert [batch["text"] for batch in framefeed.Reader("cuts.jsonl", strict=True)] == [["ann speaks bob speaks"]]


def test_recordings_in_custom_are_placed_with_their_tracks():
    ann, bob = said("ann", 1.3), said("bob", 0.9)
    ann.clean, bob.clean = noise("clean-ann", 1.3), noise("clean-bob", 0.9)
    cuts = saved([ann.pad(2, direction="both"), ann.mix(bob, offset_other_by=0.7, snr=5).pad(2)])
    assert_close(delivered(reader({"clean": {}}), "clean"), {cut.id: cut.load_clean().T for cut in cuts})


def array(files=((0,), (1, 2, 3), (4,))):
    """A recording whose channels lie in several files, of which the last is a little short."""
    parts = [noise(f"mic{ids[0]}", 0.9 if ids == files[-1] else 1, len(ids)) for ids in files]
    sources = [lhotse.AudioSource("file", list(ids), part.sources[0].source) for ids, part in zip(files, parts)]
    return lhotse.Recording("array", sources, RATE, RATE, 1.0).to_cut()


def test_any_channels_of_any_files_are_a_multicut():
    whole = array()
    pairs = [whole.with_channels(ids) for ids in ([0, 4], [1, 3], [3, 0], [2, 4])]
    assert_loads_alike([*pairs, pairs[0].truncate(offset=0.5, duration=0.5)], channel="all")
    [cut] = assert_loads_alike([whole], channel="all")
    assert_close(delivered(reader({"audio": {}})), {cut.id: cut.load_audio().mean(0)})
    assert_close(delivered(reader({"audio": {"audio": {"channel": 2}}})), {cut.id: cut.load_audio()[2]})
    assert_loads_alike([whole.perturb_speed(1.1)], 1e-3, channel="all")

    mono = said("ann", 1.3)
    assert_loads_alike([pairs[0].mix(mono, snr=3), mono.mix(pairs[1], snr=3), pairs[2].pad(2)], channel="all")
    [cut] = saved([pairs[0].mix(mono, snr=3)])
    assert_close(delivered(reader({"audio": {}})), {cut.id: cut.load_audio().mean(0)})

    mono = mono.truncate(duration=0.5)
    mono.far, mono.far_channel_selector = whole.recording, [0, 2]
    [cut] = saved([mono])
    assert_close(delivered(reader({"far": {"audio": {"channel": "all"}}}), "far"), {cut.id: cut.load_far().T})


def test_the_supervisions_of_a_recording_in_several_files_share_its_windows():
    whole = array()
    turns = [lhotse.SupervisionSegment(own, "array", 0.1, 0.5, whole.channel, speaker=own) for own in ("ann", "bob")]
    lhotse.RecordingSet.from_recordings([whole.recording]).to_file("recordings.jsonl")
    lhotse.SupervisionSet.from_segments(turns).to_file("turns.jsonl")
    streams = {"audio": {}, "turns": {"target": "supervisions"}}
    [batch] = reader(streams, "*.jsonl", windows={"seconds": 1})
    assert [[turn.speaker for turn in own] for own in batch["turns"]] == [["ann", "bob"]]


def test_cuts_of_one_recording_in_a_shar_each_have_their_own_windows():
    ann = noise("ann", 2).to_cut()
    cuts = saved([ann.truncate(duration=0.8), ann.truncate(offset=1)])
    Path("shar").mkdir()
    lhotse.CutSet.from_cuts(cuts).to_shar("shar", {"recording": "wav"}, shard_size=2)
    batches = reader({"audio": {}}, "shar", windows={"seconds": 1, "start": "grid"})
    found = sorted(delivered(batches).values(), key=len)
    assert_close(dict(enumerate(found)), dict(enumerate(cut.load_audio().T for cut in cuts)), 1e-4)


def test_a_mixture_in_a_store_fetches_only_its_own_stretches(tmp_path):
    ann, hum = (noise(name, 150).to_cut() for name in ("ann", "hum"))
    parts = [[cut.truncate(offset=start, duration=1) for cut in (ann, hum)] for start in (20, 70, 120)]
    cuts = saved([one.mix(other, snr=5).reverb_rir(room()) for one, other in parts])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Ranges, directory=tmp_path)) as server:
        server.sent = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        found = delivered(reader({"audio": {}}, f"http://127.0.0.1:{server.server_port}/cuts.jsonl"))
        server.shutdown()
    assert_close(found, {cut.id: cut.load_audio().T for cut in cuts})
    assert sum(map(len, server.sent)) < Path("ann.wav").stat().st_size / 5


def test_reverberation_is_lhotses():
    ann, bob, response = said("ann", 1.3), said("bob", 0.9), room()
    part, two = ann.truncate(offset=0.3, duration=0.6), ann.mix(bob, offset_other_by=0.7, snr=5)
    cuts = [
        *(cut.reverb_rir(response) for cut in (ann, part, two, ann.perturb_volume(2))),
        part.reverb_rir(response, early_only=True),
        part.reverb_rir(response.to_cut().truncate(offset=0.001, duration=0.1)),
        part.reverb_rir(room(3), rir_channels=[2]),
        part.reverb_rir(response).reverb_rir(response).perturb_volume(0.5),
        two.reverb_rir(response, mix_first=False),
        two.reverb_rir(response).pad(2).mix(bob, snr=0),
    ]
    assert_loads_alike(cuts)
    batches = list(reader({"audio": {}, "voices": {"field": "audio", "audio": {"tracks": True}}}))
    assert_close({key: own.sum(1) for key, own in delivered(batches, "voices").items()}, delivered(batches))

    assert_loads_alike([part.reverb_rir(response, normalize_output=False)], 1e-11)
    assert_loads_alike([ann.perturb_speed(1.1).reverb_rir(response), ann.reverb_rir(response).perturb_speed(0.9)], 1e-3)
    pair = array().with_channels([0, 2])
    spread = [cut.reverb_rir(room(3), rir_channels=[0, 2]) for cut in (part, pair, two)]
    assert_loads_alike([*spread, pair.reverb_rir(response)], channel="all")


def test_a_simulated_room_is_the_same_each_time_and_keeps_the_power():
    ann = said("ann", 1.3)
    saved([ann.reverb_rir(room_rng_seed=seed) for seed in (1, 1, 2)])
    same, again, other = (own for _, own in sorted(delivered(reader({"audio": {}})).items()))
    assert np.array_equal(same, again)
    assert np.abs(same - other).max() > 0.01
    assert np.mean(same**2) == pytest.approx(np.mean(ann.load_audio() ** 2), rel=1e-4)


@pytest.mark.skipif(not shutil.which("sox"), reason="needs SoX")
def test_the_tempo_is_that_of_sox(monkeypatch):
    def by_sox(self, samples, rate):
        """Lhotse has torchaudio run this effect of SoX's, which torchaudio no longer has."""
        raw = ["-t", "f32", "-r", str(rate), "-c", str(len(samples)), "-"]
        command = ["sox", *raw, *raw, "tempo", str(self.factor)]
        changed = subprocess.run(command, input=samples.T.tobytes(), capture_output=True, check=True).stdout
        return np.frombuffer(changed, np.float32).reshape(-1, len(samples)).T

    monkeypatch.setattr(lhotse.augmentation.Tempo, "__call__", by_sox)
    ann = said("ann", 1.3)
    parts = [ann, ann.truncate(offset=0.3, duration=0.61), ann.mix(said("bob", 0.9), offset_other_by=0.7, snr=5)]
    assert_loads_alike([cut.perturb_tempo(factor) for cut in parts for factor in (0.9, 1.0, 1.25)])
    assert_loads_alike([ann.perturb_tempo(1.1).reverb_rir(room()), ann.reverb_rir(room()).perturb_tempo(1.1)])
    assert_loads_alike([array().with_channels([0, 2]).perturb_tempo(1.1)], channel="all")


def test_a_shar_has_its_channels_as_the_transforms_left_them():
    pair = array().with_channels([0, 2])
    cuts = saved([pair, pair.reverb_rir(room()), said("ann", 1.3).reverb_rir(room(3), rir_channels=[0, 2])])
    Path("shar").mkdir()
    lhotse.CutSet.from_cuts(cuts).to_shar("shar", {"recording": "flac"}, shard_size=2)
    expected = {cut.id: cut.load_audio().T for cut in lhotse.CutSet.from_shar(in_dir="shar")}
    assert_close(delivered(reader({"audio": {"audio": {"channel": "all"}}}, "shar")), expected)


def with_features(extractor):
    cuts = lhotse.CutSet.from_cuts([said("ann", 1.3), said("bob", 0.9, level=800), noise("hum", 3).to_cut()])
    return cuts.compute_and_store_features(extractor, "feats", storage_type=lhotse.NumpyFilesWriter)


def test_stored_filter_banks_are_padded_and_mixed_as_in_lhotse():
    ann, bob, hum = with_features(lhotse.Fbank())
    two = ann.mix(bob, offset_other_by=0.705, snr=5)
    padded = [cut.pad(2.5, direction=side) for cut in (ann, two) for side in ("left", "right", "both")]
    padding = lhotse.cut.PaddingCut("padding", 0.25, RATE, -5.0, num_frames=25, num_features=80, frame_shift=0.01)
    three = two.mix(hum.truncate(offset=0.5, duration=2), snr=15)
    muted = ann.mix(bob, snr=5, tag="other").unmix("other")[1]
    cuts = saved([padding, two, three, ann.append(bob), ann.pad(2, pad_feat_value=0), muted, *padded])
    expected = {cut.id: cut.load_features() for cut in cuts}
    assert_close(delivered(reader({"features": {}}), "features"), expected, 1e-4)
    assert_close(from_windows({"features": {}}, "features"), expected, 1e-4)


def test_other_stored_arrays_are_padded_but_not_mixed():
    ann, bob, _ = with_features(lhotse.Mfcc())
    with lhotse.NumpyFilesWriter("codes") as store:
        ann.codes = store.store_array("codes", np.arange(130).reshape(65, 2), frame_shift=0.02, temporal_dim=0)
    [right, both] = saved([ann.pad(2, direction=side, pad_value_dict={"codes": -1}) for side in ("right", "both")])
    assert_close(delivered(reader({"codes": {}}), "codes"), {cut.id: cut.load_codes() for cut in (right, both)}, 0)
    assert np.allclose(delivered(reader({"features": {}}), "features")[right.id], right.load_features())

    saved([ann.mix(bob, snr=5)])
    with pytest.raises(framefeed.Error, match='mixing stored features of the type "kaldi-mfcc"'):
        reader({"features": {}})
