"""A network that learns from rows as they arrive."""

from dataclasses import replace

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, TableLike, VectorLike
from glassfit.base.parameters import check_parameters, estimator
from glassfit.base.predictors import NetworkPredictor
from glassfit.data.containers import read_table
from glassfit.data.vectors import non_negative_numbers, numeric_target, read_vector
from glassfit.models.neural.model import NetworkModel, diverged


@estimator
class StreamingNetwork(NetworkModel):
    def _learn_further(
        self,
        X: TableLike,
        outputs: list[VectorLike],
        sample_weight: VectorLike,
        classes: AnyArray | None = None,
    ) -> None:
        """One epoch on numeric `outputs`. A failure leaves the model as it was."""
        check_parameters(self)
        with self._all_or_nothing():
            if not self.__sklearn_is_fitted__():
                self._start_stream(X, outputs, sample_weight, classes)
            self._continue_stream(X, outputs, sample_weight)

    def _start_stream(
        self, X: TableLike, outputs: list[VectorLike], sample_weight: VectorLike, classes: AnyArray | None
    ) -> None:
        data = self._read_training(X, outputs[0], None, sample_weight=sample_weight, has_classes=False)
        self._remember(replace(data, response=replace(data.response, classes=classes)))
        self.n_data_notes_ = len(self.notes_)
        self.output_names_ += [str(column.name) for column in outputs[1:]]
        self.loss_unit_, self.loss_curve_, self.n_samples_seen_ = 0.0, [], 0.0
        data.notes.add("The labels and the scale of each column are those of the first rows given.")

    def _continue_stream(self, X: TableLike, outputs: list[VectorLike], sample_weight: VectorLike) -> None:
        schema, raw = self.schema_.source, read_table(self.schema_.named(X))
        sources = schema.sources(raw, type(self).__name__)
        for j in filter(schema.was_empty, range(schema.n_columns)):
            if raw.series(sources[j]).notna().any():
                raise ValueError(
                    f"Column {schema.name(j)!r} had no value in the first rows, so the network has no input "
                    "for it. Start again with rows that have values of it."
                )
        table, index = self._encode(X), raw.index
        n_rows, weights = table.n_rows, None
        targets = np.column_stack([numeric_target(read_vector(y, "y", n_rows, index)) for y in outputs])
        if sample_weight is not None:
            given = read_vector(sample_weight, "sample_weight", n_rows, index)
            weights = non_negative_numbers(given, "sample_weight")
            if not weights.any():
                return
            if self.weight_type != "frequency":
                weights = weights * (np.count_nonzero(weights) / weights.sum())
        training_set = self._training_set(table, targets, weights)
        params = self._params(n_rows, "adam", self.seed_)
        network = getattr(self, "network_", None)
        outcome = _core.fit_network_further(network, self.optimiser_, training_set, params, self._runner())
        if outcome is None:
            raise ValueError(f"{diverged(params)} The network is as it was before these rows.")
        network, self.optimiser_, loss = outcome
        self.predictor_ = NetworkPredictor(self._link, self.terms_, network, self.seed_)
        self.loss_unit_ = self.loss_unit_ or training_set.loss_unit
        self.loss_curve_, self.validation_curve_ = [*self.loss_curve_, self.loss_unit_ * loss], []
        self.best_epoch_, self.converged_ = self.n_iter_, None
        self.n_samples_seen_ += n_rows if weights is None else round(weights.sum())
        self.feature_importances_ = self._importances(training_set, np.arange(n_rows, dtype=np.uint32))
