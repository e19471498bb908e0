//! The config that `init` writes has a corpus's transcripts, or there is none.

use super::shards::tar;
use super::*;

/// A folder `set` with these files, and with `wavs/a1.wav` and `wavs/b2.wav`.
fn with_files(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::empty();
    folder.write("set/wavs/a1.wav", ramp(1, 8));
    folder.write("set/wavs/b2.wav", ramp(2, 8));
    files.iter().for_each(|(name, text)| folder.write(&format!("set/{name}"), text));
    folder
}

#[test]
fn they_are_found_under_other_names_and_in_other_places() {
    for files in [
        &[(
            "data.list",
            "{\"key\":\"a1\",\"wav\":\"a1.wav\",\"txt\":\"it is so\"}\n{\"key\":\"b2\",\"wav\":\"b2.wav\",\"txt\":\"or is it\"}",
        )][..],
        &[("all.csv", "path,sentence_id,text_len,Raw Text\na1.wav,f3,8,it is so\nb2.wav,e4,8,or is it\n")],
        &[("all.csv", "Datei,Ort,Satz\na1.wav,Bad Homburg,it is so\nb2.wav,Ulm,or is it\n")],
        &[("metadata.csv", "it is so|a1.wav\nor is it|b2.wav\n")],
        &[("metadata.csv", "it is so,a1.wav\nor is it,b2.wav\n")],
        &[("txt/a1.txt", "it is so\n"), ("txt/b2.txt", "or is it\n"), ("README.txt", "notes")],
        &[("transcript/all_transcripts.txt", "b2\tor is it\na1.wav it is so\n")],
        &[("wav.scp", "a1 wavs/a1.wav\nb2 wavs/b2.wav\n"), ("text.en", "a1 it is so\nb2 or is it\n")],
    ] {
        let folder = with_files(files);
        init(&folder, "set").unwrap();
        assert_eq!(strings(&folder, "text", &["strict=true"]), ["it is so", "or is it"], "{files:?}");
        assert!(keys(&folder, &[])[0].ends_with("a1"));
    }
    let folder = with_files(&[("metadata.csv", "yes|a1.wav\n")]);
    assert_says(init(&folder, "set").unwrap(), &["columns = [\"text\", \"audio\"]"]);

    let members = [("u.wav", &ramp(1, 8)[..]), ("u.original.txt", b"1"), ("u.normalized.txt", b"one")];
    folder.write("s.tar", tar(&members));
    init(&folder, "s.tar").unwrap();
    assert_eq!(strings(&folder, "text", &[]), ["one"]);
}

#[test]
fn namesakes_in_another_folder_go_by_their_own_folders_if_need_be() {
    let folder =
        with_files(&[("txt/wavs/a1.txt", "one"), ("txt/wavs/b2.txt", "two"), ("txt/more/a1.txt", "three")]);
    folder.write("set/more/a1.wav", ramp(3, 8));
    init(&folder, "set").unwrap();
    assert_eq!(read(&folder, &[]), ["more/a1 3:0..8 three", "wavs/a1 1:0..8 one", "wavs/b2 2:0..8 two"]);
}

#[test]
fn those_that_cannot_be_read_are_an_error() {
    let scp = ("wav.scp", "a1 wavs/a1.wav\nb2 wavs/b2.wav\n");
    for (files, cause) in [
        (&[scp, ("text", "a1 x\0\nb2 y\0\n")][..], "NUL"),
        (&[scp, ("text", "a1.wav x\nb2.wav y\n")], "of no utterance in wav.scp"),
        (
            &[scp, ("text", "a1 x\nb2 y\n"), ("utt2spk", "a1.wav anna\n")],
            "no utterance has a line for `speaker`",
        ),
        (&[("all.csv", "path,transcript_file\na1.wav,a1.txt\n")], "names files of transcripts"),
        (&[("all.csv", "row,name,text\n1,a1,yes\n2,b2,no\n")], "all.csv"),
        (&[("all.csv", "a1.wav|anna|yes\nb2.wav|bo|no\n")], "all.csv"),
        (&[("metadata.csv", "a1.wav|b2.wav\n")], "`columns`"),
        (&[("metadata.csv", "u1|b2.wav\n")], "`columns`"),
        (&[("lines.txt", "it is so far: a1\nor is it not: b2\n")], "lines.txt"),
        (&[("etc/txt.done.data", "( a1 \"yes\" )\n")], "txt.done.data"),
        (&[("transcripts.txt", "a1\tanna\tyes\n")], "transcripts.txt"),
        (&[("wavs/a1.json", "{\"text\": \"yes\"}")], "a1.json"),
        (&[("wavs/a1.srt", "1\n")], "a1.srt"),
        (&[("all.transcription", "<s> YES </s> (a1)\n")], "all.transcription"),
    ] {
        let folder = with_files(files);
        assert_says(init(&folder, "set").unwrap_err(), &[cause]);
        assert_says(framefeed::open(folder.path("set")).map(drop).unwrap_err(), &[cause]);
    }
    let folder = with_audio("table", "t.csv");
    folder.write("t.csv", "audio,text\na.wav,b.wav\n");
    assert_says(refusal(&folder, &[]), &["stream `text`", "holds no text"]);
}

#[test]
fn a_stream_stays_though_most_utterances_lack_it() {
    let folder =
        with_files(&[("wav.scp", "a wavs/a1.wav\nb wavs/b2.wav\nc wavs/b2.wav\n"), ("text", "b yes\n")]);
    assert_says(init(&folder, "set").unwrap(), &["2 of the utterances lack this"]);
    assert_eq!((strings(&folder, "text", &[]), report(&folder, &[]).0.len()), (vec!["yes".into()], 2));
}

#[test]
fn other_files_and_columns_are_not_taken_for_them() {
    for files in [
        &[("README.txt", "a1 is the first of two\n"), ("meta/classes.csv", "file,class\na1.wav,dog bark\n")]
            [..],
        &[("checksums.txt", "0af3 wavs/a1.wav\n"), ("info.json", "{\"about\": \"a set of two\"}")],
        &[("all.csv", "path,key,licence\na1.wav,C,free for any use\nb2.wav,C,free for any use\n")],
        &[("all.jsonl", "{\"path\": \"a1.wav\", \"text\": null}\n{\"path\": \"b2.wav\", \"text\": null}")],
    ] {
        let folder = with_files(files);
        let config = init(&folder, "set").unwrap();
        assert!(!config.contains("\n[streams.text]"), "{config}");
        assert!(keys(&folder, &["strict=true"])[1].ends_with("b2"));
    }
}
