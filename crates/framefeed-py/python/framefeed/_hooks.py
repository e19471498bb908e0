"""The functions that users put into the pipeline: `prepare`, steps before normalisation, and transforms after it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import ConfigError, DataError


class SequenceContext(NamedTuple):
    """Which sequence a step has been given."""

    key: str
    sweep: int
    seed: int
    """For a random generator. It is new each time that the sequence comes, and depends on no thread or rank."""
    augments: bool
    """False under `augment=False`. The step should then leave out what is random."""


Step = Callable[[NDArray[Any], SequenceContext], NDArray[np.floating] | None]
"""Changes a whole sequence, one sample a row, in place or by returning another of the same shape.

As one of `waveform_steps` it gets the audio after `augment`. As one of `steps` it gets the features, or the stored
values, before normalisation. Of audio that is cropped, it gets only the crop.
"""


class FrameContext(NamedTuple):
    """Which frames a transform has been given."""

    key: str
    """The key of the sequence."""
    sweep: int
    first: int
    """The number of the first frame in its sequence, which is 0."""
    sequence_len: int
    """The frames in the whole sequence, less any padding of its features."""
    static_dim: int
    """The values of a frame before deltas were appended."""
    seed: int
    """For a random generator. It depends on the order's seed, the sweep and the key, and on no thread or rank."""


Transform = Callable[[NDArray[np.float32], FrameContext], NDArray[np.floating] | None]
"""Changes frames, one a row, in place or by returning others of the same shape.

It runs after normalisation, deltas and masks, and before context is added. It is given all the frames of a
sequence, in every mode.
"""

Prepare = Callable[[dict[str, Any]], Mapping[str, Any] | None]
"""Gives an utterance new fields, or `None` to leave it out. It runs once for each, while the corpus is opened.

Its argument has the utterance's fields, its `key`, and its `duration` in seconds. A field that the result lacks stays
as it is, and one that is `None` is removed.
"""

Hook = Callable[..., Any]


def listed(**arguments: Mapping[str, Hook | Sequence[Hook]] | None) -> list[tuple[str, str, Hook]]:
    """Each function after the argument that gave it and the name of its stream, in the order in which they run."""
    hooks = []
    for kind, by_stream in arguments.items():
        if not isinstance(by_stream, Mapping | None):
            raise ConfigError(f"`{kind}` must be a dict by the name of the stream, not {type(by_stream).__name__}")
        for name, given in (by_stream or {}).items():
            for hook in given if isinstance(given, Sequence) else [given]:
                if not callable(hook):
                    raise ConfigError(f"stream `{name}`: {_noun(kind)} must be a function, not {type(hook).__name__}")
                hooks.append((kind, name, hook))
    return hooks


def apply(kind: str, hook: Hook, values: NDArray[Any], key: str, fields: tuple[Any, ...]) -> None:
    """Leaves the function's result in `values`."""
    result = hook(values, FrameContext(key, *fields) if kind == "transforms" else SequenceContext(key, *fields))
    if result is None:
        return
    if np.shape(result) != values.shape:
        error = DataError(f"{_noun(kind)} returned the shape {np.shape(result)}, expected {values.shape}")
        error.kind, error.key = "dimension", key
        raise error
    values[...] = result


def _noun(kind: str) -> str:
    return "a transform" if kind == "transforms" else "a step"
