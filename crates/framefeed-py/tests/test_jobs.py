"""Jobs in parts, on executors and on a Ray of two nodes on loopback, against the same jobs in one process."""

import os
import signal
import subprocess
import sys
import time
import wave
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

import framefeed
from framefeed import jobs

CONFIG = """
[corpora.train]
format = "table"
path = "train.csv"

[streams.audio]
features = { preset = "kaldi", bins = 8 }

[streams.text]
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    noise = np.random.default_rng(0)
    for number in range(24):
        with wave.open(str(tmp_path / f"u{number:02}.wav"), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(noise.integers(-999, 999, 4000 + 300 * number, np.int16).tobytes())
    rows = (f"u{number:02},u{number:02}.wav,word {number}\n" for number in range(24))
    (tmp_path / "train.csv").write_text("id,audio,text\n" + "".join(rows))
    (tmp_path / "train.toml").write_text(CONFIG)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def utterances(*config, stream="audio", **options):
    reader = framefeed.Reader(*config, order={"shuffle": False}, batch={"size": 1}, **options)
    return [(batch.keys[0], np.asarray(batch[stream]).tobytes()) for batch in reader]


def stored(script):
    return utterances(streams={"audio": {"format": "kaldi", "path": script}})


def without_sevens(fields):
    return None if "7" in fields["key"] else {"text": fields["text"].upper()}


def halved(values, context):
    return values / 2


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, get_context("spawn"))])
def test_an_executor_runs_each_job_with_its_functions(folder, pool):
    functions = {"prepare": without_sevens, "steps": {"audio": halved}}
    with pool(2) as executor:
        written = jobs.extract("train.toml", "fbank.ark", parts=3, executor=executor, **functions)
        statistics = jobs.stats("train.toml", "train.stats", executor=executor, **functions)
        pattern = jobs.pack("train.toml", "shards", parts=2, executor=executor, prepare=without_sevens)
    expected = utterances("train.toml", **functions)
    assert [path.name for path in written] == ["fbank.1.ark", "fbank.2.ark", "fbank.3.ark", "fbank.scp"]
    assert len(expected) == 22 and stored("fbank.scp") == expected
    frames = np.frombuffer(b"".join(values for _, values in expected), np.float32).reshape(-1, 8)
    assert np.allclose(statistics["audio"].mean, frames.mean(axis=0, dtype=np.float64), rtol=1e-9)
    shards = {"train": {"format": "webdataset", "path": str(pattern)}}
    assert utterances("train.toml", corpora=shards, steps=functions["steps"]) == expected


def test_a_functions_exception_ends_the_job_and_a_rerun_keeps_what_was_done(folder):
    seen, bad = [], "u20"

    def step(values, context):
        seen.append(context.key)
        if context.key == bad:
            raise ZeroDivisionError("in the step")

    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(ZeroDivisionError, match="in the step"):
            jobs.extract("train.toml", "fbank.ark", parts=4, executor=executor, steps={"audio": step})
        with pytest.raises(framefeed.ConfigError, match="part 0 was made with another config"):
            jobs.extract("train.toml", "fbank.ark", executor=executor, steps={"audio": halved})
        seen, bad = [], None
        jobs.extract("train.toml", "fbank.ark", executor=executor, steps={"audio": step})
    assert "u20" in seen and "u00" not in seen
    assert stored("fbank.scp") == utterances("train.toml")


def test_a_function_that_has_been_edited_does_not_go_on_with_the_old_ones_parts(folder):
    def extract(step):
        with ThreadPoolExecutor(1) as executor:
            jobs.extract("train.toml", "fbank.ark", parts=4, executor=executor, steps={"audio": step})

    with pytest.raises(framefeed.DataError, match="shape"):
        extract(lambda values, context: values[:1] if context.key == "u20" else values / 2)
    with pytest.raises(framefeed.ConfigError, match="part 0 was made with another config"):
        extract(lambda values, context: values / 3)


def test_mistakes_are_named_before_any_part_runs(folder):
    with pytest.raises(TypeError, match="'part'"):
        jobs.pack("train.toml", "shards", part=3)
    with pytest.raises(framefeed.ConfigError, match="unexpected argument '--fast'"):
        jobs.extract("train.toml", "fbank.ark", arguments=["--fast"])
    with pytest.raises(framefeed.ConfigError, match="no stream `x`"):
        jobs.extract("train.toml", "fbank.ark", arguments=["--stream=x"])


def on_ray(environment, code, **options):
    """A driver has a process of its own, so that it can be killed."""
    return subprocess.Popen([sys.executable, "-c", code], env=environment, **options)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.torch
def test_a_job_on_ray_outlives_a_worker_and_its_driver(folder, ray_cluster):
    code = """
import os, pathlib, signal, time
import framefeed.jobs

def step(values, context):
    if context.key == "u05" and not os.path.exists("killed"):
        pathlib.Path("killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    while context.key == "u20" and not os.path.exists("go on"):
        time.sleep(0.05)
    return values / 2

framefeed.jobs.extract("train.toml", "fbank.ark", parts=6, steps={"audio": step})
"""
    driver = on_ray(ray_cluster, code)
    wait_for(lambda: driver.poll() is not None or len(list(folder.glob(".fbank.ark.parts/0*"))) == 5)
    driver.send_signal(signal.SIGKILL)
    assert driver.wait() == -signal.SIGKILL and Path("killed").exists() and not Path("fbank.scp").exists()
    first = next(folder.glob(".fbank.ark.parts/000000/*.ark")).stat()
    Path("go on").touch()
    assert on_ray(ray_cluster, code).wait() == 0
    assert stored("fbank.scp") == utterances("train.toml", steps={"audio": halved})
    assert os.path.samestat(first, os.stat("fbank.1.ark")) and not list(folder.glob(".*"))


@pytest.mark.torch
def test_the_command_runs_on_a_cluster_and_on_a_ray_of_its_own(folder, ray_cluster):
    def run(arguments, environment):
        command = [sys.executable, "-m", "framefeed", *arguments.split()]
        return subprocess.run(command, check=False, env=environment, text=True, capture_output=True)

    alone = ray_cluster | {"RAY_ADDRESS": "local"}
    ended = run(f"extract train.toml -o a.ark --ray {ray_cluster['RAY_ADDRESS']} --parts 2", alone)
    assert ended.stdout.split() == [str(folder / name) for name in ["a.1.ark", "a.2.ark", "a.scp"]], ended.stderr
    assert run("extract train.toml -o b.ark --ray", alone).returncode == 0
    assert stored("a.scp") == stored("b.scp") == utterances("train.toml")
    Path("u03.wav").write_bytes(Path("u03.wav").read_bytes()[:44] + b"\0")
    ended = run("stats train.toml -o train.stats --ray --set strict=true", ray_cluster)
    assert ended.returncode == 1 and "u03.wav" in ended.stderr and "Traceback" not in ended.stderr
