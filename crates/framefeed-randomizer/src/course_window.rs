//! Opens the windows of a run that follows a [`Course`].

use framefeed_core::Result;

use crate::schedule::{Course, Route};
use crate::window::Cutting;
use crate::{Catalog, Window};

/// Opens a course's window, and notes the course after it. A window never reaches into the next stair of the weights.
///
/// `next_size` gives a sweep's batch size, unless the run ends before it.
pub(crate) fn open<C: Catalog>(
    route: &mut Route,
    course: &Course,
    catalog: &C,
    mut cutting: Cutting<'_>,
    next_size: impl Fn(u64) -> Option<u64>,
) -> Result<Window<C::Data>> {
    let at_most = |(samples, batches): (u64, Option<u64>), size: u64| {
        samples.min(batches.map_or(u64::MAX, |own| own.saturating_mul(size)))
    };
    let (whole, wanted) = route.reach(course);
    let mut samples = at_most((whole, wanted), cutting.size);
    let mut window = loop {
        cutting.whole_groups = samples == whole && whole < course.at.left();
        let window =
            Window::open(catalog, Some(&route.schedule), route.window(course, samples), None, cutting)?;
        let batches = window.batch_ends().len() as u64;
        match wanted.filter(|&wanted| batches > wanted && samples > 1) {
            Some(wanted) => {
                samples = ((u128::from(samples) * u128::from(wanted) / u128::from(batches)) as u64).max(1)
            }
            None => break window,
        }
    };
    // A few smaller batches are better than another window with only a few.
    if let Some(wanted) =
        wanted.filter(|&own| samples < whole && 4 * window.batch_ends().len() as u64 + 3 >= 3 * own)
    {
        window.halve_to(wanted as usize);
    }
    let counts = [samples, window.samples_before(window.num_units()), window.batch_ends().len() as u64];
    let next = route.pass(course, counts, !cutting.order.cross_sweeps);
    let next = next_size(next.at.sweep).map(|size| route.window(&next, at_most(route.reach(&next), size)));
    window.announce(catalog, next)?;
    Ok(window)
}
