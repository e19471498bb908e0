"""Runs `index`, `check`, `stats`, `extract`, `pack` and `eval` in parts, on Ray or on any executor of `concurrent.futures`.

    framefeed.jobs.extract("train.toml", "fbank.ark", parts=100)

Every worker must see the config, the corpus and the output under the same paths. A rerun does only what is missing.
"""

import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from . import _hooks, _native
from ._engines import Job, on_executor, on_ray
from ._evaluator import suggest_onnx_runtime
from ._function_digest import FunctionDigest
from ._hooks import Prepare, Step, Transform
from ._statistics import Statistics

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Options", "check", "evaluate", "extract", "index", "pack", "stats"]

Steps = Mapping[str, Step | Sequence[Step]]


class Options(TypedDict, total=False):
    """What every job takes.

    Attributes:
        parts: The number of parts. Default: that of an earlier run, or else one for about 10,000 utterances, and at
            least 8.
        executor: What runs the parts in place of Ray.
        address: That of Ray's cluster. Default: one that is running, or else a new one on this machine.
        num_cpus: The cores of each task on Ray. Default: 1.
        retries: How often Ray tries a part again whose worker has died, or whose store has failed. Default: 3.
        overrides: Changes to the config, each as `--set` takes it.
        arguments: More of the command's arguments, such as `["--compress"]`.
        prepare: As a `Reader` takes it.
        version: Stands for your functions, in place of a digest of their code and variables. A rerun must have the same.
    """

    parts: int
    executor: Executor
    address: str
    num_cpus: int
    retries: int
    overrides: Sequence[str]
    arguments: Sequence[str]
    prepare: Prepare
    version: str


def _place(text: str) -> Path | str:
    """A `Path` would spoil the slashes of a URL."""
    return text if "://" in text else Path(text)


def index(config: str | os.PathLike[str], **options: "Unpack[Options]") -> Path | str:
    """Fills the config's `index_cache`, as `framefeed index` does. Returns its folder."""
    return _place(_run(["index"], [config], [], options).paths()[0])


def check(
    config: str | os.PathLike[str], output: str | os.PathLike[str], **options: "Unpack[Options]"
) -> dict[str, Any]:
    """Reads everything, as `framefeed check` does. Saves the report as JSON, and returns it. Its `ok` tells the verdict."""
    return dict(json.loads(_run(["check", "--json", _output(output)], [config], [], options).text()))


def evaluate(
    model: str | os.PathLike[str],
    config: str | os.PathLike[str],
    report: str | os.PathLike[str],
    **options: "Unpack[Options]",
) -> dict[str, Any]:
    """Scores a model, as `framefeed eval` does. Saves the report as JSON, and returns it."""
    suggest_onnx_runtime()
    words = ["eval", "--json", f"--report={os.fspath(report)}"]
    return dict(json.loads(_run(words, [model, config], [], options).text()))


def extract(
    config: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    waveform_steps: Steps | None = None,
    steps: Steps | None = None,
    transforms: Mapping[str, Transform | Sequence[Transform]] | None = None,
    **options: "Unpack[Options]",
) -> list[Path | str]:
    """Writes a stream as `framefeed extract` does. Returns the files or their URLs, with the script last."""
    hooks = _hooks.listed(waveform_steps=waveform_steps, steps=steps, transforms=transforms)
    return [_place(own) for own in _run(["extract", _output(output)], [config], hooks, options).paths()]


def stats(
    config: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    waveform_steps: Steps | None = None,
    steps: Steps | None = None,
    **options: "Unpack[Options]",
) -> Statistics:
    """Computes and saves the statistics, as `framefeed stats` does."""
    hooks = _hooks.listed(waveform_steps=waveform_steps, steps=steps)
    return Statistics(_run(["stats", _output(output)], [config], hooks, options).text())


def pack(config: str | os.PathLike[str], output: str | os.PathLike[str], **options: "Unpack[Options]") -> Path | str:
    """Writes shards into a folder, as `framefeed pack` does. Returns the pattern that names them."""
    return _place(_run(["pack", _output(output)], [config], [], options).paths()[0])


def _output(path: str | os.PathLike[str]) -> str:
    return f"--output={os.fspath(path)}"


def _run(
    words: list[str],
    files: list[str | os.PathLike[str]],
    hooks: list[tuple[str, str, _hooks.Hook]],
    options: Options,
) -> _native.FinishedJob:
    if unknown := options.keys() - Options.__annotations__:
        raise TypeError(f"{words[0]}() got an unexpected keyword argument {min(unknown)!r}")
    words = [*words, *(f"--set={own}" for own in options.get("overrides", ()))]
    words += [f"--parts={options['parts']}"] if "parts" in options else []
    words += [*options.get("arguments", ()), "--", *(os.fspath(own) for own in files)]
    functions: dict[str, object] = {f"{kind}.{name}.{place}": own for place, (kind, name, own) in enumerate(hooks)}
    functions |= {"prepare": options["prepare"]} if options.get("prepare") else {}
    digest = FunctionDigest(dict.fromkeys(functions, options["version"]) if "version" in options else functions)
    job = Job(words, hooks, options.get("prepare"), digest.text)
    try:
        if executor := options.get("executor"):
            return on_executor(job, executor)
        return on_ray(job, options.get("address"), options.get("num_cpus", 1), options.get("retries", 3))
    finally:
        digest.note_scratch()
