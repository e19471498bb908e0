"""`framefeed.Evaluator` and the package's `eval`, on CNTK's recorded results."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import framefeed

onnxruntime = pytest.importorskip("onnxruntime")
onnx = pytest.importorskip("onnx")

FIXTURES = Path(__file__).parents[2] / "framefeed-eval/tests/fixtures"
STREAMED = sorted(FIXTURES.glob("cntk_cases/*.cntk"))
WHOLE = sorted(FIXTURES.glob("cntk_cases/whole/*.cntk"))


def recorded(model):
    """The inputs and the outputs, as arrays by name."""

    def array(item):
        return np.array(item["values"], np.float32).reshape([-1] * item["is_sequence"] + item["shape"])

    lists = json.loads(model.with_suffix(".json").read_text())
    return [{item["name"]: array(item) for item in lists[key]} for key in ("arguments", "outputs")]


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-5, atol=2e-6, err_msg=name, strict=True)


def command(*arguments, **environment):
    words = [sys.executable, "-m", "framefeed", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False, env=os.environ | environment)


@pytest.mark.parametrize("path", STREAMED + WHOLE, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_arrays_have_their_shapes(path):
    inputs, outputs = recorded(path)
    model = framefeed.Evaluator(path)
    assert_close(model.evaluate(inputs), outputs)
    assert model.is_streamable == (path in STREAMED)


@pytest.mark.parametrize("name", ["acoustic", "given_states", "stack_lstm", "windows", "whole/futures"])
def test_a_converted_model_runs_without_framefeed(name, tmp_path):
    source, path = FIXTURES / f"cntk_cases/{name}.cntk", tmp_path / "model.onnx"
    assert command("convert", source, "-o", path).returncode == 0
    onnx.checker.check_model(path, full_check=True)
    session, (inputs, expected) = onnxruntime.InferenceSession(path), recorded(source)
    is_sequence = {item.name: item.shape[0] == "frames" for item in session.get_inputs()}
    states, pieces = {}, []
    for piece in [slice(None)] if source in WHOLE else [slice(0, 1), slice(1, 4), slice(4, None)]:
        fed = {key: values[piece] if is_sequence[key] else values[None] for key, values in inputs.items()}
        results = dict(zip([item.name for item in session.get_outputs()], session.run(None, fed | states)))
        states = {key.removeprefix("next_"): value for key, value in results.items() if key.startswith("next_state")}
        pieces.append(results)
    assert_close({key: np.concatenate([piece[key] for piece in pieces]) for key in expected}, expected)


@pytest.mark.parametrize("looks_across_time", [False, True])
def test_an_edited_conversion_streams_only_if_it_still_can(looks_across_time, tmp_path):
    source, path = FIXTURES / "models/lstm.cntk", tmp_path / "model.onnx"
    assert command("convert", source, "-o", path).returncode == 0
    edited = onnx.load(path)
    edited.graph.input[0].name = "raw"
    edited.graph.node.insert(0, onnx.helper.make_node("Softmax", ["raw"], ["features"], axis=1 - looks_across_time))
    onnx.save(edited, path)

    model, raw = framefeed.Evaluator(path), np.random.default_rng(0).random((9, 6))
    expected = framefeed.Evaluator(source).evaluate(np.exp(raw) / np.exp(raw).sum(1 - looks_across_time, keepdims=True))
    assert model.is_streamable != looks_across_time
    pieces = enumerate([raw] if looks_across_time else np.split(raw, 3))
    assert_close({"scores": np.concatenate([model.evaluate(x, reset=at == 0)["scores"] for at, x in pieces])}, expected)


def test_clones_stream_side_by_side():
    path = FIXTURES / "cntk_cases/acoustic.cntk"
    model, (inputs, expected) = framefeed.Evaluator(path, threads=2), recorded(path)

    def stream(clone):
        frames = enumerate(inputs["x"].tolist())
        return np.concatenate([clone.evaluate([frame], "scores", reset=at == 0)["scores"] for at, frame in frames])

    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(stream, [model.clone() for _ in range(20)]):
            assert_close({"scores": scores}, expected)


def test_an_array_of_another_layout_is_refused():
    model = framefeed.Evaluator(FIXTURES / "models/dnn.cntk")
    assert model.arguments == {"features": framefeed.Variable("features", (6,), True, None)}
    for shape in [(6, 12), (1, 12, 6), (72,), (6,), ()]:
        with pytest.raises(framefeed.ConfigError, match=r"expected \(frames, 6\)"):
            model.evaluate(np.zeros(shape))
    with pytest.raises(framefeed.ConfigError, match="no argument"):
        model.evaluate({"x": np.zeros((2, 6))})
    with pytest.raises(framefeed.ConfigError, match="each of the arguments"):
        framefeed.Evaluator(FIXTURES / "models/two_io.cntk").evaluate(np.zeros((2, 6)))


def test_a_gpu_is_never_replaced_by_the_cpu():
    with pytest.raises(framefeed.DeviceError, match="cuda:99"):
        framefeed.Evaluator(FIXTURES / "models/dnn.cntk", device="cuda:99")


def test_the_command_finds_this_interpreters_onnx_runtime(config):
    arguments = ["eval", FIXTURES / "onnx_cases/runtime/whole_numbers.onnx", config]
    done = command(*arguments, PATH="", ORT_DYLIB_PATH="")
    assert "cannot tell which stream feeds" in done.stderr
    done = command(*arguments, ORT_DYLIB_PATH=str(config))
    assert done.returncode == 2 and "ORT_DYLIB_PATH" in done.stderr


def test_a_missing_onnx_runtime_can_be_supplied_later():
    script = f"""
import os, sys, pytest, framefeed
path = {str(FIXTURES / "models/dnn.cntk")!r}
sys.modules["onnxruntime"] = None
with pytest.raises(framefeed.ConfigError, match="pip install onnxruntime"):
    framefeed.Evaluator(path)
os.environ["PATH"] = os.path.dirname(sys.executable)
print(list(framefeed.Evaluator(path).arguments))
"""
    environment = os.environ | {"PATH": "", "ORT_DYLIB_PATH": ""}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "['features']\n"
