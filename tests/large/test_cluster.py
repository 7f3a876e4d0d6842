import os

import numpy as np
import pandas as pd
import pytest

import glassfit as gf

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (gf.LinearRegression(missing="indicator"), "cost"),
        (gf.LassoCV(missing="indicator"), "cost"),
        (gf.PoissonRegression(missing="indicator"), "faults"),
        (gf.GradientBoostingClassifier(n_estimators=10), "failed"),
        (gf.RandomForestRegressor(5), "cost"),
    ],
)
def test_memory_files_and_cluster_agree(model, target, client, fleet, write, assert_same):
    X, y = fleet[0], fleet[1][target]
    on_cluster = gf.fit_large(model, dd.from_pandas(X.join(y), npartitions=4), target)
    assert_same(on_cluster, gf.fit_large(model, write(X.join(y)), target))
    assert_same(on_cluster, model.fit(X, y))


@pytest.mark.parametrize("model", [gf.LinearRegression(), gf.LassoCV()], ids=repr)
def test_groups(model, client, fleet):
    frame = fleet[0][["hours", "noise", "worn"]].assign(part=np.arange(1500) % 7, y=fleet[1]["cost"])
    on_cluster = gf.fit_groups(model, dd.from_pandas(frame, npartitions=3), "y", ["part", "worn"])
    in_memory = gf.fit_groups(model, frame, "y", ["part", "worn"])
    pd.testing.assert_frame_equal(on_cluster.table, in_memory.table)
    np.testing.assert_allclose(on_cluster.predict(frame), in_memory.predict(frame))


def test_a_penalised_likelihood_is_refused(fleet):
    with pytest.raises(ValueError, match="Use alpha=0, or files"):
        gf.fit_large(gf.LogisticRegressionCV(), dd.from_pandas(fleet[1], npartitions=2), "failed")


def test_a_worker_that_is_ended_in_mid_fit_changes_nothing(client, fleet, tmp_path, assert_same):
    X, y, workers = fleet[0], fleet[1]["failed"], set(client.run(os.getpid).values())

    def read_and_end_in_fourth_pass(frame):
        if frame.index[0] == 0:
            with (tmp_path / "passes").open("a") as passes:
                passes.write(f"{os.getpid()}\n")
            if len((tmp_path / "passes").read_text().split()) == 4 and os.getpid() in workers:
                os._exit(1)
        return frame

    frame = dd.from_pandas(X.join(y), npartitions=4)
    model = gf.LogisticRegression(missing="indicator")
    on_cluster = gf.fit_large(
        model, frame.map_partitions(read_and_end_in_fourth_pass, meta=frame._meta), "failed"
    )
    readers = list(map(int, (tmp_path / "passes").read_text().split()))
    assert readers[3] in workers
    assert readers[3] not in readers[4:]
    assert_same(on_cluster, model.fit(X, y))
