from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import ConfigError
from ._stream import StreamInfo

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Deserializer(ABC):
    """A source of sequences, in chunks. Three methods get it shuffling, ranks, layouts and resume."""

    @abstractmethod
    def stream_infos(self) -> Sequence[StreamInfo]:
        """The streams that every sequence has."""

    @abstractmethod
    def num_chunks(self) -> int:
        """The number of chunks."""

    @abstractmethod
    def get_chunk(self, chunk_id: int, /) -> Mapping[str, Any]:
        """Loads a chunk: the data of each stream, by name.

        A numpy array or a CSR matrix has one sample a row, and each row is a sequence. A list has
        an array or a matrix for each sequence; an item with the sample's own rank is one sample.
        Values are float32 or float64, and class ids are integers. Strings and spans are a list, with a `str`
        or a list of `Supervision` for each sequence.

        It is called on a background thread, one call at a time, once for each chunk in a sweep.
        An array that anything else refers to is copied before the next call, so a buffer can be reused.
        """

    def chunk_lengths(self, chunk_id: int, /) -> ArrayLike | Mapping[str, ArrayLike] | None:
        """Optional: the length of each sequence of a chunk, or those of each stream by name.

        It adds `len()`, seeking, joining, and a restore that loads nothing. It is called for every
        chunk when the corpus is opened.
        """
        return None

    def chunk_keys(self, chunk_id: int, /) -> Sequence[str] | Sequence[bytes] | None:
        """Optional, with `chunk_lengths`: the key of each sequence. Default: `"chunk:sequence"`."""
        return None


class SequenceDeserializer(Deserializer):
    """A source that can load any one sequence. A rank then loads only its own, and a resume nothing earlier."""

    chunk_size = 100
    """The sequences that count as a chunk. `order.window` is a number of chunks."""

    @abstractmethod
    def sequence_lengths(self) -> ArrayLike | Mapping[str, ArrayLike]:
        """The length of each sequence, or those of each stream by name. It is called once."""

    @abstractmethod
    def get_sequence(self, index: int, /) -> Mapping[str, Any]:
        """Loads a sequence: an array or a CSR matrix for each stream, by name, with one sample a row.

        It is called on background threads, one call at a time.
        """

    def sequence_keys(self) -> Sequence[str] | Sequence[bytes] | None:
        """Optional: the key of each sequence. Default: `"chunk:sequence"`."""
        return None

    @cached_property
    def _listing(self) -> tuple[int, NDArray[Any] | dict[str, NDArray[Any]], Sequence[str] | Sequence[bytes] | None]:
        given, keys = self.sequence_lengths(), self.sequence_keys()
        lengths = (
            {name: np.asarray(own) for name, own in given.items()} if isinstance(given, Mapping) else np.asarray(given)
        )
        shapes = {own.shape for own in (lengths.values() if isinstance(lengths, dict) else [lengths])}
        shapes |= set() if keys is None else {(len(keys),)}
        if [len(shape) for shape in shapes] != [1] or self.chunk_size < 1:
            raise ConfigError(
                "sequence_lengths() and sequence_keys() must give flat lists of one length, and chunk_size must be "
                f"at least 1; found the shapes {sorted(shapes)} and {self.chunk_size}"
            )
        return shapes.pop()[0], lengths, keys

    def _places(self, chunk_id: int) -> slice:
        return slice(chunk_id * self.chunk_size, min((chunk_id + 1) * self.chunk_size, self._listing[0]))

    def _as_chunk(self, index: int) -> object:
        found = self.get_sequence(index)
        return {name: [values] for name, values in found.items()} if isinstance(found, Mapping) else found

    def num_chunks(self) -> int:
        return -(-self._listing[0] // self.chunk_size)

    def get_chunk(self, chunk_id: int, /) -> dict[str, Any]:
        sequences = [self.get_sequence(index) for index in range(self._listing[0])[self._places(chunk_id)]]
        return {info.name: [sequence[info.name] for sequence in sequences] for info in self.stream_infos()}

    def chunk_lengths(self, chunk_id: int, /) -> ArrayLike | Mapping[str, ArrayLike]:
        lengths, places = self._listing[1], self._places(chunk_id)
        return {name: own[places] for name, own in lengths.items()} if isinstance(lengths, dict) else lengths[places]

    def chunk_keys(self, chunk_id: int, /) -> Sequence[str] | Sequence[bytes] | None:
        keys = self._listing[2]
        return None if keys is None else keys[self._places(chunk_id)]
