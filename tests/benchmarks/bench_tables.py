"""Reading, training on and predicting large tables, each in a fresh process.

python -m tests.benchmarks.bench_tables [ROWS]
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.harness import row, scratch_folder, table, timed, usage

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


def write_files(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 8)).round(6), columns=list("abcdefgh"))
    frame["y"] = (frame.a * frame.b + np.sin(frame.c)).round(6)
    frame.to_csv("plain.csv", index=False)
    frame.to_csv("european.csv", index=False, sep=";", decimal=",")
    frame.to_parquet("plain.parquet")
    frame.assign(h=rng.choice(["north", "south", "west"], rows)).to_csv("labels.csv", index=False)
    Path("scenario.toml").write_text(SCENARIO)


def cost(*command):
    return "{:.2f} s, {:.0f} MB".format(*min(usage(*command) for _ in range(3)))


def measure(rows):
    write_files(rows)
    table(
        f"{rows:,} rows of nine columns: processor time and peak memory",
        ["Job", "hinfsim", "pandas"],
    )
    for name, (file, peer) in FILES.items():
        row(f"Load {name}", cost("-c", LOAD.format(file)), cost("-c", PANDAS.format(peer)))
    run = ["-m", "hinfsim", "run", "scenario.toml", "--out"]
    timed(*run, "trained")
    row("`hinfsim run`, one epoch", cost(*run, "out"), "")
    predict = ["-m", "hinfsim", "predict", "trained", "plain.csv", "--out", "out.csv"]
    row("`hinfsim predict`", cost(*predict), "")


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    for size in rows // 10, rows:
        with scratch_folder():
            measure(size)
