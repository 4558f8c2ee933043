"""Peak memory and time of `inspect` and `plot` on 2 GB traces. The target is under 500 MB.

    python tests/benchmarks/bench_report.py [SCRATCH]

Each trace is written under SCRATCH (by default the temporary folder), and then deleted.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_MB = 500
CASES = {
    "l-ehhf, depth 71: Σ and the weights at each step": {
        "model.depth": 71,
        "stop": "{steps = 9600}",
        "observers.trace.every": "{weights = 1, covariance = 1}",
    },
    "g-ehf, 901 weights: the whole matrix at each step": {
        "learner.kind": "g-ehf",
        "stop": "{steps = 310}",
        "observers.trace.every": "{weights = 1, covariance = 1}",
    },
}


def measure(*arguments):
    """The seconds and peak resident megabytes of one command."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "hinfsim", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, peak_bytes / 1e6


def main(scratch=None):
    print(f"| Trace | Size | Command | Time | Peak memory | Under {TARGET_MB} MB |")
    print("|---|---|---|---|---|---|")
    for title, settings in CASES.items():
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            run = Path(folder, "run")
            measure(
                "run", "letters", "--out", run, *(f"--set={k}={v}" for k, v in settings.items())
            )
            size = (run / "trace.h5").stat().st_size / 1e9
            for command in ("inspect", "plot"):
                seconds, peak = measure(command, run)
                cells = f"{seconds:.1f} s | {peak:.0f} MB | {'yes' if peak < TARGET_MB else 'no'}"
                print(f"| {title} | {size:.2f} GB | `{command}` | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
