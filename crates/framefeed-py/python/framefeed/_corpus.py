from __future__ import annotations

import copy
import functools
import numbers
import operator
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _hooks, _native, _sources, _tables, _view
from ._batch import Batch
from ._deserializer import Deserializer
from ._errors import ConfigError, DataError, Error, NoLengthsError
from ._example import Example
from ._hooks import Prepare, Step, Transform
from ._sources import GivenSource
from ._statistics import Statistics
from ._stream import StreamInfo
from ._tables import GivenTable, Table


class Report(NamedTuple):
    """What opening a corpus found, which is the same on every rank, and the audio that has since failed to decode."""

    skipped: list[Error]
    """For each sequence that cannot be used, its key, its file and the cause."""
    warnings: list[Error]
    """What cost no sequence but may be a mistake, such as a repeated key."""
    filtered: int
    """The sequences that were left out on purpose."""
    filtered_by: dict[str, int]
    """How many of those each filter left out, by its key in the config, such as `select.where`."""


class Corpus:
    """Streams joined by key. It takes the arguments of `Reader` but for the rank, and readers can share it.

    It is also a sequence of its usable examples, which `corpus[key]` finds by key. That moves no reader.

    It is pickled as its arguments and what its config file said, and opened again where it is unpickled.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Table | None = None,
        *,
        prepare: Prepare | None = None,
        sources: Deserializer | Sequence[Deserializer] = (),
        waveform_steps: Mapping[str, Step | Sequence[Step]] | None = None,
        steps: Mapping[str, Step | Sequence[Step]] | None = None,
        transforms: Mapping[str, Transform | Sequence[Transform]] | None = None,
        base: str | os.PathLike[str] | None = None,
        overrides: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        self._tables, self._folder = _tables.take_from_settings(settings), Path.cwd()
        if _tables.is_table(config) or (isinstance(config, list) and not config):
            self._tables["table"] = GivenTable(config, "table")
            config = self._tables["table"].url
        if config is not None and not isinstance(config, str | os.PathLike):
            hint = "give a deserializer as `sources=`, and a dict as keywords"
            raise ConfigError(f"the config must be a file's path or a table, not {type(config).__name__} ({hint})")
        self._config = None if config is None else Path(config).absolute()
        self._config_text: str | None = None
        self._base = Path(base).absolute() if base else None
        self._corpora = _sources.take_from_corpora(settings)
        self._settings = copy.deepcopy(settings)
        if "device" in settings:
            self._settings["device"] = device_name(settings["device"])
        self._overrides = [overrides] if isinstance(overrides, str) else list(overrides)
        if prepare is not None and not callable(prepare):
            raise ConfigError(f"`prepare` must be a function, not {type(prepare).__name__}")
        self._prepare = prepare
        self._sources = _sources.joined(sources)
        self._hooks = _hooks.listed(waveform_steps=waveform_steps, steps=steps, transforms=transforms)
        self._name = uuid.uuid4().hex
        self._open()

    def _open(self) -> None:
        # Rust refers to these weakly, so that the collector sees the whole of any cycle through them.
        loaders = [GivenSource.of(source, name) for name, source in self._corpora.items()]
        loaders += map(GivenSource.of, self._sources)
        appliers = [(kind, name, functools.partial(_hooks.apply, kind, hook)) for kind, name, hook in self._hooks]
        in_memory = [file for table in self._tables.values() for file in table.files]
        file = (self._config, self._config_text, in_memory, self._folder)
        functions = (appliers, self._prepare)
        self._opened = _native.Corpus(file, self._base, self._settings, self._overrides, loaders, functions)
        # A worker may open it days later, when the file has been edited for another run.
        self._config_text, self._base = self._opened.file_text, self._opened.base
        self._link = _view.CorpusLink(self._name, self._opened)
        self._callbacks = (loaders, appliers)

    @property
    def _handle(self) -> _native.Corpus:
        if self._opened.is_inherited:
            self._open()
        return self._opened

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_opened", "_callbacks", "_link")}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        vars(self).update(arguments)
        self._open()

    def _reopened(self, **settings: Any) -> Corpus:
        """Another corpus, from the same arguments but for these."""
        corpus = Corpus.__new__(Corpus)
        tables = self._tables | _tables.take_from_settings(settings)
        changes = {"_tables": tables, "_settings": self._settings | copy.deepcopy(settings)}
        corpus.__setstate__(self.__getstate__() | changes | {"_name": uuid.uuid4().hex})
        return corpus

    @property
    def streams(self) -> dict[str, StreamInfo]:
        """The streams, as minibatches have them."""
        return {info.name: info for info in self._handle.streams()}

    @property
    def report(self) -> Report:
        """What was skipped, and why."""
        skipped, warnings, filtered_by = self._handle.report()
        return Report(skipped, warnings, sum(filtered_by.values()), filtered_by)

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
    def evaluates(self) -> bool:
        """Whether it was opened with `evaluate`."""
        return self._handle.evaluates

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

    def __len__(self) -> int:
        self._need_lengths("len()")
        return self._handle.num_sequences()

    def __bool__(self) -> bool:
        return True

    def __contains__(self, key: object) -> bool:
        """Whether an example has this key."""
        self._need_lengths("looking for a key")
        key = key.key if isinstance(key, Example) else key
        return isinstance(key, str | bytes) and self._handle.contains(_key_bytes(key))

    def __getitem__(self, key: str | bytes | SupportsIndex) -> Example:
        """The example with this key, or with this number among `keys`. It is unaugmented and uncropped."""
        count = len(self)
        if isinstance(key, str | bytes):
            if key not in self:
                raise self._missing(key)
            return self._example(self._handle.examples(), _key_bytes(key))
        if not isinstance(key, SupportsIndex):
            raise TypeError(f"an example is found by a key or an integer, not by {type(key).__name__}")
        number = operator.index(key)
        if not -count <= number < count:
            raise IndexError(f"there is no example {number}; the corpus has {count}")
        return self._example(self._handle.examples(), number % count)

    def _missing(self, key: str | bytes) -> KeyError:
        missing = KeyError(key)
        try:
            self._handle.number(_key_bytes(key))
        except DataError as cause:
            # Python 3.10 has no `add_note`.
            vars(missing)["__notes__"] = [str(cause)]
        return missing

    def __iter__(self) -> Iterator[Example]:
        count, examples = len(self), self._handle.examples()
        return map(functools.partial(self._example, examples), range(count))

    def _example(self, examples: _native.Examples, wanted: int | bytes) -> Example:
        batch, fields, supervisions = examples.get(wanted)
        return Example(Batch(batch, self.streams, self._link), fields, supervisions, self)

    def table(self) -> _native.CorpusTable:
        """A row for each example, with its `key`, its `duration` and its fields. It reads no audio."""
        self._need_lengths("a table")
        return self._handle.table()

    def statistics(self) -> Statistics:
        """Reads the corpus once, in parallel, for each stream's mean and variance or its label priors."""
        return Statistics(self._handle.statistics())

    def _need_lengths(self, purpose: str) -> None:
        if not self.has_lengths:
            raise NoLengthsError(f"{purpose} needs a deserializer with chunk_lengths()")

    def __repr__(self) -> str:
        return f"<framefeed.Corpus of {list(self.streams)} in {self.num_chunks} chunks>"


def _key_bytes(key: str | bytes) -> bytes:
    """The reverse of how `keys` escapes what is not UTF-8."""
    try:
        return key if isinstance(key, bytes) else key.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        return error.object.encode("utf-8", "surrogatepass")


def device_name(device: object) -> str | None:
    """A `torch.device` prints as its name, and a number is a GPU's, as in PyTorch."""
    if isinstance(device, numbers.Integral) and not isinstance(device, bool):
        return f"cuda:{device}"
    if getattr(device, "type", None) == "cpu":
        return "cpu"  # With several processes, accelerate's is `cpu:0`.
    return None if device is None else str(device)
