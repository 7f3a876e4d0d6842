"""Diagrams, partitions and importances."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

import glassfit as gf
from catalogue import mixed_table
from glassfit.results.plots.canvas import RED


@pytest.mark.parametrize("size", [None, (4, 3)])
def test_the_diagram_shows_a_path_and_no_text_overlaps(size):
    X, y = mixed_table(gf.DecisionTreeClassifier)
    model = gf.DecisionTreeClassifier(ccp_alpha=0, max_depth=5).fit(X, y)
    ax = model.plot(size and Figure(figsize=size).add_subplot(), row=X.iloc[3])
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    marked = [box for box in ax.patches if box.get_edgecolor() == to_rgba(RED)]
    facts = [text.get_text() for text in ax.texts if marked[-1].get_bbox().contains(*text.get_position())]
    assert facts[-1].split()[-1] == str(model.rules()["n"][model.apply(X)[3]])


def test_the_partition_shows_the_predictions(rng):
    X = rng.random((200, 2))
    model = gf.DecisionTreeRegressor(max_leaf_nodes=9, ccp_alpha=0).fit(X, X.prod(axis=1))
    mesh = model.plot_partition(0, 1, X, X.prod(axis=1)).collections[0]
    corners = mesh.get_coordinates()
    centres = np.asarray(corners[:-1, :-1] + corners[1:, 1:]).reshape(-1, 2) / 2
    np.testing.assert_allclose(mesh.get_array().ravel(), model.predict(centres))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_levels_dates_and_other_columns_in_a_partition(n_classes):
    X, y = mixed_table(gf.DecisionTreeClassifier)
    y = np.where((n_classes == 3) & X["worn"], "maybe", y)
    ax = gf.DecisionTreeClassifier().fit(X, y).plot_partition("day", "site", X, y)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_yticklabels()] == ["north", "south", "west"]
    assert ax.get_xticklabels()[1].get_text().startswith("2024-")
    assert "averaged" in ax.get_title("left")


def test_curves_show_their_tables():
    X, y = mixed_table(gf.DecisionTreeRegressor)
    tree, forest = gf.DecisionTreeRegressor().fit(X, y), gf.RandomForestRegressor(20).fit(X, y)
    np.testing.assert_array_equal(tree.plot_pruning().lines[0].get_ydata(), tree.pruning_table_["cv_loss"])
    np.testing.assert_array_equal(forest.plot_errors().lines[0].get_ydata(), forest.oob_errors_.iloc[:, 0])
    widths = [bar.get_width() for bar in forest.plot().patches]
    assert widths == sorted(forest.importances_["permutation"], reverse=True)
