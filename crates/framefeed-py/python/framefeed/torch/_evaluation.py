"""What a trainer evaluates on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ._batch import Batch
from ._dataset import Dataset


class FirstEpoch:
    """Each loop is the whole first epoch of a dataset.

    Trainers average the losses of batches by their sizes, so here a batch's `weights` make the mean over itself.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self.corpus = dataset, dataset.reader.corpus

    def __len__(self) -> int:
        self.corpus._need_lengths("len()")
        return self._dataset.reader._handle.batches_in_epoch(0)

    def __iter__(self) -> Iterator[Batch]:
        self._dataset.reader.seek_epoch(0)
        return (replace(batch, _is_weighted_alone=True) for batch in self._dataset)
