"""A KeyboardInterrupt at any moment loses no batch, and repeats none."""

import functools

import numpy as np
import pytest
from interrupts import interrupt_everywhere, needs_python_3_11
from sources import Counting, flat, numbers

from framefeed import Corpus, Reader, StateError, cntk_io

pytestmark = needs_python_3_11
OPTIONS = {"batch": {"size": 8}, "order": {"shuffle": False}}


# Between getting a batch and keeping it, these neither call nor jump back, so they give a handler no turn themselves.
def by_calls(reader):
    def collect(found):
        while True:
            if (batch := reader.next_batch()) is None:
                return
            found += [batch]

    return collect


def by_one_iterator(reader):
    batches = iter(reader)

    def collect(found):
        for batch in batches:
            found += [batch]

    return collect


def by_loops_that_resume(reader):
    def collect(found):
        reader.load_state_dict(reader.state_dict())
        if reader.epoch == 0:
            for batch in reader:
                found += [batch]

    return collect


def check(open_reader, way):
    whole = open_reader()
    states, expected = [whole.state_dict()], []
    for batch in whole:
        states.append(whole.state_dict())
        expected.append(batch.keys)
    assert len(expected) >= 3

    def start():
        reader = open_reader()
        return way(reader), reader.state_dict

    for found, seen in interrupt_everywhere(start):
        assert [batch.keys for batch in found] == expected
        assert all(state == states[count] for count, state in seen)


@pytest.mark.parametrize("way", [by_calls, by_one_iterator, by_loops_that_resume])
@pytest.mark.parametrize("lengths", [True, False])
def test_a_reader_stands_after_the_last_batch_that_its_caller_got(way, lengths):
    check(functools.partial(Reader, Corpus(sources=Counting(2, 4, lengths=lengths)), **OPTIONS), way)


@pytest.mark.torch
@pytest.mark.parametrize("way", [by_one_iterator, by_loops_that_resume])
def test_so_does_a_dataset(way):
    pytest.importorskip("torch")
    from framefeed.torch import Dataset

    check(functools.partial(Dataset, Corpus(sources=Counting(2, 4)), **OPTIONS), way)


class Rows(cntk_io.UserDeserializer):
    def stream_infos(self):
        return [cntk_io.StreamInformation("x", 0, "dense", np.float32, (1,))]

    def num_chunks(self):
        return 1

    def get_chunk(self, chunk_id):
        return {"x": np.arange(6, dtype=np.float32)[:, None]}


@pytest.mark.parametrize(
    "open_source",
    [
        lambda: cntk_io.MinibatchSource(Rows(), max_sweeps=1, randomize=False),
        lambda: cntk_io.MinibatchSourceFromData(Rows().get_chunk(0), max_samples=6),
    ],
)
def test_so_does_a_minibatch_source(open_source):
    def start():
        source = open_source()

        def collect(found):
            while True:
                if not (batch := source.next_minibatch(2)):
                    return
                found += [batch]

        return collect, source.get_checkpoint_state

    for found, seen in interrupt_everywhere(start):
        assert [data.asarray().ravel().tolist() for batch in found for data in batch.values()] == [
            [0, 1],
            [2, 3],
            [4, 5],
        ]
        for count, state in seen:
            assert state.get("minibatchSourcePosition", state.get("total_num_samples")) == 2 * count


@pytest.fixture
def interrupted(monkeypatch):
    """A reader that has delivered one batch, and was interrupted with the second in its hands."""

    def interrupt(*_):
        raise KeyboardInterrupt

    reader = Reader(sources=Counting(lengths=True), batch={"mode": "frames", "size": 10}, order={"shuffle": False})
    reader.next_batch()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("framefeed._batch.StreamBatch.__init__", interrupt)
        reader.next_batch()
    return reader


def test_the_batch_in_hand_counts_as_unread(interrupted):
    assert (interrupted.sample, interrupted.batches_left()) == (10, len(interrupted) - 1)


def test_a_new_size_applies_to_the_batch_in_hand(interrupted):
    interrupted.set_batch_size(3)
    assert numbers([interrupted.next_batch(), interrupted.next_batch()]) == [[10, 11, 12], [13, 14, 15]]


def test_a_seek_gives_up_the_batch_in_hand(interrupted):
    interrupted.seek_sample(50)
    assert flat(interrupted) == list(range(50, Counting().total))


def test_a_refused_state_leaves_the_batch_in_hand_unread(interrupted):
    with pytest.raises(StateError):
        interrupted.load_state_dict(Reader(sources=Counting(2)).state_dict())
    assert flat(interrupted) == list(range(10, Counting().total))
