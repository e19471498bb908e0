//! Hints that name the cause, in messages that are short and harmless to a terminal.

use framefeed::{Config, ErrorKind};
use framefeed_tests::*;

use super::{assert_says, corpus, only, warnings};

fn joined(script: &str, alignments: &str) -> Folder {
    let streams = ["format='htk', path='s.scp'", "format='kaldi-alignment', path='ali'"];
    let folder = corpus(&streams, &[("s.scp", script), ("ali", alignments)]);
    folder.features("a", 1, "USER", &[1.0]);
    folder
}

#[test]
fn keys_that_nearly_match_get_the_hint_that_helps() {
    for (script, alignments, hint) in [
        ("sp0.9-u=a", "sp0.9-u 0\n", "\".9-u\" taken for an extension"),
        ("u1=a", "U1 0\n", "differ only in case"),
        ("d/u=a", "u 0\n", "basename"),
    ] {
        let error = joined(script, alignments).read(&[]).unwrap_err();
        assert_says(&error, ErrorKind::MissingKey, &["no key in common", hint]);
        assert_eq!(error.message().contains("basename"), hint == "basename");
    }
    assert!(!joined("u=a", "v 0\n").read(&[]).unwrap_err().message().contains('('));
    let error = joined("u=a\nv=a", "u 0\nV 0\n").read(&["strict=true"]).unwrap_err();
    assert_says(&error, ErrorKind::MissingKey, &["no entry", "differ only in case"]);
    let warning = only(warnings(&joined("sp0.9-u=a\nsp0.9-v=a", "sp0 0\n"), &[]));
    assert_says(&warning, ErrorKind::RepeatedKey, &["\".9-v\" was taken for an extension"]);
}

#[test]
fn a_script_of_hcopy_is_named_however_its_paths_are_written() {
    for line in
        ["/data/wav/u.wav\t/data/mfc/u.mfc", "wav/u.sph mfc/u.mfc", "C:\\u.wav C:\\u.mfc", "u.wav u.plp"]
    {
        assert_says(&joined(line, "u 0\n").read(&[]).unwrap_err(), ErrorKind::Io, &["script of HCopy"]);
    }
}

#[test]
fn single_quotes_in_a_script_are_dropped() {
    for line in ["'u.mfc'='a'", "'u.mfc=a[0,0]'", "u = 'a'[0,0]", "\"u\"='a'"] {
        assert_eq!(keys(&joined(line, "u 0\n").read(&[]).unwrap()), ["u"], "{line}");
    }
}

#[test]
fn no_message_holds_a_control_character() {
    let folder = joined("u=gone\x1B]0;x\x07\u{9B}\u{202E}.mfc", "u 0\n");
    let error = folder.read(&[]).unwrap_err().to_string();
    assert!(error.contains(r"gone\u001b]0;x\u0007\u009b\u202e.mfc"), "{error:?}");
    for text in [
        "\"\\u001b[2J\" = 1",
        "device = \"\\u001b\"",
        "x \x1B[2J",
        "streams.\"\\u001b\" = { format = 'htk' }",
    ] {
        let error = Config::parse(text, "", &[] as &[&str]).unwrap_err();
        assert!(!format!("{error}{}", error.message()).contains('\x1B'), "{error:?}");
    }
}

#[test]
fn a_long_line_in_a_config_gives_a_short_message() {
    let long = "x".repeat(100_000);
    for text in [
        format!("\n{long}"),
        format!("{long} = 1"),
        format!("verify = '{long}'"),
        format!("strict = '{long}"),
    ] {
        assert!(Config::parse(&text, "", &[] as &[&str]).unwrap_err().to_string().len() < 2500);
    }
    let error = Config::parse("strict = true\nverify = open", "", &[] as &[&str]).unwrap_err();
    assert_says(&error, ErrorKind::Config, &["line 2", "column 10", "verify = open"]);
    let folder = corpus(&[], &[("train.toml", &long.repeat(200))]);
    assert_says(&folder.read(&[]).unwrap_err(), ErrorKind::Config, &["limit"]);
}

#[test]
fn data_in_place_of_a_config_is_named() {
    let folder = corpus(&[], &[("raw.scp", "u raw.ark:2\n"), ("t.mlf", "#!MLF!#\n\"u.lab\"\n")]);
    for (name, words) in [("raw.scp", "line 1"), ("t.mlf", "a text MLF")] {
        let error = Config::load(folder.path(name)).unwrap_err();
        assert_says(&error, ErrorKind::Config, &[name, "expected a config", words, "framefeed info"]);
    }
}
