//! Gives each sequence of a batch its place.

use framefeed_core::{Layout, LayoutKind, Placement, Result};
use framefeed_randomizer::Grid;

pub(crate) fn layout(kind: LayoutKind, lengths: Vec<u32>, grid: Option<&Grid>) -> Result<Layout> {
    let steps = || lengths.iter().copied().max().unwrap_or(0);
    match (grid, kind) {
        (Some(grid), _) => Layout::grid(kind, grid.slots, grid.steps, grid.placements.clone()),
        (None, LayoutKind::Padded) => {
            let placements = lengths.iter().zip(0..).map(|(&len, row)| Placement::whole(row, 0, len));
            Layout::grid(kind, lengths.len(), steps() as usize, placements.collect())
        }
        (None, LayoutKind::TimeMajor) => {
            let placements = first_fit(&lengths, steps());
            let rows = placements.iter().map(|at| at.row as usize + 1).max().unwrap_or(0);
            Layout::grid(kind, rows, steps() as usize, placements)
        }
        (None, _) => Layout::packed(lengths),
    }
}

/// CNTK's packing: in order, each sequence goes into the first row with room.
fn first_fit(lengths: &[u32], steps: u32) -> Vec<Placement> {
    // A binary tree of the most room in any row below each node; the leaves are the rows.
    let leaves = lengths.len().next_power_of_two();
    let mut room = vec![steps; 2 * leaves];
    let place = |&len: &u32| {
        let mut node = 1;
        while node < leaves {
            node = 2 * node + usize::from(room[2 * node] < len);
        }
        let placement = Placement::whole((node - leaves) as u32, steps - room[node], len);
        room[node] -= len;
        while node > 1 {
            node /= 2;
            room[node] = room[2 * node].max(room[2 * node + 1]);
        }
        placement
    };
    lengths.iter().map(place).collect()
}

/// Each gap of `layout`, as its first cell and its length. Cells lie a stride apart.
pub(super) fn gaps(layout: &Layout) -> impl Iterator<Item = (usize, usize)> {
    layout.gaps().into_iter().map(|(row, steps)| match layout.kind() {
        LayoutKind::TimeMajor => (steps.start * layout.rows() + row, steps.len()),
        _ => (row * layout.steps() + steps.start, steps.len()),
    })
}
