"""Opening a reader, and what it reports."""

import json
import logging
import pickle
import shutil
import subprocess
import sys
import zlib

import numpy as np
import pytest
from sources import Counting, flat

import framefeed
from framefeed import ConfigError, Corpus, InMemory, Reader, StreamInfo

STREAMS = {
    "features": {"format": "htk", "path": "train.scp"},
    "labels": {"format": "mlf", "path": "train.mlf", "states": "states.list"},
}


def keys(batches):
    return [batch.keys for batch in batches]


@pytest.fixture
def copied(config, tmp_path):
    return shutil.copytree(config.parent, tmp_path / "copy") / config.name


@pytest.mark.parametrize("settings", [[], ["batch.layout=time-major", "streams.features.context=[1,2]"]])
def test_it_delivers_what_the_command_dumps(config, settings):
    command = [sys.executable, "-m", "framefeed", "dump", config, "--rank=1", "--world=3"]
    printed = subprocess.check_output(command + [f"--set={setting}" for setting in settings])
    dumped = [json.loads(line) for line in printed.splitlines()]
    batches = list(Reader(config, overrides=settings, rank=1, world=3))
    assert keys(batches) == [line["keys"] for line in dumped]
    for batch, line in zip(batches, dumped):
        features = batch.streams["features"]
        assert features.lengths.tolist() == line["streams"]["features"]["lengths"]
        assert [zlib.crc32(one.tobytes()) for one in features.sequences()] == line["streams"]["features"]["crc32"]
        assert batch.end_of_sweep == line["end_of_sweep"]


def test_keywords_mirror_the_config(config, monkeypatch):
    expected = keys(Reader(config))
    assert keys(Reader(streams=STREAMS, base=config.parent, batch={"size": np.int64(4000)})) == expected
    monkeypatch.chdir(config.parent)
    assert keys(Reader(streams=STREAMS, batch={"size": 4000})) == expected
    assert keys(Reader(config.name)) == expected


def test_keywords_are_merged_into_the_file_and_none_removes_a_key(config):
    features = {"context": (1, 1), "dtype": "f64", "path": [config.with_name("train.scp")]}
    reader = Reader(config, streams={"features": features, "labels": None}, batch={"size": None, "bucket": True})
    assert reader.streams == {"features": StreamInfo("features", 12, dtype=np.float64, per_frame=True)}
    assert (reader.batch_size, reader.options["batch"]["bucket"]) == (16384, True)


def test_none_may_name_a_key_that_is_not_set(config):
    unset = {"streams": {"features": {"masks": None}, "other": None}, "order": {"epoch_size": None}, "strict": None}
    assert keys(Reader(config, **unset).with_options(batch={"slots": None})) == keys(Reader(config))


def test_text_in_keywords_stays_text(config):
    name = 'a."b"\n[order]\nseed = 1'
    reader = Reader(streams={name: STREAMS["features"]}, base=config.parent)
    assert (list(reader.streams), reader.options["order"]["seed"]) == ([name], 0)


def endless_dict():
    table = {}
    table["seed"] = table
    return table


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": {"sise": 1}}, "^`batch.sise`: unknown key `sise`"),
        ({"shuffle": False}, "unknown key `shuffle`"),
        ({"batch": {"size": "large"}}, "`batch.size`: invalid type"),
        ({"batch": {"size": object()}}, "`batch.size`: expected a string.*found object"),
        ({"batch": {1: 2}}, "`batch`: the key 1 is no string"),
        ({"order": {"seed": 2**64}}, r"`order.seed`: \d+ is not below 2\^63"),
        ({"order": endless_dict()}, "`order.seed.seed"),
        ({"order": {"sweeps": 2, "endless": True}}, "set only one of"),
        ({"streams": {"other": {"path": "x"}}}, "missing key `format`"),
        ({"streams": {"other": ["htk", "x"]}}, "found a list, expected a table"),
        ({"overrides": ["batch.size"]}, "must be KEY=VALUE"),
        ({"rank": 2, "world": 2}, "rank 2 is not below the world size"),
        ({"rank": -1}, "the rank is -1"),
        ({"transforms": {"other": print}}, "a transform for `other`, but no such stream"),
        ({"sources": [object()]}, "must be a framefeed.Deserializer"),
        ({"sources": Counting}, "an instance, not the class Counting"),
        ({"sources": {"x": np.ones((3, 1))}}, "InMemory` serves a dict"),
        ({"transforms": print}, "`transforms` must be a dict"),
        ({"transforms": {"features": [print, 3]}}, "stream `features`: a transform must be a function, not int"),
        ({"rank": "0", "world": "2"}, "must be integers, not '0' and '2'"),
        ({"streams": {"features": {"mask": None}}}, "unknown key `mask`"),
        ({"order": {"epochsize": None}}, "unknown key `epochsize`"),
    ],
)
def test_a_bad_option_is_named(config, options, message):
    with pytest.raises(ConfigError, match=message):
        Reader(config, **options)


@pytest.mark.parametrize(("text", "message"), [(None, "No such file"), ("[batch", "line 1"), ("size = 1", "`size`")])
def test_a_bad_config_file_is_named(tmp_path, text, message):
    if text:
        (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(ConfigError, match=message) as raised:
        Reader(tmp_path / "bad.toml")
    assert raised.value.path == str(tmp_path / "bad.toml")


def test_a_missing_file_is_an_os_error_that_can_be_pickled(config):
    with pytest.raises(OSError) as raised:
        Reader(config, streams={"labels": {"path": "nowhere.mlf"}})
    error = pickle.loads(pickle.dumps(raised.value))
    assert (type(error), error.kind, error.path) == (framefeed.FileError, "io", str(config.with_name("nowhere.mlf")))
    assert str(error) == str(raised.value)


def test_skips_reach_logging_and_the_report(copied, caplog):
    with copied.with_name("train.scp").open("a") as script:
        script.write("100%s/lost.fbank=lost.fbank\n")
    reader = Reader(copied)
    (skipped,) = reader.report.skipped
    assert (type(skipped), skipped.key) == (framefeed.FileError, "100%s/lost")
    assert caplog.record_tuples == [("framefeed", logging.WARNING, f"skipped {skipped}")]
    with pytest.raises(framefeed.DataError, match="allowed: 0"):
        Reader(copied, strict=True)


def test_keys_that_are_not_utf8_survive(copied):
    for name in ["train.scp", "train.mlf"]:
        path = copied.with_name(name)
        path.write_bytes(path.read_bytes().replace(b"spk0000", b"caf\xe9"))
    reader = Reader(copied, order={"shuffle": False})
    key = reader.next_batch().keys[0]
    assert key.encode("utf-8", "surrogateescape") == b"caf\xe9/utt00000"
    assert reader.corpus.keys[0] == key


def test_the_fingerprint_tells_corpora_apart_but_not_folders(config, copied):
    assert Reader(copied).fingerprint == Reader(config).fingerprint
    shorter = Reader(config, streams={"features": {"max_length": 500}})
    assert shorter.fingerprint != Reader(config).fingerprint
    assert shorter.report.filtered == (Corpus(config).lengths > 500).sum() > 0


def test_readers_share_a_corpus(config):
    corpus = Corpus(config, order={"seed": 3})
    reader = Reader(corpus, batch={"size": 900})
    assert keys(reader) == keys(Reader(config, order={"seed": 3}, batch={"size": 900}))
    other = reader.with_options(rank=1, world=2, order={"shuffle": False})
    assert other.corpus is corpus
    assert keys(other) == keys(Reader(config, order={"shuffle": False}, batch={"size": 900}, rank=1, world=2))
    with pytest.raises(ConfigError, match="already open"):
        Reader(corpus, strict=True)


def test_statistics_normalise_a_stream(config, tmp_path):
    batches = list(Reader(config))
    features, labels = (np.concatenate([batch[name] for batch in batches]) for name in STREAMS)
    Corpus(config).statistics().save(tmp_path / "train.stats")
    statistics = framefeed.Statistics.load(tmp_path / "train.stats")
    np.testing.assert_allclose(statistics["features"].variance, features.var(0, np.float64))
    np.testing.assert_array_equal(statistics["labels"].counts, np.bincount(labels))
    reader = Reader(config, streams={"features": {"normalize": {"stats": tmp_path / "train.stats"}}})
    normalised = np.concatenate([batch["features"] for batch in reader])
    np.testing.assert_allclose([normalised.mean(0, np.float64), normalised.std(0, np.float64) - 1], 0, atol=1e-4)


def test_transforms_run_in_order_with_their_context(config):
    kept = []

    def number(frames, context):
        frames[:, 0] = context.first + np.arange(len(frames))
        frames[:, 1] = context.sequence_len
        frames[:, 2] = context.seed % 1000
        kept.append(frames)

    reader = Reader(config, transforms={"features": [number, lambda frames, _: 2 * frames]})
    seeds = [{}, {}]
    for seen in seeds:
        for batch in reader:
            for key, one in zip(batch.keys, batch.streams["features"].sequences()):
                assert (one[:, 0] == 2 * np.arange(len(one))).all() and (one[:, 1] == 2 * len(one)).all()
                (seen[key],) = set(one[:, 2])
    assert seeds[0] != seeds[1] and len(set(seeds[0].values())) > 100
    assert all((np.diff(frames[:, 0]) == 1).all() for frames in kept)


def test_a_transform_gets_whole_sequences_in_frame_mode():
    source = framefeed.InMemory({"x": [np.array([[1], [3], [8]], "f4")]})
    centre = {"x": lambda frames, _: frames - frames.mean(0)}
    reader = Reader(sources=source, transforms=centre, batch={"mode": "frames", "size": 1})
    assert sorted(batch["x"].item() for batch in reader) == [-3, -1, 4]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (lambda frames, _: 1 / 0, ZeroDivisionError),
        (lambda frames, _: next(iter([])), RuntimeError),
        (lambda frames, _: frames[0], framefeed.DataError),
        (lambda frames, _: frames.resize(1, refcheck=False), (framefeed.DataError, ValueError)),
    ],
)
def test_a_faulty_transform_raises(config, transform, expected):
    with pytest.raises(expected):
        Reader(config, transforms={"features": transform}).next_batch()


def test_arrays_in_memory_are_cut_into_chunks():
    values, ids = np.arange(200_000.0).reshape(-1, 1), np.arange(200_000) % 5
    reader = Reader(sources=InMemory({"x": values, "y": ids}, [StreamInfo("y", 5, "classes")]))
    assert (reader.corpus.num_chunks, len(reader), reader.streams["x"].dtype) == (3, 13, "f64")
    assert sorted(flat(reader)) == list(range(200_000))


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        ({"y": np.arange(3)}, None, "stream `y`: expected arrays of float32 or float64, found int64"),
        ({"x": np.ones((3, 1)), "z": np.ones((4, 1))}, None, "stream `z` has 4 sequences"),
        ({"x": [[1.0, 2.0]]}, None, "stream `x`: expected numpy arrays or CSR matrices, found list"),
        (np.ones((3, 1)), None, "must be a dict by the name of the stream, not ndarray"),
        ({"x": np.ones((3, 1))}, ["a"], "1 keys for 3 sequences"),
        ({"x": np.ones((0, 1))}, None, "no sequences"),
        ({}, None, "at least one stream"),
    ],
)
def test_bad_arrays_in_memory_are_refused(data, keys, message):
    with pytest.raises(framefeed.Error, match=message):
        Reader(sources=InMemory(data, keys=keys))


def test_arrays_in_memory_may_have_either_byte_order_and_a_single_info():
    source = InMemory({"x": np.array([[0], [1]], ">f4"), "y": np.arange(2)}, StreamInfo("y", 5, "classes"))
    assert flat(Reader(sources=source, order={"shuffle": False})) == [0, 1]


def test_sources_are_joined_only_by_keys_of_their_own():
    # These end their chunks at different sequences, so the default keys would pair the wrong ones.
    data = [{"x": [np.full((50_000, 1), number, np.float32) for number in range(4)]}, {"y": np.arange(4.0)}]
    with pytest.raises(ConfigError, match="joined by key, but InMemory has none"):
        Reader(sources=[InMemory(one) for one in data])
    batches = list(Reader(sources=[InMemory(one, keys=list("abcd")) for one in data], order={"shuffle": False}))
    assert [(batch["x"][0, 0], batch["y"][0]) for batch in batches] == [(0, 0), (1, 1), (2, 2), (3, 3)]


def test_errors_raised_in_python_have_their_kind(config):
    with pytest.raises(framefeed.StateError) as raised:
        Reader(config).load_state_dict({"model": object()})
    assert raised.value.kind == "state"


def test_a_copy_is_not_changed_by_later_edits_of_the_config(copied):
    reader = Reader(copied)
    copied.write_text(copied.read_text().replace('"htk"', '"htk"\nnormalize = { per = "utterance" }'))
    twin = pickle.loads(pickle.dumps(reader))
    np.testing.assert_array_equal(twin.next_batch()["features"], reader.next_batch()["features"])


def test_a_pickled_reader_continues_from_the_same_place(config, monkeypatch, tmp_path):
    monkeypatch.chdir(config.parent)
    readers = [Reader(config.name, rank=1, world=2), Reader(sources=Counting(), batch={"size": 20})]
    monkeypatch.chdir(tmp_path)
    for reader in readers:
        reader.next_batch()
        twin = pickle.loads(pickle.dumps(reader))
        assert keys(twin) == keys(reader) != []


def test_a_closed_reader_raises_and_its_batches_stay_valid(config):
    with Reader(config) as reader:
        batch = reader.next_batch()
    expected = Reader(config).next_batch()
    assert batch.keys == expected.keys and (batch["features"] == expected["features"]).all()
    for use in [list, len, Reader.next_batch, Reader.state_dict]:
        with pytest.raises(ConfigError, match="closed"):
            use(reader)
    reader.close()
