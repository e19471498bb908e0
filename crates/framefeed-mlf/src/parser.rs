use framefeed_core::Result;

use crate::structure::{BodyLine, Structure, at_line, check_header};
use crate::{Body, Entry, Label, line};

/// Parses a whole MLF. Errors have their line; [`Error::in_file`](framefeed_core::Error::in_file)
/// adds the file.
pub fn parse(text: &[u8]) -> Result<Vec<Entry<'_>>> {
    entries(text).collect()
}

/// Parses an MLF one entry at a time. The first error ends it.
pub fn entries(text: &[u8]) -> impl Iterator<Item = Result<Entry<'_>>> {
    let mut structure = Some(check_header(text).map(|()| Structure::new(text, false)));
    std::iter::from_fn(move || {
        let entry = structure.take()?.and_then(|mut rest| {
            let entry = next_entry(&mut rest)?;
            structure = Some(Ok(rest));
            Ok(entry)
        });
        entry.transpose()
    })
}

/// Parses a single label file, which has no pattern, into its alternative transcriptions.
pub fn parse_labels(text: &[u8]) -> Result<Vec<Vec<Label<'_>>>> {
    alternatives(&mut Structure::new(text, true))
}

fn next_entry<'a>(structure: &mut Structure<'a>) -> Result<Option<Entry<'a>>> {
    let Some((head, _)) = structure.head()? else { return Ok(None) };
    let body = match head.redirection {
        Some(redirection) => redirection,
        None => Body::Alternatives(alternatives(structure).map_err(|error| error.for_key(&head.pattern))?),
    };
    Ok(Some(Entry { pattern: head.pattern, body }))
}

fn alternatives<'a>(structure: &mut Structure<'a>) -> Result<Vec<Vec<Label<'a>>>> {
    let (mut alternatives, mut labels) = (Vec::new(), Vec::new());
    while let Some(line) = structure.body_line()? {
        match line {
            BodyLine::Label(line) => {
                labels.push(line::label(line.text).map_err(|error| at_line(error, line.number))?)
            }
            BodyLine::Alternative => alternatives.push(std::mem::take(&mut labels)),
        }
    }
    alternatives.push(labels);
    Ok(alternatives)
}
