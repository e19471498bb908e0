"""The fastest decoders on PyPI. Each gives a file's samples, one channel a row, and their rate."""

from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr
import sphn
from numpy.typing import NDArray

RATE = 16000
Samples = NDArray[np.float32]
Decoder = Callable[[Path], tuple[Samples, int]]


def with_soundfile(path: Path) -> tuple[Samples, int]:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return samples.T, rate


def with_sphn(path: Path) -> tuple[Samples, int]:
    samples, rate = (sphn.read_opus if path.suffix == ".opus" else sphn.read)(str(path))
    return samples, rate


def with_av(path: Path) -> tuple[Samples, int]:
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    if frames[0].format.name != "fltp":
        raise ValueError("only planar floats are timed")
    return np.concatenate([frame.to_ndarray() for frame in frames], axis=1), frames[0].sample_rate


DECODERS: dict[str, Decoder] = {"soundfile": with_soundfile, "sphn": with_sphn, "av": with_av}


def load(decode: Decoder, path: Path) -> Samples:
    """One channel at 16 kHz, from a file of one or two."""
    channels, rate = decode(path)
    mono: Samples = channels[0] if len(channels) == 1 else (channels[0] + channels[1]) / 2
    return mono if rate == RATE else soxr.resample(mono, rate, RATE)
