"""One made-up sequence for a rank whose share of a step is empty, since most layers refuse an empty batch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch

from .. import _batch
from .._supervision import Supervision
from ._batch import Batch, StreamBatch


def with_placeholder(batch: Batch, source: _batch.Batch, lengths: Sequence[int]) -> Batch:
    """`lengths` has one entry for each stream. The batch's counts and keys still say that it is empty."""
    named = zip(batch.streams.items(), lengths)
    return replace(batch, streams={name: _stream(own, source.streams[name], length) for (name, own), length in named})


def _stream(empty: StreamBatch, source: _batch.StreamBatch, length: int) -> StreamBatch:
    grid = {"packed": (length,), "padded": (1, length), "time-major": (length, 1)}[source.layout]
    layout = SimpleNamespace(
        lengths=np.array([length], np.int64),
        offsets=np.zeros(1, np.int64),
        stride=1,
        placements=np.array([[0, 0, 0, length, 0]], np.int64),
        mask=np.ones(grid, np.bool_),
        resets=np.arange(length).reshape(grid) == 0,
        total_samples=source.total_samples,
    )
    info, data = empty.info, empty.data
    if info.is_list:
        return StreamBatch(info, [" " * length if info.is_strings else [Supervision(0, 0)] * length], None, layout)
    if empty.one_hot_values is not None:
        # Class 0 is often CTC's blank, which no target may hold.
        return StreamBatch(info, data.new_full(grid, min(1, info.dim - 1)), empty.one_hot_values.new_ones(grid), layout)
    if info.storage == "sparse":
        parts = (data.crow_indices().new_zeros(length + 1), data.col_indices(), data.values())
        return StreamBatch(
            info, torch.sparse_csr_tensor(*parts, (length, info.dim), check_invariants=False), None, layout
        )
    return StreamBatch(info, data.new_zeros((*grid, *info.shape)), None, layout)
