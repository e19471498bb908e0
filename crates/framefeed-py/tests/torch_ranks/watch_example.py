"""Runs the DDP example as it is, but notes the frames that it trains on, and can kill it at a step.

Arguments: the folder for the notes, the step before which rank 1 is killed (0 for none), then the example's.
"""

import os
import runpy
import signal
import sys
from pathlib import Path

from framefeed.torch import Dataset

notes, fatal_step = Path(sys.argv.pop(1)), int(sys.argv.pop(1))
rank, batches_of, steps = os.environ["RANK"], Dataset.__iter__, 0


def watched(dataset):
    global steps
    for batch in batches_of(dataset):
        if not dataset.reader.evaluates:
            steps += 1
            if (rank, steps) == ("1", fatal_step):
                os.kill(os.getpid(), signal.SIGKILL)
            with (notes / rank).open("a") as file:
                frames = (f"{batch.sweep}:{key}:{origin[2]}" for key, origin in zip(batch.keys, batch.origins.tolist()))
                print(*frames, file=file)
        yield batch


Dataset.__iter__ = watched
runpy.run_path(str(Path(__file__).parents[2] / "examples/train_ddp.py"), run_name="__main__")
