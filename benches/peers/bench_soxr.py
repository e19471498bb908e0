"""Time soxr at its default quality on one channel of noise.

    bench_soxr.py FROM TO SECONDS CALLS

Prints one JSON object. `total_s` is the fastest of CALLS calls, either of `resample` or of a stream whose filter is
already designed, as framefeed's is.
"""

import json
import sys
import timeit

import numpy as np
import soxr


def main(rate: int, new_rate: int, seconds: int, calls: int) -> None:
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, rate * seconds).astype(np.float32)
    stream = soxr.ResampleStream(rate, new_rate, 1)
    ways = [lambda: soxr.resample(samples, rate, new_rate), lambda: stream.resample_chunk(samples)]
    fastest = min(min(timeit.repeat(way, number=1, repeat=calls)) for way in ways)
    print(json.dumps({"audio_s": seconds, "total_s": fastest}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
