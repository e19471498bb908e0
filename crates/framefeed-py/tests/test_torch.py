"""The dataset in one process, with and without a DataLoader."""

import copy
import itertools
import pickle
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from scipy import sparse

import framefeed

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:Sparse CSR", "ignore:This DataLoader will create")]

from torch.utils.data import DataLoader

from framefeed.torch import Dataset

LARGE = {"size": 20_000}


def keys(batches):
    return [batch.keys for batch in batches]


@pytest.fixture(scope="module")
def epochs(config):
    """The keys of each batch of the first epochs, as a plain reader gives them."""
    reader = framefeed.Reader(config, batch=LARGE)
    expected = [keys(reader) for _ in range(6)]
    assert all(one != other for one, other in itertools.combinations(expected, 2))
    return expected


def loader_of(dataset, workers=2, start="fork", persistent=False):
    return DataLoader(
        dataset, batch_size=None, num_workers=workers, multiprocessing_context=start, persistent_workers=persistent
    )


@pytest.mark.parametrize("layout", ["packed", "padded", "time-major"])
def test_tensors_are_the_readers_arrays(config, layout):
    options = {"batch": {"layout": layout}, "streams": {"labels": {"phone_boundaries": True}}}
    expected, batch = framefeed.Reader(config, **options).next_batch(), next(iter(Dataset(config, **options)))
    for found in (batch, batch.to("cpu"), pickle.loads(pickle.dumps(batch))):
        assert (found.keys, found.num_samples, list(found)) == (expected.keys, expected.num_samples, list(expected))
        np.testing.assert_array_equal(found.origins, expected.origins)
        assert found["labels"].dtype == torch.int64
        for name, attribute in itertools.product(found, ["data", "lengths", "offsets", "placements", "mask", "resets"]):
            np.testing.assert_array_equal(*(getattr(one.streams[name], attribute) for one in (found, expected)))
        np.testing.assert_array_equal(
            found.streams["labels"].one_hot_values, expected.streams["labels"].arrays["values"]
        )


@pytest.mark.parametrize(
    ("name", "dtype"), [("f32", "float32"), ("f64", "float64"), ("f16", "half"), ("bf16", "bfloat16")]
)
def test_values_of_every_type_are_not_copied(config, name, dtype):
    batch = next(iter(Dataset(config, streams={"features": {"dtype": name}})))
    buffer = torch.from_dlpack(batch._source.streams["features"])
    assert batch["features"].data_ptr() == buffer.data_ptr()
    assert torch.equal(batch["features"], next(iter(Dataset(config)))["features"].to(getattr(torch, dtype)))


@pytest.mark.parametrize(("target", "clones"), [("cuda:1", True), ("cuda", True), ("cuda:0", False), ("cpu", False)])
def test_a_tensor_is_cloned_before_it_goes_to_another_gpu(config, monkeypatch, target, clones):
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    on_gpu = mock.Mock(is_cuda=True, device=torch.device("cuda:0"))
    batch = next(iter(Dataset(config)))._map(lambda _: on_gpu)
    source = on_gpu.clone.return_value if clones else on_gpu
    assert batch.to(target)["features"] is source.to.return_value


def test_tensors_outlive_their_batches(config):
    kept = [batch["features"] for batch in Dataset(config)]
    assert all(torch.equal(tensor, batch["features"]) for tensor, batch in zip(kept, Dataset(config), strict=True))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_sparse_stream_is_a_csr_tensor(workers):
    rows = np.array([[0, 2, 0], [0, 0, 0], [1, 0, 3], [0, 0, 0]], np.float32)
    source = framefeed.InMemory({"x": sparse.csr_array(rows)})
    dataset = Dataset(sources=source, order={"shuffle": False}, batch={"size": 3})
    found = [batch["x"] for batch in DataLoader(dataset, batch_size=None, num_workers=workers)]
    assert [tensor.layout for tensor in found] == [torch.sparse_csr] * 2
    np.testing.assert_array_equal(torch.cat([tensor.to_dense() for tensor in found]), rows)


@pytest.mark.parametrize("workers", [0, 1])
def test_strings_and_spans_stay_lists(workers):
    turns = [framefeed.Supervision(0.5, 1.0, speaker="ann", text="hi")]
    data = {"x": [np.ones((2, 3), np.float32)], "turns": [turns], "name": ["é"]}
    infos = [framefeed.StreamInfo("turns", (), "spans"), framefeed.StreamInfo("name", (), "strings")]
    options = {"sources": framefeed.InMemory(data, infos), "world": 2, "placeholder": True}
    (full,), (empty,) = (DataLoader(Dataset(rank=rank, **options), None, num_workers=workers) for rank in range(2))
    found = full.to("cpu").as_dict()
    assert (found["turns"], found["name"], set(found) - set(data)) == ([turns], ["é"], {"x_lengths", "weights"})
    assert (empty["turns"], empty["name"]) == ([[framefeed.Supervision(0, 0)]], [" "])


def test_an_empty_share_has_empty_tensors():
    source = framefeed.InMemory({"x": np.ones((1, 3), np.float32), "y": sparse.csr_array(np.ones((1, 2)))})
    (batch,) = Dataset(sources=source, rank=1, world=2)
    assert (batch["x"].shape, batch["y"].shape, batch.total_samples, batch.end_of_epoch) == ((0, 3), (0, 2), 1, True)


def test_each_loop_is_the_next_epoch(config, epochs):
    dataset = Dataset(config, batch=LARGE)
    assert (len(dataset), keys(dataset)) == (len(epochs[0]), epochs[0])
    assert keys(DataLoader(dataset, batch_size=None)) == epochs[1]
    dataset.set_epoch(4)
    assert (dataset.epoch, keys(dataset), dataset.epoch) == (4, epochs[4], 5)


def test_a_dataset_made_in_inference_mode_works_outside_it(config, epochs):
    with torch.inference_mode():
        dataset = Dataset(config, batch=LARGE)
    assert keys(dataset) == epochs[0]


def test_a_reader_is_taken_over_where_it_stands(config, epochs):
    reader = framefeed.Reader(config, batch=LARGE)
    reader.next_batch()
    assert keys(Dataset(reader)) == epochs[0][1:]
    assert keys(Dataset(reader.with_options(rank=1, world=2))) == keys(reader.with_options(rank=1, world=2))
    with pytest.raises(framefeed.ConfigError, match="give batch to the Reader"):
        Dataset(reader, batch=LARGE)


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_give_the_same_batches_and_a_new_shuffle_each_epoch(config, epochs, start, persistent):
    dataset = Dataset(config, batch=LARGE)
    loader = loader_of(dataset, start=start, persistent=persistent)
    assert [keys(loader), keys(loader)] == epochs[:2]


@pytest.mark.parametrize("persistent", [False, True])
def test_the_epoch_is_shared_with_workers(config, epochs, persistent):
    dataset = copy.deepcopy(Dataset(config, batch=LARGE))
    loader = loader_of(dataset, workers=3, persistent=persistent)
    assert [next(iter(loader)).keys for _ in range(2)] == [epochs[0][0], epochs[1][0]]
    assert (dataset.epoch, len(loader)) == (2, len(epochs[2]))
    assert [keys(dataset), keys(loader), keys(loader_of(dataset, workers=1))] == epochs[2:5]
    for _ in range(2):
        dataset.set_epoch(1)
        assert keys(loader) == epochs[1]


@pytest.mark.parametrize("persistent", [False, True])
def test_a_batch_has_the_state_that_workers_resume_from(config, epochs, persistent):
    dataset = Dataset(config, batch=LARGE)
    dataset.set_epoch(1)
    _, batch = itertools.islice(loader_of(dataset), 2)
    with pytest.raises(framefeed.StateError, match=r"batch\.state"):
        dataset.state_dict()

    resumed = Dataset(config, batch=LARGE)
    resumed.load_state_dict(batch.state)
    resumed.set_epoch(1)
    loader = loader_of(resumed, persistent=persistent)
    assert [keys(loader), keys(loader)] == [epochs[1][2:], epochs[2]]
    resumed.load_state_dict(batch.state)
    if persistent:
        with pytest.raises(framefeed.StateError, match="make a new DataLoader"):
            keys(loader)
    assert keys(loader_of(resumed)) == epochs[1][2:]


def test_a_worker_can_be_asked_for_its_state_before_it_begins(config):
    dataset = Dataset(config, batch=LARGE)
    *_, last = loader_of(dataset)

    def ask(worker):
        state = torch.utils.data.get_worker_info().dataset.state_dict()
        assert worker > 0 or state == last.state

    assert next(iter(DataLoader(dataset, batch_size=None, num_workers=2, worker_init_fn=ask))).epoch == 1


def test_without_workers_the_state_is_the_last_batchs(config):
    dataset = Dataset(config, batch=LARGE)
    assert all(batch.state == dataset.state_dict() for batch in DataLoader(dataset, batch_size=None))


def test_a_dataset_made_before_the_ranks_met_is_not_sent_to_a_worker(config, monkeypatch):
    dataset = Dataset(config)
    monkeypatch.setattr("framefeed.torch._dataset.has_ranks", lambda: True)
    with pytest.raises(framefeed.ConfigError, match="after init_process_group"):
        iter(loader_of(dataset, start="spawn"))


def test_what_would_repeat_data_is_refused(config, monkeypatch):
    with pytest.raises(framefeed.ConfigError, match="batch_size=None"):
        next(iter(DataLoader(Dataset(config))))
    with pytest.raises(framefeed.ConfigError, match="cross_sweeps needs"):
        next(iter(loader_of(Dataset(config, order={"cross_sweeps": True}))))
    with pytest.raises(framefeed.ConfigError, match="rank and world together"):
        Dataset(config, rank=0)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(framefeed.ConfigError, match="after init_process_group"):
        Dataset(config)
    assert Dataset(config, rank=1, world=2).reader.rank == 1


def test_pytorch_is_imported_only_once_its_module_is_named():
    script = "import sys, framefeed; assert 'torch' not in sys.modules; framefeed.torch.Dataset"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
