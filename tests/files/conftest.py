import pandas as pd
import pytest

from glassfit.data.files.finding import File
from glassfit.data.files.options import Reading
from glassfit.data.files.survey import Survey
from glassfit.data.files.table import Table


@pytest.fixture
def read(tmp_path):
    """Reads text, bytes or a path as a fit does, or with `codings` as a prediction does."""

    def read(content, wanted=(), *, name="data.csv", codings=None, categorical=(), numeric=(), **options):
        path, reading = content, Reading.of(**options)
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = Table([File(path)], reading, wanted, to_predict=codings is not None)
        survey = Survey(table, numeric)
        if codings is None:
            spellings = survey.infer(
                [*filter(None, table.header.names)], categorical=categorical, numeric=numeric
            )
        else:
            spellings = survey.expect(codings)
        return pd.concat(frame for _, frame in table.frames(spellings))

    return read


@pytest.fixture
def column(read):
    """The values of cells in a column ``x`` of a file with semicolons, whose first is on line 2."""

    def column(*cells, **options):
        text = "n;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))
        values = read(text, separator=";", **options)["x"]
        return values.astype(object).where(values.notna(), None).tolist()

    return column
