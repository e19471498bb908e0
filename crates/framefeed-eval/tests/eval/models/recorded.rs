//! The fixtures: models, their inputs, and the outputs that they must give.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use framefeed_core::Result;
use framefeed_eval::{Evaluator, Options, Variable};
use serde::Deserialize;
use serde_json::Value;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn options() -> Options {
    Options::default()
}

pub fn load(name: &str) -> Evaluator {
    options().load(fixture(name)).unwrap()
}

/// The models in a folder of fixtures.
pub fn models_in(folder: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(fixture(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut models: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end != "json")).collect();
    models.sort();
    assert!(!models.is_empty());
    models
}

#[derive(Clone)]
pub struct Values {
    pub variable: Variable,
    pub values: Vec<f32>,
}

#[derive(Clone)]
pub struct Recording {
    pub model: PathBuf,
    pub arguments: Vec<Values>,
    pub outputs: Vec<Values>,
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

impl Recording {
    /// What a generator wrote beside `model`.
    pub fn beside(model: PathBuf) -> Self {
        #[derive(Deserialize)]
        struct Saved {
            name: String,
            shape: Vec<usize>,
            is_sequence: bool,
            #[serde(default)]
            is_sparse: bool,
            values: Vec<Value>,
        }
        let number = |value: &Value| value.to_string().trim_matches('"').parse().unwrap();
        let values = |saved: &Saved| {
            let mut variable = Variable::single(&saved.name, saved.shape.clone());
            (variable.is_sequence, variable.is_sparse) = (saved.is_sequence, saved.is_sparse);
            Values { variable, values: saved.values.iter().map(number).collect() }
        };
        let saved: BTreeMap<String, Vec<Saved>> = read(&model.with_extension("json"));
        let [arguments, outputs] =
            ["arguments", "outputs"].map(|key| saved[key].iter().map(values).collect());
        Self { model, arguments, outputs }
    }

    /// One of the networks in `models`, on the 12 frames for which `expected.json` has CNTK's results.
    pub fn of_network(model: PathBuf) -> Self {
        #[derive(Deserialize)]
        struct Output {
            data: Vec<f32>,
        }
        #[derive(Deserialize)]
        struct Saved {
            arguments: Vec<(String, Vec<usize>)>,
            outputs: Vec<(String, Vec<usize>)>,
            whole: Vec<Output>,
        }
        let mut all: BTreeMap<String, Saved> = read(&fixture("expected.json"));
        let saved = all.remove(model.file_stem().unwrap().to_str().unwrap()).unwrap();
        let argument = |(name, shape): (String, Vec<usize>)| {
            let pattern = |index: usize| ((index * (index + 7) + 5 * name.len()) % 23) as f32 / 8.0 - 1.375;
            Values {
                values: (0..12 * shape[0]).map(pattern).collect(),
                variable: Variable::sequence(name, shape),
            }
        };
        let suffix = if model.extension().unwrap() == "onnx" { "_Output" } else { "" };
        let output = |((name, shape), output): ((String, Vec<usize>), Output)| Values {
            variable: Variable::sequence(name + suffix, shape),
            values: output.data,
        };
        let outputs = saved.outputs.into_iter().zip(saved.whole).map(output).collect();
        Self { model, arguments: saved.arguments.into_iter().map(argument).collect(), outputs }
    }

    pub fn load(&self) -> Evaluator {
        options().load(&self.model).unwrap()
    }

    pub fn frames(&self) -> usize {
        self.arguments.iter().map(|input| input.values.len() / input.variable.dim()).max().unwrap()
    }

    pub fn inputs(&self, frames: Range<usize>) -> Vec<(&str, &[f32])> {
        self.arguments.iter().map(|input| (input.variable.name.as_str(), input.of(frames.clone()))).collect()
    }

    /// Evaluates some frames for all the outputs. The first frame resets.
    pub fn evaluate(&self, evaluator: &mut Evaluator, frames: Range<usize>) -> Result<Vec<Vec<f32>>> {
        let names: Vec<&str> = self.outputs.iter().map(|output| output.variable.name.as_str()).collect();
        evaluator.evaluate(&self.inputs(frames.clone()), frames.start == 0, &names)
    }

    /// How evaluating these frames differs from the recording: one line for each output that does.
    pub fn differences(&self, evaluator: &mut Evaluator, frames: Range<usize>) -> Vec<String> {
        let model = self.model.display();
        let found =
            self.evaluate(evaluator, frames.clone()).unwrap_or_else(|error| panic!("{model}: {error}"));
        // An output with no sequence axis may sum up the sequence, and is then right only at its end.
        let is_due = |(output, _): &(&Values, _)| output.variable.is_sequence || frames.end == self.frames();
        let difference = |(output, found): (&Values, Vec<f32>)| {
            let expected = output.of(frames.clone());
            assert_eq!(found.len(), expected.len());
            let wrong: Vec<_> =
                found.iter().zip(expected).enumerate().filter(|(_, (a, b))| !is_close(**a, **b)).collect();
            (!wrong.is_empty()).then(|| format!("{model}, {} in {frames:?}: {wrong:?}", output.variable.name))
        };
        self.outputs.iter().zip(found).filter(is_due).filter_map(difference).collect()
    }

    #[track_caller]
    pub fn check(&self, evaluator: &mut Evaluator, frames: Range<usize>) {
        assert_eq!(self.differences(evaluator, frames).join("\n"), "");
    }
}

impl Values {
    pub fn of(&self, frames: Range<usize>) -> &[f32] {
        let dim = self.variable.dim();
        if self.variable.is_sequence {
            &self.values[frames.start * dim..frames.end * dim]
        } else {
            &self.values
        }
    }
}

pub fn is_close(found: f32, expected: f32) -> bool {
    match expected {
        _ if expected.is_nan() => found.is_nan(),
        _ if expected.is_infinite() => found == expected,
        _ => (found - expected).abs() <= 2e-6 + 1e-5 * expected.abs(),
    }
}
