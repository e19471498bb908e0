"""Hands the parts of a job to Ray or to an executor. Only their numbers go there, and nothing comes back."""

import contextlib
import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import Any, NamedTuple

from . import _hooks, _native
from ._errors import ConfigError, DataError, Error, StoreError
from ._evaluator import suggest_onnx_runtime

BAR_WIDTH = 40
MERGES = 4
"""A merge can ask for some parts again, as when they have the keys of earlier ones."""


class GivenJob(NamedTuple):
    """A job as Rust takes it."""

    arguments: list[str]
    hooks: list[tuple[str, str, _hooks.Hook]]
    prepare: _hooks.Prepare | None
    function_digest: str


@dataclasses.dataclass
class Job:
    """The command's arguments after its name, and the functions that travel with them."""

    arguments: list[str]
    hooks: list[tuple[str, str, _hooks.Hook]] = dataclasses.field(default_factory=list)
    prepare: _hooks.Prepare | None = None
    function_digest: str = ""
    folder: str = dataclasses.field(default_factory=os.getcwd)

    def given(self, *more: str) -> GivenJob:
        appliers = [(kind, name, functools.partial(_hooks.apply, kind, hook)) for kind, name, hook in self.hooks]
        command, *arguments = self.arguments
        return GivenJob(["framefeed", command, *more, *arguments], [*appliers], self.prepare, self.function_digest)

    def run_part(self, number: int, count: int, threads: int | None = None) -> None:
        """This runs on a worker, which starts in a folder of its own."""
        os.chdir(self.folder)
        if threads:
            os.environ["RAYON_NUM_THREADS"] = str(threads)
        more = [f"--set=prefetch.threads={threads}"] * bool(threads)
        if self.arguments[0] == "eval":
            suggest_onnx_runtime()
        _native.run_job_part(self.given(*more), number, count)

    def run(self, run_parts: Callable[[list[int], int], Iterable[object]]) -> _native.FinishedJob:
        """`run_parts` gets the numbers of those that are to be done and the count of all, and yields as each ends."""
        count, missing = _native.plan_job(self.given())
        for _ in range(MERGES):
            if missing:
                _show_progress(count - len(missing), count)
                for done, _ in enumerate(run_parts(missing, count), count - len(missing) + 1):
                    _show_progress(done, count)
            finished, missing = _native.merge_job(self.given(), count)
            if finished:
                return finished
        raise DataError("the corpus's files keep changing while the job runs")


def _show_progress(done: int, count: int) -> None:
    if sys.stderr.isatty():
        bar = ("█" * (BAR_WIDTH * done // count)).ljust(BAR_WIDTH, "░")
        print(f"\r{bar} {done}/{count} parts", end="\n" * (done == count), file=sys.stderr, flush=True)


def on_executor(job: Job, executor: Executor) -> _native.FinishedJob:
    def run_parts(missing: list[int], count: int) -> Iterator[None]:
        # The futures of submitit and of Dask's client are not those of the standard library, but have these methods.
        futures = [executor.submit(job.run_part, number, count) for number in missing]
        try:
            while futures:
                yield futures[0].result()
                del futures[0]
        finally:
            for future in futures:
                future.cancel()

    return job.run(run_parts)


def on_ray(job: Job, address: str | None, num_cpus: int = 1, retries: int = 3) -> _native.FinishedJob:
    def run_parts(missing: list[int], count: int) -> Iterator[None]:
        ray = connect()
        task = ray.remote(num_cpus=num_cpus, max_retries=retries, retry_exceptions=[StoreError])(Job.run_part)
        shared = ray.put(job)
        waiting = [task.remote(shared, number, count, num_cpus) for number in missing]
        try:
            while waiting:
                (ended,), waiting = ray.wait(waiting)
                yield ray.get(ended)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise Error(f"Ray has given up on a part: {error} A rerun does only what is missing.") from error
        finally:
            for part in waiting:
                ray.cancel(part)

    with contextlib.ExitStack() as connections:
        # Ray is started only once the job has been checked, and only if a part is missing.
        connect = functools.cache(lambda: connections.enter_context(_connected(address)))
        return job.run(run_parts)


@contextlib.contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    """A connection that the program has made itself is used as it is, and stays open."""
    try:
        import ray
    except ImportError as error:
        raise ConfigError("a job on Ray needs that package: pip install 'framefeed[ray]'") from error
    if ray.is_initialized():
        yield ray
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address or None, **{} if address else {"include_dashboard": False}, logging_level="warning")
    except ConnectionError as error:
        raise ConfigError(f"cannot reach Ray at {address or 'the address of its last cluster'}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()
