"""Texts, activity and Whisper's labels from the supervisions of windows."""

import json
import pickle
import subprocess
import sys
import wave

import numpy as np
import pytest
import tokenizers

import framefeed

SPECIAL = ["endoftext", "startoftranscript", "en", "zh", "translate", "transcribe", "startofprev", "nocaptions"]
# A start, an end, a speaker and a text, in a recording of 16 seconds.
TURNS = [(0.5, 2, "ann", "one"), (2.2, 3, "bob", "two"), (3.5, 5, "ann", "three"), (12.5, 14, "bob", "four")]
CONFIG = """
order.shuffle = false
corpora.talk = { format = "folder", path = "audio", supervisions = "talk.stm" }
windows.seconds = 4
streams.audio = {}
batch.layout = "padded"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The recording, and a tokenizer of bytes that ends with `<|notimestamps|>`, as Whisper's first files did."""
    folder = tmp_path_factory.mktemp("talk")
    (folder / "audio").mkdir()
    with wave.open(str(folder / "audio/talk.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(2 * 16 * 16000))
    (folder / "talk.stm").write_text("".join(f"talk 1 {who} {start} {end} {text}\n" for start, end, who, text in TURNS))
    (folder / "talk.toml").write_text(CONFIG)

    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({name: id for id, name in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_tokens(["<sc>"])
    tokenizer.add_special_tokens([f"<|{name}|>" for name in [*SPECIAL, "notimestamps"]])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def whisper(**keys):
    return {"labels": {"target": "whisper", "tokenizer": "tokenizer.json", "prefix": ["<|en|>"], **keys}}


def spelt(reader, stream="labels"):
    """Each sequence by its tokens' names, with `#` for -100."""
    names = [name.replace("Ġ", " ").replace("|", "") for name in reader.streams[stream].class_names]
    sequences = [ids for batch in reader for ids in batch.streams[stream].sequences()]
    return ["".join("#" if id == -100 else names[id] for id in ids) for ids in sequences]


def test_a_window_joins_its_texts(folder):
    tokens = {"field": "text", "separator": " <sc> ", "tokenizer": "tokenizer.json"}
    (batch,) = framefeed.Reader(folder / "talk.toml", streams={"text": {"separator": " <sc> "}, "tokens": tokens})
    assert batch["text"] == ["one <sc> two", "three", "", "four", ""]
    assert batch.starts.tolist() == [0, 3.5, 7.5, 11.5, 15.5]
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    expected = [tokenizer.encode(text).ids for text in batch["text"]]
    assert [ids.tolist() for ids in batch.streams["tokens"].sequences()] == expected
    with pytest.raises(framefeed.ConfigError, match=r'cannot keep the separator "<turn>" as one token.*add_tokens'):
        framefeed.Reader(folder / "talk.toml", streams={"tokens": tokens | {"separator": "<turn>"}})


def test_labels_have_times_the_start_of_a_cut_turn_and_windows_without_speech(folder):
    reader = framefeed.Reader(folder / "talk.toml", streams=whisper())
    assert spelt(reader)[:4] == [
        "<en><0.50> one<2.00><2.20> two<3.00><3.50><endoftext>",
        "<en><0.00> three<1.50><endoftext>",
        "<nocaptions><endoftext>",
        "<en><1.00> four<2.50><endoftext>",
    ]
    (batch,) = reader
    assert reader.streams["labels"].decode(batch["labels"][0]) == "one two"
    assert (list(batch), batch.streams["audio"].lengths[0]) == (["audio", "labels"], 4 * 16000)


def test_the_audio_of_a_window_without_times_ends_with_its_text(folder):
    reader = framefeed.Reader(folder / "talk.toml", streams=whisper(timestamps=0.5))
    firsts = {(spelt(reader)[0]) for _ in range(12)}
    assert firsts == {"<en><0.50> one<2.00><2.20> two<3.00><3.50><endoftext>", "<en><notimestamps> one two<endoftext>"}
    no_times = reader.streams["labels"].class_names.index("<|notimestamps|>")
    for _ in range(12):
        (batch,) = reader
        assert batch.streams["audio"].lengths[0] == (3.5 if no_times in batch["labels"][0] else 4) * 16000


def test_times_follow_the_speed_and_the_space_follows_the_language(folder):
    faster = whisper() | {"audio": {"augment": {"speed": [2.0]}}}
    first = spelt(framefeed.Reader(folder / "talk.toml", streams=faster, windows={"seconds": 2}))[0]
    assert first == "<en><0.26> one<1.00><1.10> two<1.50><1.76><endoftext>"

    chinese = {"talk": {"tags": {"language": "zh-CN"}}}
    reader = framefeed.Reader(folder / "talk.toml", corpora=chinese, streams=whisper(prefix=[], timestamps=0))
    assert spelt(reader)[0] == "<zh><transcribe><notimestamps>onetwo<endoftext>"
    translation = whisper(prefix=["<|zh|>", "<|translate|>"], timestamps=0)
    assert " one two" in spelt(framefeed.Reader(folder / "talk.toml", streams=translation))[0]


def test_a_prompt_is_fed_and_takes_no_loss(folder):
    reader = framefeed.Reader(folder / "talk.toml", streams=whisper(previous_text=1))
    labels, inputs = spelt(reader), spelt(reader, "decoder_input_ids")
    assert inputs[0] == "<startoftranscript>" + labels[0].removesuffix("<endoftext>")
    assert inputs[1] == "<startofprev> one two<startoftranscript><en><0.00> three<1.50>"
    assert labels[1] == "#########<en><0.00> three<1.50><endoftext>"

    without_times = framefeed.Reader(folder / "talk.toml", streams=whisper(previous_text=1, timestamps=0))
    assert spelt(without_times)[1] == "#########<en><notimestamps> three<endoftext>"

    short = framefeed.Reader(folder / "talk.toml", streams=whisper(previous_text=1, max_length=15))
    assert spelt(short, "decoder_input_ids")[1] == "<startofprev> two<startoftranscript><en><0.00> three<1.50>"
    assert max(batch["labels"].shape[1] for batch in short) == 15


def test_vocab_lists_the_separator_and_the_space(folder, tmp_path):
    stream = f"streams.ids = {{ field = 'text', separator = '<sc>', tokenizer = 'chars', states = '{tmp_path}/chars' }}"
    (folder / "chars.toml").write_text(CONFIG + stream)
    command = ["vocab", "--tokenizer", "chars", folder / "chars.toml", "-o", tmp_path / "chars"]
    subprocess.run([sys.executable, "-m", "framefeed", *command], check=True)
    assert (tmp_path / "chars").read_text().split() == ["<sc>", "<space>", *"efhnortuw"]
    reader = framefeed.Reader(folder / "chars.toml")
    assert spelt(reader, "ids")[0] == "one<sc>two"


def test_a_label_needs_one_value(folder):
    speaker = {"speaker": {"tokenizer": "label", "states": ["ann", "bob"]}}
    with pytest.raises(framefeed.Error, match='one supervision has "ann" and another "bob"'):
        list(framefeed.Reader(folder / "talk.toml", streams=speaker, windows={"start": "grid"}, strict=True))


def test_the_commands_take_the_targets(folder, tmp_path):
    def run(*arguments):
        settings = [
            "streams.audio.features={preset='whisper'}",
            "streams.text={separator=' <sc> '}",
            "streams.activity={target='activity',speakers=2,frame_ms=500}",
            "streams.labels={target='whisper',tokenizer='tokenizer.json',prefix=['<|en|>'],previous_text=0.5}",
        ]
        command = [sys.executable, "-m", "framefeed", *arguments, *(f"--set={own}" for own in settings)]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    line = json.loads(run("dump", "talk.toml").stdout)
    assert line["starts"][:2] == [0, 3.5] and line["streams"]["text"]["text"][0] == "one <sc> two"
    assert line["streams"]["labels"]["lengths"] == line["streams"]["decoder_input_ids"]["lengths"]
    assert "No problems." in run("check", "talk.toml").stdout
    assert run("stats", "talk.toml", "-o", tmp_path / "stats").returncode == 0
    assert run("plot", "talk.toml", "talk@0", "-o", tmp_path / "plot.png").returncode == 0
    assert run("extract", "talk.toml", "--stream", "activity", "-o", tmp_path / "activity.ark").returncode == 0
    refusal = run("extract", "talk.toml", "--stream", "labels", "-o", tmp_path / "labels.ark").stderr
    assert "stream `labels` has prompts" in refusal


@pytest.mark.torch
def test_pytorchs_batches_keep_the_targets_and_the_starts(folder):
    torch = pytest.importorskip("torch")
    from framefeed.torch import Dataset, Loader

    streams = whisper(previous_text=1) | {
        "audio": {"features": {"preset": "kaldi"}},
        "activity": {"target": "activity", "speakers": 2},
        "turns": {"target": "supervisions"},
    }
    (batch,) = Dataset(folder / "talk.toml", streams=streams)
    copy = pickle.loads(pickle.dumps(batch)).to("cpu")
    assert copy.starts.dtype == torch.float64 and copy.starts[:2].tolist() == [0, 3.5]
    assert copy["turns"] == batch["turns"] and copy["activity"].shape == (*batch["audio"].shape[:2], 2)
    assert np.array_equal(copy["activity"][0].sum(0), [150 + 48, 80])
    assert copy["labels"][1, 0] == -100 and copy["decoder_input_ids"].min() >= 0

    # The last of many ranks has an empty share.
    (empty,) = Loader(folder / "talk.toml", streams=streams, rank=7, world=8)
    assert empty["weights"].tolist() == [0] and empty["activity"].shape == (*empty["audio"].shape[:2], 2)
    assert empty["labels"].shape == empty["decoder_input_ids"].shape
