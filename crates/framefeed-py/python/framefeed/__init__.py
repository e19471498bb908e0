"""Speech corpora as shuffled minibatches, at memory speed and with exact resume.

- A `Reader` opens a config file, or the same options as keywords. Each loop over it is the next sweep.
- A `Batch` gives each stream as an array, with no copy.
- A reader's `Corpus` gives one `Example` by its key or its number.
- A `Deserializer` adds a format of your own, and `InMemory` serves arrays that you already have.
- `load`, `resample`, `Features` and a `Preprocessor` give a server the same values for one utterance.
- An `Evaluator` runs an ONNX or CNTK model.

    reader = framefeed.Reader("train.toml", batch={"mode": "frames", "size": 256})
    for batch in reader:
        features, labels = batch["features"], batch["labels"]
"""

import importlib
from typing import TYPE_CHECKING

from ._batch import Batch, StreamBatch
from ._corpus import Corpus, Report
from ._deserializer import Deserializer, SequenceDeserializer
from ._errors import (
    ConfigError,
    DataError,
    DeviceError,
    Error,
    FileError,
    LimitError,
    NoLengthsError,
    StateError,
    StoreError,
)
from ._evaluator import Evaluator, Variable
from ._example import Example
from ._hooks import FrameContext, Prepare, SequenceContext, Step, Transform
from ._in_memory import InMemory
from ._native import Array, CorpusTable, __version__, clean, write_synthetic
from ._reader import Reader
from ._serving import Features, OnlineFeatures, Preprocessor, load, resample
from ._statistics import DenseStatistics, SparseStatistics, Statistics
from ._stream import StreamInfo
from ._supervision import Supervision

__all__ = [
    "Array",
    "Batch",
    "ConfigError",
    "Corpus",
    "CorpusTable",
    "DataError",
    "DenseStatistics",
    "Deserializer",
    "DeviceError",
    "Error",
    "Evaluator",
    "Example",
    "Features",
    "FileError",
    "FrameContext",
    "InMemory",
    "LimitError",
    "NoLengthsError",
    "OnlineFeatures",
    "Prepare",
    "Preprocessor",
    "Reader",
    "Report",
    "SequenceContext",
    "SequenceDeserializer",
    "SparseStatistics",
    "StateError",
    "Statistics",
    "Step",
    "StoreError",
    "StreamBatch",
    "StreamInfo",
    "Supervision",
    "Transform",
    "Variable",
    "__version__",
    "clean",
    "load",
    "resample",
    "write_synthetic",
]

# A type checker would take this to allow any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The modules that few programs need are imported when they are first used."""
        if name in ("jobs", "lightning", "torch", "transformers"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
