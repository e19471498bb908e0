"""The examples that start from audio and transcripts, on real speech."""

import os
import re
import runpy
import wave
from pathlib import Path

import numpy as np
import pytest

import framefeed

torch = pytest.importorskip("torch")

from launcher import launch, run

EXAMPLES = Path(__file__).parents[1] / "examples"
SPEECH = Path(os.environ.get("FRAMEFEED_DATA", "missing"), "audio/LibriSpeech/test-clean")
WHISPER = "openai/whisper-tiny"

pytestmark = [pytest.mark.torch, pytest.mark.skipif(not SPEECH.is_dir(), reason="FRAMEFEED_DATA has no speech")]


def test_ctc_learns_to_transcribe_its_training_set():
    printed = launch(
        2, EXAMPLES / "train_ctc.py", SPEECH, "--valid", SPEECH.with_name("test-other") / "3080"
    ).splitlines()
    spoken = [line for path in SPEECH.rglob("*.trans.txt") for line in path.read_text().splitlines()]
    spoken = [line for line in spoken if any(SPEECH.rglob(f"{line.split()[0]}.flac"))]
    assert len(spoken) == 4
    assert sorted(line for line in printed if not line.startswith("epoch")) == sorted(spoken)
    assert all(line.endswith("4 of 4 wrong") for line in printed if line.startswith("epoch"))


def test_ctc_holds_a_part_out():
    printed = launch(2, EXAMPLES / "train_ctc.py", SPEECH, "--epochs", "1")
    assert re.search(r" 3 wrong in training; .* 1 of 1 wrong", printed)


def test_crops_teach_the_speakers():
    printed = run(EXAMPLES / "train_speakers.py", SPEECH.with_name("test-other"), "--steps", "60")
    right, utterances, speakers = map(int, re.findall(r"\d+", printed))
    assert (utterances, speakers) == (3, 4) and right >= 2


def test_whisper_hears_the_same_in_our_features_and_learns_from_them():
    transformers = pytest.importorskip("transformers")
    processor = transformers.WhisperProcessor.from_pretrained(WHISPER, language="en", task="transcribe")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    data = runpy.run_path(EXAMPLES / "finetune_whisper.py")["open_corpus"](SPEECH, WHISPER, "text", 80, 4)
    (batch,) = data

    (audio,) = framefeed.Reader(SPEECH)
    waveforms = dict(zip(audio.keys, audio.streams["audio"].sequences()))
    theirs = processor([waveforms[key][:, 0] for key in batch.keys], sampling_rate=16000, return_tensors="pt")
    heard = [model.generate(features, language="en") for features in (batch["audio"].mT, theirs.input_features)]
    assert torch.equal(*heard)
    assert any("stew for dinner" in text for text in processor.batch_decode(heard[0]))
    for row, text in zip(batch["labels"], batch["text"]):
        assert row[row != -100].tolist() == processor.tokenizer(text).input_ids[1:]

    printed = run(EXAMPLES / "finetune_whisper.py", SPEECH, "--steps", "3", "--utterances", "4")
    assert len(re.findall(r"validation \w+: [\d.]+ a token on 1 utterances", printed)) == 2
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert len(losses) == 3 and (np.diff(losses) < 0).all()


def test_whispers_labels_fit_its_decoder(tmp_path):
    """Each word is one token, and there are four more around them."""
    audio = next(SPEECH.rglob("*.flac")).absolute()
    rows = [f"u{words},{audio},{' '.join(['a'] * words)}\n" for words in (444, 445)]
    (tmp_path / "long.csv").write_text("".join(["id,audio,text\n", *rows]))
    open_corpus = runpy.run_path(EXAMPLES / "finetune_whisper.py")["open_corpus"]
    for evaluate in (False, True):
        (batch,) = open_corpus(tmp_path / "long.csv", WHISPER, "text", 80, 4, evaluate=evaluate)
        assert batch["labels"].shape == (1, 448)


def long_recording(folder):
    """Utterances with pauses between them as one recording, with an STM of their texts."""
    samples, lines, start = [], [], 0
    for number, batch in zip(range(8), framefeed.Reader(SPEECH.with_name("test-other"), batch={"max_sequences": 1})):
        audio = batch["audio"].ravel()
        end = start + len(audio) / 16000
        lines.append(f"talk 1 reader {start:.2f} {end:.2f} {batch['text'][0].capitalize()}.\n")
        samples += [audio, np.zeros(8000 * (1 + number % 2), np.float32)]
        start = end + len(samples[-1]) / 16000
    with wave.open(str(folder / "talk.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((np.concatenate(samples) * 32768).astype("<i2").tobytes())
    (folder / "talk.stm").write_text("".join(lines))
    return {"talk": {"format": "folder", "path": folder, "supervisions": folder / "talk.stm"}}


def test_whisper_prefers_our_times_to_shifted_ones(tmp_path):
    transformers = pytest.importorskip("transformers")
    from huggingface_hub import hf_hub_download

    from framefeed.torch import Dataset

    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER).eval()
    labels = {"target": "whisper", "tokenizer": hf_hub_download(WHISPER, "tokenizer.json"), "previous_text": 1}
    streams = {
        "audio": {"features": {"preset": "whisper"}},
        "labels": labels | {"prefix": ["<|en|>", "<|transcribe|>"]},
    }
    options = {"streams": streams, "windows": {"seconds": 30}, "batch": {"layout": "padded"}}
    data = Dataset(corpora=long_recording(tmp_path), evaluate=True, **options)
    (batch,), first_time = data, data.streams["labels"].class_names.index("<|0.00|>")

    def losses(seconds):
        """The mean loss of all the labels and of the times alone, with each time that much later."""
        inputs, labels = (
            torch.where(ids >= first_time, (ids + 50 * seconds).clamp(first_time, first_time + 1500), ids)
            for ids in (batch["decoder_input_ids"], batch["labels"])
        )
        logits = model(encoder_outputs=heard, decoder_input_ids=inputs).logits
        each = torch.nn.functional.cross_entropy(logits.mT, labels, reduction="none")
        return each[labels != -100].mean().item(), each[labels >= first_time].mean().item()

    with torch.no_grad():
        heard = model.model.encoder(batch["audio"].mT)
        ours, later, earlier = losses(0), losses(2), losses(-2)
    print(f"loss of all labels and of times: {ours}, 2 s later {later}, 2 s earlier {earlier}")
    for shifted in (later, earlier):
        assert ours[0] < 0.9 * shifted[0] and ours[1] < shifted[1] - 1
