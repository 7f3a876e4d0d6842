"""Models on tables that a person can read, check and defend."""

from glassfit._core import __version__ as __version__
from glassfit.boosting import *  # noqa: F403
from glassfit.linear.generalised import *  # noqa: F403
from glassfit.linear.least_squares import *  # noqa: F403
from glassfit.linear.penalised import *  # noqa: F403
from glassfit.linear.selection import *  # noqa: F403
from glassfit.messages import DataWarning as DataWarning
from glassfit.saving.files import load as load
from glassfit.saving.files import save as save
from glassfit.trees import *  # noqa: F403
