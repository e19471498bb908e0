"""Turns rows in Python into files in memory: a manifest, and a file for each cell that holds audio."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import json
import numbers
import os
import posixpath
import uuid
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import ConfigError

# A longer array is a signal, and no field.
MAX_LIST = 4096
MAX_CHANNELS = 16


class GivenFile(NamedTuple):
    """A file in memory as Rust takes it. Nothing can write its `contents`."""

    url: str
    contents: NDArray[np.uint8]
    samples: tuple[bool, int, int] | None = None
    """If it is bare samples: whether they are int16 rather than float32, their rate, and their channels."""
    is_hashed: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        # An array is writable once it is unpickled, and `bytes` are not.
        return GivenFile.of, (self.url, self.contents.tobytes(), self.samples, self.is_hashed)

    @staticmethod
    def of(url: str, contents: Any, samples: tuple[bool, int, int] | None = None, is_hashed: bool = False) -> GivenFile:
        return GivenFile(url, frozen(contents), samples, is_hashed)


def frozen(contents: Any) -> NDArray[np.uint8]:
    """The bytes of an array or a buffer. They are copied if Python could still change them."""
    owner = contents
    while (inner := _viewed_by(owner)) is not None:
        owner = inner
    is_fixed = not isinstance(owner, np.ndarray | bytearray | memoryview)
    view = memoryview(contents)
    return np.frombuffer(view.toreadonly() if is_fixed and view.c_contiguous else view.tobytes(), np.uint8)


def _viewed_by(view: object) -> object:
    """What a view that cannot write looks at."""
    if isinstance(view, np.ndarray):
        return None if view.flags.writeable else view.base
    return view.obj if isinstance(view, memoryview) and view.readonly else None


@dataclasses.dataclass(frozen=True)
class Binary:
    """A binary cell of Arrow's, which is not copied."""

    contents: NDArray[np.uint8]


class TableFiles:
    """The files of one table, whose URLs all have its `name`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.files: list[GivenFile] = []
        self._lines: list[bytes] = []
        self._audio_names: set[str] = set()
        self._encode = json.JSONEncoder(default=_plain, separators=(",", ":")).encode

    def add_file(self, name: str, contents: Any, samples: tuple[bool, int, int] | None = None) -> str:
        """The URL of a new file. A key that is made of it is its `name` less the extension."""
        self.files.append(GivenFile.of(f"memory://{self._name}.{len(self.files)}/{name}", contents, samples))
        return self.files[-1].url

    def add_line(self, line: object) -> None:
        self._lines.append(self._encode(line).encode())

    def add_rows(self, rows: Iterable[object]) -> None:
        for row in rows:
            number = len(self._lines)
            if not isinstance(row, Mapping):
                raise ConfigError(f"row {number} of the table is {type(row).__name__}, expected a dict")
            try:
                self.add_line({name: self._cell(row, name, cell) for name, cell in row.items()})
            except (TypeError, ValueError) as error:
                raise ConfigError(f"row {number} of the table: {error}") from None

    def finish(self, notes: bytes | None = None) -> str:
        """The URL of the manifest. `notes` are what Hugging Face's library says of the columns."""
        if not self._lines:
            raise ConfigError("the table has no rows")
        url, text = f"memory://{self._name}/rows.jsonl", b"\n".join(self._lines)
        # The index cache could not tell whether audio in memory is still what it was.
        self.files.append(GivenFile.of(url, text, is_hashed=not self.files))
        if notes is not None:
            self.files.append(GivenFile.of(f"memory://{self._name}/{_native.TABLE_NOTES}", notes, is_hashed=True))
        self._lines, self._audio_names = [], set()
        return url

    def _cell(self, row: Mapping[Any, Any], name: object, cell: Any) -> object:
        if type(cell) in (str, int, float, type(None)):
            return cell
        if hasattr(cell, "get_all_samples"):
            decoded = cell.get_all_samples()
            cell = decoded.data, decoded.sample_rate
        if isinstance(cell, Mapping) and (cell.keys() & {"array", "bytes"} or cell.keys() == {"path"}):
            return self._audio_struct(row, name, cell)
        if isinstance(cell, bytes | bytearray | memoryview | Binary):
            contents = frozen(cell.contents if isinstance(cell, Binary) else cell)
            return self.add_file(self._audio_name(None), contents) if _native.is_audio(contents) else _text(contents)
        if isinstance(cell, tuple) and len(cell) == 2 and _is_array(cell[0]) and isinstance(cell[1], numbers.Real):
            return self._samples(name, cell[0], cell[1], None)
        if _is_array(cell) and _is_waveform(str(name), cell, _rate_in(row)):
            return self._samples(name, cell, _rate_in(row), None)
        return cell

    def _audio_struct(self, row: Mapping[Any, Any], name: object, cell: Mapping[str, Any]) -> object:
        path, encoded = cell.get("path"), cell.get("bytes")
        if cell.get("array") is not None:
            return self._samples(name, cell["array"], _rate_in(cell) or _rate_in(row), path)
        if encoded is not None:
            return self.add_file(self._audio_name(path), encoded.contents if isinstance(encoded, Binary) else encoded)
        return path

    def _samples(self, name: object, given: Any, rate: Any, path: object) -> str:
        if rate is None:
            raise ValueError(f"nothing tells the rate of the samples in `{name}`; add a column `sampling_rate`")
        if not (isinstance(rate, numbers.Real) and 0 < float(rate) < 2**32 and float(rate).is_integer()):
            raise ValueError(f"the rate of `{name}` is {rate!r}, expected a positive whole number")
        samples = _as_numpy(given)
        if samples.ndim not in (1, 2):
            raise ValueError(f"`{name}` has the shape {samples.shape}, expected samples, or channels of them")
        if samples.dtype.kind != "f" and samples.dtype != np.int16:
            raise ValueError(f"`{name}` holds {samples.dtype}, expected floats from -1 to 1, or int16")
        if samples.ndim == 2 and samples.shape[0] <= samples.shape[1]:
            # The shorter axis is that of the channels, since torchaudio puts it first and soundfile last.
            samples = samples.T
        is_whole, channels = samples.dtype == np.int16, max(samples.shape[1], 1) if samples.ndim == 2 else 1
        plain = np.ascontiguousarray(samples, "<i2" if is_whole else "<f4").reshape(-1)
        return self.add_file(self._audio_name(path), plain, (bool(is_whole), int(float(rate)), channels))

    def _audio_name(self, path: Any) -> str:
        """The path that a cell gives, if no other has given it, or else the number of its row."""
        name = os.fspath(path) if isinstance(path, str | os.PathLike) else ""
        stem, extension = posixpath.splitext(name)
        if not extension or ":" in name or stem in self._audio_names:
            return f"{len(self._lines)}.wav"
        self._audio_names.add(stem)
        return name


def _is_array(cell: object) -> bool:
    if isinstance(cell, list):
        return bool(cell) and (isinstance(cell[0], numbers.Real) or _is_array(cell[0]))
    return hasattr(cell, "__array__") and getattr(cell, "ndim", 0) > 0


def _as_numpy(array: Any) -> NDArray[Any]:
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() else array
    return np.asarray(array)


def _rate_in(cells: Mapping[Any, Any]) -> Any:
    return next((cell for name, cell in cells.items() if str(name).lower() in _native.RATE_NAMES), None)


def _is_waveform(name: str, array: Any, rate: object) -> bool:
    """Whether an array is audio, by the name of its column or else by its shape beside a rate."""
    if name.lower() in _native.WAVEFORM_NAMES:
        return True
    *others, longest = sorted(np.shape(array)) if rate is not None else [0]
    return longest > MAX_LIST and len(others) <= 1 and max(others, default=1) <= MAX_CHANNELS


def _text(contents: NDArray[np.uint8]) -> str | None:
    try:
        return str(contents.data, "utf-8")
    except UnicodeDecodeError:
        return None


def _plain(cell: Any) -> object:
    """A value that JSON lacks, as one that it has."""
    if isinstance(cell, os.PathLike):
        return os.fspath(cell)
    if isinstance(cell, Binary | bytes):
        return _text(frozen(cell.contents if isinstance(cell, Binary) else cell))
    if isinstance(cell, Mapping):
        return dict(cell)
    if isinstance(cell, enum.Enum):
        return cell.value
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if isinstance(cell, decimal.Decimal):
        return float(cell)
    if isinstance(cell, datetime.date | datetime.time | uuid.UUID):
        return str(cell)
    if hasattr(cell, "__array__"):
        array = _as_numpy(cell)
        if array.ndim == 0 and array.dtype.kind == "f":
            return float(str(array))  # A float32 is the number that it prints as, as in a Parquet file.
        return array.tolist() if array.size <= MAX_LIST else None
    raise TypeError(f"a cell is {type(cell).__name__}, expected text, a number, a path, a list or audio")
