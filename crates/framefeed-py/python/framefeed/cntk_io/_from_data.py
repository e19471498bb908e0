from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import ConfigError, StateError
from ._checks import check_request
from ._constants import FULL_DATA_SWEEP, INFINITELY_REPEAT
from ._minibatch import MinibatchData, Value, listed
from ._streams import StreamInformation
from ._user_source import UserMinibatchSource


def _is_data(item: object) -> bool:
    return getattr(item, "format", None) == "csr" or isinstance(item, np.ndarray)


class _Column:
    """One stream: an array or a matrix with a sample a row, or a list with one for each sequence."""

    def __init__(self, name: str, number: int, given: Any) -> None:
        if isinstance(given, tuple) and (len(given) != 2 or _is_data(given[1])):
            raise TypeError(f"stream `{name}`: a tuple is (data, type); give sequences as a list")
        data, kind = given if isinstance(given, tuple) else (given, None)
        if len(getattr(kind, "dynamic_axes", ())) > 1:
            data = list(data)
        self.is_list = isinstance(data, list)
        items = data if self.is_list else [data]
        if not all(map(_is_data, items)):
            raise TypeError(f"stream `{name}`: expected a numpy array or a CSR matrix, or a list of those")
        if not items or any(item.shape[:1] in ((), (0,)) for item in items):
            raise ConfigError(f"stream `{name}` is empty, or has an empty sequence")
        forms = {(hasattr(item, "nnz"), item.dtype, item.shape[1:]) for item in items}
        if len(forms) > 1:
            raise ConfigError(f"stream `{name}`: the sequences differ in storage, type or the shape of a sample")
        is_sparse, dtype, shape = forms.pop()
        self.data = data
        self.info = StreamInformation(name, number, "sparse" if is_sparse else "dense", dtype, shape)
        lengths = [item.shape[0] for item in items] if self.is_list else np.ones(data.shape[0], np.int64)
        self.starts: NDArray[np.int64] = np.concatenate([[0], np.cumsum(lengths)])

    def fit(self, begin: int, room: int) -> int:
        """The end of the sequences from `begin` that fit in `room` samples."""
        return int(self.starts.searchsorted(min(int(self.starts[begin]) + room, int(self.starts[-1])), "right")) - 1

    def take(self, share: slice, sweep_end: bool) -> MinibatchData:
        part = self.data[share]
        if not self.is_list:
            return MinibatchData(Value(part.copy()), part.shape[0], part.shape[0], sweep_end)
        return MinibatchData(listed(part, self.data[0]), len(part), sum(item.shape[0] for item in part), sweep_end)


class MinibatchSourceFromData(UserMinibatchSource):
    """Serves data that is in memory, in order. No minibatch spans two sweeps.

    Each stream is an array or a CSR matrix with one sample a row, or a list with one for each
    sequence. It may come as `(data, type)`, as CNTK wants for sequences; the type is not needed.
    """

    def __init__(self, data_streams: Mapping[str, Any], max_samples: int = INFINITELY_REPEAT) -> None:
        if not data_streams:
            raise ConfigError("MinibatchSourceFromData needs at least one stream")
        self._columns = [_Column(name, number, given) for number, (name, given) in enumerate(data_streams.items())]
        counts = {column.info.name: len(column.starts) - 1 for column in self._columns}
        if len(set(counts.values())) > 1:
            raise TypeError(f"the streams must have equally many sequences, but have {counts}")
        self._count, self._max_samples = max(counts.values()), max_samples
        self._cursor = self._delivered = 0
        super().__init__()

    def stream_infos(self) -> list[StreamInformation]:
        return [column.info for column in self._columns]

    def next_minibatch(
        self, num_samples: int, number_of_workers: int = 1, worker_rank: int = 0, device: object = None
    ) -> dict[StreamInformation, MinibatchData]:
        """The sequences that fit in `num_samples`, and at least one. Workers take them in turn."""
        check_request(num_samples, number_of_workers, worker_rank, device)
        begin, room = self._cursor, min(int(num_samples), self._max_samples - self._delivered)
        if room <= 0 or (self._max_samples == FULL_DATA_SWEEP and self._delivered > 0 and begin == 0):
            return {}
        end = max(begin + 1, min(column.fit(begin, room) for column in self._columns))
        delivered = self._delivered + max(int(column.starts[end] - column.starts[begin]) for column in self._columns)
        sweep_end = end == self._count or delivered >= self._max_samples
        share = slice(begin + worker_rank, end, number_of_workers)
        minibatch = {column.info: column.take(share, sweep_end) for column in self._columns}
        # Last, so that an interrupt loses nothing.
        self._cursor, self._delivered = end % self._count, delivered
        return minibatch

    def get_checkpoint_state(self) -> dict[str, Any]:
        return {"cursor": self._cursor, "total_num_samples": self._delivered}

    def restore_from_checkpoint(self, checkpoint: Mapping[str, Any]) -> None:
        if checkpoint.get("cursor") not in range(self._count) or "total_num_samples" not in checkpoint:
            raise StateError(f"{dict(checkpoint)} is not a checkpoint of these {self._count} sequences")
        self._cursor, self._delivered = checkpoint["cursor"], checkpoint["total_num_samples"]
