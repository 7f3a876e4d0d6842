"""Models on tables that a person can read, check and defend."""

from glassfit import metrics as metrics
from glassfit._core import __version__ as __version__
from glassfit.additive import *  # noqa: F403
from glassfit.boosting import *  # noqa: F403
from glassfit.interpretation import *  # noqa: F403
from glassfit.large import *  # noqa: F403
from glassfit.linear.generalised import *  # noqa: F403
from glassfit.linear.least_squares import *  # noqa: F403
from glassfit.linear.penalised import *  # noqa: F403
from glassfit.linear.selection import *  # noqa: F403
from glassfit.messages import DataWarning as DataWarning
from glassfit.neural import *  # noqa: F403
from glassfit.optimal import *  # noqa: F403
from glassfit.saving.files import load as load
from glassfit.saving.files import save as save
from glassfit.trees import *  # noqa: F403
from glassfit.validation import *  # noqa: F403
