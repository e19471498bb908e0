"""Write the audio benchmark's files, cut from the 16 kHz recordings in SPEECH.

    make_audio.py clips SPEECH FOLDER     5 hours of FLAC, and 2 each of 48 kHz MP3 and of Opus, with manifests
    make_audio.py codecs SPEECH FOLDER    clips of 10 s in a folder for each codec; it needs FFmpeg
    make_audio.py long SPEECH FOLDER      for FLAC, MP3 and Opus, an hour as one file and as files of 10 s
    make_audio.py composed SPEECH FOLDER  FLAC of one and of ten hours with RTTM, and a table of the files in SPEECH
    make_audio.py crops SPEECH FOLDER     1,000 WAV files like LJSpeech's, and as many like VoxCeleb's with a table

Encoding MP3 and Opus is slow, so most short files of those are copies.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

RATE = 16000
DISTINCT = 60
HOUR = 3600
# libsndfile spreads its levels of compression from 256 down to 6 kbit/s.
OPUS_32_KBITS = (256 - 32) / (256 - 6)
# Each codec's folder and extension, and FFmpeg's options for it.
CODECS = {
    "flac-44k.flac": "-ar 44100 -ac 2",
    "mp3-48k.mp3": "-ar 48000 -b:a 64k",
    "mp3-24k.mp3": "-ar 24000 -b:a 96k",
    "opus-32k.opus": "-c:a libopus -b:a 32k",
    "opus-voice.opus": "-c:a libopus -b:a 16k -application voip",
    "opus-celt.opus": "-c:a libopus -b:a 32k -application lowdelay",
    "aac-44k.m4a": "-ar 44100 -ac 2 -b:a 128k",
    "vorbis-44k.ogg": "-ar 44100 -c:a libvorbis",
}
Samples = NDArray[np.float32]


def write(path: Path, samples: Samples, rate: int = RATE, times: int = 1, compression: float | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    form = {"format": "OGG", "subtype": "OPUS"} if path.suffix == ".opus" else {}
    with soundfile.SoundFile(path, "w", rate, 1, compression_level=compression, **form) as file:
        for start in [*range(0, len(samples), rate)] * times:
            file.write(samples[start : start + rate])


def cut(speech: Samples, rate: int, seconds: tuple[float, float], random: np.random.Generator) -> Samples:
    start = int(random.integers(len(speech)))
    return speech.take(range(start, start + int(rate * random.uniform(*seconds))), mode="wrap")


def clips(speech: Samples, folder: Path) -> None:
    random = np.random.default_rng(0)
    for number in range(1500):
        write(folder / "flac" / f"{number:04}.flac", cut(speech, RATE, (2, 22), random))
    for codec, rate, compression in (("mp3", 48000, None), ("opus", RATE, OPUS_32_KBITS)):
        for number in range(1440):
            path = folder / codec / f"{number:04}.{codec}"
            if number < DISTINCT:
                samples = soxr.resample(cut(speech, RATE, (2, 8), random), RATE, rate)
                write(path, samples, rate, compression=compression)
            else:
                shutil.copyfile(path.with_stem(f"{number % DISTINCT:04}"), path)
    for codec in ("flac", "mp3", "opus"):
        with (folder / f"{codec}.json").open("w") as manifest:
            for path in sorted((folder / codec).iterdir()):
                entry = {"audio_filepath": f"{codec}/{path.name}", "duration": soundfile.info(path).duration}
                print(json.dumps(entry), file=manifest)


def codecs(speech: Samples, folder: Path) -> None:
    tens = np.resize((speech * 32768).astype("<i2"), (max(len(speech) // (10 * RATE), 1), 10 * RATE))
    for name, options in CODECS.items():
        (own := folder / Path(name).stem).mkdir(exist_ok=True)
        for number, samples in enumerate(tens):
            command = f"ffmpeg -v error -y -f s16le -ar {RATE} -i - {options}".split()
            subprocess.run([*command, own / f"{number:02}-{name}"], input=samples.tobytes(), check=True)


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


def turns(name: str, seconds: int, random: np.random.Generator) -> str:
    """Four speakers take turns of 1 to 8 s, with gaps and overlaps of up to a second."""
    lines, start = [], 0.0
    while start < seconds - 8:
        duration, speaker = random.uniform(1, 8), random.integers(4)
        lines.append(f"SPEAKER {name} 1 {start:.2f} {duration:.2f} <NA> <NA> s{speaker} <NA> <NA>\n")
        start += duration + random.uniform(-1, 1)
    return "".join(lines)


def composed(speech: Samples, folder: Path, source: Path) -> None:
    random, hour = np.random.default_rng(0), np.resize(speech, HOUR * RATE)
    for name, hours in (("one-hour", 1), ("ten-hours", 10)):
        write(folder / name / "all.flac", hour, times=hours)
        (folder / f"{name}.rttm").write_text(turns("all", hours * HOUR, random))
    (folder / "meetings").mkdir(exist_ok=True)
    for number in range(5):
        shutil.copyfile(folder / "one-hour/all.flac", folder / f"meetings/m{number}.flac")
    (folder / "meetings.rttm").write_text("".join(turns(f"m{number}", HOUR, random) for number in range(5)))
    lines = ["id,path,duration,speaker,text\n"]
    for number, path in enumerate(sorted(source.glob("*.flac"))):
        seconds = soundfile.info(path).duration
        text = " ".join(["word"] * round(2.7 * seconds))
        lines.append(f"{path.stem},{os.path.relpath(path, folder)},{seconds},s{number % 100},{text}\n")
    (folder / "utterances.csv").write_text("".join(lines))


def crops(speech: Samples, folder: Path, count: int = 1000) -> None:
    random, lines = np.random.default_rng(0), ["id,path,duration,speaker\n"]
    upsampled = soxr.resample(speech, RATE, 22050)
    for number in range(count):
        write(folder / f"vocoder/{number:04}.wav", cut(upsampled, 22050, (3, 10), random), 22050)
        samples = cut(speech, RATE, (4, 12), random)
        write(folder / f"speakers/{number:04}.wav", samples)
        lines.append(f"{number:04},speakers/{number:04}.wav,{len(samples) / RATE},s{number % 100}\n")
    (folder / "speakers.csv").write_text("".join(lines))
    (folder / "speakers.txt").write_text("".join(f"s{number}\n" for number in range(100)))


def main(task: str, speech: str, folder: str) -> None:
    paths = sorted(path for path in Path(speech).rglob("*") if path.suffix in (".flac", ".wav"))[:DISTINCT]
    if not paths or any((info.samplerate, info.channels) != (RATE, 1) for info in map(soundfile.info, paths)):
        sys.exit(f"{speech} must hold FLAC or WAV files of one channel at 16 kHz")
    samples = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])
    if task == "composed":
        composed(samples, Path(folder), Path(speech))
    elif task == "crops":
        crops(samples, Path(folder))
    else:
        {"clips": clips, "codecs": codecs, "long": long}[task](samples, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
