"""Between the arrays and tensors of audio that users hold, and the flat floats that Rust takes."""

from __future__ import annotations

import numbers
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import ConfigError

_FLOAT32 = np.dtype(np.float32)
_MAX_RATE = 1_536_000


class Samples(NamedTuple):
    """Audio in the form that Rust takes, and how it was given."""

    values: NDArray[np.float32]
    """Flat and within ±1. Channels take turns."""
    channels: int
    channels_first: bool | None
    """Which way round its two axes were; `None` if it had one."""
    device: Any
    """That of the tensor that it was, or else `None`."""

    @staticmethod
    def of(given: Any, channels_first: bool | None) -> Samples:
        device = None
        if not isinstance(given, np.ndarray):
            torch = sys.modules.get("torch")
            if torch is not None and isinstance(given, torch.Tensor):
                device = given.device
                given = (given.float() if given.dtype == torch.bfloat16 else given).numpy(force=True)
        values = np.asarray(given)
        if values.dtype != _FLOAT32:
            values = _within_one(values, given)
        channels = 1
        if values.ndim == 1:
            channels_first = None
        else:
            channels_first = _has_channels_first(values.shape, channels_first)
            values = values.T if channels_first else values
            channels = values.shape[1]
        values = values.ravel()
        return Samples(values if values.flags.aligned else values.copy(), channels, channels_first, device)

    def at(self, rate: object) -> tuple[NDArray[np.float32], int, int]:
        return self.values, checked_rate(rate), self.channels


def _within_one(values: NDArray[Any], given: object) -> NDArray[np.float32]:
    kind, bits = values.dtype.kind, 8 * values.dtype.itemsize
    if kind == "f":
        with np.errstate(over="ignore"):  # Rust names the sample that has become infinite.
            return values.astype(np.float32)
    if (kind == "i" and bits <= 32) or (kind, bits) == ("u", 8):
        floats = values.astype(np.float32)
        floats *= np.float32(2.0 ** (1 - bits))
        return floats - np.float32(1) if kind == "u" else floats
    found = values.dtype if values.ndim else type(given).__name__
    hint = "; `framefeed.load` decodes a file" if not values.ndim else ""
    raise ConfigError(f"samples must be floats within ±1, or int8, uint8, int16 or int32, not {found}{hint}")


def _has_channels_first(shape: tuple[int, ...], stated: bool | None) -> bool:
    if len(shape) != 2:
        raise ConfigError(f"samples must be those of one utterance, with one or two axes, but their shape is {shape}")
    rows, columns = shape
    if stated is not None:
        return stated
    if 1 < rows < columns:
        raise ConfigError(
            f"the shape is {shape}, but (samples, channels) is expected: give channels_first=True if the rows are "
            "channels, or one row at a time if they are utterances"
        )
    return rows == 1 and columns != 1


def checked_rate(rate: Any) -> int:
    """A sample rate, which may come as any kind of number."""
    if type(rate) is not int and hasattr(rate, "item") and np.ndim(rate) == 0:
        rate = rate.item()
    is_number = type(rate) is int or (isinstance(rate, numbers.Real) and not isinstance(rate, bool))
    if not (is_number and 1 <= rate <= _MAX_RATE and rate == int(rate)):
        raise ConfigError(f"a sample rate must be a whole number from 1 to {_MAX_RATE}, not {rate!r}")
    return int(rate)


def returned(values: NDArray[Any] | _native.Array, device: Any) -> Any:
    """A result as a tensor on `device`, or without one as an array."""
    if isinstance(values, _native.Array) and values.fits_numpy:
        values = np.asarray(values)
    if device is None:
        return values
    torch = sys.modules["torch"]
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else torch.from_dlpack(values)
    return tensor if device.type == "cpu" else tensor.to(device)


def computed(
    handle: _native.Corpus | _native.Preprocessor,
    stream: str,
    samples: Any,
    rate: int,
    key: str,
    channels_first: bool | None,
) -> Any:
    """One stream of one utterance."""
    given = Samples.of(samples, channels_first)
    return returned(handle.compute(key.encode(errors="surrogateescape"), stream, given.at(rate)), given.device)
