//! CTF and CBF.

use std::path::Path;

use framefeed_ctf::{CbfDeserializer, CbfHeader, CbfStream, CtfSummary};
use framefeed_io::files::InputFiles;

use super::show::{self, fact};
use crate::output::Outcome;

pub(super) fn text(text: &[u8], rows: usize) -> Outcome {
    let summary = CtfSummary::parse(text)?;
    fact("format", "CTF")?;
    fact("ids", if summary.has_ids { "yes" } else { "no; every line is a sequence" })?;
    fact("sequences", summary.sequences)?;
    for field in &summary.fields {
        let form = match field.max_index {
            Some(index) => format!("sparse, dim at least {}", index.saturating_add(1)),
            None => format!("dense, dim {}", show::span(field.min_values, field.max_values)),
        };
        fact("field", format_args!("{}: {form}, {} samples", show::plain(&field.name), field.samples))?;
    }
    show::first_lines(text, rows)
}

pub(super) fn binary(path: &Path, bytes: &[u8], rows: usize) -> Outcome {
    fact("format", "CBF")?;
    let header = CbfHeader::parse(bytes)?;
    fact("chunks", header.num_chunks())?;
    fact("sequences", header.num_sequences())?;
    fact("samples", header.num_samples())?;
    let names: Vec<_> = header.fields().iter().map(|field| show::plain(field.name.as_bytes())).collect();
    for (name, field) in names.iter().zip(header.fields()) {
        let storage = if field.sparse { "sparse" } else { "dense" };
        fact("field", format_args!("{name}: {storage}, dim {}, {}", field.dim, field.dtype))?;
    }
    if header.num_sequences() == 0 || rows == 0 {
        return Ok(());
    }
    let streams: Vec<_> = header.fields().iter().map(|field| CbfStream::new(&field.name)).collect();
    let first = CbfDeserializer::open(&streams, &InputFiles::new("", path))?.read(0)?;
    let mut fields = names.iter().zip(&first);
    fields.try_for_each(|(name, samples)| show::first_samples(&format!("start of {name}"), samples, rows))
}
