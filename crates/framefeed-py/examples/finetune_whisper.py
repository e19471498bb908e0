"""Fine-tunes Whisper on a corpus of audio and transcripts.

    python finetune_whisper.py LibriSpeech/train-clean-100 --valid LibriSpeech/dev-clean --steps 100 --output tuned

The corpus is anything that `framefeed init` recognises and finds transcripts in. Without --valid, a tenth of it is
held out for validation.
"""

import argparse
import itertools
from pathlib import Path
from typing import Any

import torch
from transformers import WhisperForConditionalGeneration

from framefeed.torch import Dataset

# Whisper always hears 30 seconds, and its decoder has room for 448 tokens.
SECONDS, TOKENS = 30, 448


def open_corpus(corpus: Path, model: str, field: str, bins: int, utterances: int, **options: Any) -> Dataset:
    labels = {
        "field": field,
        "tokenizer": model,
        # The model puts <|startoftranscript|> before these itself.
        "prefix": ["<|en|>", "<|transcribe|>", "<|notimestamps|>"],
        "suffix": ["<|endoftext|>"],
        "pad": -100,
        "max_length": TOKENS,
    }
    audio = {"audio": {"rate": 16000}, "features": {"preset": "whisper", "bins": bins}}
    options["select"] = {"max_seconds": SECONDS} | options.get("select", {})
    streams = {"audio": audio, "labels": labels}
    return Dataset(corpus, streams=streams, batch={"seconds": SECONDS * utterances}, **options)


def validate(model: WhisperForConditionalGeneration, data: Dataset) -> str:
    """Reports the mean loss over all tokens."""
    loss, tokens, utterances = 0.0, 0, 0
    model.eval()
    with torch.no_grad():
        for batch in data:
            batch, count = batch.to(model.device), int(batch.streams["labels"].lengths.sum())
            loss += count * model(input_features=batch["audio"].mT, labels=batch["labels"]).loss.item()
            tokens, utterances = tokens + count, utterances + batch.num_sequences
    model.train()
    return f"{loss / tokens:.3f} a token on {utterances} utterances"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder or a manifest")
    parser.add_argument("--valid", type=Path, help="the validation set")
    parser.add_argument("--field", default="text", help="the field with the transcripts")
    parser.add_argument("--model", default="openai/whisper-tiny", help="its name on the Hugging Face Hub")
    parser.add_argument("--utterances", type=int, default=8, help="the utterances in a batch")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--output", type=Path, help="the folder for the tuned model")
    arguments = parser.parse_args()

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = WhisperForConditionalGeneration.from_pretrained(arguments.model).to(device).train()
    form = (arguments.model, arguments.field, model.config.num_mel_bins, arguments.utterances)
    if arguments.valid:
        data, valid = open_corpus(arguments.corpus, *form), open_corpus(arguments.valid, *form, evaluate=True)
    else:
        data = open_corpus(arguments.corpus, *form, select={"part": [0.0, 0.9]})
        valid = open_corpus(arguments.corpus, *form, select={"part": [0.9, 1.0]}, evaluate=True)
    print(f"validation before: {validate(model, valid)}", flush=True)
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5)

    epoch_after_epoch = itertools.chain.from_iterable(itertools.repeat(data))
    for step, batch in zip(range(arguments.steps), epoch_after_epoch):
        batch = batch.to(device)
        loss = model(input_features=batch["audio"].mT, labels=batch["labels"]).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}", flush=True)
    print(f"validation after: {validate(model, valid)}")
    if arguments.output:
        model.save_pretrained(arguments.output)


if __name__ == "__main__":
    main()
