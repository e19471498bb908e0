//! One training config serves for any test set.

use framefeed::{CorpusConfig, SelectConfig};

use super::*;

const TRAINING: [&str; 6] = [
    "order={shuffle=true,seed=3,sweeps=4,epoch_steps=1,split='slices'}",
    "batch={seconds=4,bucket=true,layout='padded'}",
    "corpora.x.repeat=3",
    "streams.audio.augment={speed=[0.9,1.1],gain_db=[-9,-3],noise={path='absent'}}",
    "select.max_seconds=2",
    "max_errors='50%'",
];

fn corpus() -> Folder {
    let folder = with_audio("table", "train.csv");
    folder.write(
        "train.csv",
        "id,audio,text,class,speaker\nt1,a.wav,one,7,ann\nt2,b.wav,two,0,bo\nt3,c.wav,three,1,bo\n",
    );
    folder.write("dev.csv", "id,audio,text,class\nd3,c.wav,drei,1\nd1,a.wav,eins,0\nd2,b.wav,zwei,1\n");
    folder
}

fn evaluated(folder: &Folder, settings: &[&str]) -> Result<Vec<String>> {
    try_read(folder, &[&TRAINING, settings].concat())
}

#[test]
fn each_utterance_comes_once_in_order_and_unchanged() {
    let (folder, all) = (corpus(), ["d3 3:0..24000 drei", "d1 1:0..8000 eins", "d2 2:0..16000 zwei"]);
    assert_eq!(evaluated(&folder, &["evaluate=dev.csv", "streams.text.max_length=3"]).unwrap(), all);
    assert_eq!(
        evaluated(&folder, &["evaluate={path='dev.csv',select.min_seconds=2}"]).unwrap(),
        [all[0], all[2]]
    );
    assert_eq!(evaluated(&folder, &["evaluate=true"]).unwrap(), ["t1 1:0..8000 one", "t2 2:0..16000 two"]);
}

#[test]
fn ranks_share_the_utterances_and_a_batch_counts_its_padding() {
    let folder = corpus();
    let keys = |rank, world| {
        let reader = folder.builder(&TRAINING).unwrap().evaluate("dev.csv").rank(rank, world).open().unwrap();
        Vec::from_iter(
            reader.map(|batch| Vec::from_iter(batch.unwrap().keys().map(|key| key.to_string())).join(" ")),
        )
    };
    assert_eq!(keys(0, 1), ["d3", "d1 d2"]);
    assert_eq!([0, 1, 2, 3].map(|rank| keys(rank, 4)), [["d3"], ["d1"], ["d2"], [""]]);
}

#[test]
fn the_rate_and_the_classes_are_those_of_training() {
    let folder = corpus();
    folder.write("fast.wav", float_wav_bytes(&[0.0; 16000], 2 * RATE, 1).unwrap());
    folder.write("dev.csv", "id,audio,text,class\nd,fast.wav,eins,1\n");
    let batch = batches(&folder, &["evaluate=dev.csv", "streams.class.tokenizer='label'"]).unwrap().remove(0);
    let classes = batch.stream("class").unwrap();
    assert_eq!((classes.info().dim(), classes.class_ids().unwrap()), (8, &[1][..]));
    assert_eq!(batch.stream("audio").unwrap().lengths(), [RATE]);

    std::fs::remove_file(folder.path("train.csv")).unwrap();
    assert!(batches(&folder, &["evaluate=dev.csv"]).unwrap_err().message().contains("no `audio.rate`"));
    assert!(batches(&folder, &["evaluate=dev.csv", "streams.audio.audio.rate=8000"]).is_ok());
}

#[test]
fn a_test_set_of_another_format_gives_the_same_streams() {
    let folder = corpus();
    folder.write("train.csv", "wav,sentence,client_id\na.wav,one,ann\n");
    folder.write("dev.json", r#"{"audio_filepath": "b.wav", "duration": 2, "text": "zwei"}"#);
    let streams = "streams={audio.field='wav',text.field='sentence',speaker.field='client_id'}";
    assert_eq!(read(&folder, &[streams, "evaluate=dev.json"]), ["b 2:0..16000 zwei"]);

    let error =
        try_read(&folder, &[streams, "streams.text.field='tgt_text'", "evaluate=dev.json"]).unwrap_err();
    assert!(error.message().contains("evaluate.streams.text.field"), "{error}");
    let named = "evaluate={path='dev.json',streams.text.field='text'}";
    let settings = [streams, "streams.text.field='tgt_text'", "streams.audio.audio.rate=8000", named];
    assert_eq!(read(&folder, &settings), ["b 2:0..16000 zwei"]);
}

#[test]
fn the_root_of_training_is_taken_only_if_the_audio_is_not_found_without_it() {
    let folder = corpus();
    folder.write("store/a.wav", ramp(4, 80));
    folder.write("store/only.wav", ramp(5, 80));
    let settings = ["corpora.x.root='store'", "streams.audio.audio.rate=8000", "evaluate=dev.csv"];
    assert_eq!(read(&folder, &settings)[1], "d1 1:0..8000 eins");
    folder.write("dev.csv", "id,audio,text\nd,only.wav,vier\n");
    assert_eq!(read(&folder, &settings), ["d 5:0..80 vier"]);
    folder.write("other/only.wav", ramp(7, 80));
    assert_eq!(read(&folder, &settings), ["d 5:0..80 vier"]);
    folder.write("dev.csv", "id,audio,text\nd,trained.wav,vier\n");
    folder.write("train/trained.wav", ramp(6, 80));
    assert!(try_read(&folder, &[&settings[..], &["corpora.x.root='train'"]].concat()).is_err());
}

#[test]
fn an_utterance_that_cannot_be_delivered_is_an_error_until_it_is_left_out_on_purpose() {
    let folder = corpus();
    folder.write("bad", "d2\n");
    for (header, end) in [("", ""), (",duration", ",1")] {
        folder
            .write("dev.csv", format!("id,audio,text{header}\nd1,a.wav,eins{end}\nd2,gone.wav,zwei{end}\n"));
        let error = evaluated(&folder, &["evaluate=dev.csv"]).unwrap_err().to_string();
        assert!(error.contains("gone.wav") && error.contains("select.exclude"), "{error}");
        let dev = CorpusConfig::default()
            .path(vec!["dev.csv".into()])
            .select(SelectConfig::default().exclude("bad"));
        let mut reader = folder.builder(&TRAINING).unwrap().evaluate(dev).open().unwrap();
        assert_eq!((reader.next().unwrap().unwrap().num_sequences(), reader.report().filtered), (1, 1));
    }
}

#[test]
fn a_table_with_only_a_select_picks_another_part_of_the_training_corpus() {
    let folder = corpus();
    folder.write("train.csv", "id,audio,text,split\nt,a.wav,one,train\nd,c.wav,three,dev\n");
    let settings = ["corpora.x.select={split='train',max_seconds=2}", "evaluate.select.split='dev'"];
    assert_eq!(evaluated(&folder, &settings).unwrap(), ["d 3:0..24000 three"]);
    for all in ["evaluate=train.csv", "evaluate={path='train.csv',select.max_seconds=30}"] {
        let error = evaluated(&folder, &[all]).unwrap_err();
        assert!(error.message().contains("evaluate.select.split"), "{error}");
    }

    let rows: String = (0..40).map(|row| format!("u{row},a.wav,s{}\n", row / 4)).collect();
    folder.write("train.csv", format!("id,audio,text\n{rows}"));
    for table in ["select", "corpora.x.select"] {
        let training = format!("{table}={{part=[0.0,0.5],by='text'}}");
        let trained = strings(&folder, "text", &[&training]);
        let held_out = strings(&folder, "text", &[&training, "evaluate.select.part=[0.5,1.0]"]);
        let by_path = "evaluate={path='./train.csv',select.part=[0.5,1.0]}";
        assert_eq!(strings(&folder, "text", &[&training, by_path]), held_out);
        assert!(trained.len() + held_out.len() == 40 && held_out.iter().all(|own| !trained.contains(own)));
    }
}

#[test]
fn columns_that_only_the_training_set_has_are_not_asked_of_the_test_set() {
    let folder = corpus();
    folder.write("train.csv", "id,audio,text,t0,t1\nt,a.wav,one,0,0.5\n");
    let settings = ["corpora.x.start='t0'", "corpora.x.end='t1'", "evaluate=dev.csv"];
    assert_eq!(read(&folder, &settings)[1], "d1 1:0..8000 eins");
    folder.write("dev.csv", "id,audio,text,t0,t1\nd,b.wav,zwei,1,1.5\n");
    assert_eq!(read(&folder, &settings), ["d 2:8000..12000 zwei"]);
}

#[test]
fn a_reference_without_audio_is_an_error_too() {
    let folder = corpus();
    folder.write("dev/u1.wav", ramp(1, 80));
    [("dev/u1.txt", "eins"), ("dev/u2.txt", "zwei"), ("text", "dev/u1 eins\ndev/u2 zwei\n"), ("bad", "u2\n")]
        .into_iter()
        .for_each(|(name, text)| folder.write(name, text));
    let joined =
        ["corpora={}", "streams={audio={format='audio',path='dev'},text={format='text',path='text'}}"];
    for (settings, on_purpose) in [
        (&["evaluate.path='dev'"][..], "evaluate.select.exclude='bad'"),
        (&[joined[0], joined[1], "evaluate=true"], "select.exclude='bad'"),
    ] {
        let error = try_read(&folder, settings).unwrap_err();
        assert!(error.message().contains("missing: 1 of 2"), "{error}");
        assert_eq!(try_read(&folder, &[settings, &[on_purpose]].concat()).unwrap().len(), 1);
    }
}

#[test]
fn no_transcript_stands_in_for_a_translation_and_a_header_is_no_row() {
    let folder = corpus();
    let translating =
        ["streams.audio.audio.rate=8000", "streams.text.field='translation'", "evaluate=dev.csv"];
    folder.write("dev.csv", "audio,sentence\na.wav,guten tag\n");
    assert!(try_read(&folder, &translating).unwrap_err().message().contains("does not have `translation`"));
    let headerless = [translating[0], "corpora.x.columns=['audio','text']", "evaluate=dev.csv"];
    assert_eq!(read(&folder, &headerless), ["a 1:0..8000 guten tag"]);
}

#[test]
fn streams_in_files_of_their_own_never_keep_those_of_training() {
    let folder = Folder::two_utterances();
    folder.write("dev.scp", "d/v.mfc\n");
    folder.write("dev.mlf", "#!MLF!#\n\"d/v.lab\"\n0 200000 a\n.\n");
    let error = folder.read(&["evaluate.streams.features.path='dev.scp'"]).unwrap_err();
    assert!(error.message().contains("evaluate.streams.labels.path"), "{error}");
    let seen = folder.read(&["evaluate.streams={features.path='dev.scp',labels.path='dev.mlf'}"]).unwrap();
    assert_eq!(framefeed_tests::values(&seen, 1), [1.0, 0.0, 1.0, 0.0]);
    let seen = folder.read(&["streams={x={format='htk',path='train.scp'}}", "evaluate=dev.scp"]).unwrap();
    assert_eq!(framefeed_tests::values(&seen, 0), [4.0, 5.0]);
}

#[test]
fn without_augment_each_corpus_comes_once() {
    let folder = corpus();
    let other = "corpora.y={format='table',path='dev.csv'}";
    for shares in
        [["corpora.x.weight=9", "corpora.y.weight=0"], ["corpora.x.repeat=5", "order.temperature=0.5"]]
    {
        assert_eq!(read(&folder, &[other, shares[0], shares[1], "augment=false"]), read(&folder, &[other]));
    }
}
