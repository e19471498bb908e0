"""The readers of CNTK 2.7's `cntk.io`, with its signatures, defaults and unshuffled order.

    from framefeed.cntk_io import CTFDeserializer, MinibatchSource, StreamDef, StreamDefs

`docs/cntk/migration.md` lists what differs. New code is better served by `framefeed.Reader`.
"""

from ._constants import DEFAULT_RANDOMIZATION_WINDOW_IN_CHUNKS, FULL_DATA_SWEEP, INFINITELY_REPEAT, TraceLevel
from ._deserializers import (
    CBFDeserializer,
    CTFDeserializer,
    HTKFeatureDeserializer,
    HTKMLFBinaryDeserializer,
    HTKMLFDeserializer,
    UserDeserializer,
)
from ._from_data import MinibatchSourceFromData
from ._minibatch import MinibatchData, Value
from ._source import MinibatchSource
from ._streams import Record, StreamDef, StreamDefs, StreamInformation
from ._user_source import UserMinibatchSource

__all__ = [
    "DEFAULT_RANDOMIZATION_WINDOW_IN_CHUNKS",
    "FULL_DATA_SWEEP",
    "INFINITELY_REPEAT",
    "CBFDeserializer",
    "CTFDeserializer",
    "HTKFeatureDeserializer",
    "HTKMLFBinaryDeserializer",
    "HTKMLFDeserializer",
    "MinibatchData",
    "MinibatchSource",
    "MinibatchSourceFromData",
    "Record",
    "StreamDef",
    "StreamDefs",
    "StreamInformation",
    "TraceLevel",
    "UserDeserializer",
    "UserMinibatchSource",
    "Value",
]
