//! `clean`, the limits a second, templates, prompts and placeholders. Python's tests compare with real tokenizers.

use super::select::counts;
use super::targets::spelt;
use super::*;

const WORDS: &str = "<|endoftext|> a b c say: <|audio|> <|startoftranscript|> <|en|> <|de|> <|transcribe|> \
                     <|startofprev|> <|nospeech|> <|notimestamps|>";
const TOKENS: &str = "streams.labels={tokenizer='words',states='words',field='text'}";
const WHISPER: &str = "streams.labels={tokenizer='words',states='words',target='whisper',timestamps=0}";
const PLACEHOLDER: [&str; 3] = [
    TOKENS,
    "streams.labels.prompt='say: <|audio|> c'",
    "streams.labels.placeholder={token='<|audio|>',ms=400}",
];

/// Three utterances of 1, 2 and 3 seconds.
fn table(rows: [&str; 3]) -> Folder {
    let folder = with_audio("table", "all.csv");
    let [a, b, c] = rows;
    folder.write("all.csv", format!("audio,text,language,speaker\na.wav,{a}\nb.wav,{b}\nc.wav,{c}\n"));
    folder.write("words", WORDS.replace(' ', "\n"));
    folder
}

fn plain() -> Folder {
    table(["a,de-AT,ann", "b b,de-AT,bob", "c,en,bob"])
}

/// The three seconds of `c.wav` as three rows.
fn segments(texts: [&str; 3]) -> Folder {
    let (folder, [a, b, c]) = (plain(), texts);
    let rows = format!("c.wav,0,1,{a},de,ann\nc.wav,1,2,{b},de,ann\nc.wav,2,3,{c},en,bob\n");
    folder.write("all.csv", format!("audio,start,end,text,language,speaker\n{rows}"));
    folder
}

#[test]
fn clean_holds_for_strings_tokens_supervisions_and_whispers_labels() {
    let folder = table(["\"Ａ,  B!\",de,x", "[Cough],de,x", "C.,en,x"]);
    let clean = |stream| format!("streams.{stream}.clean=['nfkc','brackets','lower','punctuation']");
    let (text, labels, turns) = (clean("text"), clean("labels"), clean("turns"));
    assert_eq!(strings(&folder, "text", &[&text]), ["a b", "", "c"]);
    assert_eq!(keys(&folder, &[&text, "streams.text.min_length=1"]), ["a", "c"]);
    assert_eq!(spelt(&folder, "labels", &[TOKENS, &labels]), ["a b", "", "c"]);
    assert_eq!(
        spelt(&folder, "labels", &[WHISPER, &labels]),
        [
            "de transcribe notimestamps a b endoftext",
            "nospeech endoftext",
            "en transcribe notimestamps c endoftext"
        ]
    );
    let batch = batches(&folder, &["streams.turns.target=supervisions", &turns]).unwrap().remove(0);
    assert_eq!(batch.spans("turns").unwrap()[0][0].text(), Some("a b"));

    folder.write("lines", "a A!\nb B\nc C\n");
    assert_eq!(
        strings(&folder, "text", &["streams.text={format='text',path='lines'}", &text]),
        ["a", "b", "c"]
    );

    let folder = segments(["A!", "[Cough]", "C."]);
    let joined = [&text, "windows.seconds=3", "streams.text.separator=' <SC> '"];
    assert_eq!(strings(&folder, "text", &joined), ["a <SC> c"]);
}

#[test]
fn the_limits_a_second_count_what_is_said_and_spare_an_evaluation() {
    let folder = table(["ééé!,de,x", "b b,de,x", "c,en,x"]);
    let limits = ["streams.text.min_per_second=1", "streams.text.max_per_second=3", "index_cache=index"];
    assert_eq!(keys(&folder, &limits), ["b"]);
    assert_says(counts(&folder, &limits), &["streams.text.max_per_second", "streams.text.min_per_second"]);
    let with = |more: &[&str]| keys(&folder, &[&limits[..], more].concat());
    assert_eq!(with(&["streams.text.clean=['punctuation']"]), ["a", "b"]);
    assert_eq!(with(&["streams.text.clean=['punctuation']", "streams.text.tokenizer=bytes"]), ["b"]);
    assert_eq!(with(&["streams.text.template='{language}: {text}'"]), ["b"]);
    assert_eq!(with(&["streams.text.tokenizer=bytes", "streams.text.prefix=[1,2,3,4,5]"]), ["b"]);
    assert_eq!(with(&["evaluate=true"]), ["b"]);
    assert_eq!(with(&["evaluate=all.csv"]), ["a", "b", "c"]);
    assert_eq!(keys(&plain(), &[WHISPER, "streams.labels.min_per_second=0.5"]), ["a", "b"]);

    // No window has the time of a row that is left out.
    let (folder, windows) = (segments(["a", "b b b b", "c"]), ["windows.seconds=3", limits[1]]);
    assert_eq!(read(&folder, &windows), ["c@0 3:0..8000 a", "c@2 3:16000..24000 c"]);
    assert_says(counts(&folder, &windows), &["streams.text.max_per_second"]);
}

#[test]
fn a_template_takes_values_as_they_are() {
    let folder = table(["{speaker},de,{{Ann}}", "B!,de,bob", "c,en,bob"]);
    let template = "streams.text.template='{{{speaker}}}: {text} <|{language}|>'";
    assert_eq!(strings(&folder, "text", &[template])[0], "{{{Ann}}}: {speaker} <|de|>");
    let cleaned = [template, "streams.text.clean=['upper','punctuation']", "streams.text.field=text"];
    assert_eq!(strings(&folder, "text", &cleaned)[1], "{BOB}: B <|de|>");
    assert_eq!(
        strings(&folder, "text", &[template, "corpora.x.streams.text.field=language"])[2],
        "{bob}: en <|en|>"
    );
    for more in ["strict=true", "evaluate=all.csv", "concatenate.seconds=2.5", "windows.seconds=3"] {
        assert!(
            strings(&plain(), "ask", &["streams.ask.template=Say it.", more])
                .iter()
                .all(|own| own == "Say it.")
        );
    }

    folder.write("dev.csv", "audio,sentence\na.wav,hi\n");
    let dev = ["streams.text.template='{language}: {text}'", "evaluate.path=dev.csv"];
    assert_says(refusal(&folder, &dev), &["no utterance has the field `language`", "sentence", "`evaluate`"]);
    assert_eq!(strings(&folder, "text", &[dev[0], dev[1], "evaluate.tags.language=fr"]), ["fr: hi"]);
}

#[test]
fn a_template_is_filled_anew_where_its_other_fields_change() {
    let (folder, template) = (segments(["a", "b", "c"]), "streams.text.template='{speaker}: {text}'");
    assert_eq!(strings(&folder, "text", &[template, "windows.seconds=3"]), ["ann: a b bob: c"]);
    let tagged =
        ["streams.text.template='{task}: {text}'", "corpora.x.tags.task=say", "concatenate.seconds=9"];
    let [row] = strings(&folder, "text", &tagged).try_into().unwrap();
    assert_eq!((row.matches("say: ").count(), row.len()), (1, 10));

    let whisper =
        [WHISPER, "streams.labels.template='{task} {text}'", "corpora.x.tags={task='say:',language='de'}"];
    assert_eq!(
        spelt(&folder, "labels", &[&whisper[..], &["windows.seconds=2"]].concat())[0],
        "de transcribe notimestamps say: a say: b endoftext"
    );
}

#[test]
fn fields_name_the_tokens_of_a_prefix_and_a_suffix() {
    let (folder, prefix) = (plain(), "streams.labels.prefix=['<|{language}|>', '<|{task}|>']");
    let tokens = [TOKENS, prefix, "corpora.x.tags.task=transcribe", "streams.labels.suffix=['{text}']"];
    assert_eq!(spelt(&folder, "labels", &tokens), ["de transcribe a a", "en transcribe c c"]);
    assert_says(only_skip(&folder, &tokens), &["line 3", "the token \"b b\""]);
    let corpus = folder.builder(&tokens).unwrap().open_corpus().unwrap();
    assert_eq!(corpus.streams().last().unwrap().decode(&ids(&folder, "labels", &tokens)[1]).unwrap(), "c");

    let whisper = [WHISPER, prefix, tokens[2]];
    assert_eq!(spelt(&folder, "labels", &whisper)[2], "en transcribe notimestamps c endoftext");
    for stream in [TOKENS, WHISPER] {
        let with = |more| [stream, prefix, tokens[2], more];
        assert_says(
            refusal(&folder, &with("corpora.x.tags.language=tlh")),
            &["\"<|tlh|>\"", "tokenizer lacks"],
        );
        assert_eq!(keys(&folder, &with("concatenate.seconds=9")).len(), 2);
        for (folder, composed) in
            [(plain(), "overlap.talkers=2"), (segments(["a", "b", "c"]), "windows.seconds=3")]
        {
            let mixed = batches(&folder, &[&with(composed)[..], &["strict=true", "order.sweeps=4"]].concat());
            assert_says(mixed.unwrap_err(), &["needs one `language`"]);
        }
    }
    // A name that the tokenizer has is no template.
    let braces =
        ["streams.text={tokenizer='words',states=['a','b','c','{go}','}'],prefix=['{go}','}','{{go}}']}"];
    assert_eq!(ids(&folder, "text", &braces)[0], [3, 4, 3, 0]);
}

#[test]
fn a_prompt_is_fed_and_takes_no_loss() {
    let (folder, prompt) = (plain(), "streams.labels.prompt='<|startoftranscript|> <|{language}|> say:'");
    let both =
        |inputs, settings: &[&str]| [inputs, "labels"].map(|name| spelt(&folder, name, settings).remove(1));
    let alone = [TOKENS, prompt, "streams.labels.suffix=['<|endoftext|>']", "batch.layout=padded"];
    assert_eq!(both("input_ids", &alone), ["startoftranscript de say: b b endoftext", "_ _ _ b b endoftext"]);
    let shifted = [&alone[..], &["streams.labels.inputs=decoder_input_ids"]].concat();
    assert_eq!(both("decoder_input_ids", &shifted), ["startoftranscript de say: b b", "_ _ b b endoftext"]);
    let batch = batches(&folder, &alone).unwrap().remove(0);
    let gaps =
        ["input_ids", "labels"].map(|name| batch.stream(name).unwrap().class_ids().unwrap()[5].cast_signed());
    assert_eq!(gaps, [0, -100]);

    assert_eq!(
        both("decoder_input_ids", &[WHISPER, "streams.labels.prompt='say: {text}'"]),
        [
            "startofprev say: b b startoftranscript de transcribe notimestamps b b",
            "_ _ _ _ de transcribe notimestamps b b endoftext"
        ]
    );
}

#[test]
fn a_placeholder_follows_the_length_of_the_audio_and_the_plan_knows_it() {
    let folder = plain();
    let with = |more: &[&'static str]| [&PLACEHOLDER[..], more].concat();
    assert_eq!(spelt(&folder, "input_ids", &PLACEHOLDER)[0], "say: audio audio audio c a");
    assert_eq!(spelt(&folder, "labels", &PLACEHOLDER)[0], "_ _ _ _ _ a");
    assert_eq!(keys(&folder, &with(&["streams.labels.min_length=7", "streams.labels.max_length=9"])), ["b"]);
    assert_eq!(
        keys(&folder, &with(&["streams.labels.max_length=11", "streams.audio.augment.speed=[0.9]"])).len(),
        2
    );
    assert_eq!(keys(&folder, &with(&["streams.labels.max_length=11", "concatenate.seconds=9"])).len(), 3);

    let features = "streams.audio.features={preset='kaldi'}";
    let convolutions = "streams.labels.placeholder={token='<|audio|>',convolutions=[[3,2,1],[2,2,0]]}";
    let chunks = "streams.labels.placeholder={token='<|audio|>',frames=8,chunk=100,each=2}";
    type Count = fn(u32) -> u32;
    let cases: [(&[&str], Count); 5] = [
        (&[], |samples| samples.div_ceil(3200)),
        (&["concatenate.seconds=9"], |samples| samples.div_ceil(3200)),
        (&["windows.seconds=5"], |samples| samples.div_ceil(3200)),
        (&[features, convolutions], |frames| ((frames - 1) / 2 + 1 - 2) / 2 + 1),
        (&[features, chunks], |frames| 2 * (frames / 100 * 13 + (frames % 100).div_ceil(8))),
    ];
    for (settings, count) in cases {
        let varied = with(&["streams.audio.augment.speed=[0.9,1.0,1.1]", "order.sweeps=4", "strict=true"]);
        for batch in batches(&folder, &[&varied, settings].concat()).unwrap() {
            let [audio, inputs, labels] =
                ["audio", "input_ids", "labels"].map(|name| batch.stream(name).unwrap());
            assert_eq!(inputs.lengths(), labels.lengths());
            for (number, &len) in audio.lengths().iter().enumerate() {
                let found =
                    inputs.layout().cells(number).filter(|&cell| inputs.class_ids().unwrap()[cell] == 5);
                assert_eq!(found.count() as u32, count(len), "{settings:?}");
            }
        }
    }

    let counted =
        "streams.labels={tokenizer='words',states='words',template='<|audio|> {text}',count_total=true}";
    for more in ["strict=true", "concatenate.seconds=9"] {
        for batch in
            batches(&folder, &[counted, PLACEHOLDER[2], "streams.audio.augment.speed=[0.9]", more]).unwrap()
        {
            let labels = batch.stream("labels").unwrap();
            assert_eq!(
                batch.total_samples_of("labels"),
                Some(labels.lengths().iter().map(|&len| u64::from(len)).sum())
            );
        }
    }
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let folder = plain();
    folder.write("lines", "a a\nb b\nc c\n");
    let [_, prompt, placeholder] = PLACEHOLDER;
    for (settings, message) in [
        (&["streams.text.clean=['lowercase']"][..], "`lower`"),
        (&["streams.audio.clean=['lower']"], "`clean` does not apply to a field of audio"),
        (&["streams.audio.max_per_second=3"], "`max_per_second` does not apply to a field of audio"),
        (&["streams.text.min_per_second=nan"], "min_per_second ≤ max_per_second"),
        (&["streams.text.template='{text'"], "a { that is not closed"),
        (
            &["streams.text.template='{tsak}: {text}'"],
            "`tsak`; the fields are audio, text, language, speaker",
        ),
        (&["streams.text.template='{txt}'"], "`txt`; the fields are"),
        (&["streams.text.template='{audio} {text}'"], "{audio} holds no text"),
        (&["streams.text={template='{text}',field='speaker'}"], "has no {speaker}"),
        (&["streams.text.prompt=go"], "`prompt` needs a `tokenizer`"),
        (&[TOKENS, "streams.labels.prefix=['<|{lnag}|>']"], "`lnag`; the fields are"),
        (&[WHISPER, "streams.labels.template='{txet}'"], "`txet`; the fields are"),
        (&[WHISPER, "streams.labels.prompt='{topic}'"], "`topic`; the fields are"),
        (
            &[WHISPER, "corpora.x.format=folder", "corpora.x.path=.", "streams.text.template=x"],
            "told the language",
        ),
        (&[TOKENS, prompt, "streams.labels.count_total=true"], "which take no loss"),
        (&["streams.input_ids={tokenizer='bytes',field='text',prompt='a'}"], "call it `labels`"),
        (&[TOKENS, placeholder], "must stand once"),
        (&[TOKENS, prompt, placeholder, "streams.labels.placeholder.frames=2"], "exactly one of"),
        (
            &[TOKENS, prompt, "streams.labels.placeholder={token='say',ms=80}"],
            "none of the tokenizer's tokens",
        ),
        (&[TOKENS, prompt, "streams.labels.placeholder={token='say:',frames=0}"], "at least 1"),
        (&[TOKENS, prompt, placeholder, "streams.more.field=audio"], "placeholder.of must name"),
        (
            &[TOKENS, prompt, placeholder, "streams.text.aligned=false", "batch.crop=9"],
            "cannot follow a crop",
        ),
        (&["streams.text={format='text',path='lines',max_per_second=9}"], "`max_per_second` does not apply"),
        (
            &["streams.text={format='text',path='lines',tokenizer='bytes',prefix=['{a}']}"],
            "a field of a corpus",
        ),
        (&["corpora.x.streams.text={format='text',path='lines'}", "streams.text.template=a"], "`template`"),
        (&["streams.text.tokenizer=./exp/bpe"], "no such tokenizer"),
        (&["streams.text.tokenizer=exp/tokenizer.json"], "no such tokenizer"),
    ] {
        assert_says(refusal(&folder, settings), &[message]);
    }
}
