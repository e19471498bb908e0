"""Lightning, accelerate and Transformers' Trainer, as their users run them."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from framefeed import ConfigError, InMemory, StreamInfo

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from frameworks import job

from framefeed.torch import Dataset

FRAMEWORKS = ["accelerate", "lightning", "transformers"]
ENVIRONMENT = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}


def result(folder, rank=0):
    return json.loads(Path(folder, f"rank{rank}.json").read_text())


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_one_process_resumes_to_the_same_weights(framework, tmp_path):
    job.run(framework, tmp_path / "whole")
    job.run(framework, tmp_path / "resumed", str(tmp_path / "whole/checkpoint-3"))
    whole, resumed = result(tmp_path / "whole"), result(tmp_path / "resumed")
    assert sorted(whole["seen"][: job.COUNT]) == [[number + 1] for number in range(job.COUNT)]
    assert resumed == {"seen": whole["seen"][3:], "weights": whole["weights"]}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_two_processes_share_the_data_and_resume_as_two_or_as_one(framework, tmp_path):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    subprocess.run([sys.executable, *launcher, job.__file__, framework, tmp_path], env=ENVIRONMENT, check=True)
    whole = [result(tmp_path / "whole", rank) for rank in range(2)]
    steps = [one + other for one, other in zip(*(rank["seen"] for rank in whole), strict=True)]
    assert [len(step) for step in steps] == [2, 2, 2, 1] * 2
    assert set(Counter(number for step in steps for number in step).values()) == {2}
    assert whole[0]["weights"] == whole[1]["weights"] and np.isfinite(whole[0]["weights"]).all()
    for rank in range(2):
        assert result(tmp_path / "resumed", rank) == whole[rank] | {"seen": whole[rank]["seen"][3:]}

    job.run(framework, tmp_path / "alone", str(tmp_path / "whole/checkpoint-3"))
    assert result(tmp_path / "alone")["seen"][:5] == [[number] for step in steps[3:6] for number in step]


@pytest.mark.parametrize(
    ("order", "options"),
    [
        ({}, {"max_epochs": 4}),
        ({"epoch_steps": 3}, {}),
        ({}, {"val_check_interval": 2}),
        ({}, {"limit_train_batches": 2}),
    ],
)
def test_lightning_resumes_from_every_checkpoint(order, options, tmp_path):
    from framefeed.lightning import DataModule

    def fit(folder, checkpoint=None):
        module, trainer = job.lightning_parts(tmp_path / folder, **options)
        trainer.fit(module, DataModule(job.data(size=50, **order), job.data()), ckpt_path=checkpoint)
        return list(zip(module.epochs, module.network.seen))

    whole = fit("whole")
    for checkpoint in sorted((tmp_path / "whole").iterdir()):
        step = int(checkpoint.stem.split("-")[1])
        assert fit("resumed", checkpoint) == whole[step:], checkpoint.name


def test_lightning_gets_all_of_unequal_epochs_in_bf16_and_validates_after_each(tmp_path):
    from framefeed.lightning import DataModule

    module, trainer = job.lightning_parts(tmp_path, max_epochs=6, precision="bf16-true")
    trainer.fit(module, DataModule(train=job.data(size=45), validation=job.data()))
    assert len(set(Counter(module.epochs).values())) > 1
    for epoch in range(6):
        trained = [number for at, seen in zip(module.epochs, module.network.seen) if at == epoch for number in seen]
        assert sorted(trained) == list(range(1, job.COUNT + 1))
        assert [seen for at, seen in module.validated if at == epoch] == [
            seen for at, seen in module.validated if not at
        ]
    assert {"loss_epoch", "validation"} <= trainer.callback_metrics.keys()
    with pytest.raises(ConfigError, match="must be a dict of arguments"):
        DataModule("train.toml")


@pytest.mark.parametrize(("layout", "grid"), [("packed", (100,)), ("padded", (1, 100)), ("time-major", (100, 1))])
def test_an_empty_share_gets_a_placeholder_of_no_weight(layout, grid):
    from scipy.sparse import csr_array

    data = {"x": [np.ones((5, 2), np.float32)], "y": [np.array([2])], "s": [csr_array(np.eye(3, dtype=np.float32))]}
    options = {"sources": InMemory(data, StreamInfo("y", 3, "classes")), "batch": {"layout": layout}, "world": 2}
    (full,), (empty,) = (Dataset(rank=rank, placeholder=True, **options) for rank in range(2))
    assert (full.weights.tolist(), empty.weights.tolist(), empty.num_sequences) == ([2.0], [0.0], 0)
    assert empty["x"].shape == (*grid, 2) and empty.streams["x"].mask.shape == grid
    assert empty["y"].flatten().tolist() == [1] and empty["s"].to_dense().shape == (1, 3)
    assert {name: value.dim() for name, value in empty.as_dict().items()} == {
        name: value.dim() for name, value in full.as_dict().items()
    }
    (plain,) = Dataset(rank=1, **options)
    assert plain["x"].numel() == 0
