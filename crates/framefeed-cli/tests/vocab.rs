//! `framefeed vocab`, and `framefeed completions`.

use crate::tiny_corpus::TinyCorpus;
use framefeed_mlf::{Entry, Label, MlfWriter};

#[test]
fn names_are_sorted_and_counted_over_all_the_files() {
    let corpus = TinyCorpus::new();
    corpus.add("u", &[0.0; 8], &[("sil", 1), ("ah", 2), ("sil", 1)]);
    corpus.append("more.mlf", "\u{feff}#!MLF!#\r\n\"v.lab\"\r\n0 1 b -3.5 WORD\r\n///\r\n0 1 other\r\n.\r\n");
    corpus.append("more.mlf", "\"*\" -> \"redirected\"\n");
    corpus.append("redirected/w.lab", "ah\n");
    corpus.append("folder/deep/x.rec", "0 5 zh\n");
    corpus.append("folder/notes.txt", "no label\n");
    assert_eq!(corpus.run("vocab train.mlf").assert(0, &[]).stdout, "ah\nsil\n");
    let counted = corpus.run("vocab *.mlf folder --counts").assert(0, &[]);
    assert_eq!(counted.stdout, "ah\t2\nb\t1\nsil\t2\nzh\t1\n");
}

#[test]
fn it_reads_textgrids_ctm_and_label_files_of_any_name() {
    let corpus = TinyCorpus::new();
    let tier = |name, label| format!("\"IntervalTier\" \"{name}\" 0 1 2 0 0.5 \"\" 0.5 1 \"{label}\"\n");
    let grid = format!(
        "\"ooTextFile\" \"TextGrid\" 0 1 <exists> 2\n{}{}",
        tier("words", "a b"),
        tier("phones", "ah")
    );
    corpus.append("aligned/s/u.TextGrid", grid);
    corpus.append("words.ctm", "u 1 0 1 yes\nv 1 0 1 no\n");
    corpus.append("u.PHN", "0 480 h#\n");
    assert_eq!(corpus.run("vocab aligned --tier words").assert(0, &[]).stdout, "\"a b\"\n");
    assert_eq!(corpus.run("vocab words.ctm *.PHN").assert(0, &[]).stdout, "h#\nno\nyes\n");
    corpus.run("vocab aligned").assert(1, &["u.TextGrid", "\"words\", \"phones\""]);
    corpus.run("vocab u.PHN --tier words").assert(2, &["--tier"]);
    corpus.run("vocab words.ctm -o words.ctm").assert(2, &["is an input"]);
    corpus
        .run("info aligned/s/u.TextGrid")
        .assert(0, &["Praat TextGrid", "tier phones, 2 intervals", "0.5 1 ah"]);
    corpus.append("phones.txt", "<eps> 0\nsil 1\n");
    corpus.run("info phones.txt").assert(0, &["state list"]);
    corpus.append("numbered.txt", "2001 1 0 0.1 a\n");
    corpus.run("vocab numbered.txt").assert(1, &["expected an MLF"]);
    corpus.run("info words.ctm").assert(0, &["CTM", "v 1 0 1 no"]);
    corpus.append("all.uem", "u 1 0 5\n");
    corpus.run("info all.uem").assert(0, &["UEM", "`regions`"]);
}

#[test]
fn the_output_is_a_state_list_whatever_the_names() {
    let names: [&[u8]; 14] = [
        b"a",
        b"\"a\"",
        b"'a'",
        b"'em",
        b" a",
        b"a b",
        b"a\nb",
        b"a\\b",
        b"\\141",
        b"",
        b"7",
        b".",
        b"\xFF\xFE",
        b"\xEF\xBB\xBFa",
    ];
    let corpus = TinyCorpus::new();
    let mut writer = MlfWriter::create(corpus.0.path().join("train.mlf")).unwrap();
    writer.write(&Entry::new(&b"u.lab"[..], names.map(Label::untimed).into())).unwrap();
    writer.finish().unwrap();
    corpus.add("u", &[0.0; 28], &[]);
    corpus.run("vocab train.mlf -o states.list").assert(0, &[]);
    corpus.run("check train.toml").assert(0, &["14 classes, none unused"]);
}

#[test]
fn bad_input_is_named() {
    let corpus = TinyCorpus::new();
    corpus.run("vocab train.mlf").assert(1, &["train.mlf: found no labels"]);
    corpus.run("vocab gone.mlf").assert(1, &["gone.mlf"]);
    corpus.append("binary.mlf", b"MLF\x02\0\x01\0a");
    corpus.run("vocab binary.mlf").assert(1, &["binary.mlf", "a binary MLF"]);
    corpus.append("train.mlf", "\"u.lab\"\n0 100000\n.\n");
    corpus.run("vocab train.mlf").assert(1, &["train.mlf, line 3", "\"u.lab\"", "expected a name"]);
}

#[test]
fn the_output_never_replaces_an_input() {
    let corpus = TinyCorpus::new();
    corpus.add("u", &[0.0; 2], &[("sil", 1)]);
    corpus.run("vocab train.mlf -o ./train.mlf").assert(2, &["is an input"]);
    assert_eq!(corpus.run("vocab train.mlf").stdout, "sil\n");
}

#[test]
fn completions_know_the_commands_and_their_options() {
    let corpus = TinyCorpus::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        corpus.run(&format!("completions {shell}")).assert(0, &["framefeed", "vocab", "counts"]);
    }
    corpus.run("completions cmd").assert(2, &["bash"]);
}
