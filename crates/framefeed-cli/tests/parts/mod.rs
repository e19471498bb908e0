//! Jobs in parts, against the same jobs in one process.

mod own_rows;
mod reports;

use framefeed_audio::{float_wav_bytes, wav_bytes};
use serde_json::Value;

use crate::tiny_corpus::TinyCorpus;

const CONFIG: &str =
    "[corpora.c]\nformat = 'table'\npath = 'c.csv'\n[streams.audio]\nfeatures.bins = 4\n[streams.text]\n";

/// `c.toml` reads twelve utterances of different lengths. The audio of those that are `damaged` has a NaN.
fn corpus(damaged: &[usize]) -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.append("c.toml", CONFIG);
    corpus.append("c.csv", "id,audio,text,speaker\n");
    for number in 0..12 {
        let tone = Vec::from_iter(
            (0..8000 + 900 * number).map(|at| 0.3 * ((at * (number + 1)) as f32 / 40.0).sin()),
        );
        let file = match damaged.contains(&number) {
            true => float_wav_bytes(&tone, 16_000, 1)
                .map(|own| [&own[..own.len() - 4], &f32::NAN.to_le_bytes()].concat()),
            false => wav_bytes(&tone, 16_000, 1),
        };
        corpus.append(&format!("wav/{number}.wav"), file.unwrap());
        corpus.append("c.csv", format!("s{0}/u{number},wav/{number}.wav,word {number},{0}\n", number % 2));
    }
    corpus
}

fn run_parts(corpus: &TinyCorpus, command: &str, numbers: impl IntoIterator<Item = usize>, count: usize) {
    numbers
        .into_iter()
        .for_each(|number| _ = corpus.run(&format!("{command} --part {number}/{count}")).assert(0, &[]));
}

fn dump(corpus: &TinyCorpus, format: &str, path: &str) -> String {
    let stream = format!("streams={{x={{format='{format}',path='{path}'}}}}");
    corpus.run(&format!("dump train.toml --set {stream} --set order={{shuffle=false}}")).assert(0, &[]).stdout
}

fn has_hidden_files(corpus: &TinyCorpus, folder: &str) -> bool {
    let mut entries = corpus.0.path().join(folder).read_dir().unwrap();
    entries.any(|entry| entry.unwrap().file_name().to_string_lossy().starts_with('.'))
}

#[test]
fn merged_archives_read_as_those_of_one_process() {
    let corpus = corpus(&[3]);
    corpus.append("m.toml", format!("{CONFIG}[corpora.d]\nformat = 'table'\npath = 'c.csv'\nweight = 2\n"));
    let augment = "streams.audio.augment={speed=[0.9,1.0,1.1],gain_db=[-6,6]}";
    let configs = [
        "c.toml".into(),
        format!("c.toml --set {augment} --set index_cache='index'"),
        format!("m.toml --set corpora.c.weight=1 --set {augment}"),
        "c.toml --set verify='open'".into(),
        "c.toml --set concatenate={seconds=2}".into(),
        "c.toml --set streams={audio={}} --set windows={seconds=0.3}".into(),
    ];
    for (case, config) in configs.iter().enumerate() {
        corpus.run(&format!("extract {config} -o whole{case}.ark")).assert(0, &[]);
        // The last has more parts than utterances.
        for count in [1, 3, 26] {
            let output = format!("p{case}-{count}");
            run_parts(&corpus, &format!("extract {config} -o {output}.ark"), (0..count).rev(), count);
            corpus.run(&format!("merge {output}.ark")).assert(0, &[&format!("{output}.scp")]);
            let [got, expected] =
                [output, format!("whole{case}")].map(|own| dump(&corpus, "kaldi", &format!("{own}.scp")));
            assert_eq!(got, expected, "{config}, in {count} parts");
        }
    }
    for (output, format, path) in [
        ("a.chunk --archives 2", "htk", "a.scp"),
        ("b.npz", "npy", "b.{1..3}.npz"),
        ("c --to htk-files", "htk", "c.scp"),
    ] {
        corpus.run(&format!("extract c.toml --parts 3 -o {output}")).assert(0, &[]);
        assert_eq!(dump(&corpus, format, path), dump(&corpus, "kaldi", "whole0.scp"), "{output}");
    }
    assert!(!has_hidden_files(&corpus, "."));
}

#[test]
fn archives_without_a_script_are_not_left_among_older_ones() {
    let corpus = corpus(&[]);
    corpus.run("extract c.toml -o f.npz --parts 13").assert(0, &[]);
    corpus.run("extract c.toml -o g.npz --archives 13").assert(0, &["g.12.npz"]);
    for (more, leftover) in [
        ("--parts 3", "g.4.npz"),
        ("--archives 2", "g.3.npz"),
        ("--archives 12 --set select={keys=['s0/u0','s1/u1']}", "g.3.npz"),
        ("--parts 12 --set select={keys=['s1/u11']}", "g.1.npz"),
    ] {
        corpus
            .run(&format!("extract c.toml -o g.npz --force {more}"))
            .assert(2, &[leftover, "older archives"]);
    }
    for same in ["f.npz --parts 13", "g.npz --archives 12", "g.npz"] {
        corpus.run(&format!("extract c.toml --force -o {same}")).assert(0, &[]);
    }
}

#[test]
fn examples_that_draw_on_the_whole_corpus_are_those_of_one_process() {
    let corpus = corpus(&[3]);
    let rows = (0..1500).map(|own| format!("k{own},wav/{}.wav,word,{}\n", 4 + own % 8, own % 7));
    corpus.append("c.csv", String::from_iter(rows));
    for more in [
        "concatenate={seconds=3}",
        "overlap={talkers=2}",
        "streams={audio={},other={field='audio',other_of='speaker',features={bins=4}}} --stream other",
    ] {
        let whole = corpus.run(&format!("extract c.toml -o whole.ark --force --set {more}")).assert(0, &[]);
        let parts = corpus.run(&format!("extract c.toml -o f.ark --force --parts 3 --set {more}"));
        let skipped = whole.stderr.matches("skipped").count();
        parts.assert(0, &["f.3.ark", &format!("have skipped: {skipped}")]);
        assert!(dump(&corpus, "kaldi", "f.scp") == dump(&corpus, "kaldi", "whole.scp"), "{more}");
    }
    let samples = |more: &str| {
        corpus.run(&format!("stats c.toml --set concatenate={{seconds=3}} -o c.stats{more}")).assert(0, &[]);
        let json = std::fs::read(corpus.0.path().join("c.stats")).unwrap();
        serde_json::from_slice::<Value>(&json).unwrap()["streams"]["audio"]["samples"].as_u64().unwrap()
    };
    assert_eq!(samples(" --parts 3"), samples(""));
}

#[test]
fn merged_statistics_and_shards_are_those_of_one_process() {
    let corpus = corpus(&[3]);
    let numbers = |json: &[u8]| -> Vec<f64> {
        let audio = &serde_json::from_slice::<Value>(json).unwrap()["streams"]["audio"];
        let columns = ["mean", "variance"].into_iter().flat_map(|name| audio[name].as_array().unwrap());
        columns.chain([&audio["samples"]]).map(|number| number.as_f64().unwrap()).collect()
    };
    let whole = numbers(corpus.run("stats c.toml").stdout.as_bytes());
    run_parts(&corpus, "stats c.toml -o c.stats", 0..20, 20);
    corpus.run("merge c.stats").assert(0, &["have skipped: 1"]);
    let merged = numbers(&std::fs::read(corpus.0.path().join("c.stats")).unwrap());
    assert!(whole.len() == 9 && whole.iter().zip(merged).all(|(a, b)| (a - b).abs() < 1e-9));
    corpus.run("stats c.toml --part 0/2").assert(2, &["needs --output"]);

    for (folder, more) in [("plain", ""), ("composed", " --set concatenate={seconds=2}")] {
        corpus.run(&format!("pack c.toml -o {folder}1{more}")).assert(0, &[]);
        run_parts(&corpus, &format!("pack c.toml -o {folder}4{more}"), 0..4, 4);
        corpus
            .run(&format!("merge {folder}4/"))
            .assert(0, &["11 utterances into 4 shards", "{000000..000003}"]);
        let [got, expected] = [4, 1].map(|count| {
            let shards = format!("corpora.c={{format='webdataset',path='{folder}{count}/*.tar'}}");
            corpus
                .run(&format!("dump c.toml --set {shards} --set order={{shuffle=false}}"))
                .assert(0, &[])
                .stdout
        });
        assert!(got == expected && !has_hidden_files(&corpus, &format!("{folder}4")));
    }
}

#[test]
fn a_rerun_does_only_what_is_missing() {
    let (corpus, command) = (corpus(&[]), "extract c.toml -o f.ark");
    corpus.run("extract c.toml -o whole.ark").assert(0, &[]);
    corpus.run("merge f.ark").assert(2, &["no finished parts"]);
    run_parts(&corpus, command, [0, 2], 5);
    corpus.run(&format!("{command} --part 2/5")).assert(0, &["part 2/5 has been done before"]);
    corpus.run("merge f.ark").assert(1, &["3 of 5 parts are missing: 1,3,4"]);
    assert!(!corpus.0.path().join("f.1.ark").exists());
    // Were the first part done again, it would lack this.
    std::fs::remove_file(corpus.0.path().join("wav/1.wav")).unwrap();
    corpus.run(command).assert(0, &["f.5.ark"]);
    assert_eq!(dump(&corpus, "kaldi", "f.scp"), dump(&corpus, "kaldi", "whole.scp"));
    corpus.run(&format!("{command} --part 2/5")).assert(2, &["this exists"]);
    assert!(!has_hidden_files(&corpus, "."));
}

#[test]
fn no_part_is_merged_whose_audio_or_transcripts_have_changed() {
    let corpus = corpus(&[]);
    let write = |name: &str, bytes: &[u8]| std::fs::write(corpus.0.path().join(name), bytes).unwrap();
    for (name, config) in [("bytes", "c.toml"), ("hours", "c.toml --set index_cache='index'")] {
        let command = format!("extract {config} -o {name}.ark");
        run_parts(&corpus, &command, 0..3, 3);
        write("wav/1.wav", &wav_bytes(&[name.as_bytes()[0] as f32 / 256.0; 8900], 16_000, 1).unwrap());
        let rerun = if name == "bytes" { command } else { "merge hours.ark".into() };
        let rerun = corpus.run(&rerun).assert(0, &["part 0 is done again", "1.wav has changed"]);
        assert!(!rerun.stderr.contains("part 1"));
        corpus.run(&format!("extract {config} -o whole.ark --force")).assert(0, &[]);
        assert_eq!(dump(&corpus, "kaldi", &format!("{name}.scp")), dump(&corpus, "kaldi", "whole.scp"));
    }

    let command = "pack c.toml --set index_cache='index' -o shards";
    run_parts(&corpus, command, [0], 2);
    run_parts(&corpus, "pack c.toml -o refused", [0], 2);
    let table = std::fs::read_to_string(corpus.0.path().join("c.csv")).unwrap();
    write("c.csv", table.replace("word", "edit").as_bytes());
    corpus.run("pack c.toml -o refused").assert(2, &["part 0 was made of another corpus"]);
    run_parts(&corpus, command, [1], 2);
    corpus.run("merge shards").assert(0, &["part 0 is done again", "c.csv has changed"]);
    let shard = std::fs::read(corpus.0.path().join("shards/shard-000000.tar")).unwrap();
    assert!(shard.windows(6).any(|own| own == b"edit 0") && !shard.windows(4).any(|own| own == b"word"));
}

#[test]
fn a_transcript_costs_only_its_part_and_a_new_config_none() {
    let corpus = corpus(&[]);
    for chapter in 0..4 {
        let audio = std::fs::read(corpus.0.path().join("wav/0.wav")).unwrap();
        corpus.append(&format!("libri/1/{chapter}/1-{chapter}-0.wav"), audio);
        corpus.append(&format!("libri/1/{chapter}/1-{chapter}.trans.txt"), format!("1-{chapter}-0 WORD"));
    }
    run_parts(&corpus, "pack libri -o shards", 0..4, 4);
    corpus.append("libri/1/2/1-2.trans.txt", " MORE");
    assert_eq!(
        corpus.run("merge shards").assert(0, &["part 2 is done again"]).stderr.matches("again").count(),
        1
    );

    run_parts(&corpus, "extract c.toml -o f.ark", 0..2, 2);
    run_parts(&corpus, "extract c.toml -o g.ark", 0..2, 2);
    corpus.append("c.toml", "[streams.speaker]\n");
    corpus.run("merge f.ark").assert(0, &["f.scp"]);
    corpus.append("wav/0.wav", "more");
    corpus.run("merge g.ark").assert(2, &["0.wav: this has changed since part 0 read it"]);
    std::fs::remove_dir_all(corpus.0.path().join("wav")).unwrap();
    corpus.run("merge g.ark").assert(0, &["g.scp"]);
}

#[test]
fn a_long_run_divides_itself_and_leaves_the_same_files() {
    let corpus = TinyCorpus::new();
    corpus.append("a.wav", wav_bytes(&[0.25, 0.5], 16_000, 1).unwrap());
    corpus.append("c.csv", "id,audio,duration,n\n");
    corpus
        .append("c.csv", String::from_iter((0..100_000).map(|own| format!("u{own},a.wav,0.000125,{own}\n"))));
    corpus.append("c.toml", "corpora.c = { format = 'table', path = 'c.csv' }\nstreams.n = {}\n");
    let read = |name: &str| std::fs::read(corpus.0.path().join(name)).unwrap();
    corpus.run("extract c.toml -o f.ark --parts 1").assert(0, &[]);
    let expected = [read("f.ark"), read("f.scp")];
    let crash = |command: &str| {
        let mut run = std::process::Command::new(env!("CARGO_BIN_EXE_framefeed"));
        let mut run = run.current_dir(&corpus.0).args(command.split(' ')).spawn().unwrap();
        while !corpus.0.path().join(".f.ark.parts/000001").exists() {
            assert!(run.try_wait().unwrap().is_none());
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        run.kill().and_then(|()| run.wait()).unwrap();
        // The first part's archive becomes the start of the whole, so this link shows whether it is kept.
        _ = std::fs::remove_file(corpus.0.path().join("first"));
        std::fs::hard_link(corpus.0.path().join(".f.ark.parts/000000/f.ark"), corpus.0.path().join("first"))
            .unwrap();
    };
    let command = "extract c.toml -o f.ark --force";
    crash(&format!("{command} --text"));
    corpus.run(command).assert(0, &[]);
    assert!(read("f.ark") == expected[0] && read("first") != expected[0]);
    crash(command);
    corpus.run(command).assert(0, &[]);
    assert!(read("first") == expected[0]);
    assert!([read("f.ark"), read("f.scp")] == expected && !has_hidden_files(&corpus, "."));
}

#[test]
fn a_merge_that_was_stopped_goes_on() {
    let corpus = corpus(&[]);
    corpus.run("extract c.toml -o whole.ark").assert(0, &[]);
    for (name, rerun) in [("f", "merge f.ark"), ("g", "extract c.toml -o g.ark")] {
        run_parts(&corpus, &format!("extract c.toml -o {name}.ark"), 0..3, 3);
        corpus.append(&format!(".{name}.ark.parts/merging"), "");
        let [staged, target] = [format!(".{name}.ark.parts/000000/{name}.1.ark"), format!("{name}.1.ark")];
        std::fs::rename(corpus.0.path().join(staged), corpus.0.path().join(target)).unwrap();
        corpus.run(rerun).assert(0, &[]);
        assert_eq!(dump(&corpus, "kaldi", &format!("{name}.scp")), dump(&corpus, "kaldi", "whole.scp"));
    }
}

#[test]
fn workers_that_take_the_same_parts_do_no_harm() {
    let corpus = corpus(&[]);
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| run_parts(&corpus, "extract c.toml -o f.ark", 0..3, 3)));
    });
    corpus.run("merge f.ark").assert(0, &[]);
    corpus.run("extract c.toml -o whole.ark").assert(0, &[]);
    assert_eq!(dump(&corpus, "kaldi", "f.scp"), dump(&corpus, "kaldi", "whole.scp"));
}

#[test]
fn a_part_of_another_job_is_refused_by_name() {
    let corpus = corpus(&[]);
    run_parts(&corpus, "extract c.toml -o f.ark", [0], 2);
    for (command, cause) in [
        ("extract c.toml -o f.ark --part 1/3", "part 0 is one of 2 parts, not of 3"),
        ("extract c.toml -o f.ark --part 1/2 --compress", "part 0 was made with another config"),
        (
            "extract c.toml -o f.ark --part 0/2 --set streams.audio.features.bins=5",
            "made with another config",
        ),
        ("stats c.toml -o f.ark --part 1/2", "part 0 is of `extract`, not of `stats`"),
        ("extract c.toml -o f.ark --part 2/2", "there is no part 2 of 2"),
        ("extract c.toml -o g.ark --ray", "framefeed[ray]"),
    ] {
        corpus.run(command).assert(2, &[cause]);
    }
    run_parts(&corpus, "extract ./c.toml -o ./f.ark --set prefetch.threads=1", [1], 2);
    std::fs::rename(corpus.0.path().join(".f.ark.parts"), corpus.0.path().join(".g.ark.parts")).unwrap();
    corpus.run("merge g.ark").assert(2, &["these parts were made for", "f.ark"]);
    std::fs::rename(corpus.0.path().join(".g.ark.parts"), corpus.0.path().join(".f.ark.parts")).unwrap();
    corpus.append("f.scp", "mine");
    corpus.run("merge f.ark").assert(2, &["f.scp", "this exists"]);
    corpus.append("c.csv", "new,wav/0.wav,word,0\n");
    for command in ["extract c.toml -o f.ark", "merge f.ark"] {
        corpus.run(command).assert(2, &["part 0 was made of another corpus", ".f.ark.parts"]);
    }
}

#[test]
fn skips_are_summed_under_one_limit() {
    let corpus = corpus(&[0, 6, 11]);
    corpus.append("c.csv", "gone,wav/gone.wav,word,0\n");
    run_parts(&corpus, "extract c.toml -o f.ark --set max_errors=3", 0..3, 3);
    corpus.run("merge f.ark").assert(1, &["in all the parts: 4; allowed: 3"]);
    corpus.run("extract c.toml -o f.ark --set max_errors='30%'").assert(1, &["4 of 13", "allowed: 3"]);
    corpus.run("extract c.toml -o f.ark --set max_errors=4").assert(0, &["have skipped: 4"]);
}
