//! `select.where`.

use super::select::counts;
use super::shards::tar;
use super::*;

fn setting(expression: &str) -> String {
    format!("select.where='''{expression} '''")
}

/// The keys that an expression keeps, run together.
#[track_caller]
fn kept(folder: &Folder, expression: &str) -> String {
    match folder.builder(&["strict=true", &setting(expression)]).unwrap().open() {
        Ok(reader) => {
            reader.flat_map(|own| Vec::from_iter(own.unwrap().keys().map(|key| key.to_string()))).collect()
        }
        Err(error) => {
            assert_says(error, &["select.where leaves out all"]);
            String::new()
        }
    }
}

fn table() -> Folder {
    let folder = with_audio("table", "table.csv");
    let rows = "audio,text,language,snr,speaker,is ok,user\n\
                a.wav,Grüße,de,12,103,True,9007199254740993\n\
                b.wav,good day,en,10.5,007,false,9007199254740992\n\
                c.wav,,de,,anna,,1\n";
    folder.write("table.csv", rows);
    folder
}

#[test]
fn cells_and_members_compare_as_what_they_spell() {
    let lines = with_audio("nemo", "lines.json");
    lines.write(
        "lines.json",
        r#"{"audio_filepath": "a.wav", "duration": 1, "text": "Gr\u00fc\u00dfe", "lang": "de", "snr": 12, "speaker": 103, "is ok": true, "user": 9007199254740993}
           {"audio_filepath": "b.wav", "duration": 2.0, "text": "good day", "lang": "en", "snr": "10.5", "speaker": "007", "is ok": false, "user": 9007199254740992}
           {"audio_filepath": "c.wav", "duration": 3, "text": "", "lang": "de", "snr": NaN, "speaker": "anna", "user": 1}"#,
    );
    for folder in [table(), lines] {
        for (expression, expected) in [
            (r#"language == "de" && snr > 10.5"#, "a"),
            ("language != 'de' || snr >= 12.0", "ab"),
            ("snr == 12.0 || snr == 1.05e1", "ab"),
            ("snr > '9'", "ab"),
            ("snr < 100", "ab"),
            ("!(snr < 100)", "c"),
            ("snr != 12", "bc"),
            ("snr == null", "c"),
            ("snr != None && -snr / 2 + 1 < -4.5", "a"),
            ("snr % 2 == 0", "a"),
            ("snr < user", "ab"),
            ("speaker == 103 && speaker == '103'", "a"),
            ("speaker == 7 && speaker != '7'", "b"),
            ("speaker in ['anna', 200, 103, -1.5]", "ac"),
            ("!(speaker in [])", "abc"),
            ("user == 9007199254740993", "a"),
            ("user in [9007199254740994, 9007199254740992]", "b"),
            ("fields['is ok']", "a"),
            ("!fields['is ok']", "bc"),
            ("fields['is ok'] == False", "b"),
            ("text != ''", "ab"),
            ("size(text) == 5 && text.size() / duration > 4", "a"),
            ("text.contains('üß') || text.endsWith('day')", "ab"),
            ("key.startsWith('c') || language > 'df'", "bc"),
            ("duration > 1 && duration <= 2.0", "b"),
            ("language == 'fr'", ""),
        ] {
            assert_eq!(kept(&folder, expression), expected, "{expression}");
        }
    }
}

#[test]
fn a_value_that_cannot_be_compared_is_a_loss_unless_the_rest_decides() {
    let folder = table();
    assert_says(
        only_skip(&folder, &[&setting("speaker > 5")]),
        &["select.where", "`speaker`", "anna", "table.csv"],
    );
    assert_eq!(kept(&folder, "speaker > 5 && text != ''"), "ab");
    assert_says(refusal(&folder, &[&setting("language")]), &["expected true or false"]);

    folder.write("table.csv", "audio;text;snr\nlost.wav;x;1,5\na.wav;y;10,75\n");
    assert_eq!(kept(&folder, "duration > 0.5 && snr > 10.5"), "a");
}

#[test]
fn a_mistake_is_refused_with_its_cause() {
    let folder = table();
    let chain = |link: &str| format!("snr{} > 1", link.repeat(20_000));
    for (expression, cause) in [
        (
            "langauge == 'de'",
            "no utterance has the field `langauge`; the fields are key, duration, audio, text, language",
        ),
        ("language == de", "a text needs quotes"),
        ("language = 'de'", "write =="),
        ("snr > 1 and snr < 3", "write &&"),
        ("language == “de”", "straight quotes"),
        ("language == 'de", "unterminated string"),
        ("snr >", "at column"),
        ("", "at column"),
        ("1 < snr < 3", "a range is written"),
        ("snr + 1", "found a number, expected true or false"),
        ("duration == 'long'", "found a text, expected a number"),
        ("snr > null", "only with =="),
        ("'x' in text", "contains"),
        ("text.matches('x')", "`matches` is not supported"),
        ("size() > 1", "expected 1"),
        (&chain(" + 1"), "the number of operators"),
        (&chain(".x"), "the number of operators"),
        (&chain(" ? 1 : snr"), "not supported"),
        (&format!("snr{} > 1", " + 1".repeat(1900)), "nested"),
        (&format!("{}true{}", "(snr && ".repeat(900), ")".repeat(900)), "nested"),
        (&chain(&" ".repeat(60)), "the length of the expression"),
    ] {
        assert_says(refusal(&folder, &[&setting(expression)]), &["select.where", cause]);
    }
    let many: Vec<_> = (100..5000).map(|number| number.to_string()).collect();
    assert_eq!(kept(&folder, &format!("speaker in [{}]", many.join(", "))), "a");
    assert_eq!(kept(&folder, &format!("speaker == {}", many[..500].join(" || speaker == "))), "a");
}

#[test]
fn only_some_corpora_need_have_a_field_and_the_cache_follows_the_expression() {
    let folder = table();
    folder.write("other.csv", "id,audio,sentence\nd,a.wav,hi\n");
    let with = |condition: &str| {
        let other = "corpora.y={format='table', path='other.csv', tags={language='de'}, streams.text.field='sentence'}";
        let settings = [other, "index_cache='index'", condition];
        (keys(&folder, &settings).concat(), counts(&folder, &settings))
    };
    assert_eq!(with(&setting("language == 'de'")), ("acd".into(), "1 by select.where".into()));
    assert_eq!(with(&setting("snr > 11")).0, "a");
    assert_eq!(with(&setting("snr > 11 || text == 'hi'")).0, "ad");
    assert_eq!(with("corpora.x.select.where=snr < 11"), ("bd".into(), "2 by corpora.x.select.where".into()));

    let evaluated = |on: &str| keys(&folder, &[&setting("snr > 11"), on]).concat();
    assert_eq!([evaluated("evaluate=true"), evaluated("evaluate='table.csv'")], ["a", "abc"]);
    assert_eq!(evaluated("evaluate.select.where=snr < 11"), "b");
}

#[test]
fn every_format_has_its_fields() {
    let kaldi = with_audio("kaldi-dir", ".");
    for (name, lines) in [
        ("wav.scp", "a a.wav\nb b.wav\nc c.wav\n"),
        ("text", "a x\nb y\nc z\n"),
        ("utt2spk", "a 1\nb 2\nc 2\n"),
        ("utt2snr", "a 5\nb 15\nc 25\n"),
        ("spk2gender", "1 m\n2 f\n"),
    ] {
        kaldi.write(name, lines);
    }
    assert_eq!(kept(&kaldi, "gender == 'f' && snr > 10 && speaker == 2 && duration < 2.5"), "b");

    let shard = with_audio("webdataset", "s.tar");
    let audio = ramp(1, 800);
    let members: [(_, &[u8]); 6] = [
        ("a.wav", &audio),
        ("a.json", br#"{"text": "x", "snr": 3}"#),
        ("a.cls", b"1\n"),
        ("b.wav", &audio),
        ("b.json", br#"{"text": "y", "snr": 30}"#),
        ("b.cls", b"1\n"),
    ];
    shard.write("s.tar", tar(&members));
    assert_eq!(kept(&shard, "label == 1 && snr > 10 && duration == 0.1"), "b");

    let lhotse = with_audio("lhotse", "cuts.jsonl");
    let cut = |(id, mos, snr)| {
        format!(
            r#"{{"id": "{id}", "duration": 1, "custom": {{"snr": {snr}}}, "supervisions": [{{"id": "s", "recording_id": "r", "start": 0, "duration": 1, "text": "x", "language": "de", "custom": {{"mos": {mos}}}}}], "recording": {{"id": "r", "sources": [{{"type": "file", "channels": [0], "source": "a.wav"}}], "sampling_rate": 8000, "duration": 1}}}}"#
        )
    };
    lhotse.write("cuts.jsonl", [("a", 2, 20), ("b", 4, 20), ("c", 4, 5)].map(cut).join("\n"));
    assert_eq!(kept(&lhotse, "language == 'de' && mos > 3 && snr > 10"), "b");

    let timed = with_audio("folder", ".");
    timed.write("all.stm", "a 1 ann 0 1 one\nb 1 bob 0 1 two\nc 1 ann 0 1 three\n");
    assert_eq!(
        keys(&timed, &["corpora.x.supervisions=all.stm", &setting("speaker == 'ann' && text != 'one'")]),
        ["c"]
    );
}

#[test]
fn a_transcript_that_only_the_condition_reads_is_watched_by_the_cache() {
    let folder = with_audio("folder", ".");
    folder.write(
        "train.toml",
        "order.shuffle = false\ncorpora.x = { format = 'folder', path = 'all' }\n[streams.audio]",
    );
    for (name, text) in [("a", "yes"), ("b", "no")] {
        folder.write(&format!("all/{name}.wav"), ramp(1, 800));
        folder.write(&format!("all/{name}.txt"), text);
    }
    let settings = ["index_cache='index'", &setting("text == 'yes'")];
    assert_eq!(keys(&folder, &settings), ["a"]);
    folder.write("all/b.txt", "yes");
    assert_eq!(keys(&folder, &settings), ["a", "b"]);
}

#[test]
fn windows_are_cut_from_the_rows_that_it_keeps() {
    let folder = with_audio("table", "table.csv");
    folder.write("table.csv", "audio,start,end,text,snr\nc.wav,0,1,x,20\nc.wav,1,1.5,y,20\nc.wav,2,3,z,5\n");
    let settings = ["windows.seconds=3", &setting("snr > 10 && duration > 0.75")];
    assert_eq!(strings(&folder, "text", &settings).concat(), "x");
    assert_eq!(counts(&folder, &settings), "2 by select.where");
}

#[test]
fn without_corpora_the_fields_are_the_streams_of_text() {
    let folder = with_audio("folder", ".");
    folder.write("utt2spk", "a 1\nb 2\nc 1\n");
    let streams = "streams.audio = { format = 'audio', path = '.' }\nstreams.speaker = { format = 'text', path = 'utt2spk' }";
    folder.write("train.toml", format!("order.shuffle = false\n{streams}"));
    assert_eq!(kept(&folder, "speaker == 1 && duration > 2"), "c");
    assert_says(refusal(&folder, &[&setting("snr > 1")]), &["the fields are key, duration, speaker"]);
}
