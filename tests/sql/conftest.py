import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

import glassfit as gf

TYPES = {
    "b": "BOOLEAN",
    "i": "BIGINT",
    "f": "DOUBLE PRECISION",
    "M": "TIMESTAMP",
    "m": "INTERVAL",
    "O": "TEXT",
}


@dataclass
class Database:
    dialect: str
    connection: object

    def load(self, frame):
        """Makes the table ``cases``, with the types that its owner would declare."""
        columns = ["row_number BIGINT"]
        for name, cells in frame.items():
            kind = "TIMESTAMPTZ" if getattr(cells.dtype, "tz", None) else TYPES[cells.dtype.kind]
            columns.append('"{}" {}'.format(name.replace('"', '""'), kind))
        self.connection.execute("DROP TABLE IF EXISTS cases")
        self.connection.execute(f"CREATE TEMPORARY TABLE cases ({', '.join(columns)})")
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        marks = "({})".format(", ".join(["%s" if self.dialect == "postgres" else "?"] * len(columns)))
        values = [self._stored(cell) for n, row in enumerate(rows) for cell in (n, *row)]
        self.connection.execute(f"INSERT INTO cases VALUES {', '.join([marks] * len(rows))}", values)

    def load_column(self, declaration, literals):
        """Makes the table ``cases`` with the one column ``c``, from cells as SQL writes them."""
        self.connection.execute("DROP TABLE IF EXISTS cases")
        self.connection.execute(f"CREATE TEMPORARY TABLE cases (row_number BIGINT, c {declaration})")
        rows = ", ".join(f"({n}, {literal})" for n, literal in enumerate(literals))
        self.connection.execute(f"INSERT INTO cases VALUES {rows}")

    def _stored(self, cell):
        if isinstance(cell, pd.Timestamp):
            return cell.isoformat(" ")
        return cell.to_pytimedelta() if isinstance(cell, pd.Timedelta) else cell

    def select(self, expression):
        rows = self.connection.execute(f"SELECT {expression} FROM cases ORDER BY row_number").fetchall()
        assert all(value is None or type(value) is float for (value,) in rows)
        return np.array([value for (value,) in rows], dtype=float)

    def predict(self, model, **options):
        return self.select(gf.to_sql(model, self.dialect, **options))


def connect(dialect):
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if dialect == "duckdb":
        return duckdb.connect(config={"threads": 1})
    if "GLASSFIT_TEST_POSTGRES" not in os.environ:
        pytest.skip("there is no PostgreSQL server; .ci/postgres starts one")
    return psycopg.connect(os.environ["GLASSFIT_TEST_POSTGRES"], autocommit=True)


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request):
    with closing(connect(request.param)) as connection:
        yield Database(request.param, connection)
