"""Trains a small speaker classifier on random crops of augmented speech, and tests it on the middle of each utterance.

    python train_speakers.py LibriSpeech/test-other

The corpus is anything that `framefeed init` recognises and finds speakers in.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from framefeed.torch import Dataset

BINS, WIDTH = 40, 64
STREAMS = {
    "audio": {
        "augment": {"gain_db": [-6, 6], "dither": 1e-3},
        "features": {"preset": "lhotse", "bins": BINS},
        "masks": {"time": 1, "time_width": 10, "fill": "mean"},
    },
    "speaker": {"tokenizer": "label"},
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder or a manifest")
    parser.add_argument("--steps", type=int, default=1000)
    arguments = parser.parse_args()

    order = {"epoch_steps": arguments.steps, "cross_sweeps": True}
    training = Dataset(arguments.corpus, streams=STREAMS, batch=BATCH, order=order)
    torch.manual_seed(0)
    model = Classifier(training.streams["speaker"].dim)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for batch in training:
        optimizer.zero_grad()
        torch.autograd.backward(cross_entropy(model(batch["audio"]), batch["speaker"][:, 0]))
        optimizer.step()

    clean = Dataset(arguments.corpus, streams=STREAMS, batch=BATCH, augment=False)
    with torch.no_grad():
        is_right = torch.cat([model(batch["audio"]).argmax(1) == batch["speaker"][:, 0] for batch in clean])
    print(
        f"{int(is_right.sum())} of {len(is_right)} utterances right, among {training.streams['speaker'].dim} speakers"
    )


if __name__ == "__main__":
    main()
