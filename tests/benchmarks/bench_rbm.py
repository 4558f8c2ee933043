"""The RBM learners at the paper's size, through the command line, beside NumPy and learnergy.

python -m tests.benchmarks.bench_rbm [PYTHON_WITH_LEARNERGY]

Times on one thread are CPU time, and those on two are wall time.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import threadpoolctl
import tomli_w

import hinfsim
from tests.benchmarks.harness import row, scratch_folder, seconds, table, timed, usage
from tests.rbm import reference

ROWS, VISIBLE, HIDDEN = 5000, 1024, 512
STEPS = 50  # The interval of the traced loss, so that its cost is counted once.
CASES = {"cd": "cd", "aux-ml": "ml-scheduled", "aux-recon": "recon-scheduled"}

LEARNERGY = f"""
import time, timeit, torch
from learnergy.models.gaussian import GaussianRBM
torch.set_num_threads(1)
torch.set_flush_denormal(True)
rows = torch.utils.data.TensorDataset(torch.randn({ROWS}, {VISIBLE}), torch.zeros({ROWS}))
rbm = GaussianRBM({VISIBLE}, {HIDDEN}, learning_rate=1e-3, normalize=False)
for _ in range(2):
    step = timeit.Timer(lambda: rbm.fit(rows, {ROWS}, epochs=1), timer=time.process_time)
    print(min(step.repeat(4, number=1)))
    rbm.pseudo_likelihood = lambda samples: torch.zeros(())
"""


def best(work, rounds=2):
    return seconds(work, rounds=rounds)[0]


def command(case, steps, threads):
    """The command that runs one case of rbm-paper."""
    scenario = hinfsim.check("rbm-paper", overrides={"stop.steps": steps, "threads": threads})
    scenario |= scenario.pop("sweep")["cases"][case]
    Path("case.toml").write_text(tomli_w.dumps(scenario))
    return "-m", "hinfsim", "run", "case.toml", "--out", "out"


def per_step(case):
    """A long run less a short one, on one thread and on two, and the long run's peak megabytes."""
    timed(*command(case, 1, 1))  # Compiles the kernels.
    (short, _), (long, peak) = (usage(*command(case, steps, 1)) for steps in (1, 1 + STEPS))
    short_on_two, long_on_two = (timed(*command(case, steps, 2)) for steps in (1, 1 + STEPS))
    return (long - short) / STEPS, (long_on_two - short_on_two) / STEPS, peak


def plain_numpy(rng):
    V = np.repeat(rng.normal(0, 100, (50, VISIBLE)), ROWS // 50, axis=0)
    V += rng.normal(0, 0.1, V.shape)
    old = *(rng.uniform(-1, 1, n) for n in ((VISIBLE, HIDDEN), VISIBLE, HIDDEN)), np.ones(VISIBLE)

    def draw(P):
        return rng.random(P.shape) < P

    return {
        "cd": best(lambda: reference.cd(*old, V, *reference.gibbs_step(*old, V, rng), 1e-3)),
        "aux-ml": best(lambda: reference.aux_ml(*old, V, *reference.gibbs_step(*old, V, rng), 1)),
        "aux-recon": best(lambda: reference.aux_recon(*old, V, draw, 1)),
    }


def products_alone(rng):
    """The fewest dense float32 products that each rule needs."""
    U, W = rng.random((ROWS, VISIBLE), "f"), rng.random((VISIBLE, HIDDEN), "f")
    P, gram, out = rng.random((ROWS, HIDDEN), "f"), np.ones((HIDDEN, HIDDEN), "f"), W.copy()
    up = best(lambda: np.matmul(U, W, out=P), 9)
    across = best(lambda: np.matmul(U.T, P, out=out), 9)
    down = best(lambda: np.matmul(P, W.T, out=U), 9)
    decoder = best(lambda: np.matmul(W, np.matmul(P.T, P, out=gram), out=out), 9)
    cd = 2 * up + down + 2 * across
    return {"cd": cd, "aux-ml": cd + across, "aux-recon": up + 2 * across + decoder}


def learnergy(python):
    """Its seconds per step as shipped, and without the pseudo-likelihood that it logs."""
    printed = subprocess.check_output([python, "-c", LEARNERGY], stderr=subprocess.DEVNULL)
    return [float(line) for line in printed.splitlines()[-2:]]


def main(peer_python):
    ours = {kind: per_step(case) for kind, case in CASES.items()}
    with threadpoolctl.threadpool_limits(1):
        rng = np.random.default_rng(0)
        plain, products = plain_numpy(rng), products_alone(rng)
    columns = ["Learner", "Step", "float64 NumPy", "Ratio", "Products alone", "On two threads"]
    table("Milliseconds", [*columns, "Peak (MB)"])
    for kind, (one, two, peak) in ours.items():
        row(
            kind,
            1e3 * one,
            1e3 * plain[kind],
            plain[kind] / one,
            1e3 * products[kind],
            1e3 * two,
            peak,
        )
    if peer_python:
        table("learnergy's GaussianRBM", ["Run", "Step (ms)", "Over cd"])
        names = "as shipped", "without its pseudo-likelihood"
        for name, step in zip(names, learnergy(peer_python), strict=True):
            row(name, 1e3 * step, step / ours["cd"][0])


if __name__ == "__main__":
    peer_python = Path(sys.argv[1]).absolute() if len(sys.argv) > 1 else None
    with scratch_folder():
        main(peer_python)
