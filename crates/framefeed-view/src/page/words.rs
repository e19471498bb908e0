//! What has no times: strings, tokens, numbers and fields.

use framefeed_core::{ClassSamples, DenseSamples, StreamInfo, counted};
use framefeed_corpus::Fields;

use super::markup::{NAME, PARAGRAPH, first, folded, lane, name, text};
use crate::class_name;

const TOKENS: usize = 500;
const NUMBERS: usize = 12;
const FIELDS: usize = 50;

pub(super) fn paragraph(said: &str) -> String {
    match said.trim() {
        "" => "<p class=\"ff-text ff-faint\">empty</p>".into(),
        _ => format!("<p class=\"ff-text\" dir=\"auto\">{}</p>", text(said, PARAGRAPH)),
    }
}

/// The text that class ids spell, and each of them by its name.
pub(super) fn tokens(stream: &StreamInfo, tokens: &ClassSamples) -> String {
    let (ids, names) = (tokens.to_vec(), stream.class_names().map(|names| &**names));
    if let [class] = ids[..] {
        return lane(
            &stream.name,
            &format!("class {}", class.cast_signed()),
            &paragraph(&class_name(names, class)),
        );
    }
    let takes_loss = |id: &u32| (*id as usize) < stream.dim();
    let runs = Vec::from_iter(ids.chunk_by(|one, next| !takes_loss(one) && one == next));
    let chip = |run: &&[u32]| match run[0] {
        id if takes_loss(&id) => {
            format!("<bdi title=\"{id}\">{}</bdi> ", text(class_name(names, id), NAME / 4))
        }
        id => {
            format!("<bdi class=\"ff-faint\" title=\"no loss\">{} × {}</bdi> ", id.cast_signed(), run.len())
        }
    };
    let chips = first(&runs, TOKENS, chip, |rest| format!("and {rest} more"));
    let chips = format!("<p class=\"ff-tokens\">{chips}</p>");
    let spelled = stream.decode(&Vec::from_iter(ids.iter().copied().filter(takes_loss)));
    let content =
        spelled.map_or_else(|_| chips.clone(), |said| paragraph(&said) + &folded("each token", &chips));
    lane(&stream.name, &counted(ids.len(), "token"), &content)
}

/// A stream of one sample, such as a score or an embedding.
pub(super) fn numbers(stream: &StreamInfo, sample: &DenseSamples) -> String {
    let values = first(&sample.values(), NUMBERS, |value| format!("{value} "), |_| "…".into());
    lane(
        &stream.name,
        &counted(sample.len() * sample.dim(), "number"),
        &format!("<p class=\"ff-text\">{values}</p>"),
    )
}

pub(super) fn fields(all: &Fields) -> String {
    let shown = all
        .iter()
        .map(|(field, value)| (field, value.as_str().map_or_else(|| value.to_string(), String::from)));
    let all = &Vec::from_iter(shown);
    let line = |(field, value): &(&String, String)| {
        format!("<tr><th>{}</th><td dir=\"auto\">{}</td></tr>", name(field), text(value.as_bytes(), NAME))
    };
    let more = |rest| format!("<tr><td colspan=\"2\">and {rest} more</td></tr>");
    folded(&counted(all.len(), "field"), &format!("<table>{}</table>", first(all, FIELDS, line, more)))
}
