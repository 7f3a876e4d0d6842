//! Standardised rows, each in one piece for the shuffled reads of training.

use std::ops::Range;

use crate::Result;
use crate::runtime::{Context, chunks, ensure_memory, zeros};

const PURPOSE: &str = "the network's scaled copy of X";
const TASK_ROWS: usize = 4096;
/// Rows that are written out at once, and that show how full the table is.
const BLOCK_ROWS: usize = 64;
/// Narrower rows are always kept whole.
const WIDE: usize = 128;

pub enum StoredRows {
    Whole {
        cells: Vec<f64>,
        stride: usize,
    },
    /// For wide rows of indicators or sparse cells: one usual row, and each task's differences from it.
    Differences {
        usual: Vec<f64>,
        tasks: Vec<Differences>,
    },
}

pub struct Differences {
    starts: Vec<usize>,
    cells: Vec<(usize, f64)>,
}

impl StoredRows {
    /// `write` fills some rows, each as long as `usual`.
    pub fn new(
        n_rows: usize,
        usual: Vec<f64>,
        write: impl Fn(Range<usize>, &mut [f64]) + Sync,
        context: &Context,
    ) -> Result<Self> {
        let stride = usual.len();
        let differences = |rows: &mut dyn Iterator<Item = Range<usize>>| {
            let (mut found, mut block) = (Differences { starts: vec![0], cells: Vec::new() }, Vec::new());
            for rows in rows {
                context.check()?;
                block.resize(rows.len() * stride, 0.0);
                write(rows, &mut block);
                for row in block.chunks(stride) {
                    let cells = row.iter().copied().enumerate();
                    found.cells.extend(cells.filter(|&(at, cell)| cell.to_bits() != usual[at].to_bits()));
                    found.starts.push(found.cells.len());
                }
            }
            found.cells.shrink_to_fit();
            Ok(found)
        };
        if stride >= WIDE {
            let sample =
                differences(&mut (0..n_rows).step_by(n_rows.div_ceil(BLOCK_ROWS)).map(|row| row..row + 1))?;
            let a_row = sample.cells.len() as f64 / (sample.starts.len() - 1) as f64;
            if 8.0 * a_row < stride as f64 {
                ensure_memory(n_rows as f64 * (8.0 + 16.0 * a_row), PURPOSE)?;
                let tasks = context
                    .map(chunks(0..n_rows, TASK_ROWS), |rows| differences(&mut chunks(rows, BLOCK_ROWS)))?;
                return Ok(Self::Differences { usual, tasks });
            }
        }
        let mut cells = zeros(n_rows, stride, PURPOSE)?;
        let tasks = chunks(0..n_rows, TASK_ROWS).zip(cells.chunks_mut(TASK_ROWS * stride));
        context.for_each(tasks, |(rows, cells)| write(rows, cells))?;
        Ok(Self::Whole { cells, stride })
    }

    pub fn last_cell(&self, row: u32) -> f64 {
        match self {
            Self::Whole { cells, stride } => cells[(row as usize + 1) * stride - 1],
            Self::Differences { usual, tasks } => match of_row(tasks, row).last() {
                Some(&(at, cell)) if at + 1 == usual.len() => cell,
                _ => usual[usual.len() - 1],
            },
        }
    }

    pub fn gather(&self, rows: &[u32], block: &mut Vec<f64>) {
        block.clear();
        match self {
            &Self::Whole { ref cells, stride } => {
                // Touching every cache line first lets the waits for memory overlap.
                let mut touched = 0;
                for cell in (0..stride).step_by(8).chain([stride - 1]) {
                    rows.iter().for_each(|&row| touched ^= cells[row as usize * stride + cell].to_bits());
                }
                std::hint::black_box(touched);
                rows.iter()
                    .for_each(|&row| block.extend_from_slice(&cells[row as usize * stride..][..stride]));
            }
            Self::Differences { usual, tasks } => {
                for &row in rows {
                    let start = block.len();
                    block.extend_from_slice(usual);
                    of_row(tasks, row).iter().for_each(|&(at, cell)| block[start + at] = cell);
                }
            }
        }
    }
}

fn of_row(tasks: &[Differences], row: u32) -> &[(usize, f64)] {
    let (Differences { starts, cells }, row) = (&tasks[row as usize / TASK_ROWS], row as usize % TASK_ROWS);
    &cells[starts[row]..starts[row + 1]]
}
