use framefeed_core::{Error, ErrorKind, Result};

/// An argument or an output of a model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// Its name, which is empty if the model gives it none.
    pub name: String,
    /// The shape of one sample, slowest dimension first as in NumPy. CNTK's C API lists it reversed.
    pub shape: Vec<usize>,
    /// Whether it has one sample for each frame. Otherwise it has one for the whole call.
    pub is_sequence: bool,
    /// For an output with another number of frames than the inputs: how many of theirs pass for each of its
    /// own. That is 1 if it only loses some at the edges, and 0 if it has a higher rate.
    pub subsampling: Option<usize>,
    /// Whether CNTK holds it as a sparse vector, such as a word. Its values are given in full all the same.
    pub is_sparse: bool,
}

impl Variable {
    /// A variable with one sample for each frame.
    pub fn sequence(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Self {
        Self {
            name: name.into(),
            shape: shape.into(),
            is_sequence: true,
            subsampling: None,
            is_sparse: false,
        }
    }

    /// A variable with no sequence axis.
    pub fn single(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Self {
        Self { is_sequence: false, ..Self::sequence(name, shape) }
    }

    /// The variable of an ONNX tensor with these dimensions besides time. A leading 1 is the batch axis.
    pub(crate) fn of_tensor(name: &str, mut dims: Vec<usize>, is_sequence: bool) -> Self {
        if dims.len() > 1 && dims[0] == 1 {
            dims.remove(0);
        }
        Self { is_sequence, ..Self::sequence(name, dims) }
    }

    /// The number of values in a sample.
    pub fn dim(&self) -> usize {
        self.shape.iter().product()
    }

    /// The number of samples that it has in a call of `frames` frames, unless it has [`subsampling`](Self::subsampling).
    pub fn samples(&self, frames: usize) -> usize {
        if self.is_sequence { frames } else { 1 }
    }
}

/// The place of the one variable called `name`. `role` is "argument" or "output".
pub(crate) fn position(variables: &[Variable], name: &str, role: &str) -> Result<usize> {
    let mut places = (0..variables.len()).filter(|&place| variables[place].name == name);
    match (places.next(), places.next()) {
        (Some(place), None) => Ok(place),
        (Some(_), Some(_)) => Err(Error::new(
            ErrorKind::Ambiguous,
            format!("the model has more than one {role} called {name:?}"),
        )),
        (None, _) => {
            let names: Vec<_> = variables.iter().map(|variable| &variable.name).collect();
            Err(Error::config(format!("the model has no {role} {name:?}; its {role}s are {names:?}")))
        }
    }
}
