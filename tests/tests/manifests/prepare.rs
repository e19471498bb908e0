//! `prepare`, the function that rewrites an utterance's fields.

use std::sync::{Arc, Mutex};

use framefeed::{Builder, Fields, Reader};
use serde_json::{Value, json};

use super::shards::tar;
use super::*;

/// The function is given the fields as one object, and gives those that are to change, or null.
fn prepared(
    folder: &Folder,
    settings: &[&str],
    change: impl Fn(Value) -> Value + Send + Sync + 'static,
) -> Builder {
    folder.builder(settings).unwrap().prepare(move |fields| Ok(change(fields.into()).as_object().cloned()))
}

#[track_caller]
fn read_with(folder: &Folder, settings: &[&str], change: fn(Value) -> Value) -> Vec<String> {
    let reader = prepared(folder, settings, change).strict(true).open().unwrap();
    described(reader.collect::<Result<_>>().unwrap()).unwrap()
}

/// What the function is shown, and the reader for which it changes nothing.
fn shown(folder: &Folder, settings: &[&str]) -> (Vec<Value>, Reader) {
    let all = Arc::new(Mutex::new(Vec::new()));
    let (seen, caller) = (all.clone(), std::thread::current().id());
    let note = move |fields: Value| {
        assert_eq!(std::thread::current().id(), caller);
        seen.lock().unwrap().push(fields.clone());
        fields
    };
    let reader = prepared(folder, settings, note).open().unwrap();
    (all.lock().unwrap().clone(), reader)
}

fn table(rows: &str) -> Folder {
    let folder = with_audio("table", "table.csv");
    folder.write("table.csv", rows);
    folder
}

const THREE: &str = "audio,text,snr\na.wav,One,5\nb.wav,Two,15\nc.wav,Three,25\n";

fn lower(fields: Value) -> Value {
    json!({"text": fields["text"].as_str().unwrap().to_lowercase()})
}

fn kaldi() -> Folder {
    let folder = with_audio("kaldi-dir", ".");
    folder.write("wav.scp", "r c.wav\n");
    folder.write("segments", "u r 0.5 1.5\nv r 2 3\n");
    folder.write("text", "u One\nv Two\n");
    folder.write("utt2spk", "u 1\nv 2\n");
    folder
}

#[test]
fn fields_come_with_their_natural_types() {
    let folder = table(
        "audio,text,speaker,votes,snr,room,ok\na.wav,42,103,3,10,007,True\nb.wav,,104,,10.5,12,false\nlost.wav,x,1,1,n/a,1,\n",
    );
    let (all, reader) = shown(&folder, &["corpora.x.tags={task='asr', room='hall'}"]);
    assert_eq!(
        all[0],
        json!({"key": "a", "audio": "a.wav", "text": "42", "speaker": "103", "votes": 3, "snr": 10.0, "room": "hall", "ok": true, "task": "asr", "duration": 1.0})
    );
    assert_eq!(
        json!([all[1]["text"], all[1]["votes"], all[2]["snr"], all[2]["duration"]]),
        json!(["", null, null, null])
    );
    assert_eq!(
        reader.corpus().fingerprint(),
        folder.builder(&[]).unwrap().open_corpus().unwrap().fingerprint()
    );
    assert_eq!(shown(&folder, &[]).0[1]["room"], "12");

    let folder = with_audio("nemo", "lines.json");
    let line = json!({"audio_filepath": "b.wav", "duration": 2.0, "text": "7", "speaker": 103, "words": [{"at": 1}], "snr": null});
    folder.write("lines.json", format!("{line}\n{{broken\n"));
    let [own] = shown(&folder, &[]).0.try_into().unwrap();
    line.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(own.get(name), Some(value)));

    let folder = kaldi();
    let audio = folder.path("c.wav");
    assert_eq!(
        shown(&folder, &[]).0[0],
        json!({"key": "u", "audio": audio, "text": "One", "speaker": "1", "offset": 0.5, "duration": 1.0})
    );
}

#[test]
fn it_runs_after_tags_and_before_select() {
    let folder = table(THREE);
    let settings = [
        "corpora.x.tags.task='asr'",
        "streams.task.template='{task} {text}'",
        "streams.half={}",
        "select.where=half < 10",
    ];
    let builder = prepared(&folder, &settings, |own| match own["key"].as_str() {
        Some("a") => Value::Null,
        _ => {
            json!({"task": format!("{}!", own["task"].as_str().unwrap()), "half": own["snr"].as_f64().unwrap() / 2.0})
        }
    });
    let mut reader = builder.open().unwrap();
    assert_eq!(reader.report().filtered_by.to_string(), "1 by prepare, 1 by select.where");
    let batch = reader.next().unwrap().unwrap();
    assert_eq!(batch.strings("task").unwrap(), ["asr! Two"]);
    assert_eq!(batch.stream("half").unwrap().matrix::<f32>().unwrap()[[0, 0]], 7.5);
}

#[test]
fn what_it_leaves_out_has_no_say_in_the_rate() {
    let folder = table("audio,text\nfast.wav,x\na.wav,y\n");
    folder.write("fast.wav", float_wav_bytes(&[0.0; 100], 16000, 1).unwrap());
    let slow = |own: Value| if own["key"] == "fast" { Value::Null } else { own };
    assert_eq!(read_with(&folder, &[], slow), ["a 1:0..8000 y"]);

    folder.write("other.csv", "audio,text\nfast.wav,x\n");
    let other = ["corpora.y={format='table', path='other.csv'}", "streams.text.field=new"];
    let added = |own: Value| if own["key"] == "fast" { Value::Null } else { json!({"new": "z"}) };
    assert_eq!(read_with(&folder, &other, added), ["a 1:0..8000 z"]);
}

#[test]
fn the_audio_can_be_moved_and_cut_and_the_key_stays() {
    let folder = table("audio,text\nold/a.wav,x\n");
    assert_eq!(read_with(&folder, &[], |_| json!({"audio": "b.wav"})), ["old/a 2:0..16000 x"]);
    let folder = table("audio,text\na.wav,x\n");
    assert_eq!(
        read_with(&folder, &["verify='open'"], |_| json!({"audio": "c.wav", "key": "k"})),
        ["k 3:0..24000 x"]
    );
    assert_eq!(read_with(&folder, &[], |_| json!({"duration": 0.5})), ["a 1:0..4000 x"]);
    assert_eq!(read_with(&folder, &[], |_| json!({"offset": 0.25, "duration": null})), ["a 1:2000..8000 x"]);
    let folder = table("audio,start_ms,end_ms,text\nc.wav,1000,2000,x\n");
    assert_eq!(read_with(&folder, &[], |_| json!({"start_ms": 500})), ["c@1000 3:4000..16000 x"]);
    assert_eq!(read_with(&folder, &[], |_| json!({"duration": 0.5})), ["c@1000 3:8000..12000 x"]);

    let folder = with_audio("nemo", "lines.json");
    folder.write(
        "lines.json",
        r#"{"audio_filepath": "b.wav", "offset": 1, "duration": 1, "text": "x", "lang": "de"}"#,
    );
    assert_eq!(read_with(&folder, &[], |_| json!({"audio": "c.wav", "offset": 2})), ["b@1 3:16000..24000 x"]);
    assert_eq!(
        read_with(&folder, &[], |_| json!({"audio_filepath": "c.wav", "duration": 2})),
        ["b@1 3:8000..24000 x"]
    );
    assert_eq!(
        read_with(&folder, &["streams.text.field=language"], |_| json!({"lang": "en"})),
        ["b@1 2:8000..16000 en"]
    );

    let earlier = |own: Value| json!({"audio": "b.wav", "offset": own["offset"].as_f64().unwrap() / 2.0});
    assert_eq!(read_with(&kaldi(), &[], earlier), ["u 2:2000..10000 One", "v 2:8000..16000 Two"]);

    let folder = with_audio("webdataset", "s.tar");
    folder.write("s.tar", tar(&[("a.wav", &ramp(1, 800)), ("a.txt", b"One")]));
    assert_eq!(read_with(&folder, &[], |_| json!({"txt": "new", "duration": 0.05})), ["a 1:0..400 new"]);
}

#[test]
fn supervisions_and_windows_have_the_new_text() {
    let windows = ["windows.seconds=3"];
    let texts = |builder: Builder| {
        let batches = builder.open().unwrap().map(Result::unwrap);
        batches.flat_map(|batch| batch.strings("text").unwrap().to_vec()).collect::<String>()
    };
    assert_eq!(texts(prepared(&kaldi(), &windows, lower)), "one two");
    let second = |own: Value| if own["key"] == "u" { Value::Null } else { own };
    assert_eq!(texts(prepared(&kaldi(), &windows, second)), "Two");

    let folder = with_audio("lhotse", "cuts.jsonl");
    let write = |turns: &[(f64, &str)]| {
        let turn = |&(start, text)| json!({"id": text, "recording_id": "c", "start": start, "duration": 1, "text": text});
        let recording = json!({"id": "c", "sources": [{"type": "file", "channels": [0], "source": "c.wav"}], "sampling_rate": 8000, "duration": 3});
        let turns = Vec::from_iter(turns.iter().map(turn));
        let cut =
            json!({"id": "cut", "start": 0, "duration": 3, "supervisions": turns, "recording": recording});
        folder.write("cuts.jsonl", cut.to_string());
    };
    write(&[(1.0, "One")]);
    let later = |_| json!({"text": "one", "offset": 0.75, "duration": 2});
    let batch = prepared(&folder, &["streams.turns.target=supervisions"], later)
        .open()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let turn = &batch.spans("turns").unwrap()[0][0];
    assert_eq!((turn.start, turn.text()), (0.25, Some("one")));

    write(&[(0.0, "One"), (1.5, "Two")]);
    assert_eq!(read_with(&folder, &[], lower), ["cut 3:0..24000 one two"]);
    assert_says(
        prepared(&folder, &windows, lower).open().map(drop).unwrap_err(),
        &["several supervisions", "clean"],
    );
}

#[test]
fn the_cache_serves_only_what_this_function_makes() {
    let (folder, cached) = (table(THREE), ["index_cache='index'", "select.where=text != 'two'"]);
    let entries = || std::fs::read_dir(folder.path("index")).unwrap().count();
    let lowered = ["a 1:0..8000 one", "c 3:0..24000 three"];
    assert_eq!(read_with(&folder, &cached, lower), lowered);
    let before = entries();
    assert_eq!(read_with(&folder, &cached, lower), lowered);
    assert_eq!(entries(), before);

    // Only the scan and the join are made anew. The headers are kept apart from them.
    assert_eq!(read_with(&folder, &cached, |_| json!({"text": "x"})).len(), 3);
    assert_eq!(entries(), before + 2);
    assert_eq!(read(&folder, &cached)[1], "b 2:0..16000 Two");

    folder.write("a.wav", ramp(1, 4000));
    assert_eq!(shown(&folder, &cached).0[0]["duration"], 0.5);
    assert_eq!(read_with(&folder, &cached, lower)[0], "a 1:0..4000 one");
}

#[test]
fn an_evaluation_gets_the_same_rewriting_once() {
    let folder = table(THREE);
    folder.write("dev.csv", "audio,text\nb.wav,Dev\n");
    let settings = ["evaluate='dev.csv'", "streams.audio.audio.rate=8000", "streams.text.field=new"];
    assert_eq!(read_with(&folder, &settings, |own| json!({"new": lower(own)["text"]})), ["b 2:0..16000 dev"]);
    assert_eq!(shown(&folder, &settings[..2]).0.len(), 1);
    // The training set is opened too, for its rate.
    assert_eq!(shown(&folder, &settings[..1]).0.len(), 4);
}

#[test]
fn a_mistake_names_its_utterance() {
    let folder = table(THREE);
    let fails = |fields: Fields| match fields["key"] == "b" {
        true => Err(Error::external(std::fmt::Error)),
        false => Ok(Some(fields)),
    };
    let error = folder.builder(&[]).unwrap().prepare(fails).open().map(drop).unwrap_err();
    assert!(std::error::Error::source(&error).unwrap().is::<std::fmt::Error>());
    assert_says(error, &["prepare", "\"b\"", "table.csv, line 3"]);

    let refusal = |settings, change: fn(Value) -> Value| {
        prepared(&folder, settings, change).open().map(drop).unwrap_err()
    };
    assert_says(refusal(&[], |_| Value::Null), &["prepare leaves out all 3", "must return"]);
    assert_says(refusal(&[], |_| json!({"duration": "long"})), &["`duration`", "expected seconds", "\"a\""]);
    assert_says(refusal(&[], |_| json!({"key": 3})), &["`key`"]);
    folder.write("train.toml", "streams.audio = { format = 'audio', path = '.' }");
    assert_says(refusal(&[], |own| own), &["`prepare` needs corpora"]);
}
