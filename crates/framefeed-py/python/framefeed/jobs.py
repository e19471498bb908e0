"""Runs `extract`, `stats` and `pack` in parts, on Ray or on any executor of `concurrent.futures`.

    framefeed.jobs.extract("train.toml", "fbank.ark", parts=100)

Every worker must see the config, the corpus and the output under the same paths. A rerun does only what is missing.
"""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from . import _hooks
from ._engines import Job, on_executor, on_ray
from ._hooks import Prepare, Step, Transform
from ._statistics import Statistics

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Options", "extract", "pack", "stats"]

Steps = Mapping[str, Step | Sequence[Step]]


class Options(TypedDict, total=False):
    """What every job takes."""

    parts: int
    """The number of parts. Default: that of an earlier run, or else one for each 10,000 utterances, and at least 8."""
    executor: Executor
    """What runs the parts in place of Ray."""
    address: str
    """That of Ray's cluster. Default: one that is running, or else a new one on this machine."""
    num_cpus: int
    """The cores of each task on Ray. Default: 1."""
    retries: int
    """How often Ray tries a part again whose worker has died, or whose store has failed. Default: 3."""
    overrides: Sequence[str]
    """Changes to the config, each as `--set` takes it."""
    arguments: Sequence[str]
    """More of the command's arguments, such as `["--compress"]`."""
    prepare: Prepare
    """As a `Reader` takes it."""


def extract(
    config: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    waveform_steps: Steps | None = None,
    steps: Steps | None = None,
    transforms: Mapping[str, Transform | Sequence[Transform]] | None = None,
    **options: "Unpack[Options]",
) -> list[Path]:
    """Writes a stream as `framefeed extract` does. Returns the files, with the script last."""
    hooks = _hooks.listed(waveform_steps=waveform_steps, steps=steps, transforms=transforms)
    return _run("extract", config, output, hooks, options)


def stats(
    config: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    waveform_steps: Steps | None = None,
    steps: Steps | None = None,
    **options: "Unpack[Options]",
) -> Statistics:
    """Computes and saves the statistics, as `framefeed stats` does."""
    _run("stats", config, output, _hooks.listed(waveform_steps=waveform_steps, steps=steps), options)
    return Statistics.load(output)


def pack(config: str | os.PathLike[str], output: str | os.PathLike[str], **options: "Unpack[Options]") -> Path:
    """Writes shards into a folder, as `framefeed pack` does. Returns the pattern that names them."""
    return _run("pack", config, output, [], options)[0]


def _run(
    command: str,
    config: str | os.PathLike[str],
    output: str | os.PathLike[str],
    hooks: list[tuple[str, str, _hooks.Hook]],
    options: Options,
) -> list[Path]:
    if unknown := options.keys() - Options.__annotations__:
        raise TypeError(f"{command}() got an unexpected keyword argument {min(unknown)!r}")
    words = [f"--output={os.fspath(output)}", *(f"--set={own}" for own in options.get("overrides", ()))]
    words += [f"--parts={options['parts']}"] if "parts" in options else []
    job = Job([command, *words, *options.get("arguments", ()), "--", os.fspath(config)], hooks, options.get("prepare"))
    if executor := options.get("executor"):
        return on_executor(job, executor)
    return on_ray(job, options.get("address"), options.get("num_cpus", 1), options.get("retries", 3))
