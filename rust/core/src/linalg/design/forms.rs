//! The covariances of each row's scores: z'Cz for each block C of the coefficients' covariance.

use faer::{Mat, MatRef};

use super::coded::CodedBlock;
use super::{BLOCK_ROWS, Block, Design, Storage, Stored};
use crate::Result;
use crate::runtime::Context;
use crate::runtime::simd::{dot, vectorised};

/// The forms of several scores are summed side by side, so many at a time.
const FORMS_A_SET: usize = 16;

pub struct QuadraticForms<'a> {
    /// The covariance is F'F. The columns of F are those of z, for one score after another.
    factor: MatRef<'a, f64>,
    n_scores: usize,
    /// For a coded design, whose rows have few cells: for each set of forms, and each of the [`pairs`]
    /// of cells, what their product adds to each form of the set.
    by_cells: Vec<Vec<f64>>,
}

/// Each two of `count` things, in the order of a lower triangle's rows.
fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|k| (0..=k).map(move |l| (k, l)))
}

impl<'a> QuadraticForms<'a> {
    pub fn new(design: &Design, factor: MatRef<'a, f64>, context: &Context) -> Result<Self> {
        let (width, mut by_cells) = (design.width(), Vec::new());
        let n_scores = factor.ncols() / width;
        // A factor of few rows maps a row in less time and memory than the products of all cells take.
        if let Storage::Coded(coded) = &design.storage
            && width <= 2 * factor.nrows()
        {
            let maps = context.map(0..n_scores, |k| Ok(coded.in_slots(factor.subcols(k * width, width))))?;
            let is_zero = |map: &Mat<f64>, i: usize| map.row(i).iter().all(|&cell| cell == 0.0);
            let firsts = Vec::from_iter(
                maps.iter().map(|map| (0..map.nrows()).take_while(|&i| is_zero(map, i)).count()),
            );
            let blocks: Vec<Vec<f64>> = context.map(pairs(n_scores), |(k, l)| {
                let [left, right] =
                    [k, l].map(|score| maps[score].get(firsts[k].max(firsts[l]).., ..).to_owned());
                let work = 2.0 * left.nrows() as f64 * (left.ncols() as f64).powi(2);
                let c = context.outwait(work, move || left.transpose() * right)?;
                let mut packed = Vec::with_capacity(c.nrows() * (c.nrows() + 1) / 2);
                for a in 0..c.nrows() {
                    packed.extend((0..a).map(|b| c[(a, b)] + c[(b, a)]).chain([c[(a, a)]]));
                }
                Ok(packed)
            })?;
            let set_size = if n_scores == 1 { 1 } else { FORMS_A_SET };
            by_cells = context.map(blocks.chunks(set_size), |set| {
                let mut cells = vec![0.0; set[0].len() * set_size];
                for (pair, cells) in cells.chunks_mut(set_size).enumerate() {
                    cells.iter_mut().zip(set).for_each(|(cell, block)| *cell = block[pair]);
                }
                Ok(cells)
            })?;
        }
        Ok(Self { factor, n_scores, by_cells })
    }

    /// For each two scores, in the order of a lower triangle's rows: the form of each row.
    pub fn of(&self, block: &Block) -> Vec<[f64; BLOCK_ROWS]> {
        let (mut forms, width) =
            (vec![[0.0; BLOCK_ROWS]; pairs(self.n_scores).count()], block.design.width());
        match &block.cells {
            Stored::Coded(coded) if !self.by_cells.is_empty() => match self.n_scores {
                1 => self.of_cells::<1>(coded, &mut forms),
                _ => self.of_cells::<FORMS_A_SET>(coded, &mut forms),
            },
            Stored::Coded(_) | Stored::Dense(_) | Stored::InPlace(_) | Stored::Sparse(_) => {
                let images: Vec<_> =
                    (0..self.n_scores).map(|k| block.mapped(self.factor.subcols(k * width, width))).collect();
                vectorised!(|| {
                    for (forms, (k, l)) in forms.iter_mut().zip(pairs(self.n_scores)) {
                        for (i, form) in forms[..block.rows.len()].iter_mut().enumerate() {
                            *form = dot(images[k].col_as_slice(i), images[l].col_as_slice(i));
                        }
                    }
                });
            }
        }
        forms
    }

    fn of_cells<const N: usize>(&self, coded: &CodedBlock, forms: &mut [[f64; BLOCK_ROWS]]) {
        vectorised!(|| {
            coded.each_row(
                #[inline(always)]
                |i, cells| {
                    for (by_cells, forms) in self.by_cells.iter().zip(forms.chunks_mut(N)) {
                        let (by_cells, mut sums) = (by_cells.as_chunks::<N>().0, [0.0; N]);
                        for (k, &(a, x)) in cells.iter().enumerate() {
                            let (line, mut inner) = (&by_cells[a * (a + 1) / 2..], [0.0; N]);
                            for &(b, y) in &cells[..=k] {
                                let added = line[b];
                                inner = std::array::from_fn(|lane| inner[lane] + y * added[lane]);
                            }
                            sums = std::array::from_fn(|lane| sums[lane] + x * inner[lane]);
                        }
                        forms.iter_mut().zip(sums).for_each(|(forms, sum)| forms[i] = sum);
                    }
                },
            )
        });
    }
}
