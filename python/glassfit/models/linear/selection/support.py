"""What estimators that choose columns share."""

import numpy as np

from glassfit.arrays import AnyArray


class SelectsColumns:
    support_: AnyArray

    def get_support(self, indices: bool = False) -> AnyArray:
        """A flag for each column of X that says whether it was chosen, or the chosen positions."""
        return np.flatnonzero(self.support_) if indices else self.support_.copy()
