"""Tables in files, as people save them.

Reading has three steps, so that a file of any size can be taken in batches: `open_table` gives its
cells, a `Survey` of all of them settles how each column is written, and the spellings that it
returns convert any batch.
"""

from glassfit.data.files.cells import Cells
from glassfit.data.files.options import Reading
from glassfit.data.files.sources import open_table, read_cells
from glassfit.data.files.spellings import convert
from glassfit.data.files.survey import Survey
from glassfit.data.files.writing import as_csv

__all__ = ["Cells", "Reading", "Survey", "as_csv", "convert", "open_table", "read_cells"]
