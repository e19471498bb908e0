//! What is made of supervisions: texts with a separator, speakers' activity, and Whisper's labels.

use serde_json::json;

use super::*;

/// A start, an end, a speaker and a text.
type Turn<'a> = (f64, f64, &'a str, &'a str);

const TALK: [Turn<'static>; 4] =
    [(1.5, 2.0, "ann", "c"), (0.2, 0.6, "bob", "a b"), (0.6, 1.0, "bob", "a b"), (1.8, 2.9, "cy", "b")];
const WORDS: &str = "<|endoftext|> a b c <|startoftranscript|> <|en|> <|de|> <|transcribe|> <|startofprev|> \
                     <|nospeech|> <|notimestamps|>";

/// One cut of three seconds, and a config with the stream `audio` and one more `stream`.
fn cut_with(turns: &[Turn<'_>], stream: &str) -> Folder {
    let folder = with_audio("lhotse", "cuts.jsonl");
    let supervision = |&(start, end, speaker, text): &Turn<'_>| {
        json!({"id": "s", "recording_id": "c", "start": start, "duration": end - start, "speaker": speaker,
               "text": text, "language": "German"})
    };
    let recording = json!({"id": "c", "sampling_rate": RATE, "num_samples": 3 * RATE, "duration": 3.0,
                           "sources": [{"type": "file", "channels": [0], "source": "c.wav"}]});
    let cut = json!({"id": "c", "type": "MonoCut", "start": 0, "duration": 3.0, "channel": 0, "recording": recording,
                     "supervisions": Vec::from_iter(turns.iter().map(supervision))});
    folder.write("cuts.jsonl", cut.to_string());
    folder.write("words", WORDS.replace(' ', "\n"));
    let corpus = "[corpora.x]\nformat = 'lhotse'\npath = 'cuts.jsonl'";
    folder.write("train.toml", format!("order.shuffle = false\n{corpus}\n[streams.audio]\n{stream}"));
    folder
}

#[test]
fn a_separator_stands_where_the_speaker_changes() {
    let folder = cut_with(&TALK, "[streams.text]\nseparator = ' <sc> '\n[streams.language]\nseparator = '+'");
    assert_eq!(strings(&folder, "text", &[]), ["a b a b <sc> c <sc> b"]);
    assert_eq!(strings(&folder, "language", &[]), ["German"]);

    // A neighbour that stands out of the cut adds no words.
    let turns =
        [(0.0, 3.0, "ann", "a"), (-1.0, 0.5, "bob", "b"), (1.0, 2.0, "cy", "c"), (2.5, 4.0, "bob", "b")];
    assert_eq!(strings(&cut_with(&turns, "[streams.text]\nseparator = '/'"), "text", &[]), ["a/c"]);
    assert_says(
        refusal(&folder, &["streams.audio.separator=x"]),
        &["`separator` does not apply to a field of audio"],
    );
}

#[test]
fn a_tokenizer_keeps_the_separator_whole_or_says_that_it_cannot() {
    let stream =
        "[streams.text]\nseparator = ' <sc> '\ntokenizer = 'chars'\nstates = ['|', 'a', 'b', 'c', '<sc>']";
    let folder = cut_with(&[TALK[0], TALK[3]], stream);
    assert_eq!(ids(&folder, "text", &[]), [[3, 0, 4, 0, 2]]);
    assert_eq!(
        ids(&folder, "text", &["streams.text.tokenizer=words", "streams.text.separator=<sc>"]),
        [[3, 4, 2]]
    );
    let unknown = ["streams.text.separator=<x>", "streams.text.unknown=a"];
    assert_says(refusal(&folder, &unknown), &["stream `text`", "cannot keep the separator \"<x>\""]);
    assert_says(refusal(&folder, &["streams.text.tokenizer=label"]), &["a label takes no `separator`"]);
}

const ACTIVITY: &str = "[streams.activity]\ntarget = 'activity'\nspeakers = 3";
const FEATURES: &str = "streams.audio.features={preset='kaldi'}";

/// Each column of the first sequence's activity, as a row of digits.
fn columns(batch: &Minibatch) -> Vec<String> {
    let stream = batch.stream("activity").unwrap();
    let matrix = stream.matrix::<f32>().unwrap();
    let column = |column| stream.layout().cells(0).map(|cell| matrix[[cell, column]].to_string()).collect();
    (0..matrix.ncols()).map(column).collect()
}

#[test]
fn a_frame_is_active_if_its_middle_lies_in_a_turn() {
    let folder = cut_with(&TALK, &format!("{ACTIVITY}\nframe_ms = 400"));
    let read = |settings: &[&str]| columns(&batches(&folder, settings).unwrap()[0]);
    assert_eq!(read(&[]), ["11000000", "00001000", "00001110"]);
    // The most talkative stay, in the order in which they appear.
    assert_eq!(read(&["streams.activity.speakers=2"]), ["11000000", "00001110"]);
    assert_eq!(read(&["streams.activity.speakers=4"])[3], "00000000");
    assert_eq!(batches(&folder, &[]).unwrap()[0].num_samples(), 3 * RATE as usize);
}

#[test]
fn activity_has_the_frames_of_the_features_after_any_speed_or_crop() {
    let folder = cut_with(&TALK, &format!("{ACTIVITY}\n[streams.turns]\ntarget = 'supervisions'"));
    let changes: [&[&str]; 5] = [
        &[],
        &["streams.audio.augment.speed=[0.9]"],
        &["batch.crop_seconds=1.3", "streams.audio.augment.speed=[1.1]"],
        &["batch.crop_seconds=7", "batch.repeat_short=true"],
        &["streams.audio.features={preset='whisper'}", "batch.layout=padded"],
    ];
    for change in changes {
        for batch in batches(&folder, &[&[FEATURES, "order.sweeps=3"], change].concat()).unwrap() {
            let [audio, activity] = ["audio", "activity"].map(|name| batch.stream(name).unwrap());
            assert_eq!(
                (activity.lengths(), activity.layout().shape()),
                (audio.lengths(), audio.layout().shape())
            );
            assert_eq!(activity.info().rate(), audio.info().rate());

            let turns = &batch.spans("turns").unwrap()[0];
            let mut speakers: Vec<_> = Vec::new();
            turns
                .iter()
                .for_each(|own| speakers.extend((!speakers.contains(&own.speaker())).then(|| own.speaker())));
            for (found, speaker) in columns(&batch).iter().zip(speakers) {
                let is_active = |at: f64| {
                    turns.iter().any(|own| own.speaker() == speaker && (own.start..own.end).contains(&at))
                };
                let digit =
                    |frame| if is_active((f64::from(frame) + 0.5) / 100.0 + 1e-9) { '1' } else { '0' };
                assert_eq!(*found, (0..audio.lengths()[0]).map(digit).collect::<String>(), "{change:?}");
            }
        }
    }
    let coarse =
        ["streams.audio.features={preset='whisper'}", "batch.layout=padded", "streams.activity.frame_ms=80"];
    let batch = batches(&folder, &coarse).unwrap().remove(0);
    let activity = batch.stream("activity").unwrap();
    assert_eq!((activity.lengths(), activity.dense::<f32>().unwrap().shape()), (&[38][..], &[1, 375, 3][..]));
}

#[test]
fn a_target_refuses_what_it_cannot_use() {
    let folder = cut_with(&TALK, ACTIVITY);
    for (settings, message) in [
        (&[][..], "needs `frame_ms`, since no stream has features"),
        (&["streams.activity={target='activity'}"], "needs `speakers`"),
        (&["streams.activity.frame_ms=0"], "frame_ms is 0"),
        (&["streams.activity.timestamps=1"], "`timestamps` does not apply to target = \"activity\""),
        (&["streams.audio.speakers=2"], "`speakers` needs target = \"activity\""),
        (&[FEATURES, "streams.activity.aligned=false"], "always keeps in step"),
        (&[FEATURES, "batch.mode=frames"], "`activity` is a stream of activity"),
        (&["streams.activity={target='whisper'}"], "needs `tokenizer`"),
        (&["streams.activity={target='whisper',aligned=false}"], "`aligned` does not apply"),
        (
            &["streams.activity={target='whisper'}", "streams.audio.target=supervisions"],
            "needs a stream of audio",
        ),
        (&["streams.activity={target='whisper',tokenizer='bytes'}"], "expected Whisper's tokenizer.json"),
        (&["streams.activity={target='whisper',tokenizer='bytes',timestamps=2}"], "a share from 0 to 1"),
    ] {
        assert_says(refusal(&folder, settings), &[message]);
    }
}

const WHISPER: &str = "[streams.labels]\ntarget = 'whisper'\ntokenizer = 'words'\nstates = 'words'";

/// Each sequence of a stream by the names of its tokens, less their brackets. `_` stands for -100.
pub(super) fn spelt(folder: &Folder, stream: &str, settings: &[&str]) -> Vec<String> {
    let corpus = folder.builder(settings).unwrap().open_corpus().unwrap();
    let names = corpus.streams().find(|own| own.name == stream).unwrap().class_names().unwrap();
    let name = |&id: &u32| match id.cast_signed() {
        -100 => "_".into(),
        _ => names.name(id).unwrap().replace(['<', '|', '>'], ""),
    };
    ids(folder, stream, settings).iter().map(|ids| Vec::from_iter(ids.iter().map(name)).join(" ")).collect()
}

#[test]
fn whispers_labels_have_each_text_between_its_times() {
    let folder = cut_with(&TALK[..2], WHISPER);
    let labels = |settings: &[&str]| spelt(&folder, "labels", settings).remove(0);
    assert_eq!(labels(&[]), "de transcribe 0.20 a b 0.60 1.50 c 2.00 endoftext");
    assert_eq!(labels(&["streams.labels.timestamps=0"]), "de transcribe notimestamps a b c endoftext");

    let prefix = "streams.labels.prefix=['<|startoftranscript|>', '<|en|>', '<|notimestamps|>']";
    assert_eq!(labels(&[prefix]), "startoftranscript en 0.20 a b 0.60 1.50 c 2.00 endoftext");
    assert_eq!(
        labels(&[prefix, "streams.labels.timestamps=0"]),
        "startoftranscript en notimestamps a b c endoftext"
    );

    let too_long = batches(&folder, &["streams.labels.max_length=5", "strict=true"]).unwrap_err();
    assert_says(too_long, &["stream `labels`", "the decoder has room for 5"]);

    let corpus = folder.builder(&[]).unwrap().open_corpus().unwrap();
    let info = corpus.streams().last().unwrap();
    assert_eq!((info.dim(), &*info.decode(&ids(&folder, "labels", &[])[0]).unwrap()), (11 + 1501, "a b c"));
}

#[test]
fn an_utterance_is_one_segment_to_its_true_end() {
    let folder = with_audio("table", "all.csv");
    folder.write("all.csv", "audio,sentence\na.wav,a b\nb.wav,\"\"\nc.wav,c\n");
    folder.write("words", WORDS.replace(' ', "\n"));
    folder
        .edit("train.toml", |own| String::from_utf8(own).unwrap().replace("[streams.text]", WHISPER).into());
    let settings = ["streams.labels.prefix=['<|en|>']", "batch.layout=padded"];
    let expected = ["en 0.00 a b 1.00 endoftext", "nospeech endoftext", "en 0.00 c 3.00 endoftext"];
    assert_eq!(spelt(&folder, "labels", &settings), expected);
    let batch = batches(&folder, &settings).unwrap().remove(0);
    assert_eq!(batch.stream("labels").unwrap().class_ids().unwrap()[8].cast_signed(), -100);
}

#[test]
fn labels_name_the_one_language_of_their_example() {
    let folder = with_audio("table", "all.csv");
    folder.write("all.csv", "audio,text,locale\na.wav,a,de-AT\nb.wav,b,German\nc.wav,c,en\n");
    folder.write("words", WORDS.replace(' ', "\n"));
    folder
        .edit("train.toml", |own| String::from_utf8(own).unwrap().replace("[streams.text]", WHISPER).into());
    let expected = ["de transcribe 0.00 a 1.00 1.10 b 3.10 endoftext", "en transcribe 0.00 c 3.00 endoftext"];
    assert_eq!(spelt(&folder, "labels", &["concatenate.seconds=4"]), expected);
    assert_eq!(spelt(&folder, "labels", &["concatenate.seconds=9"]), expected);
    let mixed = batches(&folder, &["overlap.talkers=3", "strict=true"]).unwrap_err();
    assert_says(mixed, &["the labels name one language", "\"en\"", "`prefix`"]);
}

#[test]
fn windows_and_rows_end_where_the_labels_have_no_more_room() {
    let folder = cut_with(&[], WHISPER);
    let rows = (0..6).map(|own| {
        format!(
            "c.wav,{},{},a b c,{}\n",
            f64::from(own) / 2.0,
            f64::from(own + 1) / 2.0,
            ["de", "en"][usize::from(own == 5)]
        )
    });
    folder.write("all.csv", format!("audio,start,end,text,language\n{}", String::from_iter(rows)));
    let table =
        ["corpora.x.format=table", "corpora.x.path=all.csv", "streams.labels.max_length=14", "strict=true"];
    let said = |own: &[&str]| {
        let all = spelt(&folder, "labels", &[&table[..], own].concat());
        Vec::from_iter(all.iter().map(|labels| labels.matches("a b c").count()))
    };
    assert_eq!(said(&["windows.seconds=3", "streams.labels.prefix=['<|de|>', '<|transcribe|>']"]), [2, 2, 2]);
    // The last is in another language.
    let mut rows = said(&["concatenate.seconds=30"]);
    rows.sort_unstable();
    assert_eq!(rows, [1, 1, 2, 2]);
    assert_says(refusal(&folder, &[]), &["Whisper must be told the language", "tags", "prefix"]);
    assert_says(
        refusal(&folder, &[table[0], table[1], "concatenate.seconds=40"]),
        &["the times of `labels` end at 30 s"],
    );
}

#[test]
fn activity_of_a_folder_without_turns_is_refused() {
    let settings = [FEATURES, "corpora.x.format=folder", "corpora.x.path=."];
    assert_says(refusal(&cut_with(&TALK, ACTIVITY), &settings), &["needs turns"]);
}
