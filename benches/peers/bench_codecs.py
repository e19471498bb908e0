"""Time each codec, from a file to one channel at 16 kHz, in framefeed and in the fastest decoders on PyPI.

    bench_codecs.py FRAMEFEED FOLDER RUNS

FRAMEFEED is the command, and FOLDER is from `make_audio.py codecs`. Prints a row of a table for each codec: the seconds
of audio for each second of processor time, at best. The peers resample with soxr.
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from decoders import DECODERS, RATE, Decoder, load

# One sweep alone would mostly time the start of the process.
SWEEPS = 8
CONFIG = f"""order.sweeps = {SWEEPS}
batch.seconds = 200
prefetch.threads = 1
[streams.audio]
format = "audio"
audio.rate = {RATE}
"""


def peer_speed(decode: Decoder, clips: list[Path]) -> float:
    started = time.process_time()
    samples = sum(len(load(decode, clip)) for clip in clips)
    return samples / RATE / (time.process_time() - started)


def seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def own_speed(command: str, folder: Path, resampler: str) -> float:
    config = folder.with_suffix(".toml")
    config.write_text(f'{CONFIG}audio.resampler = "{resampler}"\npath = "{folder.name}"\n')
    before = seconds_of_children()
    printed = subprocess.run([command, "bench", config, "--json"], check=True, stdout=subprocess.PIPE).stdout
    return float(json.loads(printed)["audio_s"]) / (seconds_of_children() - before)


def has_codec(decode: Decoder, clip: Path) -> bool:
    try:
        decode(clip)
    except (ValueError, RuntimeError):
        return False
    return True


def main(command: str, root: str, runs: str) -> None:
    for folder in sorted(path for path in Path(root).iterdir() if path.is_dir()):
        clips = sorted(folder.iterdir())
        contenders: dict[str, Callable[[], float]] = {
            resampler: partial(own_speed, command, folder, resampler) for resampler in ("kaldi", "sharp")
        }
        for peer, decode in DECODERS.items():
            if has_codec(decode, clips[0]):
                contenders[peer] = partial(peer_speed, decode, clips)
        turns = [[speed() for speed in contenders.values()] for _ in range(int(runs))]
        speeds = dict(zip(contenders, map(max, zip(*turns))))
        own = [speeds.pop("kaldi"), speeds.pop("sharp")]
        cells = [f"{speed:.0f} ({speed / max(speeds.values()):.2f}×)" for speed in own]
        cells += [f"{speeds[peer]:.0f}" if peer in speeds else "" for peer in DECODERS]
        print(f"| {folder.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
