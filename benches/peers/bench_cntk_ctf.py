"""Time CNTK 2.7's reader over one shuffled sweep of a CTF file with a dense field `x` of 40 values.

    cntk-python bench_cntk_ctf.py FOLDER FILE

Prints one JSON object. `first_s` runs from opening the file to the first minibatch, and `total_s` to the last.
Minibatches stay in CNTK's own buffers, so it is not charged for a numpy copy.
"""

import json
import sys
import time
from pathlib import Path

from cntk import io

DIM = 40
BATCH_SIZE = 16384


def main(folder: str, name: str) -> None:
    started = time.perf_counter()
    deserializer = io.CTFDeserializer(str(Path(folder, name)), io.StreamDefs(x=io.StreamDef(field="x", shape=DIM)))
    source = io.MinibatchSource(deserializer, max_sweeps=1, randomize=True, trace_level=0)
    stream = source.streams.x
    frames, first = 0, 0.0
    while True:
        batch = source.next_minibatch(BATCH_SIZE)
        if not batch:
            break
        first = first or time.perf_counter() - started
        frames += batch[stream].num_samples
    print(json.dumps({"frames": frames, "first_s": first, "total_s": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
