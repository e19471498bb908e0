"""The dataset under torchdata's StatefulDataLoader."""

import copy

import pytest
from sources import Counting

from framefeed import Reader

stateful = pytest.importorskip("torchdata.stateful_dataloader")
pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:This DataLoader will", "ignore:'set_vital'")]

from framefeed.torch import Dataset

OPTIONS = {"sources": Counting(2, 4), "batch": {"size": 8}}


def keys(batches):
    return [batch.keys for batch in batches]


@pytest.mark.parametrize(
    "loading",
    [
        {},
        {"num_workers": 2},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 1, "snapshot_every_n_steps": 2},
    ],
    ids=str,
)
def test_a_state_from_anywhere_gives_the_rest_of_its_loop_and_then_the_next_epochs(loading):
    def new_loader():
        start = {"multiprocessing_context": "fork"} if loading else {}
        return stateful.StatefulDataLoader(Dataset(**OPTIONS), batch_size=None, **loading, **start)

    reader, loader = Reader(**OPTIONS), new_loader()
    epochs = [keys(reader) for _ in range(4)]
    saved = [(copy.deepcopy(loader.state_dict()), epochs[:2])]
    for epoch in range(2):
        for done, batch in enumerate(loader, 1):
            assert batch.keys == epochs[epoch][done - 1]
            saved.append((copy.deepcopy(loader.state_dict()), [epochs[epoch][done:], epochs[epoch + 1]]))
        saved.append((copy.deepcopy(loader.state_dict()), epochs[epoch + 1 : epoch + 3]))

    # The states from after a loop come first.
    for state, expected in reversed(saved):
        resumed = new_loader()
        resumed.load_state_dict(state)
        assert [keys(resumed), keys(resumed)] == expected
