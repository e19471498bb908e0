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
    seen = []

    def step(values, context):
        seen.append(context.key)
        if context.key == "u20" and not os.path.exists("mended"):
            raise ZeroDivisionError("in the step")

    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(ZeroDivisionError, match="in the step"):
            jobs.extract("train.toml", "fbank.ark", parts=4, executor=executor, steps={"audio": step})
        with pytest.raises(framefeed.ConfigError, match="part 0 was made with other functions"):
            jobs.extract("train.toml", "fbank.ark", executor=executor, steps={"audio": halved})
        Path("mended").touch()
        seen.append("rerun")
        jobs.extract("train.toml", "fbank.ark", executor=executor, steps={"audio": step})
    assert seen.count("u20") == 2 and seen.count("u00") == 1
    assert stored("fbank.scp") == utterances("train.toml")


PROGRAM = """
import collections, dataclasses, functools, logging, os, re, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import framefeed.jobs
import helper

LOG, CALLS, NAMES = logging.getLogger("mine"), collections.Counter(), {"a", "b", re.compile("c")}
os.environ["GAIN"] = "7"
SCALE, TABLE = 2, np.ones(8, np.float32)

@dataclasses.dataclass
class Shift:
    by: float
    def __call__(self, values):
        from late import LATE
        return values + self.by + LATE

@functools.cache
def cached():
    return 10

def make(inner):
    def step(values, context, power=1):
        LOG.debug(NAMES)
        CALLS[context.key] += 1
        if context.key == "u20" and sys.argv[1] == "fail":
            raise ZeroDivisionError
        return inner(helper.double(values) * SCALE * TABLE) ** power + cached() + int(os.environ["GAIN"])
    return step

with ThreadPoolExecutor(1) as pool:
    framefeed.jobs.extract("train.toml", "f.ark", parts=4, executor=pool, steps={"audio": make(Shift(0.5))})
"""


def test_a_rerun_goes_on_only_if_its_functions_do_the_same(folder):
    def run(how, old="", new=""):
        texts = {"job.py": PROGRAM, "helper.py": "def double(x):\n    return x + x\n", "late.py": "LATE = 4"}
        for name, text in texts.items():
            Path(name).write_text(text.replace(old, new))
        return subprocess.run([sys.executable, "-B", "job.py", how], check=False, text=True, capture_output=True).stderr

    assert "ZeroDivisionError" in run("fail")
    edits = [("2, np", "3, np"), ("ones", "zeros"), ("0.5", "0.6"), ("+ self", "- self"), ("power=1", "power=2")]
    edits.append(('"7"', '"8"'))
    for old, new in [*edits, ("x + x", "x - x"), ("LATE = 4", "LATE = 5"), ("return 10", "return 11"), ('"c"', '"d"')]:
        assert "was made with other functions" in run("pass", old, new), old
    assert run("pass", "SCALE, TABLE =", "# A comment.\nUNUSED = 1\nSCALE, TABLE =") == ""


def test_a_version_stands_for_the_functions(folder):
    def extract(step, version):
        with ThreadPoolExecutor(1) as executor:
            jobs.extract("train.toml", "fbank.ark", parts=4, executor=executor, steps={"audio": step}, version=version)

    with pytest.raises(framefeed.DataError, match="shape"):
        extract(lambda values, context: values[:1] if context.key == "u20" else values / 2, "1")
    with pytest.raises(framefeed.ConfigError, match="other functions"):
        extract(halved, "2")
    extract(halved, "1")
    assert stored("fbank.scp") == utterances("train.toml", steps={"audio": halved})


def test_each_utterance_is_prepared_once_and_repeated_keys_are_numbered(folder):
    seen = []

    def prepare(fields):
        seen.append(fields["key"])
        return fields if fields["key"] > "u09" else None

    twice = "corpora.again={format='table', path='train.csv'}"
    with ThreadPoolExecutor(2) as executor:
        jobs.extract("train.toml", "a.ark", parts=6, executor=executor, prepare=prepare)
        assert sorted(seen) == [f"u{number:02}" for number in range(24)]
        jobs.extract("train.toml", "b.ark", parts=6, executor=executor, overrides=[twice])
        assert jobs.index("train.toml", executor=executor, overrides=["index_cache='index'"]).samefile("index")
        report = jobs.check("train.toml", "report.json", executor=executor)
    assert stored("a.scp") == utterances("train.toml", prepare=prepare)
    assert [key for key, _ in stored("b.scp")][23:25] == ["u23", "u00#2"]
    assert report["ok"] and report["corpus"]["streams"][0]["audio"]["rates"] == {"16000": 24}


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
    ended = run("check train.toml -o report.json --ray --parts 3", ray_cluster)
    assert ended.returncode == 1 and "u03.wav" in ended.stdout and "found 1 problem" in ended.stderr


@pytest.fixture
def bucket(store, monkeypatch, request):
    """The URL of a folder of the test's own in the store."""
    for name, value in store.items():
        monkeypatch.setenv(name, value)
    return f"s3://corpora/{request.node.name}"


def command(arguments, status=0):
    ended = subprocess.run([sys.executable, "-m", "framefeed", *arguments.split()], check=False, capture_output=True)
    assert ended.returncode == status, ended.stderr
    return (ended.stdout + ended.stderr).decode()


@pytest.mark.torch
def test_every_job_writes_to_a_store(folder, bucket, monkeypatch):
    expected = utterances("train.toml")
    for part in [2, 0, 0]:
        command(f"extract train.toml -o {bucket}/a.ark --part {part}/3")
    assert "1 of 3 parts are missing: 1" in command(f"merge {bucket}/a.ark", 1)
    assert "is one of 3 parts" in command(f"extract train.toml -o {bucket}/a.ark --part 1/2", 2)
    command(f"extract train.toml -o {bucket}/a.ark --part 1/3")
    assert command(f"merge {bucket}/a.ark").split()[2:] == [f"{bucket}/a.3.ark", f"{bucket}/a.scp"]
    assert "no finished parts" in command(f"merge {bucket}/a.ark", 2)
    assert "this exists" in command(f"extract train.toml -o {bucket}/a.ark", 2)
    assert stored(f"{bucket}/a.scp") == expected

    command(f"extract train.toml -o {bucket}/b --to htk-files --parts 2")
    assert utterances(streams={"audio": {"format": "htk", "path": f"{bucket}/b.scp"}}) == expected
    command(f"stats train.toml -o {bucket}/train.stats --parts 2")
    assert (
        framefeed.Statistics.load(f"{bucket}/train.stats")["audio"].samples == sum(len(own[1]) for own in expected) / 32
    )

    command(f"pack train.toml -o {bucket}/four/ --part 1/4")
    with pytest.raises(framefeed.ConfigError, match="has not ended"):
        utterances("train.toml", corpora={"train": {"format": "webdataset", "path": f"{bucket}/four/shard-*.tar"}})
    for name, more in [("one", ""), ("four", " --parts 4")]:
        pattern = command(f"pack train.toml -o {bucket}/{name}/{more}").split()[0]
        shards = {"train": {"format": "webdataset", "path": pattern}}
        assert utterances("train.toml", corpora=shards) == expected
    assert "has shards already" in command(f"pack train.toml -o {bucket}/one", 2)
    Path("s3.toml").write_text(CONFIG.replace('"table"', '"webdataset"').replace("train.csv", pattern))
    assert "24 utterances" in command(f"index s3.toml --set index_cache='{bucket}/index' --parts 2")
    monkeypatch.setenv("FRAMEFEED_LOG", "framefeed_io=debug")
    logged = command(f"dump s3.toml --set index_cache='{bucket}/index'")
    assert logged.count("using the cached index") == 3
    assert utterances("s3.toml", index_cache=f"{bucket}/index") == expected


@pytest.mark.torch
def test_a_job_on_ray_uploads_large_archives_and_outlives_a_worker_and_its_driver(folder, bucket, ray_cluster, store):
    with wave.open("u00.wav", "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(0).integers(-999, 999, 5_000_000, np.int16).tobytes())
    Path("plain.toml").write_text(CONFIG.replace("features =", "# "))
    code = f"""
import os, pathlib, signal, time
import ray, framefeed.jobs

def step(values, context):
    if context.key == "u05" and not os.path.exists("killed"):
        pathlib.Path("killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if context.key == "u23":
        pathlib.Path("reached").touch()
    while context.key == "u23" and not os.path.exists("go on"):
        time.sleep(0.05)
    return values / 2

ray.init(runtime_env={{"env_vars": {store!r}}})
framefeed.jobs.extract("plain.toml", "{bucket}/wave.ark", parts=6, steps={{"audio": step}})
"""
    driver = on_ray(ray_cluster | store, code)
    wait_for(lambda: driver.poll() is not None or (Path("killed").exists() and Path("reached").exists()))
    driver.send_signal(signal.SIGKILL)
    assert driver.wait() == -signal.SIGKILL
    Path("go on").touch()
    assert on_ray(ray_cluster | store, code).wait() == 0
    assert stored(f"{bucket}/wave.scp") == utterances("plain.toml", steps={"audio": halved})
