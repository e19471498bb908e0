//! The classes' priors, from any of the forms that users have them in.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_io::files::Lines;

/// How far from 1 a sum of probabilities may be, for rounding in `f32` or in a text file.
const TOLERANCE: f64 = 1e-3;
/// Below this, a number is rather a rare class's count than the negated log of a prior over 0.99.
const MIN_COST: f64 = 0.01;

/// How often each class occurs in training, for [`Likelihoods`](crate::Likelihoods).
///
/// `framefeed::eval::read_priors` reads them from any kind of file.
#[derive(Clone, Debug)]
pub struct Priors {
    probabilities: Vec<f64>,
    floor: f64,
}

impl Priors {
    /// From a count, a probability or a natural log of one for each of the `classes`.
    pub fn from_numbers(numbers: Vec<f64>, classes: usize) -> Result<Self> {
        let probabilities = normalized(numbers, classes)?;
        // A lower floor would give a class that training never saw the largest bonus of all.
        let floor = probabilities.iter().copied().filter(|&prior| prior > 0.0).fold(1.0, f64::min);
        Ok(Self { probabilities, floor })
    }

    /// From such numbers as text: one a line, or all on one line, perhaps in Kaldi's brackets.
    pub fn from_text(text: &[u8], classes: usize) -> Result<Self> {
        Self::from_numbers(numbers_in(text)?, classes)
    }

    /// Raises smaller priors to `floor`, in place of the smallest that is not zero.
    pub fn with_floor(self, floor: f64) -> Result<Self> {
        if !(floor > 0.0 && floor < 1.0) {
            return Err(Error::config(format!(
                "the floor of the priors is {floor}; it must lie between 0 and 1"
            )));
        }
        Ok(Self { floor, ..self })
    }

    /// The priors before the floor. They sum to 1.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    pub(crate) fn floored_logs(&self) -> Vec<f32> {
        let Self { probabilities, floor } = self;
        let raised = probabilities.iter().filter(|&prior| prior < floor).count();
        if raised > 0 {
            log::info!("{raised} of {} priors are raised to the floor of {floor:.3e}", probabilities.len());
        }
        probabilities.iter().map(|prior| prior.max(*floor).ln() as f32).collect()
    }
}

fn numbers_in(text: &[u8]) -> Result<Vec<f64>> {
    if text.contains(&b'[') && !text.contains(&b']') {
        return Err(Error::malformed("the vector has no closing `]`, so the file may be cut short"));
    }
    let (mut numbers, mut lines) = (Vec::new(), 0);
    for line in Lines::new(text) {
        let at_line = |message: String| Error::malformed(message).at_line("", line.number);
        let before = numbers.len();
        let words = line.text.fields_with(|letter| letter.is_whitespace() || "[],".contains(letter));
        for word in words {
            let number = word.to_str().ok().and_then(|word| word.parse().ok());
            numbers.push(number.ok_or_else(|| at_line(format!("expected a number, not {}", quoted(word))))?);
        }
        lines += usize::from(numbers.len() > before);
        if lines > 1 && numbers.len() > lines {
            return Err(at_line("expected one number a line, or all on one line".to_owned()));
        }
    }
    Ok(numbers)
}

/// From counts, probabilities or log probabilities, to probabilities that sum to 1.
fn normalized(mut numbers: Vec<f64>, classes: usize) -> Result<Vec<f64>> {
    if numbers.len() != classes {
        let message = format!("there are {} priors, but the output has {classes} classes", numbers.len());
        return Err(Error::new(ErrorKind::Dimension, message));
    }
    if numbers.iter().any(|&number| number < 0.0) && sums_to_one(numbers.iter().map(|number| number.exp())) {
        numbers.iter_mut().for_each(|number| *number = number.exp());
    }
    // These would pass for counts, and favour the classes that they should hold back.
    let may_be_cost = |&number: &f64| number > MIN_COST && number.fract() != 0.0;
    if numbers.iter().all(may_be_cost) && sums_to_one(numbers.iter().map(|number| (-number).exp())) {
        return Err(Error::new(ErrorKind::Ambiguous, "these look like negated logs of probabilities")
            .note("change their signs; if they are counts, multiply them by 10"));
    }
    if let Some(class) = numbers.iter().position(|&number| number < 0.0 || !number.is_finite()) {
        return Err(Error::malformed(format!(
            "class {class} has {}; expected counts, probabilities, or natural logs of probabilities that sum to 1",
            numbers[class]
        )));
    }
    let sum: f64 = numbers.iter().sum();
    if !sum.is_normal() {
        return Err(Error::malformed(format!("the priors sum to {sum}")));
    }
    Ok(numbers.iter().map(|number| number / sum).collect())
}

pub(crate) fn sums_to_one(values: impl Iterator<Item = f64>) -> bool {
    (values.sum::<f64>() - 1.0).abs() <= TOLERANCE
}
