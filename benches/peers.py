"""Times glassfit beside the fastest peer of each job, and prints the table of docs/performance.md.

Each side has a process of its own and two threads. Its first run is dropped if there is time for more,
and the median of the rest counts. A job whose peer is not installed is left out.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import time
import warnings
from importlib import metadata

from jobs import GROUPS, JOBS, rscript

MOST_RUNS, MOST_SECONDS = 6, 1.5
#: The peers that need an environment of their own, and its option.
ENVIRONMENTS = {
    "adelie": "old_numpy",
    "glmm": "specialists",
    "statsforecast": "specialists",
    "fasterrisk": "risk_scores",
}


def release_of(package):
    """Empty if it is not installed."""
    if package.startswith("R "):
        return rscript.version(package.removeprefix("R ")) if shutil.which("Rscript") else ""
    return "".join(found.version for found in list(metadata.distributions(name=package))[:1])


def contend(name, side, seed, scale):
    warnings.simplefilter("ignore")
    job, seconds = JOBS[name], []
    if not (release := release_of(job.package if side == "peer" else "glassfit")):
        return None
    data = job.data(seed, scale * job.share)
    work, loss = getattr(job, side)(data)
    while len(seconds) < MOST_RUNS and sum(seconds) < MOST_SECONDS:
        start = time.perf_counter()
        result = work()
        taken, result = (
            result if isinstance(result, rscript.TimedByR) else (time.perf_counter() - start, result)
        )
        seconds.append(taken)
    shape = getattr(data.new_X if job.asks else data.X, "shape", ())
    return statistics.median(seconds[1:] or seconds), float(loss(result)), release, shape


def measure(python, name, side, options):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "2")
    command = [python, __file__, name, "--side", side, f"--seed={options.seed}", f"--scale={options.scale}"]
    printed = subprocess.run(command, env=os.environ | threads, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(printed.stdout.splitlines()[-1])


def cells_of(name, options):
    package = JOBS[name].package
    if not (peer := measure(getattr(options, ENVIRONMENTS.get(package, "peers")), name, "peer", options)):
        print(f"{name} is left out: {package} is not installed.", file=sys.stderr)
        return None
    theirs, their_loss, release, _ = peer
    ours, our_loss, _, shape = measure(sys.executable, name, "ours", options)
    size, ratio = " × ".join(f"{length:,}" for length in shape), f"{theirs / ours:,.1f}×"
    losses = ("" if math.isnan(loss) else f"{loss:.6g}" for loss in (our_loss, their_loss))
    return [name, size, f"{ours:.3g}", f"{package} {release}", f"{theirs:.3g}", ratio, *losses]


def print_table(options):
    from glassfit._core import instruction_set

    print(f"Seed {options.seed}, two threads, {instruction_set()}.\n")
    print("| Job | Size | glassfit, s | Peer | Peer, s | Ratio | Loss | Peer's loss |")
    print("|---|---|--:|---|--:|--:|--:|--:|")
    failed = []
    for group, jobs in GROUPS.items():
        if chosen := [name for name in jobs if {name, group} & set(options.jobs or GROUPS)]:
            print(f"| **{group.capitalize()}** |{' |' * 7}")
        for name in chosen:
            try:
                if cells := cells_of(name, options):
                    print(f"| {' | '.join(cells)} |", flush=True)
            except subprocess.CalledProcessError:
                failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"by default all; of {', '.join([*GROUPS, *JOBS])}")
    parser.add_argument("--seed", type=int, default=0, help="of every table")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    parser.add_argument("--peers", default=sys.executable, help="the Python that has most peers")
    parser.add_argument(
        "--old-numpy", default=sys.executable, help="one that has adelie, which needs numpy 1"
    )
    parser.add_argument("--specialists", default=sys.executable, help="one that has glmm and statsforecast")
    parser.add_argument("--risk-scores", default=sys.executable, help="one that has fasterrisk")
    parser.add_argument("--side", choices=["ours", "peer"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.jobs) - {*GROUPS, *JOBS}:
        parser.error(f"there is no job {', '.join(sorted(unknown))}")
    if options.side:
        print("\n" + json.dumps(contend(*options.jobs, options.side, options.seed, options.scale)))
    else:
        print_table(options)


if __name__ == "__main__":
    main()
