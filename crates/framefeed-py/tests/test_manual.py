"""The manual's links lead somewhere, and the code of its tutorial and its recipes runs."""

import gzip
import http.server
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import wave
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import pyarrow as pa
import pytest
import sentencepiece

import framefeed

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md"]
PAGES += [*sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("crates/*/*.md"))]
BLOCK = re.compile(r"^```(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "PET_LOCAL_ADDR": "127.0.0.1",
    "OMP_NUM_THREADS": "1",
}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\(([^)\s:]+)\)", BLOCK.sub("", page.read_text()))
    assert list(filter(is_broken, links)) == []


def follow(text, folder, **environment):
    """Saves or runs each block as a reader of the page would, and returns all that was printed."""
    printed = ""
    for language, code in BLOCK.findall(text):
        if name := re.match(r"# (\w+\.(?:py|toml))\n", code):
            (folder / name[1]).write_text(code)
            continue
        command = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language] + [code]
        printed += subprocess.check_output(command, cwd=folder, env=ENVIRONMENT | environment, text=True)
    return printed


def validation_losses(printed, unit, utterances):
    """The losses by their epoch or step. Each must be over all the held-out utterances."""
    reports = re.findall(rf"^{unit} (\d+), validation loss ([\d.]+) on (\d+)", printed, re.MULTILINE)
    assert {int(count) for _, _, count in reports} == {utterances}
    return {int(at): float(loss) for at, loss, _ in reports}


def tutorial():
    """The tutorial, and the pages that go on with its files."""
    return "".join((ROOT / f"docs/guides/{name}.md").read_text() for name in ["tutorial", "evaluation", "training"])


@pytest.mark.torch
def test_the_tutorial_teaches_its_model(tmp_path):
    printed = follow(tutorial(), tmp_path)
    alone, resumed = validation_losses(printed, "epoch", 5), validation_losses(printed, "step", 5)
    assert list(alone) == [10, 20, 30, 40, 50, 60] and alone[60] < alone[10] / 2
    assert list(resumed) == [13, 100] and resumed[100] < resumed[13] / 2
    assert float(re.search(r"word error rate: ([\d.]+)%", printed)[1]) < 15


@pytest.mark.torch
@pytest.mark.skipif("FRAMEFEED_DATA" not in os.environ, reason="FRAMEFEED_DATA is not set")
def test_the_tutorial_runs_on_real_speech(tmp_path):
    corpus, text = Path(os.environ["FRAMEFEED_DATA"], "audio/LibriSpeech/test-other").absolute(), tutorial()
    changes = {"framefeed-demo/audio/wav": str(corpus), '"folder"': '"librispeech"'}
    # A few steps show that it runs.
    changes |= {"range(1, 61)": "range(9, 11)", "distributed.py 100": "distributed.py 20"}
    for demo, own in changes.items():
        text = text.replace(demo, own)
    printed = follow(text, tmp_path)
    assert list(validation_losses(printed, "epoch", 3)) == [10]
    assert list(validation_losses(printed, "step", 3)) == [13, 20]
    assert "word error rate" in printed and len((tmp_path / "decoded.txt").read_text().splitlines()) == 3


@pytest.mark.torch
def test_training_on_ray_resumes_after_a_death_and_on_more_workers(tmp_path, ray_cluster):
    pages = tutorial() + (ROOT / "docs/guides/jobs.md").read_text()
    is_needed = re.compile(r"\A# (train\.toml|model\.py|on_ray\.py)|^framefeed (demo|vocab)", re.MULTILINE).search
    follow("".join(f"{block[0]}\n" for block in BLOCK.finditer(pages) if is_needed(block[2])), tmp_path)
    # Each rank notes its batches, and the second dies at its fifth, once Ray has the checkpoint of the third.
    spy = f"""
import os, ray.train, torch.distributed as dist
unwatched, FOLDER, steps = losses, {str(tmp_path)!r}, []
def losses(model, batch):
    steps.append(batch)
    if (dist.get_rank(), len(steps)) == (1, 5) and not os.path.exists(FOLDER + "/died"):
        open(FOLDER + "/died", "w").close()
        ray.train.get_all_reported_checkpoints()
        os.kill(os.getpid(), 9)
    with open(f"{{FOLDER}}/seen-{{dist.get_world_size()}}-{{dist.get_rank()}}", "a") as file:
        print(*batch.keys, file=file)
    return unwatched(model, batch)
"""
    with (tmp_path / "model.py").open("a") as model:
        model.write(spy)
    for arguments in (["2", "6"], ["3", "9"]):
        subprocess.run([sys.executable, "on_ray.py", *arguments], cwd=tmp_path, env=ray_cluster, check=True)

    def seen(world, rank):
        return (tmp_path / f"seen-{world}-{rank}").read_text().splitlines()

    def planned(world, rank, state, steps):
        reader = framefeed.Reader(tmp_path / "train.toml", rank=rank, world=world)
        if state:
            reader.load_state_dict(state)
        batches = itertools.islice(itertools.chain.from_iterable(itertools.repeat(reader)), steps)
        return [" ".join(batch.keys) for batch in batches], reader.state_dict()

    keys, state = planned(2, 1, None, 6)
    assert seen(2, 1) == keys[:4] + keys[3:]
    assert [seen(3, rank) for rank in range(3)] == [planned(3, rank, state, 3)[0] for rank in range(3)]


@pytest.mark.torch
def test_the_readme_reads_the_demo(tmp_path):
    blocks = [code for language, code in BLOCK.findall((ROOT / "README.md").read_text()) if language == "python"]
    follow(f"```sh\nframefeed demo\n```\n```python\n{blocks[0]}```", tmp_path)


def test_prepare_runs_as_shown(tmp_path):
    page = (ROOT / "docs/guides/selecting.md").read_text()
    assert follow(page[page.index("## `prepare`") :], tmp_path) == "['LA LA'] {'prepare': 1, 'select.where': 1}\n"


def test_rows_in_python_are_a_corpus(tmp_path):
    page = (ROOT / "docs/guides/your-own-data.md").read_text()
    assert follow(page[: page.index("```py\n")], tmp_path) == "['0', '1'] (2, 100, 80) ['hush', 'hush']\n"


# With these in its keys, a corpus has one utterance in its last tenth.
NUMBERS = [0, 1, 2, 8]


def write_recording(sources, path):
    """Joins utterances into one recording, with their texts as subtitles and two speakers' turns as an RTTM."""

    def clock(second):
        return f"00:{int(second) // 60:02}:{second % 60:06.3f}".replace(".", ",")

    path.parent.mkdir(parents=True)
    cues, turns = [], []
    with wave.open(str(path), "wb") as joined:
        joined.setparams((1, 2, 16000, 0, "NONE", ""))
        for number, source in enumerate(sources):
            start = joined.tell() / 16000
            with wave.open(str(source)) as audio:
                joined.writeframes(audio.readframes(audio.getnframes()))
            end, text = joined.tell() / 16000, source.with_suffix(".txt").read_text().strip()
            cues.append(f"{number + 1}\n{clock(start)} --> {clock(end)}\n{text}\n\n")
            turns.append(f"SPEAKER {path.stem} 1 {start:.3f} {end - start:.3f} <NA> <NA> s{number % 2} <NA> <NA>\n")
            joined.writeframes(bytes(8000))
    path.with_suffix(".srt").write_text("".join(cues))
    path.with_suffix(".rttm").write_text("".join(turns))


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """Four of the demo's utterances, as each corpus that the recipes name, with others to validate on."""
    folder, demo = tmp_path_factory.mktemp("corpora"), tmp_path_factory.mktemp("demo")
    subprocess.run([sys.executable, "-m", "framefeed", "demo", demo], check=True)

    def append(name, line):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / name, "a") as file:
            print(line, file=file)

    sources = sorted(demo.glob("audio/wav/*.wav"))
    text, chapter = sources[-1].with_suffix(".txt").read_text().strip(), "LibriSpeech/dev-clean/2/1"
    append(f"{chapter}/2-1.trans.txt", f"2-1-0 {text}")
    path = shutil.copy(sources[-1], folder / chapter / "2-1-0.flac")
    for name, value in {"wav.scp": path, "text": text, "utt2spk": 2}.items():
        append(f"data/dev/{name}", f"2-1-0 {value}")

    append("LibriSpeech/dev-clean/3/1/3-1.trans.txt", f"3-1-0 {sources[-2].with_suffix('.txt').read_text().strip()}")
    shutil.copy(sources[-2], folder / "LibriSpeech/dev-clean/3/1/3-1-0.flac")
    for kind in ("talks", "meetings"):
        write_recording(sources[:8], folder / kind / "train/first.wav")
        write_recording(sources[-4:], folder / kind / "dev/second.wav")

    for number, source in zip(NUMBERS, sources):
        speaker, text = number % 2, source.with_suffix(".txt").read_text().strip()
        key, chapter = f"{speaker}-1-{number}", f"LibriSpeech/train-clean-100/{speaker}/1"
        path = f"{chapter}/{key}.flac"
        append(f"{chapter}/{speaker}-1.trans.txt", f"{key} {text}")
        shutil.copy(source, folder / path)
        for name, value in {"wav.scp": folder / path, "text": text, "utt2spk": speaker}.items():
            append(f"data/train/{name}", f"{key} {value}")
        with wave.open(str(source)) as audio:
            samples = audio.getnframes()
        span = {"id": key, "start": 0, "duration": samples / 16000, "channel": 0}
        append("train_manifest.json", json.dumps({"audio_filepath": path, "duration": span["duration"], "text": text}))
        recording = {"id": key, "sampling_rate": 16000, "num_samples": samples, "duration": span["duration"]}
        recording["sources"] = [{"type": "file", "channels": [0], "source": path}]
        cut = span | {"type": "MonoCut", "recording": recording}
        append("cuts", json.dumps(cut | {"supervisions": [span | {"recording_id": key, "text": text}]}))
    for name, source in zip(["de/train", "de/dev", "fr/train", "fr/dev"], sources):
        with wave.open(str(source)) as audio:
            row = {"audio_filepath": str(source), "duration": audio.getnframes() / 16000}
        append(f"{name}.json", json.dumps(row | {"text": source.with_suffix(".txt").read_text().strip()}))
    (folder / "cuts_train.jsonl.gz").write_bytes(gzip.compress((folder / "cuts").read_bytes()))
    for number, source in enumerate(sources[:8]):
        speaker, split = number // 2, ["train-clean-100", "dev-clean"][number // 4]
        path = f"LibriTTS/{split}/{speaker}/1/{speaker}_1_{number}_0"
        append(f"{path}.normalized.txt", source.with_suffix(".txt").read_text().strip())
        shutil.copy(source, folder / f"{path}.wav")
        if split == "dev-clean":
            append("data/test/wav.scp", f"{speaker}-{number} {folder / path}.wav")
            append("data/test/utt2spk", f"{speaker}-{number} {speaker}")
    append("data/test/trials", "2-4 2-5 target\n2-4 3-6 nontarget\n3-6 3-7 target\n3-7 2-5 nontarget")
    for kind in ("music", "noise"):
        shutil.copytree(demo / "audio/wav", folder / "musan" / kind)
    (folder / "RIRS_NOISES/simulated_rirs").mkdir(parents=True, exist_ok=True)
    with wave.open(str(folder / "RIRS_NOISES/simulated_rirs/echoes.wav"), "wb") as response:
        response.setparams((1, 2, 16000, 0, "NONE", ""))
        response.writeframes(b"".join(bytes(600) + (16000 // echo).to_bytes(2, "little") for echo in range(1, 9)))
    files = [{"bytes": source.read_bytes(), "path": source.name} for source in sources[:4]]
    table = pa.table({"audio": files, "text": [source.with_suffix(".txt").read_text() for source in sources[:4]]})
    append("saved/train/state.json", json.dumps({"_data_files": [{"filename": "data.arrow"}]}))
    with pa.ipc.new_stream(str(folder / "saved/train/data.arrow"), table.schema) as writer:
        writer.write_table(table)
    for corpus, shards in {"train-clean-100": "shards", "dev-clean": "dev"}.items():
        follow(f"```sh\nframefeed pack LibriSpeech/{corpus} -o {shards}\n```", folder)
    options = {"model_prefix": folder / "tokenizer", "model_type": "char", "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=folder / "data/train/text", **options)
    return folder


class Bucket(http.server.BaseHTTPRequestHandler):
    """As much of S3 as a reader needs, with the server's folder as the bucket `speech`."""

    def do_HEAD(self):
        url, status = urlparse(self.path), 200
        if url.query:
            contents = self.listing(parse_qs(url.query)["prefix"][0])
        elif (file := self.server.folder / url.path.removeprefix("/speech/")).is_file():
            contents = file.read_bytes()
        else:
            status, contents = 404, b""
        headers = {"ETag": '"1"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        if "Range" in self.headers and status == 200:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            headers["Content-Range"] = f"bytes {first}-{last}/{len(contents)}"
            status, contents = 206, contents[first : last + 1]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(contents)}).items():
            self.send_header(name, value)
        self.end_headers()
        return contents

    def listing(self, prefix):
        stamp = '<LastModified>2026-01-01T00:00:00Z</LastModified><ETag>"1"</ETag>'
        entries = [
            f"<Contents><Key>{prefix}{file.name}</Key><Size>{file.stat().st_size}</Size>{stamp}</Contents>"
            for file in (self.server.folder / prefix).glob("*")
        ]
        return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def sections(name):
    parts = (ROOT / "docs/guides" / name).read_text().split("\n## ")[1:]
    return [pytest.param(part, id=part.partition("\n")[0]) for part in parts]


RECIPES = sections("recipes.md") + sections("other-toolkits.md") + sections("../cntk/frames.md")[:1]
RECIPES += [pytest.param((ROOT / "docs/guides/storage.md").read_text(), id="Object storage")]


@pytest.mark.torch
@pytest.mark.parametrize("text", RECIPES)
def test_a_recipe_runs(text, corpora, tmp_path):
    if "from_pretrained" in text and "FRAMEFEED_DATA" not in os.environ:
        pytest.skip("models are downloaded only beside FRAMEFEED_DATA")
    shutil.copytree(corpora, tmp_path, dirs_exist_ok=True)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.folder = tmp_path
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        store = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}", "AWS_REGION": "here"}
        store |= {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
        follow(text, tmp_path, **store)
        (config,) = tmp_path.glob("*.toml")
        assert "No problems." in follow(f"```sh\nframefeed check {config.name}\n```", tmp_path, **store)
        server.shutdown()
