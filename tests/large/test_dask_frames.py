"""Whatever made a Dask data frame, a fit to it is the fit to its computed rows."""

import numpy as np
import pandas as pd
import pytest

import glassfit as gf

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

SIZES = ["small", "medium", "large"]


@pytest.fixture(autouse=True)
def _on_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def frame(rng, tmp_path):
    """Twelve small files of many columns, which Dask reads together where few columns are asked for."""
    table = pd.DataFrame(rng.normal(size=(720, 10))).add_prefix("c")
    table = table.assign(
        row=np.arange(720),
        size=pd.Categorical(rng.choice(SIZES, 720), SIZES, ordered=True),
        w=rng.integers(0, 3, 720),
        y=table["c0"] + rng.normal(size=720),
    )
    for number in range(12):
        table[60 * number : 60 * (number + 1)].to_parquet(tmp_path / f"{number:02}.parquet", index=False)
    return dd.read_parquet(tmp_path)


CHANGES = {
    "filtered": lambda f: f[f["c1"] > 0],
    "empty partitions": lambda f: f[(f["row"] > 130) & ~f["row"].between(290, 500)],
    "repartitioned": lambda f: f[f["c1"] > 0].repartition(npartitions=5),
    "sampled": lambda f: f.sample(frac=0.7, random_state=0),
    "concatenated": lambda f: dd.concat([f[f["c1"] > 0], f[f["c1"] <= 0]]),
}


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("change", CHANGES)
def test_folds_find_their_rows(change, weight, frame):
    frame = CHANGES[change](frame)
    rows, found = frame.compute(), gf.fit_large(gf.LassoCV(), frame, "y", sample_weight=weight)
    expected = gf.LassoCV().fit(rows[found.feature_names_in_], rows["y"], rows.get(weight))
    assert found.n_training_rows_ == len(rows)
    pd.testing.assert_frame_equal(found.cv_table_, expected.cv_table_)


def test_a_frame_whose_rows_change_is_refused(frame):
    lengths = iter(range(1000))
    unsteady = frame.map_partitions(lambda part: part[next(lengths) % 7 :], meta=frame._meta)
    with pytest.raises(ValueError, match=r"changes from pass to pass.*persist"):
        gf.fit_large(gf.LassoCV(), unsteady, "y")


@pytest.mark.parametrize("by", ["size", ["size", "w"], ["w", "size"]])
@pytest.mark.parametrize("change", ["filtered", "empty partitions"])
def test_groups_keep_the_order_of_their_categories_and_rows(by, change, frame):
    frame = CHANGES[change](frame)[["c0", "c2", "size", "w", "y"]]
    found, expected = (gf.fit_groups(gf.LassoCV(alphas=5), X, "y", by) for X in (frame, frame.compute()))
    assert found.table.index.unique("size").tolist() == SIZES
    pd.testing.assert_frame_equal(found.table, expected.table)
