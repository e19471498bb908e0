"""Trains a frame classifier with DistributedDataParallel, and resumes exactly if it is run again.

    torchrun --standalone --nproc-per-node 2 train_ddp.py train.toml --valid valid.toml --checkpoint run.pt

The configs have the streams `features` and `labels`. Without --valid, a fifth of the utterances is held out for
validation. A run may resume on another number of processes.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel

from framefeed.torch import Batch, Dataset


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path, help="the training set")
    parser.add_argument("--valid", type=Path, help="the config of the validation set")
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"), help="where to save and resume")
    parser.add_argument("--save-every", type=int, default=1000, metavar="STEPS")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--hidden", type=int, default=256, help="the units of the hidden layer")
    parser.add_argument("--cpu", action="store_true", help="use gloo on the CPU even if there are GPUs")
    return parser.parse_args()


def join_ranks(use_gpu: bool) -> torch.device:
    if not use_gpu:
        dist.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    # NCCL sends objects, such as the datasets' fingerprints, through the current device.
    torch.cuda.set_device(device)
    dist.init_process_group("nccl")
    return device


def save(checkpoint: dict[str, Any], path: Path) -> None:
    """A kill at any moment leaves either the old checkpoint or the new one."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        torch.save(checkpoint, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def load(path: Path) -> dict[str, Any] | None:
    """Rank 0 reads for all, so the others need not see its disk."""
    found = [torch.load(path, map_location="cpu") if dist.get_rank() == 0 and path.exists() else None]
    dist.broadcast_object_list(found)
    return found[0]


def score(model: nn.Module, batch: Batch, totals: torch.Tensor) -> torch.Tensor:
    """The summed loss, which for an empty share is 0, not NaN. `totals` gains it, the hits and the samples."""
    logits, labels = model(batch["features"]), batch["labels"]
    loss = cross_entropy(logits, labels, reduction="sum")
    totals += torch.stack([loss.detach(), (logits.argmax(1) == labels).sum(), loss.new_tensor(len(labels))])
    return loss


def summarize(totals: torch.Tensor) -> str:
    dist.all_reduce(totals)
    loss, hits, samples = totals.tolist()
    return f"loss {loss / samples:.4f}, accuracy {hits / samples:.1%} of {samples:.0f} frames"


def main() -> None:
    arguments = parse_arguments()
    device = join_ranks(torch.cuda.is_available() and not arguments.cpu)
    rank, world = dist.get_rank(), dist.get_world_size()

    # Under this split all ranks take the same number of steps, so none waits for a gradient in vain.
    options: dict[str, Any] = {"batch": {"layout": "packed"}, "order": {"split": "batches"}, "device": device}
    if arguments.valid:
        train, valid = Dataset(arguments.config, **options), Dataset(arguments.valid, evaluate=True, **options)
    else:
        train = Dataset(arguments.config, select={"part": [0.0, 0.8]}, **options)
        valid = Dataset(arguments.config, select={"part": [0.8, 1.0]}, evaluate=True, **options)

    torch.manual_seed(0)
    inputs, hidden, classes = train.streams["features"].dim, arguments.hidden, train.streams["labels"].dim
    model = nn.Sequential(nn.Flatten(), nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, classes)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    step = 0
    if checkpoint := load(arguments.checkpoint):
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        train.load_state_dict(checkpoint["reader"])
        step = checkpoint["step"]
    replicated = DistributedDataParallel(model)

    for epoch in range(train.epoch, arguments.epochs):
        trained, validated = torch.zeros(2, 3, dtype=torch.float64, device=device)
        model.train()
        for batch in train:
            assert batch.total_samples is not None
            optimizer.zero_grad()
            # A rank with an empty share takes the step too. DDP averages over ranks; with this
            # factor the gradient is the mean over all their samples, however unequal the shares.
            loss = score(replicated, batch, trained) * (world / batch.total_samples)
            torch.autograd.backward(loss)
            optimizer.step()
            step += 1
            if rank == 0 and (step % arguments.save_every == 0 or batch.end_of_epoch):
                weights = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                save(weights | {"reader": batch.state, "step": step}, arguments.checkpoint)

        model.eval()
        with torch.no_grad():
            for batch in valid:
                score(model, batch, validated)
        report = f"epoch {epoch}: training {summarize(trained)}; validation {summarize(validated)}"
        if rank == 0:
            print(report, flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
