"""Time a PyTorch loader of random crops, as the recipes for vocoders and for speaker models write one.

    bench_torch_crops.py FOLDER hifigan|speakers SWEEPS

Two workers serve all the sweeps. Filters are made once, and a speaker's crop and its noise are all that is read of
their files. A vocoder's file is read whole, since its peak sets the level.
"""

import csv
import json
import math
import random
import sys
import time
from pathlib import Path

import soundfile
import torch
import torchaudio
from torch import Tensor
from torch.utils.data import DataLoader, Dataset


def read(path: Path, start: int = 0, frames: int = -1) -> Tensor:
    return torch.from_numpy(soundfile.read(path, frames, start, dtype="float32")[0])


class VocoderCrops(Dataset[tuple[Tensor, ...]]):
    """A crop, the mel that the generator gets, and the mel of the whole band for the loss."""

    RATE, CROP, FFT, HOP, BATCH = 22050, 8192, 1024, 256, 16

    def __init__(self, folder: Path) -> None:
        self.files = sorted((folder / "vocoder").glob("*.wav"))
        self.window = torch.hann_window(self.FFT)
        self.filters = [
            torchaudio.functional.melscale_fbanks(self.FFT // 2 + 1, 0, top, 80, self.RATE, "slaney", "slaney").T
            for top in (8000, self.RATE / 2)
        ]

    def mel(self, crop: Tensor, filters: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(crop[None], [(self.FFT - self.HOP) // 2] * 2, mode="reflect")[0]
        spectrum = torch.stft(padded, self.FFT, self.HOP, window=self.window, center=False, return_complex=True)
        magnitudes = (spectrum.real.square() + spectrum.imag.square() + 1e-9).sqrt()
        return (filters @ magnitudes).clamp(min=1e-5).log()

    def __getitem__(self, number: int) -> tuple[Tensor, ...]:
        audio = read(self.files[number])
        start = random.randint(0, len(audio) - self.CROP)
        crop = audio[start : start + self.CROP] * (0.95 / audio.abs().max())
        return crop, *(self.mel(crop, filters) for filters in self.filters)


class SpeakerCrops(Dataset[tuple[Tensor, int]]):
    """Kaldi's filter banks of a crop at one of three speeds, in a room and with noise, and its speaker."""

    RATE, CROP, BATCH = 16000, 32240, 128

    def __init__(self, folder: Path) -> None:
        with open(folder / "speakers.csv") as table:
            rows = list(csv.DictReader(table))
        names = {name: number for number, name in enumerate((folder / "speakers.txt").read_text().split())}
        self.files = [(folder / row["path"], float(row["duration"]), names[row["speaker"]]) for row in rows]
        self.rooms = sorted((folder.parent / "rooms").glob("*.wav"))
        noises = sorted(path for path in (folder.parent / "noise").iterdir() if path.suffix)
        self.noises = [(path, soundfile.info(path).frames) for path in noises]
        self.speeds = [
            (speed, torchaudio.transforms.Resample(round(speed * self.RATE), self.RATE)) for speed in (0.9, 1.0, 1.1)
        ]

    def __getitem__(self, number: int) -> tuple[Tensor, int]:
        (path, seconds, speaker), (speed, resample) = self.files[number], random.choice(self.speeds)
        needed = math.ceil(self.CROP * speed)
        crop = resample(read(path, random.randint(0, int(seconds * self.RATE) - needed), needed))[: self.CROP]

        room = read(random.choice(self.rooms))
        # The size has only small factors, which keeps the transforms fast.
        size, delay = -(-(self.CROP + len(room)) // 8192) * 8192, int(room.argmax())
        heard = torch.fft.irfft(torch.fft.rfft(crop, size) * torch.fft.rfft(room, size))[delay : delay + self.CROP]
        heard *= crop.norm() / heard.norm().clamp(min=1e-9)

        path, frames = random.choice(self.noises)
        noise = read(path, random.randint(0, frames - self.CROP), self.CROP)
        heard += noise * (heard.norm() / noise.norm().clamp(min=1e-9) * 10 ** (-random.uniform(0, 15) / 20))
        features = torchaudio.compliance.kaldi.fbank(heard[None] * 32768, num_mel_bins=80)
        return features - features.mean(0), speaker


def main(folder: str, workload: str, sweeps: str) -> None:
    torch.set_num_threads(1)
    started = time.perf_counter()
    crops = VocoderCrops(Path(folder)) if workload == "hifigan" else SpeakerCrops(Path(folder))
    count = len(crops.files)
    order = [number for _ in range(int(sweeps)) for number in random.sample(range(count), count)]
    loader: DataLoader[tuple[object, ...]] = DataLoader(crops, crops.BATCH, sampler=order, num_workers=2)
    delivered = sum(len(batch[0]) for batch in loader)
    seconds = crops.CROP / crops.RATE if workload == "hifigan" else 2
    print(json.dumps({"audio_s": delivered * seconds, "total_s": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
