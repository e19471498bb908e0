"""A loop that goes on after the reader has raised loses no batch and repeats none."""

import pytest
from sources import Counting

from framefeed import Reader, StoreError

pytestmark = pytest.mark.filterwarnings("ignore:Length of IterableDataset", "ignore:This DataLoader will create")
OPTIONS = {"batch": {"size": 10}, "order": {"window": 1}}


class Flaky(Counting):
    """One chunk fails for as long as a file exists, which a DataLoader's workers can see too."""

    def __init__(self, outage, error=StoreError):
        super().__init__(lengths=True)
        self.outage, self.error = outage, error

    def get_chunk(self, chunk_id):
        if chunk_id == 3 and self.outage.exists():
            raise self.error("the store is down")
        return super().get_chunk(chunk_id)


def reader(source):
    data = Reader(sources=source, **OPTIONS)
    return data, data


def dataset(source):
    data = pytest.importorskip("framefeed.torch").Dataset(sources=source, **OPTIONS)
    return data, data


def loader(source):
    data = pytest.importorskip("framefeed.torch").Loader(sources=source, convert=lambda batch: batch, **OPTIONS)
    return data, data


def workers(source, **options):
    data, _ = dataset(source)
    loading = {"batch_size": None, "num_workers": 2, "multiprocessing_context": "fork"}
    return data, pytest.importorskip("torch").utils.data.DataLoader(data, **loading, **options)


def persistent_workers(source):
    return workers(source, persistent_workers=True)


def with_torch(*fronts):
    return [pytest.param(front, marks=pytest.mark.torch) for front in fronts]


def keys(batches):
    return [batch.keys for batch in batches]


@pytest.fixture
def outage(tmp_path):
    (tmp_path / "down").touch()
    return tmp_path / "down"


@pytest.fixture(scope="module")
def epochs():
    whole = Reader(sources=Counting(lengths=True), **OPTIONS)
    return [keys(whole) for _ in range(2)]


@pytest.mark.parametrize("front", [reader, *with_torch(dataset, loader, workers, persistent_workers)])
@pytest.mark.parametrize(("error", "sets_epoch"), [(StoreError, False), (StoreError, True), (TimeoutError, False)])
def test_the_next_loop_delivers_the_rest(front, error, sets_epoch, outage, epochs):
    (data, batches), found = front(Flaky(outage, error)), []
    for _ in range(2):
        with pytest.raises(error, match="the store is down"):
            found.extend(batches)
        assert data.epoch == 0 and 0 < len(found) < len(epochs[0])
        if sets_epoch:
            data.set_epoch(0)
    outage.unlink()
    assert [keys([*found, *batches]), keys(batches)] == epochs


@pytest.mark.parametrize("front", [reader, *with_torch(dataset, loader)])
def test_the_same_iterator_goes_on(front, outage, epochs):
    (data, _), found = front(Flaky(outage)), []
    batches = iter(data)
    with pytest.raises(StoreError):
        found.extend(batches)
    outage.unlink()
    assert [keys([*found, *batches]), keys(data)] == epochs


@pytest.mark.parametrize("front", [reader, *with_torch(dataset, workers)])
def test_the_rest_can_be_given_up(front, outage, epochs):
    data, batches = front(Flaky(outage))
    with pytest.raises(StoreError):
        list(batches)
    outage.unlink()
    data.set_epoch(1)
    assert keys(batches) == epochs[1]
