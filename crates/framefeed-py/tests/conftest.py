import contextlib
import http.client
import os
import socket
import subprocess
import sys
import tempfile
import time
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


def is_free(port):
    with socket.socket() as own, contextlib.suppress(OSError):
        own.bind(("127.0.0.1", port))
        return True
    return False


def is_listening(port):
    with socket.socket() as own:
        return own.connect_ex(("127.0.0.1", port)) == 0


def takes_objects(port):
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60)) as web:
        web.request("PUT", "/buckets/corpora/ready", bytes(9999))
        return web.getresponse().status < 300
    return False


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """The variables that reach SeaweedFS on loopback, which has the bucket `corpora`."""
    program = Path(__file__).parents[3] / "target/seaweedfs/bin/weed"
    if not program.exists():
        pytest.skip("needs `micromamba create -y -p target/seaweedfs -c conda-forge seaweedfs`")
    keys = {"AWS_ACCESS_KEY_ID": "id-of-the-tests", "AWS_SECRET_ACCESS_KEY": "secret-of-the-tests"}
    keys["AWS_EC2_METADATA_DISABLED"] = "true"
    # It also binds each port plus 10,000.
    ports = (
        port for port in range(12_000 + os.getpid() % 1000 * 8, 22_000) if is_free(port) and is_free(port + 10_000)
    )
    master, volume, web, s3 = (next(ports) for _ in range(4))
    arguments = f"""server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.port={master}
        -volume.port={volume} -filer.port={web} -s3 -s3.port={s3} -s3.port.iceberg=0 -master.volumeSizeLimitMB=1024
        -volume.max=32"""
    folder, quiet = tmp_path_factory.mktemp("store"), dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    environment = keys | {"HOME": str(folder), "TMPDIR": str(folder)}
    with subprocess.Popen([program, *arguments.split()], cwd=folder, env=environment, **quiet) as server:
        try:
            deadline = time.monotonic() + 120
            while not (takes_objects(web) and is_listening(s3)):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            yield keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3}", "AWS_REGION": "us-east-1"}
        finally:
            server.kill()
