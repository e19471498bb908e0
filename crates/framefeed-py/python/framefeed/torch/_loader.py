"""Batches as plain dicts, for frameworks that move, cast and inspect what they are given."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from .._corpus import Corpus
from .._errors import ConfigError
from .._reader import Reader
from .._tables import Table
from . import _accelerate
from ._batch import Batch
from ._dataset import Dataset
from ._device import ReaderOnCurrentGpu
from ._evaluation import FirstEpoch
from ._ranks import Share, has_ranks, of_first_rank, open_together


class _AdoptableDataset(Dataset):
    """A framework may yet give it a rank, so only a loop refuses to run without one."""

    _needs_rank_at_once = False


def lightning_seed() -> int | None:
    """What `seed_everything` was given."""
    seed = os.environ.get("PL_GLOBAL_SEED")
    return None if seed is None else int(seed)


class Loader:
    """This rank's minibatches as dicts of tensors, with a placeholder for an empty share. Each loop is the next epoch.

    It takes its rank from the framework, and its seed too unless the config has `order.seed`. With accelerate,
    give it to `prepare`, and `register_for_checkpointing` saves its place.

    Args:
        config, options: The arguments of `Dataset`.
        convert: Makes the dict from a `Batch`. Default: `Batch.as_dict`.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Table | Corpus | Reader | None = None,
        *,
        convert: Callable[[Batch], dict[str, Any]] = Batch.as_dict,
        **options: Any,
    ) -> None:
        options.setdefault("placeholder", True)
        self.dataset: Dataset = _AdoptableDataset(config, **options)
        self.convert = convert

        reader, group = self.dataset.reader, options.get("group")
        has_own_rank = options.get("rank") is not None or (isinstance(config, Reader) and config.world > 1)
        self._has_own_share = has_own_rank or group is not None
        self._has_own_seed = reader.evaluates or reader.corpus._handle.sets_seed
        self._has_own_seed |= any(change.get("order", {}).get("seed") is not None for change in reader._changes)
        self._is_prepared, self._device = False, torch.device("cpu")
        self._steps_of_scheduler, self._has_told_steps = 1, False

        state, share = _accelerate.current_state(), Share(reader.rank, reader.world)
        if state is not None and not self._has_own_share and has_ranks():
            share, self._steps_of_scheduler = _accelerate.share_of(state), state.num_processes
        # Ranks that do not communicate cannot know that `set_seed` gave them all the same.
        seed = lightning_seed() if has_own_rank and reader.world > 1 else self._seed_of_framework()
        self._reopen(share, of_first_rank(seed, group) if has_ranks() and not has_own_rank else seed)
        if "accelerate" in sys.modules:
            _accelerate.teach_accelerator(Loader)

    def _seed_of_framework(self) -> int | None:
        return lightning_seed() if _accelerate.current_state() is None else _accelerate.given_seed()

    def _reopen(self, share: Share, seed: int | None) -> None:
        """Changes the share and the seed where they differ. A loaded state keeps its place, and so its seed."""
        reader, is_loaded = self.dataset.reader, self.dataset._is_loaded
        order = {} if is_loaded else self._order_with(seed)
        if not order and share == (reader.rank, reader.world):
            return
        reopened = reader.with_options(rank=share.rank, world=share.world, order=order)
        if is_loaded:
            reopened.load_state_dict(reader.state_dict())
        else:
            reopened.set_batch_size(reader.batch_size)
            reopened.seek_epoch(self.epoch)
        self.dataset._replace_reader(reopened, is_loaded)

    def _order_with(self, seed: object) -> dict[str, object]:
        is_kept = self._has_own_seed or seed in (None, self.dataset.reader.options["order"]["seed"])
        return {} if is_kept else {"seed": seed}

    def _follow(self, accelerator: Any, seed: int | None) -> None:
        """Takes the share that `accelerator` gives this process, and its first process's seed. All must call it."""
        reader = self.dataset.reader
        share = Share(reader.rank, reader.world) if self._has_own_share else _accelerate.share_of(accelerator.state)
        self._steps_of_scheduler = 1
        if not has_ranks() or accelerator.num_processes == 1 or (self._has_own_share and share.world == 1):
            self._reopen(share, seed)
            return
        self._reopen(share, of_first_rank(seed, None))
        if self.dataset._assumes_no_ranks:
            self.dataset._assumes_no_ranks = False
            open_together(lambda *_: self.dataset.reader, None)

    def _prepare(self, accelerator: Any) -> None:
        if accelerator.split_batches and self._has_told_steps:
            raise ConfigError(
                "with split_batches, the length of a Loader before `prepare` is too great for a scheduler; "
                'leave it out, and write `order.split = "slices"` to divide each batch among the processes'
            )
        data_seed = accelerator.dataloader_config.data_seed
        self._follow(accelerator, _accelerate.given_seed() if data_seed is None else data_seed)
        self._is_prepared = True
        if accelerator.device_placement:
            self._device = accelerator.device

    def for_evaluation(self, corpus: bool | str | os.PathLike[str] | Table | Mapping[str, Any] = True) -> Loader:
        """A loader with the same arguments and `evaluate=corpus`, such as the path of a validation set.

        If this one evaluates already, `True` keeps its corpus.
        """
        reader = self.dataset.reader
        share = {"rank": reader.rank, "world": reader.world} if self._has_own_share else {}
        evaluating = self._evaluating_reader(corpus)
        return Loader(evaluating, convert=self.convert, placeholder=self.dataset._has_placeholder, **share)

    def _evaluating_reader(self, corpus: object) -> Reader:
        reader = self.dataset.reader
        opened = reader.corpus if corpus is True and reader.evaluates else reader.corpus._reopened(evaluate=corpus)
        return ReaderOnCurrentGpu.like(reader, 0, 1, opened)

    def _evaluation(self, share: Share) -> FirstEpoch:
        """What a trainer evaluates on when it is given this loader."""
        reader = self.dataset.reader
        settings = reader.corpus._settings
        is_meant_as_it_is = settings.get("evaluate") is False or settings.get("augment") is True
        reader = reader.with_options() if is_meant_as_it_is else self._evaluating_reader(True)
        return FirstEpoch(
            Dataset(reader, rank=share.rank, world=share.world, placeholder=self.dataset._has_placeholder)
        )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """The next epoch, or the rest of one after `load_state_dict`."""
        self._steps_of_scheduler = 1
        if self._is_prepared:
            return _accelerate.AcceleratedLoop(iter(self.dataset), self._convert_on_device)
        return map(self.convert, self.dataset)

    def _convert_on_device(self, batch: Batch) -> dict[str, Any]:
        return self.convert(batch if self._device.type == "cpu" else batch.to(self._device))

    def __len__(self) -> int:
        """This rank's batches in the whole of the current `epoch`.

        Until accelerate prepares it, they are those of all processes, as for a `DataLoader`: a prepared scheduler
        takes a step for each process.
        """
        self._has_told_steps |= self._steps_of_scheduler > 1
        return len(self.dataset) * self._steps_of_scheduler

    def __bool__(self) -> bool:
        return True

    def largest_batches(self) -> list[dict[str, Any]]:
        """`Dataset.largest_batches`, converted as the others are."""
        return [self._convert_on_device(batch) for batch in self.dataset.largest_batches()]

    @property
    def epoch(self) -> int:
        """The epoch of the next batch."""
        return self.dataset.epoch

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop that of `epoch`. A state just loaded from within that epoch keeps its place."""
        self.dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch."""
        return self.dataset.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continues from a saved state, which any number of ranks may have saved.

        The run keeps the seed that it began with, whatever the framework has been given since.
        """
        options = state.get("options") if isinstance(state, Mapping) else None
        seed = options.get("order.seed") if isinstance(options, Mapping) else None
        if type(seed) is int and 0 <= seed < 2**63 and (order := self._order_with(seed)):
            reader = self.dataset.reader.with_options(order=order)
            reader.load_state_dict(state)
            self.dataset._replace_reader(reader, is_loaded=True)
        else:
            self.dataset.load_state_dict(state)
