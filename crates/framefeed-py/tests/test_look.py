"""Looking an example up, and looking at it."""

import base64
import json
import pickle
import re
import wave

import numpy as np
import pytest

import framefeed

RATE = 8000
STREAMS = {"audio": {"augment": {"speed": [0.9, 1.1], "gain_db": [3, 6]}}, "text": {}}


def tone(number):
    return (8000 * np.sin(np.arange((number + 1) * RATE // 2) * (0.2 + number / 10))).astype("<i2")


def open_reader(folder, texts=("one", "two", "three"), streams=STREAMS, **settings):
    with open(folder / "all.jsonl", "w") as manifest:
        for number, text in enumerate(texts):
            with wave.open(str(folder / f"u{number}.wav"), "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes(tone(number % 3).tobytes())
            line = {"audio_filepath": f"u{number}.wav", "text": text, "speaker": "ann", "snr": number + 0.5}
            print(json.dumps(line | {"duration": (number % 3 + 1) / 2}), file=manifest)
    return framefeed.Reader(
        corpora={"x": {"format": "nemo", "path": "all.jsonl"}}, streams=streams, base=folder, **settings
    )


def test_a_corpus_is_a_sequence_that_also_finds_keys(tmp_path):
    reader = open_reader(tmp_path)
    corpus, state = reader.corpus, reader.state_dict()
    assert len(corpus) == 3 and [example.key for example in corpus] == corpus.keys == ["u0", "u1", "u2"]
    assert [corpus[key].key for key in (0, -1, np.int64(1), "u2", b"u0")] == ["u0", "u2", "u1", "u2", "u0"]
    assert [example.key for example in reversed(corpus)] == ["u2", "u1", "u0"]
    assert "u1" in corpus and not any(key in corpus for key in ("u3", "", "\ud800", 0, None))

    example = pickle.loads(pickle.dumps(corpus))["u1"]
    np.testing.assert_array_equal(example["audio"].reshape(-1), tone(1) / 32768)
    assert (example["text"], example.seconds, example.corpus, list(example)) == ("two", 1, "x", ["audio", "text"])
    assert example.fields["snr"] == 1.5 and example.fields["speaker"] == "ann"
    assert [(own.start, own.end, own.text) for own in example.supervisions] == [(0, 1, "two")]
    assert reader.state_dict() == state

    for key, error in [("u3", KeyError), (3, IndexError), (-4, IndexError), (2**70, IndexError), (0.5, TypeError)]:
        with pytest.raises(error):
            corpus[key]
    with pytest.raises(KeyError, match="fields"):
        example["snr"]


def test_a_bad_file_is_an_error_but_no_loss(tmp_path):
    corpus = open_reader(tmp_path).corpus
    (tmp_path / "u1.wav").unlink()
    with pytest.raises(framefeed.DataError, match="u1"):
        corpus[1]
    assert corpus[2].key == "u2" and not corpus.report.skipped


def test_examples_in_memory_are_found():
    corpus = framefeed.Corpus(sources=framefeed.InMemory({"x": [np.ones((2, 3), "f4"), np.zeros((4, 3), "f4")]}))
    assert [example["x"].shape for example in corpus] == [(2, 3), (4, 3)]
    assert corpus[corpus.keys[1]].fields == {}


def sounds(html):
    """The 16-bit samples that each player has."""
    return [np.frombuffer(base64.b64decode(own)[44:], "<i2") for own in re.findall('audio/wav;base64,([^"]*)', html)]


FEATURES = {"audio": STREAMS["audio"] | {"features": {"preset": "lhotse", "bins": 20}, "dtype": "bf16"}, "text": {}}


def test_an_example_of_features_plays_its_audio(tmp_path):
    html = open_reader(tmp_path, ["<b>$x$"], FEATURES).corpus[0]._repr_html_()
    np.testing.assert_array_equal(sounds(html), [tone(0)])
    assert "&lt;b&gt;$x$" in html and "data:image/png" in html and "cannot" not in html


@pytest.mark.parametrize("layout", ["packed", "padded", "time-major"])
def test_a_batch_plays_what_it_holds(tmp_path, layout):
    batch = open_reader(tmp_path, batch={"layout": layout}).next_batch()
    batch["audio"][...] *= 0.5
    heard = sounds(batch._repr_html_())
    for own, held in zip(heard, batch.streams["audio"].sequences(), strict=True):
        np.testing.assert_allclose(own / 32768, held.reshape(-1), atol=1e-4)


def test_a_large_batch_and_a_batch_of_frames_stay_small(tmp_path):
    html = open_reader(tmp_path, ["word " * 10_000] * 30).next_batch()._repr_html_()
    assert len(sounds(html)) == 8 and "22 more examples" in html and len(html) < 600_000
    frames = open_reader(tmp_path, streams={"audio": FEATURES["audio"]}, batch={"mode": "frames", "size": 64})
    html = frames.next_batch()._repr_html_()
    assert "64 frames" in html and html.count("<img") == 1


def test_a_torch_batch_is_shown_after_a_worker_has_made_it(tmp_path):
    torch = pytest.importorskip("torch")
    expected = open_reader(tmp_path, streams=FEATURES).next_batch()._repr_html_()
    dataset = framefeed.torch.Dataset(open_reader(tmp_path, streams=FEATURES))
    batch = next(iter(torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=1)))
    assert len(sounds(expected)) == 3 and batch._repr_html_() == expected
