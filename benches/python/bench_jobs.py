"""Time `extract` in one process and through a Ray that is up, beside Lhotse's `compute_and_store_features`.

python bench_jobs.py COMMAND CLIPS RUNS [--peers]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import framefeed
import framefeed.jobs

CORES = 2
COPIES = {"flac": 4, "opus": 5}
"""How often each file is listed, for about 20 and 10 hours."""
PEER_RUNS = 3
STREAM = "[streams.audio]\naudio.rate = 16000\nfeatures = { preset = 'lhotse', bins = 80 }\n"

Run = Callable[[Path], object]


def start_ray(home: Path) -> None:
    """All of it stays on loopback. Without the file, Ray asks the clouds' metadata addresses where it runs."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ |= {"HOME": str(home), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    import ray

    ray.init("local", num_cpus=CORES, include_dashboard=False, logging_level="error", _temp_dir=str(home))


def write_config(clips: Path, codec: str) -> tuple[Path, float]:
    """Gives the config, and the seconds of its corpus."""
    lines = [json.loads(line) for line in (clips / f"{codec}.json").read_text().splitlines()] * COPIES[codec]
    rows = (f"{number},{line['audio_filepath']},{line['duration']}\n" for number, line in enumerate(lines))
    (clips / f"jobs-{codec}.csv").write_text("id,audio,duration\n" + "".join(rows))
    config = clips / f"jobs-{codec}.toml"
    config.write_text(f"strict = true\n[corpora.train]\nformat = 'table'\npath = 'jobs-{codec}.csv'\n{STREAM}")
    return config, sum(line["duration"] for line in lines)


def load_lhotse() -> None:
    import lhotse  # noqa: F401 - A worker imports it before the clock starts.
    import torch

    torch.set_num_threads(1)


def with_lhotse(clips: Path, codec: str, pool: Executor, storage: str) -> Run:
    import lhotse

    load_lhotse()
    once = lhotse.CutSet.from_cuts(
        lhotse.Recording.from_file(path).to_cut() for path in sorted(clips.glob(f"{codec}/*"))
    )
    once = once if once[0].sampling_rate == 16000 else once.resample(16000)
    cuts = lhotse.CutSet.from_cuts(cut.with_id(f"{copy}-{cut.id}") for copy in range(COPIES[codec]) for cut in once)
    options = {"num_jobs": CORES, "executor": pool, "storage_type": getattr(lhotse, storage), "progress_bar": False}
    return lambda folder: cuts.compute_and_store_features(lhotse.Fbank(), folder, **options)


def seconds_of(run: Run, folder: Path) -> float:
    folder.mkdir()
    # What the last run has left to write would slow this one.
    os.sync()
    started = time.perf_counter()
    run(folder)
    seconds = time.perf_counter() - started
    shutil.rmtree(folder)
    return seconds


def contenders(config: Path, command: str) -> list[Run]:
    def alone(folder: Path) -> Any:
        return subprocess.run([command, "extract", config, "-o", folder / "f.ark"], check=True, capture_output=True)

    return [alone, lambda folder: framefeed.jobs.extract(config, folder / "f.ark")]


def main(command: str, clips: Path, runs: int, with_peers: bool) -> None:
    output = clips / "jobs-output"
    shutil.rmtree(output, ignore_errors=True)
    with ProcessPoolExecutor(CORES, get_context("spawn"), load_lhotse) as pool:
        for codec in COPIES:
            config, seconds = write_config(clips, codec)
            ours = contenders(config, command)
            storages = ["LilcomChunkyWriter", "NumpyFilesWriter"] * with_peers
            everyone = ours + [with_lhotse(clips, codec, pool, storage) for storage in storages]
            for warming in [pool.submit(time.sleep, 1) for _ in range(CORES * with_peers)]:
                warming.result()
            seconds_of(ours[1], output)
            turns = [
                [seconds_of(run, output) for run in (everyone if turn < PEER_RUNS else ours)] for turn in range(runs)
            ]
            alone, on_ray, *peers = (
                statistics.median(turn[place] for turn in turns if place < len(turn)) for place in range(len(everyone))
            )
            cells = [f"{alone:.2f} s", f"{on_ray:.2f} s ({on_ray / alone:.2f}×)"]
            cells += [f"{own:.1f} s ({own / on_ray:.1f}× Ray's)" for own in peers]
            print(f"| {seconds / 3600:.0f} hours of {codec} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        start_ray(Path(home))
        main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), "--peers" in sys.argv)
