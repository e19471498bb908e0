"""`evaluate` from Python. Its rules are tested in Rust."""

import pickle
import wave

import numpy as np
import pytest

import framefeed


@pytest.fixture
def config(tmp_path):
    for name, words in {"train": ["down", "go", "up", "yes"], "dev": ["yes", "go", "up"]}.items():
        for word in words:
            with wave.open(str(tmp_path / f"{name}-{word}.wav"), "wb") as file:
                file.setparams((1, 2, 16000, 0, "NONE", ""))
                file.writeframes(np.full(800, 8192, "<i2").tobytes())
        (tmp_path / f"{name}.csv").write_text(
            "audio,label\n" + "".join(f"{name}-{word}.wav,{word}\n" for word in words)
        )
    (tmp_path / "train.toml").write_text(
        """
        corpora.train = { format = "table", path = "train.csv", weight = 1 }
        streams.audio.augment.gain_db = [-12, -6]
        streams.label = { tokenizer = "label", states = ["down", "go", "up", "yes"] }
        batch.max_sequences = 2
        order.epoch_steps = 1
        """
    )
    return tmp_path / "train.toml"


def test_each_loop_gives_each_utterance_once_in_order(config):
    reader = framefeed.Reader(config, evaluate=config.with_name("dev.csv"))
    assert reader.evaluates and not framefeed.Reader(config).evaluates
    assert (len(reader), reader.options["order"]["shuffle"]) == (2, False)
    for own in (reader, reader, pickle.loads(pickle.dumps(reader)), reader.with_options(order={"shuffle": True})):
        batches = list(own)
        assert [key for batch in batches for key in batch.keys] == ["dev-yes", "dev-go", "dev-up"]
        assert np.concatenate([batch["label"] for batch in batches]).tolist() == [3, 1, 2]
        assert all((batch["audio"] == 0.25).all() for batch in batches)


def test_a_table_has_its_own_select(config):
    config.with_name("unwanted").write_text("dev-go\n")
    reader = framefeed.Reader(config, evaluate={"path": "dev.csv", "select": {"exclude": "unwanted"}})
    assert (reader.corpus.keys, reader.report.filtered) == (["dev-yes", "dev-up"], 1)
    assert reader.report.filtered_by == {"evaluate.select.exclude": 1}
