//! The streams that stand beside the example: those with a crop of their own, and those of another utterance.

use framefeed_core::{Error, Result, Storage, limits};

use super::stream::{CorpusStream, StreamCrop};

/// Marks those streams, which then count neither towards a batch's size nor for its rate. If that would leave no signal,
/// the first with a crop of its own is the example, and its crop is the batch's.
pub(super) fn set_beside(streams: &mut [CorpusStream]) {
    let is_example = |own: &CorpusStream| {
        let is_signal = own.hertz().is_some() && !own.has_times() && !own.options.broadcast;
        is_signal && !own.is_of_other && own.options.crop_seconds.is_none()
    };
    let stand_in = streams.iter().position(|own| own.options.crop_seconds.is_some() && !own.is_of_other);
    let stand_in = stand_in.filter(|_| !streams.iter().any(is_example));
    for (number, stream) in streams.iter_mut().enumerate() {
        stream.is_beside =
            (stream.is_of_other || stream.options.crop_seconds.is_some()) && stand_in != Some(number);
        stream.is_measured &= !stream.is_beside;
        if stream.is_beside && stand_in.is_some() {
            stream.crop = StreamCrop::None;
        }
    }
}

/// Turns each stream's `crop_seconds` into its samples: whole frames of the coarsest that it keeps in step with.
pub(super) fn set_own_crops(streams: &mut [CorpusStream]) -> Result<()> {
    for number in 0..streams.len() {
        let stream = &streams[number];
        let refusal = |message: &str| Error::config(format!("stream `{}`: {message}", stream.name()));
        if stream.is_beside && stream.output.defines_mb_size {
            return Err(refusal("with `other_of` or `crop_seconds` it cannot define the minibatch size"));
        }
        let Some(seconds) = stream.options.crop_seconds else { continue };
        let Some(hertz) = stream.hertz().filter(|_| stream.stored.storage == Storage::Dense) else {
            return Err(refusal("crop_seconds needs audio, or features with a rate"));
        };
        let in_step = streams.iter().filter(|other| other.timeline() == stream.timeline());
        let coarsest = in_step.filter_map(CorpusStream::hertz).fold(hertz, f64::min);
        let len = ((seconds * coarsest).round().max(1.0) * hertz / coarsest).round();
        if !(seconds > 0.0 && len <= limits::MAX_SEQUENCE as f64) {
            let most = (limits::MAX_SEQUENCE as f64 / hertz).floor();
            return Err(refusal(&format!(
                "crop_seconds is {seconds}; it must be above 0, up to the limit of {most}"
            )));
        }
        if stream.is_beside {
            streams[number].crop = StreamCrop::Own(len as u32);
            // Only the ratios among the streams of one timeline matter.
            streams[number].pace.get_or_insert(hertz);
        }
    }
    Ok(())
}

/// The seconds of the batch's crop, if a stream's own stands in for that.
pub(crate) fn example_crop(streams: &[CorpusStream]) -> Option<f64> {
    streams.iter().filter(|stream| !stream.is_beside).find_map(|stream| stream.options.crop_seconds)
}
