//! Settles the one form that a stream has in all the corpora.

use framefeed_core::{Error, Indexed, Result, Storage, StreamInfo};

/// The first of `forms`, with what the others add to it. Each comes with the name of its corpus.
pub(super) fn unite(forms: &[(&str, StreamInfo)]) -> Result<StreamInfo> {
    let mut stream = with_shared_rate(forms)?;
    for (corpus, other) in forms {
        if (shown(other), other.storage) != (shown(&stream), stream.storage) {
            let error = refusal(corpus, &stream, format!("{}, another {}", shown(&stream), shown(other)));
            let has_classes = other.storage == Storage::Classes;
            return Err(if has_classes { error.note("`dim` or `states` sets the classes") } else { error });
        }
        if stream.indexed != Indexed::Not && other.indexed != Indexed::Exactly {
            stream.indexed = other.indexed;
        }
    }
    Ok(stream)
}

/// The first of `forms`, at the rate of those that have one. Unlike the classes, that is known before any scan.
pub(super) fn with_shared_rate(forms: &[(&str, StreamInfo)]) -> Result<StreamInfo> {
    let (stream, rate) = (forms[0].1.clone(), forms.iter().find_map(|(_, form)| form.rate()));
    let Some(rate) = rate else { return Ok(stream) };
    match forms.iter().find_map(|(corpus, form)| Some((corpus, form.rate().filter(|&own| own != rate)?))) {
        Some((corpus, other)) => Err(refusal(
            corpus,
            &stream,
            format!("{} samples a second, another {}", rate.hertz(), other.hertz()),
        )),
        None => Ok(stream.at_rate(rate)),
    }
}

fn shown(form: &StreamInfo) -> String {
    match (form.storage, &form.shape[..]) {
        _ if form.is_strings() => "strings".into(),
        (Storage::Classes, _) => format!("{} classes", form.dim()),
        (_, [dim]) => format!("samples of {dim} values"),
        (_, shape) => format!("samples of the shape {shape:?}"),
    }
}

fn refusal(corpus: &str, stream: &StreamInfo, difference: String) -> Error {
    Error::config(format!("corpus `{corpus}`: stream `{}`: one corpus has {difference}", stream.name))
}
