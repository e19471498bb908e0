//! From a power spectrum to the columns of the output: mel sums, logarithms, cepstra and the energy.

use bytemuck::cast_slice_mut;

use super::matrix::Matrix;
use crate::LogGuard;
use crate::options::Settings;
use crate::simd::math::ln;
use crate::simd::{Vectors, vectorized};

#[derive(Clone)]
pub(super) struct Columns {
    /// If the filters sum magnitudes, what is added to each power before its root.
    under_root: Option<f32>,
    filters: Matrix,
    log: Option<Logarithm>,
    cepstra: Option<Matrix>,
    /// The energy's column, which is the first or the last, and its logarithm.
    energy: Option<(usize, Logarithm)>,
}

impl Columns {
    /// For powers that are `gain` times too large.
    pub fn new(settings: &Settings, gain: f64) -> Self {
        let under_root = (!settings.power).then_some((settings.magnitude_epsilon * gain) as f32);
        let filters = if settings.mel { Matrix::mel_filters } else { Matrix::whole_spectrum };
        let filters = filters(settings, if settings.power { gain } else { gain.sqrt() });
        let epsilon = settings.log_epsilon as f32;
        let offset = if settings.log_guard == LogGuard::Add { epsilon } else { 0.0 };
        let log =
            settings.log_factor().map(|factor| Logarithm { offset, floor: epsilon, factor: factor as f32 });
        let cepstra = (settings.ceps > 0).then(|| Matrix::cepstra(settings));
        let energy = settings.energy.then(|| {
            let column = if settings.htk_compat { cepstra.as_ref().unwrap_or(&filters).rows() } else { 0 };
            (
                column,
                Logarithm { offset: 0.0, floor: f32::EPSILON.max(settings.energy_floor as f32), factor: 1.0 },
            )
        });
        Self { under_root, filters, log, cepstra, energy }
    }

    pub fn dim(&self) -> usize {
        self.cepstra.as_ref().unwrap_or(&self.filters).rows() + usize::from(self.energy.is_some())
    }

    /// The vectors that [`compute`](Self::compute) works in.
    pub fn work_len(&self) -> usize {
        self.dim() + self.filters.rows()
    }

    /// Returns the columns, which lie in `work`.
    pub fn compute<'a, S: Vectors>(
        &self,
        simd: S,
        powers: &mut [S::f32s],
        energy: Option<S::f32s>,
        work: &'a mut [S::f32s],
    ) -> &'a [S::f32s] {
        if let Some(epsilon) = self.under_root {
            take_roots(simd, epsilon, cast_slice_mut(powers));
        }
        let (columns, spare) = work.split_at_mut(self.dim());
        let mut first = 0;
        if let (Some((column, log)), Some(energy)) = (self.energy, energy) {
            columns[column] = energy;
            log.apply(simd, cast_slice_mut(&mut columns[column..=column]));
            first = usize::from(column == 0);
        }
        let sums = &mut if self.cepstra.is_some() { &mut *spare } else { &mut columns[first..] }
            [..self.filters.rows()];
        self.filters.apply(simd, powers, sums);
        if let Some(log) = self.log {
            log.apply(simd, cast_slice_mut(sums));
        }
        if let Some(cepstra) = &self.cepstra {
            cepstra.apply(simd, spare, &mut columns[first..][..cepstra.rows()]);
        }
        columns
    }
}

fn take_roots<S: Vectors>(simd: S, epsilon: f32, values: &mut [f32]) {
    vectorized!(simd, {
        for value in values {
            *value = (*value + epsilon).sqrt();
        }
    });
}

/// `factor * ln(max(value + offset, floor))`.
#[derive(Clone, Copy)]
struct Logarithm {
    offset: f32,
    floor: f32,
    factor: f32,
}

impl Logarithm {
    fn apply<S: Vectors>(self, simd: S, values: &mut [f32]) {
        let Self { offset, floor, factor } = self;
        vectorized!(simd, {
            for value in values {
                let shifted = *value + offset;
                // A call of `max` would hide a NaN.
                *value = factor * ln::<S>(if shifted < floor { floor } else { shifted });
            }
        });
    }
}
