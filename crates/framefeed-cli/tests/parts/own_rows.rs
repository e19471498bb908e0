//! Parts without an index, which scan only their own rows.

use super::{corpus, dump, run_parts};
use crate::tiny_corpus::TinyCorpus;

const ROWS: usize = 3000;

/// Runs all the parts and their merge, and compares that with one process. It gives what the parts and the merge logged.
fn assert_as_whole(corpus: &TinyCorpus, config: &str, count: usize) -> [String; 2] {
    corpus.run(&format!("extract {config} -o whole.ark --force")).assert(0, &[]);
    let part = |number| {
        let command = format!("extract {config} -o f.ark --force --part {number}/{count}");
        corpus.run(&command).assert(0, &[]).stderr
    };
    let mut of_parts = String::from_iter((0..count).rev().map(part));
    of_parts.extend(corpus.0.path().join(".f.ark.parts/index").exists().then_some("WHOLE SCAN"));
    let of_merge = corpus.run("merge f.ark").assert(0, &[]).stderr;
    assert!(dump(corpus, "kaldi", "f.scp") == dump(corpus, "kaldi", "whole.scp"), "{config}");
    [of_parts, of_merge]
}

/// A config for a manifest of over a megabyte, whose stream is each row's number.
fn large(
    corpus: &TinyCorpus,
    name: &str,
    format: &str,
    start: &str,
    row: impl Fn(usize, &str) -> String,
) -> String {
    let rows = (0..ROWS).map(|number| row(number, &"la ".repeat(100 + number % 50)));
    corpus.append(name, start.to_owned() + &String::from_iter(rows));
    corpus.append(
        &format!("{name}.toml"),
        format!("corpora.c = {{ format = '{format}', path = '{name}' }}\nstreams.n = {{}}"),
    );
    format!("{name}.toml")
}

#[test]
fn large_manifests_are_divided_at_their_lines_however_they_were_saved() {
    let corpus = TinyCorpus::new();
    let json = |number, text: &str| {
        format!(r#"{{"audio_filepath": "{number}.wav", "n": {number}, "text": "{text}"}}"#)
    };
    let configs = [
        large(&corpus, "a.json", "nemo", "", |number, text| json(number, text) + "\n"),
        large(&corpus, "b.json", "nemo", "\u{feff}# train\r\n", |number, text| {
            json(number, text).replace("}", r#", "snr": NaN}"#) + "\r\n\r\n"
        }),
        large(&corpus, "c.json", "table", "[\n", |number, text| {
            json(number, text) + if number + 1 < ROWS { ",\n" } else { "]" }
        }),
        large(&corpus, "d.csv", "table", "Title\n\nid,n,text\n", |number, text| {
            format!("u{number},{number},\"{text}, la\"\n")
        }),
        large(&corpus, "e.csv", "table", "id,n,text\n", |number, text| match number {
            ..100 => format!("u{number},{number},{text}\n"),
            _ => format!("u{number},{number},\"{text}\nand more\"\n"),
        }),
        large(&corpus, "f.tsv", "table", "id\tn\ttext\r", |number, text| {
            format!("u{number}\t{number}\t{text}\r")
        }),
    ];
    for config in configs {
        assert_eq!(assert_as_whole(&corpus, &config, 7), ["", ""], "{config}");
    }
}

#[test]
fn a_part_reads_no_line_and_no_shard_of_another() {
    let corpus = corpus(&[]);
    let config = large(&corpus, "a.json", "nemo", "", |number, text| match number {
        1000..2000 => format!("not JSON: {text}\n"),
        _ => format!("{{\"audio_filepath\": \"{number}.wav\", \"n\": 1, \"text\": \"{text}\"}}\n"),
    });
    let command = format!("extract {config} -o e.ark --set strict=true --part");
    corpus.run(&format!("{command} 3/4")).assert(0, &[]);
    corpus.run(&format!("{command} 1/4")).assert(1, &["a.json, line 1001"]);

    corpus.run("pack c.toml -o shards --parts 4").assert(0, &[]);
    let shards = "c.toml --set corpora.c={format='webdataset',path='shards/*.tar'}";
    for config in [shards.to_owned(), format!("{shards} --set index_cache='index'")] {
        assert_eq!(assert_as_whole(&corpus, &config, 9), ["", ""]);
        let archives = corpus.run(&format!("extract {config} -o g.ark --force --parts 9")).stdout;
        assert_eq!(archives.matches(".ark").count(), 4, "no shard is divided");
    }
    let first = corpus.0.path().join("shards/shard-000000.tar");
    std::fs::write(&first, vec![b'x'; first.metadata().unwrap().len() as usize]).unwrap();
    run_parts(&corpus, &format!("extract {shards} -o h.ark"), [1], 2);
    corpus.run(&format!("extract {shards} -o h.ark --part 0/2")).assert(1, &["shard-000000.tar"]);
}

#[test]
fn folders_and_directories_are_divided_by_their_rows() {
    let corpus = corpus(&[]);
    corpus.append("data/wav.scp", String::from_iter((0..12).map(|own| format!("k{own:02} wav/{own}.wav\n"))));
    corpus.append("f.toml", "streams.audio.features.bins = 4\n");
    let [folder, kaldi, audio] =
        ["folder',path='wav'", "kaldi-dir',path='data'", "audio',path='data/wav.scp'"];
    for corpora in [
        format!("a={{format='{folder}}}"),
        format!("a={{format='{audio}}}"),
        format!("a={{format='{folder}}},b={{format='{kaldi}}}"),
    ] {
        assert_eq!(assert_as_whole(&corpus, &format!("f.toml --set corpora={{{corpora}}}"), 5), ["", ""]);
    }
}

#[test]
fn what_only_the_whole_corpus_tells_is_as_in_one_process() {
    let corpus = corpus(&[]);
    let [_, merge] = assert_as_whole(&corpus, "c.toml --set corpora.d={format='table',path='c.csv'}", 4);
    assert!(
        merge.contains("part 2 is done again")
            && merge.contains("some of its keys")
            && !merge.contains("part 1")
    );

    let line = |number: usize, more: &str| {
        let path = corpus.0.path().join(format!("wav/{number}.wav"));
        format!("{{\"audio_filepath\": {path:?}, \"duration\": 0.1, \"id\": {number}{more}}}\n")
    };
    // A line without an offset is the start of its file only because a later one cuts that.
    corpus.append("whole.json", line(11, "") + &line(10, ""));
    corpus.append("cut.json", line(11, ", \"offset\": 0.5") + &line(10, ", \"offset\": 0.5"));
    corpus.append("all.json", String::from_iter((0..12).map(|own| line(own, ""))));
    let nemo = |paths: &str, more: &str| {
        format!("c.toml --set corpora.c={{format='nemo',path={paths}}} --set streams={{{more}}}")
    };
    for config in [
        nemo("['whole.json','cut.json']", "audio={}"),
        nemo("'all.json'", "audio={augment={gain_db=[-9,9]}}"),
        nemo("'all.json'", "audio={},id={tokenizer='label'}"),
    ] {
        assert!(assert_as_whole(&corpus, &config, 4)[0].contains("WHOLE SCAN"), "{config}");
    }
    assert_eq!(assert_as_whole(&corpus, "c.toml --set select={keys=['s0/u0','s1/u11']}", 4)[1], "");
    corpus
        .run("extract c.toml -o g.ark --parts 4 --set select={exclude=['u4']}")
        .assert(2, &["other folders"]);
    corpus
        .run("extract c.toml -o h.ark --parts 4 --set select={min_seconds=9}")
        .assert(1, &["no part has a sequence"]);
}

#[test]
fn a_share_of_losses_is_one_of_the_whole_corpus() {
    let corpus = corpus(&[0, 1]);
    corpus.run("extract c.toml -o f.ark --parts 4 --set max_errors='20%'").assert(0, &["have skipped: 2"]);
    corpus.run("extract c.toml -o g.ark --parts 4 --set max_errors='10%'").assert(1, &["2 of 12"]);
}
