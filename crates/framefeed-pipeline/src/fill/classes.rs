//! Lays class ids, and their one-hot values, into arrays.

use framefeed_core::{Arrays, ClassSamples, Element, Layout, Pool, Result, Samples};

use super::arrange::gaps;
use super::sequences::{LOOK_AHEAD, PreparedPiece};

#[inline]
fn labels<'a>(part: &PreparedPiece<'a>) -> &'a ClassSamples {
    let Samples::Classes(labels) = &part.stream.samples else { unreachable!("checked when it was read") };
    labels
}

pub(super) fn fill<T: Element>(
    layout: &Layout,
    parts: &[PreparedPiece<'_>],
    pad: i32,
    [ids, values]: [&Pool; 2],
) -> Result<Arrays> {
    let (mut id_buffer, mut value_buffer) =
        (ids.take::<u32>(layout.num_cells())?, values.take::<T>(layout.num_cells())?);
    let (ids, values) = (id_buffer.as_mut_slice::<u32>(), value_buffer.as_mut_slice::<T>());
    let stride = layout.stride();
    values.fill(T::from_f64(1.0));
    for cell in gaps(layout).flat_map(|(first, len)| (first..).step_by(stride).take(len)) {
        (ids[cell], values[cell]) = (pad.cast_unsigned(), T::default());
    }

    if layout.lengths().iter().all(|&len| len == 1) && fill_single_ids(layout, parts, ids) {
        return Ok(Arrays::Classes { ids: id_buffer, values: value_buffer });
    }

    let mut in_a_row = Vec::new();
    for (at, (part, (&offset, &len))) in
        parts.iter().zip(layout.offsets().iter().zip(layout.lengths())).enumerate()
    {
        if let Some(later) = parts.get(at + LOOK_AHEAD) {
            labels(later).prefetch(later.first as usize);
        }
        let labels = labels(part);
        let (first, offset, len) = (part.first as usize, offset as usize, len as usize);
        match len {
            0 => {}
            1 => ids[offset] = labels.id(first),
            _ if stride == 1 => labels.read(first, &mut ids[offset..offset + len]),
            _ => {
                in_a_row.resize(len, 0);
                labels.read(first, &mut in_a_row);
                ids[offset..].iter_mut().step_by(stride).zip(&in_a_row).for_each(|(out, &id)| *out = id);
            }
        }
        for cell in (offset..).step_by(stride).take(labels.prompt_len().saturating_sub(first).min(len)) {
            (ids[cell], values[cell]) = (pad.cast_unsigned(), T::default());
        }
        if labels.marks_starts() {
            labels
                .marked(first..first + len)
                .for_each(|sample| values[offset + (sample - first) * stride] = T::from_f64(2.0));
        }
    }
    Ok(Arrays::Classes { ids: id_buffer, values: value_buffer })
}

/// Writes the ids of parts that are one sample each. It gives up, with `false`, at a prompt or at marks.
fn fill_single_ids(layout: &Layout, parts: &[PreparedPiece<'_>], ids: &mut [u32]) -> bool {
    let mut places = Vec::with_capacity(parts.len());
    for (part, &cell) in parts.iter().zip(layout.offsets()) {
        let (labels, sample) = (labels(part), part.first as usize);
        if labels.marks_starts() || labels.prompt_len() > 0 {
            return false;
        }
        match labels.short_ids() {
            Some(own) => places.push((&own[sample], cell)),
            None => ids[cell as usize] = labels.id(sample),
        }
    }
    // Each id misses the cache, and the shorter the loop, the more of them the processor waits for at once.
    places.into_iter().for_each(|(&id, cell)| ids[cell as usize] = id.into());
    true
}
