//! `index` and `check` in parts.

use serde_json::Value;

use super::{corpus, has_hidden_files, run_parts};

#[test]
fn the_merge_of_an_index_reads_nothing_that_its_parts_have() {
    let corpus = corpus(&[]);
    corpus.run("pack c.toml -o shards --parts 3").assert(0, &[]);
    corpus.append("c.toml", "[corpora.d]\nformat = 'webdataset'\npath = 'shards/*.tar'\n");
    let expected = corpus.run("dump c.toml").assert(0, &[]).stdout;
    run_parts(&corpus, "index c.toml --set index_cache='index'", 0..5, 5);

    // A shard that is spoilt behind the system's back would fail a scan.
    let shard = corpus.0.path().join("shards/shard-000001.tar");
    let (bytes, modified) = (std::fs::read(&shard).unwrap(), shard.metadata().unwrap().modified().unwrap());
    let rewrite = |bytes: &[u8]| {
        std::fs::write(&shard, bytes).unwrap();
        std::fs::File::options().write(true).open(&shard).unwrap().set_modified(modified).unwrap();
    };
    rewrite(&vec![b'x'; bytes.len()]);
    corpus.run("merge index").assert(0, &["24 utterances"]);
    rewrite(&bytes);

    corpus.run("index c.toml --set index_cache='other' --parts 5").assert(0, &["24 utterances"]);
    let entries = || {
        corpus
            .0
            .path()
            .join("other")
            .read_dir()
            .unwrap()
            .map(|own| own.unwrap().metadata().unwrap().modified().unwrap())
    };
    let built = Vec::from_iter(entries());
    assert_eq!(corpus.run("dump c.toml --set index_cache='other'").stdout, expected);
    assert!(entries().eq(built) && !corpus.0.path().join("other/.parts").exists());
    corpus.run("index train.toml --part 0/2").assert(2, &["no `index_cache`"]);
}

#[test]
fn a_merged_check_reports_as_one_process() {
    let corpus = corpus(&[3, 10]);
    corpus.append("c.csv", "gone,wav/gone.wav,word,0\nmute,wav/0.wav,,0\n");
    let rounded = |text: &str| {
        let mut report: Value = serde_json::from_str(text).unwrap();
        let hours = &mut report["corpus"]["streams"][0]["audio"]["hours"];
        *hours = (hours.as_f64().unwrap() * 1e12).round().into();
        report
    };
    for more in
        ["", " --set concatenate={seconds=2}", " --set streams={audio={}} --set windows={seconds=0.3}"]
    {
        let whole = corpus.run(&format!("check c.toml --json{more}")).assert(1, &[]);
        run_parts(&corpus, &format!("check c.toml -o report.json{more}"), 0..5, 5);
        let merged = corpus.run("merge report.json").assert(1, &["NaN", "Sequences"]);
        let saved = std::fs::read_to_string(corpus.0.path().join("report.json")).unwrap();
        assert_eq!((rounded(&saved), merged.stderr), (rounded(&whole.stdout), whole.stderr), "{more}");
    }
    assert!(!has_hidden_files(&corpus, "."));
    corpus.run("check c.toml --part 0/2").assert(2, &["needs --output"]);
    corpus.run("check c.toml -o c.csv").assert(2, &["is no report"]);
}
