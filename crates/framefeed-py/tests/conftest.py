import os

import pytest

import framefeed

# The tests run side by side, and PyTorch's threads spin while they wait for a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

CONFIG = """
[streams.features]
format = "htk"
path = "train.scp"

[streams.labels]
format = "mlf"
path = "train.mlf"
states = "states.list"

[batch]
size = 4000
"""


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    """The config of a made-up corpus of two chunks, with 4 values a frame and 9 states."""
    folder = tmp_path_factory.mktemp("corpus")
    framefeed.write_synthetic(folder, archives=2, archive_frames=50_000, dim=4, states=9)
    (folder / "train.toml").write_text(CONFIG)
    return folder / "train.toml"
