//! The texts that a stream's template and prompt become.

use framefeed::{Config, CorpusConfig, Result, Samples, StreamConfig};

/// Calls `visit` with each utterance's text of the stream called `name`, and then with each prompt.
pub(super) fn for_each_text(
    config: &Config,
    corpus: &CorpusConfig,
    name: &str,
    mut visit: impl FnMut(Result<&str>),
) -> Result<()> {
    let (stream, mut alone, mut corpus) = (&config.streams[name], config.clone(), corpus.clone());
    // A list has the names of all utterances, whichever are selected.
    (alone.select, alone.index_cache, corpus.select) = (None, None, None);
    (alone.windows, alone.concatenate, alone.overlap) = (None, None, None);
    let strings = StreamConfig::supplied().tokenizer("none");
    let mut text = strings.clone().clean(stream.clean.clone());
    (text.field, text.template) = (stream.field.clone(), stream.template.clone());
    let prompt = stream.prompt.clone().map(|prompt| ("(prompt)", strings.template(prompt)));
    for (name, stream) in [(name, text)].into_iter().chain(prompt) {
        corpus.streams.retain(|own, _| own == name);
        (alone.streams, alone.corpora) =
            ([(name.into(), stream)].into(), [("vocab".into(), corpus.clone())].into());
        let texts = alone.open_stream(name)?.deserializer;
        for chunk in 0..texts.num_chunks() {
            let chunk = texts.clone().load_chunk(chunk)?;
            for sequence in 0..chunk.num_sequences() {
                match chunk.sequence(sequence).as_deref() {
                    Ok([Samples::Text(text)]) => visit(Ok(text)),
                    Ok(_) => unreachable!("the stream is of strings"),
                    Err(fault) => visit(Err(fault.clone())),
                }
            }
        }
    }
    Ok(())
}
