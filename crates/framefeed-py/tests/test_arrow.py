"""Arrow as pyarrow and `datasets` write it, and arrays of samples there and in Parquet."""

import datetime
import io
import json
import random
import subprocess
import sys
import wave

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import framefeed

COUNT = 7


def samples(number):
    return np.random.default_rng(number).integers(-9000, 9000, 5000 + 10 * number, dtype=np.int16)


def wav(number):
    out = io.BytesIO()
    with wave.open(out, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(samples(number).tobytes())
    return out.getvalue()


TEXTS = [f"né {number}" * number for number in range(1, COUNT + 1)]
FILES = [{"bytes": wav(number), "path": f"{number}.wav"} for number in range(COUNT)]
EXPECTED = [(TEXTS[number], samples(number).tolist()) for number in range(COUNT)]


def write(path, columns, new=pa.ipc.new_stream, **options):
    table = pa.table({"text": TEXTS, **columns}) if isinstance(columns, dict) else columns
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=3, data_page_size=3000, **options)
    else:
        with new(str(path), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, max_chunksize=3)
    return path


def batches(path, **keys):
    in_order = {"order": {"shuffle": False}, "batch": {"size": 1, "bucket": False}, "strict": True}
    return [batch for batch in framefeed.Reader(path, **{**in_order, **keys}) if batch.keys]


def utterances(path, **keys):
    return [(batch["text"][0], (batch["audio"].ravel() * 32768).tolist()) for batch in batches(path, **keys)]


@pytest.mark.parametrize("new", [pa.ipc.new_stream, pa.ipc.new_file])
@pytest.mark.parametrize(
    ("binary", "string"),
    [(pa.binary(), pa.string()), (pa.large_binary(), pa.large_string()), (pa.binary_view(), pa.string_view())],
)
def test_every_way_to_store_bytes_and_strings_reads_alike(tmp_path, new, binary, string):
    audio, text = pa.array(FILES, pa.struct({"bytes": binary, "path": string})), pa.array(TEXTS, string)
    assert utterances(write(tmp_path / "a.arrow", {"audio": audio, "text": text}, new)) == EXPECTED
    assert [batch.keys[0] for batch in batches(tmp_path / "a.arrow")] == [str(number) for number in range(COUNT)]
    plain = pa.array([file["bytes"] for file in FILES], binary)
    assert utterances(write(tmp_path / "b.arrow", {"audio": plain}, new)) == EXPECTED


def test_other_columns_are_fields_or_are_passed_over(tmp_path):
    numbers = pa.array(range(COUNT), pa.int8())
    unread = {
        "when": [datetime.datetime(2020, 1, 1)] * COUNT,
        "nothing": pa.nulls(COUNT),
        "pairs": pa.array([{"a": 1}] * COUNT, pa.map_(pa.string(), pa.int32())),
        "either": pa.UnionArray.from_sparse(pa.array([0] * COUNT, pa.int8()), [numbers]),
        "runs": pa.RunEndEncodedArray.from_arrays([COUNT], ["x"]),
        "views": pa.array([[1]] * COUNT, pa.list_view(pa.int8())),
        "image": [b"\x89PNG\0"] * COUNT,
    }
    read = {
        "speaker": pa.array(list("abcabca")).dictionary_encode(),
        "score": pa.array([-1, None, 3, 4, 5, 6, 7], pa.int16()),
        "vector": pa.array([[0.5, 2.0]] * COUNT, pa.list_(pa.float32(), 2)),
        "half": np.full(COUNT, 1.5, np.float16),
        "flag": [True, False] * 3 + [True],
    }
    path = write(tmp_path / "a.arrow", {**unread, **read, "audio": FILES})
    found = batches(path, streams={name: {} for name in read}, strict=False)
    assert "".join(batch["speaker"][0] for batch in found) == "acabca"
    assert [found[0][name].ravel().tolist() for name in ["score", "vector", "half"]] == [[-1], [0.5, 2], [1.5]]
    assert [batch["flag"][0] for batch in found[:3]] == ["true", "true", "false"]


def saved(folder, rows=slice(None)):
    """A folder as `save_to_disk` leaves it after `map` has cached a result there."""
    folder.mkdir(parents=True)
    label = {"_type": "ClassLabel", "names": ["yes", "no"]}
    notes = {"huggingface": json.dumps({"info": {"features": {"label": label}}})}
    table = pa.table({"audio": FILES, "text": TEXTS, "label": [1, 0] * 3 + [1]}, metadata=notes)[rows]
    for name, part in {"z.arrow": table[:2], "a.arrow": table[2:], "cache-1.arrow": table}.items():
        write(folder / name, part)
    (folder / "state.json").write_text(json.dumps({"_data_files": [{"filename": "z.arrow"}, {"filename": "a.arrow"}]}))
    (folder / "dataset_info.json").write_text("{}")
    return folder


def test_a_saved_folder_has_the_shards_that_its_state_lists(tmp_path):
    folder = saved(tmp_path / "saved")
    assert utterances(folder) == utterances(folder / "state.json") == EXPECTED
    assert [batch["label"].item() for batch in batches(folder)][:2] == [1, 0]
    (folder / "a.arrow").unlink()
    with pytest.raises(framefeed.Error, match="a.arrow"):
        batches(folder)


def test_several_splits_are_refused_whatever_their_names(tmp_path):
    saved(tmp_path / "clean", slice(3)), saved(tmp_path / "other", slice(3, None))
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["clean", "other"]}')
    with pytest.raises(framefeed.ConfigError, match="several splits; name one, such as clean, other"):
        batches(tmp_path)
    both = framefeed.Reader(corpora={"x": {"format": "arrow", "path": str(tmp_path)}}, streams={"text": {}})
    assert sorted(text for batch in both for text in batch["text"]) == sorted(TEXTS)
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["clean"]}')
    assert utterances(tmp_path) == EXPECTED[:3]


def test_the_datasets_package_writes_what_is_read(tmp_path):
    datasets = pytest.importorskip("datasets")
    for number in range(COUNT):
        (tmp_path / f"{number}.wav").write_bytes(wav(number))
    names = ["yes", "no", "7"]
    features = {
        "audio": datasets.Audio(),
        "text": datasets.Value("large_string"),
        "label": datasets.ClassLabel(3, names),
    }
    paths = [{"bytes": None, "path": str(tmp_path / f"{number}.wav")} for number in range(COUNT)]
    data = datasets.Dataset.from_dict({"audio": paths, "text": TEXTS, "label": [2, 0, 1, 2, 0, 1, 2]})
    data = data.cast(datasets.Features(features))
    splits = datasets.DatasetDict(train=data, test=data.select([3, 1]))
    splits.save_to_disk(tmp_path / "saved", num_shards={"train": 3, "test": 1})
    for number in range(COUNT):
        (tmp_path / f"{number}.wav").unlink()
    with pytest.raises(framefeed.ConfigError, match="such as train, test"):
        batches(tmp_path / "saved")
    assert utterances(tmp_path / "saved/train") == EXPECTED
    assert utterances(tmp_path / "saved/test") == [EXPECTED[3], EXPECTED[1]]
    assert [batch["label"].item() for batch in batches(tmp_path / "saved/train")] == list(data["label"])

    decoded = [{"array": samples(number) / 32768, "sampling_rate": 8000} for number in range(COUNT)]
    arrays = datasets.Dataset.from_dict({"audio": decoded, "text": TEXTS})
    arrays.save_to_disk(tmp_path / "arrays"), arrays.to_parquet(tmp_path / "arrays.parquet")
    assert utterances(tmp_path / "arrays") == utterances(tmp_path / "arrays.parquet") == EXPECTED


@pytest.mark.parametrize("name", ["a.arrow", "a.parquet"])
@pytest.mark.parametrize("item", [pa.float32(), pa.float64(), pa.int16()])
@pytest.mark.parametrize("list_of", [pa.list_, pa.large_list])
def test_an_array_of_samples_is_audio(tmp_path, name, item, list_of):
    arrays = [(samples(number) if item == pa.int16() else samples(number) / 32768).tolist() for number in range(COUNT)]
    members = pa.struct({"path": pa.string(), "array": list_of(item), "sampling_rate": pa.int64()})
    audio = pa.array([{"path": f"u{len(own)}.wav", "array": own, "sampling_rate": 8000} for own in arrays], members)
    path = write(tmp_path / name, {"audio": audio, "other": FILES})
    assert utterances(path) == utterances(path, streams={"audio": {"field": "other"}}) == EXPECTED
    [first, *_] = batches(path, streams={"audio": {"audio": {"rate": 16000}}})
    assert (first.keys, first["audio"].size) == (["u5000"], 10_000)
    beside = {"waveform": pa.array(arrays, list_of(item)), "sample_rate": [8000] * COUNT}
    assert utterances(write(tmp_path / f"beside-{name}", beside)) == EXPECTED


@pytest.mark.parametrize("name", ["a.arrow", "a.parquet"])
@pytest.mark.parametrize("axis", [0, 1])
def test_lists_of_lists_are_channels(tmp_path, name, axis):
    arrays = [np.stack([samples(number), samples(number)[::-1]], axis) / 32768 for number in range(COUNT)]
    path = write(tmp_path / name, {"audio": [{"array": own.tolist(), "sampling_rate": 8000} for own in arrays]})
    assert utterances(path, streams={"audio": {"audio": {"channel": 0}}}) == EXPECTED
    assert utterances(path, streams={"audio": {"audio": {"channel": 1}}})[1][1] == EXPECTED[1][1][::-1]


@pytest.mark.parametrize("name", ["a.arrow", "a.parquet"])
def test_an_array_that_is_no_audio_costs_its_row(tmp_path, name):
    audio = [{"array": (samples(number) / 32768).tolist(), "sampling_rate": 8000} for number in range(COUNT)]
    audio[1], audio[2]["array"][9], audio[3]["array"], audio[5]["sampling_rate"] = None, None, [], None
    path = write(tmp_path / name, {"audio": audio})
    assert utterances(path, strict=False) == EXPECTED[0:1] + EXPECTED[4::2]
    subprocess.run([sys.executable, "-m", "framefeed", "pack", path, "-o", tmp_path / "packed"], check=True)
    assert utterances(tmp_path / "packed") == EXPECTED[0:1] + EXPECTED[4::2]
    for unread in [{"array": [0.5] * 5000}, {"array": [1] * 5000, "sampling_rate": 8000}]:
        with pytest.raises(framefeed.Error, match="needs a `sampling_rate`, and floats or 16-bit integers"):
            batches(write(tmp_path / f"{len(unread)}{name}", {"audio": [unread] * COUNT}))


def test_damaged_arrow_is_an_error_and_no_panic(tmp_path):
    whole, draw = write(tmp_path / "a.arrow", {"audio": FILES}).read_bytes(), random.Random(0)
    half = whole[: len(whole) // 2]
    for damaged, cause in [
        (half, "cut short"),
        (half.ljust(len(whole), b"\0"), "damaged"),
        (wav(0), "expected an Arrow"),
    ]:
        (tmp_path / "a.arrow").write_bytes(damaged)
        with pytest.raises(framefeed.DataError, match=cause):
            batches(tmp_path / "a.arrow")
    for number in range(100):
        at = draw.randrange(700)
        (tmp_path / f"{number}.arrow").write_bytes(whole[:at] + bytes([draw.randrange(256)]) + whole[at + 1 :])
        try:
            batches(tmp_path / f"{number}.arrow")
        except framefeed.Error as error:
            assert error.kind != "panic"
    with pytest.raises(framefeed.DataError, match="compressed"):
        batches(write(tmp_path / "b.arrow", {"audio": FILES}, compression="lz4"))
    with pytest.raises(framefeed.LimitError, match="times the size"):
        batches(write(tmp_path / "c.arrow", pa.table({"x": nulls_in_lists()})))


def nulls_in_lists():
    """Three rows of 4,096 lists of 4,096 nulls, which take no bytes."""
    lists = pa.Array.from_buffers(pa.null(), 3 << 24, [None])
    return pa.FixedSizeListArray.from_arrays(pa.FixedSizeListArray.from_arrays(lists, 4096), 4096)
