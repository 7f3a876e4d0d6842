"""A fitted single tree, however it was grown: its rules, summary and pictures."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.parameters import estimator, fitted
from glassfit.base.predictors import TreePredictor, class_shares
from glassfit.base.tasks import Classifier, Regressor
from glassfit.data.codings import LeftOut
from glassfit.data.conditions import (
    Conversion,
    PlainWording,
    QueryWording,
    can_be_queried,
    learn_conversions,
)
from glassfit.data.containers import one_row
from glassfit.data.training import TrainingData
from glassfit.messages import counted, quoted, warn
from glassfit.models.trees.base import TreeModel
from glassfit.models.trees.nodes import Nodes
from glassfit.results.summary import Summary
from glassfit.rules import whole

if TYPE_CHECKING:
    from glassfit.results.plots.outcomes import Outcomes

_SUMMARY_LEAVES = 32


@estimator
class SingleTree(TreeModel):
    """A fit grows the tree and passes it to `_keep`.

    Attributes
    ----------
    conversions_ : dict
        By position, the columns that `rules` must convert before it can compare them.
    had_numbered_columns_ : bool
        Whether the training frame's column labels were their positions.
    """

    conversions_: dict[int, Conversion] = fitted(
        "conversions", check=lambda model: model.ensemble_.n_trees == 1
    )
    had_numbered_columns_: bool = fitted("had_numbered_columns")

    def get_n_leaves(self) -> int:
        """The number of leaves, and so of `rules`."""
        return int((self._nodes().left < 0).sum())

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(self._nodes().depth.max())

    def apply(self, X: TableLike) -> IntArray:
        """Each row's leaf, as in the index of `rules()`."""
        table = self._encode(X)
        return _core.tree_leaves(self.ensemble_, table, self._runner())

    def rules(self, complete: bool = True) -> pd.DataFrame:
        """A row for each leaf, from left to right, with its `conditions`, `prediction` and size `n`.

        ``X.query(conditions)`` selects exactly the rows that reach the leaf. A classifier adds the
        leaf's share of `pos_label`, or of every class if there are more than two.

        Parameters
        ----------
        complete : bool, default True
            Whether the conditions also route what training did not have: new labels, and missing
            values in a column that had none. Without that they are shorter.
        """
        nodes = self._nodes()
        name_of = str if self.had_numbered_columns_ else self.schema_.name
        names = map(name_of, np.unique(nodes.column[nodes.left >= 0]).tolist())
        if unwritable := [name for name in names if not can_be_queried(name)]:
            warn(
                f"DataFrame.query cannot refer to {quoted(unwritable)}. Rename and refit to query the rules."
            )
        wording = QueryWording(self.schema_, self.conversions_, self.had_numbered_columns_, complete)
        clause = cache(wording.clause)
        conditions = {
            node: " and ".join(clause(column, region) for column, region in regions.items())
            for node, _, regions in nodes.walk()
            if nodes.left[node] < 0
        }
        if len(conditions) == 1:
            used = next(
                j for j in range(self.schema_.n_columns) if not isinstance(self.schema_.coding(j), LeftOut)
            )
            conditions[0] = f"{wording.operand(used)}.notna() or {wording.operand(used)}.isna()"
        return self._node_table(nodes, "conditions", conditions).rename_axis("leaf")

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return super()._excel_tables() | {"Rules": self.rules()}

    def summary(self) -> Summary:
        """The tree as an outline; of a large one, the splits that hold most rows."""
        nodes, wording = self._nodes(), PlainWording(self.schema_)
        opened, below = nodes.largest_splits(_SUMMARY_LEAVES), nodes.leaves_below()
        lines = {0: "all rows"}
        for node, parent, regions in nodes.walk(opened):
            if node:
                column = int(nodes.column[parent])
                indent = "|  " * (int(nodes.depth[node]) - 1)
                end = "" if node in opened else "  *" if below[node] == 1 else f"  ({below[node]:,} leaves)"
                lines[node] = (
                    f"{indent}{self.schema_.name(column)} {wording.test(column, regions[column])}{end}"
                )
        notes = list(self.notes_)
        if len(opened) + 1 < below[0]:
            notes.append(f"Only the {len(opened)} largest splits are shown. rules() has every leaf.")
        stats = {"n": self.n_samples_, "leaves": int(below[0]), "depth": int(nodes.depth.max())}
        table = self._node_table(nodes, "split (* is a leaf)", lines).rename_axis("node")
        if table["prediction"].dtype == bool:
            # Flags print as "yes" and "no", which the title and headings do not call these labels.
            table["prediction"] = table["prediction"].astype(str)
        title = f"{type(self).__name__} of {self._subject}, with {counted(below[0], 'leaf', 'leaves')}"
        return Summary(title, table, stats | self._measures(), notes)

    def plot(self, ax: Axes | None = None, *, row: TableLike = None, max_leaves: int = 16) -> Axes:
        """The diagram, with each node's size and its mean or class shares.

        Parameters
        ----------
        row : one row of a table, optional
            A case whose path is marked.
        max_leaves : int, default 16
            A larger tree shows the path and the splits that hold most rows.
        """
        from glassfit.models.trees.plots.diagram import draw_diagram

        whole(1).check("max_leaves", max_leaves)
        nodes, path = self._nodes(), []
        if row is not None:
            path = nodes.path_to(int(self.apply(one_row(row, "row"))[0]))
        return draw_diagram(nodes, self._outcomes(nodes), path, max_leaves, ax)

    def plot_partition(
        self,
        first: str | int,
        second: str | int,
        X: TableLike = None,
        y: VectorLike = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The prediction over two columns. Splits on other columns are averaged by their sizes.

        Parameters
        ----------
        first, second : column names or positions
        X, y : optional
            Rows to draw as points, and the targets that colour them.
        """
        from glassfit.models.trees.plots.partition import draw_partition

        nodes = self._nodes()
        columns = self.schema_.position(first, "first"), self.schema_.position(second, "second")
        if columns[0] == columns[1]:
            raise ValueError("first and second must be different columns.")
        return draw_partition(
            nodes, self._outcomes(nodes), columns, None if X is None else self._encode(X), y, ax
        )

    def _keep(self, data: TrainingData, tree: _core.TreeEnsemble, task: dict[str, object]) -> None:
        """`task` is the core's: the `criterion` that importance is measured in, and `n_classes`."""
        self.conversions_ = learn_conversions(data)
        self.had_numbered_columns_ = data.given.labels is not None and data.given.names is None
        self._keep_tree(tree, task)

    def _keep_tree(self, tree: _core.TreeEnsemble, task: dict[str, object]) -> None:
        self.predictor_, gains = TreePredictor(self._link, tree), _core.tree_gains(tree, task)
        self.feature_importances_ = gains / (gains.sum() or 1)

    def _splits_in_words(self) -> str:
        """In one line, with the further splits on each side in brackets: ``a < 1 (b < 2) else (c < 3)``."""
        nodes, wording = self._nodes(), PlainWording(self.schema_, shortens=True)
        texts = dict.fromkeys(range(len(nodes.left)), "")
        for node, parent, regions in reversed(list(nodes.walk())):
            if node and node == nodes.left[parent]:
                column = int(nodes.column[parent])
                sides = (
                    f" {word}({texts[at]})" for word, at in (("", node), ("else ", node + 1)) if texts[at]
                )
                texts[parent] = (
                    f"{self.schema_.name(column)} {wording.test(column, regions[column])}{''.join(sides)}"
                )
        return texts[0] or "no split"

    def _measures(self) -> dict[str, Any]:
        """What the way of growing adds to the summary's stats."""
        return {}

    def _nodes(self) -> Nodes:
        return Nodes.of(self.ensemble_, self.schema_, self._fewest_rows_shown)

    def _node_table(self, nodes: Nodes, heading: str, texts: dict[int, str]) -> pd.DataFrame:
        chosen = list(texts)
        prediction, shares = self._predictions_at(nodes.values[chosen])
        columns = {heading: list(texts.values()), "prediction": prediction, "n": nodes.sizes[chosen]}
        return pd.DataFrame(columns | shares, index=chosen)

    def _predictions_at(self, values: FloatArray) -> tuple[AnyArray, dict[str, FloatArray]]:
        """Some nodes' predictions, and their class shares by heading."""
        raise NotImplementedError

    def _outcomes(self, nodes: Nodes) -> "Outcomes":
        raise NotImplementedError


@estimator
class SingleTreeRegressor(SingleTree, Regressor):
    def _predictions_at(self, values: FloatArray) -> tuple[AnyArray, dict[str, FloatArray]]:
        return values[:, 0], {}

    def _outcomes(self, nodes: Nodes) -> "Outcomes":
        from glassfit.results.plots.outcomes import Outcomes

        return Outcomes(self._subject, nodes.values)


@estimator
class SingleTreeClassifier(SingleTree, Classifier):
    def _predictions_at(self, values: FloatArray) -> tuple[AnyArray, dict[str, FloatArray]]:
        shares = class_shares(values)
        shown = range(len(self.classes_)) if self._positive is None else [self._positive]
        return self._decide(shares), {f"p({self.classes_[k]})": shares[:, k] for k in shown}

    def _outcomes(self, nodes: Nodes) -> "Outcomes":
        from glassfit.results.plots.outcomes import Outcomes

        return Outcomes(self._subject, class_shares(nodes.values), self.classes_.tolist(), self._positive)
