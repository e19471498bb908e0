"""Presigned URLs and outages, as a user meets them. The store is a web server on loopback that wants a signature."""

import http.server
import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import threading
import wave

import pyarrow
import pyarrow.parquet
import pytest

from framefeed import Reader

SECRET = "hush"
QUERY = f"?Credential=me@lab.invalid/s3&Signature={SECRET}/{SECRET}.{SECRET}%3D"
NAMES = ["a", "b", "c"]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in [("Content-Length", len(body)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_HEAD(self):
        self.reply(403)

    def do_GET(self):
        name, _, query = self.path[1:].partition("?")
        if self.server.is_down:
            self.server.was_asked.set()
            return self.reply(503, headers=[("Retry-After", 3000)])
        if "?" + query.replace("%2F", "/") != QUERY or name not in self.server.objects:
            return self.reply(403)
        data, facts = self.server.objects[name], [("ETag", '"1"')]
        if "Range" not in self.headers:
            return self.reply(200, data, facts)
        first, last = map(int, self.headers["Range"][6:].split("-"))
        self.reply(206, data[first : last + 1], [*facts, ("Content-Range", f"bytes {first}-{last}/{len(data)}")])


def wav(samples):
    with wave.open(out := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16000, samples, "NONE", ""))
        file.writeframes(b"\x01\x10" * samples)
    return out.getvalue()


@pytest.fixture
def store():
    """It has three clips, and a corpus of them in each of several formats."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.is_down, server.was_asked = False, threading.Event()
    server.url = lambda name: f"http://127.0.0.1:{server.server_port}/{name}{QUERY}"
    clips = {f"{name}.wav": wav(8000) for name in NAMES}
    urls = [server.url(name) for name in clips]
    with tarfile.open(fileobj=(shard := io.BytesIO()), mode="w") as tar:
        for name, data in clips.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    table = pyarrow.table({"audio": [{"bytes": data, "path": None} for data in clips.values()]})
    pyarrow.parquet.write_table(table, parquet := io.BytesIO())
    lines = [{"audio_filepath": url, "offset": 0.1, "duration": 0.2, "text": "so"} for url in urls]
    texts = {
        "nemo.json": "".join(json.dumps(line) + "\n" for line in lines),
        "table.csv": "audio,text\n" + "".join(f"{url},so\n" for url in urls),
        "voice.tsv": "path\tsentence\n" + "".join(f"{url}\tso\n" for url in urls),
        "scp.toml": f"[streams.audio]\nformat = 'audio'\npath = '{server.url('list.scp')}'\n",
        "list.scp": "".join(f"{name} {url}\n" for name, url in zip(NAMES, urls)),
        "files.toml": f"[streams.audio]\nformat = 'audio'\npath = {urls}\n",
    }
    server.objects = {**clips, "shard.tar": shard.getvalue(), "shard.parquet": parquet.getvalue()}
    server.objects |= {name: text.encode() for name, text in texts.items()}
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()


def command(folder, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "framefeed", *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    assert SECRET not in done.stdout + done.stderr
    return done


CORPORA = ["nemo.json", "table.csv", "voice.tsv", "scp.toml", "files.toml", "shard.tar", "shard.parquet"]


@pytest.mark.parametrize("is_local", [True, False])
@pytest.mark.parametrize("name", CORPORA)
def test_presigned_urls_are_read_and_their_secrets_go_nowhere(store, tmp_path, name, is_local, caplog):
    (tmp_path / name).write_bytes(store.objects[name])
    kept = tmp_path / "kept"
    path = tmp_path / name if is_local else store.url(name)
    reader = Reader(path, strict=True, index_cache=str(kept / "index"), storage={"cache": str(kept / "parts")})
    keys = [key for batch in reader for key in batch.keys]
    assert len(set(keys)) == 3
    written = [str(file).encode() + file.read_bytes() for file in kept.rglob("*") if file.is_file()]
    assert SECRET not in repr([keys, reader.state_dict(), reader.report, written, caplog.text])


def test_no_command_prints_or_writes_a_secret(store, tmp_path):
    for arguments in [["init"], ["check"], ["dump"], ["pack", "-o", "packed"]]:
        done = command(tmp_path, *arguments, store.url("nemo.json"))
        assert done.returncode == 0, done.stderr
    assert all(SECRET.encode() not in file.read_bytes() for file in (tmp_path / "packed").iterdir())
    assert command(tmp_path, "info", store.url("a.wav")).returncode == 0

    store.objects["b.wav"] = b"no audio"
    store.objects["nemo.json"] += f'{{"audio_filepath": "{store.url("d.wav")}", broken\n'.encode()
    assert "b.wav" in command(tmp_path, "check", store.url("nemo.json")).stdout
    assert "expired" in command(tmp_path, "check", store.url("other.json")).stderr


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["nemo.json", "shard.tar"])
def test_ctrl_c_ends_a_wait_for_the_store(store, tmp_path, name):
    script = """
import signal, sys, framefeed
signal.signal(signal.SIGINT, signal.default_int_handler)
with framefeed.Reader(sys.argv[1]) as reader:
    print(flush=True)
    input()
    list(reader)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, store.url(name)], **pipes) as process:
        try:
            process.stdout.readline()
            store.is_down = True
            os.write(process.stdin.fileno(), b"\n")
            assert store.was_asked.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()
