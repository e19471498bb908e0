use framefeed::Storage;
use proptest::prelude::*;

use super::*;

fn table(text: impl AsRef<[u8]>) -> Folder {
    let folder = with_audio("table", "table.csv");
    folder.write("table.csv", text);
    folder
}

const WHOLE: [&str; 3] = ["a 1:0..8000 007", "b 2:0..16000 say \"no\", é", "c 3:0..24000 NULL"];

#[test]
fn every_way_to_save_a_table_reads_like_the_clean_one() {
    let spellings = [
        "audio,text\na.wav,007\nb.wav,\"say \"\"no\"\", é\"\nc.wav,NULL\n",
        "audio;text\na.wav;007\nb.wav;\"say \"\"no\"\", é\"\nc.wav;NULL",
        "audio\ttext\na.wav\t007\nb.wav\tsay \"no\", é\nc.wav\tNULL\n",
        "audio\ttext\na.wav\t007\nb.wav\t\"say \"\"no\"\", é\"\nc.wav\tNULL\n",
        "\"audio\"\t\"text\"\n\"a.wav\"\t\"007\"\n\"b.wav\"\t\"say \"\"no\"\", é\"\n\"c.wav\"\t\"NULL\"\n",
        "audio|text\na.wav|007\nb.wav|say \"no\", é\nc.wav|NULL\n",
        "a.wav|007\nb.wav|say \"no\", é\nc.wav|NULL\n",
        "Calls, as of May;;\n;;\n AUDIO ;Text;\n.\\a.wav ; 007;\n;;\nb.wav; \"say \"\"no\"\", é\" ;\nc.wav;NULL\u{A0};\n",
        "Calls of May, 2026\n,Text,Audio\n0,007,a.wav\n1,\"say \"\"no\"\", é\",b.wav\n,Text,Audio\n2,NULL,c.wav\n",
        "{\"audio\": \"a.wav\", \"text\": \"007\"}\n{\"audio\": {\"path\": \"b.wav\"}, \"text\": \"say \\\"no\\\", \\u00e9\"}\n{\"Text\": \" NULL\", \"audio\": \"c.wav\"}\n",
        "[\n{\"audio\": \"a.wav\",\n \"text\": \"007\"},\n{\"audio\": \"b.wav\", \"text\": \"say \\\"no\\\", é\"},\n{\"audio\": \"c.wav\", \"text\": \"NULL\"}\n]",
        "{\"data\": [{\"audio\": \"a.wav\", \"text\": \"007\"}, {\"audio\": \"b.wav\", \"text\": \"say \\\"no\\\", é\"}, {\"audio\": \"c.wav\", \"text\": \"NULL\"}]}",
    ];
    let folder = table("");
    for spelling in spellings {
        for saved in as_saved(spelling) {
            folder.write("table.csv", saved);
            assert_eq!(
                try_read(&folder, &["strict=true"]).map_err(|error| error.to_string()),
                Ok(WHOLE.map(String::from).into()),
                "{spelling}"
            );
        }
    }
    folder.write("table.csv", "sep=:\naudio:text\na.wav:x,y\n");
    assert_eq!(read(&folder, &[]), ["a 1:0..8000 x,y"]);
}

#[test]
fn quotes_in_common_voice_are_ordinary_characters() {
    let folder = with_audio("table", "cv/train.tsv");
    (1..=3).for_each(|number| folder.write(&format!("cv/clips/{number}.wav"), ramp(number, 800)));
    let fields = ["streams.audio.field=path", "streams.text.field=sentence"];
    for sentences in
        [["\"Yes", "go", "more\""], ["\"Whole.\"", "go", "so"], ["\"Yes, sir.\"", "No, sir.", "so"]]
    {
        let rows: String =
            sentences.iter().zip(1..).map(|(text, number)| format!("id\t{number}.wav\t{text}\t\n")).collect();
        folder.write("cv/train.tsv", format!("client_id\tpath\tsentence\tage\n{rows}"));
        assert_eq!(strings(&folder, "text", &fields), sentences);
    }

    folder.write("cv/clip_durations.tsv", "clip\tduration[ms]\n3.wav\t125\n1.wav\t100\n");
    let corpus = folder.builder(&fields).unwrap().open_corpus().unwrap();
    assert_eq!(corpus.lengths().unwrap().all(), [800, 800, 1000]);
}

#[test]
fn a_stray_quote_costs_one_row_and_a_cell_may_have_lines() {
    let folder = table("audio,text\na.wav,\"Yes\nb.wav,go\nc.wav,more\"\n");
    assert_says(only_skip(&folder, &[]), &["table.csv", "line 2", "never closed", "quotes = false"]);
    assert_eq!(strings(&folder, "text", &[]), ["go", "more\""]);
    assert_eq!(strings(&folder, "text", &["corpora.x.quotes=false"]), ["\"Yes", "go", "more\""]);

    folder.write("table.csv", "audio,text\r\na.wav,\"one\r\n\r\ntwo\"\r\nb.wav,yes, sir\r\n");
    assert_eq!(strings(&folder, "text", &[]), ["one\n\ntwo"]);
    assert_says(only_skip(&folder, &[]), &["line 5", "3 cells", "needs quotes"]);
}

#[test]
fn rows_are_not_taken_for_a_header_or_a_cell_when_paths_lack_extensions() {
    let folder = table("name,satz\na,one\nb,two\nc.wav,three\n");
    let fields = ["streams.audio={field='name',audio.rate=8000}", "streams.text.field=satz"];
    assert_eq!(strings(&folder, "text", &fields), ["one", "two", "three"]);
    folder.write("table.csv", "audio,text\na,\"one\nb,two\nc,three\"\n");
    assert_says(only_skip(&folder, &[]), &["line 2", "never closed"]);
    folder.write("table.csv", "audio\ttext\na\t\"\nb\ttwo\nc\t\"\n");
    assert_eq!(strings(&folder, "text", &[]), ["\"", "two", "\""]);
    folder.write("table.csv", "a|one|one\nb|x|x\nc|see file.wav|see\n");
    assert_eq!(strings(&folder, "text", &[]), ["one", "x", "see file.wav"]);
    folder.write("table.csv", "a|alice|one\n");
    assert_says(refusal(&folder, &[]), &["`columns`"]);
}

#[test]
fn a_tsv_is_quoted_if_its_cells_show_it() {
    for (text, expected) in [
        (
            "audio\ttext\na.wav\t\"say \"\"hi\"\"\"\nb.wav\t\"two\n\"\nc.wav\t\"so\"\n",
            &["say \"hi\"", "two", "so"][..],
        ),
        ("audio\ttext\n\"a.wav\"\t\"x\"\n", &["x"]),
        ("audio\ttext\na.wav\t\"x, y\"\nb.wav\t\"\"\n", &["x, y", ""]),
        ("client_id\taudio\ttext\nc\ta.wav\t\"x, y\"\n", &["\"x, y\""]),
    ] {
        assert_eq!(strings(&table(text), "text", &["strict=true"]), expected);
    }
}

#[test]
fn a_time_that_is_in_doubt_is_told() {
    let unused = table("audio,speech_start,text\nc.wav,1,x\n");
    assert_says(&report(&unused, &[]).1[0], &["`speech_start` is not used", "start = \"speech_start\""]);
    assert!(report(&unused, &["corpora.x.start=''"]).1.is_empty());
    assert_says(refusal(&table("audio,start,stop,duration,text\nc.wav,1,3,2,x\n"), &[]), &["are seconds"]);
}

#[test]
fn a_file_is_found_however_its_accents_are_spelt() {
    let folder = table("audio,text\n\u{E9}t\u{E9}/caf\u{E9}.wav,x\nu\u{308}.wav,y\n");
    folder.write("\u{E9}t\u{E9}/cafe\u{301}.wav", ramp(1, 8));
    folder.write("\u{FC}.wav", ramp(2, 8));
    assert_eq!(read(&folder, &[]), ["\u{E9}t\u{E9}/caf\u{E9} 1:0..8 x", "u\u{308} 2:0..8 y"]);
}

#[test]
fn text_that_is_not_utf8_is_named() {
    let folder = table(b"audio,text\na.wav,caf\xE9\nb.wav,tea\n");
    assert_says(only_skip(&folder, &[]), &["line 2", "save the file as UTF-8"]);
    folder.write("table.csv", b"PK\x03\x04\0\0");
    assert_says(refusal(&folder, &[]), &["table.csv", "expected text", "zip"]);
}

#[test]
fn columns_cut_the_audio_in_their_units() {
    let expected = ["u 3:4000..10000 x", "v 3:12000..24000 y"];
    for (text, settings) in [
        ("id,audio,start,end,text\nu,c.wav,0.5,1.25,x\nv,c.wav,1.5,-1,y\n", &[][..]),
        ("ID;Audio;Start Time;Duration;Text\nu;c.wav;0,5;0,75;x\nv;c.wav;1,500;;y\n", &[]),
        ("id,audio,Start Time (s),end_sec,text\nu,c.wav,0.5,1.25,x\nv,c.wav,1.5,3,y\n", &[]),
        ("id,audio,onset,offset,text\nu,c.wav,0:00:00.5,00:00:01.25,x\nv,c.wav,1.5,3,y\n", &[]),
        ("id,audio,startTime,length,text\nu,c.wav,0.5,0.75,x\nv,c.wav,1.5,1.5,y\n", &[]),
        ("ID,duration,audio,start,stop,text\nu,3,c.wav,4000,10000,x\nv,3,c.wav,12000,24000,y\n", &[]),
        (
            r#"{"version": 1, "data": [{"id": "u", "audio": {"path": "c.wav", "offset": 0.5, "duration": 0.75}, "text": "x"},
                {"id": "v", "audio": "c.wav", "start_time": 1.5, "wer": NaN, "snr": -Infinity, "text": "y"}]}"#,
            &[],
        ),
        ("id,audio,segment_start,segment_end,text\nu,c.wav,0.5,1.25,x\nv,c.wav,1.5,3,y\n", &[]),
        ("id,audio,start_ms,end_ms,text\nu,c.wav,500,1250,x\nv,c.wav,1500,3000,y\n", &[]),
        (
            "ID,duration,audio,start,stop,text\nu,0.75,$data_root/c.wav,4000,10000,x\nv,1.5,$data_root/c.wav,12000,12000,y\n",
            &[],
        ),
        (
            "name,audio,von,bis,text\nu,c.wav,4000.0,10000.0,x\nv,c.wav,12000,,y\n",
            &["corpora.x.id=name", "corpora.x.start=von", "corpora.x.end=bis", "corpora.x.time_unit=samples"],
        ),
        ("u,c.wav,0.5,1.25,x\nv,c.wav,1.5,3,y\n", &["corpora.x.columns=['id','audio','start','end','text']"]),
        (
            r#"{"u": {"audio": {"file": "{data_root}/c.wav", "start": 4000, "stop": 10000}, "text": "x"},
                "v": {"audio": {"file": "{data_root}/c.wav", "start": 12000}, "text": "y"}}"#,
            &[],
        ),
    ] {
        assert_eq!(read(&table(text), settings), expected, "{text}");
    }

    let folder = table("audio,start,end,text\nc.wav,0,0.5,x\nc.wav,1.5,2,y\n");
    assert_eq!(read(&folder, &[]), ["c 3:0..4000 x", "c@1.5 3:12000..16000 y"]);
    assert_eq!(
        try_read(&folder, &["corpora.x.start=''", "corpora.x.end=''"]).unwrap()[1],
        "c#2 3:0..24000 y"
    );
    assert_says(refusal(&folder, &["corpora.x.end=stop"]), &["end = \"stop\"", "audio, start, end, text"]);
}

#[test]
fn a_column_chooses_the_channel() {
    let call = |sides: [&str; 2]| {
        let folder =
            table(format!("id,audio,Channel,text\nu,two.wav,{},x\nv,two.wav,{},y\n", sides[0], sides[1]));
        let frames: Vec<_> = (0..80).flat_map(|n| [sample(2, n), sample(4, n)]).collect();
        folder.write("two.wav", float_wav_bytes(&frames, RATE, 2).unwrap());
        folder
    };
    for sides in [["B", "a"], ["1", "0"], ["1.0", "0.0"], ["right", "L"]] {
        assert_eq!(read(&call(sides), &[]), ["u 4:0..80 x", "v 2:0..80 y"]);
    }
    let mixed = ["u 3:0..80 x", "v 3:0..80 y"];
    assert_eq!(read(&call(["news", "sport"]), &[]), mixed);
    assert_eq!(read(&call(["", "B"]), &[]), [mixed[0], "v 4:0..80 y"]);
    assert_says(refusal(&call(["1", "2"]), &[]), &["table.csv", "`channel`", "count from 1"]);
    assert_eq!(read(&call(["1", "2"]), &["corpora.x.channel=''"]), mixed);
    assert_says(only_skip(&call(["A", "C"]), &["corpora.x.channel=channel"]), &["line 3", "expected A, B"]);
}

#[test]
fn times_in_another_unit_are_an_error_that_names_the_key() {
    assert_says(refusal(&table("audio,start,end,text\nc.wav,500,1250,x\n"), &[]), &["line 2", "time_unit"]);
    let folder = table("audio\tstart\ttext\nc.wav\t1,500\tx\na.wav\t0\ty\n");
    assert_says(only_skip(&folder, &[]), &["decimals or thousands"]);
    assert_says(only_skip(&table("audio,start,end,text\nc.wav,,2,x\na.wav,0,1,y\n"), &[]), &["no `start`"]);
}

#[test]
fn ljspeech_and_fairseq_have_their_own_layouts() {
    let folder = with_audio("table", "lj/metadata.csv");
    folder.write("lj/wavs/LJ1.5.wav", ramp(4, 100));
    folder.write("lj/metadata.csv", "LJ1.5|\"stop\" at 5|\"stop\" at five\n");
    assert_eq!(read(&folder, &[]), ["LJ1.5 4:0..100 \"stop\" at 5"]);
    assert_eq!(strings(&folder, "text", &["streams.text.field=normalized_text"]), ["\"stop\" at five"]);

    let wav2vec = ["corpora.x.path=lj/train.tsv", "streams.text.field=wrd"];
    folder.write("lj/train.tsv", format!("{}\nb.wav\t16000\na.wav\t8000\n", folder.path("").display()));
    folder.write("lj/train.wrd", "\nyes\n");
    assert_eq!(read(&folder, &wav2vec), ["b 2:0..16000 ", "a 1:0..8000 yes"]);
    folder.write("lj/train.wrd", "yes\n");
    assert_says(refusal(&folder, &wav2vec), &["train.wrd", "1 lines", "2 rows"]);

    let inner = ramp(5, 300);
    folder.write("lj/all.zip", [&b"header"[..], &inner, b"more"].concat());
    let row = format!("u\tall.zip:6:{}\t2\ta\\\\b \\\"c\\\"\\\td\n", inner.len());
    folder.write("lj/train.tsv", format!("id\taudio\tn_frames\ttgt_text\n{row}"));
    assert_eq!(read(&folder, &[wav2vec[0], "streams.text.field=tgt_text"]), ["u 5:0..300 a\\b \"c\"\td"]);
}

#[test]
fn the_reader_names_the_keys_that_find_the_audio_and_init_writes_them() {
    let folder = with_audio("table", "lists/t.csv");
    folder.write("lists/wavs/x.flac", ramp(4, 100));
    folder.write("lists/t.csv", "audio,text\nx,one\n");
    assert_says(refusal(&folder, &[]), &["x.wav", r#"root = "lists/wavs" and extension = "flac""#]);
    assert_eq!(read(&folder, &["corpora.x.root='.../wavs'", "corpora.x.extension=flac"]), ["x 4:0..100 one"]);
    assert_says(init(&folder, "lists/t.csv").unwrap(), &[r#"root = "lists/wavs""#, r#"extension = "flac""#]);
    assert_eq!(read(&folder, &[]), ["x 4:0..100 one"]);

    folder.write("lists/dev.csv", "audio,text\nb.wav,two\n");
    assert_eq!(read(&folder, &["evaluate=lists/dev.csv"]), ["b 2:0..16000 two"]);
    assert_says(init(&folder, "lists/dev.csv").unwrap(), &[r#"root = ".""#]);

    let sets = tempfile::tempdir().unwrap();
    for (number, part) in ["one", "two"].into_iter().enumerate() {
        let own = sets.path().join(part);
        std::fs::create_dir_all(own.join("clips")).unwrap();
        std::fs::write(own.join("clips/x.wav"), ramp(number + 1, 100)).unwrap();
        std::fs::write(own.join("all.csv"), format!("id,audio,text\n{part},x.wav,so\n")).unwrap();
    }
    let config = init(&folder, sets.path().join("*/all.csv").to_str().unwrap()).unwrap();
    assert_says(config, &[r#"root = ".../clips""#]);
    assert_eq!(read(&folder, &[]), ["one 1:0..100 so", "two 2:0..100 so"]);
}

#[test]
fn a_format_in_the_wrong_place_is_told_where_it_belongs() {
    let folder = table("audio,text\na.wav,x\n");
    for (setting, expected) in [
        ("streams.text={format='table',path='table.csv'}", "belongs in [corpora.NAME]"),
        ("corpora.x.streams.text={format='nemo',path='table.csv'}", "belongs in [corpora.NAME]"),
        ("corpora.x.format=htk", r#"a corpus is one of "audio", "text", "kaldi-dir""#),
        ("streams.audio.augment.noise={format='mlf',path='x'}", "not of a corpus"),
        ("corpora.x.format=csv", "unknown format `csv`"),
        ("corpora.x={format='lhotse',path='x',extension='wav'}", "`extension` applies only to"),
    ] {
        assert_says(refusal(&folder, &[setting]), &[expected]);
    }
}

#[test]
fn numbers_are_a_dense_stream_and_digits_stay_text() {
    let folder = table(
        "audio;text;score;speaker;code;pair\na.wav;7;4,5;103;007;[1, 2]\nb.wav;8;-1;19;12;[3, 4.5]\nc.wav;9;;5;3;[5, 6]\n",
    );
    let streams =
        ["streams.score={}", "streams.speaker={}", "streams.code={}", "streams.pair={}", "batch.size=99999"];
    let batch = batches(&folder, &streams).unwrap().remove(0);
    let values =
        |name| batch.stream(name).unwrap().matrix::<f32>().unwrap().iter().copied().collect::<Vec<_>>();
    assert_eq!((values("score"), values("pair")), (vec![4.5, -1.0], vec![1.0, 2.0, 3.0, 4.5]));
    assert_eq!(
        ["text", "speaker", "code"].map(|name| batch.strings(name).unwrap()),
        [["7", "8"], ["103", "19"], ["007", "12"]]
    );
    assert_says(only_skip(&folder, &streams), &["line 4", "stream `score`", "found 0 numbers"]);

    assert_eq!(strings(&folder, "score", &["streams.score.tokenizer=none"]), ["4,5", "-1", ""]);
    let forced = batches(&folder, &["streams.code.dim=1"]).unwrap().remove(0);
    assert_eq!(forced.stream("code").unwrap().info().storage, Storage::Dense);
}

#[test]
fn mistakes_in_the_config_name_what_the_table_has() {
    let folder = table("path,sentence,Note,note\nclips/a.wav,x,1,2\n");
    assert_says(
        refusal(&folder, &[]),
        &["corpus `x`", "no utterance has the field `audio`", "path, sentence"],
    );
    let fields = ["streams.audio.field=path", "streams.text.field=sentence"];
    assert_says(refusal(&folder, &fields), &["a.wav", "`root`", "line 2"]);
    let moved = [fields[0], fields[1], "corpora.x.replace_prefix=['clips', '.']"];
    assert_eq!(read(&folder, &moved), ["clips/a 1:0..8000 x"]);
    assert_says(refusal(&folder, &[&moved[..], &["streams.NOTE={}"]].concat()), &["two columns"]);
    assert_says(
        refusal(&folder, &[&moved[..], &["streams.text.states=x"]].concat()),
        &["`states` needs a `tokenizer`"],
    );
    assert_says(
        refusal(&folder, &[&moved[..], &["streams.audio.tokenizer=bytes"]].concat()),
        &["field of audio"],
    );
    assert_says(refusal(&folder, &["streams.text.tier=x"]), &["`tier` does not apply"]);
    assert_says(
        refusal(&folder, &["corpora.x.format=nemo", "corpora.x.id=x"]),
        &["only to format = \"table\""],
    );
    assert_says(refusal(&table("x,a.wav,y\n"), &[]), &["no header", "`columns`"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: proptest::test_runner::RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_comes_back_from_a_quoting_writer(
        texts in proptest::collection::vec("x[a;,|\t\"\n é0]{0,6}x", 3),
        delimiter in proptest::sample::select(&[',', ';', '\t'][..]),
    ) {
        let cell = |text: &str| match text.contains([delimiter, '"', '\n']) {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text.into(),
        };
        let rows: String = texts.iter().zip(["a", "b", "c"]).map(|(text, name)| format!("{}{delimiter}{name}.wav\n", cell(text))).collect();
        prop_assert_eq!(strings(&table(format!("text{delimiter}audio\n{rows}")), "text", &["strict=true"]), texts);
    }
}
