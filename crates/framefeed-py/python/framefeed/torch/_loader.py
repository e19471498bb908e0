"""Batches as plain dicts, for frameworks that move, cast and inspect what they are given."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._corpus import Corpus
from .._reader import Reader
from ._batch import Batch
from ._dataset import Dataset


class Loader:
    """This rank's minibatches as dicts of tensors, with a placeholder for an empty share. Each loop is the next epoch.

    It is no `DataLoader`, so accelerate's `prepare` does not divide it among the ranks a second time. Give it
    `device=accelerator.device`, and `register_for_checkpointing` saves its place.

    Args:
        config, options: The arguments of `Dataset`.
        convert: Makes the dict from a `Batch`. Default: `Batch.as_dict`.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Corpus | Reader | None = None,
        *,
        convert: Callable[[Batch], dict[str, Any]] = Batch.as_dict,
        **options: Any,
    ) -> None:
        options.setdefault("placeholder", True)
        self.dataset = Dataset(config, **options)
        self.convert = convert

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """The next epoch, or the rest of one after `load_state_dict`."""
        return map(self.convert, self.dataset)

    def __len__(self) -> int:
        """The batches in the whole of the current `epoch`."""
        return len(self.dataset)

    def __bool__(self) -> bool:
        return True

    @property
    def epoch(self) -> int:
        """The epoch of the next batch."""
        return self.dataset.epoch

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop that of `epoch`. A state just loaded from within that epoch keeps its place."""
        self.dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch."""
        return self.dataset.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continues from a saved state, which any number of ranks may have saved."""
        self.dataset.load_state_dict(state)
