//! No value that is NaN or infinite reaches a minibatch, and a transform sees a whole sequence.

use framefeed::ndarray::ArrayViewMut2;
use framefeed::{ErrorKind, FrameContext, Result, Transform};
use framefeed_tests::{Folder, keys, read_every_way, values};

use super::assert_says;

const MODES: [&str; 3] =
    ["batch.mode='sequences'", "batch={mode='frames',size=2}", "batch={mode='bptt',slots=1,truncation=2}"];

#[test]
fn a_stored_value_that_is_not_finite_is_named_or_skipped() {
    for value in [f32::NAN, f32::NEG_INFINITY] {
        let folder = Folder::two_utterances();
        folder.features("d/v.mfc", 1, "USER", &[4.0, value]);
        for option in MODES.into_iter().chain(["streams.features.deltas=1", "streams.features.dtype='f64'"]) {
            assert_says(&folder.read(&[option]).unwrap_err(), ErrorKind::NotFinite, &["d/v", "`features`"]);
        }
        assert_eq!(keys(&folder.read(&["verify='open'"]).unwrap()), ["d/u"]);
        let mut reader = folder.builder(&["streams.features.allow_non_finite=true"]).unwrap().open().unwrap();
        let batch = reader.next().unwrap().unwrap();
        assert_eq!(batch.streams()[0].matrix::<f32>().unwrap()[[4, 0]].to_bits(), value.to_bits());
    }
}

#[test]
fn a_value_that_overflows_its_type_is_named() {
    let folder = Folder::two_utterances();
    folder.features("d/v.mfc", 1, "USER", &[4.0, 1e5]);
    let error = folder.read(&["streams.features.dtype='f16'"]).unwrap_err();
    assert_says(&error, ErrorKind::NotFinite, &["d/v", "1e5", "dtype"]);
    assert!(folder.read(&["streams.features.dtype='bf16'"]).is_ok());
}

struct Change(fn(ArrayViewMut2<'_, f32>));

impl Transform for Change {
    fn apply(&self, frames: ArrayViewMut2<'_, f32>, _: &FrameContext<'_>) -> Result<()> {
        self.0(frames);
        Ok(())
    }
}

#[test]
fn a_transform_gets_the_whole_sequence_in_every_mode_and_must_leave_it_finite() {
    let folder = Folder::two_utterances();
    for mode in MODES {
        let read =
            |change| read_every_way(&folder.builder(&[mode]).unwrap().transform("features", Change(change)));
        let centred = read(|mut frames| frames -= frames.mean().unwrap()).unwrap();
        assert_eq!(values(&centred, 0), [-1.0, 0.0, 1.0, -0.5, 0.5]);
        let error = read(|mut frames| frames.mapv_inplace(|value| (4.0 - value).ln())).unwrap_err();
        assert_says(&error, ErrorKind::NotFinite, &["d/v"]);
    }
}
