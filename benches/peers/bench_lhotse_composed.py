"""Time Lhotse over one shuffled sweep of composed examples, to 80 filter banks in padded batches of 200 seconds.

    bench_lhotse_composed.py FOLDER WORKLOAD

WORKLOAD  windows      windows of 30 s from FOLDER/meetings, with the activity of four speakers
          concatenate  the utterances of FOLDER/utterances.csv in examples of up to 30 s, with their texts
          overlap      each of those utterances with another over it, with their texts

The manifests are written before the clock starts, and the windows are cut then too, as in Lhotse's recipes.
"""

import csv
import json
import os
import random
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = "1"

import torch
from lhotse import CutSet, Fbank, Recording, RecordingSet, SupervisionSegment, SupervisionSet, set_current_audio_backend
from lhotse.cut import Cut
from lhotse.dataset import CutConcatenate, DynamicBucketingSampler, DynamicCutSampler, OnTheFlyFeatures
from torch.utils.data import DataLoader

SECONDS, BATCH_SECONDS, SPEAKERS, WORKERS = 30, 200, 4, 2
FRAMES_IN_A_SECOND = 100
Batch = tuple[torch.Tensor, torch.Tensor, object]


def windows(folder: Path) -> CutSet:
    recordings = RecordingSet.from_dir(folder / "meetings", "*.flac")
    turns = SupervisionSet.from_rttm(folder / "meetings.rttm").map(lambda turn: replace(turn, channel=0))
    return CutSet.from_manifests(recordings, turns).cut_into_windows(SECONDS)


def utterances(folder: Path) -> CutSet:
    def cut_of(row: dict[str, str]) -> Cut:
        cut = Recording.from_file(folder / row["path"], recording_id=row["id"]).to_cut()
        cut.supervisions = [
            SupervisionSegment(cut.id, cut.id, 0, cut.duration, text=row["text"], speaker=row["speaker"])
        ]
        return cut

    with (folder / "utterances.csv").open() as table:
        return CutSet.from_cuts(map(cut_of, csv.DictReader(table)))


def activity(cuts: CutSet, frames: int) -> torch.Tensor:
    """Lhotse's own `speakers_feature_mask` needs stored features."""
    active = torch.zeros(len(cuts), frames, SPEAKERS)
    for own, cut in zip(active.numpy(), cuts):
        columns: dict[str, int] = {}
        for turn in cut.supervisions:
            first, end = (max(round(second * FRAMES_IN_A_SECOND), 0) for second in (turn.start, turn.end))
            own[first:end, columns.setdefault(turn.speaker, len(columns))] = 1
    return active


def texts(cuts: CutSet, _frames: int) -> list[str]:
    return [" ".join(turn.text for turn in cut.supervisions) for cut in cuts]


class Overlap:
    def __init__(self, others: CutSet) -> None:
        self.others = list(others)

    def __call__(self, cuts: CutSet) -> CutSet:
        return CutSet.from_cuts(map(self.mixed, cuts))

    def mixed(self, cut: Cut) -> Cut:
        while (other := random.choice(self.others)).supervisions[0].speaker == cut.supervisions[0].speaker:
            pass
        delay = min(random.uniform(0.5, 2.0), cut.duration)
        return cut.mix(other, offset_other_by=delay, snr=random.uniform(-5, 5))


class Composed:
    def __init__(self, compose: Callable[[CutSet], CutSet] | None, target: Callable[[CutSet, int], object]) -> None:
        self.compose, self.target, self.features = compose, target, OnTheFlyFeatures(Fbank())

    def __getitem__(self, cuts: CutSet) -> Batch:
        cuts = self.compose(cuts) if self.compose else cuts
        features, lengths = self.features(cuts)
        return features, lengths, self.target(cuts, features.shape[1])


def loader(manifest: Path, workload: str) -> Iterable[Batch]:
    cuts = CutSet.from_file(manifest)
    if workload == "overlap":
        dataset: Any = Composed(Overlap(cuts), texts)
        sampler = DynamicBucketingSampler(cuts, max_duration=BATCH_SECONDS, num_buckets=30, shuffle=True)
    else:
        # Buckets would gain nothing: windows are alike, and short utterances are what fills a concatenation.
        joined = CutConcatenate(gap=0.1, max_duration=SECONDS)
        dataset = Composed(None, activity) if workload == "windows" else Composed(joined, texts)
        sampler = DynamicCutSampler(cuts, max_duration=BATCH_SECONDS, shuffle=True)
    yield from DataLoader(dataset, sampler=sampler, batch_size=None, num_workers=WORKERS)


def main(place: str, workload: str) -> None:
    set_current_audio_backend("LibsndfileBackend")
    folder, prepare = Path(place).resolve(), windows if workload == "windows" else utterances
    if not (manifest := folder / f"{prepare.__name__}.cuts.jsonl").exists():
        prepare(folder).to_file(manifest)
    started = time.perf_counter()
    frames = sum(int(lengths.sum()) for _, lengths, _ in loader(manifest, workload))
    seconds = frames / FRAMES_IN_A_SECOND
    print(json.dumps({"frames": frames, "audio_s": seconds, "total_s": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
