"""Makes accelerate treat a `Loader` as it does a `DataLoader`.

accelerate has no hook for other loaders, so `teach_accelerator` wraps the methods that must know of them.
Nothing here imports accelerate before the program has.
"""

from __future__ import annotations

import functools
import math
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ._batch import Batch
from ._ranks import Share


def current_state() -> Any:
    """The `AcceleratorState`, or `None` if no `Accelerator` has been made."""
    if "accelerate" not in sys.modules:
        return None
    from accelerate.state import AcceleratorState, is_initialized

    return AcceleratorState() if is_initialized() else None


def _processes_in_replica(state: Any) -> int:
    """The processes that hold one copy of the model between them, and so need the same batches."""
    mesh = getattr(state, "ds_device_mesh", None) or getattr(state, "device_mesh", None)
    names = () if mesh is None else mesh.mesh_dim_names
    return math.prod(mesh[name].size() for name in ("tp", "cp") if mesh is not None and name in names)


def share_of(state: Any) -> Share:
    """This process's place among those that get different batches."""
    together = _processes_in_replica(state)
    return Share(state.process_index // together, state.num_processes // together)


def given_seed() -> int | None:
    """What `set_seed` was given. It takes 32 bits, while PyTorch draws a longer seed if it has been given none."""
    seed = torch.initial_seed()
    return seed if seed < 2**32 else None


@dataclass(eq=False)
class _Step:
    """What accelerate asks of the loader that is running, and whether this process's results are to be gathered."""

    end_of_dataloader: bool = False
    remainder: int = -1
    counts: bool = True


class AcceleratedLoop(Iterator[dict[str, Any]]):
    """A loop that accelerate knows of, so that accumulation ends with the epoch and metrics can be gathered."""

    def __init__(self, batches: Iterator[Batch], convert: Callable[[Batch], dict[str, Any]]) -> None:
        from accelerate.state import GradientState

        state = current_state()
        self._is_copy = state is not None and state.process_index % _processes_in_replica(state) > 0
        self._batches, self._convert, self._step = batches, convert, _Step()
        GradientState()._add_dataloader(self._step)
        self._leave = weakref.finalize(self, lambda step: GradientState()._remove_dataloader(step), self._step)

    def __next__(self) -> dict[str, Any]:
        try:
            batch = next(self._batches)
        except StopIteration:
            self._leave()
            raise
        self._step.end_of_dataloader = batch.end_of_epoch
        self._step.counts = batch.num_sequences > 0 and not self._is_copy
        return self._convert(batch)


def _gather_rows(accelerator: Any, counts: bool, tensor: Tensor) -> Tensor:
    """The rows of all the processes in turn, however many each has."""
    own = (tensor if tensor.dim() else tensor[None]).detach().to(accelerator.device)
    own = own if counts else own[:0]
    numbers = accelerator.gather(torch.tensor([len(own)], device=own.device)).tolist()
    room = max(*numbers, 1)
    padded = torch.cat([own, own.new_zeros(room - len(own), *own.shape[1:])])
    return torch.cat([rows[:number] for rows, number in zip(accelerator.gather(padded).split(room), numbers)])


def _gathering_unequal_batches(gather_for_metrics: Callable[..., Any]) -> Callable[..., Any]:
    from accelerate.utils import gather_object, recursively_apply

    @functools.wraps(gather_for_metrics)
    def gather(accelerator: Any, input_data: Any, use_gather_object: bool = False) -> Any:
        step = accelerator.gradient_state.active_dataloader
        if not isinstance(step, _Step) or accelerator.num_processes == 1:
            return gather_for_metrics(accelerator, input_data, use_gather_object)
        try:
            recursively_apply(lambda tensor: tensor, input_data, error_on_other_type=True)
        except TypeError:
            use_gather_object = True
        # A placeholder's empty list of keys looks like a list of tensors, so the processes decide together.
        if accelerator.gather(torch.tensor([int(use_gather_object)], device=accelerator.device)).any():
            return gather_object(input_data if step.counts else [])
        return recursively_apply(functools.partial(_gather_rows, accelerator, step.counts), input_data)

    return gather


@functools.cache
def teach_accelerator(loader_class: type[Any]) -> None:
    """From now on, `prepare` calls such a loader's `_prepare`, and `gather_for_metrics` takes unequal batches."""
    from accelerate import Accelerator

    def telling_loaders(prepare: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(prepare)
        def tell(accelerator: Any, *objects: Any, **options: Any) -> Any:
            for loader in objects:
                if isinstance(loader, loader_class):
                    loader._prepare(accelerator)
            return prepare(accelerator, *objects, **options)

        return tell

    # `prepare(Loader(...))` looks the method up before the first loader is made, and DeepSpeed skips `_prepare_one`.
    for name in ("prepare", "_prepare_one"):
        setattr(Accelerator, name, telling_loaders(getattr(Accelerator, name)))
    Accelerator.gather_for_metrics = _gathering_unequal_batches(Accelerator.gather_for_metrics)
