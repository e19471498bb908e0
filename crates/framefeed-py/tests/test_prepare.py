"""`prepare` and `select` from Python. Their rules are tested in Rust."""

import math
import os
import pickle
import signal
import threading
import time
import wave
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import framefeed


@pytest.fixture
def config(tmp_path):
    for number, name in enumerate("abc", 1):
        with wave.open(str(tmp_path / f"{name}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(bytes(1600 * number))
    (tmp_path / "train.csv").write_text("audio,text,snr\na.wav,One,5\nb.wav,Two,15.5\nc.wav,Three,\n")
    (tmp_path / "train.toml").write_text(
        """
        corpora.train = { format = "table", path = "train.csv" }
        streams = { audio = {}, text = {} }
        order.shuffle = false
        """
    )
    return tmp_path / "train.toml"


def texts(batches):
    return [text for batch in batches for text in batch["text"]]


def tidy(fields):
    fields["text"] = fields["text"].lower()
    return fields if fields["duration"] < 0.25 else None


def test_it_is_called_once_each_on_the_callers_thread(config):
    seen = []
    reader = framefeed.Reader(config, prepare=lambda fields: seen.append((threading.get_ident(), fields)) or fields)
    assert texts(reader) == ["One", "Two", "Three"]
    assert [thread for thread, _ in seen] == [threading.get_ident()] * 3
    assert seen[1][1] == {"key": "b", "audio": "b.wav", "text": "Two", "snr": 15.5, "duration": 0.2}
    assert seen[2][1]["snr"] is None


def test_pickles_and_evaluations_have_it_too(config):
    reader = framefeed.Reader(config, prepare=tidy)
    assert reader.report.filtered_by == {"prepare": 1}
    evaluating = framefeed.Reader(config, prepare=tidy, evaluate="train.csv")
    for own in (pickle.loads(pickle.dumps(reader)), reader, evaluating):
        assert texts(own) == ["one", "two"]
    with pytest.raises(framefeed.ConfigError, match="already open"):
        framefeed.Reader(reader.corpus, prepare=tidy)


def test_values_of_other_libraries_are_taken(config):
    def enrich(fields):
        del fields["snr"]
        fields.update(audio=Path("c.wav"), ok=np.bool_(fields["key"] != "a"), vector=np.arange(2, dtype=np.float32))
        fields.update(gain=np.float32(0.5), far=math.inf, unknown=math.nan)
        return fields

    where = "ok && gain == 0.5 && far > 1e300 && snr == null"
    (batch,) = framefeed.Reader(config, prepare=enrich, select={"where": where}, streams={"vector": {}})
    assert (batch.keys, batch.streams["audio"].lengths.tolist()) == (["b", "c"], [2400, 2400])
    assert batch["vector"].reshape(2, 2).tolist() == [[0, 1], [0, 1]]


def test_an_exception_comes_as_itself_with_the_key(config):
    with pytest.raises(TypeError, match="NoneType") as raised:
        framefeed.Reader(config, prepare=lambda fields: fields if fields["snr"] > 1 else None)
    if hasattr(raised.value, "add_note"):
        assert raised.value.__notes__ == ['raised by prepare, for the key "c"']


def test_a_wrong_result_is_refused(config):
    endless = []
    endless.append(endless)
    for result, cause in [(True, "returned bool"), ({"x": object()}, "`x`: found object"), ({"x": endless}, "nested")]:
        with pytest.raises(framefeed.ConfigError, match=cause) as raised:
            framefeed.Reader(config, prepare=lambda _, result=result: result)
        assert raised.value.key == "a"
    with pytest.raises(framefeed.DataError, match="must return the fields"):
        framefeed.Reader(config, prepare=lambda fields: fields.update(text="x"))
    with pytest.raises(framefeed.ConfigError, match="must be a function"):
        framefeed.Reader(config, prepare="tidy")


def test_ctrl_c_ends_the_calls(config):
    seen = []

    def interrupted(fields):
        seen.append(fields["key"])
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(60)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            framefeed.Reader(config, prepare=interrupted)
    finally:
        signal.signal(signal.SIGINT, before)
    assert texts(framefeed.Reader(config, prepare=tidy)) == ["one", "two"]
    assert seen == ["a"]


@pytest.mark.parametrize("form", ["file", "arrow", "dicts", pytest.param("pandas", marks=pytest.mark.torch)])
def test_typed_columns_are_selected_and_prepared(config, form):
    audio = [{"bytes": config.with_name(f"{name}.wav").read_bytes(), "path": f"{name}.wav"} for name in "abc"]
    columns = {"id": list("abc"), "audio": audio, "text": ["One", "Two", "Three"], "speaker": [103, 7, 103]}
    table = pa.table(columns | {"snr": pa.array([10.1, None, 3], pa.float32()), "ok": [True, True, False]})
    pq.write_table(table, config.with_name("all.parquet"))
    dicts = [row | {"snr": np.float32(row["snr"] or np.nan)} for row in table.to_pylist()]
    corpus = {"file": config.with_name("all.parquet"), "arrow": table, "dicts": dicts}.get(form) or table.to_pandas()
    for where, expected in [("speaker == 103 && ok", ["One"]), ("snr == null || snr == 10.1", ["One", "Two"])]:
        assert texts(framefeed.Reader(corpus, select={"where": where}, order={"shuffle": False})) == expected
    seen = []
    reader = framefeed.Reader(corpus, prepare=lambda own: seen.append(dict(own)) or tidy(own), select={"keys": {"b"}})
    assert texts(reader) == ["two"]
    assert [seen[0][name] for name in ("speaker", "snr", "ok", "duration")] == [103, 10.1, True, 0.1]


def test_the_frameworks_pass_it_on(config):
    torch = pytest.importorskip("torch")
    from framefeed.torch import Dataset, Loader

    workers = torch.utils.data.DataLoader(Dataset(config, prepare=tidy), batch_size=None, num_workers=1)
    assert texts(workers) == texts(Loader(config, prepare=tidy).for_evaluation("train.csv")) == ["one", "two"]
