//! Praat's TextGrids, in the long and the short form of text.

mod tier;
mod tokens;
mod turns;

use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_io::files::{self, Lines};

pub use self::tier::Tier;
use self::tier::listed;
use self::tokens::{PraatToken, PraatTokens};
use crate::Interval;
use crate::turns::Turn;

/// Whether `text` starts as a TextGrid does.
pub fn is_textgrid(text: &[u8]) -> bool {
    header(&mut PraatTokens::new(text))
}

fn header(tokens: &mut PraatTokens<'_>) -> bool {
    tokens.text("").is_ok_and(|kind| matches!(&*kind, b"ooTextFile" | b"ooTextFile short"))
        && tokens.text("").is_ok_and(|class| *class == *b"TextGrid")
}

fn wrong_kind(text: &[u8]) -> Error {
    let Some(first) = Lines::new(text).next() else {
        return Error::new(ErrorKind::Empty, "the file is empty, expected a TextGrid");
    };
    let (found, is_praats) = match files::recognize(text) {
        _ if text.starts_with(b"ooBinaryFile") => ("Praat's binary form".to_owned(), true),
        _ if first.text.starts_with(b"\"Praat chronological") => {
            ("Praat's chronological form".to_owned(), true)
        }
        Some(known) => (known.to_owned(), false),
        None if let Err(error) = first.check() => return error,
        None => (format!("text that starts with {}", quoted(first.text)), false),
    };
    let error = Error::new(ErrorKind::WrongKind, format!("expected a TextGrid, but this is {found}"));
    if is_praats { error.note("in Praat, choose \"Save as text file\"") } else { error }
}

/// All the tiers of a TextGrid, which is `text` in UTF-8.
pub fn parse(text: &[u8]) -> Result<Vec<Tier<'_>>> {
    let mut tokens = PraatTokens::new(text);
    if !header(&mut tokens) {
        return Err(wrong_kind(text));
    }
    let _span = [tokens.time()?, tokens.time()?];
    let count = match tokens.next()? {
        Some(PraatToken::Word(b"<exists>")) => tokens.count("the number of tiers")?,
        Some(PraatToken::Word(b"<absent>")) => 0,
        other => return Err(tokens.unexpected(other, "`<exists>`")),
    };
    let tiers = (0..count).map(|_| tier(&mut tokens)).collect::<Result<_>>()?;
    match tokens.next()? {
        None => Ok(tiers),
        more => Err(tokens.unexpected(more, "the file's end").note("a `size` is too small")),
    }
}

fn tier<'a>(tokens: &mut PraatTokens<'a>) -> Result<Tier<'a>> {
    let has_points = match tokens.next()? {
        Some(PraatToken::Text(b"IntervalTier")) => false,
        Some(PraatToken::Text(b"TextTier")) => true,
        other => return Err(tokens.unexpected(other, "a tier's class").note("a `size` may be wrong")),
    };
    let name = tokens.text("the tier's name")?;
    let _span = [tokens.time()?, tokens.time()?];
    let count = tokens.count("the tier's size")?;
    let interval = |_| {
        let start = tokens.time()?;
        let end = if has_points { start } else { tokens.time()? };
        Ok(Interval::new(start, end, tokens.text("a label in quotes")?, tokens.line))
    };
    Ok(Tier { name, has_points, intervals: (0..count).map(interval).collect::<Result<_>>()? })
}

/// The intervals of the tier called `name`, or without a name, of the only tier of intervals.
pub fn intervals<'a>(text: &'a [u8], name: Option<&str>) -> Result<Vec<Interval<'a>>> {
    let mut tiers = parse(text)?;
    let is_wanted = |tier: &Tier<'_>| name.map_or(!tier.has_points, |name| *tier.name == *name.as_bytes());
    let wanted: Vec<_> = (0..tiers.len()).filter(|&number| is_wanted(&tiers[number])).collect();
    let (kind, fault) = match (&wanted[..], name) {
        (&[only], _) if !tiers[only].has_points => return Ok(tiers.swap_remove(only).intervals),
        ([_], Some(name)) => {
            (ErrorKind::WrongKind, format!("the tier {name:?} has points, expected intervals"))
        }
        ([], Some(name)) => (ErrorKind::MissingKey, format!("there is no tier {name:?}")),
        ([], None) => (ErrorKind::Empty, "there is no tier of intervals".to_owned()),
        (_, Some(name)) => (ErrorKind::Ambiguous, format!("several tiers are called {name:?}")),
        (_, None) => (ErrorKind::Ambiguous, "there are several tiers, so `tier` must name one".to_owned()),
    };
    Err(Error::new(kind, fault).note(listed(&tiers)))
}

/// The labelled intervals of the tiers with these `names`, or of all that hold speech.
pub(crate) fn turns(text: &[u8], names: &[String]) -> Result<Vec<Turn>> {
    turns::of_tiers(&parse(text)?, names)
}

#[cfg(test)]
mod tests {
    use framefeed_core::bstr::ByteSlice;

    use super::*;

    const LONG: &str = r#"File type = "ooTextFile"
Object class = "TextGrid"

xmin = -0
xmax = 1.5
tiers? <exists>
size = 2 ! 7 "comments" are passed over
item []:
    item [1]:
        class = "TextTier"
        name = "tones"
        xmin = 0
        xmax = 1.5
        points: size = 1
        points [1]:
            number = 0.7
            mark = "H*"
    item [2]:
        class = "IntervalTier"
        name = "words"
        xmin = 0
        xmax = 1.5
        intervals: size = 2
        intervals [1]:
            xmin = 0
            xmax = 5e-1
            text = ""
        intervals [2]:
            xmin = .5
            xmax = 1.5
            text = " say ""a = 1!"" "
"#;

    fn shown(text: &str, name: Option<&str>) -> Result<Vec<String>> {
        let shown = |label: Interval<'_>| format!("{}-{} {}", label.start, label.end, label.name.as_bstr());
        Ok(intervals(text.as_bytes(), name)?.into_iter().map(shown).collect())
    }

    #[test]
    fn the_long_and_the_short_form_read_alike_with_any_line_ends() {
        let short = r#"File type = "ooTextFile short"
            "TextGrid" 0 1.5 <exists> 1 "IntervalTier" "words" 0 1.5 2 0 0.5 "" 0.5 1.5 "say ""a = 1!""""#;
        for text in [LONG, short] {
            assert_eq!(shown(text, None).unwrap(), ["0-0.5 ", "0.5-1.5 say \"a = 1!\""]);
        }
        for end in ["\n", "\r\n", "\r"] {
            let text = LONG.replace('\n', end);
            assert_eq!(intervals(text.as_bytes(), Some("words")).unwrap()[1].line, 31);
        }
    }

    #[test]
    fn a_file_that_is_cut_never_passes_for_a_whole_one() {
        // Between two doubled quotes, what is left is a whole text.
        let last_label = LONG.rfind("say").unwrap();
        (0..last_label).for_each(|len| assert!(parse(&LONG.as_bytes()[..len]).is_err(), "{len}"));
    }

    #[test]
    fn each_fault_is_named() {
        for (old, new, tier, part) in [
            ("", "", Some("phones"), r#"no tier "phones" (the file has ["tones", "words"])"#),
            ("", "", Some("tones"), "has points"),
            ("tones", "words", Some("words"), "several tiers are called"),
            ("intervals: size = 2", "intervals: size = 1", None, "`size` is too small"),
            ("intervals: size = 2", "intervals: size = 99999999999999", None, "the file ends here"),
            ("points: size = 1", "points: size = 0", None, "`size` may be wrong"),
            ("5e-1", "0,5", None, "not a comma"),
            ("\"\"a", "\"a", None, "written twice"),
            ("File type = \"ooTextFile\"", "ooBinaryFile", None, "binary form"),
            ("\"TextGrid\"", "\"Pitch 1\"", None, "expected a TextGrid"),
        ] {
            let error = shown(&LONG.replace(old, new), tier).unwrap_err();
            assert!(error.message().contains(part), "{error}");
        }
    }
}
