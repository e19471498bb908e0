"""Time how well a PyTorch loop on a GPU is fed. It writes its own corpus of 20 hours, 1.2 GB.

    python bench_gpu.py

For each workload it prints the milliseconds of a step, without a model and with one, as medians of runs that take turns.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, repeat
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

import framefeed
from framefeed.torch import Batch, Dataset

DIM, REACH, STATES, HIDDEN = 40, 5, 9000, 2048
RUNS, WARM_UP, STEPS = 5, 20, 400
WORKLOADS: dict[str, dict[str, Any]] = {
    "frames": {"mode": "frames", "size": 1024},
    "spliced": {"size": 16384},
}
Step = Callable[[Tensor, Tensor], object]


def training_step() -> Step:
    """A hybrid acoustic model of five hidden layers, in bf16."""
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs in [DIM * (2 * REACH + 1), *[HIDDEN] * 4]:
        layers += [nn.Linear(inputs, HIDDEN), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Linear(HIDDEN, STATES)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, fused=True)

    def step(features: Tensor, labels: Tensor) -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = nn.functional.cross_entropy(model(features), labels)
        torch.autograd.backward(loss)
        optimizer.step()

    return step


def milliseconds_of(step: Step, batches: Iterable[Batch]) -> float:
    def run(some: Iterator[Batch]) -> float:
        for batch in some:
            step(batch["features"], batch["labels"])
        torch.cuda.synchronize()
        return time.perf_counter()

    batches = iter(batches)
    started = run(islice(batches, WARM_UP))
    return (run(islice(batches, STEPS)) - started) * 1000 / STEPS


def feeds(corpus: framefeed.Corpus, batch: dict[str, Any]) -> dict[str, Callable[[], Iterable[Batch]]]:
    def on(device: str) -> Dataset:
        return Dataset(corpus, batch=batch, device=device)

    def pinned() -> Iterator[Batch]:
        loader = DataLoader(on("cpu"), batch_size=None, pin_memory=True)
        return (batch.to("cuda", non_blocking=True) for batch in loader)

    return {
        "already there": lambda: repeat(next(iter(on("cpu"))).to("cuda")),
        'device="cuda"': lambda: on("cuda"),
        "batch.to": lambda: (batch.to("cuda") for batch in on("cpu")),
        "pinned batch.to": pinned,
    }


def main() -> None:
    print(torch.cuda.get_device_name(), "and PyTorch", torch.__version__)
    steps: dict[str, Step] = {"no model": lambda *_: None, "training": training_step()}
    with tempfile.TemporaryDirectory() as folder:
        framefeed.write_synthetic(folder, archives=20, archive_frames=360_000, dim=DIM, states=STATES)
        streams = {
            "features": {"format": "htk", "path": "train.scp", "context": [REACH, REACH]},
            "labels": {"format": "mlf", "path": "train.mlf", "states": "states.list"},
        }
        corpus = framefeed.Corpus(streams=streams, base=folder)
        for workload, batch in WORKLOADS.items():
            ways = feeds(corpus, batch)
            for purpose, step in steps.items():
                runs = [[milliseconds_of(step, feed()) for feed in ways.values()] for _ in range(RUNS)]
                medians = map(statistics.median, zip(*runs))
                print(f"{workload}, {purpose}:", ", ".join(f"{way} {ms:.3f}" for way, ms in zip(ways, medians)))


if __name__ == "__main__":
    main()
