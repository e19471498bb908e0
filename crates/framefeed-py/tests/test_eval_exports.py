"""Models as `torch.onnx.export` writes them by default."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import framefeed

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
nn = torch.nn

pytestmark = pytest.mark.torch

SPEECH = Path(os.environ.get("FRAMEFEED_DATA", "missing"), "audio/LibriSpeech")
WAV2VEC2 = "facebook/wav2vec2-base-960h"
BINS, WIDTH, CLASSES = 20, 32, 9
FREE = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(BINS, WIDTH), nn.ReLU(), nn.Linear(WIDTH, CLASSES))

    def forward(self, features):
        return self.layers(features)


class Tdnn(nn.Module):
    def __init__(self):
        super().__init__()
        first = [nn.Conv1d(BINS, WIDTH, 5), nn.ReLU(), nn.BatchNorm1d(WIDTH)]
        self.layers = nn.Sequential(*first, nn.Conv1d(WIDTH, CLASSES, 3, dilation=2))

    def forward(self, features):
        return self.layers(features.mT).mT


class Lstm(nn.Module):
    def __init__(self, bidirectional=False):
        super().__init__()
        self.cells = nn.LSTM(BINS, WIDTH, 2, batch_first=True, bidirectional=bidirectional)
        self.output = nn.Linear(WIDTH * (1 + bidirectional), CLASSES)

    def forward(self, features):
        return self.output(self.cells(features)[0]).log_softmax(-1)


class ConformerBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.after = (
            nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 64), nn.SiLU(), nn.Linear(64, WIDTH)) for _ in range(2)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(3))
        self.attention = nn.MultiheadAttention(WIDTH, 4, batch_first=True)
        self.gate = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GLU())
        depthwise = nn.Conv1d(WIDTH, WIDTH, 7, padding=3, groups=WIDTH)
        self.convolution = nn.Sequential(depthwise, nn.BatchNorm1d(WIDTH), nn.SiLU(), nn.Conv1d(WIDTH, WIDTH, 1))

    def forward(self, x, padding):
        x = x + self.before(x) / 2
        normal = self.norms[0](x)
        x = x + self.attention(normal, normal, normal, key_padding_mask=padding, need_weights=False)[0]
        x = x + self.convolution(self.gate(self.norms[1](x)).masked_fill(padding[..., None], 0).mT).mT
        return self.norms[2](x + self.after(x) / 2)


class Conformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.subsampling = nn.Sequential(nn.Conv2d(1, 8, 3, 2), nn.ReLU(), nn.Conv2d(8, 8, 3, 2), nn.ReLU())
        self.projection, self.output = nn.Linear(8 * 4, WIDTH), nn.Linear(WIDTH, CLASSES)
        self.blocks = nn.ModuleList(ConformerBlock() for _ in range(2))

    def forward(self, features, lengths):
        x = self.projection(self.subsampling(features[:, None]).transpose(1, 2).flatten(2))
        lengths, positions = ((lengths - 1) // 2 - 1) // 2, torch.arange(x.shape[1])
        x = x + torch.sin(positions[:, None] / torch.logspace(0, 4, WIDTH))
        for block in self.blocks:
            x = block(x, positions >= lengths[:, None])
        return self.output(x).log_softmax(-1), lengths


def inputs_for(network, features):
    lengths = torch.full([len(features)], features.shape[1])
    return (features, lengths) if isinstance(network, Conformer) else (features,)


@pytest.mark.parametrize(
    ("make", "subsampling", "streams", "pads"),
    [
        pytest.param(Mlp, None, True, True, id="mlp"),
        pytest.param(Tdnn, 1, False, False, id="tdnn"),
        pytest.param(lambda: Lstm(bidirectional=True), None, False, False, id="bilstm"),
        pytest.param(Conformer, 4, False, True, id="conformer"),
    ],
)
def test_a_default_export_agrees_with_pytorch(make, subsampling, streams, pads, tmp_path):
    torch.manual_seed(0)
    network, path = make().eval(), tmp_path / "model.onnx"
    example = inputs_for(network, torch.randn(2, 40, BINS))
    shapes = [FREE, {0: FREE[0]}][: len(example)]
    torch.onnx.export(network, example, path, dynamic_shapes=shapes)
    assert path.with_suffix(".onnx.data").stat().st_size > 0

    model = framefeed.Evaluator(path, batch_axis=0)
    scores = next(iter(model.outputs.values()))
    assert (scores.shape, scores.subsampling, model.is_streamable) == ((CLASSES,), subsampling, streams)
    assert model.pads_batches(scores.name) == pads
    sequences = [torch.randn(frames, BINS) for frames in (23, 100, 58)]
    for features, together in zip(sequences, model.evaluate_batch(sequences, scores.name), strict=True):
        with torch.no_grad():
            expected = network(*inputs_for(network, features[None]))
        expected = (expected[0] if isinstance(expected, tuple) else expected)[0].numpy()
        for found in (model.evaluate(features), together):
            np.testing.assert_allclose(found[scores.name], expected, atol=1e-5, strict=True)


@pytest.mark.skipif(not SPEECH.is_dir(), reason="FRAMEFEED_DATA has no speech")
def test_wav2vec2_transcribes_as_in_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    processor = transformers.Wav2Vec2Processor.from_pretrained(WAV2VEC2)
    network = transformers.Wav2Vec2ForCTC.from_pretrained(WAV2VEC2).eval()
    torch.onnx.export(network, (torch.randn(1, 16000),), tmp_path / "model.onnx", dynamic_shapes=[{1: FREE[1]}])
    vocabulary = processor.tokenizer.get_vocab()
    (tmp_path / "tokens.txt").write_text("".join(f"{name} {id_}\n" for name, id_ in vocabulary.items()))
    (tmp_path / "test.toml").write_text(f"""
        corpora.test = {{ format = "librispeech", path = {json.dumps(str(SPEECH))} }}
        streams.audio = {{ normalize = {{ per = "utterance" }} }}
        streams.text = {{ tokenizer = "chars", states = "tokens.txt" }}
    """)
    command = [sys.executable, "-m", "framefeed", "eval", "model.onnx", "test.toml", "--hypotheses", "heard", "--json"]
    report = json.loads(subprocess.check_output(command, cwd=tmp_path))

    expected = {}
    for batch in framefeed.Reader(SPEECH):
        for key, waveform in zip(batch.keys, batch.streams["audio"].sequences(), strict=True):
            with torch.no_grad():
                logits = network(**processor(waveform[:, 0], sampling_rate=16000, return_tensors="pt")).logits
            expected[key] = " ".join(processor.decode(logits[0].argmax(-1)).split())
    assert dict(line.split(" ", 1) for line in (tmp_path / "heard").read_text().splitlines()) == expected
    assert report["utterances"] == len(expected) > 4 and report["cer"] < report["wer"] < 0.2
