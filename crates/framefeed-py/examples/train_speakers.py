"""Trains a small speaker classifier on random crops of augmented speech, and tests it on utterances that are held out.

    python train_speakers.py LibriSpeech/test-other

The corpus is anything that `framefeed init` recognises and finds speakers in.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from framefeed import Reader
from framefeed.torch import Dataset

BINS, WIDTH = 40, 64
AUDIO = {
    "augment": {"gain_db": [-6, 6], "dither": 1e-3},
    "features": {"preset": "lhotse", "bins": BINS},
    "masks": {"time": 1, "time_width": 10, "fill": "mean"},
}
# Every sequence is then two seconds long, so a batch has no padding.
BATCH = {"crop_seconds": 2, "repeat_short": True, "seconds": 64, "layout": "padded"}


class Classifier(nn.Module):
    """Two layers on each frame, and the mean and the deviation of their outputs over time."""

    def __init__(self, speakers: int) -> None:
        super().__init__()
        self.frames = nn.Sequential(
            nn.LayerNorm(BINS), nn.Linear(BINS, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
        )
        self.output = nn.Linear(2 * WIDTH, speakers)

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.frames(features)
        scores: Tensor = self.output(torch.cat([hidden.mean(1), (hidden.var(1) + 1e-5).sqrt()], 1))
        return scores


def list_speakers(corpus: Path) -> list[str]:
    """The list gives each speaker a class id, and so belongs with the model. No audio is read for it."""
    names = Reader(corpus, streams={"audio": None, "text": None})
    return sorted({speaker for batch in names for speaker in batch["speaker"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder or a manifest")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--held-out", type=float, default=0.25, help="the share of the utterances to test on")
    arguments = parser.parse_args()

    speakers, border = list_speakers(arguments.corpus), 1 - arguments.held_out
    # A transcript would not fit a crop.
    streams: dict[str, Any] = {"audio": AUDIO, "speaker": {"tokenizer": "label", "states": speakers}, "text": None}
    order = {"epoch_steps": arguments.steps, "cross_sweeps": True}
    training = Dataset(arguments.corpus, streams=streams, batch=BATCH, select={"part": [0, border]}, order=order)
    held_out = Dataset(arguments.corpus, streams=streams, batch=BATCH, select={"part": [border, 1]}, evaluate=True)
    torch.manual_seed(0)
    model = Classifier(len(speakers))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for batch in training:
        optimizer.zero_grad()
        torch.autograd.backward(cross_entropy(model(batch["audio"]), batch["speaker"][:, 0]))
        optimizer.step()

    # These crops are the middle of each utterance, unaugmented.
    with torch.no_grad():
        is_right = torch.cat([model(batch["audio"]).argmax(1) == batch["speaker"][:, 0] for batch in held_out])
    print(f"{int(is_right.sum())} of {len(is_right)} held-out utterances right, among {len(speakers)} speakers")


if __name__ == "__main__":
    main()
