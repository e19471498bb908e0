//! A complex number in each lane.

use std::ops::{Add, Mul, Sub};

use crate::simd::Vectors;

/// The real parts, then the imaginary parts, as they lie in memory.
pub(super) type Pair<S> = [<S as pulp::Simd>::f32s; 2];

/// The cosine and the sine of an angle.
pub(super) type Rotation = [f32; 2];

/// The rotation by `-part / whole` of a circle.
pub(super) fn rotation(part: usize, whole: usize) -> Rotation {
    let (sin, cos) = (-std::f64::consts::TAU * part as f64 / whole as f64).sin_cos();
    [cos as f32, sin as f32]
}

#[derive(Clone, Copy)]
pub(super) struct Complex<S: Vectors> {
    simd: S,
    re: S::f32s,
    im: S::f32s,
}

impl<S: Vectors> Complex<S> {
    #[inline(always)]
    pub fn new(simd: S, [re, im]: Pair<S>) -> Self {
        Self { simd, re, im }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::new(simd, [simd.splat_f32s(0.0); 2])
    }

    #[inline(always)]
    pub fn pair(self) -> Pair<S> {
        [self.re, self.im]
    }

    /// `self + i * other`.
    #[inline(always)]
    pub fn add_i(self, other: Self) -> Self {
        let Self { simd, re, im } = self;
        Self { simd, re: simd.sub_f32s(re, other.im), im: simd.add_f32s(im, other.re) }
    }

    /// `self - i * other`.
    #[inline(always)]
    pub fn sub_i(self, other: Self) -> Self {
        let Self { simd, re, im } = self;
        Self { simd, re: simd.add_f32s(re, other.im), im: simd.sub_f32s(im, other.re) }
    }

    /// `self` plus and minus the conjugate of `other`.
    #[inline(always)]
    pub fn add_sub_conjugate(self, other: Self) -> [Self; 2] {
        let Self { simd, re, im } = self;
        [
            Self { simd, re: simd.add_f32s(re, other.re), im: simd.sub_f32s(im, other.im) },
            Self { simd, re: simd.sub_f32s(re, other.re), im: simd.add_f32s(im, other.im) },
        ]
    }

    /// `self + factor * other`.
    #[inline(always)]
    pub fn add_scaled(self, factor: f32, other: Self) -> Self {
        let (Self { simd, re, im }, factor) = (self, self.simd.splat_f32s(factor));
        Self { simd, re: simd.add_product(re, factor, other.re), im: simd.add_product(im, factor, other.im) }
    }

    /// `self + one * other`.
    #[inline(always)]
    pub fn add_product(self, one: Self, other: Self) -> Self {
        let Self { simd, re, im } = self;
        Self {
            simd,
            re: simd.sub_product(simd.add_product(re, one.re, other.re), one.im, other.im),
            im: simd.add_product(simd.add_product(im, one.re, other.im), one.im, other.re),
        }
    }

    /// `self - i * factor * other`.
    #[inline(always)]
    pub fn sub_i_scaled(self, factor: f32, other: Self) -> Self {
        let (Self { simd, re, im }, factor) = (self, self.simd.splat_f32s(factor));
        Self { simd, re: simd.add_product(re, factor, other.im), im: simd.sub_product(im, factor, other.re) }
    }

    /// Taken by value, the rotation would be loaded as one integer and need shuffles to spread.
    #[inline(always)]
    pub fn rotate(self, &[cos, sin]: &Rotation) -> Self {
        let Self { simd, re, im } = self;
        let (cos, sin) = (simd.splat_f32s(cos), simd.splat_f32s(sin));
        Self {
            simd,
            re: simd.sub_product(simd.mul_f32s(re, cos), im, sin),
            im: simd.add_product(simd.mul_f32s(im, cos), re, sin),
        }
    }

    /// The square of the magnitude.
    #[inline(always)]
    pub fn power(self) -> S::f32s {
        self.simd.add_product(self.simd.mul_f32s(self.re, self.re), self.im, self.im)
    }
}

impl<S: Vectors> Add for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let Self { simd, re, im } = self;
        Self { simd, re: simd.add_f32s(re, other.re), im: simd.add_f32s(im, other.im) }
    }
}

impl<S: Vectors> Mul for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let Self { simd, re, im } = self;
        Self {
            simd,
            re: simd.sub_product(simd.mul_f32s(re, other.re), im, other.im),
            im: simd.add_product(simd.mul_f32s(im, other.re), re, other.im),
        }
    }
}

impl<S: Vectors> Sub for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let Self { simd, re, im } = self;
        Self { simd, re: simd.sub_f32s(re, other.re), im: simd.sub_f32s(im, other.im) }
    }
}
