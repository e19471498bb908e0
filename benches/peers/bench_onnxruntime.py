"""Time ONNX Runtime on a hand-written graph of a model that `bench_eval.py` made, as that script times a library.

python bench_onnxruntime.py MODEL PIECE
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from bench_eval import FRAMES, measure

DNN = """g (float[frames,440] h0) => (float[frames,3000] scores) {{
    {layers}
    scores = Gemm(h4, W4, b4)
}}"""
DENSE = "a{0} = Gemm(h{0}, W{0}, b{0}) h{1} = Sigmoid(a{0})"
LSTM = """g (float[frames,1,80] h0, {states}) => (float[frames,1,32] scores, {next_states}) {{
    {layers}
    product = MatMul(h3, W3) scores = Add(product, b3)
}}"""
CELL = """y{0}, next_s{0}, next_c{0} = LSTM<hidden_size = 512>(h{0}, W{0}, H{0}, b{0}, , s{0}, c{0})
    h{1} = Squeeze(y{0}, one)"""
STATES = [f"{kind}{layer}" for layer in range(3) for kind in "sc"]


def in_onnx_order(name: str, values: Any) -> Any:
    """CNTK's gates are (input, cell, forget, output) in columns, and ONNX's (input, output, forget, cell) in rows."""
    gates = np.split(values.T, 4)
    values = np.concatenate([gates[place] for place in (0, 3, 2, 1)])
    return (np.append(values, np.zeros_like(values)) if name.startswith("b") else values)[None]


def graph_of(model: Path) -> bytes:
    weights = dict(np.load(model.with_suffix(".npz")))
    if model.stem == "dnn":
        text = DNN.format(layers=" ".join(DENSE.format(layer, layer + 1) for layer in range(4)))
    else:
        states, next_states = (", ".join(f"float[1,1,512] {tag}{name}" for name in STATES) for tag in ("", "next_"))
        layers = " ".join(CELL.format(layer, layer + 1) for layer in range(3))
        text = LSTM.format(states=states, next_states=next_states, layers=layers)
        weights |= {name: in_onnx_order(name, values) for name, values in weights.items() if not name.endswith("3")}
        weights["one"] = np.array([1])
    proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(values, name) for name, values in weights.items())
    return bytes(proto.SerializeToString())


def evaluation(graph: bytes, is_recurrent: bool, piece: int, features: Any, scores: Any) -> Callable[[], None]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    if is_recurrent:
        features, scores = features[:, None], scores[:, None]
    first_states = [np.zeros((1, 1, 512), np.float32)] * len(STATES) * is_recurrent

    def evaluate() -> None:
        states = first_states
        for start in range(0, FRAMES, piece):
            fed = {"h0": features[start : start + piece], **dict(zip(STATES, states))}
            scores[start : start + piece], *states = session.run(None, fed)

    return evaluate


if __name__ == "__main__":
    path = Path(sys.argv[1])
    measure(path, partial(evaluation, graph_of(path), path.stem == "lstm", int(sys.argv[2])))
