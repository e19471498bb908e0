"""The data of validation, test and prediction."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import torch.distributed as dist
from lightning.pytorch.strategies import DDPStrategy

from ..torch import Batch
from ..torch._evaluation import FirstEpoch
from ..torch._ranks import has_ranks
from ._metrics import Counting


class Evaluation:
    """A rank whose share of the last step is empty leaves that step out, so that nothing can count a placeholder.

    It takes the step if the others would wait for it: if steps communicate, or if it has yet to log anything.
    """

    def __init__(self, batches: FirstEpoch, convert: Callable[[Batch], dict[str, Any]], strategy: object) -> None:
        self._batches, self._convert = batches, convert
        # Other strategies communicate in groups of their own.
        self._is_plain_ddp = type(strategy) is DDPStrategy
        self.ahead: deque[int] = deque()
        """The utterances of each batch whose step has not begun."""

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.ahead.clear()
        before = None
        for step, batch in enumerate(self._batches):
            collectives = self._collectives()
            are_steps_silent = before is not None and collectives == before and not self.ahead
            if not batch.num_sequences and batch.end_of_epoch and are_steps_silent:
                return
            # DDP sends its buffers in the first step, which therefore says little about the later ones.
            before = collectives if step < 2 else before
            self.ahead.append(batch.num_sequences)
            yield self._convert(batch)

    def _collectives(self) -> int | None:
        """The number of times that this process has communicated, if that is known."""
        count = getattr(dist.group.WORLD, "_get_sequence_number_for_group", None) if has_ranks() else None
        return count() if self._is_plain_ddp and count is not None else None


class Prediction(Evaluation):
    """Lightning lets the ranks predict unequal numbers of batches, so it needs no placeholder."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self._convert(batch) for batch in self._batches if batch.num_sequences)


class EvaluationSteps(Counting):
    def on_validation_batch_start(self, trainer: Any, module: Any, batch: object, step: int, index: int = 0) -> None:
        loaders = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
        loaders = list(loaders.values()) if isinstance(loaders, dict) else loaders
        loader = loaders[index] if isinstance(loaders, list | tuple) and index < len(loaders) else loaders
        if isinstance(loader, Evaluation) and loader.ahead:
            self.begin_step(module, utterances=loader.ahead.popleft())

    def on_validation_batch_end(self, *_: object) -> None:
        self.end_step()

    on_test_batch_start, on_test_batch_end = on_validation_batch_start, on_validation_batch_end
