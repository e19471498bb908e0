//! The streams of a first config that hold stored features and other arrays.

use framefeed_corpus::ArrayOptions;
use framefeed_manifest::{FieldKind, Manifest};

use super::writing::key;

/// The fields that hold them, with `features` first.
pub(super) fn fields(manifest: &Manifest) -> Vec<String> {
    let mut fields = manifest.array_fields();
    let is_kaldis = || matches!(manifest.kind_of("features"), Ok(FieldKind::KaldiFeatures(_)));
    if fields.is_empty() && manifest.field_among(&["features"]).is_some() && is_kaldis() {
        fields.push("features".into());
    }
    fields.sort_by_key(|field| field != "features");
    fields
}

fn head(field: &str) -> String {
    format!("[streams.{}]", key(field))
}

/// The tables for a corpus that has no audio. It is read for the first field. Any other that would cost utterances
/// is only offered.
pub(super) fn tables(manifest: &Manifest, fields: &[String]) -> String {
    let table = |(place, field): (usize, &String)| {
        let reader = manifest.array_reader(field, &ArrayOptions::default());
        let is_complete = || manifest.coverage(field).is_ok_and(|own| own.absent + own.faulty == 0);
        if place > 0 && !(reader.is_ok() && is_complete()) {
            log::warn!(
                "the config leaves out the stream `{field}`, which cannot be read for every utterance"
            );
            return format!("# {}\n", head(field));
        }
        let is_double = reader.is_ok_and(|reader| reader.is_double());
        format!("{}\n{}", head(field), if is_double { "dtype = \"f64\" # as it is stored\n" } else { "" })
    };
    Vec::from_iter(fields.iter().enumerate().map(table)).join("\n")
}

/// The comments for a corpus that has audio too.
pub(super) fn offers(fields: &[String]) -> String {
    fields.iter().map(|field| format!("\n# {} # stored with the corpus\n", head(field))).collect()
}
