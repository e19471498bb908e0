//! The in-memory evaluation reader.

use std::sync::Arc;

use framefeed_core::ndarray::{Array, array, s};
use framefeed_core::{ErrorKind, Minibatch};
use framefeed_eval::{EvalReader, Records};

fn frames(count: usize) -> [Records; 1] {
    [Records::new("x", 2, vec![0.0_f32; 2 * count])]
}

/// The key, the length, the begin and the end of each minibatch that is ready.
fn drain(reader: &mut EvalReader) -> Vec<(String, u32, i64, Option<u64>)> {
    let describe = |batch: Minibatch| {
        let layout = batch.streams()[0].layout();
        let place = layout.placement(0);
        assert_eq!((batch.num_sequences(), batch.num_samples()), (1, place.len as usize));
        assert_eq!((layout.shape(), layout.steps()), (vec![batch.num_samples()], batch.num_samples()));
        assert_eq!(layout.resets()[0], place.begin() == 0);
        assert_eq!(i64::from(batch.origins()[0].first), -place.begin());
        (batch.keys().next().unwrap().to_string(), place.len, place.begin(), place.end())
    };
    reader.map(|batch| describe(batch.unwrap())).collect()
}

#[test]
fn serves_every_record_in_order_from_the_callers_memory() {
    let narrow: Arc<[f32]> = (0..21).map(|value| value as f32).collect();
    let wide: Arc<[f64]> = (0..7).map(|value| 0.1 * f64::from(value)).collect();
    for size in 1..=8 {
        let mut reader = EvalReader::new(size).unwrap();
        reader.push("u", [Records::new("x", 3, narrow.clone()), Records::new("y", 1, wide.clone())]).unwrap();
        let batches: Vec<_> = reader.map(Result::unwrap).collect();
        assert_eq!(batches.len(), 7_usize.div_ceil(size));
        for (batch, first) in batches.iter().zip((0..).step_by(size)) {
            let end = 7.min(first + size);
            let x = batch.stream("x").unwrap().matrix::<f32>().unwrap();
            let y = batch.stream("y").unwrap().matrix::<f64>().unwrap();
            assert!(std::ptr::eq(x.as_slice().unwrap(), &narrow[3 * first..3 * end]));
            assert!(std::ptr::eq(y.as_slice().unwrap(), &wide[first..end]));
        }
    }
    assert_eq!((Arc::strong_count(&narrow), Arc::strong_count(&wide)), (1, 1));
}

#[test]
fn lets_go_of_an_array_once_it_is_served() {
    let values: Arc<[f32]> = Arc::new([1.0, 2.0]);
    let mut reader = EvalReader::new(4).unwrap();
    reader.push("u", [Records::new("x", 1, values.clone())]).unwrap();
    let batch = reader.next();
    assert_eq!(Arc::strong_count(&values), 2);
    std::thread::spawn(|| drop(batch)).join().unwrap();
    assert_eq!(Arc::strong_count(&values), 1);
}

#[test]
fn tells_the_start_and_the_end_once_it_is_known() {
    let mut reader = EvalReader::new(4).unwrap();
    assert_eq!(drain(&mut reader), []);
    reader.push("a", frames(5)).unwrap();
    assert_eq!(drain(&mut reader), [("a".into(), 4, 0, None), ("a".into(), 1, -4, None)]);

    for (id, count) in [("a", 6), ("a", 0), ("a", 1), ("b", 2), ("a", 3)] {
        reader.push(id, frames(count)).unwrap();
    }
    let expected = [
        ("a", 4, -5, Some(7)),
        ("a", 2, -9, Some(3)),
        ("a", 1, -11, Some(1)),
        ("b", 2, 0, Some(2)),
        ("a", 3, 0, None),
    ];
    assert_eq!(drain(&mut reader), expected.map(|(id, len, begin, end)| (id.into(), len, begin, end)));
}

#[test]
fn an_ended_utterance_is_never_continued() {
    let mut reader = EvalReader::new(4).unwrap();
    reader.push("a", frames(2)).unwrap();
    reader.end_utterance();
    reader.push("a", frames(3)).unwrap();
    reader.push("empty", frames(0)).unwrap();
    reader.push("a", frames(1)).unwrap();
    assert_eq!(
        drain(&mut reader),
        [("a".into(), 2, 0, Some(2)), ("a".into(), 3, 0, Some(3)), ("a".into(), 1, 0, None)]
    );
}

#[test]
fn takes_arrays_in_any_layout_and_slices() {
    let cube =
        Array::from_iter((0..24).map(f64::from)).into_shape_with_order((4, 2, 3)).unwrap().into_shared();
    let tail = cube.clone().slice_move(s![2.., .., ..]);
    let transposed = array![[1.0_f32, 2.0], [3.0, 4.0]].reversed_axes();
    let mut reader = EvalReader::new(8).unwrap();
    let inputs = [
        Records::from_array("tail", tail.clone()),
        Records::from_array("transposed", transposed),
        Records::copied("slice", 1, &[5.0_f32, 6.0]),
    ];
    reader.push("u", inputs).unwrap();
    let batch = reader.next().unwrap().unwrap();
    let served = batch.stream("tail").unwrap().dense::<f64>().unwrap();
    assert_eq!((served.as_ptr(), served), (tail.as_ptr(), tail.view().into_dyn()));
    assert_eq!(batch.stream("transposed").unwrap().matrix::<f32>().unwrap(), array![[1.0, 3.0], [2.0, 4.0]]);
    assert_eq!(batch.stream("slice").unwrap().matrix::<f32>().unwrap(), array![[5.0], [6.0]]);
}

#[test]
fn a_refused_push_names_the_input_and_changes_nothing() {
    let input = |name: &str, dim, values| Records::new(name, dim, vec![0.0_f32; values]);
    let mut reader = EvalReader::new(4).unwrap();
    assert!(reader.push("u", [input("other", 2, 3)]).is_err());
    reader.push("u", [input("x", 2, 2), input("y", 3, 3)]).unwrap();
    let x = || input("x", 2, 4);
    for (inputs, kind, message) in [
        (vec![x(), input("y", 3, 9)], ErrorKind::LengthMismatch, "`y` has 3 records, expected 2 as in `x`"),
        (vec![x(), input("y", 3, 7)], ErrorKind::Dimension, "`y` has 7 values"),
        (vec![x(), input("y", 0, 0)], ErrorKind::Config, "`y` has a dimension of 0"),
        (vec![x(), input("y", 4, 8)], ErrorKind::Dimension, "`y` has records of [4] in f32, expected [3]"),
        (
            vec![x(), Records::new("y", 3, [0.0_f64; 6])],
            ErrorKind::Dimension,
            "`y` has records of [3] in f64",
        ),
        (vec![x()], ErrorKind::Config, "`y` is missing"),
        (vec![x(), input("z", 3, 6)], ErrorKind::Config, r#"no input `z`; the inputs are ["x", "y"]"#),
        (vec![x(), input("", 3, 6)], ErrorKind::Config, "input 2 of 2 has no name"),
        (vec![x(), x()], ErrorKind::Config, "two inputs are called `x`"),
        (vec![], ErrorKind::Config, "no inputs"),
    ] {
        let error = reader.push("v", inputs).unwrap_err();
        assert!(error.kind() == kind && error.message().contains(message), "{error:?}");
        assert_eq!(error.key().unwrap(), "v");
    }
    reader.push("u", [input("y", 3, 6), x()]).unwrap();
    assert_eq!(drain(&mut reader), [("u".into(), 1, 0, None), ("u".into(), 2, -1, None)]);
    assert!(EvalReader::new(0).is_err() && EvalReader::new(usize::MAX).is_err());
}
