from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._stream import StreamInfo

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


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
        Values are float32 or float64, and class ids are integers.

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
