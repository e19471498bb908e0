import os
import subprocess
import sys
import tempfile
from pathlib import Path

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


CLUSTER = """
import sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 2, "object_store_memory": 100 << 20}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
print("address", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def ray_cluster():
    """The environment of a driver on a Ray of two nodes, all of which stays on loopback."""
    pytest.importorskip("ray")
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Without this file, Ray asks the clouds' metadata addresses where it runs, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = os.environ | {"HOME": home, "RAY_TMPDIR": home, "RAY_USAGE_STATS_ENABLED": "0"}
        environment |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
        environment["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", CLUSTER], env=environment, text=True, **pipes) as cluster:
            address = next(line.split()[1] for line in cluster.stdout if line.startswith("address "))
            assert address.startswith("127.0.0.1:")
            yield environment | {"RAY_ADDRESS": address}
