//! The covariances of each row's scores: z'Cz for each block C of the coefficients' covariance.

use faer::{Mat, MatRef};

use super::{Block, Design, Storage, Stored};
use crate::Result;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot, vectorised};

pub struct QuadraticForms<'a> {
    /// The covariance is F'F. The columns of F are those of z, for one score after another.
    factor: MatRef<'a, f64>,
    n_scores: usize,
    /// For a coded design, whose rows have few cells: for each of the [`pairs`] of places, what
    /// their product adds to each form.
    by_places: Vec<f64>,
}

/// Each two of `count` things, in the order of a lower triangle's rows.
fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|k| (0..=k).map(move |l| (k, l)))
}

impl<'a> QuadraticForms<'a> {
    pub fn new(design: &Design, factor: MatRef<'a, f64>, context: &Context) -> Result<Self> {
        let (width, mut by_places) = (design.width(), Vec::new());
        let n_scores = factor.ncols() / width;
        if let Storage::Coded(coded) = &design.storage {
            let maps: Vec<_> =
                (0..n_scores).map(|k| coded.in_slots(factor.subcols(k * width, width))).collect();
            let (n_places, n_forms) = (maps[0].ncols(), pairs(n_scores).count());
            let blocks: Vec<Mat<f64>> = context.map(pairs(n_scores), |(k, l)| {
                let (left, right) = (maps[k].clone(), maps[l].clone());
                context.outwait(2.0 * (n_places as f64).powi(3), move || left.transpose() * right)
            })?;
            by_places.reserve(n_places * (n_places + 1) / 2 * n_forms);
            for (a, b) in pairs(n_places) {
                by_places
                    .extend(blocks.iter().map(|c| if a == b { c[(a, a)] } else { c[(a, b)] + c[(b, a)] }));
            }
        }
        Ok(Self { factor, n_scores, by_places })
    }

    /// Row after row: the form of each two scores, in the order of a lower triangle's rows.
    pub fn of(&self, block: &Block) -> Vec<f64> {
        let (n_forms, width) = (pairs(self.n_scores).count(), block.design.width());
        let mut forms = vec![0.0; block.rows.len() * n_forms];
        if let Stored::Coded(coded) = &block.cells {
            vectorised(
                #[inline(always)]
                || {
                    coded.each_row(
                        #[inline(always)]
                        |i, cells| {
                            let forms = &mut forms[i * n_forms..][..n_forms];
                            for (k, &(a, x)) in cells.iter().enumerate() {
                                for &(b, y) in &cells[..=k] {
                                    add_scaled(
                                        forms,
                                        x * y,
                                        &self.by_places[(a * (a + 1) / 2 + b) * n_forms..],
                                    );
                                }
                            }
                        },
                    )
                },
            );
            return forms;
        }
        let images: Vec<_> =
            (0..self.n_scores).map(|k| block.mapped(self.factor.subcols(k * width, width))).collect();
        vectorised(
            #[inline(always)]
            || {
                for (i, forms) in forms.chunks_mut(n_forms).enumerate() {
                    for (form, (k, l)) in forms.iter_mut().zip(pairs(self.n_scores)) {
                        *form = dot(images[k].col_as_slice(i), images[l].col_as_slice(i));
                    }
                }
            },
        );
        forms
    }
}
