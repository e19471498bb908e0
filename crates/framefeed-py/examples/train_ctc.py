"""Trains a small speech recogniser with CTC, from audio and transcripts, and validates it after each epoch.

    torchrun --standalone --nproc-per-node 2 train_ctc.py LibriSpeech/train-clean-100 --valid LibriSpeech/dev-clean

The corpus is anything that `framefeed init` recognises and finds transcripts in. Without --valid, a tenth of it is
held out for validation. Training stops early if the model transcribes all of its training set.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.functional import ctc_loss
from torch.nn.parallel import DistributedDataParallel

from framefeed.torch import Batch, Dataset

BINS, WIDTH = 80, 128
STREAMS = {
    "audio": {"features": {"preset": "lhotse", "bins": BINS}, "normalize": {"per": "utterance"}},
    # Bytes need no vocabulary. `framefeed vocab` writes the list for "chars", and a SentencePiece model works too.
    "tokens": {"tokenizer": "bytes", "reserve_blank": True},
}


class Recognizer(nn.Module):
    """Convolutions that halve the frame rate."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.front = nn.Conv1d(BINS, WIDTH, 5, stride=2, padding=2)
        self.layers = nn.ModuleList(nn.Conv1d(WIDTH, WIDTH, 5, padding=2) for _ in range(3))
        self.output = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, classes), nn.LogSoftmax(2))

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        hidden, lengths = self.front(features.mT).relu(), (lengths + 1) // 2
        # Padding must look the same whatever else is in the batch.
        is_speech = (torch.arange(hidden.shape[2]) < lengths[:, None, None]).to(hidden.device)
        for layer in self.layers:
            hidden = hidden + layer(hidden * is_speech).relu()
        return self.output(hidden.mT), lengths


def join_ranks() -> torch.device:
    if not torch.cuda.is_available():
        dist.init_process_group("gloo")
        return torch.device("cpu")
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    return torch.device("cuda", torch.cuda.current_device())


def recognize(model: nn.Module, batch: Batch) -> tuple[Tensor, list[str]]:
    """The sum of the utterances' losses, and their transcripts."""
    (scores, lengths), tokens = model(batch["audio"], batch.streams["audio"].lengths), batch.streams["tokens"]
    loss = ctc_loss(scores.transpose(0, 1), tokens.data, lengths, tokens.lengths, reduction="sum", zero_infinity=True)
    paths = (best[:length].unique_consecutive() for best, length in zip(scores.argmax(2), lengths))
    return loss, [tokens.info.decode(path) for path in paths]


def validate(model: nn.Module, data: Dataset, device: torch.device) -> str:
    """Each rank takes a share of the utterances, and the sums are over all ranks."""
    totals = torch.zeros(3, dtype=torch.float64, device=device)
    with torch.no_grad():
        for batch in data:
            if batch.num_sequences:
                loss, guesses = recognize(model, batch)
                wrong = sum(guess != text for guess, text in zip(guesses, batch["text"]))
                totals += totals.new_tensor([loss.item(), wrong, batch.num_sequences])
    dist.all_reduce(totals)
    losses, mistakes, utterances = totals.tolist()
    return f"loss {losses / utterances:.1f}, {mistakes:.0f} of {utterances:.0f} wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder or a manifest")
    parser.add_argument("--valid", type=Path, help="the validation set")
    parser.add_argument("--field", default="text", help="the field with the transcripts")
    parser.add_argument("--seconds", type=float, default=12, help="the speech in a batch of each rank")
    parser.add_argument("--epochs", type=int, default=1000, help="the most that are trained")
    arguments = parser.parse_args()
    device = join_ranks()

    streams = STREAMS | {"tokens": STREAMS["tokens"] | {"field": arguments.field}}
    options: dict[str, Any] = {"streams": streams, "batch": {"seconds": arguments.seconds}, "device": device}
    if arguments.valid:
        data = Dataset(arguments.corpus, **options)
        valid = Dataset(arguments.corpus, evaluate=arguments.valid, **options)
    else:
        data = Dataset(arguments.corpus, select={"part": [0.0, 0.9]}, **options)
        valid = Dataset(arguments.corpus, select={"part": [0.9, 1.0]}, evaluate=True, **options)
    torch.manual_seed(0)
    model = DistributedDataParallel(Recognizer(data.streams["tokens"].dim).to(device))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)

    for epoch in range(arguments.epochs):
        heard: dict[str, tuple[str, str]] = {}
        for batch in data:
            assert batch.total_sequences is not None
            if batch.num_sequences:
                loss, guesses = recognize(model, batch)
                heard.update(zip(batch.keys, zip(guesses, batch["text"])))
            else:
                # A rank whose share of the step is empty must still join the others for the gradient.
                loss = model(torch.zeros(1, 1, BINS, device=device), torch.ones(1))[0].sum() * 0
            optimizer.zero_grad()
            # DDP averages over ranks. With this factor, the loss is the mean over all their utterances.
            torch.autograd.backward(loss * dist.get_world_size() / batch.total_sequences)
            nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimizer.step()

        wrong = torch.tensor(sum(guess != text for guess, text in heard.values()), device=device)
        dist.all_reduce(wrong)
        validation = validate(model.module, valid, device)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: {int(wrong)} wrong in training; validation {validation}", flush=True)
        if wrong == 0:
            print("".join(f"{key} {guess}\n" for key, (guess, _) in heard.items()), end="", flush=True)
            break
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
