//! The steps that bring transcripts into one spelling.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::decompose_canonical;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

/// One step of [`clean`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Clean {
    /// Unicode's NFC, in which a letter and its accent are one character.
    Nfc,
    /// Unicode's NFKC, which also spells out ligatures, wide letters and the like.
    Nfkc,
    /// Lower case.
    Lower,
    /// Upper case.
    Upper,
    /// Takes out punctuation. An apostrophe within a word stays, as `'`.
    Punctuation,
    /// Takes out symbols, such as `$`, `+`, `♪` and emoji.
    Symbols,
    /// Takes out brackets with what they enclose, such as `[noise]` and `<unk>`.
    Brackets,
    /// Takes the accents off Latin and Greek letters, the stress marks off Cyrillic ones, and the vowel points off
    /// Hebrew and Arabic ones.
    Accents,
    /// Takes out what does not show, such as soft hyphens and marks of direction. The two joiners stay.
    Invisible,
    /// Nothing but what follows any steps.
    Space,
}

impl std::str::FromStr for Clean {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// The text after these steps, with one space between its words and none around them. Without steps it is unchanged.
///
/// ```
/// use framefeed_text::{Clean, clean};
///
/// assert_eq!(clean(&[Clean::Lower, Clean::Punctuation], "“Don’t,” said\tÉve."), "don't said éve");
/// ```
pub fn clean<'a>(steps: &[Clean], text: &'a str) -> Cow<'a, str> {
    match steps {
        [] => text.into(),
        _ if text.is_ascii() => clean_ascii(steps, text).into(),
        _ => clean_unicode(steps, text).into(),
    }
}

fn clean_unicode(steps: &[Clean], text: &str) -> String {
    let cleaned = steps.iter().fold(Cow::from(text), |text, step| match step {
        Clean::Nfc => String::from_iter(text.nfc()).into(),
        Clean::Nfkc => String::from_iter(text.nfkc()).into(),
        Clean::Lower => text.to_lowercase().into(),
        Clean::Upper => text.to_uppercase().into(),
        Clean::Punctuation => without(GeneralCategoryGroup::Punctuation, &text).into(),
        Clean::Symbols => without(GeneralCategoryGroup::Symbol, &text).into(),
        Clean::Brackets => without_brackets(&text).into(),
        Clean::Accents => without_accents(&text).into(),
        Clean::Invisible => text.replace(is_invisible, "").into(),
        Clean::Space => text,
    });
    Vec::from_iter(cleaned.split_whitespace()).join(" ")
}

/// Gives what [`clean_unicode`] would, in one buffer and with no table of Unicode's.
fn clean_ascii(steps: &[Clean], text: &str) -> String {
    let is_symbol = |byte: u8| matches!(byte, b'$' | b'+' | b'<' | b'=' | b'>' | b'^' | b'`' | b'|' | b'~');
    let as_text = |bytes| String::from_utf8(bytes).expect("ASCII stays ASCII");
    let mut bytes = text.as_bytes().to_vec();
    for step in steps {
        match step {
            Clean::Lower => bytes.make_ascii_lowercase(),
            Clean::Upper => bytes.make_ascii_uppercase(),
            Clean::Punctuation => blank(&mut bytes, |byte| byte.is_ascii_punctuation() && !is_symbol(byte)),
            Clean::Symbols => blank(&mut bytes, is_symbol),
            Clean::Brackets => bytes = without_brackets(&as_text(bytes)).into(),
            Clean::Invisible => bytes.retain(|&byte| !byte.is_ascii_control() || is_ascii_space(byte)),
            Clean::Nfc | Clean::Nfkc | Clean::Accents | Clean::Space => {}
        }
    }
    // Words end where no predictor expects it, so this loop has no branch on them.
    let (mut len, mut follows_space) = (0, true);
    for at in 0..bytes.len() {
        let is_space = is_ascii_space(bytes[at]);
        bytes[len] = if is_space { b' ' } else { bytes[at] };
        len += usize::from(!(is_space & follows_space));
        follows_space = is_space;
    }
    bytes.truncate(len.saturating_sub(follows_space.into()));
    as_text(bytes)
}

fn is_ascii_space(byte: u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | b' ')
}

/// Puts a space for each byte that `goes`, but for apostrophes within words.
fn blank(bytes: &mut [u8], goes: impl Fn(u8) -> bool) {
    for at in 0..bytes.len() {
        if goes(bytes[at]) {
            let is_word = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
            let stays = is_apostrophe(bytes[at].into()) && is_word(at.wrapping_sub(1)) && is_word(at + 1);
            bytes[at] = if stays { b'\'' } else { b' ' };
        }
    }
}

/// All that people type for an apostrophe.
fn is_apostrophe(char: char) -> bool {
    matches!(char, '\'' | '’' | '‘' | '＇' | '`' | '´')
}

fn is_of_word(char: char) -> bool {
    char.is_alphanumeric() || char.general_category_group() == GeneralCategoryGroup::Mark
}

/// Whether it is of a script with no spaces between its words: Thai, Lao, Burmese, Khmer, Chinese or Japanese.
fn is_unspaced(char: char) -> bool {
    matches!(
        u32::from(char),
        0xE00..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3005..=0x3007 | 0x3040..=0x312F | 0x3400..=0x9FFF
            | 0xF900..=0xFAFF | 0xFF66..=0xFF9F | 0x20000..=0x3FFFF
    )
}

fn is_hangul(char: char) -> bool {
    matches!(u32::from(char), 0x1100..=0x11FF | 0xAC00..=0xD7FF)
}

/// A text from which stretches are taken out. A space comes in their place if the script parts its words so.
#[derive(Default)]
struct Remainder {
    text: String,
    has_gap: bool,
}

impl Remainder {
    fn push(&mut self, char: char) {
        let has_gap = std::mem::take(&mut self.has_gap);
        if has_gap && !is_unspaced(char) && !self.text.ends_with(is_unspaced) {
            self.text.push(' ');
        }
        self.text.push(char);
    }
}

/// The text without the characters of a `group`, but for those that belong to the spelling of a word.
fn without(group: GeneralCategoryGroup, text: &str) -> String {
    let (mut rest, mut chars) = (Remainder::default(), text.chars().peekable());
    while let Some(char) = chars.next() {
        // These select the look of an emoji, or join several into one.
        let is_of_emoji = rest.has_gap && matches!(char, '\u{200D}' | '\u{FE0E}' | '\u{FE0F}');
        if char.general_category_group() != group && !is_of_emoji {
            rest.push(char);
            continue;
        }
        let before = rest.text.chars().next_back().filter(|&own| !rest.has_gap && is_of_word(own));
        let after = chars.peek().copied().filter(|&own| is_of_word(own));
        match (before, char, after) {
            // A Korean particle follows a closing quote or bracket as it would the word.
            (Some(_), _, Some(after)) if is_hangul(after) && may_close(char) => {}
            (Some(before), _, Some(after))
                if is_apostrophe(char) && !is_unspaced(before) && !is_unspaced(after) =>
            {
                rest.push('\'')
            }
            // Catalan's middle dot, Hebrew's geresh and gershayim, and the dot between Tibetan syllables.
            (Some('l' | 'L'), '·', Some('l' | 'L')) | (Some(_), '׳', _) | (Some(_), '״' | '་', Some(_)) => {
                rest.push(char)
            }
            // Armenian marks a question or an exclamation within its word.
            (_, '՛' | '՜' | '՞', _) => {}
            _ => rest.has_gap = true,
        }
    }
    rest.text
}

fn may_close(char: char) -> bool {
    matches!(char, '\'' | '"')
        || matches!(
            char.general_category(),
            GeneralCategory::ClosePunctuation | GeneralCategory::FinalPunctuation
        )
}

/// The text without its pairs of brackets and what they enclose. A bracket that has no partner stays.
fn without_brackets(text: &str) -> String {
    const PAIRS: [[char; 2]; 7] =
        [['[', ']'], ['(', ')'], ['<', '>'], ['{', '}'], ['（', '）'], ['［', '］'], ['【', '】']];
    // For each kind, the length that the text had before each bracket that is still open.
    let (mut rest, mut open) = (Remainder::default(), PAIRS.map(|_| Vec::new()));
    for char in text.chars() {
        let kind_with = |side: usize| PAIRS.iter().position(|pair| pair[side] == char);
        if let Some(start) = kind_with(1).and_then(|kind| open[kind].pop()) {
            open.iter_mut().for_each(|starts| starts.truncate(starts.partition_point(|&own| own < start)));
            rest.text.truncate(start);
            rest.has_gap = true;
            continue;
        }
        kind_with(0).into_iter().for_each(|kind| open[kind].push(rest.text.len()));
        rest.push(char);
    }
    rest.text
}

/// In other scripts a mark makes another letter, as in `й` and `が`, or is a vowel that is always written.
fn without_accents(text: &str) -> String {
    let is_latin_or_greek =
        |char: char| matches!(u32::from(char), 0xC0..=0x24F | 0x370..=0x3FF | 0x1E00..=0x1FFF);
    let is_accent = |char: char| {
        matches!(u32::from(char), 0x300..=0x36F | 0x591..=0x5C7 | 0x64B..=0x652 | 0x670)
            && char.general_category() == GeneralCategory::NonspacingMark
    };
    let mut bare = String::with_capacity(text.len());
    let mut add = |char: char| bare.extend((!is_accent(char)).then_some(char));
    for char in text.nfc() {
        if is_latin_or_greek(char) { decompose_canonical(char, &mut add) } else { add(char) }
    }
    bare
}

/// The joiners belong to the spelling of Persian and of Indic scripts.
fn is_invisible(char: char) -> bool {
    matches!(char.general_category(), GeneralCategory::Control | GeneralCategory::Format)
        && !char.is_whitespace()
        && !matches!(char, '\u{200C}' | '\u{200D}')
}

#[cfg(test)]
mod tests {
    use super::Clean::*;
    use super::*;

    #[test]
    fn each_script_keeps_its_words() {
        for (text, expected) in [
            ("  Hello,\tWORLD!  ", "hello world"),
            ("'Tis the dogs' well-known rock'n'roll...", "tis the dogs well known rock'n'roll"),
            ("L’été — «C’est ﬁni», O‘zbek", "l'été c'est fini o'zbek"),
            ("¿Qué?\u{A0}¡Sí! Col·legi", "qué sí col·legi"),
            ("ΟΔΟΣ, Straße; П’ять", "οδος straße п'ять"),
            ("你好，世界。他说‘好’吧，ＯＫ！", "你好世界他说好吧ok"),
            ("「ｺｰﾋｰ」、人々。", "コーヒー人々"),
            ("‘안녕’이라고, 했다.", "안녕이라고 했다"),
            ("नमस्ते।दुनिया॥", "नमस्ते दुनिया"),
            ("مَرْحَبًا،كيف؟ می\u{200C}روم", "مَرْحَبًا كيف می\u{200C}روم"),
            ("צה״ל, סנדוויץ׳.", "צה״ל סנדוויץ׳"),
            ("Ինչո՞ւ։", "ինչու"),
            ("ሰላም፡ዓለም።", "ሰላም ዓለም"),
            ("བོད་སྐད།", "བོད་སྐད"),
            ("สวัสดี,ครับ ค่ะ", "สวัสดีครับ ค่ะ"),
            ("?!", ""),
        ] {
            assert_eq!(clean(&[Nfkc, Lower, Punctuation], text), expected);
        }
    }

    #[test]
    fn the_other_steps_and_their_order() {
        for (steps, text, expected) in [
            (&[][..], " a  b ", " a  b "),
            (&[Space], " a\u{3000}\n b ", "a b"),
            (&[Nfc], "e\u{301} ﬁ", "é ﬁ"),
            (&[Upper], "straße", "STRASSE"),
            (&[Lower, Nfkc], "™", "TM"),
            (&[Nfkc, Lower], "™", "tm"),
            (&[Symbols], "♪ $5+3 don´t 👩‍👩‍👧 ❤️, x", "5 3 don't , x"),
            (&[Brackets], "a[noise]b <unk> (x (y) z) :) c [d", "a b :) c [d"),
            (&[Brackets], "好【笑】的 ([a)] b", "好的 ] b"),
            (&[Accents], "naïve Việt ά мо\u{301}й が שָׁלוֹם مَرْحَبًا कि", "naive Viet α мой が שלום مرحبا कि"),
            (&[Invisible], "\u{FEFF}co\u{AD}op\u{200E}\na\u{200C}b", "coop a\u{200C}b"),
        ] {
            assert_eq!(clean(steps, text), expected, "{steps:?}");
        }
    }

    #[test]
    fn the_quick_path_agrees_with_the_other() {
        let steps = [Nfkc, Lower, Upper, Punctuation, Symbols, Brackets, Accents, Invisible];
        for char in (0..128).map(char::from) {
            let text = format!("{char}A{char}b {char}{char}c'{char}(d{char}'e`1{char}");
            for pair in steps.iter().flat_map(|&one| [[one, Space], [one, Punctuation], [Symbols, one]]) {
                assert_eq!(clean_ascii(&pair, &text), clean_unicode(&pair, &text), "{pair:?} {text:?}");
            }
        }
    }
}
