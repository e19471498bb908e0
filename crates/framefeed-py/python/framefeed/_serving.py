"""The audio and the features of training, for one utterance and without a corpus."""

from __future__ import annotations

import copy
import functools
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _hooks, _native
from ._errors import ConfigError
from ._hooks import Step, Transform
from ._samples import Samples, checked_rate, computed, returned

Resampler = Literal["kaldi", "sharp"]


@functools.lru_cache(maxsize=1)
def _loader(process: int) -> _native.Loader:
    """A forked process gets its own, since another thread may have held its lock."""
    return _native.Loader({})


def load(
    file: str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes],
    rate: int | None = None,
    *,
    start: float = 0.0,
    seconds: float | None = None,
    channel: int | Literal["mix", "all"] = "mix",
    resampler: Resampler = "kaldi",
    storage: Mapping[str, Any] | None = None,
) -> tuple[NDArray[np.float32], int]:
    """Decodes audio as a reader does, and gives its samples and their rate.

    Args:
        file: A path, a URL, the bytes of a file, or a file that is open.
        rate: The rate to resample to. Default: the file's own.
        start, seconds: The stretch to read. It ends with the file at the latest.
        channel: A number from 0; `"mix"` for the mean; or `"all"`, for the shape `(samples, channels)`.
        resampler: As a stream's `audio.resampler`.
        storage: A config's `[storage]` table, for a URL.
    """
    source: object = file.read() if hasattr(file, "read") else file
    if isinstance(source, str) and source is not file:
        raise ConfigError('the file is open as text; open it with "rb"')
    if isinstance(source, bytearray | memoryview):
        source = bytes(source)
    if not isinstance(source, str | bytes | os.PathLike):
        raise ConfigError(f"expected a path, a URL, bytes or an open file, not {type(file).__name__}")
    # `pathlib` leaves one slash after a URL's scheme. An object may be replaced at any time, so nothing of it is kept.
    is_remote = not isinstance(source, bytes) and ":/" in os.fspath(source)
    loader = _native.Loader({"storage": storage}) if is_remote else _loader(os.getpid())
    rate = None if rate is None else checked_rate(rate)
    keys = {"rate": rate, "start": start, "seconds": seconds, "channel": channel, "resampler": resampler}
    samples, rate, channels = loader.load(source, keys, is_remote)
    return samples.reshape(-1, channels) if channel == "all" else samples, rate


def resample(
    samples: Any, rate: int, new_rate: int, *, resampler: Resampler = "kaldi", channels_first: bool | None = None
) -> Any:
    """Brings audio from `rate` to `new_rate` as a reader does. The result is float32, and keeps its channels.

    `samples` are as for `Features`. Of two axes the longer is time, unless `channels_first` says which is.
    """
    shape: tuple[int, ...] = getattr(samples, "shape", ())
    if channels_first is None and len(shape) == 2 and 1 < shape[0] < shape[1]:
        channels_first = True  # Channels and utterances are resampled alike.
    given = Samples.of(samples, channels_first)
    values = _loader(os.getpid()).resample(given.at(rate), checked_rate(new_rate), resampler)
    if given.channels_first is not None:
        values = values.reshape(-1, given.channels)
    return returned(np.ascontiguousarray(values.T) if given.channels_first else values, given.device)


class Features:
    """Computes features with the bits that a stream has in validation, so it never dithers.

    Any number of threads can share it, and it can be pickled.

    Args:
        preset, keys: A stream's `features` table.
        audio: A stream's `audio` table, such as `{"rate": 16000}`. Without a rate there or in the preset, features are
            computed at the rate of each utterance.
    """

    def __init__(self, preset: str | None = None, *, audio: Mapping[str, Any] | None = None, **keys: Any) -> None:
        self._tables: dict[str, Any] = copy.deepcopy({"features": {"preset": preset, **keys}, "audio": audio})
        self._opened = _native.Features(self._tables)
        if keys.get("kaldi_conf") is not None:
            # A copy must not depend on the file.
            settled, channel = self._opened.settled()
            features = {key: value for key, value in json.loads(settled).items() if value is not None}
            self._tables = {"features": features, "audio": {**(audio or {}), "channel": channel}}

    @property
    def _handle(self) -> _native.Features:
        if self._opened.is_inherited:
            self._opened = _native.Features(self._tables)
        return self._opened

    def __call__(self, samples: Any, rate: int, *, channels_first: bool | None = None) -> Any:
        """The features of one utterance as float32, one frame a row.

        Args:
            samples: An array, or a tensor, which gives a tensor on its device. Floats are within ±1, and integers
                span their type. The shape is `(samples,)`, `(1, samples)` or `(samples, channels)`.
            rate: Their rate.
            channels_first: True for the shape `(channels, samples)`.
        """
        given = Samples.of(samples, channels_first)
        return returned(self._handle.compute(given.at(rate)), given.device)

    def online(self, rate: int, *, channels_first: bool | None = None) -> OnlineFeatures:
        """Starts an utterance that comes piece by piece. It is an error if a frame depends on all of it."""
        return OnlineFeatures(self._handle.online(checked_rate(rate)), channels_first)

    def __getstate__(self) -> dict[str, Any]:
        return self._tables

    def __setstate__(self, tables: dict[str, Any]) -> None:
        self._tables, self._opened = tables, _native.Features(tables)

    def __repr__(self) -> str:
        keys = self._tables["features"] | {"audio": self._tables["audio"]}
        shown = ", ".join(f"{key}={value!r}" for key, value in keys.items() if value is not None)
        return f"framefeed.Features({shown})"


class OnlineFeatures:
    """One utterance, from `Features.online`. The frames of its pieces and its end are those of the whole."""

    def __init__(self, handle: _native.OnlineFeatures, channels_first: bool | None) -> None:
        self._handle, self._channels_first = handle, channels_first
        self._device: Any = None

    def push(self, samples: Any) -> Any:
        """Takes the next samples, and gives the frames that they complete, which may be none."""
        given = Samples.of(samples, self._channels_first)
        frames = self._handle.push(given.values, given.channels)
        if given.values.size:
            # The shape of a short piece would not tell which axis is which.
            self._channels_first = self._channels_first if given.channels_first is None else given.channels_first
        self._device = given.device
        return returned(frames, given.device)

    def finish(self) -> Any:
        """Ends the utterance, and gives the frames that are left."""
        return returned(self._handle.finish(), self._device)


class Preprocessor:
    """Computes a config's streams of audio as `Reader.compute` does, but opens no corpus, noise or tokenizer.

    It takes the arguments of `Reader` that bear on those streams. Any number of threads can share it. It is pickled as
    its arguments and what its config file said, and reads the files of `normalize` and `kaldi_conf` again.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | None = None,
        *,
        waveform_steps: Mapping[str, Step | Sequence[Step]] | None = None,
        steps: Mapping[str, Step | Sequence[Step]] | None = None,
        transforms: Mapping[str, Transform | Sequence[Transform]] | None = None,
        base: str | os.PathLike[str] | None = None,
        overrides: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        self._config = None if config is None else Path(config).absolute()
        self._config_text: str | None = None
        self._base = Path(base).absolute() if base else None
        self._settings = copy.deepcopy(settings)
        self._overrides = [overrides] if isinstance(overrides, str) else list(overrides)
        self._hooks = _hooks.listed(waveform_steps=waveform_steps, steps=steps, transforms=transforms)
        self._open()

    def _open(self) -> None:
        # Rust refers to these weakly.
        appliers = [(kind, name, functools.partial(_hooks.apply, kind, hook)) for kind, name, hook in self._hooks]
        file = (self._config, self._config_text)
        self._opened = _native.Preprocessor(file, self._base, self._settings, self._overrides, appliers)
        self._config_text, self._base, self._callbacks = self._opened.file_text, self._opened.base, appliers

    def compute(
        self, stream: str, samples: Any, rate: int, *, key: str = "", channels_first: bool | None = None
    ) -> Any:
        """As `Reader.compute`."""
        if self._opened.is_inherited:
            self._open()
        return computed(self._opened, stream, samples, rate, key, channels_first)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_opened", "_callbacks")}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        vars(self).update(arguments)
        self._open()

    def __repr__(self) -> str:
        return f"<framefeed.Preprocessor of {self._opened.streams()}>"
