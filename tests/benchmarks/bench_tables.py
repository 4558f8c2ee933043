"""Reading, training on and predicting large tables, each in a fresh process.

python tests/benchmarks/bench_tables.py [ROWS]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

WRITE = """
import sys, numpy as np, pandas as pd
rng = np.random.default_rng(0)
frame = pd.DataFrame(rng.normal(size=(int(sys.argv[1]), 8)).round(6), columns=list("abcdefgh"))
frame["y"] = (frame.a * frame.b + np.sin(frame.c)).round(6)
frame.to_csv("plain.csv", index=False)
frame.to_csv("european.csv", index=False, sep=";", decimal=",")
frame.to_parquet("plain.parquet")
frame.assign(h=rng.choice(["north", "south", "west"], len(frame))).to_csv("labels.csv", index=False)
"""
SCENARIO = """
dataset = { kind = "table", path = "plain.csv", targets = ["y"] }
model = { kind = "resnet", depth = 5, width = 8 }
learner = { kind = "l-ehhf" }
stop = { epochs = 1 }
"""
LOAD = "from hinfsim_data import Table; Table(path={!r}, targets=['y']).load(None)"
PANDAS = "import pandas as pd; pd.read_{}"
FILES = {
    "CSV": ("plain.csv", "csv('plain.csv')"),
    "CSV with labels": ("labels.csv", "csv('labels.csv', dtype={'h': 'category'})"),
    "CSV with decimal commas": ("european.csv", "csv('european.csv', sep=';', decimal=',')"),
    "Parquet": ("plain.parquet", "parquet('plain.parquet')"),
}
REPEATS = 2


def measure(folder, *arguments):
    """The CPU seconds and peak megabytes of a Python process."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def jobs(repeat):
    for name, (file, peer) in FILES.items():
        yield f"Load {name}", ["-c", LOAD.format(file)]
        yield f"pandas, {name}", ["-c", PANDAS.format(peer)]
    hinfsim = ["-m", "hinfsim"]
    yield "`hinfsim run`, one epoch", [*hinfsim, "run", "scenario.toml", "--out", f"run{repeat}"]
    yield "`hinfsim predict`", [*hinfsim, "predict", "run0", "plain.csv", "--out", "out.csv"]


def main(rows):
    sizes, results = (rows // 10, rows), {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            measure(folder, "-c", WRITE, str(size))
            Path(folder, "scenario.toml").write_text(SCENARIO)
            for repeat in range(REPEATS):
                for name, arguments in jobs(repeat):
                    runs = results.setdefault(name, {}).setdefault(size, [])
                    runs.append(measure(folder, *arguments))
    print(f"Nine columns. CPU time and peak memory of a whole process, best of {REPEATS}.\n")
    print(f"| Job | {sizes[0]:,} rows | {sizes[1]:,} rows |\n|---|---|---|")
    for name, by_size in results.items():
        cells = ("{:.2f} s, {:.0f} MB".format(*min(by_size[size])) for size in sizes)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
