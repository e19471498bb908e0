"""What PyTorch means by a device, and needs of memory on one."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._corpus import Corpus
from .._reader import Reader


class ReaderOnCurrentGpu(Reader):
    """A bare `"cuda"` is the current device, as everywhere in PyTorch. Otherwise all ranks would fill the first."""

    @classmethod
    def like(cls, other: Reader, rank: int, world: int, corpus: Corpus | None = None) -> Reader:
        """A reader with the options of `other`, and by default its corpus, at the start of its run."""
        reader = cls.__new__(cls)
        reader._open(corpus or other.corpus, other._changes, rank, world)
        return reader

    def _open(self, corpus: Corpus, changes: list[dict[str, Any]], rank: int, world: int) -> None:
        named = [corpus._handle.device, *(change["device"] for change in changes if "device" in change)][-1]
        if named.strip().lower() == "cuda" and torch.cuda.is_available():
            changes = [*changes, {"device": f"cuda:{torch.cuda.current_device()}"}]
        super()._open(corpus, changes, rank, world)


def moved(tensor: Tensor, device: torch.device, non_blocking: bool) -> Tensor:
    """As `tensor.to`. PyTorch's copy between GPUs can fail on memory from a CUDA pool, so it gets a clone."""
    if tensor.is_cuda and device.type == "cuda":
        target = torch.cuda.current_device() if device.index is None else device.index
        if target != tensor.device.index:
            tensor = tensor.clone()
    return tensor.to(device, non_blocking=non_blocking)
