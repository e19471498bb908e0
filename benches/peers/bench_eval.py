"""Time a library with CNTK's C evaluation API, on one core. It runs under CNTK 2.7, which makes the models.

    cntk-python bench_eval.py make MODEL          MODEL is dnn.cntk or lstm.cntk, in any folder
    cntk-python bench_eval.py LIBRARY MODEL PIECE  LIBRARY is a path, or "cntk" for CNTK's own

It evaluates FRAMES frames in pieces of PIECE, and prints one JSON object. `first_s` is the time to load the model and
evaluate once, and `total_s` the median of the runs that follow. `make` records the weights and CNTK's results, and a
library that gives others fails.
"""

import ctypes
import importlib.util
import json
import os
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any, Callable, List

import numpy as np

FRAMES = 256
RUNS = 9
# The dimensions of each model's input and output.
DIMS = {"dnn": (440, 3000), "lstm": (80, 32)}


class Status(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int32), ("text", ctypes.c_char * 4096))


class Variable(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("dims", ctypes.c_void_p), ("rank", ctypes.c_uint32))


class Value(ctypes.Structure):
    _fields_ = (("dims", ctypes.POINTER(ctypes.c_uint32)), ("rank", ctypes.c_uint32), ("data", ctypes.c_void_p))


def features_for(model: Path) -> Any:
    return np.random.RandomState(0).standard_normal((FRAMES, DIMS[model.stem][0])).astype(np.float32)


def make(model: Path) -> None:
    import cntk
    from cntk import layers

    inputs, outputs = DIMS[model.stem]
    if model.stem == "dnn":
        stack = [layers.Dense(1024, activation=cntk.sigmoid) for _ in range(4)]
    else:
        stack = [layers.Recurrence(layers.LSTM(512)) for _ in range(3)]
    stack.append(layers.Dense(outputs, name="scores"))
    network = layers.Sequential(stack)(cntk.sequence.input_variable(inputs, name="features"))
    random = np.random.RandomState(1)
    for parameter in network.parameters:
        parameter.value = random.uniform(-0.05, 0.05, parameter.shape).astype(np.float32)
    np.save(str(model.with_suffix(".npy")), network.eval([features_for(model)])[0])
    weights = {f"{part.name}{place}": part.value for place, layer in enumerate(stack) for part in layer.parameters}
    network.save(str(model))
    np.savez(str(model.with_suffix(".npz")), **weights)


def cntk_library() -> str:
    """Found without importing CNTK, so that both libraries run in the same kind of process."""
    package = importlib.util.find_spec("cntk")
    return str(Path(str(package and package.origin)).with_name("libs") / "libCntk.Core-2.7.so")


def call(function: Any, *arguments: Any) -> None:
    function.restype = Status
    status = function(*arguments)
    if status.code != 0:
        sys.exit(status.text.decode())


def value_of(frames: Any) -> Value:
    return Value((ctypes.c_uint32 * 3)(frames.shape[1], len(frames), 1), 3, frames.ctypes.data)


def evaluation(library: str, model: Path, piece: int, features: Any, scores: Any) -> Callable[[], None]:
    """Loads the model, and returns the function that evaluates `features` into `scores`."""
    api, handle, reference = ctypes.CDLL(library), ctypes.c_void_p(), ctypes.byref
    call(api.CNTK_LoadModel, bytes(model), None, reference(handle))
    names = [reference(Variable(name)) for name in (b"features", b"scores")]

    def evaluate() -> None:
        for start in range(0, FRAMES, piece):
            given, wanted = (ctypes.pointer(value_of(array[start : start + piece])) for array in (features, scores))
            reset = reference(ctypes.c_bool(start == 0))
            call(api.CNTK_EvaluateSequence, handle, names[0], given, reset, 1, names[1], 1, reference(wanted))

    return evaluate


def measure(model: Path, load: Callable[[Any, Any], Callable[[], None]]) -> None:
    """`load` takes the features and the array for the scores, and returns the function to time."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    features, expected = features_for(model), np.load(str(model.with_suffix(".npy")))
    scores = np.zeros_like(expected)
    marks: List[float] = [time.perf_counter()]
    evaluate = load(features, scores)
    for _ in range(1 + RUNS):
        evaluate()
        marks.append(time.perf_counter())
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    first, *others = np.diff(marks)
    print(json.dumps({"frames": FRAMES, "first_s": first, "total_s": statistics.median(others)}))


if __name__ == "__main__":
    if sys.argv[1] == "make":
        make(Path(sys.argv[2]))
    else:
        library = cntk_library() if sys.argv[1] == "cntk" else sys.argv[1]
        measure(Path(sys.argv[2]), partial(evaluation, library, Path(sys.argv[2]), int(sys.argv[3])))
