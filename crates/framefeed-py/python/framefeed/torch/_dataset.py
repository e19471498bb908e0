from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from torch.utils.data import IterableDataset, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from .. import _batch
from .._corpus import Corpus
from .._errors import ConfigError, StateError
from .._loop import Loop
from .._reader import Reader
from .._stream import StreamInfo
from .._tables import Table
from ._batch import Batch
from ._device import ReaderOnCurrentGpu
from ._placeholder import with_placeholder
from ._ranks import has_ranks, open_together
from ._shared_place import LOADED, SharedPlace

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup


class Dataset(IterableDataset[Batch]):
    """This rank's minibatches, as tensors. Each loop over it is the next epoch, newly shuffled.

    It needs no `DataLoader`, since it fills batches ahead on threads of its own. Under one, give
    `batch_size=None`. The first worker then reads for all, so the batches are the same as without.

    Once `torch.distributed` is initialised, every rank must make the dataset at the same point:
    they compare their corpora and options, and all raise if these differ or if one cannot open.

    Args:
        config: A config file, the path of a corpus, a table, an open `Corpus`, or a `Reader` to take over where it stands.
        group: The processes that share the data. Default: all.
        rank, world: Give both to set the share yourself, with no communication.
        placeholder: Whether a rank's empty share of a step gets one made-up sequence, whose `Batch.weights` is 0.
        options: Any other arguments of `Reader`.
    """

    _needs_rank_at_once = True

    def __init__(
        self,
        config: str | os.PathLike[str] | Table | Corpus | Reader | None = None,
        *,
        group: ProcessGroup | None = None,
        rank: int | None = None,
        world: int | None = None,
        placeholder: bool = False,
        **options: Any,
    ) -> None:
        def open_reader(rank: int, world: int) -> Reader:
            if not isinstance(config, Reader):
                return ReaderOnCurrentGpu(config, rank=rank, world=world, **options)
            if options:
                raise ConfigError(f"give {', '.join(options)} to the Reader, or the Dataset a config in its place")
            reader = ReaderOnCurrentGpu.like(config, rank, world)
            reader.load_state_dict(config.state_dict())
            return reader

        if isinstance(config, Reader) and config.world > 1 and (group, rank, world) == (None, None, None):
            rank, world = config.rank, config.world
        self._assumes_no_ranks, self._has_placeholder = False, placeholder
        if rank is not None and world is not None and group is None:
            self._reader = open_reader(rank, world)
        elif rank is not None or world is not None:
            raise ConfigError("give rank and world together, and then no group")
        elif group is not None or has_ranks():
            self._reader = open_together(open_reader, group)
        else:
            self._assumes_no_ranks = True
            if self._needs_rank_at_once:
                self._check_alone()
            self._reader = open_reader(0, 1)

        self._place = SharedPlace()

    def _check_alone(self) -> None:
        if self._assumes_no_ranks and (has_ranks() or os.environ.get("WORLD_SIZE", "1") not in ("", "1")):
            raise ConfigError(
                "every rank would read all the data: make the Dataset after init_process_group, "
                "or give it rank and world"
            )

    def __iter__(self) -> Iterator[Batch]:
        """The next epoch, or the rest of one after `load_state_dict`. What a loop leaves unread is passed over."""
        return iter(()) if _is_idle_worker() else _Loop(self)

    def _begin_loop(self) -> None:
        self._check_alone()
        if get_worker_info() is not None and self._reader.device != "cpu":
            raise ConfigError("batches on a GPU cannot leave a DataLoader's worker; give it num_workers=0")
        order = self._reader.options["order"]
        has_epochs = order["epoch_size"] or order.get("epoch_steps")
        if get_worker_info() is not None and order["cross_sweeps"] and not has_epochs:
            raise ConfigError("under DataLoader workers, order.cross_sweeps needs order.epoch_size or epoch_steps")
        self._catch_up()

    def __len__(self) -> int:
        """The batches in the whole of the current `epoch`, on this rank."""
        if not self._place.is_behind:
            return len(self._reader)
        probe = self._reader.with_options()
        probe.load_state_dict(self._reader.state_dict())
        probe.seek_epoch(self.epoch)
        return len(probe)

    def __bool__(self) -> bool:
        return True

    def largest_batches(self) -> list[Batch]:
        """`Reader.largest_batches`, as tensors. The dataset stays where it is, and each batch has that `state`."""
        reader = self._reader
        world = reader.world if reader.options["order"]["split"] == "slices" else 1
        return [Batch._of(batch, reader.state_dict(), world) for batch in reader.largest_batches()]

    @property
    def epoch(self) -> int:
        """The epoch of the next batch; once a worker has begun a loop, of the next loop."""
        return self._place.next_epoch if self._place.is_behind else self._reader.epoch

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop that of `epoch`. A state just loaded from within that epoch keeps its place."""
        if self._place.state is not None:
            self._catch_up()
        if self._place.is_behind:
            self._reader.seek_epoch(epoch)
        elif self._place.is_within_epoch and self._reader.epoch == epoch:
            return
        else:
            self._reader.set_epoch(epoch)
        self._place.announce(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch. Once workers have read, this process cannot know it: use `Batch.state`."""
        if get_worker_info() is None and self._place.is_behind:
            raise StateError("a DataLoader's worker reads ahead of this process; save `batch.state` of the last batch")
        # torchdata's StatefulDataLoader asks each worker, and may do so before it has begun.
        if not _is_idle_worker():
            self._catch_up()
        return self._reader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continues from a saved state. One of another corpus or order raises `StateError` with the cause."""
        self._reader.load_state_dict(state)
        if not _is_idle_worker():
            self._place.announce(LOADED)

    @property
    def streams(self) -> dict[str, StreamInfo]:
        """The streams, as minibatches have them."""
        return self._reader.streams

    @property
    def reader(self) -> Reader:
        """This process's reader, for its corpus, its report and its batch size. A worker has a copy."""
        return self._reader

    @property
    def _is_loaded(self) -> bool:
        """Whether the next loop goes on with a run that began before it."""
        return self._place.is_within_epoch and self._reader.sample > 0

    def _replace_reader(self, reader: Reader, is_loaded: bool) -> None:
        self._reader = reader
        self._place.announce(LOADED if is_loaded else reader.epoch)

    def _catch_up(self) -> None:
        if not self._place.is_behind:
            return
        if (state := self._place.state) is None:
            self._reader.seek_epoch(self._place.next_epoch)
        else:
            self._reader.load_state_dict(state)
        self._place.note_caught_up()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker cannot see for itself that there are other ranks.
        self._check_alone()
        return vars(self)


class _Loop(Loop[Batch]):
    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset.reader)
        self._dataset, self._has_announced = dataset, False

    def begin(self) -> None:
        self._dataset._begin_loop()
        super().begin()

    def take(self) -> Batch | None:
        return self._reader._deliver(self._as_tensors, loop=self, with_state=True)

    def keep_place(self) -> None:
        super().keep_place()
        self._dataset._place.announce(self._reader.epoch, self._reader.state_dict())
        self._has_announced = False
        # A worker that read on would pass batches that the DataLoader throws away when a new loop begins.
        self._is_closed = get_worker_info() is not None

    def _as_tensors(self, batch: _batch.Batch, state: str) -> Batch:
        if not self._has_announced:
            self._dataset._place.announce(batch.epoch + 1)
            self._has_announced = True
        converted = Batch._of(batch, json.loads(state), self._reader.world)
        # In bptt mode the slots stay, so a batch has its shape even when it is empty.
        if self._dataset._has_placeholder and all(0 in stream.grid for stream in batch.streams.values()):
            return with_placeholder(converted, batch, self._reader._handle.placeholder_lengths())
        return converted

    # torchdata saves these beside the dataset's state. It restores even a loop that has finished, lets
    # its workers read ahead, and throws their batches away. So such a loop must not begin the next epoch.
    def state_dict(self) -> dict[str, bool]:
        return {"is_complete": self.is_complete}

    def load_state_dict(self, state: Mapping[str, bool]) -> None:
        self.is_complete = state["is_complete"]
        if self.is_complete:
            self._dataset._place.announce(self._reader.epoch)


def _is_idle_worker() -> bool:
    worker = get_worker_info()
    return worker is not None and worker.id > 0


def _refuse_collating(*_: object, **__: object) -> NoReturn:
    raise ConfigError("a framefeed Dataset gives whole minibatches; give the DataLoader batch_size=None")


default_collate_fn_map[Batch] = _refuse_collating
