"""Hands a batch's first examples to Rust, which makes the HTML that a notebook shows."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._stream import StreamInfo


class CorpusLink:
    """The corpus that delivered a batch. Pickled, it is only a name, which finds a copy of that corpus if one is open."""

    def __init__(self, name: str, handle: _native.Corpus | None = None) -> None:
        self._name, self._handle = name, handle
        if handle is not None:
            _OPEN.add(self)

    def find(self) -> _native.Corpus | None:
        handles = (link._handle for link in [self, *_OPEN] if link._name == self._name)
        return next((handle for handle in handles if handle is not None and not handle.is_inherited), None)

    def __reduce__(self) -> tuple[Any, ...]:
        return CorpusLink, (self._name,)


_OPEN: weakref.WeakSet[CorpusLink] = weakref.WeakSet()

ShownStream = tuple[StreamInfo, Any, Any]
"""A stream's info, what has its `offsets`, `lengths` and `stride`, and its data."""


def html(
    batch: Any, streams: Iterable[ShownStream], to_numpy: Callable[[Any], NDArray[Any]], title: str | None
) -> str | None:
    """`batch` is a `Batch`, or what is pickled of one. `None` if its corpus is not open in this process."""
    corpus: _native.Corpus | None = batch._link.find()
    if corpus is None:
        return None
    keys, streams = batch.keys, list(streams)
    has_frames = not len(batch.starts) and 0 < len(keys) == batch.num_samples

    def samples(stream: ShownStream, number: int) -> Any:
        info, layout, data = stream
        if info.is_list or info.storage == "sparse":
            return data[number] if info.is_list else None
        first, step = layout.offsets[number], layout.stride
        cells = layout.offsets if has_frames else slice(first, first + layout.lengths[number] * step, step)
        if info.storage == "classes":
            return np.ascontiguousarray(to_numpy(data.reshape(-1)[cells]), np.int32)
        return np.ascontiguousarray(to_numpy(data.reshape(-1, info.dim)[cells]), np.float32).reshape(-1)

    shown = range(1 if has_frames else min(len(keys), _native.SHOWN_EXAMPLES))
    rows = [[samples(stream, number) for stream in streams] for number in shown]
    names = [key.encode("utf-8", "surrogateescape") for key in keys]
    outline = (names, batch.corpora, batch.starts.tolist(), batch.seconds, has_frames)
    return _native.html(corpus, title, outline, batch._renditions, rows)


def on_host(array: _native.Array) -> NDArray[Any]:
    """The values of an array that may be on a GPU, or of a type that numpy lacks."""
    values = np.asarray(array if array.fits_numpy else array._copy_for_numpy())
    return (values.view(np.uint16).astype(np.uint32) << 16).view(np.float32) if array.dtype == "bf16" else values
