//! The languages that Whisper has tokens for, by the names that corpora give them.

/// Each code with the names that stand for it. Of the languages that large corpora have, that includes the code of
/// three letters.
const NAMES: &str = "af afrikaans;am amharic;ar arabic ara;as assamese;az azerbaijani;ba bashkir;be belarusian;\
    bg bulgarian;bn bengali ben;bo tibetan;br breton;bs bosnian;ca catalan cat;cs czech ces;cy welsh;da danish;\
    de german deu;el greek;en english eng;es spanish spa;et estonian;eu basque;fa persian fas;fi finnish;\
    fo faroese;fr french fra;gl galician;gu gujarati;ha hausa;haw hawaiian;he hebrew iw;hi hindi hin;hr croatian;\
    ht haitian;hu hungarian;hy armenian;id indonesian ind;is icelandic;it italian ita;ja japanese jpn;\
    jw javanese jv;ka georgian;kk kazakh;km khmer;kn kannada;ko korean kor;la latin;lb luxembourgish;ln lingala;\
    lo lao;lt lithuanian;lv latvian;mg malagasy;mi maori;mk macedonian;ml malayalam;mn mongolian;mr marathi;\
    ms malay;mt maltese;my burmese myanmar mya;ne nepali;nl dutch nld;nn nynorsk;no norwegian nb;oc occitan;\
    pa punjabi;pl polish pol;ps pashto;pt portuguese por;ro romanian;ru russian rus;sa sanskrit;sd sindhi;\
    si sinhala;sk slovak;sl slovenian;sn shona;so somali;sq albanian;sr serbian;su sundanese;sv swedish swe;\
    sw swahili;ta tamil;te telugu;tg tajik;th thai tha;tk turkmen;tl tagalog filipino fil;tr turkish tur;tt tatar;\
    uk ukrainian ukr;ur urdu;uz uzbek;vi vietnamese vie;yi yiddish;yo yoruba;yue cantonese;\
    zh chinese mandarin cmn zho";

/// The code of `de`, `de-AT`, `de_de` or `German`.
pub(super) fn known_code(language: &str) -> Option<&'static str> {
    let word = first_word(language);
    NAMES.split(';').find(|names| names.split(' ').any(|name| name == word))?.split(' ').next()
}

/// As [`known_code`], but what is not known stays as it is, in lower case.
pub(super) fn code(language: &str) -> String {
    known_code(language).map_or_else(|| first_word(language), String::from)
}

fn first_word(language: &str) -> String {
    language.trim().split(['-', '_', ' ']).next().unwrap_or_default().to_lowercase()
}

/// Whether a language is written with spaces between its words.
pub(super) fn has_spaces(language: &str) -> bool {
    !["zh", "yue", "ja", "th", "lo", "my"].contains(&&*code(language))
}
