//! Fills a minibatch of one sequence, outside any plan.

use std::sync::Arc;

use framefeed_core::{HeapAllocator, Layout, Minibatch, Origin, Pool, Result, Step, Storage, StreamBatch};
use framefeed_randomizer::Batching;

use super::Filler;
use super::dense::FillScratch;
use super::sequences::{PreparedPiece, Sequences};
use crate::corpus::Corpus;
use crate::transform::prepared::PreparedSequence;

/// The packed minibatch of just this sequence. `samples` are those of it that count towards a batch's size.
pub(crate) fn fill_alone(
    corpus: &Arc<Corpus>,
    prepared: PreparedSequence,
    origin: Origin,
    samples: usize,
) -> Result<Minibatch> {
    let pool = || Pool::new(Arc::new(HeapAllocator), 0);
    let filler = Filler::new(corpus.clone(), &Batching::sequences(1), pool, 1, 1)?;
    let mut outline = Minibatch::new(Vec::new(), vec![origin], corpus.clone(), samples, Step::default());
    let mut streams = Vec::new();
    for (number, (stream, own)) in corpus.streams.iter().zip(&prepared.streams).enumerate() {
        let (part, layout) =
            (PreparedPiece::whole(own), Layout::packed(vec![stream.padded.unwrap_or(own.len)])?);
        match stream.stored.storage {
            Storage::Text => outline.set_strings(stream.name(), vec![part.string()]),
            Storage::Spans => outline.set_spans(stream.name(), vec![part.spans()]),
            _ => {}
        }
        let arrays = filler.fill_arrays(number, &layout, &[part], &mut FillScratch::default());
        let arrays = arrays.map_err(|error| error.context(format_args!("stream `{}`", stream.name())))?;
        let of_speech =
            stream.padded.into_iter().fold(layout, |layout, len| layout.padded(len, vec![own.len]));
        streams.push(StreamBatch::new(stream.output.clone(), Arc::new(of_speech), arrays));
    }
    let sequences = Sequences::Own(vec![prepared]);
    sequences.describe(&mut outline);
    let seconds = corpus.clock().and_then(|clock| sequences.seconds(clock, &corpus.streams[clock], samples));
    Ok(outline.lasting(seconds).with_streams(streams))
}
