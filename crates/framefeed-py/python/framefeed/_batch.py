from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _view
from ._errors import ConfigError
from ._stream import StreamInfo

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class StreamBatch:
    """One stream of a `Batch`: its arrays, and where each sequence lies in them.

    A *cell* is room for one sample. Sample `t` of sequence `i` is in cell `offsets[i] + t * stride`.
    All other cells are gaps, and hold zeros, the stream's `pad`, or in Whisper's features those of silence.
    DLPack exports the dense values, or the class ids.
    """

    __slots__ = ("_entries", "_handle", "_total_samples", "info")

    def __init__(
        self,
        handle: _native.StreamBatch,
        info: StreamInfo,
        entries: list[Any] | None = None,
        total_samples: int | None = None,
    ) -> None:
        self._handle, self._entries, self._total_samples = handle, entries, total_samples
        self.info = info

    @property
    def data(self) -> Any:
        """Dense values or int32 class ids as a numpy array; strings or spans as a list; sparse values as `csr()`.

        What numpy cannot hold, such as bf16 or anything on a GPU, comes as an `Array`.
        """
        if self._entries is not None:
            return self._entries
        if self.info.storage == "sparse":
            return self.csr()
        array = self._array()
        return np.asarray(array) if array.fits_numpy else array

    @property
    def arrays(self) -> dict[str, _native.Array]:
        """The buffers themselves: `values` if dense; `ids` and one-hot `values`; or `indptr`, `indices`, `values`."""
        return self._handle.arrays()

    def csr(self) -> csr_array:
        """A sparse stream, or class ids as one-hot rows, with one row for each cell. It needs scipy."""
        from scipy.sparse import csr_array

        if self.info.storage not in ("sparse", "classes") or self.info.dtype not in ("f32", "f64"):
            found = f"stream `{self.info.name}` is {self.info.storage} {self.info.dtype}"
            raise ConfigError(f"{found}, which scipy's CSR cannot hold; its buffers are in `arrays`")
        arrays = {name: np.asarray(array).reshape(-1) for name, array in self.arrays.items()}
        values = arrays["values"]
        if self.info.storage == "sparse":
            indices, indptr = arrays["indices"], arrays["indptr"]
        else:
            indices, indptr, filled = arrays["ids"], np.zeros(len(values) + 1, np.int32), values != 0
            np.cumsum(filled, out=indptr[1:])
            if indptr[-1] < len(values):
                indices, values = indices[filled], values[filled]
        return csr_array((values, indices, indptr), shape=(len(indptr) - 1, self.info.dim))

    def sequences(self) -> list[Any]:
        """Each sequence by itself, without gaps: a view of `data`, or rows of the CSR matrix."""
        if self._entries is not None:
            return list(self._entries)
        cells = self.data
        if self.info.storage != "sparse":
            cells = np.asarray(cells)
            cells = cells.reshape(-1, *cells.shape[len(self.grid) :])
        stride, places = self.stride, zip(self.offsets.tolist(), self.lengths.tolist())
        return [cells[offset : offset + length * stride : stride] for offset, length in places]

    @property
    def layout(self) -> str:
        """`"packed"`, `"padded"` or `"time-major"`."""
        return self._handle.layout

    @property
    def grid(self) -> tuple[int, ...]:
        """The leading axes of `data`: `(samples,)`, `(rows, steps)` or `(steps, rows)`."""
        return tuple(self._handle.grid)

    @property
    def num_samples(self) -> int:
        """The number of samples, gaps aside."""
        return self._handle.num_samples

    @property
    def total_samples(self) -> int | None:
        """Its samples in this step over all ranks, such as its tokens. `None` unless it has `count_total`."""
        return self._total_samples

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The samples of each sequence."""
        return self._handle.lengths()

    @property
    def offsets(self) -> NDArray[np.int64]:
        """The cell of each sequence's first sample."""
        return self._handle.offsets()

    @property
    def stride(self) -> int:
        """The cells from one sample of a sequence to the next."""
        return self._handle.stride

    @property
    def mask(self) -> NDArray[np.bool_]:
        """True in the cells that hold a sample; of the shape `grid`."""
        return self._handle.mask()

    @property
    def resets(self) -> NDArray[np.bool_]:
        """True in the cells where a sequence starts, and so where recurrent state must be reset."""
        return self._handle.resets()

    @property
    def placements(self) -> NDArray[np.int64]:
        """A row for each sequence: its row (or slot), its first step, and its samples before, in and after this batch.

        The last is -1 if it is not known.
        """
        return self._handle.placements().reshape(-1, 5)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array().__dlpack_device__()

    def _array(self) -> _native.Array:
        if self.info.is_list:
            raise BufferError(f"stream `{self.info.name}` is {self.info.storage}, which no array holds")
        if self.info.storage == "sparse":
            raise BufferError(f"stream `{self.info.name}` is sparse; export each of its `arrays`")
        return self.arrays["values" if self.info.storage == "dense" else "ids"]

    def __repr__(self) -> str:
        return f"<framefeed.StreamBatch of {self.num_samples} samples, {self.layout} {self.grid}, {self.info}>"


class Batch:
    """One step's data for one rank. `batch[name]` is `batch.streams[name].data`.

    Its arrays are writable views. A buffer is used again only when nothing refers to it any more.
    """

    __slots__ = ("_handle", "_link", "streams")

    def __init__(self, handle: _native.Batch, infos: Mapping[str, StreamInfo], link: _view.CorpusLink) -> None:
        self._handle, self._link = handle, link
        self.streams = {
            name: StreamBatch(
                stream, info, handle.entries(name) if info.is_list else None, handle.total_samples_of(name)
            )
            for stream, (name, info) in zip(handle.streams(), infos.items())
        }

    def __getitem__(self, name: str) -> Any:
        if name not in self.streams:
            raise KeyError(f"there is no stream {name!r}; the streams are {list(self.streams)}")
        return self.streams[name].data

    def __iter__(self) -> Iterator[str]:
        return iter(self.streams)

    @property
    def keys(self) -> list[str]:
        """The key of each sequence; a frame or a piece has its utterance's. Bytes that are not UTF-8 are escaped.

        `key.encode("utf-8", "surrogateescape")` gives them back.
        """
        return self._handle.keys()

    @property
    def corpora(self) -> list[str]:
        """The name of each sequence's corpus. It is empty if the config has no `corpora`."""
        return self._handle.corpora()

    @property
    def starts(self) -> NDArray[np.float64]:
        """The second of its recording at which each sequence starts. It is empty in frames and bptt mode."""
        return self._handle.starts()

    @property
    def origins(self) -> NDArray[np.int64]:
        """A row for each sequence: its chunk, its place in the chunk, and the number of its first sample."""
        return self._handle.origins().reshape(-1, 3)

    @property
    def num_sequences(self) -> int:
        """Of frames in frame mode, of pieces in bptt mode. It is 0 for a rank's empty share of a step."""
        return self._handle.num_sequences

    @property
    def num_samples(self) -> int:
        """The samples that count towards the batch size, padding aside."""
        return self._handle.num_samples

    @property
    def seconds(self) -> float | None:
        """The seconds of speech in this batch, padding aside. `None` if no stream has a rate."""
        return self._handle.seconds

    @property
    def total_samples(self) -> int | None:
        """The step's samples over all ranks, for weighting a loss. `None` when ranks read their own chunks."""
        return self._handle.total_samples

    @property
    def total_sequences(self) -> int | None:
        """The step's sequences over all ranks, for a loss that is a mean over utterances. `None` also in bptt mode."""
        return self._handle.total_sequences

    @property
    def sweep(self) -> int:
        """The sweep in which the step starts, from 0."""
        return self._handle.sweep

    @property
    def epoch(self) -> int:
        """The epoch in which the step starts. Unless `order` gives epochs a length, it is the sweep."""
        return self._handle.epoch

    @property
    def end_of_sweep(self) -> bool:
        """Whether the step delivers the last of a sweep."""
        return self._handle.end_of_sweep

    @property
    def end_of_epoch(self) -> bool:
        """Whether the step delivers the last of an epoch."""
        return self._handle.end_of_epoch

    @property
    def _renditions(self) -> str:
        return self._handle.renditions()

    def _html(self, title: str | None) -> str | None:
        def data(stream: StreamBatch) -> Any:
            return _view.on_host(stream._array()) if stream.info.storage in ("dense", "classes") else stream._entries

        return _view.html(self, [(own.info, own, data(own)) for own in self.streams.values()], np.asarray, title)

    def _repr_html_(self) -> str | None:
        """For a notebook: a player, the spectrogram, the turns and the text of its first examples."""
        return self._html("Batch")

    def __repr__(self) -> str:
        return f"<framefeed.Batch of {self.num_samples} samples in {self.num_sequences} sequences: {list(self)}>"
