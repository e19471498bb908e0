"""Templates, prompts and placeholders beside the tokenizers' own libraries, and tokenizers from the Hub."""

import http.server
import json
import os
import pickle
import threading
import wave

import pytest
import sentencepiece
import tokenizers

import framefeed

SPECIALS = ["<|endoftext|>", "<|user|>", "<|audio|>", "<|de|>", "<|fr|>", "</s>"]
TRAINING = [f"say the {number} fine cats: <| |> </ > endoftext user audio 0.00" for number in range(50)]
ROWS = [
    {"language": "de", "text": "the fine cats", "samples": 16000},
    {"language": "French", "text": "say {language} 12", "samples": 20321},
    {"language": "de", "text": "the <|endoftext|> cats</s><|audio|><|0.00|>", "samples": 7777},
]
needs_models = pytest.mark.skipif("FRAMEFEED_DATA" not in os.environ, reason="models are downloaded only beside it")


@pytest.fixture
def config(tmp_path):
    with open(tmp_path / "all.jsonl", "w") as manifest:
        for number, row in enumerate(ROWS):
            with wave.open(str(tmp_path / f"{number}.wav"), "wb") as file:
                file.setparams((1, 2, 16000, 0, "NONE", ""))
                file.writeframes(bytes(2 * row["samples"]))
            print(json.dumps(row | {"audio": f"{number}.wav"}), file=manifest)
    corpus = 'corpora.all = { format = "table", path = "all.jsonl", tags.task = "transcribe" }'
    (tmp_path / "train.toml").write_text(f'strict = true\norder.shuffle = false\nbatch.layout = "padded"\n{corpus}\n')
    return tmp_path / "train.toml"


def open_with(config, audio=None, **labels):
    return framefeed.Reader(config, streams={"audio": audio or {}, "labels": labels})


def rows_of(reader, stream="labels"):
    return [ids.tolist() for batch in reader for ids in batch.streams[stream].sequences()]


def trained(kind):
    if kind == "bytes":
        model = tokenizers.ByteLevelBPETokenizer()
        model.train_from_iterator(TRAINING, 300, special_tokens=SPECIALS, show_progress=False)
    else:
        # Its special tokens are ordinary pieces too, and only the start of a text gets a space.
        model = tokenizers.SentencePieceUnigramTokenizer()
        model.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
        options = {"special_tokens": [*SPECIALS, "<unk>"], "unk_token": "<unk>", "show_progress": False}
        model.train_from_iterator(TRAINING, 100, **options)
    model.add_tokens(["<|0.00|>"])
    return model


@pytest.mark.parametrize("kind", ["bytes", "unigram"])
def test_a_template_has_the_librarys_ids_and_a_value_stays_text(config, kind):
    model = trained(kind)
    model.save(str(config.parent / "tokenizer.json"))
    reader = open_with(config, template="<|user|>say: <|{language}|>{text}</s>", tokenizer=".")
    first, second, third = rows_of(reader)
    assert first == model.encode("<|user|>say: <|de|>the fine cats</s>").ids
    assert second == model.encode("<|user|>say: <|fr|>say {language} 12</s>").ids

    names = [model.id_to_token(id) for id in third]
    assert [name for name in names if name in [*SPECIALS, "<|0.00|>"]] == ["<|user|>", "<|de|>", "</s>"]
    assert reader.streams["labels"].decode(third).replace(" ", "") == f"say:{ROWS[2]['text']}".replace(" ", "")

    with pytest.raises(framefeed.Error, match=r'the token "<\|transcribe\|>", which the tokenizer lacks'):
        open_with(config, template="<|{task}|>{text}", tokenizer=".")


def test_a_template_has_the_ids_of_sentencepiece(config):
    options = {"model_prefix": config.parent / "m", "model_type": "char", "minloglevel": 2}
    options["user_defined_symbols"] = ["<|de|>", "<|fr|>", "<|audio|>"]
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(TRAINING), **options)
    model = sentencepiece.SentencePieceProcessor(model_file=str(config.parent / "m.model"))
    first, _, third = rows_of(open_with(config, template="<|{language}|> {text}", tokenizer="m.model"))
    assert first == model.encode("<|de|> the fine cats") and model.piece_to_id("<|audio|>") not in third


def test_clean_is_there_for_hypotheses(config):
    steps = ["upper", "symbols", "punctuation"]
    (batch,) = open_with(config, field="text", clean=steps)
    assert batch["labels"] == [framefeed.clean(row["text"], steps) for row in ROWS]
    assert batch["labels"][1] == "SAY LANGUAGE 12"
    with pytest.raises(framefeed.ConfigError, match=r"lowercase.*`lower`"):
        framefeed.clean("a", ["lowercase"])


class Hub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        status, body = (200, self.server.file) if self.path == "/lab/asr/resolve/main/tokenizer.json" else (404, b"")
        self.send_response(status if self.headers["Authorization"] == "Bearer secret" else 401)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_a_tokenizer_is_named_by_its_model(config, monkeypatch):
    model = trained("bytes")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.file, hub.seen = model.to_str().encode(), []
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(config.parent / "home"))
        with pytest.raises(framefeed.Error, match="needs a token"):
            open_with(config, field="text", tokenizer="lab/asr")

        monkeypatch.setenv("HF_TOKEN", "secret")
        reader = open_with(config, field="text", tokenizer="lab/asr")
        expected = [model.encode(row["text"]).ids for row in ROWS]
        assert rows_of(open_with(config, field="text", tokenizer="hf://lab/asr")) == expected
        with pytest.raises(framefeed.ConfigError, match=r"no such tokenizer as the file .*exp/bpe.*Hub has no such"):
            open_with(config, field="text", tokenizer="exp/bpe")

        hub.seen.clear()
        (config.parent / "exp").mkdir()
        for mistyped in ["exp/bpe", "epx/bpe.model", "./lab/asr", "a/b/c"]:
            with pytest.raises(framefeed.ConfigError, match="there is no such tokenizer"):
                open_with(config, field="text", tokenizer=mistyped)
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        assert rows_of(pickle.loads(pickle.dumps(reader))) == expected and hub.seen == []
        hub.shutdown()


@pytest.mark.torch
@needs_models
def test_whispers_labels_are_those_of_transformers(config):
    from transformers import AutoTokenizer

    def of_transformers(row):
        real.set_prefix_tokens(language=row["language"].lower(), task="transcribe", predict_timestamps=False)
        # The model adds the first token itself.
        return real(" " + row["text"]).input_ids[1:]

    real = AutoTokenizer.from_pretrained("openai/whisper-tiny")
    keys = {"target": "whisper", "timestamps": 0, "prefix": ["<|{language}|>", "<|{task}|>"]}
    reader = open_with(config, tokenizer="openai/whisper-tiny", prompt="Cats.", **keys)
    prompt = real.get_prompt_ids("Cats.").tolist()
    *labels, third = rows_of(reader)
    assert labels == [[-100] * len(prompt) + of_transformers(row) for row in ROWS[:2]]
    start = real.convert_tokens_to_ids("<|startoftranscript|>")
    assert rows_of(reader, "decoder_input_ids")[0] == [*prompt, start, *of_transformers(ROWS[0])[:-1]]
    text = third[len(prompt) + 3 : -1]
    assert max(text) < real.eos_token_id and real.backend_tokenizer.decode(text) == " " + ROWS[2]["text"]


@pytest.mark.torch
def test_qwen2_audio_finds_a_placeholder_for_each_vector(config):
    import transformers

    from framefeed.torch import Dataset

    tokenizer = trained("bytes")
    tokenizer.save(str(config.parent / "tokenizer.json"))
    small = {"encoder_layers": 1, "encoder_attention_heads": 1, "encoder_ffn_dim": 8, "d_model": 8, "num_mel_bins": 80}
    text = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "vocab_size": tokenizer.get_vocab_size()}
    text |= {"num_attention_heads": 1, "num_key_value_heads": 1}
    audio_id = tokenizer.token_to_id("<|audio|>")
    model = transformers.Qwen2AudioForConditionalGeneration(
        transformers.Qwen2AudioConfig(audio_config=small, text_config=text, audio_token_index=audio_id)
    )
    labels = {"field": "text", "tokenizer": "tokenizer.json", "prompt": "<|user|><|audio|>say:", "suffix": ["</s>"]}
    labels["placeholder"] = {"token": "<|audio|>", "convolutions": [[3, 2, 1], [2, 2, 0]]}
    audio = {"features": {"preset": "whisper"}, "augment": {"speed": [0.9, 1.1]}}
    (batch,) = Dataset(config, streams={"audio": audio, "labels": labels})
    batch = pickle.loads(pickle.dumps(batch))
    # It refuses a batch whose placeholders are not as many as its encoder's vectors.
    output = model(
        input_ids=batch["input_ids"],
        attention_mask=batch.streams["input_ids"].mask,
        input_features=batch["audio"].mT,
        feature_attention_mask=batch.streams["audio"].mask,
        labels=batch["labels"],
    )
    assert output.loss.isfinite() and output.logits.shape[:2] == batch["labels"].shape
    learnt = batch["labels"][0] != -100
    assert batch["input_ids"][0, learnt].tolist() == tokenizer.encode("the fine cats</s>").ids
