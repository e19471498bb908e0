//! How facts and rows are printed, the same way for every format.

use std::fmt::Display;

use framefeed::{Error, ErrorKind, Samples};
use framefeed_core::bstr::ByteSlice;
use framefeed_io::files::Lines;

use crate::output::{Outcome, say};

/// The values, and the characters of text, after which a row is cut.
const VALUES: usize = 8;
const CHARACTERS: usize = 120;

pub(super) fn fact(name: &str, value: impl Display) -> Outcome {
    say!("{:<12} {value}", format!("{name}:"));
    Ok(())
}

/// Text from a file, cut short and with nothing in it that a terminal would act on.
pub(super) fn plain(text: &[u8]) -> String {
    let mut characters = text.chars().map(|c| if c.is_control() && c != '\t' { '\u{FFFD}' } else { c });
    let shown: String = characters.by_ref().take(CHARACTERS).collect();
    shown + characters.next().map_or("", |_| " …")
}

/// The first few of `values`.
pub(super) fn row(values: impl IntoIterator<Item = impl Display>) -> String {
    let mut values = values.into_iter();
    let mut shown: Vec<_> = values.by_ref().take(VALUES).map(|value| value.to_string()).collect();
    shown.extend(values.next().map(|_| "…".to_owned()));
    shown.join(" ")
}

/// The shortest form that gives the same `f32`, with an exponent if it is very large or small.
pub(super) fn number(value: f32) -> String {
    format!("{value:?}")
}

/// Prints nothing if there are no rows.
pub(super) fn rows(title: &str, rows: impl Iterator<Item = String>) -> Outcome {
    for (number, row) in rows.enumerate() {
        if number == 0 {
            say!("\n{title}:");
        }
        say!("  {row}");
    }
    Ok(())
}

pub(super) fn first_lines(text: &[u8], count: usize) -> Outcome {
    rows("first lines", Lines::new(text).take(count).map(|line| plain(line.text)))
}

pub(super) fn first_samples(title: &str, samples: &Samples, count: usize) -> Outcome {
    let sample = |at: usize| match samples {
        Samples::Dense(dense) => {
            let mut values = vec![0.0; dense.dim()];
            dense.read(at..at + 1, &mut values);
            row(values.into_iter().map(number))
        }
        Samples::Sparse(sparse) => {
            let indices = sparse.indices(at..at + 1);
            let mut values = vec![0.0; indices.len()];
            sparse.read_values(at..at + 1, &mut values);
            row(indices.iter().zip(values).map(|(index, value)| format!("{index}:{}", number(value))))
        }
        Samples::Classes(classes) => {
            let mut id = [0];
            classes.read(at, &mut id);
            row(id)
        }
        Samples::Text(text) => row([text.as_bytes()[at]]),
        Samples::Spans(spans) => row([spans[at].start, spans[at].end]),
    };
    rows(title, (0..samples.len().min(count)).map(sample))
}

/// The sum and the extremes of some counts, such as the lengths of sequences.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) count: u64,
    sum: u64,
    extremes: Option<(u64, u64)>,
}

impl Tally {
    pub(super) fn add(&mut self, value: u64) {
        let (least, most) = self.extremes.unwrap_or((value, value));
        self.extremes = Some((least.min(value), most.max(value)));
        self.count += 1;
        self.sum = self.sum.saturating_add(value);
    }

    /// Such as `3` or `3 to 7`.
    pub(super) fn span(&self) -> String {
        let (least, most) = self.extremes.unwrap_or_default();
        span(least, most)
    }

    /// Such as `10 (3 to 7 each)`.
    pub(super) fn total(&self) -> String {
        if self.count > 1 { format!("{} ({} each)", self.sum, self.span()) } else { self.sum.to_string() }
    }
}

pub(super) fn span<T: Display + PartialEq>(least: T, most: T) -> String {
    if least == most { least.to_string() } else { format!("{least} to {most}") }
}

pub(super) fn unsupported(found: &str) -> Error {
    Error::new(ErrorKind::WrongKind, format!("expected a format that framefeed reads, but this is {found}"))
}
