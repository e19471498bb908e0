"""Makes what a step logs count once for each of its utterances, and so not at all for a placeholder."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from lightning.pytorch import Callback
from torchmetrics import Metric

from ..torch._shadow import shadowed


class Counting(Callback):  # type: ignore[misc]
    """A subclass tells it where each step begins and ends."""

    def __init__(self) -> None:
        self._step = ExitStack()

    def begin_step(self, module: Any, utterances: int) -> None:
        self.end_step()
        self._step.enter_context(shadowed(module, log=functools.partial(_log, module.log, utterances)))
        if not utterances:
            for metric in module.modules():
                if isinstance(metric, Metric):
                    self._step.callback(vars(metric).update, copy.deepcopy(_detached_state(metric)))

    def end_step(self) -> None:
        self._step.close()

    def on_exception(self, *_: object) -> None:
        self.end_step()


def _detached_state(metric: Metric) -> dict[str, Any]:
    return {
        name: value.detach() if isinstance(value, torch.Tensor) else [part.detach() for part in value]
        for name, value in metric.metric_state.items()
    }


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _log(log: Callable[..., None], utterances: int, name: str, value: Any, *arguments: Any, **options: Any) -> None:
    size = options.get("batch_size")
    size = utterances if size is None or not utterances else size
    if not utterances and not isinstance(value, Metric):
        value = _neutral(value, options.get("reduce_fx", "mean"))
    # Lightning averages the ranks' sizes, and would round a whole number down.
    log(name, value, *arguments, **options | {"batch_size": size * 1.0})


def _neutral(value: Any, reduction: Any) -> Any:
    """What leaves a sum, a maximum or a minimum as it is."""
    number = {"max": -math.inf, "min": math.inf}.get(getattr(reduction, "__name__", str(reduction)).lower(), 0.0)
    return torch.full_like(value * 1.0, number) if isinstance(value, torch.Tensor) else number
