"""glassfit's side of each job in the table of peers."""

import pytest

from jobs import JOBS


# A small share of the flights has rare labels, and the network stops at a fixed number of passes.
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", JOBS)
def test_job(timed, scale, benchmark, name):
    work, loss = JOBS[name].ours(JOBS[name].data(0, scale))
    benchmark.extra_info["loss"] = float(loss(timed(work)))
