//! The formats of timed text, as people save them.

use std::path::Path;

use framefeed_core::bstr::ByteSlice;
use framefeed_text::TimedFormat::{self, Ctm, Rttm, Stm, Subtitles, TextGrid, Uem};
use framefeed_text::Turn;

/// Each turn as `recording|channel|start-end|speaker|text`, or the first error.
fn read(format: TimedFormat, text: &str) -> Result<Vec<String>, String> {
    let mut shown = Vec::new();
    for recording in format.parse(text.as_bytes(), &[]).map_err(|error| error.to_string())? {
        recording.fault.map_or(Ok(()), |fault| Err(fault.to_string()))?;
        shown.extend(recording.turns.iter().map(
            |Turn { supervision: own, channel, is_excluded, .. }| {
                let said = [own.speaker(), own.text()].map(Option::unwrap_or_default).join("|");
                let said = if *is_excluded { "excluded" } else { &said };
                format!("{}|{channel}|{}-{}|{said}", recording.name.as_bstr(), own.start, own.end)
            },
        ));
    }
    Ok(shown)
}

#[track_caller]
fn assert_reads(format: TimedFormat, text: &str, expected: &[&str]) {
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(read(format, &text.replace('\n', end)).unwrap(), expected);
    }
}

#[test]
fn rttm_gives_the_turns_of_speakers() {
    let text = ";; a comment
SPKR-INFO my call 2 1 <NA> <NA> <NA> unknown ann <NA>
SPEAKER a.b 1 0.1 0.2 <NA> <NA> ann <NA> <NA>
SPEAKER\tmy call 2\t1\t3\t1\t<NA>\t<NA>\tSpeaker 1\t<NA>\t<NA>
SPEAKER a.b 2 1 0 <NA> <NA> bob <NA> <NA>
speaker a.b\u{A0}2 1 1e0 <NA> <NA> 7 0.9
NOSCORE a.b 1 5 1 <NA> <NA> <NA> <NA>
LEXEME a.b 1 0.1 0.2 yes lex ann 0.5
SPEAKER a.b 1 8 1 <NA> <NA> Ann Lee";
    let expected = [
        "my call 2|1|3-4|Speaker 1|",
        "a.b|1|0.1-0.3|ann|",
        "a.b|2|1-2|7|",
        "a.b|1|5-6|excluded",
        "a.b|1|8-9|Ann Lee|",
    ];
    assert_reads(Rttm, text, &expected);
    assert_reads(Uem, "# all\na.b 1 0 2.5\nmy call 2 NA 1 3\n", &["a.b|1|0-2.5||", "my call 2|NA|1-3||"]);
}

#[test]
fn stm_gives_what_was_said() {
    let text = ";; CATEGORY \"0\" \"\" \"\"
t 1 inter_segment_gap 0 1 <o,,unknown> ignore_time_segment_in_scoring
t A ann 1 2.5 <o, f0, female> (uh) { it's / it is } {a/{b/c}} { @ / um } {BREATH} the(2) and/or
t A inter_segment_gap 2.5 3
t left 101 3.0 4.0 <unk> 3.5 4.5
my talk 2 B Ann Lee 4.0 5.0 <NA> yes
my talk 2 1 7 5.0 6.0";
    let expected = [
        "t|1|0-1|excluded",
        "t|A|1-2.5|ann|uh it's a {BREATH} the(2) and/or",
        "t|left|3-4|101|<unk> 3.5 4.5",
        "my talk 2|B|4-5|Ann Lee|yes",
        "my talk 2|1|5-6|7|",
    ];
    assert_reads(Stm, text, &expected);
}

#[test]
fn ctm_gives_a_turn_for_each_word() {
    let text = "u 1 0 0.1 <eps>
u 1 0.1 0.2 3.5 0.9
u 1 * * <ALT_BEGIN>
u 1 1 1 ok
u 1 * * <ALT>
u 1 1 1 okay
u 1 * * <ALT_END>
my call 2 1 0.50 0.25 yes NA lex ann";
    assert_reads(Ctm, text, &["u|1|0.1-0.3||3.5", "u|1|1-2||ok", "my call 2|1|0.5-0.75|ann|yes"]);
}

#[test]
fn srt_survives_missing_and_surplus_lines() {
    let text = "1
00:00:01,000 --> 00:00:02,500 X1:1 X2:2
{\\an8}<i>Tom &amp; Jerry</i>
<font color=\"#fff\">a < b</font> <unk>
2
0:00:03.25-->0:00:04,5

42

3

00:00:05:000 —> 01:00:00,000
At 12:30:15, go --> there

01:00:01,000 --> 01:00:02,000
";
    let expected =
        ["||1-2.5||Tom & Jerry a < b <unk>", "||3.25-4.005||42", "||5-3600||At 12:30:15, go --> there"];
    assert_reads(Subtitles, text, &expected);
    assert_reads(Subtitles, "", &[]);
}

#[test]
fn webvtt_gives_a_turn_for_each_voice() {
    let text = "WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

intro
00:01.000 --> 00:02.000 align:start
<v.loud Ann Lee>Caf&eacute;&nbsp;<00:01.500><c.red>&lt;b&gt;</c></v>
<v Bob>no

NOTE this is
not said

00:00:02.000 --> 00:00:03.000
<ruby>漢<rt>かん</rt></ruby>字<br>&#x41;&lrm;";
    assert_reads(Subtitles, text, &["||1-2|Ann Lee|Café <b>", "||1-2|Bob|no", "||2-3||漢字 A"]);
}

#[test]
fn captions_that_roll_say_each_line_once() {
    let text = "WEBVTT\n\n00:00.000 --> 00:01.990\n \none<00:01.000><c> two</c>\n\n00:01.990 --> 00:02.000\none two\n \n\n\
                00:02.000 --> 00:03.000\none two\nthree\n";
    assert_reads(Subtitles, text, &["||0-1.99||one two", "||2-3||three"]);
}

/// A start, an end and a label.
type Labelled<'a> = (f64, f64, &'a str);

fn grid(tiers: &[(&str, &[Labelled<'_>])]) -> String {
    let mut text = format!("\"ooTextFile\"\n\"TextGrid\"\n0 9 <exists> {}\n", tiers.len());
    for (name, intervals) in tiers {
        text += &format!("\"IntervalTier\" {name:?} 0 9 {}\n", intervals.len());
        intervals.iter().for_each(|(start, end, label)| text += &format!("{start} {end} {label:?}\n"));
    }
    text
}

#[test]
fn the_tiers_of_a_textgrid_are_speakers_or_units() {
    let (words, phones) =
        ([(0.0, 1.0, ""), (1.0, 2.0, "hi")], [(0.0, 1.0, "sil"), (1.0, 1.5, "HH"), (1.5, 2.0, "AY")]);
    let speakers = grid(&[("Ann Lee", &words), ("001-M", &[(0.5, 3.0, "oh  no")]), ("comments", &words)]);
    assert_reads(TextGrid, &speakers, &["||1-2|Ann Lee|hi", "||0.5-3|001-M|oh no"]);
    assert_reads(TextGrid, &grid(&[("a-1 - phones", &phones), ("a-1 - words", &words)]), &["||1-2|a-1|hi"]);

    let aligned = grid(&[("words", &words), ("phones", &phones), ("utterances", &[(0.0, 2.0, "Hi!")])]);
    let turn = TextGrid.parse(aligned.as_bytes(), &[]).unwrap().remove(0).turns.remove(0).supervision;
    assert_eq!((turn.text(), turn.speaker(), turn.words()[0].start), (Some("Hi!"), None, 1.0));
    assert_eq!((&*turn.alignment[1].0, turn.alignment[1].1.len()), ("phone", 2));

    let doubtful = grid(&[("words", &words), ("tones", &phones)]);
    assert!(read(TextGrid, &doubtful).unwrap_err().contains("`tiers` names"));
    assert_eq!(TextGrid.parse(doubtful.as_bytes(), &["words".into()]).unwrap()[0].turns.len(), 1);
}

#[test]
fn each_fault_is_named() {
    for (format, text, part) in [
        (Rttm, "a 1 0 5", "expected `SPEAKER recording"),
        (Rttm, "SPEAKER a 1 0 1", "expected `SPEAKER recording"),
        (Rttm, "SPEAKER a 1 0,5 1,5 <NA> <NA> x <NA> <NA>", "not a comma"),
        (Rttm, "SPEAKER a 1 2 -1 <NA> <NA> x <NA> <NA>", "expected a later end"),
        (Rttm, "SPEAKER a 1 0 1 <NA> <NA> x <NA> <NA>SPEAKER b 1 0 1 <NA> <NA> y", "expected `SPEAKER"),
        (
            Rttm,
            "SPEAKER a 1 0 1 <NA> <NA> ann <NA> <NA>\nSPEAKER a 1 2 1 <NA> <NA> an",
            "ends within this line",
        ),
        (Rttm, "LEXEME a 1 0 1 yes lex x <NA>", "no SPEAKER lines"),
        (Uem, "a 0 5", "expected `recording channel start end`"),
        (Uem, "a 1 5 2", "expected a later end"),
        (Stm, "a 1 ann 0:01 0:02 yes", "a time in seconds"),
        (Stm, "a 1 ann 0 1 { a / b", "never closed"),
        (Ctm, "a 1 0", "expected `key channel"),
        (Subtitles, "just a text", "expected subtitles"),
        (Subtitles, "1\n00:00:01,000 --> 00:00:0x\nhi", "line 2"),
        (Subtitles, "1\n00:00:01,000 - 00:00:02,000\nhi", "expected times such as"),
        (Subtitles, "1\n00:00:02,000 --> 00:00:01,000\nhi", "expected a later end"),
        (Subtitles, "1\n00:00:01,000 --> 00:00:02,000\nhi\n\n2\n", "ends after the number"),
    ] {
        let error = read(format, text).unwrap_err();
        assert!(error.contains(part), "{text}: {error}");
    }
}

#[test]
fn a_bad_line_costs_only_its_recording() {
    let all = Stm.parse(b"a 1 ann 2 1 no\nb 1 bob 0 1 yes\nc 1 eve 0 1 caf\xE9\n", &[]).unwrap();
    assert_eq!(Vec::from_iter(all.iter().map(|own| own.fault.is_some())), [true, false, true]);
}

#[test]
fn a_name_tells_the_format() {
    let of = |name| TimedFormat::of_name(Path::new(name)).map(|(format, stem)| (format, stem.to_str_lossy()));
    assert_eq!(of("x/a.b.TextGrid"), Some((TextGrid, "a.b".into())));
    assert_eq!(of("a.RTTM.gz"), Some((Rttm, "a".into())));
    assert_eq!((of("data/stm"), of("lstm"), of("a.txt")), (Some((Stm, "".into())), None, None));
}
