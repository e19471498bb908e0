"""How long a deserializer and its arrays are held, and what it may do to them meanwhile."""

import ctypes
import gc
import mmap
import sys
import threading
import time
import weakref
from types import MappingProxyType

import numpy as np
import pytest
from scipy.sparse import csr_array
from sources import Counting, Given

from framefeed import Reader, StreamInfo


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.01)
    return condition()


def started(info, data):
    """A reader that holds its only chunk, and has filled none but its first few batches of one sample."""
    reader = Reader(
        sources=Given([info], {"x": data}), batch={"size": 1}, order={"shuffle": False}, prefetch={"depth": 1}
    )
    reader.next_batch()
    return reader


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8"])
def test_dense_values_are_those_that_were_handed_over(dtype):
    values = np.ones((10, 2), dtype)
    readers = [started(StreamInfo("x", 2), data) for data in [values, list(values)]]
    values[-1] = 7
    assert [list(reader)[-1]["x"].tolist() for reader in readers] == [[[1, 1]]] * 2


def test_a_sparse_matrix_is_what_was_handed_over():
    matrix = csr_array(np.eye(10))
    reader = started(StreamInfo("x", 10, "sparse"), matrix)
    matrix.data[:], matrix.indices[:], matrix.indptr[:] = 7, 10**6, -1
    last = list(reader)[-1]["x"]
    assert (last.data.tolist(), last.indices.tolist()) == ([1], [9])


WAYS_BACK = {
    "the dict": lambda values: (chunk := {"x": values}, lambda: chunk["x"]),
    "the array": lambda values: ({"x": values}, lambda: values),
    "its base": lambda values: ({"x": values[:][:]}, lambda: values),
    "a view": lambda values: ({"x": values}, lambda view=values[:]: view),
    "a weak reference": lambda values: ({"x": values}, weakref.ref(values)),
    "a weak reference to its base": lambda values: ({"x": values[:]}, weakref.ref(values)),
    "a memoryview": lambda values: ({"x": values}, lambda view=values.data: np.asarray(view)),
    "the buffer beneath": lambda values: ({"x": np.asarray(values.data)}, lambda: values),
    "the list": lambda values: ({"x": (items := [values])}, lambda: items[0]),
    "an item": lambda values: ({"x": [values]}, lambda: values),
    "a mapping": lambda values: (MappingProxyType(chunk := {"x": values}), lambda: chunk["x"]),
}


@pytest.mark.parametrize("way", WAYS_BACK)
def test_a_later_call_that_overwrites_a_chunk_changes_no_batch(way):
    earlier = []

    class Overwriting(Given):
        def get_chunk(self, chunk_id):
            for reach in earlier:
                if (values := reach()) is not None:
                    values[:] = -1
            chunk, reach = WAYS_BACK[way](np.full((3, 1), chunk_id, np.float32))
            earlier.append(reach)
            return chunk

    (batch,) = Reader(sources=Overwriting([StreamInfo("x", 1)], *[None] * 4), order={"window": 4})
    assert sorted(batch["x"].ravel().tolist()) == sorted([0, 1, 2, 3] * 3)


@pytest.mark.parametrize("form", [np.asarray, lambda values: values.reshape(-1, 1), lambda values: [values]])
def test_an_array_that_nothing_else_refers_to_is_taken_over_with_no_copy(form):
    addresses = []

    class Fresh(Given):
        def get_chunk(self, chunk_id):
            values = np.zeros((10, 1), np.float32)
            addresses.append(values.__array_interface__["data"][0])
            return {"x": form(values)}

    options = {"batch": {"mode": "frames", "size": 1}, "order": {"shuffle": False}, "prefetch": {"depth": 1}}
    reader = Reader(sources=Fresh([StreamInfo("x", 1)], None), **options)
    reader.next_batch()
    # Only a bare address can show where the reader reads from.
    ctypes.c_float.from_address(addresses[0] + 9 * 4).value = 7
    assert list(reader)[-1]["x"].tolist() == [[7]]


@pytest.mark.parametrize("view", [np.asarray, lambda values: values[2:], list])
def test_a_held_chunks_memory_cannot_be_resized(view):
    values = np.ones((10, 2), np.float32)
    with started(StreamInfo("x", 2), view(values)) as reader:
        with pytest.raises(ValueError, match="cannot resize"):
            values.resize((10**6, 2), refcheck=False)
        assert all(batch["x"].tolist() == [[1, 1]] for batch in reader)
    values.resize(5, refcheck=False)


def test_a_held_chunks_mapping_cannot_be_closed():
    memory = mmap.mmap(-1, 80)
    with started(StreamInfo("x", 2), np.ndarray((10, 2), np.float32, memory)), pytest.raises(BufferError):
        memory.close()
    memory.close()


def test_arrays_live_for_as_long_as_their_window_and_no_longer():
    alive = weakref.WeakValueDictionary()

    class Fresh(Given):
        def get_chunk(self, chunk_id):
            alive[chunk_id] = values = np.full((1000, 64), chunk_id, np.float32)
            return {"x": values}

    source = Fresh([StreamInfo("x", 64)], *[None] * 30)
    reader, batches = Reader(sources=source, batch={"size": 100}, order={"window": 2}, prefetch={"depth": 2}), []
    for batch in reader:
        batches.append(batch)
        assert len(alive) <= 8
    assert not alive
    assert all((batch["x"] == batch.origins[:, :1]).all() for batch in batches)


@pytest.mark.parametrize("lengths", [True, False])
@pytest.mark.parametrize("ending", ["sweep", "close", "drop", "error"])
def test_reference_counts_return_to_where_they_began(lengths, ending):
    source, matrix = Counting(lengths=lengths), csr_array(np.eye(10))
    source.infos.append(StreamInfo("s", 10, "sparse"))
    for chunk in source.chunks:
        chunk["s"] = matrix
    if ending == "error":
        source.chunks[3]["y"] = None
    watched = [source, matrix, matrix.data, *source.chunks, *(one for chunk in source.chunks for one in chunk["x"])]
    before = list(map(sys.getrefcount, watched))

    reader = Reader(sources=source, batch={"size": 10}, order={"shuffle": False})
    kept = reader.next_batch()
    assert list(map(sys.getrefcount, watched)) != before
    if ending == "sweep":
        list(reader)
    if ending == "error":
        with pytest.raises(Exception, match="stream `y`"):
            list(reader)
    if ending == "close":
        reader.close()
        assert list(map(sys.getrefcount, watched)) == before
    del reader
    assert eventually(lambda: list(map(sys.getrefcount, watched)) == before) and kept.keys[0] == "0:0"


def test_the_reader_keeps_its_deserializer_alive():
    reader = Reader(sources=Counting(), transforms={"x": lambda frames, _: frames})
    gc.collect()
    assert sum(batch.num_samples for batch in reader) == Counting().total


@pytest.mark.parametrize("fails", [False, True])
def test_a_cycle_through_the_deserializer_is_collected(fails):
    reached = threading.Event()

    class Owner(Counting):
        def get_chunk(self, chunk_id):
            if chunk_id == 1:
                reached.set()
                assert not fails
            return super().get_chunk(chunk_id)

        def scale(self, frames, _):
            frames *= 2

    source = Owner()
    source.reader = Reader(sources=source, transforms={"x": source.scale}, batch={"size": 1}, order={"shuffle": False})
    source.batch = source.reader.next_batch()
    assert reached.wait(60)
    gone = weakref.ref(source)
    del source
    assert eventually(lambda: gone() is None)


def test_a_reader_can_be_dropped_by_its_own_worker():
    readers, go, dropped = [], threading.Event(), threading.Event()

    class Dropping(Counting):
        def get_chunk(self, chunk_id):
            if chunk_id == 1:
                go.wait()
                readers.clear()
                dropped.set()
            return super().get_chunk(chunk_id)

    readers.append(Reader(sources=Dropping(lengths=True), batch={"size": 1}, order={"shuffle": False}))
    readers[0].next_batch()
    go.set()
    assert dropped.wait(60)


def test_dropping_a_reader_does_not_wait_for_a_call_that_is_stuck():
    inside, release = threading.Event(), threading.Event()

    class Stuck(Counting):
        def get_chunk(self, chunk_id):
            if chunk_id == 1:
                inside.set()
                release.wait()
            return super().get_chunk(chunk_id)

    source = Stuck(lengths=True)
    reader = Reader(sources=source, batch={"size": 1}, order={"shuffle": False})
    reader.next_batch()
    assert inside.wait(60)
    gone, calls = weakref.ref(source), source.calls
    del reader, source
    release.set()
    assert eventually(lambda: gone() is None) and calls == [0, 1]
