"""Time one shuffled, bucketed, padded sweep of the files from `make_audio.py clips`, with 2 workers.

    bench_audio.py FOLDER WORKLOAD LOADER [DECODER]

WORKLOAD  waveform   FLAC to samples
          fbank      FLAC to 80 filter banks
          mp3        48 kHz MP3, resampled to 16 kHz, to 80 filter banks
          opus       Opus, at 16 kHz, to 80 filter banks
          augmented  fbank with speeds 0.9, 1 and 1.1, noise on half at 10 to 20 dB, and SpecAugment; only for lhotse
LOADER    lhotse     as icefall sets it up
          torch      a DataLoader's processes, over the decoder, soxr and torchaudio
          spdl       SPDL's threads, over the same
DECODER   soundfile or sphn. sphn is faster, but it holds the GIL, so it is not always the better one for threads.

Prints one JSON object. `total_s` runs from opening the manifest to the last batch.
"""

import json
import os
import random
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = "1"

import torch
import torchaudio
from decoders import DECODERS, RATE, Decoder, load
from lhotse import CutSet, Fbank, Recording
from lhotse.dataset import AudioSamples, CutMix, DynamicBucketingSampler, OnTheFlyFeatures, PerturbSpeed, SpecAugment
from spdl.pipeline import PipelineBuilder
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

BATCH_SECONDS, WORKERS, FRAMES_IN_A_SECOND = 200, 2, 100
CODECS = {"waveform": "flac", "fbank": "flac", "augmented": "flac", "mp3": "mp3", "opus": "opus"}
Batch = tuple[torch.Tensor, torch.Tensor]


def write_cuts(folder: Path, name: str, pattern: str) -> None:
    if not (manifest := folder / f"{name}.cuts.jsonl").exists():
        cuts = CutSet.from_cuts(Recording.from_file(path).to_cut() for path in sorted((folder / name).glob(pattern)))
        (cuts if cuts[0].sampling_rate == RATE else cuts.resample(RATE)).to_file(manifest)


def in_processes(dataset: Any, sampler: Any) -> Iterator[Batch]:
    yield from DataLoader(dataset, sampler=sampler, batch_size=None, num_workers=WORKERS)


class WithLhotse:
    def __init__(self, folder: Path, workload: str) -> None:
        self.load = AudioSamples() if workload == "waveform" else OnTheFlyFeatures(Fbank())
        self.on_cuts, self.on_features = [], []
        if workload == "augmented":
            noise = CutSet.from_file(folder / "noise.cuts.jsonl").to_eager()
            mix = CutMix(noise, p=0.5, snr=(10, 20), pad_to_longest=False)
            self.on_cuts, self.on_features = [PerturbSpeed([0.9, 1.1], p=2 / 3), mix], [SpecAugment()]

    def __getitem__(self, cuts: CutSet) -> Batch:
        for transform in self.on_cuts:
            cuts = transform(cuts)
        values, lengths = self.load(cuts)
        for transform in self.on_features:
            values = transform(values)
        return values, lengths


def with_lhotse(folder: Path, workload: str) -> Iterable[Batch]:
    cuts = CutSet.from_file(folder / f"{CODECS[workload]}.cuts.jsonl")
    sampler = DynamicBucketingSampler(cuts, max_duration=BATCH_SECONDS, num_buckets=30, shuffle=True)
    return in_processes(WithLhotse(folder, workload), sampler)


class ByHand:
    def __init__(self, decode: Decoder, workload: str) -> None:
        self.decode, self.has_features = decode, workload != "waveform"
        self.mel = torchaudio.transforms.MelSpectrogram(RATE, n_fft=512, win_length=400, hop_length=160, n_mels=80)

    def sequence(self, path: Path) -> torch.Tensor:
        waveform = torch.from_numpy(load(self.decode, path))
        return self.mel(waveform).clamp_(min=1e-10).log_().T if self.has_features else waveform

    def __getitem__(self, paths: list[Path]) -> Batch:
        sequences = [self.sequence(path) for path in paths]
        return pad_sequence(sequences, batch_first=True), torch.tensor([len(sequence) for sequence in sequences])


def bucketed(folder: Path, workload: str) -> list[list[Path]]:
    entries = map(json.loads, (folder / f"{CODECS[workload]}.json").read_text().splitlines())
    batches: list[list[Path]] = [[]]
    for entry in sorted(entries, key=lambda entry: entry["duration"]):
        if (len(batches[-1]) + 1) * entry["duration"] > BATCH_SECONDS:
            batches.append([])
        batches[-1].append(folder / entry["audio_filepath"])
    random.shuffle(batches)
    return batches


def with_torch(decode: Decoder, folder: Path, workload: str) -> Iterable[Batch]:
    return in_processes(ByHand(decode, workload), bucketed(folder, workload))


def with_spdl(decode: Decoder, folder: Path, workload: str) -> Iterator[Batch]:
    builder: Any = PipelineBuilder()
    builder.add_source(bucketed(folder, workload))
    builder.pipe(ByHand(decode, workload).__getitem__, concurrency=WORKERS).add_sink(2 * WORKERS)
    pipeline = builder.build(num_threads=WORKERS)
    with pipeline.auto_stop():
        yield from pipeline.get_iterator()


def main(place: str, workload: str, loader: str, decoder: str = "soundfile") -> None:
    folder, codec = Path(place).resolve(), CODECS[workload]
    if loader == "lhotse":
        write_cuts(folder, codec, f"*.{codec}")
    if workload == "augmented":
        if loader != "lhotse":
            sys.exit("only lhotse has this workload")
        write_cuts(folder, "noise", "*.wav")
    loaders: dict[str, Callable[[Path, str], Iterable[Batch]]] = {
        "lhotse": with_lhotse,
        "torch": partial(with_torch, DECODERS[decoder]),
        "spdl": partial(with_spdl, DECODERS[decoder]),
    }
    started = time.perf_counter()
    samples = sum(int(lengths.sum()) for _, lengths in loaders[loader](folder, workload))
    seconds = samples / (RATE if workload == "waveform" else FRAMES_IN_A_SECOND)
    print(json.dumps({"audio_s": seconds, "total_s": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
