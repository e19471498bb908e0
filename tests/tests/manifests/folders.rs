use super::*;

#[test]
fn librispeech_has_a_transcript_for_each_chapter() {
    let folder = with_audio("librispeech", "libri");
    for (number, id) in ["19/7/19-7-0000", "19/7/19-7-0001", "103/8/103-8-0000"].into_iter().enumerate() {
        folder.write(&format!("libri/{id}.wav"), ramp(number + 1, 80));
    }
    folder.write("libri/19/7/19-7.trans.txt", "\u{FEFF}19-7-0001 TWO\r\n19-7-0000 ONE");
    folder.write("libri/103/8/103-8.trans.txt", "103-8-0000 THREE\n103-8-0001 LOST\n");
    assert_eq!(
        read(&folder, &[]),
        ["103-8-0000 3:0..80 THREE", "19-7-0000 1:0..80 ONE", "19-7-0001 2:0..80 TWO"]
    );
    assert_eq!(strings(&folder, "speaker", &["streams.speaker={}"]), ["103", "19", "19"]);
    assert_says(&report(&folder, &[]).1[0], &["103-8-0001", "no audio file"]);
    folder
        .write("libri/5/5/5-5.trans.txt", (0..10).map(|row| format!("5-5-{row} GONE\n")).collect::<String>());
    assert_says(refusal(&folder, &[]), &["no audio file", "11 of 14", "max_errors"]);
}

#[test]
fn a_transcript_lies_beside_each_file() {
    let folder = with_audio("folder", ".");
    folder.write("b.LAB", "second\r\nline\r\n");
    folder.write("c.wav.txt", "3 4 five");
    folder.write(".hidden.wav", "");
    for saved in as_saved("first").into_iter().take(5) {
        folder.write("a.txt", saved);
        assert_eq!(
            read(&folder, &[]),
            ["a 1:0..8000 first", "b 2:0..16000 second\nline", "c 3:0..24000 3 4 five"]
        );
    }
    folder.write("c.PHN", "");
    assert_eq!(strings(&folder, "text", &[])[2], "five");
    folder.write("d.wav", ramp(4, 8));
    folder.write("txt/d1.txt", "elsewhere");
    assert_says(&report(&folder, &[]).1[0], &["txt/d1", "no audio file beside"]);
    assert_says(only_skip(&folder, &[]), &["d.wav", "has no `text`"]);
}

#[test]
fn the_path_of_a_corpus_opens_like_a_config() {
    let folder = with_audio("folder", ".");
    folder.write("sets/egs/data/wav.scp", "u audio/a.wav\n");
    folder.write("sets/egs/data/text", "u kaldi\n");
    folder.write("sets/egs/audio/a.wav", ramp(1, 8));
    folder.write(
        "sets/nemo/train.json",
        r#"{"audio_filepath": "../../a.wav", "duration": 1, "text": "nemo", "note": "supervisions"}"#,
    );
    folder.write("sets/hf/train/metadata.csv", "file_name,transcription\n../../../a.wav,table\n");
    folder.write("sets/plain/a.wav", ramp(1, 8));
    folder.write("sets/plain/a.txt", "beside");
    folder.write("sets/plain/speakers.csv", "name,age\nanna,30\n");
    let text = |path: &str| -> Result<_> {
        let batch = framefeed::open(folder.path(path))?.next().unwrap()?;
        Ok(batch.strings("text")?.concat())
    };
    for (path, expected) in [
        ("sets/egs/data", "kaldi"),
        ("sets/egs/data/wav.scp", "kaldi"),
        ("sets/egs", "kaldi"),
        ("sets/nemo", "nemo"),
        ("sets/nemo/train.json", "nemo"),
        ("sets/hf", "table"),
        ("sets/plain/../plain", "beside"),
    ] {
        assert_eq!(text(path).unwrap(), expected);
    }
    folder
        .write("sets/nemo/test.json", r#"{"audio_filepath": "../../b.wav", "duration": 2, "text": "test"}"#);
    assert_says(text("sets/nemo").unwrap_err(), &["2 corpora", "test.json, train.json"]);
    folder.write("sets/plain/metadata.csv", "x,a.wav,y\n");
    assert_says(text("sets/plain").unwrap_err(), &["metadata.csv", "no header"]);
    assert_says(text("sets/plain/a.txt").unwrap_err(), &["expected a config"]);
}
