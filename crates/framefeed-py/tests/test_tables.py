"""Corpora that are objects in Python, beside the same corpora in files."""

import io
import json
import os
import pickle
import wave
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import framefeed

RATE = 8000
COUNT = 6
AUGMENTED = {
    "audio": {"features": {"preset": "lhotse", "bins": 20}, "augment": {"speed": [0.9, 1.1], "gain_db": [-6, 6]}}
}


def samples(number):
    return np.random.default_rng(number).integers(-9000, 9000, 2000 + 500 * number, np.int16)


def floats(number):
    return samples(number).astype(np.float32) / 32768


def wav(number):
    with wave.open(out := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples(number).tobytes())
    return out.getvalue()


def rows(audio, **others):
    return [{"id": f"u{n}", "audio": audio(n), "text": f"says “{n}”", **others} for n in range(COUNT)]


def read(reader):
    """The key, the audio and the text of each utterance, in the order in which they come."""
    batches = reader.with_options(batch={"layout": "padded"})
    return [
        (key, batch["audio"][at, : batch.streams["audio"].lengths[at]].squeeze().tolist(), batch["text"][at])
        for batch in batches
        for at, key in enumerate(batch.keys)
    ]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(COUNT):
        Path(f"u{number}.wav").write_bytes(wav(number))
    Path("all.jsonl").write_text("\n".join(map(json.dumps, rows(lambda n: f"u{n}.wav"))))


@pytest.mark.parametrize(
    ("audio", "others"),
    [
        (lambda n: f"u{n}.wav", {}),
        (lambda n: Path(f"u{n}.wav").absolute(), {}),
        (wav, {}),
        (lambda n: {"bytes": wav(n), "path": None}, {}),
        (lambda n: {"bytes": None, "path": f"u{n}.wav"}, {}),
        (lambda n: {"array": floats(n).astype(np.float64), "sampling_rate": RATE}, {}),
        (lambda n: (floats(n)[None], np.int64(RATE)), {}),
        (lambda n: np.repeat(samples(n), 2)[::2], {"sample_rate": RATE}),
        (lambda n: floats(n).tolist(), {"sr": float(RATE)}),
        (lambda n: wav(n) if n % 2 else f"u{n}.wav", {}),
    ],
)
def test_rows_give_what_their_files_give(audio, others):
    for streams in (None, AUGMENTED):
        expected = read(framefeed.Reader("all.jsonl", streams=streams))
        assert len(expected) == COUNT
        assert read(framefeed.Reader(rows(audio, **others), streams=streams)) == expected


@pytest.mark.parametrize(
    "audio",
    [lambda n: f"u{n}.wav", wav, lambda n: {"bytes": wav(n)}, lambda n: {"array": floats(n), "sampling_rate": RATE}],
)
def test_an_arrow_table_may_be_sliced_and_in_chunks(audio):
    own = rows(audio)
    table = pa.concat_tables([pa.Table.from_pylist(own[-1:] + own[:2]).slice(1), pa.Table.from_pylist(own[2:])])
    assert read(framefeed.Reader(table)) == read(framefeed.Reader("all.jsonl"))


def test_arrows_audio_is_not_copied():
    table = pa.Table.from_pylist(rows(lambda n: {"bytes": wav(n)}))
    stored = np.frombuffer(table["audio"].chunk(0).field("bytes").buffers()[2], np.uint8)
    files = framefeed.Corpus(table)._tables["table"].files
    assert sum(np.shares_memory(file.contents, stored) for file in files) == COUNT


def test_keys_are_ids_or_paths_or_the_numbers_of_rows():
    paths = ["clips/a.wav", None, "clips/a.wav", "zip://b.wav::c.zip", "../d.wav"]
    table = [{"audio": {"bytes": wav(0), "path": path}} for path in paths]
    assert framefeed.Corpus(table).keys == ["clips/a", "1", "2", "3", "../d"]


def test_times_cut_the_audio():
    table = [{"audio": "u5.wav", "start": 0.25, "end": 0.5, "text": "a"}]
    of_nemo = [{"audio_filepath": "u5.wav", "offset": 0.25, "duration": 0.25, "text": "a"}]
    for own in (table, of_nemo, [table[0] | {"audio": (floats(5), RATE)}]):
        assert read(framefeed.Reader(own))[0][1] == floats(5)[2000:4000].tolist()


def test_channels_may_come_first_or_last():
    both = np.stack([floats(0), floats(0) / 2])
    for array in (both, both.T, both.tolist()):
        table = [{"audio": array, "sampling_rate": RATE, "text": "a"}]
        (own,) = read(framefeed.Reader(table, streams={"audio": {"audio": {"channel": 1}}}))
        assert own[1] == both[1].tolist()


def test_a_table_stays_as_it_was_given(tmp_path):
    table = rows(lambda n: (floats(n), RATE) if n % 2 else f"u{n}.wav")
    reader, expected = framefeed.Reader(table), read(framefeed.Reader("all.jsonl"))
    table[1]["audio"][0][:] = 0
    table.clear()
    os.chdir(tmp_path.parent)
    assert read(reader) == read(pickle.loads(pickle.dumps(reader))) == expected


def test_the_index_cache_never_serves_another_table():
    for audio in (lambda n: f"u{n}.wav", lambda n: f"u{5 - n}.wav", wav, lambda n: wav(5 - n)):
        for _ in range(2):
            cached = framefeed.Corpus(rows(audio), index_cache="index")
            assert cached.lengths.tolist() == framefeed.Corpus(rows(audio)).lengths.tolist()


def test_tables_mix_resume_and_validate():
    corpora = {"a": rows(wav)[:3], "b": {"source": rows(lambda n: f"u{n}.wav")[3:], "repeat": 2}}
    settings = {"corpora": corpora, "streams": {"audio": {}, "text": {}}, "batch": {"max_sequences": 2}}
    reader = framefeed.Reader(**settings)
    first, resumed = reader.next_batch().keys, framefeed.Reader(**settings)
    resumed.load_state_dict(reader.state_dict())
    assert sorted([*first, *(key for batch in resumed for key in batch.keys)]) == [
        f"u{n}" for n in (0, 1, 2, 3, 3, 4, 4, 5, 5)
    ]
    for evaluate in (rows(wav)[1:3], {"source": rows(wav)[1:3]}):
        assert [own[0] for own in read(framefeed.Reader(**settings, evaluate=evaluate))] == ["u1", "u2"]
        assert [own[0] for own in read(framefeed.Reader(rows(wav), evaluate=evaluate))] == ["u1", "u2"]


def test_a_bad_row_costs_only_itself():
    table = rows(wav)
    table[1]["audio"], table[4]["audio"] = None, {"bytes": b"RIFF"}
    reader = framefeed.Reader(table)
    assert sorted(own[0] for own in read(reader)) == ["u0", "u2", "u3", "u5"]
    assert [error.key for error in reader.report.skipped] == ["u1", "u4"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ([], "has no rows"),
        (rows(floats), "row 0 .* nothing tells the rate .* `sampling_rate`"),
        (rows(lambda n: (samples(n).astype(np.int32), RATE)), "holds int32"),
        (rows(lambda n: (np.zeros((2, 2, 9)), RATE)), "has the shape"),
        (rows(floats, sr=float("nan")), "the rate of `audio` is nan"),
        (rows(wav, odd=object()), "a cell is object"),
        ([*rows(wav), "u1.wav"], "row 6 of the table is str"),
        ([{"words": "a"}], "none of this table's columns names audio"),
    ],
)
def test_what_is_no_corpus_is_refused(table, words):
    with pytest.raises(framefeed.ConfigError, match=words):
        framefeed.Reader(table)


def test_a_data_frame_may_have_its_ids_in_its_index():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(rows(floats, sampling_rate=RATE, day=pandas.Timestamp(0), note=pandas.NA))
    for own in (frame, frame.set_index("id"), pandas.DataFrame(rows(lambda n: f"u{n}.wav")).convert_dtypes()):
        assert read(framefeed.Reader(own)) == read(framefeed.Reader("all.jsonl"))


def test_a_dataset_gives_what_its_files_give():
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        audio=datasets.Audio(), text=datasets.Value("string"), label=datasets.ClassLabel(names=list("zyxw"))
    )
    own = [{"audio": {"bytes": wav(n), "path": f"u{n}.wav"}, "text": str(n), "label": n % 3} for n in range(COUNT)]
    info = datasets.DatasetInfo(features=features)
    datasets.Dataset(pa.Table.from_pylist(own, features.arrow_schema), info).save_to_disk("all")
    dataset = datasets.load_from_disk("all").select([4, 0, 3, 1]).cast_column("audio", datasets.Audio(16000))
    dataset.save_to_disk("some")
    streams = {"label": {"tokenizer": "label"}, "name": {"field": "label"}}
    given, saved = (framefeed.Reader(one, streams=streams) for one in (dataset.with_format("numpy"), "some"))
    assert read(given) == read(saved) == read(pickle.loads(pickle.dumps(given)))
    assert len(pickle.dumps(given)) < len(wav(5))
    assert (given.corpus.lengths[0], given.streams["label"].dim) == (2 * len(samples(4)), 4)
    batch = given.with_options(order={"shuffle": False}, batch={"bucket": False}).next_batch()
    assert (batch.keys, batch["name"]) == (["u4", "u0", "u3", "u1"], list("yzzy"))

    for other, words in [
        (datasets.DatasetDict(train=dataset, test=dataset), "the splits train, test"),
        (dataset.to_iterable_dataset(), "IterableDataset"),
        (dataset.with_transform(dict), "transform"),
    ]:
        with pytest.raises(framefeed.ConfigError, match=words):
            framefeed.Reader(other)


@pytest.mark.torch
def test_a_cut_set_gives_what_lhotse_loads():
    lhotse = pytest.importorskip("lhotse")
    cuts = [lhotse.Recording.from_file(f"u{n}.wav").to_cut() for n in range(4)]
    for cut in cuts:
        cut.supervisions = [lhotse.SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, text=cut.id)]
    cuts = lhotse.CutSet([cuts[0], cuts[1].move_to_memory(), cuts[2].move_to_memory().mix(cuts[3], snr=5)])
    lazy = cuts.filter(lambda cut: cut.duration > 0.25)
    for own in (cuts, lazy):
        found = {key: audio for key, audio, _ in read(framefeed.Reader(own))}
        assert found.keys() == {cut.id for cut in own}
        for cut in own:
            np.testing.assert_allclose(found[cut.id], cut.load_audio()[0], atol=1e-5)
    with pytest.raises(framefeed.ConfigError, match="never ends"):
        framefeed.Reader(cuts.repeat().filter(bool))


@pytest.mark.torch
def test_pytorch_takes_tensors_and_validates_on_a_table():
    torch = pytest.importorskip("torch")
    table = rows(lambda n: torch.from_numpy(floats(n))[None].requires_grad_(), sampling_rate=RATE)
    dataset = framefeed.torch.Dataset(table, batch={"max_sequences": 2})
    in_worker = torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=1)
    assert sorted(key for batch in in_worker for key in batch.keys) == [row["id"] for row in table]
    validation = framefeed.torch.Loader(table, convert=lambda batch: batch.keys).for_evaluation(table[:2])
    assert list(validation) == [["u0", "u1"]]


def test_a_corpus_gives_its_table_without_reading_audio():
    lines = ["id,audio,duration,text,speaker,snr,takes,clean,code"]
    lines += [
        f"u{n},u{n}.wav,{len(samples(n)) / RATE},{n},10{n},{['', 2, 2.5][n % 3]},{n},{n < 2},00{n}"
        for n in range(COUNT)
    ]
    Path("all.csv").write_text("\n".join(lines))
    seen = []

    def prepare(fields):
        seen.append(fields)
        return {"vector": [1, 0.5][: fields["takes"]], "odd": {"a": 1} if fields["takes"] else 3}

    settings = {"select": {"where": "takes != 3"}, "corpora": {"train": {"tags": {"task": "asr"}}}}
    corpus = framefeed.Corpus("all.csv", prepare=prepare, **settings)
    example = corpus["u1"]
    for path in Path().glob("*.wav"):
        path.unlink()
    exported = corpus.table()
    table = pa.table(exported)
    table.validate(full=True)
    assert table == pa.table(exported) and pa.schema(exported) == table.schema and len(exported) == len(corpus)
    del exported, corpus
    assert table.to_pydict() == {
        "key": ["u0", "u1", "u2", "u4", "u5"],
        "duration": [0.25, 0.3125, 0.375, 0.5, 0.5625],
        "id": ["u0", "u1", "u2", "u4", "u5"],
        "audio": ["u0.wav", "u1.wav", "u2.wav", "u4.wav", "u5.wav"],
        "text": list("01245"),
        "speaker": ["100", "101", "102", "104", "105"],
        "snr": [None, 2.0, 2.5, 2.0, 2.5],
        "takes": [0, 1, 2, 4, 5],
        "clean": [True, True, False, False, False],
        "code": ["000", "001", "002", "004", "005"],
        "task": ["asr"] * 5,
        "vector": [[], [1.0], [1.0, 0.5], [1.0, 0.5], [1.0, 0.5]],
        "odd": ["3", *['{"a":1}'] * 4],
    }
    assert (table["takes"].type, table.column_names[:2]) == (pa.int64(), ["key", "duration"])
    for name in ("text", "speaker", "snr", "takes", "clean", "code", "task"):
        assert repr(example.fields[name]) == repr(seen[1][name]) == repr(table[name][1].as_py())


def test_the_table_names_the_corpus_and_has_a_row_for_each_window(config):
    corpora = {"a": rows(wav, snr=1)[:1], "b": rows(wav, language="de")[5:]}
    table = pa.table(framefeed.Corpus(corpora=corpora, streams={"audio": {}}).table())
    assert table.select(["corpus", "snr", "language"]).to_pydict() == {
        "corpus": ["a", "b"],
        "snr": [1, None],
        "language": [None, "de"],
    }
    windows = framefeed.Corpus(corpora=corpora, streams={"audio": {}}, windows={"seconds": 0.5, "start": "grid"})
    assert pa.table(windows.table())["duration"].to_pylist() == [0.25, 0.5, 0.0625]
    stored = framefeed.Corpus(config)
    assert pa.table(stored.table()).to_pydict() == {"key": stored.keys, "duration": pytest.approx(stored.lengths / 100)}


def test_a_list_of_noises_is_given_as_dicts():
    noises = [{"path": "u0.wav", "snr_db": [5, 15]}, {"path": Path("u1.wav"), "snr_db": 0}]
    written = "streams.audio.augment.noise=[{path='u0.wav',snr_db=[5,15]},{path='u1.wav',snr_db=0}]"
    heard = read(framefeed.Reader(rows(wav), streams={"audio": {"augment": {"noise": noises}}}))
    assert heard == read(framefeed.Reader(rows(wav), overrides=[written])) != read(framefeed.Reader(rows(wav)))
    noises[0]["path"] = noises
    with pytest.raises(framefeed.ConfigError, match=r"noise\[\]\.path"):
        framefeed.Reader(rows(wav), streams={"audio": {"augment": {"noise": noises}}})
