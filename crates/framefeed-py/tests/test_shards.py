"""Parquet as pyarrow writes it, shards as the `webdataset` package writes and reads them, and a store from Python."""

import http.server
import io
import json
import multiprocessing
import random
import subprocess
import sys
import threading
import wave

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import webdataset

import framefeed

COUNT = 12


def samples(number):
    return np.random.default_rng(number).integers(-9000, 9000, 800 + 10 * number, dtype=np.int16)


def wav(number):
    out = io.BytesIO()
    with wave.open(out, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(samples(number).tobytes())
    return out.getvalue()


def table(**columns):
    audio = [{"bytes": wav(number), "path": f"clips/{number}.wav"} for number in range(COUNT)]
    return pa.table({"audio": audio, "sentence": [f"né {number}" for number in range(COUNT)], **columns})


def reader(path, format="parquet", streams=None, **keys):
    corpora = {"x": {"format": format, "path": str(path)}}
    keys = {"order": {"shuffle": False}, "batch": {"size": 1, "layout": "padded"}, "strict": True, **keys}
    return framefeed.Reader(corpora=corpora, streams=streams or {"audio": {}, "text": {}}, **keys)


def utterances(batches):
    own = (batch for batch in batches if batch.keys)
    return [(batch.keys[0], batch["text"][0], (batch["audio"].ravel() * 32768).tolist()) for batch in own]


EXPECTED = [(f"clips/{number}", f"né {number}", samples(number).tolist()) for number in range(COUNT)]


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4"])
@pytest.mark.parametrize("dictionary", [False, True])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_every_way_to_store_a_column_reads_alike(tmp_path, compression, dictionary, version):
    ways = {"compression": compression, "use_dictionary": dictionary, "data_page_version": version}
    pq.write_table(table(), tmp_path / "a.parquet", row_group_size=5, data_page_size=3000, write_batch_size=2, **ways)
    for _ in range(2):
        assert utterances(reader(tmp_path / "a.parquet", index_cache=str(tmp_path / "index"))) == EXPECTED


def test_hugging_faces_notes_name_the_classes_and_the_rate(tmp_path):
    features = {
        "audio": {"_type": "Audio", "sampling_rate": 16000},
        "label": {"_type": "ClassLabel", "names": ["yes", "no"]},
    }
    own = table(id=range(100, 100 + COUNT), label=[0, 1, -1] * 4, scores=[[0.5, 2.0]] * COUNT)
    notes = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(own.replace_schema_metadata(notes), tmp_path / "a.parquet")
    streams = {"audio": {}, "label": {}, "label_id": {"tokenizer": "ids"}, "scores": {}}
    batches = list(reader(tmp_path / "a.parquet", streams=streams, strict=False))
    assert [batch.keys[0] for batch in batches[:3]] == ["100", "101", "103"] and len(batches) == 8
    assert (batches[1]["label"], batches[1]["label_id"].tolist()) == (["no"], [[1]])
    assert batches[0]["scores"].tolist() == [[[0.5, 2.0]]] and batches[0]["audio"].shape == (1, 1600, 1)


def test_a_class_label_keeps_its_order(tmp_path):
    for name, names in {"a": ["yes", "no", "7"], "b": ["7", "no", "yes"]}.items():
        notes = json.dumps({"info": {"features": {"label": {"_type": "ClassLabel", "names": names}}}})
        own = table(label=[0, 1] * 6).replace_schema_metadata({"huggingface": notes})
        pq.write_table(own, tmp_path / f"{name}.parquet")

    def first_ids(batches):
        return [int(label) for batch in batches for label in batch["label"].ravel()][:2], batches.streams["label"].dim

    streams, in_order = {"label": {"tokenizer": "label"}}, {"order": {"shuffle": False}, "batch": {"bucket": False}}
    assert first_ids(reader(tmp_path / "a.parquet", streams=streams)) == ([0, 1], 3)
    assert first_ids(framefeed.Reader(tmp_path / "a.parquet", **in_order)) == ([0, 1], 3)
    other = {"train": {"path": str(tmp_path / "b.parquet")}}
    assert first_ids(framefeed.Reader(tmp_path / "a.parquet", corpora=other, **in_order)) == ([2, 1], 3)
    assert first_ids(reader(tmp_path / "a.parquet", streams=streams, evaluate=other["train"])) == ([2, 1], 3)
    with pytest.raises(framefeed.ConfigError, match="same classes"):
        reader(tmp_path / "*.parquet", streams=streams)
    vocab = [sys.executable, "-m", "framefeed", "vocab", "--tokenizer", "label", tmp_path / "a.parquet"]
    assert subprocess.check_output(vocab, text=True).split() == ["yes", "no", "7"]


def test_a_row_may_name_its_file_in_place_of_holding_it(tmp_path):
    (tmp_path / "clips").mkdir()
    for number in range(COUNT):
        (tmp_path / f"clips/{number}.wav").write_bytes(wav(number))
    mixed = [{"bytes": wav(n) if n % 2 else None, "path": f"clips/{n}.wav"} for n in range(COUNT)]
    pq.write_table(table(audio=mixed), tmp_path / "a.parquet")
    assert utterances(reader(tmp_path / "a.parquet")) == EXPECTED
    named = table(file_name=[row["path"] for row in mixed]).drop_columns("audio")
    pq.write_table(named, tmp_path / "metadata.parquet")
    assert [own[1:] for own in utterances(reader(tmp_path / "metadata.parquet"))] == [own[1:] for own in EXPECTED]
    by_path = [text for batch in framefeed.Reader(tmp_path) for text in batch["text"]]
    assert sorted(by_path) == sorted(own[1] for own in EXPECTED)


def test_a_null_is_not_made_up_for_by_another_column(tmp_path):
    audio = [{"bytes": wav(number), "path": None} for number in range(3)]
    columns = {"__key__": list("abc"), "audio": [audio[0], None, audio[2]], "prompt": audio}
    texts = {"json": [{"Text": "one"}, {"Text": "two"}, {"Text": None}], "phn": list("xyz")}
    pq.write_table(pa.table({**columns, **texts}), tmp_path / "a.parquet")
    assert utterances(reader(tmp_path / "a.parquet", strict=False)) == [("a", "one", samples(0).tolist())]


def test_damaged_parquet_is_an_error_or_reads_right(tmp_path):
    pq.write_table(table(), tmp_path / "a.parquet", row_group_size=5, write_page_checksum=True)
    whole, draw = (tmp_path / "a.parquet").read_bytes(), random.Random(0)
    for number in range(60):
        at = draw.randrange(len(whole))
        flipped = whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]
        (tmp_path / f"{number}.parquet").write_bytes(flipped if number % 4 else whole[:at])
        try:
            assert [own[1:] for own in utterances(reader(tmp_path / f"{number}.parquet"))] == [o[1:] for o in EXPECTED]
        except framefeed.Error as error:
            assert f"{number}.parquet" in str(error) and error.kind != "panic"
    (tmp_path / "a.parquet").write_bytes(wav(0))
    with pytest.raises(framefeed.DataError, match="expected Parquet"):
        reader(tmp_path / "a.parquet")


def test_the_webdataset_package_and_framefeed_read_each_others_shards(tmp_path):
    with webdataset.TarWriter(str(tmp_path / "theirs.tar.gz")) as writer:
        for number, (key, text, _) in enumerate(EXPECTED):
            writer.write({"__key__": key, "wav": wav(number), "txt": text})
    assert utterances(reader(tmp_path / "theirs.tar.gz", "webdataset")) == EXPECTED
    subprocess.run([sys.executable, "-m", "framefeed", "pack", "theirs.tar.gz", "-o", "ours"], cwd=tmp_path, check=True)
    with open(tmp_path / "ours/shard-000000.tar", "rb") as stream:
        members = webdataset.tariterators.tar_file_expander([{"url": "ours", "stream": stream}])
        ours = list(webdataset.tariterators.group_by_keys(members))
    found = [(own["__key__"], json.loads(own["json"])["text"], own["wav"]) for own in ours]
    assert found == [(key, text, wav(number)) for number, (key, text, _) in enumerate(EXPECTED)]


class Ranges(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.heads += 1
        if self.server.is_down:
            self.send_error(503)
            return b""
        contents = self.server.contents
        first, last = map(int, self.headers.get("Range", f"bytes=0-{len(contents) - 1}")[6:].split("-"))
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {first}-{last}/{len(contents)}")
        self.send_header("Content-Length", str(last + 1 - first))
        if self.server.tag:
            self.send_header("ETag", self.server.tag)
        self.end_headers()
        return contents[first : last + 1]

    def do_GET(self):
        reply = self.do_HEAD()
        self.server.replies.append(reply)
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture(params=["none", "snappy"])
def server(request):
    file = io.BytesIO()
    pq.write_table(table(), file, row_group_size=2, compression=request.param)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        server.contents, server.is_down, server.tag = file.getvalue(), False, '"1"'
        server.replies, server.heads = [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/a.parquet"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_reader_goes_on_after_its_store_was_down(server):
    remote = reader(server.url, storage={"retries": 0})
    server.is_down = True
    with pytest.raises(framefeed.StoreError, match="503"):
        next(iter(remote))
    server.is_down = False
    assert utterances(remote) == EXPECTED
    assert sum(len(batch.keys) for batch in framefeed.Reader(server.url)) == COUNT


def test_an_object_with_no_version_is_never_taken_from_the_cache(server, tmp_path):
    server.tag = None
    for word in ["old", "new"]:
        file = io.BytesIO()
        pq.write_table(table(sentence=[word] * COUNT), file, compression="none")
        server.contents = file.getvalue()
        assert utterances(reader(server.url, index_cache=str(tmp_path)))[0][1] == word


@pytest.mark.parametrize("server", ["none"], indirect=True)
@pytest.mark.parametrize("dictionary", [False, True])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("checksums", [False, True])
def test_opening_fetches_only_the_heads_of_uncompressed_audio(server, tmp_path, dictionary, version, checksums):
    file, long = io.BytesIO(), [wav(10_000 + number) for number in range(COUNT)]
    audio = [{"bytes": own, "path": f"{number}.wav"} for number, own in enumerate(long)]
    own = table(plain=[None, *long[1:]]).set_column(0, "audio", [audio])
    ways = {"use_dictionary": dictionary, "data_page_version": version, "write_page_checksum": checksums}
    pq.write_table(own, file, compression="none", row_group_size=5, data_page_size=3 << 17, write_batch_size=2, **ways)
    server.contents = file.getvalue()
    (tmp_path / "a.parquet").write_bytes(server.contents)
    remote = reader(server.url)
    assert checksums or sum(map(len, server.replies)) < len(server.contents) / 10
    assert utterances(remote) == utterances(reader(tmp_path / "a.parquet"))


@pytest.mark.parametrize("server", ["none"], indirect=True)
def test_opening_arrow_fetches_only_the_heads_of_its_audio_and_none_of_its_samples(server):
    file, long = io.BytesIO(), range(40_000, 40_000 + COUNT)
    decoded = [{"array": samples(number), "sampling_rate": 8000} for number in long]
    own = table(audio=[{"bytes": wav(number), "path": None} for number in long], decoded=decoded)
    with pa.ipc.new_stream(file, own.schema) as writer:
        writer.write_table(own, max_chunksize=6)
    server.contents = file.getvalue()
    remote = reader(server.url, "arrow", {"audio": {}, "decoded": {}})
    assert sum(map(len, server.replies)) < len(server.contents) / 10
    for batch, number in zip((batch for batch in remote if batch.keys), long, strict=True):
        assert np.array_equal(batch["audio"], batch["decoded"])
        assert np.array_equal(batch["audio"].ravel() * 32768, samples(number))


@pytest.mark.parametrize("server", ["none"], indirect=True)
def test_a_long_footer_is_not_fetched_for_each_row_group(server):
    file = io.BytesIO()
    pq.write_table(pa.concat_tables([table()] * 9).append_column("id", [range(9 * COUNT)]), file, row_group_size=1)
    server.contents = file.getvalue()
    assert len(utterances(reader(server.url))) == 9 * COUNT
    assert sum(server.contents[-99:-8] in reply for reply in server.replies) < 2 * COUNT


def read_all(url):
    sys.exit(utterances(reader(url)) != EXPECTED)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_makes_its_own_connections(server):
    assert utterances(reader(server.url)) == EXPECTED
    child = multiprocessing.get_context("fork").Process(target=read_all, args=[server.url])
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_corpus_that_is_opened_by_its_url_is_reached_as_its_storage_says(server):
    server.is_down = True
    with pytest.raises(framefeed.StoreError, match="503"):
        framefeed.Reader(server.url, storage={"retries": 0})
    assert server.heads < 10


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_goes_on_with_a_reader_of_a_store(server):
    remote = reader(server.url)
    assert utterances(remote) == EXPECTED
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(utterances(remote) != EXPECTED))
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert utterances(remote) == EXPECTED
