"""Time the `webdataset` package over one shuffled sweep of a folder of shards, with Lhotse's 80 filter banks.

    bench_webdataset.py FOLDER

Two workers each decode, compute, sort a buffer by length, and pad batches of 200 seconds.
"""

import io
import json
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import soundfile
import torch
import webdataset
from lhotse import Fbank, FbankConfig

FRAMES_IN_A_BATCH = 20_000
SORTED_AT_ONCE = 300


def batches(samples: Iterable[dict[str, Any]]) -> Iterator[tuple[torch.Tensor, int, list[str]]]:
    fbank = Fbank(FbankConfig(num_mel_bins=80))

    def compute(sample: dict[str, Any]) -> tuple[torch.Tensor, str]:
        audio, rate = soundfile.read(io.BytesIO(sample["flac"]), dtype="float32")
        return torch.from_numpy(fbank.extract(audio, rate)), json.loads(sample["json"])["text"]

    computed = map(compute, samples)
    while buffer := sorted(islice(computed, SORTED_AT_ONCE), key=lambda own: -len(own[0])):
        while buffer:
            count = max(FRAMES_IN_A_BATCH // len(buffer[0][0]), 1)
            batch, buffer = buffer[:count], buffer[count:]
            features = [own[0] for own in batch]
            padded = torch.nn.utils.rnn.pad_sequence(features, batch_first=True)
            yield padded, sum(map(len, features)), [own[1] for own in batch]


def main(folder: str) -> None:
    started = time.perf_counter()
    shards = sorted(map(str, Path(folder).glob("*.tar")))
    dataset = webdataset.WebDataset(shards, shardshuffle=len(shards)).shuffle(1000).compose(batches)
    frames = sum(own[1] for own in torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2))
    print(json.dumps({"frames": frames, "audio_s": frames / 100, "total_s": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
