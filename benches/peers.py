"""Times glassfit beside the fastest peer of each job, and prints the table of docs/performance.md.

Each contender has a process of its own and two threads. Its first run is dropped if there is time
for more, and the median of the rest counts.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import warnings
from importlib.metadata import version

from jobs import JOBS


def contend(name, side):
    warnings.simplefilter("ignore")
    job, seconds = JOBS[name], []
    work, loss = getattr(job, side)()
    while len(seconds) < 4 and sum(seconds) < 4:
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    release = version(job.package) if side == "peer" else ""
    print("\n" + json.dumps([statistics.median(seconds[1:] or seconds), float(loss(result)), release]))


def measure(python, name, side):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "2")
    command = [python, __file__, name, "--side", side]
    printed = subprocess.run(command, env=os.environ | threads, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(printed.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="; ".join(JOBS))
    parser.add_argument("--peers", default=sys.executable, help="the Python that has the peers")
    parser.add_argument("--adelie", default=sys.executable, help="one that has adelie, which needs numpy 1")
    parser.add_argument("--side", choices=["ours", "peer"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        contend(*options.jobs, options.side)
        return
    print(
        "| Job | Size | glassfit, s | Peer | Peer, s | Ratio | Loss ÷ peer's |\n|---|---|--:|---|--:|--:|--:|"
    )
    for name in options.jobs or JOBS:
        job = JOBS[name]
        ours, our_loss, _ = measure(sys.executable, name, "ours")
        theirs, their_loss, release = measure(
            options.adelie if job.package == "adelie" else options.peers, name, "peer"
        )
        cells = [
            name,
            job.size,
            f"{ours:.3g}",
            f"{job.package} {release}",
            f"{theirs:.3g}",
            f"{theirs / ours:.1f}×",
        ]
        print(f"| {' | '.join(cells)} | {our_loss / their_loss:.3f} |", flush=True)


if __name__ == "__main__":
    main()
