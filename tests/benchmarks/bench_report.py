"""Peak memory and time of `inspect` and `plot` on 2 GB traces. The target is under 500 MB.

    python -m tests.benchmarks.bench_report

Each trace is written under the temporary folder (set TMPDIR to move it), and then deleted.
"""

from pathlib import Path

from tests.benchmarks.harness import row, scratch_folder, table, timed, usage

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


def main():
    columns = ["Trace", "Size (GB)", "Command", "Processor seconds", "Peak (MB)"]
    table("Reading a large trace", columns)
    for title, settings in CASES.items():
        with scratch_folder():
            options = (f"--set={key}={value}" for key, value in settings.items())
            timed("-m", "hinfsim", "run", "letters", "--out", "run", *options)
            size = Path("run/trace.h5").stat().st_size / 1e9
            for command in ("inspect", "plot"):
                row(title, size, command, *usage("-m", "hinfsim", command, "run"))


if __name__ == "__main__":
    main()
