"""PyTorch and its neighbours on a real GPU. `test_cuda` checks what a simulated one can show."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import framefeed

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.torch, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]

from frameworks import job

from framefeed.torch import Dataset

EXAMPLES = Path(__file__).parents[1] / "examples"
SPLICED = {"features": {"context": [2, 1]}}
FRAMES = {"mode": "frames", "size": 4000}
# About a millisecond, so that the reader runs far ahead of the stream.
STEP_CYCLES = 2_000_000


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run([sys.executable, "-m", "framefeed", "demo"], cwd=folder, check=True)
    return folder / "framefeed-demo/audio/wav"


def tensors(batch):
    return {name: batch[name] for name in batch if not batch.streams[name].info.is_list}


def after_a_slow_step(batch):
    """Copies on the current stream, which lags. The batch may be dropped before they have run."""
    torch.cuda._sleep(STEP_CYCLES)
    return {name: tensor.clone() for name, tensor in tensors(batch).items()}


def assert_equal(found, expected):
    torch.cuda.synchronize()
    expected = [tensors(batch) for batch in expected]
    assert len(found) == len(expected) > 1
    for ours, theirs in zip(found, expected):
        assert all(tensor.is_cuda for tensor in ours.values())
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize("dtype", ["f32", "f64", "f16", "bf16"])
@pytest.mark.parametrize(
    "batch", [FRAMES, {"layout": "padded"}, {"mode": "bptt", "slots": 40, "truncation": 100, "layout": "time-major"}]
)
@pytest.mark.parametrize("has_own_stream", [False, True])
def test_a_slow_stream_sees_the_cpus_batches(config, dtype, batch, has_own_stream):
    options = {"streams": {"features": SPLICED["features"] | {"dtype": dtype}}, "batch": batch}
    with torch.cuda.stream(torch.cuda.Stream() if has_own_stream else None):
        found = [after_a_slow_step(batch) for batch in Dataset(config, device="cuda", **options)]
    assert_equal(found, Dataset(config, **options))


@pytest.mark.parametrize("features", [{}, {"features": {"preset": "lhotse"}, "masks": {}}])
def test_audio_and_tokens_arrive(audio, features):
    options = {
        "streams": {"audio": features, "tokens": {"tokenizer": "bytes", "field": "text"}},
        "batch": {"seconds": 10},
    }
    found = [after_a_slow_step(batch) for batch in Dataset(audio, device="cuda", **options)]
    assert_equal(found, Dataset(audio, **options))


def test_sparse_streams_masks_and_placeholders_are_on_the_gpu():
    from scipy.sparse import csr_array

    data = {"x": [np.ones((5, 2), np.float32)], "s": [csr_array(np.eye(3, dtype=np.float32))]}
    options = {"sources": framefeed.InMemory(data), "world": 2, "placeholder": True, "device": "cuda"}
    (full,), (empty,) = (Dataset(rank=rank, **options) for rank in range(2))
    assert torch.equal(full["s"] @ torch.ones(3, 1, device="cuda"), torch.ones(3, 1, device="cuda"))
    for batch in full, empty:
        assert all(tensor.is_cuda for tensor in (batch["x"], batch["s"], batch.streams["x"].mask, batch.weights))
    (nothing,) = Dataset(rank=1, **options | {"placeholder": False})
    assert nothing["x"].is_cuda and nothing["x"].numel() == 0


def test_kept_tensors_outlive_their_reader(config):
    data = Dataset(config, streams=SPLICED, batch=FRAMES, device="cuda")
    kept = [tensors(batch) for batch in data]
    data.reader.close()
    assert_equal(kept, Dataset(config, streams=SPLICED, batch=FRAMES))


def test_a_state_from_the_cpu_resumes_on_the_gpu(config):
    batches = list(Dataset(config, streams=SPLICED, batch=FRAMES))
    resumed = Dataset(config, streams=SPLICED, batch=FRAMES, device="cuda")
    resumed.load_state_dict(batches[6].state)
    assert_equal([after_a_slow_step(batch) for batch in resumed], batches[7:])


def test_a_loop_makes_pytorch_wait_nowhere(config):
    torch.cuda.set_sync_debug_mode("error")
    try:
        for batch in Dataset(config, batch={"layout": "padded"}, device="cuda"):
            assert batch.as_dict()["weights"].is_cuda and batch.streams["features"].mask.is_cuda
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_graph_is_captured_while_the_reader_works(config):
    options = {"streams": SPLICED, "batch": FRAMES}
    given, graph = torch.zeros(4000, 16, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        reader = framefeed.Reader(config, device="cuda", **options)
        reader.next_batch()
        doubled = given * 2
    found = []
    for batch in Dataset(config, device="cuda", **options):
        given.copy_(batch["features"].flatten(1))
        graph.replay()
        found.append(doubled.clone())
    assert torch.equal(
        torch.cat(found).cpu(), 2 * torch.cat([b["features"].flatten(1) for b in Dataset(config, **options)])
    )


def test_readers_give_all_their_memory_back(config):
    def free_after_reading():
        with framefeed.Reader(config, streams={"features": {"context": [200, 200]}}, device="cuda") as reader:
            assert sum(torch.from_dlpack(batch["features"]).is_cuda for batch in reader) > 20
        torch.cuda.synchronize()
        return torch.cuda.mem_get_info()[0]

    first = free_after_reading()
    assert [free_after_reading() for _ in range(10)][-1] >= first - (32 << 20)


def test_cupy_takes_the_arrays(config):
    cupy = pytest.importorskip("cupy")
    host = framefeed.Reader(config, streams=SPLICED, batch=FRAMES)
    with cupy.cuda.Stream(non_blocking=True):
        found = cupy.concatenate([cupy.from_dlpack(batch["features"]) for batch in host.with_options(device="cuda")])
        assert np.array_equal(found.get(), np.concatenate([batch["features"] for batch in host]))


def test_jax_takes_the_arrays(config, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    host = framefeed.Reader(config, streams=SPLICED, batch=FRAMES)
    found = [jnp.from_dlpack(batch["features"]) * 2 for batch in host.with_options(device="cuda")]
    assert np.array_equal(np.concatenate(found), 2 * np.concatenate([batch["features"] for batch in host]))


@pytest.mark.parametrize("ending", ["pass", "raise SystemExit(0)", "del batch, data"])
def test_a_process_exits_cleanly_while_its_workers_send(config, ending):
    script = f"""
import sys, framefeed.torch
data = framefeed.torch.Dataset(sys.argv[1], device="cuda", order={{"endless": True}}, prefetch={{"depth": 1000}})
batch = next(iter(data))
{ending}"""
    done = subprocess.run([sys.executable, "-c", script, config], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("framework", ["accelerate", "lightning", "transformers"])
def test_a_framework_resumes_with_the_next_batch(framework, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "DEVICE", "cuda")
    job.run(framework, tmp_path / "whole")
    job.run(framework, tmp_path / "resumed", str(tmp_path / "whole/checkpoint-3"))
    whole, resumed = (json.loads((tmp_path / name / "rank0.json").read_text()) for name in ("whole", "resumed"))
    assert resumed["seen"] == whole["seen"][3:]
    np.testing.assert_allclose(resumed["weights"], whole["weights"], atol=1e-4)


def torchrun(example, *arguments):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "gpu"]
    command = [sys.executable, *launcher, EXAMPLES / example, *arguments]
    environment = os.environ | {"NCCL_SOCKET_IFNAME": "lo"}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_frame_classifier_resumes_under_nccl(config, tmp_path):
    def train(checkpoint, epochs):
        return torchrun("train_ddp.py", config, "--checkpoint", tmp_path / checkpoint, "--epochs", epochs)

    assert train("parts.pt", "1") + train("parts.pt", "2") == train("whole.pt", "2") != ""


def test_the_recogniser_trains_under_nccl(audio):
    assert "epoch 2:" in torchrun("train_ctc.py", audio, "--epochs", "3")
