//! Sets of stretches of time. Each is a list in order, in which no two touch.

/// From one second to another.
pub(super) type Stretch = [f64; 2];

/// All the time that any of `stretches` has.
pub(super) fn union(stretches: impl IntoIterator<Item = Stretch>) -> Vec<Stretch> {
    // Rounding to samples must not leave a hole between two that follow each other.
    const SEAM: f64 = 1e-4;
    let mut all: Vec<_> = stretches.into_iter().filter(|[start, end]| start < end).collect();
    all.sort_by(|one, other| one[0].total_cmp(&other[0]));
    all.dedup_by(|next, last| {
        let touches = next[0] <= last[1] + SEAM;
        last[1] = if touches { last[1].max(next[1]) } else { last[1] };
        touches
    });
    all
}

/// Those of a set that share some time with `stretch`.
pub(super) fn meeting(set: &[Stretch], [start, end]: Stretch) -> &[Stretch] {
    let rest = &set[set.partition_point(|own| own[1] <= start)..];
    &rest[..rest.partition_point(|own| own[0] < end)]
}

pub(super) fn intersection(set: &[Stretch], other: &[Stretch]) -> Vec<Stretch> {
    let within = |&[start, end]: &Stretch| {
        meeting(other, [start, end]).iter().map(move |own| [own[0].max(start), own[1].min(end)])
    };
    set.iter().flat_map(within).collect()
}

pub(super) fn without(set: &[Stretch], holes: &[Stretch]) -> Vec<Stretch> {
    let starts = [f64::NEG_INFINITY].into_iter().chain(holes.iter().map(|hole| hole[1]));
    let ends = holes.iter().map(|hole| hole[0]).chain([f64::INFINITY]);
    intersection(set, &Vec::from_iter(starts.zip(ends).map(Stretch::from)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_are_united_intersected_and_holed() {
        let set = union([[5.0, 6.0], [0.0, 2.0], [1.0, 3.0], [3.0, 4.0], [9.0, 9.0]]);
        assert_eq!(set, [[0.0, 4.0], [5.0, 6.0]]);
        assert_eq!(intersection(&set, &[[1.0, 2.0], [3.0, 5.5]]), [[1.0, 2.0], [3.0, 4.0], [5.0, 5.5]]);
        assert_eq!(without(&set, &[[0.0, 1.0], [3.0, 7.0]]), [[1.0, 3.0]]);
    }
}
