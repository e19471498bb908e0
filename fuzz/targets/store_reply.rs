//! What an object store answers, and the URLs that are cleaned of their secrets for a message.

use framefeed_core::urls;

/// The input is the lines of a reply's head, an empty line, and its body.
pub fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (head, body) = text.split_once("\n\n").unwrap_or((&text, ""));
    framefeed_storage::read_reply(head, body.as_bytes());
    _ = (urls::without_secrets(input), urls::shown(body.as_ref()), urls::url(body.as_ref()));
}
