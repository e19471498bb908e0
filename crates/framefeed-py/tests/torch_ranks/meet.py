"""One of two ranks that make datasets together, in good ways and bad. It writes what came of each."""

import json
import os
import sys
from pathlib import Path

import torch.distributed as dist

import framefeed
from framefeed.torch import Dataset

rank, config, folder = int(os.environ.pop("RANK")), Path(sys.argv[1]), Path(sys.argv[2])
# Only the process group is to tell the ranks.
del os.environ["WORLD_SIZE"], os.environ["LOCAL_RANK"]
early = Dataset(config)
dist.init_process_group("gloo", store=dist.FileStore(str(folder / "store"), 2), rank=rank, world_size=2)
alone = [dist.new_group([member]) for member in range(2)][rank]


def on_rank_1(**options):
    return Dataset(config, **(options if rank == 1 else {}))


def outcome(make):
    try:
        return [batch.keys for batch in make()]
    except framefeed.Error as error:
        return f"{type(error).__name__}: {error}"


cases = {
    "early": lambda: early,
    "no script": lambda: on_rank_1(streams={"features": {"path": "absent.scp"}}),
    "no archive": lambda: on_rank_1(streams={"features": {"path": str(folder / "partial.scp")}}, max_errors="100%"),
    "other seed": lambda: on_rank_1(order={"seed": 1}),
    "together": on_rank_1,
    "own group": lambda: Dataset(config, group=alone),
}
(folder / f"{rank}.json").write_text(json.dumps({name: outcome(make) for name, make in cases.items()}))
dist.destroy_process_group()
