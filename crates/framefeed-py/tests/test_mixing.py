"""Python's own steps and sources in augmented, mixed corpora."""

import itertools
import pickle
import subprocess
import sys
import wave
from collections import Counter

import numpy as np
import pytest

import framefeed
from framefeed import ConfigError, DataError, InMemory, Reader, StreamInfo


class Numbered(framefeed.SequenceDeserializer):
    """Sequence `i` has `i % 3 + 1` samples of the value `first + i`."""

    chunk_size = 10

    def __init__(self, count, first=0):
        self.count, self.first, self.loaded = count, first, []

    def stream_infos(self):
        return [StreamInfo("x", 1)]

    def sequence_lengths(self):
        return np.arange(self.count) % 3 + 1

    def get_sequence(self, index):
        self.loaded.append(index)
        return {"x": np.full((index % 3 + 1, 1), self.first + index, np.float32)}


def firsts(batches):
    return [int(sequence[0, 0]) for batch in batches for sequence in batch.streams["x"].sequences()]


def centre(values, context):
    return values - values.mean(0)


@pytest.mark.parametrize("batch", [{"mode": "frames", "size": 7}, {"mode": "bptt", "slots": 1, "truncation": 4}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_step_gets_the_whole_sequence_in_any_mode(batch, dtype):
    values = np.arange(20, dtype=dtype)[:, None] / 3
    reader = Reader(sources=InMemory({"x": [values]}), steps={"x": centre}, batch=batch, order={"shuffle": False})
    delivered = np.concatenate([piece for batch in reader for piece in batch.streams["x"].sequences()])
    assert np.array_equal(delivered, values - values.mean(0))


def test_a_steps_seed_is_new_each_time_and_the_same_on_any_rank():
    def seeds(world, **settings):
        seen = []
        steps = {"x": lambda values, context: seen.append(context)}
        for rank in range(world):
            corpora = {"a": {"source": Numbered(6), "repeat": 2}}
            list(Reader(corpora=corpora, steps=steps, batch={"size": 3}, rank=rank, world=world, **settings))
        return sorted(seen)

    assert len({context.seed for context in seeds(1)}) == 12
    assert seeds(1) == seeds(3)
    assert {context.augments for context in seeds(1, augment=False)} == {False}


def test_a_faulty_step_is_named():
    with pytest.raises(DataError, match=r"a step returned the shape \(0, 1\)"):
        list(Reader(sources=Numbered(1), steps={"x": lambda values, _: values[1:]}))
    with pytest.raises(ZeroDivisionError):
        list(Reader(sources=Numbered(1), steps={"x": lambda *_: 1 / 0}))
    with pytest.raises(ConfigError, match="a step for `y`"):
        Reader(sources=Numbered(1), steps={"y": centre})


def test_a_waveform_step_gets_the_augmented_audio(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.full(800, 8192, "<i2").tobytes())
    heard = []
    stream = {"format": "audio", "path": tmp_path, "augment": {"gain_db": 20}, "features": {"bins": 4}}
    listen = {"x": lambda values, _: heard.append(values)}
    list(Reader(streams={"x": stream}, waveform_steps=listen, steps=listen))
    assert np.array_equal(heard[0], np.full((800, 1), 2.5)) and heard[1].shape[1] == 4


def test_a_rank_loads_only_its_own_sequences_and_a_resume_nothing_earlier():
    options = {"batch": {"size": 10}, "rank": 0, "world": 4}
    source = Numbered(200)
    reader = Reader(sources=source, **options)
    delivered = firsts([reader.next_batch(), reader.next_batch()])
    state, rest = reader.state_dict(), firsts(reader)
    assert sorted(source.loaded) == sorted(delivered + rest) and len(source.loaded) < 70

    source = Numbered(200)
    resumed = Reader(sources=source, **options)
    resumed.load_state_dict(state)
    assert firsts(resumed) == rest and sorted(source.loaded) == sorted(rest)


def test_sources_are_mixed_by_weight_and_can_be_weighted_anew():
    def mix(weight):
        small = InMemory({"x": [np.full((2, 1), 1000 + at, np.float32) for at in range(30)]})
        corpora = {"big": {"source": Numbered(300), "weight": 1}, "small": {"source": small, "weight": weight}}
        return Reader(corpora=corpora, batch={"size": 20}, order={"window": 2})

    def shares(batches):
        samples = Counter()
        for batch in batches:
            assert batch.corpora == ["big" if first < 1000 else "small" for first in firsts([batch])]
            for name, length in zip(batch.corpora, batch.streams["x"].lengths):
                samples[name] += length
        return samples["small"] / samples.total()

    reader = mix(1)
    assert shares(reader) == pytest.approx(0.5, abs=0.01)
    copy, later = pickle.loads(pickle.dumps(reader)), mix(3)
    later.load_state_dict(reader.state_dict())
    assert firsts(copy) == firsts(reader)
    assert shares(later) == pytest.approx(0.75, abs=0.01)


def test_a_source_that_cannot_be_mixed_is_named():
    class Ragged(Numbered):
        def sequence_keys(self):
            return ["only one"]

    with pytest.raises(ConfigError, match="lists of one length"):
        Reader(sources=Ragged(2))
    with pytest.raises(ConfigError, match=r"must be a framefeed\.Deserializer"):
        Reader(corpora={"a": {"source": "train.scp"}})
    with pytest.raises(ConfigError, match=r"corpus `a`.*only `weight` or `repeat`"):
        Reader(corpora={"a": {"source": Numbered(2), "root": "there"}})
    with pytest.raises(ConfigError, match=r"corpus `b`.*its streams"):
        Reader(corpora={"a": {"source": Numbered(2)}, "b": {"source": InMemory({"y": np.ones((1, 1))})}})


def test_an_input_cfg_opens_by_its_path_and_vocab_lists_its_tags(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(8000))
    (tmp_path / "a.json").write_text('{"audio_filepath": "a.wav", "duration": 0.5, "text": "hi"}')
    path, tasks = tmp_path / "input_cfg.yaml", ["asr", "ast"]
    path.write_text("".join(f"- {{type: nemo, manifest_filepath: a.json, tags: {{task: {own}}}}}\n" for own in tasks))
    assert sorted(task for batch in framefeed.Reader(path) for task in batch["task"]) == tasks
    vocab = [sys.executable, "-m", "framefeed", "vocab", "--tokenizer", "label", "--field", "task", path]
    assert subprocess.check_output(vocab, text=True).split() == tasks


def numbered(names, **weights):
    """The corpus `a` has the values from 0, `b` from 1000 and `c` from 2000."""
    source = {name: {"source": Numbered(60, 1000 * "abc".index(name))} for name in names}
    corpora = {name: own | ({"weight": weights[name]} if weights else {}) for name, own in source.items()}
    return {"corpora": corpora, "batch": {"size": 12}}


def test_a_corpus_is_removed_and_added_again_and_goes_on_from_its_place():
    seen, state = [], None
    for names, steps in ("ab", 5), ("ca", 5), ("abc", None):
        reader = Reader(**numbered(names))
        if state is not None:
            reader.load_state_dict(state)
        reader = pickle.loads(pickle.dumps(reader))
        seen += firsts(itertools.islice(reader, steps))
        state = reader.state_dict()
    everything = [first + number for first in (0, 1000, 2000) for number in range(60)]
    assert sorted(seen) == sorted(firsts(reader)) == everything


def test_a_weight_follows_the_steps_through_epochs():
    reader = Reader(**numbered("ab", a=[(30, 1), (30, 0)], b=[(30, 0), (30, 1)]))
    corpora = [set(batch.corpora) for _ in range(3) for batch in reader]
    assert corpora == [{"a"}] * 30 + [{"b"}] * (len(corpora) - 30)
    with pytest.raises(ConfigError, match=r"list of \[step, weight\]"):
        Reader(**numbered("a", a=[1, 2]))


def test_the_largest_batches_leave_a_loop_undisturbed():
    reader = Reader(**numbered("ab"))
    expected, seen = list(reader.with_options()), []
    for batch in reader:
        seen += firsts([batch])
        assert max(own.num_sequences for own in reader.largest_batches()) == max(own.num_sequences for own in expected)
    assert seen == firsts(expected)
