//! numpy's memory, lent to the core's column view.

use glassfit_core::data::{self, Cells, CodedCells, Kind, Layout, Profile, Reading, Weights};
use numpy::{
    Element, IntoPyArray, PyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyUntypedArray,
    PyUntypedArrayMethods, ndarray::Dimension,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyTuple};

use crate::convert::{Plain, optional, raise};
use crate::runner::Runner;

/// The memory that `array` spans, from its first cell to its last.
///
/// # Safety
/// The caller keeps a reference to `array` for as long as it uses the slice.
unsafe fn span<T: Element + 'static, D: Dimension>(array: &Bound<PyArray<T, D>>) -> PyResult<&'static [T]> {
    if array.is_empty() {
        return Ok(&[]);
    }
    let size = size_of::<T>() as isize;
    let mut steps = array.shape().iter().zip(array.strides()).filter(|(length, _)| **length > 1);
    let last = steps.try_fold(0, |last, (&length, &stride)| {
        (stride >= 0 && stride % size == 0).then(|| last + (length - 1) * (stride / size) as usize)
    });
    let Some(last) = last.filter(|_| array.data().is_aligned()) else {
        return Err(PyValueError::new_err("the core needs aligned arrays that run forwards"));
    };
    // SAFETY: numpy's strides stay within one allocation, which lives as long as the array.
    Ok(unsafe { std::slice::from_raw_parts(array.data(), last + 1) })
}

/// As [`span`], for a vector without gaps.
///
/// # Safety
/// As for [`span`].
unsafe fn contiguous<T: Element + 'static>(array: &Bound<PyArray1<T>>) -> PyResult<&'static [T]> {
    if !array.is_contiguous() {
        return Err(PyValueError::new_err("the core needs a contiguous vector"));
    }
    // SAFETY: passed on to the caller.
    unsafe { span(array) }
}

/// The columns of a matrix with any forward strides.
///
/// # Safety
/// As for [`span`].
unsafe fn columns_of<T: Element + 'static>(
    matrix: &Bound<PyArray2<T>>,
    cells: impl Fn(&'static [T], usize) -> Cells<'static>,
) -> PyResult<Vec<Cells<'static>>> {
    // SAFETY: passed on to the caller.
    let values = unsafe { span(matrix) }?;
    let [down, across] = [0, 1].map(|axis| matrix.strides()[axis].unsigned_abs() / size_of::<T>());
    let column = |j: usize| cells(values.get(j * across..).unwrap_or_default(), down);
    Ok((0..matrix.shape()[1]).map(column).collect())
}

enum Matrix<'py> {
    Wide(Bound<'py, PyArray2<f64>>),
    Narrow(Bound<'py, PyArray2<f32>>),
    /// One column, without gaps.
    Whole(Bound<'py, PyArray2<i64>>),
    /// One column's codes, values and thresholds.
    Coded(Bound<'py, PyTuple>),
}

impl<'py> Matrix<'py> {
    /// Derived extraction would build an exception, in microseconds, for each kind that it passes.
    fn of(block: Bound<'py, PyAny>) -> PyResult<Self> {
        let matrix = block.cast().map(|wide| Self::Wide(wide.clone()));
        let matrix = matrix.or_else(|_| block.cast().map(|narrow| Self::Narrow(narrow.clone())));
        let whole = |column: &Bound<'py, PyArray2<i64>>| Self::Whole(column.clone());
        let matrix = matrix.or_else(|_| block.cast().map(whole));
        Ok(matrix.or_else(|_| block.cast().map(|parts| Self::Coded(parts.clone())))?)
    }
}

/// # Safety
/// As for [`span`].
unsafe fn coded_column(parts: &Bound<PyTuple>) -> PyResult<Vec<Cells<'static>>> {
    let (codes, values, thresholds): (Bound<PyArray1<u8>>, _, _) = parts.extract()?;
    // SAFETY: passed on to the caller.
    let (codes, values, thresholds) =
        unsafe { (contiguous(&codes)?, contiguous(&values)?, contiguous(&thresholds)?) };
    let values =
        values.try_into().map_err(|_| PyValueError::new_err("the core needs a value for each code"))?;
    Ok(vec![Cells::Coded(CodedCells { codes, values, thresholds })])
}

fn kinds(level_counts: &[u32]) -> impl Iterator<Item = Kind> {
    level_counts.iter().map(|&n| if n == 0 { Kind::Ordered } else { Kind::Levels(n) })
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct Table {
    /// Borrows from `_owners`; [`Table::view`] ties that to `self`.
    view: data::Table<'static>,
    _owners: Vec<Py<PyAny>>,
}

impl Table {
    pub fn view(&self) -> &data::Table<'_> {
        &self.view
    }

    pub fn n_cells(&self) -> usize {
        self.view.n_rows() * self.view.n_columns()
    }

    fn borrowing(
        view: glassfit_core::Result<data::Table<'static>>,
        owners: Vec<Bound<PyAny>>,
    ) -> PyResult<Self> {
        let _owners = owners.into_iter().map(Bound::unbind).collect();
        Ok(Self { view: view.map_err(raise)?, _owners })
    }

    fn of_blocks(n_rows: usize, blocks: &[Matrix]) -> PyResult<Self> {
        if let [Matrix::Wide(matrix)] = blocks
            && matrix.is_c_contiguous()
            && matrix.shape()[0] == n_rows
            && !matrix.is_empty()
        {
            // SAFETY: the table owns the matrix.
            let view = data::Table::dense(unsafe { span(matrix) }?, n_rows, Layout::RowMajor);
            return Self::borrowing(view, vec![matrix.clone().into_any()]);
        }
        let (mut cells, mut owners) = (Vec::new(), Vec::new());
        for block in blocks {
            // SAFETY: the table owns every block.
            let (columns, owner) = unsafe {
                match block {
                    Matrix::Wide(m) => {
                        (columns_of(m, |values, stride| Cells::F64 { values, stride }), m.as_any())
                    }
                    Matrix::Whole(m) if m.shape()[1] == 1 && m.is_contiguous() => {
                        (columns_of(m, |values, _| Cells::I64(values)), m.as_any())
                    }
                    Matrix::Whole(_) => {
                        return Err(PyValueError::new_err("the core needs a contiguous column"));
                    }
                    Matrix::Coded(parts) => (coded_column(parts), parts.as_any()),
                    Matrix::Narrow(m) => {
                        (columns_of(m, |values, stride| Cells::F32 { values, stride }), m.as_any())
                    }
                }
            };
            cells.extend(columns?);
            owners.push(owner.clone());
        }
        Self::borrowing(data::Table::new(n_rows, cells), owners)
    }
}

#[pymethods]
impl Table {
    /// None unless `matrix` is a plain array of `n_columns` that can be read where it is.
    #[staticmethod]
    pub fn in_place(matrix: Bound<PyAny>, n_columns: usize) -> Option<Self> {
        let &[n_rows, width] = matrix.cast_exact::<PyUntypedArray>().ok()?.shape() else { return None };
        let block = Matrix::of(matrix).ok().filter(|_| width == n_columns)?;
        Self::of_blocks(n_rows, &[block]).ok()
    }

    /// One row, with the `counts` of `with_levels`. None unless every cell is a float or an int.
    #[staticmethod]
    fn row(cells: Bound<PyList>, counts: Vec<u32>) -> Option<Self> {
        let is_number =
            |cell: &Bound<PyAny>| cell.is_instance_of::<PyFloat>() || cell.is_instance_of::<PyInt>();
        let numbers = cells.iter().map(|cell| is_number(&cell).then(|| cell.extract().ok())?);
        let row = PyArray1::<f64>::from_slice(cells.py(), &numbers.collect::<Option<Vec<_>>>()?);
        // SAFETY: the table owns the row.
        let view = data::Table::dense(unsafe { span(&row) }.ok()?, 1, Layout::RowMajor);
        Self::borrowing(view.map(|view| view.with_kinds(kinds(&counts))), vec![row.into_any()]).ok()
    }

    /// Matrices side by side.
    #[staticmethod]
    fn dense(n_rows: usize, blocks: Vec<Bound<PyAny>>) -> PyResult<Self> {
        Self::of_blocks(n_rows, &blocks.into_iter().map(Matrix::of).collect::<PyResult<Vec<_>>>()?)
    }

    #[staticmethod]
    fn sparse(
        n_rows: usize,
        starts: PyReadonlyArray1<usize>,
        rows: Bound<PyArray1<u32>>,
        values: Bound<PyArray1<f64>>,
    ) -> PyResult<Self> {
        // SAFETY: the table owns both arrays.
        let (stored_rows, stored_values) = unsafe { (contiguous(&rows)?, contiguous(&values)?) };
        let view = data::Table::sparse(n_rows, starts.as_slice()?, stored_rows, stored_values);
        Self::borrowing(view, vec![rows.into_any(), values.into_any()])
    }

    #[staticmethod]
    fn beside(tables: Vec<Bound<Self>>) -> PyResult<Self> {
        let view = data::Table::beside(&tables.iter().map(|table| &table.get().view).collect::<Vec<_>>());
        Self::borrowing(view, tables.into_iter().map(Bound::into_any).collect())
    }

    /// The same cells, where a count above 0 marks the codes of that many unordered levels.
    fn with_levels(this: Bound<Self>, counts: Vec<u32>) -> PyResult<Self> {
        let view = this.get().view.clone().with_kinds(kinds(&counts));
        Self::borrowing(Ok(view), vec![this.into_any()])
    }

    fn terms(this: Bound<Self>, terms: Plain<Vec<(usize, Reading)>>) -> PyResult<Self> {
        Self::borrowing(this.get().view.terms(&terms.0), vec![this.into_any()])
    }

    /// As `terms`, with a list that was converted once.
    fn read_as(this: Bound<Self>, readings: &Readings) -> PyResult<Self> {
        Self::borrowing(this.get().view.terms(&readings.0), vec![this.into_any()])
    }

    #[getter]
    fn precisions(&self) -> Vec<f64> {
        self.view.columns().iter().map(data::Column::precision).collect()
    }

    #[getter]
    fn n_rows(&self) -> usize {
        self.view.n_rows()
    }

    #[getter]
    fn n_columns(&self) -> usize {
        self.view.n_columns()
    }

    #[getter]
    fn is_sparse(&self) -> bool {
        self.view.is_sparse()
    }

    /// A copy of one column.
    fn column<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let chosen = self.view.select([index]).map_err(raise)?;
        Ok(chosen.column(0).values().into_owned().into_pyarray(py))
    }

    /// Cells may be missing in the columns for which `n_missing` is above 0.
    #[pyo3(signature = (runner, n_missing=None))]
    fn all_finite(
        &self,
        py: Python,
        runner: &Runner,
        n_missing: Option<Bound<PyArray1<i64>>>,
    ) -> PyResult<bool> {
        let check = |view: &data::Table| {
            runner.run_sized(py, self.n_cells() / 4, |context| data::all_finite(view, context))
        };
        if check(&self.view)? {
            return Ok(true);
        }
        let Some(counts) = n_missing else { return Ok(false) };
        let reading = |&count: &i64| if count > 0 { Reading::Filled(0.0) } else { Reading::Plain };
        let terms: Vec<_> = counts.readonly().as_array().iter().map(reading).enumerate().collect();
        check(&self.view.terms(&terms).map_err(raise)?)
    }

    fn profile<'py>(
        &self,
        py: Python<'py>,
        weights: Option<PyReadonlyArray1<f64>>,
        runner: &Runner,
    ) -> PyResult<Bound<'py, PyDict>> {
        let weights = optional(&weights)?;
        let job = |context: &_| data::profile(&self.view, Weights(weights), context);
        let profiles = runner.run_sized(py, self.n_cells(), job)?;
        let field = |read: fn(&Profile) -> f64| PyArray1::from_iter(py, profiles.iter().map(read));
        let fields = PyDict::new(py);
        fields.set_item("n_missing", PyArray1::from_iter(py, profiles.iter().map(|p| p.n_missing as i64)))?;
        fields.set_item("min", field(|profile| profile.min))?;
        fields.set_item("max", field(|profile| profile.max))?;
        fields.set_item("mean", field(|profile| profile.mean))?;
        fields.set_item("deviation", field(Profile::deviation))?;
        let each = self.view.columns().iter().zip(&profiles);
        fields
            .set_item("is_whole", PyArray1::from_iter(py, each.map(|(c, own)| data::seems_whole(c, own))))?;
        Ok(fields)
    }
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct Readings(Vec<(usize, Reading)>);

#[pymethods]
impl Readings {
    #[new]
    fn new(terms: Plain<Vec<(usize, Reading)>>) -> Self {
        Self(terms.0)
    }
}

/// A table with its target and weights: the first argument of every fit.
#[pyclass(frozen, module = "glassfit._core")]
pub struct Sample {
    table: Py<Table>,
    /// Both borrow from `_owners`.
    target: &'static [f64],
    weights: Weights<'static>,
    _owners: Vec<Py<PyArray1<f64>>>,
}

impl Sample {
    pub fn view(&self) -> data::Sample<'_> {
        data::Sample { table: self.table.get().view(), target: self.target, weights: self.weights }
    }
}

#[pymethods]
impl Sample {
    #[new]
    fn new(
        table: Py<Table>,
        target: Bound<PyArray1<f64>>,
        weights: Option<Bound<PyArray1<f64>>>,
    ) -> PyResult<Self> {
        // SAFETY: the sample owns both arrays.
        let (target_cells, weight_cells) =
            unsafe { (contiguous(&target)?, Weights(weights.as_ref().map(|w| contiguous(w)).transpose()?)) };
        data::Sample::new(table.get().view(), target_cells, weight_cells).map_err(raise)?;
        let _owners = [Some(target), weights].into_iter().flatten().map(Bound::unbind).collect();
        Ok(Self { table, target: target_cells, weights: weight_cells, _owners })
    }
}
