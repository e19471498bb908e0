"""Fine-tunes Whisper on a corpus of audio and transcripts.

    python finetune_whisper.py LibriSpeech/test-clean --steps 100 --output tuned

The corpus is anything that `framefeed init` recognises and finds transcripts in.
"""

import argparse
import itertools
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from transformers import WhisperForConditionalGeneration

from framefeed.torch import Dataset

# Whisper always hears 30 seconds.
SECONDS = 30


def open_corpus(corpus: Path, model: str, field: str, bins: int, utterances: int) -> Dataset:
    labels = {
        "field": field,
        "tokenizer": hf_hub_download(model, "tokenizer.json"),
        # The model puts <|startoftranscript|> before these itself.
        "prefix": ["<|en|>", "<|transcribe|>", "<|notimestamps|>"],
        "suffix": ["<|endoftext|>"],
        "pad": -100,
    }
    audio = {"audio": {"rate": 16000}, "features": {"preset": "whisper", "bins": bins}}
    return Dataset(
        corpus,
        streams={"audio": audio, "labels": labels},
        select={"max_seconds": SECONDS},
        batch={"seconds": SECONDS * utterances},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder or a manifest")
    parser.add_argument("--field", default="text", help="the field with the transcripts")
    parser.add_argument("--model", default="openai/whisper-tiny", help="its name on the Hugging Face Hub")
    parser.add_argument("--utterances", type=int, default=8, help="the utterances in a batch")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--output", type=Path, help="the folder for the tuned model")
    arguments = parser.parse_args()

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = WhisperForConditionalGeneration.from_pretrained(arguments.model).to(device).train()
    data = open_corpus(
        arguments.corpus, arguments.model, arguments.field, model.config.num_mel_bins, arguments.utterances
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5)

    epoch_after_epoch = itertools.chain.from_iterable(itertools.repeat(data))
    for step, batch in zip(range(arguments.steps), epoch_after_epoch):
        batch = batch.to(device)
        loss = model(input_features=batch["audio"].mT, labels=batch["labels"]).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}", flush=True)
    if arguments.output:
        model.save_pretrained(arguments.output)


if __name__ == "__main__":
    main()
