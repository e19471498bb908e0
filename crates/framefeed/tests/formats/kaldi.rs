//! Kaldi streams, from a config to minibatches.
#![cfg(feature = "kaldi")]

use framefeed::{Builder, Config, ErrorKind, Result};

const FILES: [(&str, &str); 7] = [
    ("feats.ark", "one [\n 1 10\n 3 30 ]\ntwo [\n 5 0 ]\nsix [\n 0 0 ]\n"),
    ("ali", "two 2\none 1 3\nsix 1\n"),
    ("map", "1 0\n2 0\n3 1\n"),
    ("ivectors.ark", "one [ 7 ]\ntwo [ 8 ]\nsix [ 9 ]\n"),
    ("cmvn.ark", "ann [\n 4 40 2\n 10 1000 0 ]\nbob [\n 4 1 1\n 20 2 0 ]\n"),
    ("global.cmvn", " [\n 2 20 2\n 10 400 0 ]\n"),
    ("utt2spk", "one ann\ntwo bob\nsix eve\n"),
];

/// Runs `check` on a reader of the features, with `more` after their table's required keys.
fn with_builder<T>(more: &str, check: impl FnOnce(Builder) -> Result<T>) -> Result<T> {
    let folder = tempfile::tempdir()?;
    let config = format!(
        "order.shuffle = false\nbatch = {{ mode = 'sequences', size = 99 }}\n\
         [streams.features]\nformat = 'kaldi'\npath = 'feats.ark'\n{more}"
    );
    for (name, text) in FILES.into_iter().chain([("train.toml", &*config)]) {
        std::fs::write(folder.path().join(name), text)?;
    }
    check(Config::load(folder.path().join("train.toml"))?.into())
}

fn values(builder: &Builder, stream: &str) -> Result<Vec<f32>> {
    let batch = builder.open()?.next().expect("a minibatch")?;
    Ok(batch.stream(stream)?.matrix::<f32>()?.iter().copied().collect())
}

#[test]
fn alignments_and_vectors_join_features_by_key() -> Result<()> {
    let more = "[streams.labels]\nformat = 'kaldi-alignment'\npath = 'ali'\nmap = 'map'\n\
                [streams.speaker]\nformat = 'kaldi'\npath = 'ivectors.ark'\nbroadcast = true";
    with_builder(more, |builder| {
        let batch = builder.open()?.next().expect("a minibatch")?;
        assert_eq!(batch.stream("labels")?.class_ids()?.to_vec(), [0, 1, 0, 0]);
        assert_eq!(values(&builder, "speaker")?, [7.0, 7.0, 8.0, 9.0]);
        Ok(())
    })
}

#[test]
fn each_speaker_is_normalised_and_a_missing_one_is_skipped() -> Result<()> {
    let more = "normalize = { per = 'speaker', stats = 'cmvn.ark', utt2spk = 'utt2spk', variance = true }";
    with_builder(more, |builder| {
        assert_eq!(values(&builder, "features")?, [-1.0, -1.0, 1.0, 1.0, 0.5, -1.0]);
        let error = builder.strict(true).open_corpus().expect_err("eve has no statistics");
        assert_eq!((error.kind(), error.key().unwrap().to_string()), (ErrorKind::MissingKey, "six".into()));
        Ok(())
    })
}

#[test]
fn global_statistics_may_be_kaldis() -> Result<()> {
    let read = |more| with_builder(more, |builder| values(&builder, "features"));
    assert_eq!(read("normalize = { stats = 'global.cmvn', variance = false }")?[..4], [0.0, 0.0, 2.0, 20.0]);
    assert_eq!(read("normalize.stats = 'global.cmvn'")?[..4], [0.0, 0.0, 1.0, 2.0]);
    Ok(())
}

#[test]
fn keys_that_do_not_fit_are_refused() {
    for (more, says) in [
        ("map = 'map'", "`map` does not apply"),
        ("normalize = { per = 'speaker', stats = 'cmvn.ark' }", "needs `stats` and `utt2spk`"),
        ("normalize = { stats = 'cmvn.ark', utt2spk = 'utt2spk' }", "only with"),
    ] {
        let error = with_builder(more, |builder| builder.open().map(drop)).unwrap_err();
        assert!(error.kind() == ErrorKind::Config && error.to_string().contains(says), "{error}");
    }
}
