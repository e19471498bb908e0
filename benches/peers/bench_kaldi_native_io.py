"""Time kaldi_native_io reading every matrix of an archive, in order.

    python bench_kaldi_native_io.py FOLDER ARCHIVE

Prints one JSON object. `first_s` runs from opening the archive to the first matrix, and `total_s` to the last.
"""

import json
import sys
import time
from pathlib import Path

import kaldi_native_io


def main(folder: str, archive: str) -> None:
    started = time.perf_counter()
    frames, first = 0, 0.0
    with kaldi_native_io.SequentialFloatMatrixReader(f"ark:{Path(folder, archive)}") as reader:
        for _, matrix in reader:
            first = first or time.perf_counter() - started
            frames += len(matrix)
    print(json.dumps({"frames": frames, "first_s": first, "total_s": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
