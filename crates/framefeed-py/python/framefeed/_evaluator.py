from __future__ import annotations

import copy
import importlib.util
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from . import _native
from ._errors import ConfigError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Inputs = Mapping[str, ArrayLike] | ArrayLike
    Outputs = dict[str, NDArray[np.float32]]


class Variable(NamedTuple):
    """An argument or an output of a model."""

    name: str
    shape: tuple[int, ...]
    """The shape of one sample."""
    is_sequence: bool
    """Whether its arrays have a first axis of frames. Otherwise it has one sample for the whole call."""
    subsampling: int | None
    """For an output with another number of frames than the inputs: how many of theirs pass for each of its own."""


def suggest_onnx_runtime() -> None:
    """Points out this interpreter's package, without the time that importing it takes."""
    package = importlib.util.find_spec("onnxruntime")
    if package is not None and package.origin is not None:
        _native.suggest_onnx_runtime(os.path.dirname(package.origin))


class Evaluator:
    """An ONNX or CNTK model on ONNX Runtime, and the state of the one sequence that it is evaluating.

        model = framefeed.Evaluator("model.onnx")
        scores = model.evaluate(features)["scores"]

    It needs `pip install framefeed[eval]`, or the package `onnxruntime-gpu` for a `device` such as `"cuda:0"`.
    `threads` share each call. `batch_axis` says which of an input's two free axes is the batch's, if their names
    do not tell.
    """

    arguments: dict[str, Variable]
    """The inputs that the caller gives. Lengths and an attention mask are filled in."""
    outputs: dict[str, Variable]
    is_streamable: bool
    """Whether a sequence may come in pieces."""

    def __init__(
        self, path: str | os.PathLike[str], *, device: str = "cpu", threads: int = 1, batch_axis: int | None = None
    ) -> None:
        if operator.index(threads) < 1 or (batch_axis is not None and operator.index(batch_axis) < 0):
            raise ConfigError(f"threads must be at least 1 and batch_axis at least 0, not {threads} and {batch_axis}")
        suggest_onnx_runtime()
        self._model = _native.Evaluator(path, str(device), threads, batch_axis)
        arguments, outputs, self.is_streamable = self._model.describe()
        self.arguments, self.outputs = (
            {name: Variable(name, tuple(shape), is_sequence, factor) for name, shape, is_sequence, factor in fields}
            for fields in (arguments, outputs)
        )

    def evaluate(self, inputs: Inputs, outputs: str | Iterable[str] | None = None, *, reset: bool = True) -> Outputs:
        """Evaluates one sequence, for the named outputs or for all. Arrays have the frames first, and no batch axis.

        `inputs` has an array for each argument, or is the array itself if there is only one. With `reset=False` the
        frames continue those of the previous call, and the pieces together give what the whole sequence gives.
        """
        names = self._names(outputs)
        return self._shaped(names, self._model.evaluate(self._flat(inputs), reset, names))

    def evaluate_batch(self, sequences: Iterable[Inputs], outputs: str | Iterable[str] | None = None) -> list[Outputs]:
        """Evaluates whole sequences of any lengths, in one padded batch if `pads_batches` is true."""
        names = self._names(outputs)
        results = self._model.evaluate_batch([self._flat(inputs) for inputs in sequences], names)
        return [self._shaped(names, values) for values in results]

    def pads_batches(self, outputs: str | Iterable[str] | None = None) -> bool:
        """Whether a trial has shown that a padded batch gives these outputs as each sequence does alone."""
        return self._model.pads_batches(self._names(outputs))

    def clone(self) -> Evaluator:
        """An evaluator with the same weights and no sequence begun, such as for another thread."""
        clone = copy.copy(self)
        clone._model = self._model.clone()
        return clone

    def _names(self, outputs: str | Iterable[str] | None) -> list[str]:
        return [outputs] if isinstance(outputs, str) else list(self.outputs if outputs is None else outputs)

    def _flat(self, inputs: Inputs) -> list[tuple[str, NDArray[np.float32]]]:
        if not isinstance(inputs, Mapping):
            if len(self.arguments) != 1:
                raise ConfigError(f"give a dict with an array for each of the arguments {list(self.arguments)}")
            inputs = dict.fromkeys(self.arguments, inputs)
        arrays = {name: np.asarray(values, np.float32) for name, values in inputs.items()}
        for name in arrays.keys() & self.arguments.keys():
            _check_shape(self.arguments[name], arrays[name].shape)
        return [(name, array.ravel()) for name, array in arrays.items()]

    def _shaped(self, names: Sequence[str], values: Sequence[NDArray[np.float32]]) -> Outputs:
        return {
            output.name: flat.reshape((-1, *output.shape) if output.is_sequence else output.shape)
            for output, flat in zip((self.outputs[name] for name in names), values, strict=True)
        }


def _check_shape(argument: Variable, found: tuple[int, ...]) -> None:
    """A transposed array has the right number of values, and would be misread. Axes of length 1 do not matter."""
    sample = found[1:] if argument.is_sequence else found
    if [axis for axis in sample if axis != 1] != [axis for axis in argument.shape if axis != 1]:
        expected = ", ".join(map(str, ("frames", *argument.shape) if argument.is_sequence else argument.shape))
        raise ConfigError(f"input {argument.name!r} has the shape {found}; expected ({expected})")
