from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ._batch import Batch, StreamBatch
from ._supervision import Supervision


class Example:
    """One example of a `Corpus`, unaugmented and uncropped. `example[name]` is a stream, as a batch would have it."""

    __slots__ = ("_batch", "_owner", "fields", "supervisions")

    def __init__(self, batch: Batch, fields: dict[str, Any], supervisions: list[Supervision], owner: object) -> None:
        # Its corpus holds the functions in Python that playing it calls.
        self._batch, self._owner = batch, owner
        self.fields = fields
        """What its corpus lists of it, whether or not a stream reads that."""
        self.supervisions = supervisions
        """Who speaks when, in its own seconds."""

    def __getitem__(self, name: str) -> Any:
        """An array with one sample a row, a string, or a list of `Supervision`."""
        if name not in self.streams and name in self.fields:
            raise KeyError(f"no stream reads {name!r}; it is `example.fields[{name!r}]`")
        data = self._batch[name]
        return data[0] if self.streams[name].info.is_list else data

    def __iter__(self) -> Iterator[str]:
        return iter(self._batch)

    @property
    def streams(self) -> dict[str, StreamBatch]:
        """Each stream as in a packed batch of just this example, with its `info` and its `lengths`."""
        return self._batch.streams

    @property
    def key(self) -> str:
        """The key by which its corpus finds it."""
        return self._batch.keys[0]

    @property
    def corpus(self) -> str | None:
        """The name of its corpus. `None` if the config has no `corpora`."""
        return next(iter(self._batch.corpora), None)

    @property
    def start(self) -> float:
        """The second of its recording at which it starts."""
        return float(self._batch.starts[0])

    @property
    def seconds(self) -> float | None:
        """How long it lasts. `None` if no stream has a rate."""
        return self._batch.seconds

    def _repr_html_(self) -> str | None:
        """For a notebook: a player, its spectrogram, its turns and its text."""
        return self._batch._html(None)

    def __repr__(self) -> str:
        length = "" if self.seconds is None else f" of {self.seconds:.2f} s"
        return f"<framefeed.Example {self.key!r}{length}: {list(self)}>"
