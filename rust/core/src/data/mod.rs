//! The column view: borrowed data of any layout, and what goes with it into a fit.

pub mod bins;
mod buckets;
mod coded;
mod column;
mod condition;
pub mod distinct;
mod finite;
mod indicators;
mod profile;
mod row_order;
mod rows_by_level;
mod sample;
mod sorted;
mod table;
mod threshold;
mod whole;

pub use buckets::Buckets;
pub use coded::CodedCells;
pub use column::{Cells, Column, Kind, Reading, Rows, SparseCells, UNKNOWN_LEVEL};
pub use condition::{Condition, Region};
pub use finite::all_finite;
pub use indicators::{Indicators, RUN, add_by_slot, common_slot};
pub use profile::{Profile, profile};
pub use row_order::RowOrder;
pub use rows_by_level::RowsByLevel;
pub use sample::{Fold, Sample, Weights, is_partition, standardise};
pub use sorted::SortedRows;
pub use table::{Layout, Table};
pub use threshold::{between, key_with_nan_last, roundest, sort_key};
pub use whole::seems_whole;
