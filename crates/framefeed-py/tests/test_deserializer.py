"""What a deserializer written in Python may hand over, and what it may not."""

import threading
import time
import traceback

import numpy as np
import pytest
from scipy.sparse import coo_array, csr_array, csr_matrix
from sources import Counting, Given, flat, only_batch

from framefeed import ConfigError, Corpus, DataError, InMemory, Reader, StreamInfo

DENSE, SPARSE, CLASSES = StreamInfo("x", (2, 3)), StreamInfo("x", 4, "sparse"), StreamInfo("x", 4, "classes")


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


def swapped(values):
    return values.astype(values.dtype.newbyteorder())


def strided(values):
    return np.repeat(values, 2, axis=-1)[..., ::2]


def backwards(values):
    return np.flip(np.flip(values).copy())


every_arrangement = pytest.mark.parametrize(
    "arrange",
    [np.asarray, np.asfortranarray, strided, backwards, unaligned, swapped, lambda values: strided(swapped(values))],
)


def raw_csr(data, indices, indptr, rows, kind=csr_array):
    """A matrix of these very arrays, which scipy neither converts nor checks."""
    matrix = kind((rows, 4))
    matrix.data, matrix.indices, matrix.indptr = map(np.asanyarray, (data, indices, indptr))
    return matrix


@every_arrangement
@pytest.mark.parametrize("stored", [np.float32, np.float64])
@pytest.mark.parametrize("delivered", [np.float32, np.float64])
def test_dense_values_are_read_however_they_lie(arrange, stored, delivered):
    values = np.random.default_rng(0).random((5, 2, 3)).astype(stored)
    for data, lengths in [(arrange(values), [1] * 5), ([arrange(values[:4]), arrange(values[4])], [4, 1])]:
        stream = only_batch([StreamInfo("x", (2, 3), dtype=delivered)], {"x": data}).streams["x"]
        assert stream.lengths.tolist() == lengths and stream.data.dtype == delivered
        np.testing.assert_array_equal(stream.data, values.astype(delivered))


@every_arrangement
@pytest.mark.parametrize("kind", [csr_array, csr_matrix])
@pytest.mark.parametrize(("value", "index"), [(np.float32, np.int32), (np.float64, np.int64)])
def test_unsorted_and_repeated_indices_become_canonical(arrange, kind, value, index):
    parts = [value([0.1, 2, 3, 4]), index([3, 0, 0, 1]), index([0, 3, 3, 4])]
    matrix = raw_csr(*map(arrange, parts), 3, kind)
    for data, lengths in [(matrix, [1, 1, 1]), ([matrix], [3])]:
        stream = only_batch([StreamInfo("x", 4, "sparse", value)], {"x": data}).streams["x"]
        assert (stream.lengths.tolist(), stream.data.indptr.tolist()) == (lengths, [0, 2, 2, 3])
        assert (stream.data.indices.tolist(), stream.data.data.tolist()) == ([0, 3, 1], [5, value(0.1), 4])
    assert matrix.indices.tolist() == [3, 0, 0, 1]


@every_arrangement
@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.uint64])
def test_class_ids_are_any_integers(arrange, dtype):
    ids = arrange(dtype([3, 0, 2]))
    assert only_batch([CLASSES], {"x": ids})["x"].tolist() == [3, 0, 2]
    stream = only_batch([CLASSES], {"x": [ids, ids[2], 1]}).streams["x"]
    assert (stream.data.tolist(), stream.lengths.tolist()) == ([3, 0, 2, 2, 1], [3, 1, 1])


@pytest.mark.parametrize(
    ("info", "data", "message"),
    [
        (DENSE, np.ones((1, 3, 2)), r"the shape is \[1, 3, 2\], expected \[n, 2, 3\]"),
        (DENSE, np.ones((2, 3)), r"the shape is \[2, 3\], expected \[n, 2, 3\]"),
        (DENSE, [np.ones((2, 3)), np.ones(6)], r"sequence 1: the shape is \[6\].* or \[2, 3\] for one sample"),
        (DENSE, np.ones((1, 2, 3), np.int32), "the values are int32, expected float32 or float64"),
        (DENSE, np.ones((1, 2, 3), object), "the values are object"),
        (DENSE, [[[1.0] * 3] * 2], "sequence 0: found list, expected a numpy array"),
        (DENSE, csr_array((1, 6)), "found csr_array, expected a numpy array"),
        (DENSE, None, "found NoneType"),
        (SPARSE, np.ones((1, 4)), "found ndarray, expected scipy's csr_array"),
        (SPARSE, coo_array((1, 4)), "found coo_array"),
        (SPARSE, csr_array((1, 5)), r"the shape is \[1, 5\], expected \[n, 4\]"),
        (SPARSE, csr_array(np.ones((1, 4), np.int64)), "the values are int64"),
        (SPARSE, raw_csr([1.0], [4], [0, 1], 1), "index 4 is out of range; expected 0 to 3"),
        (SPARSE, raw_csr([1.0], [-1], [0, 1], 1), "index -1 is out of range"),
        (SPARSE, raw_csr([1.0], [2**32], [0, 1], 1), "index 4294967296 is out of range"),
        (SPARSE, raw_csr([1.0], [0], [0, 2], 1), "sparse samples need rising offsets"),
        (SPARSE, raw_csr([1.0], [0], [0, 1], 2), "indptr has 2 entries, expected 3"),
        (CLASSES, np.ma.masked_equal([1, 2], 2), "some values are masked"),
        (CLASSES, np.array([4]), "class id 4 is out of range"),
        (CLASSES, np.array([1.0]), "each class id must be an integer, not float64"),
        (CLASSES, np.ones((1, 4), int), r"the shape is \[1, 4\], expected \[n\]"),
    ],
)
def test_wrong_data_names_the_chunk_and_the_stream(info, data, message):
    with pytest.raises(DataError, match=f"^chunk 1: stream `x`: {message}"):
        list(Reader(sources=Given([info], {"x": []}, {"x": data})))


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        ({"a": np.ones((2, 1))}, "stream `b` is missing"),
        ({"a": np.ones((2, 1)), "b": np.ones((2, 1)), "c": 0}, "stream `c` is unknown"),
        ({"a": np.ones((2, 1)), "b": [np.ones((2, 1))]}, "stream `b` has 1 sequences, expected 2 as in `a`"),
        (None, "found NoneType, expected a dict"),
    ],
)
def test_a_wrong_chunk_is_named(chunk, message):
    with pytest.raises(DataError, match=f"^chunk 0: {message}"):
        only_batch([StreamInfo("a", 1), StreamInfo("b", 1)], chunk)


@pytest.mark.parametrize(
    ("describe", "message"),
    [
        (list, "at least one stream"),
        (lambda: ["x"], "a list of framefeed.StreamInfo, not str"),
        (lambda: [DENSE, DENSE], "two streams are called `x`"),
        (lambda: [StreamInfo("x", -1)], "each axis must be at least 1"),
        (lambda: [StreamInfo("x", 2**25)], "limit"),
        (lambda: [StreamInfo("x", 1, "csr")], "the storage is 'csr'"),
        (lambda: [StreamInfo("x", 1, dtype=np.int8)], "the dtype is 'int8'"),
        (lambda: [StreamInfo(name, 1, defines_mb_size=True) for name in "ab"], "only one stream can define"),
    ],
)
def test_wrong_streams_are_refused(describe, message):
    with pytest.raises(ConfigError, match=message):
        Reader(sources=Given(describe(), {}))


def ragged(defines, lengths):
    source = Given(
        [StreamInfo("long", 1), StreamInfo("short", 1, defines_mb_size=defines)],
        {"long": [np.ones((6, 1))] * 4, "short": [np.ones((2, 1))] * 4},
    )
    source.chunk_lengths = lambda _: lengths
    return Reader(sources=source, batch={"size": 6})


@pytest.mark.parametrize(("defines", "length", "sequences"), [(False, 6, [1, 1, 1, 1]), (True, 2, [3, 1])])
def test_a_sequence_is_as_long_as_its_longest_stream_or_the_defining_one(defines, length, sequences):
    for lengths in [None, [length] * 4, {"long": [6] * 4, "short": np.full(4, 2)}]:
        batches = list(ragged(defines, lengths))
        assert [batch.num_sequences for batch in batches] == sequences
        assert [batches[-1].streams[name].lengths.tolist() for name in batches[-1]] == [[6], [2]]


@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        ([6] * 3, "chunk 0 has 4 sequences, expected 3"),
        ([6, 6, 2, 6], r'key "0:2": the streams have \[6, 2\] samples'),
        ({"long": [6] * 4, "short": [3] * 4}, r"the streams have \[6, 2\] samples, expected \[6, 3\]"),
        ({"long": [6] * 4}, r"chunk_lengths\(0\): stream `short` is missing"),
        ([6, -6], r"chunk_lengths\(0\): length -6 is out of range"),
        ([6.5], r"chunk_lengths\(0\): each length must be an integer"),
        (4, r"chunk_lengths\(0\): found int"),
    ],
)
def test_wrong_lengths_are_an_error(lengths, message):
    with pytest.raises(DataError, match=message):
        list(ragged(False, lengths))


def test_it_is_joined_to_files_by_key(config):
    keys = Corpus(config).keys
    numbered = {key: number for number, key in enumerate(keys)}
    source = InMemory({"speaker": np.arange(len(keys), dtype=np.float32)[::-1, None]}, keys=keys[::-1])
    reader = Reader(config, sources=source, streams={"speaker": {"broadcast": True}}, batch={"mode": "frames"})
    assert list(reader.streams) == ["features", "labels", "speaker"]
    for batch in reader:
        assert batch["speaker"][:, 0].tolist() == [numbered[key] for key in batch.keys]
    with pytest.raises(ConfigError, match="cannot be joined by key"):
        Reader(config, sources=Counting())


def test_the_first_entry_of_streams_sets_the_order(config):
    source = InMemory({"x": np.ones((3, 1))}, keys=["spk0000/utt00002", b"spk0000/utt00001", "spk0000/utt00002"])
    streams = {"x": {}, "features": {"format": "htk", "path": config.with_name("train.scp")}}
    corpus = Corpus(sources=source, streams=streams)
    assert corpus.keys == ["spk0000/utt00002", "spk0000/utt00001"]
    assert [warning.kind for warning in corpus.report.warnings] == ["repeated_key", "missing_key"]


def test_its_streams_take_the_options_that_need_no_file():
    chunk, double = {"x": [np.float32([[1], [3]])]}, {"x": lambda frames, _: 2 * frames}
    streams = {"x": {"context": [1, 0], "normalize": {"per": "utterance"}}}
    assert only_batch([StreamInfo("x", 1)], chunk, streams=streams, transforms=double)["x"].tolist() == [
        [-2, -2],
        [-2, 2],
    ]
    with pytest.raises(ConfigError, match="`dim` does not apply to a stream of a Python source"):
        only_batch([StreamInfo("x", 1)], chunk, streams={"x": {"dim": 1}})


@pytest.mark.parametrize("lengths", [True, False])
@pytest.mark.parametrize("mode", ["frames", "sequences", "bptt"])
def test_each_chunk_is_loaded_once_a_sweep_in_the_background_and_one_at_a_time(lengths, mode):
    alone = threading.Lock()

    class Watched(Counting):
        def get_chunk(self, chunk_id):
            assert threading.current_thread() is not threading.main_thread() and alone.acquire(blocking=False)
            time.sleep(0.002)
            alone.release()
            return super().get_chunk(chunk_id)

    source = Watched(lengths=lengths)
    batch = {"mode": mode, "size": 12, "truncation": 3}
    reader = Reader(sources=source, batch=batch, order={"window": 2}, prefetch={"threads": 4})
    for sweeps in [1, 2]:
        list(reader)
        assert sorted(source.calls) == sorted(list(range(6)) * sweeps)


@pytest.mark.parametrize("lengths", [True, False])
def test_the_next_window_is_loaded_ahead(lengths):
    loaded = threading.Event()

    class Watched(Counting):
        def get_chunk(self, chunk_id):
            if chunk_id == 1:
                loaded.set()
            return super().get_chunk(chunk_id)

    reader = Reader(
        sources=Watched(lengths=lengths), batch={"size": 1}, order={"shuffle": False}, prefetch={"depth": 1}
    )
    reader.next_batch()
    assert loaded.wait(60)


@pytest.mark.parametrize("lengths", [True, False])
def test_an_exception_reaches_the_loop_with_its_traceback_and_loses_nothing(lengths):
    class Flaky(Counting):
        broken = True

        def get_chunk(self, chunk_id):
            if chunk_id == 3 and self.broken:
                raise LookupError("no such shard")
            return super().get_chunk(chunk_id)

    source, batches = Flaky(lengths=lengths), []
    reader = Reader(sources=source, batch={"size": 10}, order={"shuffle": False})
    with pytest.raises(LookupError, match="no such shard") as raised:
        batches.extend(reader)
    assert traceback.extract_tb(raised.tb)[-1].line == 'raise LookupError("no such shard")'
    assert getattr(raised.value, "__notes__", ["raised by get_chunk(3)"]) == ["raised by get_chunk(3)"]
    with pytest.raises(LookupError):
        reader.next_batch()
    source.broken = False
    assert batches and flat([*batches, *iter(reader.next_batch, None)]) == list(range(source.total))


def test_an_exception_does_not_wait_for_the_chunks_after_it():
    stuck, release = threading.Event(), threading.Event()

    class Slow(Counting):
        def get_chunk(self, chunk_id):
            if chunk_id == 1:
                stuck.set()
                release.wait()
            return super().get_chunk(chunk_id)

    def fail(frames, context):
        stuck.wait()
        raise LookupError

    reader = Reader(sources=Slow(lengths=True), transforms={"x": fail}, batch={"size": 1}, order={"shuffle": False})
    with pytest.raises(LookupError):
        reader.next_batch()
    release.set()


@pytest.mark.parametrize("mode", ["frames", "sequences", "bptt"])
@pytest.mark.parametrize("layout", ["packed", "time-major"])
@pytest.mark.parametrize("lengths", [None, [1] * 9, [1, 0] + [1] * 7])
@pytest.mark.parametrize("options", [{}, {"dtype": "f16"}, {"context": [1, 1]}, {"deltas": 1}])
def test_rows_give_the_batches_of_a_list_of_single_samples(mode, layout, lengths, options):
    random = np.random.default_rng(0)
    infos = [StreamInfo("x", 3), StreamInfo("y", 4, "classes"), StreamInfo("s", 4, "sparse")]
    rows = [{"x": random.random((9, 3)), "y": random.integers(0, 4, 9)} for _ in range(4)]
    rows = [{**chunk, "s": csr_array(np.eye(4)[chunk["y"]] * chunk["x"][:, :1])} for chunk in rows]
    lists = [{name: [data[row : row + 1] for row in range(9)] for name, data in chunk.items()} for chunk in rows]

    def read(chunks):
        source = Given(infos, *chunks)
        source.chunk_lengths = lambda _: lengths
        batching = {"mode": mode, "size": 4, "truncation": 2, "layout": layout}
        reader = Reader(sources=source, streams={"x": options}, batch=batching)
        return [(one.keys, one["x"].tolist(), one["y"].tolist(), one["s"].toarray().tolist()) for one in reader]

    assert read(rows) == read(rows[:3] + lists[3:]) == read(lists) != []


@pytest.mark.parametrize("lengths", [False, True])
def test_changing_the_batch_size_loads_no_chunk_again(lengths):
    source = Counting(lengths=lengths)
    reader, batches = Reader(sources=source, batch={"size": 9}, order={"shuffle": False}), []
    while (batch := reader.next_batch()) is not None:
        batches.append(batch)
        reader.set_batch_size(9 + len(batches) % 2)
    assert flat(batches) == list(range(source.total))
    assert sorted(source.calls) == list(range(6))
