use std::borrow::Cow;

/// One entry of an MLF. Names are bytes, without their quotes and escapes.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry<'a> {
    /// The label files that the entry stands for; see [`matches()`](crate::matches).
    pub pattern: Cow<'a, [u8]>,
    /// The labels, or where to find them.
    pub body: Body<'a>,
}

/// What follows an entry's pattern.
#[derive(Clone, Debug, PartialEq)]
pub enum Body<'a> {
    /// One transcription, or several that `///` separates.
    Alternatives(Vec<Vec<Label<'a>>>),
    /// A folder of label files.
    Redirection {
        /// The folder.
        folder: Cow<'a, [u8]>,
        /// `=>`, which also looks in subfolders named as the sought file's are; otherwise `->`.
        subfolders: bool,
    },
}

impl<'a> Entry<'a> {
    /// An entry with one transcription.
    pub fn new(pattern: impl Into<Cow<'a, [u8]>>, labels: Vec<Label<'a>>) -> Self {
        Self { pattern: pattern.into(), body: Body::Alternatives(vec![labels]) }
    }

    /// The first transcription. A redirection has none.
    pub fn labels(&self) -> &[Label<'a>] {
        match &self.body {
            Body::Alternatives(alternatives) => alternatives.first().map_or(&[], Vec::as_slice),
            Body::Redirection { .. } => &[],
        }
    }
}

/// One line of a transcription: `[start [end]] name [score] {name [score]}`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Label<'a> {
    /// The start as written: usually in units of 100 ns.
    pub start: Option<f64>,
    /// The end as written.
    pub end: Option<f64>,
    /// The name.
    pub name: Cow<'a, [u8]>,
    /// The score.
    pub score: Option<f64>,
    /// The labels of higher levels, such as phones and words, that start here.
    pub auxiliary: Vec<Auxiliary<'a>>,
}

impl<'a> Label<'a> {
    /// A label without times.
    pub fn untimed(name: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A label from `start` up to `end`.
    pub fn timed(start: f64, end: f64, name: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { start: Some(start), end: Some(end), ..Self::untimed(name) }
    }
}

/// A label of a higher level.
#[derive(Clone, Debug, PartialEq)]
pub struct Auxiliary<'a> {
    /// The name.
    pub name: Cow<'a, [u8]>,
    /// The score.
    pub score: Option<f64>,
}
