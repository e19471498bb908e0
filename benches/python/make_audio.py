"""Write the audio benchmark's files, cut from the 16 kHz recordings in SPEECH.

    make_audio.py clips SPEECH FOLDER    5 hours of FLAC in flac/, and 2 hours of 48 kHz MP3 in mp3/
    make_audio.py long SPEECH FOLDER     for FLAC, MP3 and Opus, an hour as one file and as files of 10 s

Encoding MP3 and Opus is slow, so most short files of those are copies.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

RATE = 16000
DISTINCT = 60
Samples = NDArray[np.float32]


def write(path: Path, samples: Samples, rate: int = RATE) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    form = {"format": "OGG", "subtype": "OPUS"} if path.suffix == ".opus" else {}
    with soundfile.SoundFile(path, "w", rate, 1, **form) as file:
        for start in range(0, len(samples), rate):
            file.write(samples[start : start + rate])


def clips(speech: Samples, folder: Path) -> None:
    random = np.random.default_rng(0)

    def cut(shortest: float, longest: float) -> Samples:
        start = int(random.integers(len(speech)))
        return speech.take(range(start, start + int(RATE * random.uniform(shortest, longest))), mode="wrap")

    for number in range(1500):
        write(folder / "flac" / f"{number:04}.flac", cut(2, 22))
    for number in range(1440):
        path = folder / "mp3" / f"{number:04}.mp3"
        if number < DISTINCT:
            write(path, soxr.resample(cut(2, 8), RATE, 48000), 48000)
        else:
            shutil.copyfile(path.with_stem(f"{number % DISTINCT:04}"), path)


def long(speech: Samples, folder: Path) -> None:
    tens = np.resize(speech, (DISTINCT, 10 * RATE))
    for codec in ("flac", "mp3", "opus"):
        write(folder / f"hour.{codec}", np.resize(tens, 3600 * RATE))
        (folder / f"{codec}.scp").write_text(f"hour hour.{codec}\n")
        for number in range(360):
            path = folder / codec / f"{number:03}.{codec}"
            if number < DISTINCT:
                write(path, tens[number])
            else:
                shutil.copyfile(path.with_stem(f"{number % DISTINCT:03}"), path)
    (folder / "segments").write_text("".join(f"{start:04} hour {start} {start + 10}\n" for start in range(0, 3600, 10)))


def main(task: str, speech: str, folder: str) -> None:
    paths = sorted(path for path in Path(speech).rglob("*") if path.suffix in (".flac", ".wav"))[:DISTINCT]
    samples = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])
    {"clips": clips, "long": long}[task](samples, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
