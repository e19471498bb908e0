from __future__ import annotations

import copy
import functools
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native, _transform
from ._deserializer import Deserializer
from ._errors import ConfigError, Error, NoLengthsError
from ._statistics import Statistics
from ._stream import StreamInfo
from ._transform import Transform


class Report(NamedTuple):
    """What opening a corpus found, which is the same on every rank, and the audio that has since failed to decode."""

    skipped: list[Error]
    """For each sequence that cannot be used, its key, its file and the cause."""
    warnings: list[Error]
    """What cost no sequence but may be a mistake, such as a repeated key."""
    filtered: int
    """The sequences that a length filter left out, or that `select` left out of streams with their own files."""


class Corpus:
    """Streams joined by key. It takes the arguments of `Reader` but for the rank, and readers can share it.

    It is pickled as its arguments and what its config file said, and opened again where it is unpickled.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | None = None,
        *,
        sources: Deserializer | Sequence[Deserializer] = (),
        transforms: Mapping[str, Transform | Sequence[Transform]] | None = None,
        base: str | os.PathLike[str] | None = None,
        overrides: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        if config is not None and not isinstance(config, str | os.PathLike):
            hint = "give a deserializer as `sources=`, and a dict as keywords"
            raise ConfigError(f"the config must be a file's path, not {type(config).__name__} ({hint})")
        self._config = None if config is None else Path(config).absolute()
        self._config_text: str | None = None
        self._base = Path(base).absolute() if base else None
        self._settings = copy.deepcopy(settings)
        if "device" in settings:
            self._settings["device"] = device_name(settings["device"])
        self._overrides = [overrides] if isinstance(overrides, str) else list(overrides)
        self._sources = _checked_sources(sources)
        self._transforms = _transform.listed({} if transforms is None else transforms)
        self._open()

    def _open(self) -> None:
        # Rust refers to these weakly, so that the collector sees the whole of any cycle through them.
        loaders = [(source, functools.partial(source.get_chunk)) for source in self._sources]
        appliers = [(name, functools.partial(_transform.apply, transform)) for name, transform in self._transforms]
        file = (self._config, self._config_text)
        self._opened = _native.Corpus(file, self._base, self._settings, self._overrides, loaders, appliers)
        # A worker may open it days later, when the file has been edited for another run.
        self._config_text, self._base = self._opened.file_text, self._opened.base
        self._callbacks = (loaders, appliers)

    @property
    def _handle(self) -> _native.Corpus:
        if self._opened.is_inherited:
            self._open()
        return self._opened

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_opened", "_callbacks")}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        vars(self).update(arguments)
        self._open()

    @property
    def streams(self) -> dict[str, StreamInfo]:
        """The streams, as minibatches have them."""
        return {info.name: info for info in self._handle.streams()}

    @property
    def report(self) -> Report:
        """What was skipped, and why."""
        return Report(*self._handle.report())

    @property
    def fingerprint(self) -> str:
        """What tells this corpus from another: the counts, and a hash of the keys, their order and their lengths."""
        return self._handle.fingerprint()

    @property
    def num_chunks(self) -> int:
        """The number of chunks."""
        return self._handle.num_chunks

    @property
    def has_lengths(self) -> bool:
        """False for a deserializer without `chunk_lengths`."""
        return self._handle.has_lengths

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The length of each usable sequence, in the corpus's own order."""
        self._need_lengths("listing the lengths")
        return self._handle.lengths()

    @property
    def keys(self) -> list[str]:
        """The key of each usable sequence, in the same order."""
        self._need_lengths("listing the keys")
        return self._handle.keys()

    def statistics(self) -> Statistics:
        """Reads the corpus once, in parallel, for each stream's mean and variance or its label priors."""
        return Statistics(self._handle.statistics())

    def _need_lengths(self, purpose: str) -> None:
        if not self.has_lengths:
            raise NoLengthsError(f"{purpose} needs a deserializer with chunk_lengths()")

    def __repr__(self) -> str:
        return f"<framefeed.Corpus of {list(self.streams)} in {self.num_chunks} chunks>"


def device_name(device: object) -> str | None:
    """A `torch.device` prints as its name, and a number is a GPU's, as in PyTorch."""
    if isinstance(device, numbers.Integral) and not isinstance(device, bool):
        return f"cuda:{device}"
    return None if device is None else str(device)


def _checked_sources(given: Deserializer | Sequence[Deserializer]) -> list[Deserializer]:
    sources: list[Any] = list(given) if isinstance(given, Sequence) else [given]
    for source in sources:
        if isinstance(source, type):
            raise ConfigError(f"a source must be an instance, not the class {source.__name__}")
        if not isinstance(source, Deserializer):
            hint = " (`framefeed.InMemory` serves a dict of arrays)" if isinstance(source, Mapping) else ""
            raise ConfigError(f"a source must be a framefeed.Deserializer, not {type(source).__name__}{hint}")
        # The default keys name places in chunks, and two sources need not end their chunks alike.
        if len(sources) > 1 and source.num_chunks() and source.chunk_keys(0) is None:
            raise ConfigError(
                f"sources are joined by key, but {type(source).__name__} has none: "
                "give it chunk_keys() (`keys=` for InMemory), or serve all the streams from one source"
            )
    return sources
