//! CNTK files that CNTK would never write.

use framefeed_core::{ErrorKind, Result};
use framefeed_eval::Evaluator;

use super::protobuf::{Encoded, field, number};
use super::recorded::options;

const NEGATE: u64 = 0;
const PLUS: u64 = 19;
const PAST_VALUE: u64 = 37;
const SPLICE: u64 = 43;
const COMBINE: u64 = 44;

fn text(value: &str) -> Encoded {
    field(8, value.into())
}

fn list(values: impl IntoIterator<Item = Encoded>) -> Encoded {
    field(11, values.into_iter().flat_map(|value| field(1, value)).collect())
}

fn entries(entries: Vec<(&str, Encoded)>) -> Encoded {
    entries
        .into_iter()
        .flat_map(|(key, value)| field(2, [field(1, key.into()), field(2, value)].concat()))
        .collect()
}

/// A sequence input, or else a constant with these values.
fn variable(uid: &str, dims: &[u64], values: Option<&[f32]>) -> Encoded {
    let shape: Encoded = dims.iter().flat_map(|&dim| number(1, dim)).collect();
    let floats = values.unwrap_or_default().iter().flat_map(|value| value.to_le_bytes()).collect();
    let tensor = [number(1, 1), field(3, shape.clone()), field(4, field(1, floats))].concat();
    let keys = vec![
        ("uid", text(uid)),
        ("name", text(uid)),
        ("kind", number(5, if values.is_some() { 3 } else { 0 })),
        ("is_sparse", number(3, 0)),
        ("shape", field(9, shape)),
        ("dynamic_axis", list([field(10, number(3, 1))])),
        ("value", field(13, tensor)),
    ];
    field(12, entries(keys))
}

/// Its `offset` is that of a delay, and its axis is the first.
fn function(uid: &str, code: u64, inputs: &[&str], offset: u64) -> Encoded {
    let attributes = entries(vec![("offset", number(5, offset)), ("axis", field(10, Vec::new()))]);
    let inputs = list(inputs.iter().map(|input| text(input)));
    let keys = vec![
        ("uid", text(uid)),
        ("op", number(5, code)),
        ("inputs", inputs),
        ("attributes", field(12, attributes)),
    ];
    field(12, entries(keys))
}

/// A model whose root is `f`, with the input `x`, the constant `zero` and any `other` variables.
fn load(other: Vec<Encoded>, functions: Vec<Encoded>) -> Result<Evaluator> {
    let variables = [variable("x", &[2], None), variable("zero", &[], Some(&[0.0]))].into_iter().chain(other);
    let keys = vec![
        ("type", text("CompositeFunction")),
        ("root", text("f")),
        ("inputs", list(variables)),
        ("primitive_functions", list(functions)),
    ];
    options().load_bytes(&entries(keys))
}

#[track_caller]
fn assert_refused(other: Vec<Encoded>, functions: Vec<Encoded>, message: &str) {
    let error = load(other, functions).err().expect("the model loads");
    assert!(error.message().contains(message), "{error}");
}

/// `length` functions, each of which takes the one before it `operands` times.
fn chain(code: u64, operands: usize, length: usize) -> Vec<Encoded> {
    let link = |place: usize| {
        let input = if place == 1 { "x".to_owned() } else { format!("g{}_Output_0", place - 1) };
        let uid = if place == length { "f".to_owned() } else { format!("g{place}") };
        function(&uid, code, &vec![&input[..]; operands], 0)
    };
    (1..=length).map(link).collect()
}

#[test]
fn a_cycle_needs_a_delay() {
    let sum = || function("f", PLUS, &["x", "g_Output_0"], 0);
    let delay = |offset| function("g", PAST_VALUE, &["f_Output_0", "zero"], offset);
    let sums =
        load(vec![], vec![sum(), delay(1)]).unwrap().evaluate(&[("x", &[1.0, 2.0, 3.0, 4.0])], true, &[""]);
    assert_eq!(sums.unwrap(), [[1.0, 2.0, 4.0, 6.0]]);
    assert_refused(
        vec![],
        vec![sum(), function("g", NEGATE, &["f_Output_0"], 0)],
        "depends on itself with no delay",
    );
    assert_refused(vec![], vec![sum(), function("g", COMBINE, &["g_Output_0"], 0)], "stands for itself");
    assert_refused(vec![], vec![sum(), delay(0)], "offset 0 is not supported");
    assert_refused(vec![], vec![sum(), delay(1 << 40)], "offset 1099511627776 is not supported");
    assert_refused(
        vec![],
        vec![function("f", SPLICE, &["x", "g_Output_0"], 0), delay(1)],
        "do not fit together",
    );
}

#[test]
fn references_and_operands_are_checked() {
    let plus = |inputs| vec![function("f", PLUS, inputs, 0)];
    assert_refused(vec![], plus(&["x", "y"]), "\"y\" is used but not defined");
    assert_refused(vec![], plus(&["x"]), "Plus cannot have 1 operands");
    assert_refused(vec![], plus(&["x", "f_Output_1"]), "\"f\" has no output 1");
    assert_refused(vec![variable("x", &[2], None)], plus(&["x", "x"]), "\"x\" is defined twice");
    assert_refused(vec![variable("y", &[3], None)], plus(&["x", "y"]), "[[2], [3]] do not broadcast");
    assert_refused(
        vec![],
        vec![function("f", 1000, &["x"], 0)],
        "the operation with code 1000 is not supported",
    );
}

#[test]
fn huge_shapes_are_refused_before_they_are_allocated() {
    let plus = || vec![function("f", PLUS, &["a", "b"], 0)];
    let beside_one = |dims, values| vec![variable("a", dims, values), variable("b", &[], Some(&[1.0]))];
    assert_refused(beside_one(&[1 << 40, 1 << 40], None), plus(), "above the limit");
    assert_refused(beside_one(&[1 << 40], Some(&[1.0])), plus(), "it has 1 values, not 1099511627776");
    assert_refused(beside_one(&[1; 1000], None), plus(), "the rank is 1000");
    let row = Some(&[0.0; 1 << 15][..]);
    assert_refused(
        vec![variable("a", &[1 << 15], row), variable("b", &[1, 1 << 15], row)],
        plus(),
        "above the limit",
    );
    assert_refused(vec![], chain(SPLICE, 2, 100), "above the limit");
}

#[test]
fn a_call_that_needs_too_much_memory_is_refused() {
    let mut evaluator = load(vec![], chain(SPLICE, 2, 22)).unwrap();
    let error = evaluator.evaluate(&[("x", &[0.0; 2 * 513])], true, &[""]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn depth_does_not_overflow_the_stack() {
    let negated = load(vec![], chain(NEGATE, 1, 1001)).unwrap().evaluate(&[("x", &[1.0, 2.0])], true, &[""]);
    assert_eq!(negated.unwrap(), [[-1.0, -2.0]]);
    assert_refused(vec![], chain(NEGATE, 1, 5000), "the number of operations is 5000, above the limit");
    assert_refused(vec![], chain(COMBINE, 1, 1000), "over 256 deep");
    assert_refused(vec![(0..2000).fold(text(""), |inner, _| list([inner]))], vec![], "recursion limit");
}

#[test]
fn outputs_with_one_name_cannot_be_told_apart() {
    let mut functions = vec![function("f", COMBINE, &["g_Output_0", "h_Output_0", "x"], 0)];
    functions.extend(["g", "h"].map(|uid| function(uid, NEGATE, &["x"], 0)));
    let mut evaluator = load(vec![], functions).unwrap();
    assert_eq!(evaluator.evaluate(&[("x", &[1.0, 2.0])], true, &["x"]).unwrap(), [[1.0, 2.0]]);
    assert_eq!(
        evaluator.evaluate(&[("x", &[1.0, 2.0])], true, &[""]).unwrap_err().kind(),
        ErrorKind::Ambiguous
    );
}
