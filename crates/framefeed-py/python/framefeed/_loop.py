"""The iterator of one `for` loop over a reader."""

from __future__ import annotations

import weakref
from abc import abstractmethod
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, TypeVar

from ._batch import Batch
from ._errors import ConfigError

if TYPE_CHECKING:
    from ._reader import Reader

T = TypeVar("T")


class Loop(Generator[T, None, None]):
    """The batches of one epoch. Unlike a generator function's iterator, it can go on after an exception."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._has_begun = self._is_closed = False
        self.is_running = False  # False once an exception has left it.
        self.is_complete = False  # Whether it has delivered the last batch of its epoch.

    def begin(self) -> None:
        """Moves the reader to where the loop starts. An interrupt may make it run again."""
        reader = self._reader
        if reader._begun is not None:
            reader.seek_epoch(reader._begun + 1)
        reader._handle.prolong()
        # Weakly, so that the reader can tell when the loop has been left.
        reader._loop = weakref.ref(self)

    @abstractmethod
    def take(self) -> T | None:
        """Calls `Reader._deliver` with this loop, and returns what that gives with no further call."""

    def keep_place(self) -> None:
        """After the reader has failed, makes the next loop deliver the rest of this one, as after a loaded state."""
        self._reader._begun, self._reader._placed = None, True

    def __next__(self) -> T:
        try:
            if self._is_closed or self.is_complete:
                raise StopIteration
            if not self._has_begun:
                self.begin()
                self._has_begun = True
            if self._reader._loop is None or self._reader._loop() is not self:
                raise ConfigError("another loop over this reader has begun; `with_options()` gives a second reader")
            self.is_running = True
            try:
                batch = self.take()
            except Exception:
                self.keep_place()
                raise
            if batch is None:
                self._is_closed = True
                raise StopIteration
            return batch
        except BaseException:
            self.is_running = False
            raise

    def send(self, value: None, /) -> T:
        return self.__next__()

    def throw(self, *exception: Any) -> T:
        self._is_closed, self.is_running = True, False
        return super().throw(*exception)


class BatchLoop(Loop[Batch]):
    """A loop that gives the batches as they are."""

    def take(self) -> Batch | None:
        return self._reader._deliver(lambda batch, _: batch, loop=self)
