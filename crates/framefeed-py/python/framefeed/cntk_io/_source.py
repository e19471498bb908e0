from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from .._batch import Batch
from .._corpus import Corpus
from .._errors import ConfigError, StateError
from .._reader import Reader
from ._checks import UsageError, check_request
from ._constants import DEFAULT_RANDOMIZATION_WINDOW_IN_CHUNKS, FULL_DATA_SWEEP, INFINITELY_REPEAT, TraceLevel
from ._corpus import open_corpus
from ._deserializers import FileDeserializer, UserDeserializer
from ._minibatch import MinibatchData, pieces, whole_sequences
from ._streams import StreamInformation
from ._user_source import HasStreams

_POSITION = "minibatchSourcePosition"
# No run gets this far, and a config holds no larger numbers.
_NEVER = 2**62


class MinibatchSource(HasStreams):
    """Joins deserializers by key, and cuts minibatches of any size from them. The first sets the order."""

    def __init__(
        self,
        deserializers: FileDeserializer | UserDeserializer | Sequence[FileDeserializer | UserDeserializer],
        max_samples: int = INFINITELY_REPEAT,
        max_sweeps: int = INFINITELY_REPEAT,
        randomization_window_in_chunks: int = DEFAULT_RANDOMIZATION_WINDOW_IN_CHUNKS,
        randomization_window_in_samples: int = 0,
        randomization_seed: int = 0,
        trace_level: int = TraceLevel.Warning,
        multithreaded_deserializer: bool | None = None,
        frame_mode: bool = False,
        truncation_length: int = 0,
        randomize: bool = True,
        max_errors: int = 0,
    ) -> None:
        chunks, samples = (randomization_window_in_chunks, randomization_window_in_samples) if randomize else (0, 0)
        if chunks and samples:
            raise UsageError("with randomization_window_in_samples, set randomization_window_in_chunks to 0")
        if INFINITELY_REPEAT not in (max_samples, max_sweeps):
            raise UsageError("give only one of max_samples and max_sweeps")
        if frame_mode and truncation_length:
            raise UsageError("give only one of frame_mode and truncation_length")
        corpus, self._infos = open_corpus(
            deserializers if isinstance(deserializers, Sequence) else [deserializers], max_errors
        )
        self._max_sweeps = 1 if max_samples == FULL_DATA_SWEEP else max_sweeps
        self._is_infinite = min(max_samples, self._max_sweeps) >= _NEVER
        self._truncation, self._shuffles = truncation_length, bool(chunks or samples)

        # Shuffled, the order cannot be CNTK's anyway, so workers get equal steps and one state.
        order: dict[str, Any] = {"shuffle": self._shuffles, "split": "batches" if self._shuffles else "sequences"}
        order |= {"cross_sweeps": True, "seed": randomization_seed}
        if self._shuffles:
            order["window"] = min(chunks or _chunks_holding(samples, corpus), corpus.num_chunks)
        if self._is_infinite:
            order["endless"] = True
        else:
            order |= {"max_samples": max_samples} if max_samples < _NEVER else {"sweeps": self._max_sweeps or 1}
        batch: dict[str, Any] = {"size": 1, "mode": "frames" if frame_mode else "sequences", "layout": "padded"}
        if truncation_length:
            batch |= {"mode": "bptt", "layout": "packed", "truncation": truncation_length, "queue_ahead": True}
        prefetch = {"threads": 1} if multithreaded_deserializer is False else None
        self._reader = Reader(corpus, order=order, batch=batch, prefetch=prefetch)
        super().__init__()

    def stream_infos(self) -> list[StreamInformation]:
        return list(self._infos)

    def is_infinite(self) -> bool:
        """Whether the run has no limit."""
        return self._is_infinite

    def next_minibatch(
        self,
        minibatch_size_in_samples: int,
        input_map: Mapping[Any, StreamInformation] | None = None,
        device: object = None,
        num_data_partitions: int | None = None,
        partition_index: int | None = None,
    ) -> dict[Any, MinibatchData]:
        """The next minibatch, by stream or by the keys of `input_map`; empty after the last.

        The size is that of all partitions together. A minibatch has at least one sequence.
        """
        rank, world = partition_index or 0, 1 if num_data_partitions is None else num_data_partitions
        check_request(minibatch_size_in_samples, world, rank, device)
        wanted: Mapping[Any, StreamInformation] = input_map or {info: info for info in self._infos}
        for info in wanted.values():
            if info not in self._infos:
                raise ConfigError(f"input_map has {info!r}, which is not one of this source's `streams`")
        size = self._own_size(operator.index(minibatch_size_in_samples), rank, world)
        if (rank, world) != (self._reader.rank, self._reader.world):
            self._reader = self._restored(self._reader.state_dict(), rank, world)
        self._reader.set_batch_size(size)
        return self._reader._deliver(lambda batch, _: self._minibatch(batch, wanted)) or {}

    def _minibatch(self, batch: Batch, wanted: Mapping[Any, StreamInformation]) -> dict[Any, MinibatchData]:
        # A reader goes on after a seek past its last sweep.
        if batch.sweep >= self._max_sweeps:
            return {}
        # In order, a share is empty only if the run has nothing more for this worker.
        if batch.num_sequences == 0 and not self._shuffles:
            return {}
        return {key: self._unpack(batch, info) for key, info in wanted.items()}

    def _own_size(self, size: int, rank: int, world: int) -> int:
        """This worker's part of the samples, or under truncation of the slots."""
        unit = self._truncation or 1
        units = max(1, size // unit)
        if self._truncation and units < world:
            raise ConfigError(f"a minibatch of {size} samples has {units} slots, too few for {world} partitions")
        return unit * max(1, units // world + (rank < units % world and not self._shuffles))

    def _unpack(self, batch: Batch, info: StreamInformation) -> MinibatchData:
        stream = batch.streams[info.name]
        value = pieces(stream, self._truncation) if self._truncation else whole_sequences(stream, info.dtype)
        data = MinibatchData(value, batch.num_sequences, stream.num_samples, batch.end_of_sweep)
        if self._truncation:
            data.placements = stream.placements
        return data

    def get_checkpoint_state(self) -> dict[str, Any]:
        """The place after the last minibatch, as plain JSON data."""
        reader = self._reader
        return {_POSITION: reader.sample, "partition": [reader.rank, reader.world], "state": reader.state_dict()}

    def restore_from_checkpoint(self, checkpoint: Mapping[str, Any]) -> None:
        """Goes to a place from `get_checkpoint_state`, or to a count of samples, as in CNTK's own checkpoints."""
        if _POSITION not in checkpoint:
            raise StateError(f"this is not a checkpoint of a MinibatchSource: it has no {_POSITION!r}")
        if "state" in checkpoint:
            reader = self._restored(checkpoint["state"], *checkpoint["partition"])
            if reader.sample == checkpoint[_POSITION]:
                self._reader = reader
                return
        reader = self._reader.with_options(rank=0, world=1)
        if checkpoint[_POSITION]:
            reader.seek_sample(checkpoint[_POSITION])
        self._reader = reader

    @property
    def current_position(self) -> dict[str, Any]:
        """The checkpoint; setting it restores one."""
        return self.get_checkpoint_state()

    @current_position.setter
    def current_position(self, position: Mapping[str, Any]) -> None:
        self.restore_from_checkpoint(position)

    def _restored(self, state: Mapping[str, Any], rank: int, world: int) -> Reader:
        reader = self._reader.with_options(rank=rank, world=world)
        reader.load_state_dict(state)
        return reader


def _chunks_holding(samples: int, corpus: Corpus) -> int:
    if not corpus.has_lengths:
        raise ConfigError("randomization_window_in_samples needs chunk_lengths(); or give the window in chunks")
    return math.ceil(samples * corpus.num_chunks / int(corpus.lengths.sum()))
