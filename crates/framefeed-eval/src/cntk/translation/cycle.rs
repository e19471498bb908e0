//! A cycle of nodes, which becomes a recurrent cell or a `Scan`.

use std::collections::HashSet;

pub struct Loop<'a> {
    /// In their order within a frame.
    pub nodes: &'a [usize],
    pub inside: HashSet<usize>,
    /// Each with its offset.
    pub delays: Vec<(usize, usize)>,
    /// The nodes that are used outside it.
    pub exits: Vec<usize>,
    pub runs_backwards: bool,
    /// The nodes outside it of which it takes a frame at a time.
    pub sequences: Vec<usize>,
}
