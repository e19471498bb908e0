"""Times Lhotse going through a manifest of cuts once, with no audio read. Importing it is not timed."""

import json
import sys
import time

from lhotse import load_manifest_lazy


def main(path: str) -> None:
    started = time.perf_counter()
    cuts = sum(1 for _ in load_manifest_lazy(path))
    print(json.dumps({"frames": cuts, "total_s": time.perf_counter() - started}))


if __name__ == "__main__":
    main(sys.argv[1])
