//! Text MLFs: the parser, the writer, and labels as class ids.

use std::borrow::Cow;

use framefeed_core::{ErrorKind, Place, Result};
use framefeed_io::Deserializer;
use framefeed_io::files::InputFiles;
use framefeed_mlf::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

struct Labels {
    mlf: MlfDeserializer,
    _folder: tempfile::TempDir,
}

fn open(files: &[(&str, &[u8])], change: impl FnOnce(MlfOptions) -> MlfOptions) -> Result<Labels> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("states"), "a\nb\nsil\n\u{e9}\n'em\n7\nr\\").unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let options = change(MlfOptions::new(InputFiles::new(folder.path(), files[0].0)).states("states"));
    Ok(Labels { mlf: MlfDeserializer::open("labels", &options)?, _folder: folder })
}

impl Labels {
    fn ids(&self, key: &str) -> Result<Vec<u32>> {
        Ok(self.mlf.read(self.mlf.find(key.as_bytes()).unwrap_or_else(|| panic!("no {key}")))?.to_vec())
    }
}

/// The ids of one entry, whose first label is on line 3. Blank lines follow, so that plain lines
/// take the short cut; the result must be the same without them.
fn entry(body: &str, change: impl Fn(MlfOptions) -> MlfOptions) -> Result<Vec<u32>> {
    let [short, long] = [0, 200].map(|blank| {
        let text = format!("#!MLF!#\n\"u.lab\"\n{body}\n.{}", "\n".repeat(blank));
        open(&[("x.mlf", text.as_bytes())], &change)?.ids("u")
    });
    assert_eq!(short.as_ref().map_err(|error| error.kind()), long.as_ref().map_err(|error| error.kind()));
    long
}

#[test]
fn the_parser_gives_every_detail() {
    let text =
        b"#!MLF!#\n\"*/a b.lab\"\n0 10.5 s2 -1e2 ah 3 'w\\'s'\n20 x\n///\n\"12\" 4\n.\n\"*\" => \"dir\"\n";
    let levels = vec![
        Auxiliary { name: b"ah".into(), score: Some(3.0) },
        Auxiliary { name: b"w's".into(), score: None },
    ];
    let first = Label { score: Some(-100.0), auxiliary: levels, ..Label::timed(0.0, 10.5, b"s2") };
    let alternatives = vec![
        vec![first, Label { start: Some(20.0), ..Label::untimed(b"x") }],
        vec![Label { score: Some(4.0), ..Label::untimed(b"12") }],
    ];
    let redirection = Body::Redirection { folder: b"dir".into(), subfolders: true };
    let expected = [
        Entry { pattern: b"*/a b.lab".into(), body: Body::Alternatives(alternatives) },
        Entry { pattern: b"*".into(), body: redirection },
    ];
    assert_eq!(parse(text).unwrap(), expected);
    assert_eq!(parse_labels(b"0 5 a\r\n").unwrap(), [[Label::timed(0.0, 5.0, b"a")]]);
}

#[test]
fn times_round_to_the_nearest_frame_in_any_unit() {
    let bodies = [
        "0 100000 a\n100000 300000 b",
        "0 149999 a\n149999 250000 b",
        "0 99999 a\n100000 299999.5 b",
        "0 100000 a\n100000 100000 unlisted\n100000 130000 sil\n130000 300000 b",
        "0 1 a\n1.00001 3 b",
        "0\t100000   a -1.5 word\n  100000 300000 \"b\"  \n///\n0 300000 sil",
    ];
    bodies.iter().for_each(|body| assert_eq!(entry(body, |options| options).unwrap(), [0, 1, 1], "{body}"));
    assert_eq!(
        entry("0 50000 a\n50000 150000 b", |options| options.frame_period(50_000)).unwrap(),
        [0, 1, 1]
    );
    assert_eq!(
        entry("0 0.01 a\n0.01 0.03 b", |options| options.time_unit(TimeUnit::Seconds)).unwrap(),
        [0, 1, 1]
    );
    assert_eq!(entry("0 60000 a", |options| options.time_unit(TimeUnit::Frames)).unwrap().len(), 60_000);
}

#[test]
fn names_may_be_quoted_escaped_or_numeric() {
    let body = "0 1 \\303\\251\n1 2 \u{e9}\n2 3 'em\n3 4 \"'em\"\n4 5 \\'em\n5 6 7\n6 7 r\\\n7 8 r\\\\";
    assert_eq!(entry(body, |options| options).unwrap(), [3, 3, 4, 4, 4, 5, 6, 6]);
}

#[test]
fn each_bad_entry_names_its_line_and_cause() {
    let cases = [
        ("0 1 a\n1 2 zz", ErrorKind::UnknownLabel, 4, "\"zz\""),
        ("0 3", ErrorKind::Malformed, 3, "expected a name"),
        ("2 1 a", ErrorKind::Malformed, 3, "from 2 to 1"),
        ("0 2 a\n1 3 b", ErrorKind::Malformed, 4, "expected 2"),
        ("0 1 a\n3 4 b", ErrorKind::LengthMismatch, 4, "frames 1 to 2"),
        ("1 2 a", ErrorKind::LengthMismatch, 3, "frames 0 to 0"),
        ("0 1 a\nb", ErrorKind::Malformed, 4, "no times"),
        ("0 a", ErrorKind::Malformed, 3, "two times"),
        ("0 0.35 a", ErrorKind::Ambiguous, 3, "seconds"),
        ("0 999999999999999 a", ErrorKind::Limit, 3, "limit"),
        ("0 1e999 a", ErrorKind::Limit, 3, "limit"),
    ];
    for (body, kind, line, words) in cases {
        let error = entry(body, |options| options).unwrap_err();
        assert_eq!((error.kind(), error.location().unwrap().place), (kind, Place::Line(line)), "{error}");
        assert!(
            error.to_string().contains(words)
                && error.to_string().contains("x.mlf")
                && error.key().unwrap() == "u",
            "{error}"
        );
    }
}

#[test]
fn fill_covers_gaps() {
    assert_eq!(entry("1 2 a\n3 4 b", |options| options.fill("sil")).unwrap(), [2, 0, 2, 1]);
    assert_eq!(entry("0 1 a", |options| options.fill("nope")).unwrap_err().kind(), ErrorKind::Config);
}

#[test]
fn four_columns_need_no_list_and_ids_may_be_large() {
    let no_list = |mut options: MlfOptions| (options.states = None, options).1;
    assert_eq!(entry("0 1 x 70000\n1 2 y 3", no_list).unwrap(), [70_000, 3]);
    assert_eq!(
        entry("0 1 x 70000", |options| no_list(options).dim(70_000)).unwrap_err().kind(),
        ErrorKind::Dimension
    );
    assert!(entry("0 1 x -3.5", no_list).unwrap_err().message().contains("state list"));
}

#[test]
fn untimed_labels_are_one_sample_each() {
    assert_eq!(entry("a\na\n7", |options| options.reserve_blank(true)).unwrap(), [1, 1, 6]);
    assert_eq!(entry("0 9 b\n9 9 a", |options| options.ignore_times(true)).unwrap(), [1, 0]);
    let labels =
        open(&[("x.mlf", b"#!MLF!#\n\"u.lab\"\na b\n.")], |options| options.reserve_blank(true)).unwrap();
    assert!(labels.mlf.index().unwrap().warnings()[0].message().contains("several words"));
    assert_eq!(labels.mlf.streams()[0].dim(), 8);
}

#[test]
fn entries_are_found_without_dots_and_across_concatenation() {
    for joint in
        ["\n.\n", "\n", "\n.#!MLF!#\n", "#!MLF!#\n", "\r\n.\r\n\u{feff}#!MLF!#\r\n", "\r.\r", "\n.\n.\n"]
    {
        let text = format!("#!MLF!#\n\"u.lab\"\n0 1 a{joint}\"v.rec\" \n0 1 b");
        let labels = open(&[("x.mlf", text.as_bytes())], |options| options).unwrap();
        assert_eq!([labels.ids("u").unwrap(), labels.ids("v").unwrap()], [[0], [1]], "{joint:?}");
    }
}

#[test]
fn the_first_matching_pattern_counts() {
    let patterns =
        ["d/exact", "*/tail", "*/s?/*_x", "*/exact", r"C:\data\100\u", r"*/\303\251", "*/tail", "*"];
    let text: String =
        patterns.iter().zip(1..).map(|(pattern, len)| format!("\"{pattern}.lab\"\n0 {len} a\n.\n")).collect();
    let labels = open(&[("x.mlf", text.as_bytes())], |options| options).unwrap();
    let keys = [
        ("d/exact", 1),
        ("x/y/tail", 2),
        ("tail", 2),
        ("a/s1/u_x", 3),
        ("e/d/exact", 4),
        ("C:/data/100/u", 5),
        ("d/\u{e9}", 6),
        ("retail", 8),
    ];
    keys.iter().for_each(|&(key, len)| assert_eq!(labels.ids(key).unwrap().len(), len, "{key}"));
    assert_eq!(labels.mlf.index().unwrap().warnings()[0].kind(), ErrorKind::RepeatedKey);
}

#[test]
fn label_files_are_read_from_folders_globs_and_redirections() {
    let files: [(&str, &[u8]); 4] = [
        ("x.mlf", b"#!MLF!#\n\"in/*\" => \"labs\"\n\"*/u.lab\"\n0 1 sil\n."),
        ("labs/u.lab", b"0 1 a\n"),
        ("labs/s/v.lab", b"0 1 b"),
        ("labs/._u.lab", b"\0\x05"),
    ];
    for path in ["labs", "labs/**/*.lab", "x.mlf"] {
        let labels = open(&files, |mut options| {
            options.files.paths = vec![path.into()];
            options
        })
        .unwrap();
        assert_eq!([labels.ids("in/u").unwrap(), labels.ids("in/s/v").unwrap()], [[0], [1]]);
        assert_eq!(labels.ids("out/u").unwrap(), [if path == "x.mlf" { 2 } else { 0 }]);
    }
}

#[test]
fn a_large_file_keeps_its_order_and_line_numbers() {
    let body = |entry: usize| {
        (0..50)
            .map(|at| format!("{at} {} {} -1.234567\n", at + 1, ["a", "b"][(entry + at) % 2]))
            .collect::<String>()
    };
    let mut text: String = (0..3000).map(|entry| format!("\"u{entry}.lab\"\n{}.\n", body(entry))).collect();
    text += "\"bad.lab\"\n0 1 zz\n.\n";
    let labels = open(&[("x.mlf", text.as_bytes())], |options| options).unwrap();
    assert!((0..3000).all(|entry| labels.mlf.read(entry).unwrap().id(7) as usize == (entry + 7) % 2));
    assert_eq!(labels.ids("bad").unwrap_err().location().unwrap().place, Place::Line(3000 * 52 + 2));
}

#[test]
fn files_that_are_no_mlf_are_refused() {
    let long = format!("#!MLF!#\n\"u.lab\"\n{}", "a".repeat(70_000));
    let cases: [(&[u8], _); 5] = [
        (b"", ErrorKind::Empty),
        (b"u.mfc=x[0,1]\n", ErrorKind::WrongKind),
        (b"MLF\x02\0\x01\0u", ErrorKind::WrongKind),
        (b"#!MLF!#\n0 1 a\n.", ErrorKind::Malformed),
        (long.as_bytes(), ErrorKind::Limit),
    ];
    cases.iter().for_each(|&(text, kind)| {
        assert_eq!(open(&[("x.mlf", text)], |options| options).err().unwrap().kind(), kind)
    });
    assert_eq!(StateList::parse(b"a\nb\na \n").unwrap_err().location().unwrap().place, Place::Line(3));
    assert_eq!(StateList::parse(b"\n").unwrap_err().kind(), ErrorKind::Empty);
}

fn names() -> impl Strategy<Value = Cow<'static, [u8]>> {
    let awkward = prop::sample::select(vec![
        ".",
        "///",
        "12",
        "-1e3",
        "#!MLF!#",
        "a b.lab",
        "*/a b",
        "\u{feff}x",
        "",
        "a\"b",
    ]);
    let any =
        prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(b"a1 .\\\"'".to_vec())], 1..6);
    prop_oneof![any, awkward.prop_map(Vec::from)].prop_map(Cow::Owned)
}

prop_compose! {
    fn labels()(
        times in prop::collection::vec(0.0..1e9, 0..3),
        levels in prop::collection::vec((names(), prop::option::of(-1e4..1e4)), 1..4),
    ) -> Label<'static> {
        let auxiliary = levels[1..].iter().cloned().map(|(name, score)| Auxiliary { name, score }).collect();
        Label { start: times.first().copied(), end: times.get(1).copied(), name: levels[0].0.clone(), score: levels[0].1, auxiliary }
    }
}

fn brute_force(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|taken| brute_force(rest, &name[taken..])),
        ([first, rest @ ..], [byte, more @ ..]) => {
            (first == byte || *first == b'?') && brute_force(rest, more)
        }
        _ => pattern.is_empty() && name.is_empty(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_parses_back(
        bodies in prop::collection::vec((r#"[a-z*/\\" é]{1,8}"#, prop::collection::vec(prop::collection::vec(labels(), 0..4), 1..3)), 0..4),
    ) {
        let entries: Vec<_> = bodies.into_iter().map(|(pattern, body)| Entry { pattern: pattern.into_bytes().into(), body: Body::Alternatives(body) }).collect();
        let folder = tempfile::tempdir().unwrap();
        let mut writer = MlfWriter::create(folder.path().join("x")).unwrap();
        entries.iter().for_each(|entry| writer.write(entry).unwrap());
        writer.finish().unwrap();
        let text = std::fs::read(folder.path().join("x")).unwrap();
        prop_assert_eq!(parse(&text).unwrap(), entries);
    }

    #[test]
    fn the_deserializer_and_the_parser_agree_on_any_text(body in r#"(("u.lab"|\.|///|[0-3] |a|b|"|\\|#!MLF!#| ){0,4}\n){0,12}"#) {
        let text = format!("#!MLF!#\n\"u.lab\"\n{body}{}", "\n".repeat(130));
        if let (Ok(entries), Ok(labels)) = (parse(text.as_bytes()), open(&[("x.mlf", text.as_bytes())], |options| options.ignore_times(true))) {
            prop_assert_eq!(labels.mlf.index().unwrap().len(), entries.len());
            let classes = entries[0].labels().iter().map(|label| labels.mlf.states().unwrap().class(&label.name));
            prop_assert_eq!(labels.mlf.read(0).ok().map(|labels| labels.to_vec()), classes.collect::<Option<Vec<_>>>());
        }
    }

    #[test]
    fn patterns_match_by_definition(pattern in "[ab*?]{0,6}", name in "[ab]{0,7}") {
        prop_assert_eq!(matches(pattern.as_bytes(), name.as_bytes()), brute_force(pattern.as_bytes(), name.as_bytes()));
    }
}
