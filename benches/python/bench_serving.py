"""Time the features of one utterance on one thread, beside kaldi-native-fbank and torchaudio.

python bench_serving.py RUNS
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import kaldi_native_fbank
import numpy as np
import torch
import torchaudio

import framefeed

RATE = 16000
SECONDS = [0.1, 1, 10]
RUN_SECONDS = 0.1

Compute = Callable[[], Any]


def filter_banks(samples: Any) -> dict[str, Compute]:
    """Each takes the samples in the form that is fastest for it, and gives a whole matrix."""
    features, scaled = framefeed.Features("kaldi", bins=80), samples * 32768
    tensor, as_list = torch.from_numpy(scaled)[None], scaled.tolist()
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80

    def native() -> Any:
        online = kaldi_native_fbank.OnlineFbank(options)
        online.accept_waveform(RATE, as_list)
        online.input_finished()
        return np.array([online.get_frame(frame) for frame in range(online.num_frames_ready)])

    return {
        "framefeed": lambda: features(samples, RATE),
        "kaldi-native-fbank": native,
        "torchaudio": lambda: torchaudio.compliance.kaldi.fbank(tensor, num_mel_bins=80),
    }


def mel_spectrogram(samples: Any) -> dict[str, Compute]:
    features, tensor = framefeed.Features("torchaudio", bins=80), torch.from_numpy(samples)
    transform = torchaudio.transforms.MelSpectrogram(n_mels=80)
    return {"framefeed": lambda: features(tensor, RATE), "torchaudio": lambda: transform(tensor).T}


def seconds_a_call(compute: Compute) -> float:
    """It counts the processor's time, so that a busy machine changes little."""
    calls, started = 0, time.process_time()
    while (spent := time.process_time() - started) < RUN_SECONDS:
        for _ in range(10):
            compute()
        calls += 10
    return spent / calls


def main(runs: int) -> None:
    torch.set_num_threads(1)
    for title, contenders_of in ("Kaldi's filter banks", filter_banks), ("`MelSpectrogram`", mel_spectrogram):
        for seconds in SECONDS:
            contenders = contenders_of(np.random.default_rng(0).uniform(-0.5, 0.5, int(seconds * RATE)).astype("f"))
            for compute in contenders.values():
                np.testing.assert_allclose(compute(), contenders["framefeed"](), rtol=1e-2, atol=1e-2)
            turns = [[seconds_a_call(compute) for compute in contenders.values()] for _ in range(runs)]
            times = dict(zip(contenders, map(statistics.median, zip(*turns))))
            own = times.pop("framefeed")
            cells = {name: f"{spent * 1e6:.0f} µs ({spent / own:.1f}×)" for name, spent in times.items()}
            peers = " | ".join(cells.get(name, "") for name in ("kaldi-native-fbank", "torchaudio"))
            print(f"| {title} | {seconds} s | {own * 1e6:.0f} µs | {peers} |")


if __name__ == "__main__":
    with torch.inference_mode():
        main(int(sys.argv[1]))
