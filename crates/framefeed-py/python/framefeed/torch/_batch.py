"""Batches as PyTorch tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from .. import _batch, _view
from .._errors import ConfigError
from .._stream import StreamInfo
from ._device import moved


def _snapshot(source: object, *names: str) -> SimpleNamespace:
    """What is otherwise worked out when it is asked for, in a form that can leave the process."""
    return SimpleNamespace(**{name: getattr(source, name) for name in names})


@dataclass(frozen=True, eq=False)
class StreamBatch:
    """One stream of a `Batch`. Its properties are those of `framefeed.StreamBatch`."""

    info: StreamInfo
    data: Any
    """A tensor of dense values or of int64 class ids; a sparse CSR tensor with a row for each cell; or a list."""
    one_hot_values: Tensor | None
    """For class ids: 1, or 2 at a phone boundary, and 0 in gaps."""
    _source: _batch.StreamBatch | SimpleNamespace = field(repr=False)

    @staticmethod
    def _of(stream: _batch.StreamBatch) -> StreamBatch:
        if stream.info.is_list:
            return StreamBatch(stream.info, stream.data, None, stream)
        tensors = {name: from_dlpack(array) for name, array in stream.arrays.items()}
        data, one_hot_values = tensors["values"], None
        if stream.info.storage == "classes":
            data, one_hot_values = tensors["ids"].long(), data
        elif stream.info.storage == "sparse":
            size = (len(tensors["indptr"]) - 1, stream.info.dim)
            data = torch.sparse_csr_tensor(tensors["indptr"], tensors["indices"], data, size, check_invariants=False)
        return StreamBatch(stream.info, data, one_hot_values, stream)

    @property
    def lengths(self) -> Tensor:
        """The samples of each sequence. It stays on the CPU, where `pack_padded_sequence` wants it."""
        return torch.from_numpy(self._source.lengths)

    @property
    def total_samples(self) -> int | None:
        """Its samples in this step over all ranks, such as its tokens. `None` unless it has `count_total`."""
        return self._source.total_samples

    @property
    def offsets(self) -> Tensor:
        """The cell of each sequence's first sample, on the CPU."""
        return torch.from_numpy(self._source.offsets)

    @property
    def placements(self) -> Tensor:
        """For each sequence, on the CPU: its row, its first step, and its samples before, in and after this batch."""
        return torch.from_numpy(self._source.placements)

    @property
    def mask(self) -> Tensor:
        """True in the cells that hold a sample, on the device of `data`."""
        return torch.from_numpy(self._source.mask).to(getattr(self.data, "device", "cpu"), non_blocking=True)

    @property
    def resets(self) -> Tensor:
        """True in the cells where a sequence starts, on the device of `data`."""
        return torch.from_numpy(self._source.resets).to(getattr(self.data, "device", "cpu"), non_blocking=True)

    def _map(self, change: Callable[[Tensor], Tensor]) -> StreamBatch:
        if self.info.is_list:
            return self
        one_hot_values = None if self.one_hot_values is None else change(self.one_hot_values)
        return replace(self, data=change(self.data), one_hot_values=one_hot_values)

    def __getstate__(self) -> dict[str, Any]:
        names = ("lengths", "offsets", "stride", "placements", "mask", "resets", "total_samples")
        return vars(self) | {"_source": _snapshot(self._source, *names)}


@dataclass(frozen=True, eq=False)
class Batch:
    """One step's tensors for one rank. `batch[name]` is `batch.streams[name].data`.

    The other attributes are those of `framefeed.Batch`.
    """

    streams: dict[str, StreamBatch]
    state: dict[str, Any] = field(repr=False)
    """The place after this batch, for `Dataset.load_state_dict`. It is right whatever has been prefetched."""
    num_sequences: int
    num_samples: int
    total_samples: int | None
    sweep: int
    epoch: int
    end_of_sweep: bool
    end_of_epoch: bool
    _source: _batch.Batch | SimpleNamespace = field(repr=False)
    _world: int = field(default=1, repr=False)
    _is_weighted_alone: bool = field(default=False, repr=False)

    @staticmethod
    def _of(batch: _batch.Batch, state: dict[str, Any], world: int) -> Batch:
        streams = {name: StreamBatch._of(stream) for name, stream in batch.streams.items()}
        counts = (batch.num_sequences, batch.num_samples, batch.total_samples)
        place = (batch.sweep, batch.epoch, batch.end_of_sweep, batch.end_of_epoch)
        members = (streams, state, *counts, *place, batch, world)
        return Batch(*members)

    def __getitem__(self, name: str) -> Any:
        if name not in self.streams:
            raise KeyError(f"there is no stream {name!r}; the streams are {list(self.streams)}")
        return self.streams[name].data

    def __iter__(self) -> Iterator[str]:
        return iter(self.streams)

    @property
    def seconds(self) -> float | None:
        """The seconds of speech in this batch, padding aside. `None` if no stream has a rate."""
        return self._source.seconds

    @property
    def total_sequences(self) -> int | None:
        """The step's sequences over all ranks, for a loss that is a mean over utterances."""
        return self._source.total_sequences

    @property
    def keys(self) -> list[str]:
        """The key of each sequence; a frame or a piece has its utterance's."""
        return self._source.keys

    @property
    def corpora(self) -> list[str]:
        """The name of each sequence's corpus. It is empty if the config has no `corpora`."""
        return self._source.corpora

    @functools.cached_property
    def weights(self) -> Tensor:
        """A factor for each sequence's loss. Averaged over ranks, the weighted sum is the mean over all sequences.

        A placeholder's is 0. Where `total_sequences` is not known, the sum is the mean over this rank's.
        """
        devices = (stream.data.device for stream in self.streams.values() if not stream.info.is_list)
        count = len(next(iter(self.streams.values())).lengths)
        return torch.full([count], self._weight, device=next(devices, "cpu"))

    @property
    def _weight(self) -> float:
        if not self.num_sequences:
            return 0.0
        if self.total_sequences is None or self._is_weighted_alone:
            return 1 / self.num_sequences
        return self._world / self.total_sequences

    def as_dict(self) -> dict[str, Any]:
        """Each stream's data under its name, its lengths under `NAME_lengths`, and the `weights`."""
        streams = self.streams.items()
        others = {f"{name}_lengths": stream.lengths for name, stream in streams if not stream.info.is_list}
        others["weights"] = self.weights
        if taken := sorted(others.keys() & self.streams.keys()):
            raise ConfigError(f"in a dict, `{taken[0]}` has another meaning; give that stream another name")
        return {name: stream.data for name, stream in streams} | others

    @property
    def origins(self) -> Tensor:
        """For each sequence, on the CPU: its chunk, its place in the chunk, and the number of its first sample."""
        return torch.from_numpy(self._source.origins)

    @property
    def starts(self) -> Tensor:
        """The second of its recording at which each sequence starts, as float64 on the CPU."""
        return torch.from_numpy(self._source.starts)

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Batch:
        """The same batch with its data on `device`."""
        return self._map(lambda tensor: moved(tensor, torch.device(device), non_blocking))

    def pin_memory(self) -> Batch:
        """The same batch with its data in pinned memory. `DataLoader(pin_memory=True)` calls it."""
        return self._map(lambda tensor: tensor.pin_memory() if tensor.is_cpu else tensor)

    def _map(self, change: Callable[[Tensor], Tensor]) -> Batch:
        return replace(self, streams={name: stream._map(change) for name, stream in self.streams.items()})

    def _repr_html_(self) -> str | None:
        """For a notebook: a player, the spectrogram, the turns and the text of its first examples."""

        def to_numpy(values: Tensor) -> Any:
            return (values.detach().float() if values.is_floating_point() else values).cpu().numpy()

        streams = [(own.info, own._source, own.data) for own in self.streams.values()]
        return _view.html(self._source, streams, to_numpy, "Batch")

    def __getstate__(self) -> dict[str, Any]:
        names = (
            "keys",
            "corpora",
            "origins",
            "starts",
            "seconds",
            "num_samples",
            "total_sequences",
            "_link",
            "_renditions",
        )
        return vars(self) | {"_source": _snapshot(self._source, *names)}
