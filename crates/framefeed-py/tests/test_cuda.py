"""Batches on a GPU. Each check of `on_simulated_gpu` runs in a process that has only the simulated driver."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import on_simulated_gpu
import pytest

import framefeed

BUILD = Path(__file__).parents[3] / "tests/simulated-driver/driver/build.sh"
COPY_BY_NUMPY = ["check_an_array_is_copied_to_the_cpu_only_when_asked", "check_rows_from_python_reach_the_device"]
CHECKS = [
    pytest.param(name, marks=[pytest.mark.torch] if name.startswith("torch_") else [])
    for name in vars(on_simulated_gpu)
    if name.startswith(("check_", "torch_check_"))
]
linux = pytest.mark.skipif(sys.platform != "linux", reason="the simulated driver is for Linux")


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    subprocess.run(["sh", BUILD, folder], check=True)
    return folder


def run(folders, *arguments):
    environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(map(str, folders))}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)


@linux
@pytest.mark.parametrize("check", CHECKS)
def test_on_a_simulated_gpu(check, driver, config):
    if check in COPY_BY_NUMPY and np.lib.NumpyVersion(np.__version__) < "2.1.0":
        pytest.skip("numpy's from_dlpack takes no device")
    if check.startswith("torch_"):
        pytest.importorskip("torch")
    done = run([driver], on_simulated_gpu.__file__, check, config)
    assert (done.returncode, done.stderr) == (0, "")


@linux
def test_the_toolkits_stub_is_named_when_it_hides_the_driver(driver, config):
    script = "import sys, framefeed; framefeed.Reader(sys.argv[1], device='cuda')"
    message = run([driver / "stubs", driver], "-c", script, config).stderr.splitlines()[-1]
    assert "DeviceError" in message and f"take {driver / 'stubs'} out of LD_LIBRARY_PATH" in message
    assert run([driver, driver / "stubs"], "-c", script, config).returncode == 0


def test_a_missing_device_is_an_error_and_never_the_cpu(config):
    with pytest.raises(framefeed.DeviceError, match="CUDA"):
        framefeed.Reader(config, device="cuda:4096")
    with pytest.raises(framefeed.DeviceError, match="CUDA"):
        framefeed.Reader(config, overrides=["device='cuda:4096'"])
    with pytest.raises(framefeed.ConfigError, match="cuda:N"):
        framefeed.Reader(config, device="tpu")
    assert framefeed.Reader(framefeed.Corpus(config, device="cuda:4096"), device="cpu").device == "cpu"
