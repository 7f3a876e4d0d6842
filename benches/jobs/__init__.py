"""The jobs that `test_jobs.py` times alone, and `peers.py` beside the fastest other library."""

from jobs import arrays, frames, models

GROUPS = {"frames": frames.JOBS, "arrays": arrays.JOBS, "models": models.JOBS}
JOBS = {name: job for group in GROUPS.values() for name, job in group.items()}
