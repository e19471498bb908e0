//! Public corpora, rebuilt in small, as they open by their paths and through the config that `init` writes.

use super::shards::tar;
use super::*;

const SAID: [&str; 2] = ["Good morning to you.", "It is raining, they say."];

/// A folder `set` with these files. In a text, `{0}` and `{1}` are the two sentences.
fn corpus(audio: &[&str], texts: &[(&str, &str)]) -> Folder {
    let folder = Folder::empty();
    audio.iter().zip(1..).for_each(|(name, number)| folder.write(&format!("set/{name}"), ramp(number, 800)));
    for (name, text) in texts {
        folder.write(&format!("set/{name}"), text.replace("{0}", SAID[0]).replace("{1}", SAID[1]));
    }
    folder
}

fn by_path(folder: &Folder, path: &str) -> Result<Vec<Minibatch>> {
    let settings = ["order.shuffle=false", "batch.bucket=false", "strict=true"];
    framefeed::Builder::from(framefeed::Config::load_with(folder.path(path), &settings)?).open()?.collect()
}

/// The strings of a stream, which must be the same by path and through `init`.
#[track_caller]
fn both_ways(folder: &Folder, path: &str, stream: &str) -> Vec<String> {
    let config = init(folder, path).unwrap();
    let all = by_path(folder, path).unwrap();
    let opened: Vec<_> =
        all.iter().flat_map(|batch| batch.strings(stream).expect(&config).to_vec()).collect();
    assert_eq!(strings(folder, stream, &["strict=true"]), opened, "{config}");
    opened
}

#[test]
fn vctk_has_its_transcripts_in_another_folder_and_may_have_two_microphones() {
    let texts = [
        ("txt/p1/p1_001.txt", "{0}\n"),
        ("txt/p2/p2_001.txt", "{1}\n"),
        ("speaker-info.txt", "ID AGE\np1 23\n"),
    ];
    let old = corpus(&["wav48/p1/p1_001.wav", "wav48/p2/p2_001.wav"], &texts);
    for path in ["set", "set/wav48"] {
        assert_eq!(both_ways(&old, path, "text"), SAID);
        assert_eq!(both_ways(&old, path, "speaker"), ["p1", "p2"]);
    }
    let names = ["p1/p1_001_mic1", "p1/p1_001_mic2", "p2/p2_001_mic1"]
        .map(|own| format!("wav48_silence_trimmed/{own}.flac"));
    let new = corpus(&names.each_ref().map(String::as_str), &texts);
    assert_eq!(both_ways(&new, "set", "text"), [SAID[0], SAID[0], SAID[1]]);
    new.write("set/wav48_silence_trimmed/p315/p315_001_mic1.flac", ramp(4, 8));
    assert_says(only_skip(&new, &[]), &["p315_001_mic1", "has no `text`"]);
}

#[test]
fn mls_and_aishell_have_one_list_of_transcripts() {
    let mls = corpus(
        &[
            "train/audio/10/7/10_7_000000.flac",
            "train/audio/11/8/11_8_000000.flac",
            "dev/audio/12/9/12_9_000000.flac",
        ],
        &[
            ("train/transcripts.txt", "10_7_000000\t{0}\n11_8_000000\t{1}\n"),
            (
                "train/segments.txt",
                "10_7_000000\tbooks/a.mp3\t1.5\t12.5\n11_8_000000\tbooks/b.mp3\t3.5\t14\n",
            ),
            ("metainfo.txt", "SPEAKER | GENDER | PARTITION | TITLE\n10 | F | train | The name of a book\n"),
        ],
    );
    assert_says(init(&mls, "set").unwrap_err(), &["dev, train"]);
    for path in ["set/train", "set/train/audio"] {
        assert_eq!(both_ways(&mls, path, "text"), SAID);
        assert_eq!(both_ways(&mls, path, "speaker"), ["10", "11"]);
    }

    let aishell = corpus(
        &["wav/train/S2/B9S2W1.wav", "wav/train/S3/B9S3W1.wav", "wav/dev/S4/B9S4W1.wav"],
        &[("transcript/aishell_transcript_v0.8.txt", "B9S2W1 {0}\nB9S3W1 {1}\nB9S4W1 held out\n")],
    );
    assert_says(init(&aishell, "set").unwrap_err(), &["wav/dev, wav/train"]);
    assert_eq!(both_ways(&aishell, "set/wav/train", "text"), SAID);
    assert_says(init(&aishell, "set/wav/train").unwrap(), &[r#"transcripts = "set/transcript""#]);
    assert_eq!(strings(&aishell, "text", &["evaluate=set/wav/dev"]), ["held out"]);
    assert_says(refusal(&aishell, &["corpora.train.transcripts=train.toml"]), &["cannot be joined"]);
}

#[test]
fn lists_of_other_names_and_forms_are_stated_as_transcripts() {
    for (name, list) in [
        ("content.txt", "a1.wav\t{0}\nb2.wav\t{1}\n"),
        ("utt_spk_text.tsv", "a1\t7a3f\t{0}\nb2\t16c2\t{1}\n"),
        ("transcript_utf8.txt", "a1:{0}\nb2:{1}\n"),
        ("etc/txt.done.data", "( a1 \"{0}\" )\n( b2 \"{1}\" )\n"),
        ("etc/an4.transcription", "<s> {0} </s> (a1)\n<s> {1} </s> (b2)\n"),
    ] {
        let folder = corpus(&["data/x/a1.wav", "data/y/b2.wav"], &[(name, list)]);
        assert_eq!(both_ways(&folder, "set", "text"), SAID);
        assert_says(init(&folder, "set").unwrap(), &[&format!("transcripts = \"set/{name}\"")]);
    }
}

#[test]
fn transcripts_of_another_split_are_never_taken() {
    let folder = corpus(
        &["wav/train/1.wav", "wav/test/1.wav"],
        &[("txt/train/1.txt", "{0}"), ("train_txt/1.txt", "{0}")],
    );
    assert_eq!(both_ways(&folder, "set/wav/train", "text"), SAID[..1]);
    assert!(!init(&folder, "set/wav/test").unwrap().contains("streams.text"));
}

#[test]
fn lists_for_synthesis_have_their_columns_guessed() {
    for (list, columns) in [
        ("wavs/a.wav|Anna Lee|{0}\nwavs/b.wav|Bo|{1}\n", r#"["audio", "speaker", "text"]"#),
        ("a||{0}\nb||{1}\n", r#"["audio", "column_2", "text"]"#),
        ("wavs/a.wav|{0}|0\nwavs/b.wav|{1}|1\n", r#"["audio", "text", "speaker"]"#),
        (
            "# made in May, by hand\nwavs/a.wav|{0}|anna\nwavs/b.wav|{1}|anna\n",
            r#"["audio", "text", "speaker"]"#,
        ),
        ("wavs/a.wav|anna|EN|{0}\nwavs/b.wav|bo|EN|{1}\n", r#"["audio", "speaker", "language", "text"]"#),
        (
            "wavs/a.wav|{0}|{0}|0.1\nwavs/b.wav|{1}|{1}|0.1\n",
            r#"["audio", "text", "normalized_text", "column_4"]"#,
        ),
        ("u1\twavs/a.wav\t{0}\nu2\twavs/b.wav\t{1}\n", r#"["id", "audio", "text"]"#),
        ("a\t{0}\nb\t{1}\n", r#"["audio", "text"]"#),
    ] {
        for (name, path) in [
            ("metadata.csv", "set"),
            ("all.txt", "set"),
            ("filelists/train.list", "set/filelists/train.list"),
        ] {
            let folder = corpus(&["wavs/a.wav", "wavs/b.wav"], &[(name, list)]);
            assert_eq!(both_ways(&folder, path, "text"), SAID, "{name}: {list}");
            assert_says(init(&folder, path).unwrap(), &[columns]);
        }
    }
    let folder = corpus(
        &["a.wav", "b.wav"],
        &[("l.csv", "a.wav|anna|yes\nb.wav|anna|no\n"), ("dev.csv", "b.wav|Bo is here|x\n")],
    );
    assert_eq!(both_ways(&folder, "set/l.csv", "text"), ["yes", "no"]);
    assert_eq!(strings(&folder, "text", &["evaluate=set/dev.csv"]), ["x"]);
    let stated = "corpora.train={format='table',path='set/l.csv'}";
    assert_says(refusal(&folder, &[stated]), &[r#"columns = ["audio", "speaker", "text"]"#]);
    folder.write("set/l.csv", "a.wav|0.01|0.05|It is so far.\n");
    assert_says(init(&folder, "set/l.csv").unwrap_err(), &["`columns`"]);
}

#[test]
fn the_ids_of_a_table_may_name_its_files() {
    let folder = corpus(
        &["wavs/a.flac", "wavs/b.flac"],
        &[("metadata.csv", "id,text\na,{0}\nb,\"{1}\"\n"), ("dev/x.csv", "")],
    );
    for path in ["set", "set/metadata.csv"] {
        assert_eq!(both_ways(&folder, path, "text"), SAID);
        assert_says(init(&folder, path).unwrap(), &[r#"field = "id""#, r#"extension = "flac""#]);
    }
    folder.write("set/dev.csv", "utt_id,text\nb,held out\n");
    assert_eq!(read(&folder, &["evaluate=set/dev.csv"]), ["b 2:0..800 held out"]);
}

#[test]
fn esc50_and_urbansound_keep_their_table_apart_from_their_audio() {
    let table = "filename,fold,target,category,esc10,src_file,take\n1-9-A-0.wav,1,0,dog,True,9,A\n2-7-A-49.wav,2,49,saw,False,7,A\n";
    let esc =
        corpus(&["audio/1-9-A-0.wav", "audio/2-7-A-49.wav"], &[("meta/esc50.csv", table), ("README.md", "")]);
    let table = "slice_file_name,fsID,start,end,salience,fold,classID,class\n\
        9-0-0-0.wav,9,58.5,58.6,1,1,0,fan\n7-49-0-0.wav,7,0.0,0.1,1,10,49,dog_bark\n";
    let urban = corpus(
        &["audio/fold1/9-0-0-0.wav", "audio/fold10/7-49-0-0.wav"],
        &[("metadata/UrbanSound8K.csv", table)],
    );
    for (folder, table, root) in
        [(&esc, "meta/esc50.csv", "audio"), (&urban, "metadata/UrbanSound8K.csv", "audio/fold{fold}")]
    {
        for path in ["set", &format!("set/{table}")] {
            assert_says(init(folder, path).unwrap(), &[&format!("root = \"set/{root}\""), "dim = 50"]);
            assert_eq!(ids(folder, "label", &["strict=true"]), [[0], [49]]);
            assert_eq!(by_path(folder, path).unwrap()[0].stream("audio").unwrap().lengths(), [800, 800]);
        }
    }
}

#[test]
fn fleurs_has_no_header_and_a_folder_for_each_split() {
    let rows =
        "7\t1.wav\tGood morning!\t{0}\tg o |\t800\tMALE\n7\t2.wav\tIt rains.\t{1}\ti t |\t800\tFEMALE\n";
    let audio = ["audio/dev/1.wav", "audio/dev/2.wav", "audio/train/1.wav", "audio/train/2.wav"];
    let folder =
        corpus(&audio, &[("train.tsv", rows), ("dev.tsv", rows), ("test.tsv", rows), ("all.tsv", rows)]);
    assert_says(init(&folder, "set").unwrap_err(), &["name one", "train.tsv"]);
    assert_eq!(both_ways(&folder, "set/train.tsv", "text"), SAID);
    assert_says(&read(&folder, &[])[0], &["1 3:0..800"]);
    assert_says(&read(&folder, &["evaluate=set/dev.tsv"])[0], &["1 1:0..800"]);
    assert_says(by_path(&folder, "set/test.tsv").unwrap_err(), &["1.wav", "`root`"]);
    assert_says(init(&folder, "set/all.tsv").unwrap_err(), &["audio/dev", "audio/train", "`root`"]);
}

#[test]
fn fairseqs_tables_open_by_their_paths() {
    let folder = corpus(&["a.wav", "b.wav"], &[("m/train.wrd", "{0}\n{1}\n")]);
    let root = folder.path("set").display().to_string();
    for table in
        [format!("{root}\na.wav\t8000\nb.wav\t8000\n"), format!("\n{root}/a.wav\t8000\n{root}/b.wav\t8000\n")]
    {
        folder.write("set/m/train.tsv", table);
        assert_eq!(both_ways(&folder, "set/m/train.tsv", "text"), SAID);
    }
    folder.write("set/st.tsv", "id\taudio\tn_frames\ttgt_text\tspeaker\nu\tb.wav:100:300\t300\tja\tspk.1\n");
    init(&folder, "set/st.tsv").unwrap();
    assert_eq!(read(&folder, &[]), ["u 2:100..400 ja"]);

    let array = include_bytes!("../../../crates/framefeed-npy/tests/fixtures/matrix.npy");
    folder.write("set/fbank.zip", [&b"header"[..], array, b"more"].concat());
    let row = format!("w\tfbank.zip:6:{}\t12\tja\n", array.len());
    folder.write("set/st.tsv", format!("id\taudio\tn_frames\ttgt_text\n{row}"));
    assert_eq!(both_ways(&folder, "set/st.tsv", "text"), ["ja"]);
    let batch = batches(&folder, &["batch.layout='packed'"]).unwrap().remove(0);
    let values = batch.stream("features").unwrap().matrix::<f32>().unwrap();
    assert_eq!((values.dim(), batch.num_samples()), ((12, 8), 12));
    assert_eq!(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(), array[128..]);
}

#[test]
fn wenet_lists_its_utterances_or_its_shards() {
    let raw = "{\"key\": \"u\", \"wav\": \"w/a.wav\", \"txt\": \"{0}\"}\n{\"key\": \"v\", \"wav\": \"w/a.wav\", \"txt\": \"{1}\"}\n";
    let folder = corpus(&["w/a.wav"], &[("data/raw/data.list", raw)]);
    assert_eq!(both_ways(&folder, "set/data/raw", "text"), SAID);
    for (number, text) in SAID.into_iter().enumerate() {
        let members = [("u.txt", text.as_bytes()), ("u.wav", &ramp(1, 8))];
        let names = members.map(|(name, _)| format!("{number}{name}"));
        folder.write(
            &format!("set/shards/s_{number}.tar"),
            tar(&[(&names[0], members[0].1), (&names[1], members[1].1)]),
        );
    }
    for start in [folder.path("set/shards").display().to_string(), "shards".into()] {
        for saved in
            as_saved(&format!("# two shards\n{start}/s_0.tar\n{start}/s_1.tar\n")).into_iter().take(5)
        {
            folder.write("set/data/train/data.list", saved);
            assert_eq!(both_ways(&folder, "set/data/train/data.list", "text"), SAID);
        }
    }
    assert_eq!(both_ways(&folder, "set/data/train", "text"), SAID);
    folder.write("set/data/train/data.list", "shards/s_0.tar\nshards/gone.tar\n");
    assert_says(init(&folder, "set/data/train").unwrap_err(), &["gone.tar", "listed in"]);
}

#[test]
fn a_manifest_may_start_with_comments() {
    for (name, text) in [
        (
            "m.jsonl",
            "# made in May\n// by hand\n{\"audio_filepath\": \"a.wav\", \"text\": \"{0}\"}\n#{\"text\": 1}\n",
        ),
        ("m.json", "# made in May\n[{\"audio\": \"a.wav\",\n\"text\": \"{0}\"}]\n"),
        ("m.csv", "# made in May, from x.wav\n#\naudio,text\na.wav,{0}\n"),
        ("m.csv", "# audio,text\na.wav,{0}\n"),
        ("m.csv", "#,audio,text\n1,a.wav,{0}\n"),
        ("m.csv", "Calls of May\n\na.wav|anna|{0}\n"),
        ("m.csv", "#May, 2026\na.wav,{0}\n"),
    ] {
        assert_eq!(
            both_ways(&corpus(&["a.wav"], &[(name, text)]), &format!("set/{name}"), "text"),
            SAID[..1],
            "{text}"
        );
    }
}

#[test]
fn what_is_no_corpus_is_told_why_and_never_as_toml() {
    for (text, cause) in [
        ("", "empty"),
        ("# nothing yet\n", "comments"),
        ("\0\0\0\0\0\0", "NUL"),
        ("{\"audio_filepath\": \"a.wav\0\"}\n", "NUL"),
        ("a\0u\0d\0i\0o\0,\0t\0e\0x\0t\0\n\0", "UTF-16"),
        ("id,text\nq,hello\n", "id, text"),
    ] {
        for name in ["m.jsonl", "m.csv", "data.list", "manifest"] {
            let error =
                by_path(&corpus(&[], &[(name, text)]), &format!("set/{name}")).unwrap_err().to_string();
            assert!(
                error.contains(cause) && error.contains(name) && !error.contains("TOML"),
                "{text:?}: {error}"
            );
        }
    }
    let folder = corpus(&[], &[("wav.scp", ""), ("train", "[batch]\nsize = many\n")]);
    assert_says(by_path(&folder, "set/wav.scp").unwrap_err(), &["wav.scp is empty"]);
    assert_says(by_path(&folder, "set/train").unwrap_err(), &["TOML error", "line 2"]);
}
