import itertools
import os
import pickle
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

import glassfit as gf
from catalogue import output
from glassfit.large import bins, dask_boosting
from glassfit.large.cluster import DaskFrame

pytestmark = pytest.mark.slow

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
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


@pytest.fixture(autouse=True)
def _more_rows_than_one_worker_holds(monkeypatch):
    monkeypatch.setattr(bins, "_BLOCK_BYTES", 17_000)
    monkeypatch.setattr(bins, "_UNBINNED_CELLS", 0)


@pytest.fixture
def _one_block(monkeypatch):
    monkeypatch.setattr(bins, "_BLOCK_BYTES", 1 << 28)
    monkeypatch.setattr(bins, "_UNBINNED_CELLS", 1 << 20)


def spread(*columns, n_partitions=4):
    return dd.from_pandas(pd.concat(columns, axis=1), npartitions=n_partitions)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (gf.LinearRegression(missing="indicator"), "cost"),
        (gf.LassoCV(missing="indicator"), "cost"),
        (gf.PoissonRegression(missing="indicator"), "faults"),
        (gf.LogisticRegression(missing="indicator", alpha=0.01, tol=1e-11), "failed"),
        (gf.LogisticRegressionCV(missing="indicator", alphas=5, tol=1e-11), "failed"),
        (gf.GradientBoostingClassifier(n_estimators=4), "failed"),
        (gf.GradientBoostingClassifier(n_estimators=2, max_leaf_nodes=None, max_depth=3), "state"),
        (gf.GradientBoostingRegressor("poisson", n_estimators=3, monotonic_cst={"worn": -1}), "faults"),
    ],
    ids=repr,
)
def test_memory_files_and_cluster_agree(model, target, client, fleet, write, assert_same):
    X, y = fleet[0], fleet[1][target]
    on_cluster = gf.fit_large(model, spread(X, y), target)
    assert_same(on_cluster, gf.fit_large(model, write(X.join(y)), target))
    np.testing.assert_allclose(output(on_cluster, X), output(model.fit(X, y), X), rtol=1e-6)


def test_an_additive_model_is_that_from_files(client, fleet, write, assert_same):
    frame, model = fleet[0].join(fleet[1]["cost"]), gf.AdditiveRegressor(interactions=0)
    assert_same(gf.fit_large(model, spread(frame), "cost"), gf.fit_large(model, write(frame), "cost"))


@pytest.mark.parametrize("weights", ["copies", "trust"])
def test_boosting_with_weights_many_workers_and_one_of_no_weight(weights, client, fleet, monkeypatch):
    monkeypatch.setattr(
        DaskFrame, "by_worker", lambda frame, *work: [[each] for each in frame.started(*work)]
    )
    monkeypatch.setattr(dask_boosting, "_ANSWERS_AT_ONCE", 2)
    X, y, given = fleet[0], fleet[1]["cost"], fleet[1][weights].where(fleet[0].index >= 400, 0)
    model = gf.GradientBoostingRegressor(n_estimators=3, max_bins=30)
    on_cluster = gf.fit_large(model, spread(X, y, given), "cost", sample_weight=weights)
    np.testing.assert_allclose(on_cluster.predict(X), model.fit(X, y, given).predict(X))
    pd.testing.assert_frame_equal(on_cluster.training_curve_, model.training_curve_)


@pytest.mark.usefixtures("_one_block")
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (gf.GradientBoostingClassifier(), "state"),
        (gf.AdditiveRegressor(interactions=0), "cost"),
        (gf.GradientBoostingRegressor("absolute_error", n_estimators=9), "cost"),
    ],
)
def test_a_fit_on_one_worker_is_that_in_memory(model, target, client, fleet, assert_same):
    X, y, weights = fleet[0], fleet[1][target], fleet[1]["trust"]
    on_cluster = gf.fit_large(model, spread(X, y, weights), target, sample_weight="trust")
    assert_same(on_cluster, model.fit(X, y, weights))


def test_boosted_quantiles_come_from_sketches(client, fleet):
    X, y = fleet[0], fleet[1]["cost"]
    model = gf.GradientBoostingRegressor("quantile", quantile=0.8, n_estimators=8, max_leaf_nodes=4)
    on_cluster = gf.fit_large(model, spread(X, y), "cost")
    gaps = y - on_cluster.predict(X) + on_cluster.stats_["calibration_shift"]
    assert np.maximum(0.8 * gaps, -0.2 * gaps).mean() == pytest.approx(on_cluster.stats_["training_loss"])
    found, expected = dict(on_cluster.stats_), dict(model.fit(X, y).stats_)
    # A sketch keeps a residual to 1 part in 16, and the folds' models start from other constants.
    assert found.pop("calibration_shift") == pytest.approx(expected.pop("calibration_shift"), rel=0.15)
    assert found == pytest.approx(expected, rel=0.01)


def test_folds_stop_boosting_on_the_cluster(client, fleet):
    X, y = fleet[0], fleet[1]["cost"]
    model = gf.GradientBoostingRegressor(learning_rate=0.6, max_leaf_nodes=4, n_iter_no_change=5)
    model.set_params(cv=KFold(2, shuffle=True, random_state=0))
    on_cluster, in_memory = gf.fit_large(model, spread(X, y), "cost"), model.fit(X, y)
    # The folds' models start from the mean of all rows there, and from their own here.
    assert on_cluster.stats_["held_out_loss"] == pytest.approx(in_memory.stats_["held_out_loss"], rel=0.01)
    dealt = gf.fit_large(model.set_params(cv=3), spread(X, y), "cost")
    assert dealt.stats_["converged"]
    assert (
        dealt.stats_["training_loss"]
        < dealt.stats_["held_out_loss"]
        < 1.1 * in_memory.stats_["held_out_loss"]
    )
    assert any("3 inner folds" in note for note in dealt.notes_)
    with pytest.raises(ValueError, match="test each row once"):
        gf.fit_large(model.set_params(cv=TimeSeriesSplit()), spread(X, y), "cost")


def test_a_splitter_sees_the_classes_and_the_rows_of_no_weight(client, fleet):
    X, y, weights = fleet[0], fleet[1]["failed"].sort_values(ignore_index=True), fleet[1]["copies"]
    model = gf.GradientBoostingClassifier(n_estimators=1, max_depth=1, early_stopping=True)
    # As in memory, the last row that counts stands in for each that does not.
    splits = list(StratifiedKFold(2).split(X, y[weights > 0].to_numpy()[np.cumsum(weights > 0) - 1]))
    by_splitter, by_list = (
        gf.fit_large(model.set_params(cv=cv), spread(X, y, weights), "failed", sample_weight="copies")
        for cv in (StratifiedKFold(2), splits)
    )
    pd.testing.assert_frame_equal(by_splitter.training_curve_, by_list.training_curve_)


@pytest.mark.usefixtures("_one_block")
def test_rows_of_no_weight_keep_their_places(client, fleet, assert_same):
    X, y, weights = fleet[0], fleet[1]["cost"], fleet[1]["copies"]
    boosting = gf.GradientBoostingRegressor(n_estimators=5, early_stopping=True, cv=list(KFold(2).split(X)))
    for model in (boosting, gf.RandomForestRegressor(3)):
        on_cluster = gf.fit_large(model, spread(X, y, weights), "cost", sample_weight="copies")
        assert on_cluster.summary().stats == pytest.approx(model.fit(X, y, weights).summary().stats)
        assert on_cluster.n_training_rows_ == len(X)
    np.testing.assert_allclose(on_cluster.oob_prediction_, model.oob_prediction_)


def test_a_bad_partition_is_an_error_that_says_where(client, fleet):
    frame = fleet[0][["hours", "noise"]].join(fleet[1]["faults"])
    negative = frame.assign(faults=frame["faults"].mask(frame.index == 1234, -1))
    with pytest.raises(ValueError, match=r"'faults'.* negative .* row 1234"):
        gf.fit_large(gf.GradientBoostingRegressor("poisson"), spread(negative), "faults")
    partitions = map(dask.delayed, [frame, frame.drop(columns="noise")])
    uneven = dd.from_delayed(list(partitions), meta=frame[:0], verify_meta=False)
    with pytest.raises(ValueError, match=r"Partition 1 .* lacks 'noise'"):
        gf.fit_large(gf.LinearRegression(), uneven, "faults")
    with pytest.raises(TypeError, match="it is a Series"):
        gf.fit_large(gf.LinearRegression(), spread(frame)["faults"], "faults")


@pytest.mark.usefixtures("_one_block")
def test_an_interrupted_fit_leaves_the_workers_idle_and_empty(client, fleet, monkeypatch):
    def states():
        found = client.run(lambda dask_worker: [(t.key, t.state) for t in dask_worker.state.tasks.values()])
        return [entry for own in found.values() for entry in own]

    def wait_until(holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline, states()
            time.sleep(0.05)

    def result_unless_boosting(future):
        if not future.key.startswith("_fit"):
            return result(future)
        wait_until(lambda: (future.key, "executing") in states())
        raise KeyboardInterrupt

    result, earlier = distributed.Future.result, set(states())
    monkeypatch.setattr(distributed.Future, "result", result_unless_boosting)
    endless = gf.GradientBoostingRegressor(n_estimators=2_000_000, max_depth=1)
    with pytest.raises(KeyboardInterrupt) as interruption:
        gf.fit_large(endless, spread(fleet[0], fleet[1]["cost"]), "cost")
    wait_until(lambda: set(states()) <= earlier)
    assert interruption.traceback


def test_validated_classes_in_stretches_of_alphas_and_with_counts(client, fleet):
    X, y, copies = fleet[0][["noise", "grade", "worn"]], fleet[1]["state"], fleet[1]["copies"]
    model = gf.LogisticRegressionCV(alphas=21, eps=0.05, cv=3, weight_type="frequency", tol=1e-10)
    on_cluster = gf.fit_large(model, spread(X, y, copies, n_partitions=2), "state", sample_weight="copies")
    model.fit(X, y, sample_weight=copies)
    pd.testing.assert_frame_equal(on_cluster.cv_table_, model.cv_table_, rtol=1e-7)
    np.testing.assert_allclose(on_cluster.predict_proba(X), model.predict_proba(X), rtol=1e-6)


def test_validated_logistic_regression_sends_sums_and_not_rows(client, rng, monkeypatch):
    received, gather = [], client.gather

    def measured(futures, **options):
        results = gather(futures, **options)
        received.append(len(pickle.dumps(results)))
        return results

    frame = pd.DataFrame(rng.random((50_000, 20))).add_prefix("x").assign(y=rng.random(50_000) < 0.5)
    monkeypatch.setattr(client, "gather", measured)
    gf.fit_large(gf.LogisticRegressionCV(alphas=2, cv=2), spread(frame, n_partitions=2), "y")
    # The folds need the target, and a column to tell the rows apart.
    assert 0 < sum(received) < frame.memory_usage().sum() / 4


def test_what_boosting_sends_to_the_client_does_not_grow_with_the_rows(client, rng, monkeypatch):
    received, gather = [], client.gather

    def measured(futures, **options):
        results = gather(futures, **options)
        received.append(len(pickle.dumps(results)))
        return results

    def bytes_received(n_rows):
        frame = pd.DataFrame(rng.random((n_rows, 3)), columns=["a", "b", "y"])
        received.clear()
        gf.fit_large(gf.GradientBoostingRegressor(n_estimators=2, max_depth=2), spread(frame), "y")
        return sum(received)

    monkeypatch.setattr(client, "gather", measured)
    monkeypatch.setattr(bins, "_SAMPLED_ROWS", 1000)
    assert 0 < bytes_received(400_000) < 1.5 * bytes_received(4000)


@pytest.mark.parametrize(
    ("model", "target"),
    [(gf.RandomForestRegressor(21), "cost"), (gf.BaggingClassifier(21), "state")],
    ids=repr,
)
@pytest.mark.usefixtures("_one_block")
def test_a_forest_whose_rows_fit_one_block_is_that_in_memory(model, target, client, fleet, write):
    X, y, weights = fleet[0], fleet[1][target], fleet[1]["trust"]
    on_cluster = gf.fit_large(model, spread(X, y, weights), target, sample_weight="trust")
    model.fit(X, y, weights)
    np.testing.assert_allclose(output(on_cluster, X), output(model, X))
    np.testing.assert_allclose(on_cluster.oob_prediction_, model.oob_prediction_, atol=1e-12)
    pd.testing.assert_frame_equal(on_cluster.importances_, model.importances_)
    assert on_cluster.oob_errors_.index.tolist() == [*range(1, 11), 21]
    curve = on_cluster.oob_errors_.iloc[:, 0]
    pd.testing.assert_series_equal(curve, model.oob_errors_.iloc[curve.index - 1, 0])
    assert any("from all 1,500 rows" in note for note in on_cluster.notes_)


@pytest.mark.parametrize("n_trees", [2, 30])
def test_a_forest_of_several_blocks_says_which_rows_each_tree_saw(n_trees, client, tmp_path):
    frame = pd.DataFrame({"x": np.arange(3000.0), "y": np.arange(3000.0)})
    model = gf.fit_large(gf.BaggingRegressor(n_trees, max_depth=8), spread(frame), "y")
    assert np.bincount(model.row_blocks_) == pytest.approx([1000] * 3, rel=0.1)
    assert np.bincount(model.tree_blocks_).tolist() == ([1, 1] if n_trees == 2 else [10] * 3)
    # The rows are sorted, so trees that saw only their own partitions would be far off.
    assert model.score(frame[["x"]], frame["y"]) > 0.999
    assert model.oob_score_ > 0.999
    assert np.isnan(model.oob_prediction_[~np.isin(model.row_blocks_, model.tree_blocks_)]).all()
    (note,) = [note for note in model.notes_ if "3 blocks" in note]
    assert ("No tree saw" in note) == (n_trees == 2)
    gf.save(model, tmp_path / "forest")
    np.testing.assert_array_equal(gf.load(tmp_path / "forest").tree_blocks_, model.tree_blocks_)


def test_a_row_of_no_weight_is_in_no_block(client, fleet):
    X, y, weights = fleet[0], fleet[1]["cost"], fleet[1]["copies"]
    model = gf.fit_large(gf.RandomForestRegressor(6), spread(X, y, weights), "cost", sample_weight="copies")
    np.testing.assert_array_equal(model.row_blocks_ < 0, weights == 0)


def test_without_a_client_dask_computes_on_this_machine(client, fleet):
    X, y, model = fleet[0], fleet[1]["cost"], gf.GradientBoostingRegressor(n_estimators=5)
    with dask.config.set(scheduler="threads"):
        local = gf.fit_large(model, spread(X, y), "cost")
    np.testing.assert_allclose(local.predict(X), model.fit(X, y).predict(X))


@pytest.mark.parametrize("model", [gf.LinearRegression(), gf.LassoCV()], ids=repr)
def test_groups(model, client, fleet):
    frame = fleet[0][["hours", "noise", "worn"]].assign(part=np.arange(1500) % 7, y=fleet[1]["cost"])
    on_cluster = gf.fit_groups(model, dd.from_pandas(frame, npartitions=3), "y", ["part", "worn"])
    in_memory = gf.fit_groups(model, frame, "y", ["part", "worn"])
    pd.testing.assert_frame_equal(on_cluster.table, in_memory.table)
    np.testing.assert_allclose(on_cluster.predict(frame), in_memory.predict(frame))


def test_groups_in_threads_keep_their_own_warnings(rng):
    frame = pd.DataFrame({"part": np.arange(1600) % 40, "x": rng.normal(size=1600)})
    frame["y"] = np.where(frame["part"] % 2, frame["x"] > 0, rng.random(1600) < 0.5)
    with (
        dask.config.set({"scheduler": "threads", "num_workers": 4, "dataframe.shuffle.method": "tasks"}),
        pytest.warns(gf.DataWarning, match="20 groups warned"),
    ):
        fits = gf.fit_groups(gf.LogisticRegression(), spread(frame), "y", "part")
    assert sorted(fits.fits_.warnings) == list(range(1, 40, 2))


@pytest.fixture
def workers(client):
    """The process ids of the workers. The cluster replaces one that the test ends."""
    yield set(client.run(os.getpid).values())
    client.wait_for_workers(2, timeout=120)


@pytest.mark.parametrize(
    ("model", "fatal_pass"),
    [(gf.LogisticRegression(missing="indicator"), 4), (gf.RandomForestClassifier(20), 3)],
)
@pytest.mark.usefixtures("_one_block")
def test_a_worker_that_is_ended_in_a_pass_changes_nothing(model, fatal_pass, workers, fleet, tmp_path):
    X, y = fleet[0], fleet[1]["failed"]

    def read_or_end(frame):
        if frame.index[0] == 0:
            with (tmp_path / "passes").open("a") as passes:
                passes.write(f"{os.getpid()}\n")
            if len((tmp_path / "passes").read_text().split()) == fatal_pass and os.getpid() in workers:
                os._exit(1)
        return frame

    frame = spread(X, y)
    on_cluster = gf.fit_large(model, frame.map_partitions(read_or_end, meta=frame._meta), "failed")
    readers = list(map(int, (tmp_path / "passes").read_text().split()))
    assert readers[fatal_pass - 1] in workers - set(readers[fatal_pass:])
    np.testing.assert_allclose(output(on_cluster, X), output(model.fit(X, y), X), rtol=1e-6)


@pytest.mark.parametrize("subsample", [1.0, 0.2])
def test_a_worker_that_is_ended_in_mid_tree_changes_nothing(subsample, workers, fleet, monkeypatch):
    frame = spread(fleet[0], fleet[1]["state"])
    model = gf.GradientBoostingClassifier(n_estimators=3, max_depth=2, subsample=subsample)
    expected, ask, trips = (
        gf.fit_large(model, frame, "state"),
        dask_boosting.DistributedRows._ask,
        itertools.count(),
    )
    client, ended = distributed.default_client(), []

    def end_a_worker_and_ask(self, reading, questions):
        if next(trips) == 9:
            (holder, *_) = client.who_has(self.workers[:1])[self.workers[0].key]
            ended.append(client.run(os.getpid, workers=[holder])[holder])
            psutil.Process(ended[0]).kill()
        return ask(self, reading, questions)

    monkeypatch.setattr(dask_boosting.DistributedRows, "_ask", end_a_worker_and_ask)
    found = gf.fit_large(model, frame, "state")
    assert ended[0] in workers
    pd.testing.assert_frame_equal(found.training_curve_, expected.training_curve_)
    np.testing.assert_allclose(found.predict_proba(fleet[0]), expected.predict_proba(fleet[0]))


@pytest.mark.parametrize("roles", [{}, {"groups": "unit"}], ids=["copies", "groups"])
def test_a_forest_never_tests_a_row_on_trees_that_saw_its_like(roles, client, rng):
    noise = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "y"]).assign(unit=np.arange(600))
    frame = pd.concat([noise] * 4, ignore_index=True)
    frame["y"] += rng.normal(0, 0.01, 2400) if roles else 0
    model = gf.fit_large(gf.RandomForestRegressor(30), spread(frame), "y", columns=["a", "b"], **roles)
    assert model.row_blocks_.max() > 0
    assert (model.row_blocks_.reshape(4, 600) == model.row_blocks_[:600]).all()
    assert model.oob_score_ < 0.05


@pytest.mark.usefixtures("_one_block")
def test_a_forest_of_a_table_of_counts_is_that_in_memory(client, assert_same):
    table = pd.DataFrame({"a": np.repeat(np.arange(6.0), 2), "w": [9, 1, 7, 3, 5, 4, 4, 6, 2, 8, 1, 9]})
    y, model = pd.Series([0, 1] * 6, name="y"), gf.RandomForestClassifier(9, weight_type="frequency")
    assert_same(gf.fit_large(model, spread(table, y), "y", sample_weight="w"), model.fit(table, y, "w"))
