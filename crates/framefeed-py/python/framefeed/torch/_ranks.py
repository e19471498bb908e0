"""Lets the ranks of a process group agree: they open a corpus all or none, and take one seed."""

from __future__ import annotations

import atexit
import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch.distributed as dist

from .._errors import ConfigError, DataError
from .._reader import Reader

T = TypeVar("T")


class Share(NamedTuple):
    """A process's place among those that get different batches."""

    rank: int
    world: int


def has_ranks() -> bool:
    """Whether this is one of several training processes that have met."""
    return dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1


@functools.cache
def _yield_to_gloo_at_exit() -> None:
    """Gloo's threads need the GIL to free the tensors of the last collective. If the interpreter has begun to
    finalise by the time they get it, the process aborts, and a finished run looks like a failed one."""
    atexit.register(time.sleep, 0.2)


def open_together(open_reader: Callable[[int, int], Reader], group: dist.ProcessGroup | None) -> Reader:
    """Calls `open_reader(rank, world)`. Every rank raises if one fails, or if they would not cut the same batches."""
    rank, world = dist.get_rank(group), dist.get_world_size(group)
    if rank < 0:
        raise ConfigError("this process is not in the group")
    _yield_to_gloo_at_exit()
    try:
        reader = open_reader(rank, world)
        description = _describe(reader)
    except Exception as error:
        _gather(f"{type(error).__name__}: {error}", world, group)
        raise

    found = _gather(description, world, group)
    for other, theirs in enumerate(found):
        if isinstance(theirs, str):
            raise DataError(f"rank {other} cannot open the corpus: {theirs}")
    for other, theirs in enumerate(found):
        if theirs["fingerprint"] != found[0]["fingerprint"]:
            first, second = (f"rank {at} has {found[at]['fingerprint']}{found[at]['skipped']}" for at in (0, other))
            raise DataError(f"the ranks do not have the same corpus: {first}; {second}")
        for key in found[0]["options"] | theirs["options"]:
            first, second = (found[at]["options"].get(key) for at in (0, other))
            if first != second:
                raise ConfigError(f"{key} is {first} on rank 0, but {second} on rank {other}")
    return reader


def of_first_rank(own: T, group: dist.ProcessGroup | None) -> T:
    """What the group's first rank gives."""
    first: T = _gather(own, dist.get_world_size(group), group)[0]
    return first


def _describe(reader: Reader) -> dict[str, Any]:
    skipped, tables = reader.report.skipped, reader.options
    options = {f"{table}.{key}": value for table in ("order", "batch") for key, value in tables[table].items()}
    position = reader.state_dict()["position"]
    options |= {"the mix of the corpora": position.get("mix"), "augment.speed": position.get("variety")}
    return {
        "fingerprint": reader.fingerprint,
        "skipped": f" (it skipped {len(skipped)}, such as {skipped[0]})" if skipped else "",
        "options": options | {"streams": [(info.name, info.shape) for info in reader.streams.values()]},
    }


def _gather(own: object, world: int, group: dist.ProcessGroup | None) -> list[Any]:
    found: list[Any] = [None] * world
    dist.all_gather_object(found, own, group)
    return found
