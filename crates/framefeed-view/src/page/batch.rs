//! A batch as a card for each of its first examples, and a whole document of batches.

use framefeed_core::bstr::BString;
use framefeed_core::{Minibatch, Result, Samples, StreamBatch, counted};
use framefeed_pipeline::{Corpus, Rendition};

use super::card::Card;
use super::limits::Limits;
use super::markup::{NAME, first, folded, key, name, text};
use crate::samples::{samples_in, samples_of};

const STYLE: &str = include_str!("style.css");
/// The most keys that are listed of the examples that have no card.
const KEYS: usize = 200;

/// What is to be shown of a batch, or of one example.
#[derive(Clone, Default)]
pub struct BatchView {
    /// The key of each sequence.
    pub keys: Vec<BString>,
    /// The name of each one's corpus, if the corpora have names.
    pub corpora: Vec<String>,
    /// The second of its recording at which each starts, if that is known.
    pub starts: Vec<f64>,
    /// What was drawn for the first sequences, from which their fields, their turns and their audio can be had.
    pub renditions: Vec<Rendition>,
    /// The seconds of speech in it.
    pub seconds: Option<f64>,
    /// Whether its sequences are single frames. They are then shown side by side, as the one entry of `samples`.
    pub has_frames: bool,
    /// For each of the first sequences, each stream that is not sparse.
    pub samples: Vec<Vec<Option<Samples>>>,
}

impl BatchView {
    /// Copies as much of a batch as may be shown.
    pub fn of(batch: &Minibatch, limits: &Limits) -> Result<Self> {
        let count = batch.num_sequences();
        let has_frames = batch.starts().is_empty() && count > 0 && batch.num_samples() == count;
        let of_sequence = |number: usize| {
            let of_stream = |stream: &StreamBatch| match has_frames {
                true => samples_in(stream, stream.offsets().iter().map(|&cell| cell as usize)),
                false => samples_of(batch, stream, number),
            };
            batch.streams().iter().map(of_stream).collect()
        };
        let shown = if has_frames { 1 } else { count.min(limits.examples) };
        Ok(Self {
            keys: batch.keys().map(|key| key.into_owned()).collect(),
            corpora: batch.corpora().map(String::from).collect(),
            starts: batch.starts().into(),
            renditions: Rendition::all_of(batch).iter().take(shown).cloned().collect(),
            seconds: batch.seconds(),
            has_frames,
            samples: (0..shown).map(of_sequence).collect::<Result<_>>()?,
        })
    }

    /// HTML to put within any page, with its own style. `corpus` is the one that delivered the batch. Under a `title`
    /// it tells the batch's size too.
    pub fn html(&self, corpus: &Corpus, title: Option<&str>, limits: &Limits) -> String {
        format!("<style>{STYLE}</style>\n{}", self.unstyled(corpus, title, limits))
    }

    fn unstyled(&self, corpus: &Corpus, title: Option<&str>, limits: &Limits) -> String {
        // Without these classes a notebook would take `$` in a transcript for mathematics.
        let mut html = String::from("<div class=\"framefeed tex2jax_ignore mathjax_ignore\">\n");
        let noun = if self.has_frames { "frame" } else { "example" };
        if let Some(title) = title {
            let seconds = self.seconds.map(|seconds| format!(", {seconds:.1} s")).unwrap_or_default();
            let size = counted(self.keys.len(), noun);
            html += &format!("<h2 class=\"ff-title\">{} <span>{size}{seconds}</span></h2>\n", name(title));
        }
        let mut shown = 0;
        for (number, streams) in self.samples.iter().enumerate().take(limits.examples.min(self.keys.len())) {
            if html.len() > limits.bytes {
                break;
            }
            let card = Card {
                key: if self.has_frames { &b"all the frames, side by side"[..] } else { &self.keys[number] },
                corpus_name: self.corpora.get(number).filter(|_| !self.has_frames).map(String::as_str),
                start: self.starts.get(number).copied().unwrap_or(0.0),
                is_in_time: !self.has_frames,
                rendition: self.renditions.get(number),
                streams,
            };
            html += &card.html(corpus, limits);
            shown += usize::from(!self.has_frames);
        }
        if let rest @ [_, ..] = &self.keys[shown..] {
            let keys = first(rest, KEYS, |own| key(own) + " ", |more| format!("and {more} more"));
            let summary =
                if self.has_frames { "their keys".into() } else { counted(rest.len(), "more example") };
            html += &folded(&summary, &format!("<p class=\"ff-tokens\">{keys}</p>"));
        }
        html + "</div>\n"
    }
}

/// A whole document with batches of `corpus`, each under its title. It needs no other file, and may load none.
pub fn page(title: &str, corpus: &Corpus, batches: &[(String, BatchView)], limits: &Limits) -> String {
    const POLICY: &str = "default-src 'none'; media-src data:; img-src data:; style-src 'unsafe-inline'";
    const BODY: &str = "body{max-width:1100px;margin:0 auto;padding:8px 20px 60px;font-family:system-ui,sans-serif}\
                        h1{font-size:22px;overflow-wrap:anywhere}nav a{margin-right:14px}";
    let (title, mut links, mut body) = (text(title, NAME), String::new(), String::new());
    for (number, (heading, batch)) in batches.iter().enumerate() {
        links += &format!("<a href=\"#batch-{number}\">{}</a> ", name(heading));
        body +=
            &format!("<div id=\"batch-{number}\">{}</div>\n", batch.unstyled(corpus, Some(heading), limits));
    }
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta name=\"color-scheme\" content=\"light dark\">\n\
         <title>{title}</title>\n<style>{BODY}\n{STYLE}</style>\n</head>\n\
         <body>\n<h1><bdi>{title}</bdi></h1>\n<nav>{links}</nav>\n{body}</body>\n</html>\n"
    )
}
