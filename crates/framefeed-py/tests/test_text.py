"""Corpora with transcripts, and tokenizers beside their own libraries."""

import json
import pickle
import wave
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import tokenizers

import framefeed

TEXTS = [
    "naïve café and e\u0301 apart",
    "ﬁne ﬂour, œuvre, Straße",
    "１２３ ＡＢＣ and ½",
    "今日は晴れ 你好 한국어 ｶﾞ",
    "hi 👩‍👩‍👧 🙂🙂",
    "two  spaces\tand a tab",
    "<s> as text",
    "",
]
TRAINING = [f"the {number} fine cats and a flour cafe 今日 {'hi ' * (number % 3)}" for number in range(200)]


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "set").mkdir()
    for number, text in enumerate(TEXTS):
        with wave.open(str(tmp_path / "set" / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(bytes(1600 * (number + 1)))
        (tmp_path / "set" / f"{number}.txt").write_text(text, encoding="utf-8")
    return tmp_path / "set"


def first_batch(corpus, **tokens):
    streams = {"tokens": {"field": "text", **tokens}}
    reader = framefeed.Reader(corpus, streams=streams, order={"shuffle": False}, batch={"bucket": False}, strict=True)
    return reader.next_batch(), reader.streams["tokens"]


def ids_of(batch):
    return [ids.tolist() for ids in batch.streams["tokens"].sequences()]


def test_the_path_of_a_corpus_gives_audio_and_strings(corpus, monkeypatch):
    monkeypatch.chdir(corpus.parent)
    (corpus.parent / "some.list").write_text("1\n3.wav\n")
    reader = framefeed.Reader("set", select={"keys": "some.list"}, order={"shuffle": False})
    monkeypatch.chdir(corpus)
    for copy in (pickle.loads(pickle.dumps(reader)), reader):
        (batch,) = copy
        assert batch["text"] == batch.streams["text"].sequences() == [TEXTS[int(key)] for key in batch.keys]
        assert (sorted(batch.keys), batch["audio"].shape, batch.total_sequences) == (["1", "3"], (2, 3200, 1), 2)
    assert reader.streams["text"].is_strings and not reader.streams["audio"].is_strings


def spans_source(turns):
    return framefeed.InMemory({"turns": turns}, framefeed.StreamInfo("turns", (), "spans"), keys=["9"])


def test_spans_follow_the_crop():
    turns = [framefeed.Supervision(1.5, 2.5, speaker="bob", mood="glad"), framefeed.Supervision(0, 2, text="hi")]
    sources = [framefeed.InMemory({"x": [np.ones((8, 1), np.float32)]}, keys=["9"]), spans_source([turns])]
    options = {"streams": {"x": {"frame_period": 5_000_000}}, "batch": {"crop_seconds": 2}, "augment": False}
    (batch,) = framefeed.Reader(sources=sources, **options)
    ((first, second),) = batch["turns"]
    assert (first.start, first.end, first.text, first.speaker) == (0, 1, "hi", None)
    assert second == framefeed.Supervision(0.5, 1.5, speaker="bob", mood="glad") == pickle.loads(pickle.dumps(second))
    assert (batch.streams["turns"].lengths.tolist(), batch.streams["turns"].arrays) == ([2], {})
    with pytest.raises(BufferError, match="no array holds"):
        np.from_dlpack(batch.streams["turns"])


@pytest.mark.parametrize("turns", [["hi"], [[(0, 1)]], [[framefeed.Supervision(0, 1, text=3)]], np.ones(1)])
def test_spans_of_another_form_are_refused(turns):
    with pytest.raises(framefeed.DataError, match="expected a list"):
        spans_source(turns)


@pytest.mark.parametrize(
    "options",
    [
        {"model_type": "unigram"},
        {"model_type": "bpe", "byte_fallback": True, "vocab_size": 320},
        {"model_type": "char"},
    ],
)
def test_ids_equal_those_of_sentencepiece(corpus, tmp_path, options):
    options = {"vocab_size": 60, "hard_vocab_limit": False, "minloglevel": 2} | options
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(TRAINING), model_prefix=tmp_path / "m", **options)
    model = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "m.model"))
    expected = model.encode(TEXTS)

    batch, info = first_batch(corpus, tokenizer=tmp_path / "m.model")
    assert ids_of(batch) == expected
    assert [info.decode(ids) for ids in expected] == [model.decode(ids) for ids in expected]
    assert info.class_names == [model.id_to_piece(number) for number in range(len(model))]
    assert batch.streams["tokens"].total_samples is None

    batch, _ = first_batch(corpus, tokenizer=tmp_path / "m.model", suffix=["</s>"], count_total=True)
    assert ids_of(batch) == [[*ids, model.eos_id()] for ids in expected]
    assert batch.streams["tokens"].total_samples == sum(map(len, expected)) + len(TEXTS)


@pytest.mark.parametrize("kind", ["ByteLevelBPETokenizer", "BertWordPieceTokenizer", "SentencePieceUnigramTokenizer"])
def test_ids_equal_those_of_tokenizers(corpus, tmp_path, kind):
    model = getattr(tokenizers, kind)()
    unknown = {"unk_token": "<s>"} if "Unigram" in kind else {}
    model.train_from_iterator(TRAINING, 300, special_tokens=["<s>", "[UNK]"], show_progress=False, **unknown)
    expected = [model.encode(text, add_special_tokens=False).ids for text in TEXTS]
    # The file keeps these, and they must not cut a transcript.
    model.enable_truncation(3)
    model.enable_padding(length=50)
    model.save(str(tmp_path / "tokenizer.json"))

    batch, info = first_batch(corpus, tokenizer=tmp_path / "tokenizer.json", prefix=["<s>"], pad=-100)
    assert ids_of(batch) == [[0, *ids] for ids in expected]
    assert (batch["tokens"][~batch.streams["tokens"].mask] == -100).all()
    assert [info.decode(row) for row in batch["tokens"]] == [model.decode(ids) for ids in expected]


@pytest.mark.parametrize("kind", ["byte-level", "metaspace", "unigram", "wordpiece"])
def test_files_of_tokenizers_1_0_give_its_ids(corpus, kind):
    # tokenizers 1.0.1 saved these files, in its new format, and gave these results for TEXTS.
    # Transformers holds the tests' own tokenizers below 1.0.
    folder = Path(__file__).parent / "tokenizers-1.0"
    expected = json.loads((folder / "expected.json").read_bytes())[kind]
    assert json.loads((folder / f"{kind}.json").read_bytes())["version"] == "2.0"
    batch, info = first_batch(corpus, tokenizer=folder / f"{kind}.json")
    assert ids_of(batch) == expected["ids"]
    assert [info.decode(ids) for ids in expected["ids"]] == expected["decoded"]


def test_the_dropout_of_a_file_is_turned_off(corpus, tmp_path):
    model = tokenizers.ByteLevelBPETokenizer()
    model.train_from_iterator(TRAINING, 300, show_progress=False)
    file = json.loads(model.to_str())
    file["model"]["dropout"] = 0.9
    (tmp_path / "tokenizer.json").write_text(json.dumps(file))
    batch, _ = first_batch(corpus, tokenizer=tmp_path / "tokenizer.json")
    assert ids_of(batch) == [model.encode(text).ids for text in TEXTS]


def test_other_files_are_no_tokenizers(corpus, tmp_path):
    for name, content in [("tokens.txt", "a 0\nb 1\n"), ("empty.model", ""), ("vocab.json", json.dumps({"a": 0}))]:
        (tmp_path / name).write_text(content)
        with pytest.raises(framefeed.Error, match=f"{name}.*expected a"):
            first_batch(corpus, tokenizer=tmp_path / name)


def test_streams_of_labels_tell_their_names(config):
    streams = framefeed.Reader(config).streams
    names = (config.parent / "states.list").read_text().split()
    assert streams["labels"].class_names == names
    assert streams["labels"].decode(np.array([2, 0])) == f"{names[2]} {names[0]}"
    assert pickle.loads(pickle.dumps(streams["labels"])) == streams["labels"]
    for info, ids in [(streams["features"], [0]), (streams["labels"], [[0]]), (streams["labels"], [0.5])]:
        with pytest.raises(framefeed.ConfigError):
            info.decode(ids)
    with pytest.raises(framefeed.Error, match="class 99 has no name"):
        streams["labels"].decode([99])


@pytest.mark.torch
def test_strings_and_totals_pass_through_a_data_loader(corpus):
    torch = pytest.importorskip("torch")
    from framefeed.torch import Dataset

    tokens = {"field": "text", "tokenizer": "bytes", "count_total": True, "pad": -100}
    data = Dataset(corpus, streams={"tokens": tokens})
    (batch,) = torch.utils.data.DataLoader(data, batch_size=None, num_workers=1)
    batch = batch.to("cpu")
    assert sorted(batch["text"]) == sorted(TEXTS)
    assert [data.streams["tokens"].decode(row) for row in batch["tokens"]] == batch["text"]
    assert (batch.total_sequences, batch.streams["tokens"].total_samples) == (8, len("".join(TEXTS).encode()))
