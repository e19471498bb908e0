use super::*;

fn directory() -> Folder {
    let folder = with_audio("kaldi-dir", "data");
    folder.write("data/wav.scp", "one a.wav\nthree sox c.wav -t wav - |\n");
    folder.write("data/text", "three\tyes  sir \none\n");
    folder
}

#[test]
fn recordings_are_the_utterances_without_segments() {
    let folder = directory();
    for saved in as_saved("three\tyes  sir \none\n") {
        folder.write("data/text", saved);
        assert_eq!(read(&folder, &[]), ["one 1:0..8000 ", "three 3:0..24000 yes  sir"]);
    }
}

#[test]
fn segments_cut_them_and_other_files_are_fields() {
    let folder = directory();
    folder.write("data/segments.gz", gzip(b"u three 0.5 1.0\nv three 2.5 -1\nw two 0 1\nu one 0 1\n"));
    folder.write("data/text", "u x\nv y\nw z\nstray q\n");
    folder.write("data/utt2spk", "u anna\nv bo\n");
    folder.write("data/spk2gender", "anna f\nbo m\n");
    folder.write("data/utt2emotion", "u calm\nv glad\n");
    assert_eq!(try_read(&folder, &[]).unwrap(), ["u 3:4000..8000 x", "v 3:20000..24000 y"]);
    for (field, expected) in
        [("speaker", ["anna", "bo"]), ("gender", ["f", "m"]), ("emotion", ["calm", "glad"])]
    {
        assert_eq!(strings(&folder, "text", &[&format!("streams.text.field={field}")]), expected);
    }
    let (skipped, warnings) = report(&folder, &[]);
    assert_says(&skipped[0], &["segments.gz", "line 3", "wav.scp has no line for \"two\""]);
    assert_says(&warnings[0], &["line 4", "the key is repeated"]);
    assert_says(&warnings[1], &["text", "stray", "of no utterance in segments"]);
    assert_says(refusal(&folder, &["streams.text.field=../train.toml"]), &["no utterance has", "emotion"]);
}

#[test]
fn feats_scp_is_the_field_features() {
    let folder = directory();
    folder.write("feats.ark", "three  [\n 1 2\n 3 4 ]\n");
    folder.write("data/feats.scp", "three feats.ark:6\n");
    folder.write(
        "train.toml",
        "corpora.x = { format = 'kaldi-dir', path = 'data' }\nstreams.features = {}\nstreams.text = {}",
    );
    let batch = batches(&folder, &[]).unwrap().remove(0);
    assert_eq!(
        batch.stream("features").unwrap().matrix::<f32>().unwrap().as_slice().unwrap(),
        [1.0, 2.0, 3.0, 4.0]
    );
    assert_eq!((batch.strings("text").unwrap(), batch.num_samples()), (&["yes  sir".to_owned()][..], 2));
    assert_says(only_skip(&folder, &[]), &["\"one\"", "`features` has no entry", "no entry"]);

    let computed =
        batches(&folder, &["streams.features.features={preset='lhotse',bins=4}", "order.shuffle=false"]);
    assert_eq!(computed.unwrap()[0].stream("features").unwrap().lengths(), [100, 300]);
}

#[test]
fn a_command_that_cannot_be_done_costs_its_line_and_a_file_is_no_directory() {
    let folder = directory();
    assert_says(refusal(&folder, &["corpora.x.path=data/text"]), &["takes a folder"]);
    assert_says(refusal(&folder, &["corpora.x.path=."]), &["no wav.scp"]);
    folder.write("data/wav.scp", "one a.wav\nthree lame --decode c.mp3 - |\n");
    assert_says(only_skip(&folder, &[]), &["wav.scp", "line 2", "lame"]);
    folder.write("data/wav.scp", "# made by hand\none a\0.wav\nthree c.wav\n");
    assert_says(only_skip(&folder, &[]), &["wav.scp", "line 2", "NUL"]);
    folder.write("data/wav.scp", "three lame --decode c.mp3 - |\n");
    assert_says(refusal(&folder, &[]), &["wav.scp", "line 1", "lame"]);
}
