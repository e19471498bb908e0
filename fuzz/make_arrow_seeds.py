"""Writes the seeds of the target `arrow`, with pyarrow."""

import io
import json
import wave
from pathlib import Path

import pyarrow as pa

audio = io.BytesIO()
with wave.open(audio, "wb") as file:
    file.setparams((1, 2, 8000, 0, "NONE", ""))
    file.writeframes(bytes(range(40)))
features = {"audio": {"_type": "Audio", "sampling_rate": 8000}, "label": {"_type": "ClassLabel", "names": ["x", "y"]}}
files = {
    "audio": [{"bytes": audio.getvalue(), "path": "a.wav"}, None],
    "text": pa.array(["one", "a longer transcript"], pa.string_view()),
    "label": [1, 0],
    "speaker": pa.array(["ann", "bob"]).dictionary_encode(),
}
samples = {
    "audio": [{"array": [[0.5, 0.25, 0.0], [0.125, 0.0, 1.0]], "sampling_rate": 8000}],
    "text": pa.array(["one"], pa.large_string()),
    "flags": pa.array([[True, None]], pa.list_(pa.bool_(), 2)),
}
for name, new, table in [
    (
        "files",
        pa.ipc.new_stream,
        pa.table(files, metadata={"huggingface": json.dumps({"info": {"features": features}})}),
    ),
    ("samples", pa.ipc.new_file, pa.table(samples)),
]:
    with new(str(Path(__file__).parent / "seeds/arrow" / name), table.schema) as writer:
        writer.write_table(table)
