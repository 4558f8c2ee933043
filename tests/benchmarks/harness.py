"""What the benchmarks share: timing, peak memory, and Markdown tables."""

import contextlib
import math
import shutil
import subprocess
import sys
import tempfile
import time


def seconds(*calls, rounds=7, least=0.01):
    """The best processor time of each call, taking turns so that all meet the same machine."""
    repeats, best = [], [math.inf] * len(calls)
    for call in calls:
        call()
        began = time.perf_counter()
        call()
        repeats.append(1 + int(least / (time.perf_counter() - began)))
    for _ in range(rounds):
        for i, call in enumerate(calls):
            began = time.process_time()
            for _ in range(repeats[i]):
                call()
            best[i] = min(best[i], (time.process_time() - began) / repeats[i])
    return best


def timed(*command):
    """The wall-clock seconds of `python COMMAND`, which may write a run to ./out."""
    shutil.rmtree("out", ignore_errors=True)
    began = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def usage(*command):
    """The processor seconds and peak megabytes of `python COMMAND`, which may write to ./out."""
    shutil.rmtree("out", ignore_errors=True)
    script = (  # A small process starts it, since a child inherits its parent's peak.
        "import resource, subprocess, sys;"
        "subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    took, peak = subprocess.check_output([sys.executable, "-c", script, *map(str, command)]).split()
    return float(took), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


@contextlib.contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def table(title, columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def row(*cells):
    """Floats are shown to three significant digits."""
    shown = (f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells)
    print(f"| {' | '.join(shown)} |", flush=True)
