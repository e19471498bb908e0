//! Several corpora are read as one.

use super::*;

#[test]
fn each_corpus_names_its_own_fields_and_no_utterance_is_lost() {
    let folder = with_audio("nemo", "train.json");
    folder.write("train.json", r#"{"audio_filepath": "a.wav", "duration": 1, "text": "one"}"#);
    folder.write("calls/table.tsv", "wav\tsentence\na.wav\ttwo\n../b.wav\tthree\n");
    folder.write("calls/a.wav", ramp(7, 70));
    let calls = "corpora.calls={format='table',path='calls/table.tsv',streams.audio.field='wav',streams.text.field='sentence'}";
    assert_eq!(read(&folder, &[calls]), ["a 1:0..8000 one", "a#2 7:0..70 two", "../b 2:0..16000 three"]);
    assert_says(&report(&folder, &[calls]).1[0], &["table.tsv", "KEY#2"]);
    let labels = "streams.text={tokenizer='label',states=['one','three','two']}";
    assert_eq!(ids(&folder, "text", &[calls, labels]), [[0], [2], [1]]);
    assert_says(
        refusal(&folder, &[calls, "corpora.calls.streams.txet.field=x"]),
        &["corpus `calls`", "`txet`"],
    );
    assert_says(refusal(&folder, &[calls, "corpora.calls.root=nowhere"]), &["nowhere", "`root`"]);
}

#[test]
fn stored_features_and_their_labels_come_from_each_corpus() {
    let folder = Folder::empty();
    folder.features("u.fbank", 2, "FBANK", &[1.0, 2.0, 3.0, 4.0]);
    folder.write("htk.scp", "u.fbank\n");
    folder.write("htk.mlf", "#!MLF!#\n\"u.lab\"\n0 100000 s 1\n100000 200000 t 2\n.\n");
    folder.write("feats.ark", "u  [\n 5 6 ]\n");
    folder.write("ali.ark", "u 0\n");
    let config = "
        order.shuffle = false
        batch.mode = 'frames'
        streams.features = {}
        streams.labels.dim = 3
        [corpora.one.streams]
        features = { format = 'htk', path = 'htk.scp' }
        labels = { format = 'mlf', path = 'htk.mlf' }
        [corpora.two.streams]
        features = { format = 'kaldi', path = 'feats.ark' }
        labels = { format = 'kaldi-alignment', path = 'ali.ark' }
    ";
    folder.write("train.toml", config);
    let batch = batches(&folder, &["strict=true"]).unwrap().remove(0);
    let features = batch.stream("features").unwrap().matrix::<f32>().unwrap();
    assert_eq!(features.as_slice().unwrap(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    assert_eq!(batch.stream("labels").unwrap().class_ids().unwrap(), [1, 2, 0]);

    assert_says(refusal(&folder, &["streams.labels={}"]), &["one corpus has 3 classes, another 1", "`dim`"]);
    assert_says(refusal(&folder, &["streams.text={}"]), &["corpus `one`", "streams.text.format"]);
    folder.write("feats.ark", "u  [\n 5 6 7 ]\n");
    assert_says(refusal(&folder, &[]), &["stream `features`", "2 values, another samples of 3"]);
}

#[test]
fn timed_labels_of_a_corpus_follow_its_features() {
    let folder = with_audio("folder", ".");
    folder.write("words.ctm", "a 1 0 0.5 no\na 1 0.5 0.5 yes\n");
    folder.write("words.list", "no\nyes\n");
    let settings = [
        "streams.audio.features={preset='lhotse',bins=4,shift_ms=20}",
        "streams.text.states=words.list",
        "corpora.x.streams.text={format='ctm',path='words.ctm'}",
    ];
    assert_eq!(ids(&folder, "text", &settings), [[[0; 25], [1; 25]].concat()]);
}
