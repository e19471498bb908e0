//! Text and files as parts of HTML.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use framefeed_core::printable;
use framefeed_core::urls::without_secrets;

/// The characters that are shown of a name, and of a transcript.
pub(super) const NAME: usize = 400;
pub(super) const PARAGRAPH: usize = 5000;

/// Up to `most` characters of text from the data, for an element or a quoted attribute. Control characters and
/// overrides of the direction are spelled out, and URLs lose their secrets, since a page gets passed around.
pub(super) fn text(raw: impl AsRef<[u8]>, most: usize) -> String {
    let harmless = without_secrets(raw.as_ref());
    let whole = String::from_utf8_lossy(&harmless);
    let (start, rest) = whole.split_at(whole.char_indices().nth(most).map_or(whole.len(), |(at, _)| at));
    html_escape::encode_quoted_attribute(&printable(start)).into_owned()
        + if rest.is_empty() { "" } else { "…" }
}

/// A name that keeps its own direction within a line.
pub(super) fn name(raw: impl AsRef<[u8]>) -> String {
    format!("<bdi>{}</bdi>", text(raw, NAME))
}

/// The key of an example. Those that `+` joins stay in their order, whichever way each is read.
pub(super) fn key(raw: &[u8]) -> String {
    let shown = name(raw);
    if raw.is_ascii() { shown } else { shown.replace('+', "</bdi>+<bdi>") }
}

pub(super) fn data_url(kind: &str, file: &[u8]) -> String {
    format!("data:{kind};base64,{}", STANDARD.encode(file))
}

/// One stream of an example, under its name and the HTML of some `details`.
pub(super) fn lane(stream: &str, details: &str, content: &str) -> String {
    format!(
        "<div class=\"ff-lane\"><div class=\"ff-label\"><b>{}</b> {details}</div>{content}</div>\n",
        name(stream)
    )
}

/// HTML that is shown on a click.
pub(super) fn folded(summary: &str, content: &str) -> String {
    format!("<details><summary>{summary}</summary>{content}</details>\n")
}

/// Tells that something cannot be shown, and why.
pub(super) fn notice(what: &str, cause: impl ToString) -> String {
    format!("<p class=\"ff-notice\">{what}: {}</p>\n", text(cause.to_string(), PARAGRAPH))
}

/// The first `most` of some items as HTML, and what `more` makes of the number of the others.
pub(super) fn first<T>(
    items: &[T],
    most: usize,
    show: impl FnMut(&T) -> String,
    more: impl FnOnce(usize) -> String,
) -> String {
    let rest = items.len().checked_sub(most).filter(|&rest| rest > 0);
    items.iter().take(most).map(show).chain(rest.map(more)).collect()
}
